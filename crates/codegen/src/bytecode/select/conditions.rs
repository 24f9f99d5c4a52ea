//! Selection of comparisons: as values, as checks and as branches. A check or a branch repeats the
//! comparison behind its condition, so most comparisons never reach a slot.

use plimsoll_ir::{BinaryOp, Comparison, Op, Scalar, UnaryOp, Value};
use plimsoll_runtime::bytecode::{Action, Instruction, Opcode};

use super::Selector;
use super::arithmetic::widened;
use crate::bytecode::code::{End, Label, Source, instruction};

/// Holds when the comparison gives `answer`, which for integers is always `true`.
#[derive(Clone, Copy)]
pub(super) struct Test {
    comparison: Comparison,
    ty: Scalar,
    a: Source,
    b: Source,
    answer: bool,
}

impl Test {
    pub(super) fn new(comparison: Comparison, ty: Scalar, a: Source, b: Source) -> Self {
        let unordered = matches!(comparison, Comparison::Eq | Comparison::Ne) && !ty.is_float();
        let ty = if unordered { Scalar::I64 } else { widened(ty) };
        let test = Self { comparison, ty, a, b, answer: true };
        if matches!(a, Source::Constant(_)) { test.swapped() } else { test }
    }

    fn swapped(self) -> Self {
        Self { comparison: self.comparison.swapped(), a: self.b, b: self.a, ..self }
    }

    fn negated(self) -> Self {
        match self.ty.is_float() {
            true => Self { answer: !self.answer, ..self },
            false => Self { comparison: self.comparison.negated(), ..self },
        }
    }
}

/// Between registers the VM has only `Lt` and `Le` of the four orderings.
fn ascending(comparison: Comparison, a: u64, b: u64) -> (Comparison, u64, u64) {
    match comparison {
        Comparison::Gt | Comparison::Ge => (comparison.swapped(), b, a),
        _ => (comparison, a, b),
    }
}

impl Selector<'_> {
    fn comparison(&self, comparison: Comparison, a: Value, b: Value) -> Test {
        Test::new(comparison, self.function.ty(a), self.sources.of(a), self.sources.of(b))
    }

    fn is_set(&self, condition: Value) -> Test {
        Test::new(Comparison::Ne, Scalar::Bool, self.sources.of(condition), Source::Constant(0))
    }

    pub(super) fn test(&self, condition: Value) -> Test {
        let direct = |condition| match *self.function.op(condition) {
            Op::Compare { comparison, a, b } => self.comparison(comparison, a, b),
            _ => self.is_set(condition),
        };
        match *self.function.op(condition) {
            Op::Unary { op: UnaryOp::Not, a } => direct(a).negated(),
            _ => direct(condition),
        }
    }

    pub(super) fn compare(&mut self, to: u64, comparison: Comparison, a: Value, b: Value) {
        let Test { comparison, ty, a, b, .. } = self.comparison(comparison, a, b);
        let a = self.in_register(a);
        if let Source::Constant(b) = b
            && self.try_choose(Action::CompareImmediate(comparison, ty), &[to, a, b])
        {
            return;
        }
        let (comparison, a, b) = ascending(comparison, a, self.in_register(b));
        self.choose(Action::Compare(comparison, ty), &[to, a, b]);
    }

    pub(super) fn select(&mut self, to: u64, condition: Value, then: Value, otherwise: Value) {
        use Comparison::*;
        let [then, otherwise] = [then, otherwise].map(|operand| self.input(operand));
        let test = self.test(condition);
        let opposite = !test.ty.is_float() && matches!(test.comparison, Ne | Le | Ge);
        let (test, exchanged) =
            if opposite { (test.negated(), true) } else { (test, !test.answer) };
        let action = |comparison| Action::SelectIf(comparison, test.ty);
        let compares = matches!(self.function.op(condition), Op::Compare { .. });
        if compares && Opcode::of(action(ascending(test.comparison, 0, 0).0)).is_some() {
            let (comparison, a, b) =
                ascending(test.comparison, self.in_register(test.a), self.in_register(test.b));
            let [first, second] = if exchanged { [otherwise, then] } else { [then, otherwise] };
            self.choose(action(comparison), &[to, a, b, first, second]);
        } else {
            let condition = self.input(condition);
            self.choose(Action::Select(), &[to, condition, then, otherwise]);
        }
    }

    pub(super) fn check(&mut self, condition: Value, site: u64) {
        let mut conditions = vec![condition];
        while let Some(condition) = conditions.pop() {
            if let Some(&Op::Binary { op: BinaryOp::And, a, b, .. }) = self.absorbable(condition) {
                conditions.extend([a, b]);
            } else if self.sources.of(condition) != Source::Constant(1) {
                let test = self.test(condition);
                let unordered = matches!(test.comparison, Comparison::Eq | Comparison::Ne);
                let checkable = !test.ty.is_float() || test.answer && !unordered;
                self.check_test(if checkable { test } else { self.is_set(condition) }, site);
            }
        }
    }

    fn check_test(&mut self, test: Test, site: u64) {
        let Test { comparison, ty, a, b, .. } = test;
        if ty == Scalar::U64 {
            let absorbed = match comparison {
                Comparison::Lt => self.absorb_index_check(a, b, site),
                Comparison::Gt => self.absorb_index_check(b, a, site),
                Comparison::Le => self.check_apart(b, a, site).is_some(),
                Comparison::Ge => self.check_apart(a, b, site).is_some(),
                _ => false,
            };
            if absorbed {
                return;
            }
        }
        let a = self.in_register(a);
        if let Source::Constant(b) = b
            && self.try_choose(Action::CheckImmediate(comparison, ty), &[a, b, site])
        {
            return;
        }
        let (comparison, a, b) = ascending(comparison, a, self.in_register(b));
        self.choose(Action::Check(comparison, ty), &[a, b, site]);
    }

    pub(super) fn branch(&mut self, mut test: Test, then: Label, otherwise: Label) -> End {
        if test.ty.is_float() && test.comparison == Comparison::Ne {
            test = Test { comparison: Comparison::Eq, ..test.negated() };
        }
        let a = self.in_register(test.a);
        let immediate = |test: Test| Action::BranchImmediate(test.comparison, test.ty, test.answer);
        let [if_true, if_false]: [Instruction; 2] = match test.b {
            Source::Constant(b) if Opcode::of(immediate(test)).is_some() => {
                [test, test.negated()].map(|test| instruction(immediate(test), &[a, b, 0]))
            }
            b => {
                let b = self.in_register(b);
                [test, test.negated()].map(|test| {
                    let (comparison, a, b) = ascending(test.comparison, a, b);
                    instruction(Action::Branch(comparison, test.ty, test.answer), &[a, b, 0])
                })
            }
        };
        End::Branch { if_true, if_false, then, otherwise }
    }
}
