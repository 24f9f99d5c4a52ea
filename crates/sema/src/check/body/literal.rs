//! Literals. A number's value is fixed only once its type is.

use std::mem;

use plimsoll_syntax::Span;
use plimsoll_syntax::ast::{self, Suffix};

use super::{Builder, Want};
use crate::check::paths::Env;
use crate::check::ty::{Class, Head, Ty};
use crate::check::written::primitive;
use crate::codes;
use crate::hir::{ExprId, ExprKind, FloatType, IntType, Literal};

#[derive(Clone, Copy)]
pub enum Number {
    /// With `bits` it is written in hexadecimal or binary, and may set the sign of a `Word`.
    Integer {
        value: i128,
        bits: bool,
    },
    Real {
        double: f64,
        single: f32,
    },
    /// An end of the type.
    Extreme {
        greatest: bool,
    },
}

impl Builder<'_, '_> {
    pub(super) fn literal(
        &mut self,
        literal: &ast::Literal,
        negated: bool,
        want: Want,
        span: Span,
    ) -> ExprId {
        let sign: i8 = if negated { -1 } else { 1 };
        let (number, suffix, class) = match *literal {
            ast::Literal::Bool(value) => {
                return self.node(ExprKind::Literal(Literal::Bool(value)), Ty::BOOL, span);
            }
            ast::Literal::Text(ref text) => {
                return self.node(ExprKind::Literal(Literal::Text(text.clone())), Ty::TEXT, span);
            }
            ast::Literal::Byte(value) => {
                (Number::Integer { value: value.into(), bits: false }, None, Class::Integer)
            }
            ast::Literal::Int { value, decimal, suffix } => {
                let value = i128::from(value) * i128::from(sign);
                (Number::Integer { value, bits: !decimal }, suffix, Class::Integer)
            }
            ast::Literal::Float { double, single, suffix } => {
                let (double, single) = (double * f64::from(sign), single * f32::from(sign));
                (Number::Real { double, single }, suffix, Class::Float)
            }
        };
        let ty = match (suffix, want) {
            (Some(suffix), _) => self.suffix_type(suffix, span),
            (None, Want::Type(ty)) if self.c.types.head(ty) == Head::Fixed => ty,
            (None, _) => self.c.types.fresh(class),
        };
        if matches!(literal, ast::Literal::Byte(_)) {
            self.d.bytes.push(ty);
        }
        self.number(number, ty, span)
    }

    fn suffix_type(&mut self, suffix: Suffix, span: Span) -> Ty {
        let bits = self.c.program.word_bits;
        match suffix {
            Suffix::Named(name) => {
                self.c.types.make(primitive(name, bits).unwrap_or(Head::Unknown), &[])
            }
            Suffix::Fixed(frac) => {
                let frac = self.c.types.constant(frac.into());
                let frac = self.c.within(frac, 0..=i128::from(bits) - 2, "fraction bits", span);
                self.c.types.make(Head::Fixed, &[frac])
            }
        }
    }

    pub(super) fn integer(&mut self, value: i128, ty: Ty, span: Span) -> ExprId {
        self.number(Number::Integer { value, bits: false }, ty, span)
    }

    fn number(&mut self, number: Number, ty: Ty, span: Span) -> ExprId {
        let node = self.node(ExprKind::Literal(Literal::Unit), ty, span);
        self.d.numbers.insert(node, number);
        node
    }

    /// Whether the node is a number with no type of its own yet.
    pub(super) fn is_bare_number(&self, node: ExprId) -> bool {
        matches!(self.head(node), Head::Var(_)) && self.d.numbers.contains_key(&node)
    }

