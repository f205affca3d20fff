//! Finds the descendants of a reaper in the system's list of processes.
//!
//! Under a subreaper each of them has a parent in the family. Elsewhere an orphan is known because
//! it was seen earlier, by its session, or by a variable that it inherited.
//!
//! Only [`Family::new`] allocates, so a reaper can use the rest.

use libc::{c_int, pid_t};

use crate::{sys::signal, system};

/// More members than this are found once others have been killed.
const CAPACITY: usize = 4096;

/// The most that macOS allows for a program's arguments and variables.
const ENVIRONMENT_BYTES: usize = 1 << 20;

/// What the system says of a process.
pub(crate) struct Entry {
    pub(crate) parent: pid_t,
    pub(crate) session: pid_t,
    /// Tells it from a later process with the same id.
    pub(crate) started: u64,
    pub(crate) is_stopped: bool,
    pub(crate) has_exited: bool,
}

pub(crate) struct Family {
    /// Ids and start times, parents first.
    members: Vec<(pid_t, u64)>,
    /// The `NAME=value` that descendants inherit where there is no subreaper.
    mark: Option<Mark>,
}

impl Family {
    pub(crate) fn new(mark: Option<&str>) -> Self {
        Self {
            members: Vec::with_capacity(CAPACITY),
            mark: mark.map(Mark::new),
        }
    }

    /// Whether orphans leave the tree, so that it has to be watched while it runs.
    pub(crate) fn loses_orphans(&self) -> bool {
        self.mark.is_some()
    }

    pub(crate) fn members(&self) -> impl DoubleEndedIterator<Item = pid_t> {
        self.members.iter().map(|(id, _)| *id)
    }

    /// Brings the members up to date, by parents and sessions alone.
    pub(crate) fn track(&mut self, reaper: pid_t) {
        self.scan(reaper, false);
    }

    /// Brings the members up to date by every means. True if there are new ones.
    pub(crate) fn search(&mut self, reaper: pid_t) -> bool {
        let has_grown = self.scan(reaper, true);
        // A child can be listed before its parent.
        while has_grown && self.scan(reaper, false) {}
        has_grown
    }

    /// Signals every member. True if any could be signalled.
    pub(crate) fn signal(&self, number: c_int) -> bool {
        self.members().filter(|id| signal(*id, number)).count() > 0
    }

    /// Stops every member, and those that they start meanwhile.
    pub(crate) fn freeze(&mut self, reaper: pid_t) {
        self.search(reaper);
        // A member of another user cannot be stopped, and may go on forking.
        for _ in 0..100 {
            if !self.signal(libc::SIGSTOP) || !self.search(reaper) {
                return;
            }
        }
    }

    /// Children go first, so that no shell sees a stopped job.
    pub(crate) fn thaw(&self) {
        for id in self.members().rev() {
            signal(id, libc::SIGCONT);
        }
    }

    fn scan(&mut self, reaper: pid_t, by_mark: bool) -> bool {
        let running = |id| system::entry(id).filter(|entry| !entry.has_exited);
        let members = &mut self.members;
        members.retain(|(id, started)| running(*id).is_some_and(|now| now.started == *started));
        let before = members.len();
        let mut mark = self.mark.as_mut().filter(|_| by_mark);
        system::each_process(|id| {
            let is_ours = |id| id == reaper || members.iter().any(|(member, _)| *member == id);
            if !is_ours(id)
                && members.len() < CAPACITY
                && let Some(entry) = running(id)
                && (is_ours(entry.parent)
                    || is_ours(entry.session)
                    || mark.as_mut().is_some_and(|mark| mark.is_on(id)))
            {
                members.push((id, entry.started));
            }
        });
        members.len() > before
    }
}

/// A `NAME=value` to look for in other processes.
pub(crate) struct Mark {
    assignment: String,
    buffer: Vec<u8>,
}

impl Mark {
    pub(crate) fn new(assignment: &str) -> Self {
        Self {
            assignment: assignment.to_owned(),
            buffer: vec![0; ENVIRONMENT_BYTES],
        }
    }

    pub(crate) fn is_on(&mut self, id: pid_t) -> bool {
        let length = system::environment(id, &mut self.buffer).unwrap_or(0);
        let environment = self.buffer.get(..length).unwrap_or_default();
        let mut entries = environment.split(|byte| *byte == 0);
        entries.any(|entry| entry == self.assignment.as_bytes())
    }
}
