//! The executor that uses this machine's workspaces and processes.

use std::{collections::HashSet, sync::Arc};

use cohort_checks::{CheckResult, Outcome, TestResults, TestSummary};
use cohort_git::{Signing, TreeEdit};
use cohort_model::{
    Activity, Appeal, Commit, Mode, Move, PathSet, RunState, Stage, TurnUsage, Worker, WorkerId,
    text,
};
use cohort_worker::{BackendError, Role, async_trait};

use super::{
    Accept, AskJob, Executor, Rejection, SuiteJob, SuiteOutcome, TurnJob, recording::Recording,
    runnable,
};
use crate::{
    agents::{Assignment, BackendRegistry, Conversation, ResolvedAgent, require_budget},
    ecosystems::cargo,
    error::{EngineError, Result, invalid},
    journal::Journal,
    layout::Pool,
    locks::{Permit, Urgency},
    refused,
    store::About,
    system::lock,
    workspaces::{Workspace, Workspaces},
};

const SUMMARY_BYTES: usize = 4_000;

pub(crate) struct LocalExecutor {
    pub(crate) journal: Journal,
    pub(crate) workspaces: Workspaces,
    pub(crate) backends: Arc<BackendRegistry>,
}

#[async_trait]
impl Executor for LocalExecutor {
    async fn prove(&self, assignment: &Assignment) -> Result<ResolvedAgent> {
        self.resolve(&self.journal, assignment, false).await
    }

    async fn turn(&self, job: TurnJob, permit: Option<Permit>) -> Result<()> {
        let (journal, id) = (&self.journal.at(About::worker(&job.worker)), &job.worker.id);
        let agent = self.resolve_within_budget(journal, &job.assignment).await?;
        let workspace = journal
            .retrying(|| self.workspaces.occupy(journal, id))
            .await?;
        journal.apply(id, Move::Reach(Stage::Ready))?;
        // After the workspace, so that no permit stands idle while a lent workspace comes back.
        let limit = self
            .workspaces
            .settings
            .config
            .orchestrator
            .worker
            .max_concurrent;
        let wait = self
            .workspaces
            .locks
            .permit(Pool::Agents, limit, Urgency::First);
        let permit = match permit {
            Some(permit) => permit,
            None => journal.unless_halted(RunState::stops_agents, wait).await?,
        };
        let worker = journal.apply(id, Move::Reach(Stage::Opening))?;
        let used = worker.attempt.state.turn().and_then(|turn| turn.used);
        let mut conversation = self.conversation(journal, &agent, &workspace)?;
        let session = worker
            .session
            .filter(|(name, _)| *name == agent.backend_name);
        conversation.session = session.map(|(_, session)| session);
        // Only a session that has finished a turn is sure to have had the briefing.
        conversation.is_briefed = worker.attempt.turns > 0 && used.is_none();
        conversation.used = used.unwrap_or_default();
        let turn = async {
            conversation.open().await?;
            journal.apply(id, Move::Reach(Stage::Running))?;
            let reply = journal.hide(
                &conversation
                    .say(&job.briefing, &job.message, job.number)
                    .await?,
            );
            let told = *conversation.notes_given.get_mut();
            let appeal = Appeal::in_reply(&reply).filter(|_| worker.mode == Mode::Automatic);
            let summary = appeal
                .as_ref()
                .map_or_else(|| text::tail(&reply, SUMMARY_BYTES), |it| it.note.clone());
            // The reply is recorded before anything else can go wrong, so it is paid for only once.
            journal.store.write(|tx| {
                tx.move_attempt(id, Move::Reply)?;
                appeal
                    .map(|it| tx.move_attempt(id, Move::Appeal(it)))
                    .transpose()?;
                tx.update_task(journal.id(), &worker.task, |task| {
                    task.summary = summary;
                    task.notes.mark_heard(told);
                })
            })
        };
        let outcome = turn.await;
        drop(permit);
        conversation.release().await;
        if let Err(EngineError::Backend(BackendError::Agent(problem))) = &outcome {
            self.workspaces.require_disk_space(problem)?;
        }
        outcome
    }

    async fn save(&self, worker: &WorkerId) -> Result<Worker> {
        self.workspaces.save(&self.journal, worker).await
    }

    fn release(&self, worker: &Worker) -> Result<()> {
        self.workspaces.vacate(&self.journal, worker)
    }

