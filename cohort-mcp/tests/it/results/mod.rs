//! Nothing red lands, nothing sound is refused, and nothing is lost or misreported.

mod approvals;
mod evidence;
mod first_format;
mod random_plans;
mod record;
mod state;
mod workspaces;

use std::{fs, os::unix::process::CommandExt};

use cohort_testkit::{Background, Project, Ran, wait_until};
use serde_json::{Value, json};

use crate::{
    scenarios::{Scenario, WRITE, assert_says, board, card, output, plan_of, reason, scripted},
    support::project,
};

/// An agent that runs the lines of its prompt that start with `$ `.
pub(crate) const OBEDIENT: &str = r#"eval "$(printf '%s\n' "$PROMPT" | sed -n 's/^\$ //p')""#;

/// A card on which the [`OBEDIENT`] agent runs `script`.
pub(crate) fn step(id: &str, script: &str, depends_on: &[&str]) -> Value {
    json!({"id": id, "prompt": format!("Run this:\n$ {script}"), "dependsOn": depends_on})
}

pub(crate) fn passes_in_a_fresh_clone(project: &Project, check: &str) -> bool {
    let script = format!(r#"cd "$(mktemp -d "$TMPDIR/XXXXXX")"; git clone -q "$0" .; {check}"#);
    Ran::of(
        project
            .command("sh")
            .args(["-c", &script])
            .arg(&project.dir),
    )
    .code
        == 0
}

fn report(project: &Project) -> Value {
    let ran = project.cohort(&["report", "--format", "json"]);
    ran.expect(0).json()
}

/// Runs `cohort` as someone whom file modes bind. Root lends the scratch folder to another user.
fn as_a_user(project: &Project, args: &[&str]) -> Ran {
    const NOBODY: u32 = 65534;
    if !rustix::process::geteuid().is_root() {
        return project.cohort(args);
    }
    let (root, program) = (project.sandbox.root(), env!("CARGO_BIN_EXE_cohort"));
    let give_to = |user| project.sh(&format!("chown -Rh {user}:{user} {root:?}"));
    project.sh(&format!("cp {program:?} {root:?}"));
    give_to(NOBODY);
    let mut command = project.command(root.join("cohort"));
    let ran = Ran::of(command.args(args).uid(NOBODY).gid(NOBODY));
    give_to(0);
    ran
}

/// Moves the checkout to another path in its sandbox.
fn move_to(project: &mut Project, path: &str) {
    let moved = project.sandbox.root().join(path);
    fs::create_dir_all(moved.parent().unwrap()).unwrap();
    fs::rename(&project.dir, &moved).unwrap();
    project.dir = moved;
}

/// A project whose agent reports a cost: the task `t250` writes `t250.txt` for $0.250.
fn priced(check: &str) -> Project {
    let project = scripted("false", check);
    let agent = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/it/tools/priced_agent.sh"
    );
    let backend = json!({"kind": "acp", "command": ["sh", agent]});
    project.configure("providers", json!({"backends": {"priced": backend}}));
    project.set(json!({"worker": {"backend": "priced"}}));
    project
}
