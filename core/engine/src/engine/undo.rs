//! Taking a landed run back, as a run of its own whose one task is already written.

use cohort_git::Signing;
use cohort_model::{
    Card, Hint, Kept, Plan, RedBase, Run, RunId, RunOptions, TurnKind, text::first_line,
};

use super::{Engine, start::new_run};
use crate::{
    error::{Result, not_now},
    store::Page,
};

impl Engine {
    /// Records a run that reverts what a run has landed: the one named, or else the latest that
    /// landed and is no undo. An agent is called only for a conflict or a failed check.
    pub async fn undo(&self, id: Option<&RunId>, options: RunOptions) -> Result<Run> {
        let (project, mut runs) = (self.for_a_person()?, self.runs(Page::ALL)?);
        let latest = runs
            .iter()
            .find(|run| run.landed.is_some() && run.undoes.is_none());
        let old = self.run(id.or(latest.map(|run| &run.id)))?;
        let (id, repo) = (&old.id, project.repo().await?);
        let Some(landed) = &old.landed else {
            return Err(not_now(
                format!("{id} has not landed, so there is nothing to undo"),
                Hint::SeeStatus,
            ));
        };
        runs.retain(|run| run.undoes.as_ref() == Some(id) && !run.state.has_ended());
        if let Some(under_way) = runs.first() {
            return self.resume(&under_way.id, options).await;
        }
        let (config, head) = (&project.reload()?.config, repo.head().await?);
        if !repo.is_ancestor(&landed.commit, &head.commit.id).await? {
            let branch = old.landing_name();
            return Err(not_now(
                format!("the work of {id} is not in HEAD. Check out {branch} first"),
                None,
            ));
        }
        let subject = old.objective.as_deref().and_then(first_line);
        let title = format!(
            "Revert {}",
            subject.map_or(id.to_string(), |it| format!("\"{it}\""))
        );
        let (mut work, mut conflicts) = (head.commit.clone(), Vec::new());
        for (from, to) in old.landed_ranges().into_iter().rev() {
            let (from, to) = (
                repo.resolve(from.as_str()).await?,
                repo.resolve(to.as_str()).await?,
            );
            let Some((from, to)) = from.zip(to) else {
                return Err(not_now(
                    format!("git no longer has the commits of {id}"),
                    None,
                ));
            };
            let merge = repo.pick(&work, &to, &from).await?;
            work = repo
                .commit(&merge.tree, &[&head.commit.id], &title, Signing::Never)
                .await?;
            conflicts.extend(merge.conflicts);
        }
        if work.tree == head.commit.tree {
            return Err(not_now(
                format!("the work of {id} has already been taken back"),
                None,
            ));
        }
        let prompt =
            format!("Take back what the run {id} landed, and keep all that was done since.");
        let card = Card {
            title: Some(title.clone()),
            ..Card::new("undo".parse().expect("it is a well-formed id"), prompt)
        };
        // A check that the run broke is a usual reason to take it back.
        let plan = Plan {
            objective: Some(title),
            tasks: vec![card],
            red_base: Some(RedBase::Fix),
            ..Plan::default()
        };
        let kept = Kept {
            conflicts,
            ..Kept::new(head.commit.clone(), work.clone())
        };
        repo.keep(&format!("attempts/{id}/undo/{}", work.id.short()), &work.id)
            .await?;
        project.store()?.write(|tx| {
            let run = new_run(tx, head, config, &plan, |run| {
                (run.options, run.undoes, run.skips_plan_gate) = (options, Some(id.clone()), true);
            })?;
            tx.update_task(&run.id, &plan.tasks[0].id, |task| {
                task.first_turn = if kept.conflicts.is_empty() {
                    TurnKind::Skipped
                } else {
                    TurnKind::Free
                };
                (task.kept, task.is_revert) = (Some(kept), true);
            })
            .map(|()| run)
        })
    }
}
