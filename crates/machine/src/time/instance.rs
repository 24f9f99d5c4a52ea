//! Charges wait states to the loads that are not proved to be from the entry's instance.
//!
//! Only the cores with a timing model have wait states, and their addresses have 32 bits.

use std::collections::BTreeMap;

use super::Pricing;
use super::path::Charge;
use crate::solve::Solver;
use crate::value::{Atom, Known, Val};
use crate::walk::{Function, Load, Location, Visit};

const ADDRESS_BITS: u8 = 32;

/// For each input that points into the instance, how many bytes of it lie at least before and
/// after that address.
pub type Reaches = BTreeMap<Atom, (i128, i128)>;

pub fn reaches_of_entry(function: &Function, instance: Option<(Location, u64)>) -> Reaches {
    let reach = |&(location, input): &(Location, Atom)| {
        instance.filter(|it| it.0 == location).map(|(_, bytes)| (input, (0, bytes.into())))
    };
    function.pointers.iter().filter_map(reach).collect()
}

impl Pricing<'_, '_> {
    pub(super) fn waits(&mut self, visit: &Visit) -> Vec<Charge> {
        let wait_states = u128::from(self.timer.request.wait_states);
        let loads = visit.distant_loads.iter().filter(|load| {
            let reach = self.reach(load.from, load.known);
            wait_states > 0 && reach.is_none_or(|(_, after)| after < load.bytes.into())
        });
        let charge = |load: &Load| {
            let words = load.bytes.div_ceil((ADDRESS_BITS / 8).into());
            Charge { address: load.at, instructions: 0, cycles: u128::from(words) * wait_states }
        };
        loads.map(charge).collect()
    }

    pub(super) fn reaches_of_callee(&mut self, pointers: &[(Atom, Val)], known: Known) -> Reaches {
        pointers.iter().filter_map(|&(input, val)| Some((input, self.reach(val, known)?))).collect()
    }

    /// The bytes of the instance before and after an address, in any pass of the loops around it.
    fn reach(&mut self, address: Val, known: Known) -> Option<(i128, i128)> {
        // Each new reach is a new context for a callee, so they stop when work runs short.
        if self.reaches.is_empty() || self.timer.budget.steps >= self.timer.fine_steps {
            return None;
        }
        let terms = &mut *self.function.terms.borrow_mut();
        let address = terms.unwrapped(&terms[address], ADDRESS_BITS);
        let (&base, &(before, after)) =
            self.reaches.iter().find(|(base, _)| address.coefficient(**base) == 1)?;
        let offset = terms.low(&address.without(base).offset(before), ADDRESS_BITS);
        let offset = terms[offset].clone();
        let mut solver =
            Solver { terms, facts: &self.function.facts, budget: &mut self.timer.budget };
        let range = solver.range(&offset, &[known], &self.uncut)?;
        (range.high <= before + after).then_some((range.low, before + after - range.high))
    }
}
