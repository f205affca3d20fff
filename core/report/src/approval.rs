//! What a person sees before they approve a plan, a held task or a landing.

use std::fmt::Display;

use cohort_model::{
    Budget, Card, Caveats, CommitId, Decision, Proof, Proposal, Run, TaskId, TestChange,
};
use cohort_review::{Finding, Review};

use crate::{
    Line, Tone,
    events::proof_tone,
    line::{rest, section},
    overview::cost,
    text::{caption, counted, gist, hanging, joined, middle, printable, title},
};

/// How many of a plan's tasks are shown. Its commands are all shown, however many.
const SHOWN_CARDS: usize = 100;
/// The most that is shown of one prompt, or of one agent's closing message.
const PROSE_BYTES: usize = 4_000;
/// The heading over agents' closing messages, which are claims and not evidence.
pub const AGENTS_SAY: &str = "What the agents say";
/// The heading over the files that tasks were given beyond their plan.
pub const GRANTED: &str = "Files granted beyond the plan";
const SENT_BACK: &str = "Sent back and not done, but their earlier work would land";
/// The most text under one heading of a question, which a host shows in a dialog.
const SECTION_BYTES: usize = 10_000;

/// The proposal in sections, for the terminal and the page. The first heading names the subject.
pub fn lines(run: &Run, decision: &Decision, proposal: &Proposal) -> Vec<Line> {
    let (subject, branch) = (&decision.subject, run.landing_name());
    let item = |text: String| Line::plain(format!("  {}", hanging(&text, 6)));
    let warning = |text| Line::new(Tone::Warning, item(text).text);
    match proposal {
        Proposal::Plan {
            plan,
            commands,
            default_reviewers,
            specialists,
        } => {
            let objective = run.objective.iter();
            let objective = objective.map(|it| item(format!("Objective: {}", gist(it))));
            let cards = plan.tasks.iter().take(SHOWN_CARDS).flat_map(|card| {
                let name = item(format!("{}: {}", card.id, caption(title(card))));
                let facts = facts(card, default_reviewers, ["any file", "nobody"]).join("; ");
                let facts = Line::new(Tone::Quiet, format!("      {}", hanging(&facts, 6)));
                let prompt = untold_prompt(card, 100).map(|prompt| {
                    let quoted = middle(prompt, PROSE_BYTES).replace('\n', "\n> ");
                    Line::plain(format!("      > {}", hanging(&quoted, 6)))
                });
                [name, facts].into_iter().chain(prompt)
            });
            let more = plan.tasks.len().saturating_sub(SHOWN_CARDS);
            let more = (more > 0).then(|| {
                let text = format!("  and {more} more, each in full in `cohort ui` and `cohort report --format html`");
                Line::new(Tone::Quiet, text)
            });
            let cards = objective.chain(cards).chain(more);
            let size = counted(plan.tasks.len(), "task");
            [
                section(&format!("Plan {subject}: {size} on {branch}"), cards),
                section("Agents", run.agents.iter().cloned().map(item)),
                section(
                    "Commands that it runs",
                    commands.iter().map(command).map(item),
                ),
                section("Specialists", specialists.iter().map(prose).map(item)),
                section("Notes", run.notes.iter().cloned().map(warning)),
            ]
            .concat()
        }
        Proposal::Task(task, None) => {
            let heading = format!("Task {} waits for your word", task.card.id);
            section(&heading, task.reason().map(str::to_owned).map(warning))
        }
        Proposal::Task(task, change) => {
            let evidence = change.iter().flat_map(|change| {
                let commit = item(format!("Commit: {}", change.commit.short()));
                [commit, warning(format!("Evidence: {change}"))]
            });
            let says = Some(task.summary.trim()).filter(|summary| !summary.is_empty());
            let says = says.map(|summary| item(format!("Its agent says: {summary}")));
            let heading = format!("The tests of task {} need a sign-off", task.card.id);
            section(&heading, evidence.chain(says))
        }
        Proposal::Landing {
            counts,
            spend,
            caveats,
            diffstat,
            test_changes,
            proofs,
        } => {
            let (done, total) = (counts.done, counted(counts.total, "task"));
            let heading = format!("Landing {subject:.8} on {branch}: {done} of {total}");
            let cost = cost(spend, &run.caps, Budget::new(spend, 0, &run.caps).tier);
            let stat = diffstat.lines().map(|line| line.trim_start().to_owned());
            let changes = test_changes.iter().map(test_change).map(warning);
            let stat = section(&heading, stat.chain([format!("Cost: {cost}")]).map(item));
            [
                stat,
                section(
                    "The branch has moved",
                    moved_branch(run, caveats).map(warning),
                ),
                section(
                    "Tests",
                    proof_lines(proofs)
                        .into_iter()
                        .map(|it| Line::new(it.tone, item(it.text).text)),
                ),
                section("Changes to the checks that judge the work", changes),
                section(
                    SENT_BACK,
                    caveats
                        .sent_back
                        .iter()
                        .map(ToString::to_string)
                        .map(warning),
                ),
                section(GRANTED, caveats.granted.iter().map(grant).map(warning)),
                section("Open findings", findings(caveats).map(warning)),
                section(AGENTS_SAY, caveats.last_words.iter().map(prose).map(item)),
            ]
            .concat()
        }
    }
}

