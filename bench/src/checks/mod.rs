//! What checks cost: kernels in exact arithmetic, beside C without checks and peers with them.

mod bounding;
mod cycles;
mod field;
mod keleusma;
mod process;
mod suite;

use std::path::Path;

use anyhow::{Context, Result};
use plimsoll::Target;

pub use self::field::source;
use self::field::{CONTESTANTS, Field};
use self::suite::{KERNELS, Kernel};
use crate::geometric_mean;

const MAIN_LENGTH: usize = 2048;
const LENGTHS: [usize; 9] = [8, 16, 31, 100, 1000, MAIN_LENGTH, 16_384, 131_072, 1_000_000];
const C: usize = 0;
const PLIMSOLL: usize = 1;
const TRAPPING: usize = 2;

fn mean_ratio<'a>(
    rows: impl IntoIterator<Item = &'a Vec<f64>>,
    over: usize,
    under: usize,
) -> String {
    let mean = geometric_mean(rows.into_iter().map(|times| times[over] / times[under]));
    mean.map_or("none".into(), |(mean, _)| format!("{mean:.2}"))
}

pub fn report(
    wanted: impl Fn(&str) -> bool,
    target: Target,
    rounds: u32,
    bounding: bool,
    folder: &Path,
) -> Result<()> {
    let kernels: Vec<&Kernel> = KERNELS.iter().filter(|it| wanted(it.name)).collect();
    if bounding {
        return bounding::report(&kernels, target, rounds, folder);
    } else if target == Target::PICORV32 {
        return cycles::report(&kernels);
    }
    let mut field = Field::new(target, true, folder)?;

    println!(
        "Target `{target}`, {MAIN_LENGTH} elements, best of {} rounds. Times are over C's.\n",
        rounds.div_ceil(2)
    );
    println!(
        "| Kernel | C, ns | {} | Packed in C, Plimsoll, trapping C |",
        CONTESTANTS[1..].join(" | ")
    );
    println!("|---|{}", "--:|".repeat(CONTESTANTS.len() + 1));
    let (mut rows, mut stopped) = (Vec::new(), Vec::new());
    for kernel in &kernels {
        let times =
            field.race(kernel, (MAIN_LENGTH, 0), true, rounds.div_ceil(2)).context(kernel.name)?;
        let packed = field.packed(kernel)?;
        let ratios: String = times[1..]
            .iter()
            .map(|it| format!(" {:.*} |", if it / times[C] < 100.0 { 2 } else { 0 }, it / times[C]))
            .collect();
        println!(
            "| {} | {:.0} |{ratios} {}, {}, {} |",
            kernel.name, times[C], packed[0], packed[1], packed[2]
        );
        stopped.extend((packed[C] > 0 && packed[TRAPPING] == 0).then(|| times.clone()));
        rows.push(times);
    }
    println!("\nGeometric means over {} kernels:\n", rows.len());
    println!("- Plimsoll/C: {}", mean_ratio(&rows, PLIMSOLL, C));
    for (peer, name) in CONTESTANTS.iter().enumerate().skip(TRAPPING) {
        println!("- {name}/Plimsoll: {}", mean_ratio(&rows, peer, PLIMSOLL));
    }
    let gain = mean_ratio(&stopped, TRAPPING, PLIMSOLL);
    println!(
        "- Trapping C/Plimsoll, on the {} whose checks stop it vectorising: {gain}",
        stopped.len()
    );

    println!(
        "\n| Length | Kernels | Plimsoll/C | unaligned | Plimsoll/trapping C | unaligned |\n|{}",
        "--:|".repeat(6)
    );
    for length in LENGTHS {
        let suited = || kernels.iter().filter(|it| it.shortest <= length);
        let [aligned, skewed] = [0, 1].map(|skew| {
            let race = |it: &&Kernel| {
                field.race(it, (length, skew), false, rounds.div_ceil(10) + 2).context(it.name)
            };
            suited().map(race).collect::<Result<Vec<_>>>()
        });
        let both = [aligned?, skewed?];
        let means =
            [C, TRAPPING].map(|peer| both.each_ref().map(|rows| mean_ratio(rows, PLIMSOLL, peer)));
        println!("| {length} | {} | {} |", suited().count(), means.as_flattened().join(" | "));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_compiled_contestants_give_the_results_of_c() {
        let folder = tempfile::tempdir().unwrap();
        let mut field = Field::new(Target::NATIVE, false, folder.path()).unwrap();
        for kernel in KERNELS {
            for size in [(kernel.shortest, 0), (MAIN_LENGTH + 3, 1)] {
                field.race(kernel, size, false, 0).expect(kernel.name);
            }
        }
    }
}
