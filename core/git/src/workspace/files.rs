//! File operations on folders that an agent has had. None follows a link.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::error::{At, Result};

pub(super) fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir())
}

pub(super) fn is_file(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_file())
}

/// Whether a folder denies its owner something.
pub(super) fn is_closed(folder: &Path) -> bool {
    fs::symlink_metadata(folder).is_ok_and(|found| found.is_dir() && found.mode() & 0o700 != 0o700)
}

/// Whether a file is writable and bears the time of its last change, as after a checkout.
pub(super) fn is_ordinary(path: &Path) -> bool {
    fs::symlink_metadata(path).map_or(true, |found| {
        found.mode() & 0o200 != 0 && found.mtime() == found.ctime()
    })
}

/// Whether both are regular files, with the same bytes and executable bit.
pub(super) fn are_same(one: &Path, other: &Path) -> bool {
    let outline = |path| {
        let found = fs::symlink_metadata(path)
            .ok()
            .filter(|found| found.is_file())?;
        Some((found.len(), found.mode() & 0o100))
    };
    let compare = || -> io::Result<bool> {
        let files = [File::open(one)?, File::open(other)?];
        loop {
            let mut chunks = [Vec::new(), Vec::new()];
            for (file, chunk) in files.iter().zip(&mut chunks) {
                file.take(1 << 16).read_to_end(chunk)?;
            }
            if chunks[0] != chunks[1] || chunks[0].is_empty() {
                return Ok(chunks[0] == chunks[1]);
            }
        }
    };
    outline(one).is_some_and(|found| Some(found) == outline(other)) && compare().unwrap_or(false)
}

pub(super) fn has_content(path: &Path) -> bool {
    is_folder(path) && children(path).next().is_some()
}

pub(super) fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// The text of a regular file, or nothing: opening a pipe would block.
pub(super) fn read(path: &Path) -> String {
    match is_file(path) {
        true => crate::parse::text(&fs::read(path).unwrap_or_default()),
        false => String::new(),
    }
}

/// Removes whatever is at `path`, read-only folders included. It follows no link, and a path that
/// does not exist is fine.
pub fn remove_all(path: &Path) -> Result<()> {
    let removed = if is_folder(path) {
        fs::remove_dir_all(path).or_else(|_| {
            open_up(path);
            fs::remove_dir_all(path)
        })
    } else {
        fs::remove_file(path)
    };
    match removed {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(())
        }
        removed => removed.at(path),
    }
}

/// Gives the owner access to everything under `path`. What stays closed fails the next step.
pub(super) fn open_up(path: &Path) {
    let Ok(found) = fs::symlink_metadata(path) else {
        return;
    };
    let (mode, needed) = (
        found.permissions().mode(),
        if found.is_dir() { 0o700 } else { 0o400 },
    );
    if !found.is_symlink() && mode & needed != needed {
        let _ = fs::set_permissions(path, Permissions::from_mode(mode | needed));
    }
    if found.is_dir() {
        children(path).for_each(|child| open_up(&child));
    }
}

/// Runs a job on a whole folder, which may be large, off the async threads.
pub(super) async fn in_background<T: Send + 'static>(path: &Path, job: fn(&Path) -> T) -> T {
    let path = path.to_owned();
    tokio::task::spawn_blocking(move || job(&path))
        .await
        .expect("file jobs do not panic")
}
