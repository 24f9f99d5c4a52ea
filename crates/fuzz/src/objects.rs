//! Holds a program's native code against the reference, and against its own bounds.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::OnceLock;

use fastrand::Rng;
use plimsoll::engine::native;
use plimsoll::ir::{BlockData, Terminator};
use plimsoll::{Compiled, Instance, timing_model};
use plimsoll_codegen::{Architecture, Object, ObjectOptions, Symbols, Target};
use plimsoll_machine::{Entry, Report, Request};
use plimsoll_trace::{Board, Guest, Observed, Simulator};

use crate::Emulator;
use crate::compare::{Comparison, Failure, failure};
use crate::transcript::drive;

const INSTRUCTION_SETS: [Architecture; 4] =
    [Architecture::X86_64, Architecture::Aarch64, Architecture::Thumb, Architecture::Riscv32];

/// What is counted of an object.
pub struct Built {
    pub target: Target,
    pub loops: usize,
    /// Those that had to be built again in a plainer shape.
    pub plain_loops: usize,
}

fn can_run(target: Target) -> bool {
    target.architecture() != Architecture::X86_64 || native::runs_here(target)
}

fn choose(random: &mut Rng, architecture: Architecture) -> Target {
    let fits = |it: &Target| it.architecture() == architecture && can_run(*it);
    let targets: Vec<_> = Target::ALL.iter().copied().filter(fits).collect();
    random.choice(targets).expect("each instruction set has a target")
}

/// A core's own RTL where there is one.
fn board(target: Target, wait_states: u32) -> Board {
    static CORES: [(Target, OnceLock<Simulator>); 2] =
        [(Target::PICORV32, OnceLock::new()), (Target::IBEX, OnceLock::new())];
    let cache = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/tmp");
    match CORES.iter().find(|(core, _)| *core == target) {
        Some((_, built)) => {
            let simulator = built.get_or_init(|| Simulator::build(target.name(), &cache));
            Board::Simulated(simulator.clone(), wait_states)
        }
        None if target.architecture() == Architecture::X86_64 => Board::Host,
        None => Board::Emulated(Guest::named(target.name())),
    }
}

/// What a run used beyond an entry's bounds, if anything.
fn excess(entry: &Entry, seen: &Observed) -> Option<&'static str> {
    let is_within_native = |(name, used): (&String, &plimsoll_trace::OutsideUse)| {
        entry.outside_calls.iter().any(|call| {
            call.symbol == *name
                && used.stack_depth <= call.stack_depth
                && Some(used.calls) <= call.most_calls
        })
    };
    let figures = [
        ("stack", Some(seen.stack_bytes) <= entry.stack_bytes.own()),
        ("instruction", Some(seen.instructions) <= entry.instructions.own()),
        ("cycle", seen.cycles == 0 || Some(seen.cycles) <= entry.cycles.own()),
        ("native", seen.outside.iter().all(is_within_native)),
    ];
    figures.into_iter().find(|(_, holds)| !holds).map(|(name, _)| name)
}

/// Fails where a figure has no bound.
fn build(
    compiled: &Compiled,
    target: Target,
    wait_states: u32,
) -> Result<(Symbols, Object, Report), Failure> {
    let symbols =
        Symbols::new("generated", compiled.interface()).map_err(failure("symbols clash"))?;
    let optimise = compiled.options.optimise;
    let options = ObjectOptions { optimise, ..ObjectOptions::new(target) };
    let bytes = compiled.program.layout.instance_bytes().into();
    let entries = compiled.interface().entries.keys();
    let instances = entries.map(|entry| (symbols.entry(entry).into(), bytes)).collect();
    let request =
        Request { core: timing_model(target), wait_states, instances, ..Request::default() };
    let (object, report) = native::build(&compiled.program, &symbols, &options, &request)
        .map_err(failure(format!("{target} does not build")))?;
    for entry in &report.entries {
        let figures = [
            ("stack", &entry.stack_bytes, true),
            ("instruction", &entry.instructions, optimise),
            ("cycle", &entry.cycles, optimise && request.core.is_some()),
        ];
        for (name, figure, is_due) in figures {
            if is_due && figure.own().is_none() {
                let reasons = figure.reasons().join("\n");
                return Err(failure(format!("{target} has no {name} bound"))(reasons));
            }
        }
    }
    Ok((symbols, object, report))
}

fn count(compiled: &Compiled, object: &Object) -> Built {
    let location = |block: &BlockData| match block.terminator {
        Terminator::Loop { location, .. } => Some(location),
        _ => None,
    };
    let blocks = compiled.program.module.functions.values().flat_map(|it| it.blocks.values());
    let loops = blocks.filter_map(location).collect::<BTreeSet<_>>().len();
    // A plain function is taken to hold every loop of the program.
    let plain = &object.plain;
    let plain_loops = if plain.functions.is_empty() { plain.loops.len() } else { loops };
    Built { target: object.target, loops, plain_loops }
}

/// Lets `caller` call an object that runs one instruction at a time, and holds each call against
/// the bounds. `seed` chooses the target, with the instruction sets in turn, and the wait states.
pub fn run_traced<T>(
    compiled: &Compiled,
    seed: u64,
    caller: impl FnOnce(Instance) -> T,
) -> Result<(T, Built), Failure> {
    let mut random = Rng::with_seed(seed);
    let target = choose(&mut random, INSTRUCTION_SETS[seed as usize % INSTRUCTION_SETS.len()]);
    let wait_states = [0, 0, 1, 4][random.usize(..4)];
    let (symbols, object, report) = build(compiled, target, wait_states)?;
    let board = board(target, wait_states);
    let (emulator, calls) = Emulator::watched(&compiled.program, &symbols, &board, &object.elf);
    let answer = caller(Instance::new(compiled.interface(), emulator));

    let calls = calls.recv().map_err(failure(format!("{target} is not traced")))?;
    assert!(calls.len() > 1, "the calls after the first are traced");
    for entry in &report.entries {
        let seen = Observed::most(calls.get(&entry.symbol).map_or(&[], Vec::as_slice));
        if let Some(figure) = excess(entry, &seen) {
            let detail = format!("{wait_states} wait states: {seen:?}\n{entry:#?}");
            return Err(failure(format!("{target} passes its {figure} bound"))(detail));
        }
    }
    Ok((answer, count(compiled, &object)))
}

impl Comparison<'_> {
    /// Runs an object for this processor in this process.
    pub fn native(&self) -> Result<Built, Failure> {
        let target = choose(&mut Rng::with_seed(self.seed), Architecture::X86_64);
        let (symbols, object, _) = build(self.compiled, target, 0)?;
        #[allow(unsafe_code)]
        // SAFETY: it is this program's object.
        let engine =
            unsafe { native::NativeEngine::load(&self.compiled.program, &symbols, &object) };
        let engine = engine.map_err(self.failure("object does not load"))?;
        let instance = Instance::new(self.compiled.interface(), engine);
        self.agrees(target.name(), &drive(instance, self.seed, |_, _| {}))?;
        Ok(count(self.compiled, &object))
    }

    pub fn traced(&self) -> Result<Built, Failure> {
        let (found, built) =
            run_traced(self.compiled, self.seed, |it| drive(it, self.seed, |_, _| {}))?;
        self.agrees(built.target.name(), &found).map(|()| built)
    }
}
