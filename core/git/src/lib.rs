#![doc = include_str!("../README.md")]

mod blobs;
mod checkouts;
mod config;
mod error;
mod file_diffs;
mod history;
mod ids;
mod inspect;
mod land;
mod no_push;
mod parse;
mod refs;
mod repo;
mod runner;
mod search;
mod trees;
mod workspace;

pub use blobs::{FileHead, untracked_files};
pub use cohort_worker::{Commit, CommitId, TreeId};
pub use error::GitError;
pub use file_diffs::FileDiff;
pub use history::Logged;
pub use land::LandingTarget;
pub use no_push::no_push_env;
pub use repo::{Head, Merge, Repo, Signing, find_root, git_dir};
pub use trees::{Change, ChangeKind, Patch, TreeEdit};
pub use workspace::{Leftovers, Workspace, remove_all};
