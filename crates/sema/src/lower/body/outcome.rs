//! Operations with outcome arms, which take the place of a fault or of a wrapped result.

use plimsoll_ir::{self as ir, Comparison, FaultKind, Terminator, Value};
use plimsoll_syntax::Span;

use super::control::Join;
use super::{Lowerer, Operand, Storage, Want};
use crate::hir::{BinaryOp, ExprId, ExprKind, Outcome, OutcomeArm, Type, TypeId};
use crate::lower::emit::Wrapped;
use crate::lower::survey;

/// The arms of one operation or loop, and where they end.
pub(super) struct Handlers<'h> {
    pub arms: &'h [OutcomeArm],
    pub join: &'h Join,
    pub span: Span,
}

impl Handlers<'_> {
    pub fn has(&self, outcome: Outcome) -> bool {
        self.arms.iter().any(|arm| arm.outcome == outcome)
    }
}

impl Lowerer<'_> {
    pub(super) fn handle(
        &mut self,
        id: ExprId,
        operation: ExprId,
        arms: &[OutcomeArm],
        want: Want,
    ) -> Operand {
        let (expr, join) = (&self.body.exprs[operation], self.begin_join(id, want));
        let handlers = Handlers { arms, join: &join, span: expr.span };
        let result = match expr.kind {
            ExprKind::Index { base, index } => {
                let (base, index) = (self.indexed(base, index, false), self.scalar(index));
                let (inside, seen) = (self.is_inside(&base, index), Operand::Scalar(index));
                self.divert(inside, Outcome::InvalidIndex, seen, FaultKind::Index, &handlers);
                let element = self.element(base, index, expr.ty);
                self.read(element, expr.span)
            }
            ExprKind::Wrap(inner)
                if let Some(predicate) = survey::predicate(self.cx.program, expr.ty) =>
            {
                let operand = self.operand(inner);
                let (operand, valid) = self.test_refinement(predicate, operand, operation);
                let seen = self.subject_of(operand.clone(), expr.ty, &handlers);
                self.divert(valid, Outcome::InvalidNewtype, seen, FaultKind::Refinement, &handlers);
                operand
            }
            ExprKind::Native { .. } => self.native(operation, Some(&handlers)),
            ExprKind::Binary { op, left, right } if self.shape_of(left).scalar.is_some() => {
                let (a, b) = (self.scalar(left), self.scalar(right));
                Operand::Scalar(self.arithmetic_outcomes(op, expr.ty, a, b, &handlers))
            }
            ExprKind::Unary { operand, .. } if self.shape_of(operand).scalar.is_some() => {
                let a = self.scalar(operand);
                Operand::Scalar(self.negation_outcomes(expr.ty, a, &handlers))
            }
            _ => self.operand(operation),
        };
        let result = self.subject_of(result, expr.ty, &handlers);
        self.finish_with_ok(result, &handlers);
        self.end_join(join)
    }

    /// A value that no guard can change.
    fn subject_of(&mut self, operand: Operand, ty: TypeId, handlers: &Handlers) -> Operand {
        let guards: Vec<_> = handlers.arms.iter().filter_map(|it| it.arm.guard).collect();
        match self.protected_if(operand, ty, |this, _| this.any_writes(&guards)) {
            Operand::Memory(address, Storage::Fresh) => Operand::Memory(address, Storage::Frozen),
            operand => operand,
        }
    }

    /// Tries the arms of one outcome, and goes on if none fits. Each arm sees the last of
    /// `values`, as many as it has patterns.
    pub(super) fn try_arms(&mut self, outcome: Outcome, values: &[Operand], handlers: &Handlers) {
        for arm in handlers.arms.iter().filter(|it| it.outcome == outcome).map(|it| &it.arm) {
            let next = self.code.block();
            self.arm(arm, &values[values.len() - arm.pats.len()..], Some(next), handlers.join);
            self.code.switch_to(next);
        }
    }

    pub(super) fn finish_with_ok(&mut self, value: Operand, handlers: &Handlers) {
        self.try_arms(Outcome::Ok, &[value], handlers);
        self.code.terminate(Terminator::Unreachable);
    }

    /// Goes on if `fine` holds. Otherwise an arm of `outcome` runs, or there is a fault.
    pub(super) fn divert(
        &mut self,
        fine: Value,
        outcome: Outcome,
        seen: Operand,
        kind: FaultKind,
        handlers: &Handlers,
    ) {
        let check = |this: &mut Self, condition| match kind {
            FaultKind::Native => this.code.at(handlers.span).guard(condition, kind),
            _ => this.code.at(handlers.span).require(condition, kind),
        };
        if !handlers.has(outcome) {
            return check(self, fine);
        }
        let (next, failed) = (self.code.block(), self.code.block());
        self.code.branch(fine, next, failed);
        self.code.switch_to(failed);
        self.try_arms(outcome, &[seen], handlers);
        let never = self.code.bool(false);
        check(self, never);
        self.code.terminate(Terminator::Unreachable);
        self.code.switch_to(next);
    }

    /// Gives the value for the `ok` arms.
    fn arithmetic_outcomes(
        &mut self,
        op: BinaryOp,
        ty: TypeId,
        a: Value,
        b: Value,
        handlers: &Handlers,
    ) -> Value {
        if let Type::Float(_) = self.cx.ty(ty) {
            let result = self.code.operate(op, ty, a, b);
            return self.float_outcomes(ty, result, handlers);
        }
        let divides = matches!(op, BinaryOp::Div | BinaryOp::Rem);
        if divides {
            let usable = self.code.is(b, Comparison::Ne, 0);
            self.divert(
                usable,
                Outcome::ZeroDivisor,
                Operand::Scalar(a),
                FaultKind::Division,
                handlers,
            );
        }
        let code = self.code.at(handlers.span);
        let result = match *self.cx.ty(ty) {
            Type::Fixed { frac } => code.fixed_overflowing(op, frac, a, b),
            Type::Int(int) if op == BinaryOp::Asl => code.scaled(a, b, int.wraps),
            _ => code.overflowing(op, a, b),
        };
        let kind = if divides { FaultKind::Division } else { FaultKind::Overflow };
        self.range_outcomes(ty, result, kind, handlers)
    }

    fn negation_outcomes(&mut self, ty: TypeId, a: Value, handlers: &Handlers) -> Value {
        let scalar = self.code.ty(a);
        if scalar.is_float() {
            let result = self.code.unary(ir::UnaryOp::Neg, a);
            return self.float_outcomes(ty, result, handlers);
        }
        let zero = self.code.int(scalar, 0);
        let result = self.code.overflowing(BinaryOp::Sub, zero, a);
        self.range_outcomes(ty, result, FaultKind::Negation, handlers)
    }

    fn range_outcomes(
        &mut self,
        ty: TypeId,
        result: Wrapped,
        kind: FaultKind,
        handlers: &Handlers,
    ) -> Value {
        let [fits, outside, above, below, unhandled] = [(); 5].map(|()| self.code.block());
        self.code.branch(result.overflows, outside, fits);
        self.code.switch_to(outside);
        self.code.branch(result.below, below, above);
        for (block, outcome) in [(above, Outcome::Overflow), (below, Outcome::Underflow)] {
            self.code.switch_to(block);
            self.try_arms(outcome, &[result.high, result.low].map(Operand::Scalar), handlers);
            self.code.jump(unhandled, &[]);
        }
        self.code.switch_to(unhandled);
        match self.cx.ty(ty) {
            Type::Int(int) if !int.wraps => {
                let site = self.code.at(handlers.span).site(kind);
                self.code.fault(site);
            }
            _ => self.unhandled(ty, result.low, fits, handlers),
        }
        self.code.switch_to(fits);
        result.low
    }

    fn float_outcomes(&mut self, ty: TypeId, result: Value, handlers: &Handlers) -> Value {
        let (scalar, ordinary) = (self.code.ty(result), self.code.block());
        let [above, below] =
            [f64::INFINITY, f64::NEG_INFINITY].map(|it| self.code.float(scalar, it));
        for (outcome, comparison, other) in [
            (Outcome::Overflow, Comparison::Eq, above),
            (Outcome::Underflow, Comparison::Eq, below),
            (Outcome::Nan, Comparison::Ne, result),
        ] {
            let (applies, next) = (self.code.compare(comparison, result, other), self.code.block());
            self.code.proceed_if(applies, next);
            self.try_arms(outcome, &[Operand::Scalar(result)], handlers);
            self.unhandled(ty, result, ordinary, handlers);
            self.code.switch_to(next);
        }
        self.code.enter(ordinary, &[]);
        result
    }

    /// A result that no arm took is the value of the whole. Where the arms give another type, it
    /// goes to the `ok` arms instead.
    fn unhandled(&mut self, ty: TypeId, result: Value, ok: ir::Block, handlers: &Handlers) {
        if handlers.join.ty == ty {
            self.arrive_with(handlers.join, &Operand::Scalar(result));
        } else {
            self.code.jump(ok, &[]);
        }
    }
}
