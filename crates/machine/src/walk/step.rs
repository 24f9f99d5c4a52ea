//! Applies one operation to a state.

use super::frame::Use;
use super::state::State;
use super::{Load, Walker};
use crate::ir::{Binary, Op, Operand, Reg};
use crate::value::{Kind, Linear, Range, Val};

/// A larger constant in an address is more likely the address of an array.
const LARGEST_STRUCTURE: i128 = 4096;

impl Walker<'_, '_> {
    /// The value of an address in the image.
    pub(super) fn address(&mut self, address: u64) -> Val {
        let image = self.program.image;
        let moves = image.movable || image.outside(address).is_some();
        let slide = if moves { self.slide.into() } else { Linear::default() };
        self.terms.low(&slide.offset(address.into()), self.machine.pointer_bits)
    }

    /// The address in the image that a value is, if it is a fixed one.
    pub(super) fn as_address(&mut self, val: Val) -> Option<u64> {
        // Code that is not position-independent keeps addresses in 32 bits.
        let linear = self.terms.unwrapped(&self.terms[val], 32);
        let moves = linear.terms[..] == [(self.slide, 1)];
        if !moves && (self.program.image.movable || !linear.terms.is_empty()) {
            return None;
        }
        let unmoved = self.terms.intern(0);
        let address = self.terms.substitute(val, &[(self.slide, unmoved)]);
        u64::try_from(self.terms[address].as_constant()?).ok()
    }

    /// Where a jump to a value goes, if that is a fixed place.
    pub(super) fn as_target(&mut self, val: Val) -> Option<u64> {
        Some(self.as_address(val)? & !u64::from(self.machine.ignores_lowest_target_bit))
    }

    /// What the image holds for ever at an address.
    pub(super) fn constant_at(&mut self, address: u64, bytes: u16) -> Option<Val> {
        let value = self.program.image.constant(address, bytes)?;
        Some(if self.program.image.holds_pointer(address) {
            let pointer = self.address(value);
            self.terms.truncate(pointer, (bytes * 8) as u8)
        } else {
            self.terms.intern(i128::from(value))
        })
    }

    pub(super) fn operand(&mut self, operand: Operand, state: &State) -> Val {
        match operand {
            Operand::Reg(reg) => state.registers[usize::from(reg.0)],
            Operand::Const(value) => self.terms.intern(i128::from(value)),
            Operand::Address(address) => self.address(address),
        }
    }

    /// An operand to compute with.
    ///
    /// A slot that holds a saved register is never doubted, yet a register may be pushed only to
    /// make room for a variable. So nothing is computed from a saved value.
    fn number(&mut self, operand: Operand, state: &State) -> Val {
        let val = self.operand(operand, state);
        if !self.frame.is_saved(val) {
            return val;
        }
        self.effects.reads_preserved = true;
        self.terms.unknown(self.machine.pointer_bits, false)
    }

    pub(super) fn set(&mut self, reg: Reg, val: Val, state: &mut State) {
        let index = usize::from(reg.0);
        state.registers.resize(state.registers.len().max(index + 1), val);
        state.registers[index] = val;
        if reg == self.machine.stack_pointer && self.terms.is_framed(val) {
            self.touch(val, 1, Use::StackPointer, state.known);
        } else if reg.0 < self.machine.registers && self.terms.is_framed(val) {
            self.note_unnamed_arguments(val, 0);
        }
    }

    pub(super) fn step(&mut self, op: &Op, state: &mut State) {
        let val = match *op {
            Op::Copy { bits, from, .. } if bits >= self.machine.pointer_bits => {
                let val = self.operand(from, state);
                self.terms.truncate(val, bits)
            }
            Op::Copy { bits, from, .. } => {
                let val = self.number(from, state);
                self.terms.truncate(val, bits)
            }
            Op::SignExtend { bits, from, from_bits, .. } => {
                let val = self.number(from, state);
                let signed = self.terms.signed_val(val, from_bits);
                self.terms.truncate(signed, bits)
            }
            Op::Binary { bits, op, a, b, .. } => {
                let (a, b) = (self.number(a, state), self.number(b, state));
                let result = self.terms.binary(op, bits, a, b);
                if op == Binary::Add || (op == Binary::Sub && self.terms[b].as_constant().is_some())
                {
                    self.note_origin(result, [a, if op == Binary::Add { b } else { a }]);
                }
                if op == Binary::Add {
                    self.note_indexing(result, [a, b], state);
                }
                result
            }
            Op::Select { condition, then, otherwise, .. } => {
                let condition = self.operand(condition, state);
                let (then, otherwise) = (self.number(then, state), self.number(otherwise, state));
                self.terms.select(condition, then, otherwise)
            }
            Op::Load { address, bytes, .. } => {
                let address = self.number(address, state);
                self.load(address, bytes, state)
            }
            Op::Store { address, bytes, value } => {
                let address = self.number(address, state);
                let value = value.map(|value| self.operand(value, state));
                return self.store(address, bytes, value, state);
            }
            Op::Unknown { bits, .. } => self.terms.unknown(bits, false),
            Op::System(effect, operand) => {
                let val = self.operand(operand, state);
                return self.system_effect(effect, val, state);
            }
            Op::Leak(operand) => {
                let val = self.operand(operand, state);
                if self.terms.is_framed(val) {
                    self.escape(state);
                }
                return;
            }
        };
        op.written().into_iter().for_each(|to| self.set(to, val, state));
    }

