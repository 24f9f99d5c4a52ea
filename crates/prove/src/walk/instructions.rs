//! What each instruction does to the state.
//!
//! `Overflow::Never` and `fits` are not relied on: such an instruction is taken to wrap, and the
//! check before it shows that it does not.

use plimsoll_ir::{BinaryOp, Op, Overflow, Scalar, Value};

use super::blocks::Frame;
use super::{Event, Walker};
use crate::Loss;
use crate::domain::{Lanes, Pattern, Range, transfer};
use crate::state::{Abstract, Live, ObjectKind, Pointer, Term};

fn is_number(ty: Scalar) -> bool {
    ty.is_integer() || ty == Scalar::Bool
}

impl Walker<'_, '_> {
    pub(super) fn execute(&mut self, frame: &Frame<'_>, value: Value) -> Live<Abstract> {
        let node = &frame.function.values[value];
        if let Op::Load { .. } | Op::Store { .. } | Op::Compare { .. } = node.op {
            self.assume_relations()?;
        }
        match node.op {
            Op::Select { condition, then, otherwise } => {
                let condition = self.number(frame, condition);
                let (then, otherwise) = (self.operand(frame, then), self.operand(frame, otherwise));
                return self.state.select(condition, then, otherwise);
            }
            Op::Alloc { .. } => return Ok(Abstract::Pointer(self.allocate(frame, value))),
            Op::Offset { base, bytes } => {
                let Pointer { object, offset } = self.pointer(frame, base);
                return Ok(Abstract::Pointer(Pointer {
                    object,
                    offset: offset.shifted(bytes.into()),
                }));
            }
            Op::Index { base, index, stride } => {
                let (base, index) = (self.pointer(frame, base), self.number(frame, index));
                let offset = self.state.combine(base.offset, stride.into(), index);
                return Ok(Abstract::Pointer(Pointer { offset, ..base }));
            }
            Op::Store { .. } | Op::Copy { .. } | Op::Fill { .. } => self.write(frame, &node.op),
            Op::Check { condition, site } => {
                let condition = self.number(frame, condition);
                self.require(frame, value, site, condition)?;
            }
            Op::Disjoint { a, a_bytes, b, b_bytes, site } => {
                let apart = self.apart(frame, [(a, a_bytes), (b, b_bytes)]);
                // The program is refused unless this is proved, so it is no fault exit.
                self.judge(frame, value, site, apart);
            }
            Op::Call { callee, ref arguments } => {
                return self.call(frame, value, callee, arguments);
            }
            Op::CallNative { ref arguments, .. } => {
                let arguments: Vec<_> =
                    arguments.iter().map(|&it| self.operand(frame, it)).collect();
                self.clobber_arguments(&arguments);
                self.state.reset_exposed(false);
                return Ok(self.state.any(frame.function.ty(value), Loss::HostValue));
            }
            Op::Yield => self.hand_over(),
            Op::StepArgument(position) => {
                return Ok(self.step_argument(position, frame.function.ty(value)));
            }
            _ => {
                if let Some(result) = self.compute_with_floats(frame, value)? {
                    return Ok(Abstract::Number(result));
                }
                if let Some(ty) = node.ty.filter(|&ty| is_number(ty)) {
                    return self.compute(frame, value, ty).map(Abstract::Number);
                }
            }
        }
        Ok(node.ty.map_or(Abstract::Opaque, |ty| self.state.any(ty, Loss::Memory)))
    }

    /// Gives nothing for an instruction that is not arithmetic on floats.
    fn compute_with_floats(&mut self, frame: &Frame<'_>, value: Value) -> Live<Option<Term>> {
        let Some(ty) = frame.function.values[value].ty.filter(|_| self.state.tracks_floats) else {
            return Ok(None);
        };
        let is_float = |operand| frame.function.ty(operand).is_float();
        Ok(Some(match *frame.function.op(value) {
            Op::Unary { op, a } if is_float(a) => {
                let a = self.number(frame, a);
                self.state.float_unary(op, ty, a)?
            }
            Op::Binary { op, a, b, .. } if is_float(a) => {
                let (a, b) = (self.number(frame, a), self.number(frame, b));
                self.state.float_binary(op, ty, a, b)?
            }
            Op::Compare { comparison, a, b } if is_float(a) => {
                let (a, b) = (self.number(frame, a), self.number(frame, b));
                self.state.compare_floats(comparison, a, b)
            }
            Op::Load { address } if ty.is_float() => {
                let address = self.pointer(frame, address);
                self.state.load(address, ty)?
            }
            Op::Cast { a, .. } if is_float(a) || ty.is_float() => {
                let (from, a) = (frame.function.ty(a), self.number(frame, a));
                self.state.float_cast(from, ty, a)
            }
            _ => return Ok(None),
        }))
    }

