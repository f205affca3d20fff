//! The requests that come before a prompt: the handshake, the session, its mode and its model.

use std::{path::Path, time::Duration};

use agent_client_protocol::{
    schema::ProtocolVersion,
    v1::schema::{AgentCapabilities, Implementation, InitializeRequest, InitializeResponse},
};
use cohort_worker::{Account, BackendError, Host, clock::timeout};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{
    claude::Prices,
    codex,
    connection::Connection,
    failure::{Fault, Termination},
    gemini,
    policy::Policy,
    preset::Flavor,
    program::Program,
};
use crate::{
    json::{items, text},
    provider_error::{AUTH_REQUIRED, ProviderError},
};

/// How long an agent gets for each stage of winding down.
pub(super) const GRACE: Duration = Duration::from_secs(5);

/// What a trial start showed.
#[derive(Debug, Clone)]
pub(super) struct Findings {
    pub(super) keeps_history: bool,
    pub(super) model: Option<String>,
    pub(super) account: Option<Account>,
    pub(super) claude_prices: Prices,
    pub(super) codex: codex::Setup,
}

/// Starts the agent and opens an empty session, which spends no token.
pub(super) async fn probe(program: &Program, host: &Host) -> Result<Findings, BackendError> {
    let first = probe_with(program, host, None).await;
    let key = codex::key_variable(host).filter(|_| program.flavor() == Flavor::Codex);
    match (first, key) {
        (Err(BackendError::Unusable { fix, .. }), Some(_)) if fix == program.login_hint() => {
            probe_with(program, host, key).await
        }
        (first, _) => first,
    }
}

async fn probe_with(
    program: &Program,
    host: &Host,
    key_variable: Option<&'static str>,
) -> Result<Findings, BackendError> {
    let (mut command, policy) = (
        program.command(&host.scratch),
        Policy::bare(host, &host.scratch),
    );
    let codex = codex::Setup {
        key_variable,
        hook_trust: None,
    };
    let mut account = key_variable.map(|name| Account::metered(format!("OpenAI API key ({name})")));
    match program.flavor() {
        Flavor::Codex => codex::configure(&mut command, host, &policy, &codex),
        Flavor::Gemini => account = Some(gemini::configure(&mut command, host, &policy)?),
        Flavor::Claude | Flavor::Other => {}
    }
    let connection =
        Connection::open(program.launch(host, &command)?, mpsc::unbounded_channel()).await;
    let mut agent = Conversation::new(program, connection);
    let findings = agent.examine(host, &policy, account, codex).await;
    let termination = agent.end(findings.as_ref().err()).await;
    findings.map_err(|fault| {
        let gave_up = matches!(fault, Fault::Gone)
            && termination.exit.is_some_and(|exit| exit.code.is_some());
        let unusable = |cause: String| BackendError::Unusable {
            cause,
            fix: program.install_hint().into(),
        };
        match fault.explain(program, &termination) {
            BackendError::Infrastructure(cause) if gave_up => unusable(cause),
            BackendError::Agent(cause) => BackendError::Unusable {
                cause,
                fix: "Run the agent yourself to check its set-up.".into(),
            },
            error => error,
        }
    })
}

/// A running agent with at most one session.
pub(super) struct Conversation<'a> {
    program: &'a Program,
    pub(super) connection: Connection,
    capabilities: AgentCapabilities,
    /// The agent's id for the session. Empty until that is open.
    pub(super) id: String,
    /// The response that opened it, with its modes and models.
    opened: Value,
}

impl<'a> Conversation<'a> {
    pub(super) fn new(program: &'a Program, connection: Connection) -> Self {
        Self {
            program,
            connection,
            capabilities: AgentCapabilities::default(),
            id: String::new(),
            opened: Value::Null,
        }
    }

