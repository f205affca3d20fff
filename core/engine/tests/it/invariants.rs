//! What holds for any graph, any outcomes and any order.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex},
    time::Duration,
};

use cohort_checks::{Check, CheckError, CheckRunner, Execution, Place, ShellRunner};
use cohort_engine::{Engine, Event, EventFilter, Page, Parts, RunState, TaskStatus};
use cohort_worker::{Turn, async_trait};
use proptest::prelude::*;
use serde_json::json;

use crate::support::{Ask, Rig, YES, carry_out, from_plan, seeded};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Conduct {
    Good,
    FailsOnce,
    FailsAlways,
    Strays,
    DoesNothing,
    /// Passes alone, and fails beside another of its kind.
    Clashes,
    /// Rewrites a line that others rewrite too.
    Conflicts,
}

#[derive(Debug, Clone)]
struct Sketch {
    needs: Vec<usize>,
    folder: usize,
    conduct: Conduct,
    delay_ms: u64,
}

fn sketches() -> impl Strategy<Value = Vec<Sketch>> {
    use Conduct::*;
    let conduct = proptest::sample::select(vec![
        Good,
        Good,
        Good,
        FailsOnce,
        FailsAlways,
        Strays,
        DoesNothing,
        Clashes,
        Clashes,
        Conflicts,
        Conflicts,
    ]);
    let one = (
        proptest::collection::vec(0..12_usize, 0..3),
        0..5_usize,
        conduct,
        0..60_u64,
    );
    proptest::collection::vec(one, 2..8).prop_map(|all| {
        let sketch =
            |(index, (needs, folder, conduct, delay_ms)): (usize, (Vec<usize>, _, _, _))| Sketch {
                needs: needs.into_iter().filter(|needs| *needs < index).collect(),
                folder,
                conduct,
                delay_ms,
            };
        all.into_iter().enumerate().map(sketch).collect()
    })
}

fn act(sketches: &[Sketch], ask: &Ask) -> Turn {
    let sketch = &sketches[ask.task[1..].parse::<usize>().unwrap()];
    for needs in &sketch.needs {
        assert!(
            ask.session
                .spec
                .directory
                .join(format!("f{}/t{needs}", sketches[*needs].folder))
                .exists(),
            "a dependency's work is missing"
        );
    }
    let own = format!("f{}/{}", sketch.folder, ask.task);
    let turn = Turn::new().wait(tokio::time::sleep(Duration::from_millis(sketch.delay_ms)));
    match sketch.conduct {
        Conduct::Good => turn.write(own, "fine"),
        Conduct::FailsOnce => turn.write(own, if ask.attempt == 1 { "broken" } else { "fine" }),
        Conduct::FailsAlways => turn.write(own, "broken"),
        Conduct::Strays => turn.write(own, "fine").write("stray", "x"),
        Conduct::DoesNothing => turn,
        Conduct::Clashes => turn.write(own, "clash"),
        Conduct::Conflicts => turn.write(own, "fine").write("shared.lock", ask.task),
    }
}

/// Notes the commit of each workspace in which the integration suite passes.
#[derive(Default)]
struct Witness(Mutex<BTreeSet<String>>);

#[async_trait]
impl CheckRunner for Witness {
    async fn run(&self, check: &Check, place: &Place) -> Result<Execution, CheckError> {
        let execution = ShellRunner.run(check, place).await?;
        if check.name == "full" && matches!(execution.ending, cohort_checks::Ending::Exited(0)) {
            self.0
                .lock()
                .unwrap()
                .insert(execution.output.text().trim().to_owned());
        }
        Ok(execution)
    }
}

