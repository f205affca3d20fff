//! Parts that are given to the builder, behind a server that is embedded in the test.

use std::{
    io::{self, BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    sync::Mutex,
};

use cohort_mcp::{
    Builder, Cohort,
    checks::{Check, CheckError, CheckRunner, Ending, Execution, Place, Tail, async_trait},
    config::{ConfigError, ConfigFile, ConfigSource, Document},
    memory::{MemoryStore, Section},
    review::{Review, ReviewError, VerdictStore},
    rmcp::ServiceExt,
    worker::{ScriptedBackend, TaskId, Turn},
};
use cohort_testkit::{Project, patience, wait_until};
use serde_json::{Value, json};

use crate::support::project;

/// A server in this process, and a connection to it.
struct Embedded {
    connection: BufReader<UnixStream>,
    _runtime: tokio::runtime::Runtime,
}

impl Embedded {
    fn new(project: &Project, builder: Builder) -> Self {
        let server = builder
            .project(&project.dir)
            .env(project.sandbox.env())
            .build()
            .unwrap();
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(patience())).unwrap();
        theirs.set_nonblocking(true).unwrap();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        runtime.spawn(async move {
            let transport = tokio::net::UnixStream::from_std(theirs).unwrap();
            server.serve(transport).await.unwrap().waiting().await
        });
        Self {
            connection: BufReader::new(ours),
            _runtime: runtime,
        }
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let params = json!({"name": tool, "arguments": arguments, "_meta": crate::protocol::stateless(json!({}))});
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        writeln!(self.connection.get_mut(), "{request}").unwrap();
        let mut line = String::new();
        self.connection.read_line(&mut line).unwrap();
        let mut reply: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(reply["result"]["isError"], false, "{reply:#}");
        reply["result"]["structuredContent"].take()
    }
}

fn writer(text: &'static str, cost: f64) -> ScriptedBackend {
    ScriptedBackend::new(move |_, _| Turn::new().write(format!("{text}.txt"), text).cost(cost))
}

#[test]
fn a_given_backend_drives_every_worker_tool() {
    let project = project();
    project.without_gates().commit("Set up");
    let mut mcp = Embedded::new(&project, Cohort::builder().backend(writer("mine", 0.42)));

    let spawned = mcp.call("spawn_worker", json!({"taskId": "a", "prompt": "Go"}));
    assert!(
        spawned["sessionId"]
            .as_str()
            .unwrap()
            .starts_with("scripted-"),
        "{spawned}"
    );
    let worker = json!({"workerId": spawned["workerId"]});
    wait_until("the turn to end", || {
        mcp.call("worker_status", worker.clone())["worker"]["state"] == "completed"
    });

    assert_eq!(
        mcp.call("worker_status", worker.clone())["budget"]["committedUsd"],
        0.42
    );
    let collected = mcp.call("collect_worker", worker);
    assert_eq!(
        (&collected["filesChanged"], &collected["costUsd"]),
        (&json!(["mine.txt"]), &json!(0.42))
    );
    mcp.call(
        "verify_worker",
        json!({"workerId": spawned["workerId"], "command": "test -f mine.txt"}),
    );
    mcp.call(
        "finalize_worker",
        json!({"workerId": spawned["workerId"], "action": "merge"}),
    );
    assert_eq!(project.read("mine.txt").unwrap(), "mine");
}

#[test]
fn an_embedded_server_runs_a_plan_on_the_backends_that_cards_name() {
    let project = project();
    project.without_gates().suite("quick", "true");
    project
        .configure("orchestrator", json!({"review": {"default": []}}))
        .commit("Set up");
    let builder = Cohort::builder()
        .backend(writer("usual", 1.0))
        .named_backend("other", writer("other", 0.5));
    let mut mcp = Embedded::new(&project, builder);

    let tasks =
        json!([{"id": "a", "prompt": "Go"}, {"id": "b", "prompt": "Go", "backend": "other"}]);
    mcp.call("run_start", json!({"plan": {"tasks": tasks}}));
    let ended = mcp.call("run_wait", json!({"timeoutMs": 200_000}));
    assert_eq!(
        (&ended["state"], &ended["costUsd"]),
        (&json!("landed"), &json!(1.5)),
        "{ended:#}"
    );
    assert_eq!(project.git(&["ls-files", "*.txt"]), "other.txt\nusual.txt");
}

