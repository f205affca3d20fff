//! The two human gates, and stopping and going on.

use cohort_engine::{Approver, Decision, EngineError, Gate, Request, RunOptions, RunState};
use cohort_testkit::eventually;
use cohort_worker::{Role, Turn};
use serde_json::json;

use crate::support::{Rig, YES, card, carry_out, from_plan, plan_of, supervise};

#[tokio::test(flavor = "multi_thread")]
async fn nothing_starts_or_lands_before_what_was_shown_is_approved() {
    let rig = Rig::new(|ask| ask.own_file());
    let engine = rig.engine();
    let plan = json!({"tasks": [card("a", &[])], "suites": {"extra": [{"name": "extra", "command": "touch $SHARED/ran"}]}});
    let run = carry_out(&engine, from_plan(plan), RunOptions::default()).await;
    assert_eq!(run.state, RunState::AwaitingPlanApproval);
    assert!(rig.backend.prompts().is_empty() && !rig.project.shared("ran").exists());
    assert_eq!(rig.commands(&run).await.len(), 2);

    let first = engine.decision(&run.id, None, None).unwrap();
    engine
        .edit_plan(
            &run.id,
            &engine.plan(&run.id).unwrap(),
            serde_json::from_value(plan_of(&["b"])).unwrap(),
        )
        .await
        .unwrap();
    supervise(&engine, &run.id).await;
    let stale = engine
        .approve(&run.id, &first, Approver::Terminal)
        .await
        .unwrap_err();
    assert!(
        stale.to_string().contains("has changed since it was shown"),
        "{stale}"
    );

    engine
        .approve(
            &run.id,
            &engine.decision(&run.id, None, None).unwrap(),
            Approver::Host,
        )
        .await
        .unwrap();
    assert_eq!(
        supervise(&engine, &run.id).await.state,
        RunState::AwaitingLandingApproval
    );
    assert_eq!(rig.project.read("b.txt"), None);

    let other = Decision {
        gate: Gate::Landing,
        subject: run.base.id.to_string(),
        task_id: None,
    };
    assert!(
        engine
            .approve(&run.id, &other, Approver::Host)
            .await
            .is_err()
    );
    engine
        .approve(
            &run.id,
            &engine.decision(&run.id, None, None).unwrap(),
            Approver::Host,
        )
        .await
        .unwrap();
    assert_eq!(engine.run(None).unwrap().state, RunState::Landed);
    assert!(rig.project.read("b.txt").is_some());
    assert!(
        engine
            .memory()
            .read("decision-log")
            .unwrap()
            .unwrap()
            .contains(r#""outcome":"landed""#)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_with_a_failed_task_lands_only_when_asked_and_can_be_retried() {
    let rig = Rig::new(|ask| match (ask.task, ask.attempt) {
        ("b", ..=3) => ask.own_file().write("bad", "x"),
        ("b", _) => Turn::new().remove("bad"),
        _ => ask.own_file(),
    });
    let run = rig
        .run(json!({"tasks": [card("a", &[]), card("b", &[]), card("c", &["b"])]}))
        .await;
    assert_eq!(rig.board(), "a:done:1 b:failed:3 c:blocked:0");
    assert_eq!(rig.project.read("a.txt"), None);

    let engine = rig.engine();
    engine
        .approve(
            &run.id,
            &engine.decision(&run.id, None, None).unwrap(),
            Approver::Script,
        )
        .await
        .unwrap();
    assert!(rig.project.read("a.txt").is_some() && rig.project.read("b.txt").is_none());

    engine.retry(&run.id, &[]).await.unwrap();
    assert_eq!(supervise(&engine, &run.id).await.state, RunState::Landed);
    assert_eq!(
        rig.project.read("b.txt").unwrap(),
        "attempt 3\n",
        "the retry starts from what was kept"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_paused_turn_goes_on_in_its_session_with_its_files_at_no_cost_in_attempts() {
    let rig = Rig::new(|ask| {
        if ask.prompt.text.contains("interrupted") {
            ask.own_file()
        } else {
            Turn::new().write("half.txt", "x").hang()
        }
    });
    let engine = rig.engine();
    let run = engine
        .start(Request {
            options: YES,
            ..Request::new(from_plan(plan_of(&["a"])))
        })
        .await
        .unwrap();
    let pause = async {
        eventually("the turn", || {
            rig.backend
                .prompts()
                .first()
                .is_some_and(|(session, _)| session.spec.directory.join("half.txt").exists())
        })
        .await;
        rig.engine().pause(&run.id).unwrap();
    };
    assert_eq!(
        tokio::join!(engine.supervise(&run.id), pause)
            .0
            .unwrap()
            .state,
        RunState::Paused
    );

    assert_eq!(rig.resume(&run.id).await.state, RunState::Landed);
    assert_eq!(rig.board(), "a:done:1");
    assert!(rig.project.read("half.txt").is_some());
    let turns = rig.backend.prompts();
    assert_eq!(turns[0].0.id, turns[1].0.id);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_turn_past_its_time_or_step_limit_is_stopped_and_its_files_are_kept() {
    let rig = Rig::new(|ask| {
        let steps = if ask.task == "loops" { 4 } else { 0 };
        (0..steps)
            .fold(ask.own_file(), |turn, _| {
                turn.emit(cohort_worker::Event::Step)
            })
            .hang()
    });
    rig.set(json!({"worker": {"timeoutMinutes": 0.05, "maxSteps": 3}}));
    let run = rig.run(plan_of(&["hangs", "loops"])).await;
    assert!(rig.reason(&run, "hangs").contains("worker.timeoutMinutes"));
    assert!(rig.reason(&run, "loops").contains("worker.maxSteps"));
    assert_eq!(
        rig.project
            .git(&["for-each-ref", "refs/cohort/work"])
            .lines()
            .count(),
        2
    );
    assert_eq!(rig.prompts(Role::Worker).len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_engine_inside_a_workspace_approves_nothing() {
    let mut rig = Rig::new(|ask| ask.own_file());
    let run = carry_out(
        &rig.engine(),
        from_plan(plan_of(&["a"])),
        RunOptions::default(),
    )
    .await;
    let decision = rig.engine().decision(&run.id, None, None).unwrap();
    let project = rig.project.dir.clone();
    rig.project.sandbox.set("COHORT_PROJECT", project);
    assert!(matches!(
        rig.engine()
            .approve(&run.id, &decision, Approver::Terminal)
            .await,
        Err(EngineError::InsideWorkspace)
    ));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_later_landing_does_not_bring_back_work_that_the_user_took_out() {
    let rig = Rig::new(|ask| match (ask.task, ask.attempt) {
        ("b", 1) => Turn::new(),
        _ => ask.own_file(),
    });
    rig.set(json!({"worker": {"maxRepairs": 0}}));
    let (run, engine) = (rig.run(plan_of(&["a", "b"])).await, rig.engine());
    let landing = engine.decision(&run.id, None, None).unwrap();
    engine
        .approve(&run.id, &landing, Approver::Script)
        .await
        .unwrap();
    rig.project.git(&["reset", "--hard", "HEAD~"]);

    engine.retry(&run.id, &[]).await.unwrap();
    let run = supervise(&engine, &run.id).await;
    assert!(run.state.reason().unwrap().contains("git cherry-pick"));
    assert_eq!(rig.project.read("a.txt"), None);
}
