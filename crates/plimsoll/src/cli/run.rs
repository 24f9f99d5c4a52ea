//! `plimsoll run`: calls an entry once, or steps a stream through its inputs.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use plimsoll::engine::Bytecode;
use plimsoll::ir::{Entry, EntryId, EntryKind, Interface};
use plimsoll::{Builtins, CallError, EngineKind, Instance, Options, Source, Value};

use super::failure::{Failure, compile};
use super::inputs::Inputs;
use super::keys::read_key;
use super::outputs::PendingFile;
use super::signal::{self, Format, Pump};

#[derive(clap::Args)]
pub struct Run {
    /// A program, or bytecode from `build --emit bytecode`.
    file: PathBuf,
    /// A function's arguments or a stream's inputs, as source literals.
    #[arg(value_name = "VALUE", conflicts_with = "input")]
    values: Vec<String>,
    /// [default: native, or vm for bytecode]
    #[arg(long)]
    engine: Option<EngineName>,
    /// An `export fn` to call in place of `main`.
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Read the values of one call or step from each line of this file, each row of a .csv or each frame of a .wav.
    #[arg(long, value_name = "PATH")]
    input: Option<PathBuf>,
    /// Write the results to this file, as rows if it is a .csv and as frames if it is a .wav.
    #[arg(long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The rate of a .wav output [default: the input's, or 48000]
    #[arg(long, value_name = "HZ", requires = "output")]
    sample_rate: Option<u32>,
    /// Stop after this many steps.
    #[arg(long, value_name = "N")]
    steps: Option<u64>,
    /// After each result, print what the call left in each `&mut` argument.
    #[arg(long)]
    show_mut: bool,
    /// Run only bytecode that this public key has signed. May be given more than once.
    #[arg(long, value_name = "KEY")]
    trust: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum EngineName {
    Native,
    Vm,
}

impl Run {
    pub fn execute(self) -> Result<(), Failure> {
        let bytes = plimsoll::read_file(&self.file)?;
        if Bytecode::is_bytecode(&bytes) {
            if self.engine == Some(EngineName::Native) {
                return Err(Failure::usage(
                    "bytecode runs only on the VM; leave out `--engine native`",
                ));
            }
            let keys: Vec<_> =
                self.trust.iter().map(|path| read_key(path)).collect::<Result<_, _>>()?;
            let bytecode = if keys.is_empty() {
                Bytecode::load(bytes)
            } else {
                Bytecode::load_signed(bytes, &keys)
            };
            let bytecode = bytecode
                .map_err(|error| Failure::refused(format!("{}: {error}", self.file.display())))?;
            return self.run(bytecode.instantiate().map_err(Failure::refused)?);
        }
        if !self.trust.is_empty() {
            return Err(Failure::refused(
                "with `--trust` only signed bytecode runs, and this is source",
            ));
        }
        let compiled = compile(Source::from_bytes(&self.file, bytes)?, &Options::default())?;
        let engine = match self.engine {
            Some(EngineName::Vm) => EngineKind::Vm,
            None if !cfg!(feature = "llvm") => EngineKind::Vm,
            _ => EngineKind::Native,
        };
        self.run(compiled.instantiate(engine).map_err(Failure::refused)?)
    }

    /// The named entry, else `main`, else the only one.
    fn entry(&self, interface: &Interface) -> Result<EntryId, Failure> {
        let entries = interface.entries.values().filter(|entry| entry.kind != EntryKind::Init);
        let names: Vec<&str> = entries.map(|entry| entry.name.as_str()).collect();
        let name = match (&self.entry, &names[..]) {
            (_, []) => {
                return Err(Failure::refused("the program has no `main` and no `export fn`"));
            }
            (Some(name), _) => name,
            (None, &[only]) => only,
            (None, _) => "main",
        };
        interface.entry_named(name).ok_or_else(|| {
            Failure::usage(format!(
                "the program has no entry `{name}`; give `--entry` one of: {}",
                names.join(", ")
            ))
        })
    }

