//! One ledger, two caps, and failures that are not the work's.

use std::{
    sync::atomic::{AtomicU32, Ordering},
    time::{Duration, SystemTime},
};

use cohort_engine::{Page, RunState};
use cohort_worker::{BackendError, Breakdown, Event, Role, Turn, Usage};
use serde_json::json;

use crate::support::{PASS, Rig, card, plan_of};

fn chain() -> serde_json::Value {
    json!({"tasks": [card("a", &[]), card("b", &["a"]), card("c", &["b"])]})
}

#[tokio::test(flavor = "multi_thread")]
async fn the_hard_cap_parks_the_run_checks_finished_work_and_resumes_with_the_rest() {
    let rig = Rig::new(|ask| ask.own_file().cost(1.5));
    rig.set(json!({"budget": {"hardCapUsd": 2}}));
    let run = rig.run(chain()).await;
    assert!(
        run.state.reason().unwrap().contains("budget.hardCapUsd"),
        "{:?}",
        run.state
    );
    assert_eq!(rig.board(), "a:done:1 b:done:1 c:pending:0");
    assert_eq!(rig.resume(&run.id).await.state.name(), "parked");

    rig.set(json!({"budget": {"hardCapUsd": 9}}));
    assert_eq!(rig.resume(&run.id).await.state, RunState::Landed);
    assert_eq!(rig.prompts(Role::Worker).len(), 3);
    assert_eq!(rig.engine().spend(&run.id).unwrap().to_string(), "$4.50");
}

#[tokio::test(flavor = "multi_thread")]
async fn work_with_no_price_is_unknown_and_stopped_by_tokens() {
    let rig = Rig::new(|ask| {
        ask.own_file()
            .usage(Usage {
                input_tokens: 900,
                output_tokens: 200,
                cost_usd: None,
            })
            .hang()
    });
    rig.set(json!({"budget": {"maxTokens": 1000}}));
    let run = rig.run(plan_of(&["a"])).await;
    assert!(run.state.reason().unwrap().contains("budget.maxTokens"));
    assert_eq!(rig.engine().status(None, Page::ALL).unwrap().cost_usd, None);
}

