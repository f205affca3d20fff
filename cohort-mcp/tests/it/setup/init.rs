use std::{
    fs::{self, Permissions},
    os::unix::fs::{PermissionsExt, symlink},
};

use cohort_config::{Config, ConfigFile, DirectorySource, Env, Orchestrator};
use cohort_testkit::Project;
use insta::assert_snapshot;
use serde_json::{Value, json};

use super::install_only;
use crate::support::project;

const EVERY_HOST: [&str; 3] = ["init", "--host", "claude,opencode,codex,cursor,gemini"];
const ORCHESTRATOR: &str = ".cohort/config/orchestrator.yaml";

fn project_with(agents: &[&str]) -> Project {
    let mut project = project();
    install_only(&mut project, &[]);
    put_on_path(&project, agents);
    project
}

/// `init` only looks for the agent programs, so any executable will do. The tests in `hosts` run it
/// beside the real ones.
fn put_on_path(project: &Project, agents: &[&str]) {
    let bin = project.sandbox.root().join("bin");
    for agent in agents {
        symlink(which::which("false").unwrap(), bin.join(agent)).unwrap();
    }
}

fn json_in(project: &Project, file: &str) -> Value {
    serde_json::from_str(&project.read(file).unwrap()).unwrap()
}

fn orchestrator(project: &Project) -> Orchestrator {
    let source = DirectorySource::new(project.dir.join(".cohort/config"));
    Config::load(&project.dir, &source, &Env::new())
        .unwrap()
        .orchestrator
}

#[track_caller]
fn assert_second_init_changes_nothing(project: &Project) {
    project.git(&["add", "--all", "--force"]);
    project.commit("Set up Cohort");
    let again = project.cohort(&EVERY_HOST).expect(0).stdout;
    assert!(
        again.starts_with("Already set up: nothing changed."),
        "{again}"
    );
    assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "");
}

