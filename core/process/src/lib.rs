#![doc = include_str!("../README.md")]
#![expect(unsafe_code, reason = "forking and namespaces have no safe API")]

mod confine;
mod keeper;
mod supervisor;
mod sys;
mod tail;
mod tree;

pub use confine::{Confinement, Enforcement, enforcement};
pub use supervisor::Supervisor;
pub use tail::Tail;
pub use tree::ProcessTree;
