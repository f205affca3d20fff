//! Making a checked-out workspace ready to build in.

use std::{fs, time::Duration};

use cohort_checks::{Check, Place};
use cohort_git::{ChangeKind, Commit, TreeId};
use serde::{Deserialize, Serialize};

use super::{Site, copies};
use crate::{
    Activity, EngineError, Result, RunState,
    context::Context,
    error::{At, speaks_of_a_full_disk},
    ids::digest,
    layout::Pool,
    store::About,
};

const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

/// The set-up command runs again when one of these changes.
const MANIFESTS: [&str; 17] = [
    "Cargo.lock",
    "Cargo.toml",
    "package.json",
    "package-lock.json",
    "npm-shrinkwrap.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
    "pyproject.toml",
    "uv.lock",
    "poetry.lock",
    "requirements.txt",
    "requirements-dev.txt",
    "go.mod",
    "go.sum",
    "Gemfile.lock",
    "composer.lock",
];

/// What the last set-up in a workspace ran on, and left behind.
#[derive(Default, Serialize, Deserialize)]
struct Receipt {
    inputs: String,
    /// Files that it made and git does not ignore. They are nobody's change, and a reset removes
    /// them.
    litter: Vec<String>,
}

impl Site {
    fn receipt(&self) -> Receipt {
        let text = fs::read(self.private.join("setup.json")).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_default()
    }

    fn write_receipt(&self, receipt: &Receipt) -> Result<()> {
        let path = self.private.join("setup.json");
        fs::write(&path, serde_json::json!(receipt).to_string()).at(path)
    }
}

impl Context {
    /// Copies files in, and runs the set-up command unless its last run still holds.
    pub(crate) async fn furnish(
        &self,
        about: About<'_>,
        site: &Site,
        commit: &Commit,
    ) -> Result<()> {
        let worktree = self.rules.worktree();
        // The set-up may have installed into the folder that was just replaced.
        let has_new_folder = self.copy_in(site, commit).await?;
        let Some(command) = &worktree.setup else {
            return Ok(());
        };
        let inputs = digest(format!(
            "{command}\n{}",
            self.repo.fingerprint(&commit.tree, &MANIFESTS).await?
        ));
        let last = site.receipt();
        if last.inputs == inputs && last.litter.is_empty() && !has_new_folder {
            return Ok(());
        }
        site.write_receipt(&Receipt::default())?;
        site.git.hand_over().await?;
        let check = Check {
            name: "setup".to_owned(),
            command: command.clone(),
            timeout: TIME_LIMIT,
            retries: 0,
        };
        let place = self.place(site, about)?;
        let run =
            async { Ok(cohort_checks::run_check(&*self.engine.0.runner, &check, &place).await?) };
        let result = self
            .timed(
                about,
                Activity::Setup,
                self.unless_halted(about, RunState::stops_everything, run),
            )
            .await?;
        if !result.passed {
            self.require_disk_space(&result.output_excerpt)?;
            return Err(EngineError::Setup(self.hide(&result.output_excerpt)));
        }
        if site.pool == Pool::Checks {
            // What is judged is the commit, not what its own set-up made of it.
            site.git.restore().await?;
        }
        let after = site
            .git
            .snapshot(&copies::from_root(&self.repo, &worktree.copy), "leftovers")
            .await?;
        let changes = if after == commit.tree {
            Vec::new()
        } else {
            self.repo.changes(&commit.tree, &after).await?
        };
        let litter = changes
            .into_iter()
            .filter(|change| change.kind == ChangeKind::Added)
            .map(|change| change.path)
            .collect();
        site.write_receipt(&Receipt { inputs, litter })
    }

    /// Whether two trees would be set up differently.
    pub(crate) async fn changes_manifests(&self, from: &TreeId, to: &TreeId) -> Result<bool> {
        Ok(self.repo.fingerprint(from, &MANIFESTS).await?
            != self.repo.fingerprint(to, &MANIFESTS).await?)
    }

    /// The paths in `site` that never belong in a snapshot, relative to the repository's root.
    pub(super) fn furniture(&self, site: &Site) -> Vec<String> {
        let mut paths = copies::from_root(&self.repo, &self.rules.worktree().copy);
        if self.rules.worktree().setup.is_some() {
            paths.extend(site.receipt().litter);
        }
        paths
    }

    /// Where and how a check runs in `site`.
    pub(crate) fn place(&self, site: &Site, about: About) -> Result<Place> {
        let mut env = self.site_env(site, about);
        if site.pool == Pool::Checks {
            // Python trusts cached bytecode by size and whole second, and trees change faster here.
            env.insert("PYTHONDONTWRITEBYTECODE".to_owned(), "1".to_owned());
        }
        let supervisor = self
            .engine
            .sandboxes(&self.repo)?
            .supervisor(site.pool)
            .clone();
        Ok(Place {
            directory: site.directory.clone(),
            env,
            launcher: std::sync::Arc::new(supervisor),
        })
    }

    /// A command that failed on a full disk says nothing about the work.
    pub(crate) fn require_disk_space(&self, output: &str) -> Result<()> {
        let says_so = speaks_of_a_full_disk(output);
        // Many programs fail without saying why, and one that says may have tidied up since.
        let needed = if says_so { 16 << 20 } else { 64 << 10 };
        let probe = self
            .engine
            .0
            .layout
            .workspaces
            .join(format!("probe-{:08x}", fastrand::u32(..)));
        let written = fs::write(&probe, vec![1; needed]);
        let _ = fs::remove_file(probe);
        match written.at(&self.engine.0.layout.workspaces) {
            Err(error) if error.is_disk_full() => Err(EngineError::DiskFull),
            _ => Ok(()),
        }
    }
}
