//! A plain launcher for tests.

use std::{
    collections::BTreeMap, fs, io, path::PathBuf, process::Stdio, sync::Arc, time::Duration,
};

use async_trait::async_trait;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::sync::watch;

use crate::{Access, Command, Exit, Host, Launched, Launcher, Process, ids::random_name};

/// Descendants inherit this variable, which finds them after they leave the process group.
const TREE_VARIABLE: &str = "COHORT_LOCAL_TREE";
const GRACE: Duration = Duration::from_secs(2);

impl Host {
    /// A host with [`Access::Write`] for tests, whose processes inherit `env` and nothing else.
    ///
    /// They are not confined, and they outlive a test process that is killed. Descendants that
    /// leave the process group are found on Linux only.
    pub fn local(
        scratch: impl Into<PathBuf>,
        env: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        let env = env.into_iter().map(|(k, v)| (k.into(), v.into())).collect();
        Self {
            access: Access::Write,
            launcher: Arc::new(LocalLauncher { env }),
            scratch: scratch.into(),
        }
    }
}

struct LocalLauncher {
    env: BTreeMap<String, String>,
}

impl Launcher for LocalLauncher {
    fn launch(&self, command: &Command) -> io::Result<Launched> {
        let name = random_name();
        let mut child = tokio::process::Command::new(&command.program)
            .args(&command.args)
            .current_dir(&command.directory)
            .env_clear()
            .envs(self.env.iter().chain(&command.env))
            .env(TREE_VARIABLE, &name)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()?;
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        let streams = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(group), (Some(stdin), Some(stdout), Some(stderr))) = (group, streams) else {
            return Err(io::Error::other("the new process has no id or streams"));
        };
        let tree = Tree { group, name };
        let (sender, exit) = watch::channel(None);
        let process = Box::new(LocalProcess {
            tree: tree.clone(),
            exit,
        });
        tokio::spawn(async move {
            let code = child.wait().await.ok().and_then(|status| status.code());
            tree.kill();
            sender.send_replace(Some(Exit { code }));
        });
        Ok(Launched {
            stdin: Box::new(stdin),
            stdout: Box::new(stdout),
            stderr: Box::new(stderr),
            process,
        })
    }

    fn var(&self, name: &str) -> Option<String> {
        self.env.get(name).cloned()
    }
}

#[derive(Clone)]
struct Tree {
    group: Pid,
    name: String,
}

impl Tree {
    fn kill(&self) {
        let _ = kill_process_group(self.group, Signal::KILL);
        self.kill_marked(TREE_VARIABLE, &self.name);
    }

    fn kill_marked(&self, name: &str, value: &str) {
        let marks = [
            format!("{TREE_VARIABLE}={}", self.name),
            format!("{name}={value}"),
        ];
        let kill = |entry: fs::DirEntry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let environ = fs::read(entry.path().join("environ")).ok()?;
            let has = |mark: &String| environ.split(|b| *b == 0).any(|v| v == mark.as_bytes());
            let marked = marks.iter().all(has);
            marked.then(|| kill_process(pid, Signal::KILL).ok())?
        };
        let processes = || fs::read_dir("/proc").into_iter().flatten().flatten();
        // One may have forked since it was listed.
        while processes().filter_map(kill).count() > 0 {}
    }
}

struct LocalProcess {
    tree: Tree,
    exit: watch::Receiver<Option<Exit>>,
}

impl LocalProcess {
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
            let _ = kill_process_group(self.tree.group, Signal::TERM);
        }
        if tokio::time::timeout(GRACE, self.wait()).await.is_err() {
            self.tree.kill();
            let _ = self.wait().await;
        }
    }

    async fn stop_marked(&self, name: &str, value: &str) {
        self.tree.kill_marked(name, value);
    }
}

impl Drop for LocalProcess {
    fn drop(&mut self) {
        if self.is_running() {
            self.tree.kill();
        }
    }
}
