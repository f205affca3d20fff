//! What the processes in each kind of workspace inherit and may write.

use std::sync::Arc;

use cohort_process::{Confinement, SandboxLauncher};
use cohort_worker::{Access, Host, Launcher};

use super::Workspaces;
use crate::{
    ecosystems::{SHARED_BUILD_VARIABLES, python},
    error::Result,
    layout::Pool,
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
    by_pool: [Arc<SandboxLauncher>; 3],
    scratch: std::path::PathBuf,
}

impl Sandboxes {
    pub(crate) fn launcher(&self, pool: Pool) -> Arc<dyn Launcher> {
        self.by_pool[pool as usize].clone()
    }

    pub(crate) fn host(&self, access: Access) -> Host {
        let pool = match access {
            Access::Write => Pool::Agents,
            Access::ReadOnly => Pool::Readers,
        };
        Host {
            access,
            launcher: self.launcher(pool),
            scratch: self.scratch.clone(),
        }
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

        let mut read_only = repo.git_dirs();
        read_only.extend([repo.root().to_owned(), pools.root.clone()]);
        // It may be a link to somewhere outside the checkout.
        read_only.push(layout.project.join(".cohort"));
        read_only.extend(python::venv_bound_to(repo.root(), &self.settings.env));
        let by_pool = Pool::ALL.map(|pool| {
            let (hidden, writable) = match pool {
                Pool::Checks => (Vec::new(), vec![pools.pool(pool)]),
                _ => (
                    vec![pools.pool(Pool::Checks)],
                    vec![pools.pool(pool), pools.scratch()],
                ),
            };
            let mut env = env.clone();
            // A project's own tests may push to repositories that they make, so checks are let off.
            if pool != Pool::Checks {
                env.extend(cohort_git::no_push_env(&env));
            }
            let read_only = read_only.clone();
            Arc::new(SandboxLauncher::new(
                env,
                Confinement {
                    read_only,
                    hidden,
                    writable,
                },
            ))
        });
        Ok(self.sandboxes.get_or_init(|| Sandboxes {
            by_pool,
            scratch: pools.scratch(),
        }))
    }
}
