//! What all the runs of a project share, and the putting together of one run's parts from it.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock},
};

use cohort_checks::{CheckRunner, ShellRunner};
use cohort_config::{Config, ConfigFile, ConfigSource, DirectorySource, Env};
use cohort_git::Repo;
use cohort_memory::{FileStore, Memory, MemoryStore};
use cohort_model::{Mode, Plan, Rules, Run, RunId, RunState, text::list};
use cohort_review::{FileVerdictStore, VerdictStore};
use tokio::sync::OnceCell;

use crate::{
    agents::{BackendFactory, BackendRegistry},
    checker::Checker,
    clock::{Clock, SystemClock},
    delivery::Delivery,
    error::{At, EngineError, Result},
    examiner::Examiner,
    executor::{Executor, LocalExecutor},
    gate::Gate,
    journal::Journal,
    layout::{Layout, Pools},
    locks::{Guarded, Locks},
    memory::MemoryWriter,
    pipeline::{Pipeline, recover},
    planner::Planner,
    preflight::Preflight,
    prompts::Prompts,
    queue::Queue,
    refused::Hinting,
    settings::Settings,
    store::{Inputs, Store},
    system::{blocking, create_ignored, lock},
    verdicts::Verdicts,
    workspaces::{PROJECT_VARIABLE, Workspaces},
};

/// What an [`Engine`](crate::Engine) is made from. Each `None` stands for the built-in part.
#[derive(Clone)]
pub struct Parts {
    /// The project's folder. See [`find_project`](crate::find_project).
    pub project: PathBuf,
    /// The whole environment. The engine never reads the process's own.
    pub env: Env,
    /// The agent backends.
    pub backends: BackendFactory,
    /// Picks out the variables of a host agent's own session, which agents and checks do not get.
    pub is_host_variable: fn(&str) -> bool,
    /// Where the five config files come from.
    pub config: Option<Arc<dyn ConfigSource>>,
    /// Where project memory is kept.
    pub memory: Option<Arc<dyn MemoryStore>>,
    /// What runs a check.
    pub checks: Option<Arc<dyn CheckRunner>>,
    /// Where verdicts are kept.
    pub verdicts: Option<Arc<dyn VerdictStore>>,
    /// What tells the time.
    pub clock: Option<Arc<dyn Clock>>,
}

impl Parts {
    /// The built-in parts around `backends`.
    pub fn new(project: impl Into<PathBuf>, env: Env, backends: BackendFactory) -> Self {
        let (project, is_host_variable) = (project.into(), |_: &str| false);
        let (config, memory, checks, verdicts, clock) = Default::default();
        Self {
            project,
            env,
            backends,
            is_host_variable,
            config,
            memory,
            checks,
            verdicts,
            clock,
        }
    }
}

pub(crate) struct Project {
    pub(crate) layout: Arc<Layout>,
    pub(crate) locks: Arc<Locks>,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) memory: Arc<Memory>,
    pub(crate) backends: Arc<BackendRegistry>,
    pub(crate) runner: Arc<dyn CheckRunner>,
    source: Arc<dyn ConfigSource>,
    verdicts: Arc<dyn VerdictStore>,
    is_host_variable: fn(&str) -> bool,
    settings: Mutex<Arc<Settings>>,
    /// With its file's inode, since a repair in another process replaces the file.
    store: Mutex<Option<(Arc<Store>, u64)>>,
    repo: OnceCell<Repo>,
}

/// The parts that work on one run, under that run's own config.
pub(crate) struct RunParts {
    pub(crate) journal: Journal,
    pub(crate) rules: Arc<Rules>,
    pub(crate) config: Arc<Config>,
    /// The run's `config_version` and `replans` when these were put together.
    made_at: (u32, u32),
    pub(crate) repo: Repo,
    pub(crate) locks: Arc<Locks>,
    pub(crate) executor: Arc<dyn Executor>,
    pub(crate) checker: Arc<Checker>,
    pub(crate) gate: Arc<Gate>,
    pub(crate) queue: Arc<Queue>,
    pub(crate) preflight: Arc<Preflight>,
    pub(crate) delivery: Delivery,
    pub(crate) planner: Planner,
    pub(crate) pipeline: Pipeline,
    pub(crate) memory: MemoryWriter,
}

