//! The report of a run.

use cohort_engine::{EngineError, RunId};
use cohort_report::{Report, Summary};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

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
    #[schemars(with = "Summary")]
    summary: Value,
    state: &'static str,
    report_path: String,
    markdown: String,
    /// Whether the file has more than `markdown`.
    truncated: bool,
}

impl Reported {
    /// A prompt may open with a report, so a project that has had no run gets zeros.
    fn of_no_run() -> Self {
        Self {
            summary: json!({
                "runId": "",
                "tasks": {"total": 0, "done": 0, "failed": 0, "pending": 0, "blocked": 0},
                "workers": {"total": 0, "merged": 0, "failed": 0, "byState": {}},
                "cost": {"committedUsd": 0.0, "tier": "ok", "incomplete": false},
                "reviews": {"total": 0, "blocking": 0},
                "durationMs": 0,
            }),
            state: "none",
            report_path: String::new(),
            markdown: "This project has had no run yet.".to_owned(),
            truncated: false,
        }
    }
}

impl Tool for RunReport {
    const NAME: &'static str = "run_report";
    const EFFECT: Effect = Effect::Reads;
    type Reply = Reported;

    async fn run(self, call: &Call) -> Result<Reported> {
        let records = match call.engine().records(self.run_id.as_ref()) {
            Err(EngineError::NoRun) if self.run_id.is_none() => return Ok(Reported::of_no_run()),
            records => records?,
        };
        let head = call.engine().moved_branch(&records.run).await?;
        let report = Report::new(records).with_moved_branch(head);
        let whole = report.markdown();
        let path = call.engine().save_report(&report.summary.run_id, &whole)?;
        let shown = first_page(&whole);
        Ok(Reported {
            report_path: path.display().to_string(),
            markdown: shown.to_owned(),
            truncated: shown.len() < whole.len(),
            state: report.state,
            summary: json!(report.summary),
        })
    }
}
