//! Visits the parts of composite values, and compares two of them.
//!
//! The work on a large type goes in a function of its own, so that code grows with the number of
//! types and not with the number of their parts, which can double with each definition.

use plimsoll_ir::{Builder, Comparison, FunctionKind, Op, Scalar, Terminator, Value};
use plimsoll_syntax::Span;

use super::Emitter;
use crate::hir::{Type, TypeId};
use crate::lower::shape::{Class, Form, Shape};

/// The greatest [`Shape::weight`] that is visited in place.
const MAX_INLINE_WEIGHT: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Job {
    Equal,
    Validate,
    Import,
    Export,
}

/// A function that does one job on one type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Helper {
    job: Job,
    ty: TypeId,
    /// Where its faults are reported, if it has any.
    span: Option<Span>,
}

impl Emitter<'_> {
    /// Does `work` on values in memory. Only [`Job::Equal`] gives a result.
    pub(super) fn outlined(
        &mut self,
        job: Job,
        ty: TypeId,
        pointers: &[Value],
        work: impl FnOnce(&mut Emitter, &[Value]) -> Option<Value>,
    ) -> Option<Value> {
        if self.cx.shape(ty).weight <= MAX_INLINE_WEIGHT {
            return work(self, pointers);
        }
        let span = matches!(job, Job::Validate | Job::Import).then_some(self.span);
        let (helper, result) =
            (Helper { job, ty, span }, (job == Job::Equal).then_some(Scalar::Bool));
        if !self.out.helpers.contains_key(&helper) {
            let (name, scalars) = (format!("{job:?}<{ty}>"), vec![Scalar::Ptr; pointers.len()]);
            let builder = Builder::new(name.to_lowercase(), FunctionKind::Plain, &scalars, result);
            let parameters = builder.function().parameters().to_vec();
            let mut code = Emitter::new(self.cx, self.out, builder, self.span);
            let value = work(&mut code, &parameters);
            code.terminate(Terminator::Return(value));
            let function = code.finish();
            self.out.helpers.insert(helper, self.out.module.functions.push(function));
        }
        let (callee, arguments) = (self.out.helpers[&helper], pointers.to_vec());
        let value = self.emit(result, Op::Call { callee, arguments });
        result.map(|_| value)
    }

    /// Calls `visit` on the addresses that each relevant part has in several values of one type.
    /// Of an enum it visits the variant that the first value has.
    pub(super) fn visit_parts(
        &mut self,
        ty: TypeId,
        values: &[(Value, Form)],
        relevant: fn(&Shape) -> bool,
        mut visit: impl FnMut(&mut Self, TypeId, &[Value]),
    ) {
        let cx = self.cx;
        let mut visit_variant = |code: &mut Self, variant: usize| {
            for (position, &(field, _)) in cx.shape(ty).variants[variant].iter().enumerate() {
                if relevant(cx.shape(field)) {
                    let offset = |form| cx.shape_in(form, ty).variants[variant][position].1;
                    let parts = values.iter().map(|&(base, form)| code.part(base, offset(form)));
                    let parts: Vec<_> = parts.collect();
                    visit(code, field, &parts);
                }
            }
        };
        match *cx.ty(ty) {
            Type::Newtype { inner: part, .. } | Type::Array { element: part, .. }
                if !relevant(cx.shape(part)) => {}
            Type::Newtype { inner, .. } => {
                visit(self, inner, &values.iter().map(|value| value.0).collect::<Vec<_>>());
            }
            Type::Array { element, len } => self.times(len, |code, position| {
                let stride = |form| cx.shape_in(form, element).bytes;
                let parts =
                    values.iter().map(|&(base, form)| code.index(base, position, stride(form)));
                let parts: Vec<_> = parts.collect();
                visit(code, element, &parts);
            }),
            Type::Enum { .. } => {
                let (tag, after) = (self.fetch(cx.scalar(ty), values[0].0), self.block());
                let (from, known, mut cases) = (self.current_block(), self.known(tag), Vec::new());
                for (variant, fields) in cx.shape(ty).variants.iter().enumerate() {
                    let discriminant = cx.discriminant(ty, variant as u32);
                    if known.is_none_or(|tag| tag == discriminant.into())
                        && fields.iter().any(|field| relevant(cx.shape(field.0)))
                    {
                        let block = self.block();
                        cases.push((discriminant as u64, block.into()));
                        self.switch_to(block);
                        visit_variant(self, variant);
                        self.jump(after, &[]);
                    }
                }
                self.switch_to(from);
                self.terminate(match cases.is_empty() {
                    true => Terminator::Jump(after.into()),
                    false => Terminator::Switch { value: tag, cases, default: after.into() },
                });
                self.switch_to(after);
            }
            _ => visit_variant(self, 0),
        }
    }

    pub fn equal(&mut self, ty: TypeId, a: Value, b: Value) -> Value {
        let shape = self.cx.shape(ty);
        match (self.cx.ty(ty), &shape.cells) {
            _ if shape.class != Class::Memory => self.compare(Comparison::Eq, a, b),
            (_, Some(cells)) if shape.compares_by_cells => {
                let pairs = self.fetch_cells(cells, a).into_iter().zip(self.fetch_cells(cells, b));
                let same = pairs.map(|(a, b)| self.compare(Comparison::Eq, a, b)).collect();
                self.all(same)
            }
            (Type::Text, _) => self.compare_texts(Comparison::Eq, a, b),
            (&Type::Multiword { words, .. }, _) => self.compare_limbs(Comparison::Eq, words, a, b),
            _ => {
                let work =
                    |code: &mut Emitter, it: &[Value]| Some(code.equal_parts(ty, it[0], it[1]));
                self.outlined(Job::Equal, ty, &[a, b], work).expect("a comparison has a result")
            }
        }
    }

    fn equal_parts(&mut self, ty: TypeId, a: Value, b: Value) -> Value {
        self.holds_unless(|code, unequal| {
            if let Type::Enum { .. } = code.cx.ty(ty) {
                let tag = code.cx.scalar(ty);
                let (a, b) = (code.fetch(tag, a), code.fetch(tag, b));
                let same = code.compare(Comparison::Eq, a, b);
                code.proceed_if(same, unequal);
            }
            // The right operand is more often a constant, whose variant is known.
            let values = [(b, Form::Program), (a, Form::Program)];
            code.visit_parts(
                ty,
                &values,
                |shape| shape.bytes > 0,
                |code, part, addresses| {
                    let (a, b) =
                        (code.value_at(part, addresses[0]), code.value_at(part, addresses[1]));
                    if let Some((a, b)) = a.zip(b) {
                        let same = code.equal(part, a, b);
                        code.proceed_if(same, unequal);
                    }
                },
            );
        })
    }

    /// False if `test` goes to the block that it is given, and true if it runs to its end.
    pub fn holds_unless(&mut self, test: impl FnOnce(&mut Self, plimsoll_ir::Block)) -> Value {
        let (failed, done) = (self.block(), self.block());
        let (yes, no) = (self.bool(true), self.bool(false));
        test(self, failed);
        self.jump(done, &[yes]);
        self.switch_to(failed);
        self.enter(done, &[no]);
        self.block_parameter(done, Scalar::Bool)
    }
}
