//! Ignored files that `worktree.copy` carries into workspaces.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use cohort_git::{Commit, Repo};

use super::Site;
use crate::{EngineError, Result, context::Context, error::At, ids::digest};

/// The same paths, relative to the repository's root.
pub(super) fn from_root(repo: &Repo, paths: &[String]) -> Vec<String> {
    paths
        .iter()
        .map(|path| {
            format!(
                "{}{}",
                repo.prefix(),
                path.trim_start_matches("./").trim_end_matches('/')
            )
        })
        .collect()
}

impl Context {
    /// Copies the declared paths into `site`, and says whether a folder was among those copied.
    pub(super) async fn copy_in(&self, site: &Site, commit: &Commit) -> Result<bool> {
        let paths = &self.rules.worktree().copy;
        // Copies never reach a snapshot, so an agent's edit to a tracked file would be dropped.
        let rooted = from_root(&self.repo, paths);
        if let Some(path) = self.repo.tracked(&commit.tree, &rooted).await?.first() {
            return Err(EngineError::Preflight(format!(
                ".cohort/config/orchestrator.yaml: worktree.copy names {path}, which git tracks in \
                 whole or in part. List only ignored files and folders"
            )));
        }
        let mut has_new_folder = false;
        for path in paths {
            let from = self.engine.project().join(path);
            let to: PathBuf = site.directory.join(path).components().collect();
            if from.is_dir() {
                has_new_folder |= self.refresh_folder(site, &from, &to).at(&from)?;
            } else {
                clear(site, &to).at(&to)?;
                fs::copy(&from, &to).at(&from)?;
            }
        }
        Ok(has_new_folder)
    }

    /// A folder may be large, so it is compared once in a run, and copied only if it has changed.
    fn refresh_folder(&self, site: &Site, from: &Path, to: &Path) -> io::Result<bool> {
        let name = format!("copied-{}", digest(to.as_os_str().as_encoded_bytes()));
        let receipt = site.private.join(name);
        let last = fs::read_to_string(&receipt).unwrap_or_default();
        let last = last.split_once(' ').filter(|_| is_folder(to));
        if last.is_some_and(|(run, _)| run == self.id.as_str()) {
            return Ok(false);
        }
        let state = describe(from)?;
        let is_stale = last.is_none_or(|(_, copied)| copied != state);
        if is_stale {
            // Without the receipt, a copy that is cut short is not taken for a whole one.
            fs::write(&receipt, "")?;
            clear(site, to)?;
            copy_folder(from, to, self.repo.root(), site.git.directory())?;
        }
        fs::write(receipt, format!("{} {state}", self.id)).map(|()| is_stale)
    }
}

/// Copied files often hold secrets, so an idle workspace keeps none.
pub(super) fn remove_files(site: &Site, paths: &[String]) {
    for path in paths {
        let copy = site.directory.join(path);
        if stays_inside(site, &copy) {
            let _ = fs::remove_file(copy);
        }
    }
}

/// Makes room for a copy. Cohort is not confined, so it must not follow a link that an agent left.
fn clear(site: &Site, destination: &Path) -> io::Result<()> {
    if !stays_inside(site, destination) {
        return Err(io::Error::other(
            "worktree.copy may only name paths inside the workspace, with no link on the way",
        ));
    }
    destination.parent().map_or(Ok(()), fs::create_dir_all)?;
    if is_folder(destination) {
        return fs::remove_dir_all(destination);
    }
    match fs::remove_file(destination) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

fn stays_inside(site: &Site, path: &Path) -> bool {
    let folder = path
        .ancestors()
        .skip(1)
        .find_map(|folder| folder.canonicalize().ok());
    let pool = site
        .git
        .directory()
        .parent()
        .and_then(|pool| pool.canonicalize().ok());
    folder
        .zip(pool)
        .is_some_and(|(folder, pool)| folder.starts_with(pool.join(site.index.to_string())))
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// A digest of the names, sizes and times of what is in a folder.
fn describe(folder: &Path) -> io::Result<String> {
    let mut lines = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let found = entry.metadata()?;
        let state = match found.is_dir() {
            true => describe(&entry.path())?,
            false => format!("{} {:?}", found.len(), found.modified()?),
        };
        lines.push(format!("{:?} {state}\n", entry.file_name()));
    }
    lines.sort();
    Ok(digest(lines.concat()))
}

/// A link into `checkout` is made to lead to the same place in `workspace`.
fn copy_folder(from: &Path, to: &Path, checkout: &Path, workspace: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, copy) = (entry.file_type()?, to.join(entry.file_name()));
        if kind.is_dir() {
            copy_folder(&entry.path(), &copy, checkout, workspace)?;
        } else if kind.is_symlink() {
            let target = fs::read_link(entry.path())?;
            let moved = target.strip_prefix(checkout).map(|it| workspace.join(it));
            symlink(moved.as_ref().unwrap_or(&target), copy)?;
        } else if kind.is_file() {
            fs::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}
