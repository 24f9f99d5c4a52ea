//! Writes the loop over blocks that a [`Plan`] describes, in front of the scalar loop.
//!
//! ```text
//! if the test before the loop holds:
//!     for each block:
//!         if there is headroom, and the guards of each stage hold:
//!             run the block with no checks (or take the last stage's results)
//!         else if a guard may have been only cautious:
//!             run the block with its checks
//!         else:
//!             break
//! run the remaining passes in the scalar loop
//! ```

use plimsoll_ir::{
    BinaryOp, Block, Builder, Comparison, Edge, Op, Overflow, Scalar, Terminator, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cost::FEWEST_PASSES;
use super::plan::Plan;
use crate::loops::flat::Flat;
use crate::loops::pretest::Pretest;
use crate::loops::{Loop, is_total, unchecked, wrapping};
use crate::ranges::Ranges;

/// Returns the headers of the loops that should run in lock step.
pub(super) fn emit(
    builder: &mut Builder,
    the_loop: &Loop,
    flat: &Flat,
    plan: &Plan,
    ranges: &Ranges,
) -> Vec<Block> {
    builder.switch_to(the_loop.preheader);
    builder.origin = builder.function().blocks[the_loop.header].origin;
    let mut pretest = Pretest::new(builder, the_loop, flat, ranges);
    plan.pretested.iter().for_each(|&subject| pretest.cover(subject));
    let (test, exact) = pretest.finish();
    let predicates = flat.steps.iter().filter_map(|it| Some((it.value, it.predicate?))).collect();
    let mut emitter =
        Emitter { builder, the_loop, flat, plan, exact, predicates, lockstep: Vec::new() };
    emitter.blocks(test);
    emitter.lockstep
}

struct Emitter<'a> {
    builder: &'a mut Builder,
    the_loop: &'a Loop,
    flat: &'a Flat,
    plan: &'a Plan,
    /// The steps that the test before the loop shows not to wrap.
    exact: FxHashSet<Value>,
    predicates: FxHashMap<Value, Value>,
    lockstep: Vec<Block>,
}

/// The passes of one block. Both numbers are 64 bits wide, with the index's signedness.
#[derive(Clone, Copy)]
struct Span {
    start: Value,
    length: Value,
}

/// A new loop over `0..end`, with the builder in its body.
struct Opened {
    header: Block,
    counter: Value,
    carried: Vec<Value>,
    exit: Block,
}

/// The copies of steps that are in scope.
type Copies = FxHashMap<Value, Value>;

