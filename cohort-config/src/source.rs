use std::io::ErrorKind;
use std::path::PathBuf;

use crate::error::excerpt;
use crate::suggest::hint;
use crate::{ConfigError, ConfigFile, yaml};

pub(crate) const MAX_CONFIG_MIB: usize = 1;

/// Where a project's config comes from: a folder, a database, a company-wide service.
pub trait ConfigSource: Send + Sync {
    /// The YAML or JSON to lay over the defaults of `file`, or `None` to keep them.
    ///
    /// Called once for each file per load. Leave `${VAR}` as it is, so that values stay out of
    /// stored state.
    fn read(&self, file: ConfigFile) -> Result<Option<Document>, ConfigError>;
}

/// The text of one config file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Document {
    /// What errors and [`Config::explain`](crate::Config::explain) call it, such as its path.
    pub origin: String,
    /// YAML or JSON, of at most 1 MiB.
    pub text: String,
}

/// Reads `<name>.yaml` or `<name>.yml` from a folder, which need not exist.
#[derive(Debug, Clone)]
pub struct DirectorySource {
    dir: PathBuf,
}

impl DirectorySource {
    /// A source over `dir`, usually `<project>/.cohort/config`.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    fn file_names(&self) -> std::io::Result<Vec<String>> {
        match std::fs::read_dir(&self.dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries?
                .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
                .collect(),
        }
    }

    /// The file that `name` configures. What looks like config and would go unread is an error.
    fn classify(&self, name: &str) -> Result<Option<ConfigFile>, ConfigError> {
        let (stem, extension) = name.split_once('.').unwrap_or((name, ""));
        let named = ConfigFile::ALL.into_iter().find(|file| file.name() == stem);
        let lowercase = name.to_lowercase();
        let misnamed = match (named, extension) {
            (Some(_), "yaml" | "yml") => return Ok(named),
            (Some(_), "" | "json" | "toml" | "yaml.txt" | "yml.txt") => true,
            _ => !stem.is_empty() && (lowercase.ends_with(".yaml") || lowercase.ends_with(".yml")),
        };
        if !misnamed {
            return Ok(None);
        }
        let known = ConfigFile::ALL.map(|file| format!("{}.yaml", file.name()));
        let hint = hint(
            &format!("{stem}.yaml"),
            &known.each_ref().map(String::as_str),
        );
        let origin = self.dir.join(excerpt(name)).display().to_string();
        Err(ConfigError::whole(
            origin,
            format!("is not a config file that Cohort reads; {hint}"),
        ))
    }
}

impl ConfigSource for DirectorySource {
    fn read(&self, file: ConfigFile) -> Result<Option<Document>, ConfigError> {
        let folder = || self.dir.display().to_string();
        let mut found = None;
        for name in self.file_names().map_err(|cause| ConfigError::Read {
            origin: folder(),
            cause,
        })? {
            if self.classify(&name)? == Some(file) && found.replace(self.dir.join(name)).is_some() {
                let name = file.name();
                return Err(ConfigError::whole(
                    folder(),
                    format!("holds both {name}.yaml and {name}.yml; keep one"),
                ));
            }
        }
        let Some(path) = found else { return Ok(None) };
        Ok(Some(Document {
            text: yaml::read_text(&path, MAX_CONFIG_MIB)?,
            origin: path.display().to_string(),
        }))
    }
}
