//! Merging paths, two at a time.
//!
//! The merged context keeps what both sides know. The join itself is remembered, so that a later
//! fact or a case split can single out one side and recover all that was known there.

use std::rc::Rc;

use plimsoll_ir::Scalar;
use smallvec::SmallVec;

use super::context::{Either, Fact};
use super::term::{Form, Parts};
use super::{Abstract, Context, Definition, Live, Object, Pointer, State, Symbol, Term};
use crate::Tier;
use crate::domain::Range;

/// One way of reaching a point, and the values that it brings.
pub struct Arrival {
    pub context: Context,
    pub values: Vec<Abstract>,
}

pub(super) struct Join {
    pub base: Context,
    pub sides: [Context; 2],
    pub selector: Symbol,
    pub choices: Vec<Choice>,
}

/// A symbol that equals one value or the other, as the selector says.
pub(super) struct Choice {
    pub symbol: Symbol,
    pub values: [Term; 2],
    pub ranges: [Range; 2],
}

/// A number that differs between the sides, with what each knows of it.
pub(super) struct Pair {
    pub values: [Term; 2],
    /// What the two values have in common.
    base: Option<Term>,
    ranges: [Range; 2],
    distances: [Range; 2],
}

impl Abstract {
    pub fn numbers(self) -> impl Iterator<Item = Term> {
        let terms = match self {
            Self::Number(term) => [Some(term), None],
            Self::Pointer(Pointer { object, offset }) => [Some(object), Some(offset)],
            Self::Opaque => [None, None],
        };
        terms.into_iter().flatten()
    }

    /// A value of the same kind, with each number in it replaced.
    pub fn map(self, mut replace: impl FnMut(Term) -> Term) -> Self {
        match self {
            Self::Number(term) => Self::Number(replace(term)),
            Self::Pointer(Pointer { object, offset }) => {
                Self::Pointer(Pointer { object: replace(object), offset: replace(offset) })
            }
            Self::Opaque => Self::Opaque,
        }
    }
}

impl Arrival {
    pub fn numbers(&self) -> impl Iterator<Item = Term> {
        self.values.iter().flat_map(|value| value.numbers())
    }
}

