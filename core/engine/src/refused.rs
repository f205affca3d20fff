//! Names the config keys where confinement may be the cause of a failure.

use std::sync::Arc;

use cohort_checks::{Check, CheckError, CheckRunner, Ending, Execution, Place, async_trait};
use cohort_process::looks_refused;
use cohort_worker::BackendError;

pub(crate) const HINT: &str = "If Cohort's confinement refused a path here, add it to \
    confinement.writable (or, for a login, confinement.readable) in orchestrator.yaml";

/// What to add to `output`, if it reads like a refusal and does not say so yet.
pub(crate) fn hint(output: &str) -> Option<&'static str> {
    (looks_refused(output) && !output.contains(HINT)).then_some(HINT)
}

pub(crate) fn with_hint(mut error: BackendError) -> BackendError {
    if let BackendError::Agent(cause)
    | BackendError::Infrastructure(cause)
    | BackendError::Unusable { cause, .. } = &mut error
        && let Some(hint) = hint(cause)
    {
        *cause = format!("{}. {hint}", cause.trim_end().trim_end_matches('.'));
    }
    error
}

/// Adds the [`hint`] to what a failed command printed.
pub(crate) struct Hinting(pub(crate) Arc<dyn CheckRunner>);

#[async_trait]
impl CheckRunner for Hinting {
    async fn run(&self, check: &Check, place: &Place) -> Result<Execution, CheckError> {
        let mut execution = self.0.run(check, place).await?;
        if execution.ending != Ending::Exited(0)
            && place.launcher.confines()
            && let Some(hint) = hint(&execution.output.text())
        {
            execution.output.push(format!("\n{hint}\n").as_bytes());
        }
        Ok(execution)
    }
}
