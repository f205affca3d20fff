use std::{env, path::Path};

use cohort_process::{Confinement, Supervisor};
use cohort_worker::{Command, Process};
use tokio::io::AsyncReadExt;

pub(crate) fn supervisor(confinement: Confinement) -> Supervisor {
    Supervisor::new(
        [("PATH".into(), env::var("PATH").unwrap())].into(),
        confinement,
    )
}

pub(crate) fn shell(directory: &Path, script: &str) -> Command {
    Command {
        program: "sh".into(),
        args: vec!["-c".into(), script.into()],
        directory: directory.into(),
        ..Command::default()
    }
}

/// The exit code and all that was printed.
pub(crate) async fn run(supervisor: &Supervisor, command: &Command) -> (Option<i32>, String) {
    let (mut pipe, process) = supervisor.launch_merged(command).unwrap();
    let mut output = String::new();
    pipe.read_to_string(&mut output).await.unwrap();
    (process.wait().await.unwrap().code, output)
}
