//! Tests against real git, each in a scratch repository with a scratch home folder.

mod edits;
mod landing;
mod project;
mod refs;
mod repo;
mod resets;
mod shapes;
mod workspace;
