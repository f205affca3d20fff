//! OpenCode as the agent, through `opencode serve`.

mod catalog;
mod client;
mod config;
mod events;
mod failure;
mod instance;
mod models;
mod options;
mod permissions;
mod pool;
mod secrets;
mod server;
mod setup_output;
mod shell;
mod tracker;
mod turn;
mod user_files;

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use cohort_worker::{
    Account, Backend, BackendError, Event, EventSink, Host, Launcher, ModelInfo, Prompt, Reply,
    Session, SessionId, SessionSpec, Turns, Usage, async_trait,
};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use crate::{json, lock, provider_error::STALL_LIMIT};
use instance::Instance;
use models::Models;
pub use options::{CompatibleModel, CompatibleProvider, ModelLimits, OpenCodeOptions};
use pool::{Pool, Purpose};
use secrets::Secrets;
use turn::Turn;

/// Runs sessions on one `opencode serve` for each kind of access, started when first needed.
///
/// The user's own OpenCode config, logins and default model apply, and so do the project's. Only
/// `snapshot`, `share`, `autoupdate` and `shell` are overridden; commands run in `$SHELL`.
pub struct OpenCodeBackend {
    pool: Arc<Pool>,
    project: Option<PathBuf>,
    stall_limit: Duration,
    turns: Turns,
    usage: Mutex<HashMap<SessionId, Usage>>,
}

impl OpenCodeBackend {
    /// The oldest version of OpenCode that Cohort supports.
    pub const OLDEST_VERSION: &str = "1.19.5";

    /// Starts nothing yet.
    pub fn new(options: OpenCodeOptions) -> Self {
        Self {
            pool: Arc::new(Pool::new(options)),
            project: None,
            stall_limit: STALL_LIMIT,
            turns: Turns::default(),
            usage: Mutex::default(),
        }
    }

    /// Lets [`Backend::models`] and [`Backend::default_model`], which have no workspace, take the
    /// `opencode.json` in this folder into account. The folder is only read.
    #[must_use]
    pub fn with_project(mut self, directory: impl Into<PathBuf>) -> Self {
        self.project = Some(directory.into());
        self
    }

    /// Sets how long the model may say nothing, while no tool runs, before the turn ends as a
    /// [`BackendError::Outage`]. The default is 10 minutes.
    #[must_use]
    pub fn with_stall_limit(mut self, limit: Duration) -> Self {
        self.stall_limit = limit;
        self
    }

    async fn all_models(&self, host: &Host) -> Result<Models, BackendError> {
        let (pool, host) = (self.pool.clone(), host.clone());
        let mut models = uncancelled(async move {
            let nowhere = tempfile::tempdir_in(&host.scratch).map_err(failure::disk)?;
            let purpose = Purpose {
                host: &host,
                directory: nowhere.path(),
                agent: None,
                model: None,
                env: &BTreeMap::new(),
                mcp_servers: &[],
            };
            let instance = pool.open(&purpose).await?;
            let models = Models::of(&instance, &pool.options.providers).await;
            instance.close(|_| {}).await.and(models)
        })
        .await?;
        if let Some(project) = &self.project {
            models.add_project(&json::merged(project, &user_files::PROJECT_CONFIGS));
        }
        Ok(models)
    }

    fn known_usage(&self, session: &Session) -> Usage {
        let seen = lock(&self.usage).get(&session.id).copied();
        let newer = seen.filter(|seen| seen.tokens() >= session.earlier_usage.tokens());
        newer.unwrap_or(session.earlier_usage)
    }
}

/// Runs `work` to its end even if the caller leaves, so that no instance stays loaded.
fn uncancelled<T: Send + 'static>(
    work: impl Future<Output = Result<T, BackendError>> + Send + 'static,
) -> impl Future<Output = Result<T, BackendError>> {
    let task = tokio::spawn(work);
    async {
        task.await
            .map_err(|error| BackendError::Infrastructure(error.to_string()))?
    }
}

async fn create(instance: &Instance, spec: &SessionSpec) -> Result<SessionId, BackendError> {
    let rules = permissions::session_rules(&instance.client, spec).await?;
    // With a title given, OpenCode makes no model call to invent one.
    let body = json!({"title": format!("Cohort: {}", spec.title), "permission": rules});
    let session = instance.client.post("/session", body).await?;
    Ok(SessionId::new(json::text(&session["id"])))
}

