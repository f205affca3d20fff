//! Watches a running turn: stores its output and cost, and says when it has to stop.

use std::{sync::Mutex, time::Duration};

use cohort_worker::{EventSink, Session, Usage};
use tokio::{sync::Notify, time::Instant};

use super::{Conversation, conversation::total};
use crate::{
    AgentEventKind, Charge, EngineError, Event, Mode, Result, RunState, engine::lock, now_ms,
    record::TurnProgress, text,
};

const LINE_BYTES: usize = 2_000;
/// Past this many lines in a turn only the newest few are kept, so that a flood cannot fill the
/// disk.
const LINES_PER_TURN: usize = 10_000;
const LAST_LINES: usize = 100;
/// Output is stored in batches at least this far apart.
const BATCH: Duration = Duration::from_millis(40);
const POLL: Duration = Duration::from_secs(1);
const POLL_PATIENCE: Duration = Duration::from_secs(10);
const TOKENS_PER_PRICE: f64 = 1e6;

pub(super) struct Monitor<'a> {
    conversation: &'a Conversation<'a>,
    session: &'a Session,
    started: Instant,
    /// What the session used of other models, which is not this turn's model's to pay for.
    used_elsewhere: Usage,
    seen: Mutex<Seen>,
    arrived: Notify,
}

#[derive(Default)]
struct Seen {
    unstored: Vec<Line>,
    overflow: std::collections::VecDeque<Line>,
    lines: usize,
    steps: u32,
    usage: Usage,
    stored_usage: Option<Usage>,
}

struct Line {
    kind: AgentEventKind,
    text: String,
    at: u64,
}

impl EventSink for Monitor<'_> {
    fn emit(&self, event: cohort_worker::Event) {
        use cohort_worker::Event::*;
        match event {
            Step => lock(&self.seen).steps += 1,
            Usage(usage) => self.observe(usage),
            Message(text) => self.add_line(AgentEventKind::Message, &text),
            Tool(text) => self.add_line(AgentEventKind::Tool, &text),
            Error(text) => self.add_line(AgentEventKind::Error, &text),
            Note(text) => self.add_line(AgentEventKind::Other, &text),
            _ => {}
        }
        self.arrived.notify_one();
    }
}

impl<'a> Monitor<'a> {
    pub(super) fn new(conversation: &'a Conversation<'a>, session: &'a Session) -> Result<Self> {
        let account = conversation.account(&session.id);
        let charges = conversation
            .context
            .store
            .read(|tx| tx.account_charges(conversation.about.run, &account))?;
        let others = charges
            .iter()
            .filter(|charge| charge.model != conversation.casting.model);
        // The cost starts unset: what is stored may come from configured prices, not from the
        // backend.
        let usage = Usage {
            cost_usd: None,
            ..session.earlier_usage
        };
        let monitor = Self {
            conversation,
            session,
            started: Instant::now(),
            used_elsewhere: total(others.map(|charge| charge.usage)),
            seen: Mutex::new(Seen {
                usage,
                stored_usage: Some(usage).filter(|_| !charges.is_empty()),
                ..Seen::default()
            }),
            arrived: Notify::new(),
        };
        // From now on the turn is in the ledger, as unknown until it reports something.
        monitor.store()?;
        Ok(monitor)
    }

    /// Resolves only when the turn must be stopped, with the reason.
    pub(super) async fn watch(&self) -> EngineError {
        let Conversation {
            context,
            about,
            progress,
            ..
        } = self.conversation;
        let minutes = context.engine.config().orchestrator.worker.timeout_minutes;
        let allowed = Duration::try_from_secs_f64(minutes * 60.0).unwrap_or(Duration::MAX);
        let left = allowed.saturating_sub(Duration::from_millis(progress.elapsed_ms));
        let poll = async {
            loop {
                tokio::time::sleep(POLL).await;
                self.poll_usage().await;
                self.arrived.notify_one();
            }
        };
        let record = async {
            loop {
                self.arrived.notified().await;
                if let Err(reason) = self.store().and_then(|()| self.require_within_limits()) {
                    return reason;
                }
                tokio::time::sleep(BATCH).await;
            }
        };
        tokio::select! {
            reason = context.halt(*about, RunState::stops_agents) => reason,
            reason = record => reason,
            () = tokio::time::sleep(left) => EngineError::TurnTimeout(minutes),
            never = poll => never,
        }
    }