impl Emitter<'_> {
    fn open(&mut self, end: Value, max_passes: u64, initial: &[Value]) -> Opened {
        let (from, zero) =
            (self.builder.current_block(), self.builder.int(self.builder.ty(end), 0));
        let counted = self.builder.begin_loop(zero, end, Some(max_passes), self.the_loop.location);
        let entry = self.builder.function_mut().blocks[from].terminator.edges_mut();
        entry.for_each(|edge| edge.arguments.extend(initial));
        let parameter = |&it| self.builder.block_parameter(counted.header, self.builder.ty(it));
        let carried = initial.iter().map(parameter).collect();
        Opened { header: counted.header, counter: counted.index, carried, exit: counted.exit }
    }

    fn proceed_if(&mut self, condition: Value, otherwise: Edge) {
        let next = self.builder.block();
        self.builder.terminate(Terminator::Branch { condition, then: next.into(), otherwise });
        self.builder.switch_to(next);
    }

    /// The way into the scalar loop at a wide index.
    fn scalar_from(&mut self, start: Value, carried: &[Value]) -> Edge {
        let index = self.builder.cast_fitting(start, self.builder.ty(self.the_loop.end));
        Edge { block: self.the_loop.header, arguments: [&[index], carried].concat() }
    }

    fn blocks(&mut self, test: Value) {
        let (the_loop, plan) = (self.the_loop, self.plan);
        let wide = Scalar::integer(8, self.builder.ty(the_loop.end).is_signed());
        let [start, end] =
            [the_loop.initial[0], the_loop.end].map(|it| self.builder.cast(it, wide));
        let runs = self.builder.compare(Comparison::Lt, start, end);
        let passes = self.builder.binary(BinaryOp::Sub, end, start);
        let passes = self.builder.cast(passes, Scalar::U64);
        let fewest = if plan.lockstep { plan.block } else { FEWEST_PASSES };
        let fewest = self.builder.int(Scalar::U64, fewest);
        let enough = self.builder.compare(Comparison::Ge, passes, fewest);
        for condition in [runs, enough, test] {
            self.proceed_if(
                condition,
                Edge { block: the_loop.header, arguments: the_loop.initial.clone() },
            );
        }

        let [size, one] = [plan.block, 1].map(|it| self.builder.int(Scalar::U64, it));
        let most = match plan.lockstep && !plan.repeatable {
            true => the_loop.max_passes / plan.block,
            false => the_loop.max_passes.div_ceil(plan.block),
        };
        let count = if plan.lockstep && !plan.repeatable {
            self.builder.binary(BinaryOp::Div, passes, size)
        } else if most == 1 {
            one
        } else {
            let but_one = self.builder.binary(BinaryOp::Sub, passes, one);
            let whole = self.builder.binary(BinaryOp::Div, but_one, size);
            self.builder.binary(BinaryOp::Add, whole, one)
        };
        let outer = self.open(count, most, &[&[start], &the_loop.initial[1..]].concat());
        let (start, carried) = (outer.carried[0], &outer.carried[1..]);
        let (reached, mut start, mut length) = (start, start, size);
        if plan.repeatable {
            // The last block ends where the loop does, and so runs some passes again.
            let size = self.builder.cast(size, wide);
            let latest = self.builder.arithmetic(BinaryOp::Sub, end, size, Overflow::Never);
            start = self.builder.binary(BinaryOp::Min, start, latest);
        } else if !plan.lockstep {
            let left = self.builder.binary(BinaryOp::Sub, end, start);
            let left = self.builder.cast(left, Scalar::U64);
            length = self.builder.binary(BinaryOp::Min, left, size);
        }
        let span = Span { start, length: self.builder.cast_fitting(length, wide) };
        let after = self.builder.arithmetic(BinaryOp::Add, start, span.length, Overflow::Never);
        let next_block = |this: &mut Self, results: Vec<Value>| {
            let arguments = [vec![after], results].concat();
            this.builder.terminate(Terminator::Continue(Edge { block: outer.header, arguments }));
        };

        let failed = self.builder.block();
        let results = self.guarded_block(span, carried, failed);
        next_block(self, results);

        self.builder.switch_to(failed);
        if plan.cautious && most > 1 && !the_loop.has_side_exit(self.builder.function()) {
            let (_, results) = self.copy_of_loop(span, carried, Some);
            next_block(self, results);
        } else {
            let rest = self.scalar_from(start, carried);
            self.builder.terminate(Terminator::Jump(rest));
        }
        self.builder.switch_to(outer.exit);
        let rest = self.scalar_from(reached, carried);
        self.builder.terminate(Terminator::Jump(rest));
    }

    /// Returns what the block hands to the next.
    fn guarded_block(&mut self, span: Span, carried: &[Value], failed: Block) -> Vec<Value> {
        for &(position, room) in &self.plan.headroom {
            let total = carried[position - 1];
            for (comparison, limit) in [(Comparison::Ge, room.low), (Comparison::Le, room.high)] {
                let limit = self.builder.int(self.builder.ty(total), limit);
                let inside = self.builder.compare(comparison, total, limit);
                self.proceed_if(inside, failed.into());
            }
        }
        let mut results = Vec::new();
        for number in 0..self.plan.stages.len() {
            results = self.stage(span, carried, number, failed);
        }
        if self.plan.lockstep {
            let header;
            (header, results) = self.copy_of_loop(span, carried, unchecked);
            self.lockstep.push(header);
        }
        results
    }

    /// Opens a loop over a block, and gives what stands for the scalar loop's parameters in it.
    fn open_block(&mut self, span: Span, initial: &[Value]) -> (Opened, Vec<Value>) {
        let opened = self.open(span.length, self.plan.block, initial);
        let index =
            self.builder.arithmetic(BinaryOp::Add, span.start, opened.counter, Overflow::Never);
        let index = self.builder.cast_fitting(index, self.builder.ty(self.the_loop.end));
        let parameters = [&[index], &opened.carried[..self.flat.next.len()]].concat();
        (opened, parameters)
    }

    /// A copy of the scalar loop for one block. A guard has ruled out each of its side exits.
    fn copy_of_loop(
        &mut self,
        span: Span,
        carried: &[Value],
        edit: fn(Op) -> Option<Op>,
    ) -> (Block, Vec<Value>) {
        let (Opened { header, carried, exit, .. }, parameters) = self.open_block(span, carried);
        let next_pass = |arguments| Terminator::Continue(Edge { block: header, arguments });
        let copy = self.the_loop.copy_body(self.builder, &parameters, |_, op| edit(op), next_pass);
        let stays = |edge: &&Edge| edge.block == header || copy.blocks.contains(&edge.block);
        for &block in &copy.blocks {
            let terminator = &mut self.builder.function_mut().blocks[block].terminator;
            let inward = terminator.edges().find(stays).expect("the block is in the loop").clone();
            terminator
                .edges_mut()
                .filter(|edge| !stays(&&**edge))
                .for_each(|edge| *edge = inward.clone());
        }
        self.builder.switch_to(exit);
        (header, carried)
    }

    /// Runs a block for its guards. Returns what it would hand to the next block.
    fn stage(&mut self, span: Span, carried: &[Value], number: usize, failed: Block) -> Vec<Value> {
        let guards = &self.plan.stages[number];
        // Guards with one mask share an accumulator. In lock step each guard is masked first, so
        // that all of one width do, and the block ends in a single test of a vector against zero.
        let (mut masks, mut outside): (Vec<Value>, _) = (Vec::new(), Copies::default());
        let mut accumulator_of = Vec::new();
        for guard in guards {
            let mut mask = self.copy(guard.mask, &mut outside);
            if self.plan.lockstep {
                let ty = self.builder.ty(mask);
                mask = self
                    .builder
                    .int(if ty.is_integer() { Scalar::integer(ty.bytes(), false) } else { ty }, -1);
            }
            let values = &self.builder.function().values;
            let found = masks
                .iter()
                .position(|&it| values[it] == values[mask] && values[it].op.is_floating());
            accumulator_of.push(found.unwrap_or(masks.len()));
            masks.extend(found.is_none().then_some(mask));
        }
        let zeros: Vec<Value> =
            masks.iter().map(|&it| self.builder.int(self.builder.ty(it), 0)).collect();
        let (opened, parameters) = self.open_block(span, &[carried, &zeros].concat());
        let (results, accumulated) = opened.carried.split_at(carried.len());

        let mut copies = outside;
        copies.extend(self.the_loop.parameters.iter().copied().zip(parameters));
        let mut arguments = opened.carried.clone();
        for (position, &next) in self.flat.next.iter().enumerate() {
            // Nothing in an earlier stage depends on it.
            if self.plan.stage_of.get(&next).is_none_or(|&first| first <= number) {
                arguments[position] = self.copy(next, &mut copies);
            }
        }
        for (guard, accumulator) in guards.iter().zip(accumulator_of) {
            let mut bits = self.copy(guard.bits, &mut copies);
            let so_far = &mut arguments[carried.len() + accumulator];
            if self.plan.lockstep {
                let mask = self.copy(guard.mask, &mut copies);
                let masked = self.builder.binary(BinaryOp::And, bits, mask);
                bits = self.builder.cast(masked, self.builder.ty(*so_far));
            }
            *so_far = self.builder.binary(BinaryOp::Or, *so_far, bits);
        }
        self.builder.terminate(Terminator::Continue(Edge { block: opened.header, arguments }));
        self.lockstep.extend(self.plan.lockstep.then_some(opened.header));

        self.builder.switch_to(opened.exit);
        for ((&bits, mask), zero) in accumulated.iter().zip(masks).zip(zeros) {
            let common = self.builder.binary(BinaryOp::And, bits, mask);
            let holds = self.builder.compare(Comparison::Eq, common, zero);
            self.proceed_if(holds, failed.into());
        }
        results.to_vec()
    }

    /// Computes a step, and all that it needs, in a form that is defined for any data.
    fn copy(&mut self, value: Value, copies: &mut Copies) -> Value {
        if let Some(&copy) = copies.get(&value) {
            return copy;
        } else if !self.flat.defines(value) && !self.plan.added.contains(&value) {
            return value;
        }
        let function = self.builder.function();
        let (ty, mut op, total) =
            (function.ty(value), function.op(value).clone(), is_total(function, value));
        let (own, outer) = (function.values[value].origin, self.builder.origin);
        self.builder.origin = own.or(outer);
        let copy = if let Op::Load { address } = op {
            self.load(value, address, copies)
        } else {
            op.map_operands(|operand| self.copy(operand, copies));
            match op {
                _ if self.exact.contains(&value) => {
                    self.builder.emit(ty, unchecked(op).expect("it has a value"))
                }
                Op::Binary { op, a, b, .. } if !total => {
                    let [zero, one] = [0, 1].map(|it| self.builder.int(ty, it));
                    let is_zero = self.builder.compare(Comparison::Eq, b, zero);
                    let divisor = self.builder.select(is_zero, one, b);
                    self.builder.binary(op, a, divisor)
                }
                Op::Cast { a, fits: true } if self.builder.ty(a).is_float() => {
                    let harmless = super::guards::convertible(self.builder, a, ty);
                    self.builder.cast_fitting(harmless, ty)
                }
                _ => self.builder.emit(ty, wrapping(op)),
            }
        };
        self.builder.origin = outer;
        copies.insert(value, copy);
        copy
    }

    /// A load that the pass would not reach gives zero, and its address is not even formed.
    fn load(&mut self, load: Value, address: Value, copies: &mut Copies) -> Value {
        let ty = self.builder.ty(load);
        let (mut path, mut pointer) = (Vec::new(), address);
        while self.flat.defines(pointer) {
            let mut op = self.builder.function().op(pointer).clone();
            if let Op::Index { index, .. } = &mut op {
                *index = self.copy(*index, copies);
            }
            let (Op::Offset { base, .. } | Op::Index { base, .. }) = op else {
                unreachable!("a loop that makes pointers in another way is not admitted")
            };
            pointer = base;
            path.push(op);
        }
        let merge = self.predicates.get(&load).copied().map(|predicate| {
            let (predicate, merge) = (self.copy(predicate, copies), self.builder.block());
            let nothing = self.builder.emit(ty, Op::Const(0));
            self.proceed_if(predicate, Edge { block: merge, arguments: vec![nothing] });
            merge
        });
        for mut op in path.into_iter().rev() {
            if let Op::Offset { base, .. } | Op::Index { base, .. } = &mut op {
                *base = pointer;
            }
            pointer = self.builder.emit(Scalar::Ptr, op);
        }
        let loaded = self.builder.load(ty, pointer);
        let Some(merge) = merge else { return loaded };
        self.builder.jump(merge, &[loaded]);
        self.builder.switch_to(merge);
        self.builder.block_parameter(merge, ty)
    }
}
