//! Whatever is said, fails or is killed, the commands that `status` suggests lead to a landing.

use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{RngSeed, TestRunner},
};

use super::*;

/// A note that makes any agent here finish well.
const MEND: &str = "$ rm -f bad; echo $COHORT_ATTEMPT >> $COHORT_TASK_ID.txt; echo Mended";

#[derive(Clone, Copy, Debug)]
enum Habit {
    Works,
    Breaks,
    Asks,
    Idles,
}

#[derive(Clone, Copy, Debug)]
enum Act {
    Tell(usize),
    Drop(usize),
    Add(usize),
    Retry,
    Commit,
    /// Supervises until the run is at rest.
    Rest,
    /// Starts a supervisor, which the next acts meet at work, after this many more events.
    Start(usize),
    Kill,
}

fn card(at: usize, habit: Habit, after: Option<usize>) -> Value {
    let script = match habit {
        Habit::Works => format!("touch t{at}.txt"),
        Habit::Breaks => format!("touch t{at}.txt bad"),
        Habit::Asks => {
            format!(r#"touch t{at}.txt; echo '{{"status": "question", "note": "Why?"}}'"#)
        }
        Habit::Idles => r#"echo '{"status": "no_change", "note": "It is there"}'"#.to_owned(),
    };
    let after = after.filter(|_| at > 0).map(|it| format!("t{}", it % at));
    step(
        &format!("t{at}"),
        &script,
        &Vec::from_iter(after.as_deref()),
    )
}

fn play(project: &Project, mut tasks: usize, acts: &[Act]) {
    let mut supervisor = None;
    let events = || project.show("logs --json").lines().count();
    for (number, act) in acts.iter().enumerate() {
        let task = |at: usize| format!("t{}", at % tasks);
        let ran = match *act {
            Act::Tell(at) => project.cohort(&["tell", "--task", &task(at), MEND]),
            Act::Drop(at) => project.cohort(&["drop", "--task", &task(at)]),
            Act::Add(at) => {
                let (id, prompt) = (format!("t{tasks}"), format!("Run:\n$ touch t{tasks}.txt"));
                let ran = project.cohort(&["add", "--id", &id, "--after", &task(at), &prompt]);
                tasks += usize::from(ran.code == 0);
                ran
            }
            Act::Retry => project.cohort(&["retry"]),
            Act::Rest => project.cohort(&["resume"]),
            Act::Commit => {
                project.sh(&format!(
                    "touch mine{number}; git add mine{number}; git commit -qm Mine"
                ));
                continue;
            }
            Act::Start(more) => {
                let (until, started) = (
                    events() + more,
                    supervisor.insert(project.start(&["resume"])),
                );
                cohort_testkit::wait_until("the run has gone on", || {
                    events() >= until || started.0.try_wait().unwrap().is_some()
                });
                continue;
            }
            Act::Kill => {
                supervisor = None;
                continue;
            }
        };
        assert!(
            ran.code != 101 && (ran.code != 1 || matches!(act, Act::Rest)),
            "{ran:?}"
        );
    }
}

/// Does what `status` suggests, each time taking the `choice`th of the commands that act.
fn follow_advice(project: &Project, mut choice: usize) -> Value {
    for _ in 0..60 {
        let (status, shown) = (project.status(), project.show("status"));
        if status["state"] == "landed" || status["state"] == "finished" {
            return status;
        }
        let commands = shown
            .lines()
            .filter_map(|line| line.trim().strip_prefix("cohort ")?.split("  #").next());
        let mut commands = Vec::from_iter(commands.map(|it| Vec::from_iter(it.split_whitespace())));
        // Landing a part, or retrying as it was, is a way on that leads nowhere new.
        let is_whole = status["counts"]["done"] == status["counts"]["total"];
        commands.retain(|words| match words[0] {
            "tell" | "drop" => words.contains(&"--task"),
            "approve" => is_whole || words.contains(&"--task"),
            verb => verb == "resume",
        });
        assert!(!commands.is_empty(), "there is no way on from:\n{shown}");
        let words = commands[choice % commands.len()].iter();
        let ran = project.cohort(&Vec::from_iter(
            words.map(|word| if *word == "\"TEXT\"" { MEND } else { word }),
        ));
        assert_ne!(ran.code, 2, "{ran:?} was suggested by:\n{shown}");
        choice = choice / 2 + 7;
    }
    panic!("the run does not come to an end:\n{}", project.show("logs"));
}

#[test]
fn every_run_can_be_landed_and_nothing_dropped_or_red_lands() {
    let habit = prop_oneof![3 => Just(Habit::Works), 1 => Just(Habit::Breaks), 1 => Just(Habit::Asks), 1 => Just(Habit::Idles)];
    let at = || 0..8_usize;
    let act = prop_oneof![
        at().prop_map(Act::Tell),
        at().prop_map(Act::Drop),
        at().prop_map(Act::Add),
        Just(Act::Retry),
        Just(Act::Commit),
        Just(Act::Rest),
        (1..30_usize).prop_map(Act::Start),
        (1..30_usize).prop_map(Act::Start),
        Just(Act::Kill),
    ];
    let mut runner = TestRunner::new(ProptestConfig {
        cases: if cfg!(feature = "full-tests") { 24 } else { 3 },
        max_shrink_iters: 0,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    });
    let inputs = (
        vec((habit, prop::option::of(at())), 2..6),
        vec(act, 3..10),
        any::<usize>(),
    );
    let outcome = runner.run(&inputs, |(habits, acts, choice)| {
        let project = steerable();
        let cards = habits
            .iter()
            .enumerate()
            .map(|(at, (habit, after))| card(at, *habit, *after));
        project
            .cohort(&["run", "--plan", &project.plan(plan(cards))])
            .expect(3);
        project.show("approve");
        play(&project, habits.len(), &acts);
        let status = follow_advice(&project, choice);
        let history = project.git(&["log", "--format=", "--name-only", "main"]);
        for (at, task) in status["tasks"].as_array().unwrap().iter().enumerate() {
            let file = format!("{}.txt", task["id"].as_str().unwrap());
            match task["status"].as_str().unwrap() {
                "dropped" => prop_assert!(!history.contains(&file), "{file} landed"),
                "done" if matches!(habits.get(at), Some((Habit::Idles, _))) => {}
                other => prop_assert!(other == "done" && project.read(&file).is_some(), "{status}"),
            }
        }
        prop_assert!(passes_in_a_fresh_clone(&project, "test ! -e bad"));
        Ok(())
    });
    outcome.unwrap();
}