async fn check_run(sketches: Vec<Sketch>, seats: usize) {
    let script = sketches.clone();
    let rig = Rig::new(move |ask| act(&script, ask));
    rig.project
        .write("shared.lock", "base")
        .commit("Add a shared file");
    rig.project
        .suite("quick", "! grep -rqs broken f0 f1 f2 f3 f4");
    rig.project.suite(
        "full",
        "[ $(cat f*/* 2>/dev/null | grep -o clash | wc -l) -lt 2 ] && git add -A && git write-tree",
    );
    rig.set(json!({"worker": {"maxConcurrent": seats, "maxRepairs": 1, "sharedFiles": ["shared.lock"]}}));
    let tasks: Vec<_> = sketches.iter().enumerate().map(|(index, sketch)| {
        let needs: Vec<_> = sketch.needs.iter().map(|needs| format!("t{needs}")).collect();
        json!({"id": format!("t{index}"), "prompt": "Do it.", "dependsOn": needs, "fileOwnership": [format!("f{}", sketch.folder)]})
    }).collect();
    let witness = Arc::new(Witness::default());
    let engine = Engine::open(Parts {
        checks: Some(witness.clone()),
        ..rig.parts()
    })
    .unwrap();
    let before = rig.project.git(&["rev-parse", "main"]);

    let run = carry_out(&engine, from_plan(json!({"tasks": tasks})), YES).await;

    for tree in rig
        .project
        .git(&[
            "log",
            "--walk-reflogs",
            "--format=%T",
            &run.integration_branch(),
        ])
        .lines()
    {
        assert!(
            witness.0.lock().unwrap().contains(tree),
            "the branch pointed at {tree}, which never passed"
        );
    }
    let mut statuses = HashMap::new();
    for entry in engine
        .events(&run.id, &EventFilter::Steps, Some(0), u32::MAX)
        .unwrap()
    {
        let (Event::Task { status, .. }, Some(id)) = (entry.event, entry.task_id) else {
            continue;
        };
        let index: usize = id.as_str()[1..].parse().unwrap();
        if status == TaskStatus::Assigned {
            assert!(
                sketches[index]
                    .needs
                    .iter()
                    .all(|needs| statuses.get(needs) == Some(&TaskStatus::Done)),
                "{id} started early"
            );
            let mut live = statuses
                .iter()
                .filter(|(_, status)| matches!(status, TaskStatus::Assigned | TaskStatus::Running));
            assert!(
                live.all(
                    |(other, _): (&usize, _)| sketches[*other].folder != sketches[index].folder
                ),
                "{id} overlaps a live task"
            );
        }
        statuses.insert(index, status);
    }
    let tasks = engine.tasks(&run.id, None, Page::ALL).unwrap();
    for (sketch, task) in sketches.iter().zip(&tasks) {
        let allowed: &[_] = match sketch.conduct {
            _ if sketch
                .needs
                .iter()
                .any(|needs| tasks[*needs].status() != TaskStatus::Done) =>
            {
                &[TaskStatus::Blocked]
            }
            Conduct::Good | Conduct::FailsOnce => &[TaskStatus::Done],
            Conduct::FailsAlways | Conduct::Strays | Conduct::DoesNothing => &[TaskStatus::Failed],
            Conduct::Clashes | Conduct::Conflicts => &[TaskStatus::Done, TaskStatus::Failed],
        };
        assert!(allowed.contains(&task.status()), "{task:?}");
    }
    let done = tasks
        .iter()
        .filter(|task| task.status() == TaskStatus::Done)
        .count();
    assert_eq!(
        rig.project.git(&[
            "rev-list",
            "--count",
            &format!("{before}..{}", run.integration_branch())
        ]),
        done.to_string()
    );
    assert_eq!(
        run.state == RunState::Landed,
        done == tasks.len(),
        "{:?}",
        run.state
    );
    assert_eq!(
        rig.project.git(&["rev-parse", "main"]) == before,
        done < tasks.len()
    );
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 20, ..seeded(40) })]

    #[test]
    #[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
    fn the_branch_only_holds_what_passed_in_an_order_that_the_plan_allows(sketches in sketches(), seats in 1..5_usize) {
        tokio::runtime::Runtime::new().unwrap().block_on(check_run(sketches, seats));
    }
}
