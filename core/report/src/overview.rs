//! Where a run stands, in a bounded number of lines: its work, its cost and what it needs.

use std::{collections::HashMap, path::PathBuf};

use cohort_config::Budget as Caps;
use cohort_model::{
    Entry, Event, Proof, Run, RunState, Spend, Status, Task, TaskId, TaskStatus, Tier, Worker,
};
use cohort_worker::StateName;

use crate::{
    Line, TaskReport, Tone, Waits, events, is_landing,
    line::{rest, section},
    next,
    standing::{is_working, landed_part, standing},
    text::{Elapsed, brief, caption, gist, hanging, joined, title},
};

/// How many tasks of one kind are listed. The first lines must stay on the screen.
pub const LISTED: usize = 8;
/// Up to this size, a run's pending and done tasks are listed too.
pub const SMALL_RUN: usize = 12;
/// A blocked task says little that the failed one has not.
const BLOCKED_LISTED: usize = 3;
const BAR_WIDTH: usize = 20;

/// The records that an overview shows. Lists that are left empty get no section.
#[derive(Debug)]
pub struct Overview {
    /// The run itself, with its caps.
    pub run: Run,
    /// Where it stands.
    pub status: Status,
    /// The cap that it has reached, if any.
    pub tier: Tier,
    /// Every held or blocked task, and the first of those that are failed, pending or done.
    pub tasks: Vec<Task>,
    /// The first tasks that are under way.
    pub active: Vec<Active>,
    /// The tasks that a new plan replaced.
    pub replaced: Vec<TaskReport>,
    /// What the supervisor of an interrupted run wrote.
    pub supervisor_log: Option<PathBuf>,
    /// When this was read.
    pub now: u64,
}

/// A task that is under way, with its worker, what that has cost, and the task's latest events.
pub type Active = (Task, Option<Worker>, Option<Spend>, Vec<Entry>);

impl Overview {
    /// The whole overview. Its commands name the run unless it `is_latest`.
    pub fn lines(&self, is_latest: bool) -> Vec<Line> {
        let (run, status, counts) = (&self.run, &self.status, self.status.counts);
        let (is_working, is_cancelled) =
            (is_working(run, status), run.state == RunState::Cancelled);
        let tone = match status.is_interrupted() {
            true => Tone::Warning,
            false if is_landing(status) => Tone::Plain,
            false => events::run_tone(&run.state),
        };
        let active = if is_working { "active" } else { "stopped" };
        let others: &[_] = match is_cancelled {
            true => &[(counts.total - counts.done, "not finished")],
            false => &[
                (counts.active, active),
                (counts.failed, "failed"),
                (counts.blocked, "blocked"),
                (counts.pending, "pending"),
            ],
        };
        let others = others.iter().filter(|(number, _)| *number > 0);
        let others = others.map(|(number, word)| format!("{number} {word}"));
        let done = format!("{} of {} done", counts.done, counts.total);
        let work = format!("on {}, not landed", status.integration_branch);
        let log = self.supervisor_log.as_ref();
        let fields = [
            ("Why", status.reason.clone()),
            ("Landed", landed_part(run, counts)),
            ("Log", log.map(|path| path.display().to_string())),
            ("Objective", run.objective.as_deref().map(gist)),
            (
                "Tasks",
                (counts.total > 0).then(|| joined([done].into_iter().chain(others))),
            ),
            ("Cost", Some(cost(&status.spend, &run.caps, self.tier))),
            ("Work", run.has_unlanded_work().then_some(work)),
        ];
        let field = |(name, text): (&str, Option<String>)| {
            Some(Line::plain(format!("  {name:9} {}", hanging(&text?, 12))))
        };
        let mut lines = vec![Line::new(tone, format!("{} {}", run.id, self.standing()))];
        lines.extend(fields.into_iter().filter_map(field));

        let under_way = self.active.iter().map(|(task, ..)| task);
        let waits = Waits::of(run, status, self.tasks.iter().chain(under_way));
        let having = |word| {
            let tasks = self.tasks.iter();
            Vec::from_iter(tasks.filter(|task| standing(run, status, task) == word))
        };
        let [held, failed, blocked] = ["held", "failed", "blocked"].map(having);
        let all_failed = if is_cancelled {
            failed.len()
        } else {
            counts.failed
        };
        lines.extend(listed("Held", &held, &waits, LISTED, held.len()));
        lines.extend(listed("Failed", &failed, &waits, LISTED, all_failed));
        lines.extend(listed(
            "Blocked",
            &blocked,
            &waits,
            BLOCKED_LISTED,
            blocked.len(),
        ));
        let heading = if is_working { "Active" } else { "Stopped" };
        lines.extend(section(heading, self.active_lines(is_working)));
        for (heading, word) in [
            ("Cancelled", "cancelled"),
            ("Pending", "pending"),
            ("Done", "done"),
            ("Dropped", "dropped"),
        ] {
            let tasks = having(word);
            lines.extend(listed(heading, &tasks, &waits, SMALL_RUN, tasks.len()));
        }
        let replaced = self.replaced.iter().take(LISTED).map(|task| {
            let (time, why) = (Elapsed(task.time.total()), task.reason.as_deref());
            let why = brief(why.unwrap_or_default());
            let text = format!("  {}  {time:#}  cost {}  {why}", task.id, task.cost);
            Line::new(events::task_tone(task.status), text)
        });
        lines.extend(section(
            "Replaced",
            replaced.chain(rest(self.replaced.len(), LISTED)),
        ));
        let id = if is_latest {
            ""
        } else {
            &format!(" {}", run.id)
        };
        let failed = failed.first().map(|task| &task.card.id);
        if !is_landing(status) {
            lines.extend(section(
                "Next",
                next::for_terminal(&next::steps(run, status), id, failed),
            ));
        }
        lines
    }

