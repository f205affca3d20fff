//! Ignored files that `worktree.copy` carries into workspaces.

use std::{fs, io, os::unix::fs::symlink, path::Path};

use cohort_git::Repo;

use super::Site;
use crate::{Result, error::At};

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

/// Files are copied anew each time. A folder is copied once, since it may be large.
pub(super) fn copy_in(project: &Path, site: &Site, paths: &[String]) -> Result<()> {
    for path in paths {
        let (from, to) = (project.join(path), site.directory.join(path));
        if from.is_dir() && to.is_dir() {
            continue;
        }
        clear(site, &to).at(&to)?;
        if from.is_dir() {
            // Under another name at first, so that a copy cut short is not taken for a whole one.
            let partial = site.private.join("copying");
            let _ = fs::remove_dir_all(&partial);
            copy_folder(&from, &partial)
                .and_then(|()| fs::rename(&partial, &to))
                .at(&from)?;
        } else {
            fs::copy(&from, &to).at(&from)?;
        }
    }
    Ok(())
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

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, target) = (entry.file_type()?, to.join(entry.file_name()));
        if kind.is_dir() {
            copy_folder(&entry.path(), &target)?;
        } else if kind.is_symlink() {
            symlink(fs::read_link(entry.path())?, target)?;
        } else if kind.is_file() {
            fs::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
