//! Finds where indirect jumps and calls can go.
//!
//! A target is a constant, a choice among targets, or a function of one entry of a constant table.
//! The entries are those that the index can select. Where the code does not limit the index, they
//! are all those of each table that it may be, since memory-safe code stays inside one. `extents`
//! finds those.

use std::collections::BTreeSet;
use std::ops::Range as Span;

use super::Walker;
use super::extents::Extent;
use crate::flow::Exit;
use crate::ir::mask;
use crate::program::Failure;
use crate::value::{Atom, Kind, Known, Limits, Range, Val};
use crate::{Assumption, Reason};

/// A table that follows its jump is named by an address within this many bytes of its start.
const INLINE_REACH: u64 = 8;
const MOST_PADDING: u64 = 2;
const MOST_ENTRIES: i128 = 1 << 20;
/// How many choices deep one target may be.
const MOST_CHOICES: usize = 8;

/// One way of reaching an indirect jump.
#[derive(Clone)]
struct Way {
    target: Val,
    known: Vec<Known>,
    chosen: Vec<(Atom, Val)>,
    depth: usize,
}

/// Values for some atoms, and what is known when they have them.
type Alternative = (Vec<(Atom, Val)>, Option<Known>);

pub(super) struct Table {
    target: Val,
    entry: Atom,
    pub bytes: u16,
    /// Whether its entries are distances, and not addresses.
    pub is_offset: bool,
    pub steps: Steps,
}

/// Evenly spaced addresses.
pub(super) struct Steps {
    pub stride: u64,
    /// One of them.
    through: i128,
    /// The one that an index of zero selects.
    pub at_zero: i128,
    /// Whether a larger index may select a lower one.
    pub descends: bool,
}

fn span(range: Range) -> Span<u64> {
    range.low as u64..(range.high as u64).saturating_add(1)
}

impl Walker<'_, '_> {
    pub(super) fn resolve_targets(&mut self) -> Result<(), Failure> {
        for node in 0..self.notes.len() {
            let (Some((target, known)), Some(block)) =
                (self.notes[node].indirect, self.nest.nodes[node].block)
            else {
                continue;
            };
            let block = &self.blocks[block];
            self.at = block.end;
            self.after_jump = block.instructions.last().map_or(0, |jump| jump.next.address);
            self.stays_within = !self.notes[node].may_be_open;
            let mut found = BTreeSet::new();
            let way = Way { target, known: vec![known], chosen: Vec::new(), depth: 0 };
            if self.collect_targets(&way, &mut found).is_none() {
                let is_open = self.notes[node].may_be_open && !self.frame.is_saved(target);
                if !is_open && !matches!(block.exit, Exit::Call(_)) {
                    return Err(self.unresolved(target));
                }
                self.guesses.hints.open.insert(block.end);
                self.revised = true;
                continue;
            }
            if self.guesses.hints.open.contains(&block.end) && !found.is_empty() {
                return Err(self.unresolved(target));
            }
            let hinted = self.guesses.hints.targets.entry(block.end).or_default();
            self.revised |= !found.is_subset(hinted);
            hinted.append(&mut found);
        }
        Ok(())
    }

    fn unresolved(&mut self, target: Val) -> Failure {
        let (at, lost_stack) = (self.at, self.lost_stack());
        // A return that misses is most often the result of an unknown stack pointer.
        if let Err(failure @ Failure { reason: Reason::DynamicStack, .. }) = self.settle_frame() {
            return failure;
        }
        (self.at, self.revised) = (at, false);
        lost_stack.unwrap_or(self.failure(match self.frame.is_saved(target) {
            true => Reason::UnbalancedReturn,
            false => Reason::UnresolvedJump,
        }))
    }

    fn collect_targets(&mut self, way: &Way, found: &mut BTreeSet<u64>) -> Option<()> {
        self.program.spend(1, self.at.address).ok()?;
        if let Some(address) = self.as_target(way.target) {
            found.insert(address);
            return Some(());
        }
        let mut leaves = self.terms.leaves_of(&self.terms[way.target]);
        leaves.retain(|&leaf| leaf != self.slide);
        if let Some(ways) = leaves.iter().find_map(|&leaf| self.alternatives(leaf)) {
            return ways.into_iter().try_for_each(|(chosen, known)| {
                let mut next = Way {
                    target: self.terms.substitute(way.target, &chosen),
                    depth: way.depth + 1,
                    ..way.clone()
                };
                next.known.extend(known);
                next.chosen.extend(chosen);
                (next.depth <= MOST_CHOICES).then(|| self.collect_targets(&next, found))?
            });
        }
        if let [entry] = leaves[..]
            && let Kind::Loaded { address, bytes } = self.terms.kind(entry)
            && self.table_targets(way, entry, address, bytes, found).is_some()
        {
            return Some(());
        }
        self.computed_targets(way, found)
    }

