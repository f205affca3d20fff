//! Where the programs that `cargo xtask tools` installs are.

use std::{
    env,
    path::{Path, PathBuf},
};

/// The root of Cohort's source tree.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("the test kit is inside the repository")
}

/// `target/tools` in the source tree, wherever Cargo builds. npm packages are in its
/// `node_modules`.
pub fn tools_dir() -> PathBuf {
    repository().join("target/tools")
}

fn installed_dirs() -> [PathBuf; 2] {
    ["node_modules/.bin", "bin"].map(|dir| tools_dir().join(dir))
}

/// The path of an installed program, such as `opencode`, `claude-agent-acp`, `codex-acp`,
/// `gemini`, `claude` or `node`. Panics if it is missing.
pub fn tool(name: &str) -> PathBuf {
    installed(name).unwrap_or_else(|| panic!("{name} is not installed: run `cargo xtask tools`"))
}

pub(crate) fn installed(name: &str) -> Option<PathBuf> {
    let paths = installed_dirs().map(|dir| dir.join(name));
    paths.into_iter().find(|path| path.exists())
}

/// A `PATH` with the installed tools first, then the folders of git, ripgrep, Cargo and the system.
pub fn search_path() -> String {
    let mut dirs = Vec::from(installed_dirs());
    let found = ["git", "rg", "cargo"]
        .into_iter()
        .filter_map(|program| Some(which::which(program).ok()?.parent()?.to_owned()));
    for dir in found.chain(["/usr/bin", "/bin"].map(PathBuf::from)) {
        if !dirs.contains(&dir) {
            dirs.push(dir);
        }
    }
    let path = env::join_paths(dirs).expect("no folder has a colon in its name");
    path.to_string_lossy().into_owned()
}

/// [`search_path`] with every test runner: `python3` (with pytest, xdist and rerunfailures), node,
/// npm, jest, vitest, go, uv, Cargo, nextest and make. Panics if one is missing.
pub fn runners_path() -> String {
    let own = [
        "runners/python/bin",
        "runners/node_modules/.bin",
        "runners/nextest/bin",
        "toolchains/bin",
    ];
    let mut dirs = Vec::from(own.map(|dir| tools_dir().join(dir)));
    dirs.extend(env::split_paths(&search_path()));
    for program in "pytest jest vitest npm go uv cargo-nextest make".split(' ') {
        if !dirs.iter().any(|dir| dir.join(program).exists()) {
            let found = which::which(program)
                .unwrap_or_else(|_| panic!("{program} is not installed: run `cargo xtask tools`"));
            dirs.extend(found.parent().map(Path::to_owned));
        }
    }
    let path = env::join_paths(dirs).expect("no folder has a colon in its name");
    path.to_string_lossy().into_owned()
}
