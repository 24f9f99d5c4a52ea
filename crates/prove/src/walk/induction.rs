//! Relations that a loop keeps, proved by induction once its ranges are verified.
//!
//! Candidates come from the comparisons that the body makes and from pairs of carried numbers.
//! Those that hold on entry are assumed together on the back edge, and any that is not then true
//! of the next values is dropped, until all that remain are. Nothing is accepted by unrolling.

use super::carried::{Carried, LoopGuess, Variable};
use super::loops::Counter;
use crate::Tier;
use crate::domain::Range;
use crate::state::{Context, Live, State, Symbol, Term};

/// The most comparisons that give candidates, and the most numbers that are paired.
const NORMAL_BREADTH: usize = 4;
const DEEP_BREADTH: usize = 8;
/// The factors by which a measure is tried to shrink, in order.
const FACTORS: [i128; 7] = [2, 4, 8, 10, 16, 128, 256];

/// A fact about the header's symbols.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lemma {
    Within(Term, Range),
    /// At least one of the terms is at least 0.
    Either([Term; 2]),
}

impl Lemma {
    pub fn assume(self, state: &mut State<'_>) -> Live {
        match self {
            Self::Within(term, range) => state.assume_in(term, range),

            Self::Either([a, b]) => state.assume_either(a, b),
        }
    }
}

struct Induction<'s, 'm> {
    state: &'s mut State<'m>,
    counter: Option<Counter>,
    entry: Context,
    first_symbol: Symbol,
    /// What each symbol of the header is on entry, and on the next pass.
    initial: Vec<(Symbol, Term)>,
    next: Vec<(Symbol, Term)>,
    /// In each, at least one term is claimed to be at least 0.
    candidates: Vec<[Term; 2]>,
}

impl Carried {
    /// What holds at the header beyond the verified guesses. The back edge is the current context.
    pub fn lemmas(
        &self,
        state: &mut State<'_>,
        guess: &mut LoopGuess,
        counter: Option<Counter>,
        first_comparison: usize,
    ) -> Vec<Lemma> {
        if state.is_exhausted() {
            return Vec::new();
        }
        let mut lemmas = self.narrow(state, guess);
        let changing = self.variables.iter().filter(|it| it.symbol.is_some());
        let (mut compared, others): (Vec<_>, Vec<_>) =
            changing.partition(|it| it.is_compared(state));
        let is_deep = state.limits.tier == Tier::Deep;
        compared.extend(others.into_iter().filter(|_| is_deep));
        let breadth = if is_deep { DEEP_BREADTH } else { NORMAL_BREADTH };
        compared.truncate(breadth);
        let sums =
            self.variables.iter().filter(|it| it.step.is_finite() && it.step.lo != it.step.hi);
        let sums: Vec<&Variable> = sums.take(breadth).collect();
        if (compared.is_empty() && sums.len() < 2) || !state.can_solve() {
            return lemmas;
        }
        let back = state.context();
        let mut induction = Induction::new(state, self, &[&compared[..], &sums].concat(), counter);
        let measures = induction.measures(first_comparison, breadth);
        measures.iter().for_each(|&measure| induction.propose_for_measure(measure));
        induction.propose_for_pairs(&compared);
        induction.propose_for_sums(&sums);
        let mut proved = induction.prove(back);
        lemmas.extend(measures.iter().filter_map(|&measure| induction.shrinking(measure)));
        lemmas.extend(compared.iter().filter_map(|variable| induction.doubling(variable)));
        // Only what is new is worth another pass.
        state.go_to(self.header);
        proved.retain(|cases| !state.proves_any(cases));
        lemmas.extend(proved.into_iter().map(Lemma::Either));
        lemmas
    }

    /// A number is what it was on entry or on some back edge, which may be less than was guessed.
    fn narrow(&self, state: &mut State<'_>, guess: &mut LoopGuess) -> Vec<Lemma> {
        let widened =
            self.variables.iter().filter(|it| guess.of(it.slot).is_some_and(|it| it.is_widened()));
        let seen = widened.map(|it| (it, state.range_in(it.next, it.ty).join(it.initial_range())));
        let mut seen: Vec<(&Variable, Range)> = seen.collect();
        if seen.is_empty() {
            return Vec::new();
        }
        let back = state.context();
        state.go_to(self.header);
        seen.retain(|(variable, seen)| !state.range(variable.current()).is_within(*seen));
        state.go_to(back);
        for (variable, seen) in &seen {
            guess.of(variable.slot).into_iter().for_each(|guess| guess.range = Some(*seen));
        }
        seen.iter().map(|(variable, seen)| Lemma::Within(variable.current(), *seen)).collect()
    }
}

