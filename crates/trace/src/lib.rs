//! Runs machine code one instruction at a time and measures what it really uses.
//!
//! Only tests use this crate, and it panics where a tool fails. It knows nothing of the analyser.

mod native;

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

pub use native::{Tracee, observe, runnable_levels};
use object::{Object, ObjectSymbol};

/// What one call of a function used. Time and stack inside outside functions are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Observed {
    /// From the stack pointer just before the call to its lowest value.
    pub stack_bytes: u64,
    pub instructions: u64,
    pub outside: BTreeMap<String, OutsideUse>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutsideUse {
    pub calls: u64,
    /// The most stack in use just before one of them.
    pub stack_depth: u64,
}

impl Observed {
    /// The most of each thing that any of several calls used.
    pub fn most(calls: &[Observed]) -> Observed {
        let mut most = Observed::default();
        for call in calls {
            most.stack_bytes = most.stack_bytes.max(call.stack_bytes);
            most.instructions = most.instructions.max(call.instructions);
            for (name, used) in &call.outside {
                let most = most.outside.entry(name.clone()).or_default();
                most.calls = most.calls.max(used.calls);
                most.stack_depth = most.stack_depth.max(used.stack_depth);
            }
        }
        most
    }
}

/// Runs a tool that must succeed, and gives its output.
pub fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(
        output.status.success(),
        "{command:?}: {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    output.stdout
}

/// The addresses of some symbols of a linked file, each with its name.
fn symbols<'a>(executable: &Path, names: &[&'a str]) -> BTreeMap<u64, &'a str> {
    let bytes = std::fs::read(executable).expect("the executable was built");
    let file = object::File::parse(&*bytes).expect("the executable is an ELF file");
    let address =
        |name| file.symbol_by_name(name).unwrap_or_else(|| panic!("no symbol `{name}`")).address();
    names.iter().map(|&name| (address(name), name)).collect()
}

/// Follows a trace of one call, from its first instruction.
struct Meter<'a> {
    outside: &'a BTreeMap<u64, &'a str>,
    /// The stack pointer before the call, and where it returns to.
    caller: (u64, u64),
    /// The same for the outside function that is running.
    waiting_for: Option<(u64, u64)>,
    observed: Observed,
}

impl<'a> Meter<'a> {
    fn new(caller: (u64, u64), outside: &'a BTreeMap<u64, &'a str>) -> Self {
        Meter { outside, caller, waiting_for: None, observed: Observed::default() }
    }

    /// Takes the state before an instruction, and gives whether the call is still running.
    ///
    /// `caller` is asked only at the first instruction of a function.
    fn see(&mut self, stack: u64, pc: u64, caller: impl FnOnce() -> (u64, u64)) -> bool {
        self.waiting_for.take_if(|awaited| *awaited == (stack, pc));
        if (stack, pc) == self.caller {
            return false;
        }
        if self.waiting_for.is_some() {
            return true;
        }
        if let Some(&name) = self.outside.get(&pc) {
            let (stack, _) = *self.waiting_for.insert(caller());
            let used = self.observed.outside.entry(name.into()).or_default();
            used.calls += 1;
            used.stack_depth = used.stack_depth.max(self.caller.0 - stack);
        } else {
            self.observed.instructions += 1;
            self.observed.stack_bytes =
                self.observed.stack_bytes.max(self.caller.0.saturating_sub(stack));
        }
        true
    }
}
