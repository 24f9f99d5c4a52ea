//! Guesses at linear relations between private numbers, drawn from the obligations that are open.
//!
//! A guess is made only if it is true of the first values, and kept only if every walk verifies it.

use std::collections::BTreeSet;

use plimsoll_ir::{FieldId, Module, Scalar};
use smallvec::smallvec;

use crate::domain::Range;
use crate::state::{Linear, Place, Tally};

const MOST_PAIRS: usize = 4;
const MOST_TALLIES: usize = 8;
/// The most comparisons that give guesses for one obligation, and the most guesses in all.
const MOST_COMPARISONS: usize = 4;
const MOST_RELATIONS: usize = 96;

/// One of two sums is at least 0.
#[derive(Clone, PartialEq)]
pub struct Relation {
    /// It is claimed only while this place holds this number. The two cases are then the same.
    pub mode: Option<(Place, i128)>,
    pub cases: [Linear; 2],
}

#[derive(Clone, Default)]
pub struct Relations {
    pub all: Vec<Relation>,
    /// The arrays whose totals they mention.
    pub tallies: Vec<Tally>,
}

/// What an open obligation has to do with private data.
#[derive(Clone, Default)]
pub struct Clues {
    /// The private numbers and the elements of private arrays that its goal is about.
    pub places: Vec<Place>,
    pub arrays: Vec<Tally>,
    /// Sums of private numbers that would settle it, were they at least 0.
    pub goals: Vec<Linear>,
    /// The private numbers that have one value on the way to it.
    pub modes: Vec<(Place, i128)>,
    /// A private number, and the range of what the instruction adds to it.
    pub growth: Option<(Place, Range)>,
}

impl Relation {
    pub fn places(&self) -> impl Iterator<Item = Place> + Clone {
        let parts = self.cases.iter().flat_map(|case| &case.parts);
        self.mode.iter().chain(parts).map(|part| part.0)
    }
}

impl Relations {
    /// `compared` are the comparisons that the program makes among private numbers.
    pub fn guess(module: &Module, clues: &[&Clues], compared: &[Linear]) -> Self {
        let mut guesser = Guesser { module, guessed: Self::default() };
        for clues in clues {
            guesser.totals(clues);
            guesser.ratios(clues, compared);
            guesser.countdowns(clues, compared);
        }
        let groups = clues.iter().map(|clues| &clues.places);
        let pairs = groups
            .flat_map(|group| group.iter().flat_map(move |&a| group.iter().map(move |&b| [a, b])));
        let pairs: BTreeSet<[Place; 2]> = pairs.filter(|[a, b]| a < b).collect();
        pairs.into_iter().take(MOST_PAIRS).for_each(|pair| guesser.pair(pair));
        clues.iter().for_each(|clues| guesser.comparisons(clues, compared));
        guesser.guessed
    }
}

struct Guesser<'m> {
    module: &'m Module,
    guessed: Relations,
}

