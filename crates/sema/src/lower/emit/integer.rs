//! Integer arithmetic: wrapping for `Word` and `Byte`, checked for the exact types.

use plimsoll_ir::{BinaryOp, Comparison, FaultKind, Overflow, Scalar, UnaryOp, Value};

use super::{Emitter, unsigned};
use crate::hir::{self, IntType};

/// The result of an operation that may not fit its type.
#[derive(Clone, Copy)]
pub struct Wrapped {
    /// The low half of the true result.
    pub low: Value,
    /// The high half. Like `below`, it means something only where `overflows` holds.
    pub high: Value,
    pub overflows: Value,
    /// The true result is below the type, and not above it.
    pub below: Value,
}

impl Emitter<'_> {
    /// Any operator from `Add` to `BitXor`.
    pub(super) fn integer(&mut self, op: hir::BinaryOp, ty: IntType, a: Value, b: Value) -> Value {
        use hir::BinaryOp::*;
        match op {
            Lsl | Asl | Lsr | Asr if ty.wraps => self.word_shift(op, a, b),
            Asl => self.exact_asl(a, b),
            Lsl | Lsr | Asr => {
                let inside = self.is_below(b, ty.bits.into());
                self.require(inside, FaultKind::Shift);
                let ty = self.ty(a);
                let count = self.cast_fitting(b, ty);
                self.shift(op, a, count)
            }
            Div | Rem if !ty.wraps => {
                self.require_divisor(b);
                if ty.signed {
                    let overflows = self.quotient_overflows(a, b);
                    let fits = self.not(overflows);
                    self.require(fits, FaultKind::Division);
                }
                self.arithmetic(machine_op(op), a, b, Overflow::Never)
            }
            Add | Sub | Mul if !ty.wraps => {
                let site = self.site(FaultKind::Overflow);
                self.arithmetic(machine_op(op), a, b, Overflow::Check(site))
            }
            _ => self.wrapping(op, a, b),
        }
    }

    /// A shift's count is taken modulo the width.
    pub(super) fn wrapping(&mut self, op: hir::BinaryOp, a: Value, b: Value) -> Value {
        use hir::BinaryOp::*;
        if matches!(op, Div | Rem) {
            self.require_divisor(b);
        }
        let ty = self.ty(a);
        let b = self.cast(b, ty);
        match op {
            Lsl | Asl | Lsr | Asr => self.shift(op, a, b),
            _ => self.binary(machine_op(op), a, b),
        }
    }

    pub fn require_divisor(&mut self, b: Value) {
        let usable = self.is(b, Comparison::Ne, 0);
        self.require(usable, FaultKind::Division);
    }

    /// Whether an integer of any type is in `0..end`.
    fn is_below(&mut self, a: Value, end: u64) -> Value {
        let magnitude = self.cast(a, Scalar::U64);
        self.is(magnitude, Comparison::Lt, end)
    }

    fn quotient_overflows(&mut self, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        match self.known(b) {
            Some(divisor) if divisor != -1 => self.bool(false),
            _ if !ty.is_signed() => self.bool(false),
            _ => {
                let both =
                    vec![self.is(a, Comparison::Eq, ty.least()), self.is(b, Comparison::Eq, -1)];
                self.all(both)
            }
        }
    }

    /// The count has the value's type.
    fn shift(&mut self, op: hir::BinaryOp, a: Value, count: Value) -> Value {
        let ty = self.ty(a);
        match op {
            hir::BinaryOp::Asr => self.binary(BinaryOp::Shr, a, count),
            hir::BinaryOp::Lsr => {
                let (bits, count) = (self.cast(a, unsigned(ty)), self.cast(count, unsigned(ty)));
                let shifted = self.binary(BinaryOp::Shr, bits, count);
                self.cast(shifted, ty)
            }
            _ => self.binary(BinaryOp::Shl, a, count),
        }
    }

    /// A `Byte` shifts as a `Word` does, and then keeps its eight bits.
    fn word_shift(&mut self, op: hir::BinaryOp, a: Value, count: Value) -> Value {
        let (ty, word) = (self.ty(a), self.cx.word());
        if self.known(count).is_some_and(|count| (0..ty.bits().into()).contains(&count)) {
            return self.wrapping(op, a, count);
        }
        let wide = self.cast(a, word);
        let shifted = self.wrapping(op, wide, count);
        self.cast(shifted, ty)
    }

    fn exact_asl(&mut self, a: Value, count: Value) -> Value {
        let ty = self.ty(a);
        let factor = self.known(count).filter(|count| (0..64).contains(count)).map(|it| 1 << it);
        if let Some(factor) = factor.filter(|&factor| factor <= ty.greatest()) {
            let (factor, site) = (self.int(ty, factor), self.site(FaultKind::Overflow));
            return self.arithmetic(BinaryOp::Mul, a, factor, Overflow::Check(site));
        }
        let shifted = self.scaled(a, count, false);
        let fits = self.not(shifted.overflows);
        self.require(fits, FaultKind::Overflow);
        shifted.low
    }

    /// `a * 2^count`. Unless the type `wraps`, a negative count faults.
    pub fn scaled(&mut self, a: Value, mut count: Value, wraps: bool) -> Wrapped {
        let (ty, width) = (self.ty(a), self.ty(a).bits());
        if wraps {
            count = self.with(BinaryOp::And, count, self.cx.word().bits() - 1);
        } else if self.ty(count).is_signed() {
            let natural = self.is(count, Comparison::Ge, 0);
            self.require(natural, FaultKind::Shift);
        }
        let (near, not_far) =
            (self.is_below(count, width.into()), self.is_below(count, (2 * width).into()));
        let (count, zero) = (self.cast(count, ty), self.int(ty, 0));
        let shifted = self.binary(BinaryOp::Shl, a, count);
        let low = self.select(near, shifted, zero);

        // Two shifts, because a count of the whole width would be a count of 0.
        let (half, rest) = (self.with(BinaryOp::Shr, a, 1), self.not(count));
        let lost = self.binary(BinaryOp::Shr, half, rest);
        let all_lost = self.select(not_far, shifted, zero);
        let high = self.select(near, lost, all_lost);

        let restored = self.binary(BinaryOp::Shr, low, count);
        let overflows = self.compare(Comparison::Ne, restored, a);
        Wrapped { low, high, overflows, below: self.is(a, Comparison::Lt, 0) }
    }

    /// `Add` to `Rem`. A divisor has been checked.
    pub fn overflowing(&mut self, op: hir::BinaryOp, a: Value, b: Value) -> Wrapped {
        let (op, ty) = (machine_op(op), self.ty(a));
        let low = self.binary(op, a, b);
        let overflows = match op {
            BinaryOp::Div => self.quotient_overflows(a, b),
            BinaryOp::Rem => self.bool(false),
            _ => self.overflows(op, a, b),
        };
        let below = match (op, ty.is_signed()) {
            (BinaryOp::Add, true) => self.is(b, Comparison::Lt, 0),
            (BinaryOp::Sub, true) => self.is(b, Comparison::Gt, 0),
            (BinaryOp::Mul, true) => self.signs_differ(a, b),
            _ => self.bool(op == BinaryOp::Sub),
        };
        let high = match op {
            BinaryOp::Mul => self.binary(BinaryOp::MulHigh, a, b),
            _ => self.choose(below, ty, -1, (!ty.is_signed()).into()),
        };
        Wrapped { low, high, overflows, below }
    }

    pub(super) fn signs_differ(&mut self, a: Value, b: Value) -> Value {
        let mixed = self.binary(BinaryOp::Xor, a, b);
        self.is(mixed, Comparison::Lt, 0)
    }

    /// The nearest value to the true result.
    pub(super) fn saturate(&mut self, result: Wrapped) -> Value {
        let ty = self.ty(result.low);
        let nearest = self.choose(result.below, ty, ty.least(), ty.greatest());
        self.select(result.overflows, nearest, result.low)
    }

    /// `Add` to `Div`.
    pub(super) fn saturating(&mut self, op: hir::BinaryOp, a: Value, b: Value) -> Value {
        match op {
            hir::BinaryOp::Add => return self.binary(BinaryOp::SaturatingAdd, a, b),
            hir::BinaryOp::Sub => return self.binary(BinaryOp::SaturatingSub, a, b),
            hir::BinaryOp::Div => self.require_divisor(b),
            _ => {}
        }
        let result = self.overflowing(op, a, b);
        self.saturate(result)
    }

    /// `Neg` or `Abs` of an exact integer.
    pub(super) fn exact_negation(&mut self, op: UnaryOp, a: Value) -> Value {
        let ty = self.ty(a);
        let exists = match (ty.is_signed(), op) {
            (true, _) => self.is(a, Comparison::Gt, ty.least()),
            (false, UnaryOp::Neg) => self.is(a, Comparison::Eq, 0),
            (false, _) => return a,
        };
        self.require(exists, FaultKind::Negation);
        if op == UnaryOp::Abs {
            return self.unary(op, a);
        }
        let zero = self.int(ty, 0);
        self.arithmetic(BinaryOp::Sub, zero, a, Overflow::Never)
    }
}

/// The instruction for an arithmetic, bitwise or eager logical operator.
pub(super) fn machine_op(op: hir::BinaryOp) -> BinaryOp {
    use hir::BinaryOp::*;
    match op {
        Add => BinaryOp::Add,
        Sub => BinaryOp::Sub,
        Mul => BinaryOp::Mul,
        Div => BinaryOp::Div,
        Rem => BinaryOp::Rem,
        BitAnd | And => BinaryOp::And,
        BitOr | Or => BinaryOp::Or,
        BitXor | Xor => BinaryOp::Xor,
        _ => unreachable!("{op:?} is no single instruction"),
    }
}
