use std::sync::Arc;

use cohort_backends::CommandBackend;
use cohort_worker::{
    AgentDefinition, Backend, BackendError, Event, Host,
    conformance::{self, Subject},
};
use tempfile::TempDir;

use crate::support::{open, plain_host, prompt, run, spec};

/// The agent is `sh`, so a prompt is a script.
struct Shell(TempDir);

impl Subject for Shell {
    fn backend(&self) -> Arc<dyn Backend> {
        Arc::new(backend(&["sh"]))
    }

    fn host(&self) -> Host {
        plain_host(self.0.path())
    }

    fn reply(&self, text: &str) -> String {
        format!("echo {text}")
    }

    fn write(&self, file: &str, text: &str) -> String {
        format!("echo {text} > {file}")
    }

    fn hang(&self) -> String {
        "sleep 600".into()
    }

    fn run(&self, command: &str) -> Option<String> {
        Some(command.into())
    }
}

fn backend(command: &[&str]) -> CommandBackend {
    CommandBackend::new(command.iter().map(|word| word.to_string()).collect())
}

async fn turn(command: &[&str], text: &str) -> (Result<String, BackendError>, Vec<Event>) {
    let (folder, backend) = (TempDir::new().unwrap(), backend(command));
    let session = open(&backend, spec(&plain_host(folder.path()), folder.path())).await;
    run(&backend, &session, &prompt(text)).await
}

#[tokio::test]
async fn passes_the_kit() {
    let subject = Shell(TempDir::new().unwrap());
    conformance::check(&subject).await.unwrap();
}

#[tokio::test]
async fn stdout_is_the_reply_and_its_lines_are_events() {
    let (reply, events) = turn(&["cat"], "one\n\ntwo").await;
    assert_eq!(reply.unwrap(), "one\n\ntwo");
    assert_eq!(events, ["one", "two"].map(|l| Event::Message(l.into())));
}

#[tokio::test]
async fn a_program_need_not_read_its_prompt() {
    let (reply, _) = turn(&["echo", "done"], &"x".repeat(1 << 20)).await;
    assert_eq!(reply.unwrap(), "done");
}

#[tokio::test]
async fn a_flood_keeps_its_end() {
    let (reply, _) = turn(&["sh"], "head -c 20000000 /dev/zero; echo end").await;
    let reply = reply.unwrap();
    assert!(reply.len() <= 16 << 20 && reply.ends_with("end"));
}

#[tokio::test]
async fn a_failure_gives_the_end_of_stderr() {
    let (reply, _) = turn(&["sh"], "seq 5000 >&2; exit 3").await;
    let Err(BackendError::Agent(problem)) = reply else {
        panic!("{reply:?}")
    };
    assert!(problem.starts_with("`sh` exited with code 3: "));
    assert!(problem.ends_with("5000") && problem.len() < 2100);
}

#[tokio::test]
async fn a_missing_program_is_unusable() {
    let folder = TempDir::new().unwrap();
    for command in [&["no-such-agent"][..], &["/no/such/agent"], &["/"], &[]] {
        let host = plain_host(folder.path());
        let ready = backend(command).ensure_server(&host).await;
        assert!(matches!(ready, Err(BackendError::Unusable { .. })));
    }
    let (reply, _) = turn(&["./agent.sh"], "").await;
    insta::assert_snapshot!(reply.unwrap_err(), @"the program `./agent.sh` was not found or is not executable. Install it, or correct the backend's `command` in providers.yaml.");
}

#[tokio::test]
async fn the_agent_file_comes_before_the_prompt() {
    let (folder, backend) = (TempDir::new().unwrap(), backend(&["cat"]));
    let mut spec = spec(&plain_host(folder.path()), folder.path());
    spec.agent = Some(AgentDefinition::parse("terse", "Be terse.").unwrap());
    let session = open(&backend, spec).await;
    let (reply, _) = run(&backend, &session, &prompt("Fix it.")).await;
    assert_eq!(reply.unwrap(), "Be terse.\n\nFix it.");
    assert_eq!(backend.usage(&session).await.unwrap().cost_usd, None);
}
