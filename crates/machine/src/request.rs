//! What to analyse, and what the caller knows that the bytes cannot tell.

use std::collections::BTreeMap;

/// One analysis of one ELF file. The instruction set comes from the file.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The symbols to bound. Empty means every global function.
    pub entries: Vec<String>,
    /// The core to count cycles for. Without one, cycles have no bound.
    pub core: Option<Core>,
    /// Costs of functions that the file calls and does not define, by symbol.
    pub outside: BTreeMap<String, OutsideCost>,
}

impl Request {
    pub(crate) fn cost_of(&self, symbol: &str) -> OutsideCost {
        self.outside.get(symbol).copied().unwrap_or_default()
    }
}

/// A processor core with a timing model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Core {
    /// PicoRV32 running RV32IM, with a barrel shifter and one-cycle memory.
    PicoRv32,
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
