//! Guesses at what a loop carries from pass to pass, and their verification.
//!
//! Of each number, be it a parameter of the header or a cell of memory, the guess is a range and a
//! *step*: how much one pass adds to it. After `k` passes it then lies `k` steps from where it
//! began. Of each object that the loop writes, the guess is the lanes that it adds. A guess holds
//! on entry by construction, and is kept for the loop's next visit.

use std::collections::BTreeMap;
use std::rc::Rc;

use plimsoll_ir::Scalar;
use rustc_hash::FxHashMap;

use super::loops::Counter;
use crate::Loss;
use crate::domain::{INFINITE, Lane, Lanes, Pattern, Range};
use crate::state::{
    Abstract, Arrival, Cell, Context, Failures, LandmarksId, Live, Object, State, Symbol, Term,
};

const MOST_CARRIED_CELLS: usize = 24;
/// Of those, how many may be at offsets that are no constants.
const MOST_COMPUTED_SPOTS: usize = 2;
/// How often a step may be enlarged before only its sign is kept.
const STEP_PATIENCE: u8 = 5;

#[derive(Clone)]
pub(super) struct Guess {
    ty: Scalar,
    /// No pass changes it.
    is_fixed: bool,
    /// Beside the range on entry.
    pub range: Option<Range>,
    step: Option<Range>,
    failures: u8,
    step_failures: u8,
}

#[derive(Default)]
struct ObjectGuess {
    lanes: Lanes,
    /// By offset and type. `None` where the loop has been seen to lose track of the cell.
    cells: BTreeMap<(Spot, Scalar), Option<Guess>>,
    failures: Failures,
}

#[derive(Default)]
pub(super) struct LoopGuess {
    parameters: Vec<Guess>,
    objects: BTreeMap<Object, ObjectGuess>,
    carries_pointers: bool,
    /// The passes of this visit since it gave up, if it has.
    passes_given_up: Option<u32>,
    clobbers_everything: bool,
}

/// Names a cell from one visit of a loop to the next, across which terms do not last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Spot {
    At(i128),
    /// The one with this position among the cells written at a computed offset before the loop.
    Computed(usize),
}

#[derive(Clone, Copy)]
pub(super) enum Slot {
    Parameter(usize),
    Cell(Object, Spot, Scalar),
}

/// A carried number during one pass of the walk.
#[derive(Clone, Copy)]
pub(super) struct Variable {
    pub slot: Slot,
    /// For a cell. It is the same on every pass.
    offset: Term,
    pub ty: Scalar,
    pub initial: Term,
    /// Absent where it is guessed to be fixed.
    pub symbol: Option<Symbol>,
    /// Its value on the back edge, once that has been verified.
    pub next: Term,
    pub step: Range,
    /// Its range on the passes that run, where that is less than at the header.
    pub in_body: Range,
    pub landmarks: Option<LandmarksId>,
    initial_range: Range,
}

pub(super) struct Carried {
    pub variables: Vec<Variable>,
    pub entry: Context,
    pub header: Context,
    /// Older symbols have one value throughout the loop.
    pub first_symbol: Symbol,
    first_step: u64,
}

impl Guess {
    fn new(ty: Scalar, is_fixed: bool) -> Self {
        // Rounding leaves a carried float no range but one that the body forces on it.
        let (range, step) = ty.is_float().then(|| (Range::of(ty), Range::ALL)).unzip();
        Self { ty, is_fixed, range, step, failures: 0, step_failures: 0 }
    }

    pub fn is_widened(&self) -> bool {
        self.failures > 1 || self.ty.is_float()
    }
}

impl LoopGuess {
    pub fn begin_visit(&mut self, types: &[Scalar], initial: &[Abstract]) {
        if self.parameters.is_empty() {
            let numbers = types.iter().zip(initial).flat_map(|(&ty, value)| {
                value.numbers().map(move |_| if ty == Scalar::Ptr { Scalar::I64 } else { ty })
            });
            self.parameters = numbers.map(|ty| Guess::new(ty, false)).collect();
            self.carries_pointers = types.contains(&Scalar::Ptr);
        }
        self.passes_given_up = self.passes_given_up.map(|_| 0);
        self.objects.values_mut().for_each(|object| object.failures = Failures::default());
        let cells =
            self.objects.values_mut().flat_map(|object| object.cells.values_mut().flatten());
        for guess in self.parameters.iter_mut().chain(cells) {
            (guess.failures, guess.step_failures) = (0, 0);
        }
    }

    /// Replaces each guess by one that cannot fail.
    pub fn give_up(&mut self) {
        self.passes_given_up.get_or_insert(0);
        for guess in &mut self.parameters {
            (guess.range, guess.step) = (Some(Range::of(guess.ty)), Some(Range::ALL));
        }
        for object in self.objects.values_mut() {
            object.lanes = Lanes::whole(Pattern::Unknown);
            object.cells.clear();
        }
    }

