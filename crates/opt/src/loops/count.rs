//! Gives `while i < n { …; i += 1; }` the end that its test implies, so that it is a loop like any
//! other: its checks can be tested before it, and no pass makes the test.

use plimsoll_ir::{
    BinaryOp, Builder, Comparison, Edge, Function, Op, Overflow, Scalar, Terminator, Value,
};

use super::flat::{Course, Flat};
use super::pretest::Pretest;
use super::room::end_after;
use super::{Loop, MOST_COPIED};
use crate::ranges::Ranges;
use crate::with_builder;

/// The end costs about as much as the tests of a few passes.
const FEWEST_PASSES: u64 = 16;

/// The test with which each pass starts.
struct Test {
    moving: Value,
    /// `moving` is compared with `limit`, and moves towards it by `pace`.
    comparison: Comparison,
    limit: Value,
    pace: u64,
    stay: Edge,
    leave: Edge,
}

/// Returns whether it changed any loop.
pub(crate) fn count_while_loops(function: &mut Function) -> bool {
    let (cfg, mut loops) = super::find(function);
    loops.retain(|it| {
        if !it.is_innermost {
            return false;
        }
        // A loop that has no check, and may stop at any pass, gains nothing from an end.
        let exits = it.blocks.iter().flat_map(|&block| function.blocks[block].terminator.edges());
        let gains = it.has_checks(function)
            || exits.filter(|edge| !it.holds(edge.block)).count() == 1
            || crate::vectorise::gains_anyway(function, it);
        let suits = gains && it.max_passes >= FEWEST_PASSES;
        suits && it.has_side_exit(function) && it.size(function) <= MOST_COPIED
    });
    if loops.is_empty() {
        return false;
    }
    // A value that outlives its loop must still be defined on the new way out.
    let mut last_use = cranelift_entity::SecondaryMap::new();
    for &block in &cfg.order {
        let (data, mut note) = (&function.blocks[block], |it| last_use[it] = cfg.position(block));
        data.body.iter().for_each(|&it| function.op(it).for_each_operand(&mut note));
        data.terminator.for_each_operand(note);
    }
    let (mut ranges, mut changed) = (Ranges::new(function, &cfg), false);
    with_builder(function, |builder| {
        for the_loop in &loops {
            let last = cfg.position(the_loop.header) + the_loop.blocks.len();
            let first = &builder.function().blocks[the_loop.body.block];
            if first.body.iter().any(|&it| last_use[it] > last) || !first.parameters.is_empty() {
                continue;
            }
            let flat = Flat::new(builder, the_loop, &mut ranges);
            if let Some(test) = Test::of(builder.function(), the_loop, &flat) {
                test.apply(builder, the_loop, &flat, &ranges);
                changed = true;
            }
        }
    });
    changed
}

