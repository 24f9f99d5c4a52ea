//! Answering a question from the slice of facts that bears on it, case by case where need be.
//!
//! A claim is proved by assuming its opposite and refuting every case. The two cases of a split
//! always cover the context between them.

use smallvec::SmallVec;

use super::context::Fact;
use super::term::{Form, Parts};
use super::{Context, Dead, Definition, Live, State, Symbol, Term};
use crate::domain::{Range, Row, System, WIDTH};

/// How many of one symbol's relations enter a slice, newest first.
const RELATIONS_PER_SYMBOL: usize = 16;
/// How many of the latest facts are tried where the claim itself mentions no symbol.
const RECENT_FACTS: usize = 6;

/// A question is split on which element of a constant was read, if it is one of so many.
const MOST_SPLIT_ELEMENTS: i128 = 256;
/// How many nested splits may sharpen a range.
const RANGE_SPLITS: u32 = 2;

type Seeds = SmallVec<[Symbol; 8]>;

/// The facts near some symbols, as a system in which symbol `n` is variable `n + 1`.
struct Slice {
    symbols: Vec<Symbol>,
    forms: Vec<Form>,
    system: System,
    /// The most promising term whose sign is not known, with its rank.
    split: Option<(u8, Term)>,
}

impl Slice {
    fn offer(&mut self, rank: u8, term: Term) {
        if self.split.is_none_or(|(best, _)| rank < best) {
            self.split = Some((rank, term));
        }
    }
}

