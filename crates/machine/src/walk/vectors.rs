//! Notices the code that may change a Cortex-M's handlers.
//!
//! It may install another table, write to the one in use, or copy that one to memory which the chip
//! then maps in its place. Only the first can tell which handlers there will be.

use std::ops::Range as Span;

use super::Walker;
use super::state::State;
use crate::flow::bit;
use crate::graph::Inputs;
use crate::ir::SystemEffect;
use crate::program::Callee;
use crate::value::{Atom, Kind, Val};

/// Where a Cortex-M keeps the address of its vector table.
const VECTOR_TABLE_OFFSET: u64 = 0xe000_ed08;
/// Where the handlers are on a core without that register, whatever the chip maps there.
const FIXED_HANDLERS: Span<u64> = 8..192;
/// The bytes of the stack's top and the reset vector, which start-up code may read.
const FIRST_WORDS: u64 = 8;
/// A lower address may as well be a size, or an offset from a null pointer.
const LOWEST_DISTINCT: u64 = 1 << 16;

impl Walker<'_, '_> {
    fn lose_vectors(&mut self) {
        self.note_event(SystemEffect::SetsTrapVector, None);
    }

    fn is_at(&self, address: Val, span: &Span<u64>) -> bool {
        self.terms[address].as_constant().is_some_and(|it| span.contains(&(it as u64)))
    }

    /// Whether an address is that of a word which an index selects, counting from within a span.
    fn indexes(&self, address: Val, span: &Span<u64>) -> bool {
        let address = self.terms.unwrapped(&self.terms[address], 32);
        let [(index, step @ 4..)] = address.terms[..] else { return false };
        let zero = match self.terms.kind(index) {
            // A signed index is kept raised by half its range.
            Kind::Low(inner, bits @ 8..=16)
                if self.terms[inner].constant.abs() > 1 << (bits - 2) =>
            {
                1 << (bits - 1)
            }
            Kind::Unknown | Kind::Loaded { .. } | Kind::Low(..) => 0,
            // A pointer that is aligned, or is one of several, is also a multiple of something.
            _ if span.start < LOWEST_DISTINCT => return false,
            _ => 0,
        };
        span.contains(&u64::from((address.constant + step * zero) as u32))
    }

    pub(super) fn note_vector_store(&mut self, address: Val, value: Option<Val>) {
        let (terms, image) = (&self.terms, self.program.image);
        let is_offset = |it: Val| terms[it].as_constant() == Some(VECTOR_TABLE_OFFSET.into());
        let is_table = |&leaf: &Atom| matches!(terms.kind(leaf), Kind::Loaded { address, .. } if is_offset(address));
        let stored = value.and_then(|val| terms[val].as_constant()).map(|it| it as u64);
        if is_offset(address) {
            return self.note_event(SystemEffect::SetsTrapVector, stored);
        }
        // As CMSIS installs a handler, in whatever table is in use.
        if terms[address].atoms().flat_map(|atom| terms.leaves(atom)).any(is_table) {
            return self.lose_vectors();
        }
        let Some(table) = &self.program.vectors else { return };
        let is_handler = stored.is_some_and(|it| image.function_pointed_to(it).is_some());
        let writes = |span: &Span<u64>| {
            self.indexes(address, span)
                || (self.is_at(address, span) && (is_handler || span.start >= LOWEST_DISTINCT))
        };
        let is_variable = image.variables.iter().any(|it| it.1.contains(&FIXED_HANDLERS.start));
        // Linker scripts set a section aside for the table that is mapped in.
        let mut set_aside = image.variables.iter().filter(|it| it.0.contains("vector"));
        if writes(table)
            || (!is_variable && writes(&FIXED_HANDLERS))
            || set_aside.any(|it| writes(&it.1))
            || stored.is_some_and(|it| self.may_change_vectors(it))
        {
            self.lose_vectors();
        }
    }

    pub(super) fn note_vector_load(&mut self, address: Val) {
        let Some(table) = &self.program.vectors else { return };
        let handlers = table.start + FIRST_WORDS..table.end;
        if self.indexes(address, table)
            || (table.start >= LOWEST_DISTINCT && self.is_at(address, &handlers))
        {
            self.lose_vectors();
        }
    }

    /// Whether a store through a pointer could change a handler. The start of a constant table is
    /// also that of the flash, which code names for other reasons.
    fn may_change_vectors(&self, pointer: u64) -> bool {
        let is_within = |table: &Span<u64>| {
            table.start >= LOWEST_DISTINCT
                && table.contains(&pointer)
                && (pointer > table.start || self.program.image.constant(pointer, 1).is_none())
        };
        pointer == VECTOR_TABLE_OFFSET || self.program.vectors.as_ref().is_some_and(is_within)
    }

    pub(super) fn note_vector_arguments(&mut self, callee: Option<&Callee>, state: &State) {
        let Some(table) = self.program.vectors.clone() else { return };
        let may_copy = table.start >= LOWEST_DISTINCT && callee.is_none_or(Callee::has_loops);
        for &reg in self.machine.arguments {
            let Some(value) = self.terms[state.registers[usize::from(reg.0)]].as_constant() else {
                continue;
            };
            // What has just set `VTOR` may be left in a register that the callee does not read.
            let is_read = || match callee {
                Some(Callee::Inside(signature, function)) => {
                    Inputs::default().of(*signature, function, self.program) & bit(reg) != 0
                }
                _ => true,
            };
            let value = value as u64;
            if (self.may_change_vectors(value) || (may_copy && value == table.start)) && is_read() {
                self.lose_vectors();
            }
        }
    }
}
