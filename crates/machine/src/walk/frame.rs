//! The function's part of the stack: what its slots hold, and how deep it goes.
//!
//! Offsets count from the stack pointer just before the call. A store that cannot be placed is
//! taken to miss saved registers and the spilled addresses of jump tables. It may hit any other slot once an address in the frame has
//! escaped, and before that only those within its own reach.

use std::rc::Rc;

use super::Walker;
use super::state::{Slot, State};
use crate::Reason;
use crate::ir::{Binary, Machine, Position, Reg};
use crate::program::Failure;
use crate::value::{Atom, Kind, Known, Limits, Linear, Range, Terms, Val};

/// The bytes of stack arguments whose values are followed.
const ARGUMENT_BYTES: i64 = 128;
/// The bytes that are taken to be arguments of a function that may have any number.
const UNNAMED_ARGUMENT_BYTES: i128 = 32;
/// No real frame reaches further than this, so a range that does is no bound.
const FRAME: Range = Range { low: -(1 << 30), high: 1 << 30 };
/// The most padding that realigning the stack may add.
const MOST_PADDING: i128 = 1 << 16;
/// After this many, a store whose reach still grows is taken to reach everything.
const STORE_REVISIONS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    Register(Reg),
    Slot(Slot),
}

/// A use of the stack at an offset that only the solver can bound.
pub struct Reach {
    address: Val,
    known: Known,
    at: Position,
    kind: Use,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    StackPointer,
    Load,
    Store(u16),
}

pub struct Frame {
    base_atom: Atom,
    /// The stack pointer just before the call.
    base: Linear,
    pub entry: State,
    pub return_location: Location,
    /// The values that the function must give back: its return address and the preserved registers.
    saved: Vec<Val>,
    inputs: Vec<(Location, Atom)>,
}

impl Frame {
    pub fn enter(machine: &Machine, terms: &mut Terms, aligned: bool) -> (Frame, State) {
        let (bits, bytes) = (machine.pointer_bits, machine.pointer_bytes());
        let alignment = if aligned { machine.stack_alignment_log } else { 0 };
        let base_atom = terms.fresh(Kind::Unknown, Range::unsigned(bits - alignment), true);
        let base = Linear::from(base_atom).times(1 << alignment);
        let plain = terms.intern(0);
        let pushed = i64::from(machine.pushed_bytes());
        let mut registers: Vec<Val> = (0..machine.registers)
            .map(|number| terms.unknown(machine.bits(Reg(number)), false))
            .collect();
        registers[usize::from(machine.stack_pointer.0)] =
            terms.low(&base.clone().offset((-pushed).into()), bits);
        let slot = |offset| Slot { region: plain, offset, bytes };
        let slots = (-pushed..ARGUMENT_BYTES)
            .step_by(bytes.into())
            .map(|offset| (slot(offset), terms.unknown(bits, false)));
        let entry = State {
            registers,
            slots: Rc::new(slots.collect()),
            escaped: false,
            known: Known::default(),
            impossible: false,
            on_process_stack: false,
        };
        let return_location =
            machine.link.map_or(Location::Slot(slot(-pushed)), Location::Register);
        let saved_locations =
            machine.preserved.iter().map(|&reg| Location::Register(reg)).chain([return_location]);
        let saved: Vec<Val> = saved_locations.filter_map(|location| entry.get(location)).collect();
        let inputs =
            entry.entries().filter(|(_, val)| !saved.contains(val) && !terms.is_framed(*val));
        let inputs =
            inputs.filter_map(|(location, val)| Some((location, terms[val].as_atom()?))).collect();
        (Frame { base_atom, base, entry: entry.clone(), return_location, saved, inputs }, entry)
    }

    pub fn inputs(&self) -> impl Iterator<Item = (Location, Atom)> {
        self.inputs.iter().copied()
    }

    pub fn is_saved(&self, val: Val) -> bool {
        self.saved.contains(&val)
    }

    /// The stack pointer just before the call.
    pub fn base(&self) -> &Linear {
        &self.base
    }
}

