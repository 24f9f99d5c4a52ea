//! Bounds an objective under integer linear constraints, by Fourier-Motzkin elimination.
//!
//! Each derived row is divided by the common divisor of its coefficients and rounded, which is
//! valid for integers. A row whose numbers grow too large, or one too many, is dropped.

use std::rc::Rc;

use super::bounds::{Bounds, OBJECTIVE_VARIABLE, allowed};
use crate::ir::Binary;
use crate::value::{Atom, Linear, Range, applied_range, floor_quotient, gcd};

/// The atom to maximise.
pub const OBJECTIVE: Atom = Atom(u32::MAX);

const MOST_ROWS: usize = 150;
const PROPAGATION_ROUNDS: usize = 6;

/// Its rows name each variable by its position in `atoms`. Cases share them.
#[derive(Clone)]
pub struct System {
    atoms: Vec<Atom>,
    bounds: Bounds,
    /// Each is at least zero.
    rows: Vec<Row>,
    /// Each is zero.
    equations: Vec<Row>,
    /// A variable, and the operation that gives it.
    applied: Vec<Rc<(Atom, Binary, Linear, Linear)>>,
}

#[derive(Clone)]
struct Row {
    linear: Rc<Linear>,
    /// When it last narrowed the bounds.
    used: u32,
}

impl From<Linear> for Row {
    fn from(linear: Linear) -> Self {
        Row { linear: linear.into(), used: 0 }
    }
}

pub struct Relaxation {
    pub maximum: i128,
    pub witness: Witness,
}

/// What came of looking for integers that reach the maximum.
pub enum Witness {
    /// For [`System::value`].
    Found(Vec<i128>),
    /// This atom would have to lie between this integer and the next.
    Between(Atom, i128),
    TooLarge,
}

/// How a variable left the system, and so how to give it a value again.
enum Removal {
    /// By an equation in which its coefficient is 1 or -1.
    Equation(Rc<Linear>),
    Rows(Vec<Row>),
}

impl System {
    pub fn new() -> Self {
        let (rows, equations, applied) = Default::default();
        let mut system =
            System { atoms: Vec::new(), bounds: Bounds::default(), rows, equations, applied };
        system.declare(OBJECTIVE, Range::ALL);
        system
    }

    /// Follows the time that solving takes.
    pub fn size(&self) -> usize {
        self.atoms.len() * (self.rows.len() + self.equations.len())
    }

    pub fn has(&self, atom: Atom) -> bool {
        self.atoms.contains(&atom)
    }

    /// Each atom is declared once, before any constraint names it.
    pub fn declare(&mut self, atom: Atom, range: Range) {
        self.atoms.push(atom);
        self.bounds.push(range);
    }

    pub fn range_of(&self, atom: Atom) -> Range {
        self.bounds[self.variable(atom)]
    }

    pub fn require(&mut self, row: Linear) {
        self.rows.push(self.renamed(row).into());
    }

    pub fn equate(&mut self, equation: Linear) {
        self.equations.push(self.renamed(equation).into());
    }

    pub fn apply(&mut self, atom: Atom, op: Binary, a: Linear, b: Linear) {
        self.applied.push((self.variable(atom), op, self.renamed(a), self.renamed(b)).into());
    }

    pub fn value(&self, linear: &Linear, witness: &[i128]) -> Option<i128> {
        linear.evaluate(|atom| Some(witness[self.variable(atom).0 as usize]))
    }

    fn variable(&self, atom: Atom) -> Atom {
        Atom(self.atoms.iter().position(|&it| it == atom).expect("the atom is declared") as u32)
    }

    fn renamed(&self, mut linear: Linear) -> Linear {
        linear.terms.iter_mut().for_each(|term| term.0 = self.variable(term.0));
        linear.terms.sort_unstable_by_key(|term| term.0);
        linear
    }

