//! `Fixed` products and quotients, exact in twice the width of a word.
//!
//! A product rounds down and a quotient toward zero. The other operators are a `Word`'s.

use plimsoll_ir::{BinaryOp, Comparison, Scalar, UnaryOp, Value};

use super::{Emitter, Wrapped, unsigned};
use crate::hir;

/// Half of a `u64`: the size of a digit in long division.
const DIGIT_BITS: u8 = 32;

impl Emitter<'_> {
    /// `Add` to `Rem`. A divisor has been checked.
    pub fn fixed_overflowing(
        &mut self,
        op: hir::BinaryOp,
        frac: u8,
        a: Value,
        b: Value,
    ) -> Wrapped {
        match op {
            hir::BinaryOp::Mul if frac > 0 => self.fixed_product(frac, a, b),
            hir::BinaryOp::Div if frac > 0 => self.fixed_quotient(frac, a, b),
            _ => self.overflowing(op, a, b),
        }
    }

    fn fixed_product(&mut self, frac: u8, a: Value, b: Value) -> Wrapped {
        let ty = self.ty(a);
        let (bottom, top) =
            (self.binary(BinaryOp::Mul, a, b), self.binary(BinaryOp::MulHigh, a, b));
        let bottom = self.cast(bottom, unsigned(ty));
        let bottom = self.with(BinaryOp::Shr, bottom, frac);
        let (bottom, middle) =
            (self.cast(bottom, ty), self.with(BinaryOp::Shl, top, ty.bits() - u32::from(frac)));
        let (low, high) =
            (self.binary(BinaryOp::Or, middle, bottom), self.with(BinaryOp::Shr, top, frac));
        let sign = self.with(BinaryOp::Shr, low, ty.bits() - 1);
        let overflows = self.compare(Comparison::Ne, high, sign);
        Wrapped { low, high, overflows, below: self.is(top, Comparison::Lt, 0) }
    }

    /// The high half of the result is not computed: no arm of a `Fixed` sees it.
    fn fixed_quotient(&mut self, frac: u8, a: Value, b: Value) -> Wrapped {
        let (ty, below) = (self.ty(a), self.signs_differ(a, b));
        let [dividend, divisor] = [a, b].map(|operand| {
            let wide = self.cast_fitting(operand, Scalar::I64);
            let magnitude = self.unary(UnaryOp::Abs, wide);
            self.cast(magnitude, Scalar::U64)
        });
        let (magnitude, too_wide) = if ty == Scalar::I64 {
            self.long_quotient(dividend, divisor, frac)
        } else {
            let scaled = self.with(BinaryOp::Shl, dividend, frac);
            (self.binary(BinaryOp::Div, scaled, divisor), self.bool(false))
        };
        let greatest = self.choose(below, Scalar::U64, -ty.least(), ty.greatest());
        let too_great = self.compare(Comparison::Gt, magnitude, greatest);
        let overflows = self.binary(BinaryOp::Or, too_wide, too_great);
        let positive = self.cast(magnitude, ty);
        let negative = self.unary(UnaryOp::Neg, positive);
        let low = self.select(below, negative, positive);
        Wrapped { low, high: low, overflows, below }
    }

    /// The low 64 bits of `dividend * 2^frac / divisor`, and whether it has more.
    fn long_quotient(&mut self, dividend: Value, divisor: Value, frac: u8) -> (Value, Value) {
        let mut quotient = self.binary(BinaryOp::Div, dividend, divisor);
        let too_wide = self.is(quotient, Comparison::Gt, u64::MAX >> frac);
        let whole = self.binary(BinaryOp::Mul, quotient, divisor);
        let remainder = self.binary(BinaryOp::Sub, dividend, whole);

        let spare = self.unary(UnaryOp::LeadingZeros, divisor);
        let divisor = self.binary(BinaryOp::Shl, divisor, spare);
        let mut remainder = self.binary(BinaryOp::Shl, remainder, spare);
        for bits in [frac.min(DIGIT_BITS), frac.saturating_sub(DIGIT_BITS)] {
            if bits > 0 {
                let digit = self.next_digit(&mut remainder, divisor, bits);
                let shifted = self.with(BinaryOp::Shl, quotient, bits);
                quotient = self.binary(BinaryOp::Or, shifted, digit);
            }
        }
        (quotient, too_wide)
    }

    /// Divides `remainder * 2^bits` by a greater divisor whose top bit is set. The estimate from
    /// the divisor's upper half is at most two too high.
    fn next_digit(&mut self, remainder: &mut Value, divisor: Value, bits: u8) -> Value {
        let top = self.with(BinaryOp::Shr, *remainder, 64 - bits);
        let bottom = self.with(BinaryOp::Shl, *remainder, bits);
        let leading = self.with(BinaryOp::Shr, *remainder, DIGIT_BITS - bits);
        let upper_half = self.with(BinaryOp::Shr, divisor, DIGIT_BITS);
        let estimate = self.binary(BinaryOp::Div, leading, upper_half);
        let mut digit = self.with(BinaryOp::Min, estimate, (1u64 << bits) - 1);
        for _ in 0..2 {
            let high = self.binary(BinaryOp::MulHigh, digit, divisor);
            let low = self.binary(BinaryOp::Mul, digit, divisor);
            let tie = self.compare(Comparison::Eq, high, top);
            let by_low = self.compare(Comparison::Gt, low, bottom);
            let by_high = self.compare(Comparison::Gt, high, top);
            let too_high = self.select(tie, by_low, by_high);
            let excess = self.cast(too_high, Scalar::U64);
            digit = self.binary(BinaryOp::Sub, digit, excess);
        }
        let taken = self.binary(BinaryOp::Mul, digit, divisor);
        *remainder = self.binary(BinaryOp::Sub, bottom, taken);
        digit
    }
}
