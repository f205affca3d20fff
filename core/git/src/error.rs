use std::io;
use std::path::{Path, PathBuf};

pub(crate) type Result<T, E = GitError> = std::result::Result<T, E>;

/// Why a git operation failed. Each message names the next step, where there is one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages document the variants")]
pub enum GitError {
    #[error("git was not found on PATH; install git 2.38 or later")]
    GitMissing,
    #[error("{found} is too old; install git 2.38 or later")]
    GitTooOld { found: String },
    #[error(
        "{} is not in a git repository; run `git init` there and make a first commit",
        directory.display()
    )]
    NotARepository { directory: PathBuf },
    #[error(
        "{} is a bare repository or a git directory; run Cohort in a checkout",
        directory.display()
    )]
    Bare { directory: PathBuf },
    #[error("this branch has no commits; make a first commit: `git add -A && git commit -m Start`")]
    NoCommits,
    #[error("{branch} has moved since it was read; start again from its new tip")]
    BranchMoved { branch: String },
    #[error(
        "{branch} is checked out in {}; switch that checkout to another branch",
        worktree.display()
    )]
    CheckedOut { branch: String, worktree: PathBuf },
    #[error(
        "landing would overwrite your uncommitted {}; commit, stash or move them, then land again",
        list(paths)
    )]
    WouldOverwrite { paths: Vec<String> },
    #[error("a {operation} of {branch} is in progress; finish or abort it, then land again")]
    InProgress {
        branch: String,
        operation: &'static str,
    },
    #[error("{to} does not descend from {from}; merge the two first")]
    NotFastForward { from: String, to: String },
    #[error(
        "git is locked; if no git command is running, delete the lock file and try again: {message}"
    )]
    Locked { message: String },
    #[error(
        "the commit could not be signed; unlock the key in its agent or turn off commit.gpgSign: \
         {reason}"
    )]
    Signing { reason: String },
    #[error(
        "the git filter `{filter}` needs `{program}`, which was not found; install it or add it to \
         PATH"
    )]
    FilterMissing { filter: String, program: String },
    #[error(
        "the submodule {path} was changed, and changes inside a submodule cannot land; undo them \
         there (a copy is kept under {kept})"
    )]
    SubmoduleEdited { path: String, kept: String },
    #[error(
        "the workspace {} is gone or was never checked out; check it out again",
        directory.display()
    )]
    WorkspaceMissing { directory: PathBuf },
    #[error("{text:?} is not a valid {expected}")]
    Invalid {
        text: String,
        expected: &'static str,
    },
    #[error(transparent)]
    ObjectId(#[from] cohort_worker::InvalidObjectId),
    #[error("`git {command}` did not finish in {seconds} s")]
    TimedOut { command: String, seconds: u64 },
    #[error("`git {command}` failed: {message}")]
    Failed { command: String, message: String },
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
}

impl GitError {
    /// Whether the cause is a full disk or quota, so that the step can be repeated once there is
    /// room.
    pub fn is_disk_full(&self) -> bool {
        match self {
            Self::Io { source, .. } => matches!(
                source.kind(),
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded
            ),
            Self::Failed { message, .. } => [
                "No space left on device",
                "uota exceeded",
                "Out of diskspace",
                // Git gives no cause for a failed write of these two.
                "unable to write file",
                "unable to write new index",
            ]
            .iter()
            .any(|sign| message.contains(sign)),
            _ => false,
        }
    }

    pub(crate) fn invalid(text: &[u8], expected: &'static str) -> Self {
        Self::Invalid {
            text: crate::parse::text(&text[..text.len().min(200)]),
            expected,
        }
    }
}

fn list(paths: &[String]) -> String {
    const SHOWN: usize = 20;
    match paths.split_at_checked(SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => {
            format!("{} and {} more", shown.join(", "), rest.len())
        }
        _ => paths.join(", "),
    }
}

/// Names the path in an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| GitError::Io {
            path: path.as_ref().into(),
            source,
        })
    }
}
