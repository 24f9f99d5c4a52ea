//! Bounds read from machine code.
//!
//! The analyser reads the bytes, symbols and relocations of an ELF file and nothing else. It
//! shares no code with the compiler, so a bound is true of what ships, whatever made it.
//!
//! `image` loads the file and `lift` turns its instructions into the one `ir` that all the rest
//! works on. `flow` finds blocks and loops. `walk` runs each function on the symbolic values of
//! `value`, and `solve` bounds those. `graph` follows pointers from call to call and adds up the
//! stack, `time` adds up the time, and `firmware` adds what interrupts put on top.

mod analysis;
#[cfg(test)]
mod checks;
mod firmware;
mod flow;
mod graph;
mod image;
mod ir;
mod lift;
mod profile;
mod program;
mod references;
mod report;
mod request;
mod solve;
mod stated;
mod time;
#[cfg_attr(not(feature = "sleigh"), expect(dead_code, reason = "no x86-64 core has a model"))]
mod timing;
mod value;
mod walk;

use std::sync::mpsc;
use std::thread;

use self::image::{Architecture, Image};
pub use self::image::{SourceFrame, demangle};
use self::lift::Lifter;
pub use self::profile::{Activation, Callsite, Listed, Profile, ProfiledLoop, Step, Unit};
pub use self::report::{
    Assumption, Entry, Error, Figure, Frame, LoopBound, Obstacle, OutsideCall, Place, Reason,
    Report, Role, Room, Share, SystemStack,
};
pub use self::request::{Core, Facts, Interrupt, OutsideCost, Request, Scope, StackSizes, Task};
use self::timing::Model;

/// Room for the analysis to recurse along the longest chain of calls that it follows.
const THREAD_STACK_BYTES: usize = 1 << 30;

/// Bounds the requested entries of a relocatable object or a linked ELF file.
pub fn analyse(elf: &[u8], request: &Request) -> Result<Report, Error> {
    thread::scope(|scope| joined(start_with_room(scope, || analyse_with(None, elf, request))?))
}

/// The same for a file for `target` that is yet to be made. An instruction set's description takes
/// about as long to load as a small file takes to compile, so the two are done side by side.
pub fn make_and_analyse<T, E: From<Error>>(
    target: &str,
    make: impl FnOnce() -> Result<T, E>,
    elf_of: fn(&T) -> &[u8],
    request: &Request,
) -> Result<(T, Report), E> {
    let expected = match Core::of_target(target) {
        Some(Core::CortexM0Plus | Core::CortexM4) => Architecture::Thumb,
        Some(Core::PicoRv32 | Core::Ibex | Core::Hazard3) => Architecture::Riscv32,
        None if target == "aarch64" => Architecture::Aarch64,
        None => Architecture::X86_64,
    };
    // `make` stays on this thread, whose stack may be large already: a third would not fit in 4 GB.
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel::<Vec<u8>>();
        let analysing = start_with_room(scope, move || {
            let lifter = model(expected, request).and_then(|model| lift::lifter(expected, model));
            let elf = receiver.recv().ok()?;
            Some(analyse_with(lifter.ok().map(|it| (expected, it)), &elf, request))
        })?;
        let made = make()?;
        _ = sender.send(elf_of(&made).to_vec());
        let report = joined(analysing).expect("the file has been sent")?;
        Ok((made, report))
    })
}

/// Uses the lifter that is `ready` if it is for the file's instruction set.
fn analyse_with(
    ready: Option<(Architecture, Box<dyn Lifter>)>,
    elf: &[u8],
    request: &Request,
) -> Result<Report, Error> {
    let mut image = Image::load(elf)?;
    let model = model(image.architecture, request)?;
    stated::apply_costs(&mut image, request)?;
    let lifter = match ready {
        Some((architecture, lifter)) if architecture == image.architecture => lifter,
        _ => lift::lifter(image.architecture, model)?,
    };
    analysis::report(&image, request, model, lifter)
}

fn model(architecture: Architecture, request: &Request) -> Result<Option<Model>, Error> {
    let model =
        |core| Model::new(core, architecture, request.wait_states).ok_or(Error::WrongCore(core));
    request.core.map(model).transpose()
}

fn start_with_room<'scope, T: Send + 'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Result<thread::ScopedJoinHandle<'scope, T>, Error> {
    let thread = thread::Builder::new().stack_size(THREAD_STACK_BYTES);
    thread.spawn_scoped(scope, work).map_err(|error| Error::NoThread(error.to_string()))
}

fn joined<T>(running: thread::ScopedJoinHandle<'_, T>) -> T {
    running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// What a file's build attributes say that it is for: the name of a target, or of an instruction set.
pub fn target_of(elf: &[u8]) -> Result<String, Error> {
    Ok(Image::load(elf)?.target().into())
}
