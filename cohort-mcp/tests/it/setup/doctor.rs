use std::{fs, os::unix::fs::PermissionsExt};

use cohort_testkit::{Project, Sandbox, ScriptedModel};
use insta::assert_snapshot;
use serde_json::json;

use super::install_only;
use crate::support::{project, project_in};

/// A project whose agent is a script, on a machine with no agent program.
fn scripted() -> Project {
    let mut project = project();
    install_only(&mut project, &[]);
    project.agent("touch \"$SHARED/prompted\"");
    project
}

/// What the doctor finds wrong.
fn failures(project: &Project) -> String {
    let report = project.cohort(&["doctor"]).expect(1).stdout;
    let lines = report
        .lines()
        .filter(|line| line.starts_with(['F', ' ']) || line.ends_with("to fix."));
    Vec::from_iter(lines)
        .join("\n")
        .replace(project.dir.to_str().unwrap(), "[project]")
}

#[cfg(feature = "full-tests")]
#[test]
fn a_healthy_project_is_proven_without_a_model_call() {
    let model = ScriptedModel::steps([]);
    let mut project = project_in(Sandbox::new(&model));
    install_only(&mut project, &["opencode", "codex-acp"]);
    project.suite("full", "test -e built");
    project.configure("orchestrator", json!({"worktree": {"setup": ": > built"}}));
    project.configure(
        "models",
        json!({"routing": {"docs": "mock/cheap", "reviewer": {"backend": "codex"}}}),
    );
    project
        .write(".gitignore", "built\n")
        .cohort(&["init"])
        .expect(0);
    project.commit("Set up Cohort");

    let report = project.cohort(&["login"]).expect(0).stdout;
    let filters = vec![
        (r"\d+\.\d+\.\d+\S*", "[version]"),
        (r"\w+ +confinement: .*", "[confinement]"),
    ];
    insta::with_settings!({filters => filters}, { assert_snapshot!(report, @r"
    ok   git: [version]
    [confinement]
    ok   agent opencode: [version]
    -    agent claude: not installed. Install it with `npm install -g @agentclientprotocol/claude-agent-acp` (Node 22 or later).
    ok   agent codex: [version]
    -    agent gemini: not installed. Install it with `npm install -g @google/gemini-cli`.
    ok   key ANTHROPIC_API_KEY: set
    ok   key GEMINI_API_KEY: set
    ok   host claude: registered in .mcp.json
    ok   model for workers: mock/m, on opencode, billed to mock (from OpenCode's config or a variable)
    ok   model for docs tasks: mock/cheap, on opencode, billed to mock (from OpenCode's config or a variable)
    ok   model for the correctness reviewer: gpt-5.5, on codex, billed to Custom model gateway (mock)
    ok   set-up: works in a fresh workspace
    ok   check full: passes in a fresh workspace

    Ready.

    Cohort stores no credentials. Each agent uses its own login:
      opencode  Log in with `opencode auth login`.
      claude    Log in with `claude auth login`, or set ANTHROPIC_API_KEY. Claude Code keeps CLAUDE_CODE_OAUTH_TOKEN from its MCP servers, so with that token use `cohort run` in a terminal.
      codex     Log in with `codex login`, or set OPENAI_API_KEY, or the key of the provider in Codex's config.toml.
      gemini    Run `gemini` once to log in, or set GEMINI_API_KEY.
    ") });
    assert!(model.requests().is_empty());
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_repository_that_cannot_be_used_is_named_with_its_fix() {
    let project = scripted();
    project.git(&["update-ref", "-d", "HEAD"]);
    assert_snapshot!(failures(&project), @r"
    FAIL git: this branch has no commits; make a first commit: `git add -A && git commit -m Start`
    1 problem to fix.
    ");
    fs::remove_dir_all(project.dir.join(".git")).unwrap();
    assert_snapshot!(failures(&project), @r"
    FAIL git: [project] is not in a git repository; run `git init` there and make a first commit
    1 problem to fix.
    ");
    fs::remove_file(project.sandbox.root().join("bin/git")).unwrap();
    assert_snapshot!(failures(&project), @r"
    FAIL git: git was not found on PATH; install git 2.38 or later
    1 problem to fix.
    ");
}

#[test]
fn a_check_that_passes_only_in_the_checkout_fails_until_its_fix_is_made() {
    let mut project = scripted();
    project.sandbox.set("DEPLOY_TOKEN", "tok-never-shown");
    project
        .write(".gitignore", ".env\n")
        .write(".env", "A=1\n")
        .commit("Ignore .env");
    project.suite(
        "full",
        "test -e .env || { echo \"no .env for $DEPLOY_TOKEN\"; exit 1; }",
    );
    assert_snapshot!(failures(&project), @r"
    FAIL check full: fails on the last commit, in a fresh workspace. Commit a fix; or, if it needs ignored files, set worktree.copy or worktree.setup in .cohort/config/orchestrator.yaml.
           no .env for ${DEPLOY_TOKEN}
    1 problem to fix.
    ");

    project.configure("orchestrator", json!({"worktree": {"copy": [".env"]}}));
    project.cohort(&["doctor"]).expect(0);
    assert!(!project.shared("prompted").exists());
}

#[test]
fn an_agent_that_is_older_than_supported_gets_a_warning() {
    let project = scripted();
    for (program, version) in [("opencode", "1.9.30"), ("gemini", "0.100.0-preview.1")] {
        let path = project.sandbox.root().join("bin").join(program);
        fs::write(&path, format!("#!/bin/sh\necho {version}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let report = project.cohort(&["doctor"]).expect(0).stdout;
    let installed = report
        .lines()
        .filter(|it| it.contains(" agent ") && !it.starts_with('-'));
    assert_snapshot!(Vec::from_iter(installed).join("\n"), @r"
    warn agent opencode: 1.9.30 is older than 1.19.5, the oldest that Cohort supports. Install it with `npm install -g opencode-ai`.
    ok   agent gemini: 0.100.0-preview.1
    ");
}

#[test]
fn a_broken_set_up_command_is_shown_with_its_output() {
    let project = scripted();
    project.configure(
        "orchestrator",
        json!({"worktree": {"setup": "echo no such package; exit 1"}}),
    );
    assert_snapshot!(failures(&project), @r"
    FAIL set-up: worktree.setup fails in a fresh workspace. Correct it in .cohort/config/orchestrator.yaml. Its output ends:
           no such package
    1 problem to fix.
    ");
}

#[test]
fn each_missing_agent_that_the_config_needs_is_a_failure() {
    let mut project = project();
    install_only(&mut project, &[]);
    project.configure(
        "models",
        json!({"routing": {"planner": {"backend": "gemini"}}}),
    );
    assert_snapshot!(failures(&project), @r"
    FAIL model for workers: OpenCode was not found: cannot run `opencode`. Install it with `npm install -g opencode-ai`, or set opencode_binary_path in providers.yaml.
    FAIL model for the planner: the program `gemini` was not found or is not executable. Install it with `npm install -g @google/gemini-cli`.
    2 problems to fix.
    ");
}

#[cfg(feature = "full-tests")]
#[test]
fn a_missing_model_or_key_is_a_failure() {
    let mut project = project();
    install_only(&mut project, &["opencode"]);
    assert_snapshot!(failures(&project), @r"
    FAIL model for workers: OpenCode has no model set up. Run `opencode auth login`, add a provider to providers.yaml, or set routing.default in models.yaml.
    1 problem to fix.
    ");

    let model = ScriptedModel::steps([]);
    let provider =
        json!({"apiKeyEnv": "MYLLM_KEY", "baseUrl": model.openai_url(), "models": {"small": {}}});
    project.configure("providers", json!({"providers": {"myllm": provider}}));
    project.configure("models", json!({"routing": {"default": "myllm/small"}}));
    assert_snapshot!(failures(&project), @r"
    FAIL model for workers: the model myllm/small needs the variable MYLLM_KEY, which is not set (providers.myllm.apiKeyEnv in .cohort/config/providers.yaml). Export it, or under an MCP host add it to the `env` of the host's cohort server
    1 problem to fix.
    ");

    project.sandbox.set("MYLLM_KEY", Sandbox::API_KEY);
    let report = project.cohort(&["doctor"]).expect(0).stdout;
    assert!(
        report.contains("key MYLLM_KEY: set") && !report.contains(Sandbox::API_KEY),
        "{report}"
    );
}
