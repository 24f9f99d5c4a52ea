//! Loops: their most passes, and the passes of the walk that find their invariants.
//!
//! The symbols made at the header stand for the values on an arbitrary pass. The body is walked
//! under guesses at them until every guess survives the back edge, and then once more if anything
//! sharper has been proved along the way.

use plimsoll_ir::{Block, Scalar, Terminator};

use super::blocks::Frame;
use super::carried::{Carried, Variable};
use super::short_loops::ShortLoop;
use super::{Event, Walker};
use crate::Loss;
use crate::domain::{INFINITE, Range};
use crate::state::{Abstract, Arrival, Live, State, Symbol, Term};

/// After giving up its guesses, a loop has this many passes to learn which objects it writes.
const GRACE_PASSES: u32 = 3;

/// The index of a counted loop.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    pub index: Symbol,
    pub start: Term,
    end: Term,
    /// How many passes have been completed.
    pub done: Term,
    pub most: i128,
}

impl Counter {
    fn new(state: &mut State<'_>, start: Term, end: Term, ty: Scalar, most: i128) -> Live<Self> {
        let (first, last) = (state.range_in(start, ty), state.range_in(end, ty));
        let highest = first.hi.max(last.hi).min(first.hi + most);
        let index = state.symbol(Range::new(first.lo, highest), Loss::Loop);
        state.anchor(index, start, Range::new(0, most));
        let done = state.subtract(index.into(), start);
        state.record(done, Range::new(0, most))?;
        Ok(Self { index, start, end, done, most })
    }

    fn enter_body(self, state: &mut State<'_>) -> Live {
        state.assume_in(self.done, Range::at_most(self.most - 1))?;
        let left = state.subtract(self.end, self.index.into());
        state.assume(left.shifted(-1))
    }

    /// The index has reached the end, and is past it only if it started there.
    fn leave(self, state: &mut State<'_>) -> Live {
        let past = state.subtract(self.index.into(), self.end);
        state.assume(past)?;
        let length = state.subtract(self.end, self.start);
        if state.range(length).lo >= 0 {
            return state.assume(past.negated());
        }
        state.assume_either(past.negated(), self.done.negated())
    }
}

/// What has been logged and which edges have been taken, so that a pass can be taken back.
#[derive(Clone, Copy)]
pub(super) struct Undo {
    pub logged: usize,
    arrived: usize,
}

impl Undo {
    pub fn new(walker: &Walker<'_, '_>, frame: &Frame<'_>) -> Self {
        Self { logged: walker.log.len(), arrived: frame.arrival_count() }
    }

    pub fn apply(self, walker: &mut Walker<'_, '_>, frame: &mut Frame<'_>) {
        walker.log.truncate(self.logged);
        frame.forget_arrivals(self.arrived);
    }
}

