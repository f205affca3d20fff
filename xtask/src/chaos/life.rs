//! One life of a Cohort process, and what it leaves running.

use std::{
    fs::{self, File},
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, ExitStatus},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use cohort_testkit::Background;
use rustix::process::{Pid, Signal, kill_process_group};

use super::{aim::Aim, scene::Scene};

const POLL: Duration = Duration::from_millis(2);
const STUCK_AFTER: Duration = Duration::from_secs(180);
/// Far less than the scripts sleep, so that a process which was left behind is still there.
const STRAY_AFTER: Duration = Duration::from_secs(30);

pub(super) enum Ending {
    /// It was alive when the signal came, at this point and with this many other processes.
    Killed {
        point: String,
        others: usize,
    },
    Finished,
}

/// Runs Cohort until `aim` comes about or the run is over. No process of it may be left then.
pub(super) fn live(scene: &Scene, life: u32, aim: &Aim, has_run: bool) -> Result<Ending> {
    let folder = scene.project.shared(&life.to_string());
    fs::create_dir(&folder)?;
    fs::write(scene.project.shared("aim"), aim.to_shell(life))?;
    let log = File::create(folder.join("log"))?;
    let mut command = scene.supervisor(has_run);
    command.stdout(log.try_clone()?).stderr(log);
    let mut cohort = Background(command.process_group(0).spawn()?);
    let started = Instant::now();

    let (mut point, mut others) = (String::new(), 0);
    let status = loop {
        if let Some(status) = cohort.0.try_wait()? {
            break status;
        }
        point = fs::read_to_string(folder.join("hit")).unwrap_or_default();
        if point.is_empty() && aim.delay.is_some_and(|delay| started.elapsed() >= delay) {
            point = "after a delay".to_owned();
        }
        if !point.is_empty() {
            others = processes(scene)?.len().saturating_sub(1);
            break kill(&mut cohort.0, aim.kills_group)?;
        }
        ensure!(started.elapsed() < STUCK_AFTER, "the run is stuck");
        sleep(POLL);
    };
    require_no_strays(scene)?;
    match status.signal() {
        Some(9) if !point.is_empty() => Ok(Ending::Killed {
            point: point.trim_end().to_owned(),
            others,
        }),
        _ if status.success() => Ok(Ending::Finished),
        _ => bail!(
            "cohort ended by itself ({status}):\n{}",
            fs::read_to_string(folder.join("log"))?
        ),
    }
}

fn kill(child: &mut Child, whole_group: bool) -> Result<ExitStatus> {
    if whole_group {
        kill_process_group(Pid::from_child(child), Signal::KILL)?;
    } else {
        child.kill()?;
    }
    Ok(child.wait()?)
}

fn require_no_strays(scene: &Scene) -> Result<()> {
    let started = Instant::now();
    loop {
        let strays = processes(scene)?;
        if strays.is_empty() {
            return Ok(());
        }
        let is_patient = started.elapsed() < STRAY_AFTER;
        ensure!(is_patient, "these processes outlived Cohort: {strays:?}");
        sleep(POLL * 2);
    }
}

/// The ids of the processes that have this scene's scratch folder in their environment.
fn processes(scene: &Scene) -> Result<Vec<u32>> {
    let mark = format!("{}/", scene.project.sandbox.root().display());
    let marked = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let environment = fs::read(entry.path().join("environ")).ok()?;
        let is_marked = String::from_utf8_lossy(&environment).contains(&mark);
        is_marked.then_some(id)
    };
    let entries = fs::read_dir("/proc")?;
    Ok(entries.flatten().filter_map(marked).collect())
}
