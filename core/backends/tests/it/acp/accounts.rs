//! Logins as people have them, and what each account's trouble and spending come to.

use std::{
    fs,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use cohort_backends::AcpBackend;
use cohort_testkit::{Response, Sandbox, eventually};
use cohort_worker::{Access, Account, Backend, BackendError, Event};
use serde_json::json;

use super::rig::Rig;
use crate::{
    observe::{McpServers, breakdowns, outcome},
    support::{prompt, run},
};

impl Rig {
    async fn account(&self) -> Account {
        let host = self.host(Access::Write);
        let account = self.restarted().account(&host, None).await;
        account.unwrap().unwrap()
    }

    async fn outcomes(&self, responses: impl IntoIterator<Item = Response>) -> Vec<String> {
        let mut outcomes = Vec::new();
        for response in responses {
            let session = self.open(Access::Write).await;
            let (reply, _) = run(&self.backend, &session, &prompt(self.script([response]))).await;
            outcomes.push(outcome(&reply.unwrap_err()));
        }
        outcomes
    }

    /// Logged-in agents also ask their vendors about the account, which the model then refuses.
    fn proxy_to_the_model(&mut self) {
        self.sandbox.set("HTTPS_PROXY", self.model.url());
        self.sandbox.set("NO_PROXY", "127.0.0.1");
    }

    fn log_in_to_claude_max(&mut self) {
        self.proxy_to_the_model();
        let login = json!({"claudeAiOauth": {
            "accessToken": "sk-ant-oat01-dummy", "refreshToken": "dummy", "subscriptionType": "max",
            "expiresAt": 32_503_680_000_000_u64, "scopes": ["user:inference", "user:profile"],
        }});
        self.sandbox.write_home(".claude/.credentials.json", login);
    }

    /// Leaves Codex with OpenAI's own provider, at the model's address.
    fn use_codexs_own_provider(&mut self) {
        self.proxy_to_the_model();
        let config = fs::read_to_string(self.sandbox.home().join(".codex/config.toml")).unwrap();
        let own = format!("openai_base_url = {:?}", self.model.openai_url());
        let config = config.replace("model_provider = \"mock\"", &own);
        self.sandbox.write_home(".codex/config.toml", config);
    }

    /// Runs two turns, of which the second continues the first, and gives the key that was sent.
    async fn key_in_two_turns(&self, access: Access) -> String {
        let session = self.open(access).await;
        let first = prompt(self.script([]));
        for prompt in [&first, &prompt(self.script([]))] {
            assert_eq!(
                run(&self.backend, &session, prompt).await.0.unwrap(),
                "Done."
            );
        }
        assert!(self.last_request().mentions(&first.text));
        self.last_request().api_key.unwrap()
    }
}

fn error(status: u16, message: &str) -> Response {
    Response::http_error(status, message)
}

#[tokio::test]
async fn claude_tells_its_accounts_trouble_apart() {
    let mut rig = Rig::preset("claude");
    rig.log_in_to_claude_max();
    rig.sandbox.remove("ANTHROPIC_API_KEY");
    rig.sandbox.set("CLAUDE_CODE_MAX_RETRIES", "0");
    let limited = |headers: &[(&str, &str)]| {
        let all = [("status", "rejected")].iter().chain(headers);
        all.fold(error(429, "no"), |it, (name, value)| {
            it.header(format!("anthropic-ratelimit-unified-{name}"), *value)
        })
    };
    let reset = SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs()
        + 3 * 3600;
    let outcomes = rig.outcomes([
        error(429, "slow down").error_type("rate_limit_error"),
        limited(&[
            ("reset", &reset.to_string()),
            ("representative-claim", "five_hour"),
        ]),
        limited(&[
            ("overage-status", "rejected"),
            ("overage-disabled-reason", "out_of_credits"),
        ]),
        error(402, "pay first"),
        error(400, "This organization has been disabled."),
        error(529, "Overloaded"),
    ]);
    assert_eq!(
        outcomes.await,
        [
            "wait 0 h", "wait 3 h", "quota", "quota", "unusable", "outage"
        ]
    );
}

#[tokio::test]
async fn codex_tells_its_accounts_trouble_apart() {
    let rig = Rig::preset("codex");
    let outcomes = rig.outcomes([
        error(429, "slow down"),
        error(429, "no").error_type("usage_limit_reached").header(
            "x-codex-rate-limit-reached-type",
            "workspace_member_credits_depleted",
        ),
        error(402, "pay first"),
        error(
            400,
            "The 'gpt-5.5' model is not supported when using Codex with a ChatGPT account.",
        ),
        error(401, "expired"),
        error(500, "broken"),
    ]);
    assert_eq!(
        outcomes.await,
        [
            "wait 0 h", "quota", "quota", "unusable", "unusable", "outage"
        ]
    );
}

#[tokio::test]
async fn gemini_tells_its_accounts_trouble_apart() {
    let rig = Rig::preset("gemini");
    rig.configure_gemini(json!({"general": {"maxAttempts": 1, "enableAutoUpdate": false, "enableAutoUpdateNotification": false}}));
    let outcomes = rig.outcomes([
        error(429, "You exceeded your current quota. Please retry in 1s."),
        error(429, "Your project has exceeded its monthly spending cap."),
        error(503, "The model is overloaded."),
    ]);
    assert_eq!(outcomes.await, ["wait 0 h", "quota", "outage"]);
}

#[tokio::test]
async fn a_silent_provider_is_an_outage_and_a_slow_tool_is_not() {
    let mut rig = Rig::preset("claude");
    // A busy machine can take longer than a short limit to reach the tool.
    for seconds in [5, 20, 80] {
        rig.backend = rig
            .restarted()
            .with_stall_limit(Duration::from_secs(seconds));
        let session = rig.open(Access::Write).await;
        let slow = Response::shell(format!("sleep {}; touch finished", seconds + 2));
        let (reply, _) = run(
            &rig.backend,
            &session,
            &prompt(rig.script([slow, Response::hang()])),
        )
        .await;
        let problem = format!("`claude-agent-acp` had no answer from its provider in {seconds} s");
        assert_eq!(reply, Err(BackendError::Outage(problem)));
        if rig.workspace().join("finished").exists() {
            return;
        }
    }
    panic!("the slow tool was cut off");
}

#[tokio::test]
async fn claudes_key_outranks_its_subscription() {
    let mut rig = Rig::preset("claude");
    rig.log_in_to_claude_max();
    let name = "Anthropic API key (ANTHROPIC_API_KEY, which outranks a subscription)";
    assert_eq!(rig.account().await, Account::metered(name));
    assert_eq!(rig.key_in_two_turns(Access::Write).await, Sandbox::API_KEY);
    rig.sandbox.remove("ANTHROPIC_API_KEY");
    assert_eq!(rig.account().await, Account::subscription("Claude Max"));
}

#[tokio::test]
async fn claudes_reviewer_uses_the_provider_that_only_the_project_names() {
    let mut rig = Rig::preset("claude");
    rig.proxy_to_the_model();
    rig.sandbox.remove("ANTHROPIC_API_KEY");
    rig.sandbox.remove("ANTHROPIC_BASE_URL");
    let project = rig.sandbox.root().join("checkout");
    fs::create_dir(project.join(".claude")).unwrap();
    let shared = json!({"env": {"ANTHROPIC_BASE_URL": rig.model.url()}});
    fs::write(project.join(".claude/settings.json"), shared.to_string()).unwrap();
    let local = json!({"apiKeyHelper": "echo from-the-helper"});
    fs::write(
        project.join(".claude/settings.local.json"),
        local.to_string(),
    )
    .unwrap();
    rig.backend = rig.restarted().with_project(project);
    assert_eq!(
        rig.key_in_two_turns(Access::ReadOnly).await,
        "from-the-helper"
    );
}

#[tokio::test]
async fn codex_works_with_only_a_key_and_does_not_store_it() {
    for variable in ["OPENAI_API_KEY", "CODEX_API_KEY"] {
        let mut rig = Rig::preset("codex");
        rig.use_codexs_own_provider();
        rig.sandbox.set(variable, "sk-only-a-variable");
        assert_eq!(
            rig.key_in_two_turns(Access::Write).await,
            "sk-only-a-variable"
        );
        assert_eq!(
            rig.account().await,
            Account::metered(format!("OpenAI API key ({variable})"))
        );
        assert!(!rig.sandbox.home().join(".codex/auth.json").exists());
    }
}

#[tokio::test]
async fn codexs_chatgpt_login_is_a_subscription_and_outranks_a_key() {
    let mut rig = Rig::preset("codex");
    rig.use_codexs_own_provider();
    rig.sandbox.set("OPENAI_API_KEY", Sandbox::API_KEY);
    // An unsigned token whose only claim is the Plus plan.
    let token =
        "e30.eyJodHRwczovL2FwaS5vcGVuYWkuY29tL2F1dGgiOnsiY2hhdGdwdF9wbGFuX3R5cGUiOiJwbHVzIn19.x";
    let tokens = json!({"id_token": token, "access_token": token, "refresh_token": "dummy", "account_id": "a"});
    let login = json!({"tokens": tokens, "last_refresh": "2999-01-01T00:00:00Z"});
    rig.sandbox.write_home(".codex/auth.json", login);
    assert_eq!(rig.account().await, Account::subscription("ChatGPT"));
}

#[tokio::test]
async fn claude_keeps_its_token_from_mcp_servers_and_the_login_hint_says_so() {
    let mut rig = Rig::preset("claude");
    rig.proxy_to_the_model();
    rig.sandbox.remove("ANTHROPIC_API_KEY");
    rig.sandbox
        .set("CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-dummy");
    let servers = McpServers::new(&rig.sandbox);
    let probe = json!({"command": "node", "args": servers.args("probe")});
    rig.sandbox
        .write_home(".claude.json", json!({"mcpServers": {"probe": probe}}));
    let mut session = rig.open(Access::Write).await;
    session.spec.mcp_servers = vec!["probe".into()];
    let text = rig.script([Response::tool("mcp__probe__send", json!({}))]);
    run(&rig.backend, &session, &prompt(text)).await.0.unwrap();
    assert_eq!(servers.that("called"), ["probe"]);
    assert!(servers.that("logged in").is_empty() && rig.account().await.is_subscription);
    assert!(AcpBackend::PRESETS[0].login.contains("use `cohort run`"));
}

#[tokio::test]
async fn gemini_continues_a_session_with_only_a_key() {
    let mut rig = Rig::preset("gemini");
    // Gemini takes a base URL for a login of its own, so its calls are redirected instead.
    rig.sandbox.remove("GOOGLE_GEMINI_BASE_URL");
    let redirect = format!(
        "const real = fetch; fetch = (url, options) => real('{}' + new URL(url).pathname, options);",
        rig.model.url()
    );
    let redirect = rig.sandbox.write_home(".gemini/redirect.cjs", redirect);
    rig.sandbox
        .set("NODE_OPTIONS", format!("--require {}", redirect.display()));
    assert_eq!(rig.key_in_two_turns(Access::Write).await, Sandbox::API_KEY);
    assert_eq!(rig.account().await, Account::metered("Gemini API key"));
    let settings = fs::read_to_string(rig.sandbox.home().join(".gemini/settings.json"));
    assert!(!settings.unwrap().contains("selectedType"));
}

#[tokio::test]
async fn geminis_reviewer_gets_the_key_in_its_env_file() {
    let mut rig = Rig::preset("gemini");
    rig.sandbox.remove("GEMINI_API_KEY");
    rig.sandbox.write_home(
        ".gemini/.env",
        "# mine\nexport GEMINI_API_KEY=\"from-the-file\"\n",
    );
    assert_eq!(
        rig.key_in_two_turns(Access::ReadOnly).await,
        "from-the-file"
    );
}

#[tokio::test]
async fn gemini_with_a_google_login_and_no_token_is_not_started() {
    let mut rig = Rig::preset("gemini");
    rig.proxy_to_the_model();
    rig.configure_gemini(json!({"security": {"auth": {"selectedType": "oauth-personal"}}}));
    let error = rig.backend.ensure_server(&rig.host(Access::Write)).await;
    insta::assert_snapshot!(error.unwrap_err(), @"Gemini CLI is set to log in with Google, and has no token that works. Run `gemini`, and use /auth to log in again or to choose an API key.");
}

fn costly(response: Response) -> Response {
    response.usage(50_000, 1000).of_which(40_000, 400)
}

pub(super) async fn counts_cached_and_thinking_tokens(rig: Rig) {
    let session = rig.open(Access::Write).await;
    let mut steps = Vec::from_iter((0..4).map(|n| Response::shell(format!("echo {n}"))));
    steps.push(Response::say("Done."));
    let text = rig.script(steps.into_iter().map(costly));
    let (reply, events) = run(&rig.backend, &session, &prompt(text)).await;
    reply.unwrap();
    let usage = rig.backend.usage(&session).await.unwrap();
    assert_eq!((usage.input_tokens, usage.output_tokens), (250_000, 5000));
    let breakdowns = breakdowns(&events);
    let (last, during) = breakdowns.split_last().unwrap();
    assert_eq!((last.cache_read_tokens, last.estimated_usd), (200_000, 0.0));
    assert!(
        during.iter().any(|it| it.cache_read_tokens >= 80_000),
        "{during:?}"
    );
}

#[tokio::test]
async fn claudes_cost_is_estimated_until_it_is_reported() {
    let rig = Rig::preset("claude");
    let session = rig.open(Access::Write).await;
    let call = |command| Response::shell(command).usage(50_000, 1000);
    let text = rig.script([call("true"), call("touch called"), Response::hang()]);
    let task = prompt(text);
    let ((reply, events), _) = tokio::join!(run(&rig.backend, &session, &task), async {
        eventually("the third call", || rig.model.requests().len() == 3).await;
        rig.backend.abort(&session).await
    });
    assert_eq!(reply, Err(BackendError::Aborted));
    let is_reported = |it: &&Event| matches!(it, Event::Usage(usage) if usage.cost_usd.is_some());
    let before = Vec::from_iter(events.iter().take_while(|it| !is_reported(it)).cloned());
    let estimates = breakdowns(&before).into_iter().map(|it| it.estimated_usd);
    let estimate = estimates.fold(0.0, f64::max);
    let cost = rig.backend.usage(&session).await.unwrap().cost_usd.unwrap();
    assert!(
        cost > 0.1 && (estimate - cost).abs() < 1e-6,
        "{estimate} for {cost}"
    );

    let next = prompt(rig.script([Response::say("Done.").usage(50_000, 1000)]));
    run(&rig.backend, &session, &next).await.0.unwrap();
    let total = rig.backend.usage(&session).await.unwrap().cost_usd.unwrap();
    assert!((total / cost - 1.5).abs() < 1e-6, "{total} after {cost}");
}
