//! System calls that are safe between `fork` and `exec`: they neither allocate nor lock.

use std::io;

/// Turns a system call's `-1` into the error that it stands for.
pub(crate) fn checked<T: PartialEq + From<i8>>(result: T) -> io::Result<T> {
    if result == T::from(-1) {
        Err(io::Error::last_os_error())
    } else {
        Ok(result)
    }
}

/// Sends a signal to a process, or to a group if `pid` is negative. True if it was sent.
pub(crate) fn signal(pid: libc::pid_t, signal: libc::c_int) -> bool {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(pid, signal) == 0 }
}

/// Opens a file whose path is formatted on the stack.
#[cfg(target_os = "linux")]
pub(crate) fn open(path: std::fmt::Arguments<'_>, flags: libc::c_int) -> io::Result<std::fs::File> {
    use std::{io::Write, os::fd::FromRawFd};

    let mut buffer = [0_u8; 64];
    (&mut buffer[..63]).write_fmt(path)?;
    // SAFETY: the buffer's last byte is NUL, and nothing else owns the new descriptor.
    unsafe {
        let descriptor = checked(libc::open(buffer.as_ptr().cast(), flags | libc::O_CLOEXEC))?;
        Ok(std::fs::File::from_raw_fd(descriptor))
    }
}
