//! Reviewers that Cohort runs itself.

use cohort_model::{Submission, Worker};
use cohort_review::{Opinion, REPLY_FORMAT, Review, ReviewerId};

use super::Gate;
use crate::{
    agents::Assignment,
    error::Result,
    executor::{AskJob, Rejection, ask_for},
    prompts::earlier_findings,
    store::About,
};

impl Gate {
    /// Gets a verdict on a verified commit from everyone who has not given one, all at once.
    pub(crate) async fn review(&self, worker: &Worker) -> Result<()> {
        self.verdicts.import(&worker.task)?;
        let submission = self
            .journal
            .store
            .read(|tx| tx.submission(&worker.id, &self.rules))?;
        let (reviews, commit) = (submission.reviews(), worker.attempt.head().id.as_str());
        // An objection from a reviewer that Cohort has no definition of is the caller's to withdraw.
        let can_ask_again = |review: &&Review| {
            let reviewer = Assignment::Reviewer(review.reviewer_id.clone());
            review.commit.as_deref() != Some(commit) && reviewer.persona(&self.project).is_ok()
        };
        let objectors = reviews.objections.iter().filter(can_ask_again);
        let mut panel = Vec::from_iter(&reviews.missing);
        panel.extend(objectors.map(|review| &review.reviewer_id));
        if panel.is_empty() {
            return Ok(());
        }
        let prompt = self.prompts.review(&self.repo, &submission).await?;
        let asked = Vec::from_iter(panel.into_iter().map(|id| {
            let earlier = earlier_findings(&submission.verdicts, id);
            self.ask(
                &submission,
                id,
                format!("{prompt}{earlier}").trim_end().to_owned(),
            )
        }));
        futures::future::join_all(asked).await.into_iter().collect()
    }

    async fn ask(&self, submission: &Submission, id: &ReviewerId, briefing: String) -> Result<()> {
        let (worker, commit) = (&submission.worker, submission.worker.attempt.head());
        let job = AskJob {
            about: About::worker(worker),
            assignment: Assignment::Reviewer(id.clone()),
            commit: commit.clone(),
            briefing,
            format: REPLY_FORMAT,
            number: submission.task.turns().max(1),
        };
        let parse = |reply: &str| {
            Opinion::from_reply(reply)
                .or_else(|error| Opinion::objection_in(reply).ok_or(error))
                .map_err(|error| Rejection::Malformed(error.to_string()))
        };
        let review = Review {
            task_id: worker.task.clone(),
            reviewer_id: id.clone(),
            opinion: ask_for(&*self.executor, job, parse).await?,
            commit: Some(commit.id.to_string()),
            at: self.journal.store.clock.now_ms(),
        };
        self.verdicts.record(&review).map(drop)
    }
}
