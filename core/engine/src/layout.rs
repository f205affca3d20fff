//! Where a project's state and workspaces are.

use std::{
    fs,
    path::{Path, PathBuf},
};

use cohort_config::Env;
use cohort_model::digest;
use rustix::fs::Access;
use serde::{Deserialize, Serialize};

use crate::{
    error::{At, Result, invalid},
    system::{create_ignored, name_of, write_file},
};

/// Marks a folder of workspaces, and names the state folder of the project that has it.
const MARKER: &str = ".cohort-workspaces";
/// In the state folder: the project's [`Pools`].
const POOLS_RECORD: &str = "workspaces.json";

/// The project that `start` is in: the nearest folder upward that has `.cohort/`, else the root
/// of its repository, else `start` itself. The search never leaves the repository.
pub fn find_project(start: &Path) -> PathBuf {
    let root = cohort_git::find_root(start);
    let within = |folder: &&Path| root.as_ref().is_none_or(|root| folder.starts_with(root));
    let mut upward = start.ancestors().take_while(within);
    let configured = upward.find(|folder| folder.join(".cohort").is_dir());
    configured.or(root.as_deref()).unwrap_or(start).to_owned()
}

#[derive(Debug)]
pub(crate) struct Layout {
    pub(crate) project: PathBuf,
    /// In the git directory, where `git clean` and `git stash` do not reach.
    pub(crate) state: PathBuf,
    /// Holds saved reports. It holds the state too outside a repository, and in format 1.
    pub(crate) in_checkout: PathBuf,
    checkout: PathBuf,
}

/// The three kinds of workspace.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Pool {
    Agents,
    Checks,
    Readers,
}

/// The folder that holds a project's workspaces.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Pools {
    pub(crate) root: PathBuf,
    /// The `worktree.baseDir` that it was chosen under.
    base_dir: Option<PathBuf>,
}

impl Layout {
    pub(crate) fn new(project: PathBuf) -> Self {
        let checkout = cohort_git::find_root(&project).unwrap_or_else(|| project.clone());
        let name = match project.strip_prefix(&checkout) {
            Ok(inside) if project != checkout => format!("cohort-{}", short_digest(inside)),
            _ => "cohort".to_owned(),
        };
        let in_checkout = project.join(".cohort/state");
        Self {
            state: cohort_git::git_dir(&checkout).map_or(in_checkout.clone(), |it| it.join(name)),
            in_checkout,
            project,
            checkout,
        }
    }

    /// Whether the project is itself one of some project's workspaces.
    pub(crate) fn is_a_workspace(&self) -> bool {
        let pools = self.checkout.ancestors().nth(2);
        pools.is_some_and(|pools| pools.join(MARKER).exists())
    }

    /// Finds the workspaces, and writes nothing. Sessions and unsaved files are tied to their
    /// folder, so it stays when the project moves, and while it `is_in_use` under a new `base_dir`.
    pub(crate) fn pools(&self, base_dir: Option<&Path>, env: &Env, is_in_use: bool) -> Pools {
        let name = format!("{}-agentic-worktrees", name_of(&self.checkout));
        let base = base_dir.map_or(self.checkout.with_file_name(name), |it| {
            self.project.join(it)
        });
        let is_free = |root: &PathBuf| {
            let owner = fs::read_to_string(root.join(MARKER)).unwrap_or_default();
            let claim = || Pools::recorded(Path::new(&owner));
            Path::new(&owner) == self.state || claim().is_none_or(|other| other.root != *root)
        };
        let recorded = Pools::recorded(&self.state);
        if let Some(old) = recorded.filter(|old| is_in_use || old.base_dir.as_deref() == base_dir) {
            // The workspaces may have moved too, with the project's parent folder or inside it.
            let (old_base, leaf) = (old.root.parent().map_or("", name_of), name_of(&old.root));
            let places = [old.root.clone(), base.with_file_name(old_base).join(leaf)];
            if let Some(root) = places.into_iter().find(|it| it.is_dir() && is_free(it)) {
                return Pools { root, ..old };
            }
        }
        let of_user = (env.get("XDG_STATE_HOME").map(PathBuf::from))
            .or_else(|| Some(Path::new(env.get("HOME")?).join(".local/state")))
            .map(|state| state.join("cohort"));
        let temporary = Path::new(env.get("TMPDIR").map_or("/tmp", String::as_str));
        let temporary = temporary.join(format!("cohort-{}", rustix::process::getuid().as_raw()));
        let mut bases = [Some(base.clone()), of_user, Some(temporary)]
            .into_iter()
            .flatten();
        let base = bases
            .find(|it| base_dir.is_some() || can_create_in(it))
            .unwrap_or(base);
        let mut root = base.join(short_digest(&self.project));
        // A project that has moved away from this path may still have that folder.
        while !is_free(&root) {
            root = base.join(short_digest(&root));
        }
        let base_dir = base_dir.map(Path::to_owned);
        Pools { root, base_dir }
    }
}

impl Pool {
    pub(crate) const ALL: [Self; 3] = [Self::Agents, Self::Checks, Self::Readers];

    pub(crate) fn name(self) -> &'static str {
        ["agents", "checks", "readers"][self as usize]
    }
}

impl Pools {
    /// Where the hooks are through which test runners report to Cohort.
    pub(crate) fn hooks(&self) -> PathBuf {
        self.root.join("hooks")
    }

    fn recorded(state: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(state.join(POOLS_RECORD)).ok()?).ok()
    }

    /// Confinement covers only folders that exist, so they are all made before any process starts.
    pub(crate) fn create(&self, layout: &Layout) -> Result<()> {
        if !can_create_in(&self.root) {
            return Err(invalid(format!(
                "workspaces cannot be made in {}. Set worktree.baseDir in \
                 .cohort/config/orchestrator.yaml to a folder that you may write to",
                self.root.display()
            )));
        }
        create_ignored(&self.root)?;
        let record = serde_json::to_vec(self).unwrap_or_default();
        write_file(&layout.state.join(POOLS_RECORD), record)?;
        write_file(
            &self.root.join(MARKER),
            layout.state.as_os_str().as_encoded_bytes(),
        )?;
        let mut folders = Pool::ALL
            .map(|it| self.pool(it))
            .into_iter()
            .chain(self.scratches())
            .chain([layout.state.join("locks")]);
        folders.try_for_each(|folder| fs::create_dir_all(&folder).at(folder))
    }

    pub(crate) fn pool(&self, pool: Pool) -> PathBuf {
        self.root.join(pool.name())
    }

    pub(crate) fn workspace(&self, pool: Pool, index: u32) -> PathBuf {
        self.pool(pool).join(index.to_string())
    }

    /// What Cohort keeps about a workspace, out of its agent's reach.
    pub(crate) fn private(&self, pool: Pool, index: u32) -> PathBuf {
        self.root.join(format!("private/{}-{index}", pool.name()))
    }

    /// For the backends' own files: those of workers, and those of read-only agents.
    pub(crate) fn scratches(&self) -> [PathBuf; 2] {
        ["scratch", "scratch-readers"].map(|name| self.root.join(name))
    }
}

fn can_create_in(folder: &Path) -> bool {
    let nearest = folder.ancestors().find(|it| it.exists());
    nearest.is_some_and(|it| it.is_dir() && rustix::fs::access(it, Access::WRITE_OK).is_ok())
}

fn short_digest(path: &Path) -> String {
    digest(path.as_os_str().as_encoded_bytes())[..8].to_owned()
}
