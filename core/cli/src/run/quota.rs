//! Going on with a parked run when its quota resets.

use std::{
    io::{self, IsTerminal},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use cohort_engine::{Engine, RunId, RunOptions};
use cohort_report::Line;

use super::interrupt::Interrupt;
use crate::{error::Result, term::Stream};

/// With no terminal there may be nobody to stop the wait, and a job should not hang for days.
const LONGEST_UNATTENDED: Duration = Duration::from_secs(12 * 3600);
/// The clock is read this often, as a timer would miss the time that the machine sleeps.
const POLL: Duration = Duration::from_secs(1);

/// Waits for the reset that the run is parked until, if any, and resumes it. Says whether it
/// waited. A pause, cancel or resume from elsewhere ends the wait.
pub(super) async fn await_reset(
    engine: &Engine,
    id: &RunId,
    stream: Stream,
    interrupt: &mut Interrupt,
) -> Result<bool> {
    let left = || -> Result<_> {
        let reset = engine
            .run(Some(id))?
            .resets_at
            .map(|at| UNIX_EPOCH + Duration::from_millis(at));
        Ok(reset.map(|at| at.duration_since(SystemTime::now()).unwrap_or_default()))
    };
    let is_worth_it = |left| left <= LONGEST_UNATTENDED || io::stderr().is_terminal();
    if interrupt.has_come() || !left()?.is_some_and(is_worth_it) {
        return Ok(false);
    }
    stream.print(&[Line::plain(
        "The run goes on by itself when the limit resets. Ctrl-C pauses it.",
    )]);
    engine.shutdown().await;
    while let Some(left) = left()? {
        if left.is_zero() {
            engine.resume(id, RunOptions::default()).await?;
            break;
        }
        tokio::select! {
            () = tokio::time::sleep(left.min(POLL)) => {}
            () = interrupt.comes() => {
                engine.pause(id)?;
                break;
            }
        }
    }
    Ok(true)
}