    fn run(&self, mut instance: Instance) -> Result<(), Failure> {
        let interface = instance.interface();
        let entry = self.entry(interface)?;
        let (id, entry) = (entry, &interface.entries[entry]);
        // Results on a terminal would be drawn over.
        let shows_progress = self.output.is_some() || !io::stdout().is_terminal();
        let mut inputs = Inputs::new(
            &self.values,
            self.input.as_deref(),
            shows_progress,
            self.steps.is_some(),
            entry,
            interface,
        )?;

        let cannot_write = Failure::writing(self.output.as_deref());
        let pending =
            self.output.as_deref().map(PendingFile::create).transpose().map_err(&cannot_write)?;
        let results = match pending.as_ref().zip(self.output.as_deref()) {
            None => Results::Printed,
            Some((PendingFile { file, .. }, path)) => match Format::of(path) {
                None => Results::Lines(BufWriter::new(file), path),
                Some(format) => {
                    let input = (inputs.signal().map(|it| &*it), self.sample_rate);
                    Results::Signal(Box::new(signal::Writer::new(
                        format,
                        (file, path),
                        input,
                        entry,
                        interface,
                    )?))
                }
            },
        };
        let builtins = Builtins::new(BufWriter::new(io::stdout().lock()));
        let mut output = Output { builtins, results, calls_answered: 0 };
        let outcome = self.feed(&mut instance, id, inputs, &mut output);
        let flushed = output.flush();
        // What a stream gave before it faulted is worth keeping.
        let faulted_later = matches!(outcome, Err(Failure::Fault(_))) && output.calls_answered > 0;
        drop(output);
        if let Some(pending) =
            pending.filter(|_| flushed.is_ok() && (outcome.is_ok() || faulted_later))
        {
            pending.commit().map_err(&cannot_write)?;
        }
        outcome.and(flushed)
    }

    fn feed(
        &self,
        instance: &mut Instance,
        id: EntryId,
        mut inputs: Inputs,
        output: &mut Output,
    ) -> Result<(), Failure> {
        let interface = instance.interface();
        let entry = &interface.entries[id];
        if let (Some(reader), Results::Signal(writer)) = (inputs.signal(), &mut output.results)
            && let Some(mut pump) = Pump::new(reader, writer, instance)
        {
            let outcome = pump.run(instance, id, self.steps.unwrap_or(u64::MAX))?;
            output.calls_answered = pump.calls_answered;
            return outcome.map_err(|error| output.explain(error, entry, &inputs));
        }
        while self.steps.is_none_or(|most| output.calls_answered < most) {
            // Whoever is at the other end of the pipe may be waiting for the last answer.
            if inputs.may_block() {
                output.flush()?;
            }
            let Some(mut values) = inputs.next(entry, interface)? else { break };
            let reply = instance.call(id, &mut values, &mut output.builtins);
            let reply = reply.map_err(|error| output.explain(error, entry, &inputs))?;

            let changed = entry.signature.parameters.iter().zip(&values);
            let changed =
                changed.filter(|(it, _)| self.show_mut && it.passing.is_mutable()).map(|it| it.1);
            let mut shown =
                [&reply.value].into_iter().chain(changed).filter(|&it| *it != Value::Unit);
            let mut print =
                |to: &mut dyn Write| shown.try_for_each(|value| writeln!(to, "{value}"));
            match &mut output.results {
                Results::Printed => {
                    print(&mut output.builtins.output).map_err(Failure::writing(None))?
                }
                Results::Lines(file, path) => print(file).map_err(Failure::writing(Some(path)))?,
                Results::Signal(signal) => signal.write(&reply.value, &values, interface)?,
            }
            output.calls_answered += 1;
            if reply.done {
                break;
            }
        }
        Ok(())
    }
}

/// `println` writes to standard output, and results do too unless they have a file.
struct Output<'a> {
    builtins: Builtins<BufWriter<io::StdoutLock<'static>>>,
    results: Results<'a>,
    calls_answered: u64,
}

enum Results<'a> {
    Printed,
    Lines(BufWriter<&'a std::fs::File>, &'a Path),
    Signal(Box<signal::Writer<'a>>),
}

impl Output<'_> {
    fn flush(&mut self) -> Result<(), Failure> {
        let printed = self.builtins.output.flush().map_err(Failure::writing(None));
        printed.and(match &mut self.results {
            Results::Printed => Ok(()),
            Results::Lines(file, path) => file.flush().map_err(Failure::writing(Some(path))),
            Results::Signal(signal) => signal.flush(),
        })
    }

    fn explain(&mut self, error: CallError, entry: &Entry, inputs: &Inputs) -> Failure {
        let (step, place) = (entry.is_step().then_some(self.calls_answered + 1), inputs.place());
        match error {
            _ if let Some(error) = self.builtins.output_error.take() => {
                Failure::writing(None)(error)
            }
            CallError::Fault(fault) => {
                let meaning = match &self.builtins.missing {
                    Some(native) => format!(
                        "`run` provides `println`, `math::*` and `audio::*`, but not `{native}`"
                    ),
                    None => fault.kind.meaning().into(),
                };
                let during = step.map(|step| format!("  in step {step}\n")).unwrap_or_default();
                let from = place.map(|place| format!("  on {place}\n")).unwrap_or_default();
                Failure::Fault(format!("fault: {fault}\n  {meaning}\n{during}{from}"))
            }
            other => Failure::refused(other),
        }
    }
}
