//! Decoders that turn a processor's instructions into the common [`crate::ir`].

#[cfg(feature = "sleigh")]
mod sleigh;
mod x86;

use crate::image::{Architecture, Image};
use crate::ir::{Instruction, Machine, Position};
use crate::timing::Model;
use crate::{Error, Reason};

/// `mret` and `sret`.
pub const RISCV_TRAP_RETURNS: [u64; 2] = [0x3020_0073, 0x1020_0073];

pub trait Lifter {
    fn machine(&self) -> &'static Machine;

    fn lift(&mut self, image: &Image, at: Position) -> Result<Instruction, Reason>;

    /// The text of the instruction that starts `bytes`, which must be one that lifts.
    fn assembly(&self, bytes: &[u8], at: Position) -> Option<String>;
}

/// With a model, instructions come with their cycles.
pub fn lifter(architecture: Architecture, model: Option<Model>) -> Result<Box<dyn Lifter>, Error> {
    #[cfg(feature = "sleigh")]
    if let Some(lifter) = sleigh::SleighLifter::new(architecture, model) {
        return Ok(Box::new(lifter));
    }
    match (architecture, model) {
        (Architecture::X86_64, None) => Ok(Box::new(x86::X86::new())),
        _ => Err(Error::UnsupportedProcessor(format!("{architecture:?}"))),
    }
}
