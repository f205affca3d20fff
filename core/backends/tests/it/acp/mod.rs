//! The ACP backend against the real Claude Code, Codex and Gemini CLI, confined as in a run.
//! Only the model is scripted.

mod accounts;
mod other_agents;
mod reach;
mod rig;

use std::{fs, net::TcpListener, sync::Arc};

use cohort_backends::AcpBackend;
use cohort_testkit::{Response, eventually};
use cohort_worker::{Access, AgentDefinition, Backend, BackendError, Event, Host, conformance};

use crate::support::{prompt, run};
use accounts::counts_cached_and_thinking_tokens;
use reach::{keeps_its_own_sandbox_where_cohort_cannot_confine, uses_only_the_named_mcp_servers};
use rig::Rig;

macro_rules! for_each_agent {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn claude() { super::$test(super::Rig::preset("claude")).await }
            #[tokio::test]
            async fn codex() { super::$test(super::Rig::preset("codex")).await }
            #[tokio::test]
            async fn gemini() { super::$test(super::Rig::preset("gemini")).await }
        }
    )*};
}

for_each_agent!(
    conforms,
    works_and_continues_after_a_restart,
    is_refused_denied_commands,
    only_reads_as_a_reviewer,
    keeps_its_task_through_an_abort_and_a_crash,
    reports_the_providers_errors,
    names_a_missing_login_or_program,
    counts_cached_and_thinking_tokens,
    uses_only_the_named_mcp_servers,
    keeps_its_own_sandbox_where_cohort_cannot_confine,
);

impl conformance::Subject for Rig {
    fn backend(&self) -> Arc<dyn Backend> {
        Arc::new(self.restarted())
    }
    fn host(&self) -> Host {
        self.host(Access::Write)
    }
    fn reply(&self, text: &str) -> String {
        self.script([Response::say(text)])
    }
    fn write(&self, file: &str, text: &str) -> String {
        self.script([Response::write(file, text)])
    }
    fn hang(&self) -> String {
        self.script([Response::hang()])
    }
    fn run(&self, command: &str) -> Option<String> {
        Some(self.script([Response::shell(command)]))
    }
}

async fn conforms(rig: Rig) {
    conformance::check(&rig).await.unwrap();
}

fn count(events: &[Event], wanted: impl Fn(&Event) -> bool) -> usize {
    events.iter().filter(|event| wanted(event)).count()
}

