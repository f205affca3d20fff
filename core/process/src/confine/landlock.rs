//! Confinement where namespaces are refused.
//!
//! Landlock can only allow, and what it allows on a folder holds for all that is inside. So the
//! deny-list becomes a grant on every sibling along the way to each denied path.

use std::{
    fs, io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::fs::OpenOptionsExt,
    },
    path::Path,
};

use landlock::{
    ABI, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr,
};

use super::rules::{Level, Rules};
use crate::sys::checked;

/// The first version that can refuse to truncate a file (Linux 6.2).
const VERSION: ABI = ABI::V3;

pub(crate) struct Ruleset {
    descriptor: OwnedFd,
    rules: Rules,
}

impl Ruleset {
    pub(super) fn new(rules: Rules) -> io::Result<Self> {
        let mut ruleset = landlock::Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(rights(Level::Writable))
            .and_then(landlock::Ruleset::create)
            .map_err(io::Error::other)?;
        grant(&mut ruleset, &rules, Path::new("/"))?;
        let descriptor = Option::from(ruleset).ok_or(io::ErrorKind::Unsupported)?;
        Ok(Self { descriptor, rules })
    }

    pub(super) fn enter(&self) -> io::Result<()> {
        // SAFETY: neither call takes a pointer.
        unsafe {
            checked(libc::prctl(
                libc::PR_SET_NO_NEW_PRIVS,
                1_usize,
                0_usize,
                0_usize,
                0_usize,
            ))?;
            checked(libc::syscall(
                libc::SYS_landlock_restrict_self,
                self.descriptor.as_raw_fd(),
                0,
            ))?;
        }
        Ok(())
    }

    pub(super) fn blocks_new_files_in(&self, folder: &Path) -> bool {
        folder
            .canonicalize()
            .is_ok_and(|folder| self.rules.inside(&folder).next().is_some())
    }
}

/// Listing is left alone: refusing it in a hidden folder would refuse it in all those above.
fn rights(level: Level) -> BitFlags<AccessFs> {
    match level {
        Level::Writable => AccessFs::from_write(VERSION) | AccessFs::ReadFile,
        Level::ReadOnly => AccessFs::ReadFile.into(),
        Level::Hidden => BitFlags::EMPTY,
    }
}

/// Grants at `path` what holds for everything in it, and goes deeper where there are exceptions.
fn grant(ruleset: &mut RulesetCreated, rules: &Rules, path: &Path) -> io::Result<()> {
    // An entry may vanish at any moment, and a link is judged by where it leads.
    let flags = libc::O_PATH | libc::O_NOFOLLOW;
    let Ok(entry) = fs::File::options()
        .read(true)
        .custom_flags(flags)
        .open(path)
    else {
        return Ok(());
    };
    let kind = entry.metadata()?.file_type();
    let strictest_inside = rules.inside(path).map(|(_, level)| level).max();
    let mut allowed = rights(
        rules
            .level(path)
            .max(strictest_inside.unwrap_or(Level::Writable)),
    );
    if !kind.is_dir() {
        allowed &= AccessFs::from_file(VERSION);
    }
    if !allowed.is_empty() && !kind.is_symlink() {
        ruleset
            .add_rule(PathBeneath::new(entry, allowed))
            .map_err(io::Error::other)?;
    }
    if strictest_inside.is_some() {
        for child in fs::read_dir(path)? {
            grant(ruleset, rules, &child?.path())?;
        }
    }
    Ok(())
}
