//! The longest path through a function, in instructions, cycles and calls to outside functions.
//!
//! A function is costed for the ranges that its caller gives its inputs. A loop costs its longest
//! pass for each repeat, and then the longest way out. Where a pass depends on how many came
//! before, runs of passes are costed apart, so a triangle is not charged as its box.

mod cost;
mod instance;
mod passes;
mod path;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

pub use self::cost::Cost;
use self::instance::Reaches;
use self::path::Charge;
use crate::flow::{Block, Exit, Item, LoopId, NodeId};
use crate::image::Image;
use crate::ir::{Control, Cycles};
use crate::program::{Callee, Failure, Signature};
use crate::solve::{Budget, Solver};
use crate::stated::Stated;
use crate::value::{Limits, Range};
use crate::walk::{Call, Function, Location, Visit};
use crate::{Reason, Request};

/// How many distinct ranges of its inputs a function is costed for, before they are rounded.
const EXACT_CONTEXTS: usize = 256;
/// Beyond this many, its inputs are taken to be anything.
const ROUNDED_CONTEXTS: usize = 1024;
/// Into how many runs of passes a nest of loops may be cut, all its levels multiplied.
const RUNS_PER_NEST: u128 = 512;
/// Work after which loops are no longer cut into runs, and more for each byte of code.
const FINE_STEPS: u64 = 100_000;
const FINE_STEPS_PER_BYTE: u64 = 10;
/// The analysis gives up at this multiple of that work.
const PATIENCE: u64 = 100;

/// In haste, all entries together get this much of the solver's work, and more for each byte of code.
const HASTY_WORK: u64 = 4_000_000;
const HASTY_WORK_PER_BYTE: u64 = 4;
/// Costing a block takes about as long as this much of that work.
const WORK_PER_BLOCK: u64 = 2;
/// In haste, a callee with a bound is costed again for its arguments only if it is as short as
/// `memcpy`, and that bound is from the width of a counter.
const FEW_BLOCKS: usize = 32;
const FEW_INSTRUCTIONS: u128 = 1 << 28;

/// The bound on a function, with all that it calls.
#[derive(Default)]
pub struct Timing {
    /// Absent if no path is possible with those inputs.
    pub cost: Option<Cost>,
    /// If there are any, the cost means nothing.
    pub failures: BTreeSet<Failure>,
    /// An instruction whose cycles are not known. With one, the cost's cycles mean nothing.
    pub untimed: Option<u64>,
    /// The most passes of each loop that was met, by the address of its header.
    pub loops: BTreeMap<u64, u64>,
}

impl Timing {
    pub fn failing(reason: Reason, address: u64) -> Rc<Timing> {
        Rc::new(Timing { failures: [Failure { reason, address }].into(), ..Timing::default() })
    }
}

pub struct Timer<'a> {
    /// A fact about a loop that is seen to make more passes, and their number.
    pub contradicted: Option<(String, i128)>,
    stated: &'a Stated,
    /// By the address of a call, the targets that the call graph adds to its own.
    late: BTreeMap<u64, Vec<Callee>>,
    /// Those calls that are being costed. Between them, all callers' targets may form a cycle.
    late_calls: Vec<u64>,
    image: &'a Image,
    request: &'a Request,
    known: BTreeMap<(Signature, Reaches), BTreeMap<Limits, Rc<Timing>>>,
    budget: Budget,
    fine_steps: u64,
}

/// The costing of one function for one caller.
struct Pricing<'a, 'timer> {
    timer: &'a mut Timer<'timer>,
    function: &'a Function,
    /// On the inputs, and on the count of each loop around the point at hand.
    limits: Limits,
    /// The same, as if no loop were cut into runs.
    uncut: Limits,
    /// The most repeats of each loop under those.
    repeats: BTreeMap<LoopId, i128>,
    reaches: Reaches,
    timing: Timing,
}

