//! How long the analyser takes beside LLVM, and how often it needs a plainer shape.
//!
//! `cargo run --release -p plimsoll --example analysis -- FILE...`

use std::error::Error;
use std::path::Path;
use std::time::{Duration, Instant};

use plimsoll::engine::native;
use plimsoll::ir::Terminator;
use plimsoll::{Options, Source, Target, timing_model};
use plimsoll_codegen::ObjectOptions;
use plimsoll_machine::Request;

/// The least of three runs.
fn timed<T>(mut work: impl FnMut() -> T) -> (Duration, T) {
    let runs = (0..3).map(|_| (Instant::now(), work())).map(|(start, it)| (start.elapsed(), it));
    runs.min_by_key(|run| run.0).expect("there are runs")
}

fn main() -> Result<(), Box<dyn Error>> {
    let targets = [Target::X86_64_V3, Target::AARCH64, Target::CORTEX_M4F, Target::PICORV32];
    println!("| Target | LLVM, ms | Analysis, ms | Files where it is slower | Plainer loops |");
    println!("|---|--:|--:|--:|--:|");
    for target in targets {
        let (mut totals, mut slower, mut loops, mut plain) = ([Duration::ZERO; 2], 0, 0, 0);
        for file in std::env::args().skip(1) {
            let options = Options::for_target(target);
            let compiled = plimsoll::compile(Source::read(Path::new(&file))?, &options)?;
            let (program, symbols) = (&compiled.program, compiled.symbols()?);
            let options = ObjectOptions::new(target);
            let request = Request { core: timing_model(target), ..Request::default() };
            let (llvm, object) = timed(|| native::compile(program, &symbols, &options));
            let elf = object?.elf;
            let (analysis, _) = timed(|| plimsoll_machine::analyse(&elf, &request));
            totals = [totals[0] + llvm, totals[1] + analysis];
            if analysis > llvm {
                eprintln!("{target} {file}: LLVM {llvm:.1?}, analysis {analysis:.1?}");
                slower += 1;
            }

            let blocks = program.module.functions.values().flat_map(|it| it.blocks.values());
            let own = blocks.filter(|it| matches!(it.terminator, Terminator::Loop { .. })).count();
            let shape = native::build(program, &symbols, &options, &request)?.0.plain;
            if shape != Default::default() {
                eprintln!("{target} {file}: {shape:?}");
            }
            // A plain function is taken to hold every loop of the program.
            plain += if shape.functions.is_empty() { shape.loops.len() } else { own };
            loops += own;
        }
        let ([llvm, analysis], files) =
            (totals.map(|it| it.as_millis()), std::env::args().len() - 1);
        println!("| `{target}` | {llvm} | {analysis} | {slower} of {files} | {plain} of {loops} |");
    }
    Ok(())
}
