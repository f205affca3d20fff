//! Real commands in a scratch folder.

use std::{env, sync::Arc, time::Duration};

use cohort_checks::{Check, LocalLauncher, Place};
use tempfile::TempDir;

mod shell;
mod suite;

fn place(folder: &TempDir) -> Place {
    let env = [("PATH", env::var("PATH").unwrap())];
    Place {
        directory: folder.path().into(),
        env: [("KEY".into(), "s3cret".into())].into(),
        launcher: Arc::new(LocalLauncher::new(env)),
    }
}

fn check(name: &str, command: &str) -> Check {
    Check {
        name: name.into(),
        command: command.into(),
        timeout: Duration::from_secs(300),
        retries: 0,
    }
}
