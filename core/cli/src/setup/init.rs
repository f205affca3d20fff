//! `cohort init`.

use std::{collections::BTreeSet, path::Path};

use cohort_config::{Config, ConfigFile};
use cohort_engine::Engine;

use super::{
    SKILL,
    agents::Agent,
    files::Draft,
    hosts::{Host, Launch},
    templates,
};
use crate::{
    error::{Exit, Result},
    term,
};

#[derive(Debug, clap::Args)]
pub(crate) struct InitArgs {
    /// The MCP host to register the server with; repeat it for several
    #[arg(
        long = "host",
        value_name = "HOST",
        value_delimiter = ',',
        default_value = "claude"
    )]
    hosts: Vec<Host>,
}

/// Everything that `init` will write and say. Nothing is written until all of it is known.
struct Setup<'a> {
    project: &'a Path,
    config: &'a Config,
    files: Vec<Draft>,
    notes: Vec<String>,
}

pub(crate) fn init(engine: &Engine, args: InitArgs) -> Result {
    let config = engine.config();
    let mut setup = Setup {
        project: engine.project(),
        config: &config,
        files: Vec::new(),
        notes: Vec::new(),
    };
    let hosts = BTreeSet::from_iter(args.hosts);
    setup.add_config()?;
    setup.add_skills(&hosts)?;
    setup.add_server(&hosts)?;

    setup.files.retain(Draft::is_changed);
    for file in &setup.files {
        file.save()?;
        let verb = if file.is_new() { "created" } else { "updated" };
        term::out(format_args!("{verb} {}", file.name));
    }
    if setup.files.is_empty() {
        term::out("Already set up: nothing changed.");
    }
    term::out("");
    setup.notes.iter().for_each(term::out);
    term::out("`cohort doctor` proves the set-up without spending a token.");
    Ok(Exit::Done)
}

impl Setup<'_> {
    fn add_config(&mut self) -> Result<()> {
        for file in ConfigFile::ALL {
            let name = |extension| format!(".cohort/config/{}.{extension}", file.name());
            let has_short_name = self.project.join(name("yml")).exists();
            let name = name(if has_short_name { "yml" } else { "yaml" });
            let mut draft = Draft::read(self.project, &name)?
                .or_create(templates::config_file(file, self.config));
            if file == ConfigFile::Orchestrator {
                self.describe_checks(&name);
                self.pick_agent(&mut draft);
            }
            self.files.push(draft);
        }
        for (name, schema) in templates::schemas() {
            let name = format!(".cohort/schemas/{name}.schema.json");
            let mut draft = Draft::read(self.project, &name)?;
            draft.text = format!("{schema:#}\n");
            self.files.push(draft);
        }
        Ok(())
    }

    fn describe_checks(&mut self, file: &str) {
        let checks = self.config.orchestrator.checks.suites.values().flatten();
        let names = BTreeSet::from_iter(checks.map(|check| check.name.as_str()));
        self.notes.push(if names.is_empty() {
            format!(
                "No checks were found. Add one to {file}: Cohort lands only work that a check has \
                 judged."
            )
        } else {
            format!("Checks: {}.", Vec::from_iter(names).join(", "))
        });
    }

    /// Moves a project that has chosen nothing off OpenCode, if that is missing.
    fn pick_agent(&mut self, orchestrator: &mut Draft) {
        const CHOICES: [&str; 3] = [
            "orchestrator.worker.backend",
            "models.routing.default",
            "providers.opencode_binary_path",
        ];
        let has_chosen = self.config.explain().iter().any(|setting| {
            setting.origin != "default" && CHOICES.iter().any(|key| setting.key.starts_with(key))
        });
        let agents = Agent::all(self.config);
        let installed = agents.iter().find(|agent| agent.path().is_some());
        let default = &self.config.orchestrator.worker.backend;
        if has_chosen || installed.is_some_and(|agent| agent.backend == default) {
            return;
        }
        let Some(Agent { backend, .. }) = installed else {
            self.notes.push(
                "No coding agent is installed. Install one, then run `cohort init` again:"
                    .to_owned(),
            );
            let hint = |agent: &Agent| format!("  {}: {}", agent.backend, agent.install);
            return self.notes.extend(agents.iter().map(hint));
        };
        let file = &orchestrator.name;
        self.notes
            .push(match templates::with_backend(&orchestrator.text, backend) {
                Some(text) => {
                    orchestrator.text = text;
                    format!(
                        "OpenCode is not installed, so the work goes to {backend}, which is: see \
                         worker.backend in {file}."
                    )
                }
                None => format!(
                    "OpenCode is not installed, but {backend} is. To use it, set worker.backend to \
                     {backend} in {file}."
                ),
            });
    }

    fn add_skills(&mut self, hosts: &BTreeSet<Host>) -> Result<()> {
        for name in BTreeSet::from_iter(hosts.iter().map(|host| host.skill_path())) {
            let skill = Draft::read(self.project, name)?.or_create(SKILL);
            if skill.text.lines().ne(SKILL.lines()) {
                self.notes.push(format!(
                    "Kept your {name}. For the current skill, delete it and run `cohort init` \
                     again."
                ));
            }
            self.files.push(skill);
        }
        Ok(())
    }

    fn add_server(&mut self, hosts: &BTreeSet<Host>) -> Result<()> {
        let launch = Launch::new(self.config);
        for host in hosts {
            let file = host.register(self.project, &launch)?;
            if !file.is_changed() {
                continue;
            }
            if !launch.is_portable() && file.text.contains(&launch.program) {
                self.notes.push(format!(
                    "This cohort-mcp is not the one on PATH, so {} has its full path, which works \
                     on this machine only.",
                    file.name
                ));
            }
            self.notes.push(host.next_step().to_owned());
            self.files.push(file);
        }
        Ok(())
    }
}
