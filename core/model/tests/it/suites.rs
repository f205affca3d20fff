//! Which checks run at each step.

use cohort_model::{Card, Checks, Mode, Plan, Rules};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::{config, run, seeded, task};

fn commands(checks: &Checks) -> String {
    checks.iter().map(|check| &*check.spec.command).collect()
}

proptest! {
    #![proptest_config(seeded(60))]

    /// Each letter is a command. A check may need those before it, so none may be left out.
    #[test]
    fn every_suite_that_counts_runs_whole_and_in_order(suites in ["[a-c]{1,3}"; 4]) {
        let suite = |at: usize| {
            let checks = suites[at].chars().enumerate();
            Value::from_iter(checks.map(|(number, it)| json!({"name": format!("n{number}"), "command": it})))
        };
        let config = config(json!({"checks": {
            "suites": {"v": suite(0), "i": suite(1), "r": suite(2), "own": suite(3)},
            "usage": {"verify": "v", "integration": "i", "regression": "r"},
        }}));
        let (rules, run) = (Rules::new(&config, Plan::default()).unwrap(), run(Mode::Automatic));
        let card = Card { check_suites: vec!["own".to_owned()], ..task("a").card };
        for (checks, needed) in [
            (rules.for_preflight(), &[0, 1, 2][..]),
            (rules.for_verify(&run, &card, None), &[0, 3]),
            (rules.for_landing(&run, [&card, &card].into_iter()), &[1, 2, 3]),
        ] {
            let (ran, needed) = (commands(&checks), Vec::from_iter(needed.iter().map(|at| &suites[*at])));
            prop_assert!(needed.iter().all(|suite| ran.contains(*suite)), "{ran} for {needed:?}");
            let distinct = std::collections::BTreeSet::from_iter(needed);
            prop_assert!(ran.len() <= distinct.iter().map(|suite| suite.len()).sum());
        }
    }
}
