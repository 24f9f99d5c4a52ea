//! Control flow of one function: block order, predecessors, dominators and the loop nest.
//!
//! Back edges are exactly the `Continue` terminators, so the graph without them is acyclic and one
//! pass in order settles each question. Nothing here recurses.

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::SmallVec;

use crate::{Block, Function, Terminator};

pub struct Cfg {
    /// The reachable blocks. Each comes after its predecessors, back edges aside, and the blocks
    /// of a loop are adjacent, with the header first.
    pub order: Vec<Block>,
    facts: SecondaryMap<Block, BlockFacts>,
}

#[derive(Clone, Default)]
struct BlockFacts {
    position: u32,
    predecessors: SmallVec<[Block; 4]>,
    dominator: Option<Block>,
    /// An ancestor in the dominator tree, chosen so that any other is a few such jumps away.
    shortcut: Option<Block>,
    dominator_depth: u32,
    /// The header of the innermost loop that holds the block. A header is in its own loop.
    innermost_loop: Option<Block>,
    /// For a header: the loop around it, how many loops hold it, and its loop's last position.
    parent_loop: Option<Block>,
    loop_depth: u32,
    loop_end: u32,
}

/// Reverse postorder, with a branch's first successor first.
pub(crate) fn reverse_postorder(function: &Function) -> Vec<Block> {
    let mut order = Vec::with_capacity(function.blocks.len());
    let mut seen = vec![false; function.blocks.len()];
    let mut stack = Vec::with_capacity(2 * function.blocks.len());
    stack.push((Function::ENTRY, false));
    while let Some((block, finished)) = stack.pop() {
        if finished {
            order.push(block);
        } else if !std::mem::replace(&mut seen[block.index()], true) {
            stack.push((block, true));
            let terminator = &function.blocks[block].terminator;
            if !matches!(terminator, Terminator::Continue(_)) {
                terminator.edges().for_each(|edge| stack.push((edge.block, false)));
            }
        }
    }
    order.reverse();
    order
}

impl Cfg {
    pub fn new(function: &Function) -> Self {
        let mut facts = SecondaryMap::new();
        facts.resize(function.blocks.len());
        let mut cfg = Self { order: reverse_postorder(function), facts };
        cfg.number_blocks();
        for &block in &cfg.order {
            for edge in function.blocks[block].terminator.edges() {
                let predecessors = &mut cfg.facts[edge.block].predecessors;
                if predecessors.last() != Some(&block) {
                    predecessors.push(block);
                }
            }
        }
        cfg.find_dominators();
        if cfg.find_loops(function) {
            cfg.group_loops();
        }
        cfg
    }

    fn number_blocks(&mut self) {
        for (position, &block) in self.order.iter().enumerate() {
            self.facts[block].position = position as u32;
        }
    }

    fn find_dominators(&mut self) {
        for position in 1..self.order.len() {
            let block = self.order[position];
            let forward = self.predecessors(block).iter().copied();
            let forward = forward.filter(|&from| self.position(from) < position);
            let parent = forward.reduce(|a, b| self.common_dominator(a, b));
            let parent = parent.expect("a reachable block has a predecessor before it");
            let (hop, far) = (self.shortcut(parent), self.shortcut(self.shortcut(parent)));
            let even = self.depth(parent) - self.depth(hop) == self.depth(hop) - self.depth(far);
            let dominator_depth = self.depth(parent) + 1;
            let facts = &mut self.facts[block];
            facts.dominator = Some(parent);
            facts.shortcut = Some(if even { far } else { parent });
            facts.dominator_depth = dominator_depth;
        }
    }

    fn depth(&self, block: Block) -> u32 {
        self.facts[block].dominator_depth
    }

    fn shortcut(&self, block: Block) -> Block {
        self.facts[block].shortcut.unwrap_or(block)
    }

    fn ancestor_at(&self, mut block: Block, depth: u32) -> Block {
        while self.depth(block) > depth {
            let hop = self.shortcut(block);
            block = if self.depth(hop) >= depth { hop } else { self.up(block) };
        }
        block
    }

    fn up(&self, block: Block) -> Block {
        self.dominator(block).unwrap_or(block)
    }

    /// The nearest block that dominates both.
    pub fn common_dominator(&self, a: Block, b: Block) -> Block {
        let (mut a, mut b) =
            (self.ancestor_at(a, self.depth(b)), self.ancestor_at(b, self.depth(a)));
        while a != b {
            let hops = (self.shortcut(a), self.shortcut(b));
            (a, b) = if hops.0 != hops.1 { hops } else { (self.up(a), self.up(b)) };
        }
        a
    }

