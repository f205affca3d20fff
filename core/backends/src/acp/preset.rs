//! The agents that Cohort knows by name.

/// An ACP agent that needs no configuration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AcpPreset {
    /// The backend's name.
    pub name: &'static str,
    /// The program that must be on `PATH`.
    pub program: &'static str,
    /// How to install it, as a sentence.
    pub install: &'static str,
    /// How to log in, as a sentence.
    pub login: &'static str,
    /// The oldest version of the program that Cohort supports.
    pub oldest_version: &'static str,
    pub(super) flavor: Flavor,
    /// The prefix that its models have in `provider/model` names.
    pub(super) provider: &'static str,
    package: &'static str,
    args: &'static [&'static str],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Flavor {
    Claude,
    Codex,
    Gemini,
    Other,
}

pub(super) const PRESETS: &[AcpPreset] = &[
    AcpPreset {
        name: "claude",
        program: "claude-agent-acp",
        install: "Install it with `npm install -g @agentclientprotocol/claude-agent-acp` (Node 22 \
                  or later).",
        login: "Log in with `claude auth login`, or set ANTHROPIC_API_KEY. Claude Code keeps \
                CLAUDE_CODE_OAUTH_TOKEN from its MCP servers, so with that token use `cohort run` \
                in a terminal.",
        oldest_version: "0.117.1",
        flavor: Flavor::Claude,
        provider: "anthropic/",
        package: "@agentclientprotocol/claude-agent-acp",
        args: &[],
    },
    AcpPreset {
        name: "codex",
        program: "codex-acp",
        install: "Install it with `npm install -g @agentclientprotocol/codex-acp`.",
        login: "Log in with `codex login`, or set OPENAI_API_KEY, or the key of the provider in \
                Codex's config.toml.",
        oldest_version: "2.14.1",
        flavor: Flavor::Codex,
        provider: "openai/",
        package: "@agentclientprotocol/codex-acp",
        args: &[],
    },
    AcpPreset {
        name: "gemini",
        program: "gemini",
        install: "Install it with `npm install -g @google/gemini-cli`.",
        login: "Run `gemini` once to log in, or set GEMINI_API_KEY.",
        oldest_version: "0.72.0",
        flavor: Flavor::Gemini,
        provider: "google/",
        package: "@google/gemini-cli",
        args: &["--acp"],
    },
];

impl AcpPreset {
    pub(super) fn command(&self) -> Vec<String> {
        let words = [&self.program].into_iter().chain(self.args);
        words.map(|word| (*word).to_owned()).collect()
    }

    pub(super) fn is_run_by(&self, command: &[String]) -> bool {
        let program = command.first().and_then(|path| path.rsplit('/').next());
        program == Some(self.program) || command.iter().any(|word| word.starts_with(self.package))
    }
}
