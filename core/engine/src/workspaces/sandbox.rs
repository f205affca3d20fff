//! What the processes in each kind of workspace inherit, and may read and write.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use cohort_config::Env;
use cohort_process::{Confinement, SandboxLauncher};
use cohort_worker::{Access, Backend, Host, Launcher};

use super::Workspaces;
use crate::{
    ecosystems::{SHARED_BUILD_VARIABLES, python},
    error::{At, Result},
    layout::{Pool, Pools},
    settings::Settings,
};

/// Tells a Cohort that an agent or a check starts whose workspace it is in.
pub(crate) const PROJECT_VARIABLE: &str = "COHORT_PROJECT";

/// Each would send a workspace's commands to the user's checkout.
const REDIRECTING: [&str; 7] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "AGENTIC_PROJECT_DIR",
    "OLDPWD",
];

pub(crate) struct Sandboxes {
    settings: Arc<Settings>,
    pools: Pools,
    env: Env,
    /// The allow-list, before anything is added for a role or by the config.
    usual: Confinement,
    /// The checkout, its git directories and Cohort's own folders.
    protected: Vec<PathBuf>,
}

impl Sandboxes {
    pub(crate) fn for_checks(&self, pool: Pool) -> Arc<dyn Launcher> {
        self.launcher(pool, self.usual.clone())
    }

    /// The set-up command may need a login, to fetch private dependencies.
    pub(crate) fn for_setup(&self, pool: Pool) -> Arc<dyn Launcher> {
        let mut confinement = self.usual.clone();
        confinement.hidden.clear();
        self.launcher(pool, confinement)
    }

    pub(crate) fn host(&self, access: Access, backend: &dyn Backend) -> Host {
        let [of_workers, of_readers] = self.pools.scratches();
        let (pool, scratch) = match access {
            Access::Write => (Pool::Agents, of_workers),
            Access::ReadOnly => (Pool::Readers, of_readers),
        };
        let mut confinement = self.usual.clone();
        for folder in backend.state_folders(&*self.for_checks(pool)) {
            // It fails for a file, and in a read-only home, which the agent then reports itself.
            fs::create_dir_all(&folder).ok();
            self.open(&mut confinement, &folder);
        }
        confinement.writable.push(scratch.clone());
        Host {
            access,
            launcher: self.launcher(pool, confinement),
            scratch,
        }
    }

    fn launcher(&self, pool: Pool, mut confinement: Confinement) -> Arc<dyn Launcher> {
        let Settings {
            config, project, ..
        } = &*self.settings;
        let further = &config.orchestrator.confinement;
        for path in &further.readable {
            confinement.allow_reading(&project.join(path));
        }
        for path in further.writable.iter().map(|path| project.join(path)) {
            // Only a path that exists can be opened, and one with an extension may be a file's.
            if path.extension().is_none() {
                fs::create_dir_all(&path).ok();
            }
            self.open(&mut confinement, &path);
        }
        confinement.read_only.extend_from_slice(&self.protected);
        let mut env = self.env.clone();
        // A project's own tests may push to repositories that they make, so checks are let off.
        if pool != Pool::Checks {
            env.extend(cohort_git::no_push_env(&env));
            confinement.hidden.push(self.pools.pool(Pool::Checks));
        }
        Arc::new(SandboxLauncher::new(env, confinement).with_workspaces(&self.pools.pool(pool)))
    }

    /// Opens `path` with the logins in it, unless that would be all in the home folder.
    fn open(&self, confinement: &mut Confinement, path: &Path) {
        let home = self.env.get("HOME");
        if !home.is_some_and(|home| Path::new(home).starts_with(path)) {
            confinement.allow_reading(path);
        }
        confinement.allow_writing(path);
    }
}

impl Workspaces {
    /// The sandboxes, with every folder made that they cover.
    pub(crate) fn sandboxes(&self) -> Result<&Sandboxes> {
        if let Some(sandboxes) = self.sandboxes.get() {
            return Ok(sandboxes);
        }
        let (layout, pools, repo) = (&self.layout, &self.pools, &self.repo);
        pools.create(layout)?;
        python::install(&pools.root)?;
        cohort_runners::install(&pools.hooks()).at(pools.hooks())?;
        let mut env = (*self.settings.env).clone();
        // Poetry would install every workspace into the user's active environment.
        if layout.project.join("poetry.lock").exists() {
            env.remove("VIRTUAL_ENV");
        }
        let redirecting = [&REDIRECTING[..], &SHARED_BUILD_VARIABLES].concat();
        env.retain(|name, _| {
            !redirecting.contains(&name.as_str()) && !(self.is_host_variable)(name)
        });
        env.insert(
            PROJECT_VARIABLE.to_owned(),
            layout.project.to_string_lossy().into_owned(),
        );

        let mut protected = repo.git_dirs();
        protected.extend([repo.root().to_owned(), pools.root.clone()]);
        // It may be a link to somewhere outside the checkout.
        protected.push(layout.project.join(".cohort"));
        protected.extend(python::venv_bound_to(repo.root(), &self.settings.env));
        Ok(self.sandboxes.get_or_init(|| Sandboxes {
            settings: self.settings.clone(),
            pools: Pools::clone(pools),
            usual: Confinement::allow_list(&env),
            env,
            protected,
        }))
    }
}
