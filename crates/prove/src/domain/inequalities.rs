//! Small systems of linear inequalities over the integers, solved by Fourier-Motzkin elimination.
//!
//! Every row that is derived follows from the others, and any row may be dropped. So a
//! contradiction is always real, and a limit that is reached only loses precision.

use num_integer::Integer;

use super::{INFINITE, Range};

/// The most variables in a system.
pub const WIDTH: usize = 24;
const MOST_ROWS: usize = 80;

/// Says that a sum of variables, each times its coefficient, lies in a range.
#[derive(Clone, Copy)]
pub struct Row {
    coefficients: [i64; WIDTH],
    /// A bit for each coefficient that is not 0.
    used: u32,
    pub range: Range,
}

/// Variable 0 is the objective, which is never eliminated.
pub struct System {
    pub bounds: Vec<Range>,
    pub rows: Vec<Row>,
}

fn variables(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

impl Row {
    pub fn new(range: Range) -> Self {
        Self { coefficients: [0; WIDTH], used: 0, range }
    }

    /// The coefficient must have a negation.
    pub fn set(&mut self, variable: usize, coefficient: i64) {
        self.coefficients[variable] = coefficient;
        self.used = (self.used & !(1 << variable)) | (u32::from(coefficient != 0) << variable);
    }

    fn is_equation(&self) -> bool {
        self.range.lo == self.range.hi
    }

    pub fn terms(&self) -> impl Iterator<Item = (usize, i64)> {
        variables(self.used).map(|at| (at, self.coefficients[at]))
    }

    /// The combination of two rows in which the variable cancels, if it says anything.
    fn without(&self, variable: usize, other: &Self) -> Option<Self> {
        let (own, theirs) = (self.coefficients[variable], other.coefficients[variable]);
        let common = own.gcd(&theirs);
        let (left, right) = (theirs / common, -own / common);
        let range = self.range.scaled(left.into()).plus(other.range.scaled(right.into()));
        if range == Range::ALL {
            return None;
        }
        let mut row = Self::new(range);
        for at in variables(self.used | other.used) {
            let (a, b) = (
                self.coefficients[at].checked_mul(left)?,
                other.coefficients[at].checked_mul(right)?,
            );
            row.set(at, a.checked_add(b).filter(|&sum| sum != i64::MIN)?);
        }
        Some(row)
    }
}

impl System {
    pub fn new() -> Self {
        Self { bounds: vec![Range::ALL], rows: Vec::new() }
    }

    /// The range of the objective, or `None` if there is no solution. Adds the rows that it
    /// derives to `work`.
    pub fn solve(mut self, work: &mut u64) -> Option<Range> {
        let room = Vec::with_capacity(self.rows.len());
        let (mut fresh, mut using) = (std::mem::replace(&mut self.rows, room), Vec::new());
        loop {
            *work += fresh.len() as u64;
            for row in fresh.drain(..) {
                self.admit(row)?;
            }
            let Some((variable, equation)) = self.cheapest_variable() else {
                return Some(self.bounds[0]);
            };
            let pivot = equation.map(|at| self.rows.remove(at));
            using.clear();
            using.extend(self.rows.extract_if(.., |row| row.coefficients[variable] != 0));
            let mut bound = Row::new(self.bounds[variable]);
            bound.set(variable, 1);
            using.push(bound);
            for (at, row) in using.iter().enumerate().rev() {
                let partners = if pivot.is_some() { pivot.as_slice() } else { &using[at + 1..] };
                fresh
                    .extend(partners.iter().rev().filter_map(|other| row.without(variable, other)));
            }
            fresh.truncate(2 * MOST_ROWS);
        }
    }

    /// Divides a row by its common factor, and keeps what the bounds do not already say.
    fn admit(&mut self, mut row: Row) -> Option<()> {
        let Some((first, leading)) = row.terms().next() else {
            return row.range.contains(0).then_some(());
        };
        let factor =
            row.terms().fold(0, |factor, (_, it)| if factor == 1 { 1 } else { it.gcd(&factor) });
        let factor = factor * leading.signum();
        if factor != 1 {
            variables(row.used).for_each(|at| row.coefficients[at] /= factor);
            row.range = row.range.unscaled(factor.into())?;
        }
        if row.used.is_power_of_two() {
            self.bounds[first] = self.bounds[first].meet(row.range)?;
            return Some(());
        }
        let terms = row.terms().map(|(at, coefficient)| self.bounds[at].scaled(coefficient.into()));
        let implied = terms.fold(Range::constant(0), Range::plus);
        let twin = self
            .rows
            .iter()
            .position(|other| other.used == row.used && other.terms().eq(row.terms()));
        if let Some(twin) = twin {
            row.range = row.range.meet(self.rows.remove(twin).range)?;
        }
        row.range = row.range.meet(implied)?;
        if !row.is_equation() {
            let lo = if row.range.lo > implied.lo { row.range.lo } else { -INFINITE };
            let hi = if row.range.hi < implied.hi { row.range.hi } else { INFINITE };
            row.range = Range::new(lo, hi);
        }
        if row.range != Range::ALL && self.rows.len() < MOST_ROWS {
            self.rows.push(row);
        }
        Some(())
    }

    /// A variable that an equation gives, with that equation, or else the one in fewest rows.
    fn cheapest_variable(&self) -> Option<(usize, Option<usize>)> {
        let equations = self.rows.iter().enumerate().filter(|(_, row)| row.is_equation());
        let given = equations.flat_map(|(at, row)| {
            let terms = row.terms().filter(|&(variable, _)| variable != 0);
            terms.map(move |(variable, coefficient)| (coefficient.abs(), variable, at))
        });
        if let Some((_, variable, at)) = given.min() {
            return Some((variable, Some(at)));
        }
        // A variable with larger coefficients goes later, so that rounding can still tighten it.
        let mut costs = [(false, 0); WIDTH];
        for (variable, coefficient) in self.rows.iter().flat_map(Row::terms) {
            costs[variable] = (costs[variable].0 || coefficient.abs() > 1, costs[variable].1 + 1);
        }
        let used = (1..WIDTH).filter(|&variable| costs[variable].1 > 0);
        used.min_by_key(|&variable| costs[variable]).map(|variable| (variable, None))
    }
}
