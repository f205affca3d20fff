//! The commits of the integration branch: how work is carried onto it, and what they say.

use cohort_git::{Merge, Repo};
use cohort_model::{Commit, Run, RunId, Task, TaskId, text};

use crate::error::Result;

/// How much of an agent's summary goes into its commit.
const BODY_BYTES: usize = 2_000;

/// `onto` with the change that `work` makes to `base`.
pub(crate) async fn carry(
    repo: &Repo,
    run: &Run,
    onto: &Commit,
    base: &Commit,
    work: &Commit,
) -> Result<Merge> {
    Ok(match run.was_rebuilt {
        // A merge would bring back whatever the base has and the tip has lost.
        true => repo.pick(onto, base, work).await?,
        false => repo.merge(&onto.id, &work.id).await?,
    })
}

/// The message of a task's commit. Its last lines are what [`task_of`] reads.
pub(super) fn message(task: &Task, run: &RunId) -> String {
    let body = text::head(task.summary.trim(), BODY_BYTES)
        .replace(|c: char| c.is_control() && c != '\n', " ");
    // An agent's line must not pass for one of Cohort's own.
    let body = Vec::from_iter(body.lines().filter(|line| !line.starts_with("Cohort-"))).join("\n");
    let trailers = format!("Cohort-Task: {}\nCohort-Run: {run}", task.card.id);
    let parts = [task.card.subject(), body, trailers];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
}

/// The task of `run` that a commit with this message is of.
pub(crate) fn task_of(message: &str, run: &RunId) -> Option<TaskId> {
    let rest = message
        .trim_end()
        .strip_suffix(&format!("\nCohort-Run: {run}"))?;
    rest.rsplit_once("\nCohort-Task: ")?.1.parse().ok()
}
