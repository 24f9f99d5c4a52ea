//! Takes values from the host and hands values to it.
//!
//! Whatever the host supplied is validated before it is loaded at its own type. Only values with
//! text in them change their layout on the way.

use plimsoll_ir::{Comparison, FaultKind, Scalar, Terminator, Value};

use super::Emitter;
use super::parts::Job;
use crate::hir::{Type, TypeId};
use crate::lower::shape::{Class, Form};

/// Discriminants in more runs than this are tested by a switch.
const MAX_RUNS: usize = 3;

impl Emitter<'_> {
    /// Validates a scalar from the host, where a `bool` is a `u8`.
    pub fn accept_scalar(&mut self, ty: TypeId, raw: Value) -> Value {
        match self.cx.ty(ty) {
            Type::Bool => {
                let valid = self.is(raw, Comparison::Le, 1);
                self.guard(valid, FaultKind::Discriminant);
                self.is(raw, Comparison::Ne, 0)
            }
            Type::Enum { variants, .. } => {
                let valid =
                    self.is_one_of(raw, variants.iter().map(|it| it.discriminant).collect());
                self.guard(valid, FaultKind::Discriminant);
                raw
            }
            Type::Newtype { inner, .. } => {
                let value = self.accept_scalar(*inner, raw);
                self.validate_refinement(ty, value);
                value
            }
            _ => raw,
        }
    }

    /// Loads and validates a scalar, or an enum's tag.
    pub fn accept_scalar_at(&mut self, ty: TypeId, address: Value) -> Value {
        let scalar = self.cx.scalar(ty);
        let raw = self.load(if scalar == Scalar::Bool { Scalar::U8 } else { scalar }, address);
        self.accept_scalar(ty, raw)
    }

    /// Validates a value in the host's memory and form, and gives it in the program's form.
    pub fn accept(&mut self, ty: TypeId, from: Value, must_copy: bool) -> Value {
        let shape = self.cx.shape(ty);
        if shape.has_text {
            let copy = self.temporary(ty);
            self.convert(Job::Import, ty, copy, from);
            self.validate(ty, copy);
            return copy;
        }
        self.validate(ty, from);
        if must_copy || shape.cells.is_some() { self.spill(ty, from) } else { from }
    }

    /// Checks every `bool`, enum and refined value in a value that has the program's form.
    pub fn validate(&mut self, ty: TypeId, address: Value) {
        let shape = self.cx.shape(ty);
        if !shape.needs_validation {
            return;
        }
        if let Class::Scalar(_) = shape.class {
            self.accept_scalar_at(ty, address);
            return;
        }
        self.outlined(Job::Validate, ty, &[address], |code, pointers| {
            if let Type::Enum { .. } = code.cx.ty(ty) {
                code.accept_scalar_at(ty, pointers[0]);
            }
            let value = [(pointers[0], Form::Program)];
            let visit = |code: &mut Emitter, part, at: &[Value]| code.validate(part, at[0]);
            code.visit_parts(ty, &value, |part| part.needs_validation, visit);
            code.validate_refinement(ty, pointers[0]);
            None
        });
    }

    fn validate_refinement(&mut self, ty: TypeId, value: Value) {
        if let Type::Newtype { predicate: Some(predicate), .. } = *self.cx.ty(ty) {
            let valid = self.satisfies(predicate, ty, Some(value));
            self.guard(valid, FaultKind::Refinement);
        }
    }

    /// Writes a value in the host's form. Its texts stay where they are.
    pub fn hand_out(&mut self, ty: TypeId, to: Value, value: Value) {
        if self.cx.shape(ty).has_text {
            self.convert(Job::Export, ty, to, value);
            self.keep(value);
        } else {
            self.put(ty, to, value);
        }
    }

    /// Copies between the host's form and the program's, without looking at anything but tags.
    fn convert(&mut self, job: Job, ty: TypeId, to: Value, from: Value) {
        let shape = self.cx.shape(ty);
        match (self.cx.ty(ty), job) {
            _ if !shape.has_text => self.copy(to, from, shape.bytes, shape.align),
            (Type::Text, Job::Import) => {
                let length_at = self.part(from, 8);
                let (bytes, length) =
                    (self.load(Scalar::Ptr, from), self.load(Scalar::U64, length_at));
                self.import_text(to, bytes, length);
            }
            (Type::Text, _) => {
                let ([bytes, length], length_at) = (self.export_text(from), self.part(to, 8));
                self.store(to, bytes);
                self.store(length_at, length);
            }
            _ => {
                _ = self.outlined(job, ty, &[to, from], |code, pointers| {
                    code.convert_parts(job, ty, pointers[0], pointers[1]);
                    None
                })
            }
        }
    }

    fn convert_parts(&mut self, job: Job, ty: TypeId, to: Value, from: Value) {
        if let Type::Enum { .. } = self.cx.ty(ty) {
            let tag = self.fetch(self.cx.scalar(ty), from);
            self.store(to, tag);
        }
        let values = match job {
            Job::Import => [(from, Form::Host), (to, Form::Program)],
            _ => [(from, Form::Program), (to, Form::Host)],
        };
        let visit = |code: &mut Self, part, at: &[Value]| code.convert(job, part, at[1], at[0]);
        self.visit_parts(ty, &values, |part| part.bytes > 0, visit);
    }

    pub fn is_one_of(&mut self, value: Value, mut numbers: Vec<i64>) -> Value {
        let ty = self.ty(value);
        numbers.retain(|&number| (ty.least()..=ty.greatest()).contains(&number.into()));
        numbers.sort_unstable();
        let runs: Vec<_> = numbers.chunk_by(|a, b| a + 1 == *b).collect();
        if runs.len() <= MAX_RUNS {
            let within =
                |run: &&[i64]| self.is_within(value, run[0].into(), run[run.len() - 1].into());
            let tests: Vec<_> = runs.iter().map(within).collect();
            let any = tests.into_iter().reduce(|a, b| self.binary(plimsoll_ir::BinaryOp::Or, a, b));
            return any.unwrap_or_else(|| self.bool(false));
        }
        self.holds_unless(|code, absent| {
            let present = code.block();
            let cases = numbers.iter().map(|&number| (number as u64, present.into())).collect();
            code.terminate(Terminator::Switch { value, cases, default: absent.into() });
            code.switch_to(present);
        })
    }
}
