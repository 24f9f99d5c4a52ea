//! The body of `loop main` or `yield main`, and `yield` in any function.
//!
//! A step's arguments are the stream's input, which the entry has checked, and then the host's
//! pointer to the output. They are read afresh after every `yield`.

use plimsoll_ir::{FunctionKind, Op, Scalar, Terminator};
use plimsoll_syntax::Span;

use super::reference::Reference;
use super::variable::Slot;
use super::{Lowerer, Operand, Storage, Want};
use crate::hir::{Category, ExprId, Local, LocalId};
use crate::lower::exclusivity::Event;
use crate::lower::path::Root;
use crate::lower::shape::Class;

impl<'a> Lowerer<'a> {
    pub(super) fn is_stream(&self) -> bool {
        self.code.function().kind == FunctionKind::Stream
    }

    pub(super) fn stream(&mut self) {
        let root = self.function.root;
        if self.function.category == Category::Yield {
            self.declare_input();
            return self.leave_stream(root);
        }
        let copied = self.copied_input();
        if let (Some(&local), None) = (self.function.params.first(), copied) {
            self.bring_into_scope(local, Slot::Input);
        }
        let header = self.code.begin_forever();
        self.pass(header, |this| {
            if let Some(local) = copied {
                this.declare_unset(local);
                this.renew(local);
            }
            this.discard(root);
        });
    }

    /// The parameter of `yield main` keeps the first input.
    fn declare_input(&mut self) {
        if let Some(&local) = self.function.params.first() {
            let input = match self.latest_input() {
                Operand::Reference(input) => {
                    let (ty, span) = (self.body.locals[local].ty, self.body.locals[local].span);
                    let first = self.new_reference(ty, span, input.address, input.length);
                    self.hand_over(&input, first.holder);
                    Operand::Reference(first)
                }
                input => input,
            };
            self.declare(local, input);
        }
    }

    /// The parameter of `loop main`, if it needs memory of its own.
    fn copied_input(&self) -> Option<LocalId> {
        let is_loop = self.is_stream() && self.function.category == Category::Loop;
        let &local = self.function.params.first().filter(|_| is_loop)?;
        let in_memory = self.cx.shape(self.body.locals[local].ty).class == Class::Memory;
        let needs_memory = self.body.locals[local].mutable
            || self.facts.addressed_across_yield.contains(local)
            || (self.facts.borrowed.contains(local) && !in_memory);
        needs_memory.then_some(local)
    }

    fn renew(&mut self, local: LocalId) {
        let input = self.latest_input();
        self.set_variable(local, input);
    }

    /// The parameter of the program's stream.
    fn input(&self) -> Option<&'a Local> {
        let stream = &self.cx.program.functions[self.cx.program.stream()?];
        Some(&stream.body.locals[*stream.params.first()?])
    }

    pub(super) fn latest_input(&mut self) -> Operand {
        let Some(input) = self.input() else { return Operand::Nothing };
        let mut argument = |position, ty| self.code.emit(ty, Op::StepArgument(position));
        match self.cx.shape(input.ty).class {
            Class::Nothing => Operand::Nothing,
            Class::Scalar(scalar) => Operand::Scalar(argument(0, scalar)),
            Class::Memory => Operand::Memory(argument(0, Scalar::Ptr), Storage::Changing(None)),
            Class::Reference { slice } => {
                let (address, length) =
                    (argument(0, Scalar::Ptr), slice.then(|| argument(1, Scalar::I64)));
                let holder = self
                    .input_holder
                    .unwrap_or_else(|| self.new_holder(input.ty, input.span, true));
                self.input_holder = Some(holder);
                let origin = Some(Root::Target(holder).into());
                Operand::Reference(Reference { address, length, holder, origin })
            }
        }
    }

    fn output(&mut self, id: ExprId) {
        let (ty, value) = (self.type_of(id), self.operand(id).value());
        if let Some(value) = value {
            let position = self.input().map_or(0, |it| self.cx.shape(it.ty).registers().len());
            let to = self.code.emit(Scalar::Ptr, Op::StepArgument(position as u32));
            self.code.hand_out(ty, to, value);
        }
    }

    pub(super) fn suspend(&mut self, id: ExprId, output: ExprId, want: Want) -> Operand {
        self.output(output);
        self.code.emit(None, Op::Yield);
        self.resumed(self.body.exprs[id].span);
        // A function that the stream cannot call has yields of its own type, and never runs.
        if want == Want::Nothing || self.input().is_none_or(|it| it.ty != self.type_of(id)) {
            return self.placeholder(id);
        }
        match self.latest_input() {
            Operand::Reference(input) => {
                let place = self.target(input, self.type_of(id));
                Operand::Reference(self.borrow(place, id))
            }
            input => input,
        }
    }

    /// The stream may just have been suspended.
    pub(super) fn resumed(&mut self, span: Span) {
        self.record(Event::Yield, span);
        if let Some(local) = self.copied_input() {
            self.renew(local);
        }
    }

    /// `yield main` ends with its last output, and `loop main` starts again.
    pub(super) fn leave_stream(&mut self, id: ExprId) {
        if self.function.category == Category::Loop {
            self.discard(id);
            return self.restart();
        }
        if !self.diverges_from(id, self.function.result) {
            self.output(id);
            let done = self.code.bool(true);
            self.code.terminate(Terminator::Return(Some(done)));
        }
    }
}
