//! An engine on a scratch project.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use cohort_engine::{
    Clock, Decision, Engine, Event, EventFilter, Gate, Page, Parts, Proposal, Request, Run, RunId,
    RunOptions, Source,
};
use cohort_testkit::{Project, Sandbox, in_time};
use cohort_worker::{Backend, Prompt, Role, ScriptedBackend, Session, Turn, async_trait};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

pub(crate) const YES: RunOptions = RunOptions {
    yes: true,
    no_land: false,
};
pub(crate) const PASS: &str = r#"{"verdict": "pass"}"#;

pub(crate) fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(20_270_102),
        failure_persistence: None,
        ..Config::default()
    }
}

/// What a script is asked to do.
pub(crate) struct Ask<'a> {
    pub(crate) role: Role,
    pub(crate) task: &'a str,
    pub(crate) agent: &'a str,
    pub(crate) attempt: u32,
    pub(crate) prompt: &'a Prompt,
    pub(crate) session: &'a Session,
}

impl Ask<'_> {
    /// A turn that writes `<task>.txt`.
    pub(crate) fn own_file(&self) -> Turn {
        Turn::new().write(
            format!("{}.txt", self.task),
            format!("attempt {}\n", self.attempt),
        )
    }
}

/// Notes each backoff instead of waiting it out.
#[derive(Default)]
pub(crate) struct TestClock {
    pub(crate) sleeps: Mutex<Vec<Duration>>,
    /// The time that it always tells, in place of the system's.
    pub(crate) stopped_at: Option<u64>,
}

#[async_trait]
impl Clock for TestClock {
    fn now_ms(&self) -> u64 {
        let now = || jiff::Timestamp::now().as_millisecond().unsigned_abs();
        self.stopped_at.unwrap_or_else(now)
    }

    async fn sleep(&self, duration: Duration) {
        self.sleeps.lock().unwrap().push(duration);
    }
}

pub(crate) struct Rig {
    pub(crate) project: Project,
    pub(crate) backend: Arc<ScriptedBackend>,
    pub(crate) clock: Arc<TestClock>,
}

impl Rig {
    /// The suite `full` fails on a file named `bad`. There is no default reviewer and no replanning.
    pub(crate) fn new(script: impl Fn(&Ask) -> Turn + Send + Sync + 'static) -> Self {
        let backend = ScriptedBackend::new(move |session, prompt| {
            let var = |name: &str| prompt.env[name].as_str();
            let attempt = var("COHORT_ATTEMPT").parse().unwrap();
            script(&Ask {
                role: session.spec.role,
                task: var("COHORT_TASK_ID"),
                agent: var("COHORT_AGENT_ID"),
                attempt,
                prompt,
                session,
            })
        });
        let rig = Self {
            project: Project::new(Sandbox::without_provider(), ""),
            backend: Arc::new(backend),
            clock: Arc::default(),
        };
        rig.project.suite("full", "test ! -e bad");
        rig.set(json!({"review": {"default": []}, "replan": {"maxIterations": 0}}));
        rig
    }

    pub(crate) fn set(&self, orchestrator: Value) {
        self.project.configure("orchestrator", orchestrator);
    }

    pub(crate) fn parts(&self) -> Parts {
        let backend: Arc<dyn Backend> = self.backend.clone();
        let parts = Parts::new(
            &self.project.dir,
            self.project.sandbox.env(),
            Arc::new(move |_, _| Some(backend.clone())),
        );
        Parts {
            clock: Some(self.clock.clone()),
            ..parts
        }
    }

    pub(crate) fn engine(&self) -> Engine {
        Engine::open(self.parts()).unwrap()
    }

    /// Runs a plan with both gates approved in advance.
    pub(crate) async fn run(&self, plan: Value) -> Run {
        carry_out(&self.engine(), from_plan(plan), YES).await
    }

    pub(crate) async fn resume(&self, run: &RunId) -> Run {
        let engine = self.engine();
        engine.resume(run, RunOptions::default()).await.unwrap();
        supervise(&engine, run).await
    }

    /// Each task as `id:status:attempts`.
    pub(crate) fn board(&self) -> String {
        let tasks = self.engine().status(None, Page::ALL).unwrap().tasks;
        tasks
            .iter()
            .map(|task| format!("{}:{}:{}", task.id, task.status, task.attempts))
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub(crate) fn reason(&self, run: &Run, task: &str) -> String {
        self.engine()
            .task(&run.id, &task.parse().unwrap())
            .unwrap()
            .reason()
            .unwrap_or_default()
            .to_owned()
    }

    /// The commands that the run's plan is shown with.
    pub(crate) async fn commands(&self, run: &Run) -> Vec<(String, String)> {
        let (gate, subject, task_id) = (Gate::Plan, String::new(), None);
        match self
            .engine()
            .proposal(
                run,
                &Decision {
                    gate,
                    subject,
                    task_id,
                },
            )
            .await
        {
            Ok(Proposal::Plan { commands, .. }) => commands,
            other => panic!("{other:?}"),
        }
    }

    pub(crate) fn events(&self, run: &Run) -> Vec<Event> {
        self.engine()
            .events(&run.id, &EventFilter::Steps, Some(0), u32::MAX)
            .unwrap()
            .into_iter()
            .map(|entry| entry.event)
            .collect()
    }

    /// The prompts that agents in `role` got, oldest first.
    pub(crate) fn prompts(&self, role: Role) -> Vec<String> {
        self.backend
            .prompts()
            .into_iter()
            .filter(|(session, _)| session.spec.role == role)
            .map(|(_, prompt)| prompt.text)
            .collect()
    }
}

pub(crate) fn from_plan(plan: Value) -> Source {
    Source::Plan(serde_json::from_value(plan).unwrap())
}

pub(crate) async fn carry_out(engine: &Engine, source: Source, options: RunOptions) -> Run {
    let run = engine
        .start(Request {
            options,
            ..Request::new(source)
        })
        .await
        .unwrap();
    supervise(engine, &run.id).await
}

/// Carries a run on until it ends or waits.
pub(crate) async fn supervise(engine: &Engine, run: &RunId) -> Run {
    in_time("the run", engine.supervise(run)).await.unwrap()
}

pub(crate) fn card(id: &str, depends_on: &[&str]) -> Value {
    json!({"id": id, "prompt": format!("Do {id}."), "dependsOn": depends_on})
}

/// A plan of tasks that do not depend on each other.
pub(crate) fn plan_of(ids: &[&str]) -> Value {
    json!({"tasks": ids.iter().map(|id| card(id, &[])).collect::<Vec<_>>()})
}
