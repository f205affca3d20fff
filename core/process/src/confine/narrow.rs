//! Confines one command of a shared server to one workspace.
//!
//! The server starts that command, so a program has to stand in between. Any binary that links this
//! crate can be that program: when [`VARIABLE`] is set, it confines itself before `main` and
//! becomes the command. So there is no helper to install, and nothing for a library user to call.

use std::{
    convert::Infallible,
    env,
    ffi::OsStr,
    fs, io,
    os::unix::{ffi::OsStrExt, process::CommandExt},
    path::Path,
    process,
    sync::LazyLock,
};

use super::{Confinement, Enforcement, enforcement, rules::Rules, sandbox::Sandbox};

/// Names the mechanism, which saves trying them out for each command.
const VARIABLE: &str = "COHORT_CONFINE_BY";

/// Read once, since the kernel gives another name once the binary has been upgraded.
static THIS_BINARY: LazyLock<String> =
    LazyLock::new(|| env::current_exe().unwrap_or_default().display().to_string());

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = before_main;

/// The words to put before a command, so that of all in its parent it can write only `workspace`.
pub(crate) fn wrapper(workspace: &Path) -> Vec<String> {
    vec![
        "env".into(),
        format!("{VARIABLE}={:?}", enforcement()),
        THIS_BINARY.clone(),
        workspace.display().to_string(),
    ]
}

extern "C" fn before_main() {
    let Some(mechanism) = env::var_os(VARIABLE) else {
        return;
    };
    // A set-user-ID binary must not run what its caller names.
    // SAFETY: the call takes no pointers.
    if unsafe { libc::getauxval(libc::AT_SECURE) } == 0 {
        let Err(error) = become_command(&mechanism);
        eprintln!("cohort: cannot run the command in its workspace: {error}");
        process::exit(126);
    }
}

fn become_command(mechanism: &OsStr) -> io::Result<Infallible> {
    let mechanism = match mechanism.to_str() {
        Some("Namespaces") => Enforcement::Namespaces,
        _ => Enforcement::Landlock,
    };
    // `env::args` is not ready before `main` with every C library.
    let line = fs::read("/proc/self/cmdline")?;
    let words = line.strip_suffix(b"\0").unwrap_or(&line);
    let words: Vec<_> = words.split(|it| *it == 0).map(OsStr::from_bytes).collect();
    let [_, workspace, program, arguments @ ..] = &words[..] else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let workspace = Path::new(workspace);
    let rules = Rules::resolve(&Confinement {
        read_only: Vec::from_iter(workspace.parent().map(Path::to_owned)),
        hidden: Vec::new(),
        writable: vec![workspace.into()],
    });
    Sandbox::new(mechanism, rules, &env::current_dir()?)?.enter()?;
    let mut command = process::Command::new(program);
    Err(command.args(arguments).env_remove(VARIABLE).exec())
}
