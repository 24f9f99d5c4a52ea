//! The store of one function's values and atoms.
//!
//! Each carries a range that holds wherever it exists, whatever path led there. An atom made
//! inside a loop stands for its value in the pass at hand, or after the loop in the last pass.

use indexmap::IndexMap;
use indexmap::map::Entry;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use smallvec::{SmallVec, smallvec};

use super::{Atom, Facts, Known, Linear, Range};
use crate::ir::Binary;

/// An atom over more leaves than this counts as a leaf itself.
const MOST_LEAVES: usize = 6;
/// How far through atoms' operands a range is worked out afresh.
const EVALUATION_DEPTH: u8 = 5;
/// The place of an atom or a value that is no longer stored.
const DROPPED: u32 = u32::MAX;

/// An interned [`Linear`]: equal expressions have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Val(u32);

/// Ranges that some atoms are taken to lie in, beyond their own.
pub type Limits = std::collections::BTreeMap<Atom, Range>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    /// Both sides are from 0 to `2^bits - 1`.
    Equal(Val, Val, u8),
    Less(Val, Val),
    /// Whether the difference of two values, read as signed, does not fit.
    SubOverflows(Val, Val, u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Unknown,
    /// An unknown that was read from memory.
    Loaded {
        address: Val,
        bytes: u16,
    },
    /// One of the values that met at a join, according to the way taken to it.
    Choice {
        join: usize,
        column: usize,
    },
    /// The second value if the first is 1, the third if it is 0.
    Select(Val, Val, Val),
    /// The value modulo `2^bits`.
    Low(Val, u8),
    /// The value divided by `2^bits`, rounded down.
    High(Val, u8),
    /// 1 or 0.
    Test(Test),
    /// An operation on two machine values, with no wrapping. Only 1 is shifted left, by at most 64.
    Apply(Binary, Val, Val),
}

/// The ways into a point where paths meet.
pub struct Join {
    /// What is known at the end of each way.
    pub arms: Vec<Known>,
    /// Each choice made there, and its value on each way.
    pub columns: Vec<(Atom, Vec<Val>)>,
}

#[derive(Clone, Copy)]
struct Traits {
    range: Range,
    /// The newest unknown that it depends on.
    newest: Atom,
    /// Whether it may be derived from the address of the stack.
    framed: bool,
}

struct AtomData {
    kind: Kind,
    traits: Traits,
    leaves: SmallVec<[Atom; 4]>,
}

#[derive(Default)]
pub struct Terms {
    atoms: Vec<AtomData>,
    /// Where each atom and each value is stored. Ids outlast [`Terms::retain`], and places do not.
    atom_places: Vec<u32>,
    value_places: Vec<u32>,
    /// The value at each place.
    ids: Vec<Val>,
    derived: FxHashMap<Kind, Atom>,
    values: IndexMap<Linear, Traits, FxBuildHasher>,
    pub joins: Vec<Join>,
    /// What bounds each loop's count of passes: clauses that all hold. A clause holds if one of
    /// its cases does, and a case if none of its expressions is negative.
    pub pass_limits: FxHashMap<Atom, Vec<Vec<Vec<Linear>>>>,
}

impl std::ops::Index<Val> for Terms {
    type Output = Linear;

    fn index(&self, val: Val) -> &Linear {
        self.values.get_index(self.place(val)).expect("a value stays with the store that made it").0
    }
}

impl Terms {
    pub fn intern(&mut self, linear: impl Into<Linear>) -> Val {
        let place = match self.values.entry(linear.into()) {
            Entry::Occupied(known) => return self.ids[known.index()],
            Entry::Vacant(place) => place,
        };
        let of = |atom: Atom| &self.atoms[self.atom_places[atom.0 as usize] as usize].traits;
        let linear = place.key();
        let traits = Traits {
            range: linear.range(|atom| of(atom).range),
            newest: linear.atoms().map(|atom| of(atom).newest).max().unwrap_or(Atom(0)),
            framed: linear.atoms().any(|atom| of(atom).framed),
        };
        let val = Val(self.value_places.len() as u32);
        self.value_places.push(place.index() as u32);
        self.ids.push(val);
        place.insert(traits);
        val
    }

    fn place(&self, val: Val) -> usize {
        self.value_places[val.0 as usize] as usize
    }

    fn atom(&self, atom: Atom) -> &AtomData {
        &self.atoms[self.atom_places[atom.0 as usize] as usize]
    }

