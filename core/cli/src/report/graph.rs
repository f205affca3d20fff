//! The task graph as SVG: named boxes for a small plan, and a cell a task for a large one.

use std::collections::HashSet;

use cohort_report::TaskReport;
use maud::{Markup, html};

use super::{RenderContext, clip, panel};

const MOST_BOXES: usize = 40;
const MOST_BOX_STAGES: usize = 10;
const BOX: Size = Size::new(216, 50);
const BOX_PITCH: Size = Size::new(264, 62);
const CELL: Size = Size::new(20, 20);
const CELL_PITCH: usize = 24;
const CELLS_ACROSS: usize = 48;
const CELLS_DOWN: usize = 10;
const MARGIN: usize = 4;

#[derive(Clone, Copy)]
struct Size {
    width: usize,
    height: usize,
}

impl Size {
    const fn new(width: usize, height: usize) -> Self {
        Self { width, height }
    }
}

/// A task's top left corner.
#[derive(Clone, Copy, Default)]
struct Point {
    x: usize,
    y: usize,
}

pub(crate) fn graph(context: &RenderContext) -> Markup {
    let tasks = &context.report.tasks;
    if tasks.is_empty() {
        return html! {};
    }
    let mut edges = context.report.edges();
    let mut stages = vec![Vec::new(); tasks.iter().map(|task| task.stage + 1).max().unwrap_or(0)];
    for (index, task) in tasks.iter().enumerate() {
        stages[task.stage].push(index);
    }
    let has_boxes = tasks.len() <= MOST_BOXES && stages.len() <= MOST_BOX_STAGES;
    let is_chosen = |&(from, to): &(usize, usize)| {
        context.is_selected(&tasks[from]) || context.is_selected(&tasks[to])
    };
    let is_critical = |&(from, to): &(usize, usize)| tasks[from].critical && tasks[to].critical;
    let (size, points) = if has_boxes {
        (BOX, boxes(&mut stages, &edges, tasks.len()))
    } else {
        edges.retain(is_chosen);
        (CELL, cells(&stages, tasks.len()))
    };
    let extent = |of: fn(&Point) -> usize| points.iter().map(of).max().unwrap_or(0) + 2 * MARGIN;
    let (width, height) = (
        extent(|at| at.x) + size.width,
        extent(|at| at.y) + size.height,
    );
    let listed: HashSet<_> = context.listed.iter().map(|task| &task.id).collect();
    let lines = html! {
        g { @for edge in &edges {
            path.edge.critical[is_critical(edge)].chosen[is_chosen(edge)]
                d=(curve(points[edge.0], points[edge.1], size)) {}
        } }
    };
    panel(
        "graph",
        "Task graph",
        html! {
            p.legend.corner {
                @if !has_boxes { span { "A block for each stage, left to right" } }
                span { i.outline {} "critical path" }
            }
            div.scroll {
                svg.graph.fitted[stages.len() <= 6 || !has_boxes] width=(width) height=(height)
                    viewBox=(format!("-{MARGIN} -{MARGIN} {width} {height}")) data-roving {
                    @if has_boxes { (lines) }
                @for &index in stages.iter().flatten() {
                    @let is_left_out = context.is_filtered && !listed.contains(&tasks[index].id);
                    (node(context, &tasks[index], points[index], has_boxes, is_left_out))
                }
                // Cells leave no room between them, so there the lines go on top.
                @if !has_boxes { (lines) }
                }
            }
        },
    )
}

/// A column for each stage, with each task near those that it depends on.
fn boxes(stages: &mut [Vec<usize>], edges: &[(usize, usize)], total: usize) -> Vec<Point> {
    let mut points = vec![Point::default(); total];
    let tallest = stages.iter().map(Vec::len).max().unwrap_or(0);
    for (column, stage) in stages.iter_mut().enumerate() {
        stage.sort_by_cached_key(|task| {
            let needed = edges.iter().filter(|(_, to)| to == task);
            let heights: Vec<_> = needed.map(|(from, _)| points[*from].y).collect();
            heights.iter().sum::<usize>().checked_div(heights.len())
        });
        let top = (tallest - stage.len()) * BOX_PITCH.height / 2;
        for (row, &task) in stage.iter().enumerate() {
            points[task] = Point {
                x: column * BOX_PITCH.width,
                y: top + row * BOX_PITCH.height,
            };
        }
    }
    points
}

/// A block of cells for each stage, wrapping like words on a page.
fn cells(stages: &[Vec<usize>], total: usize) -> Vec<Point> {
    let mut points = vec![Point::default(); total];
    let (mut corner, mut bottom) = (Point::default(), 0);
    for stage in stages {
        let rows = stage
            .len()
            .isqrt()
            .clamp(1, CELLS_DOWN)
            .max(stage.len().div_ceil(CELLS_ACROSS));
        let width = stage.len().div_ceil(rows) * CELL_PITCH;
        if corner.x + width > CELLS_ACROSS * CELL_PITCH {
            corner = Point {
                x: 0,
                y: bottom + CELL_PITCH / 2,
            };
        }
        for (place, &task) in stage.iter().enumerate() {
            points[task] = Point {
                x: corner.x + place / rows * CELL_PITCH,
                y: corner.y + place % rows * CELL_PITCH,
            };
        }
        bottom = bottom.max(corner.y + rows * CELL_PITCH);
        corner.x += width + CELL_PITCH / 2;
    }
    points
}

fn curve(from: Point, to: Point, size: Size) -> String {
    let (x1, y1) = (from.x + size.width, from.y + size.height / 2);
    let (x2, y2) = (to.x, to.y + size.height / 2);
    let bend = (BOX_PITCH.width - BOX.width) * 2 / 3;
    format!(
        "M{x1} {y1}C{} {y1} {} {y2} {x2} {y2}",
        x1 + bend,
        x2.saturating_sub(bend)
    )
}

fn node(
    context: &RenderContext,
    task: &TaskReport,
    at: Point,
    is_box: bool,
    is_left_out: bool,
) -> Markup {
    let (size, standing) = (if is_box { BOX } else { CELL }, task.standing());
    let doing = task
        .phase
        .map_or(standing.to_owned(), |phase| phase.to_string());
    let cost = (!task.attempts.is_empty() && !task.cost.is_incomplete()).then_some(task.cost);
    html! {
        a.node.(standing).cell[!is_box].faded[is_left_out].critical[task.critical]
            id={ "node-" (task.id) } href=(context.href(&task.id))
            aria-current=[context.is_selected(task).then_some("true")]
            transform=(format!("translate({} {})", at.x, at.y)) {
            title { (task.id) ": " (task.title) " (" (standing) ")" }
            rect width=(size.width) height=(size.height) rx=(size.height / 6) {}
            @if is_box {
                text.sign x="19" y="30" { (task.sign()) }
                text.name x="36" y="21" { (clip(&task.title, 26)) }
                text.note x="36" y="38" {
                    (doing)
                    @if task.attempts.len() > 1 { " · attempt " (task.attempts.len()) }
                    @if let Some(cost) = cost { " · " (cost) }
                }
            } @else {
                text.sign x="10" y="14" { (task.sign()) }
            }
        }
    }
}
