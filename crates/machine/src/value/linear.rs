//! Linear expressions over atoms, with exact integer coefficients.

use smallvec::{SmallVec, smallvec};

use super::Range;

/// An index into [`super::Terms`]. An atom is made after all that it depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Atom(pub u32);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    /// In order of atom, each once, none with a coefficient of zero.
    pub terms: SmallVec<[(Atom, i128); 1]>,
    pub constant: i128,
}

pub fn gcd(a: i128, b: i128) -> i128 {
    if a.abs() == 1 || b.abs() == 1 { 1 } else { num_integer::gcd(a, b) }
}

/// The divisor is positive. Most are powers of two, which need no slow 128-bit division.
pub fn floor_quotient(number: i128, divisor: i128) -> i128 {
    match divisor.cast_unsigned().is_power_of_two() {
        true => number >> divisor.trailing_zeros(),
        false => number.div_euclid(divisor),
    }
}

/// Most factors are 1, for which the test for overflow would be most of the work.
fn product(number: i128, factor: i128) -> Option<i128> {
    if factor == 1 || number == 0 { Some(number) } else { number.checked_mul(factor) }
}

fn workable(number: i128) -> Option<i128> {
    (number.unsigned_abs() < 1 << 120).then_some(number)
}

/// The member of a residue class modulo `2^bits` that is nearest to zero.
fn nearest_residue(value: i128, bits: u8) -> i128 {
    let residue = value & ((1 << bits) - 1);
    if 2 * residue > 1 << bits { residue - (1 << bits) } else { residue }
}

impl From<Atom> for Linear {
    fn from(atom: Atom) -> Self {
        Linear { terms: smallvec![(atom, 1)], constant: 0 }
    }
}

impl From<i128> for Linear {
    fn from(constant: i128) -> Self {
        Linear { terms: SmallVec::new(), constant }
    }
}

impl Linear {
    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn as_atom(&self) -> Option<Atom> {
        match self.terms[..] {
            [(atom, 1)] if self.constant == 0 => Some(atom),
            _ => None,
        }
    }

    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.terms.iter().map(|term| term.0)
    }

    pub fn coefficient(&self, atom: Atom) -> i128 {
        self.terms.iter().find(|term| term.0 == atom).map_or(0, |term| term.1)
    }

    pub fn without(&self, atom: Atom) -> Linear {
        Linear {
            terms: self.terms.iter().copied().filter(|term| term.0 != atom).collect(),
            constant: self.constant,
        }
    }

    pub fn offset(mut self, by: i128) -> Linear {
        self.constant += by;
        self
    }

    /// Combines matching coefficients, and the constants. `combine(0, 0)` must be zero.
    fn zip(&self, other: &Linear, combine: impl Fn(i128, i128) -> Option<i128>) -> Option<Linear> {
        let (mut left, mut right) = (&self.terms[..], &other.terms[..]);
        let mut terms = SmallVec::new();
        if left.len().max(right.len()) > 1 {
            terms.reserve_exact(left.len() + right.len());
        }
        loop {
            let (atom, a, b) = match (left, right) {
                ([x, ..], [y, ..]) if x.0 == y.0 => (x.0, x.1, y.1),
                ([x, ..], [y, ..]) if x.0 > y.0 => (y.0, 0, y.1),
                ([x, ..], _) => (x.0, x.1, 0),
                (_, [y, ..]) => (y.0, 0, y.1),
                _ => break,
            };
            (left, right) = (&left[usize::from(a != 0)..], &right[usize::from(b != 0)..]);
            match combine(a, b)? {
                0 => {}
                coefficient => terms.push((atom, coefficient)),
            }
        }
        Some(Linear { terms, constant: combine(self.constant, other.constant)? })
    }

    /// `self * a + other * b`, unless a number grows too large to work with.
    pub fn combined(&self, a: i128, other: &Linear, b: i128) -> Option<Linear> {
        self.zip(other, |x, y| workable(product(x, a)?.checked_add(product(y, b)?)?))
    }

    /// `self + a * b`, unless that grows too large to work with.
    pub fn offset_by_product(mut self, a: i128, b: i128) -> Option<Linear> {
        self.constant = workable(self.constant.checked_add(product(a, b)?)?)?;
        Some(self)
    }

    /// `self + other * factor` modulo `2^128`: exact for the small numbers that values hold, and
    /// right modulo `2^64` for any.
    pub fn plus(&self, other: &Linear, factor: i128) -> Linear {
        self.zip(other, |x, y| Some(x.wrapping_add(y.wrapping_mul(factor)))).unwrap_or_default()
    }

    pub fn minus(&self, other: &Linear) -> Linear {
        self.plus(other, -1)
    }

    /// As exact as [`Linear::plus`].
    pub fn times(&self, factor: i128) -> Linear {
        Linear::default().plus(self, factor)
    }

    /// Maps the coefficients and the constant.
    pub fn map(&self, map: impl Fn(i128) -> i128) -> Linear {
        let terms = self.terms.iter().map(|&(atom, coefficient)| (atom, map(coefficient)));
        Linear { terms: terms.filter(|term| term.1 != 0).collect(), constant: map(self.constant) }
    }

    /// The same modulo `2^bits`, with the smallest numbers.
    pub fn reduced(&self, bits: u8) -> Linear {
        self.map(|number| nearest_residue(number, bits))
    }

    /// Of the coefficients alone. Zero if there are none.
    pub fn common_divisor(&self) -> i128 {
        self.terms.iter().fold(0, |divisor, term| gcd(divisor, term.1))
    }

    /// How many low bits are the constant's, whatever the atoms are.
    pub fn fixed_low_bits(&self) -> u8 {
        self.terms.iter().fold(0, |bits, term| bits | term.1).trailing_zeros() as u8
    }

    pub fn range(&self, mut range_of: impl FnMut(Atom) -> Range) -> Range {
        let start = Range::exactly(self.constant);
        self.terms
            .iter()
            .fold(start, |sum, &(atom, coefficient)| sum.plus(range_of(atom).scaled(coefficient)))
    }

    pub fn evaluate(&self, mut value_of: impl FnMut(Atom) -> Option<i128>) -> Option<i128> {
        let add = |sum: i128, &(atom, coefficient): &(Atom, i128)| {
            sum.checked_add(product(value_of(atom)?, coefficient)?)
        };
        self.terms.iter().try_fold(self.constant, add)
    }
}
