//! Applies relocations: an object's own, or the dynamic ones of a linked file.

use object::elf::{self, RelocationType};
use object::read::elf::{Rela, SectionHeader};
use object::{
    File, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, Relocation, RelocationFlags,
    RelocationTarget, SymbolKind,
};

use super::Architecture;
use super::load::{Loader, is_indirect};
use crate::Error;

/// The bytes that a relocation of unknown type is taken to cover.
const UNKNOWN_FIELD_BYTES: u64 = 8;

/// One relocation, with its symbol resolved.
pub struct Fixup {
    pub kind: RelocationType,
    pub place: u64,
    pub symbol: u64,
    pub addend: i64,
}

impl Fixup {
    pub fn target(&self) -> u64 {
        self.symbol.wrapping_add_signed(self.addend)
    }

    pub fn distance(&self) -> i64 {
        self.target().wrapping_sub(self.place) as i64
    }
}

impl Loader<'_> {
    pub fn relocate(&mut self) -> Result<(), Error> {
        let file = self.file;
        if self.image.relocatable {
            for section in file.sections() {
                // The low half of a RISC-V address is taken from its upper half, which may come later.
                let is_low_half = |relocation: &Relocation| {
                    matches!(
                        relocation.flags(),
                        RelocationFlags::Elf {
                            r_type: elf::R_RISCV_PCREL_LO12_I | elf::R_RISCV_PCREL_LO12_S
                        }
                    )
                };
                let mut relocations: Vec<_> = section.relocations().collect();
                relocations.sort_by_key(|(_, relocation)| is_low_half(relocation));
                for (offset, relocation) in relocations {
                    if let Some(place) = self.address_in(section.index(), offset) {
                        self.apply(place, &relocation, file.symbol_table())?;
                    }
                }
            }
        } else {
            for (place, relocation) in file.dynamic_relocations().into_iter().flatten() {
                self.apply(place, &relocation, file.dynamic_symbol_table())?;
            }
            self.find_resolvers()?;
        }
        Ok(())
    }

    /// A static executable has these relocations too, though it has no dynamic ones.
    fn find_resolvers(&mut self) -> Result<(), Error> {
        let File::Elf64(file) = self.file else { return Ok(()) };
        let (endian, is_x86) = (file.endian(), self.image.architecture == Architecture::X86_64);
        let wanted = if is_x86 { elf::R_X86_64_IRELATIVE } else { elf::R_AARCH64_IRELATIVE };
        for section in file.elf_section_table().iter() {
            let Some((all, _)) = section.rela(endian, file.data())? else { continue };
            for relocation in all.iter().filter(|it| it.r_type(endian, false) == wanted) {
                let place = relocation.r_offset(endian);
                self.image.unsettled.extend(place..place.saturating_add(UNKNOWN_FIELD_BYTES));
                self.image.resolvers.insert(place, relocation.r_addend(endian) as u64);
            }
        }
        Ok(())
    }

    fn apply(
        &mut self,
        place: u64,
        relocation: &Relocation,
        symbols: Option<object::SymbolTable<'_, '_>>,
    ) -> Result<(), Error> {
        let symbol = match (relocation.target(), symbols) {
            (RelocationTarget::Symbol(index), Some(symbols)) => {
                self.resolve(&symbols.symbol_by_index(index)?)?
            }
            (RelocationTarget::Absolute, _) => Some(0),
            _ => None,
        };
        let applied = symbol.and_then(|symbol| {
            let RelocationFlags::Elf { r_type: kind } = relocation.flags() else { return None };
            let fixup = Fixup { kind, place, symbol, addend: relocation.addend() };
            match self.image.architecture {
                Architecture::Thumb if relocation.has_implicit_addend() => self.apply_thumb(fixup),
                _ if relocation.has_implicit_addend() => None,
                Architecture::Thumb => None,
                Architecture::Aarch64 => self.apply_aarch64(fixup),
                Architecture::Riscv32 => self.apply_riscv(fixup),
                Architecture::X86_64 => self.apply_x86(fixup),
            }
        });
        if applied.is_none() {
            self.image.unsettled.extend(place..place.saturating_add(UNKNOWN_FIELD_BYTES));
        }
        Ok(())
    }

    /// A definition that another file can replace counts as outside.
    fn resolve(&mut self, symbol: &object::Symbol<'_, '_>) -> Result<Option<u64>, Error> {
        let replaceable = symbol.is_weak() || !self.image.relocatable;
        if symbol.is_undefined() || symbol.is_common() || replaceable {
            return Ok(Some(self.outside_address(symbol.name()?)));
        }
        let is_plain = !is_indirect(symbol) && symbol.kind() != SymbolKind::Tls;
        Ok(self.defined_address(symbol).filter(|_| is_plain))
    }

    pub fn write(&mut self, place: u64, value: u64, bytes: usize) -> Option<()> {
        let index = self.image.section_index(place)?;
        let section = &mut self.image.sections[index];
        let field = section.bytes[(place - section.start) as usize..].get_mut(..bytes)?;
        field.copy_from_slice(&value.to_le_bytes()[..bytes]);
        Some(())
    }

    pub fn write_pointer(&mut self, place: u64, target: u64, bytes: usize) -> Option<()> {
        self.image.pointers.insert(place);
        self.write(place, target, bytes)
    }

    fn write_distance(&mut self, fixup: &Fixup) -> Option<()> {
        self.write(fixup.place, i32::try_from(fixup.distance()).ok()? as u64, 4)
    }

    fn apply_x86(&mut self, fixup: Fixup) -> Option<()> {
        match fixup.kind {
            elf::R_X86_64_NONE => Some(()),
            elf::R_X86_64_64
            | elf::R_X86_64_RELATIVE
            | elf::R_X86_64_GLOB_DAT
            | elf::R_X86_64_JUMP_SLOT => self.write_pointer(fixup.place, fixup.target(), 8),
            elf::R_X86_64_32 | elf::R_X86_64_32S => self.write_pointer(
                fixup.place,
                i32::try_from(fixup.target() as i64).ok()? as u64,
                4,
            ),
            elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => self.write_distance(&fixup),
            elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => {
                let symbol = self.table_slot(fixup.symbol);
                self.write_distance(&Fixup { symbol, ..fixup })
            }
            _ => None,
        }
    }
}
