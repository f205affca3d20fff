//! One `opencode serve`.

use std::{
    collections::BTreeSet,
    fs::{self, File, TryLockError},
    io,
    net::{Ipv4Addr, TcpListener},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use cohort_worker::{BackendError, Command, Host, Process, Tail, clock::timeout};
use tempfile::TempDir;
use tokio::{sync::Notify, time::sleep};

use super::{
    OpenCodeOptions,
    catalog::{self, Catalog},
    client::{self, Client, TIMEOUT, silent},
    config,
    events::Router,
    failure::disk,
};
use crate::{
    lock,
    process::{self, read_lines},
};

const FOLDER_PREFIX: &str = "opencode-server-";

pub(super) struct Server {
    pub(super) host: Host,
    pub(super) client: Client,
    pub(super) events: Router,
    pub(super) process: Box<dyn Process>,
    pub(super) catalog: Catalog,
    /// The variables that an agent's commands must not inherit.
    pub(super) private_variables: Vec<String>,
    /// Held from staging an instance's config until OpenCode has read it. It has the names of the
    /// MCP servers that earlier instances showed.
    pub(super) loading: tokio::sync::Mutex<BTreeSet<String>>,
    folder: Folder,
}

impl Server {
    pub(super) async fn start(
        host: &Host,
        options: &OpenCodeOptions,
    ) -> Result<Self, BackendError> {
        // Servers that start together on a new database crash while creating its tables.
        let _alone = Lock::wait(&host.scratch.join("opencode.lock"))
            .await
            .map_err(disk)?;
        let ours: Vec<_> = options.providers.iter().map(|it| it.id.as_str()).collect();
        let trimmed = || -> io::Result<_> {
            let folder = Folder::new(&host.scratch)?;
            Ok((Catalog::trim(host, &ours, folder.path.path())?, folder))
        };
        let (catalog, folder) = trimmed().map_err(disk)?;
        let is_known = catalog.is_some();
        let mut server = Self::launch(host, options, catalog.unwrap_or_default(), folder).await?;
        if is_known {
            return Ok(server);
        }
        catalog::save_index(host, &server.client.bytes("/provider").await?).map_err(disk)?;
        let (catalog, folder) = trimmed().map_err(disk)?;
        let catalog = catalog.unwrap_or_default();
        if catalog.file.is_none() {
            server.catalog = catalog;
            server.client.post("/instance/dispose", ().into()).await?;
            return Ok(server);
        }
        server.process.stop().await;
        Self::launch(host, options, catalog, folder).await
    }

    async fn launch(
        host: &Host,
        options: &OpenCodeOptions,
        catalog: Catalog,
        folder: Folder,
    ) -> Result<Self, BackendError> {
        let root = folder.path.path();
        config::stage(root, None, Path::new("/bin/sh"), &[]).map_err(disk)?;
        let (port, password) = (free_port().map_err(disk)?, password()?);
        let mut env = config::variables(host, &options.providers, root)?;
        env.insert("OPENCODE_SERVER_USERNAME".into(), client::USER.into());
        env.insert("OPENCODE_SERVER_PASSWORD".into(), password.clone());
        let keys = options.providers.iter().map(|it| it.api_key_env.clone());
        let private_variables = env.keys().cloned().chain(keys).collect();
        if let Some(file) = &catalog.file {
            env.insert("OPENCODE_MODELS_PATH".into(), file.display().to_string());
        }
        let args = [
            "serve",
            "--hostname",
            "127.0.0.1",
            "--port",
            &port.to_string(),
        ];
        let command = Command {
            program: options.binary.clone(),
            args: args.map(String::from).into(),
            directory: root.to_owned(),
            env,
        };
        let process = listen(host, &command).await?;
        let client = Client::new(port, password, root)?;
        let server = Self {
            host: host.clone(),
            events: Router::new(client.events().await?),
            client,
            process,
            catalog,
            private_variables,
            loading: Default::default(),
            folder,
        };
        // This opens the database, and shows a broken config before any session does.
        server.client.get("/session?limit=1").await?;
        Ok(server)
    }

    /// The folder for this server's own files.
    pub(super) fn folder(&self) -> &Path {
        self.folder.path.path()
    }

    pub(super) async fn ping(&self) -> Result<(), BackendError> {
        self.client.get("/global/health").await.map(drop)
    }

    /// Whether it runs and answers. The exit is checked first, as its port may have a new owner.
    pub(super) async fn is_alive(&self) -> bool {
        tokio::select! {
            biased;
            _ = self.process.wait() => false,
            answer = self.ping() => answer.is_ok() && !self.events.has_ended(),
        }
    }
}

/// Starts the server and waits until it listens.
async fn listen(host: &Host, command: &Command) -> Result<Box<dyn Process>, BackendError> {
    let program = &command.program;
    let install = "Install it with `npm install -g opencode-ai`, or set \
                   opencode_binary_path in providers.yaml.";
    let launched = process::launch(host, command, install).map_err(|error| match error {
        BackendError::Unusable { fix, .. } => BackendError::Unusable {
            cause: format!("OpenCode was not found: cannot run `{program}`"),
            fix,
        },
        error => error,
    })?;
    let (listening, said) = (
        Arc::new(Notify::new()),
        Arc::new(Mutex::new(Tail::new(2000))),
    );
    let readers = [launched.stdout, launched.stderr].map(|stream| {
        let (listening, said) = (listening.clone(), said.clone());
        tokio::spawn(read_lines(stream, move |line| {
            lock(&said).push(line);
            if String::from_utf8_lossy(line).contains("server listening on") {
                listening.notify_one();
            }
        }))
    });
    let exit = tokio::select! {
        heard = timeout(TIMEOUT, listening.notified()) => {
            return heard.map(|()| launched.process).ok_or_else(silent);
        }
        exit = launched.process.wait() => exit.ok().and_then(|exit| exit.code),
    };
    futures::future::join_all(readers).await;
    let said = lock(&said).text();
    // A config error quotes the config, keys included.
    let said = said.split("--- JSONC Input").next().unwrap_or_default();
    let cause = format!("`{program} serve` ended at once: {}", said.trim());
    let lowercase = said.to_lowercase();
    let passing = [
        "port",
        "sqlite",
        "database",
        "table",
        "enospc",
        "serveerror",
    ];
    let mut words = lowercase.split(|c: char| !c.is_alphanumeric());
    Err(
        if exit.is_none() || words.any(|word| passing.contains(&word)) {
            BackendError::Infrastructure(cause)
        } else {
            let fix = format!("Run `{program} serve` yourself to see what it needs.");
            BackendError::Unusable { cause, fix }
        },
    )
}

/// OpenCode's own choice would be 4096, which the user's own server expects to have.
fn free_port() -> io::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
        .local_addr()?
        .port())
}

fn password() -> Result<String, BackendError> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| BackendError::Infrastructure(format!("no random numbers: {error}")))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

/// A file lock that holds across processes.
struct Lock(File);

impl Lock {
    async fn wait(path: &Path) -> io::Result<Self> {
        let file = File::create(path)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::WouldBlock) => sleep(Duration::from_millis(50)).await,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that was just forked shares the file.
        let _ = self.0.unlock();
    }
}

/// A server's own folder, locked for as long as it is in use.
struct Folder {
    path: TempDir,
    _in_use: File,
}

impl Folder {
    /// Also removes the folders that killed processes left behind.
    fn new(scratch: &Path) -> io::Result<Self> {
        let scratch: PathBuf = scratch.canonicalize()?;
        for entry in fs::read_dir(&scratch)?.flatten() {
            let is_ours = entry
                .file_name()
                .to_string_lossy()
                .starts_with(FOLDER_PREFIX);
            if is_ours && File::open(entry.path()).is_ok_and(|it| it.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let path = TempDir::with_prefix_in(FOLDER_PREFIX, scratch)?;
        let in_use = File::open(path.path())?;
        in_use.lock()?;
        Ok(Self {
            path,
            _in_use: in_use,
        })
    }
}