    fn add_atom(&mut self, data: AtomData) {
        self.atom_places.push(self.atoms.len() as u32);
        self.atoms.push(data);
    }

    fn traits(&self, val: Val) -> &Traits {
        &self.values[self.place(val)]
    }

    pub fn kind(&self, atom: Atom) -> Kind {
        self.atom(atom).kind
    }

    pub fn atom_range(&self, atom: Atom) -> Range {
        self.atom(atom).traits.range
    }

    pub fn range(&self, val: Val) -> Range {
        self.traits(val).range
    }

    pub fn range_of(&self, linear: &Linear) -> Range {
        linear.range(|atom| self.atom_range(atom))
    }

    pub fn is_framed(&self, val: Val) -> bool {
        self.traits(val).framed
    }

    /// The newest unknown that an atom depends on.
    pub fn newest(&self, atom: Atom) -> Atom {
        self.atom(atom).traits.newest
    }

    /// Whether an expression is made only of what existed before an unknown did.
    pub fn predates(&self, linear: &Linear, unknown: Atom) -> bool {
        linear.atoms().all(|atom| self.newest(atom) < unknown)
    }

    /// What an atom is made of, looking through bit ranges and tests.
    pub fn leaves(&self, atom: Atom) -> &[Atom] {
        &self.atom(atom).leaves
    }

    pub fn leaves_of(&self, linear: &Linear) -> Vec<Atom> {
        self.leaves_of_atoms(linear.atoms())
    }

    fn leaves_of_atoms(&self, atoms: impl Iterator<Item = Atom>) -> Vec<Atom> {
        let mut leaves: Vec<Atom> = atoms.flat_map(|atom| self.leaves(atom)).copied().collect();
        leaves.sort_unstable();
        leaves.dedup();
        leaves
    }

    /// The values that an atom is a function of.
    pub fn operands(&self, kind: Kind) -> SmallVec<[Val; 4]> {
        match kind {
            Kind::Unknown | Kind::Loaded { .. } => SmallVec::new(),
            Kind::Choice { join, column } => self.joins[join].columns[column].1[..].into(),
            Kind::Select(condition, then, otherwise) => smallvec![condition, then, otherwise],
            Kind::Low(a, _) | Kind::High(a, _) => smallvec![a],
            Kind::Apply(_, a, b)
            | Kind::Test(Test::Equal(a, b, _) | Test::Less(a, b) | Test::SubOverflows(a, b, _)) => {
                smallvec![a, b]
            }
        }
    }

    /// Every atom that some values depend on, leaving out what predates `since`.
    pub fn support(&self, roots: impl IntoIterator<Item = Atom>, since: Atom) -> FxHashSet<Atom> {
        self.support_with(roots.into_iter().collect(), since, |_, _| {})
    }

    /// The same, where `more` may add to what each atom depends on.
    fn support_with(
        &self,
        mut unvisited: Vec<Atom>,
        since: Atom,
        mut more: impl FnMut(Atom, &mut Vec<Atom>),
    ) -> FxHashSet<Atom> {
        let mut found = FxHashSet::default();
        while let Some(atom) = unvisited.pop() {
            if self.newest(atom) >= since && found.insert(atom) {
                unvisited.extend(
                    self.operands(self.kind(atom)).into_iter().flat_map(|val| self[val].atoms()),
                );
                let limits = self.pass_limits.get(&atom).into_iter().flatten().flatten().flatten();
                unvisited.extend(limits.flat_map(Linear::atoms));
                more(atom, &mut unvisited);
            }
        }
        found
    }

