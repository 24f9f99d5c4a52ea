//! Comparisons and bitwise operations on symbolic values.
//!
//! A condition is a value that is 0 or 1, and its opposite is one minus it. Conditions built from
//! a processor's flags are turned back into the comparison that set those flags.

use super::{Atom, Fact, Kind, Linear, Range, Terms, Test, Val};
use crate::ir::{Binary, mask};

/// How far a condition is taken apart into the conditions that it implies.
const IMPLICATION_DEPTH: u8 = 4;

impl Terms {
    fn test(&mut self, test: Test) -> Val {
        let linear = self.derive(Kind::Test(test));
        self.intern(linear)
    }

    fn not(&mut self, condition: Val) -> Val {
        self.intern(Linear::from(1).minus(&self[condition]))
    }

    /// The fact that a value is 1, if it is a condition made of one atom.
    fn as_fact(&self, val: Val) -> Option<Fact> {
        let (atom, holds) = match (&self[val].terms[..], self[val].constant) {
            (&[(atom, 1)], 0) => (atom, true),
            (&[(atom, -1)], 1) => (atom, false),
            _ => return None,
        };
        (self.atom_range(atom) == Range::BOOLEAN).then_some(Fact { atom, holds })
    }

    /// The test that a condition makes, and whether it holds when that test does.
    fn as_test(&self, val: Val) -> Option<(Test, bool)> {
        let Fact { atom, holds } = self.as_fact(val)?;
        match self.kind(atom) {
            Kind::Test(test) => Some((test, holds)),
            _ => None,
        }
    }

    fn as_apply(&self, val: Val) -> Option<(Binary, Val, Val)> {
        match self.kind(self[val].as_atom()?) {
            Kind::Apply(op, a, b) => Some((op, a, b)),
            _ => None,
        }
    }

    /// Both sides are from 0 to `2^bits - 1`.
    pub fn equal(&mut self, a: Val, b: Val, bits: u8) -> Val {
        let (a, b) = if self[a].as_constant().is_some() { (b, a) } else { (a, b) };
        if let Some(difference) = self.difference(a, b, bits).as_constant() {
            return self.intern(i128::from(difference == 0));
        }
        match (self[b].as_constant(), self.as_apply(a)) {
            (None, _) if self.as_fact(a).is_some() && self.as_fact(b).is_some() => {
                let differ = self.bitwise(Binary::Xor, 1, a, b);
                self.not(differ)
            }
            (Some(0), Some((Binary::Xor, x, y))) => self.equal(x, y, bits),
            (Some(0), _) if self.as_fact(a).is_some() => self.not(a),
            (Some(1), _) if self.as_fact(a).is_some() => a,
            _ => self.test(Test::Equal(a, b, bits)),
        }
    }

    pub fn less(&mut self, a: Val, b: Val) -> Val {
        if a == b { self.intern(0) } else { self.test(Test::Less(a, b)) }
    }

    /// Both sides are from 0 to `2^bits - 1`.
    pub fn less_unsigned(&mut self, a: Val, b: Val, bits: u8) -> Val {
        // Only zero is below the number before it.
        if self.difference(a, b, bits).as_constant() == Some(1) {
            let zero = self.intern(0);
            return self.equal(a, zero, bits);
        }
        self.less(a, b)
    }

    /// What is not negative exactly when `a < b` holds, or does not.
    pub fn order_gap(&self, a: Val, b: Val, holds: bool) -> Linear {
        if holds { self[b].minus(&self[a]).offset(-1) } else { self[a].minus(&self[b]) }
    }

    pub fn sub_overflows(&mut self, a: Val, b: Val, bits: u8) -> Val {
        if a == b { self.intern(0) } else { self.test(Test::SubOverflows(a, b, bits)) }
    }

    pub fn select(&mut self, condition: Val, then: Val, otherwise: Val) -> Val {
        match self[condition].as_constant() {
            Some(0) => otherwise,
            Some(_) => then,
            None if then == otherwise => then,
            None if self.as_fact(condition).is_some_and(|fact| !fact.holds) => {
                let opposite = self.not(condition);
                self.select(opposite, otherwise, then)
            }
            None => {
                let (then, otherwise) =
                    (self.given(then, condition, true), self.given(otherwise, condition, false));
                let selected = match (self[then].as_constant(), self[otherwise].as_constant()) {
                    (Some(then), Some(otherwise)) if (then - otherwise).abs() <= 1 => {
                        self[condition].times(then - otherwise).offset(otherwise)
                    }
                    _ => self.derive(Kind::Select(condition, then, otherwise)),
                };
                self.intern(selected)
            }
        }
    }

