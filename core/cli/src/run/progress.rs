//! Showing a run while it works.

use std::time::Duration;

use cohort_engine::{Changes, Engine, EventFilter, RunId, RunState, now_ms};
use tokio::time::sleep;

use crate::{
    error::{CliError, Result},
    term::{Line, Stream},
    view::{
        activity,
        journal::{self, Weight},
    },
};

/// Clocks and agents' output raise no change, so the live lines are also drawn this often.
const TICK: Duration = Duration::from_secs(1);
/// However fast a run changes, it is read at most this often.
const FRAME: Duration = Duration::from_millis(100);
const PAGE: u32 = 1_000;

/// The view of one run. It prints each event once.
pub(super) struct Progress<'a> {
    engine: &'a Engine,
    id: &'a RunId,
    stream: Stream,
    changes: Changes,
    seen: u64,
    since: u64,
}

impl<'a> Progress<'a> {
    pub(super) fn new(
        engine: &'a Engine,
        id: &'a RunId,
        seen: u64,
        stream: Stream,
    ) -> Result<Self> {
        Ok(Self {
            engine,
            id,
            stream,
            changes: engine.changes()?,
            seen,
            since: now_ms(),
        })
    }

    /// Shows the run until `work` is done. That has a task of its own, so no slow reader holds it up.
    pub(super) async fn during<T: Send + 'static>(
        &mut self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<T> {
        let mut work = tokio::spawn(work);
        let outcome = loop {
            // A frame that cannot be read is no reason to stop the work. The last one reports it.
            let _ = self.show(true);
            tokio::select! {
                outcome = &mut work => break outcome,
                () = self.next_frame() => {}
            }
        };
        self.show(false)?;
        outcome.map_err(CliError::failed)
    }

    async fn next_frame(&mut self) {
        sleep(FRAME).await;
        tokio::select! {
            () = self.changes.next() => {}
            () = sleep(TICK - FRAME), if self.stream.can_redraw() => {}
        }
    }

    fn show(&mut self, is_working: bool) -> Result<()> {
        if !self.stream.can_redraw() {
            self.stream.print(&self.news(Weight::Step)?);
            return Ok(());
        }
        let rows = self.stream.size().0.saturating_sub(2);
        let is_live = is_working && self.engine.run(Some(self.id))?.state != RunState::Paused;
        let live = if is_live {
            activity::live(self.engine, self.id, self.since, rows)?
        } else {
            Vec::new()
        };
        self.stream.redraw(&self.news(Weight::News)?, &live);
        Ok(())
    }

    fn news(&mut self, least: Weight) -> Result<Vec<Line>> {
        let mut lines = Vec::new();
        loop {
            let entries =
                self.engine
                    .events(self.id, &EventFilter::Steps, Some(self.seen), PAGE)?;
            let Some(last) = entries.last() else {
                return Ok(lines);
            };
            self.seen = last.seq;
            lines.extend(
                entries
                    .iter()
                    .filter_map(|entry| journal::in_brief(entry, least)),
            );
        }
    }
}
