//! Who can read and change a run through the page's server.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use cohort_testkit::{Project, Ran, patience};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Ui, stop_at_the_plan};
use crate::support::project;

/// What a request says of itself.
#[derive(Debug, Clone)]
struct Caller {
    address: String,
    host: String,
    origin: Option<String>,
    query: String,
}

impl Caller {
    fn of(ui: &Ui) -> Self {
        let (origin, query) = ui.url.split_once("/?").unwrap();
        let address = origin.strip_prefix("http://").unwrap().to_owned();
        assert!(address.starts_with("127.0.0.1:"));
        Self {
            host: address.clone(),
            address,
            origin: Some(origin.to_owned()),
            query: query.to_owned(),
        }
    }

    fn send(&self, route: &str, body: &str) -> String {
        let Self { host, query, .. } = self;
        let origin = self
            .origin
            .as_ref()
            .map(|origin| format!("Origin: {origin}\r\n"));
        let request = format!(
            "{route}?{query} HTTP/1.1\r\nHost: {host}\r\n{}Connection: close\r\n\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            origin.unwrap_or_default(),
            body.len()
        );
        let (mut stream, mut response) =
            (TcpStream::connect(&self.address).unwrap(), String::new());
        stream.set_read_timeout(Some(patience())).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        stream.read_to_string(&mut response).unwrap();
        response
    }

    fn act(&self, order: &Value) -> String {
        self.send("POST /act", &order.to_string())
    }
}

impl Ui {
    /// Presses the button that approves what the run waits for.
    pub(crate) fn approve(&self, project: &Project) {
        let status = project.status();
        let shown = &status["decision"];
        let response = Caller::of(self).act(&json!({
            "run": status["runId"], "action": "approve",
            "gate": shown["gate"], "subject": shown["subject"], "task": shown["taskId"],
        }));
        assert!(response.starts_with("HTTP/1.1 200"), "{response}");
    }
}

/// A run at its plan gate, and the order that approves it.
fn waiting() -> (Project, Value) {
    let project = project();
    project
        .agent(r#"touch "$SHARED/started"; await go; touch a.txt"#)
        .suite("quick", "true");
    stop_at_the_plan(
        &project,
        json!({"objective": "Confidential", "tasks": [{"id": "a", "prompt": "Go"}]}),
    );
    let status = project.status();
    let order = json!({"run": status["runId"], "action": "approve", "gate": "plan", "subject": status["decision"]["subject"]});
    (project, order)
}

#[test]
fn only_the_page_itself_can_read_or_change_anything() {
    let (project, approve) = waiting();
    let (ui, other) = (Ui::start(&project), Ui::start(&project));
    let (own, other) = (Caller::of(&ui), Caller::of(&other));
    let rebound = own.host.replace("127.0.0.1", "rebound.example");
    for stranger in [
        Caller {
            query: String::new(),
            ..own.clone()
        },
        Caller {
            query: "token=".to_owned(),
            ..own.clone()
        },
        Caller {
            query: other.query,
            ..own.clone()
        },
        Caller {
            origin: Some(format!("http://{rebound}")),
            host: rebound,
            ..own.clone()
        },
        Caller {
            origin: None,
            host: "rebound.example".to_owned(),
            ..own.clone()
        },
        Caller {
            origin: other.origin,
            ..own.clone()
        },
        Caller {
            origin: Some("null".to_owned()),
            ..own.clone()
        },
    ] {
        let reads = ["/", "/view", "/changes", "/app.js"]
            .map(|path| stranger.send(&format!("GET {path}"), ""));
        for response in reads.into_iter().chain([stranger.act(&approve)]) {
            assert!(
                response.starts_with("HTTP/1.1 403"),
                "{stranger:?}: {response}"
            );
            assert!(!response.contains("Confidential") && !response.contains(&own.query));
        }
    }
    assert!(
        Caller {
            origin: None,
            ..own.clone()
        }
        .act(&approve)
        .starts_with("HTTP/1.1 403")
    );
    assert_eq!(project.status()["state"], "awaiting_plan_approval");

    let page = own.send("GET /", "");
    assert!(
        page.contains("Confidential")
            && page.contains("content-security-policy: default-src 'none'")
    );
    assert!(!page.contains("set-cookie"));
    let mut search = project.command("grep");
    search
        .args(["-rqF", &own.query["token=".len()..]])
        .arg(project.sandbox.root());
    assert_eq!(Ran::of(&mut search).code, 1, "the token is in no file");
}

#[test]
fn an_approval_is_for_the_subject_shown_and_its_run_outlasts_the_page() {
    let (project, approve) = waiting();
    let mut ui = Ui::start(&project);
    let (own, mut stale) = (Caller::of(&ui), approve.clone());
    stale["subject"] = json!("0123456789abcdef");
    assert!(own.act(&stale).contains("has changed since it was shown"));
    assert_eq!(project.status()["state"], "awaiting_plan_approval");

    assert!(own.act(&approve).starts_with("HTTP/1.1 200"));
    project.await_signal("started");
    kill_process(Pid::from_child(&ui.process.0), Signal::INT).unwrap();
    assert_eq!(ui.process.wait(), Some(0));
    assert_eq!(project.status()["state"], "interrupted");

    project.signal("go");
    let resumed = project
        .cohort(&["resume", "--yes", "--json"])
        .expect(0)
        .json();
    assert_eq!(resumed["tasks"][0]["attempts"], 1);
    let report = project.cohort(&["report", "--format", "json"]).json();
    assert_eq!(report["tasks"][0]["attempts"].as_array().unwrap().len(), 1);
}

#[test]
fn a_port_that_is_taken_is_named() {
    let project = project();
    let ui = Ui::start(&project);
    let port = Caller::of(&ui).address.replace("127.0.0.1:", "");
    let refused = project.cohort(&["ui", "--port", &port]).expect(2);
    assert!(
        refused
            .stderr
            .contains(&format!("cannot listen on port {port}"))
    );
}