    /// The addresses that a value steps through, and the range that it has on a way.
    fn addresses(&mut self, val: Val, way: &Way) -> Option<(Steps, Option<Range>)> {
        let bits = self.machine.pointer_bits;
        let address = self.terms.unwrapped(&self.terms[val], bits);
        if address.coefficient(self.slide) != i128::from(self.program.image.movable) {
            return None;
        }
        let address = address.without(self.slide);
        // A signed index is kept raised by half its range.
        let zero = |atom| match self.terms.kind(atom) {
            Kind::Low(index, bits @ 8..) if self.terms[index].constant.abs() > 1 << (bits - 2) => {
                Some(1 << (bits - 1))
            }
            _ => Some(0),
        };
        let steps = Steps {
            at_zero: address.evaluate(zero)? & i128::from(mask(bits)),
            descends: address.terms.iter().any(|term| term.1 < 0),
            stride: u64::try_from(address.common_divisor()).ok()?.max(1),
            through: address.constant,
        };
        let address = self.terms.low(&address, bits);
        let address = self.terms[address].clone();
        Some((steps, self.patient_solver().range(&address, &way.known, &Limits::new())))
    }

    /// The least that an address in the image can be on a way, if its sum does not wrap.
    fn least_address(&mut self, val: Val, way: &Way) -> i128 {
        let address = self.terms.unwrapped(&self.terms[val], self.machine.pointer_bits);
        let negated = address.without(self.slide).times(-1);
        self.patient_solver().maximum(&negated, &way.known, &Limits::new()).map_or(0, |it| -it)
    }

    /// A jump into a row of instructions, each of which jumps on.
    fn computed_targets(&mut self, way: &Way, found: &mut BTreeSet<u64>) -> Option<()> {
        let function = self.program.image.function_around(self.at.address)?;
        let (steps, Some(range)) = self.addresses(way.target, way)? else { return Some(()) };
        let is_local =
            range.within(Range::new(function.start.into(), i128::from(function.end) - 1));
        let rounding = !u64::from(self.machine.ignores_lowest_target_bit);
        is_local.then(|| found.extend(steps.within(span(range)).map(|target| target & rounding)))
    }

    /// What an atom that is one of several values may be.
    fn alternatives(&self, atom: Atom) -> Option<Vec<Alternative>> {
        match self.terms.kind(atom) {
            Kind::Select(_, then, otherwise) => {
                Some([then, otherwise].map(|val| (vec![(atom, val)], None)).into())
            }
            Kind::Choice { join, .. } => {
                let join = &self.terms.joins[join];
                let values = |arm: usize| {
                    join.columns.iter().map(|(atom, values)| (*atom, values[arm])).collect()
                };
                Some(
                    join.arms
                        .iter()
                        .enumerate()
                        .map(|(arm, &known)| (values(arm), Some(known)))
                        .collect(),
                )
            }
            _ => None,
        }
    }

