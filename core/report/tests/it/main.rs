//! What the report says of hand-made records.

use cohort_checks::SuiteResult;
use cohort_config::{Config, Env};
use cohort_model::*;
use cohort_report::{Audience, Report, next, overview::Overview};
use cohort_worker::{Role, StateName, Usage};
use serde_json::json;

fn id<T: std::str::FromStr<Err: std::fmt::Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

fn commit(digit: &str) -> CommitId {
    id(&digit.repeat(40))
}

fn task(name: &str, state: TaskState) -> Task {
    let card = Card::new(id(name), "Do it.");
    Task {
        state,
        ..Task::new(card, 0)
    }
}

/// A run in `state` with one task done as commit `b`. Its events are a second apart.
fn records(state: RunState, events: Vec<(Option<&str>, Event)>) -> Records {
    let at = |digit| Commit {
        id: commit(digit),
        tree: id(&"f".repeat(40)),
    };
    let files =
        json!({"orchestrator": {}, "models": {}, "agents": {}, "memory": {}, "providers": {}});
    let defaults = Config::from_snapshot(&files, &Env::default()).unwrap();
    let (branch, config) = (Some("main".to_owned()), defaults.orchestrator);
    let mut run = Run::new(id("run-1"), Mode::Automatic, branch, at("a"), &config, 0);
    (run.state, run.tip, run.caps.hard_cap_usd) = (state, at("b"), 77.0);
    let counts = TaskCounts {
        total: 1,
        done: 1,
        ..TaskCounts::default()
    };
    let entry = |((task, event), seq): ((Option<&str>, _), u64)| Entry {
        seq,
        ts: seq * 1000,
        task_id: task.map(id),
        worker_id: task.map(id),
        event,
    };
    Records {
        status: Status::new(&run, counts, Spend::default(), false),
        run,
        budget: Budget::default(),
        plan: Plan::default(),
        tasks: vec![task("new", TaskState::Done(Some(commit("b"))))],
        workers: Vec::new(),
        test_changes: Default::default(),
        charges: Vec::new(),
        events: events.into_iter().zip(1..).map(entry).collect(),
        now: 0,
    }
}

fn landing_checks(digit: &str, passed: bool) -> (Option<&'static str>, Event) {
    let check = json!({"name": "full", "passed": passed, "exitCode": 0, "timedOut": false, "durationMs": 1, "outputExcerpt": "", "truncated": false});
    let failed = Vec::from_iter((!passed).then_some("full"));
    let suite = json!({"suiteName": "full", "passed": passed, "checks": [check], "failed": failed, "durationMs": 1});
    let result: SuiteResult = serde_json::from_value(suite).unwrap();
    (
        None,
        Event::Checks {
            phase: CheckPhase::Regression,
            commit: commit(digit),
            result,
            already_red: Vec::new(),
        },
    )
}

#[test]
fn final_checks_are_the_last_since_the_last_merge() {
    let markdown = |events| Report::new(records(RunState::Finished, events)).markdown();
    let after_main_moved = markdown(vec![landing_checks("b", true), landing_checks("c", false)]);
    assert!(after_main_moved.contains("⚠ Final checks on cccccccccc: full failed"));
    let merge = Event::Merge {
        merged: true,
        merge_sha: Some(commit("b")),
        conflict_files: Vec::new(),
        error: None,
    };
    let outdated = markdown(vec![landing_checks("c", true), (Some("new"), merge)]);
    assert!(!outdated.contains("Final checks"), "{outdated}");
}

#[test]
fn a_replaced_task_keeps_its_time_and_cost_and_is_not_counted() {
    let became = |status| {
        (
            Some("old"),
            Event::Task {
                status,
                reason: None,
            },
        )
    };
    let created = Event::State {
        from: None,
        to: StateName::Created,
        reason: None,
    };
    let events = vec![
        (Some("old"), created),
        became(TaskStatus::Failed),
        became(TaskStatus::Replaced),
        landing_checks("b", true),
    ];
    let mut records = records(RunState::Finished, events);
    records
        .tasks
        .push(task("old", TaskState::Replaced("too big".to_owned())));
    let usage = Usage {
        cost_usd: Some(1.5),
        ..Usage::default()
    };
    records.charges.push(Charge {
        breakdown: Default::default(),
        is_subscription: false,
        task: Some(id("old")),
        role: Role::Worker,
        backend: "script".to_owned(),
        model: None,
        usage,
    });
    let mut report = Report::new(records.clone());
    let markdown = report.markdown();
    for said in [
        "1 of 1 task done",
        "| `old` | replaced |  | 0 |  |  |  | $1.50 | 1.0 s |",
        "↻ old",
        "Spent: $1.50. Hard cap: \\$77.00.",
    ] {
        assert!(markdown.contains(said), "no {said} in {markdown}");
    }
    assert!(!markdown.contains("Not done"), "{markdown}");

    records.status.spend = records.charges.iter().sum();
    let overview = Overview {
        run: records.run,
        status: records.status,
        tier: Tier::Ok,
        tasks: Vec::new(),
        active: Vec::new(),
        replaced: report.tasks.split_off(1),
        supervisor_log: None,
        now: 0,
    };
    let lines = Vec::from_iter(overview.lines(true).into_iter().map(|line| line.text));
    for said in [
        "  Cost      $1.50 of $77.00",
        "  old  1s  cost $1.50  too big",
    ] {
        assert!(lines.iter().any(|line| line == said), "{lines:#?}");
    }
}

