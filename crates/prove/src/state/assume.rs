//! Adding a fact to the current context, with the consequences that intervals alone can draw.

use std::rc::Rc;

use plimsoll_ir::Scalar;
use smallvec::SmallVec;

use super::context::{Either, Fact};
use super::term::Form;
use super::{Dead, Definition, Live, State, Symbol, Term};
use crate::Tier;
use crate::domain::Range;

/// The most consequences that one assumption has, and the most on average. The difference is drawn
/// from a reserve, so that a long chain of choices costs no more than its length.
const REACH: u32 = 192;
const AVERAGE_REACH: u32 = 10;
pub(super) const RESERVE: u32 = 20_000;
/// How many of a join's choices are settled as soon as its side is known.
const EAGER_CHOICES: usize = 16;

impl State<'_> {
    fn begin_assumption(&mut self) {
        let available = (self.reserve + self.reach + AVERAGE_REACH).min(RESERVE);
        self.reach = available.min(REACH);
        self.reserve = available - self.reach;
    }

    pub fn assume_in(&mut self, term: Term, range: Range) -> Live {
        self.begin_assumption();
        self.constrain(term, range)
    }

    /// Assumes that the term is at least 0.
    pub fn assume(&mut self, term: Term) -> Live {
        self.assume_in(term, Range::at_least(0))
    }

    pub fn assume_true(&mut self, condition: Term) -> Live {
        self.assume_in(condition, Range::at_least(1))
    }

    /// Assumes that at least one of the terms is at least 0.
    pub fn assume_either(&mut self, a: Term, b: Term) -> Live {
        self.begin_assumption();
        if a == b { self.assume(a) } else { self.either(a, b) }
    }

    /// As [`Self::assume_either`], for a claim that matters only once its exception is ruled out.
    pub fn assume_unless(&mut self, exception: Term, claim: Term) -> Live {
        self.begin_assumption();
        self.ranked_either(exception, claim, u8::MAX)
    }

    /// Notes a fact without drawing consequences.
    pub fn record(&mut self, term: Term, range: Range) -> Live {
        self.refine(term, range).map(drop)
    }

    /// Notes that `a - b` lies in the range.
    pub fn record_difference(&mut self, a: Term, b: Term, range: Range) -> Live {
        self.try_combine(a, -1, b).map_or(Ok(()), |difference| self.record(difference, range))
    }

    /// Gives the new range of the term's form, if it has changed.
    fn refine(&mut self, term: Term, range: Range) -> Live<Option<Range>> {
        if let Some(number) = term.as_constant() {
            return if range.contains(number) { Ok(None) } else { Err(Dead) };
        }
        let (form, old) = (term.form, self.form_range(term.form));
        let allowed = range.shifted(-term.offset).unscaled(term.scale.into()).ok_or(Dead)?;
        if old.is_within(allowed) {
            return Ok(None);
        }
        let range = old.meet(allowed).ok_or(Dead)?;
        if range == old {
            return Ok(None);
        }
        self.push(Fact::Range { form, range, previous: self.refinement(form) });
        Ok(Some(range))
    }

    fn constrain(&mut self, term: Term, range: Range) -> Live {
        let Some(range) = self.refine(term, range)? else { return Ok(()) };
        self.steps += 1;
        let Some(reach) = self.reach.checked_sub(1) else { return Ok(()) };
        self.reach = reach;
        if let Form::Symbol(symbol) = term.form {
            return self.follow_definition(symbol, range);
        }
        let parts = self.parts(term.form.into());
        for &(symbol, factor) in &parts {
            let others = parts.iter().filter(|part| part.0 != symbol);
            let left =
                others.fold(range, |left, it| left.minus(self.range(it.0.into()).scaled(it.1)));
            self.constrain(symbol.into(), left.unscaled(factor).ok_or(Dead)?)?;
        }
        Ok(())
    }

    /// Draws what a symbol's new range says of the terms that define it.
    fn follow_definition(&mut self, symbol: Symbol, range: Range) -> Live {
        let (zero, at_least) = (Range::constant(0), Range::at_least(0));
        let truth = range.as_constant().map(|number| number != 0);
        match (self.data(symbol).definition, truth) {
            (Definition::AtLeastZero(term), Some(true)) => self.constrain(term, at_least),
            (Definition::AtLeastZero(term), Some(false)) => {
                self.constrain(term.complement(), at_least)
            }
            (Definition::IsZero(term), Some(true)) => self.constrain(term, zero),
            (Definition::IsZero(term), Some(false)) => {
                self.either(term.shifted(-1), term.complement())
            }
            (Definition::Both(a, b), Some(true)) => {
                self.constrain(a.inverted(), zero)?;
                self.constrain(b.inverted(), zero)
            }
            (Definition::Both(a, b), Some(false)) => self.either(a.negated(), b.negated()),
            (Definition::Wrapped(exact, ty), _) => match self.windows(symbol, exact, ty)? {
                (first, last) if first == last => {
                    let unwrapped = exact.shifted(-(first << ty.bits()));
                    self.equate(symbol, unwrapped)
                }
                _ => Ok(()),
            },
            (Definition::Selector(join), Some(second)) => self.take_side(join, second.into()),
            (Definition::Choice(join, choice), _) => {
                let join = &self.joins[join as usize];
                let ranges = join.choices[choice as usize].ranges;
                let Some(refuted) = ranges.iter().position(|side| side.meet(range).is_none())
                else {
                    if truth.is_some() && self.limits.tier == Tier::Normal {
                        self.offer_sides(join.selector, join.base, join.sides);
                    }
                    return Ok(());
                };
                let value = join.choices[choice as usize].values[1 - refuted];
                self.constrain(join.selector.into(), Range::constant(1 - refuted as i128))?;
                self.equate(symbol, value)
            }
            _ => Ok(()),
        }
    }

    /// The least and greatest multiple of the type's size that wrapping may have taken off.
    pub(super) fn windows(&self, wrapped: Symbol, exact: Term, ty: Scalar) -> Live<(i128, i128)> {
        let taken = self.range(exact).minus(self.range(wrapped.into()));
        let windows = taken.unscaled(1 << ty.bits()).ok_or(Dead)?;
        Ok((windows.lo, windows.hi))
    }

    pub(super) fn equate(&mut self, symbol: Symbol, value: Term) -> Live {
        self.constrain(value, self.range(symbol.into()))?;
        self.constrain(symbol.into(), self.range(value))?;
        self.record_difference(symbol.into(), value, Range::constant(0))
    }

    /// Control came through one side of a join, so all that was known there is true.
    fn take_side(&mut self, join: u32, side: usize) -> Live {
        let (base, last) = (self.joins[join as usize].base, self.joins[join as usize].sides[side]);
        let path: SmallVec<[_; 16]> = self.path(base, last).take(self.reach as usize).collect();
        for at in path.into_iter().rev() {
            let Some(reach) = self.reach.checked_sub(1) else { return Ok(()) };
            (self.reach, self.steps) = (reach, self.steps + 1);
            match self.fact(at).clone() {
                Fact::Range { form, range, .. } => self.constrain(form.into(), range)?,
                Fact::Either(either) => self.push(Fact::Either(either)),
                Fact::Nothing | Fact::Memory { .. } => {}
            }
        }
        for at in 0..self.joins[join as usize].choices.len().min(EAGER_CHOICES) {
            let choice = &self.joins[join as usize].choices[at];
            self.equate(choice.symbol, choice.values[side])?;
        }
        Ok(())
    }

    fn either(&mut self, a: Term, b: Term) -> Live {
        self.ranked_either(a, b, 0)
    }

    fn ranked_either(&mut self, a: Term, b: Term, rank: u8) -> Live {
        let cases = [self.as_inequality(a), self.as_inequality(b)];
        let [first, second] = cases.map(|case| self.range(case));
        if first.hi < 0 || second.hi < 0 {
            return self.constrain(cases[usize::from(first.hi < 0)], Range::at_least(0));
        }
        if first.lo < 0 && second.lo < 0 && self.limits.tier > Tier::Coarse {
            let mut symbols = SmallVec::new();
            cases.iter().for_each(|&case| self.collect_symbols(case, &mut symbols));
            self.push(Fact::Either(Rc::new(Either { cases, symbols, rank })));
        }
        Ok(())
    }

    /// Where a term is at least 0 exactly if a comparison has some answer, that comparison.
    fn as_inequality(&self, term: Term) -> Term {
        let Form::Symbol(symbol) = term.form else { return term };
        let Definition::AtLeastZero(compared) = self.data(symbol).definition else { return term };
        match (term.offset >= 0, term.offset + i128::from(term.scale) >= 0) {
            (false, true) => compared,
            (true, false) => compared.complement(),
            _ => term,
        }
    }

    /// Adds the term's symbols, and those of the conditions among them, while there is room.
    pub(super) fn collect_symbols(&self, term: Term, symbols: &mut SmallVec<[Symbol; 8]>) {
        const MOST: usize = 16;
        for (symbol, _) in self.parts(term) {
            if symbols.len() >= MOST || symbols.contains(&symbol) {
                continue;
            }
            symbols.push(symbol);
            match self.data(symbol).definition {
                Definition::AtLeastZero(a) | Definition::IsZero(a) => {
                    self.collect_symbols(a, symbols)
                }
                Definition::Both(a, b) => {
                    self.collect_symbols(a, symbols);
                    self.collect_symbols(b, symbols);
                }
                _ => {}
            }
        }
    }
}
