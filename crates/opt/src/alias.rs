//! Decides when two accesses share no byte.
//!
//! It rests on two facts of the IR: a pointer stays within the object that it was derived from,
//! and memory that is written through a pointer parameter or a field is reached in no other way.

use plimsoll_ir::{Function, Op, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Access {
    pub address: Value,
    pub bytes: u32,
}

/// What an instruction may overwrite.
pub(crate) enum Writes {
    Nothing,
    Only(Access),
    Anything,
}

pub(crate) fn writes(function: &Function, instruction: Value) -> Writes {
    match *function.op(instruction) {
        Op::Store { address, value } => {
            Writes::Only(Access { address, bytes: function.ty(value).bytes() })
        }
        Op::Copy { to, bytes, .. } | Op::Fill { to, bytes, .. } => {
            Writes::Only(Access { address: to, bytes })
        }
        Op::Call { .. } | Op::CallNative { .. } | Op::Yield => Writes::Anything,
        _ => Writes::Nothing,
    }
}

/// The pointer that `pointer` was derived from.
pub(crate) fn origin(function: &Function, mut pointer: Value) -> Value {
    while let Op::Offset { base, .. } | Op::Index { base, .. } = function.op(pointer) {
        pointer = *base;
    }
    pointer
}

/// The pointer less its constant offsets, and their sum.
pub(crate) fn split_offset(function: &Function, mut pointer: Value) -> (Value, u64) {
    let mut offset = 0;
    while let Op::Offset { base, bytes } = *function.op(pointer) {
        (pointer, offset) = (base, offset + u64::from(bytes));
    }
    (pointer, offset)
}

/// Whether the pointers reach different objects, given that one of them is written through.
pub(crate) fn in_different_objects(function: &Function, a: Value, b: Value) -> bool {
    let is_object = |pointer| match function.op(pointer) {
        Op::Alloc { .. } | Op::FieldAddress(_) | Op::ConstAddress(_) => true,
        _ => function.parameters().contains(&pointer),
    };
    let (a, b) = (origin(function, a), origin(function, b));
    let same = a == b || (function.op(a).is_floating() && function.op(a) == function.op(b));
    is_object(a) && is_object(b) && !same
}

/// Whether a write to `written` leaves `read` as it was. Both are within one pass of every loop,
/// so that equal values are equal addresses.
pub(crate) fn is_untouched(function: &Function, read: Access, written: Access) -> bool {
    let [(read_base, from), (written_base, to)] =
        [read, written].map(|it| split_offset(function, it.address));
    if read_base == written_base {
        return from + u64::from(read.bytes) <= to || to + u64::from(written.bytes) <= from;
    }
    in_different_objects(function, read_base, written_base)
}
