use std::path::Path;

use cohort_config::{CheckSpec, Config, ConfigFile, Cost, DirectorySource, Job, ModelChoice};
use serde_json::json;

use crate::{env, folder, load, orchestrator};

#[test]
fn defaults_are_safe_and_load_as_a_project_s_own_files() {
    let config = load(&[], &[]).unwrap();
    let settings = &config.orchestrator;
    assert_eq!(
        (settings.budget.soft_cap_usd, settings.budget.hard_cap_usd),
        (5.0, 20.0)
    );
    assert!(settings.human_gates.plan_approval && settings.human_gates.pre_merge);
    assert_eq!(
        config.route(Job::Task(None), None, None, true).model,
        ModelChoice::AgentDefault
    );

    for file in ConfigFile::ALL {
        let copy = load(&[(&format!("{}.yml", file.name()), file.defaults())], &[]).unwrap();
        assert_eq!(copy.snapshot(), config.snapshot());
        assert!(copy.notes().is_empty());
    }
}

#[test]
fn files_of_the_typescript_version_load() {
    let files = [
        (
            "orchestrator.yaml",
            "budget: {softCapUsd: 5, hardCapUsd: 20}\nreplan: {maxIterations: 2}\n\
             humanGates: {planApproval: true, preMerge: true}\n\
             worker: {maxConcurrent: 3, timeoutMinutes: 30, infraRetryMax: 3}\nworktree: {baseDir: null}\n\
             checks:\n  suites:\n    quick: [{name: typecheck, command: npm run typecheck, timeoutMs: 120000}]\n\
             \x20   full: [{name: test, command: npm test, timeoutMs: 300000}]\n\
             \x20 usage: {verify: quick, integration: full, regression: full}",
        ),
        (
            "models.yaml",
            "routing:\n  default: auto:free\ndowngrade_on_soft_cap: small_model\nsmall_model: auto:free",
        ),
        (
            "agents.yaml",
            "archetypes: []\ndefault_permission: {deny: ['git push*']}\nmax_concurrent_specialists: 5",
        ),
        (
            "memory.yaml",
            "store: jsonl\nretention: {decisions: project}\nmaxContextTokensPerHandoff: 8000\nsummarizationModel: null",
        ),
        (
            "providers.yaml",
            "providers: {anthropic: {apiKeyEnv: ANTHROPIC_API_KEY}}\nopencode_binary_path: opencode",
        ),
    ];
    let config = load(&files, &[]).unwrap();
    assert_eq!(
        config.orchestrator.checks.suites["quick"][0].timeout_ms,
        120_000
    );
    assert_eq!(
        config.route(Job::Planner, None, None, false).model,
        ModelChoice::AutoFree
    );
    assert_eq!(config.agents.denied_commands().len(), 7);
    assert!(config.notes().is_empty());
}

#[test]
fn files_with_nothing_to_say_keep_the_defaults() {
    for text in [
        "",
        "\u{feff}",
        "# later\r\n",
        "---\n",
        "{}",
        "budget:\nchecks:\n  suites:\n    quick:\n",
        "x-a: ${UNSET}",
    ] {
        assert_eq!(
            orchestrator(text).snapshot(),
            orchestrator("").snapshot(),
            "{text:?}"
        );
    }
}

#[test]
fn suites_add_up_and_may_share_anchors() {
    let config = orchestrator(
        "\u{feff}x-slow: &slow {timeoutMs: 9}\r\nx-flaky: &flaky {<<: *slow, retries: 2}\r\n\
         checks:\r\n  usage: {regression: ''}\r\n  suites:\r\n    none: []\r\n    smoke:\r\n\
         \x20     - {<<: *flaky, name: 1.10, command: true}\r\n",
    );
    let suites = &config.orchestrator.checks.suites;
    assert_eq!(
        suites.keys().collect::<Vec<_>>(),
        ["full", "none", "quick", "smoke"]
    );
    assert_eq!(
        suites["smoke"],
        [CheckSpec {
            timeout_ms: 9,
            retries: 2,
            ..CheckSpec::new("1.10", "true")
        }]
    );
    assert_eq!(
        Config::from_snapshot(&config.snapshot(), &env(&[]))
            .unwrap()
            .orchestrator,
        config.orchestrator
    );
}

#[test]
fn variables_take_the_key_s_type_and_stay_out_of_what_is_shown() {
    let text = "budget:\n  hardCapUsd: ${CAP}\nhumanGates:\n  preMerge: ${GATE:-false}\n\
                worktree:\n  baseDir: ~/pool\n  setup: login ${TOKEN} $${f} $f ${f%.c} $$";
    let variables = [
        ("CAP", "2.5"),
        ("TOKEN", "hunter2"),
        ("ANTHROPIC_API_KEY", "k"),
        ("HOME", "/h"),
    ];
    let config = load(&[("orchestrator.yaml", text)], &variables).unwrap();
    let settings = &config.orchestrator;
    assert_eq!(
        (settings.budget.soft_cap_usd, settings.budget.hard_cap_usd),
        (2.5, 2.5)
    );
    assert!(!settings.human_gates.pre_merge);
    assert_eq!(
        settings.worktree.setup.as_deref(),
        Some("login hunter2 ${f} $f ${f%.c} $$")
    );
    assert_eq!(
        settings.worktree.base_dir.as_deref(),
        Some(Path::new("/h/pool"))
    );
    assert_eq!(
        json!(config.secrets()),
        json!([
            ["ANTHROPIC_API_KEY", "k"],
            ["CAP", "2.5"],
            ["TOKEN", "hunter2"]
        ])
    );

    let shown = format!(
        "{config:?} {} {} {:?}",
        json!(config),
        config.snapshot(),
        config.explain()
    );
    assert!(shown.contains("${TOKEN}") && !shown.contains("hunter2"));
    assert_eq!(
        &Config::from_snapshot(&config.snapshot(), &env(&variables))
            .unwrap()
            .orchestrator,
        settings
    );
    assert!(Config::from_snapshot(&json!({}), &env(&[])).is_err());
}

