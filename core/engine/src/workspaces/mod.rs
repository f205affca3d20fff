//! The pools of workspaces, which are reused with their build output kept warm.

mod copies;
mod desks;
mod gc;
mod ports;
mod python;
mod setup;
mod spares;

use std::{collections::BTreeMap, fs, path::PathBuf};

use cohort_git::{Commit, Leftovers, Repo, Workspace};

use crate::{
    Engine, Result, RunState,
    context::Context,
    error::At,
    layout::Pool,
    locks::{Lock, Urgency},
    store::About,
};

pub use gc::Collected;
pub(crate) use python::venv_bound_to;

/// One workspace of a pool.
pub(crate) struct Site {
    pub(crate) git: Workspace,
    /// The project's folder within it, where agents and checks run.
    pub(crate) directory: PathBuf,
    pool: Pool,
    index: u32,
    private: PathBuf,
}

/// A checker's or reader's workspace, held until this is dropped.
pub(crate) struct Lease {
    pub(crate) site: Site,
    copied: Vec<String>,
    _seat: Lock,
}

impl Engine {
    pub(crate) fn site(&self, repo: &Repo, pool: Pool, index: u32, copied: &[String]) -> Site {
        let (root, private) = (
            self.0.layout.workspace(pool, index),
            self.0.layout.private(pool, index),
        );
        let directory = root.join(repo.prefix()).components().collect();
        let git = Workspace::new(repo.clone(), root, private.clone())
            .excluding(&copies::from_root(repo, copied));
        Site {
            git,
            directory,
            pool,
            index,
            private,
        }
    }
}

impl Site {
    /// Where an idle workspace waits when its old path must stop meaning anything.
    fn shelf(&self) -> PathBuf {
        self.private.join("shelved")
    }

    fn shelve(&self) -> Result<()> {
        if !self.git.directory().exists() || self.shelf().exists() {
            return Ok(());
        }
        fs::rename(self.git.directory(), self.shelf()).at(self.git.directory())
    }

    fn unshelve(&self) -> Result<()> {
        if self.git.directory().exists() || !self.shelf().exists() {
            return Ok(());
        }
        fs::rename(self.shelf(), self.git.directory()).at(self.shelf())
    }

    /// What to do with files that no snapshot has. Only agents' workspaces can hold real work.
    fn leftovers(&self) -> Leftovers {
        match self.pool {
            Pool::Agents => Leftovers::KeepUnder("leftovers".to_owned()),
            Pool::Checks | Pool::Readers => Leftovers::Discard,
        }
    }

    /// Removes it with its build output, keeping any work.
    pub(crate) async fn remove(&self) -> Result<()> {
        self.unshelve()?;
        self.git.remove(self.leftovers()).await?;
        match fs::remove_dir_all(&self.private) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(error).at(&self.private)
            }
            _ => Ok(()),
        }
    }

    async fn reset(&self, commit: &Commit) -> Result<()> {
        self.unshelve()?;
        self.git.checkout(commit, self.leftovers()).await?;
        // A project in a sub-folder may have no tracked file yet.
        fs::create_dir_all(&self.directory).at(&self.directory)
    }
}

impl Context {
    pub(crate) fn site(&self, pool: Pool, index: u32) -> Site {
        self.engine
            .site(&self.repo, pool, index, &self.rules.worktree().copy)
    }

    /// Waits for a seat in `pool`, and gives its workspace at `commit`, not yet set up.
    pub(crate) async fn lease(
        &self,
        about: About<'_>,
        pool: Pool,
        commit: &Commit,
        urgency: Urgency,
    ) -> Result<Lease> {
        let config = self.engine.config();
        let limit = match pool {
            Pool::Checks => config
                .orchestrator
                .checks
                .max_concurrent
                .unwrap_or_else(default_checks),
            Pool::Agents | Pool::Readers => config.orchestrator.worker.max_concurrent,
        };
        self.engine.sandboxes(&self.repo)?;
        let seat = self
            .unless_halted(
                about,
                RunState::stops_everything,
                self.locks().seat(pool, limit, urgency),
            )
            .await?;
        let site = self.site(pool, seat.index);
        site.reset(commit).await?;
        site.git.hand_over().await?;
        Ok(Lease {
            site,
            copied: self.rules.worktree().copy.clone(),
            _seat: seat.lock,
        })
    }

    /// The variables that every process in `site` gets.
    pub(crate) fn site_env(&self, site: &Site, about: About) -> BTreeMap<String, String> {
        let mut env = self.engine.python_env(&self.repo, site);
        env.insert("COHORT_PORT".to_owned(), self.engine.port(site).to_string());
        env.extend(
            about
                .task
                .map(|task| ("COHORT_TASK_ID".to_owned(), task.to_string())),
        );
        env
    }
}

impl Lease {
    /// Throws away all build output, and checks `commit` out anew.
    pub(crate) async fn start_afresh(&self, commit: &Commit) -> Result<()> {
        self.site.remove().await?;
        self.site.reset(commit).await?;
        Ok(self.site.git.hand_over().await?)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        copies::remove_files(&self.site, &self.copied);
    }
}

/// A build uses several cores, so more than this many at once only slow each other down.
fn default_checks() -> usize {
    std::thread::available_parallelism().map_or(2, |cores| (cores.get() / 2).max(2))
}
