//! Decides which accesses may meet a live reference.
//!
//! Lowering records what happens to references and places, block by block, in the order in which
//! it happens. From that come the points where each reference is live and the places that it may
//! cover: its *loans*. A reference that is made through another has a loan on that one's target,
//! and on all that this may be. An access is then compared with the loans that share its root, and
//! with no others: any two references that are live together were compared when the later was made.
//!
//! A conflict that is certain is an error. One that values decide becomes an obligation.

use std::collections::BTreeMap;
use std::rc::Rc;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use plimsoll_ir::{Block, Cfg, Function};
use plimsoll_syntax::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::errors;
use super::path::{Holder, Overlap, Path, Root};
use super::survey::Survey;
use crate::hir::FuncId;

/// Bounds the work on one function, which is about its live references times its length.
const MAX_STEPS: usize = 1 << 25;
/// What it costs to carry one live reference into a block, where looking at one costs 1.
const STEPS_PER_BLOCK: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Borrow { mutable: bool },
}

pub enum Event {
    /// The reference now covers this place.
    Define(Holder, Path),
    Use(Holder),
    Access(Access, Path),
    /// The function runs, and touches the data that it does.
    Call(FuncId),
    Yield,
    /// A variable or a temporary is made, which ends the one of an earlier pass.
    Renew(Root),
    /// Control leaves the scope of all but this many of the borrowed variables.
    Leave(usize),
}

pub struct HolderFacts {
    pub mutable: bool,
    pub span: Span,
    /// It stands for the stream's latest input, which each step renews.
    pub is_input: bool,
}

/// The events of one function. They are numbered in the order of recording.
#[derive(Default)]
pub struct Trace {
    pub holders: PrimaryMap<Holder, HolderFacts>,
    /// For each borrowed variable, how many were in scope before it, and its declaration.
    pub scopes: FxHashMap<Root, (usize, Span)>,
    events: Vec<(Event, Span)>,
    in_block: SecondaryMap<Block, Vec<usize>>,
}

/// The memory of a live reference must be proved apart from that of an event.
#[derive(Clone)]
pub struct Obligation {
    pub holder: Holder,
    /// For a call, the data that the callee touches.
    pub data: Option<Path>,
}

#[derive(Default)]
pub struct Verdict {
    pub errors: Vec<Diagnostic>,
    /// By the number of the event.
    pub obligations: BTreeMap<usize, Vec<Obligation>>,
}

#[derive(Clone, Default, PartialEq)]
struct Loans {
    /// Sorted.
    paths: Vec<Path>,
    /// Which of the paths apply depends on how control came here.
    uncertain: bool,
}

/// The loans of each live reference.
type State = BTreeMap<Holder, Rc<Loans>>;

impl Event {
    fn uses(&self) -> Option<Holder> {
        match self {
            Self::Use(holder) => Some(*holder),
            Self::Define(_, path) | Self::Access(_, path) => match path.root {
                Root::Target(holder) => Some(holder),
                _ => None,
            },
            _ => None,
        }
    }

    fn defines(&self) -> Option<Holder> {
        match self {
            Self::Define(holder, _) => Some(*holder),
            _ => None,
        }
    }
}

impl Trace {
    /// Gives the event's number.
    pub fn record(&mut self, block: Block, event: Event, span: Span) -> usize {
        self.in_block[block].push(self.events.len());
        self.events.push((event, span));
        self.events.len() - 1
    }

    /// `function` must still have the blocks that the events were recorded in. There is no
    /// verdict if it would take too many steps.
    pub fn judge(&self, survey: &Survey, function: &Function) -> Option<Verdict> {
        let mut verdict = Verdict::default();
        if self.events.is_empty() {
            return Some(verdict);
        }
        let cfg = Cfg::new(function);
        let live_in = self.live_in(&cfg)?;
        let deaths = self.deaths(function, &cfg, &live_in);
        let mut states = self.entry_states(function, &cfg, &live_in, &deaths)?;
        for &block in &cfg.order {
            let state = &mut states[block];
            for &number in &self.in_block[block] {
                self.apply(number, &deaths, state);
                self.check(survey, number, state, &mut verdict);
            }
        }
        Some(verdict)
    }

