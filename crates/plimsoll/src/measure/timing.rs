//! Times an entry on both engines.
//!
//! Calls run in short batches, each from the same state and with the same arguments on either
//! engine. The median batch counts, so a busy machine changes little.

#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use plimsoll_ir::{EntryId, FieldId, Interface, Memory, Native, NativeId, Natives, Status};
use serde::Serialize;

use super::Spread;
use super::inputs::{Inputs, RANGES};
use crate::engine::Bytecode;
use crate::value::parts;
use crate::{
    CallError, Compiled, Engine, EngineError, Instance, NativeBuild, Options, Source, Target, Value,
};

/// Long beside a reading of the clock, and short beside a time slice.
const SHORTEST_BATCH: Duration = Duration::from_micros(4);
const MOST_CALLS: usize = 1024;
const MOST_BATCHES: usize = 301;
/// For each entry and engine, unless one batch takes longer.
const TIME_ALLOWED: Duration = Duration::from_millis(30);
/// An entry with a higher VM cost could run for minutes.
const HIGHEST_COST: u64 = 2_000_000_000;
/// Inputs are made as values, which are many times larger than this.
const MOST_INPUT_BYTES: u64 = 4 << 20;

/// For one call or step.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Times {
    pub vm_ns: f64,
    pub native_ns: f64,
}

impl Times {
    pub fn factor(self) -> f64 {
        self.vm_ns / self.native_ns
    }
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Untimed {
    #[error("its VM cost is above {HIGHEST_COST}")]
    TooLong,
    #[error("its inputs and result pass {MOST_INPUT_BYTES} bytes")]
    TooLarge,
    #[error("every input that was tried ends in a {0}")]
    Faults(CallError),
    #[error(transparent)]
    Call(CallError),
    #[error(transparent)]
    Engine(#[from] EngineError),
}

/// Natives that succeed at once, with a result of zeros.
struct Stubs<'a>(&'a Interface);

impl Natives for Stubs<'_> {
    fn call(&mut self, native: u32, arguments: &[u64], memory: &mut dyn Memory) -> i32 {
        let result = self.0.natives[NativeId::from_u32(native)].signature.result;
        if let Some((ty, &at)) = result.zip(arguments.last())
            && let Some(bytes) = memory.bytes_mut(at, self.0.types[ty].bytes as usize)
        {
            bytes.fill(0);
        }
        0
    }
}

/// What a stopwatch has found.
#[derive(Default)]
struct Readings {
    /// In a batch. The first engine settles it for both.
    calls: Option<usize>,
    nanoseconds: Vec<f64>,
}

/// An engine that repeats each call that it is given, once the values have been converted.
struct Stopwatch<'a, 'i> {
    inner: &'a mut Instance<'i>,
    readings: &'a RefCell<Readings>,
}

impl Engine for Stopwatch<'_, '_> {
    fn address(&self, host: &[u8]) -> u64 {
        self.inner.raw().address(host)
    }

    fn call(
        &mut self,
        entry: EntryId,
        arguments: &[u64],
        host: &mut [u8],
        _: &mut dyn Natives,
    ) -> Result<Status, EngineError> {
        let natives = &mut Stubs(self.inner.interface());
        // SAFETY: an `Instance` made the arguments, a stub's text is empty, and fields get their own bytes back.
        let (fields, engine) =
            (self.inner.interface().fields.keys(), unsafe { self.inner.engine() });
        let state: Vec<_> = fields.map(|field| (field, engine.field(field).to_vec())).collect();
        let (given, repeated) = (host.to_vec(), arguments.repeat(MOST_CALLS));
        // A batch ends early at a fault, or where a stream finishes.
        let mut batch = |calls: usize| {
            state.iter().for_each(|(field, bytes)| engine.field(*field).copy_from_slice(bytes));
            host.copy_from_slice(&given);
            let (arguments, start) = (&repeated[..calls * arguments.len()], Instant::now());
            let (made, status) = engine.call_each(entry, (calls, arguments), host, natives)?;
            Ok::<_, EngineError>((start.elapsed(), made, status))
        };
        let readings = &mut *self.readings.borrow_mut();
        let (mut calls, begun) = (readings.calls.unwrap_or(1), Instant::now());
        // The first run warms the caches, and the quicker of two is proof against an interruption.
        while readings.calls.is_none() {
            let (first, made, status) = batch(calls)?;
            if status.site().is_some() {
                return Ok(status);
            }
            let is_enough = first > TIME_ALLOWED || first.min(batch(calls)?.0) >= SHORTEST_BATCH;
            if is_enough || made < calls || calls == MOST_CALLS {
                readings.calls = Some(calls);
            } else {
                calls *= 2;
            }
        }
        readings.nanoseconds.clear();
        loop {
            let (time, made, status) = batch(calls)?;
            readings.nanoseconds.push(time.as_nanos().max(1) as f64 / made as f64);
            if readings.nanoseconds.len() == MOST_BATCHES || begun.elapsed() > TIME_ALLOWED {
                return Ok(status);
            }
        }
    }

