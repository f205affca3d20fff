#![doc = include_str!("../README.md")]

mod backends;
mod builder;
mod host_variables;
mod program;
mod server;

pub use builder::Builder;
pub use cohort_checks as checks;
pub use cohort_config as config;
pub use cohort_engine as engine;
pub use cohort_memory as memory;
pub use cohort_review as review;
pub use cohort_worker as worker;
pub use rmcp;
pub use server::Cohort;
