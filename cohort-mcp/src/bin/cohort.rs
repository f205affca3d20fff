//! Cohort's command line.

fn main() -> std::process::ExitCode {
    cohort_mcp::Cohort::builder().run_cli()
}