    async fn ask(&self, job: AskJob, accept: Accept<'_>) -> Result<String> {
        let (journal, format) = (&self.journal.at(job.about), job.format);
        let agent = self.resolve_within_budget(journal, &job.assignment).await?;
        let commit = self.with_own_files_of_base(&agent, job.commit).await?;
        let lease = self
            .workspaces
            .lease(journal, Pool::Readers, &commit, false, Urgency::Normal)
            .await?;
        let mut conversation = self.conversation(journal, &agent, &lease.workspace)?;
        let repairs = self
            .workspaces
            .settings
            .config
            .orchestrator
            .worker
            .max_repairs;
        let (mut malformed_left, mut invalid_left) = (1, repairs.max(1));
        let (mut message, mut number, role) = (format.to_owned(), job.number, agent.role.as_str());
        let outcome = loop {
            conversation.used = TurnUsage::default();
            let verdict = match conversation.say(&job.briefing, &message, number).await {
                Ok(reply) => accept(&reply).map(|()| reply),
                Err(EngineError::Backend(BackendError::Agent(why))) => {
                    Err(Rejection::Malformed(why))
                }
                Err(error) => break Err(error),
            };
            let (left, problem) = match verdict {
                Ok(reply) => break Ok(reply),
                Err(Rejection::Malformed(problem)) => (&mut malformed_left, problem),
                Err(Rejection::Invalid(problem)) => (&mut invalid_left, problem),
            };
            if *left == 0 {
                let cause = format!("the {role} gave no usable reply: {problem}");
                break Err(BackendError::Agent(cause).into());
            }
            *left -= 1;
            // A reviewer's number stays that of the attempt which it reviews.
            number += u32::from(agent.role == Role::Planner);
            journal.note(&format!("asking the {role} again: {problem}"))?;
            let problem = journal.hide(&problem);
            message = format!("## Your last reply could not be used\n{problem}\n\n{format}");
        };
        conversation.release().await;
        outcome
    }

    async fn suite(&self, job: SuiteJob) -> Result<SuiteOutcome> {
        // A retry in place would find the first try's output, so a clean job starts over instead.
        let (mut failed, mut retries) = (HashSet::new(), 0);
        loop {
            let mut outcome = self.run_suite(&job).await?;
            let mut may_retry = false;
            for (index, result) in outcome.results.iter_mut().enumerate() {
                result.flaky |= result.passed && failed.contains(&index);
                if !result.passed {
                    failed.insert(index);
                    may_retry |= job.is_clean && retries < job.checks[index].retries;
                }
            }
            if !may_retry {
                return Ok(outcome);
            }
            retries += 1;
        }
    }

    async fn prepare(&self) -> Result<bool> {
        let Some(index) = self.workspaces.pick_spare(&self.journal)? else {
            return Ok(false);
        };
        self.workspaces
            .prepare_spare(&self.journal, index)
            .await
            .map(|()| true)
    }
}

impl LocalExecutor {
    async fn run_suite(&self, job: &SuiteJob) -> Result<SuiteOutcome> {
        let (journal, commit, workspaces) = (
            &self.journal.at(job.about.clone()),
            &job.commit,
            &self.workspaces,
        );
        let lease = workspaces
            .lease(journal, Pool::Checks, commit, job.is_clean, job.urgency)
            .await?;
        let (workspace, mut results) = (&lease.workspace, Vec::new());
        workspaces.provision(journal, workspace, commit).await?;
        let mut tests = Vec::new();
        for spec in &job.checks {
            let mut check = runnable(spec);
            if job.is_clean {
                check.retries = 0;
            }
            let place = workspaces.place(workspace, &journal.about)?;
            let runner = Recording {
                runner: &*workspaces.runner,
                hooks: workspaces.pools.hooks(),
                root: workspace.git.directory(),
                junit: spec.results.as_deref(),
                selection: job.selection.as_ref(),
                inherited: &workspaces.settings.env,
                results: Default::default(),
            };
            let run = || async { Ok(cohort_checks::run_check(&runner, &check, &place).await?) };
            let run = journal.unless_halted(RunState::stops_everything, journal.retrying(run));
            let mut result = journal.timed(Activity::Check, run).await?;
            self.undo_edits(workspace, commit, &mut result).await?;
            result.output_excerpt = journal.hide(&result.output_excerpt);
            if !result.passed {
                workspaces.require_disk_space(&result.output_excerpt)?;
                if result.output_excerpt.contains(refused::HINT) {
                    let name = &check.name;
                    journal.note(&format!("{name} speaks of a refusal. {}", refused::HINT))?;
                }
            }
            let found = self.with_keys_hidden(std::mem::take(&mut lock(&runner.results)));
            result.tests = found.tests().map(TestSummary::of);
            tests.push(found);
            results.push(result);
        }
        let may_be_stale = !job.is_clean
            && results.iter().any(|result| !result.passed)
            && workspaces.may_be_stale(workspace, &commit.tree).await?;
        Ok(SuiteOutcome {
            results,
            tests,
            may_be_stale,
        })
    }