#[async_trait]
impl Backend for OpenCodeBackend {
    fn own_files(&self) -> Vec<String> {
        crate::own_files::agent_settings()
    }

    fn state_folders(&self, launcher: &dyn Launcher) -> Vec<PathBuf> {
        crate::state::of_opencode(launcher)
    }

    async fn ensure_server(&self, host: &Host) -> Result<(), BackendError> {
        self.pool.ensure(host).await.map(drop)
    }

    async fn ping(&self, host: &Host) -> Result<(), BackendError> {
        match self.pool.running(host) {
            Some(server) if server.is_alive().await => Ok(()),
            _ => Err(BackendError::Infrastructure(
                "no OpenCode server is running".into(),
            )),
        }
    }

    async fn create_session(&self, spec: &SessionSpec) -> Result<SessionId, BackendError> {
        let (pool, spec) = (self.pool.clone(), spec.clone());
        uncancelled(async move {
            let purpose = Purpose {
                host: &spec.host,
                directory: &spec.directory,
                agent: spec.agent.as_ref(),
                model: None,
                env: &BTreeMap::new(),
                mcp_servers: &[],
            };
            let instance = pool.open(&purpose).await?;
            let created = create(&instance, &spec).await;
            instance.close(|_| {}).await.and(created)
        })
        .await
    }

    async fn prompt(
        &self,
        session: &Session,
        prompt: &Prompt,
        events: &dyn EventSink,
    ) -> Result<Reply, BackendError> {
        let running = self.turns.begin(&session.id)?;
        let turn = Turn {
            session: session.clone(),
            prompt: prompt.clone(),
            earlier: self.known_usage(session),
            stall_limit: self.stall_limit,
        };
        let (sender, mut received) = mpsc::unbounded_channel();
        // Dropping this ends the turn, whether on an abort or because the caller has left.
        let (keep_going, stopped) = oneshot::channel::<()>();
        let pool = self.pool.clone();
        let outcome = uncancelled(async move {
            let sink = |event| drop(sender.send(event));
            turn.run(&pool, &sink, async { drop(stopped.await) }).await
        });
        let secrets = Secrets::of(&session.spec.host, &self.pool.options);
        let mut keep_going = Some(keep_going);
        loop {
            let event = tokio::select! {
                () = running.aborted(), if keep_going.is_some() => {
                    keep_going = None;
                    continue;
                }
                event = received.recv() => event,
            };
            let Some(event) = event else { break };
            if let Event::Usage(usage) = event {
                lock(&self.usage).insert(session.id.clone(), usage);
            }
            events.emit(secrets.mask_event(event));
        }
        match outcome.await {
            Ok(Reply { text }) => Ok(Reply {
                text: secrets.mask(text),
            }),
            Err(_) if keep_going.is_none() => Err(BackendError::Aborted),
            Err(error) => {
                self.pool.renew_if_unusable(&session.spec.host, &error);
                Err(secrets.mask_error(error))
            }
        }
    }

    fn turns(&self) -> Option<&Turns> {
        Some(&self.turns)
    }

    async fn usage(&self, session: &Session) -> Result<Usage, BackendError> {
        Ok(self.known_usage(session))
    }

    async fn models(&self, host: &Host) -> Result<Option<Vec<ModelInfo>>, BackendError> {
        Ok(Some(self.all_models(host).await?.usable))
    }

    async fn default_model(&self, host: &Host) -> Result<Option<String>, BackendError> {
        let models = self.all_models(host).await?;
        let chosen = models.choose(None).map(|model| Some(model.id.clone()));
        chosen.inspect_err(|error| self.pool.renew_if_unusable(host, error))
    }

    async fn account(
        &self,
        host: &Host,
        model: Option<&str>,
    ) -> Result<Option<Account>, BackendError> {
        let provider = model.and_then(|model| model.split('/').next());
        Ok(provider.map(|id| models::account(host, id, &self.pool.options.providers)))
    }

    fn forget_models(&self, host: &Host) {
        self.pool.renew(host);
    }

    async fn shutdown(&self) {
        self.turns.abort_all();
        self.pool.shutdown().await;
    }
}
