//! Telling the scripts that do the checking from the code that they check.

const INTERPRETERS: [&str; 17] = [
    "sh", "bash", "dash", "zsh", "source", ".", "exec", "env", "node", "deno", "bun", "tsx",
    "python", "python3", "ruby", "perl", "bats",
];
const CHECKING_WORDS: [&str; 9] = [
    "ci", "check", "checks", "test", "tests", "verify", "lint", "smoke", "e2e",
];

/// The files that some commands run, as opposed to those that they only read.
pub(super) struct Scripts(Vec<String>);

impl Scripts {
    pub(super) fn in_commands<'a>(commands: impl IntoIterator<Item = &'a str>) -> Self {
        let simple_commands = commands
            .into_iter()
            .flat_map(|command| command.split([';', '&', '|', '(', ')', '\n']));
        Self(simple_commands.filter_map(program).collect())
    }

    /// Whether `path` is one of them, from whichever folder the command runs it.
    ///
    /// What a script runs in turn is as likely to be the code under test, so it is not followed.
    /// A shell script that is named for checking counts instead, whoever runs it.
    pub(super) fn contains(&self, path: &str) -> bool {
        let is_shell = [".sh", ".bash"].iter().any(|ending| path.ends_with(ending));
        let is_run = |script: &String| {
            path.strip_suffix(script.as_str())
                .is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
        };
        self.0.iter().any(is_run) || is_shell && is_named_for_checking(path)
    }
}

pub(super) fn is_named_for_checking(path: &str) -> bool {
    path.split(['/', '.', '-', '_'])
        .any(|word| CHECKING_WORDS.contains(&word))
}

/// The file that one simple command runs, without what leads up to it, such as `./` or `$PWD/`.
fn program(command: &str) -> Option<String> {
    let words = command
        .split([' ', '\t', '<'])
        .map(|word| word.replace(['"', '\''], ""));
    let mut previous = String::new();
    for word in words.filter(|word| !word.is_empty()) {
        let name = word.rsplit('/').next().unwrap_or(&word);
        if previous == "-m" {
            return Some(format!("{}.py", word.replace('.', "/")));
        }
        if !word.starts_with('-') && !word.contains('=') && !INTERPRETERS.contains(&name) {
            let is_literal = |part: &&str| !part.contains('$') && !matches!(*part, "" | "." | "..");
            return Some(
                word.split('/')
                    .filter(is_literal)
                    .collect::<Vec<_>>()
                    .join("/"),
            )
            .filter(|path| !path.is_empty());
        }
        previous = word;
    }
    None
}
