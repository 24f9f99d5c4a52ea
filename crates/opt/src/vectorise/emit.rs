//! Writes the loops over blocks that [`Plan`]s describe, in front of the scalar loop.
//!
//! ```text
//! if the tests before the loop hold:
//!     for each plan, for each block that is left:
//!         if there is headroom, and the guards of each stage hold:
//!             make the block's stores, and take its results
//!         else if this is the last plan, and a guard may have been only cautious:
//!             run the block with its checks
//!         else:
//!             break
//! run the remaining passes in the scalar loop
//! ```
//!
//! Where only a real fault or exit can stop the last plan, one block's worth of passes remains at
//! most. The scalar loop is then cut to that, which keeps the time bound near the vector loop's.

use plimsoll_ir::{
    BinaryOp, Block, Builder, Comparison, Edge, Overflow, Scalar, Shape, Terminator, UnaryOp, Value,
};

use super::lanes::{Lanes, Span};
use super::plan::{Blocks, Ending, Plan};
use super::{Subject, guards};
use crate::loops::flat::Step;
use crate::loops::pretest::Pretest;
use crate::loops::room::{Room, end_after};
use crate::loops::{Loop, Opened, open, proceed_if};

/// So few passes are quicker in the scalar loop, even where a mask could run them at once.
const FEWEST_PASSES: u64 = 4;

pub(super) fn emit(
    builder: &mut Builder,
    subject: &Subject<'_>,
    plans: &[Plan],
    shapes: &mut Vec<(Block, Shape)>,
) {
    let the_loop = subject.scalar;
    builder.switch_to(the_loop.preheader);
    builder.origin = builder.function().blocks[the_loop.header].origin;
    let wide = Scalar::integer(8, builder.ty(the_loop.end).is_signed());
    let scalar = builder.block();
    let mut emitter = Emitter { builder, subject, shapes, wide, scalar, may_decline: false };
    emitter.run(plans);
}

struct Emitter<'a> {
    builder: &'a mut Builder,
    subject: &'a Subject<'a>,
    shapes: &'a mut Vec<(Block, Shape)>,
    /// Positions have 64 bits, and the index's signedness.
    wide: Scalar,
    /// Leads to the scalar loop, and takes a position and the carried values.
    scalar: Block,
    /// Whether a test can send passes that will not fault to the scalar loop.
    may_decline: bool,
}

