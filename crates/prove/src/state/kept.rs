//! Reading terms and facts as statements about private data, as an earlier call left it.

use plimsoll_ir::{BinaryOp, Scalar};
use smallvec::{SmallVec, smallvec};

use super::context::Fact;
use super::term::Form;
use super::{Context, Definition, Object, State, Symbol, Tally, Term};

/// How many of the latest facts are searched for modes, and how many modes are given.
const SEARCHED_FACTS: usize = 256;
const MOST_MODES: usize = 2;

/// A number at a fixed offset of a private object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub object: Object,
    pub offset: i128,
    pub ty: Scalar,
}

/// A sum of private numbers, each times a factor.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Linear {
    pub parts: SmallVec<[(Place, i128); 2]>,
    pub offset: i128,
}

impl Linear {
    pub fn negated(&self) -> Self {
        let parts = self.parts.iter().map(|&(place, factor)| (place, -factor)).collect();
        Self { parts, offset: -self.offset }
    }

    pub fn shifted(&self, offset: i128) -> Self {
        Self { parts: self.parts.clone(), offset: self.offset + offset }
    }

    pub fn minus(&self, other: &Self) -> Self {
        let mut parts = self.parts.clone();
        for &(place, factor) in &other.parts {
            match parts.iter_mut().find(|part| part.0 == place) {
                Some(part) => part.1 -= factor,
                None => parts.push((place, -factor)),
            }
        }
        parts.retain(|part| part.1 != 0);
        Self { parts, offset: self.offset - other.offset }
    }

    pub fn mentions(&self, place: Place) -> bool {
        self.parts.iter().any(|part| part.0 == place)
    }
}

impl State<'_> {
    fn kept_place(&self, symbol: Symbol) -> Option<Place> {
        let Definition::Kept(object, at, ty) = self.data(symbol).definition else { return None };
        Some(Place { object, offset: at.as_constant().filter(|_| !ty.is_float())?, ty })
    }

    pub fn kept_places(&self, term: Term) -> impl Iterator<Item = Place> {
        self.parts(term).into_iter().filter_map(|(symbol, _)| self.kept_place(symbol))
    }

    /// The arrays of which some element occurs in the term.
    pub fn kept_arrays(&self, term: Term) -> impl Iterator<Item = Tally> {
        self.parts(term).into_iter().filter_map(|(symbol, _)| match self.data(symbol).definition {
            Definition::Kept(object, at, ty) => Tally::new(object, self.starts(at), ty),
            _ => None,
        })
    }

    /// The term, if it mentions private numbers and nothing else.
    pub fn kept_sum(&self, term: Term) -> Option<Linear> {
        let parts = self.parts(term).into_iter();
        let parts = parts.map(|(symbol, factor)| Some((self.kept_place(symbol)?, factor)));
        let sum = Linear { parts: parts.collect::<Option<_>>()?, offset: term.offset };
        (!sum.parts.is_empty()).then_some(sum)
    }

    /// Sums that would be enough for the condition, were they at least 0.
    pub fn kept_goals(&self, condition: Term) -> Vec<Linear> {
        let mut symbols = SmallVec::new();
        self.collect_symbols(condition, &mut symbols);
        let goal = |symbol: &Symbol| match self.data(*symbol).definition {
            Definition::AtLeastZero(term) => self.at_worst(term).or_else(|| self.undivided(term)),
            _ => None,
        };
        symbols.iter().filter_map(goal).collect()
    }

    /// The term, with all that is not private at its least.
    fn at_worst(&self, term: Term) -> Option<Linear> {
        let mut sum = Linear { parts: SmallVec::new(), offset: term.offset };
        for (symbol, factor) in self.parts(term) {
            match self.kept_place(symbol) {
                Some(place) => sum.parts.push((place, factor)),
                None => sum.offset += self.range(symbol.into()).scaled(factor).lo,
            }
        }
        (!sum.parts.is_empty() && sum.offset.unsigned_abs() >> u64::BITS == 0).then_some(sum)
    }

    /// A bound on a quotient, as one on the private number in its dividend.
    fn undivided(&self, term: Term) -> Option<Linear> {
        let [(quotient, sign @ (1 | -1))] = self.parts(term)[..] else { return None };
        let Definition::Binary(op, ty, a, b) = self.data(quotient).definition else { return None };
        let divisor = match (op, b.as_constant()?) {
            (BinaryOp::Shr, count) if count < ty.bits().into() => 1 << count,
            (BinaryOp::Div, divisor @ 1..) => divisor,
            _ => return None,
        };
        let remainder = if sign < 0 { divisor - 1 } else { 0 };
        let offset = i128::from(i64::try_from(term.offset.checked_mul(divisor)?).ok()?) + remainder;
        Some(Linear { parts: smallvec![(self.kept_places(a).next()?, sign)], offset })
    }

    /// The private numbers that the way here has narrowed to one value, the earliest first.
    pub fn modes(&self) -> Vec<(Place, i128)> {
        let facts = self.path(Context::ROOT, self.context()).take(SEARCHED_FACTS);
        let modes = facts.filter_map(|at| match *self.fact(at) {
            Fact::Range { form: Form::Symbol(symbol), range, .. } => {
                self.kept_place(symbol).zip(range.as_constant())
            }
            _ => None,
        });
        modes.collect::<Vec<_>>().into_iter().rev().take(MOST_MODES).collect()
    }
}
