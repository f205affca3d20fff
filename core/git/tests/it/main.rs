//! Tests against real git, each in a scratch repository with a scratch home folder.

mod edits;
mod file_diffs;
mod landing;
mod project;
mod refs;
mod repo;
mod resets;
mod shapes;
mod workspace;
