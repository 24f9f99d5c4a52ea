//! What to analyse, and what the caller knows that the bytes cannot tell.

use std::collections::{BTreeMap, BTreeSet};

/// One analysis of one ELF file. The instruction set comes from the file.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The symbols to bound. Empty means every global function.
    pub entries: Vec<String>,
    /// The core to count cycles for. Without one, cycles have no bound.
    pub core: Option<Core>,
    /// Extra cycles for each fetch, and for each load not proved to be from the stack or an instance.
    pub wait_states: u32,
    /// The entries whose first argument points to an instance, with its size in bytes.
    pub instances: BTreeMap<String, u64>,
    /// Costs of functions that the file calls and does not define, by symbol.
    pub outside: BTreeMap<String, OutsideCost>,
    /// Functions to treat as outside even where the file defines them.
    pub cut: BTreeSet<String>,
    /// Also give each entry its [`crate::Profile`].
    pub profile: bool,
}

impl Request {
    pub(crate) fn cost_of(&self, symbol: &str) -> OutsideCost {
        self.outside.get(symbol).copied().unwrap_or_default()
    }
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
    /// The core of a target, by the name that the command line gives it.
    pub fn of_target(name: &str) -> Option<Core> {
        Some(match name {
            "picorv32" => Core::PicoRv32,
            "ibex" => Core::Ibex,
            "hazard3" => Core::Hazard3,
            "cortex-m0plus" => Core::CortexM0Plus,
            "cortex-m4" | "cortex-m4f" => Core::CortexM4,
            _ => return None,
        })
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
