//! Emits the operations of the language on values that are already computed.
//!
//! A value of a scalar type is that scalar, and a value of any other type is its address. No
//! operation writes an operand, and a result in memory is a fresh temporary. Nothing here knows
//! about expressions, variables or the order of evaluation.

mod cast;
mod fixed;
mod host;
mod integer;
mod memory;
mod multiword;
mod operator;
mod parts;
mod text;

use std::ops::{Deref, DerefMut};

use plimsoll_ir::{
    self as ir, BinaryOp, Block, Builder, Comparison, FaultKind, Op, Scalar, Site, SiteId, Value,
};
use plimsoll_syntax::Span;

pub use self::integer::Wrapped;
pub use self::parts::Helper;
use super::Context;
use super::output::{Instance, Output};
use super::shape::Class;
use crate::hir::{FuncId, TypeId};

pub struct Emitter<'a> {
    pub cx: &'a Context<'a>,
    pub out: &'a mut Output,
    builder: Builder,
    /// Where the checks that are emitted next are reported.
    span: Span,
    /// The line that was last asked for, which the next expression is usually on too.
    line: (u32, Span),
    /// Inside `checked { … }`.
    pub deep: bool,
}

impl Deref for Emitter<'_> {
    type Target = Builder;

    fn deref(&self) -> &Builder {
        &self.builder
    }
}

impl DerefMut for Emitter<'_> {
    fn deref_mut(&mut self) -> &mut Builder {
        &mut self.builder
    }
}

impl<'a> Emitter<'a> {
    pub fn new(cx: &'a Context<'a>, out: &'a mut Output, builder: Builder, span: Span) -> Self {
        Self { cx, out, builder, span, line: (0, span.at_start()), deep: false }
    }

    pub fn finish(self) -> ir::Function {
        self.builder.finish()
    }

    pub fn at(&mut self, span: Span) -> &mut Self {
        self.span = span;
        self.on_line_of(span);
        self
    }

    /// Puts the next instructions down to the first line of `span`, and gives their origin so far.
    pub fn on_line_of(&mut self, span: Span) -> ir::Origin {
        if self.line.1.file != span.file || !self.line.1.range().contains(&span.range().start) {
            let line = self.cx.sources.position(span).line;
            self.line = (line, self.cx.sources.line(span.file, line).unwrap_or(span.at_start()));
        }
        let origin = ir::Origin { line: self.line.0, scope: 0 };
        std::mem::replace(&mut self.builder.origin, origin)
    }

    pub fn site(&mut self, kind: FaultKind) -> SiteId {
        self.site_of(kind, false)
    }

    fn site_of(&mut self, kind: FaultKind, guards_host: bool) -> SiteId {
        let location = self.cx.location(self.span);
        self.out.site(Site { kind, location, guards_host, deep: self.deep }, self.span)
    }

    pub fn require(&mut self, condition: Value, kind: FaultKind) {
        let site = self.site(kind);
        self.check(condition, site);
    }

    /// Checks something that the host supplied.
    pub fn guard(&mut self, condition: Value, kind: FaultKind) {
        let site = self.site_of(kind, true);
        self.check(condition, site);
    }

    /// The number that an integer constant stands for.
    pub fn known(&self, value: Value) -> Option<i128> {
        self.function().as_constant(value).map(|bits| self.ty(value).number(bits))
    }

    /// Applies a wrapping operator to a value and a number.
    pub fn with(&mut self, op: BinaryOp, a: Value, number: impl Into<i128>) -> Value {
        let ty = self.ty(a);
        let b = self.int(ty, number);
        self.binary(op, a, b)
    }

    /// Compares an integer with a number that its type has.
    pub fn is(&mut self, a: Value, comparison: Comparison, number: impl Into<i128>) -> Value {
        let ty = self.ty(a);
        let b = self.int(ty, number);
        self.compare(comparison, a, b)
    }

    pub fn is_within(&mut self, a: Value, low: i128, high: i128) -> Value {
        let ty = self.ty(a);
        if low == high {
            return self.is(a, Comparison::Eq, low);
        }
        let above = (low > ty.least()).then(|| self.is(a, Comparison::Ge, low));
        let below = (high < ty.greatest()).then(|| self.is(a, Comparison::Le, high));
        self.all(above.into_iter().chain(below).collect())
    }

    pub fn all(&mut self, conditions: Vec<Value>) -> Value {
        let all = conditions.into_iter().reduce(|a, b| self.binary(BinaryOp::And, a, b));
        all.unwrap_or_else(|| self.bool(true))
    }

    pub fn not(&mut self, a: Value) -> Value {
        self.unary(ir::UnaryOp::Not, a)
    }

    /// Chooses between two numbers of type `ty`.
    pub fn choose(&mut self, condition: Value, ty: Scalar, then: i128, otherwise: i128) -> Value {
        let (then, otherwise) = (self.int(ty, then), self.int(ty, otherwise));
        self.select(condition, then, otherwise)
    }

    /// Goes on if the condition holds, and to `otherwise` if not.
    pub fn proceed_if(&mut self, condition: Value, otherwise: Block) {
        let next = self.block();
        self.branch(condition, next, otherwise);
        self.switch_to(next);
    }

    /// Jumps to a block and goes on in it.
    pub fn enter(&mut self, block: Block, arguments: &[Value]) {
        self.jump(block, arguments);
        self.switch_to(block);
    }

    /// Runs `pass` for each `i64` in `0..end`, where `end` is at most `most`.
    fn each(&mut self, end: Value, most: u64, pass: impl FnOnce(&mut Self, Value)) {
        let (start, location) = (self.int(Scalar::I64, 0), self.cx.location(self.span));
        let counted = self.begin_loop(start, end, Some(most), location);
        pass(self, counted.index);
        self.end_loop(counted);
    }

    fn times(&mut self, count: u64, pass: impl FnOnce(&mut Self, Value)) {
        let end = self.int(Scalar::I64, count);
        self.each(end, count, pass);
    }

    /// A scalar variable, as its address.
    pub fn variable(&mut self, initial: Value) -> Value {
        let bytes = self.ty(initial).bytes();
        let address = self.alloc(bytes, bytes);
        self.store(address, initial);
        address
    }

    /// Calls a function of the program. A result in memory goes to `into`, or to a temporary.
    pub fn call(
        &mut self,
        callee: ir::FuncId,
        mut arguments: Vec<Value>,
        result: TypeId,
        into: Option<Value>,
    ) -> Option<Value> {
        let value = match self.cx.shape(result).class {
            Class::Scalar(scalar) => {
                return Some(self.emit(scalar, Op::Call { callee, arguments }));
            }
            Class::Memory => Some(into.unwrap_or_else(|| self.temporary(result))),
            _ => None,
        };
        arguments.extend(value);
        self.emit(None, Op::Call { callee, arguments });
        value
    }

    /// Runs the predicate of a newtype.
    pub fn satisfies(&mut self, predicate: FuncId, ty: TypeId, value: Option<Value>) -> Value {
        let callee = self.out.request(Instance { function: predicate, host_references: false });
        let arguments = value.map_or(Vec::new(), |value| self.pass(ty, value));
        self.emit(Scalar::Bool, Op::Call { callee, arguments })
    }
}

fn unsigned(ty: Scalar) -> Scalar {
    Scalar::integer(ty.bytes(), false)
}