    /// The foot of a screen that has watched the run `since` then. `recent` are its latest events.
    pub fn live(&self, since: u64, recent: &[Entry]) -> Vec<Line> {
        let (counts, mut lines) = (self.status.counts, self.active_lines(true));
        let (done, total) = (counts.done, counts.total);
        let is_an_agents =
            |it: &Entry| matches!(it.event, Event::Turn { .. } | Event::ClientEvent { .. });
        let doing = match self.run.state {
            _ if !lines.is_empty() => None,
            RunState::Planning if recent.iter().any(is_an_agents) => Some("planning"),
            RunState::Planning | RunState::Preflight => Some("checking the agents and the base"),
            RunState::Running if done == total => Some("checking the whole"),
            RunState::Running => Some("scheduling"),
            RunState::Paused => Some("pausing"),
            RunState::AwaitingLandingApproval if self.run.approved_landing.is_some() => {
                Some("landing")
            }
            _ => None,
        };
        let action = events::last_action(recent);
        lines.extend(doing.map(|doing| Line::plain(format!("  {doing}  {action}"))));
        let filled = "█".repeat(done * BAR_WIDTH / total.max(1));
        let mut whole = format!("{filled:░<BAR_WIDTH$} {done}/{total} done");
        if counts.failed > 0 {
            whole += &format!(", {} failed", counts.failed);
        }
        let elapsed = Elapsed(self.now.saturating_sub(since));
        let cost = cost(&self.status.spend, &self.run.caps, self.tier);
        lines.push(Line::new(
            Tone::Heading,
            format!("{whole} · {elapsed:#} · cost {cost}"),
        ));
        lines
    }

    /// A line for each active task: its phase, its time in that, its cost and its last action.
    fn active_lines(&self, is_working: bool) -> Vec<Line> {
        let width = id_width(self.active.iter().map(|(task, ..)| task));
        let line = |(task, worker, spend, recent): &Active| {
            let (id, worker) = (&task.card.id, worker.as_ref());
            let (phase, action) = (
                if is_working {
                    worker.map_or("assigned", phase)
                } else {
                    "stopped"
                },
                events::last_action(recent),
            );
            let since = worker.map_or(task.updated_at, |worker| worker.updated_at);
            let time = Elapsed(self.now.saturating_sub(since));
            let cost = spend.map_or("-".to_owned(), |spend| spend.to_string());
            let text = format!("  {id:width$}  {phase:9} {time:>#6} {cost:>7}  {action}");
            Line::plain(text.trim_end())
        };
        let more = rest(self.status.counts.active, self.active.len());
        let more = more.filter(|_| !self.active.is_empty());
        self.active.iter().map(line).chain(more).collect()
    }

