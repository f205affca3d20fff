//! What confinement stops and leaves alone. `systems` runs these again under other conditions.

use std::{
    env, fs,
    os::unix::fs::{MetadataExt, chown, symlink},
    path::PathBuf,
    process,
};

use cohort_process::{Confinement, Enforcement, SandboxLauncher, enforcement, looks_refused};
use cohort_worker::{Command, Launcher};
use tempfile::TempDir;
use tokio::io::AsyncReadExt;

use crate::support::{launcher, run, shell};

struct Site {
    root: TempDir,
    launcher: SandboxLauncher,
}

impl Site {
    fn new() -> Self {
        let root = cohort_testkit::scratch();
        let at = |path: &str| root.path().join(path);
        for folder in ["project/src", "project/out", "checkers/mine", "work/a"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        for file in ["project/src/file", "checkers/file", "single", "secret"] {
            fs::write(at(file), "original").unwrap();
        }
        symlink(at("project"), at("link")).unwrap();
        let launcher = launcher(Confinement {
            read_only: ["link", "single", "missing"].map(at).into(),
            hidden: ["checkers", "secret"].map(at).into(),
            writable: ["project/out", "checkers/mine"].map(at).into(),
        });
        Self { root, launcher }
    }

    fn path(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    async fn allows(&self, script: &str) {
        let (code, output) = run(&self.launcher, &shell(self.root.path(), script)).await;
        assert_eq!(code, Some(0), "`{script}` failed: {output}");
    }

    async fn refuses(&self, script: &str) {
        let (code, output) = run(&self.launcher, &shell(self.root.path(), script)).await;
        assert!(
            !matches!(code, Some(0 | 127)),
            "`{script}` gave {code:?}: {output}"
        );
        assert_eq!(
            fs::read_to_string(self.path("project/src/file")).unwrap(),
            "original"
        );
    }
}

#[test]
fn is_enforced() {
    assert_ne!(enforcement(), Enforcement::None);
    if let Ok(expected) = env::var("EXPECTED_ENFORCEMENT") {
        assert_eq!(format!("{:?}", enforcement()), expected);
    }
}

#[tokio::test]
async fn read_only_paths_can_only_be_read() {
    let site = Site::new();
    site.allows("grep original project/src/file && grep original single && ls project")
        .await;
    for script in [
        "echo x >> project/src/file",
        "truncate -s 0 project/src/file",
        "echo x > link/src/file",
        "echo x > project/new",
        "mkdir project/new",
        "rm project/src/file",
        "mv project/src project/moved",
        "mv project moved",
        "ln project/src/file work/hard && echo x > work/hard",
        "ln -s ../project/src/file work/soft && echo x > work/soft",
        "echo x > single",
        "rm single",
    ] {
        site.refuses(script).await;
    }
}

#[tokio::test]
async fn a_program_that_starts_in_a_read_only_folder_cannot_write_there() {
    let site = Site::new();
    run(
        &site.launcher,
        &shell(&site.path("project"), "echo x > new"),
    )
    .await;
    assert!(!site.path("project/new").exists());
}

#[tokio::test]
async fn hidden_paths_cannot_be_read_or_written() {
    let site = Site::new();
    for script in [
        "cat checkers/file",
        "echo x > checkers/new",
        "grep original secret",
    ] {
        site.refuses(script).await;
    }
}

#[tokio::test]
async fn exceptions_are_writable() {
    let site = Site::new();
    site.allows("echo x > project/out/new && echo y > checkers/mine/new")
        .await;
    assert_eq!(
        fs::read_to_string(site.path("project/out/new")).unwrap(),
        "x\n"
    );
    assert_eq!(
        fs::read_to_string(site.path("checkers/mine/new")).unwrap(),
        "y\n"
    );
}

#[tokio::test]
async fn unmounting_does_not_lift_it() {
    let site = Site::new();
    site.refuses("umount -l project; echo x > project/src/file")
        .await;
    site.refuses("umount -l checkers; cat checkers/file").await;
    site.refuses("mount -o remount,bind,rw project; echo x > project/src/file")
        .await;
    site.refuses("unshare -Urm sh -c 'umount -l project; echo x > project/src/file'")
        .await;
    site.refuses("mount --bind . work/a; echo x > work/a/project/src/file")
        .await;
}

#[tokio::test]
async fn other_processes_are_no_way_round() {
    let site = Site::new();
    let (file, this) = (site.path("project/src/file"), process::id());
    site.refuses(&format!("echo x > /proc/{this}/root{}", file.display()))
        .await;
    site.refuses(&format!("echo x > /proc/$PPID/root{}", file.display()))
        .await;

    let checker = launcher(Confinement {
        read_only: vec![site.path("project")],
        ..Confinement::default()
    });
    let command = shell(&site.path("checkers"), "echo $$; exec sleep 600 >&-");
    let mut check = checker.launch(&command).unwrap();
    let mut pid = String::new();
    check.stdout.read_to_string(&mut pid).await.unwrap();
    site.refuses(&format!("cat /proc/{}/cwd/file", pid.trim()))
        .await;
}

#[tokio::test]
async fn the_rest_is_as_usual() {
    let site = Site::new();
    let owner = site.root.path().metadata().unwrap().uid();
    site.allows(&format!(
        "test $(id -u) = {owner} && test -d /proc/{}",
        process::id()
    ))
    .await;
    site.allows("cd work; echo x > a/f && mkdir b && ln a/f b/g && mv a/f b && rm -r a b")
        .await;
    site.allows("file=$(mktemp) && echo x > $file && rm $file && echo x > /dev/null")
        .await;
    // Only a root that has other users can give a file away.
    if chown(site.path("work"), Some(12345), Some(12345)).is_ok() {
        site.allows("echo x > work/theirs && chown 54321 work/theirs")
            .await;
    }
}

#[tokio::test]
async fn landlock_costs_new_siblings_and_inner_sandboxes() {
    let site = Site::new();
    for script in ["mkdir sibling", "unshare -Urm mount -t tmpfs none work"] {
        match enforcement() {
            Enforcement::Landlock => site.refuses(script).await,
            _ => site.allows(script).await,
        }
    }
}

/// A home folder and two workspaces, all under a temporary folder.
fn allow_listed(adjust: impl FnOnce(&mut Confinement, &Site)) -> Site {
    let mut site = Site::new();
    for file in [
        "home/.profile",
        "home/.ssh/id_test",
        "home/.ssh/known_hosts",
        "home/.aws/credentials",
        "home/.config/gh/hosts.yml",
        "home/.codex/auth.json",
        "project/pool/0/sub/file",
        "project/pool/1/file",
    ] {
        fs::create_dir_all(site.path(file).parent().unwrap()).unwrap();
        fs::write(site.path(file), "original").unwrap();
    }
    let env = [
        ("PATH".into(), env::var("PATH").unwrap()),
        ("HOME".into(), site.path("home").display().to_string()),
        (
            "KUBECONFIG".into(),
            format!("/dev/null:{}", site.path("secret").display()),
        ),
    ]
    .into();
    let mut confinement = Confinement::allow_list(&env);
    confinement.read_only.push(site.path("project"));
    adjust(&mut confinement, &site);
    site.launcher =
        SandboxLauncher::new(env, confinement).with_workspaces(&site.path("project/pool"));
    site
}

#[tokio::test]
async fn an_allow_list_opens_caches_and_closes_the_rest() {
    let site = allow_listed(|_, _| {});
    for script in [
        "grep original ~/.profile && grep original ~/.ssh/known_hosts",
        "mkdir -p ~/.cache/tool && echo x > ~/.cache/tool/file",
        "file=$(mktemp) && rm $file && echo x > /dev/null && echo x > work/file",
        "file=$(mktemp -p /dev/shm) && rm $file",
    ] {
        site.allows(script).await;
    }
    for script in [
        "echo x >> ~/.profile",
        "echo x > ~/new",
        "mv ~/.cache ~/.moved",
        "echo x > ~/.ssh/known_hosts",
        "grep original ~/.ssh/id_test",
        "grep original ~/.aws/credentials",
        "grep original ~/.config/gh/hosts.yml",
        "grep original ~/.codex/auth.json",
        "grep original secret",
    ] {
        site.refuses(script).await;
    }
    let (_, output) = run(&site.launcher, &shell(site.root.path(), "touch ~/new")).await;
    assert!(looks_refused(&output) && !looks_refused("1 test failed"));
}

#[tokio::test]
async fn what_is_not_listed_is_read_only() {
    let mut site = Site::new();
    site.launcher = launcher(Confinement {
        read_only: vec!["/".into()],
        hidden: Vec::new(),
        writable: vec![site.path("work")],
    });
    site.allows("echo x > work/new && echo x > /dev/null").await;
    site.refuses("echo x > single").await;
    site.refuses("mktemp").await;
}

#[tokio::test]
async fn paths_can_be_added_to_an_allow_list() {
    let site = allow_listed(|confinement, site| {
        confinement.allow_reading(&site.path("home/.ssh/id_test"));
        confinement.allow_reading(&site.path("home/.config"));
        confinement.allow_writing(&site.path("home/.aws"));
    });
    site.allows("grep original ~/.ssh/id_test && grep original ~/.config/gh/hosts.yml")
        .await;
    site.allows("echo x > ~/.aws/new && mv ~/.aws/new ~/.aws/credentials")
        .await;
    site.refuses("echo x > ~/.ssh/id_test").await;
    site.refuses("echo x > ~/.config/gh/hosts.yml").await;
}

#[tokio::test]
async fn a_program_writes_only_to_the_workspace_that_it_is_for() {
    let site = allow_listed(|_, _| {});
    let (inside, pool) = (site.path("project/pool/0/sub"), site.path("project/pool"));
    let script = "echo $0 > ../own; echo $0 > ../../1/file; echo $0 > ../../new; echo $0 > ~/new";
    let read = |file| fs::read_to_string(pool.join(file)).unwrap_or_default();
    let mut direct = shell(&inside, script);
    direct.args.push("direct".into());
    let mut server = shell(site.root.path(), r#"cd project/pool/0/sub && "$@""#);
    server.args.push("server".into());
    let through = |wrapper: Vec<String>, name: &str| {
        let command = ["sh", "-c", script, name].map(String::from).into();
        Command {
            args: [server.args.clone(), wrapper, command].concat(),
            ..server.clone()
        }
    };
    for (name, command) in [
        ("direct\n", direct),
        (
            "wrapped\n",
            through(site.launcher.wrapper(&inside), "wrapped"),
        ),
    ] {
        let (_, output) = run(&site.launcher, &command).await;
        assert_eq!(
            ["0/own", "1/file", "new"].map(read),
            [name, "original", ""],
            "{output}"
        );
    }
    run(&site.launcher, &through(Vec::new(), "server")).await;
    assert_eq!(read("1/file"), "server\n");
    assert!(!site.path("home/new").exists());
}