    /// `saturate_max` or `saturate_min`: a newtype's declared value, or the end of a number type.
    pub(super) fn extreme(&mut self, greatest: bool, want: Want, span: Span) -> ExprId {
        let wanted = match want {
            Want::Type(ty) if self.c.types.head(ty) != Head::Var(Class::Any) => Some(ty),
            _ => None,
        };
        let ty = wanted.or(self.saturating).unwrap_or_else(|| self.fresh());
        let newtype = self.c.adt(ty).and_then(|(_, adt)| Some((adt.module, adt.newtype()?)));
        let Some((module, newtype)) = newtype else {
            return self.number(Number::Extreme { greatest }, ty, span);
        };
        let Some(value) = (if greatest { newtype.saturate_max } else { newtype.saturate_min })
        else {
            let word = self.c.sources.snippet(span);
            let message = format!("`{}` declares no `{word}`", newtype.name.name);
            let remedy = format!("add `with {word} = …` to its declaration");
            self.c.error_with_remedy(codes::MISMATCH, span, message, remedy);
            return self.error_node(span);
        };
        let inner = self.c.field_type(ty, 0, 0);
        let outer = (mem::replace(&mut self.d.env, Env::of(module)), mem::take(&mut self.visible));
        let value = self.check(value, inner);
        (self.d.env, self.visible) = outer;
        let node = self.blank(span);
        self.wrap(node, value, ty);
        node
    }

    /// `i32::MAX`, `Word::MIN` and the like.
    pub(super) fn type_limit(&mut self, path: &ast::Path) -> Option<ExprId> {
        let [owner, name] = &path.segments[..] else { return None };
        let head = primitive(&owner.name, self.c.program.word_bits)?;
        let is_limit =
            matches!(name.name.as_str(), "MAX" | "MIN") && (head.is_integer() || head.is_float());
        let ty = is_limit.then(|| self.c.types.make(head, &[]))?;
        Some(self.number(Number::Extreme { greatest: name.name == "MAX" }, ty, path.span))
    }

    pub(super) fn finish_numbers(&mut self) {
        let mut numbers: Vec<(ExprId, Number)> = self.d.numbers.drain().collect();
        numbers.sort_by_key(|entry| entry.0);
        for (node, number) in numbers {
            match self.value_of(number, self.ty(node)) {
                Some(value) => self.d.body.exprs[node].kind = ExprKind::Literal(value),
                None => self.does_not_fit(node, number),
            }
        }
    }

    fn value_of(&self, number: Number, ty: Ty) -> Option<Literal> {
        let within =
            |value, int: IntType| int.range().contains(&value).then_some(Literal::Int(value));
        let extreme = |int: IntType, greatest| {
            Some(Literal::Int(if greatest { *int.range().end() } else { *int.range().start() }))
        };
        let word = self.c.word();
        match self.c.types.head(ty) {
            Head::Int(int) => match number {
                Number::Integer { value, bits: true }
                    if int == word && value >> (int.bits - 1) == 1 =>
                {
                    within(value - (1 << int.bits), int)
                }
                Number::Integer { value, .. } => within(value, int),
                Number::Extreme { greatest } => extreme(int, greatest),
                Number::Real { .. } => None,
            },
            Head::Fixed => {
                let scale = 1i128 << self.c.types.value(self.c.types.arg(ty, 0))?;
                match number {
                    Number::Integer { value, .. } => within(value * scale, word),
                    Number::Real { double, .. } => {
                        within((double * scale as f64).round() as i128, word)
                    }
                    Number::Extreme { greatest } => extreme(word, greatest),
                }
            }
            Head::Float(float) => {
                let (double, single) = match number {
                    Number::Integer { value, .. } => (value as f64, value as f32),
                    Number::Real { double, single } => (double, single),
                    Number::Extreme { greatest: true } => (f64::MAX, f32::MAX),
                    Number::Extreme { greatest: false } => (f64::MIN, f32::MIN),
                };
                let value = if float == FloatType::F32 { single.into() } else { double };
                value.is_finite().then_some(Literal::Float(value))
            }
            _ => None,
        }
    }

    fn does_not_fit(&mut self, node: ExprId, number: Number) {
        let (ty, span) = (self.ty(node), self.span(node));
        if self.c.types.has_unknown(ty) {
            return;
        }
        let (text, name) = (self.c.sources.snippet(span), self.c.describe(ty));
        let error = match (number, self.c.types.head(ty)) {
            (Number::Extreme { .. }, _) => {
                let message = format!("{name} has no `{text}`");
                return self.c.error(codes::MISMATCH, span, message);
            }
            (_, Head::Int(int)) => {
                let (low, high) = int.range().into_inner();
                format!("`{text}` does not fit {name}, which runs from {low} to {high}")
            }
            _ => format!("`{text}` does not fit {name}"),
        };
        self.c.error_with_remedy(codes::LITERAL_RANGE, span, error, "use a wider type");
    }
}
