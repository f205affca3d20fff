//! One agent process and the JSON-RPC connection to it.

use std::time::Duration;

use agent_client_protocol::{
    Agent, ByteStreams, Client, Error, UntypedMessage, on_receive_notification, on_receive_request,
    v1::{
        ConnectionTo, Responder,
        schema::{
            CancelNotification, RequestPermissionOutcome, RequestPermissionRequest,
            RequestPermissionResponse, SessionNotification,
        },
    },
};
use cohort_worker::{Launched, Process, Tail, clock::timeout};
use serde::Serialize;
use serde_json::Value;
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use super::failure::{Fault, Termination};

/// For any request but a prompt. A first start on a busy machine can take a minute.
const TIMEOUT: Duration = Duration::from_secs(180);
const MAX_STDERR_BYTES: usize = 2000;

/// What the agent sends unasked, in order.
pub(super) enum Incoming {
    Update(Box<SessionNotification>),
    /// A message of Claude or of a sub-agent, as its provider sent it.
    ClaudeMessage(Value),
    Permission(
        Box<RequestPermissionRequest>,
        Responder<RequestPermissionResponse>,
    ),
    /// The policy refused something that did not come as a permission request.
    Refused(String),
}

pub(super) type Mailbox = mpsc::UnboundedSender<Incoming>;
pub(super) type Inbox = mpsc::UnboundedReceiver<Incoming>;

/// Dropping it kills the agent.
pub(super) struct Connection {
    pub(super) inbox: Inbox,
    agent: Option<ConnectionTo<Agent>>,
    hang_up: oneshot::Sender<()>,
    process: Box<dyn Process>,
    stderr: JoinHandle<String>,
}

impl Connection {
    pub(super) async fn open(launched: Launched, (mailbox, inbox): (Mailbox, Inbox)) -> Self {
        let streams = ByteStreams::new(launched.stdin.compat_write(), launched.stdout.compat());
        let (connected, agent) = oneshot::channel();
        let (hang_up, hung_up) = oneshot::channel();
        let updates = mailbox.clone();
        let client = Client
            .v1()
            .on_receive_notification(
                async move |message: UntypedMessage, _| {
                    // Extensions and kinds of update that this version does not know are skipped.
                    let (method, mut params) = message.into_parts();
                    let incoming = match &*method {
                        "session/update" => {
                            serde_json::from_value(params).ok().map(Incoming::Update)
                        }
                        "_claude/sdkMessage" => params
                            .get_mut("message")
                            .map(|it| Incoming::ClaudeMessage(it.take())),
                        _ => None,
                    };
                    let _ = incoming.map(|incoming| updates.send(incoming).is_ok());
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest, responder, _| {
                    let _ = mailbox.send(Incoming::Permission(Box::new(request), responder));
                    Ok(())
                },
                on_receive_request!(),
            )
            .on_receive_request(
                async |_: UntypedMessage, responder, _| {
                    responder.respond_with_error(Error::method_not_found())
                },
                on_receive_request!(),
            );
        tokio::spawn(client.connect_with(streams, async |agent| {
            let _ = connected.send(agent);
            let _ = hung_up.await;
            Ok(())
        }));
        let stderr = tokio::spawn(async {
            let mut tail = Tail::new(MAX_STDERR_BYTES);
            let _ = tail.read_from(launched.stderr).await;
            tail.text().trim().to_owned()
        });
        Self {
            inbox,
            agent: agent.await.ok(),
            hang_up,
            process: launched.process,
            stderr,
        }
    }

    /// Sends a request now. Results stay JSON, as agents add fields that the schema has dropped.
    pub(super) fn send<P: Serialize>(
        &self,
        method: &str,
        params: P,
    ) -> impl Future<Output = Result<Value, Fault>> + use<P> {
        let agent = self.agent.clone();
        let sent = agent.as_ref().zip(UntypedMessage::new(method, params).ok());
        let sent = sent.map(|(agent, request)| agent.send_request(request));
        async move {
            let (agent, sent) = agent.zip(sent).ok_or(Fault::Gone)?;
            sent.block_task().await.map_err(|error| {
                match agent.is_incoming_closed() || agent.termination().is_some() {
                    true => Fault::Gone,
                    false => Fault::from(error),
                }
            })
        }
    }

    /// A request outside a turn. What arrives meanwhile, such as replayed history, is dropped.
    pub(super) async fn call(
        &mut self,
        method: &str,
        params: impl Serialize,
    ) -> Result<Value, Fault> {
        let response = timeout(TIMEOUT, self.send(method, params));
        tokio::pin!(response);
        loop {
            tokio::select! {
                biased;
                Some(incoming) = self.inbox.recv() => discard(incoming),
                result = &mut response => {
                    self.discard_waiting();
                    return result.unwrap_or_else(|| Err(Fault::Silent(method.into())));
                }
            }
        }
    }

    /// Like [`call`](Self::call), with `null` from an agent that does not serve the request.
    pub(super) async fn call_optional(
        &mut self,
        method: &str,
        params: Value,
    ) -> Result<Value, Fault> {
        match self.call(method, params).await {
            Err(Fault::Reported(_)) => Ok(Value::Null),
            result => result,
        }
    }

    fn discard_waiting(&mut self) {
        while let Ok(incoming) = self.inbox.try_recv() {
            discard(incoming);
        }
    }

    pub(super) fn cancel(&self, session: &str) {
        if let Some(agent) = &self.agent {
            let _ = agent.send_notification(CancelNotification::new(session.to_owned()));
        }
    }

    /// Closes the agent's input, gives it `grace` to save its state, and ends all that is left.
    pub(super) async fn close(self, grace: Duration) -> Termination {
        drop(self.hang_up);
        let exit = timeout(grace, self.process.wait()).await;
        self.process.stop().await;
        // A descendant that escaped its launcher could hold the pipe open.
        let stderr = timeout(Duration::from_secs(5), self.stderr).await;
        Termination {
            exit: exit.and_then(Result::ok),
            stderr: stderr.and_then(Result::ok).unwrap_or_default(),
        }
    }
}

fn discard(incoming: Incoming) {
    if let Incoming::Permission(_, responder) = incoming {
        let _ = responder.respond(RequestPermissionResponse::new(
            RequestPermissionOutcome::Cancelled,
        ));
    }
}
