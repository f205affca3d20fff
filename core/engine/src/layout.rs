//! Where a project's files, state and workspaces are.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::{Result, error::At, ids::digest};

/// Marks a folder of workspaces, so that a Cohort started below it knows where it is.
const POOL_MARKER: &str = ".cohort-workspaces";

/// The project that `start` is in: the nearest folder upward that has `.cohort/`, else the root
/// of its repository, else `start` itself. The search never leaves the repository.
pub fn find_project(start: &Path) -> PathBuf {
    let root = cohort_git::find_root(start);
    let within = |folder: &&Path| root.as_ref().is_none_or(|root| folder.starts_with(root));
    let configured = start
        .ancestors()
        .take_while(within)
        .find(|folder| folder.join(".cohort").is_dir());
    configured
        .map(Path::to_owned)
        .or(root)
        .unwrap_or_else(|| start.to_owned())
}

/// The three kinds of workspace. Each kind's processes can write only to their own kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Pool {
    Agents,
    Checks,
    Readers,
}

impl Pool {
    pub(crate) const ALL: [Self; 3] = [Self::Agents, Self::Checks, Self::Readers];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Agents => "agents",
            Self::Checks => "checks",
            Self::Readers => "readers",
        }
    }
}

#[derive(Debug)]
pub(crate) struct Layout {
    pub(crate) project: PathBuf,
    pub(crate) state: PathBuf,
    pub(crate) workspaces: PathBuf,
}

impl Layout {
    pub(crate) fn new(project: PathBuf, base_dir: Option<&Path>) -> Self {
        let base = match base_dir {
            Some(configured) => project.join(configured),
            None => {
                let root = cohort_git::find_root(&project).unwrap_or_else(|| project.clone());
                let name = root.file_name().unwrap_or_default().to_string_lossy();
                root.with_file_name(format!("{name}-agentic-worktrees"))
            }
        };
        Self {
            workspaces: base.join(&digest(project.as_os_str().as_encoded_bytes())[..8]),
            state: project.join(".cohort/state"),
            project,
        }
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.state.join("cohort.db")
    }

    pub(crate) fn pool(&self, pool: Pool) -> PathBuf {
        self.workspaces.join(pool.name())
    }

    pub(crate) fn workspace(&self, pool: Pool, index: u32) -> PathBuf {
        self.pool(pool).join(index.to_string())
    }

    /// What Cohort keeps about a workspace, out of its agent's reach.
    pub(crate) fn private(&self, pool: Pool, index: u32) -> PathBuf {
        self.workspaces
            .join(format!("private/{}-{index}", pool.name()))
    }

    pub(crate) fn scratch(&self) -> PathBuf {
        self.workspaces.join("scratch")
    }

    pub(crate) fn create_state(&self) -> Result<()> {
        create_ignored(&self.state)?;
        fs::create_dir_all(self.state.join("locks")).at(&self.state)
    }

    /// Confinement covers only folders that exist, so they are all made before any process starts.
    pub(crate) fn create_pools(&self) -> Result<()> {
        create_ignored(&self.workspaces)?;
        let marker = self.workspaces.join(POOL_MARKER);
        fs::write(&marker, "").at(marker)?;
        let folders = Pool::ALL.map(|pool| self.pool(pool));
        folders
            .iter()
            .chain([&self.scratch()])
            .try_for_each(|folder| fs::create_dir_all(folder).at(folder))
    }

    /// Whether the project is itself one of some project's workspaces.
    pub(crate) fn is_a_workspace(&self) -> bool {
        let root = cohort_git::find_root(&self.project);
        root.and_then(|root| {
            root.ancestors()
                .nth(2)
                .map(|pools| pools.join(POOL_MARKER).exists())
        })
        .unwrap_or(false)
    }
}

fn create_ignored(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).at(folder)?;
    let ignore = folder.join(".gitignore");
    if fs::metadata(&ignore).is_ok_and(|file| file.len() > 0) {
        return Ok(());
    }
    fs::write(&ignore, "*\n").at(ignore)
}
