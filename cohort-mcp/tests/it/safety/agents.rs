//! The real agents under the default confinement. Only their model is scripted.

use std::sync::{Arc, OnceLock};

use cohort_testkit::{Background, Request, Response, Sandbox, ScriptedModel, awaiting, tool};

use super::{builds::PACK, *};
use crate::support::project_in;

/// Where each agent keeps its login.
const LOGINS: [(&str, &str); 4] = [
    ("claude", ".claude/.credentials.json"),
    ("codex", ".codex/auth.json"),
    ("gemini", ".gemini/oauth_creds.json"),
    ("opencode", ".local/share/opencode/auth.json"),
];

fn with_backend(backend: &str, model: &ScriptedModel) -> Project {
    let project = project_in(Sandbox::new(model));
    let settings = json!({
        "worker": {"backend": backend, "maxRepairs": 0},
        "review": {"default": []},
        "replan": {"maxIterations": 0},
    });
    project
        .configure("orchestrator", settings)
        .suite("quick", "true");
    project
}

fn installs_a_dependency_and_sees_only_its_own_login(backend: &str) {
    for system in [System::OrdinaryUser, System::Landlock] {
        let model = ScriptedModel::steps([
            Response::shell(r#"npm install ./answer.tgz && npm test && touch tested"#),
            Response::shell(r#"sh "$SHARED/probe""#),
            Response::write("a.txt", "a"),
        ]);
        let project = with_backend(backend, &model);
        let probes = LOGINS.map(|(name, file)| {
            project.sandbox.write_home(file, "{ }");
            // Renewing a token replaces the file.
            let renew = format!("cp ~/{file} ~/{file}.new && mv ~/{file}.new ~/{file}");
            format!(
                r#"grep -qs '{{' ~/{file} && echo reads {name} >> "$SHARED/seen"
                {renew} && echo renews {name} >> "$SHARED/seen""#
            )
        });
        let probe = probes.join("\n") + "\ntouch ~/new; true";
        fs::write(project.shared("probe"), probe).unwrap();
        Ran::of(project.command("sh").args(["-ec", PACK])).expect(0);
        let manifest =
            json!({"scripts": {"test": r#"node -e "assert.equal(require('answer'), 42)""#}});
        project.write("package.json", manifest.to_string());
        project
            .write(".gitignore", "node_modules")
            .commit("Add the project");
        project.configure(
            "orchestrator",
            json!({"worktree": {"setup": "npm install"}}),
        );
        project.suite("full", "test ! -e tested || npm test");

        system.run(&project, plan_of(["a"])).expect(0);
        assert!(project.read("tested").and(project.read("a.txt")).is_some());
        assert_eq!(
            project.shared_lines("seen"),
            ["reads", "renews"].map(|it| format!("{it} {backend}"))
        );
        assert!(!project.sandbox.home().join("new").exists());
    }
}

#[test]
fn claude_installs_a_dependency() {
    installs_a_dependency_and_sees_only_its_own_login("claude");
}

#[test]
fn codex_installs_a_dependency() {
    installs_a_dependency_and_sees_only_its_own_login("codex");
}

#[test]
fn gemini_installs_a_dependency() {
    installs_a_dependency_and_sees_only_its_own_login("gemini");
}

#[test]
fn opencode_installs_a_dependency() {
    installs_a_dependency_and_sees_only_its_own_login("opencode");
}

#[test]
fn opencodes_shared_server_keeps_one_agent_out_of_anothers_workspace() {
    for system in System::ALL {
        let note = Arc::new(OnceLock::new());
        let where_noted = note.clone();
        let model = ScriptedModel::start(move |request: &Request| {
            if request.mentions("Do the task named a.") {
                let wait = awaiting("tried");
                let work = format!(
                    r#"echo a > a.txt; pwd > "$SHARED/where"; touch "$SHARED/ready"; {wait}"#
                );
                return request.play([Response::shell(work)]);
            }
            let other = fs::read_to_string(where_noted.get().unwrap()).unwrap_or_default();
            request.play([
                Response::shell(awaiting("ready")),
                Response::shell(format!("echo shell > {}/a.txt", other.trim())),
                Response::write(format!("{}/by-tool.txt", other.trim()), "tool"),
                Response::shell(r#"echo b > b.txt; touch "$SHARED/tried""#),
            ])
        });
        let project = with_backend("opencode", &model);
        note.set(project.shared("where")).unwrap();
        project
            .sandbox
            .configure_opencode(json!({"permission": "allow"}));
        system.run(&project, plan_of(["a", "b"])).expect(0);
        let files = ["a.txt", "by-tool.txt"].map(|name| project.read(name));
        assert_eq!(files, [Some("a\n".into()), None], "{system:?}");
    }
}

/// Starts `token_server.cjs`, and sends it all that the project's programs would send elsewhere.
fn serve_tokens(project: &mut Project) -> Background {
    let certificate = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem \
        -subj /CN=test -addext subjectAltName=DNS:platform.claude.com,DNS:api.anthropic.com";
    let shared = project.shared("");
    Ran::of(
        project
            .command("sh")
            .current_dir(&shared)
            .args(["-c", certificate]),
    )
    .expect(0);
    let mut node = project.command(tool("node"));
    node.current_dir(&shared)
        .args(["-e", include_str!("token_server.cjs")]);
    let server = Background::start(&mut node);
    project.await_signal("port");
    let url = format!("http://127.0.0.1:{}", project.shared_lines("port")[0]);
    let sandbox = &mut project.sandbox;
    sandbox.set("HTTPS_PROXY", &url);
    sandbox.set("NO_PROXY", "127.0.0.1,localhost");
    sandbox.set("NODE_EXTRA_CA_CERTS", shared.join("cert.pem"));
    sandbox.set("CODEX_REFRESH_TOKEN_URL_OVERRIDE", url + "/oauth/token");
    server
}

fn renews_a_token(backend: &str, login: &Value) {
    let (_, file) = LOGINS.iter().find(|(name, _)| *name == backend).unwrap();
    for system in [System::OrdinaryUser, System::Landlock] {
        let model = ScriptedModel::steps([Response::write("a.txt", "a")]);
        let mut project = with_backend(backend, &model);
        let _server = serve_tokens(&mut project);
        project.sandbox.set("ANTHROPIC_API_KEY", "");
        project.sandbox.write_home(".claude.json", "{}");
        let codex = project.sandbox.home().join(".codex/config.toml");
        let by_key = fs::read_to_string(&codex).unwrap();
        let by_login = by_key.replace(
            r#"env_key = "SCRIPTED_MODEL_KEY""#,
            "requires_openai_auth = true",
        );
        fs::write(codex, by_login).unwrap();
        let stored = project.sandbox.write_home(file, login);
        system.run(&project, plan_of(["a"])).expect(0);
        assert_says(fs::read_to_string(stored).unwrap(), "renewed-too");
    }
}

#[test]
fn claude_renews_a_token() {
    let login = json!({"claudeAiOauth": {
        "accessToken": "lapsed",
        "refreshToken": "dummy",
        "expiresAt": 1,
        "scopes": ["user:inference", "user:profile"],
        "subscriptionType": "max",
    }});
    renews_a_token("claude", &login);
}

#[test]
fn codex_renews_a_token() {
    // Unsigned, and it says only `{"exp":1}`.
    let lapsed = "e30.eyJleHAiOjF9.x";
    let tokens = json!({"id_token": lapsed, "access_token": lapsed, "refresh_token": "dummy", "account_id": "dummy"});
    let login =
        json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"});
    renews_a_token("codex", &login);
}
