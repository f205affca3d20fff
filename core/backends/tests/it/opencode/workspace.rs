use super::*;

#[test]
fn an_agent_file_reaches_the_model_of_a_running_server() {
    shared(async |world| {
        let plain = world.session().await;
        let mut spec = world.spec(&[]);
        let words = "Quote \"{env:OWN_KEY}\" and {file:/no/such}.";
        let front = "model: own/small\nmode: subagent\ntemperature: 0.25\ntop_p: 0.5\ncolor: wrong\ntools:\n  bash: false";
        spec.agent = agent(&format!("---\n{front}\n---\n{words}"));
        let session = world.open(spec).await;
        for _ in 0..2 {
            let request = world.probe(&session, None).await.unwrap();
            assert!(request.system.contains(words) && !request.offers("bash"));
            assert_eq!(request.model, "small");
            assert_eq!(
                [&request.body["temperature"], &request.body["top_p"]],
                [0.25, 0.5]
            );
        }
        assert!(!world.probe(&plain, None).await.unwrap().mentions("Quote"));
    });
}

#[test]
fn the_projects_files_apply_and_stay_as_they_are() {
    shared(async |world| {
        let files = [
            ("AGENTS.md", "Indent with tabs."),
            (
                "opencode.json",
                "\n{\"model\": \"mock/cheap\", \"snapshot\": true}\n",
            ),
            (".opencode/opencode.jsonc", "{\n// a comment\n}"),
            (
                ".opencode/agent/helper.md",
                "---\ndescription: Helps\n---\nHelp.",
            ),
        ];
        let session = world.open(world.spec(&files)).await;
        let status = || world.git(&session.spec.directory, "status --porcelain --ignored");
        assert_eq!(status(), "");
        let text = world.steps([Response::shell("git status --porcelain; echo end")]);
        world.ask(&session, &text).await.unwrap();
        let request = world.last_request(&text);
        assert_eq!(request.tool_results[0].trim(), "end");
        assert!(request.mentions("Indent with tabs.") && request.model == "cheap");
        assert_eq!(status(), "");
        let snapshots = world.sandbox.home().join(".local/share/opencode/snapshot");
        assert!(!snapshots.exists());

        let edits = [
            Response::write("opencode.json", "{}"),
            Response::write(".opencode/package.json", r#"{"name": "x"}"#),
        ];
        world.ask(&session, &world.steps(edits)).await.unwrap();
        assert_eq!(read(&session, "opencode.json").unwrap(), "{}");
        assert!(status().contains("?? .opencode/package.json"));
    });
}

#[test]
fn a_reused_directory_is_read_afresh() {
    shared(async |world| {
        let spec = world.spec(&[("opencode.json", r#"{"model": "mock/cheap"}"#)]);
        let first = world.open(spec.clone()).await;
        assert_eq!(world.probe(&first, None).await.unwrap().model, "cheap");
        write(
            &spec.directory,
            "opencode.json",
            r#"{"model": "mock/free"}"#,
        );
        write(&spec.directory, "AGENTS.md", "New rules.");
        let request = world.probe(&world.open(spec).await, None).await.unwrap();
        assert!(request.model == "free" && request.mentions("New rules."));
        assert_eq!(request.user_messages.len(), 1);
    });
}

#[test]
fn a_project_with_packages_of_its_own_stays_as_it_is() {
    shared(async |world| {
        let files = [
            (".opencode/package.json", "{ }\n"),
            (".opencode/.gitignore", "plans\n"),
        ];
        let session = world.open(world.spec(&files)).await;
        // Offline the install fails, so this leaves what it would.
        let install = format!(
            "cd .opencode; mkdir -p node_modules/x; echo {{}} | tee node_modules/x/y > package-lock.json; echo '{}' > package.json",
            r#"{"dependencies": {"@opencode-ai/plugin": "1.0.0"}}"#
        );
        let text = world.steps([Response::shell(install)]);
        world.ask(&session, &text).await.unwrap();
        let status = world.git(&session.spec.directory, "status --porcelain --ignored");
        assert_eq!(status, "");
    });
}
