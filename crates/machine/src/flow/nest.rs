//! Arranges a function's blocks into nested loops that each have one way in.
//!
//! A cycle with several ways in is mended by copying the part between a side entrance and the
//! header. When copies would grow too many, all its entrances go through a new node that may
//! choose any of them. Either way every path of the code is a path of the nest.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Block;

pub type NodeId = usize;
pub type LoopId = usize;

const DEEPEST_NEST: usize = 2_500;
/// How many copies a function may get for each of its blocks.
const COPIES_PER_BLOCK: usize = 8;
/// How many entrances of a cycle are tried as its header.
const HEADER_CANDIDATES: usize = 4;

pub struct Node {
    /// Absent for a node that does nothing and may go to any successor.
    pub block: Option<usize>,
    /// In the order of the block's.
    pub successors: Vec<NodeId>,
    /// The innermost loop that lists it, itself or as the header of a loop.
    pub listed_in: Option<LoopId>,
}

#[derive(Clone, Copy)]
pub enum Item {
    Node(NodeId),
    Loop(LoopId),
}

pub struct Loop {
    pub header: NodeId,
    /// The header first. Every edge goes to a later item, to the header or out of the loop.
    pub body: Vec<Item>,
}

pub struct Nest {
    pub nodes: Vec<Node>,
    pub loops: Vec<Loop>,
    /// What is in no loop, in the order of a loop's body.
    pub top: Vec<Item>,
    /// It has no block and no edge leads to it.
    pub start: NodeId,
    copies_left: usize,
}

impl Nest {
    /// Gives `None` if loops nest too deeply.
    pub fn new(blocks: &[Block]) -> Option<Nest> {
        let nodes = blocks.iter().enumerate().map(|(index, block)| Node {
            block: Some(index),
            successors: block.successors.clone(),
            listed_in: None,
        });
        let mut nest = Nest {
            nodes: nodes.collect(),
            loops: Vec::new(),
            top: Vec::new(),
            start: blocks.len(),
            copies_left: COPIES_PER_BLOCK * blocks.len(),
        };
        nest.add_node(None, vec![0]);
        nest.top = nest.arrange((0..=nest.start).collect(), nest.start, None, 0)?;
        Some(nest)
    }

    pub fn first_node(&self, item: Item) -> NodeId {
        match item {
            Item::Node(node) => node,
            Item::Loop(id) => self.loops[id].header,
        }
    }

    /// The block that a loop starts with, or one of those that its header chooses among.
    pub fn first_block(&self, id: LoopId) -> usize {
        let mut node = &self.nodes[self.loops[id].header];
        loop {
            match node.block {
                Some(block) => return block,
                None => node = &self.nodes[node.successors[0]],
            }
        }
    }

    fn add_node(&mut self, block: Option<usize>, successors: Vec<NodeId>) -> NodeId {
        self.nodes.push(Node { block, successors, listed_in: None });
        self.nodes.len() - 1
    }

    /// The strongly connected parts of a region without the edges to its header, last first.
    fn components(&self, region: &[NodeId], header: NodeId) -> Vec<Vec<NodeId>> {
        let mut graph = DiGraph::<NodeId, ()>::new();
        let index: FxHashMap<NodeId, NodeIndex> =
            region.iter().map(|&node| (node, graph.add_node(node))).collect();
        for node in region {
            let successors = self.nodes[*node].successors.iter().filter(|&&next| next != header);
            for &next in successors.filter_map(|next| index.get(next)) {
                graph.add_edge(index[node], next, ());
            }
        }
        let parts = kosaraju_scc(&graph).into_iter();
        parts.map(|part| part.into_iter().map(|node| graph[node]).collect()).collect()
    }

    fn is_cycle(&self, part: &[NodeId], header: NodeId) -> bool {
        part.len() > 1 || (part[0] != header && self.nodes[part[0]].successors.contains(&part[0]))
    }