impl Guesser<'_> {
    fn first_value(&self, place: Place) -> Option<i128> {
        if let Some(tally) = place.tally(&self.guessed.tallies) {
            let element = |offset| self.first_value(Place { offset, ty: tally.ty, ..place });
            return tally.starts.members().map(element).sum();
        }
        let initial = self.module.interface.fields[FieldId::from_u32(place.object.0)].initial;
        let Some(constant) = initial else { return Some(0) };
        let bytes = self.module.constants[constant].bytes.get(place.offset as usize..)?;
        (bytes.len() >= place.ty.bytes() as usize).then(|| place.ty.number(place.ty.read(bytes)))
    }

    fn first_sum(&self, sum: &Linear) -> Option<i128> {
        sum.parts.iter().try_fold(sum.offset, |sum, &(place, factor)| {
            sum.checked_add(self.first_value(place)?.checked_mul(factor)?)
        })
    }

    fn propose(&mut self, mode: Option<(Place, i128)>, cases: [Linear; 2]) {
        let relation = Relation { mode, cases };
        if self.guessed.all.len() >= MOST_RELATIONS || self.guessed.all.contains(&relation) {
            return;
        }
        let is_idle = |(place, mode)| self.first_value(place).is_some_and(|first| first != mode);
        let holds = |case| self.first_sum(case).is_some_and(|first| first >= 0);
        if mode.is_some_and(is_idle) || relation.cases.iter().any(holds) {
            self.guessed.all.push(relation);
        }
    }

    fn claim(&mut self, mode: Option<(Place, i128)>, sum: Linear) {
        self.propose(mode, [sum.clone(), sum]);
    }

    /// The sum stays what it is at first.
    fn claim_constant(&mut self, mut sum: Linear) {
        let Some(first) = self.first_sum(&sum) else { return };
        sum.offset -= first;
        self.claim(None, sum.negated());
        self.claim(None, sum);
    }

    /// An order, a sum or a gap.
    fn pair(&mut self, [a, b]: [Place; 2]) {
        let sum = |factor, offset| Linear { parts: smallvec![(a, 1), (b, factor)], offset };
        for offset in [0, 1] {
            self.claim(None, sum(-1, -offset));
            self.claim(None, sum(-1, offset).negated());
        }
        self.claim_constant(sum(1, 0));
        if let Some(gap) = self.first_sum(&sum(-1, 0)).map(i128::abs) {
            self.propose(None, [sum(-1, -gap), sum(-1, gap).negated()]);
        }
    }

    /// A number is the running total of an array.
    fn totals(&mut self, clues: &Clues) {
        let (Some(&tally), Some(&total)) = (clues.arrays.first(), clues.places.first()) else {
            return;
        };
        let tallies = &mut self.guessed.tallies;
        if tallies.len() < MOST_TALLIES && !tallies.contains(&tally) {
            tallies.push(tally);
        }
        if let Some(number) = tallies.iter().position(|&it| it == tally) {
            let parts = smallvec![(total, 1), (tally.place(number), -1)];
            self.claim_constant(Linear { parts, offset: 0 });
        }
    }

    /// A sum grows only with a counter that the program watches.
    fn ratios(&mut self, clues: &Clues, compared: &[Linear]) {
        let Some((sum, step)) = clues.growth.filter(|(_, step)| step.lo != step.hi) else { return };
        let counters = compared.iter().filter_map(|it| match it.parts[..] {
            [(counter, _)] if counter != sum => Some(counter),
            _ => None,
        });
        for counter in counters.take(MOST_COMPARISONS) {
            for (sign, most) in [(1, step.hi), (-1, -step.lo)] {
                self.claim(
                    None,
                    Linear { parts: smallvec![(counter, most), (sum, -sign)], offset: 0 },
                );
            }
        }
    }

    /// The goal, or a side of a comparison, holds always or in the mode that leads to the goal.
    fn comparisons(&mut self, clues: &Clues, compared: &[Linear]) {
        let bears = |sum: &&Linear| clues.places.iter().any(|&place| sum.mentions(place));
        let sides = compared.iter().filter(bears).take(MOST_COMPARISONS);
        let sides = sides.flat_map(|sum| [-1, 0, 1].map(|offset| sum.shifted(offset)));
        let sides: Vec<Linear> = sides.flat_map(|sum| [sum.negated(), sum]).collect();
        // A goal about one side of an order follows from the same about the other side.
        let orders = sides.iter().filter(|side| side.parts.len() > 1);
        let passed_on =
            clues.goals.iter().flat_map(|goal| orders.clone().map(|side| goal.minus(side)));
        let goals = clues.goals.iter().cloned().chain(passed_on.filter(|sum| sum.parts.len() == 1));
        let goals: Vec<Linear> = goals.collect();
        for sum in sides.iter().chain(&goals) {
            self.claim(None, sum.clone());
        }
        for &mode in &clues.modes {
            for sum in goals.iter().chain(orders.clone()).filter(|sum| !sum.mentions(mode.0)) {
                self.claim(Some(mode), sum.clone());
            }
        }
        // What one mode has made sure of is often used in the next.
        for &(place, mode) in clues.modes.iter().filter(|mode| mode.0.ty != Scalar::Bool) {
            for sum in goals.iter().filter(|sum| !sum.mentions(place)) {
                self.claim(Some((place, mode + 1)), sum.clone());
            }
        }
    }

    /// There is room for as many more steps as a number that the program watches has to go.
    fn countdowns(&mut self, clues: &Clues, compared: &[Linear]) {
        let left = compared.iter().filter(|sum| sum.parts.len() == 1).take(MOST_COMPARISONS);
        for &(place, _) in left.flat_map(|sum| &sum.parts) {
            let left = Linear { parts: smallvec![(place, 1)], offset: -1 };
            for goal in clues.goals.iter().filter(|goal| !goal.mentions(place)) {
                self.claim(None, goal.minus(&left));
            }
        }
    }
}
