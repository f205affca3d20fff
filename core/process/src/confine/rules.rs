//! A confinement as real paths, each with the access that holds from there down.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::Confinement;

/// From the most to the least that a program may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Writable,
    ReadOnly,
    Hidden,
}

/// Only the paths at which the level changes.
pub(super) struct Rules(BTreeMap<PathBuf, Level>);

impl Rules {
    pub(super) fn resolve(confinement: &Confinement) -> Self {
        // Where a path is listed twice, the later and stricter level wins.
        let lists = [
            (&confinement.writable, Level::Writable),
            (&confinement.read_only, Level::ReadOnly),
            (&confinement.hidden, Level::Hidden),
        ];
        // Devices, shared memory and a process's own settings are not files that anyone keeps.
        let mut listed = BTreeMap::from(["/dev", "/proc"].map(|it| (it.into(), Level::Writable)));
        for (paths, level) in lists {
            let resolved = paths.iter().filter_map(|path| path.canonicalize().ok());
            // A setting such as `KUBECONFIG=/dev/null` must not close that device.
            let kept =
                resolved.filter(|it| level == Level::Writable || it.is_dir() || it.is_file());
            listed.extend(kept.map(|path| (path, level)));
        }
        let mut rules = Self(BTreeMap::new());
        for (path, level) in listed {
            if level != rules.level(&path) {
                rules.0.insert(path, level);
            }
        }
        rules
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Every rule, a folder before what is in it.
    pub(super) fn iter(&self) -> impl Iterator<Item = (&Path, Level)> {
        self.0.iter().map(|(path, level)| (path.as_path(), *level))
    }

    /// The rules for paths strictly inside `folder`.
    pub(super) fn inside(&self, folder: &Path) -> impl Iterator<Item = (&Path, Level)> {
        self.iter()
            .filter(move |(path, _)| *path != folder && path.starts_with(folder))
    }

    /// The level that holds at `path`.
    pub(super) fn level(&self, path: &Path) -> Level {
        let nearest = path.ancestors().find_map(|folder| self.0.get(folder));
        nearest.copied().unwrap_or(Level::Writable)
    }
}
