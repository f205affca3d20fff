//! Where the task graph's boxes and edges go.
//!
//! Boxes stand in a column for each stage. An edge that skips stages gets a lane through each column
//! on its way, which takes a place among the boxes. Edges bend only between columns, so none can
//! pass behind a box.

use std::collections::HashMap;

pub(super) const BOX: Point = Point { x: 216, y: 50 };
pub(super) const CELL: Point = Point { x: 20, y: 20 };
const GUTTER: i64 = 56;
const GAP: i64 = 12;
const SWEEPS: usize = 8;
const CELL_PITCH: i64 = 24;
const CELLS_ACROSS: i64 = 48;
const CELLS_DOWN: i64 = 10;

/// A place, or a size.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Point {
    pub(super) x: i64,
    pub(super) y: i64,
}

#[derive(Debug)]
pub(super) struct Layout {
    /// Each task's top left corner.
    pub(super) corners: Vec<Point>,
    /// Each edge's way: the points at which it enters and leaves each gap between two columns.
    pub(super) routes: Vec<Vec<[Point; 2]>>,
}

/// A task's box, or a lane.
#[derive(Clone, Default)]
struct Node {
    column: usize,
    height: i64,
    before: Vec<usize>,
    after: Vec<usize>,
}

impl Layout {
    /// A box for each task, where `stages` has each task's stage and every edge leads to a later one.
    pub(super) fn boxes(stages: &[usize], edges: &[(usize, usize)]) -> Self {
        let (nodes, chains) = with_lanes(stages, edges);
        let middles = middles(&nodes, &ordered(&nodes));
        let left = |node: usize| nodes[node].column as i64 * (BOX.x + GUTTER);
        let hop = |pair: &[usize]| {
            [(left(pair[0]) + BOX.x, pair[0]), (left(pair[1]), pair[1])].map(|(x, node)| Point {
                x,
                y: middles[node],
            })
        };
        let corner = |task| Point {
            x: left(task),
            y: middles[task] - BOX.y / 2,
        };
        Self {
            corners: (0..stages.len()).map(corner).collect(),
            routes: chains
                .iter()
                .map(|chain| chain.windows(2).map(hop).collect())
                .collect(),
        }
    }

    /// A block of cells for each stage, wrapping like words on a page. It has no room for edges.
    pub(super) fn cells(stages: &[usize]) -> Self {
        let mut corners = vec![Point::default(); stages.len()];
        let (mut block, mut bottom) = (Point::default(), 0);
        for stage in grouped(stages.iter().copied()) {
            let count = stage.len() as i64;
            let rows = count
                .isqrt()
                .clamp(1, CELLS_DOWN)
                .max((count - 1) / CELLS_ACROSS + 1);
            let width = (count + rows - 1) / rows * CELL_PITCH;
            if block.x + width > CELLS_ACROSS * CELL_PITCH {
                block = Point {
                    x: 0,
                    y: bottom + CELL_PITCH / 2,
                };
            }
            for (place, task) in (0..).zip(stage) {
                corners[task] = Point {
                    x: block.x + place / rows * CELL_PITCH,
                    y: block.y + place % rows * CELL_PITCH,
                };
            }
            bottom = bottom.max(block.y + rows * CELL_PITCH);
            block.x += width + CELL_PITCH / 2;
        }
        Self {
            corners,
            routes: Vec::new(),
        }
    }

    /// The far corner of the picture, whose tasks each have `size`.
    pub(super) fn extent(&self, size: Point) -> Point {
        let ends = self.corners.iter().map(|at| (at.x + size.x, at.y + size.y));
        let bends = self
            .routes
            .iter()
            .flatten()
            .flatten()
            .map(|at| (at.x, at.y));
        ends.chain(bends)
            .fold(Point::default(), |far, (x, y)| Point {
                x: far.x.max(x),
                y: far.y.max(y),
            })
    }
}

/// The tasks' nodes followed by the lanes, and each edge as a chain of nodes. The edges that leave
/// one task share their lanes, which implies no dependency that is not there.
fn with_lanes(stages: &[usize], edges: &[(usize, usize)]) -> (Vec<Node>, Vec<Vec<usize>>) {
    let node = |column, height| Node {
        column,
        height,
        ..Node::default()
    };
    let mut nodes = Vec::from_iter(stages.iter().map(|&stage| node(stage, BOX.y)));
    let (mut lanes, mut chains) = (HashMap::new(), Vec::new());
    for &(from, to) in edges {
        let mut chain = vec![from];
        for column in stages[from] + 1..stages[to] {
            chain.push(*lanes.entry((from, column)).or_insert_with(|| {
                nodes.push(node(column, 0));
                nodes.len() - 1
            }));
        }
        chain.push(to);
        for pair in chain.windows(2) {
            if !nodes[pair[1]].before.contains(&pair[0]) {
                nodes[pair[1]].before.push(pair[0]);
                nodes[pair[0]].after.push(pair[1]);
            }
        }
        chains.push(chain);
    }
    (nodes, chains)
}

/// The positions of `columns`, grouped by their value.
fn grouped(columns: impl Iterator<Item = usize>) -> Vec<Vec<usize>> {
    let mut groups = Vec::<Vec<_>>::new();
    for (index, column) in columns.enumerate() {
        groups.resize(groups.len().max(column + 1), Vec::new());
        groups[column].push(index);
    }
    groups
}

