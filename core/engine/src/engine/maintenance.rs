//! Proving the set-up, giving disk space back, and repairing the state.

use std::{
    collections::BTreeSet,
    fs::File,
    path::{Path, PathBuf},
};

use cohort_checks::SuiteResult;
use cohort_config::Job;
use cohort_git::Repo;
use cohort_model::{Card, Mode, Run, RunId, RunState};

use super::Engine;
use crate::{
    agents::{Assignment, ResolvedAgent},
    error::{EngineError, Result, not_now},
    ids::{new_id, new_run_id},
    locks::Guarded,
    manual::close_if_idle,
    project::RunParts,
    secrets::Secrets,
    store::{Page, Store},
    supervisor::log_path,
    system::{children, is_folder},
};

/// How the project fares in a fresh workspace.
#[derive(Debug, Clone, PartialEq)]
pub struct Rehearsal {
    /// The results of its own checks. It has none if this is empty.
    pub checks: SuiteResult,
    /// What a person should know before a run.
    pub notes: Vec<String>,
}

/// What a collection removed and left.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Collected {
    /// Workspaces removed, with their build output and copied files.
    pub workspaces: usize,
    /// Workspaces left, because they are in use or hold an open worker's files.
    pub workspaces_in_use: usize,
    /// Manual runs that had nothing left to do, and were ended.
    pub closed_runs: usize,
    /// Integration branches of landed runs that were deleted.
    pub branches: usize,
    /// Refs of landed runs' attempts that were deleted.
    pub refs: usize,
    /// Other refs that were deleted because their work holds a key.
    pub refs_with_keys: usize,
    /// Lines of agents' output that were deleted from landed and cancelled runs.
    pub events: usize,
    /// Files and folders that backends had kept for sessions which are over.
    pub session_files: usize,
}

/// What a repair of the state did.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Repaired {
    /// Where the damaged database is now. `None` means that the state was sound.
    pub set_aside: Option<PathBuf>,
    /// Workspaces removed, once their files were kept.
    pub workspaces: usize,
    /// The branches and refs that hold the work of the forgotten runs.
    pub kept: Vec<String>,
}

impl Engine {
    /// Runs the set-up command and the project's checks on HEAD in a clean workspace. It starts no
    /// agent and records no run.
    pub async fn rehearse(&self) -> Result<Rehearsal> {
        let parts = self.unrecorded_run().await?;
        let notes = parts.preflight.survey().await?;
        Ok(Rehearsal {
            checks: parts.preflight.check_base().await?,
            notes,
        })
    }

    /// The agent that `job` is routed to. It starts the backend, and spends no token.
    pub async fn resolve_agent(&self, job: Job<'_>) -> Result<ResolvedAgent> {
        let assignment = match job {
            Job::Task(task_type) => {
                let (task_type, id) = (task_type.map(str::to_owned), new_id(|id| Ok(Some(id)))?);
                Assignment::worker(
                    &Card {
                        task_type,
                        ..Card::new(id, "")
                    },
                    &[],
                )
            }
            Job::Reviewer(id) => Assignment::Reviewer(id.parse()?),
            Job::Planner => Assignment::Planner,
        };
        let (project, settings) = (&self.project, self.project.settings());
        let workspaces = project.workspaces(settings.clone()).await?;
        let sandboxes = workspaces.sandboxes()?;
        project
            .backends
            .resolve(
                &assignment,
                &settings,
                |access, backend| sandboxes.host(access, backend),
                false,
            )
            .await
    }

    /// Closes a finished run whose work the user has merged by hand, squashed or not.
    async fn notice_landing(&self, run: &Run) -> Result<()> {
        let counts = self.task_counts(&run.id)?;
        let is_at_rest = matches!(
            run.state,
            RunState::Finished | RunState::AwaitingLandingApproval | RunState::Failed(_)
        );
        if run.mode == Mode::Automatic
            && is_at_rest
            && counts.done == counts.total
            && let Ok(parts) = self.project.parts(&run.id).await
            && parts.delivery.notice_landing().await?
        {
            let landed = cohort_model::RunMove::LandOnRequest(RunState::Landed);
            parts
                .journal
                .store
                .write(|tx| tx.move_run(&run.id, landed))?;
        }
        Ok(())
    }

    async fn unrecorded_run(&self) -> Result<std::sync::Arc<RunParts>> {
        let (head, config) = (self.project.repo().await?.head().await?, self.config());
        let run = Run::new(
            new_run_id(self.now()),
            Mode::Automatic,
            head.branch,
            head.commit,
            &config.orchestrator,
            self.now(),
        );
        let store = Store::in_memory(&self.project.clock)?;
        store.write(|tx| tx.insert_run(&run, &config))?;
        self.project.parts_in(store, &run.id).await
    }

