//! Keeps LLVM's vectoriser away from indices that wrap round, as in `ring[(at + i) band 31]`.
//!
//! It would take such an index to move in a line, behind a test that it does not wrap. LLVM 22 can
//! lose that test where a loop needs two of them, and then reads the wrong elements.

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{BinaryOp, Block, Cfg, Function, Op, Overflow, Shape, Value};

/// The loops that a value moves with, and those that it wraps round with, as a bit for each depth.
#[derive(Clone, Copy, Default)]
struct Depths {
    moves: u64,
    wraps: u64,
}

pub(super) fn keep_scalar(function: &Function, shapes: &mut Vec<(Block, Shape)>) {
    let (cfg, mut depths) = (Cfg::new(function), SecondaryMap::<Value, Depths>::new());
    let bit = |header| 1 << cfg.loop_depth(header).min(63);
    for &block in &cfg.order {
        let data = &function.blocks[block];
        if data.terminator.is_loop_header() {
            data.parameters.iter().for_each(|&it| depths[it].moves = bit(block));
        }
        for &value in data.body.iter().filter(|&&it| !matches!(function.op(it), Op::Load { .. })) {
            let mut own = Depths::default();
            function.op(value).for_each_operand(|it| {
                own = Depths {
                    moves: own.moves | depths[it].moves,
                    wraps: own.wraps | depths[it].wraps,
                };
            });
            if wraps_round(function, value) {
                own.wraps = own.moves;
            }
            depths[value] = own;
            if let Op::Index { index, .. } = *function.op(value) {
                for header in
                    cfg.loops_around(block).filter(|&it| depths[index].wraps & bit(it) != 0)
                {
                    let is_new = shapes.iter().all(|shape| shape.0 != header);
                    shapes.extend(is_new.then_some((header, Shape::Scalar)));
                }
            }
        }
    }
}

fn wraps_round(function: &Function, value: Value) -> bool {
    match *function.op(value) {
        Op::Binary { op: BinaryOp::And | BinaryOp::Rem, .. } => true,
        Op::Binary { overflow: Overflow::Wrap, .. } => function.ty(value).bytes() < 8,
        Op::Cast { a, fits: false } => function.ty(value).bytes() < function.ty(a).bytes(),
        _ => false,
    }
}
