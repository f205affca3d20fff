//! Getting a project ready: `init`, `doctor`, `login` and `config`.

mod agents;
mod config;
mod doctor;
mod files;
mod hosts;
mod init;
mod syntax;
mod templates;

pub(crate) use config::{ConfigArgs, config};
pub(crate) use doctor::{doctor, login};
pub(crate) use init::{InitArgs, init};

/// The skill that teaches a host's model to lead a run, as Markdown with YAML front matter.
pub const SKILL: &str = include_str!("skill.md");
