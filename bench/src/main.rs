//! Times each kernel on native code and on the VM, beside C and Keleusma, and prints a table.

mod checks;
mod compiler;
mod contest;
mod embedding;
mod kernels;
mod linked;
mod packed;
mod peers;
mod steps;
mod timing;
mod workload;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use plimsoll_codegen::Target;

use contest::Outcome;
use kernels::{Arithmetic, KERNELS, Kernel, UNSEEN};

/// Times Plimsoll's native code and VM beside C and Keleusma's VM.
#[derive(Parser)]
struct Arguments {
    /// Run only the kernels whose names hold one of these.
    kernels: Vec<String>,
    /// The processor that both compilers build for.
    #[arg(long, default_value = "native")]
    target: Target,
    /// How many times each contestant is timed. The best time counts.
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(2..))]
    rounds: u32,
    /// Leave the objects in this folder.
    #[arg(long)]
    keep: Option<PathBuf>,
    /// Time the suite of checked kernels instead, beside peers that have checks.
    #[arg(long)]
    checks: bool,
    /// Time that suite beside itself, built without what keeps its loops boundable.
    #[arg(long, requires = "checks")]
    bounding: bool,
    /// Time the compiler instead, whose command is at this path. The names are then `scripts`,
    /// `clang`, `proofs`, `streams`, `commands` or one of the commands' inputs.
    #[arg(long)]
    compiler: Option<PathBuf>,
    /// Time the Rust API and the C interface instead. The VM's static library is at this path.
    #[arg(long)]
    embedding: Option<PathBuf>,
    /// Time the kernels that nothing was tuned on instead.
    #[arg(long, conflicts_with = "checks")]
    unseen: bool,
}

fn main() -> Result<()> {
    let Arguments {
        kernels: wanted,
        target,
        rounds,
        keep,
        checks,
        bounding,
        compiler,
        embedding,
        unseen,
    } = Arguments::parse();
    ensure!(
        plimsoll::engine::native::runs_here(target) || (checks && target == Target::PICORV32),
        "this processor cannot run code for `{target}`"
    );
    let temporary = tempfile::tempdir()?;
    let folder = keep.as_deref().unwrap_or(temporary.path());
    std::fs::create_dir_all(folder)?;
    let is_named = |name: &str| wanted.is_empty() || wanted.iter().any(|it| name.contains(it));
    if checks {
        return checks::report(is_named, target, rounds, bounding, folder);
    }
    if let Some(binary) = compiler {
        return compiler::report(is_named, &binary, target, rounds, folder);
    }
    if let Some(library) = embedding {
        return embedding::report(&library, folder);
    }
    let suite = if unseen { UNSEEN } else { KERNELS };
    let is_wanted = |kernel: &&Kernel| is_named(kernel.name);
    ensure!(suite.iter().any(|it| is_wanted(&it)), "no kernel has such a name");

    println!("Target `{target}`, best of {rounds} rounds. Times are nanoseconds a call.\n");
    println!(
        "| Kernel         | Area     | Arithmetic |      C | Native | Native/C | Packed in C | Packed in native |      VM | Keleusma | Keleusma/native |\n\
         |----------------|----------|------------|-------:|-------:|---------:|------------:|-----------------:|--------:|---------:|----------------:|"
    );
    let mut rows = Vec::new();
    for kernel in suite.iter().filter(is_wanted) {
        let outcome = contest::hold(kernel, target, rounds, folder)
            .with_context(|| format!("in `{}`", kernel.name))?;
        print_row(kernel, &outcome);
        rows.push((kernel.arithmetic == Arithmetic::Checked, outcome));
    }

    println!("\nGeometric means:\n");
    let over_c =
        |checked| rows.iter().filter(move |row| row.0 == checked).map(|(_, it)| it.native / it.c);
    let keleusma_over = |time: fn(&Outcome) -> f64| {
        rows.iter().filter_map(move |(_, it)| Some(it.keleusma? / time(it)))
    };
    print_mean("Native/C, wrapping and floating point", over_c(false));
    print_mean("Native/C, checked", over_c(true));
    print_mean("Keleusma/native", keleusma_over(|it| it.native));
    print_mean("Keleusma/VM", keleusma_over(|it| it.vm));

    let outcomes = rows.iter().map(|row| &row.1);
    peers::print(suite.iter().filter(is_wanted).zip(outcomes).collect());
    steps::print(rounds, folder)?;
    Ok(())
}

fn print_row(kernel: &Kernel, outcome: &Outcome) {
    let &Outcome { c, native, vm, keleusma, c_packed, native_packed, .. } = outcome;
    let (name, area, ratio) = (kernel.name, kernel.area, native / c);
    let arithmetic = format!("{:?}", kernel.arithmetic).to_lowercase();
    let [keleusma, speedup] = [1.0, native]
        .map(|unit| keleusma.map(|it| format!("{:.0}", it / unit)).unwrap_or_default());
    println!(
        "| {name:14} | {area:8} | {arithmetic:10} | {c:6.0} | {native:6.0} | {ratio:8.2} | {c_packed:11} | {native_packed:16} | {vm:7.0} | {keleusma:>8} | {speedup:>15} |"
    );
}

fn print_mean(label: &str, ratios: impl Iterator<Item = f64>) {
    if let Some((mean, count)) = geometric_mean(ratios) {
        println!("- {label}: {mean:.2} over {count} kernels");
    }
}

/// With the number of ratios, if there are any.
fn geometric_mean(ratios: impl Iterator<Item = f64>) -> Option<(f64, usize)> {
    let (sum, count) = ratios.fold((0.0, 0), |(sum, count), it| (sum + it.ln(), count + 1));
    (count > 0).then(|| ((sum / count as f64).exp(), count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_contestant_gives_the_results_of_c() {
        let folder = tempfile::tempdir().unwrap();
        for kernel in KERNELS.iter().chain(UNSEEN) {
            contest::hold(kernel, Target::NATIVE, 0, folder.path()).expect(kernel.name);
        }
    }
}