/// Each column from top to bottom. Sweeps to the right and to the left sort nodes by the mean rank
/// of their neighbours, and the order with the fewest crossings wins.
fn ordered(nodes: &[Node]) -> Vec<Vec<usize>> {
    let mut columns = grouped(nodes.iter().map(|node| node.column));
    let mut ranks = vec![0; nodes.len()];
    let rank = |column: &[usize], ranks: &mut [i64]| {
        (0..)
            .zip(column)
            .for_each(|(rank, &node)| ranks[node] = rank * 1000);
    };
    columns.iter().for_each(|column| rank(column, &mut ranks));
    let mut best = (crossings(nodes, &columns, &ranks), columns.clone());
    for is_rightward in [true, false].into_iter().cycle().take(SWEEPS) {
        for step in 0..columns.len() {
            let at = if is_rightward {
                step
            } else {
                columns.len() - 1 - step
            };
            columns[at].sort_by_cached_key(|&node| {
                let Node { before, after, .. } = &nodes[node];
                mean(if is_rightward { before } else { after }, &ranks).unwrap_or(ranks[node])
            });
            rank(&columns[at], &mut ranks);
        }
        let count = crossings(nodes, &columns, &ranks);
        if count < best.0 {
            best = (count, columns.clone());
        }
    }
    best.1
}

fn crossings(nodes: &[Node], columns: &[Vec<usize>], ranks: &[i64]) -> usize {
    let mut count = 0;
    for column in columns {
        // Where the edges of the nodes above end, in order.
        let mut above = Vec::new();
        for &node in column {
            let ends = nodes[node].after.iter().map(|&end| ranks[end]);
            let below = |end| above.len() - above.partition_point(|&other| other <= end);
            count += ends.clone().map(below).sum::<usize>();
            above.extend(ends);
            above.sort();
        }
    }
    count
}

/// The height of each node's middle: as near to the nodes before it as its column's order allows.
fn middles(nodes: &[Node], columns: &[Vec<usize>]) -> Vec<i64> {
    let mut middles = vec![0; nodes.len()];
    for column in columns {
        let (mut floor, mut pushed) = (i64::MIN / 2, 0);
        for &node in column {
            let half = nodes[node].height / 2;
            let wanted = mean(&nodes[node].before, &middles).unwrap_or(0);
            middles[node] = wanted.max(floor + half);
            pushed += middles[node] - wanted;
            floor = middles[node] + half + GAP;
        }
        column
            .iter()
            .for_each(|&node| middles[node] -= pushed / column.len() as i64);
    }
    let tops = nodes
        .iter()
        .zip(&middles)
        .map(|(node, y)| y - node.height / 2);
    let top = tops.min().unwrap_or(0);
    middles.iter().map(|y| y - top).collect()
}

fn mean(nodes: &[usize], values: &[i64]) -> Option<i64> {
    let sum: i64 = nodes.iter().map(|&node| values[node]).sum();
    sum.checked_div(nodes.len() as i64)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(14),
            failure_persistence: None,
            cases: 100,
            ..ProptestConfig::default()
        })]

        #[test]
        fn no_edge_passes_through_a_box(pairs in prop::collection::btree_set((0..25_usize, 0..25_usize), 0..120)) {
            let edges = Vec::from_iter(pairs.into_iter().filter(|(from, to)| from < to));
            let mut stages = [0; 25];
            edges.iter().for_each(|&(from, to)| stages[to] = stages[to].max(stages[from] + 1));
            let Layout { corners, routes } = Layout::boxes(&stages, &edges);
            let boxes_within = |a: Point, b: Point| {
                let meets = |at: &&Point| {
                    a.x.min(b.x) < at.x + BOX.x && at.x < a.x.max(b.x)
                        && a.y.min(b.y) <= at.y + BOX.y && at.y <= a.y.max(b.y)
                };
                corners.iter().filter(meets).count()
            };
            let side = |task: usize, x| Point { x: corners[task].x + x, y: corners[task].y + BOX.y / 2 };
            for &at in &corners {
                prop_assert_eq!(boxes_within(at, Point { x: at.x + BOX.x, y: at.y + BOX.y }), 1);
            }
            for (&(from, to), route) in edges.iter().zip(&routes) {
                let points = route.as_flattened();
                prop_assert_eq!((points[0], points[points.len() - 1]), (side(from, BOX.x), side(to, 0)));
                // Each piece, bent or straight, stays within the rectangle that its ends span.
                for piece in points.windows(2) {
                    prop_assert_eq!(boxes_within(piece[0], piece[1]), 0);
                }
            }
        }
    }

    #[test]
    fn edges_that_need_not_cross_do_not() {
        let corners = Layout::boxes(&[0, 0, 0, 1, 1, 1], &[(0, 5), (1, 3), (2, 4)]).corners;
        let heights = |tasks: [usize; 3]| tasks.map(|task| corners[task].y);
        assert_eq!(heights([0, 1, 2]), heights([5, 3, 4]));
    }

    #[test]
    fn ten_thousand_tasks_each_get_a_cell_of_their_own() {
        for width in [1, 7, 500, 10_000] {
            let stages = Vec::from_iter((0..10_000).map(|task| task / width));
            let layout = Layout::cells(&stages);
            let places: HashSet<_> = layout.corners.iter().map(|at| (at.x, at.y)).collect();
            assert_eq!(places.len(), 10_000);
            assert!(layout.extent(CELL).x <= CELLS_ACROSS * CELL_PITCH);
        }
    }
}
