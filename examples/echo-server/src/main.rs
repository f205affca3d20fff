//! Cohort's MCP server, with the echo backend in place of OpenCode.

use cohort_mcp::Cohort;
use echo_backend::EchoBackend;

fn main() -> std::process::ExitCode {
    let backend = EchoBackend::default();
    Cohort::builder().backend(backend).serve_stdio()
}
