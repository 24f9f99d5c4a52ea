//! Sums a trace of instructions up by the calls that they belong to.

use std::collections::BTreeMap;
use std::path::Path;

use object::{Object, ObjectSymbol};

/// Each call that was seen, by the name of the function.
pub type Calls = BTreeMap<String, Vec<Observed>>;

/// What one call of a function used. Time and stack inside outside functions are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Observed {
    /// From the stack pointer just before the call to its lowest value.
    pub stack_bytes: u64,
    pub instructions: u64,
    /// Zero but on a simulated core.
    pub cycles: u64,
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
            most.cycles = most.cycles.max(call.cycles);
            for (name, used) in &call.outside {
                let most = most.outside.entry(name.clone()).or_default();
                most.calls = most.calls.max(used.calls);
                most.stack_depth = most.stack_depth.max(used.stack_depth);
            }
        }
        most
    }
}

/// The addresses of some symbols of a linked file, each with its name.
pub fn symbols(executable: &Path, names: &[&str]) -> BTreeMap<u64, String> {
    let bytes = std::fs::read(executable).expect("the executable was built");
    let file = object::File::parse(&*bytes).expect("the executable is an ELF file");
    let thumb_bit = u64::from(file.architecture() == object::Architecture::Arm);
    let address =
        |name| file.symbol_by_name(name).unwrap_or_else(|| panic!("no symbol `{name}`")).address();
    names.iter().map(|&name| (address(name) & !thumb_bit, name.into())).collect()
}

/// One instruction of a trace.
pub struct Sample {
    pub pc: u64,
    /// Before it runs.
    pub stack: u64,
    pub cycles: u64,
}

/// The stack pointer before a call, and where the call returns to.
pub type Caller = (u64, u64);

pub struct Recorder {
    pub entries: BTreeMap<u64, String>,
    outside: BTreeMap<u64, String>,
    pub calls: Calls,
    /// The entry that is running, its caller and what it has used.
    pub running: Option<(u64, Caller, Observed)>,
    /// The caller of the outside function that is running.
    waiting_for: Option<Caller>,
}

impl Recorder {
    pub fn new(executable: &Path, entries: &[&str], outside: &[&str]) -> Self {
        let (entries, outside) = (symbols(executable, entries), symbols(executable, outside));
        Recorder { entries, outside, calls: Calls::new(), running: None, waiting_for: None }
    }

    /// `caller` is asked only at the first instruction of a function.
    pub fn see(&mut self, Sample { pc, stack, cycles }: Sample, caller: impl Fn() -> Caller) {
        self.waiting_for.take_if(|awaited| *awaited == (stack, pc));
        if let Some((entry, _, observed)) = self.running.take_if(|running| running.1 == (stack, pc))
        {
            self.calls.entry(self.entries[&entry].clone()).or_default().push(observed);
        }
        if self.running.is_none() && self.entries.contains_key(&pc) {
            self.running = Some((pc, caller(), Observed::default()));
        }
        let (Some((_, (base, _), observed)), None) = (&mut self.running, self.waiting_for) else {
            return;
        };
        if let Some(name) = self.outside.get(&pc) {
            let (stack, _) = *self.waiting_for.insert(caller());
            let used = observed.outside.entry(name.clone()).or_default();
            used.calls += 1;
            used.stack_depth = used.stack_depth.max(*base - stack);
        } else {
            observed.instructions += 1;
            observed.cycles += cycles;
            observed.stack_bytes = observed.stack_bytes.max(base.saturating_sub(stack));
        }
    }
}
