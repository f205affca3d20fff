use serde_json::{Value, json};

use super::*;

#[tokio::test]
async fn a_missing_program_is_unusable() {
    let world = World::new(Sandbox::new);
    let backend = OpenCodeBackend::new(OpenCodeOptions {
        binary: "no-opencode".into(),
        ..OpenCodeOptions::default()
    });
    let error = backend.ensure_server(&world.host).await.unwrap_err();
    insta::assert_snapshot!(error, @"OpenCode was not found: cannot run `no-opencode`. Install it with `npm install -g opencode-ai`, or set opencode_binary_path in providers.yaml.");
}

#[tokio::test]
async fn servers_that_start_together_share_a_new_database() {
    let world = World::new(|_| Sandbox::without_provider());
    let plain = OpenCodeBackend::new(OpenCodeOptions::default());
    let (none, own) = tokio::join!(
        plain.default_model(&world.host),
        world.backend.default_model(&world.host)
    );
    assert!(
        matches!(&none, Err(BackendError::Unusable { cause, .. }) if cause == "OpenCode has no model set up"),
        "{none:?}"
    );
    assert_eq!(own.unwrap().unwrap(), "own/small");

    let late = json!({"provider": {"late": {"models": {"x": {}}}}});
    world.sandbox.configure_opencode(late);
    let mended = plain.default_model(&world.host).await;
    assert_eq!(mended.unwrap().unwrap(), "late/x");

    let project = world.workspace(&[(
        "opencode.json",
        r#"{"model": "local/x", "provider": {"local": {}},}"#,
    )]);
    let default = plain.with_project(project).default_model(&world.host).await;
    assert_eq!(default.unwrap().unwrap(), "local/x");
}

#[tokio::test]
async fn the_users_config_variables_still_apply() {
    let world = World::new(|model| {
        let mut sandbox = Sandbox::new(model);
        let content = r#"{"model": "mock/cheap", /* mine */ "enabled_providers": ["mock"],}"#;
        sandbox.set("OPENCODE_CONFIG_CONTENT", content);
        sandbox.write_home("custom/rules.txt", "My own \"rules\".");
        let file = json!({"model": "mock/free", "permission": {"webfetch": "deny"}, "agent": {"build": {"prompt": "{file:rules.txt} {env:LANG}"}}});
        let file = sandbox.write_home("custom/config.json", file);
        sandbox.set("OPENCODE_CONFIG", file);
        sandbox
    });
    let session = world.session().await;
    let request = world.probe(&session, None).await.unwrap();
    assert!(request.mentions("My own \"rules\". C.UTF-8") && !request.offers("webfetch"));
    assert_eq!(request.model, "cheap");
    world.probe(&session, Some("own/small")).await.unwrap();
}

pub(super) fn catalog_entry(id: &str, model: &ScriptedModel) -> (String, Value) {
    let limit = json!({"context": 100_000, "output": 1000});
    let models = json!({
        "gratis": {"id": "gratis", "name": "G", "limit": limit, "cost": {"input": 0, "output": 0}},
        "vague": {"id": "vague", "name": "V", "limit": limit},
    });
    let env = [format!("{}_KEY", id.to_uppercase())];
    let npm = "@ai-sdk/openai-compatible";
    let entry = json!({"id": id, "name": id, "env": env, "npm": npm, "api": model.openai_url(), "models": models});
    (id.into(), entry)
}

/// The providers in the catalog that the newest server was given.
fn kept_providers(world: &World) -> Vec<String> {
    let files = fs::read_dir(&world.host.scratch).unwrap().flatten();
    let files = files.filter_map(|it| fs::read(it.path().join("catalog.json")).ok());
    let catalog: Value = serde_json::from_slice(&files.max_by_key(Vec::len).unwrap()).unwrap();
    catalog.as_object().unwrap().keys().cloned().collect()
}

#[tokio::test]
async fn the_trimmed_catalog_keeps_every_provider_in_use() {
    let world = World::new(|model| {
        let mut sandbox = Sandbox::without_provider();
        let entries = ["keyed", "login", "project", "unused"].map(|id| catalog_entry(id, model));
        sandbox.write_home(".config/opencode/catalog.json", Value::from_iter(entries));
        sandbox.set("KEYED_KEY", "from-variable");
        let logins = json!({"login": {"type": "api", "key": "from-login"}});
        sandbox.write_home(".local/share/opencode/auth.json", logins);
        let state = json!({"recent": [{"providerID": "login", "modelID": "vague"}]});
        sandbox.write_home(".local/state/opencode/model.json", state);
        sandbox
    });
    let session = world.session().await;
    assert_eq!(kept_providers(&world), ["keyed", "login"]);
    let key = async |session, model| world.probe(session, model).await.unwrap().api_key.unwrap();
    assert_eq!(key(&session, Some("keyed/gratis")).await, "from-variable");
    assert_eq!(
        world.backend.usage(&session).await.unwrap().cost_usd,
        Some(0.0)
    );
    assert_eq!(key(&session, None).await, "from-login");
    assert_eq!(world.backend.usage(&session).await.unwrap().cost_usd, None);

    let config = r#"{"provider": {"project": {"options": {"apiKey": "from-project"}}}}"#;
    let session = world.open(world.spec(&[("opencode.json", config)])).await;
    assert_eq!(key(&session, Some("project/vague")).await, "from-project");
    assert_eq!(kept_providers(&world), ["keyed", "login", "project"]);
}

#[tokio::test]
async fn the_built_in_catalog_is_trimmed_too() {
    let mut world = World::new(Sandbox::new);
    let mut env = world.sandbox.env();
    env.retain(|name, _| name != "OPENCODE_MODELS_PATH" && !name.ends_with("_API_KEY"));
    world.host.launcher = Arc::new(SandboxLauncher::new(env, Confinement::default()));
    world.probe(&world.session().await, None).await.unwrap();
    assert_eq!(kept_providers(&world), ["opencode"]);
    let models = world.backend.models(&world.host).await.unwrap().unwrap();
    let house = models
        .iter()
        .find(|it| it.id.starts_with("opencode/"))
        .unwrap();
    assert_eq!(house.price.map(|price| price.input), Some(0.0));
}
