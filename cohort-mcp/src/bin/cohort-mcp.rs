//! Cohort's MCP server, on stdio.

fn main() -> std::process::ExitCode {
    cohort_mcp::Cohort::builder().serve_stdio()
}
