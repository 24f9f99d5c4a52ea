//! Chooses a guard for each check of a loop, and the size of its blocks.
//!
//! Take the first check that fails in a block. Up to it the wrapping values are the true ones, so
//! its guard sees true operands and fails too. Past it they may be anything, which is harmless
//! everywhere but in an address. So guards are tested in stages, and a load waits for the stage
//! after each bounds check before it, proved or not.

use plimsoll_ir::{BinaryOp, Builder, Comparison, Function, Op, Overflow, Scalar, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::carried::{self, Carried};
use super::cost::{self, VectorUnit};
use super::guards::{self, Guard};
use super::{Obstacle, memory};
use crate::Sites;
use crate::loops::Loop;
use crate::loops::flat::{Course, Flat, Step};
use crate::ranges::{self, Range, Ranges};

/// With less for each term, a guard would seldom hold.
const FEWEST_TERM_BITS: u32 = 8;

pub(super) struct Plan {
    /// The most passes in a block.
    pub block: u64,
    /// Every block is full, and short enough to stay in registers between its guard and its
    /// stores. Otherwise the loop only reduces, and the last stage also gives its results.
    pub lockstep: bool,
    /// Running a pass twice changes nothing, so blocks may overlap. Only in lock step.
    pub repeatable: bool,
    /// What the test before the loop must cover.
    pub pretested: Vec<Value>,
    pub stages: Vec<Vec<Guard>>,
    /// The first stage in which each step can be computed.
    pub stage_of: FxHashMap<Value, usize>,
    /// The range that a parameter of the header must be in when a block starts.
    pub headroom: Vec<(usize, Range)>,
    /// Whether a guard can fail where no check does.
    pub cautious: bool,
    /// The nodes that the guards add to the steps.
    pub added: FxHashSet<Value>,
}

impl Plan {
    pub(super) fn new(
        builder: &mut Builder,
        the_loop: &Loop,
        flat: &Flat,
        ranges: &Ranges,
        (unit, sites): (VectorUnit, &Sites),
    ) -> Result<Self, Obstacle> {
        let function = builder.function();
        let is_check = |step: &Step| function.op(step.value).site().is_some();
        if flat.steps.iter().any(|step| is_check(step) && flat.is_testable(function, step)) {
            return Err(Obstacle::Fallback);
        }
        let carried = carried::sort(function, the_loop, flat)?;
        let accesses = memory::accesses(function, the_loop, flat);
        let pretested = memory::separate(function, flat, &accesses)?;
        let lockstep = accesses.iter().any(|it| it.is_store) || the_loop.has_side_exit(function);
        let repeatable = lockstep
            && flat.next.is_empty()
            && memory::are_apart(function, &accesses)
            && !the_loop.has_side_exit(function);
        let block = match lockstep {
            true => unit.lockstep_block(function, flat, the_loop.max_passes),
            false => cost::reduction_block(function, the_loop, &carried.sums),
        };
        let (stages, headroom, added) = (vec![Vec::new()], Vec::new(), FxHashSet::default());
        let stage_of = FxHashMap::default();
        let plan = Self {
            block,
            lockstep,
            repeatable,
            pretested,
            stages,
            stage_of,
            headroom,
            cautious: false,
            added,
        };

        builder.switch_to(the_loop.header);
        let (narrowed, term_bits) = Default::default();
        let mut planner =
            Planner { builder, flat, ranges, sites, plan, narrowed, term_bits, loads_from: 0 };
        let finished = planner.run(&carried);
        let mut plan = planner.plan;
        plan.added.extend(std::mem::take(&mut builder.function_mut().blocks[the_loop.header].body));
        finished?;
        let pays = unit.pays(builder.function(), flat, &accesses, &plan, carried.reductions);
        pays.then_some(plan).ok_or(Obstacle::Unprofitable)
    }

    /// Whether a step, or a node of a guard, can change from pass to pass.
    pub(super) fn varies(&self, function: &Function, flat: &Flat, value: Value) -> bool {
        let mut varies = flat.course(value) != Course::Invariant;
        if self.added.contains(&value) {
            function.op(value).for_each_operand(|it| varies |= self.varies(function, flat, it));
        }
        varies
    }
}

struct Planner<'a> {
    builder: &'a mut Builder,
    flat: &'a Flat,
    ranges: &'a Ranges,
    sites: &'a Sites,
    plan: Plan,
    /// Ranges that hold wherever the value is used, given the guards and checks so far.
    narrowed: FxHashMap<Value, Range>,
    /// The bits that a sum allows each of its terms.
    term_bits: FxHashMap<Value, u32>,
    /// The stage by which every bounds check so far has been tested.
    loads_from: usize,
}