impl State<'_> {
    /// Merges all the ways of reaching a point, and goes there.
    pub fn merge(&mut self, mut arrivals: Vec<Arrival>) -> Option<Arrival> {
        // Neighbours first, which keeps a long chain of cases from costing its square.
        while arrivals.len() > 1 {
            let mut rest = std::mem::take(&mut arrivals).into_iter();
            while let Some(first) = rest.next() {
                arrivals.extend(match rest.next() {
                    Some(second) => self.join(first, second).ok(),
                    None => Some(first),
                });
            }
        }
        arrivals.pop().inspect(|arrival| self.go_to(arrival.context))
    }

    pub fn select(
        &mut self,
        condition: Term,
        then: Abstract,
        otherwise: Abstract,
    ) -> Live<Abstract> {
        let base = self.context();
        let mut arrivals = Vec::new();
        for (condition, value) in [(condition, then), (condition.inverted(), otherwise)] {
            self.go_to(base);
            if self.assume_true(condition).is_ok() {
                arrivals.push(Arrival { context: self.context(), values: vec![value] });
            }
        }
        Ok(self.merge(arrivals).ok_or(super::Dead)?.values[0])
    }

    pub(super) fn select_number(&mut self, condition: Term, a: Term, b: Term) -> Live<Term> {
        let chosen = self.select(condition, Abstract::Number(a), Abstract::Number(b))?;
        Ok(chosen.numbers().next().expect("a choice between numbers is a number"))
    }

    fn join(&mut self, first: Arrival, second: Arrival) -> Live<Arrival> {
        let sides = [first.context, second.context];
        let base = self.common_ancestor(sides[0], sides[1]);
        let (forms, objects) = self.changed_on_the_way(base, sides);
        let mut pairs: Vec<[Term; 2]> =
            first.numbers().zip(second.numbers()).map(Into::into).collect();
        let arguments = pairs.len();
        let merges = self.begin_memory_merges(&objects, sides, &mut pairs);

        let differing = pairs.iter().filter(|[a, b]| a != b);
        let mut differing: Vec<Pair> = differing.map(|&values| self.pair(values, base)).collect();
        let mut shared = vec![[Range::ALL; 2]; forms.len()];
        for side in
            [1, 0].into_iter().filter(|_| !forms.is_empty() || pairs.iter().any(|[a, b]| a != b))
        {
            self.go_to(sides[side]);
            for (ranges, &form) in shared.iter_mut().zip(&forms) {
                ranges[side] = self.form_range(form);
            }
            for pair in &mut differing {
                pair.ranges[side] = self.range(pair.values[side]);
                if let Some(base) = pair.base {
                    pair.distances[side] = self.distance(pair.values[side], base);
                }
            }
        }

        self.go_to(base);
        for (&form, [a, b]) in forms.iter().zip(shared) {
            self.record(form.into(), a.join(b))?;
        }
        let mut chosen = self.add_join(base, sides, differing)?.into_iter();
        let mut choose = |&[a, b]: &[Term; 2]| if a == b { a } else { chosen.next().unwrap_or(a) };
        let merged: Vec<Term> = pairs.iter().map(&mut choose).collect();
        self.finish_memory_merges(merges, &merged);
        let mut numbers = merged[..arguments].iter().copied();
        let values = first.values.iter().map(|value| value.map(|it| numbers.next().unwrap_or(it)));
        Ok(Arrival { context: self.context(), values: values.collect() })
    }

    /// The forms that both sides have refined, and the objects that either has touched.
    fn changed_on_the_way(
        &mut self,
        base: Context,
        sides: [Context; 2],
    ) -> (Vec<Form>, Vec<Object>) {
        let (mut forms, mut objects) = ([Vec::new(), Vec::new()], Vec::new());
        let mut steps = 0;
        for (side, forms) in sides.into_iter().zip(&mut forms) {
            for at in self.path(base, side) {
                steps += 1;
                match self.fact(at) {
                    Fact::Range { form, .. } => forms.push(*form),
                    Fact::Memory { object, .. } => objects.push(*object),
                    Fact::Nothing | Fact::Either(_) => {}
                }
            }
            forms.sort_unstable();
            forms.dedup();
        }
        self.steps += steps;
        let [mut shared, second] = forms;
        shared.retain(|form| second.binary_search(form).is_ok());
        objects.sort_unstable();
        objects.dedup();
        (shared, objects)
    }

    /// The objects that have been touched since an ancestor of the current context.
    pub fn touched_since(&mut self, base: Context) -> Vec<Object> {
        self.changed_on_the_way(base, [base, self.context()]).1
    }

    fn pair(&mut self, values: [Term; 2], fork: Context) -> Pair {
        let base = self.common_base(values, self.first_symbol_after(fork));
        Pair { values, base, ranges: [Range::ALL; 2], distances: [Range::ALL; 2] }
    }

    /// The part that two terms share, once enough of their anchors have been followed. Beside a
    /// constant, that is all of the other term if both sides know its symbols.
    fn common_base(&mut self, mut values: [Term; 2], first_unshared: Symbol) -> Option<Term> {
        const MOST_ANCHORS: usize = 24;
        for _ in 0..MOST_ANCHORS {
            let [a, b] = values.map(|value| self.parts(value));
            let common: Parts = match (a, b) {
                (none, all) | (all, none)
                    if none.is_empty() && all.iter().all(|part| part.0 < first_unshared) =>
                {
                    all
                }
                (a, b) => a.into_iter().filter(|part| b.contains(part)).collect(),
            };
            let newest = values.map(|value| self.newest_anchored(value).map(|part| part.0));
            if !common.is_empty() {
                return self.term(&common, 0);
            }
            let side = usize::from(newest[1] > newest[0]);
            values[side] = self.follow_anchor(values[side], Symbol(0))?.0;
        }
        None
    }

    fn add_join(
        &mut self,
        base: Context,
        sides: [Context; 2],
        pairs: Vec<Pair>,
    ) -> Live<Vec<Term>> {
        // A join that chooses nothing is usually the `or` of two conditions.
        let is_offered = match self.limits.tier {
            Tier::Coarse => false,
            Tier::Normal => pairs.is_empty(),
            Tier::Deep => true,
        };
        if pairs.is_empty() && !is_offered {
            return Ok(Vec::new());
        }
        let join = self.joins.len() as u32;
        let selector = self.define(Definition::Selector(join), Range::of(Scalar::Bool));
        self.joins.push(Join { base, sides, selector, choices: Vec::new() });
        let mut chosen = Vec::with_capacity(pairs.len());
        for (at, Pair { values, base, ranges, distances }) in pairs.into_iter().enumerate() {
            self.steps += 1;
            let symbol =
                self.define(Definition::Choice(join, at as u32), ranges[0].join(ranges[1]));
            self.joins[join as usize].choices.push(Choice { symbol, values, ranges });
            self.watch(symbol, self.landmarks_of(values[0]).or(self.landmarks_of(values[1])));
            if let Some(base) = base {
                let distance = distances[0].join(distances[1]);
                self.anchor(symbol, base, distance);
                self.record_difference(symbol.into(), base, distance)?;
            }
            chosen.push(symbol.into());
        }
        if is_offered {
            self.offer_sides(selector, base, sides);
        }
        Ok(chosen)
    }

    /// Lets a question about what either side has refined be split on the side that was taken.
    pub(super) fn offer_sides(&mut self, selector: Symbol, base: Context, sides: [Context; 2]) {
        const FACTS: usize = 8;
        let mut symbols = SmallVec::new();
        for at in sides.into_iter().flat_map(|side| self.path(base, side).take(FACTS)) {
            if let Fact::Range { form, .. } = *self.fact(at) {
                self.collect_symbols(form.into(), &mut symbols);
            }
        }
        let selector = Term::from(selector);
        let cases = [selector.negated(), selector.shifted(-1)];
        self.push(Fact::Either(Rc::new(Either { cases, symbols, rank: 2 })));
    }
}
