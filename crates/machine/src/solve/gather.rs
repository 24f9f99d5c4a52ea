//! Turns the definitions and facts near a value into constraints.
//!
//! What a value is made of comes first, then facts about that, then what those facts bring in, for
//! a few hops. What has several cases is kept aside until the search asks for it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use super::system::{OBJECTIVE, System, Witness};
use crate::ir::Binary;
use crate::value::{Atom, Fact, Facts, Kind, Known, Limits, Linear, Terms, Test, Val};

const MOST_ATOMS: usize = 90;
/// An atom this many hops from the objective gets only its range.
const FURTHEST: u8 = 3;
/// How many of the tests that led one way to a join may explain its choice.
const MOST_REASONS: usize = 3;
/// Marks the variable that counts how often an atom's operand wrapped.
const WRAPS: u32 = 1 << 31;

#[derive(Clone, Default)]
pub struct Case {
    rows: Vec<Linear>,
    equations: Vec<Linear>,
    facts: Vec<Fact>,
    /// A join, and the way taken to it.
    arm: Option<(usize, usize)>,
    hops: u8,
}

impl Case {
    pub fn rows(rows: Vec<Linear>) -> Case {
        Case { rows, ..Case::default() }
    }
}

/// Which joins are split into their ways.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Those where a value that matters differs between the ways.
    Values,
    /// Also those where only what is known of it differs.
    Paths,
}

#[derive(Clone, PartialEq)]
enum Split {
    Join(usize),
    /// A selection or a test.
    Atom(Atom),
    Clause(Rc<[Vec<Linear>]>),
}

#[derive(Clone)]
pub struct Problem<'a> {
    pub system: System,
    /// Whether more effort would have found more to split.
    pub passed_over_joins: bool,
    effort: Effort,
    facts: &'a Facts,
    limits: &'a Limits,
    known: Vec<Known>,
    hops: BTreeMap<Atom, u8>,
    undefined: VecDeque<Atom>,
    /// Leaves whose facts have not been looked up.
    unresearched: VecDeque<Atom>,
    assumed: BTreeSet<Fact>,
    arms: BTreeMap<usize, usize>,
    splits: Vec<(u8, Split)>,
}

impl<'a> Problem<'a> {
    pub fn new(
        terms: &mut Terms,
        facts: &'a Facts,
        objective: &Linear,
        known: &[Known],
        limits: &'a Limits,
        effort: Effort,
    ) -> Self {
        let mut problem = Problem {
            system: System::new(),
            passed_over_joins: false,
            effort,
            facts,
            limits,
            known: known.to_vec(),
            hops: BTreeMap::new(),
            undefined: VecDeque::new(),
            unresearched: VecDeque::new(),
            assumed: BTreeSet::new(),
            arms: BTreeMap::new(),
            splits: Vec::new(),
        };
        problem.equate(terms, objective.minus(&OBJECTIVE.into()), 0);
        problem.complete(terms);
        problem
    }

    pub fn assume(&mut self, terms: &mut Terms, case: Case) {
        case.rows.into_iter().for_each(|row| self.require(terms, row, case.hops));
        case.equations.into_iter().for_each(|equation| self.equate(terms, equation, case.hops));
        case.facts.into_iter().for_each(|fact| self.assume_fact(terms, fact, case.hops));
        if let Some((join, arm)) = case.arm {
            self.arms.insert(join, arm);
            self.known.push(terms.joins[join].arms[arm]);
            for atom in self.hops.keys().copied().collect::<Vec<_>>() {
                if matches!(terms.kind(atom), Kind::Choice { join: other, .. } if other == join) {
                    self.undefined.push_back(atom);
                }
                if terms.leaves(atom) == [atom] {
                    self.unresearched.push_back(atom);
                }
            }
        }
        self.complete(terms);
    }

