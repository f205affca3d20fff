//! The supervisor's handle on a keeper and everything under it.

use std::{
    fs,
    io::{self, Read, Write},
    net::Shutdown,
    os::unix::net::UnixStream,
    time::Duration,
};

use cohort_worker::{Exit, Process, async_trait};
use libc::pid_t;
use tokio::{process::Child, sync::Mutex};

use crate::sys::signal;

/// A running program with all its descendants. Dropping it kills them.
#[derive(Debug)]
pub struct ProcessTree {
    keeper: Mutex<Child>,
    keeper_id: Option<pid_t>,
    /// Does not block. The keeper never writes to it, so it becomes readable only by exiting.
    lifeline: UnixStream,
}

impl ProcessTree {
    pub(crate) fn new(keeper: Child, lifeline: UnixStream) -> Self {
        Self {
            keeper_id: keeper.id().map(u32::cast_signed),
            keeper: Mutex::new(keeper),
            lifeline,
        }
    }

    fn keeper_is_running(&self) -> bool {
        let read = (&self.lifeline).read(&mut [0]);
        read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }

    /// The program and its descendants, parents first. Empty where there is no `/proc`.
    fn members(&self) -> Vec<pid_t> {
        let keeper = self.keeper_id.filter(|_| self.keeper_is_running());
        let mut members = keeper.map(children).unwrap_or_default();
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
        let status = self.keeper.lock().await.wait().await?;
        Ok(Exit {
            code: status.code(),
        })
    }

    async fn stop(&self) {
        // The keeper hears first, or it would take the program's exit as its cue to kill the rest.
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
                if has_variable(member, &mark) && signal(member, libc::SIGKILL) {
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
    /// Waits the moment that killing takes, so that the caller can reuse the working directory.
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

fn has_variable(process: pid_t, assignment: &str) -> bool {
    let environment = fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
    environment
        .split(|byte| *byte == 0)
        .any(|entry| entry == assignment.as_bytes())
}
