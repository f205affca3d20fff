//! Linux lists processes in `/proc`, and lets a process adopt its orphaned descendants.

use std::{
    ffi::CStr,
    io::Read,
    mem::{self, MaybeUninit},
    os::fd::RawFd,
    process, ptr, slice,
};

use libc::pid_t;
use rustix::fs::RawDir;

use crate::{
    family::Entry,
    sys::{open, signal},
};

const NAME: &CStr = c"tree-reaper";

/// No process id reaches this.
const ID_LIMIT: pid_t = 1 << 22;

/// Emulators and system call filters may refuse subreapers.
pub(crate) fn can_adopt_orphans() -> bool {
    let mut is_set: libc::c_int = 0;
    // SAFETY: the option writes one integer.
    unsafe { libc::prctl(libc::PR_GET_CHILD_SUBREAPER, &raw mut is_set) == 0 }
}

pub(crate) fn adopt_orphans() {
    // SAFETY: this option takes no pointers.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1_usize) };
}

/// The reaper has one thread, so this fires only if the reaper itself is killed.
pub(crate) fn die_with_reaper() {
    // SAFETY: this option takes no pointers.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as usize) };
}

/// Takes another name and command line, so that killing Cohort by name spares its reapers.
pub(crate) fn rename() {
    // SAFETY: the name is a C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, NAME.as_ptr()) };
    let arguments = stat(process::id().cast_signed(), |field| {
        Some((field(48)?.parse::<usize>().ok()?, field(49)?.parse().ok()?))
    });
    if let Some((start, end)) = arguments.filter(|(start, end)| 0 < *start && start < end) {
        let (start, length) = (ptr::with_exposed_provenance_mut(start), end - start);
        // SAFETY: the kernel put the arguments in this writable range, which the reaper never
        // reads.
        let line = unsafe { slice::from_raw_parts_mut(start, length) };
        line.fill(0_u8);
        for (slot, byte) in line.iter_mut().take(length - 1).zip(NAME.to_bytes()) {
            *slot = *byte;
        }
    }
}

/// True if it closed every descriptor from `first` up.
pub(crate) fn close_range(first: RawFd) -> bool {
    // SAFETY: the reaper never returns to the code that owns these descriptors.
    unsafe { libc::syscall(libc::SYS_close_range, first, u32::MAX, 0) == 0 }
}

pub(crate) fn each_process(mut visit: impl FnMut(pid_t)) {
    // The `/proc` of another PID namespace would name the wrong processes.
    let mut own = [0; 16];
    let length = rustix::fs::readlinkat_raw(rustix::fs::CWD, c"/proc/self", &mut own[..]);
    let own = length.ok().and_then(|length| number(own.get(..length)?));
    let folder = open(format_args!("/proc"), libc::O_DIRECTORY).ok();
    let Some(folder) = folder.filter(|_| own == Some(process::id().cast_signed())) else {
        return;
    };
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut names = RawDir::new(folder, &mut buffer);
    while let Some(Ok(name)) = names.next() {
        if let Some(id) = number(name.file_name().to_bytes()) {
            visit(id);
        }
    }
}

pub(crate) fn entry(id: pid_t) -> Option<Entry> {
    stat(id, |field| {
        Some(Entry {
            is_stopped: field(3)? == "T",
            // A process whose first thread has ended shows as a zombie too.
            has_exited: field(3)? == "Z" && field(20)? == "1",
            parent: field(4)?.parse().ok()?,
            session: field(6)?.parse().ok()?,
            started: field(22)?.parse().ok()?,
        })
    })
}

/// Fills `buffer` with the variables that a process started with, and gives their length.
pub(crate) fn environment(id: pid_t, buffer: &mut [u8]) -> Option<usize> {
    let file = open(format_args!("/proc/{id}/environ"), libc::O_RDONLY);
    file.ok()?.read(buffer).ok()
}

/// With no `/proc`, kills the caller's children by asking of each id whether it is one.
///
/// Ids are given out in order, so a pass from `first` meets a parent before the children that its
/// death hands to the caller.
pub(crate) fn kill_unlisted_children(first: pid_t, mut any_left: impl FnMut() -> bool) {
    let wait = |id: pid_t, options| {
        let options = options | libc::WEXITED | libc::WNOWAIT;
        // SAFETY: the record is plain data, and outlives the call.
        unsafe { libc::waitid(libc::P_PID, id.cast_unsigned(), &mut mem::zeroed(), options) == 0 }
    };
    for id in (first..ID_LIMIT).chain(1..first) {
        if wait(id, libc::WNOHANG) && signal(id, libc::SIGKILL) && wait(id, 0) && !any_left() {
            return;
        }
    }
}

/// Gives `read` the fields of a process by their numbers in `proc_pid_stat(5)`, from 3 up.
fn stat<T>(
    id: pid_t,
    read: impl for<'a> FnOnce(&'a dyn Fn(usize) -> Option<&'a str>) -> Option<T>,
) -> Option<T> {
    let mut buffer = [0; 2048];
    let mut file = open(format_args!("/proc/{id}/stat"), libc::O_RDONLY).ok()?;
    let length = file.read(&mut buffer).ok()?;
    // The name before it may hold anything.
    let fields = buffer.get(..length)?.rsplit(|byte| *byte == b')').next()?;
    let fields = str::from_utf8(fields).ok()?;
    read(&|number| fields.split_ascii_whitespace().nth(number - 3))
}

fn number(digits: &[u8]) -> Option<pid_t> {
    str::from_utf8(digits).ok()?.parse().ok()
}