    async fn examine(
        &mut self,
        host: &Host,
        policy: &Policy,
        mut account: Option<Account>,
        mut codex: codex::Setup,
    ) -> Result<Findings, Fault> {
        match self.initialize().await {
            // With a token that no longer works, Gemini waits for a person to log in.
            Err(Fault::Silent(_)) if account.as_ref().is_some_and(|it| it.is_subscription) => {
                Err(gemini::google_login_lapsed().into())
            }
            result => result,
        }?;
        if let (Flavor::Claude | Flavor::Codex, None) = (self.program.flavor(), &account) {
            account = self.account().await?;
        }
        if self.program.flavor() == Flavor::Codex {
            account = account.or_else(|| codex::stored_login(host));
            let problem = "does not run the hook that refuses denied commands";
            let trust = codex::hook_trust(&mut self.connection, host).await?;
            codex.hook_trust =
                Some(trust.ok_or_else(|| self.unusable(problem, self.program.install_hint()))?);
        }
        self.open(None, &host.scratch, policy, None).await?;
        Ok(Findings {
            keeps_history: self.capabilities.load_session || self.can_resume(),
            model: self.current_model().map(str::to_owned),
            account,
            claude_prices: self
                .model_option()
                .map(Prices::from_option)
                .unwrap_or_default(),
            codex,
        })
    }

    /// Claude and Codex open a session without a login, and would fail only on its first prompt.
    async fn account(&mut self) -> Result<Option<Account>, Fault> {
        if self.program.flavor() == Flavor::Claude && self.program.claude_provider().has_helper() {
            return Ok(Some(Account::metered(
                "the credential helper in the project's Claude settings",
            )));
        }
        let status = self
            .connection
            .call_optional("auth/status", json!({}))
            .await?;
        if status["state"] == "unauthenticated" {
            return Err(Fault::Reported(ProviderError::new(
                AUTH_REQUIRED,
                "it has no account or key",
            )));
        }
        let active = items(&status["accounts"])
            .iter()
            .find(|it| it["active"] != false);
        Ok(active.map(|account| {
            let label = text(&account["label"]);
            let name = match text(&account["description"]) {
                "" => label.into(),
                "ANTHROPIC_API_KEY" => {
                    format!("{label} (ANTHROPIC_API_KEY, which outranks a subscription)")
                }
                detail => format!("{label} ({detail})"),
            };
            match account["_meta"]["claudeCode"]["kind"] == "account"
                || label.starts_with("ChatGPT")
            {
                true => Account::subscription(name),
                false => Account::metered(name),
            }
        }))
    }

    pub(super) async fn initialize(&mut self) -> Result<(), Fault> {
        let client = Implementation::new("cohort", env!("CARGO_PKG_VERSION"));
        let request = InitializeRequest::new(ProtocolVersion::V1).client_info(client);
        let response = self.connection.call("initialize", request).await?;
        let response = serde_json::from_value::<InitializeResponse>(response).ok();
        let response = response.filter(|response| response.protocol_version == ProtocolVersion::V1);
        let wrong_protocol =
            || self.unusable("does not speak ACP version 1", self.program.install_hint());
        self.capabilities = response.ok_or_else(wrong_protocol)?.agent_capabilities;
        Ok(())
    }

    pub(super) fn takes_system_prompt(&self) -> bool {
        self.capabilities
            .session_capabilities
            .system_prompt
            .is_some()
    }

    fn can_resume(&self) -> bool {
        self.capabilities.session_capabilities.resume.is_some()
    }

