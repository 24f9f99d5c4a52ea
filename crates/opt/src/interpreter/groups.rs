//! Runs the passes of a tiny loop in groups, so that most of them have no back edge to pay for.
//!
//! A new loop makes the whole groups, and the old one what is left.

use plimsoll_ir::{BinaryOp, Builder, Edge, Function, Op, Scalar, Terminator, Value};

use crate::loops::{self, Loop};
use crate::with_builder;

const GROUP: u64 = 4;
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
    let (start, ty) = (the_loop.initial[0], builder.ty(the_loop.end));
    let count = Scalar::integer(ty.bytes(), false);
    let is_even = the_loop.constant_passes(builder.function()).is_some_and(|it| it % GROUP == 0);
    builder.switch_to(the_loop.preheader);
    let end = builder.binary(BinaryOp::Max, the_loop.end, start);
    let passes = builder.binary(BinaryOp::Sub, end, start);
    let (passes, shift) = (builder.cast(passes, count), builder.int(count, GROUP.ilog2()));
    let (zero, groups) = (builder.int(count, 0), builder.binary(BinaryOp::Shr, passes, shift));

    let outer =
        builder.begin_loop(zero, groups, Some(the_loop.max_passes / GROUP), the_loop.location);
    let parameters_of = |builder: &mut Builder, block, like: &[Value]| -> Vec<Value> {
        like.iter().map(|&it| builder.block_parameter(block, builder.ty(it))).collect()
    };
    let carried = parameters_of(builder, outer.header, &the_loop.initial);
    let entry = builder.function_mut().blocks[the_loop.preheader].terminator.edges_mut();
    entry.for_each(|edge| edge.arguments.extend(&the_loop.initial));

    let mut parameters = carried.clone();
    for pass in 1..=GROUP {
        let block = builder.block();
        let next_pass = |arguments| Terminator::Jump(Edge { block, arguments });
        the_loop.copy_body(builder, &parameters, |_, op| Some(op), next_pass);
        builder.switch_to(block);
        let step = builder.int(ty, pass);
        let index =
            builder.arithmetic(BinaryOp::Add, carried[0], step, plimsoll_ir::Overflow::Never);
        parameters = [vec![index], parameters_of(builder, block, &carried[1..])].concat();
    }
    builder.terminate(Terminator::Continue(Edge { block: outer.header, arguments: parameters }));

    builder.switch_to(outer.exit);
    builder.jump(the_loop.header, &carried);
    let terminator = &mut builder.function_mut().blocks[the_loop.header].terminator;
    match terminator {
        Terminator::Loop { exit, .. } if is_even => *terminator = Terminator::Jump(exit.clone()),
        Terminator::Loop { max_passes, .. } => *max_passes = Some(GROUP - 1),
        _ => {}
    }
}
