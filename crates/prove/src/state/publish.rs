//! Handing what has been written to private objects over to their invariants.

use super::{Contents, Definition, Object, State, Term};
use crate::domain::{Lane, Lanes, Range};

/// How many of the choices that lead to a written value are looked through.
const MOST_CHOICES: u32 = 64;

impl State<'_> {
    /// What has been written to private objects since they were last published.
    pub fn publish(&mut self) -> Vec<(Object, Lanes)> {
        let unpublished = self.memory.unpublished.clone().into_iter();
        let written = unpublished.map(|object| {
            let contents = self.memory.contents(object);
            self.update(object, Contents { unpublished: false, ..Contents::clone(&contents) });
            let mut lanes = contents.lanes.clone();
            for cell in contents.cells.iter().filter(|cell| cell.dirty && !cell.is_ghost()) {
                let Ok(range) = self.sharp_range(cell.value) else { continue };
                let range = range.narrowed(Range::of(cell.ty));
                let kept = Definition::Kept(object, cell.offset, cell.ty);
                if let Some(range) = self.new_values(cell.value, range, kept, &mut { MOST_CHOICES })
                {
                    lanes.add(Lane::numbers(self.starts(cell.offset), cell.ty, range));
                }
            }
            (object, lanes)
        });
        written.collect()
    }

    /// The part of `range` that a value can have on the paths where it is not the `kept` one.
    fn new_values(
        &self,
        value: Term,
        range: Range,
        kept: Definition,
        left: &mut u32,
    ) -> Option<Range> {
        let ([(symbol, 1)], 0, 1..) = (&self.parts(value)[..], value.offset, *left) else {
            return Some(range);
        };
        *left -= 1;
        match self.data(*symbol).definition {
            definition if definition == kept => None,
            Definition::Choice(join, choice) => {
                let choice = &self.joins[join as usize].choices[choice as usize];
                let sides = choice.values.into_iter().zip(choice.ranges);
                let sides = sides.filter_map(|(value, side)| {
                    self.new_values(value, side.meet(range)?, kept, left)
                });
                sides.reduce(Range::join)
            }
            _ => Some(range),
        }
    }
}
