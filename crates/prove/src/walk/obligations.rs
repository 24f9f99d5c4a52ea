//! Judging checks and overlaps.
//!
//! Intervals have their say at once. What they leave open waits until every loop around it has its
//! invariants, and is then taken up in the context where it arose.

use plimsoll_ir::{BinaryOp, FaultKind, FuncId, Op, Scalar, SiteId, Value};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::blocks::Frame;
use super::{Event, Walker};
use crate::domain::Range;
use crate::findings::Unproved;
use crate::relations::Clues;
use crate::state::{Abstract, Context, Live, Term};
use crate::{Budget, Counts, Loss, Suspect, Tier, explain};

/// The most arguments for which a failing value is sought.
const MOST_SUSPECTED: usize = 8;

/// The most failing contexts of one obligation that are searched for clues to private data.
const MOST_CLUES: usize = 4;

pub(super) struct Open {
    context: Context,
    condition: Term,
    subjects: SmallVec<[(Term, Scalar); 4]>,
    is_deep: bool,
}

impl Walker<'_, '_> {
    /// A check: execution goes on only where its condition holds.
    pub(super) fn require(
        &mut self,
        frame: &Frame<'_>,
        check: Value,
        site: SiteId,
        condition: Term,
    ) -> Live {
        let is_safe = self.judge(frame, check, site, condition);
        if !is_safe && self.state.memory.has_unpublished() && !self.state.proves_true(condition) {
            self.publish();
        }
        // That the host's pointers are apart is already built in, and as a fact it would only distract.
        if self.plan.module.interface.sites[site].kind == FaultKind::Overlap {
            return Ok(());
        }
        self.state.assume_true(condition)
    }

    /// Logs an obligation, and says whether it is already known to hold.
    pub(super) fn judge(
        &mut self,
        frame: &Frame<'_>,
        value: Value,
        site: SiteId,
        condition: Term,
    ) -> bool {
        let site = &self.plan.module.interface.sites[site];
        if site.guards_host {
            return false;
        }
        if self.earlier.is_some_and(|earlier| !earlier.findings[frame.id].open.contains_key(&value))
        {
            return true;
        }
        self.findings[frame.id].counts.entry(value).or_default().rounds += 1;
        let is_evident = self.state.is_evident(condition);
        let open = (!is_evident).then(|| {
            let subjects = explain::subjects(frame.function, value).into_iter();
            let subjects = subjects.filter_map(|subject| match self.operand(frame, subject) {
                _ if frame.function.ty(subject).is_float() => None,
                Abstract::Number(term) => Some((term, frame.function.ty(subject))),
                Abstract::Pointer(pointer) => Some((pointer.offset, Scalar::I64)),
                Abstract::Opaque => None,
            });
            let subjects = subjects.collect();
            Box::new(Open {
                context: self.state.context(),
                condition,
                subjects,
                is_deep: site.deep,
            })
        });
        self.log.push(Event::Judged(frame.id, value, open));
        is_evident
    }

    /// Settles one context of an obligation.
    pub(super) fn conclude(&mut self, id: FuncId, value: Value, open: Option<Box<Open>>) {
        self.state.counts = Counts { summaries: 1, ..Counts::default() };
        let contexts = self.findings[id].open.get(&value).map_or(0, |it| it.clues.len());
        let most = if self.state.limits.tier == Tier::Normal { MOST_CLUES } else { 1 };
        if let Some(open) = open.filter(|_| contexts < most) {
            self.state.go_to(open.context);
            if let Err(is_cut_short) = self.search(&open) {
                let terms: Vec<Term> = open.subjects.iter().map(|subject| subject.0).collect();
                let clues = self.clues(id, value, open.condition, &terms);
                if contexts == 0 {
                    let unproved = self.unproved(&open, &terms, is_cut_short);
                    self.findings[id].open.insert(value, unproved);
                }
                self.findings[id].open.entry(value).and_modify(|it| it.clues.push(clues));
            }
        }
        self.findings[id].counts.entry(value).or_default().add(self.state.counts);
    }

