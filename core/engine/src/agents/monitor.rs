//! Watches a running turn: stores its output and cost, and says when it has to stop.

use std::{sync::Mutex, time::Duration};

use cohort_model::{AgentEventKind, AttemptState, Charge, Event, Mode, RunState, TurnUsage, text};
use cohort_worker::{Breakdown, EventSink, Session, Usage, clock};
use tokio::sync::Notify;

use super::{Conversation, conversation::total, require_budget};
use crate::{
    error::{EngineError, Result},
    system::lock,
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
    stopwatch: clock::Stopwatch,
    /// The session's charges for other models or accounts, which this turn's leaves out.
    other_charges: Vec<Charge>,
    seen: Mutex<Seen>,
    arrived: Notify,
}

#[derive(Default)]
struct Seen {
    unstored: Vec<Event>,
    overflow: std::collections::VecDeque<Event>,
    lines: usize,
    steps: u32,
    usage: Usage,
    breakdown: Breakdown,
    stored: Option<(Usage, Breakdown)>,
    /// When, in the turn, the agent last got something from its model.
    last_output: Duration,
    /// The time that does not count toward the limit.
    discounted: Duration,
}

impl EventSink for Monitor<'_> {
    fn emit(&self, event: cohort_worker::Event) {
        use cohort_worker::Event::*;
        if matches!(event, Step | Message(_) | Tool(_) | Usage(_)) {
            lock(&self.seen).last_output = self.stopwatch.elapsed();
        }
        match event {
            Breakdown(breakdown) => lock(&self.seen).breakdown = breakdown,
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
        let (journal, account) = (conversation.journal, conversation.account(&session.id));
        let charges = journal
            .store
            .read(|tx| tx.account_charges(journal.id(), &account))?;
        let agent = conversation.agent;
        let mut other_charges = charges.clone();
        other_charges
            .retain(|it| it.model != agent.model || it.is_subscription != agent.is_subscription());
        let breakdown = cached(&charges);
        // The cost starts unset: what is stored may come from configured prices, not from the
        // backend.
        let usage = Usage {
            cost_usd: None,
            ..session.earlier_usage
        };
        let monitor = Self {
            conversation,
            session,
            stopwatch: clock::Stopwatch::start(),
            other_charges,
            seen: Mutex::new(Seen {
                usage,
                breakdown,
                stored: Some((usage, breakdown)).filter(|_| !charges.is_empty()),
                ..Seen::default()
            }),
            arrived: Notify::new(),
        };
        // From now on the turn is in the ledger, as unknown until it reports something.
        monitor.store()?;
        Ok(monitor)
    }

    /// Resolves only when the turn must be stopped, with the reason.
    pub(super) async fn watch(&self) -> Result<()> {
        let Conversation {
            journal, config, ..
        } = self.conversation;
        let minutes = config.orchestrator.worker.timeout_minutes;
        let allowed = Duration::try_from_secs_f64(minutes * 60.0).unwrap_or(Duration::MAX);
        let left = allowed.saturating_sub(Duration::from_millis(self.used().elapsed_ms));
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
                self.store()?;
                self.require_within_limits()?;
                tokio::time::sleep(BATCH).await;
            }
        };
        tokio::select! {
            reason = journal.unless_halted(RunState::stops_agents, record) => reason,
            () = clock::sleep(left) => Err(EngineError::TurnTimeout(minutes)),
            never = poll => never,
        }
    }

    /// Leaves the time since the agent's last output, which it spent waiting for its provider, out
    /// of the turn's time.
    pub(super) fn discount_silence(&self) {
        let seen = &mut *lock(&self.seen);
        seen.discounted = self.stopwatch.elapsed().saturating_sub(seen.last_output);
    }

    /// Stores the rest, and gives what the turn has used of its limits.
    pub(super) async fn finish(self) -> Result<TurnUsage> {
        self.poll_usage().await;
        {
            let seen = &mut *lock(&self.seen);
            let dropped = seen.lines.saturating_sub(LINES_PER_TURN + LAST_LINES);
            let note = format!("{dropped} lines of output were left out");
            seen.unstored
                .extend((dropped > 0).then(|| self.line(AgentEventKind::Other, &note)));
            seen.unstored.extend(seen.overflow.drain(..));
            seen.unstored
                .push(self.line(AgentEventKind::Idle, "the turn ended"));
        }
        self.store()?;
        let journal = self.conversation.journal;
        if let Err(error) = require_budget(journal)
            && journal.run()?.mode == Mode::Automatic
        {
            journal.parks_on(&error)?;
        }
        Ok(self.used())
    }

    fn line(&self, kind: AgentEventKind, text: &str) -> Event {
        let Conversation { journal, agent, .. } = self.conversation;
        Event::ClientEvent {
            role: agent.role,
            kind,
            // Hidden before it is cut, or half a key would get through.
            summary: text::head(&journal.hide(text), LINE_BYTES),
            client_ts: journal.store.clock.now_ms(),
        }
    }

    fn add_line(&self, kind: AgentEventKind, text: &str) {
        let (line, mut seen) = (self.line(kind, text), lock(&self.seen));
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
        let usage = self.conversation.agent.backend.usage(self.session);
        if let Ok(Ok(usage)) = tokio::time::timeout(POLL_PATIENCE, usage).await {
            self.observe(usage);
        }
    }

    fn used(&self) -> TurnUsage {
        let (earlier, seen) = (self.conversation.used, lock(&self.seen));
        let elapsed = self.stopwatch.elapsed().saturating_sub(seen.discounted);
        TurnUsage {
            elapsed_ms: earlier.elapsed_ms + elapsed.as_millis() as u64,
            steps: earlier.steps + seen.steps,
        }
    }

    fn require_within_limits(&self) -> Result<()> {
        let Conversation {
            journal,
            config,
            agent,
            ..
        } = self.conversation;
        let own = agent.persona.as_ref().and_then(|persona| persona.steps);
        let limit = config
            .orchestrator
            .worker
            .max_steps
            .min(own.unwrap_or(u32::MAX));
        if self.used().steps > limit {
            return Err(EngineError::TooManySteps(limit));
        }
        require_budget(journal).map(drop)
    }

    fn store(&self) -> Result<()> {
        let (journal, account) = (
            self.conversation.journal,
            self.conversation.account(&self.session.id),
        );
        let (lines, charge) = {
            let seen = &mut *lock(&self.seen);
            let now = (seen.usage, seen.breakdown);
            let is_new = seen.stored.replace(now) != Some(now);
            (
                std::mem::take(&mut seen.unstored),
                is_new.then(|| self.charge(seen.usage, seen.breakdown)),
            )
        };
        let cost = charge.as_ref().and_then(|charge| charge.usage.cost_usd);
        let used = self.used();
        journal.store.write_quietly(|tx| {
            lines
                .iter()
                .try_for_each(|line| tx.log(&journal.about, line))?;
            charge
                .iter()
                .try_for_each(|it| tx.put_charge(&journal.about, &account, it))?;
            let Some(owner) = self.conversation.owner() else {
                return Ok(());
            };
            let update = tx.update_worker(owner, |worker| {
                if let AttemptState::Working(_, turn) = &mut worker.attempt.state {
                    turn.used = Some(used);
                    turn.is_reserved &= cost.is_none_or(|cost| cost <= 0.0);
                }
            });
            update.map(drop)
        })
    }

    fn charge(&self, session: Usage, mut breakdown: Breakdown) -> Charge {
        let Conversation {
            journal,
            config,
            agent,
            ..
        } = self.conversation;
        let elsewhere = total(self.other_charges.iter().map(|charge| charge.usage));
        let cached_elsewhere = cached(&self.other_charges);
        breakdown.cache_read_tokens = breakdown
            .cache_read_tokens
            .saturating_sub(cached_elsewhere.cache_read_tokens);
        breakdown.cache_write_tokens = breakdown
            .cache_write_tokens
            .saturating_sub(cached_elsewhere.cache_write_tokens);
        let estimate = Some(breakdown.estimated_usd).filter(|usd| usd.is_finite() && *usd > 0.0);
        breakdown.estimated_usd = estimate.unwrap_or(0.0);
        let input_tokens = session.input_tokens.saturating_sub(elsewhere.input_tokens);
        let output_tokens = session
            .output_tokens
            .saturating_sub(elsewhere.output_tokens);
        let reported = session
            .cost_usd
            .map(|cost| (cost - elsewhere.cost_usd.unwrap_or(0.0)).max(0.0));
        let reported = reported.into_iter().chain(estimate).reduce(|a, b| a + b);
        let from_prices = || {
            let price = config.providers.price(agent.model.as_deref()?)?;
            let cached = breakdown.cache_read_tokens.min(input_tokens);
            let cost = (input_tokens - cached) as f64 * price.input
                + cached as f64 * price.of_cache_read()
                + output_tokens as f64 * price.output;
            (session.tokens() > 0).then_some(cost / TOKENS_PER_PRICE)
        };
        Charge {
            task: journal.about.task.clone(),
            role: agent.role,
            backend: agent.backend_name.clone(),
            model: agent.model.clone(),
            breakdown,
            is_subscription: agent.is_subscription(),
            usage: Usage {
                input_tokens,
                output_tokens,
                cost_usd: reported.or_else(from_prices),
            },
        }
    }
}

/// The cached tokens of `charges` together.
fn cached(charges: &[Charge]) -> Breakdown {
    let sum = |count: fn(&Charge) -> u64| charges.iter().map(count).fold(0, u64::saturating_add);
    Breakdown {
        cache_read_tokens: sum(|it| it.breakdown.cache_read_tokens),
        cache_write_tokens: sum(|it| it.breakdown.cache_write_tokens),
        estimated_usd: 0.0,
    }
}
