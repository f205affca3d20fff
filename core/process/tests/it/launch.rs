use std::{fs, io::ErrorKind, os::unix::fs::PermissionsExt, path::Path};

use cohort_process::{Confinement, Supervisor};
use cohort_worker::{Command, Launcher};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::{run, shell, supervisor};

fn program(name: &str) -> Command {
    Command {
        program: name.into(),
        directory: "/".into(),
        ..Command::default()
    }
}

#[tokio::test]
async fn the_streams_are_piped_and_each_can_close_while_the_program_runs() {
    let command = shell(
        Path::new("/"),
        "cat; echo oops >&2; exec sleep 600 >&- 2>&-",
    );
    let mut launched = supervisor(Confinement::default()).launch(&command).unwrap();
    launched.stdin.write_all(b"hello").await.unwrap();
    drop(launched.stdin);
    let (mut output, mut errors) = (String::new(), String::new());
    launched.stdout.read_to_string(&mut output).await.unwrap();
    launched.stderr.read_to_string(&mut errors).await.unwrap();
    assert_eq!((&*output, &*errors), ("hello", "oops\n"));
}

#[tokio::test]
async fn the_exit_is_the_programs_own() {
    let supervisor = supervisor(Confinement::default());
    for (script, code) in [("true", Some(0)), ("exit 137", Some(137)), ("kill 0", None)] {
        let process = supervisor
            .launch(&shell(Path::new("/"), script))
            .unwrap()
            .process;
        assert_eq!(process.wait().await.unwrap().code, code);
        process.stop().await;
        assert_eq!(process.wait().await.unwrap().code, code);
    }
}

#[tokio::test]
async fn only_the_given_environment_is_inherited() {
    let env = [("KEY", "s3cret"), ("LAYER", "below"), ("PWD", "/stale")];
    let supervisor = Supervisor::new(
        env.map(|(name, value)| (name.into(), value.into())).into(),
        Confinement::default(),
    );
    let command = Command {
        env: [("LAYER".into(), "above".into())].into(),
        ..program("/usr/bin/env")
    };
    assert_eq!(
        run(&supervisor, &command).await.1,
        "KEY=s3cret\nLAYER=above\nPWD=/\n"
    );
    assert_eq!(supervisor.var("KEY").as_deref(), Some("s3cret"));
    assert!(!format!("{supervisor:?}").contains("s3cret"));
}

#[tokio::test]
async fn programs_are_found_on_the_given_path_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (bin, closed) = (folder.path().join("bin"), folder.path().join("closed"));
    fs::create_dir(&bin).unwrap();
    fs::create_dir(&closed).unwrap();
    fs::set_permissions(&closed, fs::Permissions::from_mode(0o400)).unwrap();
    std::os::unix::fs::symlink("/bin/sh", bin.join("mine")).unwrap();
    fs::write(bin.join("text"), "").unwrap();
    let path = format!("{}:{}", closed.display(), bin.display());
    let supervisor = Supervisor::new([("PATH".into(), path)].into(), Confinement::default());
    let failure = |name| {
        supervisor
            .launch(&program(name))
            .err()
            .map(|error| error.kind())
    };

    assert_eq!(failure("mine"), None);
    assert_eq!(failure("sh"), Some(ErrorKind::NotFound));
    assert_eq!(failure("/no/such/program"), Some(ErrorKind::NotFound));
    assert_eq!(failure("text"), Some(ErrorKind::PermissionDenied));
}

#[tokio::test]
async fn a_missing_folder_is_not_mistaken_for_a_missing_program() {
    let launched = supervisor(Confinement::default()).launch(&shell(Path::new("/no/such"), ""));
    let error = launched.err().unwrap();
    assert_eq!(error.kind(), ErrorKind::NotADirectory);
    assert_eq!(
        error.to_string(),
        "cannot start `sh`: there is no folder /no/such"
    );
}
