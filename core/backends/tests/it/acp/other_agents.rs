//! Agents that are no preset, and the quirks of single agents.

use cohort_backends::AcpBackend;
use cohort_testkit::{Response, tool};
use cohort_worker::{Access, Backend, BackendError, Event, SessionId};

use super::rig::Rig;
use crate::support::{plain_host, prompt, run};

/// Has no stored sessions, chatters on stdout, and calls methods that the client does not serve.
const FORGETFUL_AGENT: &str = r#"
const send = message => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const update = update => send({ method: "session/update", params: { sessionId: "s", update } });
let turn, answers = [];
console.log("Welcome!");
require("readline").createInterface({ input: process.stdin }).on("line", line => {
  const { id, method, result, error } = JSON.parse(line);
  if (method == "initialize") send({ id, result: { protocolVersion: 1 } });
  else if (method == "session/new") send({ id, result: { sessionId: "s" } });
  else if (method == "session/prompt") {
    turn = id;
    update({ sessionUpdate: "from_the_future" });
    send({ id: "read", method: "fs/read_text_file", params: { sessionId: "s", path: "/a" } });
  } else if (id == "read") {
    answers.push(error.code);
    update({ sessionUpdate: "tool_call", toolCallId: "t", title: "Run", kind: "execute",
             rawInput: { command: ["sh", "-c", "git push"] } });
    send({ id: "ask", method: "session/request_permission", params: { sessionId: "s", toolCall: { toolCallId: "t" },
           options: ["allow_once", "reject_once"].map(kind => ({ kind, name: kind, optionId: kind })) } });
  } else if (id == "ask") {
    for (const text of [answers[0] + " ", result.outcome.optionId])
      update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
    send({ id: turn, result: { stopReason: "end_turn" } });
  }
});
"#;

fn custom(program: &str, args: &[&str]) -> Rig {
    let program = tool(program).display().to_string();
    let command = [program]
        .into_iter()
        .chain(args.iter().map(|&arg| arg.into()));
    Rig::new("custom", AcpBackend::new(command.collect()))
}

#[tokio::test]
async fn opencode_works_as_a_plain_acp_agent() {
    let rig = custom("opencode", &["acp"]);
    let session = rig.open(Access::Write).await;
    let first = prompt(rig.script([Response::write("a.txt", "a"), Response::say("Written.")]));
    assert_eq!(
        run(&rig.backend, &session, &first).await.0.unwrap(),
        "Written."
    );
    assert!(rig.workspace().join("a.txt").exists());

    let mut second = prompt(rig.script([Response::say("Again.")]));
    second.model = Some("mock/cheap".into());
    assert_eq!(
        run(&rig.backend, &session, &second).await.0.unwrap(),
        "Again."
    );
    assert!(rig.last_request().mentions(&first.text));
    let cost = rig.backend.usage(&session).await.unwrap().cost_usd.unwrap();
    assert!((cost - 0.000_45 * 2.1).abs() < 1e-9, "{cost}");
}

#[tokio::test]
async fn a_minimal_agent_is_never_kept_waiting() {
    let rig = custom("node", &["-e", FORGETFUL_AGENT]);
    let mut session = rig.open(Access::Write).await;
    session.spec.denied_commands = vec!["git push*".into()];
    assert!(!rig.backend.keeps_history());
    for _ in 0..2 {
        let (reply, _) = run(&rig.backend, &session, &prompt("Go")).await;
        assert_eq!(reply.unwrap(), "-32601 reject_once");
    }
    assert_eq!(rig.backend.usage(&session).await.unwrap().cost_usd, None);

    for id in ["acp-0", "../scratch/x"] {
        session.id = SessionId::new(id);
        let (reply, _) = run(&rig.backend, &session, &prompt("Go")).await;
        assert_eq!(reply, Err(BackendError::UnknownSession));
    }
}

