//! Answers "how large can this value be here?" from definitions and known facts.
//!
//! The atoms and facts near the value become integer linear constraints. Their relaxation gives a
//! bound, and case splits tighten it: on the way taken to a join, on whether a sum wrapped, on an
//! integer that the relaxation put between two. Every shortcut drops constraints, so an answer may
//! be too large but never too small.

mod bounds;
mod gather;
mod system;

use self::gather::{Case, Effort, Problem};
use self::system::{Relaxation, Witness};
use crate::value::{Atom, Facts, Known, Limits, Linear, Range, Terms};

/// How many cases one question may open.
const MOST_CASES: u32 = 250;
/// Solving a case takes about as long as costing this many blocks.
const STEPS_PER_CASE: u64 = 20;
/// The work of a case, besides that for each variable in each row.
const WORK_PER_CASE: u64 = 20;
const THOROUGH_WORK: u64 = 1_000_000;
const THOROUGH_QUESTION: u64 = 50_000;
const BRIEF_QUESTION: u64 = 1_000;
/// A maximum further from zero than this is worth a second, wider search.
const CONVINCING: i128 = 1 << 14;
/// An integer with no more values than this is settled before other cases are opened.
const FEW_VALUES: i128 = 4;

pub struct Solver<'a> {
    pub terms: &'a mut Terms,
    pub facts: &'a Facts,
    pub budget: &'a mut Budget,
}

/// What has been spent on questions, and what one more may take.
#[derive(Default)]
pub struct Budget {
    /// Each case counts the same.
    pub steps: u64,
    /// Each case counts by its size, so that this follows the time taken.
    pub work: u64,
    /// After this much work a question opens no more cases.
    pub most_work: Option<u64>,
}

impl Budget {
    /// In haste, questions get little work each once all of them together have had a fair amount.
    pub fn hasten(&mut self) -> bool {
        let is_brief = self.work > THOROUGH_WORK;
        self.most_work = Some(if is_brief { BRIEF_QUESTION } else { THOROUGH_QUESTION });
        is_brief
    }
}

struct Search {
    best: Option<i128>,
    cases_left: u32,
    last_work: u64,
    passed_over_joins: bool,
}

impl Solver<'_> {
    /// Gives `None` if the facts cannot all hold.
    pub fn maximum(
        &mut self,
        objective: &Linear,
        known: &[Known],
        limits: &Limits,
    ) -> Option<i128> {
        let mut maximum = Range::ALL.high;
        let last_work = self.budget.most_work.map_or(u64::MAX, |most| self.budget.work + most);
        for effort in [Effort::Values, Effort::Paths] {
            let problem = Problem::new(self.terms, self.facts, objective, known, limits, effort);
            let mut search =
                Search { best: None, cases_left: MOST_CASES, last_work, passed_over_joins: false };
            self.explore(problem, maximum, &mut search);
            maximum = search.best?;
            if !search.passed_over_joins
                || maximum.abs() < CONVINCING
                || self.budget.work > last_work
            {
                break;
            }
        }
        Some(maximum)
    }

    /// Gives `None` if the facts cannot all hold.
    pub fn range(&mut self, value: &Linear, known: &[Known], limits: &Limits) -> Option<Range> {
        if let Some(constant) = value.as_constant() {
            return Some(Range::exactly(constant));
        }
        let high = self.maximum(value, known, limits)?;
        let low = -self.maximum(&value.times(-1), known, limits)?;
        Some(Range::new(low, high)).filter(|range| !range.is_empty())
    }

    /// Raises the search's best to cover every solution of a problem.
    fn explore(&mut self, mut problem: Problem<'_>, ceiling: i128, search: &mut Search) {
        self.budget.steps += STEPS_PER_CASE;
        self.budget.work += WORK_PER_CASE + problem.system.size() as u64;
        search.passed_over_joins |= problem.passed_over_joins;
        let Some(Relaxation { maximum, witness }) = problem.system.relax(search.best) else {
            return;
        };
        let maximum = maximum.min(ceiling);
        let goes_on = search.cases_left > 0 && self.budget.work <= search.last_work;
        let cases = if goes_on { self.cases(&mut problem, &witness) } else { None };
        let Some(cases) = cases else {
            search.best = search.best.max(Some(maximum));
            return;
        };
        for case in cases {
            if search.best >= Some(maximum) {
                return;
            }
            search.cases_left = search.cases_left.saturating_sub(1);
            let mut narrower = problem.clone();
            narrower.assume(self.terms, case);
            self.explore(narrower, maximum, search);
        }
    }

    /// Cases that between them cover a problem and may rule out the relaxation's solution.
    fn cases(&mut self, problem: &mut Problem<'_>, witness: &Witness) -> Option<Vec<Case>> {
        let &Witness::Between(atom, below) = witness else {
            return problem.split(self.terms, witness);
        };
        let range = problem.system.range_of(atom);
        let halves = (range.low <= below && below < range.high).then(|| halves(atom, below));
        if range.width() < FEW_VALUES && halves.is_some() {
            return halves;
        }
        problem.split(self.terms, witness).or(halves)
    }
}

fn halves(atom: Atom, below: i128) -> Vec<Case> {
    let at_most = Linear::from(atom).times(-1).offset(below);
    let above = Linear::from(atom).offset(-below - 1);
    [at_most, above].map(|row| Case::rows(vec![row])).into()
}
