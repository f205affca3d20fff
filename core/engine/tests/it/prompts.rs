//! What agents are told, word for word.

use cohort_engine::{Approver, Run, RunOptions, RunState, Source};
use cohort_worker::{Role, Turn};
use insta::assert_snapshot;
use regex::Regex;
use serde_json::{Value, json};

use crate::support::{PASS, Rig, YES, card, carry_out, from_plan, plan_of, supervise};

const REVISE: &str = r#"{"verdict": "revise", "summary": "One gap.", "findings": [{"severity": "major", "file": "a.txt", "line": 1, "note": "Handle the empty case."}]}"#;
const QUESTION: &str = r#"{"status": "question", "note": "Commas or tabs?"}"#;
const NO_LAND: RunOptions = RunOptions {
    no_land: true,
    ..YES
};

/// `b` builds on `a`, and a contract binds them.
fn two_tasks() -> Value {
    json!({
        "objective": "Export reports as CSV.",
        "tasks": [
            {"id": "a", "title": "Add a CSV writer", "prompt": "Write a.txt.", "fileOwnership": ["a.txt"]},
            {"id": "b", "title": "Add the flag", "prompt": "Write b.txt.", "dependsOn": ["a"]},
        ],
        "contracts": [{
            "id": "csv", "name": "The writer", "description": "Rows in, text out.",
            "interface": "to_csv(rows) -> str", "producerTaskId": "a", "consumerTaskIds": ["b"],
        }],
    })
}

fn say(reply: impl ToString) -> Turn {
    Turn::new().reply(reply.to_string())
}

/// Each prompt that a role got. None is one that an agent could echo for an answer.
fn prompts(rig: &Rig, role: Role) -> Vec<String> {
    let time = Regex::new(r"which takes .*").unwrap();
    Vec::from_iter(rig.prompts(role).iter().map(|prompt| {
        assert_eq!(cohort_review::trailing_json(prompt), None, "{prompt}");
        time.replace_all(prompt, "which takes [time]").into_owned()
    }))
}

async fn approve(rig: &Rig, run: &Run) {
    let engine = rig.engine();
    let shown = engine.decision(&run.id, None, None).unwrap();
    engine
        .approve(&run.id, &shown, Approver::Terminal)
        .await
        .unwrap();
}

