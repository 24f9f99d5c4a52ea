//! Counts the cycles of the integer kernels on PicoRV32's RTL, beside C without checks.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use plimsoll::{Compiled, NativeOptions, Target};
use plimsoll_trace::{Simulator, Workshop};

use super::field::{compile, source};
use super::suite::{Kernel, Slices};

const LENGTH: usize = 256;

/// A program that runs both versions, each on its own copy of the data, and then calls `agreed` if
/// they leave the same bytes.
fn driver(name: &str, slices: &Slices, instance_bytes: u32) -> String {
    let bytes: String = slices.initial.iter().map(|byte| format!("{byte},")).collect();
    let arguments = |buffer: &str| {
        let slice = |(_, bytes): &(_, std::ops::Range<usize>)| {
            format!("{buffer} + {}, {}", bytes.start, slices.length)
        };
        slices.places.iter().map(slice).collect::<Vec<_>>().join(", ")
    };
    let (theirs, ours, parameters) =
        (arguments("theirs"), arguments("ours"), ["void *, long"; 3].join(", "));
    format!(
        "void {name}({parameters});
        unsigned kernels_{name}(void *, {parameters});
        _Alignas(8) unsigned char theirs[] = {{{bytes}}}, ours[] = {{{bytes}}}, instance[{instance_bytes} + 1];
        __attribute__((noinline)) void agreed(void) {{ __asm__ volatile(\"\"); }}
        int main(void) {{
            {name}({theirs});
            unsigned differs = kernels_{name}(instance, {ours});
            for (unsigned i = 0; i < sizeof ours; i++) differs |= ours[i] ^ theirs[i];
            if (!differs) agreed();
            return 0;
        }}\n"
    )
}

/// The cycles of one kernel.
pub struct Row {
    name: &'static str,
    length: usize,
    c: u64,
    pub plimsoll: u64,
}

pub fn report(kernels: &[&Kernel]) -> Result<()> {
    let compiled = compile(Target::PICORV32)?;
    let rows = count(
        kernels,
        &compiled,
        compiled.build_native(&NativeOptions::new(Target::PICORV32))?.object,
    )?;
    println!(
        "| Kernel | Length | C, cycles | Plimsoll, cycles | Plimsoll/C |\n|---|--:|--:|--:|--:|"
    );
    let ratio = |row: &Row| row.plimsoll as f64 / row.c as f64;
    for row @ Row { name, length, c, plimsoll } in &rows {
        println!("| {name} | {length} | {c} | {plimsoll} | {:.2} |", ratio(row));
    }
    println!();
    crate::print_mean("Plimsoll/C", rows.iter().map(ratio));
    Ok(())
}

pub fn count(kernels: &[&Kernel], compiled: &Compiled, object: Vec<u8>) -> Result<Vec<Row>> {
    let (workshop, mut rows) = (Workshop::default(), Vec::new());
    let object = workshop.write("plimsoll.o", object);
    let simulator =
        Simulator::build("picorv32", &Path::new(env!("CARGO_MANIFEST_DIR")).join("../target/tmp"));
    for kernel in kernels {
        let (interface, name, length) =
            (compiled.interface(), kernel.name, LENGTH.max(kernel.shortest));
        let entry = &interface.entries[interface.entry_named(name).context("it has no entry")?];
        let slices = Slices::new(kernel, interface, entry, length, 0)?;
        // C would need a library for floats.
        if slices.places.iter().any(|(ty, _)| ty.is_float()) {
            continue;
        }
        let main = workshop
            .write("main.c", driver(name, &slices, compiled.program.layout.instance_bytes()));
        let flags = "-O3 -ffunction-sections -Wl,--gc-sections";
        let executable = simulator.link(&workshop, flags, &[&main, &source("kernels.c"), &object]);
        let ours = format!("kernels_{name}");
        let calls = simulator.observe(&executable, 0, &[name, &ours, "agreed"], &[]);
        ensure!(calls.contains_key("agreed"), "Plimsoll and C disagree in `{name}`");
        let [c, plimsoll] = [name, &ours].map(|it| calls[it][0].cycles);
        rows.push(Row { name, length, c, plimsoll });
    }
    Ok(rows)
}
