//! `if`, `match`, bounded loops and outcome arms, and where one of them ends a statement.

use super::expr::Context;
use super::stmt::assignment_operator;
use super::{Parsed, Parser};
use crate::ast::{
    BlockId, BoundedLoop, ExprId, ExprKind, IfBranch, LoopHeader, MatchArm, Outcome, OutcomeArm,
    StmtKind,
};
use crate::codes;
use crate::token::{Kind, Role};

/// Whether an expression has a value, as far as its syntax shows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum HasValue {
    No,
    Perhaps,
    Yes,
}

impl Parser<'_> {
    fn condition(&mut self) -> Parsed<ExprId> {
        if self.is(Kind::Let) {
            self.lose_bindings();
            return Err(self.refuse(
                codes::UNSUPPORTED,
                self.span(),
                "a condition cannot bind a pattern",
                "write a `match`",
            ));
        }
        let condition = self.expr_in(Context::Condition)?;
        if self.is(Kind::Eq) {
            return Err(self.refuse(
                codes::OPERATOR,
                self.span(),
                "`=` assigns, and a condition cannot",
                "write `==` to compare",
            ));
        }
        Ok(condition)
    }

    fn braced_body(&mut self) -> Parsed<BlockId> {
        if !self.is(Kind::OpenBrace) {
            return Err(self.expected_with("`{`", |error| {
                error.with_remedy("put the body in braces, even if it is one statement")
            }));
        }
        self.block()
    }

    pub(super) fn if_chain(&mut self) -> Parsed<ExprKind> {
        let mut branches = Vec::new();
        while self.eat(Kind::If) {
            branches.push(IfBranch { condition: self.condition()?, body: self.braced_body()? });
            if !self.eat(Kind::Else) {
                return Ok(ExprKind::If { branches, otherwise: None });
            }
        }
        Ok(ExprKind::If { branches, otherwise: Some(self.braced_body()?) })
    }

    pub(super) fn match_arms(&mut self) -> Parsed<Vec<MatchArm>> {
        self.mark(Role::Arms);
        self.members(|p| {
            let start = p.span();
            let pattern = p.pattern()?;
            let (guard, body) = p.guard_and_body()?;
            Ok(MatchArm { pattern, guard, body, span: p.since(start) })
        })
    }

    fn guard_and_body(&mut self) -> Parsed<(Option<ExprId>, ExprId)> {
        if self.is(Kind::If) {
            self.refuse(
                codes::OPERATOR,
                self.span(),
                "a guard does not start with `if`",
                "write `when`",
            );
        }
        let guard =
            (self.eat(Kind::When) || self.eat(Kind::If)).then(|| self.expr()).transpose()?;
        if !self.eat(Kind::FatArrow) {
            return Err(self.expected_with("`=>`", |error| {
                error.with_remedy("write an arm as `pattern => value,`")
            }));
        }
        Ok((guard, self.arm_body()?))
    }

    /// Whether `{ word(…) =>` or `{ word(…) when` comes `ahead` of the cursor. No block starts so.
    pub(super) fn starts_outcome_arms(&self, ahead: usize, context: Context) -> bool {
        if self.peek(ahead) != Kind::OpenBrace
            || self.peek(ahead + 1) != Kind::Ident
            || self.peek(ahead + 2) != Kind::OpenParen
        {
            return false;
        }
        let mut depth = 0;
        let after_patterns = (ahead + 2..).find(|&index| {
            depth += i32::from(self.peek(index) == Kind::OpenParen)
                - i32::from(self.peek(index) == Kind::CloseParen);
            depth == 0 || matches!(self.peek(index), Kind::OpenBrace | Kind::Semicolon | Kind::End)
        });
        let is_arm = after_patterns
            .is_some_and(|index| matches!(self.peek(index + 1), Kind::FatArrow | Kind::When));
        is_arm
            && (context != Context::Condition
                || Outcome::from_spelling(self.text_of(self.at + ahead + 1)).is_some())
    }

    pub(super) fn outcome_arms(&mut self, of_loop: bool) -> Parsed<Vec<OutcomeArm>> {
        let open = self.span();
        self.mark(Role::Arms);
        let arms = self.members(|p| p.outcome_arm(of_loop))?;
        if arms.is_empty() {
            return Err(self.refuse(
                codes::UNEXPECTED,
                self.since(open),
                "`on` needs an `ok` arm",
                "add `ok => { … }`, or remove `on`",
            ));
        }
        Ok(arms)
    }

    fn outcome_arm(&mut self, of_loop: bool) -> Parsed<OutcomeArm> {
        let start = self.span();
        let suits = |outcome: &Outcome| {
            *outcome == Outcome::Ok || matches!(outcome, Outcome::Break | Outcome::Limit) == of_loop
        };
        let Some(outcome) = Outcome::from_spelling(self.text_of(self.at)).filter(suits) else {
            let remedy = if of_loop {
                "a loop ends in `ok`, `break` or `limit`"
            } else {
                "the outcomes are `ok`, `overflow`, `underflow`, `zero_divisor`, `nan`, `invalid_index`, \
                 `invalid_newtype`, `payload_discriminant`, `invalid_discriminant` and `error`"
            };
            return Err(self.expected_with("an outcome", |error| error.with_remedy(remedy)));
        };
        self.bump();
        let patterns =
            if self.is(Kind::OpenParen) { self.attached_list(Self::pattern)? } else { Vec::new() };
        let (guard, body) = self.guard_and_body()?;
        Ok(OutcomeArm { outcome, patterns, guard, body, span: self.since(start) })
    }

    pub(super) fn bounded_loop(&mut self) -> Parsed<StmtKind> {
        let header = if self.eat(Kind::For) {
            self.for_header()?
        } else {
            self.bump();
            LoopHeader::While { condition: self.condition()? }
        };
        let limit = self.eat_word("limit").then(|| self.expr_in(Context::Condition)).transpose()?;
        self.mark(Role::Body);
        let body = self.braced_body()?;
        let on = (self.peek(1) == Kind::OpenBrace && self.eat_word("on"))
            .then(|| self.outcome_arms(true))
            .transpose()?;
        Ok(StmtKind::Loop(Box::new(BoundedLoop { header, limit, body, on })))
    }

    fn for_header(&mut self) -> Parsed<LoopHeader> {
        let declares =
            self.peek(1) == Kind::Let || (2..4).any(|ahead| self.peek(ahead) == Kind::Eq);
        if self.is(Kind::OpenParen) && declares {
            return Err(self.refuse(
                codes::UNSUPPORTED,
                self.span(),
                "a `for` runs over a range or an array",
                "write `for i in 0..n { … }`",
            ));
        }
        let pattern = self.declaring_pattern()?;
        self.expect(Kind::In)?;
        let start = self.range_end(Context::Condition)?;
        if !self.eat_range_dots() {
            return Ok(LoopHeader::Each { pattern, items: start });
        }
        Ok(LoopHeader::Range { pattern, start, end: self.range_end(Context::Condition)? })
    }

    /// Takes the `..` of a loop or a slice.
    pub(super) fn eat_range_dots(&mut self) -> bool {
        if self.is(Kind::DotDotEq) {
            self.refuse(
                codes::UNSUPPORTED,
                self.span(),
                "this range cannot include its end",
                "write `start..end + 1`",
            );
        }
        self.eat(Kind::DotDot) || self.eat(Kind::DotDotEq)
    }

    /// Whether `expr` ends in a brace that can end a statement.
    pub(super) fn is_block_like(&self, expr: ExprId) -> bool {
        use ExprKind::{Block, Checked, If, Loop, Match, Outcomes};
        matches!(
            self.ast[expr].kind,
            Block(_) | Checked(_) | If { .. } | Match { .. } | Loop(_) | Outcomes { .. }
        )
    }

    /// Whether `expr`, which opened a statement, also ends it.
    ///
    /// Only `-`, `*`, `&` and `[` can both continue an expression and start one. They continue one
    /// that has a value, as in `if c { 1 } else { 2 } - x`. Where only calls give the value, they
    /// continue it unless they open a line and touch their operand.
    pub(super) fn ends_statement(&self, expr: ExprId) -> bool {
        if !self.is_block_like(expr) || self.token(self.at - 1).kind != Kind::CloseBrace {
            return false;
        }
        match self.kind() {
            Kind::Minus | Kind::Star | Kind::OpenBracket if !self.starts_assignment_or_arm() => {
                match self.has_value(expr) {
                    HasValue::No => true,
                    HasValue::Perhaps => {
                        self.starts_line() && (self.is_joined(1) || self.is(Kind::OpenBracket))
                    }
                    HasValue::Yes => false,
                }
            }
            Kind::Minus
            | Kind::Star
            | Kind::OpenBracket
            | Kind::Amp
            | Kind::OpenParen
            | Kind::Bang => true,
            _ => false,
        }
    }

    fn starts_assignment_or_arm(&self) -> bool {
        const FURTHEST: usize = 64;
        let is_plain = |kind: &Kind| {
            use Kind::{
                CloseBracket, CloseParen, Dot, DotDotEq, Ident, Minus, Number, OpenBracket,
                OpenParen, Star,
            };
            matches!(
                kind,
                Star | Minus
                    | Ident
                    | Number
                    | Dot
                    | DotDotEq
                    | OpenParen
                    | CloseParen
                    | OpenBracket
                    | CloseBracket
            )
        };
        let decisive = (0..FURTHEST).map(|ahead| self.peek(ahead)).find(|kind| !is_plain(kind));
        decisive.is_some_and(|kind| kind == Kind::FatArrow || assignment_operator(kind).is_some())
    }

    fn has_value(&self, expr: ExprId) -> HasValue {
        let of_block =
            |block: BlockId| self.ast[block].tail.map_or(HasValue::No, |tail| self.has_value(tail));
        match &self.ast[expr].kind {
            ExprKind::Block(block) | ExprKind::Checked(block) => of_block(*block),
            ExprKind::If { branches, otherwise: Some(otherwise) } => branches
                .iter()
                .map(|branch| of_block(branch.body))
                .fold(of_block(*otherwise), Ord::max),
            ExprKind::Match { arms, .. } => {
                arms.iter().map(|arm| self.has_value(arm.body)).fold(HasValue::No, Ord::max)
            }
            ExprKind::If { .. }
            | ExprKind::Loop(_)
            | ExprKind::Return(_)
            | ExprKind::Break
            | ExprKind::Continue => HasValue::No,
            ExprKind::Tuple(elements) if elements.is_empty() => HasValue::No,
            ExprKind::Call { .. }
            | ExprKind::MethodCall { .. }
            | ExprKind::Yield(_)
            | ExprKind::Outcomes { .. } => HasValue::Perhaps,
            _ => HasValue::Yes,
        }
    }
}
