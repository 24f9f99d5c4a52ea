//! Reads sections and symbols, and gives an address to whatever lacks one.

use std::collections::BTreeMap;

use object::elf::{PF_W, PF_X, SHF_ALLOC, SHF_EXECINSTR, SHF_WRITE, SHT_NOBITS, STT_GNU_IFUNC};
use object::{
    File, Object, ObjectKind, ObjectSection, ObjectSegment, ObjectSymbol, SectionFlags,
    SectionIndex, SegmentFlags, SymbolFlags, SymbolKind,
};

use super::attributes::Attributes;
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
        let attributes = Attributes::of(&file);
        let is_linked = file.kind() != ObjectKind::Relocatable;
        let is_thumb = architecture == Architecture::Thumb;
        if is_thumb
            && !attributes.microcontroller
            && file.entry() != 0
            && file.entry().is_multiple_of(2)
        {
            return Err(not_thumb());
        }
        let image = Image {
            attributes,
            start: is_linked.then(|| file.entry() & !u64::from(is_thumb)),
            marks: BTreeMap::new(),
            variables: Vec::new(),
            stops: Default::default(),
            resolvers: BTreeMap::new(),
            labels: BTreeMap::new(),
            plain_names: Default::default(),
            architecture,
            movable: file.kind() != ObjectKind::Executable,
            code_bytes: 0,
            references: Default::default(),
            relocatable: !is_linked,
            sections: Vec::new(),
            functions: BTreeMap::new(),
            names: BTreeMap::new(),
            objects: BTreeMap::new(),
            outside: BTreeMap::new(),
            pointers: Default::default(),
            unsettled: Default::default(),
            debug: Default::default(),
            leads: Default::default(),
            tables: Default::default(),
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

/// Whether a symbol's address is that of the code that picks the function which it names.
pub(super) fn is_indirect(symbol: &object::Symbol<'_, '_>) -> bool {
    matches!(symbol.flags(), SymbolFlags::Elf { st_info, .. } if st_info.st_type() == STT_GNU_IFUNC)
}

fn not_thumb() -> Error {
    Error::UnsupportedProcessor("32-bit Arm other than Thumb".into())
}

impl Loader<'_> {
    /// Stands in for the sections of a file that lists none.
    fn place_segments(&mut self, mut unread: usize) -> Result<(), Error> {
        for segment in self.file.segments() {
            let SegmentFlags::Elf { p_flags, .. } = segment.flags() else { continue };
            let (start, bytes) = (segment.address(), segment.data()?);
            unread = unread
                .checked_sub(bytes.len())
                .filter(|_| start.saturating_add(bytes.len() as u64) < ADDRESS_LIMIT)
                .ok_or_else(|| Error::Malformed("segments overlap".into()))?;
            let (executable, constant) = (p_flags.contains(PF_X), !p_flags.contains(PF_W));
            self.add_section(Section {
                start,
                bytes: bytes.to_vec(),
                executable,
                constant,
                keeps_words: true,
            });
        }
        Ok(())
    }

    fn add_section(&mut self, section: Section) {
        self.image.code_bytes += if section.executable { section.bytes.len() as u64 } else { 0 };
        self.image.sections.extend(Some(section).filter(|section| !section.bytes.is_empty()));
    }

    fn place_sections(&mut self, mut unread: usize) -> Result<(), Error> {
        let malformed = |what: &str| Error::Malformed(what.into());
        if self.file.sections().next().is_none() {
            self.place_segments(unread)?;
        }
        let has_data = self.file.section_by_name(".data").is_some();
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
            let (bytes, name) = (section.data()?, section.name()?);
            // These are writable only while the loader fills them in. A linker script that gathers
            // them into `.text` passes the flag on to it.
            let sealed = name.starts_with(".data.rel.ro")
                || [".got", ".got.plt", ".preinit_array", ".init_array", ".fini_array"]
                    .contains(&name)
                || (name == ".text" && has_data);
            let constant = sealed || !sh_flags.contains(SHF_WRITE);
            if !constant {
                self.image.variables.push((name.into(), start..end));
            }
            if sh_type == SHT_NOBITS || bytes.is_empty() {
                continue;
            }
            unread =
                unread.checked_sub(bytes.len()).ok_or_else(|| malformed("sections overlap"))?;
            let executable = sh_flags.contains(SHF_EXECINSTR);
            let keeps_words = !self.image.relocatable || section.align() >= 4;
            self.add_section(Section {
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
            let (name, size, global) = (symbol.name()?, symbol.size(), symbol.is_global());
            let is_untyped = symbol.kind() == SymbolKind::Unknown;
            if is_untyped
                && !symbol.is_undefined()
                && !self.image.relocatable
                && !name.starts_with(['$', '.'])
            {
                self.image.marks.insert(name.into(), symbol.address());
            }
            let Some(mut address) = self.defined_address(&symbol) else { continue };
            if self.image.architecture == Architecture::Thumb && symbol.kind() == SymbolKind::Text {
                // The lowest bit of a function's address says that it is Thumb.
                if address.is_multiple_of(2) && !self.image.attributes.microcontroller {
                    return Err(not_thumb());
                }
                address &= !1;
            }
            // The bound of the code that picks a function is not the bound of that function.
            let resolver = is_indirect(&symbol).then(|| format!("resolver of {name}"));
            let name = resolver.as_deref().unwrap_or(name);
            let image = &mut self.image;
            if symbol.kind() == SymbolKind::Data {
                let known = image.objects.entry(address).or_default();
                *known = size.max(*known);
            }
            let is_code =
                symbol.kind() == SymbolKind::Text || (is_untyped && !name.starts_with(['$', '.']));
            if !is_code || name.is_empty() || image.code(address).is_none() {
                continue;
            }
            let places = image.names.entry(name.into()).or_default();
            if places.last() != Some(&(address, global)) {
                places.push((address, global));
            }
            // Assembly often leaves out the type of its exported labels.
            if is_untyped && !global {
                image.labels.insert(address, name.into());
                continue;
            }
            let new = Symbol { name: name.into(), size, is_weak: symbol.is_weak() };
            // A function is best known by the name that it was defined under, and not by an alias.
            let merit = |symbol: &Symbol| (symbol.size > 0, !symbol.is_weak);
            let best = match image.functions.remove(&address) {
                Some(old) if merit(&old) >= merit(&new) => {
                    Symbol { size: old.size.max(size), ..old }
                }
                Some(old) => Symbol { size: old.size.max(size), ..new },
                None => new,
            };
            image.functions.insert(address, best);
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