    /// Opens a new session, or the `stored` one, and sets its mode.
    pub(super) async fn open(
        &mut self,
        stored: Option<&str>,
        directory: &Path,
        policy: &Policy,
        persona: Option<&str>,
    ) -> Result<(), Fault> {
        let mut params = json!({"cwd": directory.to_string_lossy(), "mcpServers": []});
        if self.program.flavor() == Flavor::Claude {
            params["_meta"] = self.program.claude_provider().session_meta(policy);
        }
        if let Some(text) = persona.filter(|_| self.takes_system_prompt()) {
            params["systemPrompt"] =
                json!({"mode": "append", "content": [{"type": "text", "text": text}]});
        }
        if let Some(id) = stored {
            params["sessionId"] = id.into();
            let method = if self.can_resume() {
                "session/resume"
            } else {
                "session/load"
            };
            self.opened = match self.connection.call(method, params).await {
                Err(fault) if fault.is_rejection() => Err(BackendError::UnknownSession.into()),
                result => result,
            }?;
        } else {
            self.opened = self.connection.call("session/new", params).await?;
        }
        let id = stored.or(self.opened["sessionId"].as_str());
        self.id = id
            .ok_or_else(|| self.unusable("gave a session no id", self.program.install_hint()))?
            .into();

        let Some(mode) = self.program.mode(policy) else {
            return Ok(());
        };
        let fix = "Allow that mode in the agent's settings, or use another backend.";
        self.set(
            "session/set_mode",
            json!({"modeId": mode}),
            &format!("the mode `{mode}`"),
            fix,
        )
        .await
    }

    fn model_option(&self) -> Option<&Value> {
        let mut options = self.opened["configOptions"].as_array()?.iter();
        options.find(|option| option["category"] == "model" || option["id"] == "model")
    }

    fn current_model(&self) -> Option<&str> {
        let option = self.model_option().map(|option| &option["currentValue"]);
        option
            .unwrap_or(&self.opened["models"]["currentModelId"])
            .as_str()
    }

    pub(super) async fn set_model(&mut self, model: &str) -> Result<(), Fault> {
        let model = self.program.model_name(model);
        // Claude reports a resumed session's last model but uses its default, so it is always set.
        let is_current = self.current_model() == Some(model);
        let (method, params) = match self.model_option() {
            Some(option) => (
                "session/set_config_option",
                json!({"configId": option["id"], "value": model}),
            ),
            None => ("session/set_model", json!({"modelId": model})),
        };
        let offered = self
            .model_option()
            .and_then(|option| option["options"].as_array());
        let offered = Vec::from_iter(
            offered
                .into_iter()
                .flatten()
                .filter_map(|it| it["value"].as_str()),
        );
        let fix = match offered.as_slice() {
            [] => "Name no model for this backend, or one that it offers.".into(),
            names => format!("Name one of: {}.", names.join(", ")),
        };
        let what = format!("the model `{model}`");
        match self.set(method, params, &what, &fix).await {
            Err(Fault::Classified(_)) if is_current => Ok(()),
            result => result,
        }
    }

    async fn set(
        &mut self,
        method: &str,
        mut params: Value,
        what: &str,
        fix: &str,
    ) -> Result<(), Fault> {
        params["sessionId"] = self.id.clone().into();
        match self.connection.call(method, params).await {
            Err(fault) if fault.is_rejection() => {
                Err(self.unusable(&format!("does not accept {what}"), fix))
            }
            result => result.map(drop),
        }
    }

    fn unusable(&self, problem: &str, fix: &str) -> Fault {
        Fault::Classified(BackendError::Unusable {
            cause: format!("{} {problem}", self.program),
            fix: fix.into(),
        })
    }

    /// Lets the agent save its session, then ends it and everything that it started.
    pub(super) async fn end(mut self, fault: Option<&Fault>) -> Termination {
        if !self.id.is_empty() && self.capabilities.session_capabilities.close.is_some() {
            let close = self
                .connection
                .call("session/close", json!({"sessionId": self.id}));
            let _ = timeout(GRACE, close).await;
        }
        // Codex has saved everything by now, and would idle for two more seconds.
        let has_saved = self.program.flavor() == Flavor::Codex || self.id.is_empty();
        let wait = matches!(fault, Some(Fault::Gone)) || !has_saved;
        self.connection
            .close(if wait { GRACE } else { Duration::ZERO })
            .await
    }
}
