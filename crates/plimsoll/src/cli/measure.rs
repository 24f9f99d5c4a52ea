//! `plimsoll measure`: whether the bounds of bytecode say anything about the native code.

use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use plimsoll::measure::{Measurement, ProgramFigures};
use plimsoll::{Options, Source, Target};

use super::failure::{Failure, print, say};
use super::program::compile;

#[derive(clap::Args)]
pub struct Measure {
    /// The programs.
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Code is timed only if this processor can run it.
    #[arg(long, value_name = "T", value_parser = super::flags::target(), default_value_t = Target::baseline())]
    target: Target,
    /// Print the result as one JSON object.
    #[arg(long)]
    json: bool,
}

impl Measure {
    /// A program that is refused fails the command, and the others are still measured.
    pub fn execute(self) -> Result<(), Failure> {
        let (mut programs, bar) = (Vec::new(), ProgressBar::new(self.files.len() as u64));
        let outcome = Failure::gravest(bar.wrap_iter(self.files.iter()).map(|path| {
            self.program(path, &bar).map(|it| programs.push(it)).map_err(|failure| {
                let Failure::Refused(text) = failure else { return failure };
                bar.suspend(|| say(&format!("{text}note: {} is left out\n", path.display())));
                Failure::Refused(String::new())
            })
        }));
        bar.finish_and_clear();
        if programs.is_empty() {
            return outcome;
        }
        let measurement = Measurement::new(programs, self.target);
        outcome.and(print(&match self.json {
            true => format!("{}\n", serde_json::json!(measurement)),
            false => measurement.to_string(),
        }))
    }

    fn program(&self, path: &Path, bar: &ProgressBar) -> Result<ProgramFigures, Failure> {
        let source = Source::read(path)?;
        let compiled =
            bar.suspend(|| compile(source.clone(), &Options::for_target(self.target)))?;
        ProgramFigures::of(source, &compiled, self.target).map_err(Failure::refused)
    }
}
