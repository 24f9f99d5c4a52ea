//! An x86-64 object, linked in this process's memory.
//!
//! The image is one mapping: a jump to each native, then the object's allocated sections. It is
//! writable while it is relocated, and from then on only readable and executable.

use std::collections::BTreeMap;

use memmap2::{Mmap, MmapMut};
use object::elf::SHF_ALLOC;
use object::{
    Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SectionFlags,
    SymbolIndex,
};

use super::LoadError;

/// `mov r9`, the sixth integer argument, which eight bytes follow.
const SET_LAST_ARGUMENT: [u8; 2] = [0x49, 0xB9];
/// `jmp [rip]`, which the eight bytes of its target follow. A native may be too far for a call.
const JUMP: [u8; 6] = [0xFF, 0x25, 0, 0, 0, 0];
const JUMP_BYTES: usize = 32;

/// Where an undefined symbol leads.
pub(super) struct Jump {
    pub target: usize,
    /// Is added to the arguments, in the last register for integers.
    pub last_argument: Option<usize>,
}

impl Jump {
    fn code(&self) -> Vec<u8> {
        let set = self.last_argument.map(|it| [&SET_LAST_ARGUMENT[..], &it.to_le_bytes()].concat());
        [&set.unwrap_or_default()[..], &JUMP, &self.target.to_le_bytes()].concat()
    }
}

pub(super) struct Image {
    memory: Mmap,
    /// The offset of each global symbol.
    symbols: BTreeMap<String, usize>,
}

impl From<object::Error> for LoadError {
    fn from(error: object::Error) -> Self {
        Self::Object(error.to_string())
    }
}

impl Image {
    pub(super) fn link(elf: &[u8], natives: &BTreeMap<&str, Jump>) -> Result<Self, LoadError> {
        let file = object::File::parse(elf)?;
        let mut end = natives.len() * JUMP_BYTES;
        let mut starts = BTreeMap::new();
        for section in file.sections() {
            if matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(SHF_ALLOC))
            {
                let start = end.next_multiple_of(section.align().max(1) as usize);
                starts.insert(section.index().0, start);
                end = start + section.size() as usize;
            }
        }
        let mut memory = MmapMut::map_anon(end)?;
        let mut jumps = BTreeMap::new();
        for (index, (name, jump)) in natives.iter().enumerate() {
            let code = jump.code();
            memory[index * JUMP_BYTES..][..code.len()].copy_from_slice(&code);
            jumps.insert(*name, index * JUMP_BYTES);
        }

        let offset_of = |index: SymbolIndex| -> Result<usize, LoadError> {
            let symbol = file.symbol_by_index(index)?;
            let (name, section) = (symbol.name()?, symbol.section_index());
            let defined =
                section.and_then(|it| starts.get(&it.0)).map(|it| it + symbol.address() as usize);
            let offset = defined.or_else(|| jumps.get(name).copied());
            offset.ok_or_else(|| LoadError::Object(format!("`{name}` is not defined")))
        };
        let base = memory.as_ptr() as i64;
        for section in file.sections() {
            let Some(&start) = starts.get(&section.index().0) else { continue };
            let data = section.data()?;
            memory[start..][..data.len()].copy_from_slice(data);
            for (offset, relocation) in section.relocations() {
                let unknown = || LoadError::Object(format!("{relocation:?} cannot be applied"));
                let RelocationTarget::Symbol(symbol) = relocation.target() else {
                    return Err(unknown());
                };
                let (at, target) =
                    (start + offset as usize, offset_of(symbol)? as i64 + relocation.addend());
                // The image is far smaller than 2 GiB, so every distance fits its field.
                let value = match (relocation.kind(), relocation.size()) {
                    (RelocationKind::Relative | RelocationKind::PltRelative, 32 | 64) => {
                        target - at as i64
                    }
                    (RelocationKind::Absolute, 64) => base + target,
                    _ => return Err(unknown()),
                };
                let bytes = usize::from(relocation.size() / 8);
                memory[at..][..bytes].copy_from_slice(&value.to_le_bytes()[..bytes]);
            }
        }

        let mut symbols = BTreeMap::new();
        for symbol in file.symbols().filter(|it| it.is_global() && it.section_index().is_some()) {
            symbols.insert(symbol.name()?.to_owned(), offset_of(symbol.index())?);
        }
        Ok(Self { memory: memory.make_exec()?, symbols })
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.memory
    }

    pub(super) fn address(&self, symbol: &str) -> Result<usize, LoadError> {
        let offset = self.symbols.get(symbol);
        let offset =
            offset.ok_or_else(|| LoadError::Object(format!("`{symbol}` is not defined")))?;
        Ok(self.memory.as_ptr().expose_provenance() + offset)
    }
}
