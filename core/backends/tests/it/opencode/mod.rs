//! Real OpenCode, with a scripted model on loopback.

mod accounts;
mod failures;
mod permissions;
mod sessions;
mod setup;
mod workspace;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, Mutex, Weak},
};

use cohort_backends::{CompatibleModel, CompatibleProvider, OpenCodeBackend, OpenCodeOptions};
use cohort_process::{Confinement, SandboxLauncher};
use cohort_testkit::{Request, Response, Sandbox, ScriptedModel};
use cohort_worker::{
    Access, AgentDefinition, Backend, BackendError, Event, Host, Price, Prompt, Session,
    SessionSpec,
};
use tokio::runtime::Runtime;

use crate::support::{self, prompt};

const OWN_KEY: &str = "sk-planted-in-the-environment";

type Script = Arc<dyn Fn(&Request) -> Response + Send + Sync>;

struct World {
    backend: OpenCodeBackend,
    host: Host,
    model: ScriptedModel,
    /// The script at index N answers the prompt `script-N`.
    scripts: Arc<Mutex<Vec<Script>>>,
    sandbox: Sandbox,
}

/// Runs a test on a server that it shares with the tests beside it.
fn shared(test: impl AsyncFnOnce(&World)) {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    static WORLD: Mutex<Weak<World>> = Mutex::new(Weak::new());
    let world = {
        let mut slot = WORLD.lock().unwrap();
        let world = slot.upgrade();
        let world = world.unwrap_or_else(|| Arc::new(World::new(Sandbox::new)));
        *slot = Arc::downgrade(&world);
        world
    };
    RUNTIME.block_on(async move { test(&world).await });
}

impl World {
    fn new(sandbox: impl FnOnce(&ScriptedModel) -> Sandbox) -> Self {
        let scripts: Arc<Mutex<Vec<Script>>> = Arc::default();
        let known = scripts.clone();
        let model = ScriptedModel::start(move |request| {
            let known = known.lock().unwrap().clone();
            let named = request.latest_user.split_once("script-");
            let index = named.and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
            // After a compaction the user's message is OpenCode's own.
            known[index.unwrap_or(known.len() - 1)](request)
        });
        let mut sandbox = sandbox(&model);
        sandbox.set("OWN_KEY", OWN_KEY);
        let scratch = sandbox.root().join("scratch with 'quotes'");
        fs::create_dir(&scratch).unwrap();
        Self {
            backend: backend(&model),
            host: Host {
                access: Access::Write,
                launcher: Arc::new(SandboxLauncher::new(sandbox.env(), Confinement::default())),
                scratch,
            },
            model,
            scripts,
            sandbox,
        }
    }

    /// The prompt that `script` answers.
    fn script(&self, script: impl Fn(&Request) -> Response + Send + Sync + 'static) -> String {
        let mut scripts = self.scripts.lock().unwrap();
        scripts.push(Arc::new(script));
        format!("script-{}", scripts.len() - 1)
    }

    fn steps(&self, steps: impl IntoIterator<Item = Response>) -> String {
        let steps = Vec::from_iter(steps);
        self.script(move |request| request.play(steps.clone()))
    }

    /// The model calls that a prompt led to.
    fn requests(&self, prompt: &str) -> Vec<Request> {
        let requests = self.model.requests().into_iter();
        requests.filter(|it| it.latest_user == prompt).collect()
    }

    fn last_request(&self, prompt: &str) -> Request {
        self.requests(prompt).pop().expect("a model call")
    }

    /// A new repository with these files committed.
    fn workspace(&self, files: &[(&str, &str)]) -> PathBuf {
        let directory = tempfile::tempdir_in(self.sandbox.root()).unwrap().keep();
        files
            .iter()
            .for_each(|(name, text)| write(&directory, name, text));
        self.git(&directory, "init -q");
        self.git(&directory, "add -A");
        self.git(&directory, "commit -q --allow-empty -m start");
        directory
    }

    fn git(&self, directory: &Path, args: &str) -> String {
        let mut git = self.sandbox.command("git");
        let output = git
            .current_dir(directory)
            .args(args.split(' '))
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    fn spec(&self, files: &[(&str, &str)]) -> SessionSpec {
        support::spec(&self.host, &self.workspace(files))
    }

    async fn open(&self, spec: SessionSpec) -> Session {
        support::open(&self.backend, spec).await
    }

    async fn session(&self) -> Session {
        self.open(self.spec(&[])).await
    }

    async fn run(
        &self,
        session: &Session,
        prompt: &Prompt,
    ) -> (Result<String, BackendError>, Vec<Event>) {
        support::run(&self.backend, session, prompt).await
    }

    async fn ask(&self, session: &Session, text: &str) -> Result<String, BackendError> {
        self.run(session, &prompt(text)).await.0
    }

    /// Runs a turn that only replies, and gives the call that the model got.
    async fn probe(&self, session: &Session, model: Option<&str>) -> Result<Request, BackendError> {
        let mut prompt = prompt(self.steps([]));
        prompt.model = model.map(str::to_owned);
        self.run(session, &prompt).await.0?;
        Ok(self.last_request(&prompt.text))
    }

    async fn model_ids(&self) -> Vec<String> {
        let models = self.backend.models(&self.host).await.unwrap().unwrap();
        models.into_iter().map(|model| model.id).collect()
    }
}

/// A backend with the provider `own`, and the provider `locked`, whose key is not set.
fn backend(model: &ScriptedModel) -> OpenCodeBackend {
    let small = CompatibleModel {
        price: Some(Price {
            input: 1.0,
            output: 2.0,
        }),
        cache_read_price: Some(0.1),
        limits: None,
    };
    let provider = |id: &str, key: &str| CompatibleProvider {
        id: id.into(),
        base_url: model.openai_url(),
        api_key_env: key.into(),
        models: [("small".into(), small)].into(),
    };
    OpenCodeBackend::new(OpenCodeOptions {
        providers: vec![provider("own", "OWN_KEY"), provider("locked", "LOCKED_KEY")],
        ..OpenCodeOptions::default()
    })
}

fn agent(text: &str) -> Option<AgentDefinition> {
    Some(AgentDefinition::parse("specialist", text).unwrap())
}

fn write(directory: &Path, name: &str, text: &str) {
    let path = directory.join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn read(session: &Session, name: &str) -> Option<String> {
    fs::read_to_string(session.spec.directory.join(name)).ok()
}
