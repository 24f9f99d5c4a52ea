//! Machine arithmetic on symbolic values, kept in one normal form so that equal values meet.

use super::{Atom, Kind, Linear, Range, Terms, Val};
use crate::ir::Binary;

/// A longer sum is no counter or address, and becomes unknown.
const MOST_TERMS: usize = 8;
/// How far through bit ranges a substitution goes.
const SUBSTITUTION_DEPTH: u8 = 5;

impl Terms {
    /// An expression equal to this one modulo `2^bits`, without the wrapping that cannot matter.
    pub fn unwrapped(&self, linear: &Linear, bits: u8) -> Linear {
        let mut result = linear.reduced(bits);
        for &(atom, coefficient) in &linear.terms {
            let zeros = coefficient.trailing_zeros().min(bits.into()) as u8;
            if let Kind::Low(inner, kept) = self.kind(atom)
                && zeros < bits
                && zeros + kept >= bits
            {
                let inner = self.unwrapped(&self[inner], bits - zeros);
                result = result.plus(&inner.minus(&atom.into()), coefficient).reduced(bits);
            }
        }
        result
    }

    /// `a - b` modulo `2^bits`.
    pub fn difference(&self, a: Val, b: Val, bits: u8) -> Linear {
        self.unwrapped(&self[a].minus(&self[b]), bits)
    }

    /// An expression modulo `2^bits`, from 0 to `2^bits - 1`.
    pub fn low(&mut self, original: &Linear, bits: u8) -> Val {
        let linear = self.unwrapped(original, bits);
        if let Some(period) = self.range_of(&linear).period(bits) {
            return self.intern(linear.offset(-(period << bits)));
        }
        if self.range_of(original).within(Range::unsigned(bits)) {
            return self.intern(original.clone());
        }
        let shift = linear.fixed_low_bits();
        let fixed = linear.constant & ((1 << shift) - 1);
        let upper = self.intern(linear.map(|number| number >> shift).reduced(bits - shift));
        if linear.terms.len() > MOST_TERMS {
            return self.unknown(bits, self.is_framed(upper));
        }
        let wrapped = self.derive(Kind::Low(upper, bits - shift));
        self.intern(wrapped.times(1 << shift).offset(fixed))
    }

    pub fn truncate(&mut self, val: Val, bits: u8) -> Val {
        if self.range(val).within(Range::unsigned(bits)) {
            val
        } else {
            self.low(&self[val].clone(), bits)
        }
    }

    /// The low bits of an expression, read as a signed number.
    pub fn signed(&mut self, linear: &Linear, bits: u8) -> Val {
        let half = 1 << (bits - 1);
        let raised = self.low(&linear.clone().offset(half), bits);
        self.intern(self[raised].clone().offset(-half))
    }

    pub fn signed_val(&mut self, val: Val, bits: u8) -> Val {
        self.signed(&self[val].clone(), bits)
    }

    /// An expression divided by `2^bits`, rounded down.
    pub fn high(&mut self, linear: &Linear, bits: u8) -> Linear {
        let (whole, rest) =
            linear.terms.iter().copied().partition(|term| term.1.trailing_zeros() >= bits.into());
        let whole = Linear { terms: whole, constant: linear.constant }.map(|number| number >> bits);
        if rest.is_empty() {
            return whole;
        }
        let rest = Linear { terms: rest, constant: linear.constant & ((1 << bits) - 1) };
        let shift = rest.fixed_low_bits();
        let (rest, bits) = (rest.map(|number| number >> shift), bits - shift);
        let kind = match rest.as_atom().map(|atom| self.kind(atom)) {
            Some(Kind::High(inner, earlier)) if earlier + bits <= 64 => {
                Kind::High(inner, earlier + bits)
            }
            _ => Kind::High(self.intern(rest), bits),
        };
        whole.plus(&self.derive(kind), 1)
    }

