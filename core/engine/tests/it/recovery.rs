//! What is on record at the moments when a crash would cost the most.

use cohort_testkit::{Ran, eventually, search_path};
use cohort_worker::BackendError;

use crate::support::{Rig, plan_of};

/// Stops before an agent's work gets its ref, until the test lets it go on.
const SLOW_GIT: &str = r#"#!/bin/sh
case "$*" in *update-ref*refs/cohort/work/*)
    : >"$SHARED/saving"
    until [ -e "$SHARED/go" ] || [ ! -d "$SHARED" ]; do sleep 0.05; done
esac
PATH=${PATH#*:} exec git "$@"
"#;

#[tokio::test]
async fn a_failed_turn_is_recorded_before_its_files_are_saved() {
    let mut rig = Rig::new(|ask| match ask.attempt {
        1 => ask.own_file().fail(BackendError::Agent("gave up".into())),
        _ => ask.own_file(),
    });
    let install = r#"cd "$SHARED" && printf %s "$0" >git && chmod +x git"#;
    Ran::of(rig.project.command("sh").args(["-c", install, SLOW_GIT])).expect(0);
    let path = format!("{}:{}", rig.project.shared("").display(), search_path());
    rig.project.sandbox.set("PATH", path);

    let look = async {
        eventually("the save", || rig.project.shared("saving").exists()).await;
        let engine = rig.engine();
        let task = engine.task(&engine.run(None).unwrap().id, &"a".parse().unwrap());
        rig.project.signal("go");
        task.unwrap().attempts
    };
    let (_, recorded) = tokio::join!(rig.run(plan_of(&["a"])), look);
    assert_eq!((recorded, rig.board().as_str()), (1, "a:done:2"));
}
