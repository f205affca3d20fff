//! The pools of workspaces, which are reused with their build output kept warm.

mod copies;
mod lending;
mod opened;
mod ports;
mod sandbox;
mod setup;
mod spares;

use std::{
    collections::BTreeMap,
    fs,
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use cohort_checks::CheckRunner;
use cohort_config::Worktree;
use cohort_git::{ChangeKind, Leftovers, Repo};
use cohort_model::{Commit, RunState, TreeId};

pub(crate) use self::{lending::keep_work, sandbox::PROJECT_VARIABLE};
use crate::{
    ecosystems::{self, cargo, python},
    error::{At, EngineError, Result, speaks_of_a_full_disk},
    journal::Journal,
    layout::{Layout, Pool, Pools},
    locks::{Guarded, Locks, Permit, Urgency},
    settings::Settings,
    store::{About, Store},
    system::{blocking, children, name_of, write_file},
};

/// How many of the trees that a checker has built are compared with one that fails there. With
/// more, any failure may be stale.
const REMEMBERED_TREES: usize = 32;

/// A project's workspaces, prepared as one config says.
pub(crate) struct Workspaces {
    pub(crate) repo: Repo,
    pub(crate) layout: Arc<Layout>,
    pub(crate) pools: Pools,
    pub(crate) locks: Arc<Locks>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) runner: Arc<dyn CheckRunner>,
    pub(crate) is_host_variable: fn(&str) -> bool,
    pub(crate) sandboxes: OnceLock<sandbox::Sandboxes>,
}

/// One workspace of a pool.
pub(crate) struct Workspace {
    pub(crate) git: cohort_git::Workspace,
    /// The project's folder within it, where agents and checks run.
    pub(crate) directory: PathBuf,
    pool: Pool,
    index: u32,
    private: PathBuf,
}

/// A checker's or read-only agent's workspace, held until this is dropped.
pub(crate) struct Lease {
    pub(crate) workspace: Workspace,
    copied: Vec<String>,
    _permit: Permit,
}

impl Workspaces {
    fn worktree(&self) -> &Worktree {
        &self.settings.definitions.orchestrator.worktree
    }

    fn get(&self, pool: Pool, index: u32) -> Workspace {
        let (root, private) = (
            self.pools.workspace(pool, index),
            self.pools.private(pool, index),
        );
        let directory = root.join(self.repo.prefix()).components().collect();
        let git = cohort_git::Workspace::new(self.repo.clone(), root, private.clone());
        let git = git.excluding(&self.copied_paths());
        Workspace {
            git,
            directory,
            pool,
            index,
            private,
        }
    }

    /// Waits for a permit in `pool`, and gives its workspace at `commit`, not yet set up. One that
    /// `is_clean` has nothing left of any other tree but third-party dependencies.
    pub(crate) async fn lease(
        &self,
        journal: &Journal,
        pool: Pool,
        commit: &Commit,
        is_clean: bool,
        urgency: Urgency,
    ) -> Result<Lease> {
        let config = &self.settings.config.orchestrator;
        // A build uses several cores, so more checks than this only slow each other down.
        let by_cores =
            || std::thread::available_parallelism().map_or(2, |it| (it.get() / 2).max(2));
        let limit = match pool {
            Pool::Checks => config.checks.max_concurrent.unwrap_or_else(by_cores),
            Pool::Agents | Pool::Readers => config.worker.max_concurrent,
        };
        self.sandboxes()?;
        let permit = self.locks.permit(pool, limit, urgency);
        let permit = journal
            .unless_halted(RunState::stops_everything, permit)
            .await?;
        let workspace = self.get(pool, permit.index);
        let mut built = workspace.built_trees();
        if is_clean {
            let (root, env) = (workspace.git.directory(), &self.settings.env);
            let kept = blocking(|| cargo::keep_only_dependencies(root, &workspace.directory, env))?;
            workspace.forget_setup()?;
            workspace.git.checkout_clean(commit, &kept).await?;
            built.clear();
        }
        if pool == Pool::Checks && !built.contains(&commit.tree) {
            built.truncate(REMEMBERED_TREES - 1);
            built.push(commit.tree.clone());
            let trees = String::from_iter(built.iter().map(|tree| format!("{tree}\n")));
            write_file(&workspace.private.join("built"), trees)?;
        }
        match is_clean {
            true => fs::create_dir_all(&workspace.directory).at(&workspace.directory)?,
            false => workspace.reset(commit).await?,
        }
        workspace.git.hand_over().await?;
        let copied = self.worktree().copy.clone();
        Ok(Lease {
            workspace,
            copied,
            _permit: permit,
        })
    }

