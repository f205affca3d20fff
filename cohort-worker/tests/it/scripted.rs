use std::sync::Arc;

use cohort_worker::{
    Backend, BackendError, Event, Host, ScriptedBackend, Turn, Usage,
    conformance::{self, Subject},
};
use tempfile::TempDir;

use crate::support::{open, plain_host, prompt, run, spec};

/// A scripted backend in which `flaw` may spoil the turn for one verb.
struct Scripted {
    scratch: TempDir,
    flaw: fn(&str) -> Option<Turn>,
}

impl Subject for Scripted {
    fn backend(&self) -> Arc<dyn Backend> {
        let flaw = self.flaw;
        Arc::new(ScriptedBackend::new(move |_, prompt| {
            let words: Vec<_> = prompt.text.split(' ').collect();
            flaw(words[0]).unwrap_or_else(|| match words[..] {
                ["write", file, text] => Turn::new().cost(0.5).write(file, text),
                ["reply", text] => Turn::new().cost(0.25).reply(text),
                _ => Turn::new().hang(),
            })
        }))
    }

    fn host(&self) -> Host {
        plain_host(self.scratch.path())
    }

    fn reply(&self, text: &str) -> String {
        format!("reply {text}")
    }

    fn write(&self, file: &str, text: &str) -> String {
        format!("write {file} {text}")
    }

    fn hang(&self) -> String {
        "hang".into()
    }
}

async fn check(flaw: fn(&str) -> Option<Turn>) -> Result<(), conformance::Violation> {
    let scratch = cohort_testkit::scratch();
    conformance::check(&Scripted { scratch, flaw }).await
}

#[tokio::test]
async fn passes_the_kit() {
    check(|_| None).await.unwrap();
}

#[tokio::test]
async fn the_kit_names_what_a_flawed_backend_breaks() {
    let idle = check(|verb| (verb == "write").then(Turn::new)).await;
    assert!(idle.unwrap_err().problem.contains("first.txt"));
    let refund = check(|verb| (verb == "reply").then(|| Turn::new().cost(-0.1))).await;
    assert!(refund.unwrap_err().problem.contains("usage decreased"));
    let hasty = check(|verb| (verb == "hang").then(Turn::new)).await;
    assert_eq!(hasty.unwrap_err().check, "abort_ends_only_its_own_turn");
}

#[tokio::test]
async fn a_failing_turn_keeps_its_files_and_adds_to_earlier_usage() {
    let folder = cohort_testkit::scratch();
    let quota = || BackendError::Quota("none left".into());
    let backend = ScriptedBackend::new(move |_, _| {
        let turn = Turn::new().write("a/b", "x").write("c", "y").remove("c");
        turn.emit(Event::Step).cost(1.0).fail(quota())
    });
    let mut session = open(&backend, spec(&plain_host(folder.path()), folder.path())).await;
    session.earlier_usage.cost_usd = Some(2.0);
    let (reply, events) = run(&backend, &session, &prompt("go")).await;
    let total = Usage {
        cost_usd: Some(3.0),
        ..Usage::default()
    };
    assert_eq!(reply, Err(quota()));
    assert_eq!(events, [Event::Step, Event::Usage(total)]);
    assert!(folder.path().join("a/b").exists() && !folder.path().join("c").exists());
    assert_eq!(backend.prompts()[0].1.text, "go");
}
