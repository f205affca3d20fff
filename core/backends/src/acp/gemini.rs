//! Gemini CLI's set-up: its login and its policy.

use std::{io, path::PathBuf};

use cohort_worker::{Access, Account, BackendError, Command, Host};
use tempfile::NamedTempFile;

use super::policy::Policy;
use crate::{json, process::variable};

const GOOGLE_LOGIN: &str = "oauth-personal";
const API_KEY: &str = "gemini-api-key";
const VERTEX: &str = "vertex-ai";

/// Where Gemini CLI keeps its user's settings, login and sessions.
pub(super) fn home(host: &Host) -> Option<PathBuf> {
    let home = variable(host, "GEMINI_CLI_HOME").or_else(|| variable(host, "HOME"))?;
    Some(PathBuf::from(home).join(".gemini"))
}

/// Sets up this one process, leaving the user's files alone, and says which account it will use.
pub(super) fn configure(
    command: &mut Command,
    host: &Host,
    policy: &Policy,
) -> Result<Account, BackendError> {
    let (env, home) = (&mut command.env, home(host).unwrap_or_default());
    // Gemini reads this file only in a trusted folder, and only if the project has no `.env`.
    let saved = dotenvy::from_path_iter(home.join(".env"))
        .into_iter()
        .flatten();
    env.extend(
        saved
            .flatten()
            .filter(|(name, _)| host.launcher.var(name).is_none()),
    );
    // The relaunch doubles its start-up time.
    env.insert("GEMINI_CLI_NO_RELAUNCH".into(), "true".into());
    // Trust loads the project's instructions, and also hooks that a reviewer must not run.
    if policy.access() == Access::Write {
        env.insert("GEMINI_CLI_TRUST_WORKSPACE".into(), "true".into());
    }
    // An empty list would allow every server.
    let servers = [&["cohort-allows-none".into()], policy.mcp_servers()].concat();
    command
        .args
        .push(format!("--allowed-mcp-server-names={}", servers.join(",")));

    let is_set = |name| env.contains_key(name) || variable(host, name).is_some();
    let settings = json::merged(&home, &["settings.json"]);
    let selected = settings["security"]["auth"]["selectedType"].as_str();
    let implied = [
        ("GOOGLE_GENAI_USE_VERTEXAI", VERTEX),
        ("GEMINI_API_KEY", API_KEY),
    ];
    let implied = implied
        .into_iter()
        .find_map(|(name, kind)| is_set(name).then_some(kind));
    let token_stores = [
        "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "GOOGLE_CLOUD_ACCESS_TOKEN",
    ];
    let has_token = home.join("oauth_creds.json").exists() || token_stores.into_iter().any(is_set);
    // Gemini would wait for a code on stdin, and take Cohort's first request for one.
    if selected == Some(GOOGLE_LOGIN) && !has_token {
        return Err(google_login_lapsed());
    }
    // With no type selected, Gemini opens a new session but refuses to load one.
    if let (None, Some(kind)) = (selected, implied) {
        env.insert("GEMINI_CLI_AUTH_OVERRIDE".into(), kind.into());
    }
    Ok(match selected.or(implied) {
        Some(GOOGLE_LOGIN) => Account::subscription("Google login"),
        Some(VERTEX) => Account::metered("Vertex AI"),
        Some(API_KEY) => Account::metered("Gemini API key"),
        None => Account::metered("the gateway at GOOGLE_GEMINI_BASE_URL"),
        Some(other) => Account::metered(other),
    })
}

pub(super) fn google_login_lapsed() -> BackendError {
    BackendError::Unusable {
        cause: "Gemini CLI is set to log in with Google, and has no token that works".into(),
        fix: "Run `gemini`, and use /auth to log in again or to choose an API key.".into(),
    }
}

/// Makes Gemini ask about commands that look denied, even if its user has allowed them. The file
/// must outlive the process.
pub(super) fn add_policy(
    command: &mut Command,
    host: &Host,
    policy: &Policy,
) -> io::Result<NamedTempFile> {
    let rule = |tools: &str, decision: &str| {
        format!("[[rule]]\ntoolName = {tools}\ndecision = \"{decision}\"\npriority = 900\n")
    };
    let rules: String = match policy.access() {
        Access::ReadOnly => rule(r#"["run_shell_command", "write_file", "replace"]"#, "deny"),
        Access::Write => policy
            .denying_patterns()
            .map(|pattern| {
                let words = pattern.split(|c: char| !c.is_ascii_alphanumeric());
                let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
                rule("\"run_shell_command\"", "ask_user")
                    + &format!("argsPattern = '{}.*'\n", words.join(".*"))
            })
            .collect(),
    };
    let file = NamedTempFile::with_suffix_in(".toml", &host.scratch)?;
    std::fs::write(&file, rules)?;
    let path = file.path().display().to_string();
    command.args.extend(["--admin-policy".into(), path]);
    Ok(file)
}
