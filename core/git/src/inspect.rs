//! What to tell the user before a run starts.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::Repo;
use crate::config::Config;
use crate::error::{GitError, Result};
use crate::parse::{self, GITLINK};

impl Repo {
    /// The user's modified, staged and untracked files. Takes no lock.
    pub async fn uncommitted(&self) -> Result<Vec<String>> {
        let git = self.git(
            "status --porcelain -z --no-renames --untracked-files=all --ignore-submodules=none",
        );
        let mut paths: Vec<_> = parse::statuses(&git.run().await?)?
            .iter()
            .map(|entry| parse::lossy(&entry.path))
            .collect();
        paths.sort();
        paths.dedup();
        Ok(paths)
    }

    /// Notes on what will work differently in this repository, or an error if a run cannot work.
    pub async fn inspect(&self) -> Result<Vec<String>> {
        let config = self.config().await?;
        self.check_filters(config).await?;
        let mut notes = Vec::new();
        let hooks = self.hooks(config);
        if !hooks.is_empty() {
            notes.push(format!(
                "the repository's hooks do not run for Cohort's commits: {}",
                hooks.join(", ")
            ));
        }
        if self.root().join(".gitmodules").exists() {
            for entry in parse::tree_entries(&self.git("ls-tree -r -d -z HEAD").run().await?)? {
                if entry.mode == GITLINK && !self.root().join(&entry.path).join(".git").exists() {
                    notes.push(format!(
                        "the submodule {} is not initialised, so it is empty in workspaces; run \
                         `git submodule update --init` if tasks need it",
                        entry.path.display()
                    ));
                }
            }
        }
        Ok(notes)
    }

    async fn check_filters(&self, config: &Config) -> Result<()> {
        for (key, command) in config.iter() {
            let Some((filter, "clean" | "smudge" | "process")) = key
                .strip_prefix("filter.")
                .and_then(|rest| rest.rsplit_once('.'))
            else {
                continue;
            };
            let Some(program) = program_of(command).filter(|program| !self.can_run(program)) else {
                continue;
            };
            // A filter in the global config matters only where files use it.
            let users = self
                .git("ls-files -z")
                .variable("GIT_LITERAL_PATHSPECS", "0")
                .arg(format!(":(attr:filter={filter})"));
            if config.is_on(&format!("filter.{filter}.required")) && !users.run().await?.is_empty()
            {
                return Err(GitError::FilterMissing {
                    filter: filter.into(),
                    program: program.into(),
                });
            }
        }
        Ok(())
    }

    fn can_run(&self, program: &str) -> bool {
        if program.contains('/') {
            return is_executable(&self.root().join(program));
        }
        let path = self
            .env()
            .get("PATH")
            .map_or("/usr/bin:/bin", String::as_str);
        path.split(':')
            .any(|folder| is_executable(&self.root().join(folder).join(program)))
    }

    fn hooks(&self, config: &Config) -> Vec<String> {
        let folder = match config.hooks_path.as_deref() {
            None => self.inner.common_dir.join("hooks"),
            Some(path) => match path.strip_prefix("~/").zip(self.env().get("HOME")) {
                Some((rest, home)) => Path::new(home).join(rest),
                None => self.root().join(path),
            },
        };
        let mut names: Vec<_> = fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| is_executable(&entry.path()))
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .filter(|name| !name.contains('.'))
            .collect();
        names.sort();
        names
    }
}

/// The program that a shell command starts, unless only a shell could tell.
fn program_of(command: &str) -> Option<&str> {
    let command = command.trim_start();
    let word = match command.chars().next()? {
        quote @ ('"' | '\'') => command[1..].split(quote).next()?,
        _ => command.split_whitespace().next()?,
    };
    let is_syntax = word.contains(['$', '=', '(', '{', '`', '~', '\\', ';', '|'])
        || ["cd", "command", "exec", "exit", "if"].contains(&word);
    (!is_syntax).then_some(word)
}

fn is_executable(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}
