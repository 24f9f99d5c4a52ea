//! Assuming and verifying the relations that are guessed to hold between private numbers.

use super::{Event, Walker};
use crate::relations::Relation;
use crate::state::{Linear, Live, Place, Pointer, State, Term};

fn load(state: &mut State<'_>, Place { object, offset, ty }: Place) -> Live<Term> {
    state.load(Pointer { offset: Term::constant(offset), ..object.into() }, ty)
}

fn value(state: &mut State<'_>, sum: &Linear) -> Live<Term> {
    sum.parts.iter().try_fold(Term::constant(sum.offset), |sum, &(place, factor)| {
        load(state, place).map(|part| state.combine(sum, factor, part))
    })
}

/// For the present values of its places, the terms of which a relation says one is at least 0.
fn cases(state: &mut State<'_>, relation: &Relation) -> Live<[Term; 2]> {
    let second = value(state, &relation.cases[1])?;
    let Some((place, mode)) = relation.mode else {
        return Ok([value(state, &relation.cases[0])?, second]);
    };
    let present = load(state, place)?;
    Ok([state.is_zero(present.shifted(-mode)).negated(), second])
}

impl Walker<'_, '_> {
    /// The relations hold as long as none of their objects has been written.
    pub(super) fn assume_relations(&mut self) -> Live {
        let contents = |place: &Place| self.state.memory.contents(place.object);
        let is_read = |it: &Place| contents(it).cell(Term::constant(it.offset), it.ty).is_some();
        if self.related.iter().all(is_read)
            || self.related.iter().any(|it| contents(it).is_written())
        {
            return Ok(());
        }
        self.relations.iter().try_for_each(|relation| {
            let [a, b] = cases(&mut self.state, relation)?;
            match relation.mode {
                Some(_) => self.state.assume_unless(a, b),
                None => self.state.assume_either(a, b),
            }
        })
    }

    /// Logs each relation that what is about to be published may break.
    pub(super) fn verify_relations(&mut self) {
        for (at, relation) in self.relations.iter().enumerate() {
            let is_changed = |place: Place| self.state.memory.contents(place.object).unpublished;
            if relation.places().any(is_changed)
                && !self.broken.contains(&at)
                && cases(&mut self.state, relation).is_ok_and(|it| !self.state.proves_any(&it))
            {
                self.log.push(Event::Broken(at));
            }
        }
    }
}