    /// Drops all but some values and atoms, and what they are made of. Most of what a walk makes,
    /// such as addresses in the frame and flags, bears on no loop's count.
    pub fn retain(&mut self, values: &[Val], mut atoms: Vec<Atom>, facts: &mut Facts) {
        atoms.extend(values.iter().flat_map(|&val| self[val].atoms()));
        let live = self.support_with(atoms, Atom(0), |atom, unvisited| {
            if let Kind::Choice { join, .. } = self.kind(atom) {
                self.joins[join].arms.iter().for_each(|&arm| facts.need(arm, unvisited));
            }
        });
        facts.drop_unneeded();
        let mut is_live = vec![false; self.value_places.len()];
        let operands = live.iter().flat_map(|&atom| self.operands(self.kind(atom)));
        operands.chain(values.iter().copied()).for_each(|val| is_live[val.0 as usize] = true);

        let old = std::mem::replace(&mut self.atoms, Vec::with_capacity(live.len()));
        let mut old = old.into_iter();
        for (id, place) in (0..).zip(&mut self.atom_places).filter(|it| *it.1 != DROPPED) {
            let data = old.next().filter(|_| live.contains(&Atom(id)));
            *place = if data.is_some() { self.atoms.len() as u32 } else { DROPPED };
            self.atoms.extend(data);
        }
        let old = std::mem::take(&mut self.values).into_iter().zip(std::mem::take(&mut self.ids));
        self.values.reserve_exact(is_live.iter().filter(|it| **it).count());
        self.value_places.fill(DROPPED);
        for ((linear, traits), val) in old.filter(|(_, val)| is_live[val.0 as usize]) {
            self.value_places[val.0 as usize] = self.values.insert_full(linear, traits).0 as u32;
            self.ids.push(val);
        }
        self.derived.retain(|_, atom| live.contains(atom));
        self.pass_limits.retain(|count, _| live.contains(count));
        for join in &mut self.joins {
            let dropped = join.columns.iter_mut().filter(|it| !live.contains(&it.0));
            dropped.for_each(|column| column.1 = Vec::new());
            if join.columns.iter().all(|column| column.1.is_empty()) {
                *join = Join { arms: Vec::new(), columns: Vec::new() };
            }
        }
        self.shrink();
    }

    /// Gives back the room that was kept for more.
    pub fn shrink(&mut self) {
        self.atoms.shrink_to_fit();
        self.values.shrink_to_fit();
        self.derived.shrink_to_fit();
        self.atom_places.shrink_to_fit();
        self.value_places.shrink_to_fit();
    }

    /// The id that the next atom will get.
    pub fn next_atom(&self) -> Atom {
        Atom(self.atom_places.len() as u32)
    }

    /// An atom that differs from all others.
    pub fn fresh(&mut self, kind: Kind, range: Range, framed: bool) -> Atom {
        let atom = self.next_atom();
        self.add_atom(AtomData {
            kind,
            traits: Traits { range, newest: atom, framed },
            leaves: smallvec![atom],
        });
        atom
    }

    pub fn unknown(&mut self, bits: u8, framed: bool) -> Val {
        let atom = self.fresh(Kind::Unknown, Range::unsigned(bits), framed);
        self.intern(atom)
    }

    /// Opens a join, to which [`Terms::choose`] adds choices.
    pub fn join(&mut self, arms: Vec<Known>) -> usize {
        self.joins.push(Join { arms, columns: Vec::new() });
        self.joins.len() - 1
    }

    /// The atom that has one of these values on each way into a join.
    pub fn choose(&mut self, join: usize, values: Vec<Val>) -> Atom {
        let range =
            values.iter().map(|&val| self.range(val)).reduce(Range::hull).unwrap_or(Range::ALL);
        let framed = values.iter().any(|&val| self.is_framed(val));
        let atom = self.fresh(
            Kind::Choice { join, column: self.joins[join].columns.len() },
            range,
            framed,
        );
        self.joins[join].columns.push((atom, values));
        atom
    }

    /// A choice that is 1 on every way into a join. It says nothing, but leads the solver to try each.
    pub fn join_marker(&mut self, join: usize) -> Atom {
        let one = self.intern(1);
        self.choose(join, vec![one; self.joins[join].arms.len()])
    }

    pub fn is_join_marker(&self, atom: Atom) -> bool {
        matches!(self.kind(atom), Kind::Choice { .. }) && self.atom_range(atom).single().is_some()
    }

    /// A function of other values, or its value where their ranges settle it.
    pub fn derive(&mut self, kind: Kind) -> Linear {
        if let Some(&atom) = self.derived.get(&kind) {
            return atom.into();
        }
        let range = derived_range(kind, |val| self.range(val));
        if let Some(value) = range.single() {
            return value.into();
        }
        let (atom, operands) = (self.next_atom(), self.operands(kind));
        let newest = operands.iter().map(|&val| self.traits(val).newest).max().unwrap_or(atom);
        let framed = range != Range::BOOLEAN && operands.iter().any(|&val| self.is_framed(val));
        let transparent = matches!(kind, Kind::Low(..) | Kind::High(..)) || range == Range::BOOLEAN;
        let leaves = transparent.then(|| match kind {
            // What the two sides share, such as the base of two pointers, does not matter.
            Kind::Test(Test::Equal(a, b, bits)) => self.leaves_of(&self.difference(a, b, bits)),
            _ => self.leaves_of_atoms(operands.iter().flat_map(|&val| self[val].atoms())),
        });
        let leaves = leaves.filter(|leaves| (1..=MOST_LEAVES).contains(&leaves.len()));
        let leaves = leaves.map_or(smallvec![atom], |leaves| leaves[..].into());
        self.add_atom(AtomData { kind, traits: Traits { range, newest, framed }, leaves });
        self.derived.insert(kind, atom);
        atom.into()
    }