/// The proposal as a question in plain text, for an MCP host to put to its user.
pub fn question(run: &Run, proposal: &Proposal) -> String {
    match proposal {
        Proposal::Plan {
            plan,
            commands,
            default_reviewers,
            specialists,
        } => {
            let cards = plan.tasks.iter().map(|card| {
                let name = format!("{}: {}", card.id, middle(title(card), 200));
                let facts = facts(card, default_reviewers, ["", ""]);
                let prompt =
                    untold_prompt(card, 200).map(|it| format!("asked: {}", middle(it, 400)));
                [vec![name], facts, Vec::from_iter(prompt)]
                    .concat()
                    .join("; ")
            });
            format!(
                "Approve this plan of {}?\n",
                counted(plan.tasks.len(), "task")
            ) + &block("Objective", &run.objective)
                + &block("Tasks", cards)
                + &block("Commands that it will run", commands.iter().map(command))
                + &block("Agents", &run.agents)
                + &block("Specialists", specialists.iter().map(prose))
                + &block("Notes", &run.notes)
        }
        Proposal::Task(task, None) => {
            let request = task.reason().map(|it| format!("{}: {it}", task.card.id));
            "Grant what this task's agent asks?\n".to_owned() + &block("Task", request)
        }
        Proposal::Task(task, change) => {
            let change = change.iter().map(|it| format!("{}: {it}", task.card.id));
            "Sign off what this task does to the tests? `cohort diff` shows the change.\n"
                .to_owned()
                + &block("Task", change)
        }
        Proposal::Landing {
            counts,
            spend,
            caveats,
            diffstat,
            test_changes,
            proofs,
        } => {
            let (done, total) = (counts.done, counted(counts.total, "task"));
            let changes = test_changes.iter().map(test_change);
            format!(
                "Land {done} of {total} on {}? Cost: {spend}.\n",
                run.landing_name()
            ) + &block("Changes", diffstat.lines().map(str::trim))
                + &block(
                    "Tests",
                    proof_lines(proofs).into_iter().map(|line| line.text),
                )
                + &block("Changes to the checks themselves", changes)
                + &block("The branch has moved", moved_branch(run, caveats))
                + &block(SENT_BACK, caveats.sent_back.iter().map(ToString::to_string))
                + &block(GRANTED, caveats.granted.iter().map(grant))
                + &block("Open findings", findings(caveats))
                + &block(AGENTS_SAY, caveats.last_words.iter().map(prose))
        }
    }
}

/// A command that a run would run, behind its label.
pub fn command((label, command): &(String, String)) -> String {
    format!("{}: {command}", gist(label))
}