    /// The cases of the nearest split that a witness is not known to satisfy.
    pub fn split(&mut self, terms: &mut Terms, witness: &Witness) -> Option<Vec<Case>> {
        let satisfied = |split: &Split| match (split, witness) {
            (Split::Clause(cases), Witness::Found(values)) => cases.iter().any(|rows| {
                rows.iter()
                    .all(|row| self.system.value(row, values).is_some_and(|value| value >= 0))
            }),
            _ => false,
        };
        let open = self.splits.iter().enumerate().filter(|(_, (_, split))| !satisfied(split));
        let (hops, split) = self.splits.remove(open.min_by_key(|(_, (hops, _))| *hops)?.0);
        let cases: Vec<Case> = match split {
            Split::Clause(cases) => cases.iter().cloned().map(Case::rows).collect(),
            Split::Join(join) => (0..terms.joins[join].arms.len())
                .map(|arm| Case { arm: Some((join, arm)), ..Case::default() })
                .collect(),
            Split::Atom(atom) => [true, false].map(|holds| atom_case(terms, atom, holds)).into(),
        };
        Some(cases.into_iter().map(|case| Case { hops, ..case }).collect())
    }

    fn include(&mut self, terms: &Terms, linear: &Linear, hops: u8) {
        for atom in linear.atoms() {
            if !self.system.has(atom) {
                self.system.declare(atom, terms.limited_range(atom, self.limits));
                if hops < FURTHEST && self.hops.len() < MOST_ATOMS {
                    self.hops.insert(atom, hops);
                    self.undefined.push_back(atom);
                    if terms.leaves(atom) == [atom] {
                        self.unresearched.push_back(atom);
                    }
                }
            }
        }
    }

    fn require(&mut self, terms: &Terms, row: Linear, hops: u8) {
        self.include(terms, &row, hops);
        self.system.require(row);
    }

    fn equate(&mut self, terms: &Terms, equation: Linear, hops: u8) {
        self.include(terms, &equation, hops);
        self.system.equate(equation);
    }

    fn complete(&mut self, terms: &mut Terms) {
        loop {
            if let Some(atom) = self.undefined.pop_front() {
                self.define(terms, atom, self.hops[&atom]);
            } else if let Some(leaf) = self.unresearched.pop_front() {
                self.research(terms, leaf, self.hops[&leaf]);
            } else {
                return;
            }
        }
    }

    /// Takes in the facts about a leaf that bring at most one new leaf with them.
    fn research(&mut self, terms: &mut Terms, leaf: Atom, hops: u8) {
        let facts = self.facts;
        let found: Vec<Fact> =
            self.known.iter().flat_map(|&known| facts.about(known, leaf)).collect();
        for fact in found {
            let new =
                terms.leaves(fact.atom).iter().filter(|&&leaf| !self.system.has(leaf)).count();
            if self.effort == Effort::Values && terms.is_join_marker(fact.atom) {
                self.passed_over_joins = true;
            } else if new == 0 {
                self.assume_fact(terms, fact, hops);
            } else if new == 1 && !fact.excludes_one_value(terms) && hops + 1 < FURTHEST {
                self.assume_fact(terms, fact, hops + 1);
            }
        }
    }

    fn assume_fact(&mut self, terms: &mut Terms, fact: Fact, hops: u8) {
        if !self.assumed.insert(fact) {
            return;
        }
        let kind = terms.kind(fact.atom);
        if !matches!(kind, Kind::Test(_)) || self.system.has(fact.atom) {
            self.equate(terms, Linear::from(fact.atom).offset(-i128::from(fact.holds)), hops);
        }
        match kind {
            Kind::Test(Test::Less(a, b)) => {
                self.require(terms, terms.order_gap(a, b, fact.holds), hops)
            }
            Kind::Test(Test::Equal(a, b, bits)) => {
                let apart = terms.low(&terms[a].minus(&terms[b]), bits);
                let apart = terms[apart].clone();
                if fact.holds {
                    self.equate(terms, apart, hops)
                } else {
                    self.require(terms, apart.offset(-1), hops)
                }
            }
            _ => {}
        }
    }

