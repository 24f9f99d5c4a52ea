//! Takes the part of an address that a loop does not change out of that loop.
//!
//! In `a[i + k]`, inside a loop over `k`, the address of `a[i]` is made once. It need not lie inside
//! `a`: the VM's addresses wrap within their region, and only an access is checked.

use plimsoll_ir::{BinaryOp, Function, Op, Overflow, Scalar, Value};
use rustc_hash::FxHashSet;

use crate::alias;
use crate::loops::{self, Loop};

pub(super) fn hoist(function: &mut Function) {
    let (cfg, loops) = loops::find(function);
    for the_loop in &loops {
        let blocks = cfg.loop_blocks(the_loop.header).iter().map(|&block| &function.blocks[block]);
        let mut varying: FxHashSet<Value> =
            blocks.flat_map(|data| data.parameters.iter().chain(&data.body)).copied().collect();
        for &block in
            the_loop.blocks.iter().filter(|&&it| cfg.innermost_loop(it) == Some(the_loop.header))
        {
            for value in std::mem::take(&mut function.blocks[block].body) {
                let is_fixed = |value| !varying.contains(&value);
                let moves = match *function.op(value) {
                    Op::Offset { base, .. } => is_fixed(base),
                    Op::Index { base, index, .. } if is_fixed(base) && is_fixed(index) => true,
                    Op::Index { base, .. } if is_fixed(base) && !is_in_instance(function, base) => {
                        split(function, the_loop, value, is_fixed);
                        false
                    }
                    _ => false,
                };
                if moves {
                    varying.remove(&value);
                }
                function.blocks[if moves { the_loop.preheader } else { block }].body.push(value);
            }
        }
    }
    function.remove_dead_code();
}

/// An array at a fixed place has a cheaper instruction than any pointer has.
fn is_in_instance(function: &Function, pointer: Value) -> bool {
    let (base, _) = alias::split_offset(function, pointer);
    matches!(function.op(base), Op::FieldAddress(_) | Op::Alloc { .. })
}

/// Makes `base[fixed + other]` into `base[fixed][other]`.
fn split(
    function: &mut Function,
    the_loop: &Loop,
    address: Value,
    is_fixed: impl Fn(Value) -> bool,
) {
    let Op::Index { base, index, stride } = *function.op(address) else { return };
    let Op::Binary { op: BinaryOp::Add, a, b, overflow } = *function.op(index) else { return };
    let (fixed, other) = if is_fixed(a) { (a, b) } else { (b, a) };
    let is_exact = overflow != Overflow::Wrap || function.ty(index).bits() >= 32;
    // A constant goes into the access itself.
    if is_exact && is_fixed(fixed) && function.as_constant(fixed).is_none() {
        let start = function.add(Scalar::Ptr, Op::Index { base, index: fixed, stride });
        function.blocks[the_loop.preheader].body.push(start);
        function.values[address].op = Op::Index { base: start, index: other, stride };
    }
}
