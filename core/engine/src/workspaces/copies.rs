//! Ignored files that `worktree.copy` carries into workspaces.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use cohort_model::{Commit, RunId, digest};

use super::{Workspace, Workspaces};
use crate::{
    error::{At, Result, invalid},
    system::{blocking, copy_folder, is_folder},
};

impl Workspaces {
    /// The declared paths, relative to the repository's root.
    pub(super) fn copied_paths(&self) -> Vec<String> {
        let paths = self.worktree().copy.iter();
        let paths = paths.map(|path| path.trim_start_matches("./").trim_end_matches('/'));
        paths
            .map(|path| format!("{}{path}", self.repo.prefix()))
            .collect()
    }

    /// Copies the declared paths in, and says whether a folder was among those copied.
    pub(super) async fn copy_in(
        &self,
        run: &RunId,
        workspace: &Workspace,
        commit: &Commit,
    ) -> Result<bool> {
        // Copies never reach a snapshot, so an agent's edit to a tracked file would be dropped.
        let rooted = self.copied_paths();
        if let Some(path) = self.repo.tracked(&commit.tree, &rooted).await?.first() {
            return Err(invalid(format!(
                ".cohort/config/orchestrator.yaml: worktree.copy names {path}, which git tracks in \
                 whole or in part. List only ignored files and folders"
            )));
        }
        let mut has_new_folder = false;
        for path in &self.worktree().copy {
            let from = self.layout.project.join(path);
            let to: PathBuf = workspace.directory.join(path).components().collect();
            if from.is_dir() {
                has_new_folder |=
                    blocking(|| self.refresh_folder(run, workspace, &from, &to)).at(&from)?;
            } else {
                clear(workspace, &to).at(&to)?;
                blocking(|| fs::copy(&from, &to)).at(&from)?;
            }
        }
        Ok(has_new_folder)
    }

    /// A folder may be large, so it is compared once in a run, and copied only if it has changed.
    fn refresh_folder(
        &self,
        run: &RunId,
        workspace: &Workspace,
        from: &Path,
        to: &Path,
    ) -> io::Result<bool> {
        let name = format!("copied-{}", digest(to.as_os_str().as_encoded_bytes()));
        let receipt = workspace.private.join(name);
        let last = fs::read_to_string(&receipt).unwrap_or_default();
        let last = last.split_once(' ').filter(|_| is_folder(to));
        if last.is_some_and(|(last, _)| last == run.as_str()) {
            return Ok(false);
        }
        let state = describe(from)?;
        let is_stale = last.is_none_or(|(_, copied)| copied != state);
        if is_stale {
            // Without the receipt, a copy that is cut short is not taken for a whole one.
            fs::write(&receipt, "")?;
            clear(workspace, to)?;
            // A link into the checkout is made to lead to the same place in the workspace.
            copy_folder(
                from,
                to,
                &|link| match link.strip_prefix(self.repo.root()) {
                    Ok(inside) => workspace.git.directory().join(inside),
                    Err(_) => link,
                },
            )?;
        }
        fs::write(receipt, format!("{run} {state}")).map(|()| is_stale)
    }
}

/// Copied files often hold secrets, so an idle workspace keeps none.
pub(super) fn remove_files(workspace: &Workspace, paths: &[String]) {
    for path in paths {
        let copy = workspace.directory.join(path);
        if stays_inside(workspace, &copy) {
            let _ = fs::remove_file(copy);
        }
    }
}

/// Makes room for a copy. Cohort is not confined, so it must not follow a link that an agent left.
fn clear(workspace: &Workspace, destination: &Path) -> io::Result<()> {
    if !stays_inside(workspace, destination) {
        return Err(io::Error::other(
            "worktree.copy may only name paths inside the workspace, with no link on the way",
        ));
    }
    destination.parent().map_or(Ok(()), fs::create_dir_all)?;
    cohort_git::remove_all(destination).map_err(io::Error::other)
}

fn stays_inside(workspace: &Workspace, path: &Path) -> bool {
    let real = |path: &Path| path.canonicalize().ok();
    let (folder, pool) = (
        path.ancestors().skip(1).find_map(real),
        workspace.git.directory().parent(),
    );
    let root = pool
        .and_then(real)
        .map(|pool| pool.join(workspace.index.to_string()));
    folder
        .zip(root)
        .is_some_and(|(folder, root)| folder.starts_with(root))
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
