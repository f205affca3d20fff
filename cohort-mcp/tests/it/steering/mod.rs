//! Steering a run, and the ways on from where it gets stuck.

mod appeals;
mod dead_ends;
mod plans;
mod random_walks;
mod tell;

use cohort_testkit::{Project, Ran};
use serde_json::{Value, json};

use crate::{
    results::{OBEDIENT, passes_in_a_fresh_clone, step},
    scenarios::{Scenario, assert_says, board, reason},
    support::project,
};

/// A project whose check fails on a file named `bad`. Its workers obey the `$ ` lines of their
/// prompts, and its planner and reviewers run the shared scripts named after their roles.
fn steerable() -> Project {
    let project = project();
    let agent = format!(
        r#"printf '%s\n' "$PROMPT" > "$SHARED/$COHORT_ROLE.$COHORT_TASK_ID"
        echo "$COHORT_ROLE $COHORT_TASK_ID" >> "$SHARED/turns"
        if [ "$COHORT_ROLE" = worker ]; then {OBEDIENT}; else . "$SHARED/$COHORT_ROLE"; fi; true"#
    );
    project
        .agent(&agent)
        .suite("quick", "test ! -e bad")
        .set(json!({"worker": {"maxRepairs": 0}}));
    script(&project, "reviewer", r#"echo '{"verdict": "pass"}'"#);
    project
}

fn script(project: &Project, role: &str, text: &str) {
    std::fs::write(project.shared(role), text).unwrap();
}

fn reply(project: &Project, role: &str, json: Value) {
    script(project, role, &format!("cat <<'END'\n{json}\nEND"));
}

/// The last prompt of a role for a task.
fn prompt(project: &Project, name: &str) -> String {
    project.shared_lines(name).join("\n")
}

/// A card that writes a file named after itself.
fn writes(id: &str, depends_on: &[&str]) -> Value {
    step(id, &format!("echo {id} > {id}.txt"), depends_on)
}

fn plan(tasks: impl IntoIterator<Item = Value>) -> Value {
    json!({"tasks": Vec::from_iter(tasks)})
}

/// Runs a plan as far as the approval of its landing.
#[track_caller]
fn to_the_landing(project: &Project, plan: Value) -> Value {
    project.set(json!({"humanGates": {"planApproval": false}}));
    let ran = project.cohort(&["run", "--json", "--plan", &project.plan(plan)]);
    let status = ran.expect(3).json();
    assert_eq!(status["state"], "awaiting_landing_approval", "{status}");
    status
}

#[track_caller]
fn tell(project: &Project, task: &str, text: &str) {
    project.cohort(&["tell", "--task", task, text]).expect(0);
}

/// Resumes a run that must land, and gives its board.
#[track_caller]
fn lands(project: &Project) -> String {
    let status = project.resume().expect(0).json();
    assert_eq!(status["landed"], true, "{status}");
    board(&status)
}

fn text(project: &Project, path: &str) -> String {
    project.read(path).unwrap_or_default()
}
