//! Unary and binary operators. Which types each accepts is left to `validate`.

use plimsoll_syntax::ast::{self, BinaryOp as Written};
use plimsoll_syntax::{Diagnostic, Span};

use super::{Builder, Want};
use crate::check::ty::{Head, Ty};
use crate::codes;
use crate::hir::{BinaryOp, ExprId, ExprKind, UnaryOp};

const OPERATORS: [(Written, BinaryOp); 23] = [
    (Written::Add, BinaryOp::Add),
    (Written::Sub, BinaryOp::Sub),
    (Written::Mul, BinaryOp::Mul),
    (Written::Div, BinaryOp::Div),
    (Written::Rem, BinaryOp::Rem),
    (Written::Lsl, BinaryOp::Lsl),
    (Written::Asl, BinaryOp::Asl),
    (Written::Lsr, BinaryOp::Lsr),
    (Written::Asr, BinaryOp::Asr),
    (Written::Band, BinaryOp::BitAnd),
    (Written::Bor, BinaryOp::BitOr),
    (Written::Bxor, BinaryOp::BitXor),
    (Written::Eq, BinaryOp::Eq),
    (Written::Ne, BinaryOp::Ne),
    (Written::Lt, BinaryOp::Lt),
    (Written::Le, BinaryOp::Le),
    (Written::Gt, BinaryOp::Gt),
    (Written::Ge, BinaryOp::Ge),
    (Written::And, BinaryOp::And),
    (Written::Or, BinaryOp::Or),
    (Written::Xor, BinaryOp::Xor),
    (Written::AndAlso, BinaryOp::AndAlso),
    (Written::OrElse, BinaryOp::OrElse),
];

pub fn operator(written: Written) -> BinaryOp {
    OPERATORS.iter().find(|pair| pair.0 == written).expect("every operator is listed").1
}

pub fn spelling(op: BinaryOp) -> &'static str {
    OPERATORS.iter().find(|pair| pair.1 == op).expect("every operator is listed").0.spelling()
}

/// Operators that obey the same typing rule.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Arithmetic,
    Shift,
    Bitwise,
    Equality,
    Order,
    Logic,
}

pub fn family(op: BinaryOp) -> Family {
    use BinaryOp::*;
    match op {
        Add | Sub | Mul | Div | Rem => Family::Arithmetic,
        Lsl | Asl | Lsr | Asr => Family::Shift,
        BitAnd | BitOr | BitXor => Family::Bitwise,
        Eq | Ne => Family::Equality,
        Lt | Le | Gt | Ge => Family::Order,
        And | Or | Xor | AndAlso | OrElse => Family::Logic,
    }
}

impl Builder<'_, '_> {
    pub(super) fn unary(
        &mut self,
        op: ast::UnaryOp,
        operand: ast::ExprId,
        want: Want,
        span: Span,
    ) -> ExprId {
        use ast::Literal::{Float, Int};
        // The least integer has no positive twin, so a sign belongs to its literal. The negation
        // of a `Byte` is left to wrap.
        if let (ast::UnaryOp::Neg, ast::ExprKind::Literal(literal @ (Int { .. } | Float { .. }))) =
            (op, &self.ast[operand].kind)
            && !matches!(literal, Int { suffix: Some(ast::Suffix::Named("Byte")), .. })
        {
            return self.literal(literal, true, want, span);
        }
        self.unary_operation(op, operand, span)
    }

    pub(super) fn unary_operation(
        &mut self,
        op: ast::UnaryOp,
        operand: ast::ExprId,
        span: Span,
    ) -> ExprId {
        let (op, operand) = match op {
            ast::UnaryOp::Neg => (UnaryOp::Neg, self.infer(operand, Want::Any)),
            ast::UnaryOp::Bnot => (UnaryOp::BitNot, self.infer(operand, Want::Any)),
            ast::UnaryOp::Not => (UnaryOp::Not, self.check(operand, Ty::BOOL)),
        };
        self.node(ExprKind::Unary { op, operand }, self.ty(operand), span)
    }

    pub(super) fn binary(
        &mut self,
        op: Written,
        left: ast::ExprId,
        right: ast::ExprId,
        span: Span,
    ) -> ExprId {
        let op = operator(op);
        if family(op) == Family::Logic {
            let left = self.check(left, Ty::BOOL);
            let right = match op {
                BinaryOp::AndAlso | BinaryOp::OrElse => {
                    self.optional(|this| this.check(right, Ty::BOOL))
                }
                _ => self.check(right, Ty::BOOL),
            };
            return self.node(ExprKind::Binary { op, left, right }, Ty::BOOL, span);
        }
        let (mut left, mut right) = (self.infer(left, Want::Any), self.infer(right, Want::Any));
        if !self.operands(op, left, right, span) {
            let ty = if matches!(family(op), Family::Equality | Family::Order) {
                Ty::BOOL
            } else {
                Ty::UNKNOWN
            };
            return self.node(
                ExprKind::Block { statements: vec![left, right], tail: None },
                ty,
                span,
            );
        }
        let ty = match family(op) {
            Family::Equality => Ty::BOOL,
            Family::Order => {
                (left, right) = (self.innermost(left), self.innermost(right));
                Ty::BOOL
            }
            _ => self.ty(left),
        };
        self.node(ExprKind::Binary { op, left, right }, ty, span)
    }

    /// Gives the operands one type where the operator needs that. Returns false after an error.
    pub(super) fn operands(
        &mut self,
        op: BinaryOp,
        left: ExprId,
        right: ExprId,
        span: Span,
    ) -> bool {
        if family(op) == Family::Shift {
            return true;
        }
        // A literal beside a `Fixed` is one.
        for (literal, other) in [(left, right), (right, left)] {
            if self.is_bare_number(literal) && self.head(other) == Head::Fixed {
                self.d.expr_types[literal] = self.ty(other);
            }
        }
        let (a, b) = (self.ty(left), self.ty(right));
        if self.c.types.unify(a, b) {
            return true;
        }
        let (first, second) = (self.c.describe(a), self.c.describe(b));
        let message =
            format!("`{}` needs operands of one type, not {first} and {second}", spelling(op));
        let error = Diagnostic::error(codes::MISMATCH, span, message);
        let left_is_narrower = match (self.head(left), self.head(right)) {
            (Head::Int(left), Head::Int(right)) => left.bits < right.bits,
            _ => false,
        };
        let left_should_change = matches!(self.head(left), Head::Ref { .. } | Head::Adt(_))
            || (self.head(left).is_integer() && self.head(right).is_float())
            || left_is_narrower;
        let (wanted, found) = if left_should_change { (b, a) } else { (a, b) };
        self.c.report(self.c.advise(error, wanted, found));
        false
    }

    /// Newtypes are ordered as what they wrap.
    fn innermost(&mut self, mut value: ExprId) -> ExprId {
        while let Some(inner) = self.c.wrapped_type(self.ty(value)) {
            value = self.node(ExprKind::Unwrap(value), inner, self.span(value));
        }
        value
    }
}