#[tokio::test(flavor = "multi_thread")]
async fn past_the_soft_cap_turns_use_the_small_model_and_reviewers_count_too() {
    let rig = Rig::new(|ask| match ask.role {
        Role::Worker => ask.own_file().usage(Usage {
            input_tokens: 1_000_000,
            output_tokens: 0,
            cost_usd: None,
        }),
        _ => Turn::new().cost(0.25).reply(PASS),
    });
    rig.set(json!({"budget": {"softCapUsd": 3.1}, "review": {"default": ["style"]}}));
    rig.project.configure(
        "models",
        json!({"routing": {"default": "p/large"}, "small_model": "p/small"}),
    );
    let models = json!({"large": {"cost": {"input": 3, "output": 9}}, "small": {"cost": {"input": 1, "output": 2}}});
    rig.project.configure(
        "providers",
        json!({"providers": {"p": {"apiKeyEnv": "P_KEY", "models": models}}}),
    );
    let run = rig.run(chain()).await;
    let used: Vec<_> = rig
        .backend
        .prompts()
        .into_iter()
        .map(|(_, prompt)| prompt.model.unwrap())
        .collect();
    assert_eq!(
        used,
        [
            "p/large", "p/large", "p/small", "p/small", "p/small", "p/small"
        ]
    );
    assert_eq!(rig.engine().spend(&run.id).unwrap().to_string(), "$5.75");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_quota_parks_and_an_outage_retries_at_no_cost_in_attempts() {
    let calls = AtomicU32::new(0);
    let rig = Rig::new(move |ask| match calls.fetch_add(1, Ordering::SeqCst) {
        0 => Turn::new().fail(BackendError::Quota("try tomorrow".into())),
        1 => Turn::new().fail(BackendError::Infrastructure("connection reset".into())),
        _ => ask.own_file(),
    });
    let run = rig.run(plan_of(&["a"])).await;
    assert!(run.state.reason().unwrap().contains("try tomorrow"));
    assert_eq!(rig.resume(&run.id).await.state, RunState::Landed);
    assert_eq!(rig.project.read("a.txt").unwrap(), "attempt 1\n");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_program_that_keeps_dying_fails_the_task_with_no_repair_and_no_replan() {
    let rig =
        Rig::new(|_| Turn::new().fail(BackendError::Infrastructure("connection reset".into())));
    rig.set(json!({"worker": {"infraRetryMax": 0}, "replan": {"maxIterations": 2}}));
    let run = rig.run(plan_of(&["a"])).await;
    assert_eq!(
        (rig.board().as_str(), rig.reason(&run, "a").as_str()),
        ("a:failed:0", "connection reset")
    );
    assert_eq!(rig.backend.prompts().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn retries_back_off_and_stop_at_their_limit() {
    let rig =
        Rig::new(|_| Turn::new().fail(BackendError::Infrastructure("connection reset".into())));
    rig.set(json!({"worker": {"infraRetryMax": 4}}));
    rig.run(plan_of(&["a"])).await;
    assert_eq!(rig.board(), "a:failed:0");
    assert_eq!(rig.backend.prompts().len(), 5);
    let sleeps = rig.clock.sleeps.lock().unwrap();
    assert_eq!(*sleeps, [2, 8, 30, 30].map(Duration::from_secs));
}

fn limited(seconds: u64) -> BackendError {
    let (cause, until) = (
        "slow down".into(),
        SystemTime::now() + Duration::from_secs(seconds),
    );
    BackendError::Limited { cause, until }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_accounts_trouble_parks_the_run_with_its_fix_and_costs_no_attempt() {
    let (cause, fix) = ("logged out".into(), "Log in.".into());
    for (trouble, fix, resets) in [
        (
            BackendError::Outage("down".into()),
            "Check the network",
            false,
        ),
        (BackendError::Quota("none left".into()), "Add credit", false),
        (BackendError::Unusable { cause, fix }, "Log in.", false),
        (limited(3600), "resets at", true),
    ] {
        let calls = AtomicU32::new(0);
        let rig = Rig::new(
            move |ask| match (calls.fetch_add(1, Ordering::SeqCst), ask.role) {
                (0 | 2, _) => Turn::new().fail(trouble.clone()),
                (_, Role::Worker) => ask.own_file(),
                _ => Turn::new().reply(PASS),
            },
        );
        rig.set(json!({"worker": {"infraRetryMax": 0}, "review": {"default": ["style"]}}));
        let at_work = rig.run(plan_of(&["a"])).await;
        let in_review = rig.resume(&at_work.id).await;
        for run in [&at_work, &in_review] {
            assert!(
                matches!(&run.state, RunState::Parked(why) if why.contains(fix)),
                "{:?}",
                run.state
            );
            assert_eq!(run.resets_at.is_some(), resets);
        }
        let run = rig.resume(&at_work.id).await;
        assert_eq!((run.state, run.resets_at), (RunState::Landed, None));
        assert_eq!(rig.board(), "a:done:1");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_passing_rate_limit_is_waited_out_and_uses_no_retry() {
    let calls = AtomicU32::new(0);
    let rig = Rig::new(move |ask| match calls.fetch_add(1, Ordering::SeqCst) {
        0 => Turn::new().fail(limited(0)),
        _ => ask.own_file(),
    });
    rig.set(json!({"worker": {"infraRetryMax": 0}}));
    assert_eq!(rig.run(plan_of(&["a"])).await.state, RunState::Landed);
    assert_eq!(rig.board(), "a:done:1");
}

#[tokio::test(flavor = "multi_thread")]
async fn cached_tokens_have_their_own_price_and_a_reported_cost_replaces_an_estimate() {
    let breakdown = |cache_read_tokens, estimated_usd| {
        Event::Breakdown(Breakdown {
            cache_read_tokens,
            estimated_usd,
            ..Breakdown::default()
        })
    };
    let rig = Rig::new(move |ask| match ask.task {
        "a" => ask.own_file().emit(breakdown(900_000, 0.0)).usage(Usage {
            input_tokens: 1_000_000,
            ..Usage::default()
        }),
        "b" => ask
            .own_file()
            .emit(breakdown(0, 3.0))
            .emit(breakdown(0, 0.0))
            .cost(1.0),
        _ => Turn::new().emit(breakdown(0, 30.0)).hang(),
    });
    let models = json!({"m": {"cost": {"input": 2, "output": 9}}});
    rig.project
        .configure("models", json!({"routing": {"default": "p/m"}}))
        .configure(
            "providers",
            json!({"providers": {"p": {"apiKeyEnv": "P_KEY", "models": models}}}),
        );
    let run = rig.run(chain()).await;
    assert!(
        run.state.reason().unwrap().contains("$31.38 of $20.00"),
        "{:?}",
        run.state
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rate_limit_that_never_lifts_parks_the_run_as_an_outage() {
    let rig = Rig::new(|_| Turn::new().fail(limited(0)));
    let run = rig.run(plan_of(&["a"])).await;
    assert_eq!((run.state.name(), run.resets_at), ("parked", None));
    assert_eq!(rig.backend.prompts().len(), 13);
}