    /// The largest objective above `floor`, or `None` if there is none. Tightens the bounds.
    pub fn relax(&mut self, floor: Option<i128>) -> Option<Relaxation> {
        if let Some(floor) = floor {
            let above = Range::new(floor.checked_add(1)?, Range::ALL.high);
            self.bounds.narrow(OBJECTIVE_VARIABLE, above)?;
        }
        if self.bounds.ranges().any(Range::is_empty) {
            return None;
        }
        self.propagate()?;
        let mut reduced = self.clone();
        reduced.applied.clear();
        let mut removed = Vec::new();
        reduced.solve_equations(&mut removed)?;
        reduced.propagate()?;
        while let Some(variable) = reduced.cheapest_to_eliminate() {
            removed.push((variable, Removal::Rows(reduced.eliminate(variable)?)));
        }
        let witness = reduced.witness(&removed).unwrap_or(Witness::TooLarge);
        Some(Relaxation { maximum: reduced.bounds[OBJECTIVE_VARIABLE].high, witness })
    }

    /// Narrows the bounds by each constraint, forwards and backwards in turn.
    fn propagate(&mut self) -> Option<()> {
        let System { bounds, rows, equations, applied, .. } = self;
        let count = rows.len() + equations.len();
        for round in 0..PROPAGATION_ROUNDS {
            let (start, is_forwards) = (bounds.now(), round % 2 == 0);
            for at in (0..count).map(|at| if is_forwards { at } else { count - 1 - at }) {
                let (row, signs) = match at.checked_sub(rows.len()) {
                    None => (&mut rows[at], &[1][..]),
                    Some(at) if is_forwards => (&mut equations[at], &[1, -1][..]),
                    Some(at) => (&mut equations[at], &[-1, 1][..]),
                };
                if bounds.changed_since(&row.linear, row.used) {
                    row.used = bounds.now();
                    signs.iter().try_for_each(|&sign| bounds.narrow_by(&row.linear, sign))?;
                }
            }
            for (variable, op, a, b) in applied.iter().map(|it| &**it) {
                bounds.narrow(*variable, applied_range(*op, bounds.of(a), bounds.of(b)))?;
            }
            if bounds.now() == start {
                break;
            }
        }
        Some(())
    }

    /// Leaves only rows. Gives `None` if the equations have no solution.
    fn solve_equations(&mut self, removed: &mut Vec<(Atom, Removal)>) -> Option<()> {
        while let Some(equation) = self.equations.pop() {
            let Some(mut equation) = self.bounds.pinned(equation.linear) else { continue };
            let divisor = equation.common_divisor();
            if gcd(divisor, equation.constant) != divisor {
                return None;
            }
            if divisor > 1 {
                equation = equation.map(|number| floor_quotient(number, divisor)).into();
            }
            let units =
                equation.terms.iter().filter(|it| it.1.abs() == 1 && it.0 != OBJECTIVE_VARIABLE);
            let widest = units.max_by_key(|it| (self.bounds[it.0].width(), self.atom(it.0)));
            let Some(&(variable, sign)) = widest else {
                self.rows.extend([equation.times(-1).into(), Row { linear: equation, used: 0 }]);
                continue;
            };
            self.rows.extend(self.bounds.as_rows(variable).map(Row::from));
            for list in [&mut self.rows, &mut self.equations] {
                list.retain_mut(|row| match row.linear.coefficient(variable) {
                    0 => true,
                    coefficient => {
                        let new = row.linear.combined(1, &equation, -coefficient * sign);
                        new.map(|new| *row = new.into()).is_some()
                    }
                });
            }
            removed.push((variable, Removal::Equation(equation)));
        }
        let room = Vec::with_capacity(self.rows.len());
        std::mem::replace(&mut self.rows, room)
            .into_iter()
            .try_for_each(|it| self.add_row(it.linear))
    }

    fn atom(&self, variable: Atom) -> Atom {
        self.atoms[variable.0 as usize]
    }