impl RunParts {
    /// Whether a resume has since brought new limits, or a replan new contracts.
    pub(crate) fn are_outdated(&self, run: &Run) -> bool {
        self.made_at != (run.config_version, run.replans)
    }
}

impl Project {
    pub(crate) fn open(parts: Parts) -> Result<Self> {
        let layout = Layout::new(parts.project.canonicalize().at(&parts.project)?);
        let own = |name| layout.project.join(".cohort").join(name);
        let source = parts
            .config
            .unwrap_or_else(|| Arc::new(DirectorySource::new(own("config"))));
        let settings = load(&layout.project, &*source, Arc::new(parts.env))?;
        let memory = parts
            .memory
            .unwrap_or_else(|| Arc::new(FileStore::new(own("memory"))));
        let reviews = FileVerdictStore::new(layout.state.join("reviews"));
        Ok(Self {
            locks: Arc::new(Locks::new(layout.state.join("locks"))),
            clock: parts.clock.unwrap_or(Arc::new(SystemClock)),
            memory: Arc::new(Memory::new(memory, &settings.config.memory.sections)?),
            backends: Arc::new(BackendRegistry::new(parts.backends)),
            runner: Arc::new(Hinting(parts.checks.unwrap_or(Arc::new(ShellRunner)))),
            verdicts: parts.verdicts.unwrap_or(Arc::new(reviews)),
            is_host_variable: parts.is_host_variable,
            settings: Mutex::new(settings),
            store: Mutex::default(),
            repo: OnceCell::new(),
            layout: Arc::new(layout),
            source,
        })
    }

    /// The project's config as last read. A run has its own.
    pub(crate) fn settings(&self) -> Arc<Settings> {
        lock(&self.settings).clone()
    }

    pub(crate) fn reload(&self) -> Result<Arc<Settings>> {
        let settings = blocking(|| {
            load(
                &self.layout.project,
                &*self.source,
                self.settings().env.clone(),
            )
        })?;
        *lock(&self.settings) = settings.clone();
        Ok(settings)
    }

    /// Has a run take up `settings`. Once its plan is approved, its suites, set-up and reviewers
    /// follow only if it `takes_corrections`.
    pub(crate) fn refresh(
        &self,
        run: &RunId,
        settings: &Settings,
        takes_corrections: bool,
    ) -> Result<()> {
        let has_files = ConfigFile::ALL
            .into_iter()
            .any(|it| !matches!(self.source.read(it), Ok(None)));
        self.store()?.write(|tx| {
            let run = tx.run(run)?;
            let is_open =
                run.is_revisable() && (!run.passed_preflight || run.awaits_plan_approval());
            // `git clean` or `git stash` takes an uncommitted config away, and the run still has it.
            let is_gone = !has_files && (run.passed_preflight || run.mode == Mode::Manual);
            match is_gone || matches!(run.state, RunState::Landed | RunState::Cancelled) {
                true => Ok(()),
                false if is_open || !takes_corrections => {
                    tx.set_config(&run.id, &settings.config, is_open).map(drop)
                }
                false => {
                    let (old, new) = (tx.inputs(&run.id)?.definitions, settings.config.snapshot());
                    let differs = |key: &&str| old["orchestrator"][key] != new["orchestrator"][key];
                    let changed =
                        list(["checks", "worktree", "review"].into_iter().filter(differs));
                    if !changed.is_empty() {
                        tx.note(
                            &run.id,
                            None,
                            format!("taking up your change to the config: {changed}"),
                        )?;
                    }
                    tx.set_config(&run.id, &settings.config, !changed.is_empty())
                        .map(drop)
                }
            }
        })
    }

