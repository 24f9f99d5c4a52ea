//! Runs machine code one instruction at a time and measures what it really uses.
//!
//! Only tests use this crate, and it panics where a tool fails. It knows nothing of the analyser.

mod board;
mod emulated;
pub mod firmware;
pub mod keleusma;
mod native;
mod rtl;
mod workshop;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

pub use board::Board;
pub use emulated::{GUESTS, Guest, Snapshot};
pub use native::{observe, runnable_levels, trace_main};
use object::{Object, ObjectSymbol};
pub use rtl::Simulator;
pub use workshop::Workshop;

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

/// Runs a simulator that must succeed, and shows each line of its standard error as it comes.
fn read_log(mut command: Command, mut visit: impl FnMut(&str)) {
    /// A program that runs for longer is taken never to end.
    const MOST_LINES: usize = 200_000_000;
    let spawned = command.stderr(Stdio::piped()).spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let mut log = BufReader::with_capacity(1 << 16, child.stderr.take().expect("it is piped"));
    let (mut line, mut lines) = (String::new(), 0..MOST_LINES);
    while lines.next().is_some() && log.read_line(&mut line).expect("the log is text") > 0 {
        visit(line.trim_end());
        line.clear();
    }
    if lines.is_empty() {
        child.kill().expect("it is our child");
    }
    let status = child.wait().expect("it is our child");
    assert!(status.success(), "{command:?}: {status}");
}

/// The addresses of some symbols of a linked file, each with its name.
fn symbols(executable: &Path, names: &[&str]) -> BTreeMap<u64, String> {
    let bytes = std::fs::read(executable).expect("the executable was built");
    let file = object::File::parse(&*bytes).expect("the executable is an ELF file");
    let thumb_bit = u64::from(file.architecture() == object::Architecture::Arm);
    let address =
        |name| file.symbol_by_name(name).unwrap_or_else(|| panic!("no symbol `{name}`")).address();
    names.iter().map(|&name| (address(name) & !thumb_bit, name.into())).collect()
}

/// One instruction of a trace.
struct Sample {
    pc: u64,
    /// Before it runs.
    stack: u64,
    cycles: u64,
}

/// The stack pointer before a call, and where the call returns to.
type Caller = (u64, u64);

/// Sums a trace up by calls.
struct Recorder {
    entries: BTreeMap<u64, String>,
    outside: BTreeMap<u64, String>,
    calls: Calls,
    /// The entry that is running, its caller and what it has used.
    running: Option<(u64, Caller, Observed)>,
    /// The caller of the outside function that is running.
    waiting_for: Option<Caller>,
}

impl Recorder {
    fn new(executable: &Path, entries: &[&str], outside: &[&str]) -> Self {
        let (entries, outside) = (symbols(executable, entries), symbols(executable, outside));
        Recorder { entries, outside, calls: Calls::new(), running: None, waiting_for: None }
    }

    /// `caller` is asked only at the first instruction of a function.
    fn see(&mut self, Sample { pc, stack, cycles }: Sample, caller: impl Fn() -> Caller) {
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
