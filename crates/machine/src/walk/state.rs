//! The registers and stack slots at one point, and how those of several paths are joined.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Location, Walker};
use crate::value::{Known, Linear, Val, gcd};

/// Some bytes of the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    /// The padding that realigning the stack put above it, negated. Zero in most frames.
    pub region: Val,
    /// From the stack pointer just before the function was called, padding left out.
    pub offset: i64,
    pub bytes: u16,
}

#[derive(Clone)]
pub struct State {
    /// Temporaries follow the machine's registers while a block runs.
    pub registers: Vec<Val>,
    /// In order. Those of one region do not overlap. Bytes not listed are unknown.
    pub slots: Rc<Vec<(Slot, Val)>>,
    /// Whether an address in the frame may be somewhere that is not followed.
    pub escaped: bool,
    pub known: Known,
    /// Whether every way here passed a test that always fails.
    pub impossible: bool,
    /// Whether every way here has moved a Cortex-M to its process stack.
    pub on_process_stack: bool,
}

impl State {
    pub fn get(&self, location: Location) -> Option<Val> {
        match location {
            Location::Register(reg) => Some(self.registers[usize::from(reg.0)]),
            Location::Slot(slot) => self
                .slots
                .binary_search_by_key(&slot, |entry| entry.0)
                .ok()
                .map(|index| self.slots[index].1),
        }
    }

    pub fn entries(&self) -> impl Iterator<Item = (Location, Val)> {
        let registers = (0..)
            .map(|number| Location::Register(crate::ir::Reg(number)))
            .zip(self.registers.iter().copied());
        registers.chain(self.slots.iter().map(|&(slot, val)| (Location::Slot(slot), val)))
    }

    /// Replaces each value. A slot is forgotten, and a register kept, where there is no new one.
    pub fn rewrite(&mut self, mut new: impl FnMut(Location, Val) -> Option<Val>) {
        for (number, val) in (0..).zip(&mut self.registers) {
            *val = new(Location::Register(crate::ir::Reg(number)), *val).unwrap_or(*val);
        }
        let slots = self
            .slots
            .iter()
            .filter_map(|&(slot, val)| Some((slot, new(Location::Slot(slot), val)?)));
        let slots: Vec<_> = slots.collect();
        if slots != *self.slots {
            self.slots = Rc::new(slots);
        }
    }
}

impl Walker<'_, '_> {
    pub(super) fn join(&mut self, mut states: Vec<State>) -> Option<State> {
        if states.len() < 2 {
            return states.pop();
        }
        let arms: Vec<Known> = states.iter().map(|state| state.known).collect();
        let mut joined = states[0].clone();
        let join = self.terms.join(arms);
        joined.known = self.facts.after_join(join, &mut self.terms);
        let same_slots = states.iter().all(|state| state.slots == joined.slots);
        // Two places that agree on every path still agree after the join.
        let mut merged: FxHashMap<Vec<Val>, Val> = FxHashMap::default();
        joined.rewrite(|location, first| {
            let settled = same_slots && matches!(location, Location::Slot(_));
            if settled || states.iter().all(|state| state.get(location) == Some(first)) {
                return Some(first);
            }
            let values: Vec<Val> =
                states.iter().map(|state| state.get(location)).collect::<Option<_>>()?;
            Some(*merged.entry(values).or_insert_with_key(|values| self.merge(join, values)))
        });
        let loses_address = |state: &State| {
            let lost = |&(slot, val): &(Slot, Val)| {
                self.terms.is_framed(val) && joined.get(Location::Slot(slot)).is_none()
            };
            state.escaped || (!same_slots && state.slots.iter().any(lost))
        };
        joined.escaped = states.iter().any(loses_address);
        joined.impossible = states.iter().all(|state| state.impossible);
        joined.on_process_stack = states.iter().all(|state| state.on_process_stack);
        self.escaped |= joined.escaped;
        Some(joined)
    }

    /// Keeps a shared base and a shared stride outside the choice, where loop counts can use them.
    fn merge(&mut self, join: usize, values: &[Val]) -> Val {
        let bits = self.machine.pointer_bits;
        let mut parts: Vec<Linear> =
            values.iter().map(|&val| self.terms.unwrapped(&self.terms[val], bits)).collect();
        let in_all = |term: &&_| parts.iter().all(|part| part.terms.contains(term));
        let base =
            Linear { terms: parts[0].terms.iter().filter(in_all).copied().collect(), constant: 0 };
        let stride = |parts: &[Linear]| {
            parts
                .iter()
                .fold(0, |stride, part| gcd(stride, gcd(part.common_divisor(), part.constant)))
        };
        parts.iter_mut().for_each(|part| *part = part.minus(&base));
        let is_plain = base.terms.is_empty() && stride(&parts).count_ones() <= 1;
        if is_plain {
            parts = values.iter().map(|&val| self.terms[val].clone()).collect();
        }
        let stride = stride(&parts).max(1);
        let choices = parts
            .iter()
            .map(|part| self.terms.intern(part.map(|number| number / stride)))
            .collect();
        let choice = self.terms.choose(join, choices);
        let merged = base.plus(&choice.into(), stride);
        if is_plain { self.terms.intern(merged) } else { self.terms.low(&merged, bits) }
    }
}
