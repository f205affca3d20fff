//! Bad input exits 2 before any agent starts, and names the file, the key and the fix.

use std::{fs, os::unix::fs::symlink};

use cohort_testkit::{Project, Sandbox, ScriptedModel};
use insta::assert_snapshot;
use serde_json::{Value, json};

use super::{WRITER, chain, project, steady, transcript};
use crate::support::project_in;

/// The message with which `plan` is refused.
#[track_caller]
fn refusal(project: &Project, plan: Value) -> String {
    let ran = project
        .cohort(&["run", "--yes", "--plan", &project.plan(plan)])
        .expect(2);
    assert!(project.shared_lines("turns").is_empty());
    steady(project, &ran.stderr)
}

#[test]
fn a_bad_plan() {
    let project = project(WRITER);
    let card = |id, after: &[&str]| json!({"id": id, "prompt": "p", "dependsOn": after});
    assert_snapshot!(refusal(&project, json!({"tasks": [card("a", &["b"]), card("b", &["a"])]})), @r"
    error: ROOT/plan.json: the plan is not valid:
    - dependsOn forms a cycle among a, b. Remove one of those dependencies
    ");
    assert_snapshot!(refusal(&project, json!({"tasks": [card("a", &[]), card("a", &[])]})), @r"
    error: ROOT/plan.json: the plan is not valid:
    - task a: duplicate id. Give each task an id of its own
    ");
    assert_snapshot!(refusal(&project, json!({"tasks": [card("a", &["z"])]})), @r"
    error: ROOT/plan.json: the plan is not valid:
    - task a: dependsOn names the unknown task z. Add it or correct the id
    ");
    assert_snapshot!(refusal(&project, json!({"tasks": [{"id": "a", "prompt": "p", "dependOn": []}]})), @r"error: ROOT/plan.json:1: tasks[0].dependOn: unknown key; did you mean `dependsOn`?");
    assert_snapshot!(refusal(&project, json!({"tasks": []})), @r"
    error: ROOT/plan.json: the plan is not valid:
    - tasks is empty. Give at least one task with an id and a prompt
    ");
    assert_snapshot!(transcript(&project, &["run", "--plan", "missing.yaml"]), @r"
    --- stderr
    error: cannot read missing.yaml: No such file or directory (os error 2)
    --- exit 2
    ");
    assert_snapshot!(transcript(&project, &["status"]), @r"
    --- stderr
    error: this project has no run yet. Start a run with `cohort run`
    --- exit 2
    ");
}

#[test]
fn bad_usage() {
    let project = project(WRITER);
    for args in [
        &["run"][..],
        &["run", "Do it", "--plan", "p.yaml"],
        &["stauts"],
        &["resume", "../x"],
        &["approve", "--task", "a", "--landing"],
        &["run", " "],
    ] {
        let ran = project.cohort(args).expect(2);
        assert!(
            ran.stdout.is_empty() && ran.stderr.starts_with("error: "),
            "{ran:?}"
        );
    }
    assert_snapshot!(transcript(&project, &["run", "plan.yaml"]), @r"
    --- stderr
    error: plan.yaml names a file, not an objective. Use `cohort run --plan plan.yaml`
    --- exit 2
    ");
}

#[test]
fn a_config_typo() {
    let project = project(WRITER);
    project.configure("orchestrator", json!({"worker": {"maxConcurent": 2}}));
    assert_snapshot!(refusal(&project, chain(&["one"])), @r"error: ROOT/project/.cohort/config/orchestrator.yaml:5: worker.maxConcurent: unknown key; did you mean `maxConcurrent`?");
}

#[test]
fn an_unset_variable() {
    let project = project(WRITER);
    project.configure(
        "orchestrator",
        json!({"worker": {"backend": "${WHICH_BACKEND}"}}),
    );
    assert_snapshot!(refusal(&project, chain(&["one"])), @r"error: ROOT/project/.cohort/config/orchestrator.yaml:3: worker.backend: the variable WHICH_BACKEND is not set. Export it, or give a default: ${WHICH_BACKEND:-value}. An MCP host may withhold variables: set it in the host's `env` for this server. For a shell variable in a command, write $${WHICH_BACKEND} or $WHICH_BACKEND");
}

#[test]
fn no_repository() {
    let project = project(WRITER);
    fs::remove_dir_all(project.dir.join(".git")).unwrap();
    assert_snapshot!(refusal(&project, chain(&["one"])), @r"error: ROOT/project is not in a git repository; run `git init` there and make a first commit");
}

#[test]
fn a_base_that_is_red_is_mended_and_resumed() {
    let project = project(WRITER);
    project.write("bad.txt", "").commit("Break it");
    assert_snapshot!(transcript(&project, &["run", "--yes", "--plan", &project.plan(chain(&["one"]))]), @r"
    RUN
    TIME run: preflight
    TIME quick failed on the base (Ns)

    RUN was rejected before any work
      Tasks     0 of 1 done, 1 pending
      Cost      none recorded

    Next
      cohort resume  # go on, once that is mended
    --- stderr
    error: the check quick already fails on the base commit, in a fresh workspace. Fix that first, or set redBase to `fix` or `ignore` in the plan.

    quick exited with 1. Its output ends:
    ```
    bad.txt
    ```
    If the fix is in ROOT/plan.json, run that again: `cohort resume` keeps the plan as it was.
    --- exit 2
    ");
    assert_eq!(
        project.cohort(&["resume", "--json"]).expect(2).json()["state"],
        "rejected"
    );
    project.git(&["revert", "--no-edit", "HEAD"]);
    project.cohort(&["resume"]).expect(0);
}

#[test]
fn no_opencode() {
    let mut project = crate::support::project();
    let bin = project.sandbox.root().join("bin");
    fs::create_dir(&bin).unwrap();
    for name in ["git", "sh"] {
        symlink(which::which(name).unwrap(), bin.join(name)).unwrap();
    }
    project.sandbox.set("PATH", bin);
    project.suite("quick", "true");
    assert_snapshot!(refusal(&project, chain(&["one"])), @r"
    error: OpenCode was not found: cannot run `opencode`. Install it with `npm install -g opencode-ai`, or set opencode_binary_path in providers.yaml.
    If the fix is in ROOT/plan.json, run that again: `cohort resume` keeps the plan as it was.
    ");
}

#[cfg(feature = "full-tests")]
#[test]
fn no_usable_model() {
    let model = ScriptedModel::steps([]);
    let project = project_in(Sandbox::new(&model));
    project.suite("quick", "true");
    let mut plan = chain(&["one"]);
    plan["tasks"][0]["model"] = json!("mock/absent");
    assert_snapshot!(refusal(&project, plan), @r"
    error: the backend opencode has no usable model mock/absent; it offers: mock/m, mock/cheap, mock/free, mock/unpriced. Log in to its provider, or correct the card's model or routing in .cohort/config/models.yaml
    If the fix is in ROOT/plan.json, run that again: `cohort resume` keeps the plan as it was.
    ");
    assert!(model.requests().is_empty());

    let project = crate::support::project();
    project.suite("quick", "true");
    assert_snapshot!(refusal(&project, chain(&["one"])), @r"
    error: OpenCode has no model set up. Run `opencode auth login`, add a provider to providers.yaml, or set routing.default in models.yaml.
    If the fix is in ROOT/plan.json, run that again: `cohort resume` keeps the plan as it was.
    ");
}
