//! Which plans are taken.

use cohort_model::{Card, MAX_TASKS, Plan};
use proptest::prelude::*;
use serde_json::json;

use crate::support::{card, seeded};

fn graph(edges: impl IntoIterator<Item = Vec<usize>>) -> Plan {
    let id = |index: usize| format!("t{index}").parse().unwrap();
    let tasks = edges.into_iter().enumerate().map(|(index, needs)| Card {
        depends_on: needs.into_iter().map(id).collect(),
        ..Card::new(id(index), "Do it.")
    });
    Plan {
        tasks: tasks.collect(),
        ..Plan::default()
    }
}

#[test]
fn every_problem_is_named_at_once() {
    let plan: Plan = serde_json::from_value(json!({
        "tasks": [
            card("a", &["b"]), card("b", &["a"]), card("c", &["nobody"]), card("c", &[]),
            {"id": "d", "prompt": " ", "fileOwnership": ["../x"], "contractRefs": ["api"], "checkSuites": ["smoke"], "domain": "web"},
        ],
        "domains": [{"id": "core", "name": "Core"}],
        "contracts": [{"id": "db", "name": "Database", "description": "The tables."}],
        "suites": {"empty": []},
    })).unwrap();
    insta::assert_snapshot!(plan.validate(&Plan::default(), &["full"]).unwrap_err(), @r#"
    the plan is not valid:
    - dependsOn forms a cycle among a, b. Remove one of those dependencies
    - task c: dependsOn names the unknown task nobody. Add it or correct the id
    - task c: duplicate id. Give each task an id of its own
    - task d: prompt must say what to do, in at most 1 MiB
    - task d: fileOwnership: the pattern "../x" must be a path inside the project, such as src/api/**
    - task d: contractRefs names "api", which is undeclared. Correct it, or declare it under contracts
    - task d: checkSuites names "smoke", which is undeclared. Correct it, or declare it under suites
    - task d: domain names "web", which is undeclared. Correct it, or declare it under domains
    - suites.empty is empty. Give at least one check
    "#);
}

#[test]
fn a_long_chain_is_taken_and_a_plan_past_the_limit_is_not() {
    let chain =
        |length: usize| graph((0..length).map(|index| index.checked_sub(1).into_iter().collect()));
    chain(10_000).validate(&Plan::default(), &[]).unwrap();
    let refusal = chain(MAX_TASKS + 1)
        .validate(&Plan::default(), &[])
        .unwrap_err();
    assert!(refusal.to_string().contains("at most 50000 tasks"));
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn a_plan_is_valid_exactly_when_all_its_tasks_can_be_done(edges in proptest::collection::vec(proptest::collection::vec(0..9_usize, 0..3), 1..9)) {
        let mut done = vec![false; edges.len()];
        while let Some(next) = (0..edges.len()).find(|&task| !done[task] && edges[task].iter().all(|&needs| done.get(needs) == Some(&true))) {
            done[next] = true;
        }
        prop_assert_eq!(graph(edges).validate(&Plan::default(), &[]).is_ok(), done.iter().all(|done| *done));
    }
}
