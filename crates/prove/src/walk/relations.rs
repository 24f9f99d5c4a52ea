//! Assuming and verifying the relations that are guessed to hold between private numbers.

use super::{Event, Walker};
use crate::state::{Live, Place, Pointer, Term};

impl Walker<'_, '_> {
    fn related_places(&self) -> impl Iterator<Item = Place> + Clone {
        self.relations.iter().flat_map(|relation| relation.places)
    }

    /// For the present values of its places, the terms of which a relation says one is at least 0.
    fn cases(&mut self, relation: usize) -> Live<[Term; 2]> {
        let relation = self.relations[relation];
        let [a, b] = relation.places.map(|Place { object, offset, ty }| {
            self.state.load(Pointer { offset: Term::constant(offset), ..object.into() }, ty)
        });
        let (a, b) = (a?, b?);
        Ok(relation.cases.map(|[first, second, offset]| {
            let sum = self.state.combine(Term::constant(offset), first, a);
            self.state.combine(sum, second, b)
        }))
    }

    /// The relations hold as long as none of their objects has been written.
    pub(super) fn assume_relations(&mut self) -> Live {
        let contents = |place: Place| self.state.memory.contents(place.object);
        let is_read = |it: Place| contents(it).cell(Term::constant(it.offset), it.ty).is_some();
        if self.related_places().all(is_read)
            || self.related_places().any(|it| contents(it).is_written())
        {
            return Ok(());
        }
        (0..self.relations.len()).try_for_each(|relation| {
            let [a, b] = self.cases(relation)?;
            self.state.assume_either(a, b)
        })
    }

    /// Logs each relation that what is about to be published may break.
    pub(super) fn verify_relations(&mut self) {
        for at in 0..self.relations.len() {
            let is_changed = |place: &Place| self.state.memory.contents(place.object).unpublished;
            if self.relations[at].places.iter().any(is_changed)
                && self.cases(at).is_ok_and(|cases| !self.state.proves_any(&cases))
            {
                self.log.push(Event::Broken(at));
            }
        }
    }
}
