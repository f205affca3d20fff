//! Whatever tasks add, rename and delete, a tree that lands passes in a fresh clone.

use std::cell::Cell;

use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{RngSeed, TestRunner},
};

use super::*;

/// Builds by copying, and so leaves the output of files that are gone. Each `.use` loads a `.lib`.
const CHECK: &str = "mkdir -p out && cp src/* out && cd out && cat ../src/*.use | sh -e";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Edit {
    Rename,
    Delete,
    /// These two leave the module's user as it is, which breaks it.
    RenameCarelessly,
    DeleteCarelessly,
}

/// One chain of tasks for each module: one adds it, and the others edit it while it lasts.
fn plan(modules: &[Vec<Edit>]) -> (Value, bool) {
    let (mut tasks, mut is_careful) = (Vec::new(), true);
    for (module, edits) in modules.iter().enumerate() {
        let id = |version| format!("m{module}v{version}");
        let user = format!("src/m{module}.use");
        let load = |version| format!("echo '. ./{}.lib' > {user}", id(version));
        let add = format!("echo : {module} > src/{}.lib; {}", id(0), load(0));
        tasks.push(step(&id(0), &add, &[]));
        for (version, edit) in (1..).zip(edits) {
            let (old, new) = (id(version - 1), id(version));
            let rename = format!("mv src/{old}.lib src/{new}.lib");
            let script = match edit {
                Edit::Rename => format!("{rename}; {}", load(version)),
                Edit::Delete => format!("rm src/{old}.lib {user}; touch {new}.gone"),
                Edit::RenameCarelessly => rename,
                Edit::DeleteCarelessly => format!("rm src/{old}.lib"),
            };
            tasks.push(step(&new, &script, &[&old]));
            is_careful &= matches!(edit, Edit::Rename | Edit::Delete);
            if matches!(edit, Edit::Delete | Edit::DeleteCarelessly) {
                break;
            }
        }
    }
    (json!({"tasks": tasks}), is_careful)
}

#[test]
#[cfg_attr(not(feature = "full-tests"), ignore = "slow")]
fn every_landed_tree_passes_in_a_fresh_clone() {
    let edit = prop_oneof![
        3 => Just(Edit::Rename),
        2 => Just(Edit::Delete),
        1 => Just(Edit::RenameCarelessly),
        1 => Just(Edit::DeleteCarelessly),
    ];
    let mut runner = TestRunner::new(ProptestConfig {
        cases: 10,
        max_shrink_iters: 8,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    });
    let (sound, broken) = (Cell::new(0), Cell::new(0));
    let outcome = runner.run(&(vec(vec(edit, 1..3), 1..4), 1..4), |(modules, slots)| {
        let project = scripted(OBEDIENT, CHECK);
        project
            .set(json!({"worker": {"maxConcurrent": slots, "maxRepairs": 0}}))
            .write("src/first.use", ":\n")
            .write(".gitignore", "out\n")
            .commit("Add a build");
        let (plan, is_careful) = plan(&modules);
        let ran = project.run(plan);
        if is_careful {
            prop_assert_eq!(&ran.json()["landed"], true, "{:?}", ran);
        } else {
            // What was finished may land, if it is sound.
            project.cohort(&["approve"]);
        }
        prop_assert!(passes_in_a_fresh_clone(&project, CHECK));
        (if is_careful { &sound } else { &broken }).update(|count| count + 1);
        Ok(())
    });
    outcome.unwrap();
    assert!(sound.get() > 0 && broken.get() > 0);
}
