//! Without subreapers, the reaper can reach only the program's process group.

use std::{io, os::fd::RawFd};

use libc::pid_t;

use crate::sys::signal;

pub(super) fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub(super) fn die_with_reaper() {}

pub(super) fn rename() {}

pub(super) fn close_from(first: RawFd) {
    // SAFETY: the reaper never returns to the code that owns these descriptors.
    unsafe {
        for descriptor in first..libc::getdtablesize() {
            libc::close(descriptor);
        }
    }
}

pub(super) fn ask_to_stop(program: pid_t) {
    signal(-program, libc::SIGTERM);
}

pub(super) fn kill_group(program: pid_t, _running: bool) {
    signal(-program, libc::SIGKILL);
}

pub(super) fn kill_children() -> bool {
    false
}
