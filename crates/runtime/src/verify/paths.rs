//! The longest path through one function, found in one pass over its code.
//!
//! Branches go forwards, so a point's cost is final when the pass gets there. Each branch waits in
//! a heap, ordered by target. A loop's body starts again from cost 0 with a heap of its own, so a
//! branch from outside is never offered a place inside. A branch that is passed over has therefore
//! aimed into a loop or an instruction, and the caller refuses it.
//!
//! The notes are a stack: the outer heap, then for each open loop the cost of its dearest skipped
//! pass, the way into it, and its heap.

use super::{LoadError, Note};

/// Branches with one target share a note if it is this near the top of the heap, as the arms of an
/// `else if` chain are.
const NOTES_SEARCHED: usize = 4;

pub(super) struct Paths<'a> {
    notes: &'a mut [Note],
    heap_start: usize,
    heap_end: usize,
    /// The dearest way here, from the start of the innermost loop's body or of the function.
    cost: u64,
}

fn sum(a: u64, b: u64) -> Result<u64, LoadError> {
    a.checked_add(b).ok_or(LoadError::Unbounded)
}

impl<'a> Paths<'a> {
    pub(super) fn new(notes: &'a mut [Note]) -> Self {
        Self { notes, heap_start: 0, heap_end: 0, cost: 0 }
    }

    fn heap(&mut self) -> &mut [Note] {
        &mut self.notes[self.heap_start..self.heap_end]
    }

    /// The nearest target of a waiting branch.
    pub(super) fn next_target(&mut self) -> Option<u32> {
        self.heap().first().map(|note| note.place)
    }

    /// Joins the branches that land at `offset`, and says whether any do.
    pub(super) fn arrive(&mut self, offset: u32) -> bool {
        let any_land = self.next_target() == Some(offset);
        while self.next_target() == Some(offset) {
            self.cost = self.cost.max(self.pop().cost);
        }
        any_land
    }

    pub(super) fn spend(&mut self, cost: u64) -> Result<(), LoadError> {
        self.cost = sum(self.cost, cost)?;
        Ok(())
    }

    pub(super) fn branch(&mut self, target: u32) -> Result<(), LoadError> {
        self.wait(Note { cost: self.cost, place: target, link: 0 })
    }

    /// Ends the path that would fall through, and gives its cost.
    pub(super) fn stop(&mut self) -> u64 {
        core::mem::take(&mut self.cost)
    }

    /// Ends a pass of the innermost loop from the middle of its body.
    pub(super) fn skip_to_next_pass(&mut self) {
        let cost = self.stop();
        let skips = &mut self.notes[self.heap_start - 2];
        skips.cost = skips.cost.max(cost);
    }

    pub(super) fn enter_loop(&mut self, offset: u32) -> Result<(), LoadError> {
        let note = Note { cost: self.stop(), place: offset, link: self.heap_start as u32 };
        self.append(Note::default())?;
        self.append(note)?;
        self.heap_start = self.heap_end;
        Ok(())
    }

    /// The offset at which the innermost open loop was entered.
    pub(super) fn innermost_loop(&self) -> Option<u32> {
        Some(self.notes[self.heap_start.checked_sub(1)?].place)
    }

    /// Closes the innermost loop, whose body ends here. At worst, every way out of it is taken in
    /// the last pass, after `cap - 1` whole ones.
    pub(super) fn leave_loop(&mut self, cap: u64) -> Result<(), LoadError> {
        let (entry, exits) = (self.notes[self.heap_start - 1], self.heap_start..self.heap_end);
        self.cost = self.cost.max(self.notes[self.heap_start - 2].cost);
        let whole_passes = self.cost.checked_mul(cap.saturating_sub(1));
        let before_last_pass = sum(entry.cost, whole_passes.ok_or(LoadError::Unbounded)?)?;
        (self.heap_start, self.heap_end) = (entry.link as usize, self.heap_start - 2);
        for exit in exits {
            let exit = self.notes[exit];
            self.wait(Note { cost: sum(before_last_pass, exit.cost)?, ..exit })?;
        }
        self.spend(before_last_pass)
    }

    fn append(&mut self, note: Note) -> Result<(), LoadError> {
        *self.notes.get_mut(self.heap_end).ok_or(LoadError::TooFewNotes)? = note;
        self.heap_end += 1;
        Ok(())
    }

    fn wait(&mut self, note: Note) -> Result<(), LoadError> {
        let mut near = self.heap().iter_mut().take(NOTES_SEARCHED);
        if let Some(same) = near.find(|other| other.place == note.place) {
            same.cost = same.cost.max(note.cost);
            return Ok(());
        }
        self.append(note)?;
        let heap = self.heap();
        let mut child = heap.len() - 1;
        while child > 0 && heap[(child - 1) / 2].place > note.place {
            heap.swap(child, (child - 1) / 2);
            child = (child - 1) / 2;
        }
        Ok(())
    }

    fn pop(&mut self) -> Note {
        let nearest = self.notes[self.heap_start];
        self.heap_end -= 1;
        self.notes[self.heap_start] = self.notes[self.heap_end];
        let (heap, mut parent) = (self.heap(), 0);
        while let Some(child) = (2 * parent + 1..heap.len().min(2 * parent + 3))
            .min_by_key(|&child| heap[child].place)
            .filter(|&child| heap[child].place < heap[parent].place)
        {
            heap.swap(parent, child);
            parent = child;
        }
        nearest
    }
}
