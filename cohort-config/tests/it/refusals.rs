use insta::assert_snapshot;

use crate::load;

fn refusals(file: &str, texts: &[&str]) -> String {
    let refusal = |text: &&str| load(&[(file, text)], &[("SECRET", "hunter2")]).unwrap_err();
    texts.iter().map(refusal).collect::<Vec<_>>().join("\n")
}

#[test]
fn mistakes_in_orchestrator_yaml() {
    let refused = refusals(
        "orchestrator.yaml",
        &[
            "budget:\n  softCapUsd: 1\n  hardCapUSD: 2",
            "colour: red",
            "budget:\n  hardCapUsd: $20",
            "budget:\n  hardCapUsd: ${SECRET}",
            "budget:\n  hardCapUsd:20",
            "budget: { hardCapUsd: ${SECRET} }",
            "budget:\n\thardCapUsd: 20",
            "budget: {softCapUsd: 9, hardCapUsd: 8}",
            "budget: {softCapUsd: 21}",
            "budget: {hardCapUsd: .inf}",
            "budget: {}\nworker: {}\nbudget: {}",
            "worker:\n  maxConcurrent: 0",
            "worker:\n  maxRepairs: 1.5",
            "worktree:\n  copy: [.env, ../up]",
            "review:\n  default: Security",
            "checks:\n  usage:\n    verify: quik",
            "checks:\n  usage:\n    verify: ${SECRET}",
            "checks:\n  suites:\n    a:\n      - name: a\n        command: for f in *; do cat ${f}; done",
            "checks:\n  suites:\n    a:\n      - name: a\n        command: ! grep x y",
            "checks:\n  suites:\n    a:\n      - name: a\n        command: [ -f x ]",
            "checks:\n  suites:\n    a:\n      - name: a\n        command: ${UNSET:-}",
            "checks:\n  suites:\n    a:\n      - name: a\n        command: ${A:-${B}}",
            "checks:\n  suites:\n    a:\n      - name: a",
            "checks:\n  suites:\n    a:\n      name: a",
            "\"\\e[31m\": 1",
        ],
    );
    assert_snapshot!("orchestrator", refused);
}

#[test]
fn mistakes_in_the_other_files() {
    let refused = [
        refusals(
            "models.yaml",
            &[
                "routing: {docs: {modle: a/b}}",
                "routing: {docs: 'auto:best'}",
                "downgrade_on_soft_cap: smal_model",
            ],
        ),
        refusals("memory.yaml", &["sections: [ok, ../up]"]),
        refusals(
            "providers.yaml",
            &[
                "providers: {a: {baseUrl: 'http://localhost'}}",
                "providers: {a: {apiKeyEnv: A, baseUrl: '${SECRET}'}}",
                "backends: {a: {kind: '${SECRET}', command: [a]}}",
                "backends: {a: {kind: command, command: sh agent.sh}}",
            ],
        ),
    ];
    assert_snapshot!("other_files", refused.join("\n"));
}

#[test]
fn files_that_would_go_unread() {
    let refused = [
        refusals("orchestrater.yaml", &[""]),
        refusals("models.json", &["{}"]),
        load(&[("models.yaml", ""), ("models.yml", "")], &[]).unwrap_err(),
        load(&[("models.yaml", &"#".repeat((1 << 20) + 1))], &[]).unwrap_err(),
        load(&[], &[("AGENTIC_CONFIG_DIR", "no-such-folder")]).unwrap_err(),
    ];
    assert_snapshot!(refused.join("\n"), @r"
    config/orchestrater.yaml: is not a config file that Cohort reads; did you mean `orchestrator.yaml`?
    config/models.json: is not a config file that Cohort reads; did you mean `models.yaml`?
    config: holds both models.yaml and models.yml; keep one
    config/models.yaml: is over the limit of 1 MiB
    AGENTIC_CONFIG_DIR: no-such-folder is not a folder; correct the variable or unset it
    ");
    load(
        &[
            ("README.md", "x"),
            ("models.yaml.bak", "x"),
            ("._models.yaml", "x"),
        ],
        &[],
    )
    .unwrap();
}

#[test]
fn a_literal_key_is_refused_without_being_echoed() {
    for entry in [
        "{apiKeyEnv: sk-hunter2}",
        "{apiKeyEnv: gsk_hunter2AbCdEfGhIjKlMnOpQr}",
        "{apiKeyEnv: '${SECRET}'}",
        "{apiKeyEnv: A, apiKey: hunter2}",
        "{apiKeyEnv: A, options: {api_key: '${A:-hunter2}'}}",
        "sk-hunter2",
    ] {
        let refusal = refusals("providers.yaml", &[&format!("providers:\n  a: {entry}")]);
        assert!(
            refusal.starts_with("config/providers.yaml:2: providers.a")
                && !refusal.contains("hunter2"),
            "{refusal}"
        );
    }
    load(
        &[(
            "providers.yaml",
            "providers: {a: {apiKeyEnv: AZURE_OPENAI_GPT4_PRODUCTION_API_KEY_2}}",
        )],
        &[],
    )
    .unwrap();
}

#[test]
fn an_mcp_server_is_named_as_in_the_agents_settings() {
    let refused = refusals(
        "orchestrator.yaml",
        &["worker:\n  mcpServers: [docs, 'a,b']"],
    );
    assert_snapshot!(refused, @"config/orchestrator.yaml:2: worker.mcpServers[1]: must be a server's name in the agent's settings: letters, digits, `_` or `-`");
}
