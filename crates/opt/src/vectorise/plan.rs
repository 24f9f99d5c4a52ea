//! Chooses a guard for each check of a loop, for blocks of one size.
//!
//! Take the first check that fails in a block. Up to it the wrapping values are the true ones, so
//! its guard sees true operands and fails too. Past it they may be anything, which is harmless
//! everywhere but in an address. So guards are tested in stages, and a load waits for the stage
//! after each bounds check before it, proved or not.

use plimsoll_ir::{BinaryOp, Builder, Comparison, Function, Op, Overflow, Scalar, UnaryOp, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::guards::{self, Guard, Window};
use super::windows::{Outcome, Terms, Windows};
use super::{Obstacle, Subject};
use crate::loops::flat::{Course, Flat, Step};
use crate::ranges::{self, Range};

/// With less for each term, a guard would seldom hold.
const FEWEST_TERM_BITS: u32 = 8;

#[derive(Clone, Copy)]
pub(super) struct Blocks {
    /// The passes that run at once.
    pub lanes: u64,
    /// The most passes in a block. Only a loop that does nothing but reduce has more than `lanes`.
    pub longest: u64,
    pub ending: Ending,
}

/// What becomes of the last passes, where they are too few for the lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    /// The next loop runs them.
    Left,
    /// They run under a mask.
    Partial,
    /// The last block ends where the loop does, and so runs some passes again.
    Overlapping,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Strategy {
    /// Each check gets a guard that fails only where it does, if there is one.
    Exact,
    /// The same, but that the factors of a wide product share its bits.
    Cheap,
    /// The same, after [`Windows`] have settled what they can.
    Windows,
    /// The same, with windows that each block measures.
    Measured,
}

/// A guard on a whole block: the bits that two values need in it are few enough together.
pub(super) struct Balance {
    pub digits: [Value; 2],
    pub together: u32,
    /// The most for the first alone.
    pub widest: u32,
}

pub(super) struct Plan {
    pub blocks: Blocks,
    pub stages: Vec<Vec<Guard>>,
    /// Tested after the last stage.
    pub balance: Option<Balance>,
    /// The first stage in which each step can be computed.
    pub stage_of: FxHashMap<Value, usize>,
    /// The range that a parameter of the header must be in when a block starts.
    pub headroom: Vec<(usize, Range)>,
    /// Whether a guard can fail where no check does.
    pub cautious: bool,
    /// The nodes that the guards add to the steps.
    pub added: FxHashSet<Value>,
    pub cost: f64,
}

impl Plan {
    pub(super) fn new(
        builder: &mut Builder,
        subject: &Subject<'_>,
        blocks: Blocks,
        strategy: Strategy,
    ) -> Result<Self, Obstacle> {
        let (stage_of, headroom, added) = Default::default();
        let stages = vec![Vec::new()];
        let plan = Self {
            blocks,
            stages,
            balance: None,
            stage_of,
            headroom,
            cautious: false,
            added,
            cost: 0.0,
        };

        let header = subject.the_loop.header;
        builder.switch_to(header);
        let (narrowed, terms, given) = Default::default();
        let mut planner =
            Planner { builder, subject, strategy, plan, narrowed, terms, given, loads_from: 0 };
        let finished = planner.run();
        let mut plan = planner.plan;
        plan.added.extend(std::mem::take(&mut builder.function_mut().blocks[header].body));
        finished?;
        plan.cost = subject.unit.cost(builder.function(), subject, &plan)?;
        Ok(plan)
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
    subject: &'a Subject<'a>,
    strategy: Strategy,
    plan: Plan,
    /// Ranges that hold wherever the value is used, given the guards and checks so far.
    narrowed: FxHashMap<Value, Range>,
    terms: Terms,
    /// What windows on the inputs give.
    given: Outcome,
    /// The stage by which every bounds check so far has been tested.
    loads_from: usize,
}

impl Planner<'_> {
    fn range(&self, value: Value) -> Range {
        let plain = || self.subject.ranges.get(self.builder.function(), value);
        let range = self.narrowed.get(&value).copied().unwrap_or_else(plain);
        self.given.ranges.get(&value).map_or(range, |given| given.within(range))
    }

    fn run(&mut self) -> Result<(), Obstacle> {
        let Subject { the_loop, flat, carried, ranges, .. } = self.subject;
        let longest = self.plan.blocks.longest;
        for sum in &carried.sums {
            let ty = self.builder.ty(sum.terms[0].amount);
            let terms = longest * sum.terms.len() as u64;
            let bits = guards::product_bits(ty).saturating_sub(terms.next_power_of_two().ilog2());
            self.terms.extend(sum.terms.iter().map(|term| (term.step.value, (term.amount, bits))));
        }
        let mut windows = None;
        if matches!(self.strategy, Strategy::Windows | Strategy::Measured) {
            let function = self.builder.function();
            let chosen = Windows::choose(
                function,
                (flat, ranges),
                &self.terms,
                &carried.delayed,
                self.strategy == Strategy::Measured,
            );
            let chosen = windows.insert(chosen.ok_or(Obstacle::Unprofitable)?);
            self.given = std::mem::take(&mut chosen.outcome);
        }
        let mut amounts = FxHashMap::default();
        for step in &flat.steps {
            self.place(step);
            match self.terms.get(&step.value) {
                Some(&(amount, bits)) => {
                    _ = amounts.insert(step.value, self.term(step, amount, bits)?)
                }
                None => self.guard(step),
            }
        }
        windows.iter().for_each(|it| self.confine_inputs(it));
        // A delayed copy is read before the stage of its source is known.
        let mut sources = the_loop.parameters[1..].iter().zip(&flat.next);
        let is_late = |source| self.plan.stage_of.get(source).is_some_and(|&it| it > 0);
        if sources.any(|(own, source)| carried.delayed.contains(own) && is_late(source)) {
            return Err(Obstacle::CarriedValue);
        }
        for sum in &carried.sums {
            let mut movement = Range { low: 0, high: 0 };
            for term in &sum.terms {
                let amount = amounts[&term.step.value].join(Range { low: 0, high: 0 });
                movement = Range::combine(term.op, movement, amount).expect("sums have a range");
            }
            let ty = self.builder.ty(sum.terms[0].amount);
            let room = guards::headroom(ty, movement, longest);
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
        let last = self.plan.stage_of.values().copied().max().unwrap_or(0);
        self.plan.stages.resize(self.plan.stages.len().max(last + 1), Vec::new());
        Ok(())
    }

    fn place(&mut self, step: &Step) {
        let function = self.builder.function();
        let op = function.op(step.value);
        let touches_memory = matches!(op, Op::Load { .. } | Op::Store { .. });
        let mut stage = if touches_memory { self.loads_from } else { 0 };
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
        let stage = self.plan.stage_of.get(&step.value).copied().unwrap_or(0);
        self.plan.stages.resize(self.plan.stages.len().max(stage + 1), Vec::new());
        self.plan.stages[stage].push(guard);
    }

    /// A load that a pass does not make gives zero, which is in every window.
    fn confine_inputs(&mut self, windows: &Windows) {
        self.plan.cautious = true;
        if self.strategy == Strategy::Measured {
            let has_abs = |ty: Scalar| self.subject.unit.has_abs(ty.bytes());
            let digits = [windows.inputs[0], windows.factors[0]]
                .map(|it| guards::digits(self.builder, it, has_abs(self.builder.ty(it))));
            self.plan.balance =
                Some(Balance { digits, together: windows.together, widest: windows.widest });
            return;
        }
        let always = |value| Step { value, original: None, predicate: None };
        let spare = windows.factors.first().map(|&factor| {
            let (guard, bits) = guards::spare_bits(
                self.builder,
                &windows.factors,
                windows.together,
                windows.widest,
            );
            self.require(&always(factor), guard);
            bits
        });
        let mut by_type = FxHashMap::default();
        for &input in windows
            .inputs
            .iter()
            .filter(|&&it| !self.subject.is_covered(it, &windows.inputs, self.plan.blocks))
            .collect::<Vec<_>>()
        {
            let (ty, builder) = (self.builder.ty(input), &mut *self.builder);
            let fixed = guards::window(ty, windows.widest.min(windows.together));
            let guard = match spare {
                Some(bits) => by_type
                    .entry(ty)
                    .or_insert_with(|| Window::new(builder, ty, bits))
                    .guard(builder, input),
                None if fixed.contains(self.subject.ranges.get(builder.function(), input)) => {
                    continue;
                }
                None => guards::within(builder, input, fixed),
            };
            self.require(&always(input), guard);
        }
    }

    /// Makes sure of a value's size where the step runs, and returns its range there.
    fn confine(&mut self, step: &Step, value: Value, bits: u32) -> Range {
        let (known, mut window) = (self.range(value), guards::window(self.builder.ty(value), bits));
        if window.contains(known) {
            return known;
        } else if known.low >= 0 {
            window.low = 0;
        }
        let guard = guards::within(self.builder, value, window);
        self.require(step, guard);
        self.plan.cautious = true;
        self.learn(step, value, window)
    }

    /// Notes a range that a guard shows wherever the step runs.
    fn learn(&mut self, step: &Step, value: Value, range: Range) -> Range {
        let range = range.within(self.range(value));
        if step.predicate.is_none() {
            self.narrowed.insert(value, range);
        }
        range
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
            _ if self.subject.flat.is_testable(function, step) => {}
            Op::Check { condition, .. } | Op::Assume { condition } => {
                self.condition(step, condition)
            }
            Op::Binary { op, a, b, overflow: Overflow::Check(_) } => {
                let whole = Range::of(function.ty(a));
                let exact =
                    Range::combine(op, self.range(a), self.range(b)).expect("it can overflow");
                let range = match op {
                    _ if whole.contains(exact) || self.given.settled.contains(&step.value) => whole,
                    BinaryOp::Mul => self.product(step, a, b),
                    _ => {
                        let guard = guards::no_carry(self.builder, op, a, b, step.value);
                        self.require(step, guard);
                        whole
                    }
                };
                self.narrowed.insert(step.value, exact.within(range));
            }
            _ => {}
        }
    }

    fn condition(&mut self, step: &Step, condition: Value) {
        let function = self.builder.function();
        let is_bounds_check = step.is_bounds_check(function, self.subject.sites);
        let interval = interval(function, condition).filter(|it| it.1.low <= it.1.high);
        // Only a range that rests on no other guard may excuse a bounds check.
        let known = |it| {
            if is_bounds_check { self.subject.ranges.get(function, it) } else { self.range(it) }
        };
        let guard = match interval {
            Some((value, range)) if range.contains(known(value)) => return,
            Some((value, range)) => {
                let whole = Range::of(function.ty(value));
                let negates = |it: &Step| match *function.op(it.value) {
                    Op::Unary { op: op @ (UnaryOp::Neg | UnaryOp::Abs), a } if a == value => {
                        Some(op)
                    }
                    _ => None,
                };
                let negation = self.subject.flat.steps.iter().find_map(negates);
                self.learn(step, value, range);
                match negation
                    .filter(|_| whole.low < 0 && range == Range { low: whole.low + 1, ..whole })
                {
                    Some(op) => guards::negatable(self.builder, op, value),
                    None => guards::between(self.builder, value, range),
                }
            }
            None => self
                .cheaper_guard(condition)
                .unwrap_or_else(|| guards::holds(self.builder, condition)),
        };
        self.require(step, guard);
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
                (a == same && ty.is_float() && is_symmetric && self.strategy != Strategy::Exact)
                    .then_some(())?;
                guards::nearer_zero(self.builder, a, ceiling)
            }
            Op::Compare { comparison: comparison @ (Comparison::Lt | Comparison::Le), a, b } => {
                let Op::Cast { a: index, .. } = *function.op(a) else { return None };
                let is_narrow = function.ty(index).is_integer() && function.ty(index).bytes() < 8;
                let is_length = function.ty(b) == Scalar::U64
                    && self.subject.flat.course(b) == Course::Invariant;
                (is_narrow && is_length).then_some(())?;
                guards::below(self.builder, comparison, index, b)
            }
            _ => return None,
        };
        self.plan.cautious = true;
        Some(guard)
    }

    /// Returns a range that holds the product where the guards do.
    fn product(&mut self, step: &Step, a: Value, b: Value) -> Range {
        let (function, ty) = (self.builder.function(), self.builder.ty(a));
        let (a, b) = if function.as_constant(b).is_some() { (b, a) } else { (a, b) };
        let constant = function.as_constant(a).map(|bits| ty.number(bits));
        // A sum hands its limit on to a product, which saves a guard.
        let allowed = self.terms.values().filter(|it| it.0 == step.value).map(|it| it.1).min();
        let shared = allowed.filter(|&bits| bits >= 2 * FEWEST_TERM_BITS);
        if ty.bits() <= 16
            || (self.strategy == Strategy::Exact && (ty.bits() == 32 || constant.is_some()))
        {
            let guard = match constant {
                Some(factor) => guards::between(self.builder, b, guards::multiplicands(ty, factor)),
                None => guards::product_fits(self.builder, a, b),
            };
            self.require(step, guard);
            return Range::of(ty);
        }
        let bits = shared.unwrap_or(guards::product_bits(ty));
        let is_wide_invariant = |it| {
            self.subject.flat.course(it) == Course::Invariant && self.range(it).bits() > bits / 4
        };
        if constant.is_none()
            && let Some((value, factor)) =
                [(a, b), (b, a)].into_iter().find(|it| is_wide_invariant(it.1))
        {
            let (suffice, spare) = guards::spare_bits(self.builder, &[factor], bits, bits);
            let inside = Window::new(self.builder, ty, spare).guard(self.builder, value);
            self.require(step, suffice);
            self.require(step, inside);
            self.plan.cautious = true;
            return Range { low: -(1 << bits), high: 1 << bits }.meet(Range::of(ty));
        }
        // A constant cannot give way, so it takes what it needs.
        let (first, second) =
            guards::factor_bits(self.range(a), self.range(b), bits, constant.is_some());
        let (a, b) = (self.confine(step, a, first), self.confine(step, b, second));
        Range::combine(BinaryOp::Mul, a, b).expect("products have a range").within(Range::of(ty))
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