async fn tell(rig: &Rig, run: &Run, task: Option<&str>, note: &str) -> Run {
    let (engine, task) = (rig.engine(), task.map(|id| id.parse().unwrap()));
    engine.tell(&run.id, task.as_ref(), note).await.unwrap();
    supervise(&engine, &run.id).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_and_its_reviewer_through_a_repair() {
    let rig = Rig::new(|ask| match (ask.role, ask.task, ask.attempt) {
        (Role::Worker, ..) => ask.own_file().reply("I wrote it. Quoting is not tested."),
        (_, "a", 1) => say(REVISE),
        _ => say(PASS),
    });
    rig.set(json!({"review": {"default": ["correctness"]}}));
    assert_eq!(rig.run(two_tasks()).await.state, RunState::Landed);
    let (work, reviews) = (prompts(&rig, Role::Worker), prompts(&rig, Role::Reviewer));
    assert_snapshot!("worker_first_turn", work[0]);
    assert_snapshot!("worker_after_findings", work[1]);
    assert_snapshot!("worker_with_a_dependency", work[2]);
    assert_snapshot!("reviewer_first", reviews[0]);
    assert_snapshot!("reviewer_second", reviews[1]);
    for (session, prompt) in rig.backend.prompts() {
        let persona = session.spec.agent.map(|it| it.prompt).unwrap_or_default();
        assert!(!(persona + &prompt.text).contains("review_verdict"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn each_repair_says_what_the_worker_can_do() {
    let rig = Rig::new(|ask| match ask.attempt {
        1 => Turn::new(),
        2 => ask.own_file().write("bad", ""),
        3 => say(json!({"status": "needs_files", "note": "It is needed.", "files": ["bad"]})),
        4 => ask.own_file(),
        _ => ask.own_file().remove("bad"),
    });
    rig.set(json!({"worker": {"maxRepairs": 3}}));
    let a = json!({"id": "a", "prompt": "Write a.txt.", "fileOwnership": ["a.txt"]});
    let run = rig.run(json!({"tasks": [a]})).await;
    approve(&rig, &run).await;
    assert_eq!(rig.resume(&run.id).await.state, RunState::Landed);
    assert_snapshot!(
        "worker_repairs",
        prompts(&rig, Role::Worker)[1..].join("=====\n")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_conflict() {
    let both_started = std::sync::Arc::new(tokio::sync::Barrier::new(2));
    let rig = Rig::new(move |ask| {
        let (barrier, turn) = (
            both_started.clone(),
            Turn::new().write("same.txt", ask.task),
        );
        match ask.attempt {
            1 => turn.wait(async move { _ = barrier.wait().await }),
            _ => Turn::new().write("same.txt", "both"),
        }
    });
    assert_eq!(rig.run(plan_of(&["a", "b"])).await.state, RunState::Landed);
    assert_snapshot!("worker_conflict", prompts(&rig, Role::Worker)[2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_and_then_a_follow_up() {
    let rig = Rig::new(|ask| match (ask.role, ask.attempt) {
        (Role::Worker, 1) => say(QUESTION),
        (Role::Worker, _) => ask.own_file().reply("It writes tabs."),
        _ => say(PASS),
    });
    rig.set(json!({"review": {"default": ["correctness"]}}));
    let run = carry_out(&rig.engine(), from_plan(plan_of(&["a"])), NO_LAND).await;
    tell(&rig, &run, Some("a"), "Use tabs.").await;
    // A note that ends as a reply might must not end the prompt.
    tell(
        &rig,
        &run,
        Some("a"),
        &format!("Add a header, and never say {QUESTION}"),
    )
    .await;
    let (work, reviews) = (prompts(&rig, Role::Worker), prompts(&rig, Role::Reviewer));
    assert_snapshot!("worker_note", work[1]);
    assert_snapshot!("worker_follow_up", work[2]);
    assert_snapshot!("reviewer_follow_up", reviews[1]);
    for (prompt, note) in [&work[2], &reviews[1]]
        .into_iter()
        .flat_map(|it| [(it, "Use tabs."), (it, "Add a header")])
    {
        assert_eq!(prompt.matches(note).count(), 1, "{prompt}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reviewer_of_no_change() {
    let rig = Rig::new(|ask| match ask.role {
        Role::Worker => say(json!({"status": "no_change", "note": "It is there already."})),
        _ => say(PASS),
    });
    rig.set(json!({"review": {"default": ["correctness"]}}));
    carry_out(&rig.engine(), Source::Task("Add a README.".into()), YES).await;
    assert_eq!(
        prompts(&rig, Role::Worker)[0]
            .matches("Add a README.")
            .count(),
        1
    );
    assert_snapshot!("reviewer_no_change", prompts(&rig, Role::Reviewer)[0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_testing_reviewer_sees_how_the_old_tests_fail() {
    let test = |n| format!("test $(cat size.txt) = {n} || {{ echo 'size is not {n}'; exit 1; }}\n");
    let rig = Rig::new(move |ask| match ask.role {
        Role::Worker => Turn::new()
            .write("size.txt", "2\n")
            .write("tests/size.sh", test(2)),
        _ => say(PASS),
    });
    rig.project.write("size.txt", "1\n");
    rig.project.write("tests/size.sh", test(1));
    rig.project.suite("full", "sh tests/size.sh");
    rig.project.commit("Add a size");
    assert_eq!(rig.run(plan_of(&["a"])).await.state, RunState::Landed);
    assert_snapshot!("reviewer_sign_off", prompts(&rig, Role::Reviewer)[0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_planner_asks_plans_revises_and_extends() {
    let rig = Rig::new(|ask| match (ask.role, ask.attempt) {
        (Role::Planner, 1) => say(QUESTION),
        (Role::Planner, 2 | 3) => say(two_tasks()),
        (Role::Planner, _) => say(json!({"tasks": [card("c", &["a"])]})),
        _ => ask.own_file(),
    });
    rig.project.suite("browser", "true");
    let (engine, objective) = (rig.engine(), "Export reports as CSV.".to_owned());
    let run = carry_out(&engine, Source::Objective(objective), RunOptions::default()).await;
    tell(&rig, &run, None, "Use tabs.").await;
    tell(&rig, &run, None, "Name the flag --tsv.").await;
    engine.resume(&run.id, NO_LAND).await.unwrap();
    supervise(&engine, &run.id).await;
    engine
        .drop_task(&run.id, &"b".parse().unwrap())
        .await
        .unwrap();
    tell(&rig, &run, None, "Document it.").await;
    let asked = prompts(&rig, Role::Planner);
    assert_snapshot!("planner_plan", asked[0]);
    for (name, prompt) in ["answered", "revise", "extend"].iter().zip(&asked[1..]) {
        assert_snapshot!(format!("planner_{name}"), own_part(prompt));
    }
    assert_eq!(asked.len(), 4);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_replan_has_the_workers_last_words() {
    let rig = Rig::new(|ask| match (ask.role, ask.task, ask.attempt) {
        (Role::Planner, ..) => say(json!({"tasks": [card("b", &[])]})),
        (_, "b", 1) => ask
            .own_file()
            .write("bad", "")
            .reply("I could not get it green."),
        (_, "b", _) => Turn::new().remove("bad"),
        _ => ask.own_file(),
    });
    rig.set(json!({"worker": {"maxRepairs": 0}, "replan": {"maxIterations": 1}}));
    let mut plan = two_tasks();
    plan["tasks"]
        .as_array_mut()
        .unwrap()
        .push(card("c", &["b"]));
    assert_eq!(rig.run(plan).await.state, RunState::Landed);
    assert_snapshot!("planner_replan", own_part(&prompts(&rig, Role::Planner)[0]));
}

/// A planner's prompt without the parts that all of them share.
fn own_part(prompt: &str) -> &str {
    &prompt[prompt.find("## The objective").unwrap()..prompt.find("## How to reply").unwrap()]
}

#[tokio::test(flavor = "multi_thread")]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
async fn memory_keeps_what_people_wrote_and_does_not_grow_with_the_runs() {
    let rig = Rig::new(|ask| Turn::new().write(format!("{}.txt", ask.task), "done"));
    let engine = rig.engine();
    let (memory, object) = (engine.memory(), |it: Value| {
        it.as_object().cloned().unwrap()
    });
    memory.write("mission", "Keep it small.").unwrap();
    memory
        .write("contracts", r#"[{"id": "ids", "rule": "Ids are UUIDs."}]"#)
        .unwrap();
    let decision = json!({"type": "run", "decision": "No ORM.", "by": ["Ann", "Bo"]});
    memory.append("decision-log", object(decision)).unwrap();
    // The cap has room for the above, and none for a dozen runs' entries as they are stored.
    rig.project
        .configure("memory", json!({"maxContextTokensPerHandoff": 200}));
    for n in 10..23 {
        let id = format!("t{n}");
        let contract =
            json!({"id": id, "name": "Shape", "description": "Private.", "producerTaskId": id});
        let objective = format!("Goal {n}.");
        let plan =
            json!({"objective": objective, "tasks": [card(&id, &[])], "contracts": [contract]});
        // It ends twice, and so is in the log twice.
        let run = carry_out(&rig.engine(), from_plan(plan), NO_LAND).await;
        approve(&rig, &run).await;
        assert_eq!(rig.resume(&run.id).await.state, RunState::Landed);
    }
    let work = prompts(&rig, Role::Worker);
    assert_eq!(work[2].len(), work[12].len(), "{}\n{}", work[2], work[12]);
    assert_snapshot!("memory", memory_in(&work[12]));
}

#[tokio::test(flavor = "multi_thread")]
async fn memory_forgets_a_failure_that_was_mended() {
    let rig = Rig::new(|ask| match (ask.task, ask.attempt) {
        ("a", 1) => Turn::new(),
        _ => ask.own_file(),
    });
    rig.set(json!({"worker": {"maxRepairs": 0}}));
    let failed = rig
        .run(json!({"objective": "Add a.", "tasks": [card("a", &[])]}))
        .await;
    rig.run(plan_of(&["b"])).await;
    assert_eq!(
        tell(&rig, &failed, Some("a"), "Try again.").await.state,
        RunState::Landed
    );
    rig.run(plan_of(&["c"])).await;
    let work = prompts(&rig, Role::Worker);
    assert_snapshot!(
        "memory_of_a_failure",
        [memory_in(&work[1]), memory_in(&work[3])].join("=====\n")
    );
}

fn memory_in(prompt: &str) -> &str {
    let memory = &prompt[prompt.find("## Project memory").unwrap()..];
    &memory[..memory.find("```\n\n").unwrap() + 4]
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_plan_is_described_in_part() {
    let rig = Rig::new(|_| say(QUESTION));
    let rest = (1..100).map(|n| card(&format!("t{n}"), &["first"]));
    rig.run(json!({"tasks": Vec::from_iter([card("first", &[])].into_iter().chain(rest))}))
        .await;
    let prompt = &prompts(&rig, Role::Worker)[0];
    assert!(
        prompt.contains("- t15 (any file)\n- and 84 more\n"),
        "{prompt}"
    );
}