struct Policy;

impl ConfigSource for Policy {
    fn read(&self, file: ConfigFile) -> Result<Option<Document>, ConfigError> {
        let text = "checks: {suites: {audit: [{name: licences, command: exit 1}]}}".to_owned();
        Ok((file == ConfigFile::Orchestrator).then(|| Document {
            origin: "policy".into(),
            text,
        }))
    }
}

struct Elsewhere;

#[async_trait]
impl CheckRunner for Elsewhere {
    async fn run(&self, check: &Check, _: &Place) -> Result<Execution, CheckError> {
        let mut output = Tail::new(100);
        output.push(format!("ran `{}` elsewhere", check.command).as_bytes());
        Ok(Execution {
            ending: Ending::Exited(7),
            output,
        })
    }
}

#[test]
fn a_given_config_source_and_check_runner_take_effect() {
    let project = project();
    let mut mcp = Embedded::new(
        &project,
        Cohort::builder()
            .config_source(Policy)
            .check_runner(Elsewhere),
    );
    let check = mcp.call("run_check_suite", json!({"suiteName": "audit"}))["checks"][0].take();
    assert_eq!(
        (&check["exitCode"], &check["outputExcerpt"]),
        (&json!(7), &json!("ran `exit 1` elsewhere"))
    );
}

#[derive(Default)]
struct OneNote(Mutex<Option<String>>);

impl MemoryStore for OneNote {
    fn read(&self, _: &Section) -> io::Result<Option<String>> {
        Ok(self.0.lock().unwrap().clone())
    }

    fn overwrite(&self, section: &Section, content: &str) -> io::Result<()> {
        *self.0.lock().unwrap() = Some(format!("{}={content}", section.name()));
        Ok(())
    }

    fn append(&self, section: &Section, entry: &str) -> io::Result<()> {
        self.overwrite(section, entry)
    }
}

#[test]
fn a_given_memory_store_takes_the_place_of_the_files() {
    let project = project();
    let mut mcp = Embedded::new(&project, Cohort::builder().memory_store(OneNote::default()));
    mcp.call(
        "memory",
        json!({"action": "write", "section": "mission", "content": "Ship"}),
    );
    assert_eq!(
        mcp.call("memory", json!({"action": "read", "section": "mission"}))["content"],
        "mission=Ship"
    );
    assert!(!project.dir.join(".cohort/memory").exists());
}

#[derive(Default)]
struct Table(Mutex<Vec<Review>>);

impl VerdictStore for Table {
    fn record(&self, _: &str, review: &Review) -> Result<String, ReviewError> {
        let mut rows = self.0.lock().unwrap();
        rows.push(review.clone());
        Ok(format!("row {}", rows.len()))
    }

    fn reviews(&self, _: &str, _: &TaskId) -> Result<Vec<Review>, ReviewError> {
        Ok(self.0.lock().unwrap().clone())
    }
}

#[test]
fn a_given_verdict_store_takes_the_place_of_the_files() {
    let project = project();
    let mut mcp = Embedded::new(&project, Cohort::builder().verdict_store(Table::default()));
    let recorded = mcp.call(
        "review_verdict",
        json!({"action": "record", "taskId": "a", "reviewerId": "style", "verdict": "pass"}),
    );
    assert_eq!(recorded["path"], "row 1");
    assert_eq!(
        mcp.call("review_verdict", json!({"action": "get", "taskId": "a"}))["summary"]["worst"],
        "pass"
    );
    assert!(!project.dir.join(".git/cohort/reviews").exists());
}
