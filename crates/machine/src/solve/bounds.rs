//! The range of each variable of a system, and how one row narrows them.

use std::ops::Index;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::value::{Atom, Linear, Range, floor_quotient};

/// It is declared first.
pub const OBJECTIVE_VARIABLE: Atom = Atom(0);

/// Time counts the changes, so that a row whose variables are as they were can be passed over.
#[derive(Clone, Default)]
pub struct Bounds {
    ranges: Vec<Range>,
    changed: Vec<u32>,
    now: u32,
}

/// What `coefficient * x + rest >= 0` allows `x` to be.
pub fn allowed(coefficient: i128, rest: i128) -> Range {
    let quotient = floor_quotient(rest, coefficient.abs());
    if coefficient > 0 {
        Range::new(-quotient, Range::ALL.high)
    } else {
        Range::new(Range::ALL.low, quotient)
    }
}

impl Index<Atom> for Bounds {
    type Output = Range;

    fn index(&self, variable: Atom) -> &Range {
        &self.ranges[variable.0 as usize]
    }
}

impl Bounds {
    pub fn push(&mut self, range: Range) {
        self.now += 1;
        self.ranges.push(range);
        self.changed.push(self.now);
    }

    pub fn now(&self) -> u32 {
        self.now
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range> {
        self.ranges.iter().copied()
    }

    pub fn of(&self, linear: &Linear) -> Range {
        linear.range(|variable| self[variable])
    }

    /// Everything has changed since time zero.
    pub fn changed_since(&self, row: &Linear, time: u32) -> bool {
        time == 0 || row.atoms().any(|variable| self.changed[variable.0 as usize] > time)
    }

    /// Gives `None` if nothing is left of the range.
    pub fn narrow(&mut self, variable: Atom, to: Range) -> Option<()> {
        let narrowed = self[variable].meet(to);
        if narrowed != self[variable] {
            self.now += 1;
            self.ranges[variable.0 as usize] = narrowed;
            self.changed[variable.0 as usize] = self.now;
        }
        (!narrowed.is_empty()).then_some(())
    }

    /// Takes in that `sign * row` is at least zero. Gives `None` if it cannot be.
    pub fn narrow_by(&mut self, row: &Linear, sign: i128) -> Option<()> {
        let signed = |number: i128| if sign > 0 { number } else { -number };
        let part = |&(variable, coefficient): &_| self[variable].scaled(signed(coefficient));
        let parts: SmallVec<[Range; 8]> = row.terms.iter().map(part).collect();
        let mut highs = parts.iter().filter_map(|part| part.finite_high());
        let endless = parts.len() - highs.clone().count();
        let sum = highs.try_fold(signed(row.constant), i128::checked_add);
        let Some(sum) = sum.and_then(|it| Range::exactly(it).finite_high()) else {
            return Some(());
        };
        for (&(variable, coefficient), part) in row.terms.iter().zip(&parts) {
            let rest = match (part.finite_high(), endless) {
                (Some(own), 0) if part.finite_low().is_none_or(|low| own - low > sum) => sum - own,
                (None, 1) => sum,
                _ => continue,
            };
            self.narrow(variable, allowed(signed(coefficient), rest))?;
        }
        (endless > 0 || sum >= 0).then_some(())
    }

    pub fn as_rows(&self, variable: Atom) -> impl Iterator<Item = Linear> + use<> {
        let row = |sign, constant| Linear { terms: [(variable, sign)].into(), constant };
        let low = self[variable].finite_low().map(|low| row(1, -low));
        low.into_iter().chain(self[variable].finite_high().map(|high| row(-1, high)))
    }

    /// Puts in the variables that have one value left, unless a number grows too large.
    pub fn pinned(&self, linear: Rc<Linear>) -> Option<Rc<Linear>> {
        if linear.atoms().all(|variable| self[variable].single().is_none()) {
            return Some(linear);
        }
        let mut result = Linear::from(linear.constant);
        for &(variable, coefficient) in &linear.terms {
            match self[variable].single() {
                Some(value) => result = result.offset_by_product(value, coefficient)?,
                None => result.terms.push((variable, coefficient)),
            }
        }
        Some(result.into())
    }
}
