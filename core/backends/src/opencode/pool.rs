//! The running servers, one for each kind of access.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Weak},
};

use cohort_worker::{Access, AgentDefinition, BackendError, Host};

use super::{OpenCodeOptions, catalog, failure::disk, instance::Instance, server::Server};
use crate::{
    json::{members, text},
    lock,
};

type AsyncLock = tokio::sync::Mutex<()>;

pub(super) struct Pool {
    pub(super) options: OpenCodeOptions,
    servers: Mutex<HashMap<Access, Arc<Server>>>,
    /// Servers that were replaced while turns still ran on them.
    replaced: Mutex<Vec<Weak<Server>>>,
    starting: AsyncLock,
    directories: Mutex<HashMap<PathBuf, Weak<AsyncLock>>>,
}

/// What an instance is loaded for.
pub(super) struct Purpose<'a> {
    pub(super) host: &'a Host,
    pub(super) directory: &'a Path,
    pub(super) agent: Option<&'a AgentDefinition>,
    pub(super) model: Option<&'a str>,
    pub(super) env: &'a BTreeMap<String, String>,
    pub(super) mcp_servers: &'a [String],
}

impl Pool {
    pub(super) fn new(options: OpenCodeOptions) -> Self {
        Self {
            options,
            servers: Mutex::default(),
            replaced: Mutex::default(),
            starting: AsyncLock::default(),
            directories: Mutex::default(),
        }
    }

    pub(super) fn running(&self, host: &Host) -> Option<Arc<Server>> {
        lock(&self.servers).get(&host.access).cloned()
    }

    pub(super) async fn ensure(&self, host: &Host) -> Result<Arc<Server>, BackendError> {
        if let Some(server) = self.running(host) {
            if server.is_alive().await {
                return Ok(server);
            }
            self.replace(&server);
            server.process.stop().await;
        }
        let _alone = self.starting.lock().await;
        if let Some(server) = self.running(host) {
            return Ok(server);
        }
        let server = Arc::new(Server::start(host, &self.options).await?);
        lock(&self.servers).insert(host.access, server.clone());
        Ok(server)
    }

    /// Loads an instance on a server whose catalog has every provider that it names.
    pub(super) async fn open(&self, purpose: &Purpose<'_>) -> Result<Instance, BackendError> {
        let directory = purpose.directory.canonicalize().map_err(|error| {
            let directory = purpose.directory.display();
            BackendError::Infrastructure(format!("cannot work in {directory}: {error}"))
        })?;
        loop {
            let alone = self.directory_lock(&directory).lock_owned().await;
            let server = self.ensure(purpose.host).await?;
            let instance = Instance::open(server.clone(), &directory, purpose, alone).await;
            // A server remembers a failed load for good, even once the directory is mended.
            let instance = instance.inspect_err(|_| self.replace(&server))?;
            let config = &instance.config;
            let agents = members(&config["agent"]).map(|(_, agent)| &agent["model"]);
            let models = agents
                .chain([&config["model"], &config["small_model"]])
                .map(text);
            let lacking: Vec<_> = models
                .chain(purpose.model)
                .filter_map(|model| model.split('/').next())
                .chain(members(&config["provider"]).map(|(id, _)| id.as_str()))
                .filter(|id| server.catalog.dropped.contains(*id))
                .map(str::to_owned)
                .collect();
            if lacking.is_empty() {
                return Ok(instance);
            }
            instance.close(|_| {}).await?;
            for provider in lacking {
                catalog::want(purpose.host, &provider).map_err(disk)?;
            }
            self.replace(&server);
        }
    }

    /// A server reads the user's config and logins once, so only a new one sees the user's fix.
    pub(super) fn renew_if_unusable(&self, host: &Host, error: &BackendError) {
        if matches!(error, BackendError::Unusable { .. }) {
            self.renew(host);
        }
    }

    /// Has the next turn start a new server.
    pub(super) fn renew(&self, host: &Host) {
        if let Some(server) = self.running(host) {
            self.replace(&server);
        }
    }

    pub(super) async fn shutdown(&self) {
        let _alone = self.starting.lock().await;
        let mut servers: Vec<_> = lock(&self.servers).drain().map(|(_, it)| it).collect();
        servers.extend(lock(&self.replaced).iter().filter_map(Weak::upgrade));
        futures::future::join_all(servers.iter().map(|it| it.process.stop())).await;
    }

    /// Takes `server` out of service. It ends with the last turn that uses it.
    fn replace(&self, server: &Arc<Server>) {
        lock(&self.servers).retain(|_, current| !Arc::ptr_eq(current, server));
        lock(&self.replaced).push(Arc::downgrade(server));
    }

    /// Makes a turn wait for one in the same directory whose caller left before it had ended.
    fn directory_lock(&self, directory: &Path) -> Arc<AsyncLock> {
        let mut locks = lock(&self.directories);
        locks.retain(|_, it| it.strong_count() > 0);
        let found = locks
            .get(directory)
            .and_then(Weak::upgrade)
            .unwrap_or_default();
        locks.insert(directory.to_owned(), Arc::downgrade(&found));
        found
    }
}
