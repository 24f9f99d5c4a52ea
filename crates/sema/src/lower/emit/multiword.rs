//! `Multiword` arithmetic: two's complement over limbs, least significant first, wrapping.
//!
//! Each operation is a loop over the limbs, so its code does not grow with their number. A few
//! limbs are written out, so that they can live in registers.

use plimsoll_ir::{BinaryOp, Comparison, FaultKind, Scalar, UnaryOp, Value};

use super::integer::machine_op;
use super::{Emitter, unsigned};
use crate::hir;

const MAX_UNROLLED_LIMBS: i128 = 4;

/// A number in memory.
#[derive(Clone, Copy)]
pub(super) struct Limbs {
    pub address: Value,
    pub count: u32,
}

impl Emitter<'_> {
    /// Any operator from `Add` to `BitXor`.
    pub(super) fn multiword(&mut self, op: hir::BinaryOp, frac: u32, a: Limbs, b: Value) -> Value {
        use hir::BinaryOp::*;
        let other = Limbs { address: b, ..a };
        let result = match op {
            Mul => self.product(frac, a, other),
            Div => self.quotient(frac, a, other),
            Rem => {
                let (_, remainder) = self.divide_magnitudes(0, a, other);
                let negative = self.is_negative(a);
                self.negated_if(negative, remainder)
            }
            Lsl | Asl | Lsr | Asr => self.shifted_limbs(op, a, b),
            Add | Sub => self.sum(machine_op(op), a, other).0,
            _ => self.map_limbs(a.count, |code, position| {
                let (a, b) = (code.limb(a, position), code.limb(other, position));
                code.binary(machine_op(op), a, b)
            }),
        };
        result.address
    }

    /// `Neg` or `Not`.
    pub(super) fn multiword_unary(&mut self, op: UnaryOp, a: Limbs) -> Value {
        if op == UnaryOp::Neg {
            let always = self.bool(true);
            return self.negated_if(always, a).address;
        }
        let complement = self.map_limbs(a.count, |code, position| {
            let limb = code.limb(a, position);
            code.not(limb)
        });
        complement.address
    }

    pub(super) fn limb_type(&self) -> Scalar {
        unsigned(self.cx.word())
    }

    fn new_limbs(&mut self, count: u32) -> Limbs {
        let bytes = count * self.limb_type().bytes();
        Limbs { address: self.alloc(bytes, 8), count }
    }

    fn limb_address(&mut self, number: Limbs, position: Value) -> Value {
        let stride = self.limb_type().bytes();
        match self.known(position) {
            Some(position) => self.part(number.address, position as u32 * stride),
            None => self.index(number.address, position, stride),
        }
    }

    fn limb(&mut self, number: Limbs, position: Value) -> Value {
        let address = self.limb_address(number, position);
        self.fetch(self.limb_type(), address)
    }

    fn set_limb(&mut self, number: Limbs, position: Value, limb: Value) {
        let address = self.limb_address(number, position);
        self.store(address, limb);
    }

    fn limbs_until(&mut self, end: Value, most: u32, mut pass: impl FnMut(&mut Self, Value)) {
        match self.known(end) {
            Some(end) if end <= MAX_UNROLLED_LIMBS => (0..end).for_each(|position| {
                let position = self.int(Scalar::I64, position);
                pass(self, position);
            }),
            _ => self.each(end, most.into(), pass),
        }
    }

    fn each_limb(&mut self, count: u32, pass: impl FnMut(&mut Self, Value)) {
        let end = self.int(Scalar::I64, count);
        self.limbs_until(end, count, pass);
    }

    fn map_limbs(&mut self, count: u32, mut limb: impl FnMut(&mut Self, Value) -> Value) -> Limbs {
        let result = self.new_limbs(count);
        self.each_limb(count, |code, position| {
            let limb = limb(code, position);
            code.set_limb(result, position, limb);
        });
        result
    }

    fn zero_limbs(&mut self, count: u32) -> Limbs {
        let zero = self.new_limbs(count);
        let bytes = count * self.limb_type().bytes();
        self.fill(zero.address, 0, bytes, 8);
        zero
    }

    fn limb_variable(&mut self, initial: u8) -> Value {
        let ty = self.limb_type();
        let initial = self.int(ty, initial);
        self.variable(initial)
    }

    pub(super) fn is_negative(&mut self, a: Limbs) -> Value {
        let (position, word) = (self.int(Scalar::I64, a.count - 1), self.cx.word());
        let top = self.limb(a, position);
        let top = self.cast(top, word);
        self.is(top, Comparison::Lt, 0)
    }

    /// `a + b` or `a - b`, and the carry or borrow out of it as a limb.
    fn add_limb(&mut self, op: BinaryOp, a: Value, b: Value) -> (Value, Value) {
        let (carries, ty) = (self.overflows(op, a, b), self.limb_type());
        (self.binary(op, a, b), self.cast(carries, ty))
    }

    /// `Add` or `Sub`, and the variable that holds the last carry or borrow.
    fn sum(&mut self, op: BinaryOp, a: Limbs, b: Limbs) -> (Limbs, Value) {
        let (carry, ty) = (self.limb_variable(0), self.limb_type());
        let result = self.map_limbs(a.count, |code, position| {
            let (a, b, carried) =
                (code.limb(a, position), code.limb(b, position), code.load(ty, carry));
            let (partial, first) = code.add_limb(op, a, b);
            let (limb, second) = code.add_limb(op, partial, carried);
            let either = code.binary(BinaryOp::Or, first, second);
            code.store(carry, either);
            limb
        });
        (result, carry)
    }

    fn negated_if(&mut self, condition: Value, a: Limbs) -> Limbs {
        let ty = self.limb_type();
        let (mask, one) = (self.choose(condition, ty, -1, 0), self.cast(condition, ty));
        let carry = self.variable(one);
        self.map_limbs(a.count, |code, position| {
            let (limb, carried) = (code.limb(a, position), code.load(ty, carry));
            let flipped = code.binary(BinaryOp::Xor, limb, mask);
            let (limb, next) = code.add_limb(BinaryOp::Add, flipped, carried);
            code.store(carry, next);
            limb
        })
    }

    /// `count` limbs of `a / 2^shift`, rounded down, where `a` goes on with ones if it is
    /// `negative`. `shift` is an `i64` far from the ends of its type, and may be negative.
    pub(super) fn window(&mut self, a: Limbs, negative: Value, shift: Value, count: u32) -> Limbs {
        let ty = self.limb_type();
        let first = self.with(BinaryOp::Shr, shift, ty.bits().ilog2());
        let bits = self.cast(shift, ty);
        let (above, zero) = (self.choose(negative, ty, -1, 0), self.int(ty, 0));
        let extended = |code: &mut Self, position: Value| {
            let inside = code.with(BinaryOp::Max, position, 0);
            let inside = code.with(BinaryOp::Min, inside, a.count - 1);
            let (limb, is_above) =
                (code.limb(a, inside), code.is(position, Comparison::Ge, a.count));
            let (limb, is_below) =
                (code.select(is_above, above, limb), code.is(position, Comparison::Lt, 0));
            code.select(is_below, zero, limb)
        };
        self.map_limbs(count, |code, position| {
            let lower = code.binary(BinaryOp::Add, first, position);
            let upper = code.with(BinaryOp::Add, lower, 1);
            let (lower, upper) = (extended(code, lower), extended(code, upper));
            let lower = code.binary(BinaryOp::Shr, lower, bits);
            // Two shifts, because a count of the whole width would be a count of 0.
            let (doubled, rest) = (code.with(BinaryOp::Shl, upper, 1), code.not(bits));
            let upper = code.binary(BinaryOp::Shl, doubled, rest);
            code.binary(BinaryOp::Or, lower, upper)
        })
    }

    /// As [`Self::window`], of a signed number and by a constant.
    pub(super) fn rescaled(&mut self, a: Limbs, shift: i64, count: u32) -> Limbs {
        if shift == 0 && count <= a.count {
            return Limbs { count, ..a };
        }
        let (negative, shift) = (self.is_negative(a), self.int(Scalar::I64, shift));
        self.window(a, negative, shift, count)
    }

    /// A count that is negative or too great shifts every bit out.
    fn shifted_limbs(&mut self, op: hir::BinaryOp, a: Limbs, count: Value) -> Limbs {
        let count = self.cast(count, Scalar::U64);
        let count = self.with(BinaryOp::Min, count, a.count * self.limb_type().bits());
        let (count, unsigned) = (self.cast_fitting(count, Scalar::I64), self.bool(false));
        let (negative, shift) = match op {
            hir::BinaryOp::Asr => (self.is_negative(a), count),
            hir::BinaryOp::Lsr => (unsigned, count),
            _ => (unsigned, self.unary(UnaryOp::Neg, count)),
        };
        self.window(a, negative, shift, a.count)
    }

    /// Enough limbs to hold `a * 2^frac`.
    fn widened_count(&self, a: Limbs, frac: u32) -> u32 {
        a.count + frac.div_ceil(self.limb_type().bits())
    }

    fn product(&mut self, frac: u32, a: Limbs, b: Limbs) -> Limbs {
        let (count, ty) = (self.widened_count(a, frac), self.limb_type());
        let (wide_a, wide_b) = (self.rescaled(a, 0, count), self.rescaled(b, 0, count));
        let (total, all) = (self.zero_limbs(count), self.int(Scalar::I64, count));
        self.each_limb(count, |code, row| {
            let (factor, carry) = (code.limb(wide_a, row), code.limb_variable(0));
            let columns = code.binary(BinaryOp::Sub, all, row);
            code.limbs_until(columns, count, |code, column| {
                let (limb, position) =
                    (code.limb(wide_b, column), code.binary(BinaryOp::Add, row, column));
                let low = code.binary(BinaryOp::Mul, factor, limb);
                let high = code.binary(BinaryOp::MulHigh, factor, limb);
                let (earlier, carried) = (code.limb(total, position), code.load(ty, carry));
                let (partial, first) = code.add_limb(BinaryOp::Add, earlier, low);
                let (limb, second) = code.add_limb(BinaryOp::Add, partial, carried);
                code.set_limb(total, position, limb);
                let carries = code.binary(BinaryOp::Add, first, second);
                let next = code.binary(BinaryOp::Add, high, carries);
                code.store(carry, next);
            });
        });
        self.rescaled(total, frac.into(), a.count)
    }

    fn quotient(&mut self, frac: u32, a: Limbs, b: Limbs) -> Limbs {
        let (quotient, _) = self.divide_magnitudes(frac, a, b);
        let (a_negative, b_negative) = (self.is_negative(a), self.is_negative(b));
        let negative = self.binary(BinaryOp::Xor, a_negative, b_negative);
        self.negated_if(negative, Limbs { count: a.count, ..quotient })
    }

    /// The quotient and the remainder of `|a| * 2^frac` by `|b|`, one bit at a time.
    fn divide_magnitudes(&mut self, frac: u32, a: Limbs, b: Limbs) -> (Limbs, Limbs) {
        let (count, ty) = (self.widened_count(a, frac), self.limb_type());
        let remainder = self.zero_limbs(a.count);
        let usable = self.compare_limbs(Comparison::Ne, b.count, b.address, remainder.address);
        self.require(usable, FaultKind::Division);
        let [dividend, divisor] = [a, b].map(|operand| {
            let negative = self.is_negative(operand);
            self.negated_if(negative, operand)
        });
        let (unsigned, shift) = (self.bool(false), self.int(Scalar::I64, -i64::from(frac)));
        // The dividend's bits leave at the top as the quotient's enter at the bottom.
        let quotient = self.window(dividend, unsigned, shift, count);
        self.times(u64::from(count * ty.bits()), |code, _| {
            let carry = code.limb_variable(0);
            code.double(quotient, carry);
            code.double(remainder, carry);
            let (reduced, borrow) = code.sum(BinaryOp::Sub, remainder, divisor);
            let borrow = code.load(ty, borrow);
            let fits = code.is(borrow, Comparison::Eq, 0);
            code.each_limb(a.count, |code, position| {
                let (reduced, kept) =
                    (code.limb(reduced, position), code.limb(remainder, position));
                let limb = code.select(fits, reduced, kept);
                code.set_limb(remainder, position, limb);
            });
            let (lowest, bit) = (code.load(ty, quotient.address), code.cast(fits, ty));
            let lowest = code.binary(BinaryOp::Or, lowest, bit);
            code.store(quotient.address, lowest);
        });
        (quotient, remainder)
    }

    /// Shifts left by one in place, through the bit in the variable `carry`.
    fn double(&mut self, a: Limbs, carry: Value) {
        let ty = self.limb_type();
        self.each_limb(a.count, |code, position| {
            let (limb, carried) = (code.limb(a, position), code.load(ty, carry));
            let (doubled, top) =
                (code.with(BinaryOp::Shl, limb, 1), code.with(BinaryOp::Shr, limb, ty.bits() - 1));
            let limb = code.binary(BinaryOp::Or, doubled, carried);
            code.set_limb(a, position, limb);
            code.store(carry, top);
        });
    }

    /// The highest limbs that differ decide.
    pub(super) fn compare_limbs(
        &mut self,
        comparison: Comparison,
        count: u32,
        a: Value,
        b: Value,
    ) -> Value {
        let ty = self.limb_type();
        let if_equal = matches!(comparison, Comparison::Eq | Comparison::Le | Comparison::Ge);
        let if_equal = self.bool(if_equal);
        let answer = self.variable(if_equal);
        self.each_limb(count, |code, position| {
            // Flipping the sign bits turns signed order into unsigned order.
            let is_top = code.is(position, Comparison::Eq, count - 1);
            let flip = code.choose(is_top, ty, 1 << (ty.bits() - 1), 0);
            let [a, b] = [a, b].map(|address| {
                let limb = code.limb(Limbs { address, count }, position);
                code.binary(BinaryOp::Xor, limb, flip)
            });
            let (same, here) = (code.compare(Comparison::Eq, a, b), code.compare(comparison, a, b));
            let earlier = code.load(Scalar::Bool, answer);
            let latest = code.select(same, earlier, here);
            code.store(answer, latest);
        });
        self.load(Scalar::Bool, answer)
    }
}
