//! Which agent and model do the work, with the real OpenCode and a scripted model.

use std::{fs, os::unix::fs::PermissionsExt};

use cohort_testkit::{Response, Sandbox, ScriptedModel, tool};
use serde_json::json;

use super::host::*;

#[test]
fn a_generated_specialist_reaches_its_worker_and_not_the_branch() {
    let model = ScriptedModel::steps([Response::write("a.txt", "a")]);
    let project = opencode_project(&model);
    let mut host = project.mcp();
    host.call(
        "specialist",
        json!({
            "action": "generate", "agentId": "indexer", "role": "Indexer", "description": "Indexes",
            "systemPrompt": "You think only of B-trees.", "model": "mock/cheap",
        }),
    );

    let spawned = host.call(
        "spawn_worker",
        json!({"taskId": "a", "prompt": "Write a.txt", "agentId": "indexer"}),
    );

    let worker = &spawned["workerId"];
    assert_eq!(host.await_worker(worker)["state"], "completed");
    let request = &model.requests()[0];
    assert!(request.system.contains("You think only of B-trees."));
    assert_eq!(request.model, "cheap");
    let collected = host.call("collect_worker", json!({"workerId": worker}));
    assert_eq!(collected["filesChanged"], json!(["a.txt"]));
}

#[test]
fn a_model_with_no_price_is_not_free_and_one_that_is_added_later_is_found() {
    let model = ScriptedModel::steps([]);
    let project = opencode_project(&model);
    project.configure("models", json!({"routing": {"default": "auto:free"}}));
    let offer = |models| {
        let options = json!({"baseURL": model.openai_url(), "apiKey": Sandbox::API_KEY});
        let provider =
            json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": models});
        project
            .sandbox
            .configure_opencode(json!({"provider": {"mock": provider}}));
    };
    let models = json!({"m": {"cost": {"input": 3, "output": 15}}, "unpriced": {"release_date": "2030-01-01"}});
    offer(models.clone());
    let mut host = project.mcp();
    let a = writer("a");
    host.submit(&[&a]);
    host.next_batch();

    let refusal = host.refused("spawn_worker", spawning(&a));
    assert_names(&refusal["error"], &["no free model"]);
    assert!(model.requests().is_empty());
    assert_eq!(each(&host.next_batch()["tasks"], "id"), ["a"]);

    offer(with(
        models,
        json!({"free": {"cost": {"input": 0, "output": 0}}}),
    ));
    host.work(&a);
    assert_eq!(model.requests()[0].model, "free");
}

#[test]
fn the_configured_opencode_is_used_and_a_failed_look_up_is_tried_again() {
    let model = ScriptedModel::steps([]);
    let project = opencode_project(&model);
    let wrapper = project.shared("opencode");
    let script = format!(
        "#!/bin/sh\n[ -e \"$SHARED/mended\" ] || {{ echo out of order >&2; exit 1; }}\nexec '{}' \"$@\"\n",
        tool("opencode").display()
    );
    fs::write(&wrapper, script).unwrap();
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
    project
        .configure("providers", json!({"opencode_binary_path": wrapper}))
        .configure("models", json!({"routing": {"default": "auto:free"}}))
        .configure("orchestrator", json!({"worker": {"infraRetryMax": 0}}));
    let mut host = project.mcp();

    let refusal = host.refused("spawn_worker", spawning(&writer("a")));
    assert_names(&refusal["error"], &["out of order"]);

    project.signal("mended");
    host.work(&writer("a"));
    assert_eq!(model.requests()[0].model, "free");
}
