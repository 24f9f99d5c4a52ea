//! Selection of the instructions that do two operations in one dispatch.

use cranelift_entity::EntityRef;
use plimsoll_ir::{BinaryOp, Op, Overflow, Scalar, Value};
use plimsoll_runtime::bytecode::{Action, Opcode};
use plimsoll_runtime::vm::Region;

use super::Selector;
use super::arithmetic::serving_type;
use crate::bytecode::code::Source;

impl Selector<'_> {
    /// Absorbs the operation behind an operand, if there is an instruction for both. `ty` is the
    /// type that serves `op`, and a constant operand of a commutative one is `b`.
    pub(super) fn pair(
        &mut self,
        to: u64,
        op: BinaryOp,
        ty: Scalar,
        a: Value,
        b: Value,
    ) -> Option<()> {
        match op {
            BinaryOp::Add => {
                let action = Action::MultiplyAdd(ty);
                self.product(action, to, ty, b, a).or_else(|| self.product(action, to, ty, a, b))
            }
            BinaryOp::Sub => self.product(Action::MultiplySubtract(ty), to, ty, b, a),
            BinaryOp::Xor => self.shift_xor(to, a, b).or_else(|| self.shift_xor(to, b, a)),
            BinaryOp::And => {
                let (mask, (ty, value, count)) = (self.constant(b)?, self.shift(BinaryOp::Shr, a)?);
                // The shifts differ only in the bits that they fill in.
                (!ty.is_signed() || mask.leading_zeros() >= count as u32).then_some(())?;
                let value = self.input(value);
                self.choose(Action::Extract(), &[to, value, count, mask]);
                Some(())
            }
            BinaryOp::Min if ty == Scalar::I64 => {
                let (_, value, least) = self.inner(BinaryOp::Max, a)?;
                let (least, greatest) = (self.constant(least)?, self.constant(b)?);
                let value = self.input(value);
                self.choose(Action::Clamp(), &[to, value, least, greatest]);
                Some(())
            }
            _ => None,
        }
    }

    /// Absorbs the later start and the earlier end of two ranges, whose order an entry checks.
    pub(super) fn check_apart(&mut self, start: Source, end: Source, site: u64) -> Option<()> {
        let operands = |op, source| {
            let Source::Register(register) = source else { return None };
            let (ty, a, b) = self.inner(op, Value::new(register.index()))?;
            (ty == Scalar::U64).then(|| [a, b].map(|operand| self.sources.of(operand)))
        };
        let (starts, ends) = (operands(BinaryOp::Max, start)?, operands(BinaryOp::Min, end)?);
        let other = |[a, b]: [Source; 2], offset| {
            let own = Source::Constant(Region::Instance.pointer(offset));
            if a == own { Some(b) } else { (b == own).then_some(a) }
        };
        let (action, sources) = match other(starts, 0).zip(other(ends, self.instance_bytes)) {
            Some((start, end)) => (Action::CheckOutside(), vec![start, end]),
            None => (Action::CheckApart(), vec![starts[0], ends[0], starts[1], ends[1]]),
        };
        let operands: Vec<_> =
            sources.into_iter().map(|it| self.in_register(it)).chain([site]).collect();
        self.choose(action, &operands);
        Some(())
    }

    fn constant(&self, value: Value) -> Option<u64> {
        if let Source::Constant(bits) = self.sources.of(value) { Some(bits) } else { None }
    }

    /// The serving type and the operands of an absorbable, unchecked `wanted`.
    fn inner(&self, wanted: BinaryOp, value: Value) -> Option<(Scalar, Value, Value)> {
        match *self.absorbable(value)? {
            Op::Binary { op, a, b, overflow }
                if op == wanted && !matches!(overflow, Overflow::Check(_)) =>
            {
                Some((serving_type(op, self.function.ty(a), overflow), a, b))
            }
            _ => None,
        }
    }

    /// As [`Self::inner`], for a shift by a constant.
    fn shift(&self, op: BinaryOp, value: Value) -> Option<(Scalar, Value, u64)> {
        let (ty, a, count) = self.inner(op, value)?;
        Some((ty, a, self.constant(count)? % u64::from(self.function.ty(a).bits())))
    }

    fn product(
        &mut self,
        action: Action,
        to: u64,
        ty: Scalar,
        product: Value,
        other: Value,
    ) -> Option<()> {
        let (_, a, b) = self.inner(BinaryOp::Mul, product).filter(|inner| inner.0 == ty)?;
        Opcode::of(action)?;
        let [a, b, other] = [a, b, other].map(|operand| self.input(operand));
        self.choose(action, &[to, a, b, other]);
        Some(())
    }

    fn shift_xor(&mut self, to: u64, shifted: Value, other: Value) -> Option<()> {
        let right = self.shift(BinaryOp::Shr, shifted).filter(|(ty, ..)| !ty.is_signed());
        let (action, a, count) = match right {
            Some((_, a, count)) => (Action::ShiftXor(BinaryOp::Shr, Scalar::U64), a, count),
            None => self
                .shift(BinaryOp::Shl, shifted)
                .map(|(ty, a, count)| (Action::ShiftXor(BinaryOp::Shl, ty), a, count))?,
        };
        Opcode::of(action)?;
        let [a, other] = [a, other].map(|operand| self.input(operand));
        self.choose(action, &[to, a, count, other]);
        Some(())
    }
}
