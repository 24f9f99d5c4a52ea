//! Random programs, run both on symbols and on numbers.
//!
//! At the numbers, every symbolic value must equal the computed one and lie in its range, every
//! implied fact must hold, and the solver must allow the value under those facts.

use fastrand::Rng;

use super::numbers::Numbers;
use super::reference;
use crate::ir::{Binary, mask};
use crate::solve::Solver;
use crate::value::{Atom, Facts, Kind, Known, Limits, Terms, Val};

const PROGRAMS: u64 = 1500;
const OPERATIONS: [Binary; 13] = {
    use Binary::*;
    [
        Add,
        Sub,
        Mul,
        And,
        Or,
        Xor,
        ShiftLeft,
        ShiftRight,
        ShiftRightSigned,
        Equal,
        Less,
        LessSigned,
        SubOverflows,
    ]
};

/// A symbolic value, and the number that it stands for in this run.
type Pair = (Val, u64);

struct Run {
    rng: Rng,
    terms: Terms,
    numbers: Numbers,
    values: Vec<Pair>,
    conditions: Vec<Pair>,
    width: u8,
}

impl Run {
    fn number(&mut self) -> u64 {
        let edge = 1u64 << [0, 3, 7, 8, 15, 16, 31, 32, 63][self.rng.usize(..9)];
        match self.rng.u8(..5) {
            0 => self.rng.u64(..),
            1 => self.rng.u64(..9),
            2 => edge.wrapping_neg(),
            _ => edge.wrapping_add_signed(self.rng.i64(-2..2)),
        }
    }

    fn constant(&mut self, number: u64) -> Pair {
        (self.terms.intern(i128::from(number)), number)
    }

    fn operand(&mut self) -> Pair {
        if self.rng.u8(..3) == 0 {
            let number = self.number();
            return self.constant(number);
        }
        self.values[self.rng.usize(self.values.len().saturating_sub(4)..self.values.len())]
    }

    fn condition(&mut self) -> Pair {
        self.conditions
            [self.rng.usize(self.conditions.len().saturating_sub(6)..self.conditions.len())]
    }

    fn value_of(&self, val: Val) -> Option<i128> {
        self.numbers.of(&self.terms, &self.terms[val])
    }

    fn atom_value(&self, atom: Atom) -> Option<i128> {
        self.numbers.of_atom(&self.terms, atom)
    }

    fn check(&mut self, (val, number): Pair) -> Pair {
        // Where the operation was given up on, the new unknown stands for its result.
        if let Some(atom) =
            self.terms[val].as_atom().filter(|&atom| self.terms.kind(atom) == Kind::Unknown)
            && self.atom_value(atom).is_none()
        {
            self.numbers.0.insert(atom, number.into());
        }
        let range = self.terms.range(val);
        assert!((range.low..=range.high).contains(&number.into()), "{number} is outside {range:?}");
        assert!(
            self.value_of(val).is_none_or(|value| value == number.into()),
            "{:?} is not {number}",
            self.terms[val]
        );
        (val, number)
    }

    fn binary(&mut self, op: Binary, bits: u8, a: Pair, b: Pair) -> Pair {
        let val = self.terms.binary(op, bits, a.0, b.0);
        self.check((val, reference(op, bits, a.1, b.1)))
    }

    fn select(&mut self, condition: Pair, then: Pair, otherwise: Pair) -> Pair {
        let val = self.terms.select(condition.0, then.0, otherwise.0);
        self.check((val, if condition.1 == 1 { then.1 } else { otherwise.1 }))
    }

    /// The carry, zero, sign and overflow flags of a subtraction or an addition.
    fn flags(&mut self, bits: u8) -> [Pair; 4] {
        let (a, b, zero) = (self.operand(), self.operand(), self.constant(0));
        let adds = self.rng.u8(..3) == 0;
        let result = self.binary(if adds { Binary::Add } else { Binary::Sub }, bits, a, b);
        let compared = if adds { result } else { a };
        [
            (Binary::Less, compared, b),
            (Binary::Equal, result, zero),
            (Binary::LessSigned, result, zero),
            (Binary::SubOverflows, compared, b),
        ]
        .map(|(op, a, b)| self.binary(op, bits, a, b))
    }

    /// Sets flags, perhaps only under a condition, and combines them as a branch would.
    fn compare(&mut self, bits: u8) {
        let mut flags = self.flags(bits);
        if self.rng.u8(..4) == 0 {
            let guard = self.condition();
            for flag in &mut flags {
                let bit = self.rng.u64(..2);
                let otherwise = if self.rng.bool() { self.constant(bit) } else { self.condition() };
                *flag = self.select(guard, *flag, otherwise);
            }
        }
        let ([carry, zero, sign, overflow], one) = (flags, self.constant(1));
        let less =
            self.binary([Binary::Xor, Binary::Equal][self.conditions.len() % 2], 1, sign, overflow);
        let [a, b] = [[carry, less][self.rng.usize(..2)], zero].map(|flag| {
            if self.rng.bool() { self.binary(Binary::Xor, 1, flag, one) } else { flag }
        });
        let op = [Binary::And, Binary::Or][self.rng.usize(..2)];
        let combined = self.binary(op, 1, a, b);
        self.conditions.extend([a, b, combined]);
    }

    fn step(&mut self) {
        let bits = if self.rng.u8(..3) == 0 { 8 << self.rng.u8(..4) } else { self.width };
        let (a, b) = (self.operand(), self.operand());
        let result = match self.rng.usize(..20) {
            0..3 => return self.compare(bits),
            3 => {
                let condition = self.condition();
                self.select(condition, a, b)
            }
            4 => {
                let signed = self.terms.signed_val(a.0, bits);
                let extended = ((a.1 << (64 - bits)) as i64 >> (64 - bits)) as u64;
                let val = self.terms.truncate(signed, 64);
                self.check((val, extended))
            }
            5 | 6 => self.binary(Binary::Add, bits, a, b),
            choice => self.binary(OPERATIONS[choice - 7], bits, a, b),
        };
        self.values.push(result);
    }
}

#[test]
fn symbols_agree_with_numbers() {
    for seed in 0..PROGRAMS {
        let mut rng = Rng::with_seed(seed);
        let width = 8 << rng.u8(..4);
        let mut run = Run {
            rng,
            terms: Terms::default(),
            numbers: Numbers::default(),
            values: Vec::new(),
            conditions: Vec::new(),
            width,
        };
        for bits in [64, 32, 8] {
            // Values made from a stack address take paths of their own.
            let input = (run.terms.unknown(bits, seed % 4 == 0), run.number() & mask(bits));
            let input = run.check(input);
            run.values.push(input);
        }
        let always = run.constant(1);
        run.conditions.push(always);
        (0..12).for_each(|_| run.step());
        let (mut facts, mut known) = (Facts::default(), Known::default());
        for (condition, number) in run.conditions.clone() {
            for fact in run.terms.implied(condition, number == 1) {
                assert!(
                    run.atom_value(fact.atom).is_none_or(|value| (value == 1) == fact.holds),
                    "seed {seed}"
                );
                known = facts.add(known, fact, &run.terms);
            }
        }
        let (val, number) = run.operand();
        let value = run.terms[val].clone();
        let range =
            Solver { terms: &mut run.terms, facts: &facts, budget: &mut Default::default() }.range(
                &value,
                &[known],
                &Limits::new(),
            );
        assert!(
            range.is_some_and(|range| (range.low..=range.high).contains(&number.into())),
            "seed {seed}: {number}, {range:?}"
        );
    }
}
