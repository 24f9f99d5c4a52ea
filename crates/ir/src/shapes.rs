//! What the optimiser asks of native code's loops and branches. The IR means the same without any of it.

use std::collections::{BTreeMap, BTreeSet};

use crate::{BinaryOp, Scalar, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A loop that is not worth unrolling or vectorising, such as one for what another leaves over.
    Small,
    /// The same, with a constant end that it leaves before. The count is there for the bound alone.
    Capped,
    /// A loop that may be unrolled, but not vectorised.
    Scalar,
    Lockstep(Lockstep),
    /// A block, and no header, that branches are unlikely to lead to.
    Seldom,
}

/// A loop whose passes run several at once, one in each lane of a vector. That holds because:
/// - It counts from zero in 64 bits, and makes at least one pass.
/// - Its body has no check and no exit, and branches only around a single load or store.
/// - Its stores come last, no load reads what they write, and no two write the same byte.
/// - Each parameter of its header is `op(parameter, term)` in the next pass, with an operator whose
///   order does not matter, or else a value that does not depend on that parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lockstep {
    /// The passes that run at once, a power of two.
    pub lanes: u32,
    /// The loop makes at most so many passes. Otherwise it makes a multiple of them.
    pub partial: bool,
    /// The size of a vector register.
    pub register_bytes: u32,
    /// For each load and store whose address moves by a constant.
    pub strides: BTreeMap<Value, Stride>,
    /// Conversions from floats whose result is not used where it does not fit.
    pub unsaturated: BTreeSet<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stride {
    /// From one pass's address to the next.
    pub bytes: i64,
    /// The address is an `Offset` into a record of that many bytes. A load may read all of the
    /// record, and the stores to one record may be made together.
    pub in_record: bool,
}

/// The number that an operator of a reduction leaves any other unchanged with.
pub fn identity(op: BinaryOp, ty: Scalar) -> i128 {
    match op {
        BinaryOp::And => -1,
        BinaryOp::Min => ty.greatest(),
        BinaryOp::Max => ty.least(),
        _ => 0,
    }
}
