//! A submodule that the user has initialised is a workspace of the user's copy, nested in this one.

use std::fs;
use std::path::Path;
use std::pin::Pin;

use serde::{Deserialize, Serialize};

use super::capture::keep_files;
use super::rescue::{head_of, named_commits};
use super::reset::Ignored;
use super::state::Session;
use super::{Leftovers, Workspace, files};
use crate::error::{At, GitError, Result};
use crate::land::file_above;
use crate::parse::{self, Entry, GITLINK};
use crate::{Commit, CommitId, Repo, Signing, ids};

/// Submodules nest, and a recursive future needs a type with a name.
type Nested<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Submodule {
    path: Vec<u8>,
    commit: CommitId,
}

impl Submodule {
    pub(super) fn new(path: &Path, commit: CommitId) -> Self {
        Self {
            path: parse::bytes(path).into(),
            commit,
        }
    }

    pub(super) fn path(&self) -> &Path {
        parse::path(&self.path)
    }

    fn pointer(&self, commit: &CommitId) -> Entry {
        Entry {
            mode: GITLINK.into(),
            id: commit.to_string(),
            path: self.path().into(),
        }
    }

    fn edited(&self, kept: String) -> GitError {
        GitError::SubmoduleEdited {
            path: parse::text(&self.path),
            kept,
        }
    }
}

