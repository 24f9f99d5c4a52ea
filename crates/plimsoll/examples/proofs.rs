//! What the prover's facts are worth: code size and worst-case cycles, with and without them.
//!
//! `cargo run --release -p plimsoll --example proofs -- TARGET FILE...`

use std::error::Error;
use std::path::Path;

use plimsoll::{NativeOptions, Options, Source};
use plimsoll_codegen::Target;

/// Code bytes, and the cycles of the slowest entry if each has a bound.
fn figures(
    file: &str,
    target: Target,
    options: &Options,
) -> Result<[Option<u64>; 2], Box<dyn Error>> {
    let compiled = plimsoll::compile(Source::read(Path::new(file))?, options)?;
    let report = compiled.build_native(&NativeOptions::new(target))?.report;
    let mut cycles = report.entries.iter().map(|entry| entry.machine.cycles.own());
    Ok([Some(report.code_bytes), cycles.try_fold(0, |most, own| Some(own?.max(most)))])
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let target: Target = arguments.next().ok_or("give a target, then files")?.parse()?;
    let levels = [(false, false), (true, false), (true, true)];
    let levels =
        levels.map(|(use_proofs, narrow)| Options { use_proofs, narrow, ..Options::default() });
    println!("{:>20} {:>20} {:>20}", "without proofs", "with proofs", "and narrowed");
    println!("{}", format!("{:>8} {:>11} ", "bytes", "cycles").repeat(levels.len()));
    let mut rows = Vec::new();
    for file in arguments {
        let row = levels.iter().map(|options| figures(&file, target, options));
        let row: Vec<_> = row.collect::<Result<_, _>>()?;
        for figures in &row {
            let [bytes, cycles] = figures.map(|it| it.map_or("none".into(), |it| it.to_string()));
            print!("{bytes:>8} {cycles:>11} ");
        }
        println!(" {file}");
        rows.extend(row.concat().into_iter().collect::<Option<Vec<u64>>>());
    }
    for column in 0..2 * levels.len() {
        let logarithms = rows.iter().map(|row| (row[column] as f64 / row[column % 2] as f64).ln());
        let mean = (logarithms.sum::<f64>() / rows.len() as f64).exp();
        print!("{mean:>width$.2} ", width = [8, 11][column % 2]);
    }
    println!(" geometric mean of the ratios, over the {} files with bounds", rows.len());
    Ok(())
}
