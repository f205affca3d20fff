//! What a program may not touch, and how this system enforces that.

use std::{fmt, path::PathBuf, sync::OnceLock};

#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
mod mounts;
#[cfg(target_os = "linux")]
mod namespaces;
#[cfg(target_os = "linux")]
mod rules;
#[cfg(target_os = "linux")]
mod sandbox;

#[cfg(not(target_os = "linux"))]
#[path = "confine/absent.rs"]
mod sandbox;

/// A deny-list of paths. The rest of the machine is as usual.
///
/// Paths are resolved at each launch, and those that do not exist then are skipped.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Confinement {
    /// Cannot be written, renamed or removed.
    pub read_only: Vec<PathBuf>,
    /// Cannot be read either.
    pub hidden: Vec<PathBuf>,
    /// Exceptions inside a read-only or hidden folder.
    pub writable: Vec<PathBuf>,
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
            Self::Namespaces => "mount namespaces: protected folders are read-only or hidden",
            Self::Landlock => {
                "Landlock, as this system refuses namespaces: protected folders cannot be written, \
                 and the folders above them take no new entries"
            }
            Self::None => {
                "none, as this system has neither namespaces nor Landlock: agents and checks can \
                 write wherever you can"
            }
        })
    }
}
