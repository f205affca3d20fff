//! A plain launcher for tests.

use std::{collections::BTreeMap, fs, io, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::{process::Child, sync::watch};

use crate::{
    Access, Command, Exit, Host, Launched, Launcher, Process, clock,
    ids::random_name,
    spawn::{GRACE, spawn},
};

/// Descendants inherit this variable, which finds them after they leave the process group.
const TREE_VARIABLE: &str = "COHORT_LOCAL_TREE";

impl Host {
    /// A host with [`Access::Write`] and a [`LocalLauncher`], for tests.
    pub fn local(
        scratch: impl Into<PathBuf>,
        env: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        Self {
            access: Access::Write,
            launcher: Arc::new(LocalLauncher::new(env)),
            scratch: scratch.into(),
        }
    }
}

/// A launcher for tests and examples.
///
/// Its processes are not confined, and they outlive a test process that is killed. Descendants
/// that leave the process group are found on Linux only.
pub struct LocalLauncher {
    env: BTreeMap<String, String>,
}

impl LocalLauncher {
    /// Its processes inherit `env` and nothing else.
    pub fn new(env: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        let env = env.into_iter().map(|(k, v)| (k.into(), v.into())).collect();
        Self { env }
    }
}

impl Launcher for LocalLauncher {
    fn launch(&self, command: &Command) -> io::Result<Launched> {
        let name = random_name();
        let prepare = |process: &mut tokio::process::Command| {
            process.env(TREE_VARIABLE, &name).process_group(0);
            Ok(())
        };
        spawn(command, &self.env, prepare, |child| {
            LocalProcess::new(child, &name)
        })
    }

    fn var(&self, name: &str) -> Option<String> {
        self.env.get(name).cloned()
    }
}

#[derive(Clone)]
struct Tree {
    group: Option<Pid>,
    mark: String,
}

impl Tree {
    fn signal_group(&self, signal: Signal) {
        let _ = self.group.map(|group| kill_process_group(group, signal));
    }

    fn kill(&self) {
        self.signal_group(Signal::KILL);
        kill_marked(&[&self.mark]);
    }
}

fn kill_marked(marks: &[&str]) {
    let kill = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let environ = fs::read(entry.path().join("environ")).ok()?;
        let has = |mark: &&str| environ.split(|b| *b == 0).any(|v| v == mark.as_bytes());
        let is_marked = marks.iter().all(has);
        is_marked.then(|| kill_process(pid, Signal::KILL).ok())?
    };
    let processes = || fs::read_dir("/proc").into_iter().flatten().flatten();
    // One may have forked since it was listed.
    while processes().filter_map(kill).count() > 0 {}
}

struct LocalProcess {
    tree: Tree,
    exit: watch::Receiver<Option<Exit>>,
}

impl LocalProcess {
    fn new(mut child: Child, name: &str) -> Self {
        let tree = Tree {
            group: child.id().and_then(|id| Pid::from_raw(id.cast_signed())),
            mark: format!("{TREE_VARIABLE}={name}"),
        };
        let ((sender, exit), leftovers) = (watch::channel(None), tree.clone());
        tokio::spawn(async move {
            let code = child.wait().await.ok().and_then(|status| status.code());
            leftovers.kill();
            sender.send_replace(Some(Exit { code }));
        });
        Self { tree, exit }
    }

    fn is_running(&self) -> bool {
        self.exit.borrow().is_none()
    }
}

#[async_trait]
impl Process for LocalProcess {
    async fn wait(&self) -> io::Result<Exit> {
        let mut exit = self.exit.clone();
        let ended = exit.wait_for(Option::is_some).await.ok();
        ended
            .and_then(|exit| *exit)
            .ok_or_else(|| io::Error::other("the runtime has shut down"))
    }

    async fn stop(&self) {
        if self.is_running() {
            self.tree.signal_group(Signal::TERM);
        }
        if clock::timeout(GRACE, self.wait()).await.is_none() {
            self.tree.kill();
            let _ = self.wait().await;
        }
    }

    async fn stop_marked(&self, name: &str, value: &str) {
        kill_marked(&[&self.tree.mark, &format!("{name}={value}")]);
    }
}

impl Drop for LocalProcess {
    fn drop(&mut self) {
        if self.is_running() {
            self.tree.kill();
        }
    }
}
