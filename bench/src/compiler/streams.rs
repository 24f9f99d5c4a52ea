//! Times `run` on streams of three lengths, in each kind of file.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::commands::measure;

const PROGRAM: &str = "private data window { samples: [i16; 8], next: u8 }

loop main(sample: i16) -> i16 {
    window.samples[window.next] = sample;
    window.next = (window.next + 1) % 8;
    let mut total: i32 = 0;
    for s in window.samples { total += s as i32; }
    yield (total / 8) as i16
}";
/// An input and an output. The second writes the file that the third reads.
const FILES: [(&str, &str); 4] =
    [("in.txt", "out.txt"), ("in.txt", "in.wav"), ("in.wav", "out.wav"), ("in.csv", "out.csv")];

pub fn print(binary: &Path, folder: &Path) -> Result<()> {
    println!("\nMilliseconds of processor time and peak megabytes, for native code and the VM:\n");
    let titles = FILES.map(|(input, output)| format!("`{input}` to `{output}`"));
    println!("| Steps | {} |\n|--:|{}", titles.join(" | "), "--:|".repeat(FILES.len()));
    fs::write(folder.join("average.plim"), PROGRAM)?;
    let (binary, mut random) = (binary.canonicalize()?, fastrand::Rng::with_seed(0));
    for steps in [1_000, 100_000, 1_000_000] {
        let lines: String = (0..steps).map(|_| format!("{}\n", random.i16(..))).collect();
        fs::write(folder.join("in.txt"), &lines)?;
        fs::write(folder.join("in.csv"), format!("sample\n{lines}"))?;
        print!("| {steps} |");
        for (input, output) in FILES {
            let cells = ["native", "vm"].map(|engine| {
                let line =
                    format!("run average.plim --engine {engine} --input {input} --output {output}");
                measure(Command::new(&binary).current_dir(folder).args(line.split(' ')))
                    .map(|(time, memory)| format!("{:.0}, {memory}", time * 1e3))
            });
            print!(" {} |", cells.into_iter().collect::<Result<Vec<_>>>()?.join("; "));
        }
        println!();
    }
    Ok(())
}