impl Walker<'_, '_> {
    pub(super) fn walk_loop(
        &mut self,
        frame: &mut Frame<'_>,
        header: Block,
        entry: &Arrival,
    ) -> Live {
        let range = self.bound_loop(frame, header, entry)?;
        let parameters = &frame.function.blocks[header].parameters[usize::from(range.is_some())..];
        let types: Vec<Scalar> = parameters.iter().map(|&it| frame.function.ty(it)).collect();
        let initial = &entry.values[usize::from(range.is_some())..];
        let mut guess = self.guesses.remove(&(frame.instance, header)).unwrap_or_default();
        guess.begin_visit(&types, initial);

        let (start, undo) = (self.state.mark(), Undo::new(self, frame));
        for pass in 0.. {
            if pass >= self.state.limits.rounds || self.state.is_exhausted() {
                guess.give_up();
            }
            if guess.count_pass() > GRACE_PASSES {
                guess.clobber_everything();
            }
            let mut carried = Carried::begin(&mut self.state, &mut guess, initial);
            let counter = range
                .map(|(start, end, ty, most)| Counter::new(&mut self.state, start, end, ty, most));
            let counter = counter.transpose()?;
            let values = carried.open(&mut self.state, &guess, initial, counter)?;
            let steps = self.state.steps;
            let back = self.walk_pass(frame, header, counter, &carried.variables, &values);
            let holds = back
                .as_ref()
                .is_none_or(|back| carried.verify(&mut self.state, &mut guess, back, &self.births));
            if !holds {
                undo.apply(self, frame);
                self.state.roll_back(start);
                continue;
            }
            if back.is_none() {
                break;
            }
            let short = counter.filter(|&counter| self.is_short(counter, self.state.steps - steps));
            let runaways = short.map(|_| self.runaways(&carried)).unwrap_or_default();
            let lemmas = carried.lemmas(&mut self.state, &mut guess, counter, start.comparisons);
            let mut known = carried.header;
            if !lemmas.is_empty() {
                undo.apply(self, frame);
                self.state.go_to(known);
                lemmas.iter().try_for_each(|lemma| lemma.assume(&mut self.state))?;
                known = self.state.context();
                self.walk_pass(frame, header, counter, &carried.variables, &values);
            }
            let Some(counter) = short else { break };
            let doubts = self.settle_now(undo.logged, |_| true);
            if !doubts.is_empty() || !runaways.is_empty() {
                undo.apply(self, frame);
                self.state.go_to(known);
                let short = ShortLoop { header, counter, carried: &mut carried, values: &values };
                self.follow_passes(frame, short, doubts, &runaways)?;
            }
            break;
        }
        self.guesses.insert((frame.instance, header), guess);
        Ok(())
    }

    /// For a counted loop, logs its most passes and gives them with its start, end and type.
    fn bound_loop(
        &mut self,
        frame: &Frame<'_>,
        header: Block,
        entry: &Arrival,
    ) -> Live<Option<(Term, Term, Scalar, i128)>> {
        let (&Terminator::Loop { end, max_passes, .. }, Some(&Abstract::Number(start))) =
            (&frame.function.blocks[header].terminator, entry.values.first())
        else {
            return Ok(None);
        };
        let (ty, end) = (frame.function.ty(end), self.number(frame, end));
        let length = self.state.subtract(end, start);
        let earlier =
            self.earlier.and_then(|it| it.findings[frame.id].passes.get(&header).copied());
        let bounds = [
            self.state.range_in(end, ty).hi - self.state.range_in(start, ty).lo,
            self.state.distance(end, start).hi,
            self.state.sharp_range(length)?.hi,
            max_passes.map_or(INFINITE, i128::from),
            earlier.map_or(INFINITE, i128::from),
        ];
        let most = bounds.into_iter().fold(INFINITE, i128::min).max(0);
        self.log.push(Event::Passes(frame.id, header, u64::try_from(most).unwrap_or(u64::MAX)));
        Ok(Some((start, end, ty, most)))
    }

    /// Walks the header and the body, and gives the merged back edges.
    pub(super) fn walk_pass(
        &mut self,
        frame: &mut Frame<'_>,
        header: Block,
        counter: Option<Counter>,
        variables: &[Variable],
        values: &[Abstract],
    ) -> Option<Arrival> {
        let index = counter.map(|counter| Abstract::Number(counter.index.into()));
        let values: Vec<Abstract> = index.into_iter().chain(values.iter().copied()).collect();
        self.bind_parameters(frame, header, &values);
        for (at, edge) in frame.function.blocks[header].terminator.edges().enumerate() {
            self.follow(frame, edge, |Walker { state, .. }| {
                let Some(counter) = counter else { return Ok(()) };
                if at == 0 {
                    counter.enter_body(state)?;
                    variables.iter().try_for_each(|it| state.assume_in(it.current(), it.in_body))?
                } else {
                    counter.leave(state)?
                }
                let done = state.range(counter.done);
                variables.iter().try_for_each(|variable| variable.bound_by_passes(state, done))
            });
        }
        self.walk_blocks(frame, &frame.cfg.loop_blocks(header)[1..]);
        self.state.merge(frame.take_arrivals(header))
    }
}
