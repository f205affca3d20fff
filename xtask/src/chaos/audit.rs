//! What must hold after each kill, and once the run is over.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{scene::Scene, tally::Tally};

/// The price of one answer of the scripted model, in dollars.
const CALL_COST: f64 = (100.0 * 3.0 + 10.0 * 15.0) / 1e6;

/// Everything that Cohort has been seen to record, none of which it may take back.
#[derive(Default)]
pub(super) struct Audit {
    run: Option<String>,
    finished_turns: BTreeMap<String, u64>,
    cost: f64,
    /// The user's commits.
    pub(super) commits: BTreeSet<String>,
    /// Where the integration branch has stood.
    tips: BTreeSet<String>,
    turns_checked: usize,
}

impl Audit {
    pub(super) fn has_run(&self) -> bool {
        self.run.is_some()
    }

    pub(super) fn after_life(&mut self, scene: &Scene) -> Result<()> {
        scene.check_user_files()?;
        let begun = scene.project.shared_lines("begun");
        for turn in &begun[self.turns_checked..] {
            let (task, attempt) = task_and_attempt(turn)?;
            let is_new = self.finished_turns.get(task) < Some(&attempt);
            ensure!(
                is_new,
                "turn {attempt} of {task} was recorded, and ran again"
            );
        }
        self.turns_checked = begun.len();

        let ran = scene.project.cohort(&["status", "--json"]);
        if ran.code == 2 && !self.has_run() && begun.is_empty() {
            return Ok(());
        }
        ensure!(ran.code == 0, "cohort status failed: {}", ran.stderr);
        let status: Value = serde_json::from_str(&ran.stdout)?;
        let run = text(&status["runId"]);
        let is_same = self.run.get_or_insert_with(|| run.to_owned()) == run;
        ensure!(is_same, "a second run began");
        let cost = status["costUsd"].as_f64().unwrap_or_default();
        ensure!(cost > self.cost - 1e-9, "spend fell to {cost}");
        self.cost = cost;
        for task in status["tasks"].as_array().context("no tasks")? {
            let (id, now) = (text(&task["id"]), number(&task["attempts"]));
            let before = self.finished_turns.insert(id.to_owned(), now);
            ensure!(before <= Some(now), "a finished turn of {id} was forgotten");
        }
        let tips = scene.git("for-each-ref --format=%(objectname) refs/heads/cohort")?;
        self.tips.extend(tips.lines().map(str::to_owned));
        let landed = landed_tasks(scene)?;
        let is_whole = landed.is_empty() || landed == sorted(scene.tasks.clone());
        ensure!(is_whole, "the user's branch has the commits of {landed:?}");
        Ok(())
    }

    pub(super) fn at_end(&self, scene: &Scene, tally: &mut Tally) -> Result<()> {
        ensure!(!landed_tasks(scene)?.is_empty(), "nothing landed");
        let history = scene.git("rev-list main")?;
        for commit in &self.commits {
            ensure!(history.contains(commit), "commit {commit} was lost");
        }
        // Only taking up the user's commits carries the work onto another base.
        let kept = match self.commits.is_empty() {
            true => history,
            false => scene.git("rev-list main --glob=refs/cohort/tips/*")?,
        };
        for tip in &self.tips {
            ensure!(kept.contains(tip), "commit {tip} was lost");
        }
        check_files(scene)?;
        self.check_journal(scene, tally)?;
        self.check_model(scene, tally)?;
        if scene.model.is_none() {
            count_repeats(scene, tally)?;
        }

        let gc = scene.project.cohort(&["gc"]);
        ensure!(gc.code == 0, "cohort gc failed: {}", gc.stderr);
        let pins = scene.git("for-each-ref refs/cohort/pins")?;
        ensure!(pins.is_empty(), "workspaces are still taken: {}", gc.stdout);
        scene.git("fsck --strict --no-dangling").map(drop)
    }

