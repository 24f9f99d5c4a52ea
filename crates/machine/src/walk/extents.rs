//! Where a table ends that the code does not index within known limits.
//!
//! The address that the code names need not be in the table. GCC names the first of a file's
//! constants and reaches the others by an offset, and any compiler may fold a constant of the index
//! into the address. Even the address of one table's first entry may thus stand for another table.
//! So an index with no check may reach every table that has a symbol. If it does not count from a
//! first entry, it may also reach the data nearby that has none.

use std::collections::BTreeMap;
use std::ops::Range as Span;

use super::Walker;
use super::targets::Table;
use crate::Reason;
use crate::image::Architecture;
use crate::ir::Position;
use crate::program::{Failure, Signature};
use crate::value::{Limits, Range, Val};

/// How many entries away a table with no symbol is looked for.
const MOST_FOLDED: u64 = 256;
/// No instruction adds more than this to the address that it is given.
const LONGEST_OFFSET: u64 = 1 << 16;
/// A smaller word in a table of functions marks a missing entry.
const LOWEST_FUNCTION: u64 = 256;
/// No compiler makes a shorter jump table.
const FEWEST_CASES: u64 = 4;
/// Reading this many entries is as much work as walking one instruction.
const ENTRIES_PER_STEP: usize = 4;

pub enum Extent {
    /// A compiler's own table.
    Table(Span<u64>),
    /// The table is this one, or another that has a symbol.
    Named(Span<u64>),
    /// The table is somewhere in here, among other data, or is another that has a symbol.
    Neighbourhood(Span<u64>),
}

impl Walker<'_, '_> {
    /// `origin` is the address that the code names. A table of offsets ends at `own_end` at the latest.
    /// The tests on the way keep the entry's address at or above `least`.
    pub(super) fn extent_of(
        &mut self,
        table: &Table,
        origin: u64,
        own_end: Option<u64>,
        least: i128,
    ) -> Option<Extent> {
        let image = self.program.image;
        let first = u64::try_from(table.steps.at_zero)
            .ok()
            .filter(|first| first.abs_diff(origin) < LONGEST_OFFSET);
        let indexed = first.and_then(|first| image.object_around(first));
        let Some(object) = indexed.or_else(|| image.object_around(origin)) else {
            return self.unnamed_table(table, origin, own_end).map(Extent::Table);
        };
        let counts_from_start = first.filter(|_| least < object.end.into()).is_some_and(|first| {
            first >= origin
                && first.checked_sub(object.start).is_some_and(|it| it < table.steps.stride)
        });
        if own_end.is_some()
            || (counts_from_start
                && !table.steps.descends
                && object.end - object.start > table.steps.stride
                && self.has_targets(table, &object)
                && !self.precedes_unused(&object))
        {
            let extent = if own_end.is_some() { Extent::Table } else { Extent::Named };
            return self.is_complete(table, &object).then(|| extent(object));
        }
        let (first, reach) = (first.unwrap_or(origin), MOST_FOLDED * table.steps.stride);
        let low = first.min(origin).saturating_sub(if table.steps.descends { reach } else { 0 });
        let high = first.max(origin).saturating_add(reach);
        let section = image.contents().map(|it| it.0).find(|it| it.contains(&origin))?;
        let (low, high) = (low.max(section.start), high.min(section.end - 1));
        let nearby = image.object_around(low).map_or(low, |it| it.start)
            ..image.object_around(high).map_or(high + 1, |it| it.end);
        let mut tables: Vec<_> = image.objects_within(object.start..nearby.end).collect();
        tables.retain(|it| self.has_targets(table, it));
        // Further away, a large number beside a function is more likely to be just that.
        if !tables.iter().take(2).all(|it| self.is_complete(table, it)) {
            return None;
        }
        image.constant(origin, 1)?;
        Some(Extent::Neighbourhood(nearby))
    }

    /// Where the entries of an extent lead that lie within `selected`.
    pub(super) fn targets_within(
        &mut self,
        table: &Table,
        extent: &Extent,
        selected: Range,
    ) -> Option<Vec<u64>> {
        let image = self.program.image;
        let targets_in = |this: &mut Self, span: &Span<u64>| -> Vec<u64> {
            let entries = table.steps.within(span.clone());
            let chosen = entries.filter(|&at| Range::exactly(at.into()).within(selected));
            chosen.filter_map(|at| this.entry_target(table, at)).collect()
        };
        let (Extent::Table(span) | Extent::Named(span) | Extent::Neighbourhood(span)) = extent;
        let mut targets = targets_in(self, span);
        if let Extent::Neighbourhood(_) = extent {
            targets.retain(|&it| self.is_plausible(it));
        }
        // With no function near the address, the table may as well be a variable.
        targets.first()?;
        if !matches!(extent, Extent::Table(_)) {
            for other in image.tables() {
                let entries = (other.end - other.start) / table.steps.stride;
                self.program
                    .spend(1 + entries as usize / ENTRIES_PER_STEP, self.at.address)
                    .ok()?;
                let mut more = targets_in(self, other);
                more.retain(|&it| image.starts_function(it) && self.is_plausible(it));
                targets.append(&mut more);
            }
        }
        Some(targets)
    }

