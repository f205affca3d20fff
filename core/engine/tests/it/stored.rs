//! State that an earlier or a later release wrote.

use cohort_engine::{EngineError, Page};
use rusqlite::Connection;

use crate::support::Rig;

/// A project whose state is made by `sql`.
fn with_state(sql: &str) -> Rig {
    let rig = Rig::new(|ask| ask.own_file());
    rig.project.write(".cohort/state/cohort.db", "");
    let database = Connection::open(rig.project.dir.join(".cohort/state/cohort.db"));
    database.unwrap().execute_batch(sql).unwrap();
    rig
}

/// The dump of a real run in the first format. It is never made again: a migration has to read it.
#[tokio::test]
async fn a_run_in_the_first_format_opens_whole() {
    let rig = with_state(include_str!("format-1.sql"));
    let engine = rig.engine();
    let status = engine.status(None, Page::ALL).unwrap();
    assert_eq!(rig.board(), "a:done:2 b:done:1 c:failed:4 d:blocked:0");
    assert_eq!((status.landed, status.cost_usd), (true, Some(1.75)));
    assert_eq!(
        engine
            .workers(&status.run_id, None, Page::ALL)
            .unwrap()
            .len(),
        4
    );
    assert_eq!(rig.commands(&engine.run(None).unwrap()).await.len(), 1);
    let report = cohort_report::Report::new(engine.records(None).unwrap()).markdown();
    for evidence in ["tests/limit", "style", "approved by a script"] {
        assert!(report.contains(evidence), "no {evidence} in {report}");
    }
}

#[test]
fn state_from_a_later_release_is_refused() {
    let rig = with_state("PRAGMA user_version = 1000");
    assert!(matches!(
        rig.engine().run(None),
        Err(EngineError::NewerState)
    ));
}
