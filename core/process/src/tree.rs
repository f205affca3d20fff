//! The handle on a reaper and everything under it.

use std::{
    io::{self, Read, Write},
    net::Shutdown,
    os::unix::net::UnixStream,
    time::Duration,
};

use cohort_worker::{Exit, Process, async_trait};
use libc::pid_t;
use tokio::{process::Child, sync::Mutex};

use crate::{
    family::{Family, Mark},
    sys::signal,
};

/// A running program with all its descendants. Dropping it kills them.
#[derive(Debug)]
pub(crate) struct ProcessTree {
    reaper: Mutex<Child>,
    reaper_id: Option<pid_t>,
    /// Does not block. The reaper never writes to it, so it becomes readable only by exiting.
    lifeline: UnixStream,
    /// What [`Family::new`] takes.
    mark: Option<String>,
}

impl ProcessTree {
    pub(crate) fn new(reaper: Child, lifeline: UnixStream, mark: Option<String>) -> Self {
        Self {
            reaper_id: reaper.id().map(u32::cast_signed),
            reaper: Mutex::new(reaper),
            lifeline,
            mark,
        }
    }

    fn reaper_is_running(&self) -> bool {
        let read = (&self.lifeline).read(&mut [0]);
        read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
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
        (&self.lifeline).write_all(b"s").ok();
        self.wait().await.ok();
    }

    async fn stop_marked(&self, name: &str, value: &str) {
        let mut family = Family::new(self.mark.as_deref());
        let mut mark = Mark::new(&format!("{name}={value}"));
        // A process that is in `exec` or changing parents can slip through one pass.
        let mut clean_passes = 0;
        for _ in 0..500 {
            clean_passes += 1;
            let Some(reaper) = self.reaper_id.filter(|_| self.reaper_is_running()) else {
                return;
            };
            family.search(reaper);
            for member in family.members() {
                if mark.is_on(member) && signal(member, libc::SIGKILL) {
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
