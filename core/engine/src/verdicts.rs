//! Keeping the journal in step with the verdict store, which is never called in a transaction.

use std::sync::Arc;

use cohort_model::TaskId;
use cohort_review::{Finding, Opinion, Review, VerdictStore};

use crate::{error::Result, journal::Journal, system::blocking};

#[derive(Clone)]
pub(crate) struct Verdicts {
    pub(crate) journal: Journal,
    pub(crate) store: Arc<dyn VerdictStore>,
}

impl Verdicts {
    /// Records a verdict, with secrets hidden, and says where the store keeps it.
    pub(crate) fn record(&self, review: &Review) -> Result<String> {
        let review = self.hidden(review.clone())?;
        let place = blocking(|| self.store.record(self.journal.id().as_str(), &review))?;
        self.import(&review.task_id).map(|_| place)
    }

    /// Gives a task's verdicts, having added to the journal any that it lacks: those that a crash
    /// left out, or that someone put straight into the store.
    pub(crate) fn import(&self, task: &TaskId) -> Result<Vec<Review>> {
        let run = self.journal.id();
        let stored = blocking(|| self.store.reviews(run.as_str(), task))?.into_iter();
        let stored = stored
            .map(|it| self.hidden(it))
            .collect::<Result<Vec<_>>>()?;
        let known = self.journal.store.read(|tx| tx.verdicts(run, task))?;
        if stored.iter().all(|review| known.contains(review)) {
            return Ok(known);
        }
        self.journal.store.write(|tx| {
            tx.add_verdicts(run, task, &stored)?;
            tx.verdicts(run, task)
        })
    }

    fn hidden(&self, review: Review) -> Result<Review> {
        let (old, hide) = (&review.opinion, |text: &str| self.journal.hide(text));
        let findings = old.findings().iter().map(|finding| Finding {
            // Padded, since a mask can be shorter than a note may be.
            note: format!("{:.<8}", hide(&finding.note)),
            file: finding.file.as_deref().map(hide),
            ..finding.clone()
        });
        let opinion = Opinion::new(old.verdict(), findings.collect(), old.summary().map(hide))?;
        Ok(Review { opinion, ..review })
    }
}