impl Walker<'_, '_> {
    /// The slot at an address, if that is a fixed one in the frame.
    pub(super) fn slot_at(&mut self, address: &Linear, bytes: u16) -> Option<Slot> {
        let mut padding =
            self.terms.unwrapped(&address.minus(&self.frame.base), self.machine.pointer_bits);
        let offset = std::mem::take(&mut padding.constant);
        let is_padding =
            padding.atoms().all(|atom| self.terms.leaves(atom) == [self.frame.base_atom])
                && self.terms.range_of(&padding).within(Range::new(-MOST_PADDING, MOST_PADDING));
        (is_padding && Range::exactly(offset).within(FRAME)).then(|| Slot {
            region: self.terms.intern(padding),
            offset: offset as i64,
            bytes,
        })
    }

    /// The offsets that a slot's bytes may have.
    fn extent(&self, slot: Slot) -> Range {
        let offset = i128::from(slot.offset);
        self.terms.range(slot.region).plus(Range::new(offset, offset + i128::from(slot.bytes) - 1))
    }

    /// Notes a use of an address that may be in the frame, and gives its slot if it has one.
    pub(super) fn touch(
        &mut self,
        address: Val,
        bytes: u16,
        kind: Use,
        known: Known,
    ) -> Option<Slot> {
        let slot = self.slot_at(&self.terms[address].clone(), bytes);
        let lowest = slot.map(|slot| self.extent(slot).low);
        if let Some(slot) = slot.filter(|_| kind == Use::Load) {
            self.argument_bytes = self.argument_bytes.max(self.extent(slot).high + 1);
        }
        let notes = &mut self.notes[self.node];
        match lowest {
            Some(lowest) => notes.lowest = notes.lowest.min(lowest),
            None => notes.reaches.push(Reach { address, known, at: self.at, kind }),
        }
        slot
    }

    /// A function may take any number of arguments if it takes the address of one on the stack, or
    /// puts one from a register right below those.
    pub(super) fn note_unnamed_arguments(&mut self, address: Val, lowest: i64) {
        if self.argument_bytes < UNNAMED_ARGUMENT_BYTES
            && self
                .slot_at(&self.terms[address].clone(), 1)
                .is_some_and(|slot| slot.offset >= lowest)
        {
            self.argument_bytes = UNNAMED_ARGUMENT_BYTES;
        }
    }

    pub(super) fn escape(&mut self, state: &mut State) {
        (state.escaped, self.escaped) = (true, true);
    }

    pub(super) fn read_slot(&mut self, slot: Slot, state: &mut State) -> Val {
        let bits = (slot.bytes.min(8) * 8) as u8;
        let overlapping = overlapping(&state.slots, slot);
        let framed =
            state.slots[overlapping.clone()].iter().any(|entry| self.terms.is_framed(entry.1));
        match state.slots[overlapping.clone()] {
            [(whole, val)] if whole == slot => val,
            [(whole, val)]
                if whole.offset <= slot.offset
                    && end(slot) <= end(whole)
                    && !self.frame.is_saved(val) =>
            {
                let skipped = self.terms.intern(i128::from(slot.offset - whole.offset) * 8);
                let shifted = self.terms.binary(Binary::ShiftRight, 64, val, skipped);
                self.terms.truncate(shifted, bits)
            }
            // Remembered, so that a test of the slot also speaks of the next load from it.
            [] if slot.bytes <= 8 => {
                self.misses_slot |= self
                    .smeared
                    .range(
                        Slot { offset: slot.offset - 8, ..slot }..Slot {
                            offset: end(slot),
                            bytes: 0,
                            ..slot
                        },
                    )
                    .any(|lost| slot.offset < end(*lost));
                let val = self.terms.unknown(bits, false);
                Rc::make_mut(&mut state.slots).insert(overlapping.start, (slot, val));
                val
            }
            _ => self.terms.unknown(bits, framed),
        }
    }

