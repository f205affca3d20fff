//! What waits for approval, as the fields of a reply.

use cohort_engine::{Card, Proposal, Run};
use cohort_report::{
    approval,
    text::{middle, title},
};
use cohort_worker::TaskId;
use schemars::JsonSchema;
use serde::Serialize;

use super::inspect::DIFFSTAT_BYTES;
use crate::bounds::{NOTE_BYTES, first_fitting};

const GRAPH_BYTES: usize = 14_000;
const COMMANDS_BYTES: usize = 10_000;
const LINES_BYTES: usize = 4_000;
const TITLE_BYTES: usize = 200;
const PROMPT_BYTES: usize = 1_000;
/// The items of a card's list that are named.
const LISTED: usize = 20;

/// At most one of these is present: the one that waits.
#[derive(Default, Serialize, JsonSchema)]
pub(super) struct ProposalView {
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    specialists: Vec<String>,
    notes: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Node {
    #[schemars(with = "String")]
    id: TaskId,
    /// Its title, or else part of its prompt.
    title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt: Option<String>,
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
    /// Whether each task's tests notice its change.
    tests: Vec<String>,
    #[serde(rename = "judgeChanges")]
    test_changes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    branch_moved: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    granted_files: Vec<String>,
    /// Tasks that are not done, and whose earlier work would land.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sent_back: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    open_findings: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    agents_say: Vec<String>,
}

impl ProposalView {
    /// `offset` is the first task of a plan to show.
    pub(super) fn new(run: &Run, proposal: Proposal, offset: u32) -> Self {
        let (mut view, change) = (Self::default(), |it: &_| {
            middle(&approval::test_change(it), 2 * NOTE_BYTES)
        });
        match proposal {
            Proposal::Plan {
                plan,
                commands,
                default_reviewers,
                specialists,
            } => {
                let node = |card: &Card| Node {
                    id: card.id.clone(),
                    title: middle(title(card), TITLE_BYTES),
                    prompt: approval::untold_prompt(card, TITLE_BYTES)
                        .map(|it| middle(it, PROMPT_BYTES)),
                    depends_on: names(&card.depends_on),
                    file_ownership: names(&card.file_ownership),
                    reviewers: names(&approval::reviewers(card, &default_reviewers)),
                };
                let nodes = plan.tasks.iter().skip(offset as usize).map(node);
                view.plan = Some(PlanView {
                    objective: run.objective.clone(),
                    task_count: plan.tasks.len(),
                    tasks: first_fitting(nodes, GRAPH_BYTES),
                    commands: lines(
                        commands.iter().map(approval::command).collect(),
                        COMMANDS_BYTES,
                    ),
                    agents: lines(run.agents.clone(), LINES_BYTES),
                    specialists: notes(specialists.iter().map(approval::prose)),
                    notes: lines(run.notes.clone(), LINES_BYTES),
                });
            }
            Proposal::Task(task, None) => {
                view.held = task
                    .reason()
                    .map(|it| middle(&format!("{}: {it}", task.card.id), 2 * NOTE_BYTES))
            }
            Proposal::Task(task, tests) => view.held = tests.map(|it| change(&(task.card.id, it))),
            Proposal::Landing {
                counts,
                spend,
                caveats,
                diffstat,
                test_changes,
                proofs,
            } => {
                view.landing = Some(LandingView {
                    branch: run.landing_name().to_owned(),
                    branch_moved: approval::moved_branch(run, &caveats),
                    sent_back: names(&caveats.sent_back),
                    granted_files: notes(caveats.granted.iter().map(approval::grant)),
                    open_findings: notes(approval::findings(&caveats)),
                    agents_say: notes(caveats.last_words.iter().map(approval::prose)),
                    tasks_done: counts.done,
                    tasks_not_done: counts.total - counts.done,
                    diffstat: middle(&diffstat, DIFFSTAT_BYTES),
                    cost: spend.to_string(),
                    tests: lines(
                        approval::proof_lines(&proofs)
                            .into_iter()
                            .map(|it| it.text)
                            .collect(),
                        LINES_BYTES,
                    ),
                    test_changes: lines(test_changes.iter().map(change).collect(), LINES_BYTES),
                });
            }
        }
        view
    }

    /// How many of a plan's tasks it shows, and how many there are.
    pub(super) fn planned_tasks(&self) -> Option<(usize, usize)> {
        let plan = self.plan.as_ref()?;
        Some((plan.tasks.len(), plan.task_count))
    }
}

fn names(all: &[impl ToString]) -> Vec<String> {
    let shown = all.iter().take(LISTED).map(ToString::to_string);
    shown
        .chain((all.len() > LISTED).then(|| format!("and {} more", all.len() - LISTED)))
        .collect()
}

/// [`lines`], each short enough to leave room for others.
fn notes(all: impl Iterator<Item = String>) -> Vec<String> {
    lines(all.map(|it| middle(&it, NOTE_BYTES)).collect(), LINES_BYTES)
}

/// The lines that fit, and a last one that says if any did not.
fn lines(all: Vec<String>, bytes: usize) -> Vec<String> {
    let mut shown = first_fitting(all.iter().map(|line| middle(line, bytes)), bytes);
    if shown.len() < all.len() {
        shown.push(format!(
            "and {} more, which `cohort approve` shows",
            all.len() - shown.len()
        ));
    }
    shown
}
