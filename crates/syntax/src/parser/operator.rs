//! Prefix and infix operators: their precedence, and the spellings that other languages give them.

use super::expr::Context;
use super::{Parsed, Parser};
use crate::ast::{BinaryOp, ExprId, ExprKind, UnaryOp};
use crate::token::{Kind, Role};
use crate::{Span, codes};

/// Higher binds tighter. All associate to the left, but comparisons do not chain.
pub(crate) fn precedence(op: BinaryOp) -> u8 {
    match op {
        BinaryOp::OrElse => 1,
        BinaryOp::AndAlso => 2,
        BinaryOp::Or => 3,
        BinaryOp::Xor => 4,
        BinaryOp::And => 5,
        BinaryOp::Eq | BinaryOp::Ne | BinaryOp::Lt | BinaryOp::Le | BinaryOp::Gt | BinaryOp::Ge => {
            6
        }
        BinaryOp::Bor => 7,
        BinaryOp::Bxor => 8,
        BinaryOp::Band => 9,
        BinaryOp::Lsl | BinaryOp::Asl | BinaryOp::Lsr | BinaryOp::Asr => 10,
        BinaryOp::Add | BinaryOp::Sub => 11,
        BinaryOp::Mul | BinaryOp::Div | BinaryOp::Rem => 12,
    }
}

/// An infix operator as it was written.
struct Infix {
    op: BinaryOp,
    tokens: usize,
    /// What to write instead, if this is another language's spelling.
    remedy: Option<&'static str>,
}

