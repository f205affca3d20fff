//! The `.git` that agents see. It is written as plain files, and Cohort never runs git in it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::files;
use super::state::Session;
use crate::config::Config;
use crate::error::{At, Result};
use crate::{CommitId, no_push, parse};

const BRANCH: &str = "refs/heads/cohort-work";

/// The project's settings that decide what a file's content is, and who commits.
const SHARED: &[&str] = &[
    "author.",
    "committer.",
    "core.attributesfile",
    "core.autocrlf",
    "core.eol",
    "core.excludesfile",
    "core.filemode",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.symlinks",
    "filter.",
    "user.email",
    "user.name",
];

const FIXED: &str = "[core]\n\tbare = false\n\tfsmonitor = false\n\tlogAllRefUpdates = true\n\tsparseCheckout = false\n\
    [commit]\n\tgpgSign = false\n[tag]\n\tgpgSign = false\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n";

impl Session<'_> {
    pub(super) async fn rebuild_visible_git(&self, commit: &CommitId) -> Result<()> {
        let config = config_file(self.repo.config().await?, commit);
        let git_dir = self.directory.join(".git");
        // Not in the background, where it could outlive a cancelled checkout and undo the next.
        files::remove(&git_dir)?;
        self.write_git_dir(&git_dir, commit, &config).at(&git_dir)
    }

    fn write_git_dir(&self, git_dir: &Path, commit: &CommitId, config: &str) -> io::Result<()> {
        let project = &self.repo.inner.common_dir;
        for folder in ["hooks", "info", "objects/info", "refs/heads"] {
            fs::create_dir_all(git_dir.join(folder))?;
        }
        fs::write(git_dir.join("config"), config)?;
        fs::write(
            git_dir.join("objects/info/alternates"),
            [parse::bytes(project), b"/objects\n"].concat(),
        )?;
        fs::write(git_dir.join(BRANCH), format!("{commit}\n"))?;
        fs::write(git_dir.join("HEAD"), format!("ref: {BRANCH}\n"))?;
        for name in ["info/attributes", "info/exclude", "shallow"] {
            if project.join(name).exists() {
                fs::copy(project.join(name), git_dir.join(name))?;
            }
        }
        // That filter looks for its key in the git directory.
        if project.join("git-crypt").exists() {
            symlink(project.join("git-crypt"), git_dir.join("git-crypt"))?;
        }
        // Git needs an index's time to notice edits made in the same second.
        let (mut source, mut copy) = (
            File::open(self.index())?,
            File::create(git_dir.join("index"))?,
        );
        io::copy(&mut source, &mut copy)?;
        copy.set_modified(source.metadata()?.modified()?)
    }
}

fn config_file(config: &Config, commit: &CommitId) -> String {
    let mut file = String::from(match commit.as_str().len() {
        64 => "[core]\n\trepositoryFormatVersion = 1\n[extensions]\n\tobjectFormat = sha256\n",
        _ => "[core]\n\trepositoryFormatVersion = 0\n",
    });
    file += FIXED;
    let shared = config
        .iter()
        .filter(|(key, _)| SHARED.iter().any(|shared| key.starts_with(shared)));
    for (key, value) in shared.chain(no_push::KEYS.map(|key| (key, no_push::REASON))) {
        let Some((section, name)) = key.rsplit_once('.') else {
            continue;
        };
        let header = match section.split_once('.') {
            Some((section, subsection)) => format!("{section} {}", parse::quoted(subsection)),
            None => section.into(),
        };
        file += &format!("[{header}]\n\t{name} = {}\n", parse::quoted(value));
    }
    file
}