    fn standing(&self) -> String {
        let branch = self.run.landing_name();
        let text = match self.run.state {
            _ if self.status.is_interrupted() => "has work to do, and nothing is running it",
            _ if is_landing(&self.status) => &format!("is landing on {branch}"),
            RunState::Failed(_) if self.run.landed.is_some() => "has landed in part",
            RunState::Planning => "is being planned",
            RunState::Preflight => "is in preflight",
            RunState::Rejected(_) => "was rejected before any work",
            RunState::AwaitingPlanApproval => "waits for you to approve its plan",
            RunState::Held if self.run.question.is_some() => "waits for you to answer its planner",
            RunState::Held => "waits for you to look at a held task",
            RunState::AwaitingLandingApproval => {
                &format!("waits for you to approve landing on {branch}")
            }
            RunState::Finished => "has finished without landing",
            RunState::Landed => &format!("has landed on {branch}"),
            RunState::Failed(_) => "has failed",
            RunState::Cancelled => "was cancelled",
            RunState::Running | RunState::Paused | RunState::Parked(_) => {
                &format!("is {}", self.run.state.name())
            }
        };
        text.to_owned()
    }
}

/// A run in one line, for a list of runs. `time` is when it began.
pub fn listing(run: &Run, status: &Status, time: &str) -> Line {
    let (tasks, cost) = (
        format!("{}/{}", status.counts.done, status.counts.total),
        status.spend.to_string(),
    );
    let objective = run.objective.as_deref().map(caption).unwrap_or_default();
    let text = format!(
        "{}  {time}  {:25} {tasks:>7} {cost:>8}  {objective}",
        run.id, status.state
    );
    Line::new(events::run_tone(&run.state), text.trim_end())
}

/// What a run has cost, against the cap that applies to it.
pub(crate) fn cost(spend: &Spend, caps: &Caps, tier: Tier) -> String {
    if *spend == Spend::default() {
        return "none recorded".to_owned();
    }
    let (mut text, tokens) = (spend.to_string(), spend.limited_tokens());
    if spend.cost_usd().is_some() && (spend.billed_usd() > 0.0 || !spend.has_list_prices()) {
        text += &format!(" of ${:.2}", caps.hard_cap_usd);
    }
    if tokens > 0 {
        let kind = if spend.has_list_prices() {
            "unbilled"
        } else {
            "unpriced"
        };
        text += &format!(" ({tokens} of {} {kind} tokens)", caps.max_tokens);
    }
    text + match tier {
        Tier::Ok => "",
        Tier::Soft => ", past the soft cap",
        Tier::Hard => ", at the hard cap",
    }
}

fn listed(
    heading: &str,
    tasks: &[&Task],
    waits: &HashMap<TaskId, Waits>,
    most: usize,
    total: usize,
) -> Vec<Line> {
    let tasks = &tasks[..tasks.len().min(most)];
    let width = id_width(tasks.iter().copied());
    let lines = tasks.iter().flat_map(|task| {
        let (id, about) = (&task.card.id, caption(title(&task.card)));
        let (tone, about) = match heading {
            "Cancelled" => (Tone::Quiet, about),
            _ => (
                events::task_tone(task.status()),
                task.reason().map_or(about, brief),
            ),
        };
        let mut about = waits
            .get(id)
            .unwrap_or(&Waits::default())
            .after(Some(about));
        let proof = task
            .proof
            .filter(|it| task.status() == TaskStatus::Done && *it != Proof::Unknown);
        about.extend(proof.map(|proof| format!(" ({proof})")));
        let words = task
            .last_words()
            .map(|words| format!("  {:width$}  Its agent says: {}", "", brief(words)));
        let line = Line::new(tone, format!("  {id:width$}  {about}"));
        [line]
            .into_iter()
            .chain(words.map(|words| Line::new(Tone::Quiet, words)))
    });
    section(heading, lines.chain(rest(total, tasks.len())))
}

fn id_width<'a>(tasks: impl Iterator<Item = &'a Task>) -> usize {
    let widths = tasks.map(|task| task.card.id.as_str().len());
    widths.max().unwrap_or(0)
}

fn phase(worker: &Worker) -> &'static str {
    use StateName::*;
    match worker.state() {
        Created | WorktreeProvisioning | SessionStarting => "starting",
        // A worker stays ready only while every permit is taken.
        WorktreeReady => "waiting",
        Running if worker.attempt.turns > 0 => "repairing",
        Running => "working",
        Completed | Verifying => "checking",
        Verified if worker.attempt.is_queued() => "merging",
        Verified => "in review",
        VerificationFailed => "refused",
        Orphaned => "stopped",
        Merged => "merged",
        _ => "ended",
    }
}
