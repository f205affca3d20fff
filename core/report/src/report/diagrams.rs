//! Mermaid diagrams, which grow coarser as a plan grows so that they stay readable.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use cohort_model::{OrgChart, TaskStatus};

use super::{Report, TaskReport, TimeSpent, escape::label};
use crate::text::counted;

const MOST_NODES: usize = 30;
const MOST_EDGES: usize = 100;
const MOST_BANDS: usize = 8;
const LABEL_BYTES: usize = 60;
const COLOURS: [(&str, &str); 9] = [
    ("done", "#1a7f37"),
    ("running", "#0969da"),
    ("held", "#bf8700"),
    ("failed", "#cf222e"),
    ("blocked", "#8c959f"),
    ("replaced", "#8250df"),
    ("dropped", "#8250df"),
    ("stopped", "#9a6700"),
    ("cancelled", "#6e7781"),
];

/// The tasks and their dependencies: each task, or else each domain, or else bands of stages.
pub(super) fn plan(report: &Report) -> String {
    let edges = report.edges();
    if report.tasks.len() <= MOST_NODES && edges.len() <= MOST_EDGES {
        each_task(&report.tasks, &edges)
    } else {
        by_domain(report, &edges).unwrap_or_else(|| by_stage(&report.tasks))
    }
}

fn each_task(tasks: &[TaskReport], edges: &[(usize, usize)]) -> String {
    let mut lines = Vec::new();
    for (index, task) in tasks.iter().enumerate() {
        let (sign, title) = (task.sign(), label(&task.title, LABEL_BYTES));
        lines.push(format!(
            "n{index}[\"{sign} {title}\"]:::{}",
            task.standing()
        ));
    }
    for &(from, to) in edges {
        let is_critical = tasks[from].critical && tasks[to].critical;
        lines.push(format!(
            "n{from} {} n{to}",
            if is_critical { "==>" } else { "-->" }
        ));
    }
    for (class, colour) in COLOURS {
        if tasks.iter().any(|task| task.standing() == class) {
            lines.push(format!("classDef {class} stroke:{colour},stroke-width:2px"));
        }
    }
    block("flowchart LR", lines)
}

fn by_domain(report: &Report, edges: &[(usize, usize)]) -> Option<String> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for task in &report.tasks {
        groups.entry(task.domain.as_deref()).or_default().push(task);
    }
    let nodes: HashMap<_, _> = groups.keys().copied().zip(0_usize..).collect();
    let node = |task: usize| nodes[&report.tasks[task].domain.as_deref()];
    let links = edges.iter().map(|&(from, to)| (node(from), node(to)));
    let links: BTreeSet<_> = links.filter(|(from, to)| from != to).collect();
    if !(2..=MOST_NODES).contains(&groups.len()) || links.len() > MOST_EDGES {
        return None;
    }
    let groups = groups.iter().map(|(id, tasks)| {
        let domain = report.domains.iter().find(|it| Some(&*it.id) == *id);
        let name = domain.map(|it| &*it.name).or(*id).unwrap_or("No domain");
        group(nodes[id], &label(name, LABEL_BYTES), tasks)
    });
    let links = links.iter().map(|(from, to)| format!("n{from} --> n{to}"));
    Some(block("flowchart LR", groups.chain(links)))
}

fn by_stage(tasks: &[TaskReport]) -> String {
    let stages = tasks.iter().map(|task| task.stage + 1).max().unwrap_or(1);
    let width = stages.div_ceil(MOST_BANDS);
    let mut bands = vec![Vec::new(); stages.div_ceil(width)];
    for task in tasks {
        bands[task.stage / width].push(task);
    }
    let groups = bands.iter().enumerate().map(|(index, tasks)| {
        let name = match (index * width + 1, stages.min((index + 1) * width)) {
            (first, last) if first == last => format!("Stage {first}"),
            (first, last) => format!("Stages {first} to {last}"),
        };
        group(index, &name, tasks)
    });
    let links = (1..bands.len()).map(|to| format!("n{} --> n{to}", to - 1));
    block("flowchart LR", groups.chain(links))
}

fn group(node: usize, name: &str, tasks: &[&TaskReport]) -> String {
    format!("n{node}[\"{name}<br>{}\"]", progress(tasks))
}

/// `2 of 3 tasks done`, not counting those that were replaced or dropped.
pub(super) fn progress(tasks: &[&TaskReport]) -> String {
    let having = |status| tasks.iter().filter(|task| task.status == status).count();
    let all = counted(
        tasks.len() - having(TaskStatus::Replaced) - having(TaskStatus::Dropped),
        "task",
    );
    format!("{} of {all} done", having(TaskStatus::Done))
}

pub(super) fn time(spent: &TimeSpent) -> String {
    let slices = spent.iter();
    block(
        "pie",
        slices.map(|(phase, ms)| format!("\"{phase}\" : {:.3}", ms as f64 / 1000.0)),
    )
}

/// The roles from the top down, as far as they fit.
pub(super) fn org_chart(chart: &OrgChart) -> String {
    let (mut roles, mut lines, mut index) = (vec![&chart.root], Vec::new(), 0);
    while let Some(&role) = roles.get(index) {
        let shown = role.children.len().min(MOST_NODES - roles.len());
        let more = match role.children.len() - shown {
            0 => String::new(),
            hidden => format!("<br>and {hidden} more below"),
        };
        lines.push(format!(
            "n{index}[\"{} {more}\"]",
            label(&role.role, LABEL_BYTES)
        ));
        for child in &role.children[..shown] {
            lines.push(format!("n{index} --> n{}", roles.len()));
            roles.push(child);
        }
        index += 1;
    }
    block("flowchart TD", lines)
}

fn block(kind: &str, lines: impl IntoIterator<Item = String>) -> String {
    let body: String = lines
        .into_iter()
        .map(|line| format!("  {line}\n"))
        .collect();
    format!("```mermaid\n{kind}\n{body}```")
}
