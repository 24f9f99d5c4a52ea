//! Asks whether the bounds of a program's bytecode say anything about its native code.
//!
//! All is derived but the times, which are observed on this machine, and what follows from them,
//! which is an estimate.

mod inputs;
mod statistics;
mod text;
mod timing;

use std::collections::BTreeMap;

use object::{Object, ObjectSymbol};
use plimsoll_ir::EntryId;
use serde::Serialize;

pub use self::statistics::{Ranking, Spread};
pub use self::timing::Times;
use crate::bounds::EntryBounds;
use crate::engine::{Bytecode, BytecodeError};
use crate::{Analysis, BuildError, Compiled, NativeBuild, NativeOptions, Options, Source, Target};

#[derive(Debug, thiserror::Error)]
pub enum MeasureError {
    #[error(transparent)]
    Refused(#[from] Analysis),
    #[error(transparent)]
    Build(#[from] BuildError),
    #[error(transparent)]
    Bytecode(#[from] BytecodeError),
}

#[derive(Debug, Serialize)]
pub struct ProgramFigures {
    pub file: String,
    /// The allocations before LLVM's passes, and the frames with every check and no pass at all.
    pub unoptimised: StackUse,
    pub shipped: StackUse,
    /// All but `init`, which the compiler writes.
    pub entries: Vec<EntryFigures>,
}

#[derive(Debug, Serialize)]
pub struct StackUse {
    /// The `alloca` instructions in the LLVM IR.
    pub allocas: usize,
    /// The frames of all functions together. Absent where one has no bound.
    pub frame_bytes: Option<u64>,
}

/// A native figure is absent where it has no bound. Both engines' figures leave natives out.
#[derive(Debug, Serialize)]
pub struct EntryFigures {
    pub symbol: String,
    pub vm_slot_bytes: u64,
    /// Of the whole program, and the same on both engines.
    pub arena_bytes: u32,
    pub stack_bytes: Option<u64>,
    pub stack_per_slot_byte: Option<f64>,
    pub vm_cost: u64,
    pub instructions: Option<u64>,
    /// Of the functions that it can reach.
    pub code_bytes: Option<u64>,
    pub times: Option<Times>,
    /// Then its times include those of stubs, and count in no estimate.
    pub calls_natives: bool,
    /// Why there are no times.
    pub untimed: Option<String>,
}

/// What a set of programs shows.
#[derive(Debug, Serialize)]
pub struct Measurement {
    format: u32,
    pub target: &'static str,
    pub programs: Vec<ProgramFigures>,
    pub stack_per_slot_byte: Option<Spread>,
    pub vm_slot_bytes_against_stack: Ranking,
    pub vm_cost_against_instructions: Ranking,
    pub vm_cost_against_code_bytes: Ranking,
    pub instructions_per_vm_cost: Option<Spread>,
    pub estimate: Estimate,
}

/// Observed on this machine, for these programs and the inputs that were made up for them.
#[derive(Debug, Serialize)]
pub struct Estimate {
    /// What a call that does nothing takes. Every time includes it.
    pub empty_call: Option<Times>,
    pub vm_to_native_factor: Option<Spread>,
    /// Of the entries that take at least ten times the empty call on both engines.
    pub vm_to_native_factor_of_long_calls: Option<Spread>,
    pub vm_ns_per_cost: Option<Spread>,
    pub native_ns_per_instruction: Option<Spread>,
}

fn ratio(part: f64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part / whole as f64)
}

fn build(compiled: &Compiled, target: Target) -> Result<NativeBuild<'_>, BuildError> {
    let options = NativeOptions { profile: true, ..NativeOptions::new(target) };
    compiled.build_native(&options)
}

fn frame_bytes(build: &NativeBuild) -> Option<u64> {
    let profiles = build.report.entries.iter().map(|it| it.machine.profile.as_ref());
    let frames = profiles.collect::<Option<Vec<_>>>()?.into_iter().flat_map(|it| &it.frames);
    Some(frames.collect::<BTreeMap<_, _>>().into_values().sum())
}

impl ProgramFigures {
    /// Measures a program that was compiled from `source` with [`Options::for_target`].
    pub fn of(source: Source, compiled: &Compiled, target: Target) -> Result<Self, MeasureError> {
        let file = source.name.clone();
        let plain = crate::compile(source, &Options { optimise: false, ..compiled.options })?;
        let plain_frames = frame_bytes(&build(&plain, target)?);
        let (native, bytecode) = (build(compiled, target)?, Bytecode::compile(&compiled.program)?);
        let object = object::File::parse(&*native.object).ok();
        let symbols = object.iter().flat_map(|file| file.symbols());
        let sizes: BTreeMap<_, _> =
            symbols.filter_map(|it| Some((it.name().ok()?, it.size()))).collect();

        let entry = |(id, bounds): (EntryId, &EntryBounds)| {
            let (vm, machine) = (bytecode.bounds(id), &bounds.machine);
            let functions = machine.profile.as_ref().map(|it| it.frames.keys());
            let (stack_bytes, instructions) =
                (machine.stack_bytes.own(), machine.instructions.own());
            let times = timing::observe(compiled, (&native, target), &bytecode, id);
            EntryFigures {
                symbol: machine.symbol.clone(),
                vm_slot_bytes: vm.slot_bytes(),
                arena_bytes: compiled.program.layout.arena_bytes,
                stack_bytes,
                stack_per_slot_byte: stack_bytes.and_then(|it| ratio(it as f64, vm.slot_bytes())),
                vm_cost: vm.cost,
                instructions,
                code_bytes: functions.and_then(|names| names.map(|it| sizes.get(&**it)).sum()),
                times: times.as_ref().ok().copied(),
                calls_natives: !machine.outside_calls.is_empty(),
                untimed: times.err().map(|reason| reason.to_string()),
            }
        };
        let entries = compiled.interface().entries.keys().zip(&native.report.entries);
        let entries = entries.filter(|it| it.0 != compiled.program.init).map(entry).collect();
        let unoptimised = StackUse { allocas: native.allocas[0], frame_bytes: plain_frames };
        let shipped = StackUse { allocas: native.allocas[1], frame_bytes: frame_bytes(&native) };
        Ok(Self { file, unoptimised, shipped, entries })
    }
}

impl Measurement {
    pub fn new(programs: Vec<ProgramFigures>, target: Target) -> Self {
        let entries = || programs.iter().flat_map(|it| &it.entries);
        let spread =
            |of: &dyn Fn(&EntryFigures) -> Option<f64>| Spread::of(entries().filter_map(of));
        let ranking =
            |of: fn(&EntryFigures) -> Option<(u64, u64)>| Ranking::of(entries().filter_map(of));
        let timed = |of: &dyn Fn(&EntryFigures) -> Option<f64>| {
            spread(&|it| of(it).filter(|_| !it.calls_natives))
        };
        let empty_call = timing::empty_call(target);
        let is_long = |it: &Times| {
            empty_call.is_some_and(|empty| {
                it.vm_ns >= 10.0 * empty.vm_ns && it.native_ns >= 10.0 * empty.native_ns
            })
        };
        Self {
            format: 1,
            target: target.name(),
            stack_per_slot_byte: spread(&|it| it.stack_per_slot_byte),
            vm_slot_bytes_against_stack: ranking(|it| Some((it.vm_slot_bytes, it.stack_bytes?))),
            vm_cost_against_instructions: ranking(|it| Some((it.vm_cost, it.instructions?))),
            vm_cost_against_code_bytes: ranking(|it| Some((it.vm_cost, it.code_bytes?))),
            instructions_per_vm_cost: spread(&|it| ratio(it.instructions? as f64, it.vm_cost)),
            estimate: Estimate {
                empty_call,
                vm_to_native_factor: timed(&|it| it.times.map(Times::factor)),
                vm_to_native_factor_of_long_calls: timed(&|it| {
                    it.times.filter(is_long).map(Times::factor)
                }),
                vm_ns_per_cost: timed(&EntryFigures::vm_ns_per_cost),
                native_ns_per_instruction: timed(&EntryFigures::native_ns_per_instruction),
            },
            programs,
        }
    }
}

impl EntryFigures {
    pub fn vm_ns_per_cost(&self) -> Option<f64> {
        ratio(self.times?.vm_ns, self.vm_cost)
    }

    pub fn native_ns_per_instruction(&self) -> Option<f64> {
        ratio(self.times?.native_ns, self.instructions?)
    }
}