    /// Walks back from each loop's back edges, inner loops first. Returns whether there is a loop.
    fn find_loops(&mut self, function: &Function) -> bool {
        let is_header = |block: &Block| function.blocks[*block].terminator.is_loop_header();
        let headers: Vec<Block> = self.order.iter().copied().filter(is_header).collect();
        for &header in headers.iter().rev() {
            self.facts[header].innermost_loop = Some(header);
            let mut work = self.predecessors(header).to_vec();
            while let Some(block) = work.pop() {
                if self.position(block) <= self.position(header) {
                    continue;
                }
                let claimed = match self.loops_around(block).last() {
                    Some(outermost) if outermost == header => continue,
                    Some(outermost) => {
                        self.facts[outermost].parent_loop = Some(header);
                        outermost
                    }
                    None => {
                        self.facts[block].innermost_loop = Some(header);
                        block
                    }
                };
                work.extend_from_slice(self.predecessors(claimed));
            }
        }
        for &header in &headers {
            let outer = self.parent_loop(header).map_or(0, |parent| self.loop_depth(parent));
            self.facts[header].loop_depth = outer + 1;
        }
        !headers.is_empty()
    }

    /// Moves each loop's blocks up to its header, keeping their order.
    fn group_loops(&mut self) {
        let mut members: SecondaryMap<Block, Vec<Block>> = SecondaryMap::new();
        let mut outermost = Vec::new();
        for &block in &self.order {
            let own = self.innermost_loop(block);
            match if own == Some(block) { self.parent_loop(block) } else { own } {
                Some(header) => members[header].push(block),
                None => outermost.push(block),
            }
        }
        self.order.clear();
        let mut stack: Vec<_> = outermost.into_iter().rev().map(|block| (block, false)).collect();
        while let Some((block, finished)) = stack.pop() {
            if finished {
                self.facts[block].loop_end = self.order.len() as u32 - 1;
            } else {
                self.order.push(block);
                stack.push((block, true));
                stack.extend(members[block].iter().rev().map(|&member| (member, false)));
            }
        }
        self.number_blocks();
    }

    /// The block's index in [`Self::order`].
    #[inline]
    pub fn position(&self, block: Block) -> usize {
        self.facts[block].position as usize
    }

    /// Each block with an edge to this one, once, back edges included.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.facts[block].predecessors
    }

    /// The immediate dominator.
    #[inline]
    pub fn dominator(&self, block: Block) -> Option<Block> {
        self.facts[block].dominator
    }

    /// Whether every path to `b` passes `a`. A block dominates itself.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.ancestor_at(b, self.depth(a)) == a
    }

    /// The blocks in preorder of the dominator tree, each with its depth there. A block still
    /// comes after its predecessors, back edges aside.
    pub fn dominator_preorder(&self) -> Vec<(Block, usize)> {
        let mut sizes = vec![1; self.order.len()];
        for (position, &block) in self.order.iter().enumerate().skip(1).rev() {
            sizes[self.position(self.up(block))] += sizes[position];
        }
        // Each block's size gives way to the next free place under it.
        let mut preorder = vec![(Function::ENTRY, 0); self.order.len()];
        sizes[0] = 1;
        for (position, &block) in self.order.iter().enumerate().skip(1) {
            let parent = self.position(self.up(block));
            let place = sizes[parent];
            preorder[place] = (block, self.depth(block) as usize);
            sizes[parent] += std::mem::replace(&mut sizes[position], place + 1);
        }
        preorder
    }

    /// The header of the innermost loop that holds the block: itself, for a header. A block that
    /// can only leave a loop is not in it.
    #[inline]
    pub fn innermost_loop(&self, block: Block) -> Option<Block> {
        self.facts[block].innermost_loop
    }

    #[inline]
    pub fn parent_loop(&self, header: Block) -> Option<Block> {
        self.facts[header].parent_loop
    }

    /// The headers of the loops that hold the block, innermost first.
    pub fn loops_around(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(self.innermost_loop(block), |&header| self.parent_loop(header))
    }

    /// How many loops hold the block.
    pub fn loop_depth(&self, block: Block) -> u32 {
        self.innermost_loop(block).map_or(0, |header| self.facts[header].loop_depth)
    }

    /// The blocks of the loop with this header, in order.
    pub fn loop_blocks(&self, header: Block) -> &[Block] {
        &self.order[self.position(header)..=self.facts[header].loop_end as usize]
    }

    pub fn is_in_loop(&self, block: Block, header: Block) -> bool {
        let (start, end) = (self.position(header), self.facts[header].loop_end as usize);
        (start..=end).contains(&self.position(block))
    }
}
