//! An ELF file as the processor would see it: sections at addresses, with relocations applied.
//!
//! An object's sections are given addresses here, and each undefined symbol an address that holds
//! nothing. Bytes under a relocation that cannot be applied are unreadable.

mod attributes;
mod debug;
mod fields;
mod leads;
mod load;
mod names;
mod relocate;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;

pub use self::debug::{SourceFrame, demangle};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86_64,
    Aarch64,
    Thumb,
    Riscv32,
}

struct Section {
    start: u64,
    bytes: Vec<u8>,
    executable: bool,
    /// The program cannot change it.
    constant: bool,
    /// Linking keeps each of its addresses the same modulo four.
    keeps_words: bool,
}

impl Section {
    fn range(&self) -> Range<u64> {
        self.start..self.start + self.bytes.len() as u64
    }
}

struct Symbol {
    name: String,
    /// Zero if the file does not say.
    size: u64,
    is_weak: bool,
}

pub struct Image {
    pub architecture: Architecture,
    /// Whether its addresses are ours and not the ones it will run at.
    pub movable: bool,
    pub code_bytes: u64,
    /// Data that an object's code names in two instructions, which no one instruction shows.
    pub references: BTreeSet<u64>,
    pub attributes: attributes::Attributes,
    /// Where a linked file starts.
    pub start: Option<u64>,
    /// The values of the global symbols that are neither functions nor data, such as a linker's.
    pub marks: BTreeMap<String, u64>,
    /// The name and extent of each section that the program may write, with or without contents.
    pub variables: Vec<(String, Range<u64>)>,
    /// Functions that are stated never to return.
    pub stops: BTreeSet<u64>,
    /// For each word that start-up code fills with a function that suits the processor, the
    /// function that chooses it.
    pub resolvers: BTreeMap<u64, u64>,
    relocatable: bool,
    /// In order of address.
    sections: Vec<Section>,
    functions: BTreeMap<u64, Symbol>,
    /// Local labels in code. They only name places.
    labels: BTreeMap<u64, String>,
    /// The functions and labels that have each name, and whether each is global.
    names: BTreeMap<String, Vec<(u64, bool)>>,
    /// The same by their names in the source, with `_` for `::`.
    plain_names: OnceLock<BTreeSet<(String, u64)>>,
    /// The size of each data symbol.
    objects: BTreeMap<u64, u64>,
    outside: BTreeMap<u64, String>,
    /// Where a relocation wrote an address of the image.
    pointers: BTreeSet<u64>,
    /// Bytes whose final value is not known.
    unsettled: BTreeSet<u64>,
    debug: debug::DebugInfo,
    leads: OnceLock<rustc_hash::FxHashSet<u64>>,
    tables: OnceLock<Vec<Range<u64>>>,
}

impl Image {
    fn section_index(&self, address: u64) -> Option<usize> {
        let index =
            self.sections.partition_point(|section| section.start <= address).checked_sub(1)?;
        self.sections[index].range().contains(&address).then_some(index)
    }

    fn section(&self, address: u64) -> Option<&Section> {
        self.section_index(address).map(|index| &self.sections[index])
    }

    /// The bytes from an address in code to the end of its section.
    pub fn code(&self, address: u64) -> Option<&[u8]> {
        let section = self.section(address).filter(|section| section.executable)?;
        Some(&section.bytes[(address - section.start) as usize..])
    }

    #[cfg(feature = "sleigh")]
    pub fn is_word_aligned(&self, address: u64) -> bool {
        address.is_multiple_of(4)
            && self.section(address).is_some_and(|section| section.keeps_words)
    }

    pub fn is_settled(&self, range: Range<u64>) -> bool {
        self.unsettled.range(range).next().is_none()
    }

    /// Whether a relocation put an address of the image at this address.
    pub fn holds_pointer(&self, address: u64) -> bool {
        self.pointers.contains(&address)
    }

