//! The mounts that cover denied paths. They need Linux 5.12.

use std::{
    ffi::{CStr, CString},
    io,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
    ptr,
};

use libc::{AT_FDCWD, AT_RECURSIVE};

use super::rules::{Level, Rules};
use crate::sys::checked;

pub(super) struct Mounts(Vec<Mount>);

struct Mount {
    target: CString,
    cover: Cover,
}

enum Cover {
    /// The root is made read-only where it is, since a mount on top of it would go unseen.
    Root,
    /// What is at `source`, copied before anything is covered so that it is still writable.
    Copy {
        source: CString,
        copy: Option<OwnedFd>,
        read_only: bool,
    },
    /// A folder with nothing in it but the places for its exceptions, and their file types.
    Empty {
        places: Vec<(CString, libc::mode_t)>,
    },
}

impl Mounts {
    pub(super) fn new(rules: &Rules) -> io::Result<Self> {
        let mount = |(path, level): (&Path, Level)| {
            let cover = match level {
                _ if path.parent().is_none() => Cover::Root,
                Level::Hidden if path.is_dir() => Cover::Empty {
                    places: places(rules, path)?,
                },
                Level::Hidden => Cover::copy(c"/dev/null".into(), level),
                Level::ReadOnly | Level::Writable => Cover::copy(c_path(path)?, level),
            };
            Ok(Mount {
                target: c_path(path)?,
                cover,
            })
        };
        rules.iter().map(mount).collect::<io::Result<_>>().map(Self)
    }

    /// Mounts the covers in the caller's own mount namespace.
    pub(super) fn apply(&mut self) -> io::Result<()> {
        // Mounts made outside still arrive, and ours never leave.
        let flags = libc::MS_REC | libc::MS_SLAVE;
        // SAFETY: the target is a C string, and the other pointers may be null.
        checked(unsafe {
            libc::mount(ptr::null(), c"/".as_ptr(), ptr::null(), flags, ptr::null())
        })?;
        for mount in &mut self.0 {
            if let Cover::Copy { source, copy, .. } = &mut mount.cover {
                *copy = Some(copy_tree(source)?);
            }
        }
        self.0.iter().try_for_each(Mount::attach)
    }
}

impl Cover {
    fn copy(source: CString, level: Level) -> Self {
        Self::Copy {
            source,
            copy: None,
            read_only: level != Level::Writable,
        }
    }
}

impl Mount {
    fn attach(&self) -> io::Result<()> {
        let target = self.target.as_ptr();
        match &self.cover {
            Cover::Root => {}
            Cover::Copy {
                copy, read_only, ..
            } => {
                let copy = copy.as_ref().map_or(-1, AsRawFd::as_raw_fd);
                let (itself, flags) = (c"".as_ptr(), libc::MOVE_MOUNT_F_EMPTY_PATH);
                // SAFETY: both paths are C strings.
                checked(unsafe {
                    libc::syscall(libc::SYS_move_mount, copy, itself, AT_FDCWD, target, flags)
                })?;
                if !read_only {
                    return Ok(());
                }
            }
            // SAFETY: every pointer is a C string.
            Cover::Empty { places } => unsafe {
                let (tmpfs, options) = (c"tmpfs".as_ptr(), c"mode=755".as_ptr());
                checked(libc::mount(tmpfs, target, tmpfs, 0, options.cast()))?;
                for (place, kind) in places {
                    checked(match *kind {
                        libc::S_IFDIR => libc::mkdir(place.as_ptr(), 0o755),
                        file => libc::mknod(place.as_ptr(), file | 0o644, 0),
                    })?;
                }
            },
        }
        make_read_only(&self.target)
    }
}

/// What must exist in a hidden folder for the rules inside it to be mounted, parents first.
fn places(rules: &Rules, hidden: &Path) -> io::Result<Vec<(CString, libc::mode_t)>> {
    let paths: std::collections::BTreeSet<_> = rules
        .inside(hidden)
        .flat_map(|(path, _)| path.ancestors().take_while(|folder| *folder != hidden))
        .collect();
    let kind = |path: &Path| {
        if path.is_dir() {
            libc::S_IFDIR
        } else {
            libc::S_IFREG
        }
    };
    paths
        .into_iter()
        .map(|path| Ok((c_path(path)?, kind(path))))
        .collect()
}

fn copy_tree(source: &CStr) -> io::Result<OwnedFd> {
    let flags = libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | AT_RECURSIVE.cast_unsigned();
    // SAFETY: the path is a C string, and nothing else owns the new descriptor.
    unsafe {
        let copy = checked(libc::syscall(
            libc::SYS_open_tree,
            AT_FDCWD,
            source.as_ptr(),
            flags,
        ))?;
        Ok(OwnedFd::from_raw_fd(copy as _))
    }
}

fn make_read_only(target: &CStr) -> io::Result<()> {
    let change = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_RDONLY,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let (target, size) = (target.as_ptr(), size_of_val(&change));
    // SAFETY: the path is a C string, and `size` is that of `change`.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            AT_FDCWD,
            target,
            AT_RECURSIVE,
            &change,
            size,
        )
    })
    .map(drop)
}

pub(super) fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}
