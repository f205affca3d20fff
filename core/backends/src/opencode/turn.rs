//! Runs one turn on a loaded instance.

use std::{pin::pin, time::Duration};

use cohort_worker::{
    BackendError, Event, EventSink, Prompt, Reply, Session, Usage,
    clock::{Stopwatch, timeout},
};
use serde_json::{Value, json};

use super::{
    client::{Client, silent},
    config::PERSONA,
    failure,
    instance::Instance,
    models::Models,
    permissions,
    pool::{Pool, Purpose},
    tracker::Tracker,
};
use crate::{
    json::{items, text},
    provider_error::stalled,
};

/// How long a server may take to end a turn, before it is stopped itself.
const ABORT_TIMEOUT: Duration = Duration::from_secs(60);
const ABORT_INTERVAL: Duration = Duration::from_millis(200);
/// How long an abort is put off for [`finish_step`].
const STEP_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Turn {
    pub(super) session: Session,
    pub(super) prompt: Prompt,
    pub(super) earlier: Usage,
    pub(super) stall_limit: Duration,
}

impl Turn {
    /// Runs until the turn is over or `stop` completes. It must not be cancelled.
    pub(super) async fn run(
        &self,
        pool: &Pool,
        sink: &dyn EventSink,
        stop: impl Future<Output = ()>,
    ) -> Result<Reply, BackendError> {
        let spec = &self.session.spec;
        let agent = spec.agent.as_ref();
        let model = (self.prompt.model.as_deref()).or(agent.and_then(|it| it.model.as_deref()));
        let purpose = Purpose {
            host: &spec.host,
            directory: &spec.directory,
            agent,
            model,
            env: &self.prompt.env,
            mcp_servers: &spec.mcp_servers,
        };
        let instance = pool.open(&purpose).await.map_err(|error| match error {
            // The workspace's config loaded when the session was created, so the agent broke it.
            BackendError::Unusable { cause, .. }
                if cause.contains(&*spec.directory.to_string_lossy()) =>
            {
                BackendError::Agent(cause)
            }
            error => error,
        })?;
        let models = match Models::of(&instance, &pool.options.providers).await {
            Ok(models) => models,
            Err(error) => return instance.close(|_| {}).await.and(Err(error)),
        };
        let mut tracker = Tracker::new(&self.session, self.earlier, &models, sink);
        let mut known = false;
        let outcome = async {
            self.check_session(&instance.client).await?;
            known = true;
            instance.disconnect_mcp_servers(&spec.mcp_servers).await?;
            tracker.count(&self.family(&instance.client).await?);
            let body = self.body(&instance, &models.choose(model)?.id);
            self.converse(&instance, body, &mut tracker, sink, stop)
                .await
        };
        let outcome = outcome.await;
        let totals = match known {
            true => self.family(&instance.client).await.unwrap_or_default(),
            false => Vec::new(),
        };
        let closed = instance.close(|event| drop(tracker.see(event))).await;
        tracker.count(&totals);
        outcome.and_then(|reply| closed.map(|()| reply))
    }

    /// OpenCode runs a session where it was created, so one from another directory is no use here.
    async fn check_session(&self, client: &Client) -> Result<(), BackendError> {
        for limit in [10, 1_000_000] {
            let newest = client
                .get(&format!("/session?roots=true&limit={limit}"))
                .await?;
            if items(&newest).iter().any(|it| it["id"] == self.id()) {
                return Ok(());
            }
        }
        Err(BackendError::UnknownSession)
    }

    /// The session and its sub-agents' sessions, at any depth.
    async fn family(&self, client: &Client) -> Result<Vec<Value>, BackendError> {
        let mut family = vec![client.get(&format!("/session/{}", self.id())).await?];
        let mut next = 0;
        while let Some(parent) = family.get(next) {
            let path = format!("/session/{}/children", text(&parent["id"]));
            family.extend_from_slice(items(&client.get(&path).await?));
            next += 1;
        }
        Ok(family)
    }

