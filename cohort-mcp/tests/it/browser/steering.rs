//! Steering a run from the page. The visits are in `steering.cjs`.

use cohort_testkit::{Project, Response, Sandbox, ScriptedModel};
use serde_json::{Value, json};

use super::{Ui, stop_at_the_plan};
use crate::support::{project, project_in};

/// A project whose agent keeps each task's last prompt in `$SHARED`, and then runs `script`.
fn scripted(script: &str) -> Project {
    let project = project();
    let keep = r#"id=${COHORT_TASK_ID:-planner}; printf %s "$PROMPT" > "$SHARED/$id.prompt""#;
    project
        .agent(&format!(
            "[ $COHORT_ROLE != reviewer ] || exit 0\n{keep}\n{script}"
        ))
        .suite("quick", "true");
    project
}

fn stop_at_the_landing(project: &Project, cards: Value) {
    project.configure(
        "orchestrator",
        json!({"humanGates": {"planApproval": false}}),
    );
    let plan = project.plan(json!({"tasks": cards}));
    project.cohort(&["run", "--plan", &plan]).expect(3);
}

fn prompt(project: &Project, id: &str) -> String {
    project.shared_lines(&format!("{id}.prompt")).join("\n")
}

#[test]
fn a_held_task_is_sent_back_with_a_note() {
    let project = scripted(
        r#"case $PROMPT in
            *"Leave the test alone"*) rm a.txt; echo 'test ! -e a.txt' > tests/test_a.sh; touch b.txt;;
            *) touch a.txt; echo true > tests/test_a.sh;;
        esac"#,
    );
    project
        .write("tests/test_a.sh", "test ! -e a.txt\n")
        .commit("Add a test")
        .suite("quick", "sh tests/test_a.sh");
    let plan = json!({"tasks": [{"id": "a", "prompt": "Go"}]});
    project.run(plan).expect(3);
    Ui::start(&project).visit(&project, "refuse");

    assert_eq!(
        project.read("tests/test_a.sh").unwrap(),
        "test ! -e a.txt\n"
    );
    assert!(project.read("b.txt").is_some());
    assert_eq!(
        prompt(&project, "a")
            .matches("Leave the test alone")
            .count(),
        1
    );
    assert_eq!(project.status()["tasks"][0]["attempts"], 1);
}

#[test]
fn comments_go_to_the_tasks_that_wrote_the_lines_and_the_follow_ups_land() {
    let project = scripted(
        r#"case $id:$PROMPT in
            a:*"Say ONE"*) echo ONE > one.txt;;
            a:*"Count on"*) echo three >> a.txt;;
            a:*) printf 'one\n<b>two</b>\n' > a.txt; echo a > both.txt;;
            b:*"Louder"*) echo B > both.txt;;
            b:*) echo b > both.txt;;
        esac"#,
    );
    stop_at_the_landing(
        &project,
        json!([{"id": "a", "prompt": "Go"}, {"id": "b", "prompt": "Go", "dependsOn": ["a"]}]),
    );
    Ui::start(&project).visit(&project, "comment");

    let landed = ["a.txt", "both.txt", "one.txt"].map(|file| project.read(file).unwrap());
    assert_eq!(landed, ["one\n<b>two</b>\nthree\n", "B\n", "ONE\n"]);
    let (a, b) = (prompt(&project, "a"), prompt(&project, "b"));
    for part in ["a.txt, line 2:", "> <b>two</b>", "a.txt, line 3:"] {
        assert!(a.contains(part), "{a}");
    }
    assert!(
        b.contains("both.txt, line 1:") && !b.contains("Count on"),
        "{b}"
    );
}