    fn with_keys_hidden(&self, mut results: TestResults) -> TestResults {
        let hide = |text: &mut String| *text = self.journal.hide(text);
        match &mut results {
            TestResults::Absent => {}
            TestResults::Unusable(why) => hide(why),
            TestResults::Complete(tests) => {
                for test in tests {
                    [&mut test.name, &mut test.declared]
                        .into_iter()
                        .for_each(hide);
                    if let Outcome::Failed(message) = &mut test.outcome {
                        hide(message);
                    }
                }
            }
        }
        results
    }

    async fn resolve(
        &self,
        journal: &Journal,
        assignment: &Assignment,
        past_soft_cap: bool,
    ) -> Result<ResolvedAgent> {
        let sandboxes = self.workspaces.sandboxes()?;
        let settings = &self.workspaces.settings;
        journal
            .retrying(|| {
                self.backends.resolve(
                    assignment,
                    settings,
                    |access, backend| sandboxes.host(access, backend),
                    past_soft_cap,
                )
            })
            .await
    }

    async fn resolve_within_budget(
        &self,
        journal: &Journal,
        assignment: &Assignment,
    ) -> Result<ResolvedAgent> {
        journal.require_going(RunState::stops_agents)?;
        // A reservation is a guess, and no reason to send code to another provider.
        let spent = require_budget(journal)?.committed_usd;
        self.resolve(
            journal,
            assignment,
            spent >= journal.run()?.caps.soft_cap_usd,
        )
        .await
    }

    fn conversation<'a>(
        &'a self,
        journal: &'a Journal,
        agent: &'a ResolvedAgent,
        workspace: &Workspace,
    ) -> Result<Conversation<'a>> {
        let env = self.workspaces.env(workspace, &journal.about)?;
        let config = &self.workspaces.settings.config;
        Ok(Conversation::new(
            journal,
            config,
            agent,
            workspace.directory.clone(),
            env,
        ))
    }

    /// A check that changes tracked files has tested something other than the commit. It fails with
    /// the difference, and the files are put back for the next check.
    async fn undo_edits(
        &self,
        workspace: &Workspace,
        commit: &Commit,
        result: &mut CheckResult,
    ) -> Result<()> {
        let Some(edited) = workspace.git.edited_tree().await? else {
            return Ok(());
        };
        let (repo, limit) = (&self.workspaces.repo, cohort_checks::EXCERPT_BYTES);
        let changes = repo.changes(&commit.tree, &edited).await?;
        if changes.iter().all(|it| cargo::is_lock_file(&it.path)) {
            let versions = changes
                .iter()
                .flat_map(|it| [(&commit.tree, &*it.path), (&edited, &*it.path)]);
            let texts = repo.read_files(&Vec::from_iter(versions)).await?;
            if texts
                .chunks(2)
                .all(|pair| cargo::locks_the_same(&pair[0], &pair[1]))
            {
                return Ok(workspace.git.restore().await?);
            }
        }
        let names = text::list(changes.iter().map(|change| &change.path));
        let mut patch = repo.diff(&commit.tree, &edited, limit).await?;
        // Half a line could hold half a key, which no mask matches.
        patch.text.truncate(patch.text.rfind('\n').unwrap_or(0));
        let output = if result.passed {
            ""
        } else {
            &result.output_excerpt
        };
        result.output_excerpt = format!(
            "{output}The check changed tracked files: {names}. It passes only on files that it \
             leaves as they are, so commit this change, or have git ignore the files:\n{}",
            patch.text
        );
        (result.passed, result.flaky, result.truncated) = (false, false, patch.truncated);
        Ok(workspace.git.restore().await?)
    }

    /// `commit`, with the files that the agent takes orders from as the user left them.
    async fn with_own_files_of_base(
        &self,
        agent: &ResolvedAgent,
        commit: Commit,
    ) -> Result<Commit> {
        let (repo, base) = (&self.workspaces.repo, self.journal.run()?.base.tree);
        let own = PathSet::new(&agent.backend.own_files())
            .map_err(|error| invalid(format!("the backend {}: {error}", agent.backend_name)))?;
        if own.is_empty() || base == commit.tree {
            return Ok(commit);
        }
        let changed = repo
            .changes(&base, &commit.tree)
            .await?
            .into_iter()
            .map(|it| it.path);
        let changed =
            changed.filter(|path| own.contains(path.strip_prefix(repo.prefix()).unwrap_or(path)));
        let edits = Vec::from_iter(changed.map(|path| TreeEdit::CopyFrom {
            tree: base.clone(),
            path,
        }));
        if edits.is_empty() {
            return Ok(commit);
        }
        let tree = repo.edit_tree(&commit.tree, &edits).await?;
        let subject = "Put back the reviewer's own settings";
        Ok(repo
            .commit(&tree, &[&commit.id], subject, Signing::Never)
            .await?)
    }
}
