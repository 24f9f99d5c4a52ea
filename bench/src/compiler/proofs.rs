//! Run time and code size of each kernel, with the prover's facts and without them.
//!
//! Without them the prover still bounds loops and decides overlap, or nothing would compile.

use std::path::Path;

use anyhow::Result;
use plimsoll::engine::Bytecode;
use plimsoll::{NativeOptions, Options, Source};
use plimsoll_codegen::Target;

use crate::contest::{self, race};
use crate::kernels::{KERNELS, Kernel};
use crate::print_mean;
use crate::workload::Buffer;

const COLUMNS: [&str; 6] = [
    "Native time",
    "VM time",
    "Native bytes",
    "Bytecode bytes",
    "Cortex-M4F bytes",
    "Cortex-M4F cycles",
];

/// Each figure with proofs, over the same without.
fn ratios(kernel: &Kernel, target: Target, rounds: u32, folder: &Path) -> Result<Vec<f64>> {
    let compile = |use_proofs, narrow| -> Result<_> {
        let options = Options { use_proofs, narrow, ..Options::default() };
        Ok(plimsoll::compile(Source::read(kernel.path("plim"))?, &options)?)
    };
    let builds = [compile(false, false)?, compile(true, false)?];
    let workload = contest::workload(kernel, &builds[0])?;
    let (mut contestants, mut sizes) = (Vec::new(), Vec::new());
    for (compiled, use_proofs) in builds.iter().zip([false, true]) {
        let path = folder.join(format!("{}_{use_proofs}.o", kernel.name));
        contestants
            .push(("native code", contest::native(kernel, compiled, &workload, target, &path)?));
        contestants.push(("the VM", contest::vm(compiled, &workload)?));
        let report = compiled.build_native(&NativeOptions::new(target))?.report;
        let small = compile(use_proofs, true)?
            .build_native(&NativeOptions::new(Target::CORTEX_M4F))?
            .report;
        let cycles = small.entries.iter().filter_map(|entry| entry.machine.cycles.own()).max();
        let bytecode = Bytecode::compile(&compiled.program)?.bytes().len() as u64;
        sizes.push([report.code_bytes, bytecode, small.code_bytes, cycles.unwrap_or(0)]);
    }
    let mut buffer = Buffer::new(workload.initial.len());
    contest::agree(&mut contestants, &workload, buffer.bytes())?;
    let times = race(&mut contestants, buffer.bytes(), rounds)?;
    let sizes =
        sizes[1].into_iter().zip(sizes[0]).map(|(with, without)| with as f64 / without as f64);
    Ok([times[2] / times[0], times[3] / times[1]].into_iter().chain(sizes).collect())
}

pub fn print(target: Target, rounds: u32, folder: &Path) -> Result<()> {
    println!("\nWith proofs over without:\n\n| Kernel | {} |", COLUMNS.join(" | "));
    println!("|---|{}", "---:|".repeat(COLUMNS.len()));
    let mut rows = Vec::new();
    for kernel in KERNELS {
        let row = ratios(kernel, target, rounds, folder)?;
        let cells: String = row.iter().map(|ratio| format!(" {ratio:.2} |")).collect();
        println!("| {} |{cells}", kernel.name);
        rows.push(row);
    }
    println!("\nGeometric means:\n");
    for (column, label) in COLUMNS.iter().enumerate() {
        print_mean(label, rows.iter().map(|row| row[column]));
    }
    Ok(())
}