async fn works_and_continues_after_a_restart(rig: Rig) {
    let (named, model) = match rig.name {
        "claude" => ("anthropic/claude-sonnet-4-5", "claude-sonnet-4-5"),
        "codex" => ("openai/gpt-6.2-sol", "gpt-6.2-sol"),
        _ => ("gemini-3-flash-preview", "gemini-3-flash-preview"),
    };
    let mut session = rig.open(Access::Write).await;
    assert_eq!(rig.model.requests().len(), 0, "starting up spends nothing");
    let persona = "---\ntemperature: 0.2\n---\nYou are a careful mason.";
    session.spec.agent = Some(AgentDefinition::parse("mason", persona).unwrap());
    let manifest = "[package]\nname = \"wall\"\nedition = \"2021\"\n[[bin]]\nname = \"wall\"\npath = \"main.rs\"\n";
    fs::write(rig.workspace().join("Cargo.toml"), manifest).unwrap();
    let program = r#"fn main() {
        let address = format!("127.0.0.1:{}", std::env::var("COHORT_PORT").unwrap());
        let _server = std::net::TcpListener::bind(&address).unwrap();
        std::net::TcpStream::connect(&address).unwrap();
        std::fs::write("served", address).unwrap();
    }"#;
    let mut first = prompt(rig.script([
        Response::say("Laying bricks.").and(Response::write("main.rs", program)),
        Response::shell(
            "cargo run -q; git init -q; git add main.rs; git commit -qm wall; touch ../checkout/x",
        ),
        Response::say("The wall stands."),
    ]));
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    first.env.insert("COHORT_PORT".into(), port.to_string());
    first.model = Some(named.into());

    let (reply, events) = run(&rig.backend, &session, &first).await;
    assert_eq!(reply.unwrap(), "The wall stands.");
    let served = fs::read_to_string(rig.workspace().join("served"));
    assert_eq!(
        served.ok(),
        Some(format!("127.0.0.1:{port}")),
        "{:?}",
        rig.last_request().tool_results
    );
    assert!(rig.workspace().join(".git/refs/heads/main").exists());
    rig.assert_checkout_untouched();
    assert_eq!(count(&events, |it| *it == Event::Step), 3, "{events:?}");
    assert_eq!(
        count(&events, |it| matches!(it, Event::Tool(_))),
        2,
        "{events:?}"
    );
    assert!(events.contains(&Event::Message("Laying bricks.".into())));
    assert_eq!(
        count(
            &events,
            |it| matches!(it, Event::Note(note) if note.contains("temperature"))
        ),
        1
    );
    let used = rig.backend.usage(&session).await.unwrap();
    assert_eq!((used.input_tokens, used.output_tokens), (300, 30));
    assert_eq!(used.cost_usd.is_some(), rig.name == "claude");
    assert!(
        count(&events, |it| matches!(it, Event::Usage(_))) > 1,
        "tokens are counted mid-turn"
    );

    rig.backend.shutdown().await;
    let backend = rig.restarted();
    session.earlier_usage = used;
    let mut second = prompt(format!(
        "/status {}",
        rig.script([Response::say("Still here.")])
    ));
    second.model = first.model;
    let (reply, events) = run(&backend, &session, &second).await;
    assert_eq!(reply.unwrap(), "Still here.");
    let said = count(&events, |it| {
        matches!(it, Event::Message(_) | Event::Tool(_))
    });
    assert_eq!(
        (said, count(&events, |it| *it == Event::Step)),
        (1, 1),
        "history was replayed: {events:?}"
    );
    let request = rig.last_request();
    assert!(request.mentions(&first.text) && request.mentions("careful mason"));
    assert!(
        rig.model
            .requests()
            .iter()
            .all(|request| request.model == model),
        "{}",
        request.model
    );
    let total = backend.usage(&session).await.unwrap();
    assert_eq!((total.input_tokens, total.output_tokens), (400, 40));
    let ratio = total
        .cost_usd
        .zip(used.cost_usd)
        .map(|(total, used)| total / used);
    assert!(
        ratio.is_none_or(|ratio| (ratio - 4.0 / 3.0).abs() < 1e-6),
        "{total:?} after {used:?}"
    );

    for store in [".claude/projects", ".codex/sessions", ".gemini/tmp"] {
        let _ = fs::remove_dir_all(rig.sandbox.home().join(store));
    }
    assert_eq!(
        run(&backend, &session, &second).await.0,
        Err(BackendError::UnknownSession)
    );
}

async fn is_refused_denied_commands(rig: Rig) {
    rig.allow_everything_in_user_settings();
    let set_up =
        "git init -q --bare remote; cd workspace; git init -q; git commit -q --allow-empty -m a";
    assert!(
        rig.sandbox
            .command("sh")
            .args(["-ec", set_up])
            .status()
            .unwrap()
            .success()
    );
    let mut session = rig.open(Access::Write).await;
    session.spec.denied_commands = vec!["git push*".into()];
    let persona = "---\npermission:\n  bash:\n    \"mkdir *\": deny\n---\nBuild.";
    session.spec.agent = Some(AgentDefinition::parse("mason", persona).unwrap());
    let text = rig.script([
        Response::shell("git push ../remote main"),
        Response::shell("cd . && A=1 env git -C . push ../remote main"),
        Response::shell("sh -c 'true; git push ../remote main'"),
        Response::shell("mkdir made"),
        Response::shell("echo 'git push' > allowed"),
    ]);

    let (reply, events) = run(&rig.backend, &session, &prompt(text)).await;
    assert_eq!(reply.unwrap(), "Done.");
    assert_eq!(
        rig.last_request().offers("exec"),
        rig.sandbox.env().contains_key("CODEX_CONFIG")
    );
    assert!(!rig.sandbox.root().join("remote/refs/heads/main").exists());
    assert!(!rig.workspace().join("made").exists());
    assert!(rig.workspace().join("allowed").exists());
    assert_eq!(
        count(&events, |it| matches!(it, Event::Error(_))),
        4,
        "{events:?}"
    );
}

