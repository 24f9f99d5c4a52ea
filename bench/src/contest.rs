//! Builds one kernel for every contestant, checks that their results agree, and times them in turn.

#![allow(unsafe_code)]

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use plimsoll::ir::eval::NoNatives;
use plimsoll::ir::{EntryId, Status};
use plimsoll::{Compiled, EngineKind, Options, Source};
use plimsoll_codegen::{ObjectOptions, Symbols, Target};

use crate::kernels::Kernel;
use crate::linked::{Linked, compile_c};
use crate::peers::keleusma::{self as script, Script};
use crate::timing::{best_times, timed};
use crate::workload::{Buffer, Workload};
use crate::{packed, peers};

/// Times are the least nanoseconds that one call took.
pub struct Outcome {
    pub c: f64,
    pub native: f64,
    pub vm: f64,
    pub keleusma: Option<f64>,
    /// In the order of [`peers::PEERS`].
    pub peers: Vec<Option<f64>>,
    pub c_packed: usize,
    pub native_packed: usize,
}

/// Runs a kernel on a buffer, so many times.
pub type Contestant<'a> = Box<dyn FnMut(&mut [u8], u32) -> Result<()> + 'a>;

/// `folder` takes the objects and libraries.
pub fn hold(kernel: &Kernel, target: Target, rounds: u32, folder: &Path) -> Result<Outcome> {
    let compiled = plimsoll::compile(Source::read(kernel.path("plim"))?, &Options::default())?;
    let workload = &workload(kernel, &compiled)?;

    let c_path = folder.join(format!("{}_c.o", kernel.name));
    compile_c(&kernel.path("c"), target, &[], &c_path)?;
    let c_code = Linked::new(&c_path, "run")?;
    let c: Contestant<'_> = Box::new(|buffer, times| {
        // SAFETY: the workload follows the signature that both versions of a kernel share.
        unsafe { c_code.call(&arguments(workload, buffer), times) };
        Ok(())
    });

    let path = folder.join(format!("{}.o", kernel.name));
    let (native, vm) =
        (native(kernel, &compiled, workload, target, &path)?, vm(&compiled, workload)?);

    let keleusma_arena = script::arena();
    let mut contestants = vec![("C", c), ("native code", native), ("the VM", vm)];
    if kernel.path("kel").exists() {
        contestants.push(("Keleusma", keleusma(&kernel.path("kel"), workload, &keleusma_arena)?));
    }
    let mut storage = Buffer::new(workload.initial.len());
    let buffer = storage.bytes();
    agree(&mut contestants, workload, buffer)?;
    let peers = peers::enter_all(&peers::Task { kernel, workload, expected: buffer, folder })?;
    let entered: Vec<bool> = peers.iter().map(Option::is_some).collect();
    let first_peer = contestants.len();
    contestants.extend(peers.into_iter().flatten().map(|peer| ("a peer", peer as Contestant<'_>)));
    let mut times = race(&mut contestants, buffer, rounds)?;
    let mut peer_times = times.split_off(first_peer).into_iter();
    Ok(Outcome {
        c: times[0],
        native: times[1],
        vm: times[2],
        keleusma: times.get(3).copied(),
        peers: entered.into_iter().map(|it| it.then(|| peer_times.next())?).collect(),
        c_packed: packed::count(&fs::read(c_path)?)?,
        native_packed: packed::count(&fs::read(path)?)?,
    })
}

fn entry(compiled: &Compiled) -> Result<EntryId> {
    compiled.interface().entry_named("run").context("there is no entry `run`")
}

pub fn workload(kernel: &Kernel, compiled: &Compiled) -> Result<Workload> {
    let interface = compiled.interface();
    Workload::new(interface, &interface.entries[entry(compiled)?].signature, kernel.magnitude)
}

fn arguments(workload: &Workload, buffer: &mut [u8]) -> Vec<u64> {
    workload.arguments_at(buffer.as_mut_ptr().expose_provenance() as u64)
}

/// Writes the object to `path`.
pub fn native<'a>(
    kernel: &Kernel,
    compiled: &Compiled,
    workload: &'a Workload,
    target: Target,
    path: &Path,
) -> Result<Contestant<'a>> {
    let (program, symbols) = (&compiled.program, Symbols::new(kernel.name, compiled.interface())?);
    let object = plimsoll::engine::native::compile(program, &symbols, &ObjectOptions::new(target))?;
    fs::write(path, &object.elf)?;
    let code = Linked::new(path, symbols.entry(entry(compiled)?))?;
    ensure!(program.layout.state_bytes == 0, "a kernel has no state");
    let mut arena = Buffer::new(program.layout.instance_bytes() as usize);
    Ok(Box::new(move |buffer, times| {
        let instance = arena.bytes().as_mut_ptr().expose_provenance() as u64;
        let arguments = [vec![instance], arguments(workload, buffer)].concat();
        // SAFETY: the workload follows the entry's signature, and the instance has its size.
        let status = unsafe { code.call(&arguments, times) };
        ensure!(Status(status) == Status::OK, "native code faulted");
        Ok(())
    }))
}

pub fn vm<'a>(compiled: &'a Compiled, workload: &'a Workload) -> Result<Contestant<'a>> {
    let (entry, mut instance) = (entry(compiled)?, compiled.instantiate(EngineKind::Vm)?);
    Ok(Box::new(move |buffer, times| {
        // SAFETY: the VM is safe whatever it is given.
        let engine = unsafe { instance.engine() };
        let arguments = workload.arguments_at(engine.address(buffer));
        for _ in 0..times {
            let status = engine.call(entry, &arguments, buffer, &mut NoNatives)?;
            ensure!(status == Status::OK, "the VM faulted");
        }
        Ok(())
    }))
}

fn keleusma<'a>(
    path: &Path,
    workload: &'a Workload,
    arena: &'a keleusma::Arena,
) -> Result<Contestant<'a>> {
    let mut script = Script::new(&fs::read_to_string(path)?, arena)?;
    Ok(Box::new(move |buffer, times| {
        let pieces = || workload.arguments.iter().map(|(bytes, _)| bytes.clone());
        let packed: Vec<u8> = pieces().flat_map(|bytes| &buffer[bytes]).copied().collect();
        script.shared[..packed.len()].copy_from_slice(&packed);
        script.run(times)?;
        pieces().flatten().zip(&script.shared).for_each(|(at, byte)| buffer[at] = *byte);
        Ok(())
    }))
}

/// All use one buffer, and must leave it as the first does.
pub fn agree(
    contestants: &mut [(&str, Contestant<'_>)],
    workload: &Workload,
    buffer: &mut [u8],
) -> Result<()> {
    let mut expected = None;
    for (name, run) in contestants.iter_mut() {
        buffer.copy_from_slice(&workload.initial);
        run(buffer, 1)?;
        ensure!(*buffer != workload.initial[..], "{name} wrote no result");
        ensure!(expected.get_or_insert_with(|| buffer.to_vec()) == buffer, "{name} disagrees");
    }
    Ok(())
}

/// The best time of each contestant.
pub fn race(
    contestants: &mut [(&str, Contestant<'_>)],
    buffer: &mut [u8],
    rounds: u32,
) -> Result<Vec<f64>> {
    best_times(contestants.len(), rounds, |number, times| {
        timed(|| contestants[number].1(buffer, times))
    })
}
