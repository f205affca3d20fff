//! Keeps Cargo's build folders apart, and its third-party crates warm.

use std::{
    collections::HashSet,
    fs,
    path::{Component, Path, PathBuf},
};

use cohort_config::Env;
use toml_edit::DocumentMut;

use crate::{
    error::Result,
    system::{children, create_ignored, is_folder, name_of},
};

/// A workspace's own build folder, where the user's config names one outside it.
pub(crate) const OWN_TARGET: &str = ".cargo-target";

pub(crate) fn is_lock_file(path: &str) -> bool {
    Path::new(path).ends_with("Cargo.lock")
}

/// Whether two lock files differ only in comments and blank lines. Every Cargo command writes
/// those in its own way.
pub(crate) fn locks_the_same(old: &Option<Vec<u8>>, new: &Option<Vec<u8>>) -> bool {
    fn entries(text: &[u8]) -> impl Iterator<Item = &[u8]> {
        let lines = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
        lines.filter(|line| !line.is_empty() && !line.starts_with(b"#"))
    }
    (old.as_ref().zip(new.as_ref())).is_some_and(|(old, new)| entries(old).eq(entries(new)))
}

/// The variables that keep builds in `directory` inside the workspace at `root`.
pub(crate) fn env(root: &Path, directory: &Path, env: &Env) -> Result<Vec<(String, String)>> {
    let (configs, own) = (configs(directory, env), root.join(OWN_TARGET));
    let leads_outside = |key: &str| {
        let mut configs = configs.iter();
        let nearest =
            configs.find_map(|(base, it)| Some((base, it.get("build")?.get(key)?.as_str()?)));
        nearest.is_some_and(|(base, path)| {
            let climbs = Path::new(path)
                .components()
                .any(|it| it == Component::ParentDir);
            climbs || path.contains('{') || !base.join(path).starts_with(root)
        })
    };
    let mut variables = Vec::new();
    for (key, name) in [
        ("target-dir", "CARGO_TARGET_DIR"),
        ("build-dir", "CARGO_BUILD_BUILD_DIR"),
    ] {
        if leads_outside(key) {
            if !is_folder(&own) {
                cohort_git::remove_all(&own)?;
            }
            create_ignored(&own)?;
            variables.push((name.to_owned(), own.display().to_string()));
        }
    }
    Ok(variables)
}

/// Empties the workspace's build folders of everything but crates from a registry or a git
/// repository, and gives those folders, relative to `root`.
pub(crate) fn keep_only_dependencies(
    root: &Path,
    directory: &Path,
    env: &Env,
) -> Result<Vec<String>> {
    let inside = || directory.ancestors().take_while(|it| it.starts_with(root));
    let Some(lock) = inside().find_map(|folder| read(&folder.join("Cargo.lock"))) else {
        return Ok(Vec::new());
    };
    // Vendored crates are part of the tree, and Cargo does not rebuild one that has changed.
    let sources = Vec::from_iter(
        configs(directory, env)
            .into_iter()
            .filter_map(|(_, mut it)| it.remove("source")),
    );
    let mut sources = sources
        .iter()
        .filter_map(|it| it.as_table_like())
        .flat_map(|it| it.iter());
    if sources.any(|(_, source)| source.get("directory").is_some()) {
        return Ok(Vec::new());
    }
    let named = |has_source: bool| {
        let packages = lock
            .get("package")
            .and_then(|it| it.as_array_of_tables())
            .into_iter()
            .flatten();
        let packages = packages.filter(|it| it.contains_key("source") == has_source);
        HashSet::from_iter(packages.filter_map(|it| it.get("name")?.as_str()))
    };
    let (third_party, mut kept) = (&named(true) - &named(false), Vec::new());
    for folder in inside()
        .map(|it| it.join("target"))
        .chain([root.join(OWN_TARGET)])
    {
        let is_real = folder
            .ancestors()
            .take_while(|it| *it != root)
            .all(is_folder);
        if is_real && folder.join(".rustc_info.json").exists() {
            prune(&folder, &third_party)?;
            kept.extend(folder.strip_prefix(root).map(|it| it.display().to_string()));
        }
    }
    Ok(kept)
}

/// Cargo names each unit's files `NAME-HASH`. Whatever is not known to be of `packages` goes.
fn prune(folder: &Path, packages: &HashSet<&str>) -> Result<()> {
    let unit = |path: &Path| {
        let (name, hash) = name_of(path).split('.').next()?.rsplit_once('-')?;
        Some((packages.contains(name), hash.to_owned()))
    };
    let units = children(&folder.join(".fingerprint")).filter_map(|path| unit(&path));
    let hashes: HashSet<_> = units
        .filter_map(|(is_kept, hash)| is_kept.then_some(hash))
        .collect();
    for child in children(folder) {
        match name_of(&child) {
            ".rustc_info.json" | ".gitignore" => {}
            _ if !is_folder(&child) => cohort_git::remove_all(&child)?,
            ".fingerprint" | "build" | "deps" => children(&child)
                .filter(|path| unit(path).is_none_or(|(_, hash)| !hashes.contains(&hash)))
                .try_for_each(|path| cohort_git::remove_all(&path))?,
            _ => {
                prune(&child, packages)?;
                // It stays if it is a profile's folder with dependencies in it.
                let _ = fs::remove_dir(&child);
            }
        }
    }
    Ok(())
}

/// The config files that apply in `directory`, nearest first, each with the base of its paths.
fn configs(directory: &Path, env: &Env) -> Vec<(PathBuf, DocumentMut)> {
    let usual_home = || Some(Path::new(env.get("HOME")?).join(".cargo"));
    let home = env.get("CARGO_HOME").map(PathBuf::from).or_else(usual_home);
    let folders = directory
        .ancestors()
        .map(|it| it.join(".cargo"))
        .chain(home);
    let read_in = |folder: PathBuf| {
        let config = ["config", "config.toml"]
            .iter()
            .find_map(|it| read(&folder.join(it)))?;
        Some((folder.parent()?.to_owned(), config))
    };
    folders.filter_map(read_in).collect()
}

fn read(path: &Path) -> Option<DocumentMut> {
    path.is_file()
        .then(|| fs::read_to_string(path).ok()?.parse().ok())?
}
