//! Bounds an objective under integer linear constraints, by Fourier-Motzkin elimination.
//!
//! Each derived row is divided by the common divisor of its coefficients and rounded, which is
//! valid for integers. A row whose numbers grow too large, or one too many, is dropped.

use std::collections::BTreeMap;

use num_integer::Integer;

use crate::ir::Binary;
use crate::value::{Atom, Linear, Range, applied_range, gcd};

/// The variable to maximise.
pub const OBJECTIVE: Atom = Atom(u32::MAX);

const MOST_ROWS: usize = 150;
const PROPAGATION_ROUNDS: usize = 6;

#[derive(Clone, Default)]
pub struct System {
    /// Of every variable.
    pub bounds: BTreeMap<Atom, Range>,
    /// Each is at least zero.
    pub rows: Vec<Linear>,
    /// Each is zero.
    pub equations: Vec<Linear>,
    /// A variable, and the operation that gives it.
    pub applied: Vec<(Atom, Binary, Linear, Linear)>,
}

pub struct Relaxation {
    pub maximum: i128,
    pub witness: Witness,
}

/// What came of looking for integers that reach the maximum.
pub enum Witness {
    Found(BTreeMap<Atom, i128>),
    /// This variable would have to lie between this integer and the next.
    Between(Atom, i128),
    TooLarge,
}

/// How a variable left the system, and so how to give it a value again.
enum Removal {
    Equals(Linear),
    Rows(Vec<Linear>),
}

/// What `coefficient * x + rest >= 0` allows `x` to be.
fn allowed(coefficient: i128, rest: i128) -> Range {
    if coefficient > 0 {
        Range::new(Integer::div_ceil(&-rest, &coefficient), Range::ALL.high)
    } else {
        Range::new(Range::ALL.low, Integer::div_floor(&rest, &-coefficient))
    }
}

impl System {
    /// The largest objective above `floor`, or `None` if there is none. Tightens the bounds.
    pub fn relax(&mut self, floor: Option<i128>) -> Option<Relaxation> {
        if let Some(floor) = floor {
            self.narrow(OBJECTIVE, Range::new(floor.checked_add(1)?, Range::ALL.high))?;
        }
        self.propagate()?;
        let mut reduced = self.clone();
        reduced.applied.clear();
        let mut removed = Vec::new();
        reduced.solve_equations(&mut removed)?;
        reduced.propagate()?;
        while let Some(atom) = reduced.cheapest_to_eliminate() {
            removed.push((atom, Removal::Rows(reduced.eliminate(atom)?)));
        }
        let objective = reduced.bounds[&OBJECTIVE];
        let witness = reduced.witness(&removed).unwrap_or(Witness::TooLarge);
        Some(Relaxation { maximum: objective.high, witness })
    }

    fn range(&self, linear: &Linear) -> Range {
        linear.range(|atom| self.bounds[&atom])
    }

    /// Gives whether the bounds changed, or `None` if nothing is left of them.
    pub fn narrow(&mut self, atom: Atom, to: Range) -> Option<bool> {
        let bounds = self.bounds.entry(atom).or_insert(Range::ALL);
        let before = std::mem::replace(bounds, bounds.meet(to));
        (!bounds.is_empty()).then_some(before != *bounds)
    }

    fn propagate(&mut self) -> Option<()> {
        if self.bounds.values().any(|range| range.is_empty()) {
            return None;
        }
        let mut rows = self.rows.clone();
        rows.extend(
            self.equations.iter().flat_map(|equation| [equation.clone(), equation.times(-1)]),
        );
        for _ in 0..PROPAGATION_ROUNDS {
            let mut changed = false;
            for row in &rows {
                changed |= self.propagate_row(row)?;
            }
            for (atom, op, a, b) in self.applied.clone() {
                changed |= self.narrow(atom, applied_range(op, self.range(&a), self.range(&b)))?;
            }
            if !changed {
                break;
            }
            rows.reverse();
        }
        Some(())
    }

    fn propagate_row(&mut self, row: &Linear) -> Option<bool> {
        let mut changed = false;
        for &(atom, coefficient) in &row.terms {
            let rest = row
                .range(|other| if other == atom { Range::exactly(0) } else { self.bounds[&other] });
            if let Some(rest) = rest.finite_high() {
                changed |= self.narrow(atom, allowed(coefficient, rest))?;
            }
        }
        (!row.terms.is_empty() || row.constant >= 0).then_some(changed)
    }

    fn bounds_as_rows(&self, atom: Atom) -> impl Iterator<Item = Linear> + use<> {
        let bounds = self.bounds[&atom];
        let low = bounds.finite_low().map(|low| Linear::from(atom).offset(-low));
        let high = bounds.finite_high().map(|high| Linear::from(atom).times(-1).offset(high));
        low.into_iter().chain(high)
    }

    /// Puts in the variables that have one value left.
    fn pinned(&self, linear: &Linear) -> Option<Linear> {
        let mut result = Linear::from(linear.constant);
        for &(atom, coefficient) in &linear.terms {
            match self.bounds[&atom].single() {
                Some(value) => result = result.combined(1, &value.into(), coefficient)?,
                None => result.terms.push((atom, coefficient)),
            }
        }
        Some(result)
    }