impl Planner<'_> {
    fn range(&self, value: Value) -> Range {
        let plain = || self.ranges.get(self.builder.function(), value);
        self.narrowed.get(&value).copied().unwrap_or_else(plain)
    }

    fn run(&mut self, carried: &Carried) -> Result<(), Obstacle> {
        let sums = &carried.sums;
        let mut additions = FxHashMap::default();
        for sum in sums {
            let ty = self.builder.ty(sum.terms[0].amount);
            let terms = self.plan.block * sum.terms.len() as u64;
            let bits = guards::product_bits(ty).saturating_sub(terms.next_power_of_two().ilog2());
            self.term_bits.extend(sum.terms.iter().map(|term| (term.amount, bits)));
            additions.extend(sum.terms.iter().map(|term| (term.step.value, (term.amount, bits))));
        }
        let mut amounts = FxHashMap::default();
        for step in &self.flat.steps {
            self.place(step);
            match additions.get(&step.value) {
                Some(&(amount, bits)) => {
                    _ = amounts.insert(step.value, self.term(step, amount, bits)?)
                }
                None => self.guard(step),
            }
        }
        // A delayed copy is read before the stage of its source is known.
        let stage_of = &self.plan.stage_of;
        if carried.delayed.iter().any(|source| stage_of.get(source).is_some_and(|&it| it > 0)) {
            return Err(Obstacle::CarriedValue);
        }
        for sum in sums {
            let mut movement = Range { low: 0, high: 0 };
            for term in &sum.terms {
                let amount = amounts[&term.step.value].join(Range { low: 0, high: 0 });
                movement = Range::combine(term.op, movement, amount).expect("sums have a range");
            }
            let ty = self.builder.ty(sum.terms[0].amount);
            let room = guards::headroom(ty, movement, self.plan.block);
            if room.low > room.high {
                return Err(Obstacle::NarrowSum);
            }
            self.plan.headroom.push((sum.position, room));
            self.plan.cautious = true;
        }
        if self.plan.stages.iter().all(Vec::is_empty) {
            // The ranges have settled every check, but a block always has a way to fail.
            let always = self.builder.bool(true);
            self.plan.stages[0].push(guards::holds(self.builder, always));
        }
        let last = self.plan.stage_of.values().copied().max().filter(|_| !self.plan.lockstep);
        self.plan.stages.resize(self.plan.stages.len().max(last.unwrap_or(0) + 1), Vec::new());
        Ok(())
    }

    fn place(&mut self, step: &Step) {
        let function = self.builder.function();
        let op = function.op(step.value);
        let mut stage = if matches!(op, Op::Load { .. }) { self.loads_from } else { 0 };
        let mut after =
            |it: Value| stage = stage.max(self.plan.stage_of.get(&it).copied().unwrap_or(0));
        op.for_each_operand(&mut after);
        step.predicate.into_iter().for_each(after);
        self.plan.stage_of.insert(step.value, stage);
        if function.values[step.value].ty.is_some_and(Scalar::is_integer) {
            let range = ranges::transfer(function, step.value, |it| self.range(it));
            self.narrowed.insert(step.value, range);
        }
    }

    /// Adds a guard that need hold only where the step runs.
    fn require(&mut self, step: &Step, mut guard: Guard) {
        if let Some(predicate) = step.predicate {
            let zero = self.builder.int(self.builder.ty(guard.bits), 0);
            guard.bits = self.builder.select(predicate, guard.bits, zero);
        }
        let stage = self.plan.stage_of[&step.value];
        self.plan.stages.resize(self.plan.stages.len().max(stage + 1), Vec::new());
        self.plan.stages[stage].push(guard);
    }

    /// Makes sure of a value's size where the step runs, and returns its range there.
    fn confine(&mut self, step: &Step, value: Value, bits: u32) -> Range {
        let (known, window) = (self.range(value), guards::window(self.builder.ty(value), bits));
        if window.contains(known) {
            return known;
        }
        let guard = guards::within(self.builder, value, window);
        self.require(step, guard);
        self.plan.cautious = true;
        if step.predicate.is_none() {
            self.narrowed.insert(value, known.meet(window));
        }
        known.meet(window)
    }

    fn term(&mut self, step: &Step, amount: Value, bits: u32) -> Result<Range, Obstacle> {
        match self.range(amount) {
            range if range.magnitude() <= 1 << bits => Ok(range),
            _ if bits < FEWEST_TERM_BITS => Err(Obstacle::NarrowSum),
            _ => Ok(self.confine(step, amount, bits)),
        }
    }

    fn guard(&mut self, step: &Step) {
        let function = self.builder.function();
        match *function.op(step.value) {
            Op::Assume { .. } if self.flat.is_testable(function, step) => {
                self.plan.pretested.push(step.value)
            }
            Op::Check { condition, .. } | Op::Assume { condition } => {
                self.condition(step, condition)
            }
            Op::Binary { op, a, b, overflow: Overflow::Check(_) } => {
                let whole = Range::of(function.ty(a));
                let exact =
                    Range::combine(op, self.range(a), self.range(b)).expect("it can overflow");
                let range = match op {
                    _ if whole.contains(exact) => exact,
                    BinaryOp::Mul => self.product(step, a, b),
                    _ => {
                        let guard = guards::no_carry(self.builder, op, a, b, step.value);
                        self.require(step, guard);
                        exact.meet(whole)
                    }
                };
                self.narrowed.insert(step.value, range);
            }
            _ => {}
        }
    }

    fn condition(&mut self, step: &Step, condition: Value) {
        let function = self.builder.function();
        // Only a range that rests on no other guard may excuse a bounds check.
        let guard = match interval(function, condition) {
            Some((value, range)) if range.contains(self.ranges.get(function, value)) => return,
            Some((value, range))
                if u128::try_from(range.high - range.low + 1).is_ok_and(u128::is_power_of_two) =>
            {
                guards::within(self.builder, value, range)
            }
            _ => self
                .cheaper_guard(condition)
                .unwrap_or_else(|| guards::holds(self.builder, condition)),
        };
        self.require(step, guard);
        let is_bounds_check = match self.builder.function().op(step.value).site() {
            Some(site) => crate::is_bounds_check(&self.sites[site]),
            None => step.original.is_some(),
        };
        if is_bounds_check {
            self.loads_from = self.loads_from.max(self.plan.stage_of[&step.value] + 1);
        }
    }

    /// For a conversion from a float, and for a narrow index against a length that does not change.
    fn cheaper_guard(&mut self, condition: Value) -> Option<Guard> {
        let function = self.builder.function();
        let guard = match *function.op(condition) {
            Op::Binary { op: BinaryOp::And, a: lower, b: upper, .. } => {
                let (
                    &Op::Compare { comparison: Comparison::Gt | Comparison::Ge, a, b: floor },
                    &Op::Compare { comparison: Comparison::Lt, a: same, b: ceiling },
                ) = (function.op(lower), function.op(upper))
                else {
                    return None;
                };
                let (ty, floor, ceiling) =
                    (function.ty(a), function.as_constant(floor)?, function.as_constant(ceiling)?);
                let is_symmetric = ty.float(ceiling) > 0.0 && ty.float(floor) <= -ty.float(ceiling);
                (a == same && ty.is_float() && is_symmetric).then_some(())?;
                guards::nearer_zero(self.builder, a, ceiling)
            }
            Op::Compare { comparison: comparison @ (Comparison::Lt | Comparison::Le), a, b } => {
                let Op::Cast { a: index, .. } = *function.op(a) else { return None };
                let is_narrow = function.ty(index).is_integer() && function.ty(index).bytes() < 8;
                let is_length =
                    function.ty(b) == Scalar::U64 && self.flat.course(b) == Course::Invariant;
                (is_narrow && is_length).then_some(())?;
                guards::below(self.builder, comparison, index, b)
            }
            _ => return None,
        };
        self.plan.cautious = true;
        Some(guard)
    }

    fn product(&mut self, step: &Step, a: Value, b: Value) -> Range {
        let ty = self.builder.ty(a);
        let allowed = self.term_bits.get(&step.value).copied().unwrap_or(0);
        let shared = guards::SHARED_BITS.into_iter().rfind(|&bits| bits <= allowed);
        if ty.bits() <= 16 {
            let guard = guards::widened(self.builder, a, b);
            self.require(step, guard);
            return Range::of(ty);
        }
        let bits = shared.unwrap_or(guards::product_bits(ty));
        let is_wide_invariant = |it| {
            self.flat.course(it) == Course::Invariant
                && self.range(it).magnitude() > 1 << (bits / 4)
                && self.builder.function().as_constant(it).is_none()
        };
        if let Some((value, factor)) =
            [(a, b), (b, a)].into_iter().find(|it| is_wide_invariant(it.1))
        {
            let guard = guards::scaled(self.builder, value, factor, bits);
            self.require(step, guard);
            self.plan.cautious = true;
            return Range { low: -(1 << bits), high: 1 << bits }.meet(Range::of(ty));
        }
        // A constant cannot give way, so it takes what it needs.
        let is_constant = |it| self.builder.function().as_constant(it).is_some();
        let (a, b) = if is_constant(b) { (b, a) } else { (a, b) };
        let (first, second) =
            guards::factor_bits(self.range(a), self.range(b), bits, is_constant(a));
        let (a, b) = (self.confine(step, a, first), self.confine(step, b, second));
        Range::combine(BinaryOp::Mul, a, b).expect("products have a range")
    }
}

