//! Decides what an agent may do, with no person to ask.

use std::path::{Component, Path, PathBuf};

use agent_client_protocol::v1::schema::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, SelectedPermissionOutcome,
    ToolKind,
};
use cohort_worker::{Access, AgentDefinition, Host, SessionSpec, text::matches};
use serde_json::Value;

use super::{preset::Flavor, shell, transcript::Tool};

/// The keys of an agent file's `permission` that name a tool of OpenCode other than its shell.
#[rustfmt::skip]
const OTHER_TOOLS: &[&str] = &[
    "edit", "write", "read", "glob", "grep", "list", "task", "skill", "lsp", "question",
    "todowrite", "webfetch", "websearch", "external_directory", "doom_loop",
];

#[derive(Clone)]
pub(super) struct Policy {
    access: Access,
    /// The folder that the agent's own rules must keep it in, where Cohort does not confine it.
    unconfined_in: Option<PathBuf>,
    mcp_servers: Vec<String>,
    denied: Vec<String>,
    /// The agent file's command patterns, and whether each denies. The last match wins.
    persona: Vec<(String, bool)>,
}

impl Policy {
    pub(super) fn new(spec: &SessionSpec) -> Self {
        let mut persona = Vec::new();
        for (key, value) in spec.agent.iter().flat_map(|agent| &agent.permission) {
            match (key.as_str(), value) {
                ("bash", Value::Object(rules)) => {
                    persona.extend(
                        rules
                            .iter()
                            .map(|(pattern, action)| (pattern.clone(), action == "deny")),
                    );
                }
                ("bash", action) => persona.push(("*".into(), action == "deny")),
                (key, action) if !OTHER_TOOLS.contains(&key) => {
                    persona.push((key.into(), action == "deny"))
                }
                _ => {}
            }
        }
        let may_write = spec.host.access == Access::Write && spec.role.access() == Access::Write;
        Self {
            access: if may_write {
                Access::Write
            } else {
                Access::ReadOnly
            },
            mcp_servers: if may_write {
                spec.mcp_servers.clone()
            } else {
                Vec::new()
            },
            denied: spec.denied_commands.clone(),
            persona,
            ..Self::bare(&spec.host, &spec.directory)
        }
    }

    /// The policy of a session that will get no prompt.
    pub(super) fn bare(host: &Host, directory: &Path) -> Self {
        Self {
            access: host.access,
            unconfined_in: (!host.launcher.confines()).then(|| directory.to_owned()),
            mcp_servers: Vec::new(),
            denied: Vec::new(),
            persona: Vec::new(),
        }
    }

    pub(super) fn is_confined(&self) -> bool {
        self.unconfined_in.is_none()
    }

    pub(super) fn mcp_servers(&self) -> &[String] {
        &self.mcp_servers
    }

    pub(super) fn access(&self) -> Access {
        self.access
    }

    pub(super) fn denying_patterns(&self) -> impl Iterator<Item = &String> {
        let persona = self.persona.iter().filter(|(_, denies)| *denies);
        self.denied
            .iter()
            .chain(persona.map(|(pattern, _)| pattern))
    }

    /// Fails with the reason for a refusal.
    pub(super) fn check(&self, tool: &Tool, flavor: Flavor) -> Result<(), String> {
        if let Some(name) = &tool.mcp_name {
            return self.check_mcp_tool(name);
        }
        // Gemini gives the command only as the title.
        let title = (tool.kind == ToolKind::Execute).then_some(&tool.title);
        let command = tool.command.as_ref().or(title);
        let reads = match command {
            // Codex has no other way to read, and must ask where its sandbox cannot start.
            Some(script) => tool.kind == ToolKind::Execute && only_reads(script),
            None => matches!(
                tool.kind,
                ToolKind::Read | ToolKind::Search | ToolKind::Think
            ),
        };
        if self.access == Access::ReadOnly && !reads {
            return Err(format!(
                "refused `{}`: this session may only read",
                tool.summary()
            ));
        }
        if let Some(directory) = self.unconfined_in.as_ref().filter(|_| !reads) {
            // Codex asks only for what its sandbox refuses.
            let is_outside = |path: &PathBuf| !is_inside(path, directory);
            if flavor == Flavor::Codex || command.is_none() && tool.paths.iter().any(is_outside) {
                return Err(format!(
                    "refused `{}`: it would leave the agent's own sandbox, which stays on where \
                     Cohort cannot confine",
                    tool.summary()
                ));
            }
        }
        command.map_or(Ok(()), |script| self.check_command(script))
    }

