//! Loops. Each is a counted loop of the IR, but for the endless ones of a stream.
//!
//! A `limit` shortens the range, and what was cut off is checked after the last pass. A loop with
//! neither a limit nor constant ends is left for the prover to bound.

use plimsoll_ir::{
    BinaryOp, Block, Comparison, CountedLoop, FaultKind, Overflow, Scalar, Terminator, Value,
};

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

/// The values of a loop's index, and how each stands for a value of the loop's variable.
#[derive(Clone, Copy)]
struct Range {
    start: Value,
    end: Value,
    /// What the variable is more than the index.
    bias: Option<(Value, Overflow)>,
    ty: Scalar,
}

impl Lowerer<'_> {
    pub(super) fn loop_statement(&mut self, it: &Loop, id: ExprId) {
        let join = self.statement_join();
        let handlers = Handlers { arms: &it.endings, join: &join, span: self.body.exprs[id].span };
        match it.header {
            LoopHeader::Range { pat, start, end, inclusive } => {
                let (start, end) = (self.scalar(start), self.scalar(end));
                let range = self.range(start, end, inclusive, it.limit);
                self.counted(it, range, &handlers, |this, index| {
                    let variable = this.variable_at(range, index);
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
        self.expire_from(scope);
        self.code.jump(broken_off, &[]);
    }

    pub(super) fn continue_loop(&mut self) {
        let &OpenLoop { header, scope, .. } = self.loops.last().expect("a loop is open");
        self.expire_from(scope);
        self.code.next_pass(header);
    }

    /// Ends a pass of the outermost loop.
    pub(super) fn restart(&mut self) {
        self.code.next_pass(self.loops[0].header);
    }

    /// Lowers one pass, and gives the block that `break` leads to.
    pub(super) fn pass(&mut self, header: Block, inside: impl FnOnce(&mut Self)) -> Block {
        let broken_off = self.code.block();
        self.loops.push(OpenLoop { header, broken_off, scope: self.scope.len() });
        self.scoped(inside);
        self.loops.pop();
        self.code.next_pass(header);
        broken_off
    }

    /// Finds an index whose end, and whose limit, fit its type.
    fn range(
        &mut self,
        mut start: Value,
        mut end: Value,
        inclusive: bool,
        limit: Option<u64>,
    ) -> Range {
        let (code, mut bias) = (&mut self.code, None);
        let ty = code.ty(start);
        let end_fits = !inclusive || code.known(end).is_some_and(|end| end < ty.greatest());
        let limit_fits = limit.is_none_or(|limit| i128::from(limit) <= ty.greatest());
        if ty.bytes() < 8 && !(end_fits && limit_fits) {
            (start, end) =
                (code.cast_fitting(start, Scalar::I64), code.cast_fitting(end, Scalar::I64));
        }
        let wide = code.ty(start);
        let one = code.int(wide, 1);
        if inclusive && (end_fits || wide != ty) {
            end = code.arithmetic(BinaryOp::Add, end, one, Overflow::Never);
        } else if inclusive && code.known(start).is_some_and(|start| start > ty.least()) {
            (start, bias) = (code.binary(BinaryOp::Sub, start, one), Some((one, Overflow::Never)));
        } else if inclusive {
            let distance = code.binary(BinaryOp::Sub, end, start);
            let (distance, any) =
                (code.cast(distance, Scalar::U64), code.compare(Comparison::Le, start, end));
            let (count, zero) =
                (code.with(BinaryOp::SaturatingAdd, distance, 1), code.int(Scalar::U64, 0));
            bias = Some((start, Overflow::Wrap));
            (start, end) = (zero, code.select(any, count, zero));
        }
        Range { start, end, bias, ty }
    }

    fn variable_at(&mut self, range: Range, index: Value) -> Value {
        match range.bias {
            Some((bias, overflow)) => {
                let index = self.code.cast(index, range.ty);
                self.code.arithmetic(BinaryOp::Add, index, bias, overflow)
            }
            None => self.code.cast_fitting(index, range.ty),
        }
    }

    fn elements(&mut self, it: &Loop, pat: PatId, sequence: ExprId, handlers: &Handlers) {
        let (place, span) = (self.place(sequence, false), self.body.exprs[sequence].span);
        let (start, end) = (self.code.int(Scalar::I64, 0), self.length(&place));
        let range = Range { start, end, bias: None, ty: self.cx.word() };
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
        let range = Range { start, end, bias: None, ty: self.cx.word() };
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
        // The variable has a value only where the range goes on, so nothing is claimed of it.
        let mut variable = self.code.cast(next, range.ty);
        if let Some((bias, _)) = range.bias {
            variable = self.code.binary(BinaryOp::Add, variable, bias);
        }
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
            let variable = self.variable_at(range, counted.index);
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
