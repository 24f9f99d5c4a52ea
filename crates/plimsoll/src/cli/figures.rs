//! What `build` and `audit` share: the facts file, the limits, and the printing of a report.

use std::collections::BTreeMap;
use std::path::PathBuf;

use plimsoll::Source;
use plimsoll::bounds::{Limits, Report, parse_facts};
use plimsoll_machine::OutsideCost;

use super::failure::{Failure, print};

#[derive(clap::Args)]
pub struct FigureOptions {
    /// A TOML file with the costs of natives.
    #[arg(long, value_name = "FILE")]
    facts: Option<PathBuf>,
    /// Charge this many extra cycles for each fetch, and for each load that is not from the stack.
    #[arg(long, value_name = "N")]
    pub wait_states: Option<u32>,
    /// Fail if an entry may take more bytes of stack.
    #[arg(long, value_name = "N")]
    max_stack: Option<u64>,
    /// Fail if state, arena and stack together may take more bytes.
    #[arg(long, value_name = "N")]
    max_memory: Option<u64>,
    /// Fail if an entry may run more instructions.
    #[arg(long, value_name = "N")]
    max_instructions: Option<u64>,
    /// Fail if an entry may take more cycles.
    #[arg(long, value_name = "N")]
    max_cycles: Option<u64>,
    /// Print the report as one JSON object.
    #[arg(long)]
    json: bool,
}

impl FigureOptions {
    pub fn limits(&self) -> Limits {
        Limits {
            stack_bytes: self.max_stack,
            memory_bytes: self.max_memory,
            instructions: self.max_instructions,
            cycles: self.max_cycles,
        }
    }

    /// Whether anything asks for the figures of machine code.
    pub fn wants_report(&self) -> bool {
        self.json || self.facts.is_some() || self.limits() != Limits::default()
    }

    pub fn outside_costs(&self) -> Result<BTreeMap<String, OutsideCost>, Failure> {
        let Some(path) = &self.facts else { return Ok(BTreeMap::new()) };
        parse_facts(&Source::read(path)?.text)
            .map_err(|error| Failure::usage(format!("{}: {error}", path.display())))
    }

    /// Prints the report. If it keeps the limits and bounds every stack, runs `accepted` first.
    pub fn enforce(
        &self,
        report: &Report,
        accepted: impl FnOnce() -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let text = if self.json { format!("{}\n", report.to_json()) } else { report.to_string() };
        let breaches = self.limits().breaches(report);
        if breaches.is_empty() {
            return accepted().and_then(|()| print(&text));
        }
        // The breach is the graver failure, whether or not the report can be printed.
        _ = print(&text);
        Err(Failure::Refused(breaches.iter().map(|breach| format!("error: {breach}\n")).collect()))
    }
}
