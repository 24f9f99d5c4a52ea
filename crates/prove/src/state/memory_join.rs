//! What objects hold where two paths meet.

use std::rc::Rc;

use super::memory::MOST_CELLS;
use super::{Cell, Contents, Context, Object, ObjectKind, State, Term};
use crate::Loss;

/// A cell that only one side has is kept while there are fewer than this.
const MOST_ONE_SIDED_CELLS: usize = 16;

/// An object's contents after a join, but for the values of its cells.
pub(super) struct Merge {
    object: Object,
    contents: Contents,
    /// For each cell, where its pair of values is.
    pairs: Vec<usize>,
}

impl State<'_> {
    /// Works out the contents of objects after a join. The values that their cells have on each
    /// side go to `pairs`.
    pub(super) fn begin_memory_merges(
        &mut self,
        objects: &[Object],
        sides: [Context; 2],
        pairs: &mut Vec<[Term; 2]>,
    ) -> Vec<Merge> {
        if objects.is_empty() {
            return Vec::new();
        }
        let contents_at = |state: &mut Self, side| {
            state.go_to(side);
            objects.iter().map(|&object| state.memory.contents(object)).collect::<Vec<_>>()
        };
        let second = contents_at(self, sides[1]);
        let both: Vec<[Rc<Contents>; 2]> =
            contents_at(self, sides[0]).into_iter().zip(second).map(Into::into).collect();
        let plan =
            |(&object, both): (&Object, &[Rc<Contents>; 2])| self.plan_merge(object, both, pairs);
        let mut merges: Vec<Merge> = objects.iter().zip(&both).map(plan).collect();
        for side in [0, 1] {
            self.go_to(sides[side]);
            for (Merge { object, contents, pairs: places }, both) in merges.iter_mut().zip(&both) {
                let kept = |cell: &Cell| contents.cell(cell.offset, cell.ty).is_some();
                let lanes = self.folded(&both[side], |cell| !kept(cell));
                contents.lanes.add_all(&lanes);
                for (cell, &place) in contents.cells.iter().zip(places.iter()) {
                    let value = self.peek(*object, &both[side], cell.offset, cell.ty);
                    // No program computes with bytes that it has not written, so any value serves.
                    let like_the_other =
                        || self.unknown(self.range_in(cell.value, cell.ty), Loss::Memory);
                    pairs[place][side] = value.unwrap_or_else(like_the_other);
                }
            }
        }
        merges
    }

    /// Keeps the cells that both sides have, and those at fixed offsets that either has written.
    fn plan_merge(
        &mut self,
        object: Object,
        [first, second]: &[Rc<Contents>; 2],
        pairs: &mut Vec<[Term; 2]>,
    ) -> Merge {
        self.steps += (1 + first.cells.len() + second.cells.len()) as u64;
        let mut contents = Contents::default();
        for (own, other) in [(first, second), (second, first)] {
            for cell in &own.cells {
                let twin = other.cell(cell.offset, cell.ty);
                let is_fixed = cell.dirty && cell.offset.as_constant().is_some();
                let has_room = contents.cells.len()
                    < if twin.is_some() { MOST_CELLS } else { MOST_ONE_SIDED_CELLS };
                let is_new = contents.cell(cell.offset, cell.ty).is_none();
                let wanted = twin.is_some() || (is_fixed && !self.is_blank(object, other));
                if wanted && has_room && is_new {
                    contents.cells.push(Rc::clone(twin.filter(|it| it.dirty).unwrap_or(cell)));
                }
            }
        }
        contents.unpublished = first.unpublished || second.unpublished;
        contents.in_use = first.in_use || second.in_use;
        let is_same = first.version == second.version;
        self.memory.versions += 1;
        contents.version = if is_same { first.version } else { self.memory.versions };
        let places = (pairs.len()..).take(contents.cells.len()).collect();
        pairs.extend(contents.cells.iter().map(|cell| [cell.value; 2]));
        Merge { object, contents, pairs: places }
    }

    fn is_blank(&self, object: Object, contents: &Contents) -> bool {
        !contents.in_use && self.memory.kind(object) == ObjectKind::Local
    }

    pub(super) fn finish_memory_merges(&mut self, merges: Vec<Merge>, values: &[Term]) {
        for Merge { object, mut contents, pairs } in merges {
            for (cell, place) in contents.cells.iter_mut().zip(pairs) {
                if cell.value != values[place] {
                    Rc::make_mut(cell).value = values[place];
                }
            }
            self.update(object, contents);
        }
    }
}
