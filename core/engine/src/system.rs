//! Blocking calls and files.

use std::{
    fs,
    io::{self, Write},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::runtime::{Handle, RuntimeFlavor};

use crate::error::{At, Result};

/// Runs SQL, a file copy or a stranger's store, while another thread takes over the runtime's work.
pub(crate) fn blocking<T>(work: impl FnOnce() -> T) -> T {
    let flavor = Handle::try_current().map(|runtime| runtime.runtime_flavor());
    match flavor.is_ok_and(|it| it == RuntimeFlavor::MultiThread) && tokio::task::try_id().is_some()
    {
        true => tokio::task::block_in_place(work),
        false => work(),
    }
}

/// No critical section here can leave its data half changed, so poison means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Gives a file this content all at once, making its folder if need be. If the content is already
/// there nothing is written, so that this works on a full disk.
pub(crate) fn write_file(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    if fs::read(path).is_ok_and(|stored| stored == content.as_ref()) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).at(folder)?;
    let mut draft = tempfile::Builder::new()
        .make_in(folder, |it| fs::File::create_new(it))
        .at(folder)?;
    draft.write_all(content.as_ref()).at(path)?;
    draft
        .persist(path)
        .map(drop)
        .map_err(io::Error::from)
        .at(path)
}

/// Makes a folder that git ignores.
pub(crate) fn create_ignored(folder: &Path) -> Result<()> {
    write_file(&folder.join(".gitignore"), "*\n")
}

/// Whether `path` is a folder, and not a link to one.
pub(crate) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// The paths in a folder, if there is one.
pub(crate) fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path())
}

/// The last part of `path`, or nothing if that is not text.
pub(crate) fn name_of(path: &Path) -> &str {
    path.file_name()
        .and_then(|it| it.to_str())
        .unwrap_or_default()
}

/// Copies a folder. `relink` gives each link's new target.
pub(crate) fn copy_folder(
    from: &Path,
    to: &Path,
    relink: &dyn Fn(PathBuf) -> PathBuf,
) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let (kind, copy) = (entry.file_type()?, to.join(entry.file_name()));
        if kind.is_dir() {
            copy_folder(&entry.path(), &copy, relink)?;
        } else if kind.is_symlink() {
            symlink(relink(fs::read_link(entry.path())?), copy)?;
        } else if kind.is_file() {
            fs::copy(entry.path(), copy)?;
        }
    }
    Ok(())
}
