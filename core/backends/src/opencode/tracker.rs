//! Follows a turn's events: reports them, adds up usage and notices when to cut the turn off.
//!
//! An instance serves one turn, so every event is of the session or of one of its sub-agents.

use std::collections::{HashMap, HashSet};

use cohort_worker::{BackendError, Breakdown, Event, EventSink, Session, Usage};
use serde_json::Value;

use super::{
    failure::{classify, hopeless_retry},
    models::{Models, model_name},
};
use crate::json::text;

/// OpenCode repeats a call without end or pause if its stream breaks off or it overflows.
const MAX_CALLS_WITHOUT_A_TOOL: u32 = 8;
const MAX_IDENTICAL_TOOL_CALLS: u32 = 50;

pub(super) struct Tracker<'a> {
    session: &'a Session,
    models: &'a Models,
    sink: &'a dyn EventSink,
    agents: HashMap<String, Agent>,
    messages: HashSet<String>,
    reported: HashSet<String>,
    /// The tool of each call, since a request for permission gives only the call.
    tools: HashMap<String, String>,
    /// The sub-agents that the session's unfinished step has started.
    awaited: HashSet<String>,
    /// The calls that have not returned, but for those that run a sub-agent.
    running: HashSet<String>,
    own_steps: u32,
    unpriced: bool,
    total: Usage,
}

/// The session itself or a sub-agent.
#[derive(Default)]
struct Agent {
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    cost: f64,
    calls_without_a_tool: u32,
    overflowed: bool,
    last_tool_call: String,
    repeats: u32,
}

impl<'a> Tracker<'a> {
    pub(super) fn new(
        session: &'a Session,
        earlier: Usage,
        models: &'a Models,
        sink: &'a dyn EventSink,
    ) -> Self {
        Self {
            session,
            models,
            sink,
            agents: HashMap::new(),
            messages: HashSet::new(),
            reported: HashSet::new(),
            tools: HashMap::new(),
            awaited: HashSet::new(),
            running: HashSet::new(),
            own_steps: 0,
            unpriced: earlier.tokens() > 0 && earlier.cost_usd.is_none(),
            total: earlier,
        }
    }

