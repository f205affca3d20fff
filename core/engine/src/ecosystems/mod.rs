//! What a workspace has to know of each language's tools.

pub(crate) mod cargo;
pub(crate) mod python;

/// The set-up command runs again when one of these changes.
pub(crate) const MANIFESTS: &str = "Cargo.lock Cargo.toml package.json package-lock.json \
    npm-shrinkwrap.json pnpm-lock.yaml yarn.lock bun.lock pyproject.toml uv.lock poetry.lock \
    requirements.txt requirements-dev.txt go.mod go.sum Gemfile.lock composer.lock";

/// Variables that would have every workspace build into one folder.
pub(crate) const SHARED_BUILD_VARIABLES: [&str; 5] = [
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_BUILD_BUILD_DIR",
    "UV_PROJECT_ENVIRONMENT",
    "PYTHONPYCACHEPREFIX",
];

/// Whether an ignored path may hold output that outlives its source and fails a later check. Cargo
/// and Python's caches notice a deleted file themselves, and dependencies have no source here.
pub(crate) fn may_go_stale(path: &str) -> bool {
    let name = path
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or(path);
    let harmless = [
        "node_modules",
        ".venv",
        "__pycache__",
        "target",
        cargo::OWN_TARGET,
    ];
    !harmless.contains(&name) && !name.ends_with("_cache")
}