    pub(super) fn write_slot(&mut self, slot: Slot, value: Option<Val>, state: &mut State) {
        let table =
            value.filter(|&val| !self.spilled_tables.contains(&val) && self.is_jump_table(val));
        self.spilled_tables.extend(table);
        let extent = self.extent(slot);
        self.effects.overwrites = self.effects.overwrites.max(extent.high + 1);
        let in_other_region =
            |entry: Option<&(Slot, Val)>| entry.is_some_and(|entry| entry.0.region != slot.region);
        if in_other_region(state.slots.first()) || in_other_region(state.slots.last()) {
            self.forget(state, |this, other, _| {
                other.region != slot.region && !this.extent(other).meet(extent).is_empty()
            });
        }
        let overlapping = overlapping(&state.slots, slot);
        let survives = |entry: &(Slot, Val)| {
            value.is_none() || entry.0.offset < slot.offset || end(entry.0) > end(slot)
        };
        if state.slots[overlapping.clone()]
            .iter()
            .any(|entry| survives(entry) && self.terms.is_framed(entry.1))
        {
            self.escape(state);
        }
        if value.is_some() || !overlapping.is_empty() {
            Rc::make_mut(&mut state.slots).splice(overlapping, value.map(|val| (slot, val)));
        }
    }

    /// Forgets some slots, whose bytes may or may not have changed.
    fn forget(&mut self, state: &mut State, doomed: impl Fn(&Self, Slot, Val) -> bool) {
        if state.slots.iter().any(|&(slot, val)| doomed(self, slot, val)) {
            if state
                .slots
                .iter()
                .any(|&(slot, val)| self.terms.is_framed(val) && doomed(self, slot, val))
            {
                self.escape(state);
            }
            Rc::make_mut(&mut state.slots).retain(|&(slot, val)| !doomed(self, slot, val));
        }
    }

    /// Forgets what a store somewhere within some offsets could change.
    pub(super) fn forget_unsaved(&mut self, state: &mut State, reach: Range) {
        self.forget(state, |this, slot, val| {
            !this.frame.is_saved(val)
                && !this.spilled_tables.contains(&val)
                && !this.extent(slot).meet(reach).is_empty()
        });
    }

    /// Forgets what a callee's own frame and its stores to its stack arguments could change.
    pub(super) fn forget_below(&mut self, state: &mut State, stack: Val, overwrites: i128) {
        let Some(top) = self.slot_at(&self.terms[stack].clone().offset(overwrites), 1) else {
            return self.forget_unsaved(state, Range::ALL);
        };
        self.effects.overwrites = self.effects.overwrites.max(self.extent(top).high);
        self.forget(state, |this, slot, _| match slot.region == top.region {
            true => slot.offset < top.offset,
            false => this.extent(slot).low < this.extent(top).high,
        });
    }

    /// Where a callee's input is, in this function's terms.
    pub(super) fn argument(
        &mut self,
        location: Location,
        stack: Val,
        state: &mut State,
    ) -> Option<Val> {
        let Location::Slot(theirs) = location else { return state.get(location) };
        let slot =
            self.slot_at(&self.terms[stack].clone().offset(theirs.offset.into()), theirs.bytes)?;
        Some(self.read_slot(slot, state))
    }

    /// The offsets that an address may have, if they are bounded. Only with facts is the solver asked.
    fn offsets(&mut self, address: Val, known: Option<Known>) -> Option<Range> {
        if let Some(slot) = self.slot_at(&self.terms[address].clone(), 1) {
            return Some(self.extent(slot));
        }
        let offset = self
            .terms
            .signed(&self.terms[address].minus(&self.frame.base), self.machine.pointer_bits);
        let offset = self.terms[offset].clone();
        let Some(known) = known else {
            return Some(self.terms.range_of(&offset)).filter(|it| it.within(FRAME));
        };
        // Where the facts conflict the code never runs, and uses nothing.
        let range =
            self.solver().range(&offset, &[known], &Limits::new()).unwrap_or(Range::exactly(-1));
        range.within(FRAME).then_some(range)
    }

