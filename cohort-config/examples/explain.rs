//! Prints a project's merged config and where each value came from: `explain [PROJECT]`.

use std::path::PathBuf;
use std::process::ExitCode;

use cohort_config::{Config, DirectorySource};

fn main() -> ExitCode {
    let project = PathBuf::from(std::env::args_os().nth(1).unwrap_or(".".into()));
    let source = DirectorySource::new(project.join(".cohort/config"));
    match Config::load(&project, &source, &std::env::vars().collect()) {
        Ok(config) => {
            for setting in config.explain() {
                println!("{} = {} ({})", setting.key, setting.value, setting.origin);
            }
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