    fn define(&mut self, terms: &mut Terms, atom: Atom, hops: u8) {
        let this = Linear::from(atom);
        match terms.kind(atom) {
            Kind::Unknown | Kind::Loaded { .. } => {
                for clause in terms.pass_limits.get(&atom).into_iter().flatten() {
                    if let [rows] = &clause[..] {
                        rows.iter().for_each(|row| self.require(terms, row.clone(), hops));
                    } else {
                        clause.iter().flatten().for_each(|row| self.include(terms, row, hops));
                        self.splits.push((hops, Split::Clause(clause[..].into())));
                    }
                }
            }
            Kind::Choice { join, column } => match self.arms.get(&join) {
                Some(&arm) => {
                    let values = terms.joins[join].columns[column].1.clone();
                    self.equate(terms, this.minus(&terms[values[arm]]), hops);
                    self.assume_reasons(terms, terms.joins[join].arms[arm], &values, hops);
                }
                None if self.splits.iter().any(|split| split.1 == Split::Join(join)) => {}
                None => self.splits.push((hops, Split::Join(join))),
            },
            Kind::Test(Test::SubOverflows(..)) => {}
            Kind::Select(..) | Kind::Test(_) => self.splits.push((hops, Split::Atom(atom))),
            Kind::High(whole, bits) => {
                let remainder = terms.truncate(whole, bits);
                self.equate(
                    terms,
                    terms[whole].minus(&terms[remainder]).plus(&this, -(1 << bits)),
                    hops,
                );
            }
            Kind::Low(whole, bits) => {
                let (whole, wraps) = (narrowed(terms, whole, bits), Atom(atom.0 | WRAPS));
                self.system.declare(wraps, terms.range_of(&whole).shifted_right(bits));
                self.equate(terms, whole.minus(&this).plus(&wraps.into(), -(1 << bits)), hops);
            }
            Kind::Apply(op, a, b) => self.define_applied(terms, atom, op, [a, b], hops + 1),
        }
    }

    /// Takes in the last tests on one way to a join, where they concern the values chosen from.
    /// A clamp takes its limit only because the other value passes it.
    fn assume_reasons(&mut self, terms: &mut Terms, way: Known, values: &[Val], hops: u8) {
        let leaves: Vec<Atom> = values.iter().flat_map(|&it| terms.leaves_of(&terms[it])).collect();
        let facts = self.facts;
        for fact in facts.since(way, Known::default()).take(MOST_REASONS) {
            let is_about_values = terms.leaves(fact.atom).iter().all(|leaf| leaves.contains(leaf));
            if is_about_values && !terms.is_join_marker(fact.atom) {
                self.assume_fact(terms, fact, hops);
            }
        }
    }

    fn define_applied(
        &mut self,
        terms: &Terms,
        atom: Atom,
        op: Binary,
        operands: [Val; 2],
        hops: u8,
    ) {
        let (this, [a, b]) = (Linear::from(atom), operands.map(|val| terms[val].clone()));
        let sum = a.plus(&b, 1);
        let rows = match op {
            Binary::And => vec![a.minus(&this), b.minus(&this)],
            Binary::Or => vec![this.minus(&a), this.minus(&b), sum.minus(&this)],
            Binary::Xor => vec![sum.minus(&this)],
            Binary::ShiftRight => vec![a.minus(&this)],
            _ => Vec::new(),
        };
        [&a, &b].into_iter().for_each(|operand| self.include(terms, operand, hops));
        self.system.apply(atom, op, a, b);
        rows.into_iter().for_each(|row| self.require(terms, row, hops));
    }
}

fn atom_case(terms: &mut Terms, atom: Atom, holds: bool) -> Case {
    let Kind::Select(condition, then, otherwise) = terms.kind(atom) else {
        return Case { facts: vec![Fact { atom, holds }], ..Case::default() };
    };
    let equations = vec![Linear::from(atom).minus(&terms[if holds { then } else { otherwise }])];
    Case { equations, facts: terms.implied(condition, holds), ..Case::default() }
}

/// An expression equal to a value modulo `2^bits` that wraps few times.
///
/// A wide atom gives way to its own low bits, so that all uses of those bits share one variable.
fn narrowed(terms: &mut Terms, val: Val, bits: u8) -> Linear {
    let linear = terms[val].clone();
    let kept = match linear.as_atom() {
        Some(_) if bits >= 32 => return linear,
        Some(_) => {
            if bits < 8 {
                8
            } else {
                32
            }
        }
        None => bits,
    };
    let mut result = Linear::from(linear.constant);
    for (atom, coefficient) in linear.terms {
        let mut part = terms.intern(atom);
        if terms.atom_range(atom).width() >= 1 << kept {
            part = terms.truncate(part, kept);
        }
        result = result.plus(&terms[part], coefficient);
    }
    result
}
