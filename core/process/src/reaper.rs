//! The reaper: a forked process between Cohort and a program. It stops the program's tree while
//! Cohort is stopped, and kills what is left of the tree when either of them ends.
//!
//! It is a fork of a threaded process and never calls `exec`, so nothing that runs in it may
//! allocate, lock or panic.

use std::{
    io, mem,
    os::fd::RawFd,
    ptr, thread,
    time::{Duration, Instant},
};

use cohort_worker::spawn::GRACE;
use libc::{c_int, pid_t};

use crate::{
    family::Family,
    sys::{checked, signal},
    system,
};

/// How often the reaper looks whether Cohort is stopped. No signal says so.
const TICK: Duration = Duration::from_millis(250);

/// How often it lists the tree where there is no subreaper.
const TRACKING_INTERVAL: Duration = Duration::from_secs(1);

/// The reaper's only descriptor. A byte on it means stop, and its end means kill.
const LIFELINE: RawFd = 0;

/// Forks. The calling process becomes the reaper and never returns. Its child returns, to become
/// the program.
///
/// # Safety
/// Call it only in a freshly forked process, with the reaper's end of the lifeline.
pub(crate) unsafe fn split(lifeline: RawFd, family: &mut Family) -> io::Result<()> {
    // SAFETY: the signal sets are plain data, and this process has a single thread.
    unsafe {
        let (mut all, mut usual) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &all, &mut usual);
        let id = checked(libc::setsid())?;
        system::adopt_orphans();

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
        if !system::close_range(LIFELINE + 1) {
            for descriptor in LIFELINE + 1..libc::getdtablesize() {
                libc::close(descriptor);
            }
        }
        libc::signal(libc::SIGCHLD, wake as *const () as libc::sighandler_t);

        let mut reaper = Reaper {
            id,
            cohort: libc::getppid(),
            program,
            status: None,
            family,
            is_frozen: false,
        };
        reaper.watch();
        reaper.kill_all();
        match reaper.status {
            Some(status) if libc::WIFEXITED(status) => libc::_exit(libc::WEXITSTATUS(status)),
            _ => {
                signal(id, libc::SIGKILL);
                libc::_exit(1)
            }
        }
    }
}

/// A handler only so that a child's exit interrupts [`sleep`].
extern "C" fn wake(_: c_int) {}

struct Reaper<'a> {
    id: pid_t,
    cohort: pid_t,
    program: pid_t,
    /// The program's wait status, once it has exited.
    status: Option<c_int>,
    family: &'a mut Family,
    is_frozen: bool,
}

impl Reaper<'_> {
    /// Returns when whatever is still running should be killed.
    fn watch(&mut self) {
        let (mut grace, mut tracked) = (None, Instant::now());
        loop {
            let mut request = 0_u8;
            // SAFETY: the buffer is one byte long. The lifeline does not block.
            match unsafe { libc::read(LIFELINE, (&raw mut request).cast(), 1) } {
                0 => return,
                1 if grace.is_none() => {
                    grace = Some(GRACE);
                    self.family.search(self.id);
                    if !self.family.signal(libc::SIGTERM) {
                        self.signal_group(libc::SIGTERM);
                    }
                }
                _ => {}
            }
            let has_children = self.reap();
            let is_over = match grace {
                None => self.status.is_some(),
                Some(left) => left.is_zero() || !(has_children || self.has_orphans()),
            };
            if is_over {
                return;
            }
            self.follow_cohort();
            if self.family.loses_orphans() && tracked.elapsed() >= TRACKING_INTERVAL {
                self.family.track(self.id);
                tracked = Instant::now();
            }
            let fell_asleep = Instant::now();
            sleep(TICK);
            // A freeze of the reaper itself uses up one tick at most.
            if !self.is_frozen {
                grace = grace.map(|left| left.saturating_sub(fell_asleep.elapsed().min(TICK)));
            }
        }
    }

    /// A stopped Cohort enforces no limit, so the tree runs only while Cohort does.
    fn follow_cohort(&mut self) {
        let is_stopped = system::entry(self.cohort).is_some_and(|cohort| cohort.is_stopped);
        match (mem::replace(&mut self.is_frozen, is_stopped), is_stopped) {
            (false, true) => self.family.freeze(self.id),
            (true, false) => self.family.thaw(),
            _ => {}
        }
    }

    /// Whether processes run that no subreaper has handed to the reaper.
    fn has_orphans(&mut self) -> bool {
        self.family.loses_orphans() && {
            self.family.search(self.id);
            self.family.members().next().is_some()
        }
    }

    fn kill_all(&mut self) {
        if self.family.loses_orphans() {
            // Otherwise a child that is forked during the kill would have no parent to be found by.
            self.family.freeze(self.id);
        }
        self.signal_group(libc::SIGKILL);
        if system::entry(self.id).is_none() && self.reap() {
            system::kill_unlisted_children(self.program, || self.reap());
        }
        let (mut pause, mut empty_rounds) = (Duration::from_millis(1), 0);
        // What outlasts a few empty rounds belongs to another user, and waiting would not end it.
        while (self.reap() || self.has_orphans()) && empty_rounds < 8 {
            self.family.search(self.id);
            empty_rounds += u8::from(!self.family.signal(libc::SIGKILL));
            thread::sleep(pause);
            pause = TICK.min(pause * 2);
        }
    }

    /// Once the program has been collected its id may be somebody else's, but then a subreaper
    /// has no need of the group.
    fn signal_group(&self, number: c_int) {
        if self.status.is_none() || self.family.loses_orphans() {
            signal(-self.program, number);
        }
    }

    /// Collects the children that have exited. True if others are still running.
    fn reap(&mut self) -> bool {
        loop {
            let mut status = 0;
            // SAFETY: `status` outlives the call.
            match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
                -1 => return false,
                0 => return true,
                child if child == self.program => _ = self.status.get_or_insert(status),
                _ => {}
            }
        }
    }
}

/// Sleeps until a child exits, the lifeline is readable or `limit` is over.
fn sleep(limit: Duration) {
    let limit = libc::timespec {
        tv_sec: limit.as_secs() as _,
        tv_nsec: limit.subsec_nanos() as _,
    };
    // SAFETY: the sets are plain data, and every pointer is null or outlives the call.
    unsafe {
        let (mut readable, mut blocked) = (mem::zeroed(), mem::zeroed());
        libc::FD_SET(LIFELINE, &mut readable);
        libc::sigfillset(&mut blocked);
        libc::sigdelset(&mut blocked, libc::SIGCHLD);
        let none = ptr::null_mut();
        libc::pselect(LIFELINE + 1, &mut readable, none, none, &limit, &blocked);
    }
}
