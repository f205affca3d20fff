//! The limit on open files, which is as low as 256 by default on macOS.

use std::{io, sync::OnceLock};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The most that macOS grants, whatever its hard limit says.
const WANTED: u64 = 10_240;

/// Raises the soft limit as far as is useful and allowed, once. Gives the original if it did.
///
/// Programs need the original back: one that uses `select` breaks on a descriptor above 1,023.
pub(crate) fn raise_limit() -> Option<Rlimit> {
    static ORIGINAL: OnceLock<Option<Rlimit>> = OnceLock::new();
    *ORIGINAL.get_or_init(|| {
        let original = getrlimit(Resource::Nofile);
        let wanted = original.maximum.unwrap_or(WANTED).min(WANTED);
        let raised = Rlimit {
            current: Some(wanted),
            ..original
        };
        (original.current? < wanted && set_limit(raised).is_ok()).then_some(original)
    })
}

pub(crate) fn set_limit(limit: Rlimit) -> io::Result<()> {
    Ok(setrlimit(Resource::Nofile, limit)?)
}