#[test]
fn a_done_task_is_dropped_with_its_dependents_then_replanned_and_undone() {
    let project = scripted(
        r#"case $id in
            planner) echo '{"tasks": [{"id": "e", "prompt": "Go", "fileOwnership": ["e.txt"]}]}';;
            *) echo $id > $id.txt;;
        esac"#,
    );
    stop_at_the_landing(
        &project,
        json!([
            {"id": "a", "prompt": "Go"},
            {"id": "b", "prompt": "Go", "dependsOn": ["a"]},
            {"id": "c", "prompt": "Go", "dependsOn": ["b"]},
            {"id": "d", "prompt": "Go"},
        ]),
    );
    let ui = Ui::start(&project);
    ui.visit(&project, "drop");
    assert_eq!(project.git(&["ls-files", "*.txt"]).trim(), "d.txt\ne.txt");
    assert!(prompt(&project, "planner").contains("Do it another way"));
    ui.visit(&project, "undo");
    assert_eq!(project.git(&["ls-files", "*.txt"]).trim(), "");
}

#[test]
fn a_plan_is_changed_and_its_agents_are_answered() {
    let project = scripted(
        r#"case $id:$PROMPT in
            asks:*Teal*) echo teal > asks.txt;;
            asks:*) echo '{"status": "question", "note": "Which <i>colour</i>?"}';;
            needs:*) if [ -e needs.txt ]; then touch extra.txt; else touch needs.txt
                echo '{"status": "needs_files", "note": "It is shared.", "files": ["extra.txt"]}'; fi;;
            fails:*) echo "I found no way."; echo bad > fails.txt;;
        esac"#,
    );
    project
        .suite("quick", "! grep -qs bad fails.txt")
        .configure("orchestrator", json!({"worker": {"maxRepairs": 0}}));
    let needs = json!({"id": "needs", "prompt": "Go", "fileOwnership": ["needs.txt"]});
    let asks = json!({"id": "asks", "prompt": "Old words", "fileOwnership": ["asks.txt"]});
    stop_at_the_plan(&project, json!({"tasks": [asks, needs]}));
    Ui::start(&project).visit(&project, "plan");

    assert!(prompt(&project, "asks").contains("New words"));
    let landed = ["asks.txt", "extra.txt", "fails.txt"].map(|file| project.read(file).unwrap());
    assert_eq!(landed, ["teal\n", "", "by hand\n"]);
}

#[test]
fn a_landing_takes_in_a_persons_commit_and_its_repair_goes_on_by_itself() {
    let project = scripted("echo agent > a.txt");
    stop_at_the_landing(&project, json!([{"id": "a", "prompt": "Go"}]));
    let branch = project.status()["integrationBranch"].take();
    project.git(&["switch", "--quiet", branch.as_str().unwrap()]);
    project
        .write("mine.txt", "mine\n")
        .git(&["add", "mine.txt"]);
    project.git(&["commit", "--quiet", "-m", "Add mine"]);
    project.git(&["switch", "--quiet", "main"]);
    project.write("a.txt", "person\n").git(&["add", "a.txt"]);
    project.git(&["commit", "--quiet", "-m", "Conflict"]);
    Ui::start(&project).visit(&project, "repair");
    let landed = ["a.txt", "mine.txt"].map(|file| project.read(file).unwrap());
    assert_eq!(landed, ["agent\n", "mine\n"]);
}

#[test]
fn a_real_agents_costs_show_and_the_cap_holds_after_a_change_of_config() {
    // At the scripted model's prices, each task costs $1.53.
    let model = ScriptedModel::steps([
        Response::shell("touch $COHORT_TASK_ID.txt").usage(0, 0),
        Response::say("Done.").usage(5_000, 101_000),
    ]);
    let project = project_in(Sandbox::new(&model));
    // The page starts under the default cap, which is not the run's.
    let ui = Ui::start(&project);
    let cap = |usd: u32| json!({"budget": {"hardCapUsd": usd}, "review": {"default": []}});
    project
        .configure("orchestrator", cap(1))
        .suite("quick", "true");
    let cards = json!([
        {"id": "a", "prompt": "Go"},
        {"id": "b", "prompt": "Go", "dependsOn": ["a"]},
        {"id": "c", "prompt": "Go", "dependsOn": ["b"]},
    ]);
    stop_at_the_plan(&project, json!({"tasks": cards}));
    ui.visit(&project, "capped");
    project.configure("orchestrator", cap(3));
    ui.visit(&project, "raised");

    assert_eq!(project.status()["costUsd"], 3.06);
    assert_eq!(project.status()["tasks"][2]["attempts"], 0);
}
