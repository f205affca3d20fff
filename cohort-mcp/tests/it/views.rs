//! What the terminal, the reports and `run_wait` say of a run in each of its awkward states.

use cohort_testkit::{Project, awaiting};
use serde_json::{Value, json};

use crate::support::project;

#[track_caller]
fn assert_says(project: &Project, args: &[&str], phrases: &[&str]) {
    let ran = project.cohort(args);
    let text = ran.stdout + &ran.stderr;
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}

fn card(id: &str, after: &[&str]) -> Value {
    json!({"id": id, "title": format!("Build the {id} module"), "prompt": format!("Write {id}.\nKeep it small."),
        "dependsOn": after, "fileOwnership": [format!("{id}*"), "old*"]})
}

/// A run that waits to land on a branch that has moved. It renames a file and adds a huge one, its
/// agent has a caveat, and its reviewer a finding. Once `slow` is signalled, checks wait for `go`.
pub(crate) fn at_the_landing() -> Project {
    let project = project();
    let finding =
        json!({"severity": "nit", "file": "core.txt", "line": 1, "note": "This name is vague."});
    let verdict = json!({"verdict": "pass", "findings": [finding]});
    project
        .write("old.txt", String::from_iter((0..300).map(|it| format!("line {it}\n"))))
        .agent(&format!(
            r#"case $COHORT_ROLE-$COHORT_TASK_ID in
            reviewer-*) echo '{verdict}' ;;
            *-core) mv old.txt older.txt; seq 100000 > core.txt; echo "I could not get mypy clean." ;;
            *) echo one > $COHORT_TASK_ID.txt; echo Done. ;;
            esac"#
        ))
        .suite("full", &format!(r#"[ ! -e "$SHARED/slow" ] || {{ {}; }}"#, awaiting("go")))
        .configure("orchestrator", json!({"humanGates": {"planApproval": false}}))
        .commit("Set up Cohort");
    let mut core = card("core", &[]);
    core["reviewers"] = json!(["correctness"]);
    let tasks = [
        core,
        card("parser", &["core"]),
        card("writer", &["core", "parser"]),
    ];
    let plan = project.plan(json!({"objective": "Split the codec", "tasks": tasks}));
    project.cohort(&["run", "--plan", &plan]).expect(3);
    project.write("mine.txt", "mine").commit("Go on meanwhile");
    project
}

#[test]
fn the_plan_gate_shows_what_agents_will_be_told() {
    let project = project();
    project.agent("false").suite("quick", "true");
    let mut tasks = Vec::from_iter((0..101).map(|it| card(&format!("t{it}"), &[])));
    tasks[0]["agentId"] = json!("dba");
    let specialists = json!([{"agentId": "dba", "systemPrompt": "Never drop a table."}]);
    let plan = project.plan(json!({"tasks": tasks, "specialists": specialists}));
    let shown = [
        "> Write t0.\n      > Keep it small.",
        "dba: Never drop a table.",
        "and 1 more, each in full in",
    ];
    assert_says(&project, &["run", "--plan", &plan], &shown);
    assert_says(
        &project,
        &["report", "--format", "html"],
        &["<code>t100*</code>", "Write t100."],
    );
    let waited = project.mcp().call("run_wait", json!({}));
    assert_eq!(
        waited["plan"]["tasks"][0]["prompt"],
        "Write t0.\nKeep it small."
    );
    assert_eq!(waited["plan"]["specialists"][0], "dba: Never drop a table.");
}

#[test]
fn the_landing_gate_shows_what_the_checks_cannot() {
    let project = at_the_landing();
    let caveats = [
        "I could not get mypy clean.",
        "This name is vague.",
        "main has moved to",
    ];
    let waited = project.mcp().call("run_wait", json!({}))["landing"].to_string();
    assert!(caveats.iter().all(|it| waited.contains(it)), "{waited}");
    assert_says(&project, &["report"], &caveats);
    assert_says(&project, &["report", "--format", "html"], &caveats);
    let diff = [
        "renamed from old.txt",
        "+100002",
        "+100000",
        "writer.txt",
        "Too large to show whole: 1 file.",
    ];
    assert_says(&project, &["report", "--format", "html"], &diff);
    assert_says(&project, &["diff", "--stat"], &["old.txt => older.txt"]);
    assert_says(&project, &["resume"], &caveats);
}

#[test]
fn a_partial_landing_says_why_it_failed_and_then_what_landed() {
    let project = project();
    project
        .agent("[ $COHORT_TASK_ID = bad ] || echo theirs > $COHORT_TASK_ID.txt")
        .suite("quick", "true")
        .configure("orchestrator", json!({"worker": {"maxRepairs": 0}}))
        .commit("Set up Cohort");
    project
        .run(json!({"tasks": [card("good", &[]), card("bad", &[]), card("last", &["bad"])]}))
        .expect(1);
    assert_says(&project, &["status"], &["· blocks last"]);

    project.write("good.txt", "mine");
    project.cohort(&["approve"]).expect(1);
    for command in ["status", "report"] {
        assert_says(
            &project,
            &[command],
            &["For the done tasks, landing failed", "good.txt"],
        );
    }
    project.git(&["clean", "-f", "good.txt"]);
    project.cohort(&["approve"]).expect(0);
    for command in ["status", "report"] {
        assert_says(
            &project,
            &[command],
            &["anded in part", "1 of 3 tasks landed on main as"],
        );
    }
}

#[test]
fn no_task_runs_in_a_run_that_stands_still() {
    let project = project();
    project
        .agent(r#"touch "$SHARED/begun"; await never"#)
        .suite("quick", "true")
        .without_gates();
    let plan = project.plan(json!({"tasks": [card("a", &[]), card("b", &["a"]), card("c", &[])]}));
    let run = project.start(&["run", "--plan", &plan]);
    project.await_signal("begun");
    let waits = [
        "waits for a\n",
        "waits for a, which may change the same files",
    ];
    assert_says(&project, &["status"], &waits);
    project.cohort(&["pause"]).expect(0);
    drop(run);
    assert_says(
        &project,
        &["report"],
        &["a is stopped: waits for the paused run to be resumed · blocks b"],
    );
    project.cohort(&["cancel"]).expect(0);
    assert_says(
        &project,
        &["status"],
        &["0 of 3 done, 3 not finished", "Cancelled\n  a"],
    );
    assert_says(&project, &["logs"], &["a: cancelled"]);
    let report = project.cohort(&["report"]).stdout;
    assert_eq!(report.matches("| cancelled |").count(), 3, "{report}");
}

#[test]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
fn the_doctor_says_that_it_runs_the_checks() {
    let project = project();
    project
        .agent("true")
        .suite("quick", "true")
        .commit("Set up Cohort");
    assert_says(
        &project,
        &["doctor"],
        &["Running the set-up and the checks"],
    );
}
