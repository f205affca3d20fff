//! Confinement where namespaces are refused.
//!
//! Landlock can only allow, and what it allows on a folder holds for all that is inside. So a
//! closed path inside an open folder becomes a grant on every sibling along the way to it.

use std::{
    collections::BTreeSet,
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
            .is_ok_and(|folder| strictest(&self.rules, &folder) != Level::Writable)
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
    let level = strictest(rules, path);
    let mut allowed = rights(level);
    if !kind.is_dir() {
        allowed &= AccessFs::from_file(VERSION);
    }
    if !allowed.is_empty() && !kind.is_symlink() {
        ruleset
            .add_rule(PathBeneath::new(entry, allowed))
            .map_err(io::Error::other)?;
    }
    let depth = path.components().count() + 1;
    let step_toward = |(rule, _): (&Path, _)| rule.components().take(depth).collect();
    let mut children: BTreeSet<_> = rules.inside(path).map(step_toward).collect();
    if level != rules.level(path) {
        // A folder such as `/home` may refuse to be listed.
        let entries = fs::read_dir(path).into_iter().flatten().flatten();
        children.extend(entries.map(|entry| entry.path()));
    }
    children
        .iter()
        .try_for_each(|child| grant(ruleset, rules, child))
}

/// The strictest level that holds at `path` or anywhere in it.
fn strictest(rules: &Rules, path: &Path) -> Level {
    let inside = rules.inside(path).map(|(_, level)| level);
    inside.fold(rules.level(path), Level::max)
}
