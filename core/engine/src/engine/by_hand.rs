//! A person's own work on a task's files.

use std::path::PathBuf;

use cohort_git::Signing;
use cohort_model::{
    Commit, Hint, Kept, Opened, Run, RunId, Task, TaskId, TaskState, TaskStatus, TreeId, TurnKind,
};

use super::Engine;
use crate::{
    error::{Result, not_now},
    project::RunParts,
    workspaces::Workspaces,
};

impl Engine {
    /// A folder with a task's files, for a person to edit and [submit](Self::submit_task). Edits
    /// that are already there stay.
    pub async fn open_task(&self, id: &RunId, task: &TaskId) -> Result<PathBuf> {
        let parts = self.steerable(id).await?;
        let (task, workspaces) = (self.task(id, task)?, self.workspaces_of(id).await?);
        task.require_on_board()?;
        let name = &task.card.id;
        let is_edited = match &task.opened {
            Some(opened) => workspaces
                .opened_tree(id, name)
                .await?
                .is_some_and(|it| it != opened.work.tree),
            None => false,
        };
        if !is_edited {
            let Kept { start, work, .. } = current_work(&parts, &task)?;
            workspaces.open(id, name, &work).await?;
            let opened = Opened {
                start,
                work,
                is_submitted: false,
            };
            parts
                .journal
                .store
                .write(|tx| tx.update_task(id, name, |it| it.opened = Some(opened)))?;
        }
        Ok(workspaces.opened_folder(id, name))
    }

    /// Sends what is in a task's [opened](Self::open_task) folder through the gate, in place of its
    /// agent's work.
    pub async fn submit_task(&self, id: &RunId, task: &TaskId) -> Result<Run> {
        let parts = self.steerable(id).await?;
        let (task, workspaces) = (self.task(id, task)?, self.workspaces_of(id).await?);
        let name = &task.card.id;
        let Some((opened, tree)) = task
            .opened
            .clone()
            .zip(workspaces.opened_tree(id, name).await?)
        else {
            return Err(not_now(
                format!("task {name} has not been opened"),
                Hint::OpenTask(name.clone()),
            ));
        };
        // What the folder last held is in the tip by now, so only the change since then is new.
        let start = match task.status() {
            TaskStatus::Done => opened.work.clone(),
            _ => opened.start.clone(),
        };
        if tree == start.tree || opened.is_submitted && tree == opened.work.tree {
            let folder = workspaces.opened_folder(id, name);
            return Err(not_now(
                format!("there is no new change in {}", folder.display()),
                None,
            ));
        }
        let Edits { work, kept, strays } = commit_edits(&parts, &task, &start, &tree).await?;
        self.steer(&parts, |tx, _| {
            let mut task = tx.task(id, name)?;
            task.require_on_board()?;
            let ended = Vec::from_iter(task.worker.clone().filter(|_| task.is_live()));
            tx.dismiss(id, &mut task, "a person's work took its place")?;
            task.grant(&strays);
            task.first_turn = if kept.conflicts.is_empty() {
                TurnKind::Skipped
            } else {
                TurnKind::Free
            };
            (task.kept, task.before_blame) = (Some(kept), None);
            task.opened = Some(Opened {
                start,
                work,
                is_submitted: true,
            });
            task.notes.mark_heard(usize::MAX);
            (task.summary, task.proof) = (String::new(), None);
            tx.note(id, Some(name), "you submitted your own work".to_owned())?;
            tx.reopen(id, vec![task]).map(|()| ended)
        })
        .await
    }

