//! Sessions and turns for tests.

use std::{path::Path, sync::Mutex};

use cohort_worker::{
    Backend, BackendError, Event, Host, Prompt, Role, Session, SessionSpec, Usage,
};
use proptest::test_runner::{Config, RngSeed};

pub(crate) fn seeded() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

pub(crate) fn plain_host(scratch: &Path) -> Host {
    Host::local(scratch, [("PATH", "/usr/bin:/bin")])
}

pub(crate) fn spec(host: &Host, directory: &Path) -> SessionSpec {
    SessionSpec {
        host: host.clone(),
        role: Role::Worker,
        title: "test".into(),
        directory: directory.to_owned(),
        agent: None,
        denied_commands: Vec::new(),
        mcp_servers: Vec::new(),
    }
}

pub(crate) async fn open(backend: &dyn Backend, spec: SessionSpec) -> Session {
    backend.ensure_server(&spec.host).await.unwrap();
    Session {
        id: backend.create_session(&spec).await.unwrap(),
        spec,
        earlier_usage: Usage::default(),
    }
}

pub(crate) fn prompt(text: impl Into<String>) -> Prompt {
    Prompt {
        text: text.into(),
        ..Prompt::default()
    }
}

pub(crate) async fn run(
    backend: &dyn Backend,
    session: &Session,
    prompt: &Prompt,
) -> (Result<String, BackendError>, Vec<Event>) {
    let events = Mutex::new(Vec::new());
    let sink = |event| events.lock().unwrap().push(event);
    let reply = backend.prompt(session, prompt, &sink).await;
    (reply.map(|reply| reply.text), events.into_inner().unwrap())
}
