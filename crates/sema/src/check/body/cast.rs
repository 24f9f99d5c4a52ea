//! What `as` means for each pair of types.

use plimsoll_syntax::ast;
use plimsoll_syntax::{Diagnostic, Span};

use super::literal::Number;
use super::waiting::Operation;
use super::{Builder, Want};
use crate::check::ty::{Head, Ty};
use crate::codes;
use crate::hir::{CastMode, ExprId, ExprKind};

impl Builder<'_, '_> {
    pub(super) fn cast(
        &mut self,
        value: ast::ExprId,
        mode: ast::CastMode,
        ty: ast::TypeId,
        span: Span,
    ) -> ExprId {
        let value = self.infer(value, Want::Any);
        let target = self.c.local_type(&self.env(), ty);
        self.widen_literal(value, target);
        let node = self.blank(span);
        self.c.types.unify(self.ty(node), target);
        self.attempt(node, Operation::Cast { value, mode })
    }

    /// A literal that is cast stays a `Word`, unless only the target can hold it.
    fn widen_literal(&mut self, value: ExprId, target: Ty) {
        if let (Some(&Number::Integer { value: number, .. }), Head::Int(int)) =
            (self.d.numbers.get(&value), self.c.types.head(target))
            && !self.c.word().range().contains(&number)
            && int.range().contains(&number)
        {
            self.c.types.unify(self.ty(value), target);
        }
    }

    /// Fills in a cast to the type of `node`.
    pub(super) fn convert(&mut self, node: ExprId, value: ExprId, mode: ast::CastMode) {
        let (source, target) = (self.ty(value), self.ty(node));
        let (from, to) = (self.head(value), self.head(node));
        if from == Head::Unknown || to == Head::Unknown {
            return self.keep_operands(node, vec![value]);
        }
        let is_enum = self.c.adt(source).is_some_and(|(_, adt)| adt.is_enum());
        if is_enum && to.is_integer() {
            let discriminant = self.discriminant(value);
            // An enum always holds a variant, so a type that holds them all needs no check.
            let always_fits = matches!(self.kind(discriminant), ExprKind::Discriminant(_))
                && matches!((from, to), (Head::Adt(adt), Head::Int(int))
                    if self.c.discriminants(adt).iter().all(|&it| int.range().contains(&it.into())));
            let mode = if always_fits { ast::CastMode::Wrapping } else { mode };
            return self.convert(node, discriminant, mode);
        }
        // Keleusma refuses `as Word` and `as Byte` here, so only the exact types take a `bool`.
        if from == Head::Bool && matches!(to, Head::Int(int) if !int.wraps) {
            let [then, otherwise] =
                [1, 0].map(|number| self.integer(number, target, self.span(node)));
            return self.fill(
                node,
                ExprKind::If { condition: value, then, otherwise: Some(otherwise) },
                target,
            );
        }
        let (mode, allowed) = match mode {
            ast::CastMode::Wrapping => (CastMode::Wrapping, from.is_integer() && to.is_integer()),
            ast::CastMode::Saturating => {
                (CastMode::Saturating, from.is_scalar_number() && to.is_integer())
            }
            ast::CastMode::Plain if from == Head::Multiword || to == Head::Multiword => (
                CastMode::Plain,
                [from, to].iter().all(|head| head.is_integer() || *head == Head::Multiword),
            ),
            ast::CastMode::Plain => (CastMode::Plain, from.is_number() && to.is_number()),
        };
        if allowed {
            return self.fill(node, ExprKind::Cast { value, mode }, target);
        }
        if mode != CastMode::Plain || !self.repackage(node, value) {
            self.refuse_cast(node, value, mode);
            self.keep_operands(node, vec![value]);
        }
    }

    /// Leaves the operands of a failed operation in the tree, so that what they do is still seen.
    pub(super) fn keep_operands(&mut self, node: ExprId, statements: Vec<ExprId>) {
        self.d.body.exprs[node].kind = ExprKind::Block { statements, tail: None };
        self.fail(node);
    }

