//! Config through its public API, over real files.

mod detection;
mod loading;
mod properties;
mod reader;
mod refusals;
mod routing;

use cohort_config::{Config, DirectorySource, Env};
use tempfile::TempDir;

fn env(variables: &[(&str, &str)]) -> Env {
    variables
        .iter()
        .map(|(name, value)| ((*name).to_owned(), (*value).to_owned()))
        .collect()
}

fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for (name, text) in files {
        let path = dir.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    dir
}

/// Loads config `files` for a project with no manifest. Errors call their folder `config`.
fn load(files: &[(&str, &str)], variables: &[(&str, &str)]) -> Result<Config, String> {
    let dir = folder(files);
    Config::load(
        dir.path(),
        &DirectorySource::new(dir.path()),
        &env(variables),
    )
    .map_err(|error| {
        error
            .to_string()
            .replace(dir.path().to_str().unwrap(), "config")
    })
}

fn orchestrator(text: &str) -> Config {
    load(&[("orchestrator.yaml", text)], &[]).unwrap()
}
