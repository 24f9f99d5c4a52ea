//! Moves instructions whose operands do not change out of counted loops.
//!
//! Needs one of two things. The instruction cannot fault, and it then loses any claim that its
//! result fits, which may rest on a check that it passes over. Or it is sure to run, before
//! anything in the loop that can be observed. A load also needs every write of the loop to be
//! elsewhere.

use cranelift_entity::PrimaryMap;
use plimsoll_ir::{
    Block, Builder, Cfg, Comparison, Edge, Field, FieldId, Function, Op, Scalar, Terminator, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Loop, is_total, proceed_if, wrapping};
use crate::alias::{self, Access, Writes};
use crate::{Sites, with_builder};

/// Each load is compared with each write.
const MOST_WRITES: usize = 64;

/// Reading before the loop takes a test.
const FEWEST_PASSES: u64 = 8;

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

/// Reads before an innermost loop what all its passes read, where the loop makes a pass at all.
///
/// Needs: no check that is left before the load can be the one that makes it safe. That one would
/// be of a sub-slice, or of an index that does not change.
pub(crate) fn hoist_loads(function: &mut Function, sites: &Sites) -> bool {
    let (cfg, loops) = super::find(function);
    let mut changed = false;
    for the_loop in loops.iter().filter(|it| it.is_innermost && it.max_passes >= FEWEST_PASSES) {
        let Some(written) = writes(function, the_loop) else { continue };
        let mut varying: FxHashSet<Value> = the_loop.instructions(function).collect();
        varying.extend(
            cfg.loop_blocks(the_loop.header).iter().flat_map(|&it| &function.blocks[it].parameters),
        );
        let (mut addresses, mut loads) = (Vec::new(), Vec::new());
        let blocks = run_by_every_pass(function, &cfg, the_loop);
        for &value in blocks.iter().flat_map(|&block| &function.blocks[block].body) {
            let (op, mut invariant) = (function.op(value), true);
            op.for_each_operand(|it| invariant &= !varying.contains(&it));
            match *op {
                Op::Check { site, .. } if !crate::is_bounds_check(&sites[site]) => {}
                Op::Check { condition, .. } | Op::Assume { condition } => match *function
                    .op(condition)
                {
                    Op::Compare { comparison: Comparison::Lt, a, .. } if varying.contains(&a) => {}
                    _ => break,
                },
                Op::Offset { .. } | Op::Index { .. } if invariant => {
                    varying.remove(&value);
                    addresses.push(value);
                }
                Op::Load { address }
                    if invariant && !matches!(function.ty(value), Scalar::Bool | Scalar::Ptr) =>
                {
                    let read = Access { address, bytes: function.ty(value).bytes() };
                    let is_spared =
                        written.iter().all(|&it| alias::is_untouched(function, read, it));
                    loads.extend(is_spared.then_some(value));
                }
                _ => {}
            }
        }
        if !loads.is_empty() {
            with_builder(function, |builder| read_before(builder, the_loop, &addresses, &loads));
            changed = true;
        }
    }
    changed
}

/// Each load becomes a parameter of a new block before the loop.
fn read_before(builder: &mut Builder, the_loop: &Loop, addresses: &[Value], loads: &[Value]) {
    let merge = builder.block();
    let zeros = loads.iter().map(|&it| builder.emit(builder.ty(it), Op::Const(0))).collect();
    builder.switch_to(the_loop.preheader);
    builder.origin = builder.function().blocks[the_loop.header].origin;
    let runs = builder.compare(Comparison::Lt, the_loop.initial[0], the_loop.end);
    proceed_if(builder, runs, Edge { block: merge, arguments: zeros });
    let mut copies = FxHashMap::default();
    for &value in addresses.iter().chain(loads) {
        let mut op = builder.function().op(value).clone();
        op.map_operands(|it| copies.get(&it).copied().unwrap_or(it));
        copies.insert(value, builder.emit(builder.ty(value), op));
    }
    builder.jump(merge, &loads.iter().map(|it| copies[it]).collect::<Vec<_>>());
    builder.switch_to(merge);
    builder.jump(the_loop.header, &the_loop.initial);
    let function = builder.function_mut();
    the_loop
        .blocks
        .iter()
        .for_each(|&it| function.blocks[it].body.retain(|it| !loads.contains(it)));
    loads.iter().for_each(|&it| function.values[it].op = Op::Parameter);
    function.blocks[merge].parameters = loads.to_vec();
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
