//! How long each pointer's memory must last, as an interval of the block order.
//!
//! A loop's blocks are adjacent in that order, so an interval that starts before a loop and
//! reaches into it is extended to the loop's end, and then covers every path.

use cranelift_entity::SecondaryMap;
use plimsoll_runtime::Scalar;

use crate::{Block, Cfg, Function, Op, Terminator, Value};

pub(crate) struct Lifetimes {
    times: SecondaryMap<Value, u32>,
    ends: SecondaryMap<Value, u32>,
}

impl Lifetimes {
    pub(crate) fn new(function: &Function, cfg: &Cfg) -> Self {
        let mut times = SecondaryMap::new();
        let mut block_times: SecondaryMap<Block, (u32, u32)> = SecondaryMap::new();
        let mut now = 0;
        for &block in &cfg.order {
            let (data, start) = (&function.blocks[block], now);
            data.parameters.iter().for_each(|&parameter| times[parameter] = start);
            for &value in &data.body {
                now += 1;
                times[value] = now;
            }
            block_times[block] = (start, now + 1);
            now += 2;
        }
        let loop_end = |header| block_times[*cfg.loop_blocks(header).last().unwrap_or(&header)].1;

        // Backwards, so that a derived pointer's end is final before it extends its source's.
        let mut ends = times.clone();
        let reach = |ends: &mut SecondaryMap<Value, u32>, pointer, block, until: u32| {
            if function.values[pointer].ty == Some(Scalar::Ptr) {
                let entered = cfg
                    .loops_around(block)
                    .take_while(|&header| times[pointer] < block_times[header].0);
                let end = entered.last().map_or(0, loop_end);
                ends[pointer] = ends[pointer].max(until).max(end);
            }
        };
        for &block in cfg.order.iter().rev() {
            let (data, at_end) = (&function.blocks[block], block_times[block].1);
            for edge in data.terminator.edges() {
                for (&argument, &parameter) in edge.arguments.iter().zip(function.bound_by(edge)) {
                    // What goes round a back edge came from before the loop, by way of a header
                    // parameter whose end is not known yet.
                    let carried = matches!(data.terminator, Terminator::Continue(_));
                    let until = if carried { now } else { at_end.max(ends[parameter]) };
                    reach(&mut ends, argument, block, until);
                }
            }
            for &value in data.body.iter().rev() {
                let op = function.op(value);
                let until = match *op {
                    Op::Offset { .. } | Op::Index { .. } | Op::Select { .. } => ends[value],
                    // A stored pointer may be read back at any later time.
                    Op::Store { value: stored, .. } if function.ty(stored) == Scalar::Ptr => now,
                    _ => times[value],
                };
                op.for_each_operand(|operand| reach(&mut ends, operand, block, until));
            }
        }
        Self { times, ends }
    }

    /// When the instruction runs.
    pub(crate) fn time(&self, value: Value) -> u32 {
        self.times[value]
    }

    /// The last time at which the pointer, or one derived from it, is used.
    pub(crate) fn end(&self, pointer: Value) -> u32 {
        self.ends[pointer]
    }
}
