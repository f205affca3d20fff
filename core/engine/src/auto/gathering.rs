//! When the merge queue should wait for company.
//!
//! A round costs a run of the suite however many commits it takes. Waiting costs nothing unless a
//! task cannot start until the round is over.

use std::time::Duration;

use crate::{Result, RunId, now_ms, store::Tx};

/// How long after the last arrival to wait for agents that are still at work.
const FOR_AGENTS_MS: u64 = 2_000;
/// The same, while commits are with checks or reviewers and so known to be coming.
const FOR_THE_GATE_MS: u64 = 10_000;
/// The longest that any commit waits.
const LONGEST_MS: u64 = 30_000;

/// How long to put the next round off, or `None` if the queue is empty.
///
/// `is_fed` says that more commits may come, and `is_awaited` that a ready task is kept from
/// starting by one that is still live.
pub(super) fn wait_before_round(
    tx: &Tx,
    run: &RunId,
    is_fed: bool,
    is_awaited: bool,
) -> Result<Option<Duration>> {
    let times = tx.queue_times(run)?;
    let Some((oldest, newest)) = times.iter().min().zip(times.iter().max()) else {
        return Ok(None);
    };
    let patience = if !is_fed || is_awaited || tx.queue_would_release_a_task(run)? {
        0
    } else if tx
        .moving_workers(run)?
        .iter()
        .any(|(_, state)| !state.is_working())
    {
        FOR_THE_GATE_MS
    } else {
        FOR_AGENTS_MS
    };
    let until = (newest + patience).min(oldest + LONGEST_MS);
    Ok(Some(Duration::from_millis(
        until.saturating_sub(now_ms()).min(patience),
    )))
}
