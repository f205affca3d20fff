//! Scratch projects that use the binaries of this build.

use std::path::Path;

use cohort_testkit::{Project, Sandbox};

/// A project with no model. Give it a shell script as its agent with [`Project::agent`].
pub(crate) fn project() -> Project {
    project_in(Sandbox::without_provider())
}

/// A project whose real agents talk to the sandbox's scripted model.
pub(crate) fn project_in(sandbox: Sandbox) -> Project {
    let cohort = Path::new(env!("CARGO_BIN_EXE_cohort"));
    Project::new(sandbox, cohort.parent().expect("a binary's folder"))
}

/// The size of a stress test: `quick` under a bare `cargo test`, and `full` with `full-tests`.
pub(crate) const fn sized(quick: usize, full: usize) -> usize {
    if cfg!(feature = "full-tests") {
        full
    } else {
        quick
    }
}