    /// Gives the number of passes since the guesses were given up.
    pub fn count_pass(&mut self) -> u32 {
        self.passes_given_up.as_mut().map_or(0, |passes| {
            *passes += 1;
            *passes
        })
    }

    pub fn clobber_everything(&mut self) {
        self.clobbers_everything = true;
    }

    pub fn of(&mut self, slot: Slot) -> Option<&mut Guess> {
        match slot {
            Slot::Parameter(at) => self.parameters.get_mut(at),
            Slot::Cell(object, spot, ty) => {
                self.objects.get_mut(&object)?.cells.get_mut(&(spot, ty))?.as_mut()
            }
        }
    }

    fn get(&self, slot: Slot) -> Option<&Guess> {
        match slot {
            Slot::Parameter(at) => self.parameters.get(at),
            Slot::Cell(object, spot, ty) => {
                self.objects.get(&object)?.cells.get(&(spot, ty))?.as_ref()
            }
        }
    }

    /// Starts to carry cells of the object, as far as there is room.
    fn adopt_cells(
        &mut self,
        object: Object,
        cells: impl Iterator<Item = (Spot, Scalar)>,
        is_fixed: bool,
    ) {
        let has_given_up = self.passes_given_up.is_some();
        let known = &mut self.objects.entry(object).or_default().cells;
        for (spot, ty) in cells.filter(|_| !has_given_up) {
            if known.len() < MOST_CARRIED_CELLS {
                known.entry((spot, ty)).or_insert(Some(Guess::new(ty, is_fixed)));
            }
        }
    }
}

fn fixed_spot(cell: &Rc<Cell>) -> Option<(Spot, Scalar)> {
    Some((Spot::At(cell.offset.as_constant()?), cell.ty))
}

impl Variable {
    fn new(state: &State<'_>, slot: Slot, ty: Scalar, initial: Term) -> Self {
        let initial_range = state.range_in(initial, ty);
        let (symbol, landmarks, step) = (None, None, Range::ALL);
        Self {
            slot,
            offset: Term::ZERO,
            ty,
            initial,
            symbol,
            next: initial,
            step,
            in_body: Range::ALL,
            landmarks,
            initial_range,
        }
    }

    /// Whether it is a ceiling or a total, and so no number of the program's.
    pub fn is_ghost(&self) -> bool {
        matches!(self.slot, Slot::Cell(_, Spot::At(..0), _))
    }

    pub fn current(&self) -> Term {
        self.symbol.map_or(self.initial, Term::from)
    }

    pub fn initial_range(&self) -> Range {
        self.initial_range
    }

    /// Says that it lies `done` steps from where it began.
    pub fn bound_by_passes(&self, state: &mut State<'_>, done: Range) -> Live {
        let Some(symbol) = self.symbol.filter(|_| self.step != Range::ALL) else { return Ok(()) };
        let moved = self.step.summed(done);
        state.record(symbol.into(), self.initial_range.plus(moved))?;
        state.record_difference(symbol.into(), self.initial, moved)
    }

    fn open(&mut self, state: &mut State<'_>, guess: &Guess, counter: Option<Counter>) -> Live {
        let range = guess.range.map_or(self.initial_range, |range| range.join(self.initial_range));
        let symbol = state.symbol(range, Loss::Loop);
        (self.symbol, self.step) = (Some(symbol), guess.step.unwrap_or(Range::ALL));
        self.landmarks = Some(state.new_landmarks(self.initial));
        state.watch(symbol, self.landmarks);
        let done = counter.map_or(Range::at_least(0), |counter| state.range(counter.done));
        self.bound_by_passes(state, done)?;
        if self.step != Range::ALL {
            state.anchor(symbol, self.initial, self.step.summed(done));
        }
        let Some(counter) = counter.filter(|_| state.can_solve()) else { return Ok(()) };
        let moved = state.subtract(symbol.into(), self.initial);
        for (step, side) in [(self.step.lo, Range::at_least(0)), (self.step.hi, Range::at_most(0))]
        {
            if let Some(slack) = state.try_combine(moved, -step, counter.done) {
                state.record(slack, side)?;
            }
        }
        Ok(())
    }

