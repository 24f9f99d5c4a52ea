//! Works out, before a loop, for how many passes some of its checks are sure to pass.
//!
//! A bounds check on an index that moves by a constant first fails in a pass that can be computed.
//! Any other check needs a [`Pretest`], which speaks for all passes or for none.

use plimsoll_ir::{BinaryOp, Builder, Comparison, Function, Op, Scalar, Value};

use super::Loop;
use super::flat::{Course, Flat, Step};
use super::forms::{Form, Forms};
use super::pretest::Pretest;
use crate::Sites;
use crate::ranges::Ranges;

pub(crate) struct Room {
    /// At most the loop's end. A pass at this index is sure to fault or to leave the loop.
    pub end: Value,
    /// Where it holds or is absent, the checks pass in every pass before `end`.
    pub test: Option<Value>,
}

/// A check that `index` is less than `length`, or at most that.
struct Limit {
    index: Value,
    form: Form,
    length: Value,
    inclusive: bool,
    /// Every whole pass makes the check.
    is_sure: bool,
}

impl Room {
    /// `checks` are testable. Code goes to the builder's current block, which is before the loop.
    pub(crate) fn find(
        builder: &mut Builder,
        the_loop: &Loop,
        flat: &Flat,
        (ranges, sites): (&Ranges, &Sites),
        checks: &[Step],
    ) -> Self {
        let function = builder.function();
        let forms = Forms::new(function, the_loop, flat, ranges);
        let (mut limits, mut constant, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for step in checks.iter().filter(|it| !always_passes(function, ranges, it)) {
            let mut moves = false;
            function.op(step.value).for_each_operand(|it| {
                moves |= flat.course(it) != Course::Invariant;
            });
            let limit = Limit::of(function, flat, &forms, step);
            match limit.filter(|_| step.is_bounds_check(function, sites)) {
                Some(limit) => limits.push(limit),
                None if !moves && step.predicate.is_none() => constant.push(step.value),
                None => others.push(step.value),
            }
        }
        let needed = limits.iter().filter(|it| !it.lies_between(&limits, function));
        let (sure, unsure): (Vec<_>, Vec<_>) = needed.partition(|it| it.is_sure);

        let mut pretest = Pretest::new(builder, the_loop, flat, ranges);
        let mut end = the_loop.end;
        for limit in sure {
            end = limit.shorten(&mut pretest, the_loop.initial[0], end);
        }
        constant.iter().for_each(|&it| pretest.cover(it));
        let holds = pretest.take_test();
        if builder.function().as_constant(holds) != Some(1) {
            let none = builder.binary(BinaryOp::Min, the_loop.initial[0], end);
            end = builder.select(holds, end, none);
        }

        let shortened = Loop { end, ..the_loop.clone() };
        let mut pretest = Pretest::new(builder, &shortened, flat, ranges);
        for limit in unsure {
            let reached = limit.shorten(&mut pretest, the_loop.initial[0], end);
            let is_whole = pretest.builder.compare(Comparison::Eq, reached, end);
            pretest.require(is_whole);
        }
        others.iter().for_each(|&it| pretest.cover(it));
        let test = pretest.take_test();
        Self { end, test: (builder.function().as_constant(test) != Some(1)).then_some(test) }
    }
}

fn always_passes(function: &Function, ranges: &Ranges, step: &Step) -> bool {
    match *function.op(step.value) {
        Op::Check { condition, .. } | Op::Assume { condition } => {
            ranges.get(function, condition).low == 1
        }
        _ => false,
    }
}

impl Limit {
    fn of(function: &Function, flat: &Flat, forms: &Forms, step: &Step) -> Option<Self> {
        let (Op::Check { condition, .. } | Op::Assume { condition }) = *function.op(step.value)
        else {
            return None;
        };
        let Op::Compare { comparison, a: index, b: length } = *function.op(condition) else {
            return None;
        };
        let (ty, inclusive) = (function.ty(index), comparison == Comparison::Le);
        let form = forms.get(function, index)?;
        let suits = matches!(ty, Scalar::U32 | Scalar::U64)
            && (inclusive || comparison == Comparison::Lt)
            && flat.course(length) == Course::Invariant
            && form.step != 0
            && form.doubtful_bits <= 64 - ty.bits()
            && (is_modest(function, length) || (form.step.abs() == 1 && !inclusive));
        suits.then(|| Self { index, form, length, inclusive, is_sure: step.predicate.is_none() })
    }

    /// Whether two others imply it, since its index lies between theirs.
    fn lies_between(&self, all: &[Self], function: &Function) -> bool {
        let alike = all.iter().filter(|it| {
            (it.length, it.inclusive) == (self.length, self.inclusive) && it.is_sure >= self.is_sure
        });
        let offsets = || alike.clone().filter_map(|it| it.form.ahead_of(&self.form));
        is_modest(function, self.length)
            && offsets().any(|it| (-FURTHEST..0).contains(&it))
            && offsets().any(|it| (1..=FURTHEST).contains(&it))
    }

    /// The lesser of `end` and the loop's index when the check first fails.
    fn shorten(&self, pretest: &mut Pretest<'_>, start: Value, end: Value) -> Value {
        let (first, length) = (pretest.first(self.index), pretest.first(self.length));
        let builder = &mut *pretest.builder;
        let passes = passes_within(builder, first, self.form.step, length, self.inclusive);
        if builder.function().as_constant(start) == Some(0) && builder.ty(end).bytes() == 8 {
            let passes = builder.cast(passes, builder.ty(end));
            return builder.binary(BinaryOp::Min, end, passes);
        }
        end_after(builder, start, end, passes)
    }
}

/// The greatest distance between two indices that stand for all between them.
pub(crate) const FURTHEST: i64 = 1 << 20;

/// Whether a length is in the lower half of its type. That of a bounds check is, as a `u64`.
fn is_modest(function: &Function, length: Value) -> bool {
    function.ty(length) == Scalar::U64
        || function.as_constant(length).is_some_and(|it| it < 1 << 30)
}

/// The passes for which an unsigned index that starts at `first` stays below `length`.
pub(crate) fn passes_within(
    builder: &mut Builder,
    first: Value,
    step: i64,
    mut length: Value,
    inclusive: bool,
) -> Value {
    let ty = builder.ty(first);
    let [zero, one, pace] = [0, 1, step.abs()].map(|it| builder.int(ty, it));
    if inclusive {
        length = builder.binary(BinaryOp::Add, length, one);
    }
    let ahead = match builder.function().as_constant(first) {
        Some(0) => length,
        _ => builder.binary(BinaryOp::SaturatingSub, length, first),
    };
    if step == 1 {
        return ahead;
    }
    let distance = if step > 0 { builder.binary(BinaryOp::Sub, ahead, one) } else { first };
    let further = builder.binary(BinaryOp::Div, distance, pace);
    let passes = builder.binary(BinaryOp::Add, further, one);
    let is_inside = builder.compare(Comparison::Lt, first, length);
    builder.select(is_inside, passes, zero)
}

/// The end of a loop from `start` to `end` that stops after so many passes, an unsigned number.
pub(crate) fn end_after(builder: &mut Builder, start: Value, end: Value, passes: Value) -> Value {
    let ty = builder.ty(end);
    let wide = Scalar::integer(ty.bytes().max(builder.ty(passes).bytes()), false);
    let all = super::passes(builder, start, end);
    let [all, passes] = [all, passes].map(|it| builder.cast(it, wide));
    let left = builder.binary(BinaryOp::SaturatingSub, all, passes);
    let left = builder.cast(left, ty);
    builder.binary(BinaryOp::Sub, end, left)
}