impl<'s, 'm> Induction<'s, 'm> {
    fn new(
        state: &'s mut State<'m>,
        carried: &Carried,
        variables: &[&Variable],
        counter: Option<Counter>,
    ) -> Self {
        let index = counter.map(|it| (it.index, it.start, Term::from(it.index).shifted(1)));
        let symbols =
            variables.iter().filter_map(|it| Some((it.symbol?, it.initial, it.next))).chain(index);
        let (initial, next) =
            symbols.map(|(symbol, initial, next)| ((symbol, initial), (symbol, next))).unzip();
        let (entry, first_symbol) = (carried.entry, carried.first_symbol);
        Self { state, counter, entry, first_symbol, initial, next, candidates: Vec::new() }
    }

    /// Whether each symbol is the header's, or keeps one value throughout the loop.
    fn is_of_header(&self, term: Term) -> bool {
        let is_replaced = |symbol| self.next.iter().any(|it| it.0 == symbol);
        self.state.parts(term).iter().all(|part| part.0 < self.first_symbol || is_replaced(part.0))
    }

    /// Terms that are positive on one side of a comparison that involves a carried number.
    fn measures(&self, first_comparison: usize, breadth: usize) -> Vec<Term> {
        let index = self.counter.map(|counter| counter.index);
        let is_carried =
            |part: &(Symbol, i128)| part.0 >= self.first_symbol && Some(part.0) != index;
        let mut compared: Vec<Term> = Vec::new();
        for &term in &self.state.comparisons[first_comparison..] {
            let is_new = compared.len() < breadth && !compared.contains(&term);
            if is_new && self.is_of_header(term) && self.state.parts(term).iter().any(is_carried) {
                compared.push(term);
            }
        }
        compared.into_iter().flat_map(|term| [term.shifted(1), term.negated(), term]).collect()
    }

    fn propose(&mut self, cases: [Term; 2]) {
        let is_known = |&case: &Term| case.as_constant().is_some() || !self.is_of_header(case);
        if !cases.iter().any(is_known) && !self.candidates.contains(&cases) {
            self.candidates.push(cases);
        }
    }

    /// The measure never gets to 0 or never passes it, or it falls on every pass.
    fn propose_for_measure(&mut self, measure: Term) {
        if self.state.parts(measure).len() > 1 {
            self.propose([measure; 2]);
            self.propose([measure.shifted(-1); 2]);
        }
        if let Some(counter) = self.counter {
            let first = self.state.substitute(measure, &self.initial);
            let fall = self.state.subtract(first, measure);
            let slack = self.state.subtract(fall, counter.done);
            self.propose([slack; 2]);
        }
    }

    fn propose_for_pairs(&mut self, variables: &[&Variable]) {
        let is_deep = self.state.limits.tier == Tier::Deep;
        let pairs = variables
            .iter()
            .enumerate()
            .flat_map(|(at, a)| variables[..at].iter().map(move |b| (a, b)));
        let mut gaps = vec![Term::ONE];
        for (a, b) in
            pairs.clone().filter(|(a, b)| a.step.lo != a.step.hi || b.step.lo != b.step.hi)
        {
            let moved = [a, b].map(|it| self.state.subtract(it.current(), it.initial));
            let (sum, difference) =
                (self.state.add(moved[0], moved[1]), self.state.subtract(moved[0], moved[1]));
            let per_pass = self.counter.map(|counter| self.state.subtract(sum, counter.done));
            let crossed =
                [(a, b), (b, a)].map(|(a, b)| self.state.subtract(a.current(), b.initial));
            let deep = moved.into_iter().chain(crossed).filter(|_| is_deep);
            for term in [sum, difference].into_iter().chain(per_pass).chain(deep) {
                self.propose([term; 2]);
                self.propose([term.negated(); 2]);
            }
            // A least and a greatest are in order once both have seen a value.
            for (least, greatest) in [(a, b), (b, a)] {
                if let Some(counter) =
                    self.counter.filter(|_| least.step.hi <= 0 && greatest.step.lo >= 0)
                {
                    let order = self.state.subtract(greatest.current(), least.current());
                    self.propose([counter.done.negated(), order]);
                }
            }
            let gap = self.state.subtract(a.initial, b.initial);
            gaps.extend([gap, gap.negated()]);
        }
        // Numbers that trade places stay as far apart as some two of them began.
        gaps.retain(|&gap| self.state.range(gap).hi > 0);
        gaps.sort_unstable();
        gaps.dedup();
        for (a, b) in pairs.filter(|_| is_deep) {
            let distance = self.state.subtract(a.current(), b.current());
            for &gap in gaps.iter().take(DEEP_BREADTH) {
                let cases = [distance, distance.negated()].map(|it| self.state.subtract(it, gap));
                self.propose(cases);
            }
        }
    }

