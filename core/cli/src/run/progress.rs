//! Showing a run while it works.

use std::time::Duration;

use cohort_engine::{Changes, Engine, EventFilter, RunId};
use cohort_report::{
    Line, Tone,
    events::{self, Weight},
};
use tokio::time::{Instant, sleep};

use super::interrupt::Interrupt;
use crate::{
    error::{CliError, Result},
    term::Stream,
    view,
};

/// Clocks and agents' output raise no change, so the live lines are also drawn this often.
const TICK: Duration = Duration::from_secs(1);
/// However fast a run changes, it is read at most this often.
const FRAME: Duration = Duration::from_millis(100);
/// Where lines cannot be drawn over, the live ones are printed after this long a silence.
const HEARTBEAT: Duration = Duration::from_secs(30);
const HEARTBEAT_ROWS: usize = 6;
const PAGE: u32 = 1_000;
const STOPPING: &str =
    "Pausing. Ctrl-C again leaves at once, and `cohort resume` goes on either way.";

/// The view of one run. It prints each event once.
pub(super) struct Progress<'a> {
    engine: &'a Engine,
    id: &'a RunId,
    stream: Stream,
    changes: Changes,
    seen: u64,
    since: u64,
    last_printed: Instant,
    interrupt: Interrupt,
    is_stopping: bool,
}

impl<'a> Progress<'a> {
    pub(super) fn new(
        engine: &'a Engine,
        id: &'a RunId,
        seen: u64,
        stream: Stream,
        interrupt: Interrupt,
    ) -> Result<Self> {
        Ok(Self {
            engine,
            id,
            stream,
            changes: engine.changes()?,
            seen,
            since: engine.now(),
            last_printed: Instant::now(),
            interrupt,
            is_stopping: false,
        })
    }

    /// Shows the run until `work` is done. The work is spawned, so a slow reader cannot hold it up.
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
            () = sleep(TICK - FRAME) => {}
        }
    }

    fn show(&mut self, is_working: bool) -> Result<()> {
        let can_redraw = self.stream.can_redraw();
        let mut news = self.news(if can_redraw {
            Weight::News
        } else {
            Weight::Step
        })?;
        if self.interrupt.has_come() && !std::mem::replace(&mut self.is_stopping, true) {
            news.push(Line::new(Tone::Warning, STOPPING));
        }
        if !can_redraw {
            if is_working && news.is_empty() && self.last_printed.elapsed() >= HEARTBEAT {
                news = view::live(self.engine, self.id, self.since, HEARTBEAT_ROWS)?;
            }
            if !news.is_empty() {
                self.last_printed = Instant::now();
            }
            self.stream.print(&news);
        } else if is_working && !self.is_stopping {
            let rows = self.stream.size().0.saturating_sub(2);
            let live = view::live(self.engine, self.id, self.since, rows);
            self.stream.redraw(&news, &live.unwrap_or_default());
        } else {
            self.stream.redraw(&news, &[]);
        }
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
                    .filter_map(|entry| events::in_brief(entry, &view::time_of(entry), least)),
            );
        }
    }
}