    /// The range of each sum of an index and an address that the code names, near a table.
    pub(super) fn settle_indexing(&mut self) -> BTreeMap<Position, Range> {
        let mut ranges = BTreeMap::new();
        for node in 0..self.notes.len() {
            for (at, sum, known) in std::mem::take(&mut self.notes[node].indexing) {
                let bits = self.machine.pointer_bits;
                let sum = self.terms.unwrapped(&self.terms[sum], bits).without(self.slide);
                let sum = self.terms.low(&sum, bits);
                let sum = self.terms[sum].clone();
                let range = self.patient_solver().range(&sum, &[known], &Limits::new());
                let range = range.unwrap_or(Range::ALL);
                ranges.entry(at).and_modify(|it: &mut Range| *it = it.hull(range)).or_insert(range);
            }
        }
        ranges
    }

    fn has_targets(&mut self, table: &Table, object: &Span<u64>) -> bool {
        table.steps.within(object.clone()).any(|at| self.entry_target(table, at).is_some())
    }

    /// Whether no entry can change, and none may be a function outside the file, as in a chip's ROM.
    fn is_complete(&self, table: &Table, object: &Span<u64>) -> bool {
        let image = self.program.image;
        let is_foreign = |word: u64| {
            table.bytes == self.machine.pointer_bytes()
                && word >= LOWEST_FUNCTION
                && (image.architecture != Architecture::Thumb || word % 2 == 1)
                && !image.holds(word)
        };
        let mut words =
            table.steps.within(object.clone()).map(|at| image.constant(at, table.bytes));
        words.all(|word| word.is_some_and(|word| table.is_offset || !is_foreign(word)))
    }

    /// On x86-64 every table is named by some instruction, unless a constant has moved its address.
    fn precedes_unused(&mut self, object: &Span<u64>) -> bool {
        let image = self.program.image;
        let next = image.objects_within(object.end..u64::MAX).next();
        image.architecture == Architecture::X86_64
            && next.is_some_and(|next| self.program.next_reference(object.end - 1) != next.start)
    }

    /// Whether a word among other data, which leads to code, may be an entry of this jump's table.
    pub(super) fn is_plausible(&mut self, target: u64) -> bool {
        let (image, signature) = (self.program.image, Signature { address: target, aligned: true });
        if image.function_around(target).is_some() {
            return !self.is_inside_another(target);
        }
        // A linker's marks look like the labels of functions in assembly.
        let is_data =
            |it: Failure| matches!(it.reason, Reason::NotCode | Reason::UnknownInstruction);
        image.starts_function(target)
            && !self.program.callee(signature, self.at.address).is_err_and(is_data)
    }

    /// Whether a value is the address of a compiler's own table of places in this function. No
    /// variable of the source can hold that.
    pub(super) fn is_jump_table(&mut self, val: Val) -> bool {
        let (image, bytes) = (self.program.image, self.machine.pointer_bytes());
        let is_unnamed =
            |&at: &u64| image.object_around(at).or(image.function_around(at)).is_none();
        let Some(table) = self.as_address(val).filter(is_unnamed) else { return false };
        let Some(function) = image.function_around(self.at.address) else { return false };
        let is_case = |target: Option<u64>| {
            target.is_some_and(|it| function.start + 1 < it && it < function.end)
        };
        let absolute = |index: u64| image.constant(table + index * u64::from(bytes), bytes);
        let relative = |index: u64| {
            Some(table.wrapping_add_signed((image.constant(table + index * 4, 4)? as i32).into()))
        };
        (0..FEWEST_CASES).map(absolute).all(is_case) || (0..FEWEST_CASES).map(relative).all(is_case)
    }

    pub(super) fn starts_another(&self, target: u64) -> bool {
        let image = self.program.image;
        image.function_around(target).is_some_and(|it| it.start == target)
            && !image.name(target).contains(".cold")
    }

    /// No jump enters the middle of another function, unless that is this one's cold part.
    fn is_inside_another(&self, target: u64) -> bool {
        let image = self.program.image;
        let other = image.function_around(target).filter(|other| {
            other.start != target && image.function_around(self.at.address).as_ref() != Some(other)
        });
        other.is_some_and(|other| !image.name(other.start).contains(".cold"))
    }

    /// Without a symbol it is a compiler's own table, which begins with a place in this function.
    fn unnamed_table(
        &mut self,
        table: &Table,
        origin: u64,
        own_end: Option<u64>,
    ) -> Option<Span<u64>> {
        let image = self.program.image;
        let function = image.function_around(self.at.address)?;
        let is_local = |this: &mut Self, at| {
            this.entry_target(table, at)
                .is_some_and(|target| function.start < target && target <= function.end)
        };
        let first = table.steps.within(origin..u64::MAX).next()?;
        if let Some(end) = own_end {
            let past =
                table.steps.within(first..end).find(|&at| self.entry_target(table, at).is_none());
            return Some(first..past.unwrap_or(end));
        }
        // On x86-64 an absolute table may be named by an address that a constant in the index has moved.
        let may_be_moved = image.architecture == Architecture::X86_64;
        let next_table = self.program.next_reference(first);
        let is_past = |this: &mut Self, at| {
            if at < next_table {
                this.entry_target(table, at).is_none_or(|target| this.is_inside_another(target))
            } else {
                !may_be_moved || !is_local(this, at)
            }
        };
        let past = table.steps.within(first..u64::MAX).find(|&at| is_past(self, at))?;
        let mut earlier =
            std::iter::successors(Some(first), |at| at.checked_sub(table.steps.stride));
        let lowest = earlier
            .by_ref()
            .take_while(|&at| (may_be_moved || at == first) && is_local(self, at))
            .last()?;
        Some(lowest..past)
    }
}
