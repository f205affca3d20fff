//! The report of a run.

use cohort_engine::{RunId, Summary};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, Effect, Tool};
use crate::{bounds::first_page, error::Result};

/// What a run did, what it cost, and the evidence for its work, as figures and as markdown.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunReport {
    /// Default: the latest run.
    #[schemars(with = "Option<String>")]
    run_id: Option<RunId>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Reported {
    summary: Summary,
    state: &'static str,
    report_path: String,
    markdown: String,
    /// Whether the file has more than `markdown`.
    truncated: bool,
}

impl Tool for RunReport {
    const NAME: &'static str = "run_report";
    const EFFECT: Effect = Effect::Reads;
    type Reply = Reported;

    async fn run(self, call: &Call) -> Result<Reported> {
        let report = call.engine().report(self.run_id.as_ref())?;
        let whole = report.markdown();
        let shown = first_page(&whole);
        Ok(Reported {
            report_path: call.engine().save_report(&report)?.display().to_string(),
            markdown: shown.to_owned(),
            truncated: shown.len() < whole.len(),
            state: report.state,
            summary: report.summary,
        })
    }
}
