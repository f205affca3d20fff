//! The MCP server.

use cohort_engine::Engine;
use rmcp::ServerHandler;

use crate::Builder;

/// Cohort's MCP server: an [`rmcp::ServerHandler`] over one project.
#[derive(Clone)]
pub struct Cohort {
    engine: Engine,
}

impl Cohort {
    /// Starts from the built-in parts.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn embedded(engine: Engine) -> Self {
        Self { engine }
    }

    /// The engine behind the tools.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }
}

impl ServerHandler for Cohort {}
