//! The handle on a reaper and everything under it.

use std::{
    fs,
    io::{self, Read, Write},
    net::Shutdown,
    os::unix::net::UnixStream,
    time::Duration,
};

use cohort_worker::{Exit, Process, async_trait, spawn::kill_if_marked};
use libc::pid_t;
use tokio::{process::Child, sync::Mutex};

use crate::sys::signal;

/// A running program with all its descendants. Dropping it kills them.
#[derive(Debug)]
pub(crate) struct ProcessTree {
    reaper: Mutex<Child>,
    reaper_id: Option<pid_t>,
    /// Does not block. The reaper never writes to it, so it becomes readable only by exiting.
    lifeline: UnixStream,
}

impl ProcessTree {
    pub(crate) fn new(reaper: Child, lifeline: UnixStream) -> Self {
        Self {
            reaper_id: reaper.id().map(u32::cast_signed),
            reaper: Mutex::new(reaper),
            lifeline,
        }
    }

    fn reaper_is_running(&self) -> bool {
        let read = (&self.lifeline).read(&mut [0]);
        read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// The program and its descendants, parents first. Empty where there is no `/proc`.
    fn members(&self) -> Vec<pid_t> {
        let reaper = self.reaper_id.filter(|_| self.reaper_is_running());
        let mut members = reaper.map(children).unwrap_or_default();
        let mut visited = 0;
        while let Some(&member) = members.get(visited) {
            members.extend(children(member));
            visited += 1;
        }
        members
    }
}

#[async_trait]
impl Process for ProcessTree {
    async fn wait(&self) -> io::Result<Exit> {
        let status = self.reaper.lock().await.wait().await?;
        Ok(Exit {
            code: status.code(),
        })
    }

    async fn stop(&self) {
        // The reaper is told first. Otherwise it kills the descendants as soon as the program exits.
        if (&self.lifeline).write_all(b"s").is_ok() {
            for member in self.members() {
                signal(member, libc::SIGTERM);
            }
        }
        self.wait().await.ok();
    }

    async fn stop_marked(&self, name: &str, value: &str) {
        let mark = format!("{name}={value}");
        // A process that is in `exec` or changing parents can slip through one pass.
        let mut clean_passes = 0;
        for _ in 0..500 {
            clean_passes += 1;
            for member in self.members() {
                if kill_if_marked(member, &[&mark]) {
                    clean_passes = 0;
                }
            }
            if clean_passes == 2 {
                return;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}

impl Drop for ProcessTree {
    /// Waits up to a second for the kill, so that the caller can reuse the working directory.
    fn drop(&mut self) {
        self.lifeline.shutdown(Shutdown::Write).ok();
        self.lifeline.set_nonblocking(false).ok();
        self.lifeline
            .set_read_timeout(Some(Duration::from_secs(1)))
            .ok();
        self.lifeline.read_exact(&mut [0]).ok();
    }
}

fn children(parent: pid_t) -> Vec<pid_t> {
    let threads = fs::read_dir(format!("/proc/{parent}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    lists
        .split_whitespace()
        .filter_map(|child| child.parse().ok())
        .collect()
}