    fn table_targets(
        &mut self,
        way: &Way,
        entry: Atom,
        address: Val,
        bytes: u16,
        found: &mut BTreeSet<u64>,
    ) -> Option<()> {
        let image = self.program.image;
        let noted_origin = self.origins.get(&address).copied();
        let address = way
            .chosen
            .iter()
            .fold(address, |address, &choice| self.terms.substitute(address, &[choice]));
        let (steps, Some(selected)) = self.addresses(address, way)? else { return Some(()) };
        // In a table of offsets from itself, an entry of zero gives its address.
        let zero = self.terms.intern(0);
        let base = self.terms.substitute(way.target, &[(entry, zero)]);
        // Thumb code may set the lowest bit of an address.
        let base =
            self.as_address(base).filter(|&base| base > 1 && image.function_around(base).is_none());
        let origin = base.or(noted_origin);
        let is_offset = base.is_some() || bytes < self.machine.pointer_bytes();
        let table = Table { target: way.target, entry, bytes, is_offset, steps };
        let in_code = origin.is_some_and(|origin| image.function_around(origin).is_some());
        let inline =
            origin.filter(|_| in_code).and_then(|origin| self.inline_table(&table, origin));
        let own_end = origin
            .filter(|_| is_offset && !in_code)
            .map(|origin| self.program.next_reference(origin));
        let end = own_end.or(inline.as_ref().map(|inline| inline.end));
        let is_few = selected.width() / i128::from(table.steps.stride) < MOST_ENTRIES;
        let entries = (is_few && end.is_none_or(|end| selected.high < end.into()))
            .then(|| table.steps.within(span(selected)));
        let proved: Option<Vec<u64>> =
            entries.and_then(|entries| entries.map(|at| self.entry_target(&table, at)).collect());
        let targets = match proved {
            Some(targets) => targets,
            // A constant added to what may be an address in the frame need not be a table.
            None if self.terms.is_framed(address) => return None,
            // An offset from a pointer looks like an index from a table at a low address, but is not scaled.
            None if table.steps.stride < bytes.into() => return None,
            None => {
                let extent = match in_code {
                    true => Extent::Table(inline?),
                    false => {
                        let (origin, least) = (origin?, self.least_address(address, way));
                        self.extent_of(&table, origin, own_end, least)?
                    }
                };
                let mut targets = self.targets_within(&table, &extent, selected)?;
                // A jump table ends where a table of functions begins.
                let is_local = |&target: &u64| !self.starts_another(target);
                if self.stays_within && targets.iter().any(is_local) {
                    targets.retain(is_local);
                }
                let place = image.place(self.at.address);
                self.program.assume(match extent {
                    Extent::Table(_) => Assumption::WithinTable(place),
                    _ => Assumption::WithinAnyTable(place),
                });
                targets
            }
        };
        found.extend(
            targets.into_iter().filter(|&target| !self.is_past_function(target, is_offset)),
        );
        Some(())
    }

    /// The extent of a table that follows its jump. It ends where the first of its targets begins.
    fn inline_table(&mut self, table: &Table, origin: u64) -> Option<Span<u64>> {
        let function = self.program.image.function_around(self.at.address)?;
        let (after, base) = (self.after_jump, u64::try_from(table.steps.through).ok());
        // A constant in the index moves `base`, so it tells only whether a short jump is padded.
        let is_padded = after == self.at.address + 2 && base != Some(after);
        let start = after.next_multiple_of(if is_padded { 4 } else { table.bytes.into() });
        if origin.abs_diff(start) > INLINE_REACH {
            return None;
        }
        let mut end = function.end;
        for at in table.steps.within(start..function.end) {
            match self.entry_target(table, at).filter(|_| at < end) {
                // Padding reads as a jump into the table itself, or far away.
                Some(target) if (start..=at).contains(&target) => return Some(start..at),
                Some(target) if !(function.start..=function.end).contains(&target) => {
                    return (at + MOST_PADDING >= end).then_some(start..at);
                }
                Some(target) if target > at => end = end.min(target),
                Some(_) => {}
                None => return Some(start..at.min(end)),
            }
        }
        Some(start..end)
    }

    /// Where an entry leads, if it is constant and leads to code.
    pub(super) fn entry_target(&mut self, table: &Table, at: u64) -> Option<u64> {
        let value = self.constant_at(at, table.bytes)?;
        let target = self.terms.substitute(table.target, &[(table.entry, value)]);
        let (target, image) = (self.as_target(target)?, self.program.image);
        (image.code(target).is_some()
            || image.outside(target).is_some()
            || self.is_past_function(target, true))
        .then_some(target)
    }

    /// Compilers point the cases that cannot happen just past the function's last byte.
    fn is_past_function(&self, target: u64, is_offset: bool) -> bool {
        let image = self.program.image;
        image.function_around(self.at.address).is_some_and(|function| function.end == target)
            && (is_offset || !image.starts_function(target))
    }
}

impl Steps {
    pub fn within(&self, span: Span<u64>) -> impl Iterator<Item = u64> + use<> {
        let skipped = (self.through - i128::from(span.start)).rem_euclid(self.stride.into());
        (span.start.saturating_add(skipped as u64)..span.end).step_by(self.stride as usize)
    }
}
