//! The variables by which a host agent marks its own session.
//!
//! An agent that inherits them takes itself for part of that session: it refuses to start, or
//! reports to the host. Keys, logins, config and offline switches are not among them.

use std::collections::BTreeMap;

const NAMES: &[&str] = &[
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_AGENT_SDK_VERSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_CODE_TASK_LIST_ID",
    "CLAUDE_ENV_FILE",
    "CLAUDE_PID",
    "CLAUDE_PROJECT_DIR",
    "CODEX_CI",
    "CODEX_INTERNAL_ORIGINATOR_OVERRIDE",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "CURSOR_AGENT",
    "CURSOR_TRACE_ID",
    "GEMINI_CLI",
    "GEMINI_CLI_NO_RELAUNCH",
    "GEMINI_PROJECT_DIR",
    "GEMINI_SESSION_ID",
    "OPENCODE",
    "OPENCODE_CALLER",
    "OPENCODE_CLIENT",
    "OPENCODE_PID",
    "OPENCODE_PROCESS_ROLE",
    "OPENCODE_RUN_ID",
    "OPENCODE_TERMINAL",
    "OPENCODE_WORKSPACE_ID",
];

const PREFIXES: &[&str] = &[
    "CLAUDE_CODE_CHILD_",
    "CLAUDE_CODE_LAUNCHED_BY_",
    "CLAUDE_CODE_MESSAGING_",
    "CLAUDE_CODE_SESSION",
    "CLAUDE_PLUGIN_",
    "CODEX_SANDBOX",
    "GEMINI_CLI_IDE_",
    "OPENCODE_SERVER_",
    "OPENCODE_SESSION",
];

/// Whether `name` marks the session of the agent that started Cohort, and so must not be inherited.
pub fn is_host_variable(name: &str) -> bool {
    NAMES.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Whether a process with this environment was started under `claude -p`.
pub fn is_claude_print_mode(env: &BTreeMap<String, String>) -> bool {
    env.get("CLAUDE_CODE_ENTRYPOINT")
        .is_some_and(|entry| entry == "sdk-cli")
}