    pub fn binary(&mut self, op: Binary, bits: u8, a: Val, b: Val) -> Val {
        match op {
            Binary::Add => self.low(&self[a].plus(&self[b], 1), bits),
            Binary::Sub => self.low(&self[a].minus(&self[b]), bits),
            Binary::Mul => self.multiply(bits, a, b),
            Binary::Quotient => {
                let (a, b) = (self.truncate(a, bits), self.truncate(b, bits));
                // Where it is not known, two divisions of the same values may differ.
                let framed = self.is_framed(a) || self.is_framed(b);
                let quotient = self.fresh(Kind::Apply(op, a, b), Range::unsigned(bits), framed);
                self.intern(quotient)
            }
            Binary::ShiftLeft | Binary::ShiftRight | Binary::ShiftRightSigned => {
                self.shift(op, bits, a, b)
            }
            Binary::LessSigned => {
                let (a, b) = (self.signed_val(a, bits), self.signed_val(b, bits));
                self.less(a, b)
            }
            Binary::And
            | Binary::Or
            | Binary::Xor
            | Binary::Equal
            | Binary::Less
            | Binary::SubOverflows => {
                let (a, b) = (self.truncate(a, bits), self.truncate(b, bits));
                match op {
                    Binary::Equal => self.equal(a, b, bits),
                    Binary::Less => self.less_unsigned(a, b, bits),
                    Binary::SubOverflows => self.sub_overflows(a, b, bits),
                    _ => self.bitwise(op, bits, a, b),
                }
            }
        }
    }

    fn multiply(&mut self, bits: u8, a: Val, b: Val) -> Val {
        let product = match (self[a].as_constant(), self[b].as_constant()) {
            (_, Some(factor)) => self[a].times(factor),
            (Some(factor), _) => self[b].times(factor),
            _ => {
                let (a, b) = (self.truncate(a, bits), self.truncate(b, bits));
                self.derive(Kind::Apply(Binary::Mul, a.min(b), a.max(b)))
            }
        };
        self.low(&product, bits)
    }

    fn shift(&mut self, op: Binary, bits: u8, a: Val, count: Val) -> Val {
        let a = if op == Binary::ShiftRightSigned {
            self.signed_val(a, bits)
        } else {
            self.truncate(a, bits)
        };
        let shifted = match self[count].as_constant().map(|count| count.min(bits.into()) as u8) {
            Some(count) if op == Binary::ShiftLeft => self[a].times(1 << count),
            Some(count) => self.high(&self[a].clone(), count),
            None if op != Binary::ShiftLeft && self.range(a).low >= 0 => {
                self.derive(Kind::Apply(Binary::ShiftRight, a, count))
            }
            None if op == Binary::ShiftLeft => {
                let one = self.intern(1);
                let power = self.derive(Kind::Apply(op, one, count));
                let power = self.intern(power);
                return self.multiply(bits, a, power);
            }
            None => return self.unknown(bits, self.is_framed(a)),
        };
        self.low(&shifted, bits)
    }

    /// Puts values in place of atoms. An atom may be left where it lies deep or under a test.
    pub fn substitute(&mut self, val: Val, values: &[(Atom, Val)]) -> Val {
        let replaced = self.substitute_to_depth(val, values, SUBSTITUTION_DEPTH);
        replaced.map_or(val, |linear| self.intern(linear))
    }

    fn substitute_to_depth(
        &mut self,
        val: Val,
        values: &[(Atom, Val)],
        depth: u8,
    ) -> Option<Linear> {
        let oldest = values.iter().map(|value| self.newest(value.0)).min()?;
        if depth == 0 || self.predates(&self[val], oldest) {
            return None;
        }
        let original = self[val].clone();
        let mut result = original.clone();
        for &(atom, coefficient) in &original.terms {
            let replacement = match (values.iter().find(|value| value.0 == atom), self.kind(atom)) {
                (Some(&(_, value)), _) => Some(self[value].clone()),
                (None, Kind::Low(inner, bits)) => {
                    self.substitute_to_depth(inner, values, depth - 1).map(|inner| {
                        let low = self.low(&inner, bits);
                        self[low].clone()
                    })
                }
                (None, Kind::High(inner, bits)) => self
                    .substitute_to_depth(inner, values, depth - 1)
                    .map(|inner| self.high(&inner, bits)),
                _ => None,
            };
            if let Some(replacement) = replacement {
                result = result.combined(1, &replacement.minus(&atom.into()), coefficient)?;
            }
        }
        (result != original).then_some(result)
    }
}
