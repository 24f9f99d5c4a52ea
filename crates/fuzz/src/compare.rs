//! Runs one program every way that there is, and holds each against the reference: the evaluator
//! on the front end's own IR, before any proof, optimisation or lowering of streams.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use plimsoll::engine::Bytecode;
use plimsoll::{Compiled, EngineKind, Instance, Options, Source};
use plimsoll_opt::{Processor, VectorUnit, specialise};
use plimsoll_runtime::vm::Usage;

use crate::objects::Built;
use crate::transcript::{Transcript, drive};

/// The generator does not rule out a text that grows without bound, or a literal that breaks a
/// refinement.
const RIGHT_REFUSALS: [&str; 2] = ["E0607", "E0315"];

/// How far a program is taken. Each level includes the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub enum Reach {
    /// The evaluator and the VM
    Vm,
    /// Native code that this processor runs
    Native,
    /// Native code for any target, traced and held against its bounds
    Traced,
}

#[derive(Debug)]
pub struct Failure {
    /// What went wrong, in words that stay the same while the program shrinks.
    pub kind: String,
    pub detail: String,
}

pub enum Verdict {
    Agreed {
        faults: usize,
        /// The optimised object, if the run got that far.
        built: Option<Built>,
    },
    /// Rightly refused.
    Declined,
}

pub fn failure<E: Display>(kind: impl Into<String>) -> impl FnOnce(E) -> Failure {
    |detail| Failure { kind: kind.into(), detail: detail.to_string() }
}

/// `seed` chooses the inputs and the targets.
pub fn compare(source: &str, seed: u64, reach: Reach) -> Result<Verdict, Failure> {
    catch_unwind(AssertUnwindSafe(|| compare_all(source, seed, reach))).unwrap_or_else(|panic| {
        let message = panic
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(panic.downcast_ref::<&str>().copied());
        let message = message.unwrap_or_default();
        Err(failure(format!("panic: {:.60}", message.replace(|it: char| it.is_ascii_digit(), "")))(
            message,
        ))
    })
}

fn compare_all(source: &str, seed: u64, reach: Reach) -> Result<Verdict, Failure> {
    let (mut reference, mut built) = (None, None);
    for (optimise, level) in [(false, "unoptimised"), (true, "optimised")] {
        let options = Options {
            optimise,
            keep_reference: !optimise,
            verify: true,
            narrow: seed.is_multiple_of(3),
            replaceable: seed.is_multiple_of(7),
            ..Options::default()
        };
        let compiled = match plimsoll::compile(Source::new("generated.plim", source), &options) {
            Ok(compiled) => compiled,
            Err(refusal) => {
                let code =
                    refusal.diagnostics.iter().find(|it| it.is_error()).map_or("", |it| it.code);
                return if RIGHT_REFUSALS.contains(&code) {
                    Ok(Verdict::Declined)
                } else {
                    Err(failure(format!("refused with {code}"))(refusal))
                };
            }
        };
        let reference = reference.get_or_insert_with(|| {
            let evaluator =
                compiled.instantiate(EngineKind::Evaluator).expect("the evaluator always starts");
            drive(evaluator, seed, |_, _| {})
        });
        reference
            .error
            .as_ref()
            .map_or(Ok(()), |error| Err(failure("the reference stops")(error)))?;

        let comparison = Comparison { compiled: &compiled, reference, seed, level };
        comparison
            .agrees("IR", &drive(Instance::evaluate(&compiled.program.module), seed, |_, _| {}))?;
        if optimise {
            comparison.vectorised()?;
        }
        comparison.vm()?;
        if reach >= Reach::Traced && optimise {
            built = Some(comparison.traced()?);
        } else if reach >= Reach::Native {
            built = Some(comparison.native()?);
        }
    }
    Ok(Verdict::Agreed { faults: reference.map_or(0, |it| it.faults), built })
}

pub struct Comparison<'a> {
    pub compiled: &'a Compiled,
    reference: &'a Transcript,
    pub seed: u64,
    level: &'a str,
}

impl Comparison<'_> {
    pub fn failure<E: Display>(&self, what: &str) -> impl FnOnce(E) -> Failure + use<E> {
        failure(format!("{} {what}", self.level))
    }

    pub fn agrees(&self, engine: &str, found: &Transcript) -> Result<(), Failure> {
        if let Some(error) = &found.error {
            return Err(self.failure(&format!("{engine} stops"))(error));
        }
        let wanted = &self.reference.lines;
        let Some(line) = wanted.iter().zip(&found.lines).position(|(a, b)| a != b) else {
            return Ok(());
        };
        let detail = format!(
            "{}\nwanted:{}\nfound: {}",
            wanted[..line].join("\n"),
            wanted[line],
            found.lines[line]
        );
        Err(self.failure(&format!("{engine} disagrees"))(detail))
    }

    /// The evaluator tests each claim and each access of the guarded loops, as no processor can.
    fn vectorised(&self) -> Result<(), Failure> {
        // Five kinds of program take turns, so seven here do.
        let units = VectorUnit::ALL.into_iter().chain([VectorUnit::Avx512; 2]);
        let processor = { units }
            .nth(self.seed as usize % 7)
            .map_or(Processor::SMALLEST, Processor::with_vectors);
        let (Cow::Owned(program), _) = specialise(&self.compiled.program, processor) else {
            return Ok(());
        };
        plimsoll::ir::verify(&program.module).map_err(self.failure("vectorised IR is invalid"))?;
        self.agrees(
            "vectorised IR",
            &drive(Instance::evaluate(&program.module), self.seed, |_, _| {}),
        )
    }

    fn vm(&self) -> Result<(), Failure> {
        let bytecode = Bytecode::compile(&self.compiled.program)
            .map_err(self.failure("bytecode is refused"))?;
        let instance = bytecode.instantiate().map_err(self.failure("VM does not start"))?;
        self.agrees("VM", &drive(instance, self.seed, |_, _| {}))?;

        let (meter, mut excess) = (Cell::new(Usage::default()), None);
        let instance =
            bytecode.instantiate_metered(&meter).map_err(self.failure("VM does not start"))?;
        let metered = drive(instance, self.seed, |entry, called| {
            let (usage, bound) = (meter.get(), bytecode.bounds(entry));
            if usage.cost > bound.cost || usage.slots > bound.slots {
                excess = Some(format!("{usage:?} passes {bound:?}"));
            }
            for (id, native) in &bytecode.interface().natives {
                let calls = called.iter().filter(|symbol| **symbol == native.symbol).count() as u64;
                if calls > 0 && calls > bytecode.native_calls(entry, id) {
                    excess = Some(format!("{calls} calls of {}", native.name));
                }
            }
        });
        self.agrees("metered VM", &metered)?;
        excess.map_or(Ok(()), |excess| Err(self.failure("VM passes a bound")(excess)))
    }
}
