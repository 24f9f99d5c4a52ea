//! Builds the test before a loop that implies checks in it.
//!
//! A value whose [`Course`] is known is computed for the first pass and for the last, with a test
//! that no operation wraps in either. A linear or monotone value then lies between those two in
//! every pass, so nothing wraps there either, and a convex condition holds throughout. The test is
//! total: for a loop with no passes it gives some answer, and that answer does not matter.

use std::mem::take;

use plimsoll_ir::{BinaryOp, Builder, Comparison, Op, Overflow, UnaryOp, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flat::{Course, Flat};
use super::{Loop, wrapping};
use crate::ranges::{Range, Ranges};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Pass {
    FirstUntested,
    First,
    Last,
}

pub(crate) struct Pretest<'a> {
    pub builder: &'a mut Builder,
    the_loop: &'a Loop,
    flat: &'a Flat,
    ranges: &'a Ranges,
    computed: FxHashMap<(Value, Pass), Value>,
    conditions: Vec<Value>,
}

impl<'a> Pretest<'a> {
    /// Code goes to the builder's current block, which is before the loop.
    pub(crate) fn new(
        builder: &'a mut Builder,
        the_loop: &'a Loop,
        flat: &'a Flat,
        ranges: &'a Ranges,
    ) -> Self {
        Self {
            builder,
            the_loop,
            flat,
            ranges,
            computed: FxHashMap::default(),
            conditions: Vec::new(),
        }
    }

    /// Makes the test imply that a check passes, that a condition holds, or that an integer is
    /// reached with no wrapping.
    pub(crate) fn cover(&mut self, subject: Value) {
        match *self.builder.function().op(subject) {
            Op::Check { condition, .. } | Op::Assume { condition } => self.cover(condition),
            _ => {
                for pass in [Pass::First, Pass::Last] {
                    let value = self.value(subject, pass);
                    if !self.builder.ty(value).is_integer() {
                        self.conditions.push(value);
                    }
                }
            }
        }
    }

    /// Makes the test imply a condition that is computed before the loop.
    pub(crate) fn require(&mut self, condition: Value) {
        self.conditions.push(condition);
    }

    /// The test for all that has been covered since the last was taken.
    pub(crate) fn take_test(&mut self) -> Value {
        let (mut seen, mut conditions) = (FxHashSet::default(), take(&mut self.conditions));
        let function = self.builder.function();
        conditions.retain(|&it| function.as_constant(it) != Some(1) && seen.insert(it));
        let all = conditions.into_iter().reduce(|a, b| self.builder.binary(BinaryOp::And, a, b));
        all.unwrap_or_else(|| self.builder.bool(true))
    }

    /// What a step that needs no load is in the first pass, wrapped. It adds nothing to the test.
    pub(crate) fn first(&mut self, value: Value) -> Value {
        self.value(value, Pass::FirstUntested)
    }

    fn value(&mut self, value: Value, pass: Pass) -> Value {
        if !self.flat.defines(value) {
            return value;
        }
        let moves = self.flat.course(value) != Course::Invariant;
        let pass = if moves || pass == Pass::FirstUntested { pass } else { Pass::First };
        if let Some(&known) = self.computed.get(&(value, pass)) {
            return known;
        }
        let result = match self.the_loop.parameters.iter().position(|&it| it == value) {
            Some(position) => self.parameter(position, pass),
            None => self.instruction(value, pass, moves),
        };
        self.computed.insert((value, pass), result);
        result
    }

    fn parameter(&mut self, position: usize, pass: Pass) -> Value {
        let initial = self.the_loop.initial[position];
        let ty = self.builder.ty(initial);
        if pass != Pass::Last {
            return initial;
        }
        if position == 0 {
            let one = self.builder.int(ty, 1);
            return self.builder.binary(BinaryOp::Sub, self.the_loop.end, one);
        }
        let (op, amount) = self.flat.counters[&self.the_loop.parameters[position]];
        let last = self.value(self.the_loop.index(), Pass::Last);
        let steps = self.exactly(BinaryOp::Sub, last, self.the_loop.initial[0]);
        self.require_within(steps, Range::of(self.builder.ty(steps)), Range::of(ty));
        let steps = self.builder.cast(steps, ty);
        let distance = match self.builder.function().as_constant(amount) {
            Some(1) => steps,
            _ => self.exactly(BinaryOp::Mul, steps, amount),
        };
        self.exactly(op, initial, distance)
    }

    fn instruction(&mut self, value: Value, pass: Pass, moves: bool) -> Value {
        let function = self.builder.function();
        let (ty, original) = (function.ty(value), function.op(value).clone());
        let range = |it| self.ranges.get(function, it);
        let exact = match original {
            Op::Binary {
                op: op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), a, b, ..
            } => Range::combine(op, range(a), range(b)),
            Op::Cast { a, .. } => Some(range(a)),
            _ => None,
        };
        let may_wrap = exact.filter(|&it| ty.is_integer() && !Range::of(ty).contains(it));
        let mut op = original;
        op.map_operands(|operand| self.value(operand, pass));
        match (op.clone(), may_wrap) {
            _ if pass == Pass::FirstUntested => {}
            (Op::Binary { op: BinaryOp::Shl, a, b, .. }, _) if moves => {
                let one = self.builder.int(ty, 1);
                let factor = self.builder.binary(BinaryOp::Shl, one, b);
                return self.exactly(BinaryOp::Mul, a, factor);
            }
            (Op::Binary { op, a, b, overflow }, Some(_))
                if moves || matches!(overflow, Overflow::Check(_)) =>
            {
                return self.exactly(op, a, b);
            }
            (Op::Cast { a, .. }, Some(range)) if moves => {
                self.require_within(a, range, Range::of(ty))
            }
            _ => {}
        }
        self.builder.emit(ty, wrapping(op))
    }

    fn exactly(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let overflows = self.builder.overflows(op, a, b);
        self.conditions.push(self.builder.unary(UnaryOp::Not, overflows));
        self.builder.binary(op, a, b)
    }

    /// `value` is known to be in `range`.
    fn require_within(&mut self, value: Value, range: Range, wanted: Range) {
        let sides = [
            (range.low < wanted.low, Comparison::Ge, wanted.low),
            (range.high > wanted.high, Comparison::Le, wanted.high),
        ];
        for (_, comparison, limit) in sides.into_iter().filter(|side| side.0) {
            let limit = self.builder.int(self.builder.ty(value), limit);
            self.conditions.push(self.builder.compare(comparison, value, limit));
        }
    }
}