    /// Checks the guess against the next value, and weakens it where it fails.
    fn verify(&self, state: &mut State<'_>, guess: &mut Guess) -> bool {
        let mut next = state.range_in(self.next, self.ty);
        let range = guess.range.map_or(self.initial_range, |range| range.join(self.initial_range));
        if self.symbol.is_none() {
            guess.is_fixed = self.next == self.initial;
            if !guess.is_fixed {
                (guess.range, guess.failures) = (Some(range.join(next)), 1);
                guess.step = Some(self.measure_step(state, next));
            }
            return guess.is_fixed;
        }
        if !next.is_within(range) && guess.failures > 0 {
            next = next.narrowed(state.sharp_range(self.next).unwrap_or(next));
        }
        let stays_in_range = next.is_within(range);
        if !stays_in_range {
            let failures = guess.failures.saturating_sub(state.limits.plain_joins);
            guess.range = Some(state.widen(self.landmarks, range, next, self.ty, failures));
            guess.failures += 1;
        }
        self.verify_step(state, guess, next) && stays_in_range
    }

    fn verify_step(&self, state: &mut State<'_>, guess: &mut Guess, next: Range) -> bool {
        if guess.step == Some(Range::ALL) {
            return true;
        }
        let mut step = self.measure_step(state, next);
        let Some(old) = guess.step else {
            guess.step = Some(step);
            return step == Range::ALL;
        };
        if step.is_within(old) {
            return true;
        }
        if guess.step_failures >= STEP_PATIENCE {
            step = sign_of(step);
        }
        guess.step_failures += 1;
        guess.step = Some(Range::new(old.lo.min(step.lo), old.hi.max(step.hi)));
        // A side that was dropped for saying nothing new may still have held.
        let change = state.subtract(self.next, self.current());
        state.range(change).is_within(old)
    }

    /// What one pass adds. A bound that the two ranges alone give would not last, so of such a
    /// bound only the sign is kept.
    fn measure_step(&self, state: &mut State<'_>, next: Range) -> Range {
        let current = state.range_in(self.current(), self.ty);
        let plain = next.minus(current);
        let mut step = plain.narrowed(state.distance(self.next, self.current()));
        if step.lo < 0 && step.hi > 0 && state.can_solve() && self.is_compared(state) {
            let change = state.subtract(self.next, self.current());
            if state.proves_any(&[change]) {
                step = Range::new(0, step.hi);
            } else if state.proves_any(&[change.negated()]) {
                step = Range::new(step.lo, 0);
            }
        }
        let (sign, is_early) = (sign_of(step), current.lo == current.hi);
        let lo = if step.lo > plain.lo || is_early { step.lo } else { sign.lo };
        let hi = if step.hi < plain.hi || is_early { step.hi } else { sign.hi };
        Range::new(lo, hi)
    }

    pub fn is_compared(&self, state: &State<'_>) -> bool {
        self.landmarks.is_some_and(|landmarks| !state.landmarks(landmarks).is_empty())
    }
}

fn sign_of(step: Range) -> Range {
    Range::new(if step.lo >= 0 { 0 } else { -INFINITE }, if step.hi <= 0 { 0 } else { INFINITE })
}

impl Carried {
    /// Reads, on entry, the numbers that the loop is guessed to carry.
    pub fn begin(state: &mut State<'_>, guess: &mut LoopGuess, initial: &[Abstract]) -> Self {
        let numbers = initial.iter().flat_map(|value| value.numbers()).zip(&guess.parameters);
        let variable = |(at, (initial, guess)): (usize, (Term, &Guess))| {
            Variable::new(state, Slot::Parameter(at), guess.ty, initial)
        };
        let mut variables: Vec<Variable> = numbers.enumerate().map(variable).collect();
        if guess.clobbers_everything {
            (0..state.memory.count() as u32).for_each(|object| state.clobber(Object(object)));
        }
        for object in guess.objects.keys().copied().collect::<Vec<_>>() {
            let contents = state.memory.contents(object);
            let computed = contents.cells.iter().filter(|it| it.dirty && fixed_spot(it).is_none());
            let computed: Vec<_> = computed.rev().take(MOST_COMPUTED_SPOTS).collect();
            let spots = computed.iter().enumerate().map(|(at, cell)| (Spot::Computed(at), cell.ty));
            guess.adopt_cells(
                object,
                contents.cells.iter().filter_map(fixed_spot).chain(spots),
                true,
            );
            for (&(spot, ty), _) in guess.objects[&object].cells.iter().filter(|it| it.1.is_some())
            {
                let offset = match spot {
                    Spot::At(offset) => Some(Term::constant(offset)),
                    Spot::Computed(at) => {
                        computed.get(at).filter(|it| it.ty == ty).map(|it| it.offset)
                    }
                };
                variables.extend(offset.and_then(|offset| {
                    let initial = state.peek(object, &contents, offset, ty)?;
                    let slot = Slot::Cell(object, spot, ty);
                    Some(Variable { offset, ..Variable::new(state, slot, ty, initial) })
                }));
            }
        }
        state.steps += variables.len() as u64;
        let (entry, first_symbol) = (state.context(), state.next_symbol());
        Self { variables, entry, header: entry, first_symbol, first_step: state.steps }
    }

