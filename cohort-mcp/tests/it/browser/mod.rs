//! `cohort ui`, in headless Chromium and over plain HTTP.

mod access;
#[cfg(feature = "full-tests")]
mod steering;

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use cohort_testkit::{Background, Project, Ran, repository, tool, tools_dir};
use serde_json::json;

use crate::{report::hostile, support::project};

pub(crate) struct Ui {
    url: String,
    process: Background,
}

impl Ui {
    pub(crate) fn start(project: &Project) -> Self {
        let mut command = project.cohort_command(&["ui"]);
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let process = Background(child);
        Self {
            url: lines.next().expect("an address").unwrap(),
            process,
        }
    }

    /// Plays one of the visits in `visits.cjs`.
    fn visit(&self, project: &Project, name: &str) {
        let mut node = project.command(tool("node"));
        node.arg(repository().join("cohort-mcp/tests/it/browser/visits.cjs"))
            .args([name, &self.url])
            .arg(which::which("chromium").expect("chromium on PATH"))
            .env("NODE_PATH", tools_dir().join("node_modules"));
        Ran::of(&mut node).expect(0);
    }
}

fn stop_at_the_plan(project: &Project, plan: serde_json::Value) {
    project
        .cohort(&["run", "--plan", &project.plan(plan)])
        .expect(3);
}

#[cfg(feature = "full-tests")]
#[test]
fn a_person_watches_a_run_reads_its_diff_and_lands_it() {
    let project = project();
    project
        .agent(
            r#"if [ $COHORT_ROLE = reviewer ]; then
                echo '{"verdict": "pass", "findings": [{"severity": "nit", "file": "a.txt", "line": 2, "note": "Could be shorter."}]}'
            else
                echo "thinking about $COHORT_TASK_ID"; await go; printf 'one\ntwo\nthree\n' > $COHORT_TASK_ID.txt
            fi"#,
        )
        .suite("quick", "echo all is well");
    stop_at_the_plan(
        &project,
        json!({"tasks": [
            {"id": "a", "title": "First", "prompt": "Go", "reviewers": ["correctness"]},
            {"id": "b", "title": "Second", "prompt": "Go", "dependsOn": ["a"]},
        ]}),
    );
    Ui::start(&project).visit(&project, "land");

    assert_eq!(project.read("b.txt").as_deref(), Some("one\ntwo\nthree\n"));
    let report = project.cohort(&["report", "--format", "json"]).json();
    let approvals = report["approvals"].as_array().unwrap();
    let approvals: Vec<_> = approvals
        .iter()
        .map(|it| json!([it["gate"], it["by"]]))
        .collect();
    assert_eq!(
        json!(approvals),
        json!([["plan", "browser"], ["landing", "browser"]])
    );
}

