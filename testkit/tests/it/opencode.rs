//! The scripted model and the sandbox, against the real OpenCode.

use std::fs;

use cohort_testkit::{Ran, Response, Sandbox, ScriptedModel, tool};

#[test]
fn opencode_plays_a_script() {
    let model = ScriptedModel::start(|request| match request.mentions("Look around") {
        true => Response::say("Nothing to see."),
        false => request.play([
            Response::write("a.txt", "written"),
            Response::shell("cat a.txt").and(Response::sub_agent("Look around")),
            Response::say("All done."),
        ]),
    });
    let sandbox = Sandbox::new(&model);
    let ran = Ran::of(sandbox.command(tool("opencode")).args(["run", "Begin"]));

    assert!(ran.stdout.contains("All done."), "{ran:?}");
    assert_eq!(
        fs::read_to_string(sandbox.root().join("a.txt")).unwrap(),
        "written"
    );
    let requests = model.requests();
    assert_eq!(
        Vec::from_iter(requests.iter().map(|it| it.step)),
        [0, 1, 0, 2]
    );
    let last = &requests[3];
    assert_eq!(last.tool_results[1], "written");
    assert!(last.tool_results[2].contains("Nothing to see."));
    assert_eq!(last.api_key.as_deref(), Some(Sandbox::API_KEY));
    assert_ne!(last.session, requests[2].session);
}