/// A line for each task's proof, doubts first. Tasks of which nothing is known share one.
pub fn proof_lines(proofs: &[(TaskId, Proof)]) -> Vec<Line> {
    let (unknown, mut known): (Vec<_>, Vec<_>) = proofs
        .iter()
        .partition(|(_, proof)| *proof == Proof::Unknown);
    known.sort_by_key(|(_, proof)| proof_tone(*proof) != Tone::Warning);
    let lines = known
        .iter()
        .take(SHOWN_CARDS)
        .map(|(task, proof)| Line::new(proof_tone(*proof), format!("{task}: {proof}")));
    let shared = format!("{}: {}", counted(unknown.len(), "task"), Proof::Unknown);
    let shared = (!unknown.is_empty()).then(|| Line::new(Tone::Quiet, shared));
    lines
        .chain(rest(known.len(), SHOWN_CARDS))
        .chain(shared)
        .collect()
}

/// A change to the protected tests, behind its task.
pub fn test_change((task, change): &(TaskId, TestChange)) -> String {
    format!("{task}: {change}")
}

/// The files that a task was granted, behind its name.
pub fn grant((task, files): &(impl Display, impl AsRef<[String]>)) -> String {
    format!("{task}: {}", joined(files.as_ref()))
}

/// A specialist's prompt or an agent's closing message, behind its name.
pub fn prose((name, text): &(impl Display, String)) -> String {
    format!("{name}: {}", middle(text.trim(), PROSE_BYTES))
}

/// Each open finding, behind its task and its reviewer.
pub fn findings(caveats: &Caveats) -> impl Iterator<Item = String> {
    caveats.reviews.iter().flat_map(|(task, review)| {
        let findings = review.opinion.findings().iter();
        findings.map(move |it| finding(task, review, it))
    })
}

pub(crate) fn finding(task: &TaskId, review: &Review, finding: &Finding) -> String {
    format!("{task}, {}: {finding}", review.reviewer_id)
}

/// What it means for the landing that its branch has moved, if it has.
pub fn moved_branch(run: &Run, caveats: &Caveats) -> Option<String> {
    Some(moved(run.landing_name(), caveats.moved_to.as_ref()?))
}

pub(crate) fn moved(branch: &str, head: &CommitId) -> String {
    format!(
        "{branch} has moved to {} since the run began. The diff leaves those commits out. A landing merges with them, and must pass the checks",
        head.short()
    )
}

/// A card's prompt, unless its title shows all of it within `bytes`.
pub fn untold_prompt(card: &Card, bytes: usize) -> Option<&str> {
    let prompt = card.prompt.trim();
    let is_told = prompt == title(card).trim() && prompt.len() <= bytes && !prompt.contains('\n');
    (!is_told).then_some(prompt)
}

/// The reviewers that have to pass a card's work.
pub fn reviewers<'a>(card: &'a Card, default: &'a [String]) -> Vec<&'a str> {
    match &card.reviewers {
        Some(named) => named.iter().map(|id| id.as_str()).collect(),
        None => default.iter().map(String::as_str).collect(),
    }
}

/// What a card sets. The last argument stands in for no ownership, and for no reviewer.
fn facts(card: &Card, default_reviewers: &[String], [any, nobody]: [&str; 2]) -> Vec<String> {
    let facts = [
        ("after", joined(&card.depends_on), ""),
        ("owns", joined(&card.file_ownership), any),
        (
            "reviewed by",
            joined(reviewers(card, default_reviewers)),
            nobody,
        ),
        ("suites", joined(&card.check_suites), ""),
        ("specialist", joined(&card.agent_id), ""),
        ("backend", joined(&card.backend), ""),
        ("model", joined(&card.model), ""),
    ];
    let word = |(name, value, unset): &(&str, String, &str)| {
        let value = [value, *unset].into_iter().find(|it| !it.is_empty())?;
        Some(format!("{name} {value}"))
    };
    facts.iter().filter_map(word).collect()
}

/// Each item stays on one line, so that what an agent wrote cannot pass for a heading.
fn block(heading: &str, items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let (mut items, mut text) = (items.into_iter(), String::new());
    while text.len() < SECTION_BYTES
        && let Some(item) = items.next()
    {
        let line = printable(&middle(item.as_ref(), SECTION_BYTES));
        text += &format!("  {}\n", line.replace('\n', " ⏎ "));
    }
    match items.count() {
        0 if text.is_empty() => text,
        0 => format!("\n{heading}:\n{text}"),
        more => format!("\n{heading}:\n{text}  and {more} more, which `cohort approve` shows\n"),
    }
}