impl Test {
    fn of(function: &Function, the_loop: &Loop, flat: &Flat) -> Option<Self> {
        let first = &function.blocks[the_loop.body.block];
        let Terminator::Branch { condition, then, otherwise } = &first.terminator else {
            return None;
        };
        let stays = the_loop.holds(then.block);
        let (stay, leave) = if stays { (then, otherwise) } else { (otherwise, then) };
        let is_own = |it: &Value| first.body.contains(it);
        let acts = first.body.iter().any(|&it| function.op(it).has_effect());
        if acts || the_loop.holds(leave.block) || leave.arguments.iter().any(is_own) {
            return None;
        }
        let step = flat.steps.iter().find(|it| it.original == Some(*condition))?;
        let Op::Compare { mut comparison, mut a, mut b } = *function.op(step.value) else {
            return None;
        };
        if !stays {
            comparison = comparison.negated();
        }
        if flat.course(a) == Course::Invariant {
            (comparison, a, b) = (comparison.swapped(), b, a);
        }
        let is_counted = |it| it == the_loop.index() || flat.counters.contains_key(&it);
        let counter = match *function.op(a) {
            Op::Binary { op: BinaryOp::Add, a, b, overflow: Overflow::Never }
                if flat.course(b) == Course::Invariant =>
            {
                a
            }
            _ => a,
        };
        (is_counted(counter) && flat.course(b) == Course::Invariant).then_some(())?;
        let (op, pace, wraps) = match flat.counters.get(&counter) {
            None => (BinaryOp::Add, 1, false),
            Some(&(op, amount)) => {
                let position = the_loop.parameters.iter().position(|&it| it == counter)?;
                let next = function.op(flat.next[position - 1]);
                let wraps = matches!(next, Op::Binary { overflow: Overflow::Wrap, .. });
                let pace = function.ty(amount).number(function.as_constant(amount)?);
                (op, u64::try_from(pace).ok().filter(|&it| it > 0)?, wraps)
            }
        };
        let towards = match comparison {
            Comparison::Lt | Comparison::Le => op == BinaryOp::Add,
            Comparison::Gt | Comparison::Ge => op == BinaryOp::Sub,
            Comparison::Eq | Comparison::Ne => false,
        };
        // A counter that steps by one meets a strict limit before it can wrap.
        let is_strict = matches!(comparison, Comparison::Lt | Comparison::Gt);
        let is_exact = !wraps || (pace == 1 && is_strict && a == counter);
        let (stay, leave) = (stay.clone(), leave.clone());
        (towards && is_exact).then_some(Self { moving: a, comparison, limit: b, pace, stay, leave })
    }

    fn apply(self, builder: &mut Builder, the_loop: &Loop, flat: &Flat, ranges: &Ranges) {
        builder.switch_to(the_loop.preheader);
        builder.origin = builder.function().blocks[the_loop.header].origin;
        let mut pretest = Pretest::new(builder, the_loop, flat, ranges);
        let (first, limit) = (pretest.first(self.moving), pretest.first(self.limit));
        let passes = passes_while(builder, self.comparison, first, limit, self.pace);
        let sooner = end_after(builder, the_loop.initial[0], the_loop.end, passes);

        let (after, blocks) = (builder.block(), &mut builder.function_mut().blocks);
        blocks[the_loop.body.block].terminator = Terminator::Jump(self.stay);
        let Terminator::Loop { end, exit, .. } = &mut blocks[the_loop.header].terminator else {
            unreachable!("the loop is counted")
        };
        *end = sooner;
        let otherwise = std::mem::replace(exit, after.into());
        builder.switch_to(after);
        let condition = builder.compare(Comparison::Lt, the_loop.index(), the_loop.end);
        builder.terminate(Terminator::Branch { condition, then: self.leave, otherwise });
    }
}

/// The passes for which `comparison` holds of a number that moves from `first` towards `limit`,
/// and does not wrap. The count is a `u64`, and saturates.
pub(crate) fn passes_while(
    builder: &mut Builder,
    comparison: Comparison,
    first: Value,
    limit: Value,
    pace: u64,
) -> Value {
    let rises = matches!(comparison, Comparison::Lt | Comparison::Le);
    let is_strict = matches!(comparison, Comparison::Lt | Comparison::Gt);
    let (low, high) = if rises { (first, limit) } else { (limit, first) };
    let [low, high] = [low, high].map(|it| builder.cast(it, Scalar::U64));
    let mut passes = builder.binary(BinaryOp::Sub, high, low);
    let [zero, one, slack, step] =
        [0, 1, is_strict.into(), pace].map(|it| builder.int(Scalar::U64, it));
    if pace > 1 || !is_strict {
        let furthest = builder.binary(BinaryOp::Sub, passes, slack);
        let further = builder.binary(BinaryOp::Div, furthest, step);
        passes = builder.binary(BinaryOp::SaturatingAdd, further, one);
    }
    let runs = builder.compare(comparison, first, limit);
    builder.select(runs, passes, zero)
}