impl Parser<'_> {
    fn infix(&self) -> Option<Infix> {
        let own = |op, tokens| Some(Infix { op, tokens, remedy: None });
        let foreign = |op, tokens, remedy| Some(Infix { op, tokens, remedy: Some(remedy) });
        let joined = |kind| self.peek(1) == kind && self.is_joined(1);
        match self.kind() {
            Kind::Greater if joined(Kind::Eq) => own(BinaryOp::Ge, 2),
            Kind::Greater if joined(Kind::Greater) => foreign(
                BinaryOp::Lsr,
                2,
                "write `lsr` to shift zeros in, or `asr` to keep the sign",
            ),
            Kind::LessLess => foreign(
                BinaryOp::Lsl,
                1,
                "write `lsl` to shift bits out, or `asl` to multiply by a power of two",
            ),
            Kind::AmpAmp => foreign(
                BinaryOp::AndAlso,
                1,
                "write `and`, or `andalso` to skip the right side when the left is false",
            ),
            Kind::BarBar => foreign(
                BinaryOp::OrElse,
                1,
                "write `or`, or `orelse` to skip the right side when the left is true",
            ),
            Kind::Amp if !self.starts_line() || !self.is_joined(1) => {
                foreign(BinaryOp::Band, 1, "write `band` for bits, or `and` for conditions")
            }
            Kind::Bar => foreign(BinaryOp::Bor, 1, "write `bor` for bits, or `or` for conditions"),
            Kind::Caret => {
                foreign(BinaryOp::Bxor, 1, "write `bxor` for bits, or `xor` for conditions")
            }
            Kind::EqEq if joined(Kind::Eq) => foreign(BinaryOp::Eq, 2, "write `==`"),
            Kind::BangEq if joined(Kind::Eq) => foreign(BinaryOp::Ne, 2, "write `!=`"),
            Kind::Less if joined(Kind::Greater) => foreign(BinaryOp::Ne, 2, "write `!=`"),
            Kind::Ident | Kind::Semicolon | Kind::Comma | Kind::CloseParen => None,
            _ => own(BinaryOp::from_spelling(self.text_of(self.at))?, 1),
        }
    }

    /// An expression of operators, none of them looser than `+`.
    pub(super) fn arithmetic(&mut self) -> Parsed<ExprId> {
        self.binary(precedence(BinaryOp::Add), Context::Plain)
    }

    /// An expression whose operators have at least the precedence `loosest`.
    pub(super) fn binary(&mut self, loosest: u8, context: Context) -> Parsed<ExprId> {
        self.chain(|p| {
            let start = p.span();
            let mut left = p.prefixed(context)?;
            if context == Context::Statement && p.ends_statement(left) {
                return Ok(left);
            }
            let mut comparison = None;
            while let Some(Infix { op, tokens, remedy }) =
                p.infix().filter(|infix| precedence(infix.op) >= loosest)
            {
                let op_span = p.span().to(p.span_of(p.at + tokens - 1));
                p.tokens[p.at + tokens - 1].role = Role::Attached;
                p.mark(Role::Infix);
                p.at += tokens;
                p.refuse_foreign_assignment(op, op_span)?;
                if let Some(remedy) = remedy {
                    p.refuse_operator(op_span, remedy);
                }
                if precedence(op) != precedence(BinaryOp::Eq) {
                    comparison = None;
                } else if let Some(earlier) = comparison.replace(op) {
                    let remedy = match (earlier, op) {
                        (BinaryOp::Lt, BinaryOp::Gt) => {
                            "write generic arguments after `::`, as in `f::<8>(x)`"
                        }
                        _ => "write `a < b and b < c`, or add parentheses",
                    };
                    return Err(p.refuse(
                        codes::OPERATOR,
                        op_span,
                        "comparisons do not chain",
                        remedy,
                    ));
                }
                let right = p.binary(precedence(op) + 1, context.within())?;
                // Only the types can tell which of two remedies is right.
                let kind = if remedy.is_some() {
                    ExprKind::Error
                } else {
                    ExprKind::Binary { op, op_span, left, right }
                };
                left = p.link(kind, start)?;
            }
            Ok(left)
        })
    }

    fn refuse_operator(&mut self, span: Span, remedy: impl Into<String>) -> super::Reported {
        let message = format!("there is no operator `{}`", &self.text[span.range()]);
        self.refuse(codes::OPERATOR, span, message, remedy)
    }

    /// Refuses `x++` and `x ^= y`, with the cursor just past the first mark.
    fn refuse_foreign_assignment(&mut self, op: BinaryOp, op_span: Span) -> Parsed<()> {
        if !self.is_joined(0) {
            return Ok(());
        }
        let spelling = op.spelling();
        let remedy = match (op, self.kind()) {
            (_, Kind::Eq) => format!("write `x = x {spelling} y`"),
            (BinaryOp::Add, Kind::Plus) => "write `x += 1;`".to_owned(),
            (BinaryOp::Sub, Kind::Minus) if !self.starts_expression(1) => {
                "write `x -= 1;`".to_owned()
            }
            (BinaryOp::Mul, Kind::Star) if !self.is_joined(1) || self.peek(1) == Kind::Number => {
                "multiply: `x * x`".to_owned()
            }
            _ => return Ok(()),
        };
        Err(self.refuse_operator(op_span.to(self.span()), remedy))
    }

    /// An operand with its prefix operators, which bind less tightly than `as`.
    fn prefixed(&mut self, context: Context) -> Parsed<ExprId> {
        let (start, prefix) = (self.span(), self.kind());
        if !matches!(
            prefix,
            Kind::Minus
                | Kind::Not
                | Kind::Bnot
                | Kind::Star
                | Kind::Amp
                | Kind::Bang
                | Kind::Tilde
        ) {
            return self.postfixed(context);
        }
        self.mark(Role::Prefix);
        self.bump();
        if matches!(prefix, Kind::Bang | Kind::Tilde) {
            self.refuse_operator(start, "write `not` for a condition, or `bnot` for bits");
        }
        let mutable = prefix == Kind::Amp && self.starts_expression(1) && self.eat_word("mut");
        let operand = self.nested(|p| p.prefixed(context.within()))?;
        let kind = match prefix {
            Kind::Minus => ExprKind::Unary { op: UnaryOp::Neg, operand },
            Kind::Not => ExprKind::Unary { op: UnaryOp::Not, operand },
            Kind::Bnot => ExprKind::Unary { op: UnaryOp::Bnot, operand },
            Kind::Star => return Ok(self.dereference(operand, start)),
            Kind::Amp => ExprKind::Ref { mutable, place: operand },
            _ => ExprKind::Error,
        };
        Ok(self.add_expr(kind, self.since(start)))
    }

    /// `*r as T` casts what `r` refers to: a reference cannot be cast, so nothing else can be meant.
    fn dereference(&mut self, operand: ExprId, star: Span) -> ExprId {
        let mut reference = operand;
        let mut innermost_cast = None;
        while let ExprKind::Cast { value, .. } = self.ast[reference].kind {
            self.ast.exprs[reference].span.start = star.start;
            (innermost_cast, reference) = (Some(reference), value);
        }
        let Some(cast) = innermost_cast else {
            return self.add_expr(ExprKind::Deref(operand), self.since(star));
        };
        let referent = self.add_expr(ExprKind::Deref(reference), star.to(self.ast[reference].span));
        if let ExprKind::Cast { value, .. } = &mut self.ast.exprs[cast].kind {
            *value = referent;
        }
        operand
    }
}