    /// Takes one event. An error means that the turn must end.
    pub(super) fn see(&mut self, event: &Value) -> Result<(), BackendError> {
        let data = &event["properties"];
        match text(&event["type"]) {
            "message.updated" if data["info"]["role"] == "assistant" => self.step(&data["info"])?,
            "message.part.updated" => self.part(&data["part"])?,
            "session.updated" => self.count([&data["info"]]),
            "session.status" if data["status"]["type"] == "retry" => {
                let message = text(&data["status"]["message"]);
                self.sink
                    .emit(Event::Error(format!("{message} (retrying)")));
                hopeless_retry(&data["status"]).map_or(Ok(()), Err)?;
            }
            "session.error" if data["error"]["name"] != "MessageAbortedError" => {
                let error = classify(&data["error"]);
                self.agent(data).overflowed = data["error"]["name"] == "ContextOverflowError";
                self.sink.emit(Event::Error(error.to_string()));
                // After a sub-agent's failure its parent would go on, and pay for finding the same.
                if matches!(error, BackendError::Quota(_) | BackendError::Limited { .. }) {
                    return Err(error);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether a message is of this turn. An early abort is answered with the last turn's.
    pub(super) fn has_seen(&self, message: &Value) -> bool {
        self.messages.contains(text(&message["info"]["id"]))
    }

    pub(super) fn awaited_sub_agents(&self) -> &HashSet<String> {
        &self.awaited
    }

    pub(super) fn runs_a_tool(&self) -> bool {
        !self.running.is_empty()
    }

    pub(super) fn tool_of(&self, request: &Value) -> &str {
        let tool = self.tools.get(text(&request["tool"]["callID"]));
        tool.map_or("", String::as_str)
    }

    /// Takes the totals of these sessions. OpenCode leaves sub-agents out of their parent's.
    pub(super) fn count<'v>(&mut self, sessions: impl IntoIterator<Item = &'v Value>) {
        for info in sessions {
            let agent = self.agents.entry(text(&info["id"]).into()).or_default();
            let sum = |places: &[&str]| -> u64 {
                let counts = places
                    .iter()
                    .filter_map(|it| info["tokens"].pointer(it)?.as_u64());
                counts.sum()
            };
            let input = sum(&["/input", "/cache/read", "/cache/write"]);
            agent.input_tokens = agent.input_tokens.max(input);
            agent.output_tokens = agent.output_tokens.max(sum(&["/output", "/reasoning"]));
            agent.cache_read_tokens = agent.cache_read_tokens.max(sum(&["/cache/read"]));
            agent.cache_write_tokens = agent.cache_write_tokens.max(sum(&["/cache/write"]));
            agent.cost = agent.cost.max(info["cost"].as_f64().unwrap_or_default());
        }
        let (agents, before) = (|| self.agents.values(), self.total);
        let cost = agents().map(|it| it.cost).sum::<f64>();
        let mut total = Usage {
            input_tokens: before
                .input_tokens
                .max(agents().map(|it| it.input_tokens).sum()),
            output_tokens: before
                .output_tokens
                .max(agents().map(|it| it.output_tokens).sum()),
            cost_usd: Some(cost.max(before.cost_usd.unwrap_or_default())),
        };
        if self.unpriced || total.tokens() == 0 {
            total.cost_usd = None;
        }
        if total.tokens() > before.tokens() {
            self.sink.emit(Event::Breakdown(Breakdown {
                cache_read_tokens: agents().map(|it| it.cache_read_tokens).sum(),
                cache_write_tokens: agents().map(|it| it.cache_write_tokens).sum(),
                estimated_usd: 0.0,
            }));
            self.total = total;
            self.sink.emit(Event::Usage(total));
        }
    }

    fn step(&mut self, message: &Value) -> Result<(), BackendError> {
        if !self.messages.insert(text(&message["id"]).into()) {
            return Ok(());
        }
        self.sink.emit(Event::Step);
        let model = self.models.find(&model_name(message));
        self.unpriced |= model.is_none_or(|model| model.price.is_none());
        let is_own = message["sessionID"] == self.session.id.as_str() && message["summary"] != true;
        self.own_steps += u32::from(is_own);
        // At its last step OpenCode only asks the model to stop.
        let limit = self.session.spec.agent.as_ref().and_then(|it| it.steps);
        if let Some(limit) = limit.filter(|limit| self.own_steps > *limit) {
            let problem = format!("the agent went past the {limit} steps that its file allows");
            return Err(BackendError::Agent(problem));
        }
        let agent = self.agent(message);
        agent.calls_without_a_tool += 1;
        match (agent.calls_without_a_tool, agent.overflowed) {
            (..=MAX_CALLS_WITHOUT_A_TOOL, _) => Ok(()),
            (_, true) => Err(BackendError::Agent(
                "the conversation overflows the model's context even after compaction".into(),
            )),
            (_, false) => Err(BackendError::Infrastructure(
                "the provider keeps ending its replies before they are finished".into(),
            )),
        }
    }

    fn part(&mut self, part: &Value) -> Result<(), BackendError> {
        let (state, tool) = (&part["state"], text(&part["tool"]));
        let (id, status) = (text(&part["id"]), text(&state["status"]));
        if !self.messages.contains(text(&part["messageID"])) {
            return Ok(());
        }
        if part["type"] == "text" && part["time"]["end"].is_number() {
            let said = text(&part["text"]).trim();
            if !said.is_empty() && self.reported.insert(id.into()) {
                self.sink.emit(Event::Message(said.into()));
            }
        }
        if part["sessionID"] == self.session.id.as_str() {
            if part["type"] == "step-finish" {
                self.awaited.clear();
            } else if tool == "task" && status == "running" {
                let sub_agent = state["metadata"]["sessionId"].as_str();
                self.awaited.extend(sub_agent.map(str::to_owned));
            }
        }
        if part["type"] != "tool" {
            return Ok(());
        }
        self.tools.insert(text(&part["callID"]).into(), tool.into());
        match (status, tool) {
            ("completed" | "error", _) | (_, "task") => self.running.remove(id),
            _ => self.running.insert(id.into()),
        };
        if status != "pending" && self.reported.insert(id.into()) {
            self.sink.emit(Event::Tool(describe(tool, &state["input"])));
        }
        if !matches!(status, "completed" | "error") || !self.reported.insert(format!("{id} ended"))
        {
            return Ok(());
        }
        if status == "error" {
            let problem = first_line(text(&state["error"]));
            self.sink.emit(Event::Error(format!("{tool}: {problem}")));
        }
        let call = format!("{tool} {} {}", state["input"], state["output"]);
        let agent = self.agent(part);
        agent.calls_without_a_tool = 0;
        agent.repeats = 1 + if call == agent.last_tool_call {
            agent.repeats
        } else {
            0
        };
        agent.last_tool_call = call;
        if agent.repeats >= MAX_IDENTICAL_TOOL_CALLS {
            return Err(BackendError::Agent(format!(
                "the agent made the same {tool} call {MAX_IDENTICAL_TOOL_CALLS} times in a row"
            )));
        }
        Ok(())
    }

    fn agent(&mut self, of: &Value) -> &mut Agent {
        self.agents
            .entry(text(&of["sessionID"]).into())
            .or_default()
    }
}

fn describe(tool: &str, input: &Value) -> String {
    let keys = ["command", "filePath", "pattern", "url", "description"];
    match keys.iter().find_map(|key| input[key].as_str()) {
        Some(subject) => format!("{tool} {}", first_line(subject)),
        None => tool.to_owned(),
    }
}

/// Not cut to a length, as half a key could no longer be recognised and masked.
fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}
