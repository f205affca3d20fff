//! No process is left behind, however its tree ends.

use std::{
    env,
    fs::{self, File},
    os::unix::process::CommandExt,
    path::Path,
    process::{self, Stdio},
    time::Duration,
};

use cohort_process::Confinement;
use cohort_worker::{Launcher, Process};
use tempfile::TempDir;

use crate::support::{launcher, run, shell};

/// A child, an orphan in a session of its own, and a grandchild, which note their ids in `pids`.
const FAMILY: &str = r#"
    echo 'echo $$ >> pids; exec sleep 600' > child
    : > pids
    sh child &
    (setsid env -i PATH="$PATH" sh child &)
    setsid sh -c 'sh child; true' &
    until [ $(wc -l < pids) = 3 ]; do sleep 0.01; done
    echo $$ >> pids
"#;

fn launch(folder: &Path, script: &str) -> (impl Sized + use<>, Box<dyn Process>) {
    let confinement = Confinement {
        read_only: vec!["/etc".into()],
        ..Confinement::default()
    };
    let launched = launcher(confinement)
        .launch(&shell(folder, script))
        .unwrap();
    ((launched.stdout, launched.stderr), launched.process)
}

async fn until(condition: impl Fn() -> bool) {
    for _ in 0..6000 {
        if condition() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("the condition never held");
}

/// How many of the processes that a file lists are running.
fn running(folder: &TempDir, file: &str) -> usize {
    let pids = fs::read_to_string(folder.path().join(file)).unwrap_or_default();
    let stats = pids
        .lines()
        .filter_map(|pid| fs::read_to_string(format!("/proc/{pid}/stat")).ok());
    stats.filter(|stat| !stat.contains(") Z ")).count()
}

#[tokio::test]
async fn when_the_program_exits() {
    let folder = TempDir::new().unwrap();
    let (_pipe, tree) = launch(folder.path(), FAMILY);
    assert_eq!(tree.wait().await.unwrap().code, Some(0));
    assert_eq!(running(&folder, "pids"), 0);
}

#[tokio::test]
async fn when_the_handle_is_dropped() {
    let folder = TempDir::new().unwrap();
    let (_pipe, tree) = launch(folder.path(), &format!("{FAMILY} wait"));
    until(|| running(&folder, "pids") == 4).await;
    drop(tree);
    until(|| running(&folder, "pids") == 0).await;
}

#[tokio::test]
async fn when_a_stop_is_ignored() {
    let folder = TempDir::new().unwrap();
    let (_pipe, tree) = launch(folder.path(), &format!("trap '' TERM; {FAMILY} wait"));
    until(|| running(&folder, "pids") == 4).await;
    let (exit, ()) = tokio::join!(tree.wait(), tree.stop());
    assert_eq!(exit.unwrap().code, None);
    assert_eq!(running(&folder, "pids"), 0);
}

#[tokio::test]
async fn a_stop_lets_even_a_detached_descendant_tidy_up() {
    let folder = TempDir::new().unwrap();
    let daemon = "trap ': > tidied; exit' TERM; sleep 600 & echo $$ > pids; wait";
    fs::write(folder.path().join("daemon"), daemon).unwrap();
    let (_pipe, tree) = launch(folder.path(), "(setsid sh daemon &); exec sleep 600");
    until(|| running(&folder, "pids") == 1).await;
    tree.stop().await;
    assert!(folder.path().join("tidied").exists());
}

#[tokio::test]
async fn when_the_parent_and_its_group_are_killed() {
    if let Some(folder) = env::var_os("SUPERVISE_IN") {
        let (_pipe, tree) = launch(Path::new(&folder), &format!("trap '' TERM; {FAMILY} wait"));
        tree.wait().await.unwrap();
        return;
    }
    let folder = TempDir::new().unwrap();
    let mut copy = process::Command::new(env::current_exe().unwrap())
        .arg("when_the_parent_and_its_group_are_killed")
        .env("SUPERVISE_IN", folder.path())
        .stdout(Stdio::null())
        .process_group(0)
        .spawn()
        .unwrap();
    until(|| running(&folder, "pids") == 4).await;
    let kill = shell(folder.path(), &format!("kill -9 -{}", copy.id()));
    assert_eq!(
        run(&launcher(Confinement::default()), &kill).await.0,
        Some(0)
    );
    copy.wait().unwrap();
    until(|| running(&folder, "pids") == 0).await;
}

#[tokio::test]
async fn only_marked_descendants_are_cleared_away() {
    let folder = TempDir::new().unwrap();
    let script = r#"
        echo 'echo $$ >> $1; exec sleep 600' > child
        TURN=1 sh child marked &
        (TURN=1 setsid sh child marked &)
        TURN=12 sh child others &
        RETURN=1 sh child others &
        exec sh child others"#;
    let (_pipe, tree) = launch(folder.path(), script);
    let (_pipe, _other_tree) = launch(folder.path(), "echo $$ >> others; TURN=1 exec sleep 600");
    let counts = || (running(&folder, "marked"), running(&folder, "others"));
    until(|| counts() == (2, 4)).await;
    tree.stop_marked("TURN", "1").await;
    until(|| counts() == (0, 4)).await;
}

#[tokio::test]
async fn the_reaper_holds_none_of_its_parents_locks() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("lock");
    let lock = File::create(&path).unwrap();
    lock.lock().unwrap();
    let _running = launch(folder.path(), "sleep 600");
    drop(lock);
    until(|| File::open(&path).unwrap().try_lock().is_ok()).await;
}

#[tokio::test]
async fn the_reaper_has_its_own_name_and_session() {
    let script = r"tr -d '\0' < /proc/$PPID/cmdline; echo; cat /proc/$PPID/comm
        test $(cut -d' ' -f6 /proc/$$/stat) = $PPID && echo own session";
    let command = shell(Path::new("/"), &format!("read go; {script}"));
    let launcher = launcher(Confinement::default());
    // A launch returns only once the reaper has set itself up.
    let mut launched = launcher.launch(&command).unwrap();
    drop(launched.stdin);
    let mut output = cohort_worker::Tail::new(1000);
    output.read_from(&mut launched.stdout).await.unwrap();
    assert_eq!(output.text(), "tree-reaper\ntree-reaper\nown session\n");
}
