//! Blocks, statements, branches, loops and the expressions that leave them.

use std::mem;

use plimsoll_syntax::ast::{self, BoundedLoop, IfBranch, MatchArm, PatternKind, StmtKind};
use plimsoll_syntax::{Diagnostic, Span};

use super::operator::operator;
use super::place::Access;
use super::waiting::Operation;
use super::{Builder, Want};
use crate::check::labels::Annotation;
use crate::check::ty::{Class, Head, Ty};
use crate::codes;
use crate::hir::{Arm, Category, ExprId, ExprKind, Loop, LoopHeader};

/// Where branches meet.
#[derive(Clone, Copy)]
pub(super) struct Join {
    want: Want,
    pub ty: Ty,
}

impl<'a> Builder<'_, 'a> {
    pub(super) fn join(&mut self, want: Want) -> Join {
        let ty = match want {
            Want::Nothing | Want::Tail(_) => return Join { want, ty: Ty::UNIT },
            Want::Type(ty) => ty,
            Want::Any => self.fresh(),
        };
        Join { want: Want::Type(ty), ty }
    }

    /// Builds one branch, of the join's type.
    pub(super) fn branch(
        &mut self,
        join: Join,
        build: impl FnOnce(&mut Self, Want) -> ExprId,
    ) -> ExprId {
        let value = build(self, join.want);
        match join.want {
            Want::Type(ty) => self.coerce(value, ty),
            _ => self.dropped(value),
        }
    }

    pub(super) fn dropped(&mut self, value: ExprId) -> ExprId {
        if self.head(value) == Head::Unit {
            return value;
        }
        self.node(
            ExprKind::Block { statements: vec![value], tail: None },
            Ty::UNIT,
            self.span(value),
        )
    }

    /// Builds code that may not run, so that it says nothing of what follows it.
    pub(super) fn optional<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        self.alternative(&mut false, build)
    }

    /// Builds one of several alternatives, and clears `all_diverge` if it can end normally.
    pub(super) fn alternative<T>(
        &mut self,
        all_diverge: &mut bool,
        build: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let before = mem::take(&mut self.diverges);
        let result = self.scoped(build);
        *all_diverge &= mem::replace(&mut self.diverges, before);
        result
    }

    /// The type of an expression that never ends normally.
    fn never(&mut self, want: Want) -> Ty {
        self.diverges = true;
        self.join(want).ty
    }

    pub(super) fn block(&mut self, id: ast::BlockId, want: Want) -> ExprId {
        let ast::Block { stmts, tail, span } = &self.ast[id];
        self.scoped(|this| {
            let statements: Vec<ExprId> =
                stmts.iter().map(|&statement| this.statement(statement)).collect();
            let tail = tail.map(|tail| match want {
                Want::Type(ty) => this.check(tail, ty),
                _ => this.infer(tail, want),
            });
            let ty = match tail {
                Some(tail) => this.ty(tail),
                None if this.diverges => this.never(want),
                None => {
                    if let Want::Tail(result) = want {
                        this.missing_tail(statements.last().copied(), result, *span);
                    }
                    Ty::UNIT
                }
            };
            this.node(ExprKind::Block { statements, tail }, ty, *span)
        })
    }

    fn statement(&mut self, id: ast::StmtId) -> ExprId {
        let &ast::Stmt { ref kind, span } = &self.ast[id];
        let kind = match *kind {
            StmtKind::Expr(expr) => return self.infer(expr, Want::Nothing),
            StmtKind::Loop(ref repeat) => return self.bounded_loop(repeat, span),
            StmtKind::Let { pattern, ty, value } => {
                return self.let_binding(pattern, ty, value, span);
            }
            StmtKind::Error => {
                (self.skipped, self.diverges) = (true, true);
                return self.error_node(span);
            }
            StmtKind::Assert { condition, ref message } => ExprKind::Assert {
                condition: self.check(condition, Ty::BOOL),
                message: message.clone(),
            },
            StmtKind::Assign { place, op: None, value, .. } => {
                let place = self.infer(place, Want::Any);
                ExprKind::Assign { place, op: None, value: self.check(value, self.ty(place)) }
            }
            StmtKind::Assign { place, op: Some(op), value, .. } => {
                let (place, value) = (self.infer(place, Want::Any), self.infer(value, Want::Any));
                match self.operands(operator(op), place, value, span) {
                    true => ExprKind::Assign { place, op: Some(operator(op)), value },
                    false => ExprKind::Block { statements: vec![value], tail: None },
                }
            }
        };
        self.node(kind, Ty::UNIT, span)
    }

    fn let_binding(
        &mut self,
        pattern: ast::PatternId,
        written: Option<ast::TypeId>,
        value: ast::ExprId,
        span: Span,
    ) -> ExprId {
        let ty = written.map(|written| self.c.local_type(&self.env(), written));
        let mut value = match ty {
            Some(ty) => self.check(value, ty),
            None if matches!(self.ast[pattern].kind, PatternKind::Wildcard) => {
                self.infer(value, Want::Nothing)
            }
            None => self.infer(value, Want::Any),
        };
        if ty.is_none() && self.looks_inside(pattern) {
            value = self.referent(value);
        }
        let pat = self.pattern(pattern, ty.unwrap_or(self.ty(value)));
        let node = self.node(ExprKind::Let { pat, value }, Ty::UNIT, span);
        let annotation = written.map(|written| (node, Annotation::Declared(written)));
        self.c.instances.all[self.function].annotations.extend(annotation);
        node
    }

    /// Whether the pattern needs the target of a reference, not the reference.
    pub(super) fn looks_inside(&self, pattern: ast::PatternId) -> bool {
        !matches!(self.ast[pattern].kind, PatternKind::Wildcard | PatternKind::Binding { .. })
    }

    pub(super) fn if_chain(
        &mut self,
        branches: &[IfBranch],
        otherwise: Option<ast::BlockId>,
        want: Want,
        span: Span,
    ) -> ExprId {
        let join = self.join(if otherwise.is_some() { want } else { Want::Nothing });
        let mut all_diverge = otherwise.is_some();
        let mut body = |this: &mut Self, block| {
            this.alternative(&mut all_diverge, |this| {
                this.branch(join, |this, want| this.block(block, want))
            })
        };
        let mut built = Vec::new();
        for branch in branches {
            let condition = self.optional(|this| this.check(branch.condition, Ty::BOOL));
            built.push((condition, body(self, branch.body)));
        }
        let mut chain = otherwise.map(|block| body(self, block));
        self.diverges |= all_diverge;
        for (index, (condition, then)) in built.into_iter().enumerate().rev() {
            let span = if index == 0 { span } else { self.span(condition).to(span.at_end()) };
            chain =
                Some(self.node(ExprKind::If { condition, then, otherwise: chain }, join.ty, span));
        }
        chain.expect("an `if` has a branch")
    }

    pub(super) fn match_arms(
        &mut self,
        subject: ast::ExprId,
        arms: &[MatchArm],
        want: Want,
        span: Span,
    ) -> ExprId {
        let mut subject = self.infer(subject, Want::Any);
        if arms.iter().any(|arm| self.looks_inside(arm.pattern)) {
            subject = self.referent(subject);
        }
        let (join, ty, mut all_diverge) = (self.join(want), self.ty(subject), true);
        let arms = arms.iter().map(|arm| {
            self.alternative(&mut all_diverge, |this| {
                let pats = vec![this.pattern(arm.pattern, ty)];
                let (guard, body) = this.guarded(arm.guard, arm.body, join);
                Arm { pats, guard, body }
            })
        });
        let kind = ExprKind::Match { subjects: vec![subject], arms: arms.collect() };
        self.diverges |= all_diverge;
        self.node(kind, join.ty, span)
    }

    /// An arm's guard and body.
    pub(super) fn guarded(
        &mut self,
        guard: Option<ast::ExprId>,
        body: ast::ExprId,
        join: Join,
    ) -> (Option<ExprId>, ExprId) {
        let guard = guard.map(|guard| self.optional(|this| this.check(guard, Ty::BOOL)));
        (guard, self.branch(join, |this, want| this.infer(body, want)))
    }

    fn bounded_loop(&mut self, syntax: &BoundedLoop, span: Span) -> ExprId {
        let limit = self.limit(syntax, span);
        let (header, body, counter) = self.optional(|this| {
            let (header, counter) = this.loop_header(&syntax.header);
            (header, this.loop_body(syntax.body).0, counter)
        });
        let endings = syntax.on.as_ref().map_or(Vec::new(), |arms| self.endings(arms, counter));
        let elements = match header {
            LoopHeader::Elements { pat, sequence } => Some((sequence, self.d.pat_types[pat])),
            _ => None,
        };
        let repeat = Loop { header, limit, body, endings };
        let node = self.node(ExprKind::Loop(Box::new(repeat)), Ty::UNIT, span);
        match elements {
            Some((base, ty)) => {
                self.attempt(node, Operation::Access { base, access: Access::Elements(ty) })
            }
            None => node,
        }
    }

    fn limit(&mut self, syntax: &BoundedLoop, span: Span) -> Option<u64> {
        let Some(limit) = syntax.limit else {
            if let ast::LoopHeader::While { condition } = syntax.header {
                let head = span.at_start().to(self.ast[condition].span);
                let remedy = "state the most passes that it may take: `while … limit 100 { … }`";
                self.c.error_with_remedy(
                    codes::NO_LIMIT,
                    head,
                    "a `while` loop needs a `limit`",
                    remedy,
                );
            }
            return None;
        };
        let value = self.constant_count(limit);
        let value = self.c.within(value, 1..=i64::MAX.into(), "a `limit`", self.ast[limit].span);
        let value = self.c.types.value(value);
        self.c.instances.all[self.function].broken |= value.is_none();
        Some(value.unwrap_or(1) as u64)
    }

    /// Also gives the type that the `break` and `limit` endings bind.
    fn loop_header(&mut self, header: &ast::LoopHeader) -> (LoopHeader, Ty) {
        match *header {
            ast::LoopHeader::Range { pattern, start, end } => {
                let ty = self.c.types.fresh(Class::Integer);
                let (start, end) = (self.check(start, ty), self.check(end, ty));
                (LoopHeader::Range { pat: self.pattern(pattern, ty), start, end }, ty)
            }
            // No type has the length zero, so an empty array exists only as this loop.
            ast::LoopHeader::Each { pattern, items }
                if let ast::ExprKind::Array(all) = &self.ast[items].kind
                    && all.is_empty() =>
            {
                let [start, end] =
                    [0, 0].map(|end| self.integer(end, Ty::WORD, self.ast[items].span));
                (LoopHeader::Range { pat: self.pattern(pattern, Ty::WORD), start, end }, Ty::WORD)
            }
            ast::LoopHeader::Each { pattern, items } => {
                let sequence = self.infer(items, Want::Any);
                let place = match self.ast[items].kind {
                    ast::ExprKind::Ref { place, .. } => place,
                    _ => items,
                };
                self.d.copies.push((self.ast[pattern].span, self.ast[place].span));
                let ty = self.element_type(sequence).unwrap_or_else(|| self.fresh());
                (LoopHeader::Elements { pat: self.pattern(pattern, ty), sequence }, Ty::WORD)
            }
            ast::LoopHeader::While { condition } => {
                // Nothing in the condition can leave the loop, or one around it.
                let outer = mem::take(&mut self.loops);
                let condition = self.check(condition, Ty::BOOL);
                self.loops = outer;
                (LoopHeader::While { condition }, Ty::WORD)
            }
        }
    }

    /// Also says whether a `break` leaves the loop.
    fn loop_body(&mut self, body: ast::BlockId) -> (ExprId, bool) {
        self.loops.push(false);
        let body = self.optional(|this| this.block(body, Want::Nothing));
        (body, self.loops.pop() == Some(true))
    }

    pub(super) fn endless_loop(&mut self, body: ast::BlockId, want: Want, span: Span) -> ExprId {
        if self.category() != Category::Loop {
            let keyword = Span { end: span.start + "loop".len() as u32, ..span };
            self.c.report(
                Diagnostic::error(
                    codes::CATEGORY,
                    keyword,
                    "only a `loop` function can hold a `loop` block",
                )
                .with_note("every other function has to finish")
                .with_remedy("give the loop a bound: `while true limit 100 { … }`"),
            );
        }
        let (body, breaks) = self.loop_body(body);
        let repeat = Loop { header: LoopHeader::Forever, limit: None, body, endings: Vec::new() };
        let node = self.node(ExprKind::Loop(Box::new(repeat)), Ty::UNIT, span);
        if breaks {
            return node;
        }
        let ty = self.never(want);
        self.node(ExprKind::Block { statements: vec![node], tail: None }, ty, span)
    }

    pub(super) fn jump(&mut self, kind: ExprKind, want: Want, span: Span) -> ExprId {
        let Some(breaks) = self.loops.last_mut() else {
            let message =
                format!("`{}` is outside the body of any loop", self.c.sources.snippet(span));
            self.c.error(codes::STRAY_JUMP, span, message);
            return self.error_node(span);
        };
        *breaks |= matches!(kind, ExprKind::Break);
        let ty = self.never(want);
        self.node(kind, ty, span)
    }

    pub(super) fn return_value(
        &mut self,
        value: Option<ast::ExprId>,
        want: Want,
        span: Span,
    ) -> ExprId {
        let mut result = self.c.instances.all[self.function].signature.result;
        if self.category() == Category::Loop {
            let remedy = "`yield` the value; a stream that finishes is a `yield main`";
            self.c.error_with_remedy(
                codes::STRAY_JUMP,
                span,
                "a `loop` function never returns",
                remedy,
            );
            result = Ty::UNKNOWN;
        }
        let value = match value {
            Some(value) => self.check(value, result),
            None => {
                let unit = self.unit(span);
                self.coerce(unit, result)
            }
        };
        let ty = self.never(want);
        self.node(ExprKind::Return(value), ty, span)
    }

    pub(super) fn yield_value(&mut self, value: ast::ExprId, span: Span) -> ExprId {
        if self.category() == Category::Fn {
            let remedy = "declare the function with `yield` or `loop` in place of `fn`";
            let error = Diagnostic::error(codes::CATEGORY, span, "a `fn` cannot yield");
            self.c.report_yielding_fn(error.with_remedy(remedy));
            self.check(value, Ty::UNKNOWN);
            return self.error_node(span);
        }
        let contract = self.c.yield_contract(self.function);
        let signature = self.c.instances.all[contract].signature.clone();
        let value = self.check(value, signature.result);
        self.node(
            ExprKind::Yield(value),
            signature.params.first().copied().unwrap_or(Ty::UNIT),
            span,
        )
    }

    /// The last expression of a `loop` function has the result type, unless it is there to yield.
    pub(super) fn loop_tail(&mut self, id: ast::ExprId, result: Ty) -> ExprId {
        let value = match self.ast[id].kind {
            ast::ExprKind::Literal(_) | ast::ExprKind::Tuple(_) => {
                self.infer(id, Want::Type(result))
            }
            _ => self.infer(id, Want::Nothing),
        };
        if self.diverges || self.suspends(value) || self.head(value) == Head::Var(Class::Any) {
            return value;
        }
        self.coerce(value, result)
    }

    fn missing_tail(&mut self, last: Option<ExprId>, result: Ty, block: Span) {
        if !last.is_some_and(|last| self.suspends(last)) && !self.c.types.unify(result, Ty::UNIT) {
            let message = format!(
                "a pass of a `loop` ends with a `yield` or with {}",
                self.c.describe(result)
            );
            let remedy = "end with the `yield`, or add a last value, which is dropped";
            self.c.error_with_remedy(codes::MISMATCH, closing_brace(block), message, remedy);
        }
    }

    /// Whether the node is a `yield` or calls a `yield` function.
    fn suspends(&self, node: ExprId) -> bool {
        match *self.kind(node) {
            ExprKind::Yield(_) => true,
            ExprKind::Call { callee, .. } => {
                self.c.program.functions[callee].category == Category::Yield
            }
            _ => false,
        }
    }
}

pub(super) fn closing_brace(block: Span) -> Span {
    Span { start: block.end.saturating_sub(1), ..block }
}
