//! One pass of an innermost loop as a straight line of instructions, for analysis.
//!
//! A branch becomes a predicate on the steps that it leads to, and a merge becomes a `Select`.
//! A way out of the loop becomes an assumption that the pass stays, and no predicate repeats that.
//! The steps are new nodes of the function that no block lists.

use plimsoll_ir::{
    BinaryOp, Block, Builder, Comparison, Edge, Function, Op, Scalar, Terminator, UnaryOp, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Loop, is_total};
use crate::Sites;
use crate::ranges::Ranges;

#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub value: Value,
    /// The instruction that it stands for. A way out of the loop is an `Assume`, with no original,
    /// that the pass does not take it.
    pub original: Option<Value>,
    /// When the step runs. Absent where it always does.
    pub predicate: Option<Value>,
}

impl Step {
    /// Whether the safety of a load can rest on it.
    pub(crate) fn is_bounds_check(&self, function: &Function, sites: &Sites) -> bool {
        match *function.op(self.value) {
            Op::Check { site, .. } => crate::is_bounds_check(&sites[site]),
            Op::Assume { .. } => self.original.is_some(),
            _ => false,
        }
    }
}

/// How a value changes from pass to pass, provided that no operation on the way to it wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Course {
    Invariant,
    /// By the same amount each time.
    Linear,
    /// Never up and then down, nor down and then up.
    Monotone,
    /// A condition that holds in every pass between two in which it holds.
    Convex,
    Unknown,
}

pub(crate) struct Flat {
    pub steps: Vec<Step>,
    /// What each of the header's parameters but the index is in the next pass.
    pub next: Vec<Value>,
    /// For each parameter that counts along with the index: `Add` or `Sub`, and the amount.
    pub counters: FxHashMap<Value, (BinaryOp, Value)>,
    /// Has every value that is defined in the loop.
    courses: FxHashMap<Value, Course>,
    /// The conditions that depend on which pass it is.
    positional: FxHashSet<Value>,
}

/// One way into a block: when it is taken, and its arguments.
type Arrival = (Option<Value>, Vec<Value>);

impl Flat {
    pub(crate) fn new(builder: &mut Builder, the_loop: &Loop, ranges: &mut Ranges) -> Self {
        // A header has no instructions, so it can hold the steps while they are made.
        builder.switch_to(the_loop.header);
        let mut flattener =
            Flattener { builder, the_loop, values: <_>::default(), made: <_>::default() };
        let next = flattener.run();
        let made = flattener.made;
        Self::of_listed(builder, the_loop, &made, next, ranges)
    }

    /// Takes its steps from the loop's header. Those that are not `known` always run.
    pub(crate) fn of_listed(
        builder: &mut Builder,
        the_loop: &Loop,
        known: &FxHashMap<Value, Step>,
        next: Vec<Value>,
        ranges: &mut Ranges,
    ) -> Self {
        let listed = std::mem::take(&mut builder.function_mut().blocks[the_loop.header].body);
        let bare = |value| Step { value, original: None, predicate: None };
        let steps = listed.into_iter().map(|it| known.get(&it).copied().unwrap_or(bare(it)));
        let (counters, courses, positional) = Default::default();
        let mut flat = Self { steps: steps.collect(), next, counters, courses, positional };
        flat.steps.iter().for_each(|step| ranges.record(builder.function(), step.value));
        flat.classify(builder.function(), the_loop);
        flat
    }

    pub(crate) fn course(&self, value: Value) -> Course {
        self.courses.get(&value).copied().unwrap_or(Course::Invariant)
    }

    pub(crate) fn defines(&self, value: Value) -> bool {
        self.courses.contains_key(&value)
    }

    /// The steps that are checks, proved or not, and that a test before the loop can settle.
    pub(crate) fn testable(&self, function: &Function) -> Vec<Step> {
        self.steps.iter().filter(|step| self.is_testable(function, step)).copied().collect()
    }

    /// Whether the step is a check that two evaluations before the loop can settle. One that only
    /// some positions reach, as under `if i > 0`, is likely to fail at the others, and is left out.
    pub(crate) fn is_testable(&self, function: &Function, step: &Step) -> bool {
        let subject = match *function.op(step.value) {
            Op::Check { condition, .. } => condition,
            Op::Assume { condition } if step.original.is_some() => condition,
            ref op if op.site().is_some() => step.value,
            _ => return false,
        };
        self.course(subject) != Course::Unknown
            && function.as_constant(subject) != Some(0)
            && step.predicate.is_none_or(|it| !self.positional.contains(&it))
    }

