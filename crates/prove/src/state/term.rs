//! Linear terms over symbols, and their ranges.
//!
//! A term is `scale * form + offset`. A form's coefficients share no factor and the first is
//! positive, so terms that differ only in scale and offset share one form, and the facts on it.

use std::rc::Rc;

use num_integer::Integer;
use smallvec::{SmallVec, smallvec};

use super::{Context, State};
use crate::Loss;
use crate::domain::Range;

const MOST_PARTS: usize = 6;
const LARGEST_COEFFICIENT: i128 = 1 << 62;
const LARGEST_OFFSET: i128 = 1 << 100;

/// Later symbols compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Form {
    Zero,
    Symbol(Symbol),
    Sum(u32),
}

pub(super) struct Sum {
    pub parts: Rc<[(Symbol, i64)]>,
    /// The newest fact on its range in the current context.
    pub refinement: Option<Context>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term {
    pub(super) form: Form,
    pub(super) scale: i64,
    pub(super) offset: i128,
}

/// Symbols in order, each with its coefficient.
pub type Parts = SmallVec<[(Symbol, i128); MOST_PARTS]>;

impl From<Symbol> for Term {
    fn from(symbol: Symbol) -> Self {
        Form::Symbol(symbol).into()
    }
}

impl From<Form> for Term {
    fn from(form: Form) -> Self {
        Self { form, scale: 1, offset: 0 }
    }
}

impl Term {
    pub const ZERO: Self = Self::constant(0);
    pub const ONE: Self = Self::constant(1);

    pub const fn constant(number: i128) -> Self {
        Self { form: Form::Zero, scale: 0, offset: number }
    }

    pub fn as_constant(self) -> Option<i128> {
        (self.form == Form::Zero).then_some(self.offset)
    }

    pub fn shifted(self, offset: i128) -> Self {
        Self { offset: self.offset + offset, ..self }
    }

    pub fn negated(self) -> Self {
        Self { form: self.form, scale: -self.scale, offset: -self.offset }
    }

    /// The opposite of a `bool`.
    pub fn inverted(self) -> Self {
        self.negated().shifted(1)
    }

    /// A term that is at least 0 exactly where this one is not.
    pub fn complement(self) -> Self {
        self.negated().shifted(-1)
    }
}

impl State<'_> {
    pub fn parts(&self, term: Term) -> Parts {
        let scale = i128::from(term.scale);
        match term.form {
            Form::Zero => Parts::new(),
            Form::Symbol(symbol) => smallvec![(symbol, scale)],
            Form::Sum(sum) => {
                let parts = self.sums[sum as usize].parts.iter();
                parts
                    .map(|&(symbol, coefficient)| (symbol, scale * i128::from(coefficient)))
                    .collect()
            }
        }
    }

    /// The term with these parts, unless it is too large.
    pub(super) fn term(&mut self, parts: &[(Symbol, i128)], offset: i128) -> Option<Term> {
        let too_large = parts.iter().any(|part| part.1.abs() > LARGEST_COEFFICIENT);
        if too_large || parts.len() > MOST_PARTS || offset.unsigned_abs() > LARGEST_OFFSET as u128 {
            return None;
        }
        let (form, scale) = match *parts {
            [] => (Form::Zero, 0),
            [(symbol, coefficient)] => (Form::Symbol(symbol), coefficient as i64),
            [(_, first), ..] => {
                let common = |factor, part: &(_, i128)| {
                    if factor == 1 { 1 } else { (part.1 as i64).gcd(&factor) }
                };
                let factor = parts.iter().fold(0, common);
                let scale = factor * first.signum() as i64;
                let parts: SmallVec<[_; MOST_PARTS]> =
                    parts.iter().map(|part| (part.0, part.1 as i64 / scale)).collect();
                (Form::Sum(self.sum_number(&parts)), scale)
            }
        };
        Some(Term { form, scale, offset })
    }

    fn sum_number(&mut self, parts: &[(Symbol, i64)]) -> u32 {
        if let Some(&number) = self.sum_numbers.get(parts) {
            return number;
        }
        let (parts, number) = (Rc::from(parts), self.sums.len() as u32);
        self.sum_numbers.insert(Rc::clone(&parts), number);
        self.sums.push(Sum { parts, refinement: None });
        number
    }

    /// `a + factor * b`, unless it is too large.
    pub fn try_combine(&mut self, a: Term, factor: i128, b: Term) -> Option<Term> {
        let offset = if b.offset == 0 {
            a.offset
        } else {
            b.offset.checked_mul(factor)?.checked_add(a.offset)?
        };
        if b.form == Form::Zero || factor == 0 {
            return (offset.unsigned_abs() <= LARGEST_OFFSET as u128)
                .then_some(Term { offset, ..a });
        }
        if factor.abs() > LARGEST_COEFFICIENT {
            return None;
        }
        if a.form == Form::Zero && factor.abs() == 1 {
            return (offset.unsigned_abs() <= LARGEST_OFFSET as u128).then_some(Term {
                form: b.form,
                scale: b.scale * factor as i64,
                offset,
            });
        }
        let mut parts = self.parts(a);
        for (symbol, coefficient) in self.parts(b) {
            match parts.binary_search_by_key(&symbol, |part| part.0) {
                Ok(at) => parts[at].1 += coefficient * factor,
                Err(at) => parts.insert(at, (symbol, coefficient * factor)),
            }
        }
        parts.retain(|part| part.1 != 0);
        self.term(&parts, offset)
    }

