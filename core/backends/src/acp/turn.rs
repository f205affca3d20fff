//! One turn, from the start of its process to the end of it.

use std::{io, sync::Mutex, time::Duration};

use agent_client_protocol::v1::schema::{
    PromptRequest, PromptResponse, RequestPermissionOutcome, RequestPermissionResponse,
    SessionUpdate, StopReason,
};
use cohort_worker::{
    BackendError, Breakdown, Event, EventSink, Prompt, Reply, RunningTurn, Session, Usage,
    clock::sleep,
};
use serde_json::Value;
use tokio::sync::mpsc;

use super::{
    codex,
    connection::{Connection, Incoming},
    failure::Fault,
    gemini,
    meter::Meter,
    policy::{self, Policy},
    preset::Flavor,
    program::Program,
    recap::Recap,
    record::Record,
    session_log::SessionLog,
    setup::{Conversation, Findings, GRACE},
    transcript::Transcript,
};
use crate::{
    lock,
    provider_error::{ProviderError, stalled},
};

/// Codex ends its turn when a request is refused. It is told to go on, this many times.
const MAX_NUDGES: usize = 5;
const NUDGE: &str = "That action is not permitted here, and nobody can approve it. \
    Do not try it again. Finish your task without it.";

/// Messages for an agent that is in its turn.
pub(super) type Interjections = mpsc::UnboundedReceiver<String>;

pub(super) struct Turn<'a> {
    pub(super) program: &'a Program,
    pub(super) findings: &'a Findings,
    pub(super) session: &'a Session,
    pub(super) prompt: &'a Prompt,
    pub(super) events: &'a dyn EventSink,
    pub(super) running: &'a RunningTurn<'a>,
    pub(super) recap: &'a Mutex<Recap>,
    pub(super) stall_limit: Duration,
}

impl Turn<'_> {
    pub(super) async fn run(
        &self,
        mut interjections: Interjections,
    ) -> Result<Reply, BackendError> {
        let (spec, host) = (&self.session.spec, &self.session.spec.host);
        let mut record = self.record()?;
        let policy = Policy::new(spec);
        let mut command = self.program.command(&spec.directory);
        command.env.extend(self.prompt.env.clone());
        let channel = mpsc::unbounded_channel();
        let unprepared = |error: io::Error| {
            BackendError::Infrastructure(format!(
                "cannot prepare to start {}: {error}",
                self.program
            ))
        };
        let (_hook_server, _policy_file);
        match self.program.flavor() {
            Flavor::Codex => {
                codex::configure(&mut command, host, &policy, &self.findings.codex);
                _hook_server = codex::serve_hook(&mut command, &policy, &channel.0)
                    .await
                    .map_err(unprepared)?;
            }
            Flavor::Gemini => {
                gemini::configure(&mut command, host, &policy)?;
                _policy_file =
                    gemini::add_policy(&mut command, host, &policy).map_err(unprepared)?;
            }
            Flavor::Claude | Flavor::Other => {}
        }
        let connection = Connection::open(self.program.launch(host, &command)?, channel).await;
        let mut agent = Conversation::new(self.program, connection);
        let outcome = self
            .converse(&mut agent, &policy, &mut record, &mut interjections)
            .await;
        let termination = agent.end(outcome.as_ref().err()).await;
        outcome.map_err(|fault| fault.explain(self.program, &termination))
    }

    fn record(&self) -> Result<Record, BackendError> {
        let mut record = Record::read(self.session)?;
        if !self.findings.keeps_history {
            (record.agent_session, record.unheard) = Default::default();
        }
        if record.agent_session.is_none() {
            record.reported_cost = 0.0;
        }
        // A prompt that is sent again may have a note added.
        let is_repeated = |text: &String| {
            self.prompt
                .text
                .starts_with(&format!("{}\n", text.trim_end()))
        };
        record
            .unheard
            .retain(|text| *text != self.prompt.text && !is_repeated(text));
        record.unheard.push(self.prompt.text.clone());
        record.save()?;
        Ok(record)
    }

    async fn converse(
        &self,
        agent: &mut Conversation<'_>,
        policy: &Policy,
        record: &mut Record,
        interjections: &mut Interjections,
    ) -> Result<Reply, Fault> {
        tokio::select! {
            biased;
            () = self.running.aborted() => return Err(BackendError::Aborted.into()),
            opened = self.prepare(agent, policy, record) => opened?,
        };
        let (mut nudges, mut told, mut is_nudged) = (0, Vec::new(), false);
        while nudges <= MAX_NUDGES {
            told.extend(std::iter::from_fn(|| interjections.try_recv().ok()));
            let text = match told.is_empty() && is_nudged {
                true => NUDGE.to_owned(),
                false => {
                    record.unheard.append(&mut told);
                    self.text(agent, record)
                }
            };
            let log = SessionLog::of(self.program.flavor(), &self.session.spec.host, &agent.id);
            let exchange = Exchange {
                turn: self,
                policy,
                session: agent.id.clone(),
                meter: Meter::new(record, &self.findings.claude_prices, log),
                record,
                transcript: Transcript::new(self.program.flavor()),
                interjections,
                told: &mut told,
                aborted: false,
                refused: false,
            };
            let reply = exchange.run(&mut agent.connection, text).await?;
            is_nudged = reply.is_none() && told.is_empty();
            nudges += usize::from(is_nudged);
            if let Some(reply) = reply.filter(|_| told.is_empty()) {
                interjections.close();
                if interjections.is_empty() {
                    return Ok(reply);
                }
            }
        }
        let problem = format!("{} kept asking for what it may not do", self.program);
        Err(BackendError::Agent(problem).into())
    }

    /// Opens the session.
    async fn prepare(
        &self,
        agent: &mut Conversation<'_>,
        policy: &Policy,
        record: &Record,
    ) -> Result<(), Fault> {
        let (spec, persona) = (&self.session.spec, self.persona());
        let stored = record.agent_session.as_deref();
        agent.initialize().await?;
        agent.open(stored, &spec.directory, policy, persona).await?;
        // To make up a title, Codex would call a model and start all the user's MCP servers.
        if stored.is_none() && self.program.flavor() == Flavor::Codex {
            let title = serde_json::json!({"sessionId": agent.id, "title": spec.title});
            agent
                .connection
                .call_optional("session/set_title", title)
                .await?;
        }
        if let Some(model) = &self.prompt.model {
            agent.set_model(model).await?;
        }
        let unused = spec
            .agent
            .as_ref()
            .map(policy::unused_settings)
            .unwrap_or_default();
        if stored.is_none() && !unused.is_empty() {
            let note = format!(
                "the agent file's {} cannot be applied over ACP",
                unused.join(", ")
            );
            self.events.emit(Event::Note(note));
        }
        Ok(())
    }

    fn persona(&self) -> Option<&str> {
        let agent = self.session.spec.agent.as_ref();
        agent
            .map(|agent| agent.prompt.trim())
            .filter(|text| !text.is_empty())
    }

    /// All that the agent has yet to hear, as one prompt.
    fn text(&self, agent: &Conversation<'_>, record: &Record) -> String {
        let is_first = record.agent_session.is_none() || record.unheard.len() > 1;
        let persona = self
            .persona()
            .filter(|_| is_first && !agent.takes_system_prompt());
        let recap = lock(self.recap).section();
        let parts = persona
            .into_iter()
            .chain(record.unheard.iter().map(String::as_str))
            .chain(recap.as_deref());
        let text = Vec::from_iter(parts).join("\n\n");
        // Agents would run such a prompt as one of their own commands.
        match text.trim_start().starts_with(['/', '$', '!']) {
            true => format!("Your instructions:\n\n{text}"),
            false => text,
        }
    }
}

