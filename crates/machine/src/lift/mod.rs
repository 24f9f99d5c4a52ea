//! Decoders that turn a processor's instructions into the common [`crate::ir`].

mod x86;

use crate::Reason;
use crate::image::{Architecture, Image};
use crate::ir::{Instruction, Machine, Position};

pub trait Lifter {
    fn machine(&self) -> &'static Machine;

    fn lift(&mut self, image: &Image, at: Position) -> Result<Instruction, Reason>;
}

pub fn lifter(architecture: Architecture) -> Box<dyn Lifter> {
    match architecture {
        Architecture::X86_64 => Box::new(x86::X86::new()),
    }
}