    /// Adds a row in its tightest form, unless it says nothing new. Gives `None` if it cannot hold.
    fn add_row(&mut self, row: Rc<Linear>) -> Option<()> {
        let Some(mut row) = self.bounds.pinned(row) else { return Some(()) };
        let range = self.bounds.of(&row);
        if range.high < 0 || range.low >= 0 {
            return (range.low >= 0).then_some(());
        }
        if let [(variable, coefficient)] = row.terms[..] {
            return self.bounds.narrow(variable, allowed(coefficient, row.constant));
        }
        let divisor = row.common_divisor();
        if divisor > 1 {
            row = row.map(|number| floor_quotient(number, divisor)).into();
        }
        let (row, has_room) = (Row { linear: row, used: 0 }, self.rows.len() < MOST_ROWS);
        match self.rows.iter_mut().find(|other| other.linear.terms == row.linear.terms) {
            Some(parallel) if row.linear.constant < parallel.linear.constant => *parallel = row,
            None if has_room => self.rows.push(row),
            _ => {}
        }
        Some(())
    }

    /// Prefers a variable whose elimination loses no integer precision, then one that adds few rows.
    fn cheapest_to_eliminate(&self) -> Option<Atom> {
        let mut sides = vec![[(1u16, false); 2]; self.atoms.len()];
        for &(variable, coefficient) in self.rows.iter().flat_map(|row| &row.linear.terms) {
            let side = &mut sides[variable.0 as usize][usize::from(coefficient > 0)];
            *side = (side.0 + 1, side.1 || coefficient.abs() != 1);
        }
        let costs = sides.iter().zip(0..).skip(1).filter_map(|([upper, lower], variable)| {
            let rows = upper.0 * lower.0;
            (rows > 1).then(|| (upper.1 && lower.1, rows, self.atom(Atom(variable)), variable))
        });
        costs.min().map(|cost| Atom(cost.3))
    }

    /// Gives the rows that the variable was in, or `None` if the system has no solution.
    fn eliminate(&mut self, variable: Atom) -> Option<Vec<Row>> {
        let mut involved: Vec<Row> =
            self.rows.extract_if(.., |row| row.linear.coefficient(variable) != 0).collect();
        involved.extend(self.bounds.as_rows(variable).map(Row::from));
        let sides = involved.iter().map(|row| (row.linear.coefficient(variable), &row.linear));
        for (a, lower) in sides.clone().filter(|side| side.0 > 0) {
            for (b, upper) in sides.clone().filter(|side| side.0 < 0) {
                let shared = gcd(a, b);
                let (a, b) = (floor_quotient(a, shared), floor_quotient(-b, shared));
                if let Some(row) = lower.combined(b, upper, a) {
                    self.add_row(row.into())?;
                }
            }
        }
        Some(involved)
    }

    /// Gives the removed variables values, last removed first.
    fn witness(&self, removed: &[(Atom, Removal)]) -> Option<Witness> {
        let nearest_zero = |range: Range| range.low.max(0).min(range.high);
        let mut values: Vec<i128> = self.bounds.ranges().map(nearest_zero).collect();
        values[OBJECTIVE_VARIABLE.0 as usize] = self.bounds[OBJECTIVE_VARIABLE].finite_high()?;
        for &(variable, ref removal) in removed.iter().rev() {
            values[variable.0 as usize] = 0;
            let rest = |row: &Linear| row.evaluate(|other| Some(values[other.0 as usize]));
            values[variable.0 as usize] = match removal {
                Removal::Equation(it) => rest(it)?.checked_mul(-it.coefficient(variable))?,
                Removal::Rows(rows) => {
                    let mut range = Range::ALL;
                    for Row { linear, .. } in rows {
                        let rest = Range::exactly(rest(linear)?).single()?;
                        range = range.meet(allowed(linear.coefficient(variable), rest));
                    }
                    if range.is_empty() {
                        return Some(Witness::Between(self.atom(variable), range.high));
                    }
                    nearest_zero(range)
                }
            };
        }
        Some(Witness::Found(values))
    }
}
