//! Settles many checks with few guards, by confining what a pass reads.
//!
//! If each input of a pass is in a window of so many bits, the ranges of the operators may show that
//! nothing overflows. The inputs get the widest window for which they do. Factors that never change
//! take only the bits that they turn out to need, and leave the rest to the other inputs. A long
//! block of products can do the same with what it loads, by measuring both factors.

use plimsoll_ir::{BinaryOp, Function, Op, Overflow, Scalar, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::guards::window;
use crate::loops::flat::{Course, Flat};
use crate::ranges::{self, Range, Ranges};

/// With less for each input, a guard would seldom hold.
const FEWEST_BITS: u32 = 8;
pub(crate) const MOST_BITS: u32 = 62;

/// For each step of a running sum: what it adds, and the bits that it may have.
pub(super) type Terms = FxHashMap<Value, (Value, u32)>;

pub(super) struct Windows {
    pub inputs: Vec<Value>,
    pub factors: Vec<Value>,
    /// The bits of an input: at most `widest`, and with those of the factors at most `together`.
    pub widest: u32,
    pub together: u32,
    pub outcome: Outcome,
}

/// What holds where the windows and the guards of all other checks do.
#[derive(Default)]
pub(super) struct Outcome {
    pub ranges: FxHashMap<Value, Range>,
    /// The checked operations that cannot overflow, and the steps of sums whose terms are small.
    pub settled: FxHashSet<Value>,
}

struct Search<'a> {
    function: &'a Function,
    flat: &'a Flat,
    ranges: &'a Ranges,
    terms: &'a Terms,
    inputs: Vec<Value>,
    factors: Vec<Value>,
}

impl Windows {
    /// `delayed` are the header's parameters that are copies from the pass before. Where it
    /// `measures`, there is one input and one factor, and both vary.
    pub(super) fn choose(
        function: &Function,
        (flat, ranges): (&Flat, &Ranges),
        terms: &Terms,
        delayed: &[Value],
        measures: bool,
    ) -> Option<Self> {
        let mut search =
            Search { function, flat, ranges, terms, inputs: Vec::new(), factors: Vec::new() };
        let before = search.run(MOST_BITS, MOST_BITS);
        // Narrow numbers often fill their type.
        let is_open = |it: &Value| {
            let is_checked =
                matches!(function.op(*it), Op::Binary { overflow: Overflow::Check(_), .. });
            is_checked && !before.settled.contains(it) && function.ty(*it).bits() >= 32
        };
        let mut wanted: Vec<Value> = flat.steps.iter().map(|it| it.value).filter(is_open).collect();
        search.find_inputs(&wanted, delayed);
        let narrowest = search.run(FEWEST_BITS, 0);
        wanted.retain(|it| narrowest.settled.contains(it));
        search.find_inputs(&wanted, delayed);

        let even = search.widen(&wanted).filter(|_| !wanted.is_empty())?;
        if !measures {
            return Some(even);
        }
        (search.factors.is_empty() && search.inputs.len() == 2).then_some(())?;
        search.factors.extend(search.inputs.pop());
        search.widen(&wanted).filter(|it| it.together >= 2 * even.widest)
    }
}

impl Outcome {
    fn join(mut self, other: Self) -> Self {
        self.ranges.iter_mut().for_each(|(value, range)| *range = range.join(other.ranges[value]));
        self.settled.retain(|it| other.settled.contains(it));
        self
    }
}

impl Search<'_> {
    /// The widest windows that settle these checks.
    fn widen(&self, wanted: &[Value]) -> Option<Windows> {
        let suffices = |input_bits, factor_bits| {
            let settled = self.run(input_bits, factor_bits).settled;
            wanted.iter().all(|it| settled.contains(it))
        };
        let choices: Vec<u32> = (FEWEST_BITS..=MOST_BITS).collect();
        let widest = *choices[..choices.partition_point(|&bits| suffices(bits, 0))].last()?;
        let most_factor_bits =
            self.factors.iter().map(|&it| self.ranges.get(self.function, it).bits()).max();
        let shares = |together: u32| {
            let needed = 0..=together.min(most_factor_bits.unwrap_or(0));
            needed.rev().map(move |bits| (widest.min(together - bits), bits))
        };
        let totals = (FEWEST_BITS..=MOST_BITS.min(widest + 1)).rev();
        let together = { totals }.find(|&it| shares(it).all(|(a, b)| suffices(a, b)))?;
        let outcome = shares(together).map(|(a, b)| self.run(a, b)).reduce(Outcome::join)?;
        let (inputs, factors) = (self.inputs.clone(), self.factors.clone());
        Some(Windows { inputs, factors, widest, together, outcome })
    }

    /// Walks back from checked operations to what the pass reads.
    fn find_inputs(&mut self, checked: &[Value], delayed: &[Value]) {
        let (function, flat) = (self.function, self.flat);
        let mut work: Vec<Value> =
            checked.iter().map(|it| self.terms.get(it).map_or(*it, |term| term.0)).collect();
        let (mut seen, mut factors) = (FxHashSet::default(), FxHashSet::default());
        let mut inputs = Vec::new();
        while let Some(value) = work.pop() {
            let is_large = || self.ranges.get(function, value).bits() > FEWEST_BITS;
            if !function.ty(value).is_integer() || !is_large() || !seen.insert(value) {
                continue;
            }
            match *function.op(value) {
                Op::Const(_) => {}
                _ if flat.course(value) <= Course::Linear => inputs.push(value),
                Op::Load { .. } => inputs.push(value),
                Op::Parameter => inputs.extend(delayed.contains(&value).then_some(value)),
                Op::Binary { op: BinaryOp::Shl | BinaryOp::Shr | BinaryOp::Div, a, .. } => {
                    work.push(a)
                }
                Op::Binary { op: BinaryOp::Mul, a, b, .. } => {
                    let fixed =
                        [a, b].into_iter().filter(|&it| flat.course(it) == Course::Invariant);
                    factors.extend(fixed);
                    work.extend([a, b]);
                }
                ref op => op.for_each_operand(|it| work.push(it)),
            }
        }
        (self.factors, self.inputs) = inputs.into_iter().partition(|it| factors.contains(it));
    }

    fn run(&self, input_bits: u32, factor_bits: u32) -> Outcome {
        let (function, mut outcome) = (self.function, Outcome::default());
        for (values, bits) in [(&self.inputs, input_bits), (&self.factors, factor_bits)] {
            for &value in values {
                let (known, window) =
                    (self.ranges.get(function, value), window(function.ty(value), bits));
                outcome.ranges.insert(value, window.within(known));
            }
        }
        for value in self.flat.steps.iter().map(|step| step.value) {
            let is_number = function.values[value].ty.is_some_and(Scalar::is_integer);
            if !is_number || outcome.ranges.contains_key(&value) {
                continue;
            }
            let of = |it| {
                outcome.ranges.get(&it).copied().unwrap_or_else(|| self.ranges.get(function, it))
            };
            let whole = Range::of(function.ty(value));
            let (range, is_settled) = match (self.terms.get(&value), function.op(value)) {
                (Some(&(amount, bits)), _) => (whole, of(amount).magnitude() <= 1 << bits),
                (_, &Op::Binary { op, a, b, overflow: Overflow::Check(_) }) => {
                    let exact = Range::combine(op, of(a), of(b)).expect("it can overflow");
                    (exact.within(whole), whole.contains(exact))
                }
                _ => (ranges::transfer(function, value, of), false),
            };
            outcome.ranges.insert(value, range);
            outcome.settled.extend(is_settled.then_some(value));
        }
        outcome
    }
}
