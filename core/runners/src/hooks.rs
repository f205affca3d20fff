//! The files that runners load, and the variables that lead to them.

use std::{
    collections::BTreeMap,
    fs::{self, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use tempfile::NamedTempFile;

macro_rules! embedded {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../hooks/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = embedded![
    "python/sitecustomize.py",
    "python/cohort/record.py",
    "python/cohort/for_pytest.py",
    "python/cohort/for_unittest.py",
    "node/jest-reporter.cjs",
    "node/jest.cjs",
    "node/node-test.cjs",
    "node/preload.cjs",
    "node/record.cjs",
    "node/vitest-loader.cjs",
    "node/vitest.cjs",
    "sh/cargo-config.awk",
    "sh/cargo.sh",
    "sh/cohort-cargo-runner",
    "sh/common.sh",
    "sh/go-text.awk",
    "sh/go.sh",
    "sh/libtest.sh",
    "sh/rustdoc",
];

const SHIM: &str = include_str!("../hooks/sh/shim");
/// Each has a folder of its own, so that only those that are installed seem to be.
const SHIMMED: &[&str] = &[
    "python", "python3", "pytest", "uv", "poetry", "node", "go", "cargo",
];

/// Writes the hooks and shims into the folder `hooks`, which checks must be able to read but not
/// write. It may be called again, also while checks run.
pub fn install(hooks: &Path) -> io::Result<()> {
    for (path, text) in FILES {
        write(&hooks.join(path), text)?;
    }
    for program in SHIMMED {
        write(&hooks.join("bin").join(program).join(program), SHIM)?;
    }
    Ok(())
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    if fs::read(path).is_ok_and(|it| it == text.as_bytes()) {
        return Ok(());
    }
    let folder = path.parent().expect("a file in the hooks' folder");
    fs::create_dir_all(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    // It is closed before it gets its name, since a file that is open for writing cannot run.
    let written = file.into_temp_path();
    fs::set_permissions(&written, Permissions::from_mode(0o755))?;
    Ok(written.persist(path)?)
}

/// The variables that add the hooks to the user's own in `env`.
pub(crate) fn env(hooks: &Path, env: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let text = |path: &str| hooks.join(path).display().to_string();
    let before = |ours: String, name: &str| {
        let users = env.get(name).filter(|it| !it.is_empty());
        let value = Vec::from_iter([ours].into_iter().chain(users.cloned()));
        (name.to_owned(), value.join(":"))
    };
    let preload = text("node/preload.cjs").replace('\\', r"\\");
    let option = format!("--require \"{}\"", preload.replace('"', "\\\""));
    // The Node hook comes last, since Yarn's replaces the function that it wraps.
    let users_options = env.get("NODE_OPTIONS").map_or("", String::as_str);
    let options = format!("{users_options} {option}").trim_start().to_owned();
    let mut variables = BTreeMap::from([
        before(text("python"), "PYTHONPATH"),
        ("NODE_OPTIONS".into(), options),
        ("COHORT_NODE_OPTION".into(), option),
    ]);
    let path = env.get("PATH").map_or("", String::as_str);
    let is_installed = |program: &&&str| {
        let mut folders = path.split(':').filter(|it| !it.is_empty());
        folders.any(|folder| Path::new(folder).join(program).is_file())
    };
    let shims = SHIMMED.iter().filter(is_installed);
    let shims = Vec::from_iter(shims.map(|program| text(&format!("bin/{program}"))));
    if !shims.is_empty() {
        variables.extend([before(shims.join(":"), "PATH")]);
    }
    variables
}
