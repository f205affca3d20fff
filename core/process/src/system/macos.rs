//! macOS lists processes through `libproc`, and has no subreapers.

use std::{mem, os::fd::RawFd, ptr};

use libc::{c_int, pid_t};

use crate::family::Entry;

pub(crate) fn can_adopt_orphans() -> bool {
    false
}

pub(crate) fn adopt_orphans() {}

pub(crate) fn die_with_reaper() {}

pub(crate) fn rename() {}

pub(crate) fn close_range(_first: RawFd) -> bool {
    false
}

pub(crate) fn kill_unlisted_children(_first: pid_t, _any_left: impl FnMut() -> bool) {}

pub(crate) fn each_process(visit: impl FnMut(pid_t)) {
    let mut ids: [pid_t; 16_384] = [0; _];
    let size = size_of_val(&ids) as c_int;
    // SAFETY: `size` is that of the buffer.
    let count = unsafe { libc::proc_listallpids(ids.as_mut_ptr().cast(), size) };
    let listed = ids.iter().take(count.try_into().unwrap_or(0));
    // The newest comes first, and callers are quicker with parents first.
    listed.rev().copied().for_each(visit);
}

pub(crate) fn entry(id: pid_t) -> Option<Entry> {
    // SAFETY: the record is plain data, and `size` is its size.
    unsafe {
        let mut info: libc::proc_bsdinfo = mem::zeroed();
        let size = size_of_val(&info) as c_int;
        let read = libc::proc_pidinfo(id, libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size);
        (read == size).then(|| Entry {
            is_stopped: info.pbi_status == libc::SSTOP,
            has_exited: info.pbi_status == libc::SZOMB,
            parent: info.pbi_ppid.cast_signed(),
            session: libc::getsid(id),
            started: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec,
        })
    }
}

/// Fills `buffer` with the arguments and variables that a process started with, and gives their
/// length.
pub(crate) fn environment(id: pid_t, buffer: &mut [u8]) -> Option<usize> {
    let (mut name, mut length) = ([libc::CTL_KERN, libc::KERN_PROCARGS2, id], buffer.len());
    let (name, buffer) = (name.as_mut_ptr(), buffer.as_mut_ptr().cast());
    // SAFETY: the name has three parts, and `length` is that of the buffer.
    let result = unsafe { libc::sysctl(name, 3, buffer, &mut length, ptr::null_mut(), 0) };
    (result == 0).then_some(length)
}
