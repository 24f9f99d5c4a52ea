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

use self::image::Image;
pub use self::image::{SourceFrame, demangle};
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
    let mut image = Image::load(elf)?;
    let model = |core| {
        Model::new(core, image.architecture, request.wait_states).ok_or(Error::WrongCore(core))
    };
    let model = request.core.map(model).transpose()?;
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(THREAD_STACK_BYTES);
        let running = thread.spawn_scoped(scope, || {
            stated::apply_costs(&mut image, request)?;
            analysis::report(&image, request, model)
        });
        let running = running.map_err(|error| Error::NoThread(error.to_string()))?;
        running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// What a file's build attributes say that it is for: the name of a target, or of an instruction set.
pub fn target_of(elf: &[u8]) -> Result<String, Error> {
    Ok(Image::load(elf)?.target().into())
}
