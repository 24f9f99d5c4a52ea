//! What symbolic values come to in one run.

use std::collections::BTreeMap;

use super::{is_known, reference};
use crate::ir::Binary;
use crate::value::{Atom, Kind, Linear, Terms, Test};

/// The numbers that unknowns stand for.
#[derive(Default)]
pub struct Numbers(pub BTreeMap<Atom, i128>);

impl Numbers {
    pub fn of(&self, terms: &Terms, linear: &Linear) -> Option<i128> {
        linear.evaluate(|atom| self.of_atom(terms, atom))
    }

    pub fn of_atom(&self, terms: &Terms, atom: Atom) -> Option<i128> {
        let value = |val| self.of(terms, &terms[val]);
        let number = |val| Some(u64::try_from(value(val)?).expect("an operand is a machine value"));
        Some(match terms.kind(atom) {
            Kind::Low(val, bits) => value(val)?.rem_euclid(1 << bits),
            Kind::High(val, bits) => value(val)? >> bits,
            Kind::Select(condition, then, otherwise) => {
                value(if number(condition)? == 1 { then } else { otherwise })?
            }
            Kind::Test(Test::Equal(a, b, _)) => (value(a)? == value(b)?).into(),
            Kind::Test(Test::Less(a, b)) => (value(a)? < value(b)?).into(),
            Kind::Test(Test::SubOverflows(a, b, bits)) => {
                reference(Binary::SubOverflows, bits, number(a)?, number(b)?).into()
            }
            Kind::Apply(Binary::Mul, a, b) => {
                i128::from(number(a)?).checked_mul(number(b)?.into())?
            }
            Kind::Apply(Binary::ShiftLeft, _, count) => 1 << number(count)?.min(64),
            Kind::Apply(op, a, b) => {
                let (a, b) = (number(a)?, number(b)?);
                is_known(op, 64, a, b).then(|| reference(op, 64, a, b))?.into()
            }
            _ => *self.0.get(&atom)?,
        })
    }

    /// Gives its number to the one unknown of an expression, if its value settles that. With
    /// `bits`, only so many of the value's are known.
    pub fn learn(&mut self, terms: &Terms, linear: &Linear, value: i128, bits: Option<u8>) {
        let mut open = linear.terms.iter().filter(|term| self.of_atom(terms, term.0).is_none());
        let (Some(&(atom, scale)), None) = (open.next(), open.next()) else { return };
        let Some(rest) = self.of(terms, &linear.without(atom)) else { return };
        let number = match bits {
            None => (value - rest) / scale,
            Some(bits) if scale == 1 && terms.atom_range(atom).width() < 1 << bits => {
                let low = terms.atom_range(atom).low;
                low + (value - rest - low).rem_euclid(1 << bits)
            }
            Some(_) => return,
        };
        match terms.kind(atom) {
            Kind::Unknown | Kind::Loaded { .. } | Kind::Choice { .. } => {
                _ = self.0.insert(atom, number)
            }
            Kind::Low(inner, bits) => self.learn(terms, &terms[inner], number, Some(bits)),
            _ => {}
        }
    }
}