    fn classify(&mut self, function: &Function, the_loop: &Loop) {
        let values = self.steps.iter().map(|step| step.value);
        let values: Vec<Value> = values.collect();
        self.courses
            .extend(the_loop.parameters.iter().chain(&values).map(|&it| (it, Course::Unknown)));
        self.courses.insert(the_loop.index(), Course::Linear);
        for (&parameter, &next) in the_loop.parameters[1..].iter().zip(&self.next) {
            let (op, amount) = match *function.op(next) {
                Op::Binary { op: op @ (BinaryOp::Add | BinaryOp::Sub), a, b, .. }
                    if a == parameter =>
                {
                    (op, b)
                }
                Op::Binary { op: BinaryOp::Add, a, b, .. } if b == parameter => (BinaryOp::Add, a),
                _ => continue,
            };
            if function.ty(parameter).is_integer() && !self.defines(amount) {
                self.counters.insert(parameter, (op, amount));
                self.courses.insert(parameter, Course::Linear);
            }
        }
        for value in values {
            let course = self.derive(function, value);
            self.courses.insert(value, course);
            let mut positional = false;
            function.op(value).for_each_operand(|it| {
                let moves = matches!(self.course(it), Course::Linear | Course::Monotone);
                positional |= moves || self.positional.contains(&it);
            });
            if positional && !matches!(function.op(value), Op::Load { .. }) {
                self.positional.insert(value);
            }
        }
    }

    fn derive(&self, function: &Function, value: Value) -> Course {
        use Course::*;
        let mut invariant = true;
        function.op(value).for_each_operand(|it| invariant &= self.course(it) == Invariant);
        let is_positive = |it| function.as_constant(it).is_some_and(|it| it as i64 > 0);
        match *function.op(value) {
            _ if !is_total(function, value) => Unknown,
            _ if invariant => Invariant,
            Op::Cast { a, .. }
                if function.ty(a).is_integer() && function.ty(value).is_integer() =>
            {
                self.course(a)
            }
            Op::Binary { op, a, b, .. } => match (op, self.course(a), self.course(b)) {
                (BinaryOp::And, Convex | Invariant, Convex | Invariant) => Convex,
                _ if !function.ty(value).is_integer() => Unknown,
                (BinaryOp::Add | BinaryOp::Sub, Linear, Linear) => Linear,
                (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, course, Invariant)
                | (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, Invariant, course) => course,
                (BinaryOp::Shl, Linear, Invariant) => Linear,
                (BinaryOp::Min | BinaryOp::Max | BinaryOp::Shr, Linear | Monotone, Invariant) => {
                    Monotone
                }
                (BinaryOp::Div, Linear | Monotone, Invariant) if is_positive(b) => Monotone,
                _ => Unknown,
            },
            Op::Compare { comparison, a, b } if comparison != Comparison::Ne => {
                match (self.course(a), self.course(b)) {
                    (Linear, Linear)
                    | (Linear | Monotone, Invariant)
                    | (Invariant, Linear | Monotone) => Convex,
                    _ => Unknown,
                }
            }
            _ => Unknown,
        }
    }
}

struct Flattener<'a> {
    builder: &'a mut Builder,
    the_loop: &'a Loop,
    values: FxHashMap<Value, Value>,
    made: FxHashMap<Value, Step>,
}

