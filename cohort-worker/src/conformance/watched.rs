//! A launcher that lets the checks see and kill what a backend starts.

use std::{
    io,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use async_trait::async_trait;

use crate::{Command, Exit, Launched, Launcher, Process, turns::lock};

pub(super) struct Watched {
    inner: Arc<dyn Launcher>,
    /// Weak, so that the backend still ends a process by dropping its handle.
    started: Mutex<Vec<Weak<dyn Process>>>,
}

impl Watched {
    pub(super) fn new(inner: Arc<dyn Launcher>) -> Self {
        let started = Mutex::default();
        Self { inner, started }
    }

    pub(super) fn launches(&self) -> usize {
        lock(&self.started).len()
    }

    pub(super) async fn stop_all(&self) {
        for process in self.held() {
            process.stop().await;
        }
    }

    pub(super) async fn all_end_within(&self, limit: Duration) -> bool {
        for process in self.held() {
            if tokio::time::timeout(limit, process.wait()).await.is_err() {
                return false;
            }
        }
        true
    }

    fn held(&self) -> Vec<Arc<dyn Process>> {
        let started = lock(&self.started);
        started.iter().filter_map(Weak::upgrade).collect()
    }
}

impl Launcher for Watched {
    fn launch(&self, command: &Command) -> io::Result<Launched> {
        let launched = self.inner.launch(command)?;
        let process: Arc<dyn Process> = launched.process.into();
        lock(&self.started).push(Arc::downgrade(&process));
        Ok(Launched {
            process: Box::new(Shared(process)),
            ..launched
        })
    }

    fn wrapper(&self, directory: &std::path::Path) -> Vec<String> {
        self.inner.wrapper(directory)
    }

    fn confines(&self) -> bool {
        self.inner.confines()
    }

    fn var(&self, name: &str) -> Option<String> {
        self.inner.var(name)
    }
}

struct Shared(Arc<dyn Process>);

#[async_trait]
impl Process for Shared {
    async fn wait(&self) -> io::Result<Exit> {
        self.0.wait().await
    }

    async fn stop(&self) {
        self.0.stop().await;
    }

    async fn stop_marked(&self, name: &str, value: &str) {
        self.0.stop_marked(name, value).await;
    }
}
