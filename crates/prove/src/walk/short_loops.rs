//! Ranges that depend on the pass, for a short loop that its invariants leave in doubt.
//!
//! The range on each pass is found from that on the one before, as far as the loop's proved bound.
//! This is induction on the number of the pass, and covers every pass that can happen.

use plimsoll_ir::{Block, FuncId, Value};
use rustc_hash::FxHashSet;

use super::blocks::Frame;
use super::carried::{Carried, Variable};
use super::loops::{Counter, Undo};
use super::{Event, Walker};
use crate::domain::Range;
use crate::state::{Abstract, Arrival, Live, Term};

/// The most steps that the passes over one loop may be expected to take.
const MOST_STEPS: u64 = 20_000;

type Obligations = FxHashSet<(FuncId, Value)>;

/// A loop whose header is the current context.
pub(super) struct ShortLoop<'l> {
    pub header: Block,
    pub counter: Counter,
    pub carried: &'l mut Carried,
    pub values: &'l [Abstract],
}

fn has_run_away(variable: &Variable, range: Range) -> bool {
    let is_followed = variable.symbol.is_some() && !variable.ty.is_float() && !variable.is_ghost();
    is_followed && range.count() > Range::of(variable.ty).count() / 16
}

impl Walker<'_, '_> {
    /// `cost` is the steps that one pass takes.
    pub(super) fn is_short(&self, counter: Counter, cost: u64) -> bool {
        counter.most <= self.state.limits.followed_passes.into()
            && cost * counter.most as u64 <= MOST_STEPS
            && !self.state.is_exhausted()
    }

    /// The positions of the numbers that start small and have no useful range on the back edge,
    /// which is the current context.
    pub(super) fn runaways(&self, carried: &Carried) -> Vec<usize> {
        let grows = |it: &Variable| {
            has_run_away(it, self.state.range(it.next)) && !has_run_away(it, it.initial_range())
        };
        (0..carried.variables.len()).filter(|&at| grows(&carried.variables[at])).collect()
    }

    /// Walks the loop for the last time, with all that its passes show one by one.
    pub(super) fn follow_passes(
        &mut self,
        frame: &mut Frame<'_>,
        mut short: ShortLoop<'_>,
        mut doubts: Obligations,
        runaways: &[usize],
    ) -> Live {
        let logged = self.log.len();
        let followed = self.ranges_by_pass(frame, &mut short, &mut doubts, runaways);
        for (variable, [at_header, in_body]) in
            short.carried.variables.iter_mut().zip(followed.into_iter().flatten())
        {
            variable.in_body = in_body;
            self.state.assume_in(variable.current(), at_header)?;
        }
        self.walk_short(frame, &short);
        for event in &mut self.log[logged..] {
            if let Event::Judged(id, value, open) = event {
                open.take_if(|_| doubts.contains(&(*id, *value)));
            }
        }
        Ok(())
    }

    fn walk_short(&mut self, frame: &mut Frame<'_>, short: &ShortLoop<'_>) -> Option<Arrival> {
        let variables = &short.carried.variables;
        self.walk_pass(frame, short.header, Some(short.counter), variables, short.values)
    }

    /// Each variable's range at the header and in the body. Leaves in `doubts` those that hold on
    /// every pass, and gives up once there is nothing to gain.
    fn ranges_by_pass(
        &mut self,
        frame: &mut Frame<'_>,
        short: &mut ShortLoop<'_>,
        doubts: &mut Obligations,
        runaways: &[usize],
    ) -> Option<Vec<[Range; 2]>> {
        let variables = &short.carried.variables;
        let mut ranges: Vec<Range> = variables.iter().map(|it| it.initial_range()).collect();
        let mut seen: Vec<[Range; 2]> = ranges.iter().map(|&range| [range; 2]).collect();
        let (start, undo) = (self.state.mark(), Undo::new(self, frame));
        for pass in 0..short.counter.most {
            let is_lost = |&at: &usize| has_run_away(&variables[at], seen[at][0]);
            if doubts.is_empty() && runaways.iter().all(is_lost) && pass + 1 < short.counter.most {
                return None;
            }
            seen.iter_mut().for_each(|[at_header, in_body]| *in_body = *at_header);
            let terms = variables.iter().map(|it| it.current()).zip(ranges);
            let mut known = terms.chain([(short.counter.done, Range::constant(pass))]);
            let is_reached = known.all(|(term, range)| self.state.assume_in(term, range).is_ok());
            let back = is_reached.then(|| self.walk_short(frame, short)).flatten();
            let next = back.map(|back| self.next_ranges(short.carried, &back));
            let failed = self.settle_now(undo.logged, |obligation| doubts.contains(&obligation));
            doubts.retain(|it| !failed.contains(it) && !self.state.is_exhausted());
            undo.apply(self, frame);
            self.state.roll_back(start);
            let Some(next) = next else { break };
            seen.iter_mut().zip(&next).for_each(|(seen, &next)| seen[0] = seen[0].join(next));
            ranges = next;
        }
        Some(seen)
    }

    fn next_ranges(&mut self, carried: &Carried, back: &Arrival) -> Vec<Range> {
        let next = carried.next_values(&self.state, back).into_iter().zip(&carried.variables);
        let range = |(next, variable): (Option<Term>, &Variable)| {
            // A ceiling is no part of the program, and each walk may raise it differently.
            let next = next.filter(|_| !variable.is_ghost());
            let range = next.and_then(|next| self.state.range_by_cases(next));
            range.map_or(Range::of(variable.ty), |range| range.narrowed(Range::of(variable.ty)))
        };
        next.map(range).collect()
    }
}
