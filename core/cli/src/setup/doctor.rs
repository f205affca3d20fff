//! `cohort doctor` and `cohort login`. Nothing here spends a token.

use std::{collections::BTreeSet, env, ffi::OsStr, fmt::Display, process::Stdio, time::Duration};

use clap::ValueEnum;
use cohort_config::Job;
use cohort_engine::{Engine, EngineError};
use cohort_git::{GitError, Repo};
use cohort_process::Enforcement;
use cohort_report::text::Elapsed;
use tokio::{
    process::Command,
    time::{Instant, timeout},
};

use super::{
    agents::Agent,
    hosts::{CREDENTIALS, Host, Launch},
};
use crate::{
    error::{CliError, Exit, Result},
    term,
};

const VERSION_TIMEOUT: Duration = Duration::from_secs(60);
const HEARTBEAT: Duration = Duration::from_secs(30);
const ORCHESTRATOR: &str = ".cohort/config/orchestrator.yaml";

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Fine,
    /// Missing, and not known to be needed.
    Absent,
    Warning,
    Failure,
}

/// Prints each finding as it comes, since the checks may take minutes.
struct Doctor<'a> {
    engine: &'a Engine,
    failures: u32,
}

pub(crate) async fn doctor(engine: &Engine) -> Result {
    let mut doctor = Doctor {
        engine,
        failures: 0,
    };
    let has_repository = doctor.git().await;
    let has_state = doctor.state();
    let confinement = doctor.confinement();
    doctor.programs().await;
    doctor.keys();
    doctor.hosts();
    if has_repository && has_state {
        doctor.models().await;
        engine.shutdown().await;
        doctor.checks(&confinement).await;
    }
    term::out(match doctor.failures {
        0 => "\nReady.".to_owned(),
        1 => "\n1 problem to fix.".to_owned(),
        many => format!("\n{many} problems to fix."),
    });
    Ok(if doctor.failures == 0 {
        Exit::Done
    } else {
        Exit::Failed
    })
}

/// The doctor's findings, then how to log in to each agent.
pub(crate) async fn login(engine: &Engine) -> Result {
    let exit = doctor(engine).await?;
    term::out("\nCohort stores no credentials. Each agent uses its own login:");
    for agent in Agent::all(&engine.config()) {
        term::out(format_args!("  {:<9} {}", agent.backend, agent.login));
    }
    Ok(exit)
}

