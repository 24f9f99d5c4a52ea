//! Builds the suite for each contestant, checks that their results agree, and times them in turn.

#![allow(unsafe_code)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use plimsoll::{Compiled, NativeOptions, Options, Source, Target};

use super::process::Process;
use super::suite::{Kernel, Slices};
use crate::linked::{Linked, compile_c, link};
use crate::packed;
use crate::timing::{best_times, timed};
use crate::workload::Buffer;

/// In the order of their times. wasmtime and LuaJIT run in other processes.
pub const CONTESTANTS: [&str; 7] =
    ["C", "Plimsoll", "Trapping C", "Rust", "wasmtime", "LuaJIT", "Keleusma"];

pub struct Field {
    compiled: Compiled,
    /// Those of C, Plimsoll and trapping C.
    objects: Vec<Vec<u8>>,
    libraries: Vec<PathBuf>,
    processes: Vec<Process>,
    exchange: PathBuf,
}

/// As `plimsoll build` does for the target.
pub fn compile(target: Target) -> Result<Compiled> {
    let options = Options::for_target(target);
    Ok(plimsoll::compile(Source::read(source("kernels.plim"))?, &options)?)
}

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("checks").join(name)
}

fn rustc(flags: &[&str], output: &Path) -> Result<()> {
    let common = "--edition=2024 --crate-type=cdylib -Dwarnings -Copt-level=3 -Coverflow-checks -Cpanic=abort";
    let mut command = Command::new("rustc");
    command.args(common.split(' ')).args(flags).arg(source("kernels.rs")).arg("-o").arg(output);
    ensure!(command.status().context("cannot run rustc")?.success(), "rustc failed");
    Ok(())
}

impl Field {
    /// With `processes`, wasmtime and LuaJIT take part too. `folder` takes what is built.
    pub fn new(target: Target, processes: bool, folder: &Path) -> Result<Self> {
        let compiled = compile(target)?;
        let paths = ["unchecked.o", "plimsoll.o", "trapping.o"].map(|name| folder.join(name));
        compile_c(&source("kernels.c"), target, &[], &paths[0])?;
        fs::write(&paths[1], compiled.build_native(&NativeOptions::new(target))?.object)?;
        compile_c(&source("kernels.c"), target, &["-DTRAPPING"], &paths[2])?;
        let objects = paths.iter().map(fs::read).collect::<Result<_, _>>()?;
        let mut libraries = paths.iter().map(|it| link(it)).collect::<Result<Vec<_>>>()?;
        libraries.push(folder.join("rust.so"));
        rustc(&[&format!("-Ctarget-cpu={target}")], &libraries[3])?;

        let mut field = Self {
            compiled,
            objects,
            libraries,
            processes: Vec::new(),
            exchange: folder.join("buffer"),
        };
        if processes {
            let module = folder.join("rust.wasm");
            rustc(&["--target=wasm32-unknown-unknown", "-Ctarget-feature=+simd128"], &module)?;
            field.processes = vec![
                Process::start(
                    Command::new("python3")
                        .env("PYTHONPATH", source("../../target/python"))
                        .arg(source("wasmtime_driver.py"))
                        .arg(module),
                )?,
                Process::start(Command::new("luajit").arg(source("kernels.lua")))?,
            ];
        }
        Ok(field)
    }

    fn symbol(contestant: usize, kernel: &Kernel) -> String {
        format!(
            "{}{}",
            if CONTESTANTS[contestant] == "Plimsoll" { "kernels_" } else { "" },
            kernel.name
        )
    }

    /// The packed instructions of C, Plimsoll and trapping C.
    pub fn packed(&self, kernel: &Kernel) -> Result<Vec<usize>> {
        // Plimsoll's entry can hand over to a local function, whose name ends in a number.
        let is_own =
            |name: &str| name.trim_start_matches("kernels_").split('.').next() == Some(kernel.name);
        self.objects.iter().map(|elf| packed::count_in(elf, is_own)).collect()
    }

    /// The least nanoseconds that a call took, for each contestant. Those after Rust take part
    /// only with `all`.
    pub fn race(
        &mut self,
        kernel: &Kernel,
        (length, skew): (usize, usize),
        all: bool,
        rounds: u32,
    ) -> Result<Vec<f64>> {
        let interface = self.compiled.interface();
        let entry = interface.entry_named(kernel.name).context("it has no entry")?;
        let slices = Slices::new(kernel, interface, &interface.entries[entry], length, skew)?;
        let mut buffer = Buffer::new(slices.initial.len());
        let mut instance = Buffer::new(self.compiled.program.layout.instance_bytes() as usize);

        let (mut calls, mut results) = (Vec::new(), Vec::new());
        for (number, library) in self.libraries.iter().enumerate() {
            let function = Linked::open(library, &Self::symbol(number, kernel))?;
            buffer.bytes().copy_from_slice(&slices.initial);
            let instance = (CONTESTANTS[number] == "Plimsoll").then(|| instance.address());
            let arguments: Vec<u64> =
                instance.into_iter().chain(slices.arguments_at(buffer.address())).collect();
            // SAFETY: every version of a kernel takes these slices, and both buffers outlive it.
            let call = move |times| unsafe { function.call(&arguments, times) };
            ensure!(call(1) == 0 || instance.is_none(), "Plimsoll faulted");
            results.push(buffer.bytes().to_vec());
            calls.push(call);
        }
        let processes = if all { &mut self.processes[..] } else { &mut [] };
        for process in processes.iter_mut() {
            results.push(process.result(kernel.name, &slices, &self.exchange)?);
        }
        let keleusma =
            all.then(|| super::keleusma::race(kernel, &slices, rounds.div_ceil(4))).transpose()?;
        ensure!(keleusma.as_ref().is_none_or(|it| it.0 == results[0]), "Keleusma and C disagree");
        ensure!(results[0] != slices.initial, "C wrote no result");
        for (name, result) in CONTESTANTS.iter().zip(&results) {
            ensure!(*result == results[0], "{name} and C disagree");
        }
        let times = best_times(results.len(), rounds, |number, times| match calls.get(number) {
            Some(call) => timed(|| Ok(call(times))),
            None => processes[number - calls.len()].time(kernel.name, &slices, times),
        })?;
        Ok(times.into_iter().chain(keleusma.map(|it| it.1)).collect())
    }
}
