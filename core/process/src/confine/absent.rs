//! Systems other than Linux have no confinement.

use std::{io, path::Path};

use super::{Confinement, Enforcement};

pub(crate) struct Sandbox;

impl Confinement {
    pub(crate) fn prepare(&self, _directory: &Path) -> io::Result<Sandbox> {
        Ok(Sandbox)
    }
}

impl Sandbox {
    pub(crate) fn enter(&mut self) -> io::Result<()> {
        Ok(())
    }

    pub(crate) fn blocks_new_files_in(&self, _folder: &Path) -> bool {
        false
    }
}

pub(crate) fn wrapper(_workspace: &Path) -> Vec<String> {
    Vec::new()
}

pub(super) fn probe() -> Enforcement {
    Enforcement::None
}
