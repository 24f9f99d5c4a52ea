//! Runs four passes of a short body at a time, and leaves at most three to the loop itself.

use plimsoll_ir::{Block, Function, Op, Scalar, Shape};

use crate::loops::{self, GROUP};
use crate::with_builder;

/// A longer body gains under a tenth, for five times its code.
const LARGEST_BODY: usize = 20;
/// A bound counts the passes that may be left over on top of all the others.
const FEWEST_PASSES: u64 = 128;
/// For a number of passes that leaves none over.
const FEWEST_WHOLE_PASSES: u64 = 32;

pub(super) fn unroll_short_passes(function: &mut Function, shapes: &mut Vec<(Block, Shape)>) {
    let (_, mut loops) = loops::find(function);
    loops.retain(|it| {
        let is_whole = it.constant_passes(function).is_some_and(|it| it.is_multiple_of(GROUP));
        let calls = |value| {
            matches!(
                function.op(value),
                Op::Call { .. }
                    | Op::CallNative { .. }
                    | Op::Alloc { .. }
                    | Op::Copy { .. }
                    | Op::Fill { .. }
            )
        };
        let is_integer = |value| !function.values[value].ty.is_some_and(Scalar::is_float);
        it.is_innermost
            && it.max_passes >= if is_whole { FEWEST_WHOLE_PASSES } else { FEWEST_PASSES }
            && it.size(function) <= LARGEST_BODY
            && !it.has_side_exit(function)
            && it.instructions(function).all(|value| !calls(value) && is_integer(value))
            && shapes.iter().all(|shape| shape.0 != it.header)
    });
    with_builder(function, |builder| {
        for the_loop in &loops {
            shapes.extend(
                [loops::group(builder, the_loop), the_loop.header].map(|it| (it, Shape::Small)),
            );
        }
    });
}