    /// Whether a checker at `tree` may hold output that was built from a file which `tree` lacks.
    pub(crate) async fn may_be_stale(&self, workspace: &Workspace, tree: &TreeId) -> Result<bool> {
        let (ignored, copied) = (workspace.git.ignored().await?, self.copied_paths());
        let is_copied = |path: &str| copied.iter().any(|it| it == path.trim_end_matches('/'));
        if ignored
            .iter()
            .any(|path| ecosystems::may_go_stale(path) && !is_copied(path))
        {
            let built = workspace.built_trees();
            if built.len() >= REMEMBERED_TREES {
                return Ok(true);
            }
            for earlier in built {
                let changes = self.repo.changes(&earlier, tree).await;
                // Git may have collected an old tree, and then nothing is known of it.
                if changes.map_or(true, |all| {
                    all.iter().any(|it| it.kind == ChangeKind::Deleted)
                }) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The variables that every process in `workspace` gets.
    pub(crate) fn env(
        &self,
        workspace: &Workspace,
        about: &About,
    ) -> Result<BTreeMap<String, String>> {
        let (root, inherited) = (workspace.git.directory(), &self.settings.env);
        let mut env = python::env(&self.pools.root, self.repo.root(), root, inherited);
        env.extend(cargo::env(root, &workspace.directory, inherited)?);
        env.insert(
            "COHORT_PORT".to_owned(),
            ports::port(&self.layout.project, workspace).to_string(),
        );
        env.extend(
            about
                .task
                .iter()
                .map(|task| ("COHORT_TASK_ID".to_owned(), task.to_string())),
        );
        Ok(env)
    }

    /// A command that failed on a full disk says nothing about the work.
    pub(crate) fn require_disk_space(&self, output: &str) -> Result<()> {
        // Many programs fail without saying why, and one that says may have tidied up since.
        let needed = if speaks_of_a_full_disk(output) {
            16 << 20
        } else {
            64 << 10
        };
        let probe = || {
            std::io::Write::write_all(
                &mut tempfile::tempfile_in(&self.pools.root)?,
                &vec![1; needed],
            )
        };
        match blocking(probe).at(&self.pools.root) {
            Err(error) if error.is_disk_full() => Err(EngineError::DiskFull),
            _ => Ok(()),
        }
    }

    /// Removes each workspace that is not in use, having kept any work in it. Gives how many were
    /// removed and how many left.
    pub(crate) async fn remove_idle(&self, store: &Store) -> Result<(usize, usize)> {
        let (mut removed, mut left) = (0, 0);
        for private in children(&self.pools.root.join("private")) {
            let (name, index) = name_of(&private).split_once('-').unwrap_or_default();
            let pool = Pool::ALL.into_iter().find(|pool| pool.name() == name);
            let Some((pool, index)) = pool.zip(index.parse().ok()) else {
                continue;
            };
            let alone = self.locks.try_take(match pool {
                Pool::Agents => Guarded::AgentWorkspace(index),
                _ => Guarded::Permit(pool, index),
            })?;
            if alone.is_some()
                && (pool != Pool::Agents || store.write(|tx| self.evict(tx, index))?)
            {
                self.get(pool, index).remove().await?;
                removed += 1;
            } else {
                left += 1;
            }
        }
        Ok((removed, left))
    }
}

impl Workspace {
    /// Where an idle workspace waits when its old path must stop meaning anything.
    fn shelf(&self) -> PathBuf {
        self.private.join("shelved")
    }

    fn set_shelved(&self, is_shelved: bool) -> Result<()> {
        let (shelf, place) = (self.shelf(), self.git.directory().to_owned());
        let (from, to) = if is_shelved {
            (place, shelf)
        } else {
            (shelf, place)
        };
        match from.exists() && !to.exists() {
            true => fs::rename(&from, to).at(from),
            false => Ok(()),
        }
    }

    /// The trees that a checker has held since it was last clean.
    fn built_trees(&self) -> Vec<TreeId> {
        let text = fs::read_to_string(self.private.join("built")).unwrap_or_default();
        text.lines().flat_map(str::parse).collect()
    }

    /// What to do with files that no snapshot has. Only agents' workspaces can hold real work.
    fn leftovers(&self) -> Leftovers {
        match self.pool {
            Pool::Agents => Leftovers::KeepUnder("leftovers".to_owned()),
            Pool::Checks | Pool::Readers => Leftovers::Discard,
        }
    }

    /// Removes it with its build output, keeping any work.
    async fn remove(&self) -> Result<()> {
        self.set_shelved(false)?;
        self.git.remove(self.leftovers()).await?;
        Ok(blocking(|| cohort_git::remove_all(&self.private))?)
    }

    async fn reset(&self, commit: &Commit) -> Result<()> {
        self.set_shelved(false)?;
        cohort_git::remove_all(&self.private.join(opened::TENANT))?;
        self.before_reset().await?;
        self.git.checkout(commit, self.leftovers()).await?;
        // A project in a sub-folder may have no tracked file yet.
        fs::create_dir_all(&self.directory).at(&self.directory)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        copies::remove_files(&self.workspace, &self.copied);
    }
}