    /// For each part, the edges that enter it from the rest of the region.
    fn ways_in(&self, parts: &[Vec<NodeId>]) -> Vec<Vec<(NodeId, NodeId)>> {
        let numbered = || {
            parts
                .iter()
                .zip(0..)
                .flat_map(|(part, number)| part.iter().map(move |&node| (node, number)))
        };
        let part_of: FxHashMap<NodeId, usize> = numbered().collect();
        let mut ways = vec![Vec::new(); parts.len()];
        for (from, number) in numbered() {
            for to in &self.nodes[from].successors {
                if let Some(&other) = part_of.get(to).filter(|&&other| other != number) {
                    ways[other].push((from, *to));
                }
            }
        }
        ways
    }

    fn arrange(
        &mut self,
        mut region: Vec<NodeId>,
        header: NodeId,
        within: Option<LoopId>,
        depth: usize,
    ) -> Option<Vec<Item>> {
        if depth > DEEPEST_NEST {
            return None;
        }
        let (parts, ways) = loop {
            let parts = self.components(&region, header);
            let ways = self.ways_in(&parts);
            let first_new = self.nodes.len();
            // Later parts come first, so a copy inherits edges that are already mended.
            for (part, ways) in parts.iter().zip(&ways) {
                if ways.iter().any(|way| way.1 != ways[0].1) {
                    self.mend(part, ways);
                }
            }
            if self.nodes.len() == first_new {
                break (parts, ways);
            }
            region.extend(first_new..self.nodes.len());
        };
        let mut items = Vec::new();
        for (part, ways) in parts.into_iter().zip(ways).rev() {
            if self.is_cycle(&part, header) {
                let (id, inner_header) = (self.loops.len(), ways[0].1);
                self.loops.push(Loop { header: inner_header, body: Vec::new() });
                self.loops[id].body = self.arrange(part, inner_header, Some(id), depth + 1)?;
                self.nodes[inner_header].listed_in = within;
                items.push(Item::Loop(id));
            } else {
                self.nodes[part[0]].listed_in = within;
                items.push(Item::Node(part[0]));
            }
        }
        Some(items)
    }

    /// Leaves a cycle with one entrance.
    fn mend(&mut self, part: &[NodeId], ways: &[(NodeId, NodeId)]) {
        let mut entrances: Vec<NodeId> = ways.iter().map(|way| way.1).collect();
        entrances.sort_unstable();
        entrances.dedup();
        // A header that lies on every cycle sees each counter move.
        let left_in_cycles = |&header: &NodeId| -> usize {
            let inner = self.components(part, header);
            inner.iter().filter(|inner| self.is_cycle(inner, header)).map(Vec::len).sum()
        };
        let header = entrances.iter().copied().take(HEADER_CANDIDATES).min_by_key(left_in_cycles);
        let mut uncopied: FxHashSet<NodeId> =
            part.iter().copied().filter(|&node| Some(node) != header).collect();
        let mut originals = Vec::new();
        let mut unvisited = entrances.clone();
        while let Some(node) = unvisited.pop() {
            if uncopied.remove(&node) {
                originals.push(node);
                unvisited.extend(&self.nodes[node].successors);
            }
        }
        let outside = ways.iter().map(|way| way.0);
        let first_new = self.nodes.len();
        if let Some(left) = self.copies_left.checked_sub(originals.len()) {
            self.copies_left = left;
            let copy = |&node: &NodeId| {
                (node, self.add_node(self.nodes[node].block, self.nodes[node].successors.clone()))
            };
            let copies = originals.iter().map(copy).collect();
            self.redirect(outside.chain(first_new..self.nodes.len()), &copies);
        } else {
            let to_chooser = entrances.iter().map(|&entrance| (entrance, first_new)).collect();
            self.redirect(outside.chain(part.iter().copied()), &to_chooser);
            self.add_node(None, entrances);
        }
    }

    fn redirect(
        &mut self,
        from: impl Iterator<Item = NodeId>,
        replacements: &FxHashMap<NodeId, NodeId>,
    ) {
        for node in from {
            for successor in &mut self.nodes[node].successors {
                *successor = *replacements.get(successor).unwrap_or(successor);
            }
        }
    }
}
