//! The command line.

use clap::{Parser, Subcommand};

/// Hands a plan to coding agents, and lands only work that it has checked and had reviewed.
#[derive(Debug, Parser)]
#[command(name = "cohort", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Show what is happening, what it has cost and what needs you
    Status,
}
