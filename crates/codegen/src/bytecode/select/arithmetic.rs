//! Selection of operators and conversions: an immediate form where there is one, else a typed
//! one, else the general one.

use plimsoll_ir::{BinaryOp, Overflow, Scalar, UnaryOp, Value};
use plimsoll_runtime::bytecode::Action;

use super::Selector;
use crate::bytecode::code::Source;

/// The 64-bit type whose canonical bits order and divide as those of `ty` do.
pub(super) fn widened(ty: Scalar) -> Scalar {
    if ty.is_float() { ty } else { Scalar::integer(8, ty.is_signed()) }
}

/// The type whose opcode gives the same canonical bits as `op` on `ty`.
pub(super) fn serving_type(op: BinaryOp, ty: Scalar, overflow: Overflow) -> Scalar {
    use BinaryOp::*;
    let never_wraps = overflow == Overflow::Never || ty.bits() == 64;
    match op {
        _ if ty.is_float() => ty,
        And | Or | Xor => Scalar::I64,
        Add | Sub | Mul | Shl if never_wraps => Scalar::I64,
        Div if never_wraps || !ty.is_signed() => widened(ty),
        Rem | Min | Max => widened(ty),
        _ => ty,
    }
}

impl Selector<'_> {
    pub(super) fn unary(&mut self, to: u64, op: UnaryOp, a: Value) {
        let (ty, a) = (self.function.ty(a), self.input(a));
        if op == UnaryOp::Not {
            self.choose(Action::BinaryImmediate(BinaryOp::Xor, Scalar::I64), &[to, a, ty.wrap(!0)]);
        } else if !self.try_choose(Action::Unary(op, ty), &[to, a]) {
            self.choose(Action::AnyUnary(), &[to, a, op as u64, ty as u64]);
        }
    }

    pub(super) fn binary(&mut self, to: u64, op: BinaryOp, a: Value, b: Value, overflow: Overflow) {
        let ty = self.function.ty(a);
        let exchange = op.is_commutative() && matches!(self.sources.of(a), Source::Constant(_));
        let (a, b) = if exchange { (b, a) } else { (a, b) };
        if let Overflow::Check(site) = overflow {
            return self.checked(to, op, a, b, site.as_u32().into());
        }
        let serving = serving_type(op, ty, overflow);
        if self.pair(to, op, serving, a, b).is_some() {
            return;
        }
        let a = self.input(a);
        if let Source::Constant(b) = self.sources.of(b) {
            let (op, serving, b) = match op {
                BinaryOp::Sub if ty.is_integer() => (BinaryOp::Add, serving, b.wrapping_neg()),
                BinaryOp::Shr => (op, widened(ty), b % u64::from(ty.bits())),
                _ => (op, serving, b),
            };
            if self.try_choose(Action::BinaryImmediate(op, serving), &[to, a, b]) {
                return;
            }
        }
        let b = self.input(b);
        if !self.try_choose(Action::Binary(op, serving), &[to, a, b]) {
            self.choose(Action::AnyBinary(), &[to, a, b, op as u64, ty as u64]);
        }
    }

    fn checked(&mut self, to: u64, op: BinaryOp, a: Value, b: Value, site: u64) {
        let (ty, a) = (self.function.ty(a), self.input(a));
        if let Source::Constant(b) = self.sources.of(b)
            && self.try_choose(Action::CheckedImmediate(op, ty), &[to, a, b, site])
        {
            return;
        }
        let b = self.input(b);
        self.choose(Action::Checked(op, ty), &[to, a, b, site]);
    }

    pub(super) fn cast(&mut self, to: u64, a: Value, ty: Scalar) {
        let from = match self.function.ty(a) {
            // Only the conversion of a `u64` to a float tells it from an `i64`.
            from if from.is_float() || from == Scalar::U64 && ty.is_float() => from,
            _ => Scalar::I64,
        };
        let a = self.input(a);
        if !self.try_choose(Action::Cast(from, ty), &[to, a]) {
            self.choose(Action::AnyCast(), &[to, a, from as u64, ty as u64]);
        }
    }

    /// Between `i32` and `f32`, whose canonical bits differ above the sign.
    pub(super) fn bitcast_32(&mut self, to: u64, a: Value, ty: Scalar) {
        let a = self.input(a);
        self.choose(Action::Cast(Scalar::I64, Scalar::integer(4, ty.is_signed())), &[to, a]);
    }
}
