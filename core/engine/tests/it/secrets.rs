//! Keys stay out of what lands, and ordinary words stay in.

use cohort_engine::RunState;
use cohort_worker::{Role, Turn};
use serde_json::json;

use crate::support::Rig;

const KEY: &str = "tok-4f9a1c77e2b04d58";

#[tokio::test(flavor = "multi_thread")]
async fn a_change_that_holds_a_key_goes_back_without_repeating_it() {
    let mut rig = Rig::new(|ask| {
        Turn::new().write(
            "settings.txt",
            if ask.attempt == 1 { KEY } else { "postgres" },
        )
    });
    rig.project.sandbox.set("DEPLOY_TOKEN", KEY);
    rig.project.sandbox.set("POSTGRES_PASSWORD", "postgres");
    let run = rig
        .run(json!({"tasks": [{"id": "a", "prompt": format!("Set up postgres with {KEY}.")}]}))
        .await;
    assert_eq!(run.state, RunState::Landed);
    assert!(!rig.project.git(&["log", "--patch", "main"]).contains(KEY));
    let prompts = rig.prompts(Role::Worker);
    assert!(
        prompts[0].contains("Set up postgres with ${DEPLOY_TOKEN}."),
        "{}",
        prompts[0]
    );
    assert!(
        prompts[1].contains("the secret value of ${DEPLOY_TOKEN}"),
        "{}",
        prompts[1]
    );
}
