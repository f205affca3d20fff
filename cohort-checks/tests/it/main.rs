//! Real commands in a scratch folder.

use std::{env, time::Duration};

use cohort_checks::{Check, Confinement, Place, Supervisor};
use tempfile::TempDir;

mod shell;
mod suite;

fn place(folder: &TempDir) -> Place {
    let env = [("PATH".into(), env::var("PATH").unwrap())].into();
    Place {
        directory: folder.path().into(),
        env: [("KEY".into(), "s3cret".into())].into(),
        supervisor: Supervisor::new(env, Confinement::default()),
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
