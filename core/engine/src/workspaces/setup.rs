//! Making a checked-out workspace ready to build in.

use std::{fs, path::Path, time::Duration};

use cohort_checks::{Check, Place};
use cohort_git::{ChangeKind, TreeEdit};
use cohort_model::{Activity, Commit, RunState, TreeId, digest};
use serde::{Deserialize, Serialize};

use super::{Workspace, Workspaces};
use crate::{
    ecosystems::MANIFESTS,
    error::{EngineError, Result},
    journal::Journal,
    layout::Pool,
    store::About,
    system::{children, name_of, write_file},
};

const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);
const RECEIPT: &str = "setup.json";

/// What the last set-up in a workspace ran on, and what it did to files that git sees.
#[derive(Default, Serialize, Deserialize)]
struct Receipt {
    /// A digest of the command, the files that it names and the manifests, if it succeeded.
    inputs: String,
    /// The trees before and after it, if they differ.
    output: Option<(TreeId, TreeId)>,
    /// Format 1 has only the names of the files that it added.
    #[serde(default, rename = "litter", skip_serializing)]
    added: Vec<String>,
}

impl Workspace {
    fn receipt(&self) -> Receipt {
        let text = fs::read(self.private.join(RECEIPT)).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_default()
    }

    /// Has the next provisioning copy every folder and run the set-up command anew.
    pub(super) fn forget_setup(&self) -> Result<()> {
        let is_receipt = |name: &str| name == RECEIPT || name.starts_with("copied-");
        let mut receipts = children(&self.private).filter(|path| is_receipt(name_of(path)));
        Ok(receipts.try_for_each(|path| cohort_git::remove_all(&path))?)
    }

    /// A reset undoes the set-up's output, so its receipt no longer holds.
    pub(super) async fn before_reset(&self) -> Result<()> {
        match self.receipt() {
            // Git would go on leaving those names out of every snapshot of this workspace.
            receipt if !receipt.added.is_empty() => self.remove().await,
            receipt if receipt.output.is_some() => {
                Ok(cohort_git::remove_all(&self.private.join(RECEIPT))?)
            }
            _ => Ok(()),
        }
    }
}

impl Workspaces {
    /// Copies files in, and runs the set-up command unless its last run still holds.
    pub(crate) async fn provision(
        &self,
        journal: &Journal,
        workspace: &Workspace,
        commit: &Commit,
    ) -> Result<()> {
        // The set-up may have installed into the folder that was just replaced.
        let has_new_folder = self.copy_in(journal.id(), workspace, commit).await?;
        let Some(command) = self.worktree().setup.clone() else {
            return Ok(());
        };
        let scripts = command
            .split_whitespace()
            .map(|word| word.trim_start_matches("./"));
        let scripts = scripts.filter(|word| {
            let is_inside = word.starts_with(char::is_alphanumeric) && !word.contains("..");
            is_inside && Path::new(word).extension().is_some()
        });
        let manifests = Vec::from_iter(MANIFESTS.split_whitespace().chain(scripts));
        let inputs = digest(format!(
            "{command}\n{}",
            self.repo.fingerprint(&commit.tree, &manifests).await?
        ));
        if workspace.receipt().inputs == inputs && !has_new_folder {
            return Ok(());
        }
        let receipt = workspace.private.join(RECEIPT);
        cohort_git::remove_all(&receipt)?;
        workspace.git.hand_over().await?;
        let check = Check {
            name: "setup".to_owned(),
            command,
            timeout: TIME_LIMIT,
            retries: 0,
        };
        let place = Place {
            launcher: self.sandboxes()?.for_setup(workspace.pool),
            ..self.place(workspace, &journal.about)?
        };
        let run = async { Ok(cohort_checks::run_check(&*self.runner, &check, &place).await?) };
        let run = journal.unless_halted(RunState::stops_everything, run);
        let result = journal.timed(Activity::Setup, run).await?;
        if !result.passed {
            self.require_disk_space(&result.output_excerpt)?;
        }
        if workspace.pool == Pool::Checks {
            // The checks are of the commit, not of what its own set-up made of it.
            workspace.git.restore().await?;
        }
        let after = workspace
            .git
            .snapshot(&self.copied_paths(), "leftovers")
            .await?;
        let done = Receipt {
            inputs: if result.passed { inputs } else { String::new() },
            output: (after != commit.tree).then(|| (commit.tree.clone(), after)),
            added: Vec::new(),
        };
        write_file(&receipt, serde_json::json!(done).to_string())?;
        match result.passed {
            true => Ok(()),
            false => Err(EngineError::Setup(journal.hide(&result.output_excerpt))),
        }
    }

    /// Where an agent has changed a manifest, the lock files that the set-up wrote for it are the
    /// agent's too. Otherwise no repair could commit them.
    pub(super) async fn adopt_lock_files(
        &self,
        workspace: &Workspace,
        base: &TreeId,
    ) -> Result<()> {
        let mut receipt = workspace.receipt();
        let Some((before, after)) = &mut receipt.output else {
            return Ok(());
        };
        let is_manifest = |path: &str| {
            MANIFESTS
                .split_whitespace()
                .any(|it| it == name_of(Path::new(path)))
        };
        let own = self.repo.changes(base, before).await?;
        if !own.iter().any(|it| is_manifest(&it.path.to_string())) {
            return Ok(());
        }
        let written = self.repo.changes(before, after).await?.into_iter();
        let locks =
            written.filter(|it| it.kind != ChangeKind::Added && is_manifest(&it.path.to_string()));
        let edits = Vec::from_iter(locks.map(|it| TreeEdit::CopyFrom {
            tree: after.clone(),
            path: it.path,
        }));
        *before = self.repo.edit_tree(before, &edits).await?;
        write_file(
            &workspace.private.join(RECEIPT),
            serde_json::json!(receipt).to_string(),
        )
    }

    /// The tree of an agent's files, without what the set-up did to those that the agent left alone.
    pub(super) async fn agent_tree(
        &self,
        workspace: &Workspace,
        keep_under: &str,
    ) -> Result<TreeId> {
        let receipt = workspace.receipt();
        let excluded = [self.copied_paths(), receipt.added].concat();
        let tree = workspace.git.snapshot(&excluded, keep_under).await?;
        let Some((before, after)) = receipt.output else {
            return Ok(tree);
        };
        let edited = self.repo.changes(&after, &tree).await?.into_iter();
        let edits = Vec::from_iter(edited.map(|it| TreeEdit::CopyFrom {
            tree: tree.clone(),
            path: it.path,
        }));
        Ok(self.repo.edit_tree(&before, &edits).await?)
    }

    /// Where and how a check runs in `workspace`.
    pub(crate) fn place(&self, workspace: &Workspace, about: &About) -> Result<Place> {
        let mut env = self.env(workspace, about)?;
        if workspace.pool == Pool::Checks {
            // Python trusts cached bytecode by size and whole second, and trees change faster here.
            env.insert("PYTHONDONTWRITEBYTECODE".to_owned(), "1".to_owned());
            // An environment in the user's cache would outlast a clean check.
            for name in ["POETRY_VIRTUALENVS_IN_PROJECT", "PIPENV_VENV_IN_PROJECT"] {
                env.insert(name.to_owned(), "true".to_owned());
            }
        }
        let launcher = self.sandboxes()?.for_checks(workspace.pool);
        Ok(Place {
            directory: workspace.directory.clone(),
            env,
            launcher,
        })
    }
}