impl State<'_> {
    /// Whether the condition holds, by intervals alone.
    pub fn is_evident(&mut self, condition: Term) -> bool {
        self.range(condition).lo > 0
            || self.tentatively(|state| state.assume_true(condition.inverted()).is_err())
    }

    pub fn proves_true(&mut self, condition: Term) -> bool {
        self.proves_any(&[condition.shifted(-1)])
    }

    /// Whether at least one of the terms is at least 0.
    pub fn proves_any(&mut self, terms: &[Term]) -> bool {
        if terms.iter().any(|&term| self.range(term).lo >= 0) {
            return true;
        }
        self.tentatively(|state| {
            let mut seeds = Seeds::new();
            terms.iter().for_each(|&term| state.collect_symbols(term, &mut seeds));
            if terms.iter().any(|&term| state.assume(term.complement()).is_err()) {
                return true;
            }
            let recent = if seeds.is_empty() { RECENT_FACTS } else { 0 };
            let mut states = state.limits.states;
            state.add_recent_symbols(Context::ROOT, recent, &mut seeds);
            state.is_refuted(&seeds, state.limits.depth, &mut states)
        })
    }

    /// The term's range by all the linear facts that bear on it. It is kept as a fact.
    pub fn sharp_range(&mut self, term: Term) -> Live<Range> {
        let seeds: Seeds = self.parts(term).iter().map(|part| part.0).collect();
        if self.can_solve() && seeds.iter().any(|&it| !self.data(it).relations.is_empty()) {
            let mut slice = self.slice(&seeds)?;
            if let Some(mut row) = self.row(&mut slice, term, Range::constant(0)) {
                row.set(0, -1);
                slice.system.rows.push(row);
                let range = slice.system.solve(&mut self.rows).ok_or(Dead)?;
                self.record(term, range)?;
            }
        }
        Ok(self.range(term))
    }

    /// The term's range, sharpened by telling apart the sides of the choices in it. Gives nothing
    /// if the context is dead.
    pub fn range_by_cases(&mut self, term: Term) -> Option<Range> {
        self.range_in_cases(term, if self.can_solve() { RANGE_SPLITS } else { 0 })
    }

    fn range_in_cases(&mut self, term: Term, splits: u32) -> Option<Range> {
        let undecided = |&(symbol, _): &(Symbol, i128)| {
            let Definition::Choice(join, _) = self.data(symbol).definition else { return None };
            let selector = Term::from(self.joins[join as usize].selector);
            self.range(selector).as_constant().is_none().then_some(selector)
        };
        let parts = self.parts(term);
        let Some(selector) = parts.iter().rev().find_map(undecided).filter(|_| splits > 0) else {
            return if parts.len() > 1 {
                self.sharp_range(term).ok()
            } else {
                Some(self.range(term))
            };
        };
        let side = |side| {
            self.tentatively(|state| {
                state.assume_in(selector, Range::constant(side)).ok()?;
                state.range_in_cases(term, splits - 1)
            })
        };
        [0, 1].into_iter().filter_map(side).reduce(Range::join)
    }

    fn add_recent_symbols(&self, base: Context, count: usize, seeds: &mut Seeds) {
        for at in self.path(base, self.context()).take(count) {
            match self.fact(at) {
                Fact::Range { form, .. } => self.collect_symbols((*form).into(), seeds),
                Fact::Either(either) => {
                    either.cases.iter().for_each(|&case| self.collect_symbols(case, seeds));
                }
                Fact::Nothing | Fact::Memory { .. } => {}
            }
        }
    }

    fn is_refuted(&mut self, seeds: &Seeds, depth: u32, states: &mut u32) -> bool {
        if *states == 0 || !self.can_solve() {
            return false;
        }
        *states -= 1;
        self.counts.states += 1;
        let Ok(Slice { system, split, .. }) = self.slice(seeds) else { return true };
        self.counts.predicates += system.rows.len() as u32;
        if system.solve(&mut self.rows).is_none() {
            return true;
        }
        let Some((_, split)) = split.filter(|_| depth > 0) else { return false };
        let base = self.context();
        [split, split.complement()].into_iter().all(|case| {
            self.counts.paths += 1;
            self.tentatively(|state| {
                state.assume(case).is_err() || {
                    let mut seeds = seeds.clone();
                    state.add_recent_symbols(base, RECENT_FACTS, &mut seeds);
                    state.is_refuted(&seeds, depth - 1, states)
                }
            })
        })
    }

    /// Gathers facts outwards from the seeds. It adds to the context what it finds to follow.
    fn slice(&mut self, seeds: &[Symbol]) -> Live<Slice> {
        let (mut symbols, forms) = (Vec::with_capacity(WIDTH), Vec::with_capacity(WIDTH));
        symbols.extend(seeds.iter().take(WIDTH - 1));
        let mut slice = Slice { symbols, forms, system: System::new(), split: None };
        let mut next = 0;
        while let Some(&symbol) = slice.symbols.get(next) {
            self.rows += 1;
            self.follow_into(&mut slice, symbol)?;
            let relations = self.data(symbol).relations.iter().rev().take(RELATIONS_PER_SYMBOL);
            for at in relations.copied().collect::<SmallVec<[_; RELATIONS_PER_SYMBOL]>>() {
                match self.fact(at) {
                    &Fact::Range { form, .. } => self.include(&mut slice, form),
                    Fact::Either(either) => self.consider(&mut slice, either.cases, either.rank)?,
                    Fact::Nothing | Fact::Memory { .. } => {}
                }
            }
            next += 1;
        }
        slice.system.rows.reserve(slice.forms.len() + 1);
        slice.system.bounds.reserve(slice.symbols.len());
        for at in 0..slice.forms.len() {
            let form = slice.forms[at];
            let row = self.row(&mut slice, form.into(), self.form_range(form));
            slice.system.rows.extend(row);
        }
        for &symbol in &slice.symbols {
            let range = self.range(symbol.into());
            let steps = if range.stride() == 1 { range } else { Range::new(0, range.count() - 1) };
            slice.system.bounds.push(steps);
        }
        Ok(slice)
    }

    /// Brings a term's symbols into the slice, if there is room for all.
    fn reach_into(&self, slice: &mut Slice, term: Term) -> bool {
        let mut parts = self.parts(term);
        parts.retain(|part| !slice.symbols.contains(&part.0));
        let fits = slice.symbols.len() + parts.len() < WIDTH;
        slice.symbols.extend(parts.iter().filter(|_| fits).map(|part| part.0));
        fits
    }

    fn include(&self, slice: &mut Slice, form: Form) {
        let has_room = slice.forms.len() < self.limits.predicates;
        if has_room && !slice.forms.contains(&form) && self.reach_into(slice, form.into()) {
            slice.forms.push(form);
        }
    }

    /// Takes the only case that is left of a disjunction, or offers it as a split.
    fn consider(&mut self, slice: &mut Slice, cases: [Term; 2], rank: u8) -> Live {
        for (symbol, _) in cases.into_iter().flat_map(|case| self.parts(case)).collect::<Parts>() {
            if let definition @ Definition::IsZero(_) = self.data(symbol).definition {
                self.record(symbol.into(), self.recomputed(definition))?;
            }
        }
        let [first, second] = cases.map(|case| self.range(case));
        if first.lo >= 0 || second.lo >= 0 {
            return Ok(());
        }
        if first.hi >= 0 && second.hi >= 0 {
            slice.offer(rank, cases[0]);
            return Ok(());
        }
        let case = cases[usize::from(first.hi < 0)];
        self.assume(case)?;
        match case.form {
            Form::Sum(_) => self.include(slice, case.form),
            _ => drop(self.reach_into(slice, case)),
        }
        Ok(())
    }

    /// Draws on a symbol's definition.
    fn follow_into(&mut self, slice: &mut Slice, symbol: Symbol) -> Live {
        let definition = self.data(symbol).definition;
        self.record(symbol.into(), self.recomputed(definition))?;
        let decided = self.range(symbol.into()).as_constant();
        match definition {
            Definition::AtLeastZero(a) | Definition::IsZero(a) if decided.is_some() => {
                self.reach_into(slice, a);
            }
            // Such a condition is a number in some term, or else a disjunction offers it.
            Definition::AtLeastZero(_) | Definition::IsZero(_) | Definition::Both(..)
                if decided.is_none() =>
            {
                slice.offer(1, Term::from(symbol).shifted(-1))
            }
            Definition::Wrapped(exact, ty) => match self.windows(symbol, exact, ty)? {
                (first, last) if first == last => {
                    self.equate(symbol, exact.shifted(-(first << ty.bits())))?;
                }
                (first, last) if last - first <= 2 => {
                    slice.offer(0, exact.shifted(-(last << ty.bits()) - ty.least()));
                }
                _ => {}
            },
            Definition::Choice(join, choice) => {
                let join = &self.joins[join as usize];
                match self.range(join.selector.into()).as_constant() {
                    Some(side) => {
                        self.equate(symbol, join.choices[choice as usize].values[side as usize])?;
                    }
                    None => slice.offer(0, Term::from(join.selector).negated()),
                }
            }
            Definition::Element(object, at, ty) => {
                let range = self.read(object, &self.memory.contents(object), at, ty);
                self.record(symbol.into(), range.unwrap_or(Range::ALL))?;
                let starts = self.starts(at);
                if (2..=MOST_SPLIT_ELEMENTS).contains(&starts.count()) {
                    slice.offer(3, at.shifted(-starts.lo.midpoint(starts.hi) - 1));
                }
            }
            Definition::Product(a, b) | Definition::Binary(_, _, a, b) => {
                self.reach_into(slice, a);
                self.reach_into(slice, b);
                if let Definition::Product(..) = definition {
                    self.linearise(slice, symbol, a, b)?;
                    self.linearise(slice, symbol, b, a)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Once a term's sign is known, its product lies between its multiples by the factor's bounds.
    fn linearise(&mut self, slice: &mut Slice, product: Symbol, term: Term, factor: Term) -> Live {
        let (own, factor) = (self.range(term), self.range(factor));
        let term_is_negative = match factor.as_constant() {
            None if own.lo < 0 && own.hi > 0 => {
                if factor.lo >= 0 || factor.hi <= 0 {
                    slice.offer(2, term);
                }
                return Ok(());
            }
            _ => own.hi <= 0,
        };
        let sign = if term_is_negative { -1 } else { 1 };
        for (bound, side) in [(factor.lo, Range::at_least(0)), (factor.hi, Range::at_most(0))] {
            if let Some(excess) = self.try_combine(product.into(), -bound, term) {
                self.record(excess, side.scaled(sign))?;
            }
        }
        Ok(())
    }

    /// Says that the term lies in the range. A symbol with a stride is counted in strides from its
    /// least value, so that rounding makes use of the congruence.
    fn row(&self, slice: &mut Slice, term: Term, range: Range) -> Option<Row> {
        let mut row = Row::new(range.shifted(-term.offset));
        for (symbol, mut factor) in self.parts(term) {
            let own = self.range(symbol.into());
            if own.stride() != 1 {
                row.range = row.range.minus(Range::constant(own.lo).scaled(factor));
                factor *= i128::from(own.stride());
            }
            let variable = 1 + slice.symbols.iter().position(|&it| it == symbol)?;
            row.set(variable, i64::try_from(factor).ok().filter(|&it| it != i64::MIN)?);
        }
        Some(row)
    }
}
