//! What a walk over the whole module finds, joined over every context of each instruction.

use cranelift_entity::{EntitySet, SecondaryMap};
use plimsoll_ir::{Block, FuncId, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::domain::Range;
use crate::relations::Clues;
use crate::{Counts, Loss, Suspect};

pub type Findings = SecondaryMap<FuncId, FunctionFindings>;

/// An instruction that the walk does not reach never runs: it has no range, and is not open.
#[derive(Clone, Default)]
pub struct FunctionFindings {
    pub ranges: SecondaryMap<Value, Option<(i128, i128)>>,
    pub may_wrap: EntitySet<Value>,
    pub open: FxHashMap<Value, Unproved>,
    pub counts: FxHashMap<Value, Counts>,
    pub passes: FxHashMap<Block, u64>,
    pub result: Option<Range>,
}

/// The first context in which an obligation could not be proved.
#[derive(Clone)]
pub struct Unproved {
    /// The ranges of the numbers that its goal is about.
    pub subjects: SmallVec<[Range; 4]>,
    /// From this context and a few more.
    pub clues: Vec<Clues>,
    pub loss: Loss,
    pub suspect: Option<Suspect>,
}

impl FunctionFindings {
    /// Takes in what a later walk found. Both are true, so the better of each fact stands.
    pub fn refine(&mut self, later: &Self) {
        for (value, range) in self.ranges.iter_mut() {
            if let (Some((lo, hi)), Some(new)) = (range, later.ranges[value])
                && new.0.max(*lo) <= new.1.min(*hi)
            {
                (*lo, *hi) = (new.0.max(*lo), new.1.min(*hi));
            }
            if !later.may_wrap.contains(value) {
                self.may_wrap.remove(value);
            }
        }
        for (header, passes) in &mut self.passes {
            *passes = later.passes.get(header).map_or(0, |&new| new.min(*passes));
        }
        self.result = self.result.map(|old| later.result.map_or(old, |new| old.narrowed(new)));
    }
}

impl Counts {
    pub(crate) fn add(&mut self, more: Self) {
        self.states += more.states;
        self.paths += more.paths;
        self.rounds += more.rounds;
        self.predicates += more.predicates;
        self.summaries += more.summaries;
        self.deep_cells = self.deep_cells.max(more.deep_cells);
    }
}
