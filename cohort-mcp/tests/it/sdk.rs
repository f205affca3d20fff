//! The official TypeScript client, which checks each result against the tool's output schema.

use cohort_testkit::{Ran, Response, Sandbox, ScriptedModel, tool, tools_dir};
use serde_json::json;

use crate::support::project_in;

#[test]
fn the_typescript_client_drives_every_tool_with_real_opencode() {
    let model = ScriptedModel::start(|request| {
        let name = ["first", "second", "third"]
            .into_iter()
            .find(|name| request.mentions(&format!("Write {name}.txt")));
        name.map_or_else(Response::hang, |name| {
            request.play([Response::write(format!("{name}.txt"), "hello\n")])
        })
    });
    let project = project_in(Sandbox::new(&model));
    project
        .suite("quick", "test -f README.md")
        .suite("full", "test -f README.md");
    project
        .configure("orchestrator", json!({"review": {"default": []}}))
        .commit("Set up");

    let mut node = project.command(tool("node"));
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/sdk.cjs"))
        .arg(env!("CARGO_BIN_EXE_cohort-mcp"));
    let ran = Ran::of(node.env("NODE_PATH", tools_dir().join("node_modules"))).expect(0);

    assert_eq!(ran.json(), json!({"uncalled": [], "questions": 5}));
    assert_eq!(
        project.git(&["ls-files", "*.txt"]),
        "first.txt\nsecond.txt\nthird.txt"
    );
}
