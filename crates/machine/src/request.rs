//! What to analyse, and what the caller knows that the bytes cannot tell.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU64;

use serde::Deserialize;

/// One analysis of one ELF file. The instruction set comes from the file.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The functions to bound. With none, and no firmware found, every global function.
    pub entries: Vec<String>,
    pub scope: Scope,
    /// The core to count cycles for. Without one, cycles have no bound.
    pub core: Option<Core>,
    /// Extra cycles for each fetch, and for each load not proved to be from the stack or an instance.
    pub wait_states: u32,
    /// The entries whose first argument points to an instance, with its size in bytes.
    pub instances: BTreeMap<String, u64>,
    /// Costs of functions, by symbol. They stand in for any that the file defines.
    pub outside: BTreeMap<String, OutsideCost>,
    /// Functions to treat as outside even where the file defines them.
    pub cut: BTreeSet<String>,
    pub facts: Facts,
    /// Limit the work on time bounds to about that on the stack, and list no loops. Once much has
    /// been done, time bounds are then looser, and at last missing.
    pub hasty: bool,
    /// Also give each entry its [`crate::Profile`].
    pub profile: bool,
}

impl Request {
    pub(crate) fn cost_of(&self, symbol: &str) -> OutsideCost {
        self.outside.get(symbol).copied().unwrap_or_default()
    }
}

/// What to bound besides the named entries.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// Nothing, unless the facts describe a firmware.
    #[default]
    Entries,
    /// If the file is a firmware: its reset code, `main`, handlers and tasks, and each whole stack.
    Firmware,
    /// That, and every function with a symbol.
    Everything,
}

/// What the bytes cannot tell. A place is a function, `function+0x1c` or an address.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    /// Where the unresolved calls at a place can go.
    pub calls: BTreeMap<String, Vec<String>>,
    /// How many calls of a function can be under way at once.
    pub recursion: BTreeMap<String, NonZeroU64>,
    /// How often the first instruction of the loops at a place runs, each time they are entered.
    pub loops: BTreeMap<String, NonZeroU64>,
    /// Of the functions whose costs are stated.
    pub never_return: BTreeSet<String>,
    pub interrupts: BTreeMap<String, Interrupt>,
    pub tasks: BTreeMap<String, Task>,
    pub stacks: StackSizes,
}

impl Facts {
    pub(crate) fn describe_firmware(&self) -> bool {
        !self.interrupts.is_empty()
            || !self.tasks.is_empty()
            || self.stacks != StackSizes::default()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Interrupt {
    /// Handlers with the same one do not pre-empt each other.
    pub priority: Option<i64>,
    /// How many of its runs can be under way at once. Zero if it is never enabled.
    pub most_active: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    /// The size of its stack.
    pub stack_bytes: Option<u64>,
    /// What a context switch saves on that stack, besides what the hardware and the handlers do.
    pub context_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StackSizes {
    pub main_bytes: Option<u64>,
    pub process_bytes: Option<u64>,
}

/// A processor core with a timing model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Core {
    PicoRv32,
    Ibex,
    Hazard3,
    CortexM0Plus,
    /// With or without its floating-point unit.
    CortexM4,
}

impl Core {
    const ALL: [Core; 5] =
        [Core::PicoRv32, Core::Ibex, Core::Hazard3, Core::CortexM0Plus, Core::CortexM4];

    /// The name that the command line gives it.
    pub fn target(self) -> &'static str {
        match self {
            Core::PicoRv32 => "picorv32",
            Core::Ibex => "ibex",
            Core::Hazard3 => "hazard3",
            Core::CortexM0Plus => "cortex-m0plus",
            Core::CortexM4 => "cortex-m4",
        }
    }

    /// The core of a target, by that name.
    pub fn of_target(name: &str) -> Option<Core> {
        let name = if name == "cortex-m4f" { Core::CortexM4.target() } else { name };
        Core::ALL.into_iter().find(|core| core.target() == name)
    }
}

/// The stated cost of one call to an outside function. A missing part leaves that figure open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutsideCost {
    /// From the stack pointer just before the call instruction, as for an entry.
    pub stack_bytes: Option<u64>,
    /// From its first instruction through its return.
    pub instructions: Option<u64>,
    /// From its first instruction through its return.
    pub cycles: Option<u64>,
}
