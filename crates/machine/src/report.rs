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
    /// Empty unless a whole firmware was bounded.
    pub stacks: Vec<SystemStack>,
    /// What every figure rests on.
    pub assumptions: Vec<Assumption>,
}

/// The bounds of one entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub symbol: String,
    pub role: Role,
    /// From the stack pointer just before the call instruction to the lowest byte touched or reserved.
    pub stack_bytes: Figure,
    /// From the first instruction through the return.
    pub instructions: Figure,
    /// From the first instruction through the return.
    pub cycles: Figure,
    /// The outside functions that the entry can call, by name.
    pub outside_calls: Vec<OutsideCall>,
    /// The calls that reach the stack figure, outermost first. Their bytes, times their
    /// number, add up to it.
    pub deepest_path: Vec<Frame>,
    /// The loops that the entry can reach and that have a bound, in order of address.
    pub loops: Vec<LoopBound>,
    /// Where it was asked for, and the code could be followed.
    pub profile: Option<crate::Profile>,
}

/// What starts an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Function,
    Reset,
    Handler,
    Task,
}

/// One stack of a firmware, with all that can be on it at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SystemStack {
    /// `main`, `process`, a task's function, or `tasks` for those that are not known.
    pub name: String,
    pub bytes: Figure,
    pub room: Option<Room>,
    /// They add up to `bytes`.
    pub shares: Vec<Share>,
}

/// The size of a stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Room {
    pub bytes: u64,
    /// What tells it, in words.
    pub source: String,
}

/// What one entry adds to a stack: its own bytes and the hardware's, some number of times.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Share {
    pub name: String,
    pub bytes: Figure,
    pub frame_bytes: u64,
    pub times: u64,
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
        Figure::Unbounded(vec![Obstacle::without_place(reason)])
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

    pub fn obstacles(&self) -> &[Obstacle] {
        if let Figure::Unbounded(obstacles) = self { obstacles } else { &[] }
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
    /// More than one in a recursion.
    pub times: u64,
    /// The file and line of the call that it makes, or of its start if it is the last.
    pub line: Option<String>,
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

impl Place {
    /// As a facts file names it.
    pub fn name(&self) -> String {
        match self.offset {
            0 => self.function.clone(),
            offset => format!("{}+{offset:#x}", self.function),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.function == format!("{:#x}", self.address) {
            return write!(f, "address {}", self.function);
        }
        write!(
            f,
            "{}+{:#x} (address {:#x})",
            crate::demangle(&self.function),
            self.offset,
            self.address
        )
    }
}

/// What stands in the way of a bound, and where.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Obstacle {
    pub reason: Reason,
    /// Absent where the reason concerns no one instruction.
    pub place: Option<Place>,
    /// The functions that a fact about it may name: for a call, those that it may go to.
    pub candidates: Vec<String>,
    pub has_more_candidates: bool,
}

impl Obstacle {
    pub(crate) fn without_place(reason: Reason) -> Obstacle {
        Obstacle { reason, place: None, candidates: Vec::new(), has_more_candidates: false }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.reason.fmt(f)?;
        let Some(place) = &self.place else { return Ok(()) };
        write!(f, " at {place}")?;
        place
            .source
            .iter()
            .find(|it| it.line.is_some())
            .map_or(Ok(()), |line| write!(f, ", {line}"))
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
    #[error("a call of a function that may not restore the registers that it must")]
    BreaksConvention,
    #[error("a change of interrupt handlers to ones that are not known")]
    UnknownHandlers,
    #[error("a trap handler that lets itself be interrupted")]
    Reentrant,
    #[error("a switch between tasks that the facts do not name")]
    UnnamedTasks,
    #[error("a recursion, whose depth does not limit its time")]
    RecursiveTime,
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
    #[error(
        "an entry's own figures leave handlers out; a whole stack counts each vector once, and lets it pre-empt every other that the facts do not give its priority"
    )]
    Nesting,
    #[error(
        "`{0}` never returns, and once it has stopped the firmware no other interrupt that it handles comes"
    )]
    Halts(String),
    #[error(
        "no vector changes but by a store whose address the code shows, and no boot loader, remapping of memory or other security state supplies a vector table that the code neither installs nor copies"
    )]
    FixedVectors,
    #[error("no instruction in a trap handler faults")]
    NoFaultInHandler,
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
    #[error("{0}, as the facts state")]
    Stated(String),
    #[error("the jump or call at {0} indexes within its table")]
    WithinTable(Place),
    #[error(
        "the jump or call at {0}, whose index has no range check and so counts every table, reads a constant table of this file's functions that has a symbol or is at the address in the code"
    )]
    WithinAnyTable(Place),
    #[error("the call at {0}, which ends its function, does not return")]
    NoReturn(Place),
    #[error("the code at {0} starts an empty stack")]
    NewStack(Place),
    #[error(
        "a system call or a breakpoint takes no stack and no instructions from the code that makes it"
    )]
    SystemCalls,
    #[error(
        "an index stays within a constant table of this file's functions, and from a pointer that was handed on, within the one that it points into; a function's address in a frame is not overwritten through a pointer to a higher address, unless the store shows that it reaches back"
    )]
    FollowedPointers,
    #[error(
        "while `core::fmt::write` runs, its arguments do not change, and no function's address changes through a pointer that is not followed"
    )]
    Formatting,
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
    #[error("the file's code does not run on `{}`", .0.target())]
    WrongCore(crate::Core),
    #[error("the file defines no function `{0}`")]
    NoSuchEntry(String),
    #[error("the facts name `{0}`, which is nothing in the file")]
    FactNamesNothing(String),
    #[error("the facts name `{name}`, where the audited entries reach no {lack}")]
    FactUnused { name: String, lack: &'static str },
    #[error("the code contradicts the facts about `{name}`: {why}")]
    FactContradicted { name: String, why: String },
    #[error("the facts describe interrupts, tasks or stacks, and the file is not a linked program")]
    NotFirmware,
    #[error("could not start a thread: {0}")]
    NoThread(String),
}
