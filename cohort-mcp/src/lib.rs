#![doc = include_str!("../README.md")]

mod arguments;
mod backend_factory;
mod bounds;
mod builder;
mod elicitation;
mod error;
mod program;
mod schema;
mod server;
mod tools;

pub use builder::Builder;
pub use cohort_backends as backends;
pub use cohort_checks as checks;
pub use cohort_config as config;
pub use cohort_engine as engine;
pub use cohort_memory as memory;
pub use cohort_report as report;
pub use cohort_review as review;
pub use cohort_worker as worker;
pub use rmcp;
pub use server::Cohort;
pub use tools::tool_schemas;
