//! Undoes what OpenCode itself writes into a workspace, so that it never counts as the agent's.
//!
//! On loading a directory, OpenCode adds `$schema` to each config file that lacks it. In each
//! `.opencode/` it writes a `.gitignore` and installs its plugin package with npm.

use std::{
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::user_files::PROJECT_CONFIGS;
use crate::{atomic, json::parse};

const SCHEMA_OPENING: &str = "{\n  \"$schema\": \"https://opencode.ai/config.json\",";
const PLUGIN_PACKAGE: &str = "@opencode-ai/plugin";
const IGNORE_FILE: &str = "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore";

/// What shows that a project has code of its own for OpenCode, which needs the real packages.
const OWN_CODE: [&str; 5] = ["package.json", "plugin", "plugins", "tool", "tools"];

/// The files as they were before OpenCode loaded the directory. It is kept on disk too, in case Cohort is killed.
#[derive(Serialize, Deserialize)]
pub(super) struct SetupOutput {
    journal: PathBuf,
    configs: Vec<Config>,
    folders: Vec<Folder>,
}

/// A config file. It may hold keys, so only what OpenCode overwrites is kept.
#[derive(Serialize, Deserialize)]
struct Config {
    path: PathBuf,
    opening: String,
    digest: u64,
}

/// An `.opencode/` folder.
#[derive(Serialize, Deserialize)]
struct Folder {
    path: PathBuf,
    had_ignore_file: bool,
    had_modules: bool,
    manifest: Option<String>,
    lock: Option<String>,
}

impl SetupOutput {
    pub(super) fn record(directory: &Path, scratch: &Path) -> io::Result<Self> {
        let journal = scratch.join(format!("opencode-setup-{:x}.json", digest(directory)));
        let left = fs::read(&journal).ok();
        if let Some(left) = left.and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok()) {
            left.clear()?;
        }
        let depth = directory
            .ancestors()
            .position(|it| it.join(".git").exists());
        let levels = || directory.ancestors().take(depth.unwrap_or(0) + 1);
        let configs = levels().flat_map(|level| PROJECT_CONFIGS.map(|name| level.join(name)));
        let folders = levels().map(|level| level.join(".opencode"));
        let setup_output = Self {
            journal,
            configs: configs.filter_map(Config::note).collect(),
            folders: folders.filter(|it| it.is_dir()).map(Folder::note).collect(),
        };
        atomic::write(
            &setup_output.journal,
            &serde_json::to_string(&setup_output)?,
            0o600,
        )?;
        setup_output
            .folders
            .iter()
            .try_for_each(Folder::skip_install)?;
        Ok(setup_output)
    }

    /// To be called once the instance has loaded, before the agent can see or edit the files.
    pub(super) fn restore_configs(&self) -> io::Result<()> {
        self.configs.iter().try_for_each(Config::restore)
    }

    pub(super) fn clear(&self) -> io::Result<()> {
        self.restore_configs()?;
        self.folders.iter().try_for_each(Folder::clear)?;
        put(&self.journal, None)
    }
}

impl Config {
    fn note(path: PathBuf) -> Option<Self> {
        let text = fs::read_to_string(&path).ok()?;
        let rest = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let rest = rest.strip_prefix('{')?;
        Some(Self {
            opening: text[..text.len() - rest.len()].to_owned(),
            digest: digest(text.as_str()),
            path,
        })
    }

    fn restore(&self) -> io::Result<()> {
        let text = fs::read_to_string(&self.path).unwrap_or_default();
        let original = text
            .strip_prefix(SCHEMA_OPENING)
            .map(|rest| self.opening.clone() + rest);
        match original.filter(|text| digest(text.as_str()) == self.digest) {
            Some(original) => fs::write(&self.path, original),
            None => Ok(()),
        }
    }
}

impl Folder {
    fn note(path: PathBuf) -> Self {
        Self {
            had_ignore_file: path.join(".gitignore").exists(),
            had_modules: path.join("node_modules").exists(),
            manifest: fs::read_to_string(path.join("package.json")).ok(),
            lock: fs::read_to_string(path.join("package-lock.json")).ok(),
            path,
        }
    }

    /// Has OpenCode take its package for installed, which spares each turn a run of npm.
    fn skip_install(&self) -> io::Result<()> {
        if OWN_CODE.iter().any(|name| self.path.join(name).exists()) {
            return Ok(());
        }
        let lock = json!({"packages": {"": {"dependencies": {PLUGIN_PACKAGE: "*"}}}});
        fs::create_dir_all(self.path.join("node_modules"))?;
        fs::write(self.path.join("package-lock.json"), lock.to_string())
    }

    /// Anything that the agent itself wrote here stays.
    fn clear(&self) -> io::Result<()> {
        if !self.path.is_dir() {
            return Ok(());
        }
        let read = |name| fs::read_to_string(self.path.join(name)).ok();
        if !self.had_ignore_file && read(".gitignore").is_some_and(|text| text == IGNORE_FILE) {
            put(&self.path.join(".gitignore"), None)?;
        }
        let modules = self.path.join("node_modules");
        if !self.had_modules && modules.exists() {
            fs::remove_dir_all(modules)?;
        }
        if own_part(read("package.json").as_deref()) == own_part(self.manifest.as_deref()) {
            put(&self.path.join("package.json"), self.manifest.as_deref())?;
            put(&self.path.join("package-lock.json"), self.lock.as_deref())?;
        }
        Ok(())
    }
}

/// A `package.json` without the dependency that OpenCode adds.
fn own_part(manifest: Option<&str>) -> Value {
    let Some(mut manifest @ Value::Object(_)) = parse(manifest.unwrap_or("{}")) else {
        return manifest.into();
    };
    match &mut manifest["dependencies"] {
        Value::Object(dependencies) => drop(dependencies.remove(PLUGIN_PACKAGE)),
        none => *none = json!({}),
    }
    manifest
}

/// Gives a file this content, or removes it.
fn put(path: &Path, content: Option<&str>) -> io::Result<()> {
    match content {
        _ if fs::read_to_string(path).ok().as_deref() == content => Ok(()),
        Some(content) => fs::write(path, content),
        None => fs::remove_file(path),
    }
}

fn digest(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
