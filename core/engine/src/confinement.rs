//! What the processes in each kind of workspace inherit and may write.

use std::sync::Arc;

use cohort_git::Repo;
use cohort_process::{Confinement, SandboxLauncher};
use cohort_worker::{Access, Host};

use crate::{Engine, Result, layout::Pool, workspaces::venv_bound_to};

/// Tells a Cohort that an agent or a check starts whose workspace it is in.
pub(crate) const PROJECT_VARIABLE: &str = "COHORT_PROJECT";

/// Each would send a workspace's commands to the user's checkout or to another workspace's files.
const REDIRECTING: [&str; 9] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "AGENTIC_PROJECT_DIR",
    "OLDPWD",
];

pub(crate) struct Sandboxes {
    by_pool: [SandboxLauncher; 3],
    scratch: std::path::PathBuf,
}

impl Sandboxes {
    pub(crate) fn supervisor(&self, pool: Pool) -> &SandboxLauncher {
        &self.by_pool[pool as usize]
    }

    pub(crate) fn host(&self, access: Access) -> Host {
        let pool = match access {
            Access::Write => Pool::Agents,
            Access::ReadOnly => Pool::Readers,
        };
        Host {
            access,
            launcher: Arc::new(self.supervisor(pool).clone()),
            scratch: self.scratch.clone(),
        }
    }
}

impl Engine {
    pub(crate) fn sandboxes(&self, repo: &Repo) -> Result<&Sandboxes> {
        if let Some(sandboxes) = self.0.sandboxes.get() {
            return Ok(sandboxes);
        }
        let layout = &self.0.layout;
        layout.create_state()?;
        layout.create_pools()?;
        self.install_python_start_up()?;
        let mut env = self.0.env.clone();
        // Poetry would install every workspace into the user's active environment.
        if layout.project.join("poetry.lock").exists() {
            env.remove("VIRTUAL_ENV");
        }
        env.retain(|name, _| {
            !REDIRECTING.contains(&name.as_str()) && !(self.0.is_host_variable)(name)
        });
        env.insert(
            PROJECT_VARIABLE.to_owned(),
            layout.project.to_string_lossy().into_owned(),
        );

        let mut read_only = repo.git_dirs();
        read_only.extend([repo.root().to_owned(), layout.workspaces.clone()]);
        // Either may be a link to somewhere outside the checkout.
        read_only.extend([layout.project.join(".cohort"), layout.state.clone()]);
        read_only.extend(venv_bound_to(repo.root(), &self.0.env));
        let by_pool = Pool::ALL.map(|pool| {
            let (hidden, writable) = match pool {
                Pool::Checks => (Vec::new(), vec![layout.pool(pool)]),
                _ => (
                    vec![layout.pool(Pool::Checks)],
                    vec![layout.pool(pool), layout.scratch()],
                ),
            };
            let mut env = env.clone();
            // A project's own tests may push to repositories that they make, so checks are let off.
            if pool != Pool::Checks {
                env.extend(cohort_git::no_push_env(&env));
            }
            SandboxLauncher::new(
                env,
                Confinement {
                    read_only: read_only.clone(),
                    hidden,
                    writable,
                },
            )
        });
        Ok(self.0.sandboxes.get_or_init(|| Sandboxes {
            by_pool,
            scratch: layout.scratch(),
        }))
    }
}