    /// The casts that change no bits. Returns whether this is one.
    fn repackage(&mut self, node: ExprId, value: ExprId) -> bool {
        let (source, target) = (self.ty(value), self.ty(node));
        if self.c.types.unify(source, target) {
            self.fill(node, ExprKind::Block { statements: Vec::new(), tail: Some(value) }, target);
        } else if self.c.wrapped_type(source).is_some_and(|inner| self.c.types.unify(inner, target))
        {
            self.fill(node, ExprKind::Unwrap(value), target);
        } else if self.c.wrapped_type(target).is_some_and(|inner| self.c.types.unify(inner, source))
        {
            self.wrap(node, value, target);
        } else if (self.head(value), self.head(node)) == (Head::Tuple, Head::Multiword) {
            return self.limbs(node, value);
        } else {
            return false;
        }
        true
    }

    pub(super) fn wrap(&mut self, node: ExprId, value: ExprId, newtype: Ty) {
        if let Some(predicate) = self.c.predicate(newtype) {
            self.note_callee(predicate, self.span(node));
        }
        self.fill(node, ExprKind::Wrap(value), newtype);
    }

    /// A tuple of `Word`s as a `Multiword`.
    fn limbs(&mut self, node: ExprId, tuple: ExprId) -> bool {
        let (target, span) = (self.ty(node), self.span(node));
        let count = self.c.types.args(self.ty(tuple)).len();
        let words = self.c.types.make(Head::Tuple, &vec![Ty::WORD; count]);
        let length = self.c.types.constant(count as i128);
        if !self.c.types.unify(length, self.c.types.arg(target, 0))
            || !self.c.types.unify(self.ty(tuple), words)
        {
            return false;
        }
        let local = self.temporary(span, words);
        let statements = vec![self.define(local, tuple)];
        let limbs = (0..count as u32).map(|index| {
            let base = self.read(local, span);
            (index, self.node(ExprKind::Field { base, index }, Ty::WORD, span))
        });
        let limbs = ExprKind::Aggregate(limbs.collect());
        let tail = Some(self.node(limbs, target, span));
        self.fill(node, ExprKind::Block { statements, tail }, target);
        true
    }

    /// The discriminant of a variant that is spelt out is a constant.
    fn discriminant(&mut self, value: ExprId) -> ExprId {
        let span = self.span(value);
        match (self.kind(value), self.head(value)) {
            (&ExprKind::Variant { index, ref fields }, Head::Adt(adt)) if fields.is_empty() => {
                let discriminant = self.c.discriminants(adt)[index as usize];
                self.integer(discriminant.into(), Ty::WORD, span)
            }
            _ => self.node(ExprKind::Discriminant(value), Ty::WORD, span),
        }
    }

    fn refuse_cast(&mut self, node: ExprId, value: ExprId, mode: CastMode) {
        let (source, target) = (self.ty(value), self.ty(node));
        let message =
            format!("cannot cast {} to {}", self.c.describe(source), self.c.describe(target));
        let error = Diagnostic::error(codes::CAST, self.span(node), message);
        let (from, to) = (self.head(value), self.head(node));
        let inner = self.c.wrapped_type(source).or(self.c.wrapped_type(target));
        let remedy = if mode == CastMode::Wrapping {
            "`as wrapping` goes from an integer to an integer".to_owned()
        } else if mode == CastMode::Saturating {
            "`as saturating` goes from a number to an integer".to_owned()
        } else if let Some(inner) = inner {
            format!("go through the type that the newtype wraps: `as {}`", self.c.type_name(inner))
        } else if from.is_integer() && self.c.adt(target).is_some_and(|(_, adt)| adt.is_enum()) {
            "say what other numbers mean: add `{ invalid_discriminant(raw) => … }`".to_owned()
        } else if from.is_number() && to == Head::Bool {
            "compare it: `… != 0`".to_owned()
        } else if from == Head::Bool && to.is_number() {
            "go through an exact integer type: `as u8`".to_owned()
        } else if to == Head::Multiword {
            "a `Multiword<N>` is made from an integer, or from a tuple of N `Word`s".to_owned()
        } else if matches!(from, Head::Ref { .. }) {
            "read through the reference with `*`".to_owned()
        } else if matches!(to, Head::Opaque(_)) {
            return self.c.report(self.c.advise(error, target, source));
        } else {
            return self.c.report(error);
        };
        self.c.report(error.with_remedy(remedy));
    }
}
