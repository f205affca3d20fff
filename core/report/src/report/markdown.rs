//! A report as markdown. Each section has a size limit, and together they fit a pull request's
//! description, which GitHub cuts at 65,536 characters.

use std::collections::HashMap;

use super::{ModelCost, Report, TaskReport, diagrams, escape::inline, labels::short};
use crate::approval::{AGENTS_SAY, GRANTED, finding, grant};
use crate::text::{Elapsed, brief, counted, list, middle};

const TASKS_BYTES: usize = 14_000;
const TEST_CHANGES_BYTES: usize = 8_000;
const LIST_BYTES: usize = 2_500;
const SENTENCE_BYTES: usize = 1_000;
const WORDS_BYTES: usize = 800;
const CELL_BYTES: usize = 200;

#[derive(Default)]
struct Document(Vec<String>);

impl Report {
    /// The report as markdown with mermaid diagrams, at most 65,536 bytes long.
    pub fn markdown(&self) -> String {
        let mut page = Document::default();
        self.write_opening(&mut page);
        self.write_evidence(&mut page);
        self.write_tasks(&mut page);
        self.write_cost(&mut page);
        self.write_time(&mut page);
        self.write_organisation(&mut page);
        page.0.join("\n\n") + "\n"
    }

    fn write_opening(&self, page: &mut Document) {
        page.add(format!("# {}", inline(self.title(), CELL_BYTES)));
        page.add(format!(
            "**{}.** {} of {} done in {}. Cost: {}.",
            inline(&self.headline(), CELL_BYTES),
            self.counts.done,
            counted(self.counts.total, "task"),
            Elapsed(self.summary.duration_ms),
            self.cost.total,
        ));
        for said in self.landed_part.iter().chain(&self.reason) {
            page.add(format!("> {}", inline(&brief(said), SENTENCE_BYTES)));
        }
        page.add(format!(
            "Run `{}`, from `{}` to `{}`.",
            self.summary.run_id,
            short(self.base.as_str()),
            short(self.tip.as_str()),
        ));
        let stopped = self.tasks.iter().filter_map(|task| {
            let (id, outlook) = (&task.id, task.outlook());
            let is_listed = task.status.is_on_board() && !outlook.is_empty();
            let words = task.last_words.iter();
            let words = words.map(|it| format!(" Its agent says: {}", middle(it, WORDS_BYTES)));
            is_listed.then(|| {
                (
                    task.reason.is_none(),
                    format!("{id} is {}: {outlook}", task.standing()) + &String::from_iter(words),
                )
            })
        });
        // What went wrong comes before what only waits, since the list may be cut.
        let mut stopped = Vec::from_iter(stopped);
        stopped.sort_by_key(|(only_waits, _)| *only_waits);
        page.list(
            "## Not done",
            stopped.into_iter().map(|(_, line)| line),
            LIST_BYTES,
        );
    }

    fn write_evidence(&self, page: &mut Document) {
        let assurances = self.assurances().into_iter();
        let marked =
            assurances.map(|(good, text)| format!("{} {text}", if good { '✓' } else { '⚠' }));
        let base = self
            .base_checks()
            .map(|run| format!("{}: {run}", run.occasion()));
        page.list("## Evidence", marked.chain(base), LIST_BYTES);
        let approvals = self.approvals.iter().map(ToString::to_string);
        page.list("### Approvals", approvals, LIST_BYTES);
        let changes = self
            .tasks
            .iter()
            .filter_map(|task| Some(format!("{}: {}", task.id, task.describe_test_change()?)));
        page.list(
            "### Changes to the protected tests",
            changes,
            TEST_CHANGES_BYTES,
        );
        let granted = self.granted().map(|it| grant(&it));
        page.list(&format!("### {GRANTED}"), granted, LIST_BYTES);
        let findings = self.tasks.iter().flat_map(|task| {
            let findings = task.open_findings();
            findings.map(|(review, it)| finding(&task.id, review, it))
        });
        page.list("### Open findings", findings, LIST_BYTES);
        let words = self.last_words();
        let words = words.map(|(id, said)| format!("{id}: {}", middle(said, WORDS_BYTES)));
        page.list(&format!("### {AGENTS_SAY}"), words, 2 * LIST_BYTES);
        page.list("### Notes", self.notes.iter().cloned(), LIST_BYTES);
    }

    fn write_tasks(&self, page: &mut Document) {
        if self.tasks.is_empty() {
            return;
        }
        page.add("## Tasks");
        page.add(diagrams::plan(self));
        let columns = [
            "Task", "Status", "Commit", "Attempts", "Checks", "Tests", "Verdicts", "Cost", "Time",
        ];
        page.table(&columns, self.tasks.iter().map(task_row), TASKS_BYTES);
        let replans = self.replans.iter().map(|replan| {
            let (old, new) = (list(&replan.affected_task_ids), list(&replan.new_task_ids));
            format!(
                "Replan {}, from [{old}] to [{new}]: {}",
                replan.iteration, replan.reason
            )
        });
        page.list("### Replans", replans, LIST_BYTES);
    }

