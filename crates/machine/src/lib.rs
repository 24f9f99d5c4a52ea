//! Bounds read from machine code.
//!
//! The analyser reads the bytes, symbols and relocations of an ELF file and nothing else. It
//! shares no code with the compiler, so a bound is true of what ships, whatever made it.

mod report;
mod request;

use object::Object;

pub use report::{
    Assumption, Entry, Error, Figure, Frame, Obstacle, OutsideCall, Place, Reason, Report,
};
pub use request::{Core, OutsideCost, Request};

/// Bounds the requested entries of a relocatable object or a linked ELF file.
pub fn analyse(elf: &[u8], _request: &Request) -> Result<Report, Error> {
    if !elf.starts_with(&object::elf::ELFMAG) {
        return Err(Error::NotElf);
    }
    let file = object::File::parse(elf).map_err(|error| Error::Malformed(error.to_string()))?;
    Err(Error::UnsupportedProcessor(format!("{:?}", file.architecture())))
}