/// The longest paths through some items, by the node outside them that they lead to. Those that
/// end the run are under `None`.
type Ways = BTreeMap<Option<NodeId>, Option<Cost>>;

impl<'a> Timer<'a> {
    pub fn new(
        image: &'a Image,
        request: &'a Request,
        stated: &'a Stated,
        late: BTreeMap<u64, Vec<Callee>>,
    ) -> Self {
        let fine_steps = FINE_STEPS + FINE_STEPS_PER_BYTE * image.code_bytes;
        let (contradicted, late_calls, known) = Default::default();
        Timer {
            contradicted,
            stated,
            late,
            late_calls,
            image,
            request,
            known,
            budget: Budget::default(),
            fine_steps,
        }
    }

    /// Each entry gets the whole budget of work. `instance` says where it finds one, and its size.
    pub fn of_entry(&mut self, entry: &Callee, instance: Option<(Location, u64)>) -> Rc<Timing> {
        self.budget.steps = 0;
        match *entry {
            Callee::Outside(address) => self.of_outside(address),
            Callee::Inside(signature, ref function) => self.of(
                signature,
                function,
                Limits::new(),
                instance::reaches_of_entry(function, instance),
            ),
        }
    }

    /// The targets that the call graph adds to those that a call's own function shows.
    pub fn late_callees(&self, call: &Call) -> &[Callee] {
        let late = self.late.get(&call.address);
        late.filter(|_| call.is_open || !call.unsummarised.is_empty()).map_or(&[], Vec::as_slice)
    }

    /// A function's bound for any arguments, if that will do.
    fn in_brief(&mut self, signature: Signature, function: &Function) -> Option<Rc<Timing>> {
        let timing = self
            .is_brief()
            .then(|| self.of(signature, function, Limits::new(), Reaches::default()))?;
        let is_small = timing.cost.as_ref().is_none_or(|cost| cost.instructions < FEW_INSTRUCTIONS);
        let has_few_blocks = function.blocks.len() <= FEW_BLOCKS && function.calls().count() <= 1;
        let is_own = |failure: &Failure| {
            function.blocks.iter().any(|it| it.start.address == failure.address)
        };
        let may_gain = if timing.failures.is_empty() {
            !is_small && has_few_blocks
        } else {
            has_few_blocks || timing.failures.iter().any(is_own)
        };
        (!may_gain).then_some(timing)
    }

    fn of_outside(&self, address: u64) -> Rc<Timing> {
        let given = self.request.cost_of(&self.image.name(address));
        let (instructions, cycles) =
            (given.instructions.unwrap_or(0).into(), given.cycles.unwrap_or(0).into());
        let cost = Cost::of(vec![Charge { address, instructions, cycles }], self.request.profile);
        Rc::new(Timing {
            cost: Some(Cost { calls: [(address, 1)].into(), ..cost }),
            ..Timing::default()
        })
    }

    fn of(
        &mut self,
        signature: Signature,
        function: &Function,
        mut limits: Limits,
        reaches: Reaches,
    ) -> Rc<Timing> {
        let known = self.known.entry((signature, reaches.clone())).or_default();
        if known.len() >= EXACT_CONTEXTS && !known.contains_key(&limits) {
            limits.values_mut().for_each(|range| *range = rounded(*range));
        }
        if known.len() >= ROUNDED_CONTEXTS && !known.contains_key(&limits) {
            limits.clear();
        }
        if let Some(timing) = known.get(&limits) {
            return timing.clone();
        }
        let mut pricing = Pricing {
            timer: self,
            function,
            uncut: limits.clone(),
            limits,
            reaches,
            repeats: BTreeMap::new(),
            timing: Timing::default(),
        };
        let mut ways = pricing.longest(&function.nest.top, None, RUNS_PER_NEST);
        let Pricing { limits, reaches, mut timing, .. } = pricing;
        timing.cost = ways.remove(&None).flatten();
        // Most functions are costed once, and the solver has added to their terms.
        if limits.is_empty() {
            function.terms.borrow_mut().shrink();
        }
        if self.is_exhausted() {
            timing.failures =
                [Failure { reason: Reason::TooComplex, address: signature.address }].into();
            return Rc::new(timing);
        }
        let known = self.known.entry((signature, reaches)).or_default();
        known.entry(limits).or_insert(Rc::new(timing)).clone()
    }

