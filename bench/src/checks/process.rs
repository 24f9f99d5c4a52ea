//! A peer that runs in a process of its own, and times itself.
//!
//! A request is a line of words between tabs, and its answer is a line with one number:
//! - `load FILE` and `save FILE` read and write the buffer.
//! - `run KERNEL TIMES LENGTH`, then the type and the offset of each slice, answers in nanoseconds
//!   of processor time.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};

use super::suite::Slices;

pub struct Process {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Process {
    pub fn start(command: &mut Command) -> Result<Self> {
        let started = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = started.with_context(|| format!("cannot run {command:?}"))?;
        let answers = BufReader::new(child.stdout.take().context("it has no output")?);
        Ok(Self { child, answers })
    }

    fn ask(&mut self, request: &str) -> Result<f64> {
        writeln!(self.child.stdin.as_ref().context("it has no input")?, "{request}")?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        answer.trim().parse().with_context(|| format!("no answer to `{request}`"))
    }

    /// The nanoseconds of so many runs. They are the mean of more, which hides the cost of the
    /// driver's own call.
    pub fn time(&mut self, kernel: &str, slices: &Slices, times: u32) -> Result<f64> {
        const LONGER: u32 = 16;
        Ok(self.run(kernel, slices, LONGER * times)? / f64::from(LONGER))
    }

    fn run(&mut self, kernel: &str, slices: &Slices, times: u32) -> Result<f64> {
        let places = slices.places.iter().map(|(ty, bytes)| format!("\t{ty}\t{}", bytes.start));
        self.ask(&format!(
            "run\t{kernel}\t{times}\t{}{}",
            slices.length,
            places.collect::<String>()
        ))
    }

    /// The buffer after one run. It passes through `file`.
    pub fn result(&mut self, kernel: &str, slices: &Slices, file: &Path) -> Result<Vec<u8>> {
        std::fs::write(file, &slices.initial)?;
        self.ask(&format!("load\t{}", file.display()))?;
        self.run(kernel, slices, 1)?;
        self.ask(&format!("save\t{}", file.display()))?;
        Ok(std::fs::read(file)?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        _ = self.child.wait();
    }
}