    /// Checks a tool named `mcp__SERVER__TOOL`, in which Codex writes `-` as `_`.
    pub(super) fn check_mcp_tool(&self, name: &str) -> Result<(), String> {
        let plain = |text: &str| text.replace('-', "_");
        let is_of = |server| plain(name).starts_with(&plain(&format!("mcp__{server}__")));
        match self.mcp_servers.iter().any(is_of) {
            true => Ok(()),
            false => Err(format!(
                "refused {name}: worker.mcpServers does not name its server"
            )),
        }
    }

    pub(super) fn check_command(&self, script: &str) -> Result<(), String> {
        let commands = shell::commands(script)
            .map_err(|_| "refused a command that nests too deeply to check")?;
        for words in commands {
            let spellings = Vec::from_iter(shell::spellings(&words));
            let applies = |pattern: &String| spellings.iter().any(|line| matches(pattern, line));
            let persona = self.persona.iter().rfind(|(pattern, _)| applies(pattern));
            let persona = persona.and_then(|(pattern, denies)| denies.then_some(pattern));
            if let Some(pattern) = self
                .denied
                .iter()
                .find(|pattern| applies(pattern))
                .or(persona)
            {
                return Err(format!("refused a command, because `{pattern}` is denied"));
            }
        }
        Ok(())
    }
}

fn is_inside(path: &Path, directory: &Path) -> bool {
    let path = directory.join(path);
    let existing = path.ancestors().find_map(|it| it.canonicalize().ok());
    let real = existing.zip(directory.canonicalize().ok());
    real.is_some_and(|(existing, directory)| existing.starts_with(directory))
        && path.components().all(|it| it != Component::ParentDir)
}

/// Whether `script` plainly does nothing but read. In doubt it does not.
fn only_reads(script: &str) -> bool {
    let is_line_range = |range: &str| {
        let range = range.strip_suffix('p');
        range.is_some_and(|range| range.chars().all(|c| c.is_ascii_digit() || c == ','))
    };
    let reads = |words: &Vec<String>| {
        let words = Vec::from_iter(words.iter().map(String::as_str));
        let has = |prefix: &str| words.iter().any(|word| word.starts_with(prefix));
        match words[..] {
            [
                "cat" | "cd" | "grep" | "head" | "ls" | "nl" | "pwd" | "tail" | "wc",
                ..,
            ] => true,
            ["rg", ..] => !has("--pre") && !has("--hostname-bin"),
            ["git", "diff" | "log" | "ls-files" | "show" | "status", ..] => !has("--ou"),
            ["sed", "-n", range] => is_line_range(range),
            ["sed", "-n", range, file] => is_line_range(range) && !file.starts_with('-'),
            _ => false,
        }
    };
    let is_plain = !script.contains(['<', '>', '=', '$', '`', '{']);
    is_plain && shell::commands(script).is_ok_and(|commands| commands.iter().all(reads))
}

/// The settings of an agent file that ACP cannot pass on.
pub(super) fn unused_settings(agent: &AgentDefinition) -> Vec<String> {
    let tools = agent
        .permission
        .iter()
        .filter(|(key, action)| OTHER_TOOLS.contains(&key.as_str()) && *action != "allow");
    let tools = tools.map(|(key, _)| format!("permission.{key}"));
    let temperature = agent.temperature.map(|_| "temperature".to_owned());
    tools
        .chain(temperature)
        .chain(agent.other.keys().cloned())
        .collect()
}