#[tokio::test]
async fn a_program_that_is_no_agent_is_unusable() {
    let scratch = tempfile::tempdir().unwrap();
    let error = async |command: &[&str]| {
        let backend = AcpBackend::new(command.iter().map(|&word| word.into()).collect());
        backend
            .ensure_server(&plain_host(scratch.path()))
            .await
            .unwrap_err()
    };
    insta::assert_snapshot!(
        error(&["sh", "-c", "echo unknown option --acp >&2; exit 2"]).await,
        @"`sh` exited with code 2: unknown option --acp. Install it, or correct the backend's `command` in providers.yaml."
    );
    assert!(matches!(error(&[]).await, BackendError::Unusable { .. }));
    assert!(AcpBackend::preset("clod").is_none());
}

#[tokio::test]
async fn claudes_sub_agents_are_counted_and_bound() {
    let rig = Rig::preset("claude");
    let mut session = rig.open(Access::Write).await;
    session.spec.denied_commands = vec!["touch *".into()];
    let inner = rig.script([Response::shell("touch x"), Response::say("Inner.")]);
    let text = rig.script([Response::sub_agent(inner), Response::say("Outer.")]);
    let (reply, events) = run(&rig.backend, &session, &prompt(text)).await;
    assert_eq!(reply.unwrap(), "Outer.");
    assert!(!rig.workspace().join("x").exists());
    assert!(
        events.iter().any(|it| matches!(it, Event::Error(_))),
        "{events:?}"
    );
    assert_eq!(rig.backend.usage(&session).await.unwrap().output_tokens, 40);
}

#[tokio::test]
async fn codex_lists_its_models_when_given_another() {
    let rig = Rig::preset("codex");
    let session = rig.open(Access::Write).await;
    let mut wrong = prompt("Go");
    wrong.model = Some("gpt-typo".into());
    let (reply, _) = run(&rig.backend, &session, &wrong).await;
    assert!(
        matches!(&reply, Err(BackendError::Unusable { fix, .. }) if fix.contains("gpt-5.5")),
        "{reply:?}"
    );
}

#[tokio::test]
async fn geminis_broken_stream_is_no_success() {
    let rig = Rig::preset("gemini");
    let session = rig.open(Access::Write).await;
    let text = rig.script([Response::unfinished("Half a")]);
    let (reply, _) = run(&rig.backend, &session, &prompt(text)).await;
    assert!(matches!(reply, Err(BackendError::Outage(_))), "{reply:?}");
}

/// Stops in the middle of a message and of a key, and goes on once the file `heard` exists.
const SLOW_TALKER: &str = r#"
const send = message => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const say = text => send({ method: "session/update", params: { sessionId: "s",
  update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text } } } });
let folder;
require("readline").createInterface({ input: process.stdin }).on("line", line => {
  const { id, method, params } = JSON.parse(line);
  if (method == "initialize") send({ id, result: { protocolVersion: 1 } });
  else if (method == "session/new") folder = params.cwd, send({ id, result: { sessionId: "s" } });
  else if (method == "session/prompt") {
    say("Trying the key sk-ab");
    const timer = setInterval(() => {
      if (!require("fs").existsSync(folder + "/heard")) return;
      clearInterval(timer);
      say("cd now.");
      send({ id, result: { stopReason: "end_turn" } });
    }, 20);
  }
});
"#;

#[tokio::test]
async fn a_message_is_shown_before_it_ends_and_no_word_is_cut() {
    let rig = custom("node", &["-e", SLOW_TALKER]);
    let (session, prompt) = (rig.open(Access::Write).await, prompt("Go"));
    let (heard, said) = (
        rig.workspace().join("heard"),
        std::sync::Mutex::new(Vec::new()),
    );
    let sink = |event| {
        if let Event::Message(text) = event {
            said.lock().unwrap().push(text);
            std::fs::write(&heard, "").unwrap();
        }
    };
    let reply = rig.backend.prompt(&session, &prompt, &sink).await.unwrap();
    assert_eq!(reply.text, "Trying the key sk-abcd now.");
    assert_eq!(*said.lock().unwrap(), ["Trying the key", "sk-abcd now."]);
}