    /// The condition and the two sides of a selection, or of the opposite of one between conditions.
    fn as_selection(&mut self, val: Val) -> Option<(Val, Val, Val)> {
        let (atom, holds) = self
            .as_fact(val)
            .map(|fact| (fact.atom, fact.holds))
            .or(self[val].as_atom().map(|atom| (atom, true)))?;
        let Kind::Select(condition, then, otherwise) = self.kind(atom) else { return None };
        Some(if holds {
            (condition, then, otherwise)
        } else {
            (condition, self.not(then), self.not(otherwise))
        })
    }

    /// A value, simplified for the case that a condition holds or does not.
    fn given(&mut self, val: Val, condition: Val, holds: bool) -> Val {
        match (self.as_selection(val), self.as_fact(val), self.as_fact(condition)) {
            (Some((inner, then, otherwise)), ..) if inner == condition => {
                if holds {
                    then
                } else {
                    otherwise
                }
            }
            (_, Some(own), Some(given)) if own.atom == given.atom => {
                self.intern(i128::from((own.holds == given.holds) == holds))
            }
            _ => val,
        }
    }

    /// Flags that a conditional comparison set are combined case by case.
    fn by_cases(&mut self, op: Binary, x: Val, y: Val) -> Option<Val> {
        self.as_fact(x).and(self.as_fact(y))?;
        let (condition, ..) = self.as_selection(x)?;
        self.as_selection(y).filter(|other| other.0 == condition)?;
        let sides = [true, false].map(|holds| [x, y].map(|val| self.given(val, condition, holds)));
        // Stopping at selections within selections keeps the work constant.
        if sides.as_flattened().iter().any(|&side| self.as_selection(side).is_some()) {
            return None;
        }
        let [then, otherwise] = sides.map(|[x, y]| self.bitwise(op, 1, x, y));
        Some(self.select(condition, then, otherwise))
    }

    /// `And`, `Or` or `Xor` of values from 0 to `2^bits - 1`.
    pub fn bitwise(&mut self, op: Binary, bits: u8, a: Val, b: Val) -> Val {
        if a == b {
            return if op == Binary::Xor { self.intern(0) } else { a };
        }
        for (x, y) in [(a, b), (b, a)] {
            let simpler = match self[y].as_constant() {
                Some(constant) => self.with_constant(op, bits, x, constant as u64),
                None => self.recombined_flags(op, x, y).or_else(|| self.by_cases(op, x, y)),
            };
            if let Some(simpler) = simpler.or_else(|| self.without_overlap(op, x, y)) {
                return simpler;
            }
        }
        let applied = self.derive(Kind::Apply(op, a.min(b), a.max(b)));
        self.intern(applied)
    }

    /// Where all bits of `y` lie below those of `x`, nothing carries.
    fn without_overlap(&mut self, op: Binary, x: Val, y: Val) -> Option<Val> {
        let zeros = self[x].fixed_low_bits().min(self[x].constant.trailing_zeros() as u8).min(64);
        let sum = if op == Binary::And { Linear::default() } else { self[x].plus(&self[y], 1) };
        self.range(y).within(Range::unsigned(zeros)).then(|| self.intern(sum))
    }

    fn with_constant(&mut self, op: Binary, bits: u8, x: Val, constant: u64) -> Option<Val> {
        let linear = self[x].clone();
        let (wide, range) = (i128::from(constant), self.range(x));
        let result =
            if Range::exactly(wide).within(Range::unsigned(linear.fixed_low_bits().min(64))) {
                // Only bits that are known take part.
                let shared = linear.constant & wide;
                match op {
                    Binary::And => shared.into(),
                    Binary::Or => linear.offset(wide - shared),
                    _ => linear.offset(wide - 2 * shared),
                }
            } else if op == Binary::And {
                self.masked(x, bits, constant)?
            } else if op == Binary::Xor
                && constant & constant.wrapping_add(1) == 0
                && range.within(Range::new(0, wide))
            {
                Linear::from(wide).minus(&linear)
            } else if op == Binary::Or {
                self.masked(x, bits, !constant & mask(bits))?.offset(wide)
            } else {
                return None;
            };
        Some(self.low(&result, bits))
    }

    /// A value under a mask whose ones are all adjacent.
    fn masked(&mut self, x: Val, bits: u8, ones: u64) -> Option<Linear> {
        if ones == 0 {
            return Some(0.into());
        }
        let (from, to) = (ones.trailing_zeros() as u8, ones.ilog2() as u8 + 1);
        if ones != mask(to) & !mask(from) {
            return None;
        }
        // An aligned stack address stays recognisable as the address less some padding.
        if self.is_framed(x) && to == bits {
            let padding = self.truncate(x, from);
            return Some(self[x].minus(&self[padding]));
        }
        // Terms that stay below the mask, such as those that a rotation brought round, carry nothing.
        let terms =
            self[x].terms.iter().copied().filter(|term| term.1.trailing_zeros() < from.into());
        let below =
            Linear { terms: terms.collect(), constant: self[x].constant & i128::from(mask(from)) };
        let is_apart = self.range_of(&below).within(Range::unsigned(from));
        let kept =
            if is_apart { self.low(&self[x].minus(&below), to) } else { self.truncate(x, to) };
        Some(self.high(&self[kept].clone(), from).times(1 << from))
    }

