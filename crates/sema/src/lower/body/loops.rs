//! Loops. Each is a counted loop of the IR, but for the endless ones of a stream.
//!
//! A `limit` shortens the range, and what was cut off is checked after the last pass. A loop with
//! neither a limit nor constant ends is left for the prover to bound.

use plimsoll_ir::{BinaryOp, Block, Comparison, CountedLoop, FaultKind, Scalar, Terminator, Value};

use super::outcome::Handlers;
use super::{Lowerer, Operand, Storage};
use crate::hir::{ExprId, Loop, LoopHeader, Outcome, PatId};

/// A loop whose body is being lowered.
pub(super) struct OpenLoop {
    header: Block,
    broken_off: Block,
    /// How many variables were in scope before it.
    scope: usize,
}

/// The values of a loop's index.
#[derive(Clone, Copy)]
struct Range {
    start: Value,
    end: Value,
    /// The type at which the program sees the index.
    ty: Scalar,
}

impl Lowerer<'_> {
    pub(super) fn loop_statement(&mut self, it: &Loop, id: ExprId) {
        let join = self.statement_join();
        let handlers = Handlers { arms: &it.endings, join: &join, span: self.body.exprs[id].span };
        match it.header {
            LoopHeader::Range { pat, start, end } => {
                let (start, end) = (self.scalar(start), self.scalar(end));
                let range = self.range(start, end, it.limit);
                self.counted(it, range, &handlers, |this, index| {
                    let variable = this.code.cast_fitting(index, range.ty);
                    this.bind(pat, &Operand::Scalar(variable));
                });
            }
            LoopHeader::Elements { pat, sequence } => self.elements(it, pat, sequence, &handlers),
            LoopHeader::While { condition } => self.conditional_loop(it, condition, &handlers),
            LoopHeader::Forever => {
                let header = self.code.begin_forever();
                let broken_off = self.pass(header, |this| this.discard(it.body));
                self.code.switch_to(broken_off);
                self.arrive_with(&join, &Operand::Nothing);
            }
        }
        self.end_join(join);
    }

    pub(super) fn break_loop(&mut self) {
        let &OpenLoop { broken_off, scope, .. } = self.loops.last().expect("a loop is open");
        self.leave_scopes(scope);
        self.code.jump(broken_off, &[]);
    }

    pub(super) fn continue_loop(&mut self) {
        let &OpenLoop { header, scope, .. } = self.loops.last().expect("a loop is open");
        self.leave_scopes(scope);
        self.code.next_pass(header);
    }

    /// Ends a pass of the outermost loop.
    pub(super) fn restart(&mut self) {
        self.code.next_pass(self.loops[0].header);
    }

    /// Lowers one pass, and gives the block that `break` leads to.
    pub(super) fn pass(&mut self, header: Block, inside: impl FnOnce(&mut Self)) -> Block {
        let broken_off = self.code.block();
        self.loops.push(OpenLoop { header, broken_off, scope: self.scope });
        self.scoped(inside);
        self.loops.pop();
        self.code.next_pass(header);
        broken_off
    }

    /// The index is wider than the variable where only so the limit fits it.
    fn range(&mut self, start: Value, end: Value, limit: Option<u64>) -> Range {
        let ty = self.code.ty(start);
        let widens = ty.bytes() < 8 && limit.is_some_and(|limit| i128::from(limit) > ty.greatest());
        let index = if widens { Scalar::I64 } else { ty };
        let [start, end] = [start, end].map(|it| self.code.cast_fitting(it, index));
        Range { start, end, ty }
    }

    fn elements(&mut self, it: &Loop, pat: PatId, sequence: ExprId, handlers: &Handlers) {
        let (place, span) = (self.place(sequence, false), self.body.exprs[sequence].span);
        let (start, end) = (self.code.int(Scalar::I64, 0), self.length(&place));
        let range = Range { start, end, ty: self.cx.word() };
        self.counted(it, range, handlers, |this, index| {
            let element = this.element(place, index, this.body.pats[pat].ty);
            let element = match this.read(element, span) {
                Operand::Memory(address, _) if !this.any_writes(&[it.body]) => {
                    Operand::Memory(address, Storage::Frozen)
                }
                element => element,
            };
            this.bind(pat, &element);
        });
    }

    fn counted(
        &mut self,
        it: &Loop,
        range: Range,
        handlers: &Handlers,
        bind: impl FnOnce(&mut Self, Value),
    ) {
        let Range { start, end, .. } = range;
        let known = self.code.known(start).zip(self.code.known(end));
        let length = known.map(|(start, end)| (end - start).max(0) as u64);
        let furthest = it.limit.map(|limit| {
            let limit = self.code.ty(start).greatest().min(limit.into());
            self.code.with(BinaryOp::SaturatingAdd, start, limit)
        });
        let last = furthest.map_or(end, |furthest| self.code.binary(BinaryOp::Min, end, furthest));
        let most = length.into_iter().chain(it.limit).min();
        let counted = self.code.begin_loop(start, last, most, self.cx.location(handlers.span));
        let broken_off = self.pass(counted.header, |this| {
            bind(this, counted.index);
            this.discard(it.body);
        });

        self.code.switch_to(counted.exit);
        if let Some(furthest) = furthest {
            let complete = self.code.compare(Comparison::Le, end, furthest);
            self.within_limit(complete, range, furthest, handlers);
        }
        let reached = self.code.binary(BinaryOp::Max, last, start);
        self.endings(range, counted, reached, broken_off, handlers);
    }

    /// One more pass than the limit, in which only the condition runs.
    fn conditional_loop(&mut self, it: &Loop, condition: ExprId, handlers: &Handlers) {
        let limit = it.limit.expect("`while` has a limit").min(i64::MAX as u64 - 1);
        let (start, end) = (self.code.int(Scalar::I64, 0), self.code.int(Scalar::I64, limit + 1));
        let range = Range { start, end, ty: self.cx.word() };
        let counted =
            self.code.begin_loop(start, end, Some(limit + 1), self.cx.location(handlers.span));
        let (finished, exhausted) = (self.code.block(), self.code.block());
        let broken_off = self.pass(counted.header, |this| {
            this.proceed_if(condition, finished);
            let allowed = this.code.is(counted.index, Comparison::Lt, limit);
            if handlers.has(Outcome::Limit) {
                this.code.proceed_if(allowed, exhausted);
            } else {
                this.code.at(handlers.span).require(allowed, FaultKind::Limit);
            }
            this.discard(it.body);
        });

        self.code.switch_to(counted.exit);
        self.code.terminate(Terminator::Unreachable);
        if handlers.has(Outcome::Limit) {
            self.code.switch_to(exhausted);
            let never = self.code.bool(false);
            self.within_limit(never, range, counted.index, handlers);
            self.code.terminate(Terminator::Unreachable);
        }
        self.code.switch_to(finished);
        self.endings(range, counted, counted.index, broken_off, handlers);
    }

    /// `next` is the index of the first pass that did not run.
    fn within_limit(&mut self, complete: Value, range: Range, next: Value, handlers: &Handlers) {
        let variable = self.code.cast(next, range.ty);
        self.divert(
            complete,
            Outcome::Limit,
            Operand::Scalar(variable),
            FaultKind::Limit,
            handlers,
        );
    }

    /// Control is where the loop has run out with its index at `reached`.
    fn endings(
        &mut self,
        range: Range,
        counted: CountedLoop,
        reached: Value,
        broken_off: Block,
        handlers: &Handlers,
    ) {
        if handlers.arms.is_empty() {
            self.code.enter(broken_off, &[]);
            return self.arrive_with(handlers.join, &Operand::Nothing);
        }
        let ok = self.code.block();
        self.code.jump(ok, &[reached]);
        self.code.switch_to(broken_off);
        if handlers.has(Outcome::Break) {
            let variable = self.code.cast_fitting(counted.index, range.ty);
            self.try_arms(Outcome::Break, &[Operand::Scalar(variable)], handlers);
            self.arrive_with(handlers.join, &Operand::Nothing);
        } else {
            self.code.jump(ok, &[counted.index]);
        }

        self.code.switch_to(ok);
        let (ty, word) = (self.code.ty(reached), self.cx.word());
        let reached = self.code.block_parameter(ok, ty);
        let (reached, start) = (self.code.cast(reached, word), self.code.cast(range.start, word));
        let passes = self.code.binary(BinaryOp::Sub, reached, start);
        self.finish_with_ok(Operand::Scalar(passes), handlers);
    }
}
