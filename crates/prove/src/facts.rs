//! What the prover hands back: side tables over an unchanged module.
//!
//! A fact about an instruction holds each time control reaches it, from any entry and any state
//! that the instance can be in. It may rest on the checks and branches before the instruction, so
//! it need not hold where the instruction is moved to.

use std::fmt;

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{Block, EntryId, FieldId, FuncId, Location, SiteId, Value};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    /// Empty for a function that no entry reaches.
    pub functions: SecondaryMap<FuncId, FunctionFacts>,
    /// What those facts take for granted of private data.
    pub invariants: SecondaryMap<FieldId, Option<plimsoll_ir::Invariant>>,
}

impl Facts {
    /// The bounds of loops, without which nothing compiles, and no other fact.
    pub fn loops_alone(&self) -> Self {
        let mut alone = Self::default();
        for (id, facts) in self.functions.iter() {
            alone.functions[id].loops.clone_from(&facts.loops);
        }
        alone
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct FunctionFacts {
    /// One for each instruction that has a site, but for those that guard against the host.
    pub obligations: Vec<Obligation>,
    /// One for each `Loop` terminator.
    pub loops: Vec<LoopFact>,
    /// The wrapping `Add`, `Sub`, `Mul`, `Div`, `Rem` and integer `Cast` instructions whose true
    /// result always fits their type.
    pub never_wraps: Vec<Value>,
    /// The least and greatest number of each integer value that does not fill its type.
    pub ranges: Vec<(Value, i128, i128)>,
    /// The cells of state that the function needs, which [`crate::MAX_STATE_CELLS`] limits.
    pub state_cells: u64,
    /// The function needs too many cells, and so has no facts that rest on ranges.
    pub skipped: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Obligation {
    pub instruction: Value,
    pub site: SiteId,
    pub verdict: Verdict,
    /// The tier that proved it, or the last that tried.
    pub tier: Tier,
    pub counts: Counts,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Proved,
    Fails(Witness),
    Inconclusive(Doubt),
}

impl Verdict {
    pub const fn name(&self) -> &'static str {
        match self {
            Self::Proved => "proved",
            Self::Fails(_) => "fails",
            Self::Inconclusive(_) => "inconclusive",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    #[default]
    Coarse,
    Normal,
    Deep,
}

impl Tier {
    pub const fn name(self) -> &'static str {
        ["coarse", "normal", "deep"][self as usize]
    }
}

/// The work spent on one obligation, over all tiers. The same on every machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Systems of inequalities that were solved.
    pub states: u32,
    /// Cases that were told apart.
    pub paths: u32,
    /// Times that the analysis passed over the instruction.
    pub rounds: u32,
    /// Linear facts that were consulted.
    pub predicates: u32,
    /// Calling contexts in which the instruction was judged.
    pub summaries: u32,
    /// The most cells that the deep tier held, apart from the function's own. 0 if it did not run.
    pub deep_cells: u64,
}

/// Calls that, made in order on a fresh instance, end in the obligation's fault.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Witness {
    pub calls: Vec<WitnessCall>,
    /// What the host writes to shared fields before the first call.
    pub shared: Vec<(FieldId, Vec<u8>)>,
    /// Whether natives give results on the way. Every scalar in them is then `native_result`, cut
    /// down to its type.
    pub calls_natives: bool,
    pub native_result: i128,
    /// The way that the last call takes to the fault.
    pub path: Path,
}

/// The latest turns that a run took, oldest first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Path {
    pub turns: Vec<Turn>,
    /// Earlier turns have been left out.
    pub is_cut: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub file: u32,
    pub line: u32,
    pub way: Way,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Way {
    /// A condition had this value.
    Condition(bool),
    /// A `match` met this number, which for an enum is its discriminant.
    Case(i128),
    /// A loop began this pass, counted from 1. The turns that follow are those of this pass.
    Pass(u64),
    /// A loop ended after so many passes.
    Passes(u64),
    /// The function of this name was called.
    Call(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct WitnessCall {
    pub entry: EntryId,
    /// The bytes of each parameter; for a slice, those of its elements.
    pub arguments: Vec<Vec<u8>>,
}

/// Why an obligation is neither proved nor known to fail.
#[derive(Clone, Debug, PartialEq)]
pub struct Doubt {
    /// What had to be shown, as a clause.
    pub goal: String,
    /// What is known of the values in the goal, each as a clause.
    pub known: Vec<String>,
    pub loss: Loss,
    /// What would help, as an imperative sentence.
    pub help: String,
    pub(crate) suspect: Option<Suspect>,
}

/// Arguments of a function under which nothing known rules out the failure.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Suspect {
    pub function: FuncId,
    pub arguments: Vec<Option<i128>>,
}

/// Where the precision that a proof needed was lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Loss {
    /// Nothing limits a value that the host chooses.
    HostValue,
    /// Only a range is kept of what memory holds.
    Memory,
    /// An operation has no linear description.
    NonLinear,
    /// An operation may wrap.
    Wrapping,
    /// No strong enough invariant of a loop was found.
    Loop,
    /// Paths were merged.
    Join,
    /// A call was seen only through ranges, or through its summaries.
    Call,
    /// A count in the budget ran out.
    Budget,
    /// The function was skipped.
    StateSpace,
}

impl Loss {
    pub const fn name(self) -> &'static str {
        match self {
            Self::HostValue => "host_value",
            Self::Memory => "memory",
            Self::NonLinear => "non_linear",
            Self::Wrapping => "wrapping",
            Self::Loop => "loop",
            Self::Join => "join",
            Self::Call => "call",
            Self::Budget => "budget",
            Self::StateSpace => "state_space",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct LoopFact {
    pub header: Block,
    pub location: Location,
    /// The most passes, which is never above a stated `max_passes`.
    pub passes: Result<u64, Unbounded>,
}

/// Why a loop has no bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unbounded {
    /// The best bound found is this, which is above [`crate::MAX_INFERRED_PASSES`].
    TooMany(u64),
    /// The function was skipped.
    StateSpace,
}

impl fmt::Display for Unbounded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TooMany(passes) => {
                let most = crate::MAX_INFERRED_PASSES;
                write!(f, "it may make {passes} passes, and without a `limit` the most is {most}")
            }
            Self::StateSpace => f.write_str(
                "its bound is inconclusive, as the function has too much state to analyse",
            ),
        }
    }
}
