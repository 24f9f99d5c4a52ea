//! `plimsoll run`: calls an entry once, or steps a stream through its inputs.

use std::io::{self, BufWriter, IsTerminal};
use std::path::{Path, PathBuf};

use plimsoll::engine::Bytecode;
use plimsoll::ir::{Entry, EntryId, EntryKind, Interface, Parameter, Passing, Visibility};
use plimsoll::value::{self, MAX_PARTS};
use plimsoll::{EngineKind, Instance, Options, Source, Sources};

use super::Failure;
use super::inputs::Inputs;
use super::keys::read_key;
use super::outputs::{PendingFile, spare};
use super::program::{NO_ENTRY, compile};
use super::results::{Output, Results};
use super::signal::{self, Format, Pump};

#[derive(clap::Args)]
pub struct Run {
    /// A program, or bytecode from `build --emit bytecode`.
    file: PathBuf,
    /// A function's arguments or a stream's inputs, as source literals.
    #[arg(value_name = "VALUE", conflicts_with = "input")]
    values: Vec<String>,
    /// What runs the program. [default: native, or vm for bytecode]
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
    /// Give a shared field a value before the first call, such as `tuning.gain=0.5`. May be given more than once.
    #[arg(long, value_name = "FIELD=VALUE")]
    set: Vec<String>,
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
    pub fn execute(mut self) -> Result<(), Failure> {
        self.output.take_if(|path| path == Path::new("-"));
        let format = self.output.as_deref().and_then(Format::of);
        if self.sample_rate.is_some() && format != Some(Format::Wav) {
            return Err(Failure::usage("`--sample-rate` is for an `--output` that ends in .wav"));
        }
        let inputs = [&self.file].into_iter().chain(&self.input).map(PathBuf::as_path);
        self.output.iter().try_for_each(|output| spare(inputs.clone(), output))?;
        let bytes = plimsoll::read_file(&self.file)?;
        // By its name too, so that damage to its first bytes is not reported as bad source.
        if Bytecode::is_bytecode(&bytes) || self.file.extension().is_some_and(|it| it == "pbc") {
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
            return self.run(bytecode.instantiate().map_err(Failure::refused)?, None);
        }
        if !self.trust.is_empty() {
            return Err(Failure::refused(
                "with `--trust` only signed bytecode runs, and this is source",
            ));
        }
        let compiled = compile(Source::from_bytes(&self.file, bytes)?, &Options::default())?;
        self.output.iter().try_for_each(|output| spare(compiled.source_paths(), output))?;
        let engine = match self.engine {
            Some(EngineName::Vm) => EngineKind::Vm,
            None if !cfg!(feature = "llvm") => EngineKind::Vm,
            _ => EngineKind::Native,
        };
        let instance = compiled.instantiate(engine).map_err(Failure::refused)?;
        self.run(instance, Some(&compiled.analysis.sources))
    }

    /// The named entry, else `main`, else the only one.
    fn entry(&self, interface: &Interface) -> Result<EntryId, Failure> {
        let entries = interface.entries.values().filter(|entry| entry.kind != EntryKind::Init);
        let names: Vec<&str> = entries.map(|entry| entry.name.as_str()).collect();
        let name = match (&self.entry, &names[..]) {
            (_, []) => return Err(Failure::refused(NO_ENTRY)),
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

    fn run(&self, mut instance: Instance, sources: Option<&Sources>) -> Result<(), Failure> {
        let interface = instance.interface();
        let entry = self.entry(interface)?;
        let (id, entry) = (entry, &interface.entries[entry]);
        refuse_vast_values(entry, interface)?;
        self.set.iter().try_for_each(|setting| set_field(&mut instance, setting))?;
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
        let mut output = Output::new(results, sources, self.show_mut);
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
            output.answer(&reply.value, &values, entry, interface)?;
            if reply.done {
                break;
            }
        }
        Ok(())
    }
}

/// Each value that passes to or from the program is held whole, at many times its size in bytes.
fn refuse_vast_values(entry: &Entry, interface: &Interface) -> Result<(), Failure> {
    let natives = interface.natives.values().map(|it| (&it.name, &it.signature));
    for (name, signature) in natives.chain([(&entry.name, &entry.signature)]) {
        let mut types = signature.parameters.iter().map(|it| it.ty).chain(signature.result);
        if types.any(|ty| value::parts(interface, ty) > MAX_PARTS) {
            return Err(Failure::refused(format!(
                "`{name}` takes or gives a value of more than {MAX_PARTS} parts, which is the most that `run` holds; call it from a host"
            )));
        }
    }
    Ok(())
}

fn set_field(instance: &mut Instance, setting: &str) -> Result<(), Failure> {
    let interface = instance.interface();
    let refuse = |why: String| Failure::usage(format!("`--set`: {why}"));
    let (name, text) = setting.split_once('=').ok_or_else(|| refuse("write FIELD=VALUE".into()))?;
    let shared = interface.fields.iter().filter(|it| it.1.visibility == Visibility::Shared);
    let shared =
        shared.filter_map(|(id, it)| Some((format!("{}.{}", it.block, it.name), id, it.ty?)));
    let shared: Vec<_> = shared.collect();
    let Some(&(_, field, ty)) = shared.iter().find(|it| it.0 == name.trim()) else {
        let names: Vec<_> = shared.iter().map(|it| it.0.as_str()).collect();
        let names = if names.is_empty() { "none".into() } else { names.join(", ") };
        return Err(refuse(format!("`{name}` is not a shared field; the program has {names}")));
    };
    let parameter = Parameter { name: name.into(), ty, passing: Passing::Value };
    let value = value::parse(text, &parameter, interface).map_err(|it| refuse(it.to_string()))?;
    let fits = instance.set_field(field, &value);
    if fits { Ok(()) } else { Err(refuse(format!("`{name}` cannot hold that value"))) }
}