    fn recombined_flags(&mut self, op: Binary, x: Val, y: Val) -> Option<Val> {
        let ((first, first_holds), (second, second_holds)) = (self.as_test(x)?, self.as_test(y)?);
        let Test::Less(left, right) = first else { return None };
        match (op, second) {
            // The sign of a difference is wrong exactly when it overflows.
            (Binary::Xor, Test::SubOverflows(a, b, bits)) => {
                let difference = self.signed(&self[a].minus(&self[b]), bits);
                if left != difference || self[right].as_constant() != Some(0) {
                    return None;
                }
                let less = self.binary(Binary::LessSigned, bits, a, b);
                Some(if first_holds == second_holds { less } else { self.not(less) })
            }
            // "Less or equal", and its opposite "neither less nor equal".
            (Binary::Or | Binary::And, Test::Equal(a, b, bits)) => {
                let either = op == Binary::Or;
                // After adding a constant: the sum is below it, but is not zero.
                if (first_holds, second_holds) == (!either, either)
                    && left == a
                    && self[b].as_constant() == Some(0)
                    && let Some(limit @ 1..) = self[right].as_constant()
                {
                    let (left, right) =
                        (self.low(&self[left].clone().offset(-1), bits), self.intern(limit - 1));
                    let less = self.less(left, right);
                    return Some(if either { self.not(less) } else { less });
                }
                let gap = self[left].minus(&self[right]);
                let same_sides = self.unwrapped(&gap, bits) == self.difference(a, b, bits)
                    || self.unwrapped(&gap, bits) == self.difference(b, a, bits);
                let widest = Range::unsigned(bits).high;
                let no_wrap = self.range_of(&gap).within(Range::new(-widest, widest));
                if !same_sides || !no_wrap || first_holds != either || second_holds != either {
                    return None;
                }
                let greater = self.less(right, left);
                Some(if either { self.not(greater) } else { greater })
            }
            _ => None,
        }
    }

    /// What follows from a condition being 1, or 0.
    pub fn implied(&mut self, condition: Val, holds: bool) -> Vec<Fact> {
        let mut facts = Vec::new();
        self.imply(condition, holds, IMPLICATION_DEPTH, &mut facts);
        facts
    }

    fn imply(&mut self, val: Val, nonzero: bool, depth: u8, facts: &mut Vec<Fact>) {
        let zero = self.intern(0);
        let is_zero = self.equal(val, zero, 64);
        let Some(Fact { atom, holds }) = self.as_fact(is_zero) else { return };
        let holds = holds != nonzero;
        facts.push(Fact { atom, holds });
        // Without a sign, below one is zero and above zero is not.
        if let Kind::Test(Test::Less(a, b)) = self.kind(atom)
            && depth > 0
        {
            match (self[a].as_constant(), self[b].as_constant()) {
                (_, Some(1)) if self.range(a).low >= 0 => self.imply(a, !holds, depth - 1, facts),
                (Some(0), _) if self.range(b).low >= 0 => self.imply(b, holds, depth - 1, facts),
                _ => {}
            }
        }
        // A selection that cannot be on one side is on the other.
        if let Kind::Select(condition, then, otherwise) = self.kind(atom)
            && depth > 0
        {
            for (excluded, taken, side) in [(then, otherwise, false), (otherwise, then, true)] {
                if self[excluded].as_constant() == Some((!holds).into()) {
                    self.imply(condition, side, depth - 1, facts);
                    self.imply(taken, holds, depth - 1, facts);
                }
            }
        }
        // Both sides of an `or` that is zero are zero, and of an `and` that is not, are not.
        if let Some((op, a, b, nonzero)) = self.bitwise_behind(atom, holds)
            && op == if nonzero { Binary::And } else { Binary::Or }
            && depth > 0
        {
            self.imply(a, nonzero, depth - 1, facts);
            self.imply(b, nonzero, depth - 1, facts);
        }
    }

    /// The operation that a fact says is zero or is not, and which it says.
    fn bitwise_behind(&self, atom: Atom, holds: bool) -> Option<(Binary, Val, Val, bool)> {
        match self.kind(atom) {
            Kind::Apply(op, a, b) => Some((op, a, b, holds)),
            Kind::Test(Test::Equal(tested, zero, _)) if self[zero].as_constant() == Some(0) => {
                self.as_apply(tested).map(|(op, a, b)| (op, a, b, !holds))
            }
            _ => None,
        }
    }
}
