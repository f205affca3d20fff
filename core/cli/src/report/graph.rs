//! The task graph as SVG: named boxes for a small plan, and a cell a task for a large one.

use std::collections::HashSet;

use cohort_report::TaskReport;
use maud::{Markup, html};

use super::{
    RenderContext, clip,
    layout::{BOX, CELL, Layout, Point},
    panel,
};

const MOST_BOXES: usize = 40;
const MOST_BOX_STAGES: usize = 10;
const MARGIN: i64 = 4;

pub(crate) fn graph(context: &RenderContext) -> Markup {
    let tasks = &context.report.tasks;
    let stages = Vec::from_iter(tasks.iter().map(|task| task.stage));
    let Some(&last_stage) = stages.iter().max() else {
        return html! {};
    };
    let edges = context.report.edges();
    let has_boxes = tasks.len() <= MOST_BOXES && last_stage < MOST_BOX_STAGES;
    let (size, layout) = match has_boxes {
        true => (BOX, Layout::boxes(&stages, &edges)),
        false => (CELL, Layout::cells(&stages)),
    };
    let is_chosen = |&(from, to): &(usize, usize)| {
        context.is_selected(&tasks[from]) || context.is_selected(&tasks[to])
    };
    let path = context.report.time.critical_path.windows(2);
    let critical: HashSet<_> = path.map(|pair| (&pair[0], &pair[1])).collect();
    let is_critical =
        |&(from, to): &(usize, usize)| critical.contains(&(&tasks[from].id, &tasks[to].id));
    // Edges share lanes, so those that stand out are drawn last.
    let mut lines = Vec::from_iter(edges.iter().zip(&layout.routes));
    lines.sort_by_key(|(edge, _)| (is_chosen(edge), is_critical(edge)));
    let chosen = edges.iter().filter(|edge| !has_boxes && is_chosen(edge));
    let linked: HashSet<_> = chosen.flat_map(|&(from, to)| [from, to]).collect();
    let listed: HashSet<_> = context.listed.iter().map(|task| &task.id).collect();
    let mut order = Vec::from_iter(0..tasks.len());
    order.sort_by_key(|&task| (stages[task], layout.corners[task].x, layout.corners[task].y));
    let far = layout.extent(size);
    let (width, height) = (far.x + 2 * MARGIN, far.y + 2 * MARGIN);
    panel(
        "graph",
        "Task graph",
        html! {
            p.legend.corner {
                @if !has_boxes { span { "A block for each stage, left to right" } }
                @if !linked.is_empty() { span { i.linked {} "just before or after the open task" } }
                span { i.outline {} "critical path" }
            }
            div.scroll {
                svg.graph.fitted[last_stage < 6 || !has_boxes] width=(width) height=(height)
                    viewBox=(format!("-{MARGIN} -{MARGIN} {width} {height}")) data-roving {
                    g { @for (edge, route) in lines {
                        path.edge.critical[is_critical(edge)].chosen[is_chosen(edge)]
                            d=(curve(route)) {}
                    } }
                    @for index in order {
                        @let task = &tasks[index];
                        @let is_left_out = context.is_filtered && !listed.contains(&task.id);
                        @let marks = [is_left_out, linked.contains(&index)];
                        (node(context, task, layout.corners[index], has_boxes, marks))
                    }
                }
            }
        },
    )
}

/// A bend in each gap between two columns, and a straight line through each column.
fn curve(route: &[[Point; 2]]) -> String {
    let bend = |(index, [from, to]): (usize, &[Point; 2])| {
        let (start, x) = (if index == 0 { 'M' } else { 'L' }, from.x.midpoint(to.x));
        format!(
            "{start}{} {}C{x} {} {x} {} {} {}",
            from.x, from.y, from.y, to.y, to.x, to.y
        )
    };
    route.iter().enumerate().map(bend).collect()
}

fn node(
    context: &RenderContext,
    task: &TaskReport,
    at: Point,
    is_box: bool,
    [is_left_out, is_linked]: [bool; 2],
) -> Markup {
    let (size, standing) = (if is_box { BOX } else { CELL }, task.standing());
    let doing = match (task.phase, &task.waits.waits_for) {
        (Some(phase), _) => phase.to_string(),
        (None, Some(what)) if standing == "pending" => clip(&format!("waits for {what}"), 28),
        _ => standing.to_owned(),
    };
    let cost = (!task.attempts.is_empty() && !task.cost.is_incomplete()).then_some(task.cost);
    html! {
        a.node.(standing).cell[!is_box].faded[is_left_out].linked[is_linked].critical[task.critical]
            id={ "node-" (task.id) } href=(context.href(&task.id))
            aria-current=[context.is_selected(task).then_some("true")]
            transform=(format!("translate({} {})", at.x, at.y)) {
            title { (task.id) ": " (task.title) " (" (standing) ") " (task.outlook()) }
            rect width=(size.x) height=(size.y) rx=(size.y / 6) {}
            @if is_box {
                text.sign x="19" y="30" { (task.sign()) }
                text.name x="36" y="21" { (clip(&task.title, 24)) }
                text.note x="36" y="38" {
                    (doing)
                    @if task.charged_attempts() > 1 { " · attempt " (task.attempts.len()) }
                    @if let Some(cost) = cost { " · " (cost) }
                }
            } @else {
                text.sign x="10" y="14" { (task.sign()) }
            }
        }
    }
}