#[cfg(feature = "full-tests")]
#[test]
fn a_person_steers_a_run_that_began_after_the_page_opened() {
    let project = project();
    project
        .agent(r#"await go; [ ! -e "$SHARED/mended" ] || touch a.txt"#)
        .suite("quick", "true");
    let plan = project.plan(json!({"tasks": [{"id": "a", "prompt": "Go"}]}));
    let ui = Ui::start(&project);
    std::thread::scope(|scope| {
        let visit = scope.spawn(|| ui.visit(&project, "steer"));
        project.await_signal("opened");
        assert!(!project.dir.join(".git/cohort").exists());
        project.cohort(&["run", "--plan", &plan]).expect(3);
        visit.join().unwrap();
    });
    assert_eq!(project.status()["state"], "cancelled");
    assert_eq!(project.read("a.txt"), None);
}

#[cfg(feature = "full-tests")]
#[test]
fn a_person_releases_a_task_that_weakens_its_checks() {
    let project = project();
    project
        .write("tests/test_a.sh", "test ! -e a.txt\n")
        .commit("Add a test")
        .agent("[ $COHORT_ROLE = reviewer ] || { touch a.txt; echo true > tests/test_a.sh; }")
        .suite("quick", "sh tests/test_a.sh");
    project
        .run(json!({"tasks": [{"id": "a", "prompt": "Go"}]}))
        .expect(3);
    Ui::start(&project).visit(&project, "release");

    let report = project.cohort(&["report"]).expect(0).stdout;
    let evidence = "a: Approved by a person in the browser. Old tests on the new code: fail";
    assert!(report.contains(evidence), "{report}");
}

#[cfg(feature = "full-tests")]
#[test]
fn of_eight_held_tasks_only_those_that_were_read_are_approved() {
    let project = project();
    let ids = Vec::from_iter((0..8).map(|index| format!("t{index}")));
    for id in &ids {
        project.write(
            &format!("tests/test_{id}.sh"),
            format!("test ! -e {id}.txt\n"),
        );
    }
    project
        .commit("Add tests")
        .agent(
            r#"id=$COHORT_TASK_ID
            [ $COHORT_ROLE = reviewer ] || { echo $id > $id.txt; echo true > tests/test_$id.sh; }"#,
        )
        .suite("quick", "for test in tests/*; do sh $test || exit 1; done");
    let cards = Vec::from_iter(ids.iter().map(|id| json!({"id": id, "prompt": "Go"})));
    project.run(json!({"tasks": cards})).expect(3);
    Ui::start(&project).visit(&project, "held");

    let log = project.cohort(&["logs", "--json"]).expect(0).stdout;
    let approvals = log
        .lines()
        .filter(|line| line.contains(r#""by":"browser""#));
    let task = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["taskId"].take();
    assert_eq!(Vec::from_iter(approvals.map(task)), ["t0", "t1", "t7"]);
}

#[cfg(feature = "full-tests")]
#[test]
fn the_page_stays_with_its_run_when_a_second_one_starts() {
    let project = project();
    project.agent("false").suite("quick", "true");
    let plan = |id| json!({"tasks": [{"id": id, "prompt": "Go"}]});
    stop_at_the_plan(&project, plan("first"));
    let ui = Ui::start(&project);
    std::thread::scope(|scope| {
        scope.spawn(|| ui.visit(&project, "replaced"));
        project.await_signal("opened");
        stop_at_the_plan(&project, plan("second"));
    });
    assert_eq!(project.status()["state"], "awaiting_plan_approval");
}

#[cfg(feature = "full-tests")]
#[test]
fn outside_text_stays_text_on_the_page_and_in_the_file() {
    let (project, plan) = hostile();
    project.run(plan).expect(0);
    let file = project.shared("report.html");
    project
        .cohort(&[
            "report",
            "--format",
            "html",
            "--output",
            file.to_str().unwrap(),
        ])
        .expect(0);
    Ui::start(&project).visit(&project, "hostile");
}

#[cfg(feature = "full-tests")]
#[test]
fn a_task_among_500_is_found_and_opened_by_keyboard() {
    let project = project();
    project.agent("false").suite("quick", "true");
    let cards = (0..500)
        .map(|index| json!({"id": format!("t{index}"), "prompt": format!("Do part {index}")}));
    stop_at_the_plan(&project, json!({"tasks": cards.collect::<Vec<_>>()}));
    Ui::start(&project).visit(&project, "many");
}

#[cfg(feature = "full-tests")]
#[test]
fn a_landing_is_read_at_any_width_and_cancelled_while_under_way() {
    let project = crate::views::at_the_landing();
    project.signal("slow");
    Ui::start(&project).visit(&project, "landing");
    assert_eq!(project.status()["state"], "cancelled");
    assert_eq!(project.read("core.txt"), None);
}

#[cfg(feature = "full-tests")]
#[test]
fn a_run_can_be_read_under_a_broken_config() {
    let project = project();
    project.agent("false").suite("quick", "true");
    stop_at_the_plan(&project, json!({"tasks": [{"id": "a", "prompt": "Go"}]}));
    project.write(".cohort/config/orchestrator.yaml", "worker: [");
    Ui::start(&project).visit(&project, "broken");
    assert_eq!(project.status()["state"], "cancelled");
}
