//! Patterns. A name with a capital refers to something; any other name binds.

use super::{Parsed, Parser};
use crate::ast::{
    ExprId, ExprKind, FieldPattern, Ident, Path, Pattern, PatternId, PatternKind, UnaryOp,
};
use crate::token::{Kind, Role};
use crate::{Span, codes};

impl Parser<'_> {
    pub(super) fn add_pattern(&mut self, kind: PatternKind, span: Span) -> PatternId {
        self.ast.patterns.push(Pattern { kind, span })
    }

    pub(super) fn binding(&mut self, name: Ident, mutable: bool) -> PatternId {
        self.names.bind(&name.name);
        let span = name.span;
        self.add_pattern(PatternKind::Binding { name, mutable }, span)
    }

    /// The pattern of a `let`, a `for` or a parameter, where a lone name must be meant to bind.
    pub(super) fn declaring_pattern(&mut self) -> Parsed<PatternId> {
        if self.is(Kind::Ident) && matches!(self.peek(1), Kind::Colon | Kind::Eq | Kind::In) {
            let name = self.variable_name()?;
            return Ok(self.binding(name, false));
        }
        self.pattern()
    }

    fn variable_name(&mut self) -> Parsed<Ident> {
        if self.text_of(self.at).starts_with(|first: char| first.is_ascii_uppercase()) {
            self.lose_bindings();
            return self.cased_ident("a variable", false);
        }
        self.ident("the name of a variable")
    }

    pub(super) fn pattern(&mut self) -> Parsed<PatternId> {
        self.nested(|p| {
            let start = p.span();
            let first = p.alternative()?;
            if !p.is(Kind::Bar) {
                return Ok(first);
            }
            let mut alternatives = vec![first];
            while p.eat(Kind::Bar) {
                alternatives.push(p.alternative()?);
            }
            Ok(p.add_pattern(PatternKind::Or(alternatives), p.since(start)))
        })
    }

    fn is_mut_binding(&self) -> bool {
        self.is_word("mut")
            && (self.peek(1) == Kind::Ident
                || self.peek(1).is_reserved_word() && self.peek(2) == Kind::Eq)
    }

    fn alternative(&mut self) -> Parsed<PatternId> {
        let start = self.span();
        let kind = match self.kind() {
            Kind::Underscore => {
                self.bump();
                PatternKind::Wildcard
            }
            Kind::OpenParen => {
                return self.parenthesised(Self::pattern, |p, parts, span| {
                    p.add_pattern(PatternKind::Tuple(parts), span)
                });
            }
            Kind::Ident if self.is_mut_binding() => {
                self.bump();
                let name = self.variable_name()?;
                return Ok(self.binding(name, true));
            }
            Kind::Ident => {
                let mut path = self.value_path("a pattern")?;
                match self.kind() {
                    Kind::DotDot | Kind::DotDotEq => {
                        let low = self.add_expr(ExprKind::Path(path), self.since(start));
                        self.range_pattern(low)?
                    }
                    Kind::OpenParen => {
                        PatternKind::Call { path, args: self.attached_list(Self::pattern)? }
                    }
                    Kind::OpenBrace if path.last().is_upper() => self.struct_pattern(path)?,
                    _ if path.as_ident().is_some_and(|name| !name.is_upper()) => {
                        return Ok(self.binding(path.segments.remove(0), false));
                    }
                    _ => PatternKind::Path(path),
                }
            }
            Kind::Minus | Kind::Number | Kind::Text | Kind::Byte | Kind::True | Kind::False => {
                let value = self.pattern_value()?;
                if matches!(self.kind(), Kind::DotDot | Kind::DotDotEq) {
                    self.range_pattern(value)?
                } else {
                    PatternKind::Literal(value)
                }
            }
            Kind::OpenBracket => {
                return Err(self.refuse(
                    codes::UNSUPPORTED,
                    start,
                    "a pattern cannot take an array apart",
                    "bind the array and index it",
                ));
            }
            _ => return Err(self.not_a_name("a pattern")),
        };
        Ok(self.add_pattern(kind, self.since(start)))
    }

    /// A literal, a negated number or the path of a constant.
    fn pattern_value(&mut self) -> Parsed<ExprId> {
        let start = self.span();
        let kind = match self.kind() {
            Kind::Ident => ExprKind::Path(self.value_path("a constant")?),
            Kind::Minus if self.peek(1) == Kind::Number => {
                self.mark(Role::Prefix);
                self.bump();
                ExprKind::Unary { op: UnaryOp::Neg, operand: self.literal() }
            }
            Kind::Number | Kind::Text | Kind::Byte | Kind::True | Kind::False => {
                return Ok(self.literal());
            }
            _ => return Err(self.expected("a literal or a constant")),
        };
        Ok(self.add_expr(kind, self.since(start)))
    }

    fn range_pattern(&mut self, start: ExprId) -> Parsed<PatternKind> {
        let inclusive = self.is(Kind::DotDotEq);
        self.bump();
        Ok(PatternKind::Range { start, end: self.pattern_value()?, inclusive })
    }

    fn struct_pattern(&mut self, path: Path) -> Parsed<PatternKind> {
        let fields = self.list(Kind::OpenBrace, Kind::CloseBrace, |p| {
            if p.peek(1) == Kind::CloseBrace && p.eat(Kind::DotDot) {
                return Ok(None);
            }
            let mutable = p.is_mut_binding() && p.eat_word("mut");
            let name = p.ident("the name of a field")?;
            let pattern = if !mutable && p.eat(Kind::Colon) {
                p.pattern()?
            } else {
                p.binding(name.clone(), mutable)
            };
            Ok(Some(FieldPattern { name, pattern }))
        })?;
        let rest = fields.last().is_some_and(Option::is_none);
        Ok(PatternKind::Struct { path, fields: fields.into_iter().flatten().collect(), rest })
    }
}