    /// Assumes the guesses, and gives the values of the header's parameters.
    pub fn open(
        &mut self,
        state: &mut State<'_>,
        guess: &LoopGuess,
        initial: &[Abstract],
        counter: Option<Counter>,
    ) -> Live<Vec<Abstract>> {
        for variable in &mut self.variables {
            if let Some(guess) = guess.get(variable.slot).filter(|guess| !guess.is_fixed) {
                variable.open(state, guess, counter)?;
            }
        }
        for (&object, guessed) in &guess.objects {
            let entry = state.memory.contents(object);
            let cells = self.cells_of(object).map(|(variable, offset)| {
                let (ty, value) = (variable.ty, variable.current());
                let is_clean =
                    variable.symbol.is_none() && entry.cell(offset, ty).is_some_and(|it| !it.dirty);
                Rc::new(Cell { offset, ty, value, dirty: !is_clean })
            });
            let cells = cells.collect();
            let mut lanes = state.folded(&entry, |cell| !self.carries(object, cell));
            lanes.add_all(&guessed.lanes);
            state.overwrite(object, lanes, cells);
        }
        self.header = state.context();
        let mut numbers = self.variables.iter().map(Variable::current);
        Ok(initial.iter().map(|value| value.map(|it| numbers.next().unwrap_or(it))).collect())
    }

    /// The variables that are cells of the object, each with its offset.
    fn cells_of(&self, object: Object) -> impl Iterator<Item = (&Variable, Term)> {
        let is_before = |it: &Variable| !matches!(it.slot, Slot::Cell(own, ..) if own >= object);
        let rest = self.variables[self.variables.partition_point(is_before)..].iter();
        rest.map_while(move |variable| match variable.slot {
            Slot::Cell(own, ..) if own == object => Some((variable, variable.offset)),
            _ => None,
        })
    }

    fn carries(&self, object: Object, cell: &Cell) -> bool {
        self.cells_of(object)
            .any(|(variable, offset)| offset == cell.offset && variable.ty == cell.ty)
    }

    /// The value of each variable on the back edge, unless it is a cell that has been lost.
    pub fn next_values(&self, state: &State<'_>, back: &Arrival) -> Vec<Option<Term>> {
        let mut arguments = back.numbers();
        let next = |variable: &Variable| match variable.slot {
            Slot::Parameter(_) => arguments.next(),
            Slot::Cell(object, _, ty) => {
                state.memory.contents(object).cell(variable.offset, ty).map(|cell| cell.value)
            }
        };
        self.variables.iter().map(next).collect()
    }

    /// Whether every guess holds on the back edge, which is the current context.
    pub fn verify(
        &mut self,
        state: &mut State<'_>,
        guess: &mut LoopGuess,
        back: &Arrival,
        births: &FxHashMap<Object, u64>,
    ) -> bool {
        let (mut holds, next_values) = (true, self.next_values(state, back));
        for (variable, next) in self.variables.iter_mut().zip(next_values) {
            if let (None, Slot::Cell(object, spot, ty)) = (next, variable.slot) {
                guess.objects.entry(object).or_default().cells.insert((spot, ty), None);
            }
            variable.next = next.unwrap_or(variable.initial);
            holds &= next.is_some()
                && guess.of(variable.slot).is_some_and(|it| variable.verify(state, it));
        }
        if guess.clobbers_everything {
            return holds;
        }
        // An object that each pass allocates anew carries nothing, unless a pointer to it is carried.
        let mut touched = state.touched_since(self.header);
        touched.retain(|it| {
            guess.carries_pointers || births.get(it).is_none_or(|&at| at < self.first_step)
        });
        state.go_to(self.header);
        let before: Vec<_> = touched.iter().map(|&object| state.memory.contents(object)).collect();
        state.go_to(back.context);
        for (object, before) in touched.into_iter().zip(before) {
            let after = state.memory.contents(object);
            if after.version == before.version {
                continue;
            }
            if !guess.objects.contains_key(&object) {
                holds = false;
                let written = after.cells.iter().filter(|cell| cell.dirty);
                guess.adopt_cells(object, written.filter_map(fixed_spot), false);
                continue;
            }
            let lanes = state.folded(&after, |cell| !self.carries(object, cell));
            let new: Vec<Lane> =
                lanes.iter().filter(|lane| !before.lanes.covers(lane)).copied().collect();
            if let Some(guess) = guess.objects.get_mut(&object).filter(|_| !new.is_empty()) {
                holds = false;
                state.widen_lanes(object, &mut guess.lanes, &new, &mut guess.failures);
            }
        }
        holds
    }
}
