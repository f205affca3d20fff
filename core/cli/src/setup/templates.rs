//! The config files and schemas that `init` writes.

use cohort_config::{Config, ConfigFile, yaml};
use cohort_engine::Plan;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

/// Each schema under `.cohort/schemas/`, by the name of what it describes.
pub(super) fn schemas() -> impl Iterator<Item = (&'static str, Value)> {
    let generator = SchemaSettings::draft07().into_generator();
    let plan = generator.into_root_schema_for::<Plan>().to_value();
    let config = ConfigFile::ALL.map(|file| (file.name(), file.schema()));
    config.into_iter().chain([("plan", plan)])
}

/// A new config file. It sets nothing but what was detected.
pub(super) fn config_file(file: ConfigFile, config: &Config) -> String {
    let body = match file {
        ConfigFile::Orchestrator => orchestrator(config),
        ConfigFile::Models => MODELS.to_owned(),
        ConfigFile::Agents => AGENTS.to_owned(),
        ConfigFile::Memory => MEMORY.to_owned(),
        ConfigFile::Providers => PROVIDERS.to_owned(),
    };
    format!(
        "# yaml-language-server: $schema=../schemas/{}.schema.json\n\
         # Set only what differs from the defaults. `cohort config` shows every value.\n\n{body}",
        file.name()
    )
}

const LIMITS: &str = "\
# budget: { softCapUsd: 5, hardCapUsd: 20 }
# review: { default: [correctness, security] }
";

const NO_CHECKS: &str = "\
# No checks were found, and a task that no check would judge is refused.
# checks:
#   suites:
#     full:
#       - { name: test, command: ./run-tests.sh }
";

const MODELS: &str = "\
# With nothing set, each agent uses the model that you set up in it.
# routing:
#   default: provider/model
#   reviewer: { backend: codex }
";

const AGENTS: &str = "\
# Commands that agents may not run, on top of git push, npm publish and the like.
# default_permission:
#   deny: [\"helm upgrade*\"]
";

const MEMORY: &str = "\
# Sections of project memory, on top of the built-in ones.
# sections: [deployment-notes]
";

const PROVIDERS: &str = "\
# An OpenAI-compatible provider. apiKeyEnv names a variable: never write a key here.
# providers:
#   myllm:
#     apiKeyEnv: MYLLM_KEY
#     baseUrl: http://127.0.0.1:8080/v1
#     models: { small: { cost: { input: 3, output: 15 } } }
";

/// Values are written as JSON, which is YAML that needs no thought about quoting.
fn orchestrator(config: &Config) -> String {
    let (mut suites, mut setup) = (String::new(), String::new());
    for setting in config.explain() {
        let suite = setting.key.strip_prefix("orchestrator.checks.suites.");
        match (setting.origin.as_str(), suite, &setting.value) {
            ("detected", Some(suite), Value::Array(checks)) if !checks.is_empty() => {
                suites += &format!("    {suite}:\n");
                suites.extend(checks.iter().map(|check| {
                    format!(
                        "      - {{ name: {}, command: {}, timeoutMs: {} }}\n",
                        check["name"], check["command"], check["timeoutMs"]
                    )
                }));
            }
            ("detected", None, command @ Value::String(_)) => {
                setup = format!("worktree:\n  setup: {command} # prepares each workspace\n\n");
            }
            _ => {}
        }
    }
    let checks = if !suites.is_empty() {
        format!(
            "# Found in this project. quick judges each task, and full each merge and the \
             landing.\nchecks:\n  suites:\n{suites}\n"
        )
    } else if has_checks(config) {
        String::new()
    } else {
        format!("{NO_CHECKS}\n")
    };
    format!("{checks}{setup}{LIMITS}")
}

pub(super) fn has_checks(config: &Config) -> bool {
    let mut suites = config.orchestrator.checks.suites.values();
    suites.any(|checks| !checks.is_empty())
}

/// `orchestrator.yaml` with `worker.backend` added, if a line can do that and change nothing else.
pub(super) fn with_backend(text: &str, backend: &str) -> Option<String> {
    let read = |text: &str| yaml::parse::<Option<Value>>(text, "").ok();
    let mut wanted = read(text)?.unwrap_or(json!({}));
    wanted["worker"]["backend"] = backend.into();

    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut lines = Vec::from_iter(text.lines().map(str::to_owned));
    match lines.iter().position(|line| line.starts_with("worker:")) {
        Some(header) => {
            let is_content =
                |line: &&String| !matches!(line.trim().chars().next(), None | Some('#'));
            let next = lines[header + 1..].iter().find(is_content);
            let indent = next.map_or(0, |line| line.len() - line.trim_start().len());
            let indent = " ".repeat(if indent == 0 { 2 } else { indent });
            lines.insert(header + 1, format!("{indent}backend: {backend}"));
        }
        None => lines.push(format!("{end}worker:{end}  backend: {backend}")),
    }
    let edited = lines.join(end) + end;
    (read(&edited)? == Some(wanted)).then_some(edited)
}
