//! What a person needs to see before they approve something.

use std::fmt::{self, Display};

use cohort_engine::{Card, Decision, Engine, Gate, Page, Run, Task, TaskStatus, printable};
use cohort_worker::TaskId;
use schemars::JsonSchema;
use serde::Serialize;

use super::inspect::DIFFSTAT_BYTES;
use crate::{
    bounds::{NOTE_BYTES, clip, first_fitting},
    error::Result,
};

const GRAPH_BYTES: usize = 14_000;
const COMMANDS_BYTES: usize = 10_000;
const LINES_BYTES: usize = 4_000;
const PROMPT_BYTES: usize = 200;
/// The items of a card's list that are named.
const LISTED: usize = 20;

/// At most one of these is present: the one for the gate that is closed.
#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Briefing {
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<PlanView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    held: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    landing: Option<LandingView>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct PlanView {
    #[serde(skip_serializing_if = "Option::is_none")]
    objective: Option<String>,
    task_count: usize,
    tasks: Vec<Node>,
    commands: Vec<String>,
    agents: Vec<String>,
    notes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Node {
    #[schemars(with = "String")]
    id: TaskId,
    /// Its title, or else part of its prompt.
    title: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    depends_on: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    file_ownership: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reviewers: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct LandingView {
    branch: String,
    tasks_done: usize,
    tasks_not_done: usize,
    diffstat: String,
    cost: String,
    judge_changes: Vec<String>,
}

impl Briefing {
    /// `offset` is the first task of a plan to show.
    pub(super) async fn of(
        engine: &Engine,
        run: &Run,
        decision: &Decision,
        offset: u32,
    ) -> Result<Self> {
        let mut briefing = Self::default();
        match (decision.gate, &decision.task_id) {
            (Gate::Plan, _) => briefing.plan = Some(PlanView::of(engine, run, offset)?),
            (Gate::Task, Some(task)) => briefing.held = judge_change(&engine.task(&run.id, task)?),
            _ => briefing.landing = Some(LandingView::of(engine, run).await?),
        }
        Ok(briefing)
    }

    /// How many tasks it shows, if it is of a plan.
    pub(super) fn planned_tasks(&self) -> Option<usize> {
        self.plan.as_ref().map(|plan| plan.tasks.len())
    }
}

impl PlanView {
    fn of(engine: &Engine, run: &Run, offset: u32) -> Result<Self> {
        let proposal = engine.proposal(&run.id)?;
        let cards = proposal.plan.tasks.iter().skip(offset as usize);
        let commands = proposal
            .commands
            .iter()
            .map(|(label, command)| format!("{label}: {command}"));
        Ok(Self {
            objective: run.objective.clone(),
            task_count: proposal.plan.tasks.len(),
            tasks: first_fitting(
                cards.map(|card| Node::of(card, &proposal.default_reviewers)),
                GRAPH_BYTES,
            ),
            commands: lines(commands.collect(), COMMANDS_BYTES),
            agents: lines(run.agents.clone(), LINES_BYTES),
            notes: lines(run.notes.clone(), LINES_BYTES),
        })
    }
}

impl Node {
    fn of(card: &Card, default_reviewers: &[String]) -> Self {
        Self {
            id: card.id.clone(),
            title: clip(card.title.as_ref().unwrap_or(&card.prompt), PROMPT_BYTES).into_owned(),
            depends_on: names(&card.depends_on),
            file_ownership: names(&card.file_ownership),
            reviewers: card
                .reviewers
                .as_deref()
                .map_or_else(|| names(default_reviewers), names),
        }
    }
}

impl LandingView {
    async fn of(engine: &Engine, run: &Run) -> Result<Self> {
        let done = engine.tasks(&run.id, Some(TaskStatus::Done), Page::ALL)?;
        Ok(Self {
            branch: run.landing_name().to_owned(),
            tasks_done: done.len(),
            tasks_not_done: engine
                .task_counts(&run.id)?
                .total
                .saturating_sub(done.len()),
            diffstat: clip(&engine.diffstat(run).await?, DIFFSTAT_BYTES).into_owned(),
            cost: engine.spend(&run.id)?.to_string(),
            judge_changes: lines(done.iter().filter_map(judge_change).collect(), LINES_BYTES),
        })
    }
}

fn judge_change(task: &Task) -> Option<String> {
    let change = task.judge_change.as_ref()?.to_string();
    Some(format!(
        "{}: {}",
        task.card.id,
        clip(&change, 2 * NOTE_BYTES)
    ))
}

fn names(all: &[impl Display]) -> Vec<String> {
    let shown = all.iter().take(LISTED).map(ToString::to_string);
    shown
        .chain((all.len() > LISTED).then(|| format!("and {} more", all.len() - LISTED)))
        .collect()
}

/// The lines that fit, and a last one that says if any did not.
fn lines(all: Vec<String>, bytes: usize) -> Vec<String> {
    let mut shown = first_fitting(all.iter().map(|line| clip(line, bytes).into_owned()), bytes);
    if shown.len() < all.len() {
        shown.push(format!(
            "and {} more, which `cohort approve` shows",
            all.len() - shown.len()
        ));
    }
    shown
}

/// The question for a person. What an agent wrote stays on its own line, so it cannot pass for a
/// heading.
impl Display for Briefing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(plan) = &self.plan {
            writeln!(out, "Approve this plan of {} tasks?", plan.task_count)?;
            section(out, "Objective", &plan.objective)?;
            let unseen = plan.task_count - plan.tasks.len();
            let rest = (unseen > 0).then(|| format!("and {unseen} more"));
            section(
                out,
                "Tasks",
                plan.tasks.iter().map(Node::to_string).chain(rest),
            )?;
            section(out, "Commands that it will run", &plan.commands)?;
            section(out, "Agents", &plan.agents)?;
            section(out, "Notes", &plan.notes)?;
        }
        if let Some(held) = &self.held {
            writeln!(
                out,
                "Accept a task that changes the checks that judge it? `cohort diff` shows the \
                 change."
            )?;
            section(out, "Task", [held])?;
        }
        if let Some(landing) = &self.landing {
            let total = landing.tasks_done + landing.tasks_not_done;
            writeln!(
                out,
                "Land {} of {total} tasks on {}? Cost: {}.",
                landing.tasks_done, landing.branch, landing.cost
            )?;
            section(out, "Changes", landing.diffstat.lines().map(str::trim))?;
            section(
                out,
                "Changes to the checks themselves",
                &landing.judge_changes,
            )?;
        }
        Ok(())
    }
}

impl Display for Node {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.id, self.title)?;
        let lists = [
            ("after", &self.depends_on),
            ("owns", &self.file_ownership),
            ("reviewed by", &self.reviewers),
        ];
        let mut lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        lists.try_for_each(|(label, names)| write!(out, "; {label} {}", names.join(", ")))
    }
}

fn section(
    out: &mut fmt::Formatter<'_>,
    heading: &str,
    items: impl IntoIterator<Item = impl AsRef<str>>,
) -> fmt::Result {
    for (index, item) in items.into_iter().enumerate() {
        if index == 0 {
            writeln!(out, "\n{heading}:")?;
        }
        let line = printable(item.as_ref()).replace('\n', " ⏎ ");
        writeln!(out, "  {line}")?;
    }
    Ok(())
}
