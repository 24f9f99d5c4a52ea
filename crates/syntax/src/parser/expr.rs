//! Expressions: pipelines at the top, and operands with their fields, indices and casts below.

use super::{Parsed, Parser, Reported};
use crate::ast::{CastMode, ExprId, ExprKind, FieldInit, Literal, Path};
use crate::token::{Kind, Role};
use crate::{Span, codes, literal};

/// Where an expression stands, which decides what a brace in it or after it means.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Context {
    Plain,
    /// A body in braces comes next, as after `if`, `match`, `in` or `limit`.
    Condition,
    /// It opens a statement or the body of an arm, which may end at a closing brace.
    Statement,
}

impl Context {
    /// The context of an operand that does not open the expression.
    pub(super) fn within(self) -> Context {
        if self == Context::Statement { Context::Plain } else { self }
    }
}

/// Each extra `_` in a pipeline stage repeats what is piped, so a chain of them grows exponentially.
const MAX_REPARSED_TOKENS: usize = 100_000;

impl Parser<'_> {
    pub(super) fn expr(&mut self) -> Parsed<ExprId> {
        self.expr_in(Context::Plain)
    }

    pub(super) fn expr_in(&mut self, context: Context) -> Parsed<ExprId> {
        let expr = self.range_end(context)?;
        let (message, remedy) = match self.kind() {
            Kind::DotDot | Kind::DotDotEq => {
                ("a range is not a value", "write it bare in `for i in a..b` or `&s[a..b]`")
            }
            Kind::Question => {
                ("there is no operator `?`", "write `if c { a } else { b }`, or a `match`")
            }
            Kind::Arrow => {
                ("there is no operator `->`", "write `r.field`, through a reference too")
            }
            _ => return Ok(expr),
        };
        Err(self.refuse(codes::UNSUPPORTED, self.span(), message, remedy))
    }

    /// An expression that `..` may follow.
    pub(super) fn range_end(&mut self, context: Context) -> Parsed<ExprId> {
        self.nested(|p| p.pipeline(context, usize::MAX))
    }

    /// Operators, then any pipeline stages and outcome arms that start before the token `stop`.
    fn pipeline(&mut self, context: Context, stop: usize) -> Parsed<ExprId> {
        self.chain(|p| {
            let (first, start) = (p.at, p.span());
            let mut expr = p.binary(0, context)?;
            while p.at < stop {
                let kind = if p.is(Kind::Pipe) {
                    p.stage(expr, first, context)?
                } else if p.starts_outcome_arms(0, context) {
                    ExprKind::Outcomes { operation: expr, arms: p.outcome_arms(false)? }
                } else {
                    break;
                };
                expr = p.link(kind, start)?;
            }
            Ok(expr)
        })
    }

    /// `|> f(a, _)` or `|> match { … }`, applied to `piped`, which began at the token `first`.
    fn stage(&mut self, piped: ExprId, first: usize, context: Context) -> Parsed<ExprKind> {
        let pipe = self.at;
        self.mark(Role::Infix);
        self.bump();
        if self.eat(Kind::Match) {
            return Ok(ExprKind::Match { scrutinee: piped, arms: self.match_arms()? });
        }
        let path = Box::new(self.value_path("a call or `match`")?);
        if !self.is(Kind::OpenParen) {
            return Err(self.refuse(
                codes::UNEXPECTED,
                path.span,
                "a pipeline leads to a call",
                format!("write `{path}()`"),
            ));
        }
        let written = self.attached_list(|p| {
            let is_placeholder =
                matches!(p.peek(1), Kind::Comma | Kind::CloseParen) && p.eat(Kind::Underscore);
            (!is_placeholder).then(|| p.expr()).transpose()
        })?;
        let position = written.iter().position(Option::is_none);
        let mut args = if position.is_none() { vec![piped] } else { Vec::new() };
        for (index, arg) in written.into_iter().enumerate() {
            args.push(match arg {
                Some(arg) => arg,
                None if position == Some(index) => piped,
                None => self.reparse(first, pipe, context)?,
            });
        }
        Ok(ExprKind::Call { path, args, piped: Some(position.unwrap_or(0) as u32) })
    }

    /// A second copy of the expression in the tokens `first..stop`, since no node has two parents.
    fn reparse(&mut self, first: usize, stop: usize, context: Context) -> Parsed<ExprId> {
        self.reparsed += stop - first;
        if self.reparsed > MAX_REPARSED_TOKENS {
            return Err(self.past_limit("this pipeline repeats its input too often".to_owned()));
        }
        let resume = std::mem::replace(&mut self.at, first);
        let copy = self.pipeline(context, stop);
        self.at = resume;
        copy
    }

    /// An operand with the fields, method calls, indices and casts that follow it.
    pub(super) fn postfixed(&mut self, context: Context) -> Parsed<ExprId> {
        let start = self.span();
        let mut expr = self.operand(context)?;
        if context == Context::Statement && self.ends_statement(expr) {
            return Ok(expr);
        }
        loop {
            let kind = match self.kind() {
                Kind::Dot => self.member(expr)?,
                Kind::OpenBracket => self.index(expr)?,
                Kind::As => self.cast(expr)?,
                _ => return Ok(expr),
            };
            expr = self.link(kind, start)?;
        }
    }

    fn member(&mut self, base: ExprId) -> Parsed<ExprKind> {
        let is_number = matches!(self.ast[base].kind, ExprKind::Literal(Literal::Int { .. }));
        let dot = self.bump();
        if is_number && !self.is(Kind::Ident) {
            return Err(self.bare_point(dot));
        }
        if self.is(Kind::Number)
            && let Ok(index) = self.text_of(self.at).parse()
        {
            self.bump();
            return Ok(ExprKind::TupleField { base, index });
        }
        let name = self.ident("the name of a field or a method")?;
        if !self.is(Kind::OpenParen) {
            return Ok(ExprKind::Field { base, name });
        }
        Ok(ExprKind::MethodCall { receiver: base, name, args: self.arguments()? })
    }

    fn bare_point(&mut self, dot: Span) -> Reported {
        self.refuse(
            codes::LITERAL,
            dot,
            "a float has digits on both sides of its point",
            "write `1.0` or `0.5`",
        )
    }

    fn arguments(&mut self) -> Parsed<Vec<ExprId>> {
        self.attached_list(Self::expr)
    }

    fn index(&mut self, base: ExprId) -> Parsed<ExprKind> {
        self.mark(Role::Attached);
        let open = self.bump();
        let is_open_ended = matches!(self.kind(), Kind::DotDot | Kind::DotDotEq);
        let start = (!is_open_ended).then(|| self.range_end(Context::Plain)).transpose()?;
        let kind = match (self.eat_range_dots(), start) {
            (false, Some(index)) => ExprKind::Index { base, index },
            _ => ExprKind::Slice {
                base,
                start,
                end: (!self.is(Kind::CloseBracket)).then(|| self.expr()).transpose()?,
            },
        };
        self.close(open, Kind::CloseBracket, "`]`")?;
        Ok(kind)
    }

    fn cast(&mut self, value: ExprId) -> Parsed<ExprKind> {
        self.bump();
        let mode = match self.peek(1) {
            Kind::Ident if self.eat_word("wrapping") => CastMode::Wrapping,
            Kind::Ident if self.eat_word("saturating") => CastMode::Saturating,
            _ => CastMode::Plain,
        };
        Ok(ExprKind::Cast { value, mode, ty: self.cast_type()? })
    }

    pub(super) fn starts_expression(&self, ahead: usize) -> bool {
        use Kind::*;
        let kind = self.peek(ahead);
        matches!(
            kind,
            Ident | Number | Text | Byte | True | False | SaturateMax | SaturateMin | Invalid
        ) || matches!(kind, OpenParen | OpenBracket | OpenBrace | If | Match | Loop | Yield)
            || matches!(kind, Minus | Not | Bnot | Star | Amp | Bang | Tilde)
    }

    /// The literal at the cursor, or an error node if it is malformed.
    pub(super) fn literal(&mut self) -> ExprId {
        let (kind, text) = (self.kind(), self.text_of(self.at));
        let span = self.bump();
        let value = match kind {
            Kind::Number => literal::number(text, span),
            Kind::Text => literal::text(text, span),
            Kind::Byte => literal::byte(text, span),
            _ => Ok(Literal::Bool(kind == Kind::True)),
        };
        let kind =
            value.map_err(|error| self.report(*error)).map_or(ExprKind::Error, ExprKind::Literal);
        self.add_expr(kind, span)
    }

    fn operand(&mut self, context: Context) -> Parsed<ExprId> {
        let start = self.span();
        let kind = match self.kind() {
            Kind::Number | Kind::Text | Kind::Byte | Kind::True | Kind::False => {
                return Ok(self.literal());
            }
            Kind::OpenParen => {
                return self.parenthesised(Self::expr, |p, elements, span| {
                    p.add_expr(ExprKind::Tuple(elements), span)
                });
            }
            Kind::Ident => self.named(context)?,
            Kind::OpenBracket => self.array()?,
            Kind::OpenBrace if context != Context::Condition => ExprKind::Block(self.block()?),
            Kind::If => self.if_chain()?,
            _ if self.eat(Kind::Match) => ExprKind::Match {
                scrutinee: self.expr_in(Context::Condition)?,
                arms: self.match_arms()?,
            },
            _ if self.eat(Kind::Loop) => ExprKind::Loop(self.block()?),
            _ if self.eat(Kind::Yield) => ExprKind::Yield(self.expr_in(context.within())?),
            _ if self.eat(Kind::Break) => ExprKind::Break,
            _ if self.eat(Kind::SaturateMax) => ExprKind::SaturateMax,
            _ if self.eat(Kind::SaturateMin) => ExprKind::SaturateMin,
            _ => return Err(self.not_an_expression()),
        };
        Ok(self.add_expr(kind, self.since(start)))
    }

    fn not_an_expression(&mut self) -> Reported {
        let (code, message, remedy) = match self.kind() {
            Kind::Bar | Kind::BarBar => (
                codes::UNSUPPORTED,
                "there are no closures",
                "declare a `fn` and call it by name, so that every call has a known cost",
            ),
            Kind::Underscore => (
                codes::MISPLACED,
                "`_` is not a value",
                "it stands for an argument only in a pipeline: `x |> f(a, _)`",
            ),
            Kind::Else => (
                codes::MISPLACED,
                "this `else` has no `if`",
                "it must come right after the `}` of an `if`, with no `;` between",
            ),
            Kind::Plus if self.peek(1) == Kind::Plus => {
                (codes::OPERATOR, "there is no operator `++`", "write `x += 1;`")
            }
            Kind::Semicolon if self.at > 0 && self.token(self.at - 1).kind == Kind::Yield => (
                codes::UNEXPECTED,
                "`yield` needs a value",
                "write `yield ();` to hand out nothing",
            ),
            Kind::Dot if self.peek(1) == Kind::Number => return self.bare_point(self.span()),
            _ => return self.expected("an expression"),
        };
        self.refuse(code, self.span(), message, remedy)
    }

    fn array(&mut self) -> Parsed<ExprKind> {
        let open = self.bump();
        if self.eat(Kind::CloseBracket) {
            return Ok(ExprKind::Array(Vec::new()));
        }
        let value = self.expr()?;
        let Some(count) = self.after(Kind::Semicolon, Self::expr)? else {
            return self
                .rest_of_list(vec![value], open, Kind::CloseBracket, Self::expr)
                .map(ExprKind::Array);
        };
        self.close(open, Kind::CloseBracket, "`]`")?;
        Ok(ExprKind::Repeat { value, count })
    }

    /// An operand that opens with a name or a contextual word.
    fn named(&mut self, context: Context) -> Parsed<ExprKind> {
        match self.text_of(self.at) {
            "return" if self.is_keyword("return") => {
                self.bump();
                let value = self
                    .starts_expression(0)
                    .then(|| self.expr_in(context.within()))
                    .transpose()?;
                return Ok(ExprKind::Return(value));
            }
            "continue" if self.is_keyword("continue") => {
                self.bump();
                return Ok(ExprKind::Continue);
            }
            word @ ("classify" | "declassify")
                if self.is_keyword(word) && self.starts_expression(1) =>
            {
                return self.relabelling(word == "classify", context.within());
            }
            "checked"
                if self.peek(1) == Kind::OpenBrace
                    && context != Context::Condition
                    && !self.starts_outcome_arms(1, context) =>
            {
                self.bump();
                return self.block().map(ExprKind::Checked);
            }
            _ => {}
        }
        let path = self.value_path("an expression")?;
        match self.kind() {
            Kind::OpenParen => {
                Ok(ExprKind::Call { path: Box::new(path), args: self.arguments()?, piped: None })
            }
            Kind::OpenBrace if self.starts_field_values(&path, context) => self.struct_value(path),
            Kind::Bang
                if self.is_joined(0)
                    && matches!(self.peek(1), Kind::OpenParen | Kind::OpenBracket) =>
            {
                Err(self.refuse(
                    codes::UNSUPPORTED,
                    self.span(),
                    "there are no macros",
                    "call a function, with no `!`",
                ))
            }
            _ => Ok(ExprKind::Path(path)),
        }
    }

    fn relabelling(&mut self, adds: bool, context: Context) -> Parsed<ExprKind> {
        self.bump();
        let value = self.nested(|p| p.postfixed(context))?;
        let at = self.expect(Kind::At)?;
        let (labels, negative) = self.labels()?;
        if negative {
            let remedy =
                "remove the `!`: a negative label belongs on a parameter, a result or a data field";
            return Err(self.refuse(
                codes::MISPLACED,
                self.since(at),
                "a value cannot have a negative label",
                remedy,
            ));
        }
        Ok(if adds {
            ExprKind::Classify { value, labels }
        } else {
            ExprKind::Declassify { value, labels }
        })
    }

    /// Whether the brace after `path` opens fields, and not a body or outcome arms.
    fn starts_field_values(&self, path: &Path, context: Context) -> bool {
        match (context, self.peek(1), self.peek(2)) {
            (_, Kind::Ident, Kind::Colon) => true,
            _ if !path.last().is_upper() => false,
            (Context::Condition, Kind::Ident, Kind::Comma) => true,
            (Context::Condition, Kind::CloseBrace, next) => {
                matches!(next, Kind::OpenBrace | Kind::EqEq | Kind::BangEq | Kind::Dot)
            }
            (Context::Condition, Kind::Ident, Kind::CloseBrace) => self.peek(3) == Kind::OpenBrace,
            (Context::Condition, ..) => false,
            _ => !self.starts_outcome_arms(0, context),
        }
    }

    fn struct_value(&mut self, path: Path) -> Parsed<ExprKind> {
        let fields = self.list(Kind::OpenBrace, Kind::CloseBrace, |p| {
            if p.is(Kind::DotDot) {
                let remedy = "give them all, or copy the value with `let mut` and assign to some";
                return Err(p.refuse(
                    codes::UNSUPPORTED,
                    p.span(),
                    "fields cannot be filled in from another value",
                    remedy,
                ));
            }
            let name = p.ident("the name of a field")?;
            if p.is(Kind::Eq) {
                return Err(p.expected_with("`:`", |error| {
                    error.with_remedy("give a field as `name: value`")
                }));
            }
            let value = p.after(Kind::Colon, Self::expr)?.unwrap_or_else(|| {
                let path = Path { segments: vec![name.clone()], args: Vec::new(), span: name.span };
                p.add_expr(ExprKind::Path(path), name.span)
            });
            Ok(FieldInit { name, value })
        })?;
        Ok(ExprKind::Struct { path: Box::new(path), fields })
    }
}
