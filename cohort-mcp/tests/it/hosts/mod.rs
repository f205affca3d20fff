//! The real agent programs, as MCP hosts that `cohort init` set up and as Cohort's agents.

mod agents;

use std::path::Path;

use cohort_testkit::{
    Project, Ran, Request, Response, Sandbox, ScriptedModel, repository, search_path, tool,
};
use serde_json::{Value, json};

use crate::support::{project, project_in};

const PROMPT: &str = "Have Cohort do this.";

fn card(id: &str) -> Value {
    json!({"id": id, "prompt": format!("Write {id}.txt."), "fileOwnership": [format!("{id}.txt")]})
}

fn is_review(request: &Request) -> bool {
    request.mentions("Review the change below")
}

/// The model of workers and reviewers.
fn work(request: &Request) -> Response {
    if is_review(request) {
        return Response::say(r#"{"verdict": "pass"}"#);
    }
    let task = request.latest_user.split_once("## Task ");
    let id = task
        .and_then(|(_, rest)| rest.split_whitespace().next())
        .expect("a task");
    request.play([Response::write(format!("{id}.txt"), format!("{id}\n"))])
}

#[track_caller]
fn assert_landed(project: &Project, tasks: &[&str]) {
    assert_eq!(project.status()["landed"], true);
    for id in tasks {
        assert_eq!(project.git(&["show", &format!("main:{id}.txt")]), *id);
    }
}

/// A model that also leads a run as the skill says, with tools whose names start with `prefix`.
fn leader(prefix: &'static str) -> ScriptedModel {
    ScriptedModel::start(move |request| {
        if !request.mentions(PROMPT) {
            return work(request);
        }
        let call = |name, arguments| Response::tool(format!("{prefix}{name}"), arguments);
        match request
            .tool_results
            .last()
            .map(|result| result.replace('\\', ""))
        {
            None => call(
                "run_start",
                json!({"plan": {"tasks": [card("first"), card("second")]}}),
            ),
            Some(result) if result.contains(r#""landed":true"#) => Response::say("It has landed."),
            Some(result) if result.contains(r#""decision":"#) => call("approve", json!({})),
            Some(result) if result.contains("Call run_wait") => call("run_wait", json!({})),
            Some(result) => Response::say(format!("I am stuck: {result}")),
        }
    })
}

/// A project with a check, on a machine where Cohort is installed.
fn project_for(model: &ScriptedModel) -> Project {
    let mut project = project_in(Sandbox::new(model));
    let binaries = Path::new(env!("CARGO_BIN_EXE_cohort-mcp"))
        .parent()
        .unwrap();
    project
        .sandbox
        .set("PATH", format!("{}:{}", binaries.display(), search_path()));
    project.suite("full", "true");
    project
}

fn set_up(project: &Project, host: &str) {
    project.cohort(&["init", "--host", host]).expect(0);
    project.commit("Set up Cohort");
}

/// Runs a host until its model has seen the plan land.
#[track_caller]
fn lead(project: &Project, model: &ScriptedModel, program: &str, args: &[&str]) {
    let ran = Ran::of(project.command(tool(program)).args(args)).expect(0);
    assert!(ran.stdout.contains("It has landed."), "{ran:?}");
    assert_landed(project, &["first", "second"]);
    let first_call = model.requests()[0].body.to_string();
    // Hosts list a skill by its description or by its path.
    let signs = ["Hand work of several parts", "cohort/SKILL.md"];
    assert!(
        signs.iter().any(|sign| first_call.contains(sign)),
        "the host did not offer the skill"
    );
}

#[test]
fn claude_code_leads_a_run_to_its_landing() {
    let model = leader("mcp__cohort__");
    let project = project_for(&model);
    set_up(&project, "claude");
    lead(
        &project,
        &model,
        "claude",
        &["-p", PROMPT, "--allowedTools", "mcp__cohort"],
    );
}

#[test]
fn claude_code_leads_claude_code_workers_through_the_plugin() {
    let model = leader("mcp__plugin_cohort_cohort__");
    let project = project_for(&model);
    project.configure("orchestrator", json!({"worker": {"backend": "claude"}}));
    let marketplace = repository().to_str().unwrap();
    for args in [
        &["marketplace", "add", marketplace][..],
        &["install", "cohort@cohort"],
    ] {
        Ran::of(project.command(tool("claude")).arg("plugin").args(args)).expect(0);
    }
    lead(
        &project,
        &model,
        "claude",
        &["-p", PROMPT, "--allowedTools", "mcp__plugin_cohort_cohort"],
    );
}

#[test]
fn opencode_leads_a_run_to_its_landing() {
    let model = leader("cohort_");
    let project = project_for(&model);
    set_up(&project, "opencode");
    lead(&project, &model, "opencode", &["run", PROMPT]);
}

/// Makes the worker a script that needs a provider's key, which these two hosts withhold by default.
fn require_a_key(project: &mut Project) {
    project.sandbox.set("MYLLM_KEY", "sk-only-by-name");
    project.configure(
        "providers",
        json!({"providers": {"myllm": {"apiKeyEnv": "MYLLM_KEY"}}}),
    );
    project.agent(
        r#"[ "$MYLLM_KEY" = sk-only-by-name ] && echo $COHORT_TASK_ID > $COHORT_TASK_ID.txt"#,
    );
}

#[test]
fn gemini_cli_leads_a_run_and_passes_the_keys_on() {
    let model = leader("mcp_cohort_");
    let mut project = project_for(&model);
    require_a_key(&mut project);
    project.sandbox.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
    // As a host, Gemini takes the base URL for a login that `-p` does not support.
    project
        .sandbox
        .set("GEMINI_CLI_AUTH_OVERRIDE", "gemini-api-key");
    set_up(&project, "gemini");
    lead(
        &project,
        &model,
        "gemini",
        &["--approval-mode", "yolo", "-p", PROMPT],
    );
}

#[test]
fn codex_leads_a_run_and_passes_the_keys_on() {
    let model = leader("mcp__cohort__");
    let mut project = project_for(&model);
    require_a_key(&mut project);
    project.without_gates();
    // Codex's default model calls MCP tools by plain name, from JavaScript.
    let user_config =
        std::fs::read_to_string(project.sandbox.home().join(".codex/config.toml")).unwrap();
    let (_model, rest) = user_config.split_once('\n').unwrap();
    let trust = format!("[projects.{:?}]\ntrust_level = \"trusted\"\n", project.dir);
    project
        .sandbox
        .write_home(".codex/config.toml", format!("{rest}{trust}"));
    set_up(&project, "codex");
    let allow_tools = "mcp_servers.cohort.default_tools_approval_mode=\"approve\"";
    lead(
        &project,
        &model,
        "codex",
        &["exec", "--config", allow_tools, PROMPT],
    );
}

#[test]
fn claude_code_accepts_the_plugin_and_the_marketplace() {
    let project = project();
    for folder in ["cohort-mcp/plugin", "."] {
        let mut validate = project.command(tool("claude"));
        validate
            .args(["plugin", "validate", "--strict"])
            .arg(repository().join(folder));
        let report = Ran::of(&mut validate).expect(0).stdout;
        assert!(report.contains("Validation passed"), "{report}");
    }
}
