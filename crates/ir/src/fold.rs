//! The value of a pure instruction, given the values of its operands.

use plimsoll_runtime::{Scalar, ops};

use crate::{Function, Op, Overflow, Value};

/// The result of an instruction on constants. A check is never folded: that takes a proof.
pub(crate) fn constant(function: &Function, ty: Option<Scalar>, op: &Op) -> Option<u64> {
    if op.site().is_some() {
        return None;
    }
    compute(function, ty?, op, |value| function.as_constant(value))
}

/// Computes an arithmetic instruction. Gives `None` for any other instruction, where an operand
/// is unknown, where the instruction faults, and where a fact that it relies on is false.
pub fn compute(
    function: &Function,
    ty: Scalar,
    op: &Op,
    bits: impl Fn(Value) -> Option<u64>,
) -> Option<u64> {
    Some(match *op {
        Op::Unary { op, a } => ops::unary(op, ty, bits(a)?),
        Op::Binary { op, a, b, overflow } => {
            let (a, b) = (bits(a)?, bits(b)?);
            let divides_by_zero = op.is_division() && ty.is_integer() && b == 0;
            if divides_by_zero || (overflow != Overflow::Wrap && ops::overflows(op, ty, a, b)) {
                return None;
            }
            ops::binary(op, ty, a, b)
        }
        Op::Overflows { op, a, b } => ops::overflows(op, function.ty(a), bits(a)?, bits(b)?).into(),
        Op::Compare { comparison, a, b } => {
            ops::compare(comparison, function.ty(a), bits(a)?, bits(b)?).into()
        }
        Op::Cast { a, fits } => {
            let (from, a) = (function.ty(a), bits(a)?);
            if fits && !ops::cast_fits(from, ty, a) {
                return None;
            }
            ops::cast(from, ty, a)
        }
        Op::Bitcast { a } => ty.wrap(bits(a)?),
        Op::Select { condition, then, otherwise } => {
            bits(if bits(condition)? != 0 { then } else { otherwise })?
        }
        _ => return None,
    })
}
