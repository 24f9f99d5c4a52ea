//! Moves instructions whose operands do not change out of counted loops.
//!
//! Needs one of two things. The instruction cannot fault, and it then loses any claim that its
//! result fits, which may rest on a check that it passes over. Or it is sure to run, before
//! anything in the loop that can be observed. A load also needs every write of the loop to be
//! elsewhere.

use cranelift_entity::PrimaryMap;
use plimsoll_ir::{Block, Cfg, Field, FieldId, Function, Op, Scalar, Terminator, Value};
use rustc_hash::FxHashSet;

use super::{Loop, is_total, wrapping};
use crate::alias::{self, Access, Writes};

/// Each load is compared with each write.
const MOST_WRITES: usize = 64;

type Fields = PrimaryMap<FieldId, Field>;

pub(crate) fn hoist(function: &mut Function, fields: &Fields) {
    let (cfg, loops) = super::find(function);
    for the_loop in &loops {
        hoist_from(function, &cfg, the_loop, fields);
    }
}

fn hoist_from(function: &mut Function, cfg: &Cfg, the_loop: &Loop, fields: &Fields) {
    let blocks = cfg.loop_blocks(the_loop.header).iter().map(|&block| &function.blocks[block]);
    let mut varying: FxHashSet<Value> =
        blocks.flat_map(|data| data.parameters.iter().chain(&data.body)).copied().collect();
    let written = writes(function, the_loop);
    let mut sure = the_loop.constant_passes(function).is_some_and(|passes| passes > 0);
    for block in run_by_every_pass(function, cfg, the_loop) {
        sure &= block == the_loop.body.block;
        for value in std::mem::take(&mut function.blocks[block].body) {
            let op = function.op(value).clone();
            let mut invariant = true;
            op.for_each_operand(|it| invariant &= !varying.contains(&it));
            let moves = invariant
                && match op {
                    Op::Load { address } => {
                        let read = Access { address, bytes: function.ty(value).bytes() };
                        let is_plain_number =
                            !matches!(function.ty(value), Scalar::Bool | Scalar::Ptr);
                        let spares = |&write| alias::is_untouched(function, read, write);
                        (sure || is_plain_number && lies_in_field(function, fields, read))
                            && written.as_ref().is_some_and(|all| all.iter().all(spares))
                    }
                    Op::Offset { .. } => {
                        sure || lies_in_field(function, fields, Access { address: value, bytes: 0 })
                    }
                    Op::Index { .. } | Op::Check { .. } | Op::Assume { .. } => sure,
                    Op::Binary { .. } if sure => true,
                    _ => op.site().is_none() && is_total(function, value),
                };
            if moves {
                varying.remove(&value);
                function.values[value].op = if sure { op } else { wrapping(op) };
            } else {
                sure &= !op.has_effect() || matches!(op, Op::Assume { .. });
            }
            function.blocks[if moves { the_loop.preheader } else { block }].body.push(value);
        }
    }
}

/// The loop's own blocks that every complete pass runs, in order. Others may be rare.
fn run_by_every_pass(function: &Function, cfg: &Cfg, the_loop: &Loop) -> Vec<Block> {
    let latches = cfg.predecessors(the_loop.header).iter().copied();
    let latches =
        latches.filter(|&it| matches!(function.blocks[it].terminator, Terminator::Continue(_)));
    let last = latches.reduce(|a, b| cfg.common_dominator(a, b));
    let chain = std::iter::successors(last, |&block| cfg.dominator(block));
    let mut blocks: Vec<Block> = chain.take_while(|&block| block != the_loop.header).collect();
    blocks.retain(|&block| cfg.innermost_loop(block) == Some(the_loop.header));
    blocks.reverse();
    blocks
}

/// Absent where the loop may write anything.
fn writes(function: &Function, the_loop: &Loop) -> Option<Vec<Access>> {
    let mut all = Vec::new();
    for value in the_loop.instructions(function) {
        match alias::writes(function, value) {
            Writes::Nothing => {}
            Writes::Only(access) if all.len() < MOST_WRITES => all.push(access),
            _ => return None,
        }
    }
    Some(all)
}

/// Such bytes are there whatever has been checked.
fn lies_in_field(function: &Function, fields: &Fields, access: Access) -> bool {
    let (base, offset) = alias::split_offset(function, access.address);
    let end = offset + u64::from(access.bytes);
    matches!(*function.op(base), Op::FieldAddress(field) if end <= fields[field].bytes.into())
}