/// One `session/prompt` request and everything that arrives until its response.
struct Exchange<'a> {
    turn: &'a Turn<'a>,
    policy: &'a Policy,
    session: String,
    record: &'a mut Record,
    meter: Meter<'a>,
    transcript: Transcript,
    interjections: &'a mut Interjections,
    /// The interjection for which this exchange was cancelled.
    told: &'a mut Vec<String>,
    aborted: bool,
    refused: bool,
}

impl Exchange<'_> {
    /// `None` means that the agent stopped for an interjection, or because it was refused something.
    async fn run(
        mut self,
        connection: &mut Connection,
        text: String,
    ) -> Result<Option<Reply>, Fault> {
        let response = self.await_response(connection, text).await;
        let before = (self.record.usage, self.record.breakdown);
        self.transcript.end_message();
        self.pass_events_on();
        self.meter.finish(
            self.record,
            self.turn.program.flavor(),
            response.as_ref().unwrap_or(&Value::Null),
        );
        let closing = std::mem::take(&mut self.transcript).closing_message();
        let stop_reason = response.and_then(|response| self.stop_reason(response));
        if let (Ok(StopReason::EndTurn), Ok(_)) = (&stop_reason, &closing) {
            self.record.agent_session = Some(self.session.clone());
            self.record.unheard.clear();
        }
        self.record.save()?;
        self.report_usage(before)?;
        if self.aborted {
            return Err(BackendError::Aborted.into());
        }
        // Some agents answer a cancel with an error.
        if !self.told.is_empty() && matches!(stop_reason, Ok(_) | Err(Fault::Reported(_))) {
            return Ok(None);
        }
        let problem = match stop_reason? {
            StopReason::EndTurn => {
                let text = closing.map_err(|text| Fault::Reported(ProviderError::new(0, text)))?;
                return Ok(Some(Reply { text }));
            }
            StopReason::Cancelled if self.refused => return Ok(None),
            StopReason::MaxTokens => "reached the model's token limit",
            StopReason::MaxTurnRequests => "reached its own limit of steps",
            StopReason::Refusal => "declined to continue",
            _ => "stopped before the end of its turn",
        };
        Err(BackendError::Agent(format!("{} {problem}", self.turn.program)).into())
    }

    async fn await_response(
        &mut self,
        connection: &mut Connection,
        text: String,
    ) -> Result<Value, Fault> {
        let request = PromptRequest::new(self.session.clone(), vec![text.into()]);
        let response = connection.send("session/prompt", request);
        let running = self.turn.running;
        let overdue = async {
            running.aborted().await;
            sleep(GRACE).await;
        };
        tokio::pin!(response, overdue);
        let mut cancel_due = None;
        let response = loop {
            tokio::select! {
                biased;
                () = running.aborted(), if !self.aborted => {
                    self.aborted = true;
                    connection.cancel(&self.session);
                }
                () = &mut overdue => return Err(BackendError::Aborted.into()),
                response = &mut response => break response,
                Some(text) = self.interjections.recv(), if self.told.is_empty() && !self.aborted => {
                    self.told.push(text);
                    connection.cancel(&self.session);
                    cancel_due = Some(tokio::time::Instant::now() + GRACE);
                }
                // Cohort then prompts again, in a new process.
                () = until(cancel_due) => return Err(BackendError::Aborted.into()),
                () = until(self.transcript.due) => {
                    self.transcript.show_so_far();
                    self.tell_of_its_work()?;
                }
                Some(incoming) = connection.inbox.recv() => self.receive(incoming)?,
                () = sleep(self.turn.stall_limit), if !self.transcript.runs_a_tool() => {
                    let agent = self.turn.program.to_string();
                    return Err(stalled(&agent, self.turn.stall_limit).into());
                }
            }
        };
        for _ in 0..connection.inbox.len() {
            if let Ok(incoming) = connection.inbox.try_recv() {
                self.receive(incoming)?;
            }
        }
        response
    }

    fn stop_reason(&self, response: Value) -> Result<StopReason, Fault> {
        let response = serde_json::from_value::<PromptResponse>(response);
        response.map(|it| it.stop_reason).map_err(|error| {
            let problem = format!(
                "{} ended its turn with a malformed result: {error}",
                self.turn.program
            );
            BackendError::Agent(problem).into()
        })
    }

    fn receive(&mut self, incoming: Incoming) -> Result<(), BackendError> {
        let before = (self.record.usage, self.record.breakdown);
        match incoming {
            Incoming::Update(notification) if *notification.session_id.0 == *self.session => {
                if let SessionUpdate::UsageUpdate(update) = &notification.update {
                    self.meter.update(self.record, update);
                }
                self.transcript.take(notification.update);
            }
            Incoming::Update(_) => {}
            Incoming::ClaudeMessage(raw) => self.meter.claude_call(self.record, &raw),
            Incoming::Refused(reason) => self.transcript.events.push(Event::Error(reason)),
            Incoming::Permission(request, responder) => {
                let verdict = self.policy.check(
                    self.transcript.tool(request.tool_call),
                    self.turn.program.flavor(),
                );
                let outcome = match self.aborted || !self.told.is_empty() {
                    true => RequestPermissionOutcome::Cancelled,
                    false => policy::choose(&request.options, verdict.is_ok()),
                };
                // The agent may be gone, which its pending prompt reports.
                let _ = responder.respond(RequestPermissionResponse::new(outcome));
                self.refused |= verdict.is_err();
                self.transcript
                    .events
                    .extend(verdict.err().map(Event::Error));
            }
        }
        self.tell_of_its_work()?;
        self.report_usage(before)
    }

    fn tell_of_its_work(&mut self) -> Result<(), BackendError> {
        // The session must be on disk before anyone hears of its work.
        let worked = !self.transcript.events.is_empty();
        if worked && self.note_that_it_heard() {
            self.record.save()?;
        }
        self.pass_events_on();
        Ok(())
    }

    fn report_usage(&self, before: (Usage, Breakdown)) -> Result<(), BackendError> {
        let (usage, breakdown) = (self.record.usage, self.record.breakdown);
        if (usage, breakdown) != before {
            self.record.save()?;
            self.turn.events.emit(Event::Breakdown(breakdown));
            self.turn.events.emit(Event::Usage(usage));
        }
        Ok(())
    }

    /// Whether that changed the record.
    fn note_that_it_heard(&mut self) -> bool {
        // Gemini drops a turn that did not finish from its history, prompt and all, and cannot load
        // a session that this leaves empty.
        if self.turn.program.flavor() == Flavor::Gemini {
            let mut recap = lock(self.turn.recap);
            self.transcript.events.iter().for_each(|it| recap.add(it));
            return false;
        }
        let was_stored = self.record.agent_session.replace(self.session.clone());
        let was_unheard = !std::mem::take(&mut self.record.unheard).is_empty();
        was_stored.is_none() || was_unheard
    }

    fn pass_events_on(&mut self) {
        for event in self.transcript.events.drain(..) {
            if event == Event::Step {
                self.meter.step(self.record);
            }
            self.turn.events.emit(event);
        }
    }
}

/// Resolves at `moment`, or never if there is none.
async fn until(moment: Option<tokio::time::Instant>) {
    match moment {
        Some(moment) => tokio::time::sleep_until(moment).await,
        None => std::future::pending().await,
    }
}