    fn field(&mut self, field: FieldId) -> &mut [u8] {
        // SAFETY: the caller is an `Instance`, which writes only shared fields.
        unsafe { self.inner.engine() }.field(field)
    }

    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]> {
        self.inner.raw().bytes(pointer, length)
    }
}

/// The median time of a call, with arguments and shared data from `range`.
fn time(
    mut inner: Instance,
    entry: EntryId,
    range: RangeInclusive<i8>,
    readings: &RefCell<Readings>,
) -> Result<f64, CallError> {
    let interface = inner.interface();
    let mut inputs = Inputs::new(interface, range);
    for (id, field) in interface.fields.iter().filter(|it| interface.host_writes(it.1)) {
        field.ty.into_iter().for_each(|ty| _ = inner.set_field(id, &inputs.value(ty)));
    }
    let parameters = interface.entries[entry].signature.parameters.iter();
    let mut values: Vec<Value> = parameters.map(|it| inputs.argument(it)).collect();
    let mut instance = Instance::new(interface, Stopwatch { inner: &mut inner, readings });
    instance.call(entry, &mut values, &mut |_: &Native, _: &mut [Value]| Err(1))?;
    Ok(Spread::of(readings.borrow().nanoseconds.clone()).map_or(f64::NAN, |it| it.median))
}

#[cfg(feature = "llvm")]
fn load<'a>(
    compiled: &'a Compiled,
    (build, target): (&NativeBuild, Target),
) -> Result<Instance<'a>, EngineError> {
    let (elf, plain, allocas) = (build.object.clone(), Default::default(), build.allocas);
    let object =
        plimsoll_codegen::Object { target, elf, plain, allocas, llvm: None, assembly: None };
    // SAFETY: the build is this program's.
    let engine = unsafe {
        crate::engine::native::NativeEngine::load(&compiled.program, &build.symbols, &object)
    }?;
    Ok(Instance::new(compiled.interface(), engine))
}

#[cfg(not(feature = "llvm"))]
fn load<'a>(_: &'a Compiled, _: (&NativeBuild, Target)) -> Result<Instance<'a>, EngineError> {
    Err(EngineError::NoLlvm)
}

pub(super) fn observe(
    compiled: &Compiled,
    native: (&NativeBuild, Target),
    bytecode: &Bytecode,
    entry: EntryId,
) -> Result<Times, Untimed> {
    let interface = compiled.interface();
    let parameters = interface.entries[entry].signature.parameters.iter();
    let shared = interface.fields.values().filter(|it| interface.host_writes(it));
    let result = interface.entries[entry].signature.result;
    let types = parameters.map(|it| it.ty).chain(shared.filter_map(|it| it.ty)).chain(result);
    let sizes = types.map(|ty| parts(interface, ty).max(interface.types[ty].bytes.into()));
    if bytecode.bounds(entry).cost > HIGHEST_COST {
        return Err(Untimed::TooLong);
    } else if sizes.fold(0, u64::saturating_add) > MOST_INPUT_BYTES {
        return Err(Untimed::TooLarge);
    }
    let attempt = |range: RangeInclusive<i8>| {
        let (readings, failed) = (RefCell::default(), |error| match error {
            CallError::Fault(_) => Untimed::Faults(error),
            _ => Untimed::Call(error),
        });
        let native_ns =
            time(load(compiled, native)?, entry, range.clone(), &readings).map_err(failed)?;
        let vm_ns = time(bytecode.instantiate()?, entry, range, &readings).map_err(failed)?;
        Ok(Times { vm_ns, native_ns })
    };
    let [first, others @ ..] = RANGES;
    others.into_iter().fold(attempt(first), |earlier, range| match earlier {
        Err(Untimed::Faults(_)) => attempt(range),
        settled => settled,
    })
}

pub(super) fn empty_call(target: Target) -> Option<Times> {
    let source = Source::new("empty.plim", "fn main(x: i32) -> i32 { x }");
    let compiled = crate::compile(source, &Options::for_target(target)).ok()?;
    let native = super::build(&compiled, target).ok()?;
    let (bytecode, main) =
        (Bytecode::compile(&compiled.program).ok()?, compiled.interface().entry_named("main")?);
    observe(&compiled, (&native, target), &bytecode, main).ok()
}
