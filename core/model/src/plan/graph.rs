//! The dependency graph of a set of cards. Nothing here recurses, so depth is no limit.

use std::collections::HashMap;

use cohort_worker::TaskId;
use petgraph::{algo, graph::DiGraph};

use crate::Card;

/// Cards by position, with an edge from each to every card that depends on it.
pub(crate) struct Graph(DiGraph<(), ()>);

impl Graph {
    /// Dependencies on cards that are not among `cards` are left out.
    pub(crate) fn new(cards: &[&Card]) -> Self {
        let mut graph = DiGraph::new();
        let nodes: Vec<_> = cards.iter().map(|_| graph.add_node(())).collect();
        let by_id: HashMap<&TaskId, _> = cards
            .iter()
            .map(|card| &card.id)
            .zip(nodes.iter().copied())
            .collect();
        for (card, node) in cards.iter().zip(nodes) {
            for dependency in card.depends_on.iter().filter_map(|id| by_id.get(id)) {
                graph.add_edge(*dependency, node, ());
            }
        }
        Self(graph)
    }

    /// The positions in each group of cards that wait on each other.
    pub(crate) fn cycles(&self) -> Vec<Vec<usize>> {
        let groups = algo::kosaraju_scc(&self.0).into_iter();
        let cyclic =
            groups.filter(|group| group.len() > 1 || self.0.contains_edge(group[0], group[0]));
        cyclic
            .map(|group| {
                let mut positions: Vec<_> = group.iter().map(|node| node.index()).collect();
                positions.sort_unstable();
                positions
            })
            .collect()
    }
}

/// For each card, the number of cards on the longest chain that starts with it.
pub fn remaining_path_lengths(cards: &[&Card]) -> Vec<u32> {
    let (Graph(graph), mut lengths) = (Graph::new(cards), vec![1; cards.len()]);
    let order = algo::toposort(&graph, None).unwrap_or_default();
    for node in order.into_iter().rev() {
        let longest = graph
            .neighbors(node)
            .map(|next| lengths[next.index()])
            .max();
        lengths[node.index()] += longest.unwrap_or(0);
    }
    lengths
}
