//! The files of a project that the built-in backends' agents take orders from.

/// The agents read each other's instructions and skills, so one list serves them all.
pub(crate) fn agent_settings() -> Vec<String> {
    let files = [
        "AGENTS.md",
        "AGENTS.override.md",
        "CLAUDE.md",
        "CLAUDE.local.md",
        "GEMINI.md",
        "opencode.json",
        "opencode.jsonc",
        ".mcp.json",
    ];
    let folders = [".agents", ".claude", ".codex", ".gemini", ".opencode"];
    let names = files.into_iter().chain(folders);
    names.map(|name| format!("**/{name}")).collect()
}

/// The words of a command that could name a file of the project.
pub(crate) fn possible_paths(command: &[String]) -> Vec<String> {
    let is_in_path = |c: char| c.is_alphanumeric() || "/._-".contains(c);
    let words = command
        .iter()
        .flat_map(|argument| argument.split_whitespace());
    let is_path = |word: &&str| {
        word.chars().all(is_in_path) && !word.starts_with(['/', '-']) && !word.contains("..")
    };
    // A bare word is the program or one of its verbs, and may be a source folder's name too.
    let is_file = |word: &&str| word.contains(['/', '.']) && !word.ends_with(['/', '.']);
    words
        .filter(is_path)
        .filter(is_file)
        .map(str::to_owned)
        .collect()
}