    pub(crate) fn store(&self) -> Result<Arc<Store>> {
        let (layout, mut store) = (&self.layout, lock(&self.store));
        let inode = || {
            Store::find(layout)
                .and_then(|it| it.metadata().ok())
                .map_or(0, |it| it.ino())
        };
        if let Some((store, _)) = store.as_ref().filter(|(_, opened)| *opened == inode()) {
            return Ok(store.clone());
        }
        let open = || {
            fs::create_dir_all(layout.state.join("locks")).at(&layout.state)?;
            if layout.state == layout.in_checkout {
                create_ignored(&layout.state)?;
            }
            let _alone = self.locks.take_blocking(Guarded::Migration)?;
            Store::open(layout, &self.settings(), &self.clock)
        };
        // To a confined agent the state is read-only, and the better message says why.
        let opened =
            blocking(open).or_else(|error| self.require_outside_workspace().and(Err(error)))?;
        Ok(store.insert((opened, inode())).0.clone())
    }

    /// The store, unless opening it would be what creates it.
    pub(crate) fn existing_store(&self) -> Result<Option<Arc<Store>>> {
        Store::find(&self.layout).map(|_| self.store()).transpose()
    }

    /// The store, if there is one, with the work of dead supervisors marked as interrupted.
    pub(crate) fn recovered_store(&self) -> Result<Option<Arc<Store>>> {
        let store = self.existing_store()?;
        for store in store.iter() {
            recover(store, &self.locks, &store.read(|tx| tx.busy_workers())?)?;
        }
        Ok(store)
    }

    pub(crate) async fn repo(&self) -> Result<&Repo> {
        let discover = || Repo::discover(&self.layout.project, Env::clone(&self.settings().env));
        Ok(self.repo.get_or_try_init(discover).await?)
    }

    pub(crate) fn require_outside_workspace(&self) -> Result<()> {
        let supervised = self.settings().env.get(PROJECT_VARIABLE).map(PathBuf::from);
        match supervised.as_ref() == Some(&self.layout.project) || self.layout.is_a_workspace() {
            true => Err(EngineError::InsideWorkspace),
            false => Ok(()),
        }
    }

    /// `plan` with keys hidden, if it is a valid addition to `board`.
    pub(crate) fn vet(&self, plan: &Plan, board: &Plan) -> Result<Plan> {
        let settings = self.settings();
        plan.validate(
            board,
            &rules(&settings.config, Plan::default())?.project_suites(),
        )?;
        Ok(plan.map_text(|text| settings.secrets().hide_keys(text))?)
    }

    /// A run's own config.
    pub(crate) fn settings_of(&self, inputs: &Inputs) -> Result<Arc<Settings>> {
        let env = self.settings().env.clone();
        let config = Arc::new(Config::from_snapshot(&inputs.settings, &env)?);
        let definitions = match inputs.definitions == inputs.settings {
            true => config.clone(),
            false => Arc::new(Config::from_snapshot(&inputs.definitions, &env)?),
        };
        Ok(Settings::new(
            config,
            definitions,
            &self.layout.project,
            env,
        ))
    }

    /// A run's journal. It hides the run's secrets, or the project's if a variable that the run's
    /// config names is not set here.
    pub(crate) fn journal(&self, run: &RunId) -> Result<Journal> {
        let store = self.store()?;
        let own = store
            .read(|tx| tx.inputs(run))
            .and_then(|it| self.settings_of(&it));
        Ok(Journal::new(
            store,
            run,
            own.unwrap_or_else(|_| self.settings()),
        ))
    }

    pub(crate) fn verdicts(&self, journal: &Journal) -> Verdicts {
        let (journal, store) = (journal.clone(), self.verdicts.clone());
        Verdicts { journal, store }
    }

    pub(crate) fn memory_writer(&self, journal: &Journal) -> MemoryWriter {
        let (journal, memory, locks) = (journal.clone(), self.memory.clone(), self.locks.clone());
        MemoryWriter {
            journal,
            memory,
            locks,
        }
    }

