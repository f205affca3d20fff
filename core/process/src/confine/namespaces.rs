//! Confinement by mounts that the program cannot undo.
//!
//! The program ends up with no power over the namespace in which the mounts were made, so the
//! kernel locks them. Being in a user namespace of its own, it cannot go through `/proc/PID/root`
//! of any process outside either. It can still make sandboxes of its own, which Landlock forbids.

use std::{
    ffi::{CString, c_void},
    fmt, fs,
    io::{self, Write},
    os::fd::AsRawFd,
    path::Path,
    ptr,
};

use libc::{CLONE_NEWNS, CLONE_NEWUSER, c_int};

use super::{
    mounts::{Mounts, c_path},
    rules::Rules,
};
use crate::sys::{checked, open, signal};

pub(crate) struct Namespaces {
    mounts: Mounts,
    identity: Identity,
    directory: CString,
}

/// Maps that leave ids as they are: all of them for root, and one's own for anybody else.
struct Identity {
    root: bool,
    users: String,
    groups: String,
}

impl Namespaces {
    pub(super) fn new(rules: &Rules, directory: &Path) -> io::Result<Self> {
        Ok(Self {
            mounts: Mounts::new(rules)?,
            identity: Identity::current()?,
            directory: c_path(directory)?,
        })
    }

    pub(super) fn enter(&mut self) -> io::Result<()> {
        if !self.identity.root || unshare(CLONE_NEWNS).is_err() {
            self.identity.descend()?;
        }
        self.mounts.apply()?;
        // Root keeps its capabilities over `exec`, so it enters a namespace that has no power over
        // these mounts.
        if self.identity.root {
            self.identity.descend()?;
        }
        // The working directory is still the one underneath the new mounts.
        // SAFETY: the path is a C string.
        checked(unsafe { libc::chdir(self.directory.as_ptr()) }).map(drop)
    }
}

impl Identity {
    fn current() -> io::Result<Self> {
        // SAFETY: these calls take no arguments and cannot fail.
        let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
        let root = user == 0;
        let map = |file, own| {
            if root {
                all_ids(file)
            } else {
                Ok(format!("{own} {own} 1"))
            }
        };
        Ok(Self {
            root,
            users: map("/proc/self/uid_map", user)?,
            groups: map("/proc/self/gid_map", group)?,
        })
    }

    /// Moves into a new user namespace, and a mount namespace that belongs to it.
    fn descend(&self) -> io::Result<()> {
        if self.root {
            self.join_new_namespace()?;
        } else {
            unshare(CLONE_NEWUSER)?;
            write_proc(&"self", "setgroups", "deny")?;
            self.write_maps(&"self")?;
        }
        unshare(CLONE_NEWNS)
    }

    /// More than one id can be mapped only from outside, so a placeholder process makes the namespace.
    fn join_new_namespace(&self) -> io::Result<()> {
        extern "C" fn idle(_: *mut c_void) -> c_int {
            // SAFETY: with no arguments it only sleeps until a signal comes.
            unsafe { libc::syscall(libc::SYS_ppoll, 0_usize, 0_usize, 0_usize, 0_usize, 0_usize) };
            0
        }
        let mut stack = [0_u128; 1024];
        let (top, flags) = (
            stack.as_mut_ptr_range().end,
            CLONE_NEWUSER | libc::CLONE_VM | libc::SIGCHLD,
        );
        // SAFETY: the placeholder process touches only its stack, and is gone before that is.
        let placeholder =
            checked(unsafe { libc::clone(idle, top.cast(), flags, ptr::null_mut()) })?;
        let namespace = self
            .write_maps(&placeholder)
            .and_then(|()| open(format_args!("/proc/{placeholder}/ns/user"), libc::O_RDONLY));
        signal(placeholder, libc::SIGKILL);
        // SAFETY: the status pointer may be null, and `setns` takes none.
        unsafe {
            libc::waitpid(placeholder, ptr::null_mut(), 0);
            checked(libc::setns(namespace?.as_raw_fd(), CLONE_NEWUSER)).map(drop)
        }
    }

    fn write_maps(&self, process: &dyn fmt::Display) -> io::Result<()> {
        write_proc(process, "uid_map", &self.users)?;
        write_proc(process, "gid_map", &self.groups)
    }
}

/// Maps each id that exists in this namespace, a container's perhaps, to itself.
fn all_ids(map_file: &str) -> io::Result<String> {
    let map = fs::read_to_string(map_file)?;
    let fields: Vec<_> = map.split_whitespace().collect();
    let ranges = fields.as_chunks().0.iter();
    Ok(ranges
        .map(|[first, _, count]| format!("{first} {first} {count}\n"))
        .collect())
}

fn write_proc(process: &dyn fmt::Display, file: &str, text: &str) -> io::Result<()> {
    open(format_args!("/proc/{process}/{file}"), libc::O_WRONLY)?.write_all(text.as_bytes())
}

fn unshare(flags: c_int) -> io::Result<()> {
    // SAFETY: `unshare` takes no pointers.
    checked(unsafe { libc::unshare(flags) }).map(drop)
}
