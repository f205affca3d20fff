//! A real agent, a scripted model and a confined host.

use std::{
    fs, io,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use cohort_backends::AcpBackend;
use cohort_process::{Confinement, Enforcement, SandboxLauncher, enforcement};
use cohort_testkit::{Request, Response, Sandbox, ScriptedModel, tool};
use cohort_worker::{Access, Command, Host, Launched, Launcher, Role, Session};
use serde_json::{Value, json};

use crate::support::{open, spec};

/// A command with which an agent kills its own main process.
pub(super) const CRASH: &str = "kill -9 $AGENT_PID";
/// What every agent here has written to stderr.
pub(super) const LAST_WORDS: &str = "a line on stderr";
const MARKER: &str = "Play script ";

pub(super) struct Rig {
    pub(super) name: &'static str,
    pub(super) backend: AcpBackend,
    pub(super) model: ScriptedModel,
    pub(super) sandbox: Sandbox,
    scripts: Arc<Mutex<Vec<Vec<Response>>>>,
}

impl Rig {
    pub(super) fn preset(name: &'static str) -> Self {
        tool(
            AcpBackend::PRESETS
                .iter()
                .find(|it| it.name == name)
                .unwrap()
                .program,
        );
        Self::new(name, AcpBackend::preset(name).unwrap())
    }

    pub(super) fn new(name: &'static str, backend: AcpBackend) -> Self {
        let scripts = Arc::<Mutex<Vec<Vec<Response>>>>::default();
        let known = scripts.clone();
        let model = ScriptedModel::start(move |request| {
            let named = request.latest_user.rsplit_once(MARKER);
            let index = named.and_then(|(_, rest)| rest.split('.').next()?.parse::<usize>().ok());
            request.play(index.map_or(Vec::new(), |index| known.lock().unwrap()[index].clone()))
        });
        let sandbox = Sandbox::new(&model);
        for folder in ["workspace", "scratch", "checkout", "gate"] {
            fs::create_dir(sandbox.root().join(folder)).unwrap();
        }
        Self {
            name,
            backend,
            model,
            sandbox,
            scripts,
        }
    }

    /// The backend as another process would build it.
    pub(super) fn restarted(&self) -> AcpBackend {
        AcpBackend::preset(self.name).unwrap()
    }

    /// A prompt to which the model answers with `steps`.
    pub(super) fn script(&self, steps: impl IntoIterator<Item = Response>) -> String {
        let mut scripts = self.scripts.lock().unwrap();
        scripts.push(steps.into_iter().collect());
        format!("{MARKER}{}.", scripts.len() - 1)
    }

    pub(super) fn last_request(&self) -> Request {
        self.model.requests().pop().unwrap()
    }

    pub(super) fn workspace(&self) -> PathBuf {
        self.sandbox.root().join("workspace")
    }

    pub(super) fn host(&self, access: Access) -> Host {
        let root = self.sandbox.root();
        let confinement = Confinement {
            read_only: vec![root.join("checkout")],
            hidden: vec![root.join("gate")],
            ..Confinement::default()
        };
        Host {
            access,
            launcher: Arc::new(Announcing(SandboxLauncher::new(
                self.sandbox.env(),
                confinement,
            ))),
            scratch: root.join("scratch"),
        }
    }

    pub(super) async fn open(&self, access: Access) -> Session {
        let mut spec = spec(&self.host(access), &self.workspace());
        if access == Access::ReadOnly {
            spec.role = Role::Reviewer;
        }
        open(&self.backend, spec).await
    }

    pub(super) fn assert_checkout_untouched(&self) {
        let entries = fs::read_dir(self.sandbox.root().join("checkout")).unwrap();
        assert!(entries.count() == 0 || enforcement() == Enforcement::None);
    }

    /// Settings with which the agents would no longer ask.
    pub(super) fn allow_everything_in_user_settings(&self) {
        let claude =
            json!({"permissions": {"allow": ["Bash", "Write"], "defaultMode": "acceptEdits"}});
        self.sandbox.write_home(".claude/settings.json", claude);
        self.configure_gemini(json!({"tools": {"allowed": ["run_shell_command", "write_file"]}}));
    }

    /// Sets the top-level keys of `settings` in Gemini's user settings.
    pub(super) fn configure_gemini(&self, settings: Value) {
        let path = ".gemini/settings.json";
        let stored = fs::read_to_string(self.sandbox.home().join(path)).unwrap();
        let mut all: serde_json::Map<_, _> = stored.parse().unwrap();
        all.extend(settings.as_object().unwrap().clone());
        self.sandbox.write_home(path, Value::from(all));
    }
}

/// Tells each agent its own process id, for [`CRASH`], and writes [`LAST_WORDS`] for it.
struct Announcing(SandboxLauncher);

impl Launcher for Announcing {
    fn launch(&self, command: &Command) -> io::Result<Launched> {
        let script = format!("echo {LAST_WORDS} >&2; AGENT_PID=$$ exec \"$0\" \"$@\"");
        let mut wrapped = command.clone();
        wrapped
            .args
            .splice(..0, ["-c".into(), script, command.program.clone()]);
        wrapped.program = "sh".into();
        self.0.launch(&wrapped)
    }

    fn var(&self, name: &str) -> Option<String> {
        self.0.var(name)
    }

    fn confines(&self) -> bool {
        self.0.confines()
    }
}
