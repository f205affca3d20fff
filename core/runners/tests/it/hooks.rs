//! What holds for every runner.

use std::{collections::BTreeMap, fs, path::Path, thread};

use cohort_checks::TestResults;
use cohort_runners::{Recorder, install};

use crate::project::Project;

#[test]
fn a_check_with_no_runner_has_no_results_and_leaves_nothing() {
    let project = Project::new(&[]);
    let run = project.run("cargo --version >&2; printf %s \"$COHORT_RESULTS\"; exit 3");
    assert_eq!((run.ran.code, &run.results), (3, &TestResults::Absent));
    run.prints("cargo 1.").prints("cohort-results-");
    assert!(!Path::new(&run.ran.stdout).exists());
    assert_eq!(fs::read_dir(&project.root).unwrap().count(), 0);
}

#[test]
fn a_program_that_is_not_installed_gets_no_shim() {
    let project = Project::new(&[("bin/go", "")]);
    let (hooks, root) = (project.hooks(), &project.root);
    let path = root.join("bin").display().to_string();
    let recorder = Recorder::new(&hooks, root, root, None, None).unwrap();
    let env = recorder.env(&BTreeMap::from([("PATH".into(), path.clone())]));
    assert_eq!(env["PATH"], format!("{}/bin/go:{path}", hooks.display()));
}

#[test]
fn a_wrapper_that_takes_the_shim_for_the_real_program_does_not_loop() {
    let wrapper = "#!/bin/sh\nPATH=$(echo \"$PATH\" | sed 's|[^:]*/manager:||') cargo \"$@\"";
    let finder = "#!/bin/sh\nexec \"$(PATH=$(echo \"$PATH\" | sed 's|[^:]*/manager:||') \
                  command -v cargo)\" \"$@\"";
    for script in [wrapper, finder] {
        let mut project = Project::new(&[("manager/cargo", script)]);
        let path = format!("{}/manager:{}", project.root.display(), project.env["PATH"]);
        project.env.insert("PATH".into(), path);
        let run = project.run("chmod +x manager/cargo; cargo version");
        run.prints("cargo 1.");
    }
}

#[test]
fn installing_repairs_the_hooks_and_may_overlap() {
    let project = Project::new(&[]);
    fs::write(project.hooks().join("bin/cargo/cargo"), "exit 9").unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| install(&project.hooks()).unwrap());
        }
    });
    project.run("cargo version").prints("cargo 1.");
}

#[test]
fn a_damaged_record_is_unusable() {
    let start = "cd \"$COHORT_RESULTS\"; mkdir jest.1; echo jest.1 > index; cd jest.1; : > end";
    for (script, why) in [
        ("mkfifo tests", "not a regular file"),
        ("echo '{\"suite\":' > tests", "cannot be read"),
        (
            "dd if=/dev/null of=tests bs=1048576 seek=900",
            "a line of more than 16 MiB",
        ),
    ] {
        Project::new(&[])
            .run(&format!("{start}; {script}"))
            .is_unusable(why);
    }
}
