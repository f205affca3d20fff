//! On Linux the reaper is a subreaper, so no descendant can leave its tree.

use std::{
    io::{self, Read},
    os::fd::RawFd,
    process, ptr, slice,
};

use libc::pid_t;

use crate::sys::{checked, open, signal};

const NAME: &std::ffi::CStr = c"tree-reaper";

pub(super) fn adopt_orphans() -> io::Result<()> {
    // SAFETY: this option takes no pointers.
    checked(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1_usize) }).map(drop)
}

/// The reaper has one thread, so this fires only if the reaper itself is killed.
pub(super) fn die_with_reaper() {
    // SAFETY: this option takes no pointers.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as usize) };
}

/// Takes another name and command line, so that killing Cohort by name spares its reapers.
pub(super) fn rename() {
    // SAFETY: the name is a C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, NAME.as_ptr()) };
    if let Some((start, length)) = command_line() {
        // SAFETY: the kernel put the arguments in this writable range, which the reaper never
        // reads.
        let line =
            unsafe { slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(start), length) };
        line.fill(0_u8);
        for (slot, byte) in line.iter_mut().take(length - 1).zip(NAME.to_bytes()) {
            *slot = *byte;
        }
    }
}

/// The address and length of the arguments: fields 48 and 49 in `proc_pid_stat(5)`.
fn command_line() -> Option<(usize, usize)> {
    let mut stat = [0; 2048];
    let mut file = open(format_args!("/proc/self/stat"), libc::O_RDONLY).ok()?;
    let length = file.read(&mut stat).ok()?;
    let mut fields = str::from_utf8(stat.get(..length)?)
        .ok()?
        .split(' ')
        .skip(47);
    let start: usize = fields.next()?.parse().ok()?;
    let end: usize = fields.next()?.parse().ok()?;
    (0 < start && start < end).then(|| (start, end - start))
}

pub(super) fn close_from(first: RawFd) {
    // SAFETY: the reaper never returns to the code that owns these descriptors.
    unsafe {
        if libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) != 0 {
            for descriptor in first..libc::getdtablesize() {
                libc::close(descriptor);
            }
        }
    }
}

/// `ProcessTree::stop` sends the signals, since it can walk the whole tree.
pub(super) fn ask_to_stop(_program: pid_t) {}

/// Once the program has been collected its id may be somebody else's.
pub(super) fn kill_group(program: pid_t, running: bool) {
    if running {
        signal(-program, libc::SIGKILL);
    }
}

/// Kills the reaper's own children, whose ids cannot be reused before it collects them.
/// True if there was one to kill.
pub(super) fn kill_children() -> bool {
    let path = format_args!("/proc/self/task/{}/children", process::id());
    let Ok(mut list) = open(path, libc::O_RDONLY) else {
        return false;
    };
    let (mut buffer, mut child, mut killed) = ([0; 1024], 0, false);
    while let Ok(length @ 1..) = list.read(&mut buffer) {
        for byte in buffer.iter().take(length) {
            if byte.is_ascii_digit() {
                child = child * 10 + pid_t::from(byte - b'0');
            } else if child > 0 {
                killed |= signal(child, libc::SIGKILL);
                child = 0;
            }
        }
    }
    killed
}