    /// A sum that grows only when a counter does stays in proportion to it.
    fn propose_for_sums(&mut self, variables: &[&Variable]) {
        for counter in variables.iter().filter(|it| it.step.lo == 0) {
            let counted = self.state.subtract(counter.current(), counter.initial);
            for sum in variables.iter().filter(|it| it.symbol != counter.symbol) {
                let moved = self.state.subtract(sum.current(), sum.initial);
                for (moved, step) in [(moved, sum.step.hi), (moved.negated(), -sum.step.lo)] {
                    if step > counter.step.hi {
                        let slack =
                            self.state.combine(moved.negated(), step / counter.step.hi, counted);
                        self.propose([slack; 2]);
                    }
                }
            }
        }
    }

    fn holds_of(&mut self, cases: [Term; 2], first: bool) -> bool {
        let replacements = if first { &self.initial } else { &self.next };
        let cases = cases.map(|case| self.state.substitute(case, replacements));
        self.state.proves_any(&cases)
    }

    /// Gives the candidates that are jointly inductive, and leaves the state
    /// on the back edge with them assumed.
    fn prove(&mut self, back: Context) -> Vec<[Term; 2]> {
        let mut kept = std::mem::take(&mut self.candidates);
        self.state.go_to(self.entry);
        kept.retain(|&cases| self.holds_of(cases, true));
        loop {
            self.state.go_to(back);
            let count = kept.len();
            // If the back edge cannot be taken under the candidates, they all survive it.
            if kept.iter().all(|&cases| Lemma::Either(cases).assume(self.state).is_ok()) {
                kept.retain(|&cases| self.holds_of(cases, false));
            }
            if kept.len() == count {
                return kept;
            }
        }
    }

    /// If each pass doubles a number that starts positive, it is large by the last pass.
    fn doubling(&mut self, variable: &Variable) -> Option<Lemma> {
        let counter = self.counter.filter(|_| variable.step.lo >= 0 && variable.step.hi > 1)?;
        // The children of a heap's node `n` are from `2 * n + 1`, so `n + 1` doubles.
        let offset = i128::from(variable.initial_range().lo == 0);
        let (first, measure) =
            (variable.initial_range().lo + offset, variable.current().shifted(offset));
        let slack = self.state.combine(variable.next.shifted(offset), -2, measure);
        let passes = (counter.most - 1).clamp(0, 64);
        let early = counter.done.negated().shifted(passes - 1);
        let first = first.min(u32::MAX.into());
        (first > 0 && self.state.proves_any(&[slack]))
            .then(|| Lemma::Either([early, measure.shifted(-(first << passes))]))
    }

    /// If each pass divides a measure by some factor, it is spent after a few passes.
    fn shrinking(&mut self, measure: Term) -> Option<Lemma> {
        let (counter, back) = (self.counter?, self.state.context());
        let next = self.state.substitute(measure, &self.next);
        let shrinks = |factor: &i128| {
            let slack = self.state.combine(measure, -factor, next);
            self.state.proves_any(&[slack, next.negated()])
        };
        let factor = FACTORS.into_iter().take_while(shrinks).last()?;
        self.state.go_to(self.entry);
        let first = self.state.substitute(measure, &self.initial);
        let first = self.state.sharp_range(first).ok().filter(|range| range.is_finite());
        self.state.go_to(back);
        let passes = first?.hi.checked_ilog(factor).map_or(0, |digits| digits + 1);
        let early = counter.done.negated().shifted(i128::from(passes) - 1);
        Some(Lemma::Either([early, measure.negated()]))
    }
}