    /// The extent and first contents of each section, and whether it holds code.
    pub fn contents(&self) -> impl Iterator<Item = (Range<u64>, &[u8], bool)> {
        self.sections
            .iter()
            .map(|section| (section.range(), &section.bytes[..], section.executable))
    }

    /// The little-endian value of up to eight bytes, as the program starts.
    pub fn read(&self, address: u64, bytes: usize) -> Option<u64> {
        let section = self.section(address)?;
        let found = section.bytes[(address - section.start) as usize..].get(..bytes)?;
        let mut word = [0; 8];
        word.get_mut(..found.len())?.copy_from_slice(found);
        Some(u64::from_le_bytes(word))
    }

    /// The value of up to eight bytes that never change.
    pub fn constant(&self, address: u64, bytes: u16) -> Option<u64> {
        // Constants among a function's instructions are as fixed as they are.
        let is_fixed = (self.section(address)?.constant || self.function_around(address).is_some())
            && self.is_settled(address..address + u64::from(bytes));
        self.read(address, bytes.into()).filter(|_| is_fixed)
    }

    /// Makes a function count as outside, if there is one of that name.
    pub fn cut(&mut self, name: &str) {
        self.outside
            .extend(self.functions_named(name).into_iter().map(|address| (address, name.into())));
    }

    /// The name of the undefined symbol that was given this address.
    pub fn outside(&self, address: u64) -> Option<&str> {
        self.outside.get(&address).map(String::as_str)
    }

    pub fn starts_function(&self, address: u64) -> bool {
        self.functions.contains_key(&address) || self.outside.contains_key(&address)
    }

    /// The extent of each data symbol.
    pub fn object_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.objects_within(0..u64::MAX)
    }

    /// The same for those that start within some addresses.
    pub fn objects_within(&self, starts: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        self.objects.range(starts).map(|(&start, &size)| start..start.saturating_add(size))
    }

    /// Whether an address is that of anything that the file defines or names.
    pub fn holds(&self, address: u64) -> bool {
        self.section(address).is_some()
            || self.code_pointed_to(address).is_some()
            || self.variables.iter().any(|it| it.1.contains(&address))
    }

    pub fn target(&self) -> &str {
        self.attributes.target().unwrap_or(match self.architecture {
            Architecture::X86_64 => "x86-64",
            Architecture::Aarch64 => "aarch64",
            Architecture::Thumb => "thumb",
            Architecture::Riscv32 => "rv32",
        })
    }

    /// Whether any function has a symbol.
    pub fn has_symbols(&self) -> bool {
        !self.functions.is_empty()
    }

    /// The code that a call through a pointer with this value would run.
    pub fn code_pointed_to(&self, pointer: u64) -> Option<u64> {
        let is_thumb = self.architecture == Architecture::Thumb;
        let address = pointer & !u64::from(is_thumb);
        let is_code = self.code(address).is_some() && (!is_thumb || address != pointer);
        (self.outside.contains_key(&address) || is_code).then_some(address)
    }

    /// The function that a pointer with this value points to, as far as symbols tell.
    pub fn function_pointed_to(&self, pointer: u64) -> Option<u64> {
        self.code_pointed_to(pointer).filter(|&it| self.starts_function(it) || !self.has_symbols())
    }

    /// The extent of each function symbol.
    pub fn function_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        self.functions.iter().map(|(&start, symbol)| start..start.saturating_add(symbol.size))
    }

    /// The extent of the function symbol that covers an address.
    pub fn function_around(&self, address: u64) -> Option<Range<u64>> {
        let (&start, symbol) = self.functions.range(..=address).next_back()?;
        Some(start..start.saturating_add(symbol.size)).filter(|range| range.contains(&address))
    }

    /// The extent of the data symbol that covers an address.
    pub fn object_around(&self, address: u64) -> Option<Range<u64>> {
        let (&start, &size) = self.objects.range(..=address).next_back()?;
        Some(start..start.saturating_add(size)).filter(|range| range.contains(&address))
    }
}
