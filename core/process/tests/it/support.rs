use std::{env, path::Path};

use cohort_process::{Confinement, SandboxLauncher};
use cohort_worker::{Command, Launcher};
use tokio::io::AsyncReadExt;

pub(crate) fn launcher(confinement: Confinement) -> SandboxLauncher {
    SandboxLauncher::new(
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
pub(crate) async fn run(launcher: &SandboxLauncher, command: &Command) -> (Option<i32>, String) {
    let mut launched = launcher.launch(command).unwrap();
    drop(launched.stdin);
    let (mut output, mut errors) = (String::new(), String::new());
    tokio::try_join!(
        launched.stdout.read_to_string(&mut output),
        launched.stderr.read_to_string(&mut errors)
    )
    .unwrap();
    (
        launched.process.wait().await.unwrap().code,
        output + &errors,
    )
}
