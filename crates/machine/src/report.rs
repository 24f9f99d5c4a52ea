//! The result of an analysis.
//!
//! A figure is a true upper bound or no number at all. The only partial sum is [`Figure::Open`],
//! which names what it leaves out.

use std::fmt;

/// The bounds of the requested entries of one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// The size of the file's executable sections.
    pub code_bytes: u64,
    /// In the order requested.
    pub entries: Vec<Entry>,
    /// What every figure rests on.
    pub assumptions: Vec<Assumption>,
}

/// The bounds of one entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub symbol: String,
    /// From the stack pointer just before the call instruction to the lowest byte touched or reserved.
    pub stack_bytes: Figure,
    /// From the first instruction through the return.
    pub instructions: Figure,
    /// From the first instruction through the return.
    pub cycles: Figure,
    /// The outside functions that the entry can call, by name.
    pub outside_calls: Vec<OutsideCall>,
    /// The calls that reach the stack figure, outermost first. Their bytes add up to it.
    pub deepest_path: Vec<Frame>,
    /// The loops that the entry can reach and that have a bound, in order of address.
    pub loops: Vec<LoopBound>,
    /// Where it was asked for, and the code could be followed.
    pub profile: Option<crate::Profile>,
}

impl Entry {
    /// An entry whose code could not be followed at all.
    pub(crate) fn unbounded(symbol: &str, obstacle: Obstacle) -> Entry {
        let figure = Figure::Unbounded(vec![obstacle]);
        Entry {
            symbol: symbol.into(),
            stack_bytes: figure.clone(),
            instructions: figure.clone(),
            cycles: figure,
            outside_calls: Vec::new(),
            deepest_path: Vec::new(),
            loops: Vec::new(),
            profile: None,
        }
    }
}

/// The bound on one loop of the machine code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopBound {
    /// Its first instruction.
    pub place: Place,
    /// The most times that this instruction runs each time the loop is entered.
    pub passes: u64,
}

/// An upper bound, or why there is none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Figure {
    /// No run exceeds this.
    Bound(u64),
    /// Bounded but for outside functions whose cost was not given.
    Open {
        /// The bound on everything but those functions.
        own: u64,
        /// Their names.
        through: Vec<String>,
    },
    /// No number. There is at least one obstacle.
    Unbounded(Vec<Obstacle>),
}

impl Figure {
    pub(crate) fn new(total: u128, through: Vec<String>) -> Figure {
        match u64::try_from(total) {
            Ok(bound) if through.is_empty() => Figure::Bound(bound),
            Ok(own) => Figure::Open { own, through },
            Err(_) => Figure::without_place(Reason::Overflow),
        }
    }

    pub(crate) fn without_place(reason: Reason) -> Figure {
        Figure::Unbounded(vec![Obstacle { reason, place: None }])
    }

    /// The bound, if it is complete.
    pub fn bound(&self) -> Option<u64> {
        match self {
            Figure::Bound(bound) => Some(*bound),
            _ => None,
        }
    }

    /// The bound on all but outside functions of unknown cost.
    pub fn own(&self) -> Option<u64> {
        match self {
            Figure::Bound(own) | Figure::Open { own, .. } => Some(*own),
            Figure::Unbounded(_) => None,
        }
    }

    /// Why there is no complete bound, one sentence a cause. Empty for a complete bound.
    pub fn reasons(&self) -> Vec<String> {
        match self {
            Figure::Bound(_) => Vec::new(),
            Figure::Open { through, .. } => through
                .iter()
                .map(|name| format!("calls `{name}`, whose cost is not known"))
                .collect(),
            Figure::Unbounded(obstacles) => obstacles.iter().map(Obstacle::to_string).collect(),
        }
    }
}

/// An entry's use of a function that the file does not define.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OutsideCall {
    pub symbol: String,
    /// The most stack in use just before a call to it. Add its own stack figure for the total.
    pub stack_depth: u64,
    /// The most calls in one run of the entry, where its loops have bounds.
    pub most_calls: Option<u64>,
}

/// One function's share of the deepest path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub function: String,
    /// With the return address, where the call pushes one.
    pub bytes: u64,
}

/// A place in the code, as `function+0x1c`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// The nearest function symbol at or before the place.
    pub function: String,
    /// Bytes past that symbol.
    pub offset: u64,
    /// As a disassembler shows it: the offset in its section for an object, else the address.
    pub address: u64,
    /// Its line, then that of each call that was inlined. Empty where the file does not say.
    pub source: Vec<crate::SourceFrame>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}+{:#x} (address {:#x})", self.function, self.offset, self.address)
    }
}

/// What stands in the way of a bound, and where.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Obstacle {
    pub reason: Reason,
    /// Absent where the reason concerns no one instruction.
    pub place: Option<Place>,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(f, "{} at {place}", self.reason),
            None => self.reason.fmt(f),
        }
    }
}

/// Why a figure has no bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Reason {
    #[error("an instruction whose effects are not known")]
    UnknownInstruction,
    #[error("control reaches bytes that are not code")]
    NotCode,
    #[error("a jump whose targets are not known")]
    UnresolvedJump,
    #[error("a call whose targets are not known")]
    UnresolvedCall,
    #[error("recursion")]
    Recursion,
    #[error("the stack pointer moves by an amount that is not constant")]
    DynamicStack,
    #[error("a return that does not restore the stack pointer or the return address")]
    UnbalancedReturn,
    /// The place is the loop's first instruction.
    #[error("a loop whose passes could not be counted")]
    UnboundedLoop,
    #[error("the bound passes 2^64")]
    Overflow,
    #[error("the analysis ran out of steps")]
    TooComplex,
    #[error("there is no timing model for this processor")]
    NoTimingModel,
    #[error("an instruction that the core's timing model does not cover")]
    Untimed,
}

/// Something that the figures rest on and the bytes do not show.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Assumption {
    #[error(
        "the code is memory-safe: no store through a pointer changes a saved register, a spill slot or read-only data"
    )]
    MemorySafe,
    #[error("interrupt and signal handlers are not counted")]
    NoInterrupts,
    #[error("callers and outside functions keep to the platform's calling convention")]
    CallingConvention,
    #[error("the core is {0}")]
    Core(&'static str),
    #[error(
        "{0} wait states on fetches and on loads from outside the stack and the instance, none on other accesses, and no bus contention"
    )]
    WaitStates(u32),
    #[error("`{0}` costs no more than stated")]
    OutsideCost(String),
    #[error("the jump or call at {0} indexes within its table")]
    WithinTable(Place),
    #[error("the call at {0}, which ends its function, does not return")]
    NoReturn(Place),
}

/// Why a file could not be analysed at all.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("not an ELF file")]
    NotElf,
    #[error("the ELF file is damaged or cut short: {0}")]
    Malformed(String),
    #[error("the file is for {0}, which the analyser cannot read")]
    UnsupportedProcessor(String),
    #[error("the file's code does not run on {0:?}")]
    WrongCore(crate::Core),
    #[error("the file defines no function `{0}`")]
    NoSuchEntry(String),
    #[error("could not start a thread: {0}")]
    NoThread(String),
}