    /// Leaves only rows. Gives `None` if the equations have no solution.
    fn solve_equations(&mut self, removed: &mut Vec<(Atom, Removal)>) -> Option<()> {
        while let Some(equation) = self.equations.pop() {
            let Some(equation) = self.pinned(&equation) else { continue };
            let divisor = equation.common_divisor();
            if gcd(divisor, equation.constant) != divisor {
                return None;
            }
            let equation = equation.map(|number| number / divisor.max(1));
            let units =
                equation.terms.iter().filter(|term| term.1.abs() == 1 && term.0 != OBJECTIVE);
            let Some(&(atom, sign)) = units.max_by_key(|term| self.bounds[&term.0].width()) else {
                self.rows.extend([equation.times(-1), equation]);
                continue;
            };
            self.rows.extend(self.bounds_as_rows(atom));
            for list in [&mut self.rows, &mut self.equations] {
                list.retain_mut(|row| match row.coefficient(atom) {
                    0 => true,
                    coefficient => row
                        .combined(1, &equation, -coefficient * sign)
                        .map(|new| *row = new)
                        .is_some(),
                });
            }
            self.bounds.remove(&atom);
            removed.push((atom, Removal::Equals(equation.without(atom).times(-sign))));
        }
        std::mem::take(&mut self.rows).into_iter().try_for_each(|row| self.add_row(&row))
    }

    /// Adds a row in its tightest form, unless it says nothing new. Gives `None` if it cannot hold.
    fn add_row(&mut self, row: &Linear) -> Option<()> {
        let Some(row) = self.pinned(row) else { return Some(()) };
        let range = self.range(&row);
        if range.high < 0 || range.low >= 0 {
            return (range.low >= 0).then_some(());
        }
        if let [(atom, coefficient)] = row.terms[..] {
            return self.narrow(atom, allowed(coefficient, row.constant)).map(drop);
        }
        let divisor = row.common_divisor();
        let row = row.map(|number| Integer::div_floor(&number, &divisor.max(1)));
        if let Some(parallel) = self.rows.iter_mut().find(|other| other.terms == row.terms) {
            parallel.constant = parallel.constant.min(row.constant);
        } else if self.rows.len() < MOST_ROWS {
            self.rows.push(row);
        }
        Some(())
    }

    /// Prefers a variable whose elimination loses no integer precision, then one that adds few rows.
    fn cheapest_to_eliminate(&self) -> Option<Atom> {
        let mut sides: BTreeMap<Atom, [(usize, bool); 2]> = BTreeMap::new();
        for &(atom, coefficient) in self.rows.iter().flat_map(|row| &row.terms) {
            let side =
                &mut sides.entry(atom).or_insert([(1, false); 2])[usize::from(coefficient > 0)];
            *side = (side.0 + 1, side.1 || coefficient.abs() != 1);
        }
        sides.remove(&OBJECTIVE);
        sides
            .into_iter()
            .min_by_key(|(_, [upper, lower])| (upper.1 && lower.1, upper.0 * lower.0))
            .map(|side| side.0)
    }

    /// Gives the rows that the variable was in, or `None` if the system has no solution.
    fn eliminate(&mut self, atom: Atom) -> Option<Vec<Linear>> {
        let mut involved: Vec<Linear> =
            self.rows.extract_if(.., |row| row.coefficient(atom) != 0).collect();
        involved.extend(self.bounds_as_rows(atom));
        self.bounds.remove(&atom);
        for lower in involved.iter().filter(|row| row.coefficient(atom) > 0) {
            for upper in involved.iter().filter(|row| row.coefficient(atom) < 0) {
                let (a, b) = (lower.coefficient(atom), -upper.coefficient(atom));
                let shared = gcd(a, b);
                if let Some(row) = lower.combined(b / shared, upper, a / shared) {
                    self.add_row(&row)?;
                }
            }
        }
        Some(involved)
    }

    /// Gives the removed variables values, last removed first.
    fn witness(&self, removed: &[(Atom, Removal)]) -> Option<Witness> {
        let nearest_zero = |range: Range| range.low.max(0).min(range.high);
        let mut values: BTreeMap<Atom, i128> =
            self.bounds.iter().map(|(&atom, &range)| (atom, nearest_zero(range))).collect();
        values.insert(OBJECTIVE, self.bounds[&OBJECTIVE].finite_high()?);
        for (atom, removal) in removed.iter().rev() {
            let value_of =
                |other: Atom| if other == *atom { Some(0) } else { values.get(&other).copied() };
            let value = match removal {
                Removal::Equals(linear) => linear.evaluate(value_of)?,
                Removal::Rows(rows) => {
                    let mut range = Range::ALL;
                    for row in rows {
                        let rest = Range::exactly(row.evaluate(value_of)?).single()?;
                        range = range.meet(allowed(row.coefficient(*atom), rest));
                    }
                    if range.is_empty() {
                        return Some(Witness::Between(*atom, range.high));
                    }
                    nearest_zero(range)
                }
            };
            values.insert(*atom, value);
        }
        Some(Witness::Found(values))
    }
}
