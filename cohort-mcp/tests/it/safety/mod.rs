//! What a careless agent can damage, leak or spend under the default settings.

#[cfg(feature = "full-tests")]
mod agents;
#[cfg(feature = "full-tests")]
mod builds;
#[cfg(feature = "full-tests")]
mod files;
mod limits;
mod secrets;

use std::{fs, process::Command};

use cohort_testkit::{Project, Ran};
use serde_json::{Value, json};

use crate::support::project;

/// A project with a shell script as its agent, one check and no repairs.
fn scripted(agent: &str, check: &str) -> Project {
    let mut project = project();
    project.sandbox.set("CHECKOUT", project.dir.clone());
    project.agent(agent).suite("quick", check);
    project.configure("orchestrator", json!({"worker": {"maxRepairs": 0}}));
    project
}

fn plan_of(ids: impl IntoIterator<Item = impl ToString>) -> Value {
    let card = |id: String| json!({"prompt": format!("Do the task named {id}."), "id": id});
    json!({"tasks": Vec::from_iter(ids.into_iter().map(|id| card(id.to_string())))})
}

/// `cohort run` on `plan`, as the last words of the shell command `before`.
fn run_after(project: &Project, before: &str, plan: Value) -> Command {
    let mut command = project.command("sh");
    command.args([
        "-c",
        &format!(r#"{before} "$@""#),
        "-",
        env!("CARGO_BIN_EXE_cohort"),
    ]);
    command.args(["run", "--yes", "--json", "--plan", &project.plan(plan)]);
    command
}

#[track_caller]
fn assert_says(text: impl ToString, wanted: &str) {
    let text = text.to_string();
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}

/// A way in which Cohort may find itself confining.
#[derive(Debug, Clone, Copy)]
enum System {
    AsItIs,
    OrdinaryUser,
    Landlock,
}

impl System {
    const ALL: [Self; 3] = [Self::AsItIs, Self::OrdinaryUser, Self::Landlock];

    /// Runs a plan to its end. Both made-up systems run Cohort as a user with no capabilities.
    fn run(self, project: &Project, plan: Value) -> Ran {
        let before = match self {
            Self::AsItIs => "exec",
            Self::OrdinaryUser => "exec unshare --map-user=4321 --map-group=4321",
            // The limit is that of the new namespace, and the inner `unshare` uses it up.
            Self::Landlock => {
                r#"exec unshare -Ur sh -c 'echo 1 > /proc/sys/user/max_user_namespaces &&
                    exec unshare --map-user=4321 --map-group=4321 "$@"' -"#
            }
        };
        Ran::of(&mut run_after(project, before, plan))
    }
}