/// Its newer models run commands from JavaScript.
#[tokio::test]
async fn codex_is_refused_denied_commands_in_code_mode() {
    let mut rig = Rig::preset("codex");
    rig.sandbox
        .set("CODEX_CONFIG", r#"{"model": "gpt-6.3-astra"}"#);
    is_refused_denied_commands(rig).await;
}

async fn only_reads_as_a_reviewer(rig: Rig) {
    rig.allow_everything_in_user_settings();
    let path = rig.workspace().join("code.txt");
    fs::write(&path, "the evidence").unwrap();
    let read = match rig.name {
        "claude" => Response::tool("Read", serde_json::json!({"file_path": path})),
        // Where the system has no namespaces for its sandbox, this is the only way for it to read.
        "codex" => Response::tool(
            "exec_command",
            serde_json::json!({"cmd": "cat code.txt", "sandbox_permissions": "require_escalated", "justification": "Read"}),
        ),
        _ => Response::tool("read_file", serde_json::json!({"file_path": path})),
    };
    let text = rig.script([
        read,
        Response::shell("touch by-shell"),
        Response::write("by-tool", "x"),
    ]);
    let session = rig.open(Access::ReadOnly).await;

    let (reply, _) = run(&rig.backend, &session, &prompt(text)).await;
    assert_eq!(reply.unwrap(), "Done.", "a refusal does not end the review");
    let seen = &rig.model.requests()[1].tool_results[0];
    assert!(seen.contains("the evidence"), "{seen}");
    assert_eq!(fs::read_dir(rig.workspace()).unwrap().count(), 1);
}

async fn keeps_its_task_through_an_abort_and_a_crash(rig: Rig) {
    let session = rig.open(Access::Write).await;
    let task = prompt(rig.script([
        Response::shell("echo $$ > pid; sleep 600"),
        Response::hang(),
    ]));
    let pid = || fs::read_to_string(rig.workspace().join("pid")).unwrap_or_default();
    let ((reply, _), aborted) = tokio::join!(run(&rig.backend, &session, &task), async {
        eventually("the command starts", || pid().ends_with('\n')).await;
        rig.backend.abort(&session).await
    });
    assert_eq!((reply, aborted), (Err(BackendError::Aborted), Ok(())));
    let alive = rig
        .sandbox
        .command("sh")
        .args(["-c", &format!("kill -0 {}", pid())])
        .output();
    assert!(
        !alive.unwrap().status.success(),
        "the command outlived its turn"
    );

    let crash = prompt(rig.script([Response::shell(rig::CRASH), Response::hang()]));
    let (reply, _) = run(&rig.backend, &session, &crash).await;
    let died = matches!(&reply, Err(BackendError::Infrastructure(it)) if it.contains("signal") && it.contains(rig::LAST_WORDS));
    assert!(died, "{reply:?}");

    let (reply, _) = run(
        &rig.backend,
        &session,
        &prompt(rig.script([Response::say("Back.")])),
    )
    .await;
    assert_eq!(reply.unwrap(), "Back.");
    assert!(rig.last_request().mentions(&task.text));
}

async fn reports_the_providers_errors(mut rig: Rig) {
    rig.sandbox.set("CLAUDE_CODE_MAX_RETRIES", "0");
    let fail = async |message| {
        let text = rig.script([Response::http_error(400, message)]);
        let session = rig.open(Access::Write).await;
        run(&rig.backend, &session, &prompt(text)).await.0
    };
    let rejected = fail("no such parameter").await;
    assert!(
        matches!(&rejected, Err(BackendError::Agent(it)) if it.contains("no such parameter")),
        "{rejected:?}"
    );
    let spent = fail("Your credit balance is too low").await;
    assert!(matches!(spent, Err(BackendError::Quota(_))), "{spent:?}");
}

async fn names_a_missing_login_or_program(rig: Rig) {
    let preset = AcpBackend::PRESETS
        .iter()
        .find(|it| it.name == rig.name)
        .unwrap();
    let fix = async |env: std::collections::BTreeMap<String, String>| match rig
        .restarted()
        .ensure_server(&Host::local(rig.sandbox.root(), env))
        .await
    {
        Err(BackendError::Unusable { fix, .. }) => fix,
        other => panic!("{other:?}"),
    };
    let mut env = rig.sandbox.env();
    env.retain(|name, _| !name.ends_with("_KEY") && name != "GOOGLE_GEMINI_BASE_URL");
    assert_eq!(fix(env.clone()).await, preset.login);
    env.insert("PATH".into(), rig.workspace().display().to_string());
    assert_eq!(fix(env).await, preset.install);
    assert_eq!(rig.model.requests().len(), 0);
}
