//! OpenCode's state for one directory, which Cohort keeps for one turn only.
//!
//! An instance caches its directory's config and takes memory, and a workspace is reused with
//! other content. Disposing of it also ends its MCP and language servers.

use std::{path::Path, sync::Arc};

use cohort_worker::{BackendError, clock::timeout};
use serde_json::Value;
use tokio::sync::OwnedMutexGuard;

use super::{
    client::{Client, TIMEOUT},
    config,
    events::Events,
    failure::disk,
    pool::Purpose,
    server::Server,
    setup_output::SetupOutput,
    shell::{MARK_VARIABLE, Shell},
};
use crate::json::members;

pub(super) struct Instance {
    pub(super) server: Arc<Server>,
    pub(super) client: Client,
    /// All of OpenCode's config as it applies here. It holds keys.
    pub(super) config: Value,
    /// Behind a lock only so that the instance can be shared across an `await`.
    pub(super) events: tokio::sync::Mutex<Events>,
    shell: Shell,
    setup_output: SetupOutput,
    _alone: OwnedMutexGuard<()>,
}

impl Instance {
    pub(super) async fn open(
        server: Arc<Server>,
        directory: &Path,
        purpose: &Purpose<'_>,
        alone: OwnedMutexGuard<()>,
    ) -> Result<Self, BackendError> {
        let client = server.client.at(directory);
        let shell = Shell::new(&server, directory, purpose.env).map_err(disk)?;
        let setup_output = SetupOutput::record(directory, &server.host.scratch).map_err(disk)?;
        let events = server.events.listen(directory);
        let load = async {
            let mut known = server.loading.lock().await;
            let mut disabled = Vec::from_iter(known.iter().cloned());
            disabled.retain(|name| !purpose.mcp_servers.contains(name));
            config::stage(server.folder(), purpose.agent, &shell.path, &disabled).map_err(disk)?;
            let config = client.get("/config").await?;
            known.extend(members(&config["mcp"]).map(|(name, _)| name.clone()));
            setup_output.restore_configs().map_err(disk)?;
            Ok(config)
        };
        let config = match load.await {
            Ok(loaded) => loaded,
            Err(error) => {
                setup_output.clear().map_err(disk)?;
                return Err(error);
            }
        };
        Ok(Self {
            server,
            client,
            config,
            events: events.into(),
            shell,
            setup_output,
            _alone: alone,
        })
    }

    /// Stops the MCP servers other than `allowed` that staging did not turn off: those that no
    /// earlier instance showed, or that the project's own config turns on.
    pub(super) async fn disconnect_mcp_servers(
        &self,
        allowed: &[String],
    ) -> Result<(), BackendError> {
        for (name, server) in members(&self.config["mcp"]) {
            if server["enabled"] != false && !allowed.contains(name) {
                let name = String::from_iter(name.bytes().map(|byte| format!("%{byte:02X}")));
                self.client
                    .post(&format!("/mcp/{name}/disconnect"), ().into())
                    .await?;
            }
        }
        Ok(())
    }

    /// Ends all that runs in the directory and tidies it. Events still on their way go to `last`.
    pub(super) async fn close(self, mut last: impl FnMut(&Value)) -> Result<(), BackendError> {
        let mut events = self.events.into_inner();
        let dispose = async {
            self.client
                .post("/instance/dispose", ().into())
                .await
                .ok()?;
            // OpenCode answers first and disposes afterwards.
            loop {
                let event = events.recv().await?;
                if event["type"] == "server.instance.disposed" {
                    return Some(());
                }
                last(&event);
            }
        };
        let process = &self.server.process;
        match timeout(TIMEOUT, dispose).await {
            Some(Some(())) => process.stop_marked(MARK_VARIABLE, &self.shell.mark).await,
            _ => process.stop().await,
        }
        self.setup_output.clear().map_err(disk)
    }
}
