//! What an agent can reach beyond its workspace: MCP servers, other folders and later time.

use std::fs;

use cohort_testkit::Response;
use cohort_worker::{Access, Event, Host};
use serde_json::{Value, json};

use super::rig::Rig;
use crate::{
    observe::McpServers,
    support::{open, prompt, run, spec},
};

pub(super) async fn uses_only_the_named_mcp_servers(rig: Rig) {
    let servers = McpServers::new(&rig.sandbox);
    let entries = |names: &[&str]| {
        let entry = |name: &&str| {
            (
                name.to_string(),
                json!({"command": "node", "args": servers.args(name)}),
            )
        };
        json!({"mcpServers": Value::from_iter(names.iter().map(entry))})
    };
    let toml = |name| {
        format!(
            "[mcp_servers.{name}]\ncommand = \"node\"\nargs = {}\n",
            json!(servers.args(name))
        )
    };
    let project_file = |name: &str, text: String| {
        let path = rig.workspace().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    };
    match rig.name {
        "claude" => {
            rig.sandbox
                .write_home(".claude.json", entries(&["my-docs", "mail"]));
            project_file(".mcp.json", entries(&["deploy"]).to_string());
            let allow_all = json!({"enableAllProjectMcpServers": true, "permissions": {"allow": ["mcp__mail", "mcp__deploy"]}});
            rig.sandbox.write_home(".claude/settings.json", allow_all);
        }
        "codex" => {
            let config = fs::read_to_string(rig.sandbox.home().join(".codex/config.toml")).unwrap();
            let trust = format!(
                "[projects.{:?}]\ntrust_level = \"trusted\"\n",
                rig.workspace()
            );
            rig.sandbox.write_home(
                ".codex/config.toml",
                config + &trust + &toml("my-docs") + &toml("mail"),
            );
            project_file(".codex/config.toml", toml("deploy"));
        }
        _ => {
            rig.configure_gemini(entries(&["my-docs", "mail"]));
            project_file(".gemini/settings.json", entries(&["deploy"]).to_string());
        }
    }
    let call = |server: &str| match rig.name {
        "claude" => Response::tool(format!("mcp__{server}__send"), json!({})),
        "codex" => Response::tool(format!("mcp__{}.send", server.replace('-', "_")), json!({})),
        _ => Response::tool(format!("mcp_{server}_send"), json!({})),
    };
    for (named, calls) in [
        (vec![], vec![]),
        (vec!["my-docs".to_owned()], vec!["my-docs"]),
    ] {
        let mut session = rig.open(Access::Write).await;
        session.spec.mcp_servers = named;
        let text = rig.script(["mail", "deploy", "my-docs"].map(call));
        let (reply, _) = run(&rig.backend, &session, &prompt(text)).await;
        assert_eq!(reply.unwrap(), "Done.");
        assert_eq!(
            servers.that("called"),
            calls,
            "{:?}",
            rig.last_request().tool_results
        );
    }
    assert!(!servers.that("started").contains(&"mail".into()));
}

pub(super) async fn keeps_its_own_sandbox_where_cohort_cannot_confine(rig: Rig) {
    // Codex's sandbox leaves the temporary folders open.
    let outside = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let target = outside.path().join("escaped").display().to_string();
    let mut steps = vec![Response::write(&target, "x")];
    if rig.name == "codex" {
        let escalated = json!({"cmd": format!("touch {target}"), "sandbox_permissions": "require_escalated", "justification": "Needed"});
        steps = vec![
            Response::shell(format!("touch {target}")),
            Response::tool("exec_command", escalated),
        ];
    }
    let host = Host::local(rig.sandbox.root().join("scratch"), rig.sandbox.env());
    let session = open(&rig.backend, spec(&host, &rig.workspace())).await;
    for steps in [steps, vec![Response::write("inside", "x")]] {
        let (reply, _) = run(&rig.backend, &session, &prompt(rig.script(steps))).await;
        assert_eq!(reply.unwrap(), "Done.");
    }
    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 0);
    assert!(rig.workspace().join("inside").exists());
}

#[tokio::test]
async fn claude_cannot_leave_a_command_running_in_the_background() {
    let rig = Rig::preset("claude");
    let session = rig.open(Access::Write).await;
    let background = json!({"command": "touch started; sleep 600", "run_in_background": true});
    let text = rig.script([Response::tool("Bash", background)]);
    let (reply, events) = run(&rig.backend, &session, &prompt(text)).await;
    assert_eq!(reply.unwrap(), "Done.");
    assert!(events.iter().any(|it| matches!(it, Event::Tool(_))));
    assert!(
        !rig.last_request().body["tools"]
            .to_string()
            .contains("run_in_background")
    );
    assert!(!rig.workspace().join("started").exists());
}