    pub(crate) fn pools(&self, settings: &Settings) -> Pools {
        let store = self.existing_store().ok().flatten();
        let tenancies = store.and_then(|store| store.read(|tx| tx.tenancies()).ok());
        let is_in_use = tenancies.is_some_and(|all| all.iter().any(|it| it.worker.is_some()));
        let base_dir = settings.config.orchestrator.worktree.base_dir.as_deref();
        self.layout.pools(base_dir, &settings.env, is_in_use)
    }

    pub(crate) async fn workspaces(&self, settings: Arc<Settings>) -> Result<Workspaces> {
        Ok(Workspaces {
            repo: self.repo().await?.clone(),
            layout: self.layout.clone(),
            pools: self.pools(&settings),
            locks: self.locks.clone(),
            runner: self.runner.clone(),
            is_host_variable: self.is_host_variable,
            sandboxes: OnceLock::new(),
            settings,
        })
    }

    pub(crate) async fn parts(&self, run: &RunId) -> Result<Arc<RunParts>> {
        self.parts_in(self.store()?, run).await
    }

    pub(crate) async fn parts_in(&self, store: Arc<Store>, run: &RunId) -> Result<Arc<RunParts>> {
        let (
            inputs,
            Run {
                config_version,
                replans,
                ..
            },
        ) = store.read(|tx| Ok((tx.inputs(run)?, tx.run(run)?)))?;
        let (settings, project) = (self.settings_of(&inputs)?, self.layout.project.clone());
        let config = settings.config.clone();
        let rules = Arc::new(rules(&settings.definitions, inputs.plan)?);
        let (journal, workspaces) = (
            Journal::new(store, run, settings.clone()),
            self.workspaces(settings.clone()).await?,
        );
        let (repo, locks, backends) = (
            workspaces.repo.clone(),
            self.locks.clone(),
            self.backends.clone(),
        );
        let (verdicts, memory) = (self.verdicts(&journal), self.memory_writer(&journal));
        let max_repairs = config.orchestrator.worker.max_repairs;

        /// A part, with a clone of each thing that it names.
        macro_rules! part {
            ($kind:ident: $($field:ident)* $(; $last:ident = $value:expr)?) => {
                $kind { $($field: Clone::clone(&$field),)* $($last: $value)? }
            };
        }
        let executor: Arc<dyn Executor> =
            Arc::new(part!(LocalExecutor: journal backends; workspaces = workspaces));
        let prompts =
            Arc::new(part!(Prompts: journal rules settings; memory = self.memory.clone()));
        let checker = Arc::new(part!(Checker: journal repo executor));
        let examiner = Arc::new(part!(Examiner: journal rules repo checker));
        let gate = Arc::new(part!(
            Gate: journal rules repo project executor checker examiner max_repairs prompts verdicts
        ));
        let queue =
            Arc::new(part!(Queue: journal rules repo locks executor checker examiner verdicts));
        let preflight = Arc::new(
            part!(Preflight: journal rules repo settings prompts executor checker config_version),
        );
        Ok(Arc::new(RunParts {
            delivery: part!(Delivery: journal rules repo locks checker queue verdicts max_repairs),
            planner: part!(Planner: journal rules repo project prompts executor preflight memory),
            pipeline: part!(Pipeline: journal rules repo max_repairs prompts executor gate queue),
            journal,
            rules,
            config,
            made_at: (config_version, replans),
            repo,
            locks,
            executor,
            checker,
            gate,
            queue,
            preflight,
            memory,
        }))
    }
}

pub(crate) fn rules(config: &Config, plan: Plan) -> Result<Rules> {
    Rules::new(&config.orchestrator, plan).map_err(EngineError::Invalid)
}

fn load(project: &Path, source: &dyn ConfigSource, env: Arc<Env>) -> Result<Arc<Settings>> {
    let config = Arc::new(Config::load(project, source, &env)?);
    Ok(Settings::new(config.clone(), config, project, env))
}
