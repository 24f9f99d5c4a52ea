//! What it costs to keep loops boundable: the suite as it ships, beside itself without the clamps
//! and barriers that let the analyser count passes.

#![allow(unsafe_code)]

use std::path::Path;

use anyhow::{Context, Result, ensure};
use plimsoll::{NativeOptions, Target};
use plimsoll_codegen::ObjectOptions;

use super::field::compile;
use super::suite::{Kernel, Slices};
use super::{MAIN_LENGTH, cycles};
use crate::linked::{Linked, link};
use crate::print_mean;
use crate::timing::{best_times, timed};
use crate::workload::Buffer;

pub fn report(kernels: &[&Kernel], target: Target, rounds: u32, folder: &Path) -> Result<()> {
    let compiled = compile(target)?;
    let options = ObjectOptions { boundable: false, ..ObjectOptions::new(target) };
    let free =
        plimsoll::engine::native::compile(&compiled.program, &compiled.symbols()?, &options)?.elf;
    let objects = [compiled.build_native(&NativeOptions::new(target))?.object, free];
    if target == Target::PICORV32 {
        let [shipped, free] = objects.map(|object| cycles::count(kernels, &compiled, object));
        let ratios =
            shipped?.into_iter().zip(free?).map(|(a, b)| a.plimsoll as f64 / b.plimsoll as f64);
        print_mean("Boundable/free, cycles", ratios);
        return Ok(());
    }

    let mut libraries = Vec::new();
    for (name, object) in ["boundable.o", "free.o"].into_iter().zip(objects) {
        std::fs::write(folder.join(name), object)?;
        libraries.push(link(&folder.join(name))?);
    }
    let interface = compiled.interface();
    let mut instance = Buffer::new(compiled.program.layout.instance_bytes() as usize);
    for length in [16, 100, MAIN_LENGTH] {
        let mut ratios = Vec::new();
        for kernel in kernels.iter().filter(|it| it.shortest <= length) {
            let entry = interface.entry_named(kernel.name).context("it has no entry")?;
            let slices = Slices::new(kernel, interface, &interface.entries[entry], length, 0)?;
            let mut buffer = Buffer::new(slices.initial.len());
            buffer.bytes().copy_from_slice(&slices.initial);
            let arguments =
                [vec![instance.address()], slices.arguments_at(buffer.address())].concat();
            let open =
                |it: &std::path::PathBuf| Linked::open(it, &format!("kernels_{}", kernel.name));
            let functions = libraries.iter().map(open).collect::<Result<Vec<_>>>()?;
            let times = best_times(functions.len(), rounds, |number, times| {
                timed(|| {
                    // SAFETY: a kernel takes its instance and these slices, and both buffers outlive it.
                    let status = unsafe { functions[number].call(&arguments, times) };
                    ensure!(status == 0, "{} faulted", kernel.name);
                    Ok(())
                })
            })?;
            ratios.push(times[0] / times[1]);
        }
        print_mean(&format!("Boundable/free, {length} elements"), ratios.into_iter());
    }
    Ok(())
}
