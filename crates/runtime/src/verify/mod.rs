//! The verifier: the only way from bytes to a [`Module`], and the source of the VM's bounds.
//!
//! It trusts nothing that the compiler wrote. One pass over each function checks every operand and
//! finds the longest path; callees come first, so their figures are ready at each call.

mod error;
mod function;
mod limits;
mod paths;
mod trust;

pub use error::{Flaw, LoadError};
pub use limits::{Limits, OverLimit};
pub use trust::Trust;

use crate::bytecode::{Decoded, Kind, Sections};
use crate::state::Fields;

/// Bytecode that the verifier has accepted. The VM runs it with no check but those that its
/// instructions state.
#[derive(Clone, Copy, Debug)]
pub struct Module<'a> {
    sections: Sections<'a>,
    worst: Bound,
}

/// The most that one call of an entry takes, through every call and loop. Natives are left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bound {
    pub cost: u64,
    pub slots: u32,
}

impl Bound {
    pub fn slot_bytes(&self) -> u64 {
        u64::from(self.slots) * size_of::<u64>() as u64
    }
}

/// One cell of the verifier's working memory. It needs one for each function and each branch
/// that is still to land, and two for each open loop.
#[derive(Clone, Copy, Debug, Default)]
pub struct Note {
    cost: u64,
    /// A function's slots, a loop's start or a branch's target.
    place: u32,
    /// For a loop, where the notes of the code around it begin.
    link: u32,
}

/// Every entry's bound under one cost model.
pub struct Bounds<'a> {
    sections: &'a Sections<'a>,
    functions: &'a [Note],
}

impl Bounds<'_> {
    pub fn entry(&self, entry: u32) -> Option<Bound> {
        let note = self.functions.get(self.sections.entry(entry)?)?;
        Some(Bound { cost: note.cost, slots: note.place })
    }
}

impl<'a> Module<'a> {
    /// A number of notes that is enough for any file of this length. Most need far fewer.
    pub const fn enough_notes(file_bytes: usize) -> usize {
        file_bytes / Kind::Target.bytes()
    }

    /// Checks a file and derives its bounds. `notes` is free for other use afterwards.
    pub fn verify(file: &'a [u8], trust: Trust, notes: &mut [Note]) -> Result<Self, LoadError> {
        // Borrowing it where it lies spares a small stack the copy.
        let parsed = Sections::parse(file);
        let sections = parsed.as_ref().map_err(|error| *error)?;
        trust.admit(file, sections)?;
        if !Fields(sections.fields).fit(sections.instance_bytes as usize) {
            return Err(LoadError::Fields);
        }
        let bounds = analyse(sections, &|it| it.cost(), notes)?;
        let mut worst = Bound::default();
        for entry in 0..sections.entry_count() as u32 {
            let Bound { cost, slots } = bounds.entry(entry).ok_or(LoadError::Entry(entry))?;
            worst = Bound { cost: worst.cost.max(cost), slots: worst.slots.max(slots) };
        }
        Ok(Self { sections: *sections, worst })
    }

    #[inline]
    pub fn sections(&self) -> &Sections<'a> {
        &self.sections
    }

    pub fn fields(&self) -> Fields<'a> {
        Fields(self.sections.fields)
    }

    /// The highest figures of any entry, for a host to hold against its limits.
    #[inline]
    pub fn worst(&self) -> Bound {
        self.worst
    }

    /// The bounds under the standard cost table.
    pub fn bounds<'n>(&'n self, notes: &'n mut [Note]) -> Result<Bounds<'n>, LoadError> {
        self.bounds_with(&|it| it.cost(), notes)
    }

    /// The bounds under a host's own costs, which may include those of its natives.
    pub fn bounds_with<'n>(
        &'n self,
        cost: &dyn Fn(&Decoded) -> u64,
        notes: &'n mut [Note],
    ) -> Result<Bounds<'n>, LoadError> {
        analyse(&self.sections, cost, notes)
    }

    /// Bounds whose cost is the most calls of this native.
    pub fn native_calls<'n>(
        &'n self,
        native: u32,
        notes: &'n mut [Note],
    ) -> Result<Bounds<'n>, LoadError> {
        self.bounds_with(&|it| u64::from(it.operand(Kind::Native) == Some(native.into())), notes)
    }
}

fn analyse<'a>(
    sections: &'a Sections<'a>,
    cost: &dyn Fn(&Decoded) -> u64,
    notes: &'a mut [Note],
) -> Result<Bounds<'a>, LoadError> {
    let count = sections.function_count();
    let (functions, notes) = notes.split_at_mut_checked(count).ok_or(LoadError::TooFewNotes)?;
    for index in 0..count {
        let Bound { cost, slots } = function::verify(sections, &functions[..index], cost, notes)?;
        functions[index] = Note { cost, place: slots, link: 0 };
    }
    Ok(Bounds { sections, functions })
}
