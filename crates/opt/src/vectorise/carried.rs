//! Sorts the values that one pass hands to the next. Counters and delayed copies are no obstacle,
//! nor are reductions, whose running value feeds nothing else. Any other is.

use plimsoll_ir::{BinaryOp, Comparison, Function, Op, Scalar, UnaryOp, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Obstacle;
use crate::loops::Loop;
use crate::loops::flat::{Flat, Step};

/// A running total. Each value on its way is the total on entry plus some of the terms.
pub(super) struct Sum {
    /// Among the header's parameters.
    pub position: usize,
    pub terms: Vec<Term>,
}

pub(super) struct Term {
    /// The `Add` or `Sub`.
    pub step: Step,
    pub op: BinaryOp,
    pub amount: Value,
}

#[derive(Default)]
pub(super) struct Carried {
    /// Those that have a checked step.
    pub sums: Vec<Sum>,
    /// The operator that folds values into each running one, sums included.
    pub reductions: FxHashMap<Value, BinaryOp>,
    /// The parameters that are copies of a value of the pass before.
    pub delayed: Vec<Value>,
}

pub(super) fn sort(function: &Function, the_loop: &Loop, flat: &Flat) -> Result<Carried, Obstacle> {
    let mut carried = Carried::default();
    for (position, &parameter) in the_loop.parameters.iter().enumerate().skip(1) {
        if flat.counters.contains_key(&parameter) {
            continue;
        }
        let mut running = FxHashSet::from_iter([parameter]);
        let mut steps = Vec::new();
        for step in &flat.steps {
            let mut depends = false;
            function.op(step.value).for_each_operand(|it| depends |= running.contains(&it));
            if depends {
                running.insert(step.value);
                steps.push(*step);
            }
        }
        let own = flat.next[position - 1];
        if !running.contains(&own) {
            // A copy of a copy is still only a delay, unless they go round in a ring.
            let source = |it: &Value| {
                let position = the_loop.parameters[1..].iter().position(|own| own == it)?;
                Some(flat.next[position]).filter(|_| !flat.counters.contains_key(it))
            };
            let is_ring = std::iter::successors(Some(own), source).nth(flat.next.len()).is_some();
            if is_ring || !is_fresh(function, the_loop, flat, own) {
                return Err(Obstacle::CarriedValue);
            }
            carried.delayed.push(parameter);
            continue;
        }
        let feeds_another = flat.next.iter().filter(|next| running.contains(next)).count() > 1;
        let steers = flat.steps.iter().any(|step| {
            let op = function.op(step.value);
            (op.has_effect() || matches!(op, Op::Load { .. }))
                && step.predicate.is_some_and(|it| running.contains(&it))
        });
        if feeds_another || steers || function.ty(parameter).is_float() {
            return Err(Obstacle::CarriedValue);
        }
        let (op, terms) = reduction(function, &steps, &running).ok_or(Obstacle::CarriedValue)?;
        carried.reductions.insert(parameter, op);
        if terms.iter().any(|term| function.op(term.step.value).site().is_some()) {
            carried.sums.push(Sum { position, terms });
        }
    }
    Ok(carried)
}

/// Whether the value is a parameter itself, or is computed from none but counters.
fn is_fresh(function: &Function, the_loop: &Loop, flat: &Flat, value: Value) -> bool {
    let others = the_loop.parameters[1..].iter().filter(|it| !flat.counters.contains_key(it));
    let mut stale = FxHashSet::default();
    for step in &flat.steps {
        function.op(step.value).for_each_operand(|operand| {
            if stale.contains(&operand) || others.clone().any(|&it| it == operand) {
                stale.insert(step.value);
            }
        });
    }
    !stale.contains(&value)
}

/// Where `steps` fold values into a running one with a single operator: that, and a sum's terms.
fn reduction(
    function: &Function,
    steps: &[Step],
    running: &FxHashSet<Value>,
) -> Option<(BinaryOp, Vec<Term>)> {
    use BinaryOp::*;
    if let Some(op) = extreme(function, steps, running) {
        return Some((op, Vec::new()));
    }
    let (mut operator, mut terms) = (None, Vec::new());
    let runs = |value| running.contains(&value);
    for &step in steps {
        let own = match *function.op(step.value) {
            Op::Select { condition, then, otherwise } if !runs(condition) => {
                if runs(then) && runs(otherwise) {
                    continue;
                }
                // `if x < 0 { found = true; }`
                let set = function.as_constant(if runs(then) { otherwise } else { then })?;
                (function.ty(then) == Scalar::Bool).then_some(if set == 1 { Or } else { And })?
            }
            Op::Binary { op: op @ (Add | Sub), a, b, .. }
                if runs(a) != runs(b) && (op == Add || runs(a)) =>
            {
                terms.push(Term { step, op, amount: if runs(a) { b } else { a } });
                Add
            }
            Op::Binary { op: op @ (Min | Max | And | Or | Xor), a, b, .. }
                if runs(a) != runs(b) =>
            {
                op
            }
            _ => return None,
        };
        (*operator.get_or_insert(own) == own).then_some(())?;
    }
    Some((operator.unwrap_or(Or), terms))
}

/// `if x > most { most = x; }` is a comparison, its opposite, and a choice between what it compares.
fn extreme(function: &Function, steps: &[Step], running: &FxHashSet<Value>) -> Option<BinaryOp> {
    let [first, between @ .., last] = steps else { return None };
    let (&Op::Compare { comparison, a, b }, &Op::Select { mut condition, then, otherwise }) =
        (function.op(first.value), function.op(last.value))
    else {
        return None;
    };
    let mut takes_first = [(b, a), (a, b)].iter().position(|&it| it == (then, otherwise))? == 1;
    while let Op::Unary { op: UnaryOp::Not, a } = *function.op(condition) {
        (condition, takes_first) = (a, !takes_first);
    }
    let is_opposite =
        |it: &Step| matches!(function.op(it.value), Op::Unary { op: UnaryOp::Not, .. });
    let suits = condition == first.value
        && between.iter().all(is_opposite)
        && function.ty(a).is_integer()
        && running.contains(&a) != running.contains(&b)
        && !matches!(comparison, Comparison::Eq | Comparison::Ne);
    let is_greater = matches!(comparison, Comparison::Gt | Comparison::Ge);
    suits.then_some(if is_greater == takes_first { BinaryOp::Max } else { BinaryOp::Min })
}
