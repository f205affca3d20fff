//! Tests against real git, each in a scratch repository with a scratch home folder.

mod landing;
mod project;
mod repo;
mod shapes;
mod workspace;