    fn body(&self, instance: &Instance, model: &str) -> Value {
        let (provider, model) = model.split_once('/').unwrap_or_default();
        let mut body = json!({
            "parts": [{"type": "text", "text": self.prompt.text}],
            "model": {"providerID": provider, "modelID": model},
        });
        if self.session.spec.agent.is_some() {
            body["agent"] = PERSONA.into();
        } else if instance.config["agent"]["build"]["disable"] != true {
            // The user's default agent may be one that only plans.
            body["agent"] = "build".into();
        }
        body
    }

    async fn converse(
        &self,
        instance: &Instance,
        body: Value,
        tracker: &mut Tracker<'_>,
        sink: &dyn EventSink,
        stop: impl Future<Output = ()>,
    ) -> Result<Reply, BackendError> {
        let client = &instance.client;
        let mut stop = pin!(stop);
        if futures::poll!(&mut stop).is_ready() {
            return Err(BackendError::Aborted);
        }
        // Only this call's answer says for certain that the turn is over. The events do not.
        let mut answer = pin!(client.prompt(self.id(), body));
        let reason = tokio::select! {
            message = &mut answer => return failure::outcome(&message?),
            reason = self.follow(instance, tracker, sink) => reason,
            () = stop => BackendError::Aborted,
        };
        let _ = timeout(STEP_TIMEOUT, finish_step(instance, tracker)).await;
        // An abort that arrives before the turn has begun is lost, so it is sent until it works.
        let insist = async {
            let path = format!("/session/{}/abort", self.id());
            while client.post(&path, ().into()).await.is_ok() {
                tokio::time::sleep(ABORT_INTERVAL).await;
            }
        };
        let ended = tokio::select! {
            ended = timeout(ABORT_TIMEOUT, answer) => ended,
            () = insist => None,
        };
        let Some(message) = ended else {
            instance.server.process.stop().await;
            return Err(reason);
        };
        // The last step's cost can be what stops the turn, and finished work is not done twice.
        message
            .ok()
            .filter(|it| reason == BackendError::Aborted && tracker.has_seen(it))
            .and_then(|it| failure::finished_despite_abort(&it))
            .ok_or(reason)
    }

    /// Handles events until there is a reason to end the turn.
    async fn follow(
        &self,
        instance: &Instance,
        tracker: &mut Tracker<'_>,
        sink: &dyn EventSink,
    ) -> BackendError {
        let (client, spec) = (&instance.client, &self.session.spec);
        let mut events = instance.events.lock().await;
        let mut silence = Stopwatch::start();
        loop {
            let left = self.stall_limit.saturating_sub(silence.elapsed());
            let event = match timeout(left, events.recv()).await {
                Some(Some(event)) => event,
                Some(None) => return silent(),
                None if tracker.runs_a_tool() => {
                    silence = Stopwatch::start();
                    continue;
                }
                None => return stalled(failure::AGENT, self.stall_limit),
            };
            if text(&event["type"]).starts_with("message.") {
                silence = Stopwatch::start();
            }
            let request = &event["properties"];
            let handled = match text(&event["type"]) {
                "permission.asked" => {
                    let answer =
                        permissions::answer(client, spec, request, tracker.tool_of(request));
                    let refusal = answer.await;
                    refusal.map(|it| it.into_iter().for_each(|it| sink.emit(Event::Note(it))))
                }
                "question.asked" => permissions::answer_questions(client, request).await,
                _ => tracker.see(&event),
            };
            if let Err(reason) = handled {
                return reason;
            }
        }
    }

    fn id(&self) -> &str {
        self.session.id.as_str()
    }
}

/// OpenCode counts a step only once its tools have returned, and never if it is aborted. Stopping
/// the sub-agents first gets the call that started them into the total.
async fn finish_step(instance: &Instance, tracker: &mut Tracker<'_>) {
    let mut events = instance.events.lock().await;
    while !tracker.awaited_sub_agents().is_empty() {
        for id in tracker.awaited_sub_agents() {
            let path = format!("/session/{id}/abort");
            let _ = instance.client.post(&path, ().into()).await;
        }
        let listen = async {
            while !tracker.awaited_sub_agents().is_empty() {
                let _ = tracker.see(&events.recv().await?);
            }
            Some(())
        };
        if timeout(ABORT_INTERVAL, listen).await == Some(None) {
            return;
        }
    }
}