    /// An instruction whose result is an integer or a `bool`.
    fn compute(&mut self, frame: &Frame<'_>, value: Value, ty: Scalar) -> Live<Term> {
        let has_numbers = |operand| is_number(frame.function.ty(operand));
        let is_address = |operand| matches!(*frame.function.op(operand), Op::Cast { a, .. } if frame.function.ty(a) == Scalar::Ptr);
        match *frame.function.op(value) {
            Op::Unary { op, a } => {
                let a = self.number(frame, a);
                self.state.unary(op, ty, a)
            }
            // Where the host's memory ends says nothing of its length, and would only crowd out
            // the facts that do.
            Op::Binary { a, overflow: Overflow::Wrap, .. } if is_address(a) => {
                self.log.push(Event::MayWrap(frame.id, value));
                Ok(self.state.unknown(Range::of(ty), Loss::HostValue))
            }
            Op::Binary { op, a, b, overflow } => {
                let (a, b) = (self.number(frame, a), self.number(frame, b));
                self.binary(frame, value, (op, overflow), a, b)
            }
            Op::Overflows { op: op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), a, b } => {
                let (ty, a, b) =
                    (frame.function.ty(a), self.number(frame, a), self.number(frame, b));
                let exact = self.state.exact(op, a, b)?;
                Ok(self.state.fits(exact, ty).inverted())
            }
            Op::Compare { comparison, a, b } if has_numbers(a) => {
                let (a, b) = (self.number(frame, a), self.number(frame, b));
                Ok(self.state.compare(comparison, a, b))
            }
            Op::Cast { a, .. } | Op::Bitcast { a } if has_numbers(a) => {
                let (from, a) = (frame.function.ty(a), self.number(frame, a));
                let range = self.state.range_in(a, from);
                if range.fits(ty) {
                    return self.state.record(a, range).map(|()| a);
                }
                self.wrap(frame, value, a)
            }
            Op::Load { address } => {
                let address = self.pointer(frame, address);
                self.state.load(address, ty)
            }
            _ => Ok(self.state.unknown(Range::of(ty), Loss::NonLinear)),
        }
    }

    fn binary(
        &mut self,
        frame: &Frame<'_>,
        value: Value,
        (op, overflow): (BinaryOp, Overflow),
        a: Term,
        b: Term,
    ) -> Live<Term> {
        let ty = frame.function.ty(value);
        if !matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) {
            let quotient =
                || transfer::quotient(self.state.range_in(a, ty), self.state.range_in(b, ty));
            if op.is_division() && !quotient().fits(ty) {
                self.log.push(Event::MayWrap(frame.id, value));
            }
            return self.state.binary(op, ty, a, b);
        }
        let exact = self.state.exact(op, a, b)?;
        let Overflow::Check(site) = overflow else { return self.wrap(frame, value, exact) };
        let fits = self.state.fits(exact, ty);
        self.require(frame, value, site, fits).map(|()| exact)
    }

    fn wrap(&mut self, frame: &Frame<'_>, value: Value, exact: Term) -> Live<Term> {
        let wrapped = self.state.wrap(exact, frame.function.ty(value))?;
        if wrapped != exact {
            self.log.push(Event::MayWrap(frame.id, value));
        }
        Ok(wrapped)
    }

    /// One object stands for every run of an `Alloc`, as no pointer to an earlier one survives.
    fn allocate(&mut self, frame: &Frame<'_>, value: Value) -> Pointer {
        let add = || self.state.memory.add(ObjectKind::Local, Lanes::default());
        let object = *self.allocations.entry((frame.instance, value)).or_insert_with(add);
        self.births.insert(object, self.state.steps);
        self.state.reset(object);
        object.into()
    }

    /// An argument keeps its value until the next yield, as a cell of a foreign object does.
    fn step_argument(&mut self, position: u32, ty: Scalar) -> Abstract {
        let Some(&(range, object)) = self.step_arguments.get(position as usize) else {
            return self.state.any(ty, Loss::HostValue);
        };
        match self.value_in(range, ty, Loss::HostValue) {
            Abstract::Number(fresh) => Abstract::Number(self.state.remember(object, ty, fresh)),
            Abstract::Pointer(_) => Abstract::Pointer(object.into()),
            Abstract::Opaque => Abstract::Opaque,
        }
    }

    fn write(&mut self, frame: &Frame<'_>, op: &Op) {
        match *op {
            Op::Store { address, value } => {
                let (to, ty) = (self.pointer(frame, address), frame.function.ty(value));
                match self.operand(frame, value) {
                    Abstract::Number(number) => self.state.store(to, ty, number),
                    _ => self.state.fill(to, ty.bytes(), Pattern::Unknown),
                }
            }
            Op::Copy { to, from, bytes, .. } => {
                let (to, from) = (self.pointer(frame, to), self.pointer(frame, from));
                self.state.copy(to, from, bytes);
            }
            Op::Fill { to, byte, bytes, .. } => {
                let to = self.pointer(frame, to);
                self.state.fill(to, bytes, Pattern::Repeated(byte));
            }
            _ => {}
        }
    }

    /// Whether two ranges of bytes share none.
    fn apart(&mut self, frame: &Frame<'_>, places: [(Value, Value); 2]) -> Term {
        let [(a, a_bytes), (b, b_bytes)] =
            places.map(|(start, bytes)| (self.pointer(frame, start), self.number(frame, bytes)));
        let state = &mut self.state;
        let objects = state.subtract(a.object, b.object);
        let distance = state.subtract(b.offset, a.offset);
        state.note_comparison(distance);
        let mut overlap = state.is_zero(objects);
        // Each starts before the other ends, and neither is empty.
        for room in
            [state.subtract(a_bytes, distance), state.add(b_bytes, distance), a_bytes, b_bytes]
        {
            let is_positive = state.at_least_zero(room.shifted(-1));
            overlap = state.both(overlap, is_positive);
        }
        overlap.inverted()
    }
}
