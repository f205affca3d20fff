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
use rustix::process::{Pid, Signal, kill_process};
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

/// What `/proc` says of the processes that a file lists.
fn stats(folder: &TempDir, file: &str) -> Vec<String> {
    let pids = fs::read_to_string(folder.path().join(file)).unwrap_or_default();
    let stat = |pid| fs::read_to_string(format!("/proc/{pid}/stat")).ok();
    pids.lines().filter_map(stat).collect()
}

fn running(folder: &TempDir, file: &str) -> usize {
    stats(folder, file)
        .iter()
        .filter(|stat| !stat.contains(") Z "))
        .count()
}

#[tokio::test]
async fn when_the_program_exits() {
    let folder = cohort_testkit::scratch();
    let (_pipe, tree) = launch(folder.path(), FAMILY);
    assert_eq!(tree.wait().await.unwrap().code, Some(0));
    assert_eq!(running(&folder, "pids"), 0);
}

#[tokio::test]
async fn when_the_handle_is_dropped() {
    let folder = cohort_testkit::scratch();
    let (_pipe, tree) = launch(folder.path(), &format!("{FAMILY} wait"));
    until(|| running(&folder, "pids") == 4).await;
    drop(tree);
    until(|| running(&folder, "pids") == 0).await;
}

#[tokio::test]
async fn when_a_stop_is_ignored() {
    let folder = cohort_testkit::scratch();
    let (_pipe, tree) = launch(folder.path(), &format!("trap '' TERM; {FAMILY} wait"));
    until(|| running(&folder, "pids") == 4).await;
    let (exit, ()) = tokio::join!(tree.wait(), tree.stop());
    assert_eq!(exit.unwrap().code, None);
    assert_eq!(running(&folder, "pids"), 0);
}

#[tokio::test]
async fn a_stop_lets_even_a_detached_descendant_tidy_up() {
    let folder = cohort_testkit::scratch();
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
    let folder = cohort_testkit::scratch();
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
    let folder = cohort_testkit::scratch();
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
async fn the_tree_stops_and_goes_on_with_its_parent() {
    if let Some(folder) = env::var_os("SUPERVISE_IN") {
        let script = format!("{FAMILY} until [ -e go ]; do sleep 0.05; done");
        let (_pipe, tree) = launch(Path::new(&folder), &script);
        return assert_eq!(tree.wait().await.unwrap().code, Some(0));
    }
    let folder = cohort_testkit::scratch();
    let mut copy = process::Command::new(env::current_exe().unwrap())
        .args([
            "--exact",
            "lifetime::the_tree_stops_and_goes_on_with_its_parent",
        ])
        .env("SUPERVISE_IN", folder.path())
        .stdout(Stdio::null())
        .process_group(0)
        .spawn()
        .unwrap();
    let parent = Pid::from_child(&copy);
    until(|| running(&folder, "pids") == 4).await;
    // The fourth is the shell, which a stop may find waiting for a child that it has just forked.
    let stopped = || {
        stats(&folder, "pids")
            .iter()
            .take(3)
            .filter(|it| it.contains(") T "))
            .count()
    };
    for signal in [Signal::TSTP, Signal::STOP] {
        kill_process(parent, signal).unwrap();
        until(|| stopped() == 3).await;
        kill_process(parent, Signal::CONT).unwrap();
        until(|| stopped() == 0).await;
    }
    fs::write(folder.path().join("go"), "").unwrap();
    assert!(copy.wait().unwrap().success());
}

/// Has the system refuse subreapers to this thread and what it starts, as macOS has none.
#[expect(unsafe_code, reason = "a system call filter has no safe API")]
fn refuse_subreapers() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter};

    let step = |code: u32, k, jt, jf| sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    };
    let (load, compare) = (BPF_LD | BPF_W | BPF_ABS, BPF_JMP | BPF_JEQ);
    let mut filter = [
        step(load, 0, 0, 0),
        step(compare, libc::SYS_prctl as u32, 0, 4),
        step(load, 16, 0, 0),
        step(compare, libc::PR_SET_CHILD_SUBREAPER as u32, 1, 0),
        step(compare, libc::PR_GET_CHILD_SUBREAPER as u32, 0, 1),
        step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EINVAL as u32, 0, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0, 0),
    ];
    let program = libc::sock_fprog {
        len: filter.len() as u16,
        filter: filter.as_mut_ptr(),
    };
    // SAFETY: the program outlives the call, which copies it.
    let result = unsafe {
        libc::prctl(
            libc::PR_SET_NO_NEW_PRIVS,
            1_usize,
            0_usize,
            0_usize,
            0_usize,
        );
        libc::prctl(
            libc::PR_SET_SECCOMP,
            libc::SECCOMP_MODE_FILTER as usize,
            &raw const program,
        )
    };
    assert_eq!(result, 0);
}

#[tokio::test]
async fn without_a_subreaper() {
    refuse_subreapers();
    // Orphans with only the mark, only the session, and only a parent that has the mark.
    let orphans = r#"
        env | grep -q ^COHORT_TREE_ || exit 1
        echo 'echo $$ >> pids; exec sleep 600' > child
        : > pids
        (setsid sh child &)
        (env -i PATH="$PATH" sh child &)
        (setsid sh -c 'env -i PATH="$PATH" setsid sh child; true' &)
        until [ $(wc -l < pids) = 3 ]; do sleep 0.01; done
        echo $$ >> pids
        until [ -e go ]; do sleep 0.05; done"#;
    for ending in ["exit", "stop", "drop"] {
        let (folder, neighbour) = (cohort_testkit::scratch(), cohort_testkit::scratch());
        let (_pipe, tree) = launch(folder.path(), orphans);
        let _spared = launch(neighbour.path(), orphans);
        until(|| running(&folder, "pids") + running(&neighbour, "pids") == 8).await;
        match ending {
            "exit" => fs::write(folder.path().join("go"), "").unwrap(),
            "stop" => tree.stop().await,
            _ => drop(tree),
        }
        until(|| running(&folder, "pids") == 0).await;
        assert_eq!(running(&neighbour, "pids"), 4);
    }
}

#[tokio::test]
async fn without_proc() {
    if let Some(folder) = env::var_os("SUPERVISE_IN") {
        let (_pipe, tree) = launch(Path::new(&folder), FAMILY);
        return assert_eq!(tree.wait().await.unwrap().code, Some(0));
    }
    let folder = cohort_testkit::scratch();
    let script = r#"mount -t tmpfs none /proc && exec "$0" --exact lifetime::without_proc"#;
    let copy = process::Command::new("unshare")
        .args(["-Urm", "sh", "-c", script])
        .arg(env::current_exe().unwrap())
        .env("SUPERVISE_IN", folder.path())
        .output()
        .unwrap();
    assert!(
        String::from_utf8_lossy(&copy.stdout).contains("ok. 1 passed"),
        "{copy:?}"
    );
    assert_eq!(running(&folder, "pids"), 0);
}

#[tokio::test]
async fn the_reaper_holds_none_of_its_parents_locks() {
    let folder = cohort_testkit::scratch();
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
