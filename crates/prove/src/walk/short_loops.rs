//! Ranges that depend on the pass, for a short loop whose numbers grow by more than a step.
//!
//! The range on each pass is found from that on the one before, as far as the loop's proved bound.
//! This is induction on the number of the pass, and covers every pass that can happen.

use plimsoll_ir::Block;

use super::Walker;
use super::blocks::Frame;
use super::carried::{Carried, Slot, Variable};
use super::loops::Counter;
use crate::domain::Range;
use crate::state::{Abstract, Live, Term};

/// The most steps that the passes over one loop may be expected to take.
const MOST_STEPS: u64 = 20_000;

impl Walker<'_, '_> {
    /// `cost` is the steps that one pass takes.
    pub(super) fn is_worth_following(
        &self,
        carried: &Carried,
        counter: Counter,
        cost: u64,
    ) -> bool {
        let grows = carried.variables.iter().any(|it| {
            let has_run_away = self.state.range(it.next).count() > Range::of(it.ty).count() / 16;
            it.symbol.is_some() && !it.ty.is_float() && has_run_away
        });
        let is_short = counter.most <= self.state.limits.followed_passes.into();
        grows && is_short && cost * counter.most as u64 <= MOST_STEPS && !self.state.is_exhausted()
    }

    /// Narrows the variables at the header, which is the current context, and in the body.
    pub(super) fn follow_passes(
        &mut self,
        frame: &mut Frame<'_>,
        header: Block,
        counter: Counter,
        carried: &mut Carried,
        values: &[Abstract],
    ) -> Live {
        let mut ranges: Vec<Range> =
            carried.variables.iter().map(|it| it.initial_range()).collect();
        let (mut at_header, mut in_body) = (ranges.clone(), ranges.clone());
        let (start, logged, arrived) = (self.state.mark(), self.log.len(), frame.arrival_count());
        for pass in 0..counter.most {
            in_body.clone_from(&at_header);
            let terms = carried.variables.iter().map(|it| it.current()).zip(ranges);
            let mut known = terms.chain([(counter.done, Range::constant(pass))]);
            let is_reached = known.all(|(term, range)| self.state.assume_in(term, range).is_ok());
            let back = is_reached
                .then(|| self.walk_pass(frame, header, Some(counter), &carried.variables, values));
            let next = back.flatten().map(|back| {
                let next =
                    carried.next_values(&self.state, &back).into_iter().zip(&carried.variables);
                let range = |(next, variable): (Option<Term>, &Variable)| {
                    // A ceiling is no part of the program, and each walk may raise it differently.
                    let next = next.filter(|_| !matches!(variable.slot, Slot::Cell(_, ..0, _)));
                    next.map_or(Range::of(variable.ty), |next| {
                        self.state.range_in(next, variable.ty)
                    })
                };
                next.map(range).collect::<Vec<_>>()
            });
            self.log.truncate(logged);
            frame.forget_arrivals(arrived);
            self.state.roll_back(start);
            let Some(next) = next else { break };
            at_header.iter_mut().zip(&next).for_each(|(seen, &next)| *seen = seen.join(next));
            ranges = next;
        }
        for ((variable, at_header), in_body) in
            carried.variables.iter_mut().zip(at_header).zip(in_body)
        {
            variable.in_body = in_body;
            self.state.assume_in(variable.current(), at_header)?;
        }
        Ok(())
    }
}