#[test]
fn a_new_project_gets_its_checks_schemas_skill_and_server() {
    let project = project_with(&["opencode"]);
    let package = json!({"scripts": {"test": "vitest", "typecheck": "tsc"}, "devDependencies": {"vitest": "1"}});
    project.write("package.json", package.to_string());
    let before = orchestrator(&project);

    assert_snapshot!(project.cohort(&["init"]).expect(0).stdout, @r"
    created .cohort/config/orchestrator.yaml
    created .cohort/config/models.yaml
    created .cohort/config/agents.yaml
    created .cohort/config/memory.yaml
    created .cohort/config/providers.yaml
    created .cohort/schemas/orchestrator.schema.json
    created .cohort/schemas/models.schema.json
    created .cohort/schemas/agents.schema.json
    created .cohort/schemas/memory.schema.json
    created .cohort/schemas/providers.schema.json
    created .cohort/schemas/plan.schema.json
    created .claude/skills/cohort/SKILL.md
    created .mcp.json

    Checks: test, typecheck.
    Restart Claude Code here, and accept the cohort server when it asks.
    `cohort doctor` proves the set-up without spending a token.
    ");
    assert_snapshot!(project.read(ORCHESTRATOR).unwrap(), @r#"
    # yaml-language-server: $schema=../schemas/orchestrator.schema.json
    # Set only what differs from the defaults. `cohort config` shows every value.

    # Found in this project. quick judges each task, and full each merge and the landing.
    checks:
      suites:
        quick:
          - { name: "typecheck", command: "npm run typecheck", timeoutMs: 1800000 }
        full:
          - { name: "typecheck", command: "npm run typecheck", timeoutMs: 1800000 }
          - { name: "test", command: "npm test", timeoutMs: 1800000 }

    worktree:
      setup: "npm install --no-package-lock --no-audit --no-fund && mkdir -p node_modules && echo '*' > node_modules/.gitignore" # prepares each workspace

    # budget: { softCapUsd: 5, hardCapUsd: 20 }
    # review: { default: [correctness, security] }
    "#);
    assert_eq!(orchestrator(&project), before);
    assert_eq!(
        json_in(&project, ".mcp.json"),
        json!({"mcpServers": {"cohort": {"command": "cohort-mcp"}}})
    );
    assert_eq!(
        project.read(".claude/skills/cohort/SKILL.md").unwrap(),
        cohort_cli::SKILL
    );
    for file in ConfigFile::ALL {
        let text = project
            .read(&format!(".cohort/config/{}.yaml", file.name()))
            .unwrap();
        let link = text
            .lines()
            .next()
            .unwrap()
            .split_once("$schema=")
            .unwrap()
            .1;
        assert_eq!(
            json_in(&project, &format!(".cohort/config/{link}")),
            file.schema()
        );
    }
}

#[test]
fn every_commented_example_is_valid_config() {
    let project = project_with(&["opencode"]);
    project.cohort(&["init"]).expect(0);
    for file in ConfigFile::ALL {
        let name = format!(".cohort/config/{}.yaml", file.name());
        let text = project.read(&name).unwrap();
        let examples = text
            .lines()
            .skip(2)
            .filter_map(|line| line.strip_prefix("# "));
        let examples =
            Vec::from_iter(examples.filter(|line| !line.starts_with(char::is_uppercase)));
        project.write(&name, examples.join("\n"));
        assert!(project.cohort(&["config"]).expect(0).stdout.contains(&name));
    }
}

#[test]
fn every_host_keeps_its_settings_and_a_second_init_changes_nothing() {
    let mut project = project_with(&["opencode"]);
    project.sandbox.set("MYLLM_KEY", "sk-never-written");
    project.configure(
        "providers",
        json!({"providers": {"myllm": {"apiKeyEnv": "MYLLM_KEY"}}}),
    );
    let files = [
        (
            ".mcp.json",
            "{\n    \"mcpServers\": {\n        \"db\": {\"command\": \"db\", \"timeout\": 1e4}\n    }\n}\n",
        ),
        (
            "opencode.jsonc",
            "{\n  // My model.\n  \"model\": \"a/b\", /* for now */\n}\n",
        ),
        (
            ".codex/config.toml",
            "# Mine.\nmodel = 'm' # quick\n\n[mcp_servers.db]\ncommand = \"db\"\n\n[tui]\nsince = 2020-01-01\n",
        ),
        (".cursor/mcp.json", ""),
        (
            ".gemini/settings.json",
            "{\n  \"ui\": {\"theme\": \"Dracula\"} // dark\n}\n",
        ),
    ];
    for (name, text) in files {
        project.write(name, text);
    }
    project.cohort(&EVERY_HOST).expect(0);

    let shown = files.map(|(name, _)| format!("--- {name}\n{}", project.read(name).unwrap()));
    assert_snapshot!(shown.concat());
    assert_eq!(project.read("opencode.json"), None);
    assert_second_init_changes_nothing(&project);
}

#[test]
fn a_second_init_of_an_empty_project_changes_nothing() {
    let project = project_with(&["gemini"]);
    project.cohort(&EVERY_HOST).expect(0);
    assert_second_init_changes_nothing(&project);
}

#[test]
fn the_typescript_command_is_replaced_and_all_else_is_kept() {
    let project = project_with(&["opencode"]);
    let entry = |command, args| json!({"mcpServers": {"cohort": {"command": command, "args": args, "env": {"A": "b"}}}});
    project.write(".mcp.json", entry("npx", json!(["cohort-mcp"])).to_string());
    let opencode = |command| json!({"mcp": {"cohort": {"type": "local", "command": command, "timeout": 90_000}}});
    project.write(
        "opencode.json",
        opencode(json!(["npx", "-y", "cohort-mcp@0.1.1"])).to_string(),
    );
    project.write(".codex/config.toml", "[mcp_servers]\ncohort = { command = \"npx\", args = [\"cohort-mcp\"], env_vars = [\"MINE\"] } # old\n");
    project.write(
        ".gemini/settings.json",
        entry("./my-cohort", json!(["cohort-mcp"])).to_string(),
    );
    project.write(".cohort/config/models.yml", "routing: { default: a/b }\n");
    project.write(".claude/skills/cohort/SKILL.md", "Mine.\n");
    let warning =
        "warn host claude: the entry in .mcp.json is out of date. Run `cohort init --host claude`";
    assert!(project.cohort(&["doctor"]).stdout.contains(warning));

    let said = project.cohort(&EVERY_HOST).expect(0).stdout;
    assert_eq!(
        json_in(&project, ".mcp.json"),
        entry("cohort-mcp", json!([]))
    );
    assert_eq!(
        json_in(&project, "opencode.json"),
        opencode(json!(["cohort-mcp"]))
    );
    let codex = project.read(".codex/config.toml").unwrap();
    assert!(
        codex.contains(r#"{ command = "cohort-mcp", args = [], env_vars = ["MINE", "#),
        "{codex}"
    );
    assert!(codex.ends_with("} # old\n"), "{codex}");
    let gemini = &json_in(&project, ".gemini/settings.json")["mcpServers"]["cohort"];
    assert_eq!(
        (&gemini["command"], &gemini["env"]["A"]),
        (&json!("./my-cohort"), &json!("b"))
    );
    assert_eq!(project.read(".cohort/config/models.yaml"), None);
    assert_eq!(
        project.read(".claude/skills/cohort/SKILL.md").unwrap(),
        "Mine.\n"
    );
    assert!(
        said.contains("Kept your .claude/skills/cohort/SKILL.md"),
        "{said}"
    );
    assert_second_init_changes_nothing(&project);
}

#[test]
fn a_file_that_cannot_be_understood_stops_init_before_it_writes() {
    let deep = "[".repeat(100_000);
    let deep_toml = format!("a = {deep}");
    let cases: [(&str, &[u8]); 9] = [
        (
            ".mcp.json",
            b"{\"key\": \"sk-private\"\n \"mcpServers\": {}}",
        ),
        (
            ".mcp.json",
            b"{\"mcpServers\": {\"a\": {}}, \"mcpServers\": {\"b\": {}}}",
        ),
        (".mcp.json", deep.as_bytes()),
        ("opencode.json", b"[]"),
        (".codex/config.toml", b"a = 1\nkey = \"sk-private"),
        (".codex/config.toml", b"[[mcp_servers]]\nname = 'a'"),
        (".codex/config.toml", deep_toml.as_bytes()),
        (".cursor/mcp.json", b"\xff\xfe{\0}\0"),
        (".gemini/settings.json", b"{\"mcpServers\": []}"),
    ];
    let project = project_with(&["opencode"]);
    let refusals = cases.map(|(name, bytes)| {
        project.write(name, bytes).commit("Break a file");
        let refusal = project.cohort(&EVERY_HOST).expect(2).stderr;
        assert_eq!(project.git(&["status", "--porcelain", "--ignored"]), "");
        fs::remove_file(project.dir.join(name)).unwrap();
        refusal
    });
    assert_snapshot!(refusals.concat(), @r#"
    error: cannot add the server to .mcp.json: Expected comma on line 1 column 21. Correct the file, then run `cohort init --host claude`
    error: cannot add the server to .mcp.json: it is ambiguous, as when a key is written twice. Correct the file, then run `cohort init --host claude`
    error: cannot add the server to .mcp.json: Maximum nesting depth exceeded on line 1 column 513. Correct the file, then run `cohort init --host claude`
    error: cannot add the server to opencode.json: it does not hold a JSON object. Correct the file, then run `cohort init --host opencode`
    error: cannot add the server to .codex/config.toml: invalid basic string, expected `"` on line 2. Correct the file, then run `cohort init --host codex`
    error: cannot add the server to .codex/config.toml: `mcp_servers` does not hold keys and values. Correct the file, then run `cohort init --host codex`
    error: cannot add the server to .codex/config.toml: cannot recurse further; max recursion depth met on line 1. Correct the file, then run `cohort init --host codex`
    error: cannot read .cursor/mcp.json: stream did not contain valid UTF-8. It must be a readable UTF-8 file
    error: cannot add the server to .gemini/settings.json: `mcpServers` does not hold keys and values. Correct the file, then run `cohort init --host gemini`
    "#);
}

#[test]
fn links_modes_byte_order_marks_and_line_ends_survive() {
    let project = project_with(&["opencode"]);
    project.write("dotfiles/mcp.json", "\u{feff}{\r\n\t\"a\": 1\r\n}\r\n");
    project.write(".codex/config.toml", "\u{feff}# Mine.\r\nmodel = \"m\"\r\n");
    let target = project.dir.join("dotfiles/mcp.json");
    fs::set_permissions(&target, Permissions::from_mode(0o600)).unwrap();
    symlink("dotfiles/mcp.json", project.dir.join(".mcp.json")).unwrap();

    project.cohort(&EVERY_HOST).expect(0);
    assert!(project.dir.join(".mcp.json").is_symlink());
    assert_eq!(
        fs::metadata(target).unwrap().permissions().mode() & 0o777,
        0o600
    );
    for name in ["dotfiles/mcp.json", ".codex/config.toml"] {
        let text = project.read(name).unwrap();
        assert!(
            text.starts_with('\u{feff}') && text.contains("cohort-mcp"),
            "{text:?}"
        );
        assert!(!text.replace("\r\n", "").contains(['\r', '\n']), "{text:?}");
    }
    assert_second_init_changes_nothing(&project);
}

#[test]
fn a_server_that_is_not_on_path_is_registered_by_its_full_path() {
    let project = project();
    let said = project.cohort(&["init"]).expect(0).stdout;
    let command = &json_in(&project, ".mcp.json")["mcpServers"]["cohort"]["command"];
    let built = fs::canonicalize(env!("CARGO_BIN_EXE_cohort-mcp")).unwrap();
    assert_eq!(*command, json!(built));
    assert!(said.contains("works on this machine only"), "{said}");
}

#[test]
fn an_installed_agent_is_picked_when_opencode_is_missing() {
    let project = project_with(&[]);
    let said = project.cohort(&["init"]).expect(0).stdout;
    assert!(
        said.contains("No coding agent is installed")
            && said.contains("npm install -g opencode-ai"),
        "{said}"
    );

    put_on_path(&project, &["codex-acp", "gemini"]);
    let said = project.cohort(&["init"]).expect(0).stdout;
    assert!(
        said.contains("OpenCode is not installed, so the work goes to codex"),
        "{said}"
    );
    assert_eq!(orchestrator(&project).worker.backend, "codex");

    project.write(
        ORCHESTRATOR,
        "worker: # mine\n    # few\n    maxConcurrent: 2\n",
    );
    project.cohort(&["init"]).expect(0);
    assert_eq!(
        project.read(ORCHESTRATOR).unwrap(),
        "worker: # mine\n    backend: codex\n    # few\n    maxConcurrent: 2\n"
    );

    for (kept, advises) in [
        ("worker: { maxConcurrent: 2 }\n", true),
        ("worker:\n  backend: opencode\n", false),
    ] {
        let said = project
            .write(ORCHESTRATOR, kept)
            .cohort(&["init"])
            .expect(0)
            .stdout;
        assert_eq!(project.read(ORCHESTRATOR).unwrap(), kept);
        assert_eq!(
            said.contains("set worker.backend to codex"),
            advises,
            "{said}"
        );
    }
}
