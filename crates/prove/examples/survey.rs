//! Counts the prover's verdicts, and measures its time and peak memory.
//!
//! `cargo run --release -p plimsoll-prove --example survey -- [--list] [FILE | STATEMENTS]...`
//!
//! A number stands for a generated function of that many statements. `--list` also prints each
//! check that is neither proved nor shown to fail. Checks are counted as the source has them: once
//! for each place and kind, by the worst verdict among their instances. Those that are true by
//! their constants alone, such as a divisor of 2, are left out.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::{Duration, Instant};

use peak_alloc::PeakAlloc;
use plimsoll_ir::{Function, Module, Op, Value};
use plimsoll_prove::{Verdict, find_witnesses, prove};
use plimsoll_syntax::Sources;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const RUNS: usize = 5;

/// Sums, branches, loops and memory, with a check that can fail so that the normal tier runs.
fn generated(statements: usize) -> String {
    let statement = |n: usize| match n % 5 {
        0 => format!("if xs[{}] > {} {{ total += 1; }}\n", n % 64, n % 200),
        1 => "for x in xs { total += x as i64; }\n".into(),
        2 => format!("at = (at + xs[at] as Word + {n}) band 63;\n"),
        3 => format!("if at + {0} < ys.len() {{ total += ys[at + {0}] as i64; }}\n", n % 7),
        _ => format!("total += ys[at + {}] as i64;\n", n % 3),
    };
    let body: String = (0..statements).map(statement).collect();
    let head = "fn main(xs: &[u8; 64], ys: &[u8; ..=80]) -> i64";
    format!("{head} {{ let mut total: i64 = 0; let mut at = 0;\n{body} total }}")
}

fn lower(name: &str) -> Result<Module, Box<dyn Error>> {
    let text =
        name.parse().map_or_else(|_| std::fs::read_to_string(name), |it| Ok(generated(it)))?;
    let mut sources = Sources::new();
    let root = sources.add(name, text);
    let (module, diagnostics) =
        plimsoll_sema::compile(&mut sources, root, &mut |_| Ok(None), false);
    let mut module = module.ok_or_else(|| diagnostics[0].render(&sources, false))?;
    module.remove_unused_functions();
    module.functions.values_mut().for_each(plimsoll_ir::promote);
    Ok(module)
}

fn is_constant(function: &Function, check: Value) -> bool {
    matches!(*function.op(check), Op::Check { condition, .. } if function.as_constant(condition) == Some(1))
}

/// Prints one row, and gives its counts of proved, failing and inconclusive checks.
fn survey(name: &str, module: &Module, list: bool) -> [usize; 3] {
    let before = HEAP.current_usage();
    HEAP.reset_peak_usage();
    let time = |_| {
        let start = Instant::now();
        drop(prove(module));
        start.elapsed()
    };
    let time: Duration = (0..RUNS).map(time).min().unwrap_or_default();
    let peak = (HEAP.peak_usage() - before) as f64 / 1e6;

    let mut facts = prove(module);
    find_witnesses(module, &mut facts);
    let mut worst = BTreeMap::new();
    let obligations = facts.functions.iter().flat_map(|(id, facts)| {
        facts
            .obligations
            .iter()
            .filter(move |it| !is_constant(&module.functions[id], it.instruction))
    });
    for obligation in obligations {
        let site = module.interface.sites[obligation.site];
        let (rank, doubt) = match &obligation.verdict {
            Verdict::Proved => (0, None),
            Verdict::Fails(_) => (2, None),
            Verdict::Inconclusive(doubt) => (1, Some(doubt)),
        };
        let entry = worst.entry((site.location, site.kind)).or_insert((rank, doubt));
        *entry = if rank > entry.0 { (rank, doubt) } else { *entry };
    }
    let counts = [0, 2, 1].map(|rank| worst.values().filter(|it| it.0 == rank).count());
    let instructions: usize = module.functions.values().map(|it| it.instructions().count()).sum();
    let ([proved, fail, open], milliseconds) = (counts, time.as_secs_f64() * 1e3);
    println!(
        "{instructions:>12} {proved:>7} {fail:>6} {open:>6} {milliseconds:>9.3} {peak:>8.2}  {name}"
    );
    for ((location, kind), (_, doubt)) in worst.into_iter().filter(|_| list) {
        let Some(doubt) = doubt else { continue };
        let (file, known) =
            (&module.interface.files[location.file as usize], doubt.known.join("; "));
        println!("    {file}:{}: {}: {}: {known}", location.line, kind.name(), doubt.loss.name());
    }
    counts
}

fn main() -> Result<(), Box<dyn Error>> {
    let (flags, names): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|it| it == "--list");
    println!("instructions  proved   fail   open        ms  peak MB");
    let mut totals = [0; 3];
    for name in &names {
        let counts = survey(name, &lower(name)?, !flags.is_empty());
        totals = std::array::from_fn(|at| totals[at] + counts[at]);
    }
    let [proved, fail, open] = totals;
    let share = 100.0 * proved as f64 / (proved + open).max(1) as f64;
    println!("{proved} proved, {fail} fail, {open} open: {share:.1}% of those not shown to fail");
    Ok(())
}
