//! Where `run` puts what each call gives, and how it words a call that fails.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use plimsoll::ir::{Entry, FaultKind, Interface};
use plimsoll::{Builtins, CallError, Fault, Sources, Value};

use super::inputs::Inputs;
use super::{Failure, signal};

/// A fault quotes this many characters of an `assert`.
const QUOTED: usize = 200;

pub enum Results<'a> {
    Printed,
    Lines(BufWriter<&'a File>, &'a Path),
    Signal(Box<signal::Writer<'a>>),
}

/// `println` writes to standard output, and results do too unless they have a file.
pub struct Output<'a> {
    pub builtins: Builtins<BufWriter<io::StdoutLock<'static>>>,
    pub results: Results<'a>,
    pub calls_answered: u64,
    /// Absent for bytecode.
    sources: Option<&'a Sources>,
    /// Whether each `&mut` argument is printed after the result.
    shows_mut: bool,
}

impl<'a> Output<'a> {
    pub fn new(results: Results<'a>, sources: Option<&'a Sources>, shows_mut: bool) -> Self {
        let builtins = Builtins::new(BufWriter::new(io::stdout().lock()));
        Self { builtins, results, calls_answered: 0, sources, shows_mut }
    }

    pub fn answer(
        &mut self,
        result: &Value,
        arguments: &[Value],
        entry: &Entry,
        interface: &Interface,
    ) -> Result<(), Failure> {
        let changed = entry.signature.parameters.iter().zip(arguments);
        let changed =
            changed.filter(|(it, _)| self.shows_mut && it.passing.is_mutable()).map(|it| it.1);
        let mut shown = [result].into_iter().chain(changed).filter(|&it| *it != Value::Unit);
        let mut print = |to: &mut dyn Write| shown.try_for_each(|value| writeln!(to, "{value}"));
        match &mut self.results {
            Results::Printed => print(&mut self.builtins.output).map_err(Failure::writing(None))?,
            Results::Lines(file, path) => print(file).map_err(Failure::writing(Some(path)))?,
            Results::Signal(signal) => signal.write(result, arguments, interface)?,
        }
        self.calls_answered += 1;
        Ok(())
    }

    pub fn flush(&mut self) -> Result<(), Failure> {
        let printed = self.builtins.output.flush().map_err(Failure::writing(None));
        printed.and(match &mut self.results {
            Results::Printed => Ok(()),
            Results::Lines(file, path) => file.flush().map_err(Failure::writing(Some(path))),
            Results::Signal(signal) => signal.flush(),
        })
    }

    pub fn explain(&mut self, error: CallError, entry: &Entry, inputs: &Inputs) -> Failure {
        let (step, place) = (entry.is_step().then_some(self.calls_answered + 1), inputs.place());
        match error {
            _ if let Some(error) = self.builtins.output_error.take() => {
                Failure::writing(None)(error)
            }
            CallError::Fault(fault) => {
                let meaning = self.meaning(&fault);
                let during = step.map(|step| format!("  in step {step}\n")).unwrap_or_default();
                let from = place.map(|place| format!("  on {place}\n")).unwrap_or_default();
                Failure::Fault(format!("fault: {fault}\n  {meaning}\n{during}{from}"))
            }
            other => Failure::refused(other),
        }
    }

    fn meaning(&self, fault: &Fault) -> String {
        let meaning = fault.kind.meaning();
        match fault.kind {
            FaultKind::Native if let Some(refusal) = &self.builtins.refusal => refusal.to_string(),
            // Its message is in no object, but the source has it.
            FaultKind::Assert if let Some(line) = self.line_of(fault) => {
                let line = line.trim().chars().filter(|it| !it.is_control()).take(QUOTED);
                format!("{meaning}: {}", line.collect::<String>())
            }
            _ => meaning.into(),
        }
    }

    fn line_of(&self, fault: &Fault) -> Option<&'a str> {
        let sources = self.sources?;
        let file = sources.files().find(|&it| sources.name(it) == fault.file)?;
        Some(sources.snippet(sources.line(file, fault.location.line)?))
    }
}
