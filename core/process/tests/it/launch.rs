use std::{env, fs, io::ErrorKind, os::unix::fs::PermissionsExt, path::Path};

use cohort_process::{Confinement, SandboxLauncher};
use cohort_worker::{Command, Launcher};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::{launcher, run, shell};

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
    let mut launched = launcher(Confinement::default()).launch(&command).unwrap();
    launched.stdin.write_all(b"hello").await.unwrap();
    drop(launched.stdin);
    let (mut output, mut errors) = (String::new(), String::new());
    launched.stdout.read_to_string(&mut output).await.unwrap();
    launched.stderr.read_to_string(&mut errors).await.unwrap();
    assert_eq!((&*output, &*errors), ("hello", "oops\n"));
}

#[tokio::test]
async fn the_exit_is_the_programs_own() {
    let launcher = launcher(Confinement::default());
    for (script, code) in [("true", Some(0)), ("exit 137", Some(137)), ("kill 0", None)] {
        let process = launcher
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
    let launcher = SandboxLauncher::new(
        env.map(|(name, value)| (name.into(), value.into())).into(),
        Confinement::default(),
    );
    let command = Command {
        env: [("LAYER".into(), "above".into())].into(),
        ..program("/usr/bin/env")
    };
    assert_eq!(
        run(&launcher, &command).await.1,
        "KEY=s3cret\nLAYER=above\nPWD=/\n"
    );
    assert_eq!(launcher.var("KEY").as_deref(), Some("s3cret"));
    assert!(!format!("{launcher:?}").contains("s3cret"));
}

#[tokio::test]
async fn programs_are_found_on_the_given_path_alone() {
    let folder = cohort_testkit::scratch();
    let (bin, closed) = (folder.path().join("bin"), folder.path().join("closed"));
    fs::create_dir(&bin).unwrap();
    fs::create_dir(&closed).unwrap();
    fs::set_permissions(&closed, fs::Permissions::from_mode(0o400)).unwrap();
    std::os::unix::fs::symlink("/bin/sh", bin.join("mine")).unwrap();
    fs::write(bin.join("text"), "").unwrap();
    let path = format!("{}:{}", closed.display(), bin.display());
    let launcher = SandboxLauncher::new([("PATH".into(), path)].into(), Confinement::default());
    let failure = |name| {
        launcher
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
    let launched = launcher(Confinement::default()).launch(&shell(Path::new("/no/such"), ""));
    let error = launched.err().unwrap();
    assert_eq!(error.kind(), ErrorKind::NotADirectory);
    assert_eq!(
        error.to_string(),
        "cannot start `sh`: there is no folder /no/such"
    );
}

#[tokio::test]
async fn a_low_limit_on_open_files_is_raised_for_the_launcher_alone() {
    let launcher = launcher(Confinement::default());
    if env::var_os("LIMITED").is_none() {
        let script = r#"ulimit -Sn 64 && LIMITED=1 exec "$0" a_low_limit"#;
        let mut command = shell(Path::new("/"), script);
        command
            .args
            .push(env::current_exe().unwrap().display().to_string());
        let (_, output) = run(&launcher, &command).await;
        return assert!(output.contains("ok. 1 passed"), "{output}");
    }
    let start = |_| launcher.launch(&program("cat")).unwrap();
    let _running: Vec<_> = (0..20).map(start).collect();
    let limit = run(&launcher, &shell(Path::new("/"), "ulimit -Sn")).await;
    assert_eq!(limit, (Some(0), "64\n".into()));
}