    /// Stores the rest, and gives what the turn has used of its limits.
    pub(super) async fn finish(self) -> Result<TurnProgress> {
        self.poll_usage().await;
        {
            let seen = &mut *lock(&self.seen);
            let line = |kind, text| Line {
                kind,
                text,
                at: now_ms(),
            };
            let dropped = seen.lines.saturating_sub(LINES_PER_TURN + LAST_LINES);
            seen.unstored.extend((dropped > 0).then(|| {
                line(
                    AgentEventKind::Other,
                    format!("{dropped} lines of output were left out"),
                )
            }));
            seen.unstored.extend(seen.overflow.drain(..));
            seen.unstored
                .push(line(AgentEventKind::Idle, "the turn ended".to_owned()));
        }
        self.store()?;
        let context = self.conversation.context;
        if let Err(error) = context.require_budget()
            && context.run()?.mode == Mode::Automatic
        {
            context.parks_on(&error)?;
        }
        Ok(self.progress())
    }

    fn add_line(&self, kind: AgentEventKind, text: &str) {
        // Hidden before it is cut, or half a key would get through.
        let text = text::head(&self.conversation.context.hide(text), LINE_BYTES);
        let line = Line {
            kind,
            text,
            at: now_ms(),
        };
        let mut seen = lock(&self.seen);
        seen.lines += 1;
        if seen.lines <= LINES_PER_TURN {
            return seen.unstored.push(line);
        }
        if seen.overflow.len() == LAST_LINES {
            seen.overflow.pop_front();
        }
        seen.overflow.push_back(line);
    }

    /// Totals only grow, so a stale poll cannot undo a newer event.
    fn observe(&self, reported: Usage) {
        let cost_usd = reported.cost_usd.filter(|cost| cost.is_finite());
        let usage = &mut lock(&self.seen).usage;
        *usage = usage.at_least(Usage {
            cost_usd,
            ..reported
        });
    }

    async fn poll_usage(&self) {
        let usage = self.conversation.casting.backend.usage(self.session);
        if let Ok(Ok(usage)) = tokio::time::timeout(POLL_PATIENCE, usage).await {
            self.observe(usage);
        }
    }

    fn progress(&self) -> TurnProgress {
        let earlier = self.conversation.progress;
        TurnProgress {
            elapsed_ms: earlier.elapsed_ms + self.started.elapsed().as_millis() as u64,
            steps: earlier.steps + lock(&self.seen).steps,
        }
    }

    fn require_within_limits(&self) -> Result<()> {
        let Conversation {
            context, casting, ..
        } = self.conversation;
        let configured = context.engine.config().orchestrator.worker.max_steps;
        let limit = casting
            .persona
            .as_ref()
            .and_then(|persona| persona.steps)
            .map_or(configured, |own| own.min(configured));
        if self.progress().steps > limit {
            return Err(EngineError::TooManySteps(limit));
        }
        context.require_budget().map(drop)
    }

    fn store(&self) -> Result<()> {
        let Conversation {
            context,
            about,
            casting,
            ..
        } = self.conversation;
        let (lines, usage) = {
            let mut seen = lock(&self.seen);
            let usage = seen.usage;
            (
                std::mem::take(&mut seen.unstored),
                (seen.stored_usage.replace(usage) != Some(usage)).then_some(usage),
            )
        };
        let (charge, progress) = (usage.map(|usage| self.charge(usage)), self.progress());
        context.store.write_quietly(|tx| {
            for Line { kind, text, at } in lines {
                tx.log(
                    *about,
                    &Event::ClientEvent {
                        role: casting.role,
                        kind,
                        summary: text,
                        client_ts: at,
                    },
                )?;
            }
            if let Some(charge) = &charge {
                tx.put_charge(*about, &self.conversation.account(&self.session.id), charge)?;
            }
            let Some(owner) = self.conversation.owner() else {
                return Ok(());
            };
            let has_cost =
                charge.is_some_and(|charge| charge.usage.cost_usd.is_some_and(|cost| cost > 0.0));
            let update = tx.update_worker(owner, |worker| {
                worker.turn = Some(progress);
                worker.has_reservation &= !has_cost;
            });
            update.map(drop)
        })
    }

    fn charge(&self, session: Usage) -> Charge {
        let Conversation {
            context,
            about,
            casting,
            ..
        } = self.conversation;
        let input_tokens = session
            .input_tokens
            .saturating_sub(self.used_elsewhere.input_tokens);
        let output_tokens = session
            .output_tokens
            .saturating_sub(self.used_elsewhere.output_tokens);
        let reported = session
            .cost_usd
            .map(|cost| (cost - self.used_elsewhere.cost_usd.unwrap_or(0.0)).max(0.0));
        let from_prices = || {
            let price = context
                .engine
                .config()
                .providers
                .price(casting.model.as_deref()?)?;
            let cost = (input_tokens as f64 * price.input + output_tokens as f64 * price.output)
                / TOKENS_PER_PRICE;
            (session.tokens() > 0).then_some(cost)
        };
        Charge {
            task: about.task.cloned(),
            role: casting.role,
            backend: casting.backend_name.clone(),
            model: casting.model.clone(),
            usage: Usage {
                input_tokens,
                output_tokens,
                cost_usd: reported.or_else(from_prices),
            },
        }
    }
}
