//! Walks a loop, guessing how each register and slot changes from pass to pass.
//!
//! Each starts out taken to be unchanged. A walk of the body that ends otherwise revises that to a
//! fixed step, and then to anything, until one walk confirms all of them.

use std::collections::BTreeMap;

use super::state::State;
use super::{Location, Passes, Varying, Walker, limits};
use crate::flow::{Item, LoopId, NodeId};
use crate::program::Failure;
use crate::value::{Atom, Kind, Linear, Range, Val};

/// The widths that a counter may wrap at, widest first.
const COUNTER_BITS: [u8; 4] = [64, 32, 16, 8];
/// How often one place may get a new step before it is given up.
const MOST_STEP_GUESSES: u8 = 4;

#[derive(Clone, Copy, PartialEq)]
enum Change {
    /// The low bits go up by a constant. The others are zero if `clean`, and else anything.
    Steps { by: i128, bits: u8, clean: bool, guesses: u8 },
    /// Any value that fits.
    Varies { bits: u8 },
    /// A slot that some pass forgets.
    Lost,
}

#[derive(Clone, Default, PartialEq)]
pub struct Plan {
    /// What is not listed does not change. The flag says whether it may hold a stack address.
    changes: BTreeMap<Location, (Change, bool)>,
    escapes: bool,
}

pub struct Open {
    pub id: LoopId,
    /// The paths that left the loop in this walk of it.
    pub exits: Vec<(NodeId, State)>,
}

fn bits_needed(range: Range) -> u8 {
    [1, 8, 16, 32].into_iter().find(|&bits| range.within(Range::unsigned(bits))).unwrap_or(64)
}

impl Walker<'_, '_> {
    pub(super) fn walk_loop(&mut self, id: LoopId, entry: &State) -> Result<(), Failure> {
        let (header, body) = (self.nest.loops[id].header, &self.nest.loops[id].body);
        debug_assert!(matches!(body[0], Item::Node(first) if first == header));
        loop {
            let count = self.terms.fresh(Kind::Unknown, Range::unsigned(64), false);
            let start = self.begin_pass(id, count, entry);
            self.open.push(Open { id, exits: Vec::new() });
            self.waiting[header].push(start.clone());
            self.walk_items(body)?;
            let exits = self.open.pop().map_or(Vec::new(), |open| open.exits);
            let repeats = std::mem::take(&mut self.waiting[header]);
            let end = self.join(repeats);
            if self.revise_plan(id, entry, &start, end.as_ref().unwrap_or(&start)) {
                continue;
            }
            let stays: Vec<_> =
                end.iter().flat_map(|end| self.facts.since(end.known, entry.known)).collect();
            let last_passes = limits::derive(&mut self.terms, count, &stays);
            for (to, mut state) in exits {
                let mut left_by =
                    self.facts.since(state.known, entry.known).take(limits::FACTS_OF_AN_EXIT);
                if let Some(&last) = left_by.find_map(|fact| last_passes.get(&fact)) {
                    state.rewrite(|_, val| Some(self.terms.substitute(val, &[(count, last)])));
                }
                drop(left_by);
                self.send(to, state);
            }
            let varying = end.iter().flat_map(|end| self.varying(id, entry, &start, end)).collect();
            self.passes[id] = Some(Passes {
                count,
                on_entry: entry.known,
                on_repeat: end.filter(|end| !end.impossible).map(|end| end.known),
                varying,
            });
            return Ok(());
        }
    }

    /// The state at the header after `count` passes, if the plan is right.
    fn begin_pass(&mut self, id: LoopId, count: Atom, entry: &State) -> State {
        let mut state = entry.clone();
        state.escaped |= self.plans[id].escapes;
        state.rewrite(|location, first| {
            let Some(&(change, framed)) = self.plans[id].changes.get(&location) else {
                return Some(first);
            };
            match change {
                Change::Steps { by, bits, clean, .. } => {
                    let low = self.terms.low(&self.terms[first].plus(&count.into(), by), bits);
                    let high = if clean {
                        self.terms.intern(0)
                    } else {
                        self.terms.unknown(self.location_bits(location) - bits, framed)
                    };
                    Some(self.terms.intern(self.terms[low].plus(&self.terms[high], 1 << bits)))
                }
                Change::Varies { bits } => Some(self.terms.unknown(bits, framed)),
                Change::Lost => None,
            }
        });
        state
    }

    fn location_bits(&self, location: Location) -> u8 {
        match location {
            Location::Register(reg) => self.machine.bits(reg),
            Location::Slot(slot) => (slot.bytes * 8) as u8,
        }
    }

    /// Gives whether the plan had to change.
    fn revise_plan(&mut self, id: LoopId, entry: &State, start: &State, end: &State) -> bool {
        let mut plan = self.plans[id].clone();
        plan.escapes |= end.escaped && !start.escaped;
        for (location, first) in entry.entries() {
            let (before, after) = (start.get(location), end.get(location));
            let planned = plan.changes.get(&location).copied();
            let framed =
                [Some(first), after].into_iter().flatten().any(|val| self.terms.is_framed(val));
            let change = match (before, after) {
                (Some(before), Some(after)) if planned.is_none() && before == after => continue,
                (Some(before), Some(after)) => {
                    self.change(location, planned.map(|planned| planned.0), [first, before, after])
                }
                _ => Change::Lost,
            };
            plan.escapes |= framed && change == Change::Lost;
            plan.changes
                .insert(location, (change, framed || planned.is_some_and(|planned| planned.1)));
        }
        // A slot that a pass leaves behind for the next is not followed either.
        let is_new = |slot| start.get(Location::Slot(slot)).is_none();
        plan.escapes |=
            end.slots.iter().any(|&(slot, val)| self.terms.is_framed(val) && is_new(slot));
        self.escaped |= plan.escapes;
        std::mem::replace(&mut self.plans[id], plan) != self.plans[id]
    }

    /// The planned change if a pass confirms it, else the next guess.
    fn change(
        &self,
        location: Location,
        planned: Option<Change>,
        [first, before, after]: [Val; 3],
    ) -> Change {
        let whole = self.location_bits(location);
        let needed = bits_needed(self.terms.range(first).hull(self.terms.range(after))).min(whole);
        let step = |bits| self.terms.difference(after, before, bits).as_constant();
        let guesses = match planned {
            None => 0,
            Some(Change::Lost) => return Change::Lost,
            Some(Change::Varies { bits }) => return Change::Varies { bits: bits.max(needed) },
            Some(Change::Steps { by, bits, clean, guesses }) if step(bits) == Some(by) => {
                return Change::Steps { by, bits, clean: clean && needed <= bits, guesses };
            }
            Some(Change::Steps { guesses, .. }) => guesses + 1,
        };
        let widths =
            COUNTER_BITS.into_iter().filter(|&bits| bits <= whole && guesses < MOST_STEP_GUESSES);
        let mut steps = widths.filter_map(|bits| {
            Some(Change::Steps { by: step(bits)?, bits, clean: needed <= bits, guesses })
        });
        steps.next().unwrap_or(Change::Varies { bits: needed })
    }

    fn varying(&self, id: LoopId, entry: &State, start: &State, end: &State) -> Vec<Varying> {
        let changes = self.plans[id]
            .changes
            .iter()
            .filter(|(_, (change, _))| matches!(change, Change::Varies { .. }));
        let varying = changes.filter_map(|(&location, _)| {
            let atom = Linear::as_atom(&self.terms[start.get(location)?])?;
            Some(Varying { atom, first: entry.get(location)?, next: end.get(location)? })
        });
        varying.collect()
    }
}