/// Never "always allow": the agent would stop asking, and might store that in its user's settings.
pub(super) fn choose(options: &[PermissionOption], allowed: bool) -> RequestPermissionOutcome {
    let kind = match allowed {
        true => PermissionOptionKind::AllowOnce,
        false => PermissionOptionKind::RejectOnce,
    };
    match options.iter().find(|option| option.kind == kind) {
        Some(option) => RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
            option.option_id.clone(),
        )),
        None => RequestPermissionOutcome::Cancelled,
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, sample::select, test_runner::RngSeed};

    use super::*;

    fn refuses(script: &str) -> bool {
        let policy = Policy {
            access: Access::Write,
            unconfined_in: None,
            mcp_servers: Vec::new(),
            denied: vec!["git push*".into(), "npm publish *".into()],
            persona: vec![
                ("rm *".into(), true),
                ("rm tmp/*".into(), false),
                ("git *".into(), false),
            ],
        };
        policy.check_command(script).is_err()
    }

    #[test]
    fn denied_commands_are_found_in_any_spelling() {
        for script in [
            "git  push",
            "'git' \"push\" origin",
            "git \\\n  push",
            "/usr/bin/git -C . -c a=b push",
            "A=1 B='x y' git push",
            "timeout -s KILL 5 env -i git push",
            "2>/dev/null git push",
            "if true; then git push; fi",
            "echo `git push`",
            "diff <(git push) x",
            "bash -lc 'cd x && git push'",
            "eval git push",
            "bash <<EOF\ngit push\nEOF",
            "sh <<< 'git push'",
            "git commit -m \"$(cat <<'EOF'\nDon't (ever\nEOF\n)\" && git push",
            "# don't\ngit push",
            "((x = 1 << 2))\ngit push",
            "npm --silent publish",
            "rm src/main.rs",
            &"(".repeat(100_000),
        ] {
            assert!(refuses(script), "{script:.80}");
        }
    }

    #[test]
    fn mentions_of_a_denied_command_are_allowed() {
        for script in [
            "git commit -m 'fix git push'",
            "git stash push",
            "echo \"done; git push\" # git push",
            "grep -r 'git push' docs",
            "cat > README.md <<EOF\ngit push\nEOF\nls",
            "npm publisher",
            "rm tmp/x",
        ] {
            assert!(!refuses(script), "{script}");
        }
    }

    #[test]
    fn only_plain_readers_count_as_reading() {
        for script in [
            "cat a | head -5",
            "cd src && rg -n 'fn main'",
            "sed -n '1,80p' a",
            "git diff HEAD~",
        ] {
            assert!(only_reads(script), "{script}");
        }
        for script in [
            "cat a > b",
            "cat a; rm a",
            "cat $(rm a)",
            "rg --pre sh x",
            "sed -n 1p -i",
            "sed -n 'w b' a",
            "git diff --output b",
            "git checkout .",
            "PATH=. ls",
            "./cat",
        ] {
            assert!(!only_reads(script), "{script}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn chaining_changes_no_verdict(layers in prop::collection::vec(select(&[
            "cd x && @", "@ || true", "ls\n@", "ls | @", "(@)", "{ @; }", "echo \"$(@)\"", "ls & @", "@ 2>&1", "sh",
        ][..]), 0..7)) {
            let wrap = |core: &str| layers.iter().fold(core.to_owned(), |inner, layer| match *layer {
                "sh" => format!("sh -c '{}'", inner.replace('\'', r"'\''")),
                layer => layer.replace('@', &inner),
            });
            prop_assert!(refuses(&wrap("git push")));
            prop_assert!(!refuses(&wrap("git status")));
        }

        #[test]
        fn nothing_that_follows_hides_a_command(rest in "[a-c \\n\"'`$()<>&|;#\\\\é-]{0,40}") {
            let script = format!("git push\n{rest}");
            prop_assert!(refuses(&script));
        }
    }
}