#[test]
fn the_shared_folder_lies_between_the_defaults_and_the_project() {
    let shared = folder(&[(
        "orchestrator.yaml",
        "worker: {maxConcurrent: 8, maxSteps: 8}",
    )]);
    let variables = [("AGENTIC_CONFIG_DIR", shared.path().to_str().unwrap())];
    let settings = load(&[("orchestrator.yml", "worker: {maxSteps: 9}")], &variables)
        .unwrap()
        .explain();
    let explained = |key: &str| {
        let setting = settings
            .iter()
            .find(|setting| setting.key == format!("orchestrator.worker.{key}"))
            .unwrap();
        format!(
            "{} {}",
            setting.value,
            setting.origin.rsplit('/').next().unwrap()
        )
    };
    assert_eq!(
        ["maxRepairs", "maxConcurrent", "maxSteps"].map(explained),
        ["2 default", "8 orchestrator.yaml", "9 orchestrator.yml"]
    );
}

#[test]
fn the_deny_floor_cannot_be_removed() {
    let denied = |text| {
        load(&[("agents.yaml", text)], &[])
            .unwrap()
            .agents
            .denied_commands()
    };
    let floor = denied("");
    assert!(floor.contains(&"git push*".to_owned()));
    assert_eq!(denied("default_permission: {deny: []}"), floor);
    assert_eq!(
        denied("default_permission: {deny: helm*}"),
        [floor, vec!["helm*".into()]].concat()
    );
}

#[test]
fn providers_add_up_and_give_prices() {
    let text = "providers:\n  a:\n    apiKeyEnv: A_KEY\n    weight: 0.70\n    apiKey: ${A_KEY}\n    models:\n      unpriced:\n\
                \x20     both: {cost: {input: 1, output: 2}}\n      org/one: {cost: {input: 3, output: 4}}\n\
                \x20 b: {apiKeyEnv: B_KEY, models: {both: {cost: {input: 5, output: 6}}}}";
    let providers = load(&[("providers.yaml", text)], &[("A_KEY", "k")])
        .unwrap()
        .providers;
    assert_eq!(
        providers.providers.keys().collect::<Vec<_>>(),
        ["a", "anthropic", "b"]
    );
    assert_eq!(providers.providers["a"].extra["weight"], 0.7);
    assert!(providers.providers["a"].models.contains_key("unpriced"));
    let input = |model| providers.price(model).map(|Cost { input, .. }| input);
    assert_eq!(
        ["b/both", "a/org/one", "org/one"].map(input),
        [Some(5.0), Some(3.0), Some(3.0)]
    );
    assert_eq!(["both", "a/unpriced", "b/org/one"].map(input), [None; 3]);
}

#[test]
fn settings_that_do_nothing_are_noted() {
    let dir = folder(&[
        ("agents.yaml", "archetypes: [{id: a}]"),
        ("memory.yaml", "store: sqlite"),
        ("models.yaml", "routing: {reviwer: a/b, review: a/b}"),
        (
            "providers.yaml",
            "providers: {anthropic: {baseURL: 'http://localhost'}}",
        ),
    ]);
    let config = Config::load(dir.path(), &DirectorySource::new(dir.path()), &env(&[])).unwrap();
    insta::assert_snapshot!(config.notes().join("\n").replace(dir.path().to_str().unwrap(), "config"), @r"
    config/models.yaml: routing.reviwer is read as a task type; did you mean `reviewer`?
    config/agents.yaml: archetypes has no effect: specialists are files in .opencode/agent/
    config/memory.yaml: store has no effect: memory is kept as plain files in .cohort/memory/
    config/providers.yaml: providers.anthropic.baseURL has no effect on the built-in backends; did you mean `baseUrl`?
    ");
}

#[test]
fn schemas_describe_what_a_user_may_write() {
    for file in ConfigFile::ALL {
        assert!(file.schema().get("required").is_none());
        assert_eq!(file.schema()["additionalProperties"], false);
    }
    let definitions = &ConfigFile::Orchestrator.schema()["definitions"];
    assert!(definitions["Budget"].get("required").is_none());
    assert_eq!(
        definitions["Budget"]["properties"]["hardCapUsd"]["type"],
        json!(["number", "string", "null"])
    );
    assert_eq!(
        definitions["CheckSpec"]["required"],
        json!(["name", "command"])
    );
}

#[test]
fn confinement_takes_whole_paths() {
    let loaded = |text| load(&[("orchestrator.yaml", text)], &[("HOME", "/h")]);
    let config = loaded("confinement: {writable: [~/tool, data], readable: [~/.aws]}").unwrap();
    let paths = serde_json::json!(config.orchestrator.confinement).to_string();
    assert_eq!(
        paths,
        r#"{"writable":["/h/tool","data"],"readable":["/h/.aws"]}"#
    );
    let error = loaded("confinement: {writable: [/opt/*]}").unwrap_err();
    assert!(
        error.contains("confinement.writable") && error.contains("no wildcard"),
        "{error}"
    );
}