    /// The references that are live as each block starts.
    fn live_in(&self, cfg: &Cfg) -> Option<SecondaryMap<Block, Vec<Holder>>> {
        let mut steps_left = MAX_STEPS;
        let mut defined = FxHashSet::default();
        let mut used_before_defined: SecondaryMap<Holder, Vec<Block>> = SecondaryMap::new();
        for &block in &cfg.order {
            for event in self.in_block[block].iter().map(|&number| &self.events[number].0) {
                if let Some(holder) = event.uses().filter(|&it| !defined.contains(&(block, it))) {
                    used_before_defined[holder].push(block);
                }
                defined.extend(event.defines().map(|holder| (block, holder)));
            }
        }
        let mut live_in: SecondaryMap<Block, Vec<Holder>> = SecondaryMap::new();
        for holder in self.holders.keys() {
            let mut work = std::mem::take(&mut used_before_defined[holder]);
            while let Some(block) = work.pop() {
                if live_in[block].last() != Some(&holder) {
                    steps_left = steps_left.checked_sub(STEPS_PER_BLOCK)?;
                    live_in[block].push(holder);
                    let earlier = cfg.predecessors(block).iter();
                    work.extend(earlier.filter(|&&it| !defined.contains(&(it, holder))));
                }
            }
        }
        Some(live_in)
    }

    /// For each event, which of the references that it names are dead after it.
    fn deaths(
        &self,
        function: &Function,
        cfg: &Cfg,
        live_in: &SecondaryMap<Block, Vec<Holder>>,
    ) -> Vec<[Option<Holder>; 2]> {
        let mut deaths = vec![[None; 2]; self.events.len()];
        for &block in cfg.order.iter().filter(|&&block| !self.in_block[block].is_empty()) {
            let edges = function.blocks[block].terminator.edges();
            let mut live: FxHashSet<Holder> =
                edges.flat_map(|edge| live_in[edge.block].iter().copied()).collect();
            for &number in self.in_block[block].iter().rev() {
                let (defines, uses) =
                    (self.events[number].0.defines(), self.events[number].0.uses());
                deaths[number] = [defines, uses].map(|it| it.filter(|it| !live.contains(it)));
                defines.map(|holder| live.remove(&holder));
                live.extend(uses);
            }
        }
        deaths
    }

    fn entry_states(
        &self,
        function: &Function,
        cfg: &Cfg,
        live_in: &SecondaryMap<Block, Vec<Holder>>,
        deaths: &[[Option<Holder>; 2]],
    ) -> Option<SecondaryMap<Block, State>> {
        let mut states: SecondaryMap<Block, State> = SecondaryMap::new();
        let parameters = live_in[Function::ENTRY].iter().map(|&holder| (holder, Rc::default()));
        states[Function::ENTRY] = parameters.collect();
        let (mut unsettled, mut steps_left) = (true, MAX_STEPS);
        while std::mem::take(&mut unsettled) {
            for &block in &cfg.order {
                let mut state = states[block].clone();
                steps_left = steps_left.checked_sub(STEPS_PER_BLOCK * state.len())?;
                for &number in &self.in_block[block] {
                    self.apply(number, deaths, &mut state);
                    steps_left = steps_left.checked_sub(loan_count(&state))?;
                }
                for edge in function.blocks[block].terminator.edges() {
                    let goes_back = cfg.position(edge.block) <= cfg.position(block);
                    for holder in &live_in[edge.block] {
                        let loans = &state[holder];
                        let known = states[edge.block].entry(*holder).or_insert(loans.clone());
                        unsettled |= merge(known, loans) && goes_back;
                    }
                }
            }
        }
        Some(states)
    }

