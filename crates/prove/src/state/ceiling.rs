//! A bound on all the elements of a local array whose elements are updated in place.
//!
//! The *ceiling* for a type is a number that no load of that type from the object exceeds. It is
//! kept as a cell at a negative offset, so joins and loops treat it as any other number. That gives
//! it a step, and so bounds a table of counters by the passes of the loop that fills it.

use plimsoll_ir::Scalar;

use super::{Cell, Contents, Live, Object, ObjectKind, State, Term};
use crate::Loss;
use crate::domain::Range;

/// A ceiling that may be this high says nothing, as a `u64` may lie above it.
const UNLIMITED: i128 = i64::MAX as i128;

fn place(ty: Scalar) -> Term {
    Term::constant(-8 * (1 + ty as i128))
}

/// The type whose ceiling is at this offset.
pub(super) fn bounded_type(offset: Term) -> Option<Scalar> {
    let offset = offset.as_constant().filter(|&offset| offset < 0)?;
    Scalar::ALL.get((-offset / 8 - 1) as usize).copied()
}

impl State<'_> {
    /// The ceiling that the lanes give.
    pub(super) fn ceiling_of_lanes(
        &mut self,
        object: Object,
        contents: &Contents,
        ty: Scalar,
    ) -> Option<Term> {
        let anywhere =
            self.unknown(Range::strided(0, u32::MAX.into(), ty.bytes().into()), Loss::Memory);
        let highest = self.read(object, contents, anywhere, ty)?.hi;
        Some(Term::constant(highest.min(UNLIMITED)))
    }

    /// Says that a number which has just been loaded is under the ceiling.
    pub(super) fn put_under_ceiling(
        &mut self,
        contents: &Contents,
        loaded: Term,
        ty: Scalar,
    ) -> Live {
        let (Some(ceiling), &[(symbol, _)]) =
            (contents.cell(place(ty), Scalar::I64), &self.parts(loaded)[..])
        else {
            return Ok(());
        };
        if self.range(ceiling.value).hi >= UNLIMITED && ty == Scalar::U64 {
            return Ok(());
        }
        self.anchor(symbol, ceiling.value, Range::at_most(0));
        self.record(loaded, Range::at_most(self.range(ceiling.value).hi))
    }

    /// The ceiling after a store, if there was one or the store updates an element in place.
    pub(super) fn raised_ceiling(
        &mut self,
        object: Object,
        stored: Term,
        ty: Scalar,
    ) -> Option<Cell> {
        let (contents, offset) = (self.memory.contents(object), place(ty));
        let elements = self.memory.landmarks(object, Range::ALL);
        let is_update = elements.is_some() && self.landmarks_of(stored) == elements;
        let is_wanted = is_update || contents.cell(offset, Scalar::I64).is_some();
        if !is_wanted || ty.is_float() || self.memory.kind(object) != ObjectKind::Local {
            return None;
        }
        let old = self.peek(object, &contents, offset, Scalar::I64)?;
        let rise = self.distance(stored, old).hi.max(0);
        let fits = self.range(old).shifted(rise).fits(Scalar::I64);
        fits.then(|| Cell { offset, ty: Scalar::I64, value: old.shifted(rise), dirty: true })
    }
}
