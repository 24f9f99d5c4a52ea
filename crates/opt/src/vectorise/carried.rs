//! Sorts the values that one pass hands to the next. Counters and delayed copies are no obstacle,
//! nor are reductions, whose running value feeds nothing else. Any other is.

use plimsoll_ir::{BinaryOp, Function, Op, Value};
use rustc_hash::FxHashSet;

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
    pub reductions: usize,
    /// The values of which the next pass gets a copy.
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
            let later = the_loop.parameters.iter().position(|&it| it == own);
            let is_ring = later.is_some_and(|it| it > 0 && running.contains(&flat.next[it - 1]));
            if is_ring || !is_fresh(function, the_loop, flat, own) {
                return Err(Obstacle::CarriedValue);
            }
            carried.delayed.push(own);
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
        let terms = reduction(function, &steps, &running).ok_or(Obstacle::CarriedValue)?;
        carried.reductions += 1;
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

/// Where `steps` fold values into a running one with a single operator: the terms, if it is a sum.
fn reduction(function: &Function, steps: &[Step], running: &FxHashSet<Value>) -> Option<Vec<Term>> {
    use BinaryOp::*;
    let (mut operator, mut terms) = (None, Vec::new());
    let runs = |value| running.contains(&value);
    for &step in steps {
        let own = match *function.op(step.value) {
            Op::Select { condition, then, otherwise } if !runs(condition) => {
                (runs(then) && runs(otherwise)).then_some(())?;
                continue;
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
            // `if x > most { most = x; }` is a comparison, its opposite and a choice.
            Op::Compare { .. } | Op::Unary { op: plimsoll_ir::UnaryOp::Not, .. }
                if is_extreme(function, steps) =>
            {
                Max
            }
            Op::Select { .. } if is_extreme(function, steps) => Max,
            _ => return None,
        };
        (*operator.get_or_insert(own) == own).then_some(())?;
    }
    Some(terms)
}

/// Whether the steps are one comparison and a choice between the two values that it compares.
fn is_extreme(function: &Function, steps: &[Step]) -> bool {
    let [first, between @ .., last] = steps else { return false };
    let (&Op::Compare { a, b, .. }, &Op::Select { then, otherwise, .. }) =
        (function.op(first.value), function.op(last.value))
    else {
        return false;
    };
    let is_logic = |step: &Step| function.values[step.value].ty == Some(plimsoll_ir::Scalar::Bool);
    ((then, otherwise) == (a, b) || (then, otherwise) == (b, a)) && between.iter().all(is_logic)
}