#[test]
fn every_state_but_cancelled_has_a_way_on() {
    use RunState::*;
    let why = String::new;
    for state in [
        Planning,
        Preflight,
        Rejected(why()),
        AwaitingPlanApproval,
        Running,
        Held,
        AwaitingLandingApproval,
        Paused,
        Parked(why()),
        Finished,
        Landed,
        Failed(why()),
        Cancelled,
    ] {
        let Records {
            mut run,
            mut status,
            ..
        } = records(state, Vec::new());
        run.plan_id = Some("plan".to_owned());
        status.decision = Decision::waiting(&run, &[], None, None).ok();
        assert_eq!(
            next::steps(&run, &status).is_empty(),
            run.state == Cancelled,
            "{:?}",
            run.state
        );
        assert_ne!(next::for_host(&run, &status), "");
    }
}

#[test]
fn people_are_told_commands_and_hosts_are_told_tools() {
    use Hint::*;
    for hint in [
        StartRun,
        ListTasks,
        ListWorkers,
        SeeStatus,
        Resume,
        FollowRun,
        Approve(Gate::Plan),
        ApproveInPerson(id("a")),
        FreeSpace,
        SubmitPlan,
        AwaitWorker,
    ] {
        let [terminal, page, host] = [Audience::Terminal, Audience::Page, Audience::Host]
            .map(|audience| audience.explain("no", Some(hint.clone())));
        assert!(
            terminal.contains("`cohort ") && !terminal.contains('_'),
            "{terminal}"
        );
        assert!(!page.contains('_') && host.contains('_'), "{page}\n{host}");
    }
}

#[test]
fn a_failed_merge_of_several_tasks_is_put_down_to_the_one_refused() {
    let (_, mut merge) = landing_checks("c", false);
    if let Event::Checks { phase, .. } = &mut merge {
        *phase = CheckPhase::Integration;
    }
    let Event::Checks { result, .. } = merge.clone() else {
        unreachable!()
    };
    let refused = Event::Merge {
        merged: false,
        merge_sha: None,
        conflict_files: Vec::new(),
        error: Some(Refusal::IntegrationChecks(result).to_string()),
    };
    let events = vec![(None, merge), (Some("late"), refused)];
    let mut records = records(RunState::Failed(String::new()), events);
    records
        .tasks
        .push(task("late", TaskState::Failed("red".to_owned())));
    let report = Report::new(records);
    assert_eq!(
        report.checks[0].occasion(),
        "Merge cccccccccc, traced to late"
    );
    let markdown = report.markdown();
    assert!(
        markdown.contains("| Merge cccccccccc, traced to late: full failed |"),
        "{markdown}"
    );
}

#[test]
fn time_in_which_the_run_stood_still_counts_nowhere() {
    let created = Event::State {
        from: None,
        to: StateName::Created,
        reason: None,
    };
    let done = Event::Task {
        status: TaskStatus::Done,
        reason: None,
    };
    let enter = |to| (None, Event::Run { to });
    let events = vec![
        (Some("new"), created),
        enter(RunState::Held),
        enter(RunState::Running),
        (Some("new"), done),
    ];
    let report = Report::new(records(RunState::Finished, events));
    let times = [
        &report.tasks[0].time,
        &report.time.spent,
        &report.time.on_critical_path,
    ];
    assert_eq!(times.map(|time| time.total()), [2000; 3]);
    assert_eq!(report.summary.duration_ms, 3000);
}

#[test]
fn a_long_reason_keeps_its_advice() {
    let reason = format!("{}.\nWiden its ownership.\n\noutput", "a.txt, ".repeat(500));
    let mut records = records(RunState::Failed(String::new()), Vec::new());
    records.tasks.push(task("wide", TaskState::Failed(reason)));
    assert!(
        Report::new(records)
            .markdown()
            .contains("Widen its ownership.\n")
    );
}
