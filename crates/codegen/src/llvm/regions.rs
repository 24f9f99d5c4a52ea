//! Tells LLVM which parts of the instance share no byte, as a tree of alias tags.
//!
//! Two tags may alias only if one is the other or lies above it. The tree is built from byte
//! ranges alone, so it holds at every moment: allocations that reuse bytes are never siblings.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::text::put;

/// The bytes from `start` up to `end` of the instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Region {
    pub start: u32,
    pub end: u32,
}

#[derive(Default)]
pub(super) struct Regions {
    nodes: BTreeMap<Region, usize>,
    /// The parent of each node but the root, which is node 0.
    parents: Vec<usize>,
}

impl Regions {
    /// LLVM walks to the root at every query.
    const MAX_DEPTH: u32 = 8;
    /// Metadata with lower numbers has other uses.
    const FIRST_METADATA: usize = 10;

    pub(super) fn new(mut regions: Vec<Region>) -> Self {
        regions.sort_by_key(|region| (region.start, Reverse(region.end)));
        regions.dedup();
        let mut tree = Self::default();
        tree.split(&regions, 0, 1);
        tree
    }

    /// Makes one child of `parent` for each run of overlapping regions.
    fn split(&mut self, mut rest: &[Region], parent: usize, depth: u32) {
        while let Some(&first) = rest.first() {
            let (mut end, mut count) = (first.end, 1);
            while let Some(next) = rest.get(count).filter(|next| next.start < end) {
                end = end.max(next.end);
                count += 1;
            }
            let run;
            (run, rest) = rest.split_at(count);
            self.parents.push(parent);
            let node = self.parents.len();
            if first.end == end && depth < Self::MAX_DEPTH {
                self.nodes.insert(first, node);
                self.split(&run[1..], node, depth + 1);
            } else {
                self.nodes.extend(run.iter().map(|&region| (region, node)));
            }
        }
    }

    /// The number of the metadata that tags an access within `region`.
    pub(super) fn tag(&self, region: Region) -> usize {
        Self::type_number(self.nodes[&region]) + 1
    }

    fn type_number(node: usize) -> usize {
        Self::FIRST_METADATA + 2 * node
    }

    pub(super) fn write_metadata(&self, text: &mut String) {
        put!(text, "!{} = !{{!\"instance\"}}", Self::type_number(0));
        for (&parent, node) in self.parents.iter().zip(1..) {
            let (own, parent) = (Self::type_number(node), Self::type_number(parent));
            put!(text, "!{own} = !{{!\"region {node}\", !{parent}, i64 0}}");
            put!(text, "!{} = !{{!{own}, !{own}, i64 0}}", own + 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn may_alias(tree: &Regions, a: Region, b: Region) -> bool {
        let is_above = |upper: usize, lower: usize| {
            let parent = |node: &usize| node.checked_sub(1).map(|index| tree.parents[index]);
            std::iter::successors(Some(lower), parent).any(|node| node == upper)
        };
        is_above(tree.nodes[&a], tree.nodes[&b]) || is_above(tree.nodes[&b], tree.nodes[&a])
    }

    #[test]
    fn regions_that_share_bytes_may_alias() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let region = |_| {
                let start = random.u32(0..24);
                Region { start, end: start + random.u32(0..12) }
            };
            let regions: Vec<_> = (0..12).map(region).collect();
            let tree = Regions::new(regions.clone());
            for (&a, &b) in regions.iter().flat_map(|a| regions.iter().map(move |b| (a, b))) {
                let share = a.start.max(b.start) < a.end.min(b.end);
                assert!(!share || may_alias(&tree, a, b), "{a:?} and {b:?} of {regions:?}");
            }
        }
    }

    #[test]
    fn neighbours_inside_a_larger_region_do_not_alias() {
        let [whole, low, high] =
            [(0, 16), (0, 8), (8, 16)].map(|(start, end)| Region { start, end });
        assert!(!may_alias(&Regions::new(vec![whole, low, high]), low, high));
    }
}
