//! What a person sees before they approve something.

use cohort_engine::{Card, Decision, Engine, Gate, Page, Proposal, Result, Run, RunId, TaskStatus};
use cohort_worker::TaskId;

use super::{activity, count, gist, hanging, joined, rest, section, title};
use crate::term::{Line, Tone};

/// How many of a plan's tasks are shown. Its commands are all shown, however many.
const SHOWN_CARDS: usize = 100;

/// The subject of `decision`, with the evidence for it.
pub(crate) async fn subject(engine: &Engine, id: &RunId, decision: &Decision) -> Result<Vec<Line>> {
    let run = engine.run(Some(id))?;
    match (decision.gate, &decision.task_id) {
        (Gate::Plan, _) => Ok(plan(&run, &engine.proposal(id)?, &decision.subject)),
        (_, Some(task)) => held_task(engine, id, task),
        (_, None) => landing(engine, &run, &decision.subject).await,
    }
}

fn item(text: impl AsRef<str>) -> Line {
    Line::plain(format!("  {}", hanging(text.as_ref(), 6)))
}

fn plan(run: &Run, proposal: &Proposal, subject: &str) -> Vec<Line> {
    let cards = &proposal.plan.tasks;
    let shown = cards
        .iter()
        .take(SHOWN_CARDS)
        .flat_map(|one| card(one, &proposal.default_reviewers));
    let objective = run
        .objective
        .iter()
        .map(|objective| item(format!("Objective: {}", gist(objective))));
    let heading = format!(
        "Plan {subject}: {} on {}",
        count(cards.len(), "task"),
        run.base_branch.as_deref().unwrap_or("HEAD")
    );
    let commands = proposal
        .commands
        .iter()
        .map(|(label, command)| item(format!("{}: {command}", gist(label))));
    [
        section(
            &heading,
            objective.chain(shown).chain(rest(cards.len(), SHOWN_CARDS)),
        ),
        section("Agents", run.agents.iter().map(item)),
        section("Commands that it runs", commands),
        section(
            "Notes",
            run.notes.iter().map(|note| Line {
                tone: Tone::Warning,
                ..item(note)
            }),
        ),
    ]
    .concat()
}

fn card(card: &Card, default_reviewers: &[String]) -> [Line; 2] {
    let or = |list: String, none: &str| {
        if list.is_empty() {
            none.to_owned()
        } else {
            list
        }
    };
    let reviewers = card
        .reviewers
        .as_ref()
        .map_or_else(|| joined(default_reviewers), joined);
    let facts = [
        ("after", joined(&card.depends_on)),
        ("owns", or(joined(&card.file_ownership), "any file")),
        ("reviewed by", or(reviewers, "nobody")),
        ("suites", joined(&card.check_suites)),
        ("specialist", joined(&card.agent_id)),
        ("backend", joined(&card.backend)),
        ("model", joined(&card.model)),
    ];
    let facts = facts.iter().filter(|(_, value)| !value.is_empty());
    let facts: Vec<_> = facts
        .map(|(name, value)| format!("{name} {value}"))
        .collect();
    [
        item(format!("{}: {}", card.id, title(card))),
        Line::new(
            Tone::Quiet,
            format!("      {}", hanging(&facts.join("; "), 6)),
        ),
    ]
}

fn held_task(engine: &Engine, id: &RunId, task: &TaskId) -> Result<Vec<Line>> {
    let task = engine.task(id, task)?;
    let mut evidence = Vec::new();
    if let Some(change) = &task.judge_change {
        evidence.push(item(format!("Commit: {}", change.commit.short())));
        evidence.push(Line {
            tone: Tone::Warning,
            ..item(format!("Evidence: {change}"))
        });
    }
    if !task.summary.trim().is_empty() {
        evidence.push(item(format!("Its agent says: {}", task.summary)));
    }
    Ok(section(
        &format!("Task {} changes the checks that judge it", task.card.id),
        evidence,
    ))
}

async fn landing(engine: &Engine, run: &Run, subject: &str) -> Result<Vec<Line>> {
    let done = engine.tasks(&run.id, Some(TaskStatus::Done), Page::ALL)?;
    let total = engine.task_counts(&run.id)?.total;
    let branch = run.landing_name();
    let heading = format!(
        "Landing {subject:.8} on {branch}: {} of {}",
        done.len(),
        count(total, "task")
    );
    let stat = engine.diffstat(run).await?;
    let cost = item(format!("Cost: {}", activity::cost(engine, &run.id)?));
    let judges = done.iter().filter_map(|task| {
        let text = format!("{}: {}", task.card.id, task.judge_change.as_ref()?);
        Some(Line {
            tone: Tone::Warning,
            ..item(text)
        })
    });
    Ok([
        section(
            &heading,
            stat.lines()
                .map(|line| item(line.trim_start()))
                .chain([cost]),
        ),
        section("Changes to the checks that judge the work", judges),
    ]
    .concat())
}
