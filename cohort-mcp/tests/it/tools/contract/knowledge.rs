//! The tools that keep memory, verdicts and specialists.

use serde_json::json;

use super::{super::host::*, assert_shape};

#[test]
fn memory_is_written_appended_read_and_bundled_as_plain_files() {
    let project = project();
    let mut host = project.mcp();
    let mut memory = |action, more| host.call("memory", with(json!({"action": action}), more));

    assert_shape(
        &memory("read", json!({"section": "mission"})),
        json!({"section": "mission", "content": null, "exists": false}),
    );
    assert_shape(
        &memory("write", json!({"section": "mission", "content": "Ship."})),
        json!({"section": "mission", "ok": true}),
    );
    assert_shape(
        &memory("read", json!({"section": "mission"})),
        json!({"content": "Ship.", "exists": true}),
    );
    memory(
        "write",
        json!({"section": "contracts", "content": r#"{"a":1}"#}),
    );
    assert_shape(
        &memory(
            "append",
            json!({"section": "known-bugs", "entry": {"bug": "Slow", "ts": "mine"}}),
        ),
        json!({"section": "known-bugs", "ok": true}),
    );
    assert_shape(
        &memory(
            "bundle",
            json!({"sections": ["contracts", "progress", "mission"], "maxTokens": 100}),
        ),
        json!({"text": "## mission\nShip.\n\n## contracts\n{\n  \"a\": 1\n}", "tokensEstimate": 11, "truncated": false, "included": ["mission", "contracts"], "omitted": []}),
    );

    assert_eq!(project.read(".cohort/memory/mission.md").unwrap(), "Ship.");
    let bug = project.read(".cohort/memory/known-bugs.jsonl").unwrap();
    assert_shape(
        &serde_json::from_str(&bug).unwrap(),
        json!({"bug": "Slow", "ts": "number"}),
    );
}

#[test]
fn memory_refuses_a_missing_argument_the_wrong_kind_and_an_unknown_section() {
    let project = project();
    let mut host = project.mcp();
    for (arguments, word) in [
        (json!({"action": "read"}), "section"),
        (json!({"action": "write", "section": "mission"}), "content"),
        (
            json!({"action": "append", "section": "known-bugs"}),
            "entry",
        ),
        (json!({"action": "bundle", "sections": []}), "sections"),
        (
            json!({"action": "write", "section": "known-bugs", "content": "x"}),
            "append",
        ),
        (
            json!({"action": "append", "section": "mission", "entry": {}}),
            "write",
        ),
        (
            json!({"action": "write", "section": "contracts", "content": "{"}),
            "JSON",
        ),
        (
            json!({"action": "read", "section": "gossip"}),
            "Unknown memory section",
        ),
    ] {
        let refusal = host.refused("memory", arguments);
        assert_shape(&refusal, json!({"error": "text", "state": "unknown"}));
        assert_names(&refusal["error"], &[word]);
    }
}

#[test]
fn verdicts_come_newest_first_and_each_reviewers_latest_counts() {
    let project = project();
    let mut host = project.mcp();
    let get = json!({"action": "get", "taskId": "a"});
    assert_shape(
        &host.call("review_verdict", get.clone()),
        json!({"verdicts": [], "summary": {"taskId": "a", "worst": "none", "blocking": false}}),
    );

    let recorded = host.review("a", "security", "block");
    host.review("a", "security", "pass");
    let findings =
        json!([{"severity": "nit", "file": "a.rs", "line": 3, "note": "Name this better."}]);
    let opinion = json!({"taskId": "a", "reviewerId": "style", "verdict": "revise", "findings": findings, "summary": "Nearly."});
    host.call(
        "review_verdict",
        with(opinion.clone(), json!({"action": "record"})),
    );

    assert_shape(
        &recorded,
        json!({"taskId": "a", "reviewerId": "security", "verdict": "block", "path": "text"}),
    );
    assert!(project.dir.join(text(&recorded["path"])).exists());
    let summary = json!({"taskId": "a", "worst": "revise", "byReviewer": {"security": "pass", "style": "revise"}, "blocking": true});
    let (pass, block) = (
        json!({"verdict": "pass", "findings": [], "summary": "absent", "at": "number"}),
        json!({"verdict": "block"}),
    );
    assert_shape(
        &host.call("review_verdict", get.clone()),
        json!({"verdicts": [opinion, pass, block], "summary": summary}),
    );
    assert_shape(
        &host.call(
            "review_verdict",
            with(get, json!({"reviewerId": "security"})),
        ),
        json!({"verdicts": [pass, block], "summary": summary}),
    );
}

#[test]
fn a_verdict_needs_its_reviewer_and_an_objection_a_real_finding() {
    let project = project();
    let mut host = project.mcp();
    for (more, word) in [
        (json!({"verdict": "pass"}), "reviewerId"),
        (json!({"reviewerId": "style"}), "verdict"),
        (
            json!({"reviewerId": "style", "verdict": "block"}),
            "finding",
        ),
        (
            json!({"reviewerId": "style", "verdict": "block", "findings": [{"severity": "nit", "note": "  bad      "}]}),
            "note",
        ),
    ] {
        let refusal = host.refused(
            "review_verdict",
            with(json!({"action": "record", "taskId": "a"}), more),
        );
        assert_names(&refusal, &[word]);
    }
}

#[test]
fn specialists_are_generated_listed_and_retired_and_hand_written_ones_stay() {
    let project = project();
    project.write(
        ".opencode/agent/mine.md",
        "---\ndescription: Mine\n---\nYou are mine.\n",
    );
    let mut host = project.mcp();
    let generate = json!({
        "action": "generate", "agentId": "dba", "role": "DBA", "description": "Schemas", "systemPrompt": "Mind the indexes.",
        "mode": "all", "model": "lab/small", "temperature": 0.2, "steps": 9, "permission": {"psql*": "ask"},
    });

    let generated = host.call("specialist", generate.clone());

    let path = project.dir.join(".opencode/agent/dba.md");
    assert_shape(&generated, json!({"agentId": "dba", "path": path}));
    insta::assert_snapshot!(project.read(".opencode/agent/dba.md").unwrap(), @r"
    ---
    description: Schemas
    role: DBA
    mode: all
    generatedBy: cohort
    model: lab/small
    temperature: 0.2
    permission:
      psql*: ask
      git push*: deny
      npm publish*: deny
      vercel deploy*: deny
      netlify deploy*: deny
      docker push*: deny
      kubectl apply*: deny
      terraform apply*: deny
    steps: 9
    ---

    Mind the indexes.
    ");
    assert_shape(
        &host.refused("specialist", generate),
        json!({"error": "text"}),
    );
    assert_names(
        &host.refused(
            "specialist",
            json!({"action": "generate", "agentId": "bare"}),
        ),
        &["role"],
    );
    assert_shape(
        &host.call("specialist", json!({"action": "list"})),
        json!({"specialists": [
            {"agentId": "dba", "role": "DBA", "path": path, "generatedByUs": true},
            {"agentId": "mine", "role": "absent", "path": "text", "generatedByUs": false},
        ]}),
    );
    for (id, removed) in [("dba", true), ("dba", false), ("mine", false)] {
        assert_shape(
            &host.call("specialist", json!({"action": "retire", "agentId": id})),
            json!({"removed": removed}),
        );
    }
}