impl Flattener<'_> {
    fn value(&self, original: Value) -> Value {
        self.values.get(&original).copied().unwrap_or(original)
    }

    /// Returns the arguments for the next pass.
    fn run(&mut self) -> Vec<Value> {
        let the_loop = self.the_loop;
        let mut arrivals: FxHashMap<Block, Vec<Arrival>> = FxHashMap::default();
        arrivals.insert(the_loop.body.block, vec![(None, the_loop.body.arguments.clone())]);
        let positions = the_loop.blocks.iter().copied().zip(0..).collect();
        let mut predicates = Vec::new();
        for (position, &block) in the_loop.blocks.iter().enumerate() {
            let data = self.builder.function().blocks[block].clone();
            let ways = arrivals.remove(&block).expect("a block of a loop has a way in");
            let predicate = match self.rejoins(position, &positions) {
                Some(fork) => predicates[fork],
                None => self.any(&ways),
            };
            predicates.push(predicate);
            let merged = self.merge(ways);
            self.values.extend(data.parameters.into_iter().zip(merged));
            for original in data.body {
                let mut node = self.builder.function().values[original].clone();
                node.op.map_operands(|it| self.value(it));
                let value = self.builder.emit(node.ty, node.op);
                self.values.insert(original, value);
                self.made.insert(value, Step { value, original: Some(original), predicate });
            }
            let staying = data.terminator.edges().filter(|it| the_loop.holds(it.block)).count();
            for (condition, edge) in self.ways_on(&data.terminator) {
                let condition = condition.filter(|_| staying > 1 || !the_loop.holds(edge.block));
                let both = predicate.into_iter().chain(condition);
                let taken = both.reduce(|a, b| self.builder.binary(BinaryOp::And, a, b));
                if the_loop.holds(edge.block) {
                    let arguments = edge.arguments.iter().map(|&it| self.value(it)).collect();
                    arrivals.entry(edge.block).or_default().push((taken, arguments));
                } else {
                    let taken = taken.expect("a block of a loop has a way that stays in it");
                    let condition = self.builder.unary(UnaryOp::Not, taken);
                    self.builder.emit(None, Op::Assume { condition });
                }
            }
        }
        self.merge(arrivals.remove(&the_loop.header).expect("a loop has a back edge"))
    }

    /// An earlier block that runs exactly when this one does: all paths from it lead here, and
    /// no others.
    fn rejoins(&self, position: usize, positions: &FxHashMap<Block, usize>) -> Option<usize> {
        let blocks = &self.the_loop.blocks;
        let targets = |from: usize| {
            let edges = self.builder.function().blocks[blocks[from]].terminator.edges();
            let edges = edges.filter(|edge| self.the_loop.holds(edge.block));
            edges.map(|edge| positions.get(&edge.block).copied().unwrap_or(usize::MAX))
        };
        let mut fork = position;
        for from in (0..position).rev() {
            if targets(from).any(|to| to == position || (fork < to && to < position)) {
                fork = from;
            }
        }
        let closed = (fork..position).all(|from| targets(from).all(|to| to <= position));
        (fork < position && closed).then_some(fork)
    }

    fn any(&mut self, ways: &[Arrival]) -> Option<Value> {
        let conditions: Option<Vec<Value>> = ways.iter().map(|way| way.0).collect();
        conditions?.into_iter().reduce(|a, b| self.builder.binary(BinaryOp::Or, a, b))
    }

    fn merge(&mut self, mut ways: Vec<Arrival>) -> Vec<Value> {
        let (_, mut merged) = ways.pop().expect("there is a way in");
        for (taken, arguments) in ways {
            let taken = taken.expect("one of several ways has a condition");
            for (merged, argument) in merged.iter_mut().zip(arguments) {
                if *merged != argument {
                    *merged = self.builder.select(taken, argument, *merged);
                }
            }
        }
        merged
    }

    /// Each edge, with the condition under which the terminator takes it.
    fn ways_on<'t>(&mut self, terminator: &'t Terminator) -> Vec<(Option<Value>, &'t Edge)> {
        match terminator {
            Terminator::Branch { condition, then, otherwise } => {
                let condition = self.value(*condition);
                let opposite = self.builder.unary(UnaryOp::Not, condition);
                vec![(Some(condition), then), (Some(opposite), otherwise)]
            }
            Terminator::Switch { value, cases, default } => {
                let (value, mut none) = (self.value(*value), self.builder.int(Scalar::Bool, 1));
                let mut ways = Vec::new();
                for (key, edge) in cases {
                    let key = self.builder.emit(self.builder.ty(value), Op::Const(*key));
                    ways.push((Some(self.builder.compare(Comparison::Eq, value, key)), edge));
                    let differs = self.builder.compare(Comparison::Ne, value, key);
                    none = self.builder.binary(BinaryOp::And, none, differs);
                }
                ways.push((Some(none), default));
                ways
            }
            _ => terminator.edges().map(|edge| (None, edge)).collect(),
        }
    }
}