    fn is_exhausted(&self) -> bool {
        let most_work = HASTY_WORK + HASTY_WORK_PER_BYTE * self.image.code_bytes;
        self.budget.steps > self.fine_steps * PATIENCE
            || (self.request.hasty && self.budget.work > most_work)
    }

    /// Whether so much work has been done, in haste, that tight bounds are no longer sought.
    fn is_brief(&mut self) -> bool {
        self.request.hasty && self.budget.hasten()
    }
}

/// Widens a range that is not negative to powers of two.
fn rounded(range: Range) -> Range {
    let below = |value: i128| value.checked_ilog2().map_or(0, |log| 1 << log);
    Range::new(below(range.low), (2 * below(range.high) - 1).max(0))
}

impl Pricing<'_, '_> {
    fn solve<T>(&mut self, ask: impl FnOnce(&mut Solver<'_>, &Limits) -> T) -> T {
        let terms = &mut *self.function.terms.borrow_mut();
        ask(
            &mut Solver { terms, facts: &self.function.facts, budget: &mut self.timer.budget },
            &self.limits,
        )
    }

    /// The longest paths from the first of some items, which are the body of a loop or of the function.
    fn longest(&mut self, items: &[Item], within: Option<LoopId>, runs: u128) -> Ways {
        let nest = &self.function.nest;
        let first = within.map_or(nest.start, |id| nest.loops[id].header);
        let mut ways = Ways::from([(Some(first), Some(Cost::default()))]);
        for &item in items {
            let Some(before) = ways.remove(&Some(nest.first_node(item))).flatten() else {
                continue;
            };
            if self.timer.is_exhausted()
                || (self.timer.is_brief() && !self.timing.failures.is_empty())
            {
                break;
            }
            let onward = match item {
                Item::Node(node) => self.through_node(node),
                Item::Loop(id) => self
                    .through_loop(id, runs)
                    .into_iter()
                    .filter_map(|(to, cost)| Some((to, cost?)))
                    .collect(),
            };
            for (to, cost) in onward {
                Cost::cover(ways.entry(to).or_default(), cost.then(&before, 1));
            }
        }
        ways
    }

    fn through_node(&mut self, id: NodeId) -> Vec<(Option<NodeId>, Cost)> {
        let function = self.function;
        let (node, Some(visit)) = (&function.nest.nodes[id], &function.visits[id]) else {
            return Vec::new();
        };
        self.timer.budget.steps += 1;
        self.timer.budget.work += WORK_PER_BLOCK;
        let block = node.block.map(|block| &function.blocks[block]);
        let (mut cost, taken) = block.map_or_else(Default::default, |it| self.block(it, visit));
        if let Some(call) = &visit.call {
            let site =
                if self.timer.request.profile { function.call_site(id) } else { call.address };
            let Some(callee) = self.call(call, site) else { return Vec::new() };
            cost = cost.then(&callee, 1);
        }
        let truth = visit.condition.map_or(Range::BOOLEAN, |condition| {
            let terms = function.terms.borrow();
            terms[condition].range(|atom| terms.limited_range(atom, &self.limits))
        });
        let is_possible = |index: usize| if index == 0 { truth.high >= 1 } else { truth.low <= 0 };
        let successors =
            node.successors.iter().enumerate().filter(|(index, _)| is_possible(*index));
        let mut onward: Vec<_> = successors
            .map(|(index, &to)| (Some(to), cost.clone().then(&taken, (index == 0).into())))
            .collect();
        // A callee may stop the run, and an indirect jump may be a return.
        if onward.is_empty()
            || block.is_some_and(|block| matches!(block.exit, Exit::Call(_) | Exit::Indirect(_)))
        {
            onward.push((None, cost));
        }
        onward
    }

    /// What a block costs, and what more if it ends in a branch that is taken.
    fn block(&mut self, block: &Block, visit: &Visit) -> (Cost, Cost) {
        let (profile, mut charges) = (self.timer.request.profile, self.waits(visit));
        let mut taken = Vec::new();
        for instruction in &block.instructions {
            let address = instruction.at.address;
            let cycles = instruction.cycles.unwrap_or_else(|| {
                self.timing.untimed.get_or_insert(address);
                Cycles { onward: 0, away: 0 }
            });
            let goes_on = matches!(instruction.control, Control::Next | Control::Branch(..));
            charges.push(Charge {
                address,
                instructions: (instruction.at.part == 0).into(),
                cycles: if goes_on { cycles.onward } else { cycles.away }.into(),
            });
            if let Control::Branch(..) = instruction.control {
                let cycles = cycles.away.saturating_sub(cycles.onward).into();
                taken = vec![Charge { address, instructions: 0, cycles }];
            }
        }
        (Cost::of(charges, profile), Cost::of(taken, profile))
    }

    /// Gives `None` if the call cannot happen.
    fn call(&mut self, call: &Call, site: u64) -> Option<Cost> {
        let mut longest = None;
        for ((callee, arguments), pointers) in
            call.callees.iter().zip(&call.arguments).zip(&call.pointers)
        {
            let timing = match callee {
                &Callee::Outside(address) => self.timer.of_outside(address),
                Callee::Inside(signature, function)
                    if let Some(timing) = self.timer.in_brief(*signature, function) =>
                {
                    timing
                }
                Callee::Inside(signature, function) => {
                    let mut limits = Limits::new();
                    for &(input, val) in arguments {
                        let value = self.function.terms.borrow()[val].clone();
                        let range = self
                            .solve(|solver, limits| solver.range(&value, &[call.known], limits))?;
                        let anything = function.terms.borrow().atom_range(input);
                        // A pointer's range says little and would only multiply the contexts.
                        if range.meet(anything).width() <= anything.width() / 4 {
                            limits.insert(input, range.meet(anything));
                        }
                    }
                    let reaches = self.reaches_of_callee(pointers, call.known);
                    self.timer.of(*signature, function, limits, reaches)
                }
            };
            self.cover_callee(&mut longest, &timing, site, callee.address());
        }
        for callee in self.timer.late_callees(call).to_owned() {
            let is_cycle = self.timer.late_calls.contains(&call.address);
            self.timer.late_calls.push(call.address);
            let timing = match &callee {
                _ if is_cycle => Timing::failing(Reason::RecursiveTime, call.address),
                &Callee::Outside(address) => self.timer.of_outside(address),
                Callee::Inside(signature, function) => {
                    self.timer.of(*signature, function, Limits::new(), Reaches::default())
                }
            };
            self.timer.late_calls.pop();
            self.cover_callee(&mut longest, &timing, site, callee.address());
        }
        longest
    }

    fn cover_callee(
        &mut self,
        longest: &mut Option<Cost>,
        timing: &Timing,
        site: u64,
        callee: u64,
    ) {
        self.timing.failures.extend(&timing.failures);
        self.timing.untimed = self.timing.untimed.or(timing.untimed);
        if !self.timer.request.hasty {
            timing.loops.iter().for_each(|(&header, &passes)| self.note_loop(header, passes));
        }
        timing
            .cost
            .iter()
            .for_each(|cost| Cost::cover(longest, cost.clone().called_from(site, callee)));
    }

    fn note_loop(&mut self, header: u64, passes: u64) {
        let most = self.timing.loops.entry(header).or_default();
        *most = passes.max(*most);
    }
}
