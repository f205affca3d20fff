//! Records to start from.

use cohort_config::{Config, Orchestrator};
use cohort_model::{
    Admission, Budget, Card, Claims, Commit, Evidence, Mode, Piece, Run, RunMove, RunState,
    Submission, Task, Worker,
};
use proptest::test_runner::{self, RngSeed};
use serde_json::{Value, json};

pub(crate) fn seeded(cases: u32) -> test_runner::Config {
    test_runner::Config {
        cases,
        rng_seed: RngSeed::Fixed(20_270_102),
        failure_persistence: None,
        ..test_runner::Config::default()
    }
}

pub(crate) fn card(id: &str, depends_on: &[&str]) -> Value {
    json!({"id": id, "prompt": format!("Do {id}."), "dependsOn": depends_on})
}

pub(crate) fn commit(number: u8) -> Commit {
    let hex = format!("{number:040x}");
    Commit {
        id: hex.parse().unwrap(),
        tree: hex.parse().unwrap(),
    }
}

/// The defaults, with `orchestrator` laid over them.
pub(crate) fn config(orchestrator: Value) -> Orchestrator {
    let files = json!({"orchestrator": orchestrator, "models": {}, "agents": {}, "memory": {}, "providers": {}});
    Config::from_snapshot(&files, &Default::default())
        .unwrap()
        .orchestrator
}

/// A running run with the default config.
pub(crate) fn run(mode: Mode) -> Run {
    static DEFAULTS: std::sync::LazyLock<Orchestrator> =
        std::sync::LazyLock::new(|| config(json!({})));
    let mut run = Run::new("run".parse().unwrap(), mode, None, commit(0), &DEFAULTS, 0);
    run.apply(RunMove::Settle(RunState::Running)).unwrap();
    run
}

pub(crate) fn task(id: &str) -> Task {
    Task::new(Card::new(id.parse().unwrap(), "Do it."), 0)
}

/// A task, and the worker that it has just been given.
pub(crate) fn admitted(mode: Mode) -> (Task, Worker) {
    let (run, claims, mut task) = (run(mode), Claims::default(), task("a"));
    let admission = Admission {
        run: &run,
        task: &task,
        worker: None,
        unmet: &[],
        has_dependents: false,
        claims: &claims,
        budget: Budget::default(),
    };
    let worker = Worker::new("w".parse().unwrap(), &admission.check().unwrap(), 0);
    task.worker = Some(worker.id.clone());
    task.move_to(cohort_model::TaskState::Assigned).unwrap();
    (task, worker)
}

/// A worker's commit, with evidence that has no fault and with no reviewer to hear from.
pub(crate) fn flawless(task: &Task, worker: &Worker) -> Submission {
    let mut evidence = Evidence::new(worker.attempt.head().id.clone());
    for piece in [
        Piece::Scope(Ok(())),
        Piece::Checks(Ok(Vec::new())),
        Piece::Tests(Ok(None)),
        Piece::Proof(Ok(cohort_model::Proof::Untested)),
    ] {
        evidence.add(piece);
    }
    Submission {
        worker: worker.clone(),
        task: task.clone(),
        evidence: Some(evidence),
        verdicts: Vec::new(),
        reviewers: Vec::new(),
    }
}