impl Emitter<'_> {
    fn run(&mut self, plans: &[Plan]) {
        let (the_loop, last) = (self.subject.scalar, &plans[plans.len() - 1]);
        let start = self.builder.cast(the_loop.initial[0], self.wide);
        let mut state = [&[start], &the_loop.initial[1..]].concat();
        let declined = Edge { block: self.scalar, arguments: state.clone() };
        let end = self.prepare(last.blocks, &declined);

        let mut most_passes = the_loop.max_passes;
        for (number, plan) in plans.iter().enumerate() {
            let is_last = number + 1 == plans.len();
            let after = if is_last { self.scalar } else { self.builder.block() };
            let resumes =
                is_last && plan.cautious && !the_loop.has_side_exit(self.builder.function());
            self.blocks(plan, (&state, end), most_passes, (after, resumes, number == 0));
            self.builder.switch_to(after);
            for value in &mut state {
                *value = self.builder.block_parameter(after, self.builder.ty(*value));
            }
            let is_thorough = resumes || !plan.cautious;
            if is_thorough && self.subject.separation.distances.is_empty() {
                most_passes = most_passes.min(plan.blocks.longest);
            }
        }

        state[0] = self.builder.cast_fitting(state[0], self.builder.ty(the_loop.end));
        if most_passes < the_loop.max_passes && !self.may_decline {
            self.cut_scalar_loop(state[0], most_passes);
        }
        self.builder.jump(the_loop.header, &state);
        self.shapes.push((the_loop.header, Shape::Small));
    }

    /// Most often nothing is left for it, so that case goes round the arithmetic.
    fn cut_scalar_loop(&mut self, start: Value, most_passes: u64) {
        let (the_loop, merge) = (self.subject.scalar, self.builder.block());
        let runs = self.builder.compare(Comparison::Lt, start, the_loop.end);
        proceed_if(self.builder, runs, Edge { block: merge, arguments: vec![start] });
        let passes = self.builder.int(Scalar::U64, most_passes);
        let sooner = end_after(self.builder, start, the_loop.end, passes);
        self.builder.jump(merge, &[sooner]);
        self.builder.switch_to(merge);
        let sooner = self.builder.block_parameter(merge, self.builder.ty(start));
        let header = &mut self.builder.function_mut().blocks[the_loop.header];
        if let Terminator::Loop { end, max_passes, .. } = &mut header.terminator {
            (*end, *max_passes) = (sooner, Some(most_passes));
        }
    }

    /// Makes the tests before the loop and reads the held places. Returns where blocks must end.
    fn prepare(&mut self, smallest: Blocks, declined: &Edge) -> Value {
        let Subject { the_loop, flat, assumed, held, accesses, ranges, .. } = self.subject;
        let fewest =
            if smallest.ending == Ending::Partial { FEWEST_PASSES } else { smallest.lanes };
        let mut end = self.shorten(the_loop.end, assumed, fewest, declined);

        let mut pretest = Pretest::new(self.builder, the_loop, flat, ranges);
        let mut read = |it: &super::Held| {
            let address = pretest.first(it.access.address);
            pretest.builder.load(it.access.ty, address)
        };
        let values: Vec<Value> = held.iter().map(&mut read).collect();
        let loaded = self.builder.block();
        self.builder.jump(loaded, &values);
        self.builder.switch_to(loaded);
        self.builder.function_mut().blocks[loaded].parameters =
            held.iter().map(|it| it.before).collect();

        let mut late = flat.testable(self.builder.function());
        late.retain(|step| assumed.iter().all(|it| it.value != step.value));
        if !late.is_empty() {
            end = self.shorten(end, &late, fewest, declined);
        }
        let shortened = Loop { end, ..the_loop.clone() };
        let mut pretest = Pretest::new(self.builder, &shortened, flat, ranges);
        for access in accesses {
            let indices = access.doubtful_indices(pretest.builder.function(), flat);
            indices.into_iter().for_each(|it| pretest.cover(it));
        }
        let test = pretest.take_test();
        self.demand(test, declined);
        self.builder.cast(end, self.wide)
    }

    /// Goes on only where the checks hold for at least so many passes, and returns their end.
    fn shorten(&mut self, end: Value, checks: &[Step], fewest: u64, declined: &Edge) -> Value {
        let Subject { the_loop, flat, ranges, sites, .. } = self.subject;
        let so_far = Loop { end, ..the_loop.clone() };
        let Room { end, test } = Room::find(self.builder, &so_far, flat, (ranges, sites), checks);
        // A constant number of passes is worth more than the few that a fault may leave.
        let mut end = end;
        if so_far.constant_passes(self.builder.function()).is_some() && end != so_far.end {
            let is_whole = self.builder.compare(Comparison::Eq, end, so_far.end);
            self.demand(is_whole, declined);
            end = so_far.end;
        }
        let [start, last] = [the_loop.initial[0], end].map(|it| self.builder.cast(it, self.wide));
        let runs = self.builder.compare(Comparison::Lt, start, last);
        let (passes, fewest) = (self.distance(start, last), self.builder.int(Scalar::U64, fewest));
        let enough = self.builder.compare(Comparison::Ge, passes, fewest);
        let both = self.builder.binary(BinaryOp::And, runs, enough);
        proceed_if(self.builder, both, declined.clone());
        test.into_iter().for_each(|test| self.demand(test, declined));
        end
    }

    fn demand(&mut self, test: Value, declined: &Edge) {
        if self.builder.function().as_constant(test) != Some(1) {
            proceed_if(self.builder, test, declined.clone());
            self.may_decline = true;
        }
    }

    fn distance(&mut self, from: Value, to: Value) -> Value {
        let distance = self.builder.binary(BinaryOp::Sub, to, from);
        self.builder.cast(distance, Scalar::U64)
    }

    /// Whether the accesses whose distance was not known stay apart in blocks of so many passes.
    fn keeps_apart(&mut self, lanes: u64, end: Value) -> Value {
        let Subject { the_loop, flat, ranges, separation, .. } = self.subject;
        let start = self.builder.cast(the_loop.initial[0], self.wide);
        let (passes, lanes) = (self.distance(start, end), self.builder.int(Scalar::U64, lanes));
        let mut pretest = Pretest::new(self.builder, the_loop, flat, ranges);
        for it in &separation.distances {
            let (mut distance, builder) = (it.form.first(&mut pretest), &mut *pretest.builder);
            let one = builder.int(Scalar::U64, 1);
            let moves =
                builder.binary(BinaryOp::Sub, if it.form.step == 0 { lanes } else { passes }, one);
            let [first, second] = [(it.sides[0], BinaryOp::Add), (it.sides[1], BinaryOp::Sub)].map(
                |((step, bytes), op)| {
                    let [pace, bytes] =
                        [step.abs(), bytes.into()].map(|it| builder.int(Scalar::U64, it));
                    let travel = builder.binary(BinaryOp::Mul, moves, pace);
                    if step < 0 {
                        distance = builder.binary(op, distance, travel);
                    }
                    builder.binary(BinaryOp::Add, travel, bytes)
                },
            );
            let apart = guards::apart(builder, distance, first, second);
            pretest.require(apart);
        }
        pretest.take_test()
    }

    /// Writes one plan's loop over at most so many passes, from `state` and on to `after`.
    fn blocks(
        &mut self,
        plan: &Plan,
        (state, end): (&[Value], Value),
        most_passes: u64,
        (after, resumes, is_first): (Block, bool, bool),
    ) {
        let Blocks { lanes, longest, ending } = plan.blocks;
        let leave = |state: &[Value]| Edge { block: after, arguments: state.to_vec() };
        let [width, size, one] = [lanes, longest, 1].map(|it| self.builder.int(Scalar::U64, it));
        let passes = self.distance(state[0], end);
        let least = if ending == Ending::Left { width } else { one };
        let enough = self.builder.compare(Comparison::Ge, passes, least);
        proceed_if(self.builder, enough, leave(state));
        if !self.subject.separation.distances.is_empty() {
            let apart = self.keeps_apart(longest, end);
            proceed_if(self.builder, apart, leave(state));
        }
        // Counting its blocks first costs a short loop more than a second test in each.
        let most_blocks = match ending {
            Ending::Left => (most_passes / lanes * lanes).div_ceil(longest).max(1),
            _ => most_passes.div_ceil(longest),
        };
        let is_counted = ending == Ending::Left && lanes == longest && is_first;
        let count = match is_counted {
            true => self.builder.binary(BinaryOp::Div, passes, size),
            false => self.builder.int(Scalar::U64, most_blocks),
        };
        let outer = open(self.builder, self.subject.scalar, count, most_blocks, state);
        let shape = if is_counted || most_blocks == 1 { Shape::Small } else { Shape::Capped };
        self.shapes.push((outer.header, shape));

        let (mut start, carried) = (outer.carried[0], &outer.carried[1..]);
        let (left, whole) = (self.distance(start, end), self.builder.cast(size, self.wide));
        let mut length = size;
        if ending == Ending::Overlapping {
            let latest = self.builder.arithmetic(BinaryOp::Sub, end, whole, Overflow::Never);
            start = self.builder.binary(BinaryOp::Min, start, latest);
        } else if ending == Ending::Partial {
            length = self.builder.binary(BinaryOp::Min, left, size);
        } else if longest > lanes {
            let (above, most) = (
                self.builder.unary(UnaryOp::Neg, width),
                self.builder.binary(BinaryOp::Min, left, size),
            );
            length = self.builder.binary(BinaryOp::And, most, above);
        }
        let span = Span { start, length: self.builder.cast_fitting(length, self.wide) };
        let (failed, done) = (self.builder.block(), self.builder.block());
        let results = self.guarded_block(plan, span, carried, failed);
        self.builder.jump(done, &results);

        self.builder.switch_to(failed);
        self.shapes.push((failed, Shape::Seldom));
        if resumes {
            let results = self.checked_block(span, longest, carried);
            self.builder.jump(done, &results);
        } else {
            self.builder.terminate(Terminator::Jump(leave(&outer.carried)));
        }

        self.builder.switch_to(done);
        let mut next = vec![end];
        next.extend(
            carried.iter().map(|&it| self.builder.block_parameter(done, self.builder.ty(it))),
        );
        if ending == Ending::Left {
            next[0] = self.builder.arithmetic(BinaryOp::Add, start, span.length, Overflow::Never);
            if !is_counted {
                let left = self.distance(next[0], end);
                let more = self.builder.compare(Comparison::Ge, left, width);
                proceed_if(self.builder, more, leave(&next));
            }
        } else {
            let more = self.builder.compare(Comparison::Gt, left, size);
            proceed_if(self.builder, more, leave(&next));
            next[0] =
                self.builder.arithmetic(BinaryOp::Add, outer.carried[0], whole, Overflow::Never);
        }
        // LLVM would count a single pass with a flag, which the analyser cannot follow.
        self.builder.terminate(match most_blocks {
            1 => Terminator::Jump(leave(&next)),
            _ => Terminator::Continue(Edge { block: outer.header, arguments: next }),
        });
        self.builder.switch_to(outer.exit);
        self.builder.terminate(Terminator::Jump(leave(&outer.carried)));
    }

    /// Returns what the block hands to the next.
    fn guarded_block(
        &mut self,
        plan: &Plan,
        span: Span,
        carried: &[Value],
        failed: Block,
    ) -> Vec<Value> {
        let Subject { the_loop, flat, held, ranges, .. } = self.subject;
        let mut pretest = Pretest::new(self.builder, the_loop, flat, ranges);
        let written = || held.iter().map(|it| &it.access).filter(|it| it.is_store);
        let addresses: Vec<Value> = written().map(|it| pretest.first(it.address)).collect();
        let mut all = carried.to_vec();
        all.extend(
            written().zip(&addresses).map(|(it, &address)| self.builder.load(it.ty, address)),
        );
        for &(position, room) in &plan.headroom {
            let inside = guards::is_between(self.builder, all[position - 1], room);
            proceed_if(self.builder, inside, failed.into());
        }
        let mut lanes = Lanes::new(self.builder, self.subject, plan, self.shapes);
        let mut results = lanes.block(span, &all, failed);
        for (address, value) in addresses.into_iter().zip(results.split_off(carried.len())) {
            self.builder.store(address, value);
        }
        results
    }

    /// A copy of the scalar loop, which has no side exit, for one block.
    fn checked_block(&mut self, span: Span, longest: u64, carried: &[Value]) -> Vec<Value> {
        let the_loop = self.subject.scalar;
        let Opened { header, counter, carried, exit } =
            open(self.builder, the_loop, span.length, longest, carried);
        let index = self.builder.arithmetic(BinaryOp::Add, span.start, counter, Overflow::Never);
        let index = self.builder.cast_fitting(index, self.builder.ty(the_loop.end));
        let next_pass = |arguments| Terminator::Continue(Edge { block: header, arguments });
        the_loop.copy_body(
            self.builder,
            &[&[index], &carried[..]].concat(),
            |_, op| Some(op),
            next_pass,
        );
        self.shapes.push((header, Shape::Small));
        self.builder.switch_to(exit);
        carried
    }
}