    /// Makes a person's edits of a failed task's files what its next worker starts from.
    pub(super) async fn keep_edits(&self, parts: &RunParts, task: &TaskId) -> Result<()> {
        let (id, journal) = (parts.journal.id(), &parts.journal);
        let task = self.task(id, task)?;
        if task.status() != TaskStatus::Failed {
            return Ok(());
        }
        let (name, workspaces) = (&task.card.id, self.workspaces_of(id).await?);
        let mut edited = None;
        if let Some(opened) = &task.opened {
            let tree = workspaces
                .opened_tree(id, name)
                .await?
                .filter(|it| *it != opened.work.tree);
            edited = tree.map(|tree| (opened.start.clone(), tree));
        }
        let was_opened = edited.is_some();
        if let Some(worker) = task.worker.as_ref().filter(|_| !was_opened) {
            let worker = journal.worker(worker)?;
            let tree = workspaces.tree_left_by(journal, &worker).await?;
            let tree = tree.filter(|tree| *tree != worker.attempt.head().tree);
            edited = tree.map(|tree| (worker.attempt.base.commit, tree));
        }
        let is_new =
            |(_, tree): &(_, TreeId)| task.kept.as_ref().is_none_or(|it| it.work.tree != *tree);
        let Some((start, tree)) = edited.filter(is_new) else {
            return Ok(());
        };
        let Edits { work, kept, strays } = commit_edits(parts, &task, &start, &tree).await?;
        let own = current_work(parts, &task)?.work.tree;
        let by_person = parts.repo.changes(&own, &tree).await?;
        let strays = Vec::from_iter(
            strays
                .into_iter()
                .filter(|path| by_person.iter().any(|it| it.path.ends_with(path))),
        );
        journal.store.write(|tx| {
            let mut task = tx.task(id, name)?;
            if !matches!(task.state, TaskState::Failed(_) | TaskState::Replannable(_)) {
                return Ok(());
            }
            let feedback = task.kept.take().map(|it| it.feedback).unwrap_or_default();
            if let Some(opened) = task.opened.as_mut().filter(|_| was_opened) {
                opened.work = work;
            }
            task.kept = Some(Kept { feedback, ..kept });
            task.before_blame = None;
            task.grant(&strays);
            tx.put_task(id, &task)?;
            tx.note(
                id,
                Some(name),
                "it starts from your edits of its files".to_owned(),
            )
        })
    }

    async fn workspaces_of(&self, id: &RunId) -> Result<Workspaces> {
        let inputs = self.read(|tx| tx.inputs(id))?;
        self.project
            .workspaces(self.project.settings_of(&inputs)?)
            .await
    }
}

/// A task's files as last saved: its worker's, those that were kept, or else the tip.
fn current_work(parts: &RunParts, task: &Task) -> Result<Kept> {
    let (journal, tip) = (&parts.journal, parts.journal.run()?.tip);
    let unmerged = journal
        .store
        .read(|tx| tx.unmerged_work(journal.id(), &task.card.id))?;
    Ok(unmerged.unwrap_or(Kept::new(tip.clone(), tip)))
}

/// A person's edits, committed.
struct Edits {
    /// Their files as they are.
    work: Commit,
    /// What a worker starts from in order to have them.
    kept: Kept,
    /// The changed files that the task does not own.
    strays: Vec<String>,
}

async fn commit_edits(
    parts: &RunParts,
    task: &Task,
    start: &Commit,
    tree: &TreeId,
) -> Result<Edits> {
    let (repo, card) = (&parts.repo, &task.card);
    let work = repo
        .commit(tree, &[&start.id], &card.subject(), Signing::Never)
        .await?;
    let name = format!(
        "attempts/{}/by-hand/{}",
        parts.journal.id(),
        work.id.short()
    );
    repo.keep(&name, &work.id).await?;
    let paths = Vec::from_iter(
        repo.changes(&start.tree, tree)
            .await?
            .into_iter()
            .map(|it| it.path),
    );
    let strays = parts.rules.strays(card, repo.prefix(), &paths).into_iter();
    let inside = strays.filter_map(|path| Some(path.strip_prefix(repo.prefix())?.to_owned()));
    let mut kept = Kept::new(start.clone(), work.clone());
    if task.merged_at.is_some() {
        // `start` may be a copy of merged work, which a merge would not know for the same.
        let tip = parts.journal.run()?.tip;
        let merge = repo.pick(&tip, start, &work).await?;
        let carried = repo
            .commit(&merge.tree, &[&tip.id], &card.subject(), Signing::Never)
            .await?;
        kept = Kept {
            conflicts: merge.conflicts,
            ..Kept::new(tip, carried)
        };
    }
    Ok(Edits {
        work,
        kept,
        strays: inside.collect(),
    })
}
