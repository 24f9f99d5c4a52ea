//! Adds bounds to a finished object, as absolute symbols and a certificate. No byte of code or
//! data changes.

use object::build::elf::{Builder, SectionData};
use object::elf;

use crate::SymbolClash;

pub const CERTIFICATE_SECTION: &str = ".plimsoll.certificate";

#[derive(Debug, thiserror::Error)]
pub enum BoundSymbolError {
    #[error(transparent)]
    Clash(#[from] SymbolClash),
    #[error("the object cannot be rewritten: {0}")]
    Malformed(#[from] object::build::Error),
}

/// A copy of `object` that defines each name. A value too wide for a symbol is left out.
pub fn add_bound_symbols(
    object: &[u8],
    bounds: &[(String, u64)],
    certificate: &[u8],
) -> Result<Vec<u8>, BoundSymbolError> {
    let mut builder = Builder::read(object)?;
    let widest = if builder.is_64 { u64::MAX } else { u32::MAX.into() };
    let mut taken: rustc_hash::FxHashSet<Vec<u8>> =
        builder.symbols.iter().map(|symbol| symbol.name.to_vec()).collect();
    for (name, value) in bounds.iter().filter(|(_, value)| *value <= widest) {
        if !taken.insert(name.as_bytes().to_vec()) {
            return Err(SymbolClash(name.clone()).into());
        }
        let symbol = builder.symbols.add();
        symbol.name = name.as_str().into();
        symbol.set_st_info(elf::STB_GLOBAL, elf::STT_NOTYPE);
        symbol.st_shndx = elf::SHN_ABS;
        symbol.st_value = *value;
    }
    let section = builder.sections.add();
    (section.name, section.sh_type) = (CERTIFICATE_SECTION.into(), elf::SHT_PROGBITS);
    (section.sh_addralign, section.data) = (1, SectionData::Data(certificate.into()));
    // The 32-bit targets are bare metal, where GCC writes no such note. Given one, GNU ld warns of
    // each object that has none.
    for section in &mut builder.sections {
        section.delete |= !builder.is_64 && section.name.as_slice() == b".note.GNU-stack";
    }
    // LLVM keeps the names of sections and of symbols in one table, and the writer wants two.
    if !builder.sections.iter().any(|it| matches!(it.data, SectionData::SectionString)) {
        let names = builder.sections.add();
        (names.name, names.sh_type) = (".shstrtab".into(), elf::SHT_STRTAB);
        names.data = SectionData::SectionString;
    }
    let mut bytes = Vec::new();
    builder.write(&mut bytes)?;
    Ok(bytes)
}
