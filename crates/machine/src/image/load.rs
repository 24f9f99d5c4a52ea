//! Reads sections and symbols, and gives an address to whatever lacks one.

use std::collections::BTreeMap;

use object::elf::{SHF_ALLOC, SHF_EXECINSTR, SHF_WRITE, SHT_NOBITS};
use object::{
    File, Object, ObjectKind, ObjectSection, ObjectSymbol, SectionFlags, SectionIndex, SymbolKind,
};

use super::{Architecture, Image, Section, Symbol};
use crate::Error;

/// Where an object's first section goes.
const OBJECT_BASE: u64 = 0x1_0000;
/// Addresses stay below this, so that sums of two never wrap.
const ADDRESS_LIMIT: u64 = u64::MAX - (1 << 24);
/// Keeps one section's end apart from the next one's start.
const GAP: u64 = 16;

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Error::Malformed(error.to_string())
    }
}

pub(super) struct Loader<'a> {
    pub file: &'a File<'a>,
    pub image: Image,
    /// What to add to an address in each loaded section, by section index.
    shifts: BTreeMap<usize, u64>,
    outside_by_name: BTreeMap<String, u64>,
    /// The slot of the global offset table that holds each address.
    slots: BTreeMap<u64, u64>,
    /// What each RISC-V `auipc` is the upper part of.
    pub upper_distances: BTreeMap<u64, i64>,
    free: u64,
}

impl Image {
    pub fn load(elf: &[u8]) -> Result<Image, Error> {
        if !elf.starts_with(&object::elf::ELFMAG) {
            return Err(Error::NotElf);
        }
        let file = File::parse(elf)?;
        let architecture = match file.architecture() {
            other if !file.is_little_endian() => {
                return Err(Error::UnsupportedProcessor(format!("big-endian {other:?}")));
            }
            object::Architecture::X86_64 => Architecture::X86_64,
            object::Architecture::Aarch64 => Architecture::Aarch64,
            object::Architecture::Arm => Architecture::Thumb,
            object::Architecture::Riscv32 => Architecture::Riscv32,
            other => return Err(Error::UnsupportedProcessor(format!("{other:?}"))),
        };
        let image = Image {
            architecture,
            movable: file.kind() != ObjectKind::Executable,
            code_bytes: 0,
            references: Default::default(),
            relocatable: file.kind() == ObjectKind::Relocatable,
            sections: Vec::new(),
            functions: BTreeMap::new(),
            names: BTreeMap::new(),
            objects: BTreeMap::new(),
            outside: BTreeMap::new(),
            pointers: Default::default(),
            unsettled: Default::default(),
            debug: Default::default(),
        };
        let mut loader = Loader {
            file: &file,
            image,
            shifts: BTreeMap::new(),
            outside_by_name: BTreeMap::new(),
            slots: BTreeMap::new(),
            upper_distances: BTreeMap::new(),
            free: OBJECT_BASE,
        };
        loader.place_sections(elf.len())?;
        loader.read_symbols()?;
        loader.relocate()?;
        loader.read_debug_info();
        Ok(loader.image)
    }
}

impl Loader<'_> {
    fn place_sections(&mut self, mut unread: usize) -> Result<(), Error> {
        let malformed = |what: &str| Error::Malformed(what.into());
        for section in self.file.sections() {
            let SectionFlags::Elf { sh_type, sh_flags } = section.flags() else { continue };
            if !sh_flags.contains(SHF_ALLOC) {
                continue;
            }
            let start = if self.image.relocatable {
                self.free.checked_next_multiple_of(section.align().max(1))
            } else {
                Some(section.address())
            };
            let end = start.and_then(|start| start.checked_add(section.size()));
            let (Some(start), Some(end @ ..ADDRESS_LIMIT)) = (start, end) else {
                return Err(malformed("a section lies past the end of memory"));
            };
            self.free = self.free.max(end + GAP);
            self.shifts.insert(section.index().0, start.wrapping_sub(section.address()));
            let bytes = section.data()?;
            if sh_type == SHT_NOBITS || bytes.is_empty() {
                continue;
            }
            unread =
                unread.checked_sub(bytes.len()).ok_or_else(|| malformed("sections overlap"))?;
            // These are writable only while the loader fills them in.
            let name = section.name()?;
            let sealed = name.starts_with(".data.rel.ro") || name == ".got" || name == ".got.plt";
            let executable = sh_flags.contains(SHF_EXECINSTR);
            if executable {
                self.image.code_bytes += bytes.len() as u64;
            }
            let constant = sealed || !sh_flags.contains(SHF_WRITE);
            let keeps_words = !self.image.relocatable || section.align() >= 4;
            self.image.sections.push(Section {
                start,
                bytes: bytes.to_vec(),
                executable,
                constant,
                keeps_words,
            });
        }
        self.image.sections.sort_by_key(|section| section.start);
        if self.image.sections.windows(2).any(|pair| pair[0].range().end > pair[1].start) {
            return Err(malformed("sections overlap"));
        }
        Ok(())
    }

    fn read_symbols(&mut self) -> Result<(), Error> {
        for symbol in self.file.symbols().chain(self.file.dynamic_symbols()) {
            let Some(mut address) = self.defined_address(&symbol) else { continue };
            if self.image.architecture == Architecture::Thumb && symbol.kind() == SymbolKind::Text {
                // The lowest bit of a function's address says that it is Thumb.
                if address.is_multiple_of(2) {
                    return Err(Error::UnsupportedProcessor("32-bit Arm other than Thumb".into()));
                }
                address -= 1;
            }
            let (name, size, global) = (symbol.name()?, symbol.size(), symbol.is_global());
            // Assembly often leaves out the type of its exported labels.
            let exported_label = symbol.kind() == SymbolKind::Unknown && global;
            if symbol.kind() == SymbolKind::Data {
                self.image.objects.insert(address, size);
            } else if (symbol.kind() == SymbolKind::Text || exported_label)
                && self.image.code(address).is_some()
            {
                let known = self.image.functions.entry(address);
                let known = known.or_insert_with(|| Symbol { name: name.into(), size });
                known.size = known.size.max(size);
                if global || !self.image.names.contains_key(name) {
                    self.image.names.insert(name.into(), (address, global));
                }
            }
        }
        Ok(())
    }

    /// The address of a place in a section, if that section is loaded.
    pub fn address_in(&self, section: SectionIndex, address: u64) -> Option<u64> {
        self.shifts.get(&section.0).map(|shift| shift.wrapping_add(address))
    }

    pub fn defined_address(&self, symbol: &object::Symbol<'_, '_>) -> Option<u64> {
        self.address_in(symbol.section_index()?, symbol.address())
    }

    fn reserve(&mut self) -> u64 {
        let address = self.free.wrapping_add(GAP) & !(GAP - 1);
        self.free = address;
        address
    }

    pub fn outside_address(&mut self, name: &str) -> u64 {
        if let Some(&address) = self.outside_by_name.get(name) {
            return address;
        }
        let address = self.reserve();
        self.outside_by_name.insert(name.into(), address);
        self.image.outside.insert(address, name.into());
        address
    }

    /// The slot of the global offset table that holds an address.
    pub fn table_slot(&mut self, target: u64) -> u64 {
        if let Some(&slot) = self.slots.get(&target) {
            return slot;
        }
        let start = self.reserve();
        self.slots.insert(target, start);
        let bytes = target.to_le_bytes().to_vec();
        self.image.sections.push(Section {
            start,
            bytes,
            executable: false,
            constant: true,
            keeps_words: true,
        });
        self.image.pointers.insert(start);
        start
    }
}
