//! What a program may not touch, and how this system enforces that.

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::OnceLock,
};

#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod namespaces;
#[cfg(target_os = "linux")]
mod narrow;
#[cfg(target_os = "linux")]
mod rules;
#[cfg_attr(not(target_os = "linux"), path = "confine/absent.rs")]
mod sandbox;
mod usual;

#[cfg(target_os = "linux")]
pub(crate) use narrow::wrapper;
#[cfg(not(target_os = "linux"))]
pub(crate) use sandbox::wrapper;

/// What a program may do with files. The default allows everything.
///
/// The listed path that is nearest above a file decides, and the stricter list wins a tie. Paths
/// are resolved at each launch, and those that do not exist then are skipped.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Confinement {
    /// Cannot be written, renamed or removed.
    pub read_only: Vec<PathBuf>,
    /// Cannot be read either.
    pub hidden: Vec<PathBuf>,
    /// Exceptions inside a read-only or hidden folder.
    pub writable: Vec<PathBuf>,
}

impl Confinement {
    /// Lets `path` be written, even if it was listed as closed. What is listed inside it stays so.
    pub fn allow_writing(&mut self, path: &Path) {
        let path = real(path);
        self.read_only.retain(|listed| real(listed) != path);
        self.hidden.retain(|listed| real(listed) != path);
        self.writable.push(path);
    }

    /// Lets `path` and all that is in it be read.
    pub fn allow_reading(&mut self, path: &Path) {
        let resolved = real(path);
        // A hidden link inside the folder may lead out of it.
        self.hidden
            .retain(|listed| !listed.starts_with(path) && !real(listed).starts_with(&resolved));
        if self.hidden.iter().any(|it| resolved.starts_with(real(it))) {
            self.read_only.push(resolved);
        }
    }
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Whether a program's output reads as if confinement had refused it a file.
pub fn looks_refused(output: &str) -> bool {
    let output = output.to_ascii_lowercase();
    let signs = [
        "read-only file system",
        "erofs",
        "permission denied",
        "eacces",
    ];
    signs.iter().any(|sign| output.contains(sign)) && enforcement() != Enforcement::None
}

/// The mechanism behind a [`Confinement`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Enforcement {
    /// Private, locked mounts. This is the whole of what [`Confinement`] describes.
    Namespaces,
    /// Landlock, which also refuses new entries in the folders above a denied path.
    Landlock,
    /// Programs run unconfined.
    None,
}

/// The best mechanism that works on this system. The first call tries them out.
pub fn enforcement() -> Enforcement {
    static BEST: OnceLock<Enforcement> = OnceLock::new();
    *BEST.get_or_init(sandbox::probe)
}

impl fmt::Display for Enforcement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Namespaces => {
                "mount namespaces: agents and checks can write only where they are allowed"
            }
            Self::Landlock => {
                "Landlock, as this system refuses namespaces: agents and checks can write only \
                 where they are allowed"
            }
            Self::None => {
                "none, as this system has neither namespaces nor Landlock: agents and checks can \
                 write wherever you can"
            }
        })
    }
}
