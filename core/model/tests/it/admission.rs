//! Which tasks may start.

use cohort_model::{Admission, Budget, Claims, Mode, PathSet, RunMove, Spend};
use proptest::prelude::*;

use crate::support::{run, seeded, task};

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_two_admitted_tasks_can_change_one_file(
        patterns in prop::collection::vec("(src|lib)(/(a|b|\\*))?(/\\*\\*)?", 1..8),
        is_manual: bool,
    ) {
        let run = run(if is_manual { Mode::Manual } else { Mode::Automatic });
        let (mut claims, mut admitted) = (Claims::default(), Vec::new());
        for (number, pattern) in patterns.into_iter().enumerate() {
            let mut task = task(&number.to_string());
            task.card.file_ownership = vec![pattern];
            let (budget, owned) = (Budget::default(), PathSet::new(&task.card.file_ownership).unwrap());
            let admission = Admission { run: &run, task: &task, worker: None, unmet: &[], has_dependents: false, claims: &claims, budget };
            let is_free = !admitted.iter().any(|other| owned.overlaps(other));
            prop_assert_eq!(admission.check().is_ok(), is_free);
            if is_free {
                claims.add(task.card.id, &task.card.file_ownership, false);
                admitted.push(owned);
            }
        }
    }

    #[test]
    fn a_task_starts_only_in_a_running_run_after_its_dependencies_and_within_the_cap(
        is_paused: bool,
        has_unmet: bool,
        reservations in 30..50_u32,
    ) {
        let (mut run, task, unmet) = (run(Mode::Manual), task("a"), ["b".parse().unwrap()]);
        is_paused.then(|| run.apply(RunMove::Pause));
        let admission = Admission {
            run: &run,
            task: &task,
            worker: None,
            unmet: &unmet[..usize::from(has_unmet)],
            has_dependents: false,
            claims: &Claims::default(),
            budget: Budget::new(&Spend::default(), reservations, &run.caps),
        };
        // The default cap of $20 has room for 40 reservations.
        prop_assert_eq!(admission.check().is_ok(), !is_paused && !has_unmet && reservations < 40);
    }
}
