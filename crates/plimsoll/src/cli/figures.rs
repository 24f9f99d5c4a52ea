//! What `build` and `audit` share: the facts file, the limits, and the printing of a report.

use std::collections::BTreeMap;
use std::path::PathBuf;

use plimsoll::bounds::{FactsFile, Limits, Report, parse_facts};
use plimsoll::{AuditOptions, NativeOptions, Target};
use plimsoll_machine::{Facts, OutsideCost};

use super::failure::{Failure, print};

#[derive(clap::Args)]
pub struct FigureOptions {
    /// A TOML file with what the code cannot tell, such as the costs of natives.
    #[arg(long, value_name = "FILE")]
    facts: Option<PathBuf>,
    /// Charge this many extra cycles for each fetch, and for each load that is not from the stack.
    #[arg(long, value_name = "N")]
    pub wait_states: Option<u32>,
    /// Fail if an entry may take more bytes of stack.
    #[arg(long, value_name = "N", value_parser = super::flags::count)]
    max_stack: Option<u64>,
    /// Fail if state, arena and stack together may take more bytes.
    #[arg(long, value_name = "N", value_parser = super::flags::count)]
    max_memory: Option<u64>,
    /// Fail if an entry may run more instructions.
    #[arg(long, value_name = "N", value_parser = super::flags::count)]
    max_instructions: Option<u64>,
    /// Fail if an entry may take more cycles.
    #[arg(long, value_name = "N", value_parser = super::flags::count)]
    max_cycles: Option<u64>,
    /// Print the report as one JSON object.
    #[arg(long)]
    pub json: bool,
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

    fn facts(&self) -> Result<FactsFile, Failure> {
        let Some(path) = &self.facts else { return Ok(FactsFile::default()) };
        parse_facts(&plimsoll::read_text(path)?).map_err(Failure::in_file(path))
    }

    pub fn outside_costs(&self) -> Result<BTreeMap<String, OutsideCost>, Failure> {
        let FactsFile { costs, of_code } = self.facts()?;
        let refusal =
            "a build takes only the costs of natives from a facts file; the rest are for `audit`";
        if of_code == Facts::default() { Ok(costs) } else { Err(Failure::usage(refusal)) }
    }

    pub fn native_options(&self, target: Target) -> Result<NativeOptions, Failure> {
        let (wait_states, natives) = (self.wait_states.unwrap_or(0), self.outside_costs()?);
        let profile = self.limits().wants_profiles();
        Ok(NativeOptions { wait_states, natives, profile, ..NativeOptions::new(target) })
    }

    pub fn audit_options(
        &self,
        entries: Vec<String>,
        target: Option<Target>,
    ) -> Result<AuditOptions, Failure> {
        let (wait_states, facts) = (self.wait_states, self.facts()?);
        let profile = self.limits().wants_profiles();
        Ok(AuditOptions { entries, target, wait_states, facts, profile, ..AuditOptions::default() })
    }

    /// Fails if the report passes a limit, or leaves a stack without a bound.
    pub fn refuse_breaches(&self, report: &Report) -> Result<(), Failure> {
        let breaches = self.limits().breaches(report);
        let said: String = breaches.iter().map(|breach| format!("error: {breach}\n")).collect();
        if said.is_empty() { Ok(()) } else { Err(Failure::Refused(said)) }
    }

    /// Prints the report. If it keeps the limits and bounds every stack, runs `accepted` first.
    pub fn enforce(
        &self,
        report: &Report,
        accepted: impl FnOnce() -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let text = if self.json { format!("{}\n", report.to_json()) } else { report.to_string() };
        // A breach is the graver failure, whether or not the report can be printed.
        self.refuse_breaches(report).inspect_err(|_| _ = print(&text))?;
        accepted().and_then(|()| print(&text))
    }
}
