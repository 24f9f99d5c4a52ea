//! Conditions: terms that are 0 or 1.

use plimsoll_ir::{Comparison, Scalar};

use super::{Definition, State, Term};
use crate::Tier;
use crate::domain::Range;

impl State<'_> {
    /// Whether the term is at least 0.
    pub fn at_least_zero(&mut self, term: Term) -> Term {
        match self.range(term) {
            range if range.lo >= 0 => Term::ONE,
            range if range.hi < 0 => Term::ZERO,
            _ => self.define(Definition::AtLeastZero(term), Range::of(Scalar::Bool)).into(),
        }
    }

    pub fn is_zero(&mut self, term: Term) -> Term {
        match self.range(term) {
            range if !range.contains(0) => Term::ZERO,
            range if range.lo == range.hi => Term::ONE,
            _ => {
                let positive = if term.scale < 0 { term.negated() } else { term };
                self.pure(Definition::IsZero(positive), Range::of(Scalar::Bool))
            }
        }
    }

    pub fn both(&mut self, a: Term, b: Term) -> Term {
        match (self.range(a).as_constant(), self.range(b).as_constant()) {
            (Some(0), _) | (_, Some(0)) => Term::ZERO,
            (Some(_), _) => b,
            (_, Some(_)) => a,
            _ => self.pure(Definition::Both(a, b), Range::of(Scalar::Bool)),
        }
    }

    pub fn fits(&mut self, term: Term, ty: Scalar) -> Term {
        let above = self.at_least_zero(term.shifted(-ty.least()));
        let below = self.at_least_zero(term.negated().shifted(ty.greatest()));
        self.both(above, below)
    }

    /// A comparison that the program makes, and so a hint at its invariants.
    pub fn compare(&mut self, comparison: Comparison, a: Term, b: Term) -> Term {
        let difference = self.subtract(a, b);
        let compared = match comparison {
            Comparison::Eq | Comparison::Ne | Comparison::Ge => difference,
            Comparison::Gt => difference.shifted(-1),
            Comparison::Le => difference.negated(),
            Comparison::Lt => difference.complement(),
        };
        self.note_comparison(compared);
        match comparison {
            Comparison::Eq => self.is_zero(compared),
            Comparison::Ne => self.is_zero(compared).inverted(),
            _ => self.at_least_zero(compared),
        }
    }

    pub fn note_comparison(&mut self, compared: Term) {
        let parts = self.parts(compared);
        if self.limits.tier > Tier::Coarse && !parts.is_empty() {
            self.comparisons.push(compared);
        }
        for &(symbol, factor) in &parts {
            let landmarks @ Some(_) = self.data(symbol).landmarks else { continue };
            let others = parts.iter().filter(|part| part.0 != symbol);
            let others = others.map(|part| self.range(part.0.into()).scaled(part.1));
            let rest = others.fold(Range::constant(compared.offset), Range::plus);
            self.note_landmark(landmarks, -rest.lo / factor);
            self.note_landmark(landmarks, -rest.hi / factor);
            self.note_landmark(landmarks, -compared.offset / factor);
        }
    }
}