    fn write_cost(&self, page: &mut Document) {
        let cost = &self.cost;
        page.add("## Cost");
        page.add(format!(
            "Spent: {}. Hard cap: \\${:.2}.",
            cost.total, cost.hard_cap_usd
        ));
        let rows = cost.by_model.iter().map(|used| {
            let [model, backend, role, tokens, cost] = used.cells();
            let [model, backend] = [model, backend].map(|name| inline(&name, CELL_BYTES));
            vec![model, backend, role, tokens, cost]
        });
        page.table(&ModelCost::COLUMNS, rows, LIST_BYTES);
    }

    fn write_time(&self, page: &mut Document) {
        let time = &self.time;
        if time.critical_path.is_empty() {
            return;
        }
        page.add("## Time");
        page.add(diagrams::time(&time.spent));
        let rows = time.spent.iter().map(|(phase, ms)| {
            let critical = Elapsed(time.on_critical_path.on(phase));
            vec![
                phase.to_string(),
                Elapsed(ms).to_string(),
                critical.to_string(),
            ]
        });
        page.table(
            &["Spent on", "In all", "On the critical path"],
            rows,
            LIST_BYTES,
        );
        let path = time.critical_path.iter().map(|id| format!("`{id}`"));
        page.add(format!("Critical path: {}.", list(path)));
    }

    fn write_organisation(&self, page: &mut Document) {
        let mut groups = HashMap::<_, Vec<_>>::new();
        for task in &self.tasks {
            groups.entry(task.domain.as_deref()).or_default().push(task);
        }
        let domains = self.domains.iter().map(|domain| {
            let tasks = groups.remove(&Some(&*domain.id)).unwrap_or_default();
            let about = domain.description.as_deref().unwrap_or_default();
            format!("{}: {}. {about}", domain.name, diagrams::progress(&tasks))
        });
        page.list("## Domains", domains, LIST_BYTES);
        if let Some(chart) = &self.org_chart {
            page.add("## Org chart");
            page.add(diagrams::org_chart(chart));
        }
    }
}

fn task_row(task: &TaskReport) -> Vec<String> {
    let lines = |lines: Vec<String>| {
        let escaped: Vec<_> = lines.iter().map(|line| inline(line, CELL_BYTES)).collect();
        escaped.join("<br>")
    };
    let checks = task
        .deciding_checks()
        .map(|run| format!("{}: {run}", run.occasion()));
    let verdicts = task
        .standing_reviews()
        .into_iter()
        .map(|review| task.describe(review));
    let if_started = |text: String| String::from_iter(task.timeline.first().map(|_| text));
    vec![
        match &task.title {
            title if title == task.id.as_str() => format!("`{title}`"),
            title => format!("`{}` {}", task.id, inline(title, CELL_BYTES)),
        },
        task.standing().to_owned(),
        task.commit
            .iter()
            .map(|commit| format!("`{}`", short(commit.as_str())))
            .collect(),
        task.charged_attempts().to_string(),
        lines(checks.collect()),
        task.proof.iter().map(ToString::to_string).collect(),
        lines(verdicts.collect()),
        if_started(task.cost.to_string()),
        if_started(Elapsed(task.time.total()).to_string()),
    ]
}

impl Document {
    fn add(&mut self, block: impl Into<String>) {
        self.0.push(block.into());
    }

    /// A heading over plain-text items, or nothing if there are none.
    fn list(&mut self, heading: &str, items: impl Iterator<Item = String>, bytes: usize) {
        let lines = items.map(|item| format!("- {}", inline(&item, SENTENCE_BYTES)));
        self.lines(format!("{heading}\n"), lines, bytes);
    }

    /// A table of cells that are already markdown, or nothing if there are no rows.
    fn table(&mut self, columns: &[&str], rows: impl Iterator<Item = Vec<String>>, bytes: usize) {
        let head = format!(
            "| {} |\n|{}",
            columns.join(" | "),
            "---|".repeat(columns.len())
        );
        self.lines(
            head,
            rows.map(|row| format!("| {} |", row.join(" | "))),
            bytes,
        );
    }

    fn lines(&mut self, mut block: String, lines: impl Iterator<Item = String>, bytes: usize) {
        let mut lines = lines.peekable();
        if lines.peek().is_none() {
            return;
        }
        while let Some(line) = lines.next_if(|line| block.len() + line.len() < bytes) {
            block += "\n";
            block += &line;
        }
        self.add(block);
        match lines.count() {
            0 => {}
            more => self.add(format!(
                "And {more} more: see `cohort report --format html`."
            )),
        }
    }
}
