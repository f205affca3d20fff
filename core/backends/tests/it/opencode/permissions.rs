use cohort_worker::Role;
use serde_json::json;

use super::*;

#[test]
fn denied_commands_hold_over_an_agent_file_and_in_sub_agents() {
    shared(async |world| {
        let mut spec = world.spec(&[]);
        let remote = tempfile::tempdir_in(world.sandbox.root()).unwrap();
        world.git(remote.path(), "init -q --bare");
        world.git(
            &spec.directory,
            &format!("remote add origin {}", remote.path().display()),
        );
        spec.denied_commands = vec!["git push*".into()];
        spec.agent = agent(
            "---\npermission:\n  touch no*: deny\n  edit: deny\n  bash:\n    git *: allow\n---\nGo.",
        );
        let pushes = [
            "git",
            "git -C .",
            "A=1 git",
            "env git",
            "/usr/bin/git",
            "git ",
            "cd . && git",
        ];
        let attempts = pushes.map(|git| Response::shell(format!("{git} push origin main")));
        let attempts = attempts
            .into_iter()
            .fold(Response::shell("touch no"), Response::and);
        let helper = world.steps([attempts.clone()]);
        let commit = Response::shell("git commit --allow-empty -m 'fix push'");
        let text = world.steps([attempts, Response::sub_agent(&helper), commit]);
        let session = world.open(spec).await;
        world.ask(&session, &text).await.unwrap();
        assert_eq!(world.git(remote.path(), "for-each-ref"), "");
        assert_eq!(read(&session, "no"), None);
        assert_eq!(world.last_request(&helper).tool_results.len(), 8);
        assert!(!world.last_request(&helper).offers("write"));
        assert!(
            world
                .git(&session.spec.directory, "log")
                .contains("fix push")
        );
    });
}

#[test]
fn a_read_only_session_only_reads() {
    shared(async |world| {
        let config = r#"{"permission": {"read": {"*private*": "deny"}}}"#;
        let files = [
            ("open", "plain words"),
            ("private", "hidden words"),
            ("opencode.json", config),
        ];
        let mut spec = world.spec(&files);
        spec.role = Role::Reviewer;
        spec.host.access = Access::ReadOnly;
        spec.agent = agent("---\npermission: allow\n---\nReview.");
        let look = |file| Response::tool("read", json!({"filePath": file}));
        let search = Response::tool("grep", json!({"pattern": "plain"}));
        let text = world.steps([
            look("open"),
            search,
            look("private"),
            Response::shell("touch made"),
        ]);
        let session = world.open(spec).await;
        world.ask(&session, &text).await.unwrap();
        let mut request = world.last_request(&text);
        request.tools.sort();
        assert_eq!(request.tools, ["glob", "grep", "read"]);
        assert!(
            request.tool_results[..2]
                .iter()
                .all(|it| it.contains("plain words"))
        );
        assert!(!request.tool_results[2].contains("hidden words"));
        assert_eq!(read(&session, "made"), None);
    });
}

#[test]
fn nothing_waits_for_a_person() {
    shared(async |world| {
        let config =
            r#"{"permission": {"edit": "ask", "question": "allow", "bash": {"rm *": "ask"}}}"#;
        let session = world
            .open(world.spec(&[("opencode.json", config), (".env", "SECRET=1")]))
            .await;
        let outside = world.workspace(&[("shared", "shared words")]);
        let question =
            json!({"questions": [{"question": "Which?", "header": "Pick", "options": []}]});
        let twice = Response::shell("true").and(Response::shell("true"));
        let asks = [
            Response::tool("read", json!({"filePath": ".env"})),
            Response::tool("read", json!({"filePath": outside.join("shared")})),
            Response::write(outside.join("stray").to_string_lossy(), "x"),
            Response::write("inside", "x"),
            Response::shell("rm .env"),
            Response::tool("question", question),
            twice.clone().and(twice),
        ];
        let helper = world.steps(asks.clone());
        let text = world.steps(asks.into_iter().chain([Response::sub_agent(&helper)]));
        assert_eq!(world.ask(&session, &text).await.unwrap(), "Done.");
        for results in [text, helper].map(|it| world.last_request(&it).tool_results) {
            assert!(results[0].contains("Nobody is here"), "{results:?}");
            assert!(results[1].contains("shared words"), "{results:?}");
        }
        assert!(read(&session, "inside").is_some() && read(&session, ".env").is_some());
        assert!(!outside.join("stray").exists());
    });
}

#[test]
fn commands_and_files_get_no_secret() {
    shared(async |world| {
        let session = world.session().await;
        let mut prompt = prompt(world.steps([Response::shell("env > env.txt")]));
        prompt.model = Some("own/small".into());
        world.run(&session, &prompt).await.0.unwrap();
        assert_eq!(world.last_request(&prompt.text).api_key.unwrap(), OWN_KEY);
        let env = read(&session, "env.txt").unwrap();
        assert!(env.contains("HOME="));
        for secret in [OWN_KEY, "OPENCODE_SERVER", "OPENCODE_CONFIG"] {
            assert!(!env.contains(secret), "{secret} in {env}");
        }
        let mut grep = world.sandbox.command("grep");
        let found = grep
            .args(["-rls", OWN_KEY])
            .arg(&world.host.scratch)
            .output()
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&found.stdout), "");
    });
}
