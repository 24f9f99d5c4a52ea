//! `plimsoll audit`: the bounds of an ELF file, from its bytes alone.

use std::path::PathBuf;

use plimsoll::ReadError;
use plimsoll::bounds::Report;
use plimsoll_codegen::Target;
use plimsoll_machine::Request;

use super::Failure;
use super::figures::FigureOptions;

#[derive(clap::Args)]
pub struct Audit {
    elf: PathBuf,
    /// A function to bound. [default: every global function]
    #[arg(long, value_name = "SYMBOL")]
    entry: Vec<String>,
    /// The processor to count cycles for.
    #[arg(long, value_name = "T")]
    target: Option<Target>,
    #[command(flatten)]
    figures: FigureOptions,
}

impl Audit {
    pub fn execute(self) -> Result<(), Failure> {
        let elf = std::fs::read(&self.elf).map_err(ReadError::of(&self.elf))?;
        let request = Request {
            entries: self.entry,
            core: self.target.and_then(plimsoll::timing_model),
            wait_states: self.figures.wait_states.unwrap_or(0),
            outside: self.figures.outside_costs()?,
            ..Request::default()
        };
        let analysed = plimsoll_machine::analyse(&elf, &request);
        let analysed =
            analysed.map_err(|error| Failure::usage(format!("{}: {error}", self.elf.display())))?;
        let report = Report::new(self.target.unwrap_or(Target::baseline()).name(), None, analysed);
        self.figures.enforce(&report, || Ok(()))
    }
}