    /// Each task took the attempts that it takes without kills, and no verdict was asked for twice.
    fn check_journal(&self, scene: &Scene, tally: &mut Tally) -> Result<()> {
        let (mut conflicts, mut verdicts) = (Vec::new(), BTreeSet::new());
        let mut attempts = BTreeMap::new();
        for line in scene.project.cohort(&["logs", "--json"]).stdout.lines() {
            let event: Value = serde_json::from_str(line)?;
            let task = text(&event["taskId"]).to_owned();
            match (text(&event["type"]), text(&event["role"])) {
                ("merge", _) if event["conflictFiles"].is_array() => conflicts.push(task),
                ("turn", "reviewer") => {
                    let attempt = number(&event["attempt"]);
                    let is_new = !verdicts.contains(&(task.clone(), attempt));
                    ensure!(is_new, "a verdict on {task} was asked for twice");
                    attempts.insert(task, attempt);
                }
                ("review", _) => {
                    let attempt = *attempts.get(&task).context("a verdict from nowhere")?;
                    verdicts.insert((task, attempt));
                }
                _ => {}
            }
        }
        ensure!(conflicts.len() <= 1, "too many conflicts: {conflicts:?}");
        for task in &scene.tasks {
            let needs_repair = match task.split('-').next() {
                Some("plain") => false,
                Some("conflict") => conflicts.contains(task),
                _ => true,
            };
            let attempts = self.finished_turns.get(task).copied().unwrap_or_default();
            let is_as_planned = attempts == 1 + u64::from(needs_repair);
            ensure!(is_as_planned, "{task} took {attempts} attempts");
            tally.add("repairs", usize::from(needs_repair));
        }
        tally.add("conflicts", conflicts.len());
        tally.add("verdicts", verdicts.len());
        Ok(())
    }

    /// Each worker kept one session, and no model call was charged twice.
    fn check_model(&self, scene: &Scene, tally: &mut Tally) -> Result<()> {
        let Some(model) = &scene.model else {
            return Ok(());
        };
        let calls = model.requests();
        for task in &scene.tasks {
            let own = calls.iter().filter(|call| {
                call.mentions(&format!("Work on {task}."))
                    && !call.mentions("Review the change below")
            });
            let sessions = BTreeSet::from_iter(own.map(|call| &call.session));
            ensure!(sessions.len() == 1, "{task} had the sessions {sessions:?}");
        }
        let answered = calls.len() - tally.kills_at("model call");
        let charged = (self.cost / CALL_COST).round() as usize;
        let is_sound = (1..=answered).contains(&charged);
        ensure!(is_sound, "{charged} of {answered} model calls were charged");
        tally.add("model calls answered", answered);
        tally.add("model calls missing from the ledger", answered - charged);
        Ok(())
    }
}

/// A kill between an agent's last step and Cohort's record of it has the turn taken up again.
fn count_repeats(scene: &Scene, tally: &mut Tally) -> Result<()> {
    let ended = scene.project.shared_lines("ended");
    let turns = ended.iter().map(|turn| task_and_attempt(turn));
    let distinct = turns.collect::<Result<BTreeSet<_>>>()?.len();
    tally.add("turns of shell agents", distinct);
    tally.add(
        "turns repeated after the script's last step",
        ended.len() - distinct,
    );
    Ok(())
}

/// Every line that an agent wrote has landed, and the checkout is as the user left it.
fn check_files(scene: &Scene) -> Result<()> {
    let has_line = |file: &str, line: &str| {
        let content = scene.project.read(file).unwrap_or_default();
        ensure!(content.lines().any(|it| it == line), "{file} lost {line:?}");
        Ok(())
    };
    for turn in scene.project.shared_lines("written") {
        let (task, _) = task_and_attempt(&turn)?;
        has_line(&format!("work/{task}.txt"), &turn)?;
        if task.starts_with("conflict") {
            has_line("common.txt", task)?;
        }
    }
    let status = scene.git("status --porcelain")?;
    let is_as_left = status == " M edited.txt\nA  staged.txt\n?? untracked.txt";
    ensure!(is_as_left, "the checkout has changed:\n{status}");
    Ok(())
}

/// The task of each commit on the user's branch.
fn landed_tasks(scene: &Scene) -> Result<Vec<String>> {
    let log = scene.git("log --format=%(trailers:key=Cohort-Task,valueonly) main")?;
    Ok(sorted(log.split_whitespace().map(str::to_owned).collect()))
}

fn sorted(mut tasks: Vec<String>) -> Vec<String> {
    tasks.sort();
    tasks
}

/// Reads a line of the agent's own logs.
fn task_and_attempt(turn: &str) -> Result<(&str, u64)> {
    let mut words = turn.split(' ');
    let (task, attempt) = words.next().zip(words.next()).context("a short line")?;
    Ok((task, attempt.parse()?))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}