    /// Removes idle workspaces, having kept any work in them under `refs/cohort/`. It ends idle
    /// manual runs, and removes the integration branches of runs that have landed. With `prune`,
    /// those runs' attempts and their agents' output go too, as does work that holds a key and is
    /// of no run that could go on. When no worker is open, so do the
    /// backends' session files.
    pub async fn collect_garbage(&self, prune: bool) -> Result<Collected> {
        let (project, mut collected) = (self.for_a_person()?, Collected::default());
        let workspaces = project.workspaces(project.settings()).await?;
        let Some(store) = project.recovered_store()? else {
            return Ok(collected);
        };
        // Listed first: a file that is here now belongs to no session that starts later.
        let (scratch, repo) = (
            Vec::from_iter(
                workspaces
                    .pools
                    .scratches()
                    .iter()
                    .flat_map(|it| children(it)),
            ),
            &workspaces.repo,
        );
        (collected.workspaces, collected.workspaces_in_use) =
            workspaces.remove_idle(&store).await?;
        let mut has_sessions = collected.workspaces_in_use > 0;
        let mut resumable = Vec::new();
        for run in self.runs(Page::ALL)? {
            collected.closed_runs +=
                usize::from(store.write(|tx| close_if_idle(tx, &tx.run(&run.id)?, true))?);
            self.notice_landing(&run).await?;
            let (run, workers) = (self.run(Some(&run.id))?, self.worker_counts(&run.id)?);
            has_sessions |=
                self.is_supervised(&run.id) || workers.iter().any(|(it, _)| !it.has_ended());
            if !matches!(run.state, RunState::Landed | RunState::Cancelled) {
                resumable.push(run.id.clone());
            } else {
                collected.workspaces += workspaces.remove_opened(&run.id).await?;
                if prune {
                    collected.events += store.write(|tx| tx.prune_events(&run.id))?;
                }
            }
            if run.state != RunState::Landed {
                continue;
            }
            cohort_git::remove_all(&log_path(project, &run.id))?;
            // A branch that a person has committed to or checked out is theirs now.
            let name = run.integration_branch();
            if repo.branch(&name).await?.as_ref() == Some(&run.tip) {
                collected.branches +=
                    usize::from(repo.delete_branch(&name, &run.tip.id).await.is_ok());
            }
            // The refs of a task that is not done are the only copy of its work.
            let counts = store.read(|tx| tx.task_counts(&run.id))?;
            for kind in ["work", "attempts", "tips"]
                .into_iter()
                .filter(|_| prune && counts.done == counts.total)
            {
                let kept = repo.kept(&format!("{kind}/{}/", run.id)).await?;
                collected.refs += kept.len();
                repo.forget(&Vec::from_iter(kept.into_iter().map(|(name, _)| name)))
                    .await?;
            }
        }
        if prune {
            let holders = refs_with_keys(repo, workspaces.settings.secrets(), &resumable).await?;
            repo.forget(&holders).await?;
            collected.refs_with_keys = holders.len();
        }
        if !has_sessions {
            collected.session_files = scratch.iter().filter(|it| remove_unless_locked(it)).count();
            (collected.events > 0)
                .then(|| store.compact())
                .transpose()?;
        }
        Ok(collected)
    }

    /// Fails if the project's state is damaged.
    pub fn check_state(&self) -> Result<()> {
        self.project
            .existing_store()?
            .map_or(Ok(()), |store| store.check())
    }

    /// Sets a damaged database aside, so that new runs can start. Every workspace's files are kept
    /// under `refs/cohort/`.
    pub async fn repair_state(&self) -> Result<Repaired> {
        let project = self.for_a_person()?;
        let Err(EngineError::Damaged(_)) = self.check_state() else {
            return self.check_state().map(|()| Repaired::default());
        };
        if project.locks.is_anything_at_work() {
            let cause = "a run is still at work. Let it end, or stop its process, and repair again";
            return Err(not_now(cause, None));
        }
        let alone = project.locks.take(Guarded::Migration).await?;
        let set_aside = Some(Store::set_aside(&project.layout, self.now())?);
        drop(alone);
        let all = project.workspaces(project.settings()).await?;
        let (workspaces, _) = all.remove_idle(&*project.store()?).await?;
        let mut kept = BTreeSet::new();
        for kind in ["work/", "leftovers/"] {
            for (name, _) in all.repo.kept(kind).await? {
                let branch = format!(
                    "cohort/integration/{}",
                    name.split('/').nth(1).unwrap_or_default()
                );
                if !kept.contains(&branch) && all.repo.branch(&branch).await?.is_some() {
                    kept.insert(branch);
                }
                kept.insert(format!("refs/cohort/{name}"));
            }
        }
        Ok(Repaired {
            set_aside,
            workspaces,
            kept: Vec::from_iter(kept),
        })
    }
}

/// The names of Cohort's refs, but for those of `spared` runs, whose own commits add a key to HEAD.
async fn refs_with_keys(repo: &Repo, secrets: &Secrets, spared: &[RunId]) -> Result<Vec<String>> {
    let (head, mut holders) = (repo.head().await?.commit.tree, Vec::new());
    for (name, commit) in repo.kept("").await? {
        if spared.iter().any(|run| name.contains(run.as_str())) {
            continue;
        }
        for tree in repo.unpublished_trees(&commit).await? {
            if !secrets.keys_added(repo, &head, &tree).await?.is_empty() {
                holders.push(name);
                break;
            }
        }
    }
    Ok(holders)
}

/// A server that is still up holds a lock on its folder, and a lock file only works where it is.
fn remove_unless_locked(path: &Path) -> bool {
    let folder = is_folder(path).then(|| File::open(path));
    let is_free = match &folder {
        Some(folder) => folder.as_ref().is_ok_and(|it| it.try_lock().is_ok()),
        None => path.extension().is_none_or(|it| it != "lock"),
    };
    is_free && cohort_git::remove_all(path).is_ok()
}
