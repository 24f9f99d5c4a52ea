//! Chooses the code for an operator or a built-in method by the type of its operands.

use plimsoll_ir::{self as ir, Comparison, Value};

use super::Emitter;
use super::integer::machine_op;
use super::multiword::Limbs;
use crate::hir::{BinaryOp, Builtin, IntType, Type, TypeId, UnaryOp};

fn comparison(op: BinaryOp) -> Option<Comparison> {
    Some(match op {
        BinaryOp::Eq => Comparison::Eq,
        BinaryOp::Ne => Comparison::Ne,
        BinaryOp::Lt => Comparison::Lt,
        BinaryOp::Le => Comparison::Le,
        BinaryOp::Gt => Comparison::Gt,
        BinaryOp::Ge => Comparison::Ge,
        _ => return None,
    })
}

impl Emitter<'_> {
    /// Any operator that evaluates both operands. `ty` is the type of the first.
    pub fn operate(&mut self, op: BinaryOp, ty: TypeId, a: Value, b: Value) -> Value {
        if let Some(comparison) = comparison(op) {
            return self.relate(comparison, ty, a, b);
        }
        match *self.cx.ty(ty) {
            Type::Int(int) => self.integer(op, int, a, b),
            Type::Fixed { frac } if matches!(op, BinaryOp::Mul | BinaryOp::Div) => {
                if op == BinaryOp::Div {
                    self.require_divisor(b);
                }
                let result = self.fixed_overflowing(op, frac, a, b);
                self.saturate(result)
            }
            Type::Fixed { .. } => self.wrapping(op, a, b),
            Type::Multiword { words, frac } => {
                self.multiword(op, frac, Limbs { address: a, count: words }, b)
            }
            Type::Text => self.concatenate(ty, a, b),
            _ => self.binary(machine_op(op), a, b),
        }
    }

    fn relate(&mut self, comparison: Comparison, ty: TypeId, a: Value, b: Value) -> Value {
        match *self.cx.ty(ty) {
            _ if self.ty(a) != ir::Scalar::Ptr => self.compare(comparison, a, b),
            Type::Newtype { inner, .. } => self.relate(comparison, inner, a, b),
            Type::Text => self.compare_texts(comparison, a, b),
            Type::Multiword { words, .. } => self.compare_limbs(comparison, words, a, b),
            _ if comparison == Comparison::Eq => self.equal(ty, a, b),
            _ => {
                let equal = self.equal(ty, a, b);
                self.not(equal)
            }
        }
    }

    pub fn operate_unary(&mut self, op: UnaryOp, ty: TypeId, a: Value) -> Value {
        let op = if op == UnaryOp::Neg { ir::UnaryOp::Neg } else { ir::UnaryOp::Not };
        self.unary_at_type(op, ty, a)
    }

    fn unary_at_type(&mut self, op: ir::UnaryOp, ty: TypeId, a: Value) -> Value {
        match *self.cx.ty(ty) {
            Type::Int(IntType { wraps: false, .. }) if op != ir::UnaryOp::Not => {
                self.exact_negation(op, a)
            }
            Type::Multiword { words, .. } => {
                self.multiword_unary(op, Limbs { address: a, count: words })
            }
            _ => self.unary(op, a),
        }
    }

    /// Any method but `len`. `ty` is the type of the receiver.
    pub fn builtin(&mut self, op: Builtin, ty: TypeId, args: &[Value], result: TypeId) -> Value {
        let (a, scalar) = (args[0], self.ty(args[0]));
        let value = match op {
            Builtin::Min => self.extreme(ir::BinaryOp::Min, a, args[1]),
            Builtin::Max => self.extreme(ir::BinaryOp::Max, a, args[1]),
            Builtin::Clamp => {
                let raised = self.extreme(ir::BinaryOp::Max, a, args[1]);
                self.extreme(ir::BinaryOp::Min, raised, args[2])
            }
            Builtin::Abs => self.unary_at_type(ir::UnaryOp::Abs, ty, a),
            Builtin::CountOnes => self.unary(ir::UnaryOp::CountOnes, a),
            Builtin::CountZeros => {
                let complement = self.not(a);
                self.unary(ir::UnaryOp::CountOnes, complement)
            }
            Builtin::LeadingZeros => self.unary(ir::UnaryOp::LeadingZeros, a),
            Builtin::TrailingZeros => self.unary(ir::UnaryOp::TrailingZeros, a),
            Builtin::RotateLeft | Builtin::RotateRight => {
                let mut count = self.cast(args[1], scalar);
                if op == Builtin::RotateRight {
                    count = self.unary(ir::UnaryOp::Neg, count);
                }
                self.binary(ir::BinaryOp::RotateLeft, a, count)
            }
            Builtin::Wrapping(op) => self.wrapping(op, a, args[1]),
            Builtin::Saturating(op) => self.saturating(op, a, args[1]),
            Builtin::WrappingNeg => self.unary(ir::UnaryOp::Neg, a),
            Builtin::WrappingAbs => self.unary(ir::UnaryOp::Abs, a),
            Builtin::SaturatingNeg => {
                let zero = self.int(scalar, 0);
                self.saturating(BinaryOp::Sub, zero, a)
            }
            Builtin::SaturatingAbs => {
                let negatable = self.with(ir::BinaryOp::Max, a, -scalar.greatest());
                self.unary(ir::UnaryOp::Abs, if scalar.is_signed() { negatable } else { a })
            }
            Builtin::Sqrt => self.unary(ir::UnaryOp::Sqrt, a),
            _ => unreachable!("`len` takes a place"),
        };
        let result = self.cx.scalar(result);
        self.cast_fitting(value, result)
    }

    /// `Min` or `Max`. Of floats it is `a` on a tie, and the other operand where one is NaN.
    fn extreme(&mut self, op: ir::BinaryOp, a: Value, b: Value) -> Value {
        if !self.ty(a).is_float() {
            return self.binary(op, a, b);
        }
        let (beats, holds) = match op {
            ir::BinaryOp::Min => (Comparison::Lt, Comparison::Le),
            _ => (Comparison::Gt, Comparison::Ge),
        };
        let known = self.function().as_constant(b).map(|bits| self.ty(b).float(bits));
        if known.is_some_and(|limit| !limit.is_nan()) {
            let stays = self.compare(holds, a, b);
            return self.select(stays, a, b);
        }
        let (beaten, is_nan) = (self.compare(beats, b, a), self.compare(Comparison::Ne, a, a));
        let better = self.select(beaten, b, a);
        self.select(is_nan, b, better)
    }
}