    /// `a + factor * b`. Where that is too large to write out, a symbol stands for it.
    pub fn combine(&mut self, a: Term, factor: i128, b: Term) -> Term {
        self.try_combine(a, factor, b).unwrap_or_else(|| {
            let (left, right) = (self.range(a), self.range(b).scaled(factor));
            let symbol = self.symbol(left.plus(right), Loss::NonLinear);
            let a_is_older =
                self.parts(a).first().map(|it| it.0) <= self.parts(b).first().map(|it| it.0);
            let anchor = if a_is_older || factor != 1 { (a, right) } else { (b, left) };
            self.anchor(symbol, anchor.0, anchor.1);
            symbol.into()
        })
    }

    pub fn add(&mut self, a: Term, b: Term) -> Term {
        self.combine(a, 1, b)
    }

    pub fn subtract(&mut self, a: Term, b: Term) -> Term {
        self.combine(a, -1, b)
    }

    pub fn scale(&mut self, term: Term, factor: i128) -> Term {
        self.combine(Term::ZERO, factor, term)
    }

    /// Replaces symbols by terms, all at once.
    pub fn substitute(&mut self, term: Term, replacements: &[(Symbol, Term)]) -> Term {
        self.parts(term).into_iter().fold(Term::constant(term.offset), |sum, (symbol, factor)| {
            let replacement = replacements.iter().find(|it| it.0 == symbol);
            self.combine(sum, factor, replacement.map_or(symbol.into(), |it| it.1))
        })
    }

    /// Notes that a symbol lies above an older term by one of `distance`, wherever it is used.
    pub fn anchor(&mut self, symbol: Symbol, base: Term, distance: Range) {
        if base.as_constant().is_none() {
            self.data_mut(symbol).anchor = Some(Box::new((base, distance)));
        }
    }

    /// Rewrites the newest anchored symbol from `oldest` on. Gives the new term and how far the
    /// old one lies above it.
    pub(super) fn follow_anchor(&mut self, term: Term, oldest: Symbol) -> Option<(Term, Range)> {
        let (symbol, factor) = self.newest_anchored(term).filter(|part| part.0 >= oldest)?;
        let (base, distance) = **self.data(symbol).anchor.as_ref()?;
        self.steps += 1;
        let rest = self.try_combine(term, -factor, symbol.into())?;
        // What the base does not need goes into the distance, to leave room for its own parts.
        match self.try_combine(rest, factor, base) {
            Some(term) => Some((term, distance.scaled(factor))),
            None => {
                let distance = distance.scaled(factor).plus(self.range(rest));
                Some((self.try_combine(Term::ZERO, factor, base)?, distance))
            }
        }
    }

    pub(super) fn newest_anchored(&self, term: Term) -> Option<(Symbol, i128)> {
        self.parts(term).into_iter().rfind(|part| self.data(part.0).anchor.is_some())
    }

    /// The range of `term - base`, found by following the anchors of symbols newer than the base.
    pub fn distance(&mut self, mut term: Term, base: Term) -> Range {
        let oldest = self.parts(base).last().map_or(Symbol(0), |part| Symbol(part.0.0 + 1));
        let (mut best, mut passed) = (Range::ALL, Range::constant(0));
        loop {
            let difference = self.subtract(term, base);
            best = best.narrowed(self.range(difference).plus(passed));
            let more = base.as_constant().is_none() && !self.is_exhausted();
            match more.then(|| self.follow_anchor(term, oldest)).flatten() {
                Some((next, distance)) => (term, passed) = (next, passed.plus(distance)),
                None => return best,
            }
        }
    }

    #[inline]
    fn symbol_range(&self, symbol: Symbol) -> Range {
        let data = self.data(symbol);
        data.refinement.map_or(data.range, |fact| self.refined_range(fact))
    }

    fn sum_range(&self, sum: &Sum) -> Range {
        let part =
            |&(symbol, factor): &(Symbol, i64)| self.symbol_range(symbol).scaled(factor.into());
        let summed = sum.parts[1..].iter().fold(part(&sum.parts[0]), |all, it| all.plus(part(it)));
        sum.refinement.map_or(summed, |fact| summed.narrowed(self.refined_range(fact)))
    }

    #[inline]
    pub(super) fn form_range(&self, form: Form) -> Range {
        match form {
            Form::Zero => Range::constant(0),
            Form::Symbol(symbol) => self.symbol_range(symbol),
            Form::Sum(sum) => self.sum_range(&self.sums[sum as usize]),
        }
    }

    /// The term's range in the current context, without combining linear facts.
    pub fn range(&self, term: Term) -> Range {
        match term.form {
            Form::Zero => Range::constant(term.offset),
            form => self.form_range(form).scaled(term.scale.into()).shifted(term.offset),
        }
    }
}
