//! When each register holds a value that may still be read.
//!
//! Time runs along the block order. Item `n` reads at `2n` and writes at `2n + 1`, so a result may
//! take the place of an operand. A register that is live in few blocks gets its exact spans. Any
//! other gets one span that covers them, which keeps the work in step with the size of the code.

use cranelift_entity::SecondaryMap;

use super::code::{Access, Code, End, Label, Register};

/// The most edges that are followed for one register's exact spans.
const MOST_STEPS: usize = 128;

/// The first and the last time, both included.
pub(super) type Span = (u32, u32);

#[derive(Clone, Default)]
struct BlockFacts {
    span: Span,
    predecessors: Vec<Label>,
    /// The innermost loop that holds the block, as the label of its first block.
    innermost_loop: Option<Label>,
    /// For a loop's first block: the loop around it, and its own last time.
    parent_loop: Option<Label>,
    loop_end: u32,
    /// The register for which the block's end was last found to be live.
    visited: Option<Register>,
}

#[derive(Clone, Default)]
struct Occurrences {
    writes: Vec<u32>,
    reads: Vec<(u32, Label)>,
}

pub(super) struct Liveness {
    blocks: SecondaryMap<Label, BlockFacts>,
    registers: SecondaryMap<Register, Occurrences>,
}

impl Liveness {
    pub(super) fn new(code: &Code) -> Self {
        let mut blocks = SecondaryMap::<Label, BlockFacts>::new();
        let mut registers = SecondaryMap::<Register, Occurrences>::new();
        code.parameters.iter().for_each(|&parameter| registers[parameter].writes.push(1));
        let (mut now, mut innermost_loop) = (2, None);
        for (position, &label) in code.order.iter().enumerate() {
            let block = &code.blocks[label];
            let start = if position == 0 { 0 } else { now };
            let mut record = |now, register: Register, access| match access {
                Access::Read => registers[register].reads.push((now, label)),
                Access::Write => registers[register].writes.push(now + 1),
            };
            for item in &block.body {
                item.for_each_register(|register, access| record(now, register, access));
                now += 2;
            }
            block.end.for_each_register(|register, access| record(now, register, access));
            now += 2;
            (blocks[label].span, blocks[label].innermost_loop) = ((start, now - 1), innermost_loop);
            block.end.successors().for_each(|next| blocks[next].predecessors.push(label));
            match block.end {
                End::Enter { body, .. } => blocks[body].parent_loop = innermost_loop.replace(body),
                End::Next { body, .. } => {
                    blocks[body].loop_end = now - 1;
                    innermost_loop = blocks[body].parent_loop;
                }
                _ => {}
            }
        }
        Self { blocks, registers }
    }

    /// Disjoint and in order. There are none for a register that no instruction names.
    pub(super) fn spans(&mut self, register: Register) -> Vec<Span> {
        let mut spans = self.exact_spans(register).unwrap_or_else(|| vec![self.cover(register)]);
        spans.sort_unstable();
        spans.dedup_by(|later, earlier| {
            let touches = later.0 <= earlier.1 + 1;
            if touches {
                earlier.1 = earlier.1.max(later.1);
            }
            touches
        });
        spans
    }

    /// Walks back from each read to the writes that reach it.
    fn exact_spans(&mut self, register: Register) -> Option<Vec<Span>> {
        let Occurrences { writes, reads } = &self.registers[register];
        let mut spans: Vec<Span> = writes.iter().map(|&time| (time, time)).collect();
        let (mut work, mut steps) = (reads.clone(), 0);
        while let Some((until, label)) = work.pop() {
            let start = self.blocks[label].span.0;
            let written = writes[..writes.partition_point(|&time| time <= until)].last();
            if let Some(&written) = written.filter(|&&written| written >= start) {
                spans.push((written, until));
                continue;
            }
            spans.push((start, until));
            for position in 0..self.blocks[label].predecessors.len() {
                let predecessor = self.blocks[label].predecessors[position];
                let facts = &mut self.blocks[predecessor];
                if facts.visited.replace(register) != Some(register) {
                    work.push((facts.span.1, predecessor));
                }
                steps += 1;
                if steps > MOST_STEPS {
                    return None;
                }
            }
        }
        Some(spans)
    }

    /// From the first write to the last use, and on to the end of each loop that is entered between
    /// them. Only a header's parameter goes round a back edge, and it is first written outside.
    fn cover(&self, register: Register) -> Span {
        let Occurrences { writes, reads } = &self.registers[register];
        let (first, (last_read, label)) = (writes[0], reads[reads.len() - 1]);
        let around = std::iter::successors(self.blocks[label].innermost_loop, |&body| {
            self.blocks[body].parent_loop
        });
        let entered = around.map(|body| &self.blocks[body]).take_while(|body| body.span.0 > first);
        let end = entered.last().map_or(last_read, |body| body.loop_end);
        (first, end.max(writes[writes.len() - 1]))
    }
}
