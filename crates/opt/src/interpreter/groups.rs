//! Runs the passes of a tiny loop in groups, so that most of them have no back edge to pay for.
//!
//! A new loop makes the whole groups, and the old one what is left.

use plimsoll_ir::{Builder, Function, Op, Terminator};

use crate::loops::{self, GROUP, Loop};
use crate::with_builder;

/// The most instructions and blocks of a body that is worth its copies.
const TINY: usize = 14;
const FEWEST_PASSES: u64 = 32;

/// Returns whether it changed any loop.
pub(super) fn group_passes(function: &mut Function) -> bool {
    let (_, mut loops) = loops::find(function);
    loops.retain(|it| {
        let calls = |value| matches!(function.op(value), Op::Call { .. } | Op::CallNative { .. });
        (it.is_innermost && it.blocks.len() == 1 && it.size(function) <= TINY)
            && (FEWEST_PASSES..u64::MAX).contains(&it.max_passes)
            && !it.has_side_exit(function)
            && !it.instructions(function).any(calls)
    });
    with_builder(function, |builder| loops.iter().for_each(|it| group(builder, it)));
    function.compact();
    !loops.is_empty()
}

fn group(builder: &mut Builder, the_loop: &Loop) {
    let is_even = the_loop.constant_passes(builder.function()).is_some_and(|it| it % GROUP == 0);
    loops::group(builder, the_loop);
    let terminator = &mut builder.function_mut().blocks[the_loop.header].terminator;
    if is_even && let Terminator::Loop { exit, .. } = terminator {
        *terminator = Terminator::Jump(exit.clone());
    }
}
