//! Where reviews are kept.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use cohort_worker::{InvalidId, TaskId};

use crate::{Review, ReviewError};

/// An append-only record of reviews. Several threads and processes use one store at a time.
pub trait VerdictStore: Send + Sync {
    /// Adds a review and says where it went, in words for people. Once this returns, the review
    /// survives a crash and every call of [`reviews`](Self::reviews) includes it.
    fn record(&self, run: &str, review: &Review) -> Result<String, ReviewError>;

    /// All of a task's reviews in the order recorded, which is the same for every reader.
    ///
    /// A review that cannot be read is an error: leaving it out could let refused work land.
    fn reviews(&self, run: &str, task: &TaskId) -> Result<Vec<Review>, ReviewError>;
}

/// Keeps each review in `<directory>/<run>/<task>/<n>-<reviewer>.json`, numbered from 0 per task.
#[derive(Debug, Clone)]
pub struct FileVerdictStore {
    directory: PathBuf,
}

impl FileVerdictStore {
    /// Names the directory. Nothing is created until a review is recorded.
    pub fn new(directory: impl Into<PathBuf>) -> Self {
        Self {
            directory: directory.into(),
        }
    }

    fn folder(&self, run: &str, task: &TaskId) -> Result<PathBuf, ReviewError> {
        let run = InvalidId::check(run.to_owned()).map_err(ReviewError::InvalidRun)?;
        Ok(self.directory.join(run).join(task.as_str()))
    }
}

impl VerdictStore for FileVerdictStore {
    fn record(&self, run: &str, review: &Review) -> Result<String, ReviewError> {
        let folder = self.folder(run, &review.task_id)?;
        let path = append(&folder, review).map_err(at(&folder))?;
        Ok(path.display().to_string())
    }

    fn reviews(&self, run: &str, task: &TaskId) -> Result<Vec<Review>, ReviewError> {
        let folder = self.folder(run, task)?;
        let files = match list(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            files => files.map_err(at(&folder))?,
        };
        let mut reviews = files
            .into_iter()
            .map(|(_, path)| read(path))
            .collect::<Result<Vec<_>, _>>()?;
        // Tasks `a` and `A` share a folder where the file system ignores case.
        reviews.retain(|review| review.task_id == *task);
        Ok(reviews)
    }
}

fn append(folder: &Path, review: &Review) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", serde_json::to_string_pretty(review)?)?;
    file.as_file().sync_all()?;

    let lock = File::open(folder)?;
    lock.lock()?;
    let number = numbered_files(folder)?
        .last()
        .map_or(0, |(last, _)| last.saturating_add(1));
    let path = folder.join(format!("{number}-{}.json", review.reviewer_id));
    file.persist_noclobber(&path)?;
    lock.sync_all()?;
    Ok(path)
}

/// Takes the lock, since a listing made during a write could miss an earlier review.
fn list(folder: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let lock = File::open(folder)?;
    lock.lock_shared()?;
    numbered_files(folder)
}

fn numbered_files(folder: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let number = |name: &str| name.strip_suffix(".json")?.split_once('-')?.0.parse().ok();
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        files.extend(
            entry
                .file_name()
                .to_str()
                .and_then(number)
                .map(|number| (number, entry.path())),
        );
    }
    files.sort();
    Ok(files)
}

fn read(path: PathBuf) -> Result<Review, ReviewError> {
    let bytes = fs::read(&path).map_err(at(&path))?;
    serde_json::from_slice(&bytes).map_err(|cause| ReviewError::Damaged { path, cause })
}

fn at(path: &Path) -> impl Fn(io::Error) -> ReviewError {
    move |cause| ReviewError::Io {
        path: path.to_owned(),
        cause,
    }
}