    /// A quick range of an atom under limits, by interval arithmetic alone.
    pub fn limited_range(&self, atom: Atom, limits: &Limits) -> Range {
        self.limited_to_depth(atom, limits, EVALUATION_DEPTH)
    }

    fn limited_to_depth(&self, atom: Atom, limits: &Limits, depth: u8) -> Range {
        let own = self.atom_range(atom);
        match self.kind(atom) {
            Kind::Unknown | Kind::Loaded { .. } | Kind::Choice { .. } => {
                limits.get(&atom).map_or(own, |limit| own.meet(*limit))
            }
            _ if depth == 0 || limits.is_empty() => own,
            kind => own.meet(derived_range(kind, |val| {
                self[val].range(|inner| self.limited_to_depth(inner, limits, depth - 1))
            })),
        }
    }
}

fn derived_range(kind: Kind, range_of: impl Fn(Val) -> Range) -> Range {
    let truth = |always: bool, never: bool| Range::new(always.into(), (!never).into());
    match kind {
        Kind::Unknown | Kind::Loaded { .. } | Kind::Choice { .. } => Range::ALL,
        Kind::Select(condition, then, otherwise) => match range_of(condition).single() {
            Some(0) => range_of(otherwise),
            Some(_) => range_of(then),
            None => range_of(then).hull(range_of(otherwise)),
        },
        Kind::Low(a, bits) => {
            let a = range_of(a);
            a.period(bits)
                .map_or(Range::unsigned(bits), |period| a.plus(Range::exactly(-(period << bits))))
        }
        Kind::High(a, bits) => range_of(a).shifted_right(bits),
        Kind::Test(Test::Equal(a, b, _)) => {
            let (a, b) = (range_of(a), range_of(b));
            truth(a == b && a.single().is_some(), a.meet(b).is_empty())
        }
        Kind::Test(Test::Less(a, b)) => {
            let (a, b) = (range_of(a), range_of(b));
            truth(a.high < b.low, a.low >= b.high)
        }
        Kind::Test(Test::SubOverflows(a, b, bits)) => {
            let fitting = Range::unsigned(bits).plus(Range::exactly(-(1 << (bits - 1))));
            let signed = |range: Range| match range.period(bits - 1) {
                Some(sign) => range.plus(Range::exactly(-(sign << bits))),
                None => fitting,
            };
            let difference = signed(range_of(a)).plus(signed(range_of(b)).scaled(-1));
            truth(difference.meet(fitting).is_empty(), difference.within(fitting))
        }
        Kind::Apply(op, a, b) => applied_range(op, range_of(a), range_of(b)),
    }
}

/// The range of a [`Kind::Apply`], given those of its operands.
pub fn applied_range(op: Binary, a: Range, b: Range) -> Range {
    let [a, b] = [a, b].map(|range| range.meet(Range::unsigned(64)));
    if a.is_empty() || b.is_empty() {
        return Range::ALL;
    }
    let all_ones = (a.high.max(b.high) as u128 + 1).next_power_of_two() as i128 - 1;
    let (fewest, most) = (b.low.min(64), b.high.min(64));
    match (op, a.single().zip(b.single())) {
        (Binary::And, Some((a, b))) => Range::exactly(a & b),
        (Binary::Or, Some((a, b))) => Range::exactly(a | b),
        (Binary::Xor, Some((a, b))) => Range::exactly(a ^ b),
        (Binary::And, _) => Range::new(0, a.high.min(b.high)),
        (Binary::Or, _) => Range::new(a.low.max(b.low), all_ones),
        (Binary::Xor, _) => Range::new(0, all_ones),
        (Binary::ShiftLeft, _) => Range::new(1 << fewest, 1 << most),
        (Binary::ShiftRight, _) => Range::new(a.low >> most, a.high >> fewest),
        (Binary::Mul, _) => Range::new(a.low.saturating_mul(b.low), a.high.saturating_mul(b.high)),
        (Binary::Quotient, _) if b.low > 0 && a.high.max(b.high) < 1 << 31 => {
            Range::new(a.low / b.high, a.high / b.low)
        }
        _ => Range::ALL,
    }
}
