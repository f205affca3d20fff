//! A verdict store that wraps another and announces each objection.

use std::error::Error;

use cohort_review::{
    FileVerdictStore, Opinion, Review, ReviewError, RollUp, TaskId, Verdict, VerdictStore,
};

struct Audited<S>(S);

impl<S: VerdictStore> VerdictStore for Audited<S> {
    fn record(&self, run: &str, review: &Review) -> Result<String, ReviewError> {
        let place = self.0.record(run, review)?;
        if review.opinion.verdict() != Verdict::Pass {
            for finding in review.opinion.findings() {
                println!(
                    "{} objects to {}: {finding}",
                    review.reviewer_id, review.task_id
                );
            }
        }
        Ok(place)
    }

    fn reviews(&self, run: &str, task: &TaskId) -> Result<Vec<Review>, ReviewError> {
        self.0.reviews(run, task)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let store = Audited(FileVerdictStore::new(folder.path()));
    let reply = r#"{"verdict": "block", "findings": [
        {"severity": "critical", "file": "login.py", "line": 12, "note": "The password is logged."}
    ]}"#;
    let review = Review {
        task_id: "login".parse()?,
        reviewer_id: "security".parse()?,
        opinion: Opinion::from_reply(reply)?,
        commit: None,
        at: 0,
    };
    store.record("demo", &review)?;
    let roll_up = RollUp::of(&store.reviews("demo", &review.task_id)?);
    println!("blocking: {}", roll_up.blocking);
    Ok(())
}
