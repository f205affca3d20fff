//! The `.git` that agents see. It is written as plain files, and Cohort never runs git in it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::capture::BYTECODE;
use super::state::Session;
use super::{files, visible_config};
use crate::error::{At, Result};
use crate::{CommitId, parse};

const BRANCH: &str = "refs/heads/cohort-work";
const INTEGRATION_BRANCHES: &str = "refs/heads/cohort/integration";
const ALTERNATES: &str = ".git/objects/info/alternates";

/// The user's branches, tags and remote-tracking refs, in the form of git's files.
pub(super) struct Refs {
    packed: Vec<u8>,
    /// Names and targets.
    symbolic: Vec<(PathBuf, Vec<u8>)>,
}

impl Session<'_> {
    pub(super) async fn project_refs(&self) -> Result<Refs> {
        let git = self
            .repo
            .git("for-each-ref refs/heads refs/remotes refs/tags");
        let git = git.arg("--format=%(objectname) %(refname) %(symref)");
        let mut refs = Refs {
            packed: b"# pack-refs with: sorted \n".into(),
            symbolic: Vec::new(),
        };
        for line in git.run().await?.split(|byte| *byte == b'\n') {
            let mut fields = line.split(|byte| *byte == b' ').skip(1);
            let (Some(name), Some(target)) = (fields.next().map(parse::path), fields.next()) else {
                continue;
            };
            if name.starts_with(BRANCH) || name.starts_with(INTEGRATION_BRANCHES) {
                continue;
            }
            if target.is_empty() {
                refs.packed.extend_from_slice(&line[..line.len() - 1]);
                refs.packed.push(b'\n');
            } else {
                refs.symbolic.push((name.into(), target.into()));
            }
        }
        Ok(refs)
    }

    /// A copy of the packed refs that the workspace was given, which are not the agent's work.
    pub(super) fn shown_refs(&self) -> PathBuf {
        self.home.join("refs")
    }

    pub(super) async fn rebuild_visible_git(&self, commit: &CommitId, refs: &Refs) -> Result<()> {
        let config = self.repo.config().await?;
        let config = visible_config::config_file(config, self.repo.root(), commit);
        let (git_dir, shown) = (self.directory.join(".git"), self.shown_refs());
        // Not in the background, where it could outlive a cancelled checkout and undo the next.
        files::remove_all(&git_dir)?;
        files::remove_all(&shown)?;
        fs::write(&shown, &refs.packed).at(shown)?;
        self.write_git_dir(&git_dir, commit, &config, refs)
            .at(&git_dir)?;
        self.link_to_project()
    }

    /// Mends the links to a project that has moved.
    pub(super) async fn follow_project(&self) -> Result<()> {
        let objects = parse::lossy(&self.repo.inner.common_dir.join("objects"));
        if self
            .alternates()
            .is_some_and(|listed| listed.lines().all(|line| line != objects))
        {
            self.hand_over_submodules().await?;
            self.link_to_project()?;
        }
        Ok(())
    }

    /// The object stores that the workspace borrows, unless an agent has replaced its repository.
    pub(super) fn alternates(&self) -> Option<String> {
        let path = self.directory.join(ALTERNATES);
        let mut folders = path.ancestors().skip(1).take(4);
        (folders.all(files::is_folder) && files::is_file(&path)).then(|| files::read(&path))
    }

    fn link_to_project(&self) -> Result<()> {
        let project = &self.repo.inner.common_dir;
        // That filter looks for its key in the git directory.
        let (keys, link) = (
            project.join("git-crypt"),
            self.directory.join(".git/git-crypt"),
        );
        if keys.exists() {
            files::remove_all(&link)?;
            symlink(keys, &link).at(link)?;
        }
        let alternates = self.directory.join(ALTERNATES);
        fs::write(&alternates, [parse::bytes(project), b"/objects\n"].concat()).at(alternates)
    }

    fn write_git_dir(
        &self,
        git_dir: &Path,
        commit: &CommitId,
        config: &str,
        refs: &Refs,
    ) -> io::Result<()> {
        let project = &self.repo.inner.common_dir;
        for folder in ["hooks", "info", "objects/info", "refs/heads", "refs/tags"] {
            fs::create_dir_all(git_dir.join(folder))?;
        }
        fs::write(git_dir.join("config"), config)?;
        fs::write(git_dir.join("packed-refs"), &refs.packed)?;
        for (name, target) in &refs.symbolic {
            let file = git_dir.join(name);
            fs::create_dir_all(file.parent().unwrap_or(git_dir))?;
            fs::write(file, [b"ref: ", &target[..], b"\n"].concat())?;
        }
        fs::write(git_dir.join(BRANCH), format!("{commit}\n"))?;
        fs::write(git_dir.join("HEAD"), format!("ref: {BRANCH}\n"))?;
        for name in ["info/attributes", "shallow"] {
            if project.join(name).exists() {
                fs::copy(project.join(name), git_dir.join(name))?;
            }
        }
        let excludes = fs::read(project.join("info/exclude")).unwrap_or_default();
        let excludes = [&excludes, &b"\n"[..], BYTECODE.as_bytes(), b"\n"].concat();
        fs::write(git_dir.join("info/exclude"), excludes)?;
        // Git needs an index's time to notice edits made in the same second.
        let (mut source, mut copy) = (
            File::open(self.index())?,
            File::create(git_dir.join("index"))?,
        );
        io::copy(&mut source, &mut copy)?;
        copy.set_modified(source.metadata()?.modified()?)
    }
}