    /// Remembers the table that a sum points into, which its normal form may hide.
    fn note_origin(&mut self, sum: Val, parts: [Val; 2]) {
        let image = self.program.image;
        let origin = |part| {
            let named = self.as_address(part).filter(|&it| image.constant(it, 1).is_some());
            named.or_else(|| self.origins.get(&part).copied())
        };
        // Where the image starts at zero, an offset looks like an address too, but is smaller.
        let origin = parts.map(origin).into_iter().flatten().max();
        self.origins.extend(origin.map(|origin| (sum, origin)));
    }

    fn note_indexing(&mut self, sum: Val, parts: [Val; 2], state: &State) {
        let image = self.program.image;
        if self.terms.is_framed(sum) || image.tables().is_empty() {
            return;
        }
        if let [Some(named), None] | [None, Some(named)] = parts.map(|it| self.as_address(it))
            && image.may_lead_to_function(named)
            && image.object_around(named).is_some()
        {
            self.notes[self.node].indexing.push((self.at, sum, state.known));
        }
    }

    fn load(&mut self, address: Val, bytes: u16, state: &mut State) -> Val {
        let bits = (bytes.min(8) * 8) as u8;
        let in_frame = self.terms.is_framed(address);
        if in_frame && let Some(slot) = self.touch(address, bytes, Use::Load, state.known) {
            return self.read_slot(slot, state);
        }
        let load = Load { at: self.at.address, from: address, bytes, known: state.known };
        self.notes[self.node].distant_loads.extend(self.program.loads_wait.then_some(load));
        if in_frame {
            let is_own_address = |entry: &(_, Val)| self.terms.is_framed(entry.1);
            let framed = state.slots.iter().any(is_own_address);
            let loaded =
                self.terms.fresh(Kind::Loaded { address, bytes }, Range::unsigned(bits), framed);
            return self.terms.intern(loaded);
        }
        self.note_vector_load(address);
        if let Some(constant) =
            self.as_address(address).and_then(|address| self.constant_at(address, bytes))
        {
            return constant;
        }
        let loaded =
            self.terms.fresh(Kind::Loaded { address, bytes }, Range::unsigned(bits), false);
        self.terms.intern(loaded)
    }

    fn note_reach_back(&mut self, address: Val, value: Option<Val>) {
        let address = self.terms.unwrapped(&self.terms[address], self.machine.pointer_bits);
        let is_small = value.is_some_and(|val| self.terms.range(val).within(Range::unsigned(8)));
        let is_below = (-LARGEST_STRUCTURE..0).contains(&address.constant);
        if is_below && !is_small && matches!(address.terms[..], [(_, 1)]) {
            self.effects.reaches_back = self.effects.reaches_back.max(-address.constant as i64);
        }
    }

    fn store(&mut self, address: Val, bytes: u16, value: Option<Val>, state: &mut State) {
        let in_frame = self.terms.is_framed(address);
        if in_frame && let Some(slot) = self.touch(address, bytes, Use::Store(bytes), state.known) {
            let value = value.map(|val| {
                match self.frame.is_saved(val) && bytes < self.machine.pointer_bytes() {
                    true => self.terms.unknown((bytes * 8) as u8, false),
                    false => self.terms.truncate(val, (bytes * 8) as u8),
                }
            });
            let word = i64::from(self.machine.pointer_bytes());
            if slot.offset >= -word && !value.is_some_and(|val| self.frame.is_saved(val)) {
                self.note_unnamed_arguments(address, -word);
            }
            return self.write_slot(slot, value, state);
        }
        self.system_store(address, value);
        if !in_frame && bytes >= self.machine.pointer_bytes() {
            self.note_reach_back(address, value);
        }
        self.effects.resumes |= value.is_some_and(|val| self.frame.is_saved(val));
        if value.is_some_and(|val| self.terms.is_framed(val)) {
            self.escape(state);
        }
        if state.escaped {
            self.forget_unsaved(state, Range::ALL);
        } else if in_frame && !self.guesses.places_stores {
            let lost = state.slots.iter().filter(|slot| !self.frame.is_saved(slot.1));
            self.smeared.extend(lost.map(|slot| slot.0));
            self.forget_unsaved(state, Range::ALL);
            self.misses_slot |= state.escaped;
        } else if let Some(&reach) = self.guesses.stores.get(&self.at).filter(|_| in_frame) {
            self.forget_unsaved(state, reach);
        }
    }
}