    fn unproved(&mut self, open: &Open, terms: &[Term], is_cut_short: bool) -> Unproved {
        let loss = self.state.loss(terms).or_else(|| self.state.loss(&[open.condition]));
        let loss = if is_cut_short { Loss::Budget } else { loss.unwrap_or(Loss::Join) };
        let subjects = open.subjects.iter().map(|&(term, ty)| self.state.range_in(term, ty));
        let (subjects, suspect) = (subjects.collect(), self.suspect(open.condition));
        Unproved { subjects, clues: Vec::new(), loss, suspect }
    }

    /// Takes up the wanted obligations that have been logged since `logged`, and gives those that
    /// stay open.
    pub(super) fn settle_now(
        &mut self,
        logged: usize,
        is_wanted: impl Fn((FuncId, Value)) -> bool,
    ) -> FxHashSet<(FuncId, Value)> {
        let mut failed = FxHashSet::default();
        for at in logged..self.log.len() {
            let Event::Judged(id, value, open) = &mut self.log[at] else { continue };
            let key = (*id, *value);
            let Some(open) = open.take_if(|_| is_wanted(key) && !failed.contains(&key)) else {
                continue;
            };
            self.state.counts = Counts::default();
            self.state.go_to(open.context);
            if self.search(&open).is_err() {
                failed.insert(key);
                self.log[at] = Event::Judged(key.0, key.1, Some(open));
            }
            self.findings[key.0].counts.entry(key.1).or_default().add(self.state.counts);
        }
        failed
    }

    fn clues(&self, id: FuncId, value: Value, condition: Term, subjects: &[Term]) -> Clues {
        let state = &self.state;
        if state.limits.tier == Tier::Coarse {
            return Clues::default();
        }
        let places: Vec<_> = subjects.iter().flat_map(|&term| state.kept_places(term)).collect();
        let modes = if places.is_empty() { Vec::new() } else { state.modes() };
        let growth = match (self.function(id).op(value), subjects) {
            (Op::Binary { op: BinaryOp::Add, .. }, &[sum, added]) => {
                state.kept_places(sum).next().map(|place| (place, state.range(added)))
            }
            _ => None,
        };
        let arrays = subjects.iter().flat_map(|&term| state.kept_arrays(term)).collect();
        Clues { places, arrays, goals: state.kept_goals(condition), modes, growth }
    }

    /// Takes the condition to be false, and fixes each argument of the root as near 0 as it can.
    fn suspect(&mut self, condition: Term) -> Option<Suspect> {
        let (function, arguments) = self.root.as_ref().filter(|_| self.state.can_solve())?;
        let arguments = self.state.tentatively(|state| {
            state.assume_true(condition.inverted()).ok()?;
            let fix = |argument: &Abstract| {
                let Abstract::Number(term) = *argument else { return None };
                let range = state.sharp_range(term).ok()?;
                let nearest = range.meet(Range::at_least(0)).map_or(range.hi, |it| it.lo);
                state.assume_in(term, Range::constant(nearest)).ok().map(|()| nearest)
            };
            Some(arguments.iter().take(MOST_SUSPECTED).map(fix).collect())
        });
        Some(Suspect { function: *function, arguments: arguments? })
    }

    /// Fails with whether a count in the budget ran out.
    fn search(&mut self, open: &Open) -> Result<(), bool> {
        let limits = self.state.limits;
        if limits.tier == Tier::Coarse {
            return Err(self.state.is_exhausted());
        }
        if !open.is_deep {
            let normal = Budget::FULL.limits(Tier::Normal, 0);
            self.state.limits.states = limits.states.min(normal.states);
            self.state.limits.depth = limits.depth.min(normal.depth);
        }
        std::mem::swap(&mut self.state.rows, &mut self.judging_rows);
        let is_proved = self.state.proves_true(open.condition);
        let is_cut_short =
            !self.state.can_solve() || self.state.counts.states >= self.state.limits.states;
        std::mem::swap(&mut self.state.rows, &mut self.judging_rows);
        self.state.limits = limits;
        if is_proved { Ok(()) } else { Err(is_cut_short) }
    }
}