/// A value and the numbers of its type for which the condition holds.
fn interval(function: &Function, condition: Value) -> Option<(Value, Range)> {
    match *function.op(condition) {
        Op::Binary { op: BinaryOp::And, a, b, .. } => {
            let (a, b) = (interval(function, a)?, interval(function, b)?);
            (a.0 == b.0).then(|| (a.0, a.1.meet(b.1)))
        }
        Op::Compare { comparison, mut a, b } if function.ty(a).is_integer() => {
            let (whole, limit) =
                (Range::of(function.ty(a)), function.ty(a).number(function.as_constant(b)?));
            let range = match comparison {
                Comparison::Lt => Range { high: limit - 1, ..whole },
                Comparison::Le => Range { high: limit, ..whole },
                Comparison::Gt => Range { low: limit + 1, ..whole },
                Comparison::Ge => Range { low: limit, ..whole },
                Comparison::Eq | Comparison::Ne => return None,
            };
            // A negative number that is widened to `u64` lands above any such range.
            if let Op::Cast { a: source, .. } = *function.op(a)
                && function.ty(a) == Scalar::U64
                && function.ty(source).is_integer()
                && range.high <= i64::MAX.into()
            {
                a = source;
            }
            Some((a, range.meet(Range::of(function.ty(a)))))
        }
        _ => None,
    }
}