impl Session<'_> {
    pub(super) fn populate_submodules<'s>(
        &'s self,
        submodules: &'s [Submodule],
        is_clean: bool,
        ignored: &'s Ignored,
    ) -> Nested<'s, ()> {
        Box::pin(async move {
            for old in &self.state.submodules {
                if submodules.iter().all(|new| new.path != old.path)
                    && let Some((nested, _)) = self.nested(old).await?
                {
                    Session::open(&nested).await?.release().await?;
                }
            }
            for submodule in submodules {
                let directory = self.directory.join(submodule.path());
                let Some((nested, commit)) = self.nested(submodule).await? else {
                    files::remove_all(&directory)?;
                    fs::create_dir_all(&directory).at(&directory)?;
                    continue;
                };
                match if is_clean {
                    Ok(())
                } else {
                    nested.hand_over().await
                } {
                    Ok(()) | Err(GitError::WorkspaceMissing { .. }) => {
                        let ignored = ignored.within(submodule.path());
                        nested.reset(&commit, &Leftovers::Discard, &ignored).await?
                    }
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        })
    }

    pub(super) fn remove_submodule<'s>(&'s self, submodule: &'s Submodule) -> Nested<'s, ()> {
        Box::pin(async move {
            match self.nested(submodule).await? {
                Some((nested, _)) => nested.remove(Leftovers::Discard).await,
                None => Ok(()),
            }
        })
    }

    pub(super) fn hand_over_submodules(&self) -> Nested<'_, ()> {
        Box::pin(async move {
            for submodule in &self.state.submodules {
                if let Some((nested, _)) = self.populated(submodule).await? {
                    match nested.hand_over().await {
                        Err(GitError::WorkspaceMissing { .. }) => {}
                        handed_over => handed_over?,
                    }
                }
            }
            Ok(())
        })
    }

    /// For each submodule whose tracked files were edited, an index entry for a commit of them.
    pub(super) fn edited_submodules(&self) -> Nested<'_, Vec<Entry>> {
        Box::pin(async move {
            let mut pointers = Vec::new();
            for submodule in &self.state.submodules {
                if let Some((nested, pinned)) = self.populated(submodule).await?
                    && let Some(tree) = nested.edited_tree().await?
                {
                    let (repo, parents) = (&nested.repo, [&pinned.id]);
                    let edited = repo.commit(&tree, &parents, "Edit files", Signing::Never);
                    pointers.push(submodule.pointer(&edited.await?.id));
                }
            }
            Ok(pointers)
        })
    }

    /// The index entries of the submodules that were moved to another published commit.
    pub(super) async fn submodule_pointers(&self, folder: &str) -> Result<Vec<Entry>> {
        let mut pointers = Vec::new();
        for submodule in &self.state.submodules {
            pointers.extend(self.submodule_pointer(submodule, folder).await?);
        }
        Ok(pointers)
    }

    /// Keeps any work in a submodule, and fails if it is work that cannot land.
    pub(super) fn submodule_pointer<'s>(
        &'s self,
        submodule: &'s Submodule,
        folder: &'s str,
    ) -> Nested<'s, Option<Entry>> {
        Box::pin(async move {
            let path = submodule.path();
            if !files::has_content(&self.directory.join(path))
                || file_above(self.directory, path).is_some()
            {
                return Ok(None);
            }
            let Some((nested, pinned)) = self.populated(submodule).await? else {
                return self
                    .check_unpopulated(submodule, folder)
                    .await
                    .map(|()| None);
            };
            let tree = nested.snapshot(&[], folder).await?;
            if tree == pinned.tree {
                return Ok(None);
            }
            if let Some(head) = head_of(&nested.directory.join(".git"))
                && nested
                    .repo
                    .resolve(head.as_str())
                    .await?
                    .is_some_and(|commit| commit.tree == tree)
                && !nested
                    .repo
                    .git("for-each-ref --count=1 refs/remotes --contains")
                    .arg(head.as_str())
                    .run()
                    .await?
                    .is_empty()
            {
                return Ok(Some(submodule.pointer(&head)));
            }
            let kept = keep_files(&nested.repo, folder, &tree, Some(&pinned.id)).await?;
            Err(submodule.edited(format!("{kept} in your copy of the submodule")))
        })
    }

    /// Cohort left this submodule empty, and someone has cloned it or written there.
    async fn check_unpopulated(&self, submodule: &Submodule, folder: &str) -> Result<()> {
        let directory = self.directory.join(submodule.path());
        let link = files::read(&directory.join(".git"));
        let git_dir = directory.join(link.trim_end().strip_prefix("gitdir: ").unwrap_or(".git"));
        let index = self.scratch_index();
        let git = |words| {
            self.git(&directory, &index, words)
                .borrowing(&git_dir.join("objects"))
        };
        files::remove_all(&index)?;
        if git("read-tree")
            .arg(submodule.commit.as_str())
            .run()
            .await
            .is_ok()
            && git("ls-files --modified --others --exclude-standard")
                .run()
                .await?
                .is_empty()
            && head_of(&git_dir).as_ref() == Some(&submodule.commit)
        {
            return Ok(());
        }
        // The project has none of this history, so all of it is copied.
        self.rescue(&git_dir, &named_commits(&git_dir, ""), None, folder)
            .await?;
        files::remove_all(&index)?;
        self.update_index(submodule.path(), &index, true).await?;
        let tree = self.write_tree(&index).await?;
        Err(submodule.edited(keep_files(self.repo, folder, &tree, None).await?))
    }

    /// `None` unless Cohort filled the submodule, and its folder is still there.
    async fn populated(&self, submodule: &Submodule) -> Result<Option<(Workspace, Commit)>> {
        Ok(self.nested(submodule).await?.filter(|(nested, _)| {
            nested.private_dir.exists()
                && files::is_folder(&nested.directory)
                && file_above(self.directory, submodule.path()).is_none()
        }))
    }

    /// `None` unless the user's copy of the submodule has the commit.
    async fn nested(&self, submodule: &Submodule) -> Result<Option<(Workspace, Commit)>> {
        let path = submodule.path();
        let source = self.repo.root().join(path);
        if !source.join(".git").exists() {
            return Ok(None);
        }
        let repo = Repo::discover(&source, self.repo.env().clone()).await?;
        let commit = repo.resolve(submodule.commit.as_str()).await?;
        let excluded: Vec<_> = self
            .excluded()
            .filter_map(|excluded| excluded.strip_prefix(path).ok())
            .map(parse::lossy)
            .collect();
        let workspace = Workspace::new(
            repo,
            self.directory.join(path),
            self.home.join(ids::digest(&submodule.path)),
        );
        Ok(commit.map(|commit| (workspace.excluding(&excluded), commit)))
    }
}
