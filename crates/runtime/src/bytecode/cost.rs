//! The standard cost table. One unit is one simple instruction, dispatch included.
//!
//! The weights are what [`crate::calibrate`] measures on an AMD Zen 5, rounded to units. A host that
//! has measured its own processor passes those costs to [`crate::Module::bounds_with`].

use super::{Action, Decoded, Kind};
use crate::Scalar;
use crate::ops::{BinaryOp, UnaryOp};

/// A copy or a fill pays one unit for each of these that it writes. That is far more than it
/// takes in the cache, which a large one may miss.
const BYTES_PER_UNIT: u64 = 8;
const ARGUMENTS_PER_UNIT: u64 = 4;

impl Decoded<'_> {
    /// The most that the instruction itself costs, leaving out the callee or native that it runs.
    pub fn cost(&self) -> u64 {
        let count = |kind| self.operand(kind).unwrap_or(0);
        weight(self.action())
            + count(Kind::Bytes).div_ceil(BYTES_PER_UNIT)
            + count(Kind::Arguments).div_ceil(ARGUMENTS_PER_UNIT)
    }
}

fn weight(action: Action) -> u64 {
    use Action::*;
    use BinaryOp::{Div, Mul, Rem, SaturatingAdd, SaturatingSub};
    use Scalar::{F32, F64};
    match action {
        Binary(op, ty) | BinaryImmediate(op, ty) => match (op, ty) {
            (Rem, F64) => 52,
            (Rem, F32) => 14,
            (Div, F32 | F64) => 7,
            (Mul, F32 | F64) => 4,
            (_, F32 | F64) | (Div | Rem, _) => 3,
            (SaturatingAdd | SaturatingSub, _) => 2,
            _ => 1,
        },
        Unary(UnaryOp::Sqrt, _) | AnyUnary() => 7,
        MultiplyAdd(F32 | F64) | MultiplySubtract(_) | AnyBinary() | AnyCast() => 5,
        Cast(F32 | F64, _) | SelectIf(_, F32 | F64) | Table() => 4,
        Cast(_, F32 | F64) | Compare(_, F32 | F64) | AnyOverflows() | Copy() | Fill() => 3,
        Branch(..) | BranchImmediate(..) | Jump() | LoopEnter(_) | LoopNext() | LoopSkip() => 2,
        Select() | SelectIf(..) | Call() | CallNative() => 2,
        _ => 1,
    }
}
