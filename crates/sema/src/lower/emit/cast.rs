//! Casts between numeric types. The target decides what happens to a value that does not fit:
//! `Word`, `Byte` and `Multiword` wrap an integer, `Fixed` saturates, and an exact type faults.
//! A float saturates wherever it does not fault.

use plimsoll_ir::{BinaryOp, Comparison, FaultKind, Scalar, Value};

use super::Emitter;
use super::multiword::Limbs;
use crate::hir::{CastMode, IntType, Type, TypeId};
use crate::lower::shape::{self, Class};

/// What becomes of a value outside an integer type.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Excess {
    Wraps,
    Saturates,
    Faults,
}

impl Emitter<'_> {
    pub fn convert_number(&mut self, from: TypeId, to: TypeId, mode: CastMode, a: Value) -> Value {
        let cx = self.cx;
        let source_frac = match *cx.ty(from) {
            Type::Fixed { frac } => frac.into(),
            Type::Multiword { frac, .. } => frac,
            _ => 0,
        };
        match (cx.ty(from), cx.ty(to)) {
            _ if from == to && cx.shape(to).class != Class::Memory => a,
            (&Type::Multiword { words: count, .. }, &Type::Multiword { words, frac }) => {
                let shift = i64::from(source_frac) - i64::from(frac);
                let (source, shift) = (Limbs { address: a, count }, self.int(Scalar::I64, shift));
                let negative = self.is_negative(source);
                self.window(source, negative, shift, words).address
            }
            (_, &Type::Multiword { words, frac }) => self.integer_to_limbs(a, frac, words).address,
            (&Type::Multiword { words: count, .. }, &Type::Int(int)) => {
                let source = Limbs { address: a, count };
                self.limbs_to_integer(source, source_frac, shape::integer(int), excess(int, mode))
            }
            (Type::Float(_), &Type::Int(int)) if excess(int, mode) == Excess::Faults => {
                self.truncate(a, shape::integer(int))
            }
            (Type::Float(_), &Type::Fixed { frac }) => {
                let scaled = self.times_power_of_two(a, frac.into());
                self.cast(scaled, cx.word())
            }
            (Type::Fixed { frac }, Type::Float(_)) => {
                let raw = self.cast(a, cx.scalar(to));
                self.times_power_of_two(raw, -i32::from(*frac))
            }
            (Type::Float(_), _) | (_, Type::Float(_)) => self.cast(a, cx.scalar(to)),
            (_, &Type::Fixed { frac }) => {
                let raw = self.resize(a, cx.word(), Excess::Saturates);
                self.rescale(raw, i32::from(frac) - source_frac as i32)
            }
            (_, &Type::Int(int)) => {
                let whole = self.rescale(a, -(source_frac as i32));
                self.resize(whole, shape::integer(int), excess(int, mode))
            }
            _ => unreachable!("the checker allows only casts between numbers"),
        }
    }

    fn times_power_of_two(&mut self, a: Value, exponent: i32) -> Value {
        let (ty, power) = (self.ty(a), (1u128 << exponent.unsigned_abs()) as f64);
        let factor = self.float(ty, if exponent < 0 { 1.0 / power } else { power });
        self.binary(BinaryOp::Mul, a, factor)
    }

    /// `a * 2^exponent`, rounded down and saturated.
    fn rescale(&mut self, a: Value, exponent: i32) -> Value {
        match exponent {
            0 => a,
            ..0 => self.with(BinaryOp::Shr, a, -exponent),
            _ => {
                let count = self.int(Scalar::U8, exponent);
                let scaled = self.scaled(a, count, false);
                self.saturate(scaled)
            }
        }
    }

    fn resize(&mut self, mut a: Value, to: Scalar, excess: Excess) -> Value {
        let from = self.ty(a);
        let (low, high) = (from.least().max(to.least()), from.greatest().min(to.greatest()));
        match excess {
            _ if (low, high) == (from.least(), from.greatest()) => {}
            Excess::Wraps => return self.cast(a, to),
            Excess::Saturates => {
                if low > from.least() {
                    a = self.with(BinaryOp::Max, a, low);
                }
                if high < from.greatest() {
                    a = self.with(BinaryOp::Min, a, high);
                }
            }
            Excess::Faults => {
                let fits = self.is_within(a, low, high);
                self.require(fits, FaultKind::Narrowing);
            }
        }
        self.cast_fitting(a, to)
    }

    fn truncate(&mut self, a: Value, to: Scalar) -> Value {
        let ty = self.ty(a);
        // Where the integer below the least is no float, no float lies between the two.
        let (least, under) = (to.least() as f64, (to.least() - 1) as f64);
        let (comparison, floor) = match ty.float(ty.float_bits(under)) < least {
            true => (Comparison::Gt, self.float(ty, under)),
            false => (Comparison::Ge, self.float(ty, least)),
        };
        let ceiling = self.float(ty, (to.greatest() + 1) as f64);
        let both =
            vec![self.compare(comparison, a, floor), self.compare(Comparison::Lt, a, ceiling)];
        let fits = self.all(both);
        self.require(fits, FaultKind::Truncation);
        self.cast_fitting(a, to)
    }

    fn integer_to_limbs(&mut self, a: Value, frac: u32, count: u32) -> Limbs {
        let (negative, bits) = (self.is(a, Comparison::Lt, 0), self.cast(a, Scalar::U64));
        let source = Limbs { address: self.variable(bits), count: 64 / self.limb_type().bits() };
        let shift = self.int(Scalar::I64, -i64::from(frac));
        self.window(source, negative, shift, count)
    }

    fn limbs_to_integer(&mut self, a: Limbs, frac: u32, to: Scalar, excess: Excess) -> Value {
        // One limb more than 64 bits need, so that a `u64` has a sign.
        let count = a.count.max(64 / self.limb_type().bits() + 1);
        let (negative, shift) = (self.is_negative(a), self.int(Scalar::I64, frac));
        let whole = self.window(a, negative, shift, count);
        let low = self.load(to, whole.address);
        if excess == Excess::Wraps {
            return low;
        }
        let restored = self.integer_to_limbs(low, 0, count);
        let fits = self.compare_limbs(Comparison::Eq, count, whole.address, restored.address);
        if excess == Excess::Faults {
            self.require(fits, FaultKind::Narrowing);
            return low;
        }
        let nearest = self.choose(negative, to, to.least(), to.greatest());
        self.select(fits, low, nearest)
    }
}

fn excess(target: IntType, mode: CastMode) -> Excess {
    match mode {
        CastMode::Saturating => Excess::Saturates,
        CastMode::Plain if !target.wraps => Excess::Faults,
        _ => Excess::Wraps,
    }
}
