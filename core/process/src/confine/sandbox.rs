//! A confinement made ready for one launch.

use std::{io, path::Path};

use super::{
    Confinement, Enforcement, enforcement, landlock::Ruleset, namespaces::Namespaces, rules::Rules,
};

/// Built before the fork, so that entering it needs no allocation.
pub(crate) enum Sandbox {
    Open,
    Namespaces(Namespaces),
    Landlock(Ruleset),
}

impl Confinement {
    pub(crate) fn prepare(&self, directory: &Path) -> io::Result<Sandbox> {
        let rules = Rules::resolve(self);
        if rules.is_empty() {
            return Ok(Sandbox::Open);
        }
        Sandbox::new(enforcement(), rules, directory)
            .map_err(|error| io::Error::other(format!("cannot set up confinement: {error}")))
    }
}

impl Sandbox {
    pub(super) fn new(
        enforcement: Enforcement,
        rules: Rules,
        directory: &Path,
    ) -> io::Result<Self> {
        Ok(match enforcement {
            Enforcement::Namespaces => Self::Namespaces(Namespaces::new(&rules, directory)?),
            Enforcement::Landlock => Self::Landlock(Ruleset::new(rules)?),
            Enforcement::None => Self::Open,
        })
    }

    /// Confines the calling process, which must be a fresh fork.
    pub(crate) fn enter(&mut self) -> io::Result<()> {
        match self {
            Self::Open => Ok(()),
            Self::Namespaces(namespaces) => namespaces.enter(),
            Self::Landlock(ruleset) => ruleset.enter(),
        }
    }

    /// Whether `folder` takes no new files as a side effect of protecting something in it.
    pub(crate) fn blocks_new_files_in(&self, folder: &Path) -> bool {
        matches!(self, Self::Landlock(ruleset) if ruleset.blocks_new_files_in(folder))
    }
}

/// Systems refuse namespaces at any of several steps, so only a full trial tells.
pub(super) fn probe() -> Enforcement {
    let trial = Confinement {
        read_only: vec!["/".into()],
        hidden: vec!["/dev".into()],
        writable: vec!["/etc".into()],
    };
    let works = |enforcement: &Enforcement| {
        Sandbox::new(*enforcement, Rules::resolve(&trial), Path::new("/")).is_ok_and(can_be_entered)
    };
    let best = [Enforcement::Namespaces, Enforcement::Landlock]
        .into_iter()
        .find(works);
    best.unwrap_or(Enforcement::None)
}

fn can_be_entered(mut sandbox: Sandbox) -> bool {
    // SAFETY: the child only enters the sandbox, which neither allocates nor locks, and exits.
    unsafe {
        match libc::fork() {
            -1 => false,
            0 => libc::_exit(sandbox.enter().is_err().into()),
            child => {
                let mut status = -1;
                while libc::waitpid(child, &mut status, 0) == -1
                    && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
                {
                }
                status == 0
            }
        }
    }
}
