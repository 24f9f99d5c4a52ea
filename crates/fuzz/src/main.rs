//! The command behind `cargo xtask fuzz`.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use plimsoll_fuzz::{Finding, Plan, Reach, Tally};

/// Compares the evaluator, the VM and native code on generated programs.
#[derive(Parser)]
#[command(bin_name = "cargo xtask fuzz")]
struct Arguments {
    /// How many programs to try
    #[arg(long, default_value_t = 1000)]
    count: usize,
    /// The seed of the first; the others follow it
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How far to take each program
    #[arg(long, value_enum, default_value = "native")]
    reach: Reach,
    /// Pass over the seeds whose programs have more bytes than this
    #[arg(long, value_name = "BYTES")]
    largest: Option<usize>,
    /// How many failures of one kind to shrink and show
    #[arg(long, default_value_t = 1)]
    examples: usize,
    /// Print the first seed's program and stop
    #[arg(long)]
    show: bool,
}

fn main() -> ExitCode {
    let Arguments { count, seed, reach, largest, examples, show } = Arguments::parse();
    if show {
        print!("{}", Plan::new(seed).generate().source);
        return ExitCode::SUCCESS;
    }
    // A panic is reported as a failure, and shrinking would repeat its message many times.
    std::panic::set_hook(Box::new(|_| {}));
    let (start, mut tally, mut kinds) =
        (Instant::now(), Tally::default(), BTreeMap::<String, Vec<u64>>::new());
    let small_enough =
        |&seed: &u64| largest.is_none_or(|most| Plan::new(seed).generate().source.len() <= most);
    for seed in (seed..=u64::MAX).filter(small_enough).take(count) {
        // Wrong native code can end the process, and then this names the seed.
        eprint!("\rseed {seed} ");
        let plain_before = tally.plain_loops;
        if let Err(failure) = tally.try_seed(seed, reach) {
            let seeds = kinds.entry(failure.kind.clone()).or_default();
            seeds.push(seed);
            if seeds.len() <= examples {
                println!("\n{}", Finding::shrink(seed, reach, failure));
            }
        } else if tally.plain_loops > plain_before {
            kinds.entry("a plainer shape was needed".into()).or_default().push(seed);
        }
    }
    eprintln!();
    for (kind, seeds) in &kinds {
        println!("{} times {kind}, first at {:?}", seeds.len(), &seeds[..seeds.len().min(8)]);
    }
    println!("{tally}; {:.0?}", start.elapsed());
    if tally.failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
