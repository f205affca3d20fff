use std::time::Duration;

use cohort_worker::Account;
use serde_json::json;

use super::*;
use crate::observe::{McpServers, breakdowns};

#[tokio::test]
async fn a_login_outranks_a_token_that_is_meant_for_the_forge() {
    let world = World::new(|model| {
        let mut sandbox = Sandbox::without_provider();
        let mut entries = ["github-copilot", "login"].map(|id| setup::catalog_entry(id, model));
        entries[0].1["env"] = json!(["GITHUB_TOKEN"]);
        sandbox.write_home(
            ".config/opencode/catalog.json",
            serde_json::Value::from_iter(entries),
        );
        sandbox.set("GITHUB_TOKEN", "for-the-forge");
        let oauth = json!({"type": "oauth", "access": "a", "refresh": "r", "expires": 0});
        let logins = json!({"login": {"type": "api", "key": "from-login"}, "openai": oauth});
        sandbox.write_home(".local/share/opencode/auth.json", logins);
        sandbox
    });
    assert!(
        world
            .model_ids()
            .await
            .contains(&"github-copilot/vague".into())
    );
    let request = world.probe(&world.session().await, None).await.unwrap();
    assert_eq!(request.api_key.unwrap(), "from-login");
    for (model, account) in [
        (
            "login/vague",
            Account::metered("login API key (from `opencode auth login`)"),
        ),
        ("own/small", Account::metered("own API key (OWN_KEY)")),
        ("openai/any", Account::subscription("openai login")),
    ] {
        assert_eq!(
            world.backend.account(&world.host, Some(model)).await,
            Ok(Some(account))
        );
    }
}

#[tokio::test]
async fn a_token_that_cannot_be_refreshed_is_a_lapsed_login() {
    let world = World::new(|model| {
        let mut sandbox = Sandbox::new(model);
        // The built-in plugin fails in this way, but only against its vendor's own address.
        let plugin = r#"export const Lapsed = async () => ({ config: async config => {
            config.provider.mock.options.fetch = async () => { throw new Error("Token refresh failed: 401") };
        } });"#;
        sandbox.write_home(".config/opencode/plugin/lapsed.js", plugin);
        sandbox.remove("OPENCODE_PURE");
        sandbox
    });
    let error = world.probe(&world.session().await, None).await.unwrap_err();
    insta::assert_snapshot!(error, @"OpenCode is not logged in: Token refresh failed: 401. Check the provider's key, or run `opencode auth login`.");
}

#[tokio::test]
async fn a_silent_provider_is_an_outage_and_a_slow_tool_is_not() {
    let mut world = World::new(Sandbox::new);
    // A busy machine can take longer than a short limit to reach the tool.
    for seconds in [5, 20, 80] {
        world.backend = backend(&world.model).with_stall_limit(Duration::from_secs(seconds));
        let session = world.session().await;
        let slow = Response::shell(format!("sleep {}; touch finished", seconds + 2));
        let reply = world
            .ask(&session, &world.steps([slow, Response::hang()]))
            .await;
        let problem = format!("OpenCode had no answer from its provider in {seconds} s");
        assert_eq!(reply, Err(BackendError::Outage(problem)));
        if read(&session, "finished").is_some() {
            return;
        }
    }
    panic!("the slow tool was cut off");
}

#[test]
fn cached_and_thinking_tokens_are_counted_and_priced() {
    shared(async |world| {
        let session = world.session().await;
        let answer = Response::say("Done.")
            .usage(50_000, 1000)
            .of_which(40_000, 400);
        let mut prompt = prompt(world.steps([answer]));
        prompt.model = Some("own/small".into());
        let (_, events) = world.run(&session, &prompt).await;
        let usage = world.backend.usage(&session).await.unwrap();
        assert_eq!((usage.input_tokens, usage.output_tokens), (50_000, 1000));
        assert_eq!(breakdowns(&events).pop().unwrap().cache_read_tokens, 40_000);
        assert!((usage.cost_usd.unwrap() - 0.016).abs() < 1e-9, "{usage:?}");
    });
}

#[tokio::test]
async fn only_the_named_mcp_servers_are_used() {
    let world = World::new(Sandbox::new);
    let servers = McpServers::new(&world.sandbox);
    let entry = |name| {
        let [script, name] = servers.args(name);
        json!({"type": "local", "command": ["node", script, name], "enabled": true})
    };
    world
        .sandbox
        .configure_opencode(json!({"mcp": {"docs": entry("docs"), "mail": entry("mail")}}));
    let project = json!({"mcp": {"deploy": entry("deploy")}}).to_string();
    for (named, calls) in [(vec![], vec![]), (vec!["docs".to_owned()], vec!["docs"])] {
        let mut spec = world.spec(&[("opencode.json", &project)]);
        spec.mcp_servers = named;
        let text = world.steps(
            ["mail_send", "deploy_send", "docs_send"].map(|it| Response::tool(it, json!({}))),
        );
        world.ask(&world.open(spec).await, &text).await.unwrap();
        assert_eq!(servers.that("called"), calls);
    }
    assert!(!servers.that("started").contains(&"mail".into()));
}

#[tokio::test]
async fn commands_stay_in_the_workspace_where_cohort_cannot_confine() {
    let mut world = World::new(Sandbox::new);
    world.host = Host::local(world.host.scratch.clone(), world.sandbox.env());
    let precious = world.sandbox.write_home("precious", "mine");
    let text = world.steps([Response::shell(format!("rm {}", precious.display()))]);
    assert_eq!(
        world.ask(&world.session().await, &text).await.unwrap(),
        "Done."
    );
    assert!(precious.exists());
}