    /// The lowest offset of a stack pointer that moved in a loop or differs between paths.
    fn lowest_stack(&mut self, stack: Val, known: Known) -> Result<i128, Failure> {
        let is_fixed = |atom: Atom| match self.terms.kind(atom) {
            Kind::Unknown => {
                atom == self.frame.base_atom || self.terms.pass_limits.contains_key(&atom)
            }
            Kind::Choice { .. } | Kind::Low(..) | Kind::High(..) => true,
            _ => false,
        };
        let fixed =
            self.terms.support(self.terms[stack].atoms(), Atom(0)).into_iter().all(is_fixed);
        let is_hasty = std::mem::take(&mut self.program.is_hasty);
        let offsets = if fixed { self.offsets(stack, Some(known)) } else { None };
        self.program.is_hasty = is_hasty;
        offsets.map(|offsets| offsets.low).ok_or(self.failure(Reason::DynamicStack))
    }

    /// Confirms the reach of indexed stores, gives calls their depth and finds the function's own.
    pub(super) fn settle_frame(&mut self) -> Result<u64, Failure> {
        let mut lowest = -i128::from(self.machine.pushed_bytes());
        let mut lowest_stack = lowest;
        let (mut unbounded, mut is_leaf) = (self.escaped, true);
        let mut lowest_indexed = 0;
        for node in 0..self.notes.len() {
            let notes = std::mem::take(&mut self.notes[node]);
            lowest = lowest.min(notes.lowest);
            for Reach { address, known, at, kind } in notes.reaches {
                self.at = at;
                if kind == Use::StackPointer {
                    lowest_stack = lowest_stack.min(self.lowest_stack(address, known)?);
                    continue;
                }
                let is_wanted =
                    self.machine.red_zone > 0 || (kind != Use::Load && self.guesses.places_stores);
                let offsets = self.offsets(address, is_wanted.then_some(known));
                unbounded |= offsets.is_none();
                let reach = offsets.unwrap_or(Range::ALL);
                self.reaches.entry(at).and_modify(|it| *it = it.hull(reach)).or_insert(reach);
                lowest_indexed =
                    offsets.map_or(lowest_indexed, |offsets| offsets.low.min(lowest_indexed));
                if let (Use::Store(bytes), true) = (kind, self.guesses.places_stores) {
                    self.confirm_store(offsets.map_or(Range::ALL, |offsets| {
                        offsets.plus(Range::new(0, i128::from(bytes) - 1))
                    }));
                }
            }
            if let (Some(stack), Some(known)) =
                (notes.call_stack, self.call_at(node).map(|call| call.known))
            {
                is_leaf = false;
                let depth = -self.lowest_stack(stack, known)?.min(0) as u64;
                self.call_at(node).into_iter().for_each(|call| call.depth = depth);
            }
        }
        self.guesses.store_revisions += u32::from(self.revised);
        lowest = lowest.min(lowest_stack);
        // Memory-safe code stays above the stack pointer, or in a leaf within the red zone.
        let floor = lowest - if is_leaf { i128::from(self.machine.red_zone) } else { 0 };
        Ok(-lowest.min(if unbounded { floor } else { lowest_indexed.max(floor) }) as u64)
    }

    fn call_at(&mut self, node: usize) -> Option<&mut super::Call> {
        self.visits[node].as_mut()?.call.as_mut()
    }

    fn confirm_store(&mut self, reach: Range) {
        let guessed = self.guesses.stores.get(&self.at).copied();
        if !guessed.is_some_and(|guessed| reach.within(guessed)) {
            let grown = guessed.map_or(reach, |guessed| guessed.hull(reach));
            let patient = self.guesses.store_revisions < STORE_REVISIONS;
            self.guesses.stores.insert(self.at, if patient { grown } else { Range::ALL });
            self.revised = true;
        }
    }
}

fn end(slot: Slot) -> i64 {
    slot.offset + i64::from(slot.bytes)
}

/// The indices of the slots of the same region that share a byte with this one.
fn overlapping(slots: &[(Slot, Val)], slot: Slot) -> std::ops::Range<usize> {
    let first = slots
        .partition_point(|(other, _)| (other.region, end(*other)) <= (slot.region, slot.offset));
    first
        ..slots
            .partition_point(|(other, _)| (other.region, other.offset) < (slot.region, end(slot)))
}
