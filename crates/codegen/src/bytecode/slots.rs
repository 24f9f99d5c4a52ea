//! Gives each register a slot of the frame.
//!
//! The two ends of a copy share a slot if they are never live together, and copies in deeper loops
//! choose first. Slots are plentiful, so each group of registers then keeps its slot from its
//! first time to its last.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use cranelift_entity::{EntityRef, SecondaryMap};
use petgraph::unionfind::UnionFind;

use super::code::{Code, Item, Register, Source};
use super::liveness::Liveness;

pub(super) struct Slots {
    pub of: SecondaryMap<Register, u32>,
    /// Slot 0, the link, is counted and never given out. The parameters come next, in order.
    pub count: u32,
}

/// The last time of each span, by its first.
type Spans = BTreeMap<u32, u32>;

pub(super) fn allocate(code: &Code) -> Slots {
    let mut liveness = Liveness::new(code);
    let registers = || (0..code.registers).map(Register::new);
    let mut spans: Vec<Spans> =
        registers().map(|it| liveness.spans(it).into_iter().collect()).collect();
    let groups = coalesce(code, &mut spans);

    let mut ranks = vec![usize::MAX; code.registers];
    for (position, parameter) in code.parameters.iter().enumerate() {
        ranks[groups[parameter.index()]] = position;
    }
    let hull = |(group, spans): (usize, &Spans)| {
        Some((*spans.first_key_value()?.0, ranks[group], *spans.last_key_value()?.1, group))
    };
    let mut hulls: Vec<_> = spans.iter().enumerate().filter_map(hull).collect();
    hulls.sort_unstable();

    let (mut busy, mut free, mut count) = (BinaryHeap::new(), Vec::new(), 1);
    let mut group_slots = vec![0; code.registers];
    for (first, _, last, group) in hulls {
        while let Some(&Reverse((until, slot))) = busy.peek()
            && until < first
        {
            busy.pop();
            free.push(slot);
        }
        let slot = free.pop().unwrap_or(count);
        count = count.max(slot + 1);
        group_slots[group] = slot;
        busy.push(Reverse((last, slot)));
    }
    Slots { of: registers().map(|it| (it, group_slots[groups[it.index()]])).collect(), count }
}

/// Gives the register that stands for each one's group, and leaves a group's spans with it.
fn coalesce(code: &Code, spans: &mut [Spans]) -> Vec<usize> {
    let mut pairs = Vec::new();
    for block in code.order.iter().map(|&label| &code.blocks[label]) {
        for item in &block.body {
            let Item::Copies(copies) = item else { continue };
            for &(to, from) in copies {
                if let Source::Register(from) = from {
                    pairs.push((Reverse(block.depth), to.index(), from.index()));
                }
            }
        }
    }
    pairs.sort_by_key(|&(depth, ..)| depth);

    let mut groups = UnionFind::new(code.registers);
    for (_, a, b) in pairs {
        let (a, b) = (groups.find_mut(a), groups.find_mut(b));
        let (small, large) = if spans[a].len() < spans[b].len() { (a, b) } else { (b, a) };
        let meets = |(first, last): (&u32, &u32)| {
            spans[large].range(..=last).next_back().is_some_and(|(_, until)| until >= first)
        };
        if a != b && !spans[small].iter().any(meets) {
            let mut merged = std::mem::take(&mut spans[large]);
            merged.extend(std::mem::take(&mut spans[small]));
            groups.union(a, b);
            spans[groups.find_mut(a)] = merged;
        }
    }
    groups.into_labeling()
}
