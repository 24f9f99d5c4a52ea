//! The total of a private array, for programs that keep a running total of a window.
//!
//! Like a ceiling it is a cell at a negative offset. A store to one element adds the change to it,
//! and any other write that may touch the array forgets it.

use plimsoll_ir::Scalar;

use super::{Cell, Contents, Live, Object, Place, Pointer, State, Term};
use crate::Loss;
use crate::domain::Range;

/// Below the offset of every ceiling.
const FIRST_OFFSET: i128 = -1024;

/// The numbers of one type at some offsets of an object. Their total fits an `i64`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tally {
    pub object: Object,
    pub starts: Range,
    pub ty: Scalar,
}

impl Tally {
    pub fn new(object: Object, starts: Range, ty: Scalar) -> Option<Self> {
        let starts = Range::strided(starts.lo, starts.hi, starts.stride().into());
        let are_apart = starts.stride() >= ty.bytes().into();
        let is_small = ty.is_integer() && ty.bytes() <= 4 && starts.count() <= 1 << 16;
        (are_apart && is_small).then_some(Self { object, starts, ty })
    }

    /// Where the total is kept, if this is the tally of that number.
    pub fn place(self, number: usize) -> Place {
        Place { object: self.object, offset: FIRST_OFFSET - 8 * number as i128, ty: Scalar::I64 }
    }
}

impl Place {
    /// The array of which this place is the total.
    pub fn tally(self, tallies: &[Tally]) -> Option<Tally> {
        tally_at(tallies, Term::constant(self.offset))
    }
}

pub(super) fn tally_at(tallies: &[Tally], offset: Term) -> Option<Tally> {
    let below = usize::try_from(FIRST_OFFSET - offset.as_constant()?).ok()?;
    tallies.get(below / 8).copied()
}

impl State<'_> {
    /// The total of so many of the array's elements.
    fn total_range(&mut self, tally: Tally, contents: &Contents, count: i128) -> Range {
        let anywhere = self.unknown(tally.starts, Loss::Memory);
        let element = self.read(tally.object, contents, anywhere, tally.ty);
        element.unwrap_or(Range::of(tally.ty)).summed(Range::constant(count))
    }

    pub(super) fn unknown_total(&mut self, tally: Tally, contents: &Contents) -> Term {
        let range = self.total_range(tally, contents, tally.starts.count());
        self.symbol(range, Loss::Memory).into()
    }

    /// The cell with the total of an array that this is an element of.
    fn total_around(&self, contents: &Contents, at: Term, ty: Scalar) -> Option<(Tally, Cell)> {
        contents.cells.iter().find_map(|cell| {
            let tally = tally_at(&self.memory.tallies, cell.offset)?;
            (tally.ty == ty && self.starts(at).is_within(tally.starts)).then_some((tally, **cell))
        })
    }

    /// Says that the total, less an element that has just been loaded, is that of the others.
    pub(super) fn relate_to_total(
        &mut self,
        contents: &Contents,
        at: Term,
        ty: Scalar,
        element: Term,
    ) -> Live {
        let Some((tally, total)) = self.total_around(contents, at, ty) else { return Ok(()) };
        let others = self.total_range(tally, contents, tally.starts.count() - 1);
        self.record_difference(total.value, element, others)
    }

    /// The total after a store to one of its elements.
    pub(super) fn changed_total(
        &mut self,
        object: Object,
        to: Pointer,
        stored: Cell,
    ) -> Option<Cell> {
        let contents = self.memory.contents(object);
        let (tally, total) = self.total_around(&contents, stored.offset, stored.ty)?;
        // A short array is cleared one element at a time.
        let element = |at: i128| match stored.offset.as_constant()? == at {
            true => stored.value.as_constant(),
            false => contents.cell(Term::constant(at), tally.ty)?.value.as_constant(),
        };
        if let Some(sum) = tally.starts.members().map(element).sum() {
            return Some(Cell { value: Term::constant(sum), dirty: true, ..total });
        }
        let old = self.load(to, stored.ty).ok()?;
        let others = self.subtract(total.value, old);
        Some(Cell { value: self.add(others, stored.value), dirty: true, ..total })
    }

    /// Whether the cell is a total that a write of these bytes leaves as it is.
    pub(super) fn is_untouched_total(&self, cell: &Cell, at: Term, bytes: u32) -> bool {
        tally_at(&self.memory.tallies, cell.offset).is_some_and(|tally| {
            let window = Range::new(1 - i128::from(bytes), i128::from(tally.ty.bytes()) - 1);
            self.starts(at).minus(tally.starts).meet(window).is_none()
        })
    }

    /// The totals of the arrays that lie wholly in bytes which are set to zero.
    pub(super) fn cleared_totals(&self, object: Object, at: Term, bytes: u32) -> Vec<Cell> {
        let is_inside = |start: i128, it: &Tally| {
            start <= it.starts.lo
                && it.starts.hi + i128::from(it.ty.bytes()) <= start + i128::from(bytes)
        };
        let tallies = self.memory.tallies.iter().enumerate().filter(|(_, tally)| {
            tally.object == object && at.as_constant().is_some_and(|start| is_inside(start, tally))
        });
        let cell = |(number, tally): (usize, &Tally)| {
            let Place { offset, ty, .. } = tally.place(number);
            Cell { offset: Term::constant(offset), ty, value: Term::ZERO, dirty: true }
        };
        tallies.map(cell).collect()
    }
}
