//! The reaper: a forked process between Cohort and a program, which outlives both just long
//! enough to kill what they left behind.
//!
//! It is a fork of a threaded process and never calls `exec`, so nothing that runs in it may
//! allocate, lock or panic.

use std::{
    io, mem,
    os::fd::RawFd,
    ptr,
    time::{Duration, Instant},
};

use cohort_worker::spawn::GRACE;
use libc::{c_int, pid_t};

use crate::sys::{checked, signal};

#[cfg(target_os = "linux")]
#[path = "reaper/linux.rs"]
mod system;
#[cfg(not(target_os = "linux"))]
#[path = "reaper/portable.rs"]
mod system;

/// The grace period is counted in steps of this length, so that a freeze uses up only one.
const STEP: Duration = Duration::from_millis(100);

/// The reaper's only descriptor. A byte on it means stop, and its end means kill.
const LIFELINE: RawFd = 0;

/// Forks. The calling process becomes the reaper and never returns. Its child returns, to become
/// the program.
///
/// # Safety
/// Call it only in a freshly forked process, with the reaper's end of the lifeline.
pub(crate) unsafe fn split(lifeline: RawFd) -> io::Result<()> {
    // SAFETY: the signal sets are plain data, and this process has a single thread.
    unsafe {
        let (mut all, mut usual) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &all, &mut usual);
        checked(libc::setsid())?;
        system::adopt_orphans()?;

        let program = checked(libc::fork())?;
        if program == 0 {
            // A group of its own, so that the program's `kill 0` misses the reaper.
            checked(libc::setpgid(0, 0))?;
            system::die_with_reaper();
            libc::sigprocmask(libc::SIG_SETMASK, &usual, ptr::null_mut());
            return Ok(());
        }

        libc::dup2(lifeline, LIFELINE);
        libc::chdir(c"/".as_ptr());
        system::rename();
        system::close_from(LIFELINE + 1);
        libc::signal(libc::SIGCHLD, wake as *const () as libc::sighandler_t);

        let mut reaper = Reaper {
            program,
            status: None,
        };
        reaper.watch();
        reaper.kill_all();
        match reaper.status {
            Some(status) if libc::WIFEXITED(status) => libc::_exit(libc::WEXITSTATUS(status)),
            _ => {
                signal(libc::getpid(), libc::SIGKILL);
                libc::_exit(1)
            }
        }
    }
}

/// A handler only so that a child's exit interrupts [`sleep`].
extern "C" fn wake(_: c_int) {}

struct Reaper {
    program: pid_t,
    /// The program's wait status, once it has exited.
    status: Option<c_int>,
}

impl Reaper {
    /// Returns when whatever is still running should be killed.
    fn watch(&mut self) {
        let mut grace = None;
        loop {
            let any_left = self.reap();
            let mut request = 0_u8;
            // SAFETY: the buffer is one byte long. The lifeline does not block.
            match unsafe { libc::read(LIFELINE, (&raw mut request).cast(), 1) } {
                0 => return,
                1 if grace.is_none() => {
                    grace = Some(GRACE);
                    system::ask_to_stop(self.program);
                }
                _ => {}
            }
            let over = grace.map_or(self.status.is_some(), |left| left.is_zero());
            if over || !any_left {
                return;
            }
            let fell_asleep = Instant::now();
            sleep(grace.and(Some(STEP)));
            grace = grace.map(|left| left.saturating_sub(fell_asleep.elapsed().min(STEP)));
        }
    }

    /// Kills generation after generation: each death hands the reaper the next one's processes.
    fn kill_all(&mut self) {
        system::kill_group(self.program, self.status.is_none());
        // The list of children can miss one that is just arriving, so an empty round is retried.
        // What survives that belongs to another user, and waiting would not end it.
        let mut empty_rounds = 0;
        while self.reap() && empty_rounds < 100 {
            if system::kill_children() {
                self.wait(0);
            } else {
                empty_rounds += 1;
                std::thread::sleep(Duration::from_millis(5));
            }
        }
    }

    /// Collects the children that have exited. True if others are still running.
    fn reap(&mut self) -> bool {
        loop {
            match self.wait(libc::WNOHANG) {
                -1 => return false,
                0 => return true,
                _ => {}
            }
        }
    }

    fn wait(&mut self, options: c_int) -> pid_t {
        let mut status = 0;
        // SAFETY: `status` outlives the call.
        let child = unsafe { libc::waitpid(-1, &mut status, options) };
        if child == self.program {
            self.status.get_or_insert(status);
        }
        child
    }
}

/// Sleeps until a child exits, the lifeline is readable or `limit` is over.
fn sleep(limit: Option<Duration>) {
    let limit = limit.map(|limit| libc::timespec {
        tv_sec: limit.as_secs() as _,
        tv_nsec: limit.subsec_nanos() as _,
    });
    // SAFETY: the sets are plain data, and every pointer is null or outlives the call.
    unsafe {
        let (mut readable, mut blocked) = (mem::zeroed(), mem::zeroed());
        libc::FD_SET(LIFELINE, &mut readable);
        libc::sigfillset(&mut blocked);
        libc::sigdelset(&mut blocked, libc::SIGCHLD);
        let (none, limit) = (
            ptr::null_mut(),
            limit.as_ref().map_or(ptr::null(), ptr::from_ref),
        );
        libc::pselect(LIFELINE + 1, &mut readable, none, none, limit, &blocked);
    }
}
