//! The processor time and peak memory of each command, on inputs of three sizes.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use wait4::Wait4;

use super::inputs::Input;

/// Each with its arguments. `audit` reads the object that the one before it writes.
const COMMANDS: [&str; 9] = [
    "check input.plim",
    "fmt input.plim",
    "run input.plim 1 --engine vm",
    "build input.plim --emit bytecode",
    "run input.plim 1",
    "build input.plim",
    "audit input.o",
    "explain input.plim",
    "measure input.plim",
];
/// A command is run again while it has taken less than this in all.
const ENOUGH_SECONDS: f64 = 0.5;
const MOST_RUNS: usize = 5;

/// The least seconds, and the megabytes.
pub(super) fn measure(command: &mut Command) -> Result<(f64, u64)> {
    let (mut times, mut bytes) = (Vec::new(), 0);
    while times.len() < MOST_RUNS && times.iter().sum::<f64>() < ENOUGH_SECONDS {
        let ending = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?.wait4()?;
        ensure!(ending.status.success(), "{command:?} failed");
        times.push((ending.rusage.utime + ending.rusage.stime).as_secs_f64());
        bytes = ending.rusage.maxrss;
    }
    Ok((times.into_iter().fold(f64::INFINITY, f64::min), bytes / 1_000_000))
}

pub fn print(inputs: Vec<&Input>, binary: &Path, folder: &Path) -> Result<()> {
    if inputs.is_empty() {
        return Ok(());
    }
    let titles = COMMANDS.map(|line| format!("`{}`", line.replace(" input.plim", "")));
    println!("\nMilliseconds of processor time, and peak megabytes:\n");
    println!("| Input | Lines | {} | Lines a second in `check` |", titles.join(" | "));
    println!("|---|{}", "---:|".repeat(COMMANDS.len() + 2));
    let binary = binary.canonicalize()?;
    for input in inputs {
        for size in [input.usual / 100, input.usual, input.usual * 10] {
            let text = (input.text)(size);
            let mut figures = Vec::new();
            for line in COMMANDS {
                fs::write(folder.join("input.plim"), &text)?;
                figures.push(measure(
                    Command::new(&binary).current_dir(folder).args(line.split(' ')),
                )?);
            }
            let cells = figures.iter().map(|(time, memory)| format!("{:.0}, {memory}", time * 1e3));
            let (lines, cells) = (text.lines().count(), cells.collect::<Vec<_>>().join(" | "));
            println!(
                "| {size} {} | {lines} | {cells} | {:.0} |",
                input.unit,
                lines as f64 / figures[0].0
            );
        }
    }
    Ok(())
}