    fn apply(&self, number: usize, deaths: &[[Option<Holder>; 2]], state: &mut State) {
        if let Event::Define(holder, path) = &self.events[number].0 {
            let mut loans = Loans { paths: vec![path.clone()], uncertain: false };
            if let Root::Target(source) = path.root {
                let inherited = &state[&source];
                loans.paths.extend(inherited.paths.iter().map(|it| it.extended(&path.steps)));
                loans.uncertain = inherited.uncertain;
            }
            // No access is ever made through a dead reference.
            let useful = |path: &Path| match path.root {
                Root::Target(it) => state.contains_key(&it) && !deaths[number].contains(&Some(it)),
                _ => true,
            };
            loans.paths.retain(useful);
            loans.paths.sort_unstable();
            loans.paths.dedup();
            state.insert(*holder, Rc::new(loans));

            let stale = |path: &Path| path.root == Root::Target(*holder);
            for loans in state.values_mut().filter(|loans| loans.paths.iter().any(stale)) {
                Rc::make_mut(loans).paths.retain(|path| !stale(path));
            }
        }
        deaths[number].iter().flatten().for_each(|holder| _ = state.remove(holder));
    }

    fn check(&self, survey: &Survey, number: usize, state: &State, verdict: &mut Verdict) {
        let (event, span) = &self.events[number];
        if matches!(event, Event::Define(..) | Event::Use(_)) {
            return;
        }
        for (&holder, loans) in state {
            let facts = &self.holders[holder];
            let mut touch = |what: &str, writes: bool, path: &Path, data: bool| {
                if !writes && !facts.mutable {
                    return;
                }
                let mut overlaps = loans.paths.iter().map(|loan| loan.overlap(path));
                if !loans.uncertain && overlaps.clone().any(|it| it == Overlap::Certain) {
                    verdict.errors.push(errors::overlap(what, *span, facts.mutable, facts.span));
                } else if overlaps.any(|it| it != Overlap::Never) {
                    let obligation = Obligation { holder, data: data.then(|| path.clone()) };
                    verdict.obligations.entry(number).or_default().push(obligation);
                }
            };
            match event {
                Event::Access(Access::Read, path) => touch("this read", false, path, false),
                Event::Access(Access::Write, path) => touch("this write", true, path, false),
                Event::Access(Access::Borrow { mutable }, path) => {
                    touch("this borrow", *mutable, path, false);
                }
                Event::Call(callee) => {
                    let data = &survey.functions[callee].data;
                    let lent = loans.paths.chunk_by(|a, b| a.root == b.root);
                    let parts = lent.filter_map(|paths| match paths[0].root {
                        Root::Data(field) => survey.parts.get(&field),
                        _ => None,
                    });
                    for (path, part) in parts.flatten() {
                        if data.written_parts.contains(*part) {
                            touch("data that this call writes", true, path, true);
                        } else if data.read_parts.contains(*part) {
                            touch("data that this call reads", false, path, true);
                        }
                    }
                }
                Event::Yield if !facts.is_input => {
                    verdict.errors.push(errors::held_across_yield(*span, facts.span));
                }
                Event::Renew(root) if loans.paths.iter().any(|loan| loan.root == *root) => {
                    verdict.errors.push(errors::outlives(facts.span, *span));
                }
                Event::Leave(kept) => {
                    let scopes = loans.paths.iter().filter_map(|loan| self.scopes.get(&loan.root));
                    let ended = scopes.filter(|(depth, _)| depth >= kept);
                    verdict.errors.extend(ended.map(|&(_, it)| errors::outlives(facts.span, it)));
                }
                _ => {}
            }
        }
    }
}

fn loan_count(state: &State) -> usize {
    state.values().map(|loans| loans.paths.len().max(1)).sum()
}

/// Adds the loans that arrive by another edge, and says whether that changed anything.
fn merge(known: &mut Rc<Loans>, arriving: &Rc<Loans>) -> bool {
    if Rc::ptr_eq(known, arriving) || known == arriving {
        return false;
    }
    let mut paths = [&known.paths[..], &arriving.paths[..]].concat();
    paths.sort_unstable();
    paths.dedup();
    let merged = Loans { paths, uncertain: true };
    let changed = **known != merged;
    *known = Rc::new(merged);
    changed
}
