//! The standard cost table. One unit is one simple instruction, dispatch included.
//!
//! The weights rank instructions by the work that they do. They are not cycles of any processor: a
//! host that has measured its own passes them to [`crate::Module::bounds_with`].

use super::{Action, Decoded, Kind};
use crate::ops::{BinaryOp, UnaryOp};

/// A copy or a fill pays one unit for each of these that it writes.
const BYTES_PER_UNIT: u64 = 8;

impl Decoded<'_> {
    /// The most that the instruction itself costs, leaving out the callee or native that it runs.
    pub fn cost(&self) -> u64 {
        use Action::*;
        let fixed = match self.action() {
            // Long division, by as many steps as the exponents differ.
            Binary(BinaryOp::Rem, ty) if ty.is_float() => 64 * u64::from(ty.bits()),
            Binary(op, _) | BinaryImmediate(op, _) if op.is_division() => 8,
            Unary(UnaryOp::Sqrt, _) => 8,
            AnyBinary() | CallNative() => 12,
            AnyUnary() | AnyOverflows() | AnyCast() | Copy() | Fill() => 6,
            Call() | Return() | Table() | LoopEnter(_) | MultiplyAdd(_) => 2,
            MultiplySubtract(_) | SelectIf(..) => 2,
            LoadPointer(_) | LoadIndexed(_) | LoadBounded(_) => 2,
            StorePointer(_) | StoreIndexed(_) | StoreBounded(_) => 2,
            _ => 1,
        };
        let written = self.operand(Kind::Bytes).unwrap_or(0).div_ceil(BYTES_PER_UNIT);
        fixed + written + self.operand(Kind::Arguments).unwrap_or(0)
    }
}