impl Doctor<'_> {
    fn report(&mut self, level: Level, subject: &str, finding: impl Display) {
        self.failures += u32::from(level == Level::Failure);
        let mark = match level {
            Level::Fine => "ok",
            Level::Absent => "-",
            Level::Warning => "warn",
            Level::Failure => "FAIL",
        };
        let finding = self.engine.hide_keys(&finding.to_string());
        let finding = finding.trim_end().replace('\n', "\n       ");
        term::out(format_args!("{mark:<4} {subject}: {finding}"));
    }

    async fn git(&mut self) -> bool {
        let found = async {
            let variables = env::vars_os()
                .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
            let repo = Repo::discover(self.engine.project(), variables.collect()).await?;
            repo.head().await?;
            Ok::<_, GitError>(version("git").await.unwrap_or_default())
        };
        let found = found.await;
        match &found {
            Ok(version) => self.report(Level::Fine, "git", version),
            Err(error) => self.report(Level::Failure, "git", error),
        }
        found.is_ok()
    }

    fn state(&mut self) -> bool {
        let Err(error) = self.engine.check_state() else {
            return true;
        };
        self.report(Level::Failure, "state", CliError::from(error));
        false
    }

    fn confinement(&mut self) -> String {
        let enforcement = cohort_process::enforcement();
        let level = match enforcement {
            Enforcement::Namespaces | Enforcement::Landlock => Level::Fine,
            Enforcement::None => Level::Warning,
        };
        self.report(level, "confinement", enforcement);
        enforcement.to_string()
    }

    async fn programs(&mut self) {
        let agents = Agent::all(&self.engine.config());
        let ask = |agent: &Agent| agent.path().map(|path| tokio::spawn(version(path)));
        let versions = Vec::from_iter(agents.iter().map(ask));
        for (agent, version) in agents.iter().zip(versions) {
            let (level, finding) = match version {
                None => (Level::Absent, format!("not installed. {}", agent.install)),
                Some(version) => match version.await.ok().flatten() {
                    Some(version) if agent.is_too_old(&version) => (
                        Level::Warning,
                        format!(
                            "{version} is older than {}, the oldest that Cohort supports. {}",
                            agent.oldest_version, agent.install
                        ),
                    ),
                    Some(version) => (Level::Fine, version),
                    None => (
                        Level::Warning,
                        format!("`--version` failed. {}", agent.install),
                    ),
                },
            };
            self.report(level, &format!("agent {}", agent.backend), finding);
        }
    }

    fn keys(&mut self) {
        let is_set = |name: &str| env::var_os(name).is_some_and(|value| !value.is_empty());
        let config = self.engine.config();
        let providers = config.providers.providers.values();
        let configured = BTreeSet::from_iter(providers.map(|it| it.api_key_env.as_str()));
        let others = CREDENTIALS.into_iter().filter(|name| is_set(name));
        for name in &configured | &others.collect() {
            if is_set(name) {
                self.report(Level::Fine, &format!("key {name}"), "set");
            } else {
                self.report(Level::Absent, &format!("key {name}"), "not set");
            }
        }
    }

    /// Looks at the hosts in which the project has registered the server.
    fn hosts(&mut self) {
        let launch = Launch::new(&self.engine.config());
        for host in Host::value_variants() {
            let (level, finding) = match host.register(self.engine.project(), &launch) {
                Err(error) => (Level::Warning, error.to_string()),
                Ok(file) if !host.is_registered_in(file.stored()) => continue,
                Ok(file) if !file.is_changed() => {
                    (Level::Fine, format!("registered in {}", file.name))
                }
                Ok(file) => (
                    Level::Warning,
                    format!(
                        "the entry in {} is out of date. Run `cohort init --host {}`",
                        file.name,
                        host.name()
                    ),
                ),
            };
            self.report(level, &format!("host {}", host.name()), finding);
        }
    }

    /// Starts the agent of the workers, and of each job that has a route of its own.
    async fn models(&mut self) {
        let config = self.engine.config();
        let default_route = config.route(Job::Task(None), None, None, false);
        let mut jobs = vec![("workers".to_owned(), Job::Task(None))];
        let mut reviewers = BTreeSet::from_iter(
            config
                .orchestrator
                .review
                .default
                .iter()
                .map(String::as_str),
        );
        for key in config.models.routing.keys() {
            match (key.as_str(), key.strip_prefix("reviewer.")) {
                (_, Some(id)) => drop(reviewers.insert(id)),
                ("default" | "reviewer", _) => {}
                ("planner", _) => jobs.push(("the planner".to_owned(), Job::Planner)),
                (kind, _) => jobs.push((format!("{kind} tasks"), Job::Task(Some(kind)))),
            }
        }
        jobs.extend(
            reviewers
                .into_iter()
                .map(|id| (format!("the {id} reviewer"), Job::Reviewer(id))),
        );
        let mut has_default_failed = false;
        for (who, job) in jobs {
            let is_default = config.route(job, None, None, false) == default_route;
            if is_default && has_default_failed {
                continue;
            }
            let subject = format!("model for {who}");
            match self.engine.resolve_agent(job).await {
                Ok(agent) => {
                    let model = agent.model.as_deref().unwrap_or("its own choice");
                    self.report(
                        Level::Fine,
                        &subject,
                        format_args!("{model}, on {}{}", agent.backend_name, agent.payment()),
                    );
                }
                Err(error) => {
                    has_default_failed |= job == Job::Task(None);
                    self.report(Level::Failure, &subject, CliError::from(error));
                }
            }
        }
    }

    async fn checks(&mut self, already_said: &str) {
        let rehearsal = match announced(self.engine.rehearse()).await {
            Ok(rehearsal) => rehearsal,
            Err(EngineError::Setup(output)) => {
                let finding = format!(
                    "worktree.setup fails in a fresh workspace. Correct it in {ORCHESTRATOR}. Its \
                     output ends:\n{output}"
                );
                return self.report(Level::Failure, "set-up", finding);
            }
            Err(error) => return self.report(Level::Failure, "workspace", CliError::from(error)),
        };
        if self.engine.config().orchestrator.worktree.setup.is_some() {
            self.report(Level::Fine, "set-up", "works in a fresh workspace");
        }
        if rehearsal.checks.checks.is_empty() {
            let finding = format!(
                "none, so each plan must bring its own. Add one under checks.suites.full in \
                 {ORCHESTRATOR}"
            );
            self.report(Level::Warning, "checks", finding);
        }
        for check in &rehearsal.checks.checks {
            let (level, finding) = match (check.passed, check.flaky, check.timed_out) {
                (true, false, _) => (Level::Fine, "passes in a fresh workspace".to_owned()),
                (true, true, _) => (
                    Level::Warning,
                    "flaky: it passed only on a retry".to_owned(),
                ),
                (false, _, true) => (
                    Level::Failure,
                    format!("timed out. Raise its timeoutMs in {ORCHESTRATOR}"),
                ),
                (false, _, false) => (
                    Level::Failure,
                    format!(
                        "fails on the last commit, in a fresh workspace. Commit a fix; or, if it \
                         needs ignored files, set worktree.copy or worktree.setup in \
                         {ORCHESTRATOR}.\n{}",
                        check.output_excerpt
                    ),
                ),
            };
            self.report(level, &format!("check {}", check.name), finding);
        }
        for note in rehearsal
            .notes
            .iter()
            .filter(|note| !note.ends_with(already_said))
        {
            self.report(Level::Warning, "note", note);
        }
    }
}

/// Says on stderr that the checks run, and again while they last.
async fn announced<T>(checks: impl Future<Output = T>) -> T {
    term::err("     Running the set-up and the checks in a fresh workspace");
    let (mut checks, start) = (std::pin::pin!(checks), Instant::now());
    loop {
        if let Ok(outcome) = timeout(HEARTBEAT, &mut checks).await {
            return outcome;
        }
        let elapsed = Elapsed(start.elapsed().as_millis() as u64);
        term::err(format_args!("     Still running, after {elapsed}"));
    }
}

/// The first number that `program --version` prints.
async fn version(program: impl AsRef<OsStr>) -> Option<String> {
    let mut command = Command::new(program);
    command
        .arg("--version")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = timeout(VERSION_TIMEOUT, command.output())
        .await
        .ok()?
        .ok()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let is_number = |word: &&str| {
        word.trim_start_matches('v')
            .starts_with(|c: char| c.is_ascii_digit())
    };
    let number = text.split_whitespace().find(is_number)?;
    output.status.success().then(|| number.to_owned())
}
