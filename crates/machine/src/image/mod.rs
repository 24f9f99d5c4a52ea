//! An ELF file as the processor would see it: sections at addresses, with relocations applied.
//!
//! An object's sections are given addresses here, and each undefined symbol an address that holds
//! nothing. Bytes under a relocation that cannot be applied are unreadable.

mod debug;
mod fields;
mod load;
mod relocate;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub use self::debug::{SourceFrame, demangle};
use crate::Place;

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
}

pub struct Image {
    pub architecture: Architecture,
    /// Whether its addresses are ours and not the ones it will run at.
    pub movable: bool,
    pub code_bytes: u64,
    /// Data that an object's code names in two instructions, which no one instruction shows.
    pub references: BTreeSet<u64>,
    relocatable: bool,
    /// In order of address.
    sections: Vec<Section>,
    functions: BTreeMap<u64, Symbol>,
    /// Every name of a function, and whether it is global.
    names: BTreeMap<String, (u64, bool)>,
    /// The size of each data symbol.
    objects: BTreeMap<u64, u64>,
    outside: BTreeMap<u64, String>,
    /// Where a relocation wrote an address of the image.
    pointers: BTreeSet<u64>,
    /// Bytes whose final value is not known.
    unsettled: BTreeSet<u64>,
    debug: debug::DebugInfo,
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

    /// The little-endian value of up to eight bytes.
    fn read(&self, address: u64, bytes: usize) -> Option<u64> {
        let section = self.section(address)?;
        let found = section.bytes[(address - section.start) as usize..].get(..bytes)?;
        let mut word = [0; 8];
        word.get_mut(..found.len())?.copy_from_slice(found);
        Some(u64::from_le_bytes(word))
    }

    /// The value of up to eight bytes that never change.
    pub fn constant(&self, address: u64, bytes: u16) -> Option<u64> {
        let is_fixed =
            self.section(address)?.constant && self.is_settled(address..address + u64::from(bytes));
        self.read(address, bytes.into()).filter(|_| is_fixed)
    }

    /// Makes a function count as outside, if there is one of that name.
    pub fn cut(&mut self, name: &str) {
        self.outside.extend(self.function_named(name).map(|address| (address, name.into())));
    }

    /// The name of the undefined symbol that was given this address.
    pub fn outside(&self, address: u64) -> Option<&str> {
        self.outside.get(&address).map(String::as_str)
    }

    pub fn starts_function(&self, address: u64) -> bool {
        self.functions.contains_key(&address) || self.outside.contains_key(&address)
    }

    pub fn function_named(&self, name: &str) -> Option<u64> {
        self.names.get(name).map(|&(address, _)| address)
    }

    /// In order of name.
    pub fn global_functions(&self) -> impl Iterator<Item = &str> {
        self.names.iter().filter(|(_, (_, global))| *global).map(|(name, _)| name.as_str())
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

    pub fn place(&self, address: u64) -> Place {
        Place { source: self.source(address), ..self.place_without_source(address) }
    }

    fn place_without_source(&self, address: u64) -> Place {
        let section_start = self.section(address).map_or(address, |section| section.start);
        let shown = if self.relocatable { address - section_start } else { address };
        let (function, offset) = match self.functions.range(section_start..=address).next_back() {
            Some((start, symbol)) => (symbol.name.clone(), address - start),
            None => (self.outside(address).map_or_else(|| format!("{shown:#x}"), String::from), 0),
        };
        Place { function, offset, address: shown, source: Vec::new() }
    }

    /// What to call the code that starts at an address.
    pub fn name(&self, address: u64) -> String {
        if let Some(name) = self.outside(address) {
            return name.into();
        }
        match self.place_without_source(address) {
            Place { function, offset: 0, .. } => function,
            Place { function, offset, .. } => format!("{function}+{offset:#x}"),
        }
    }
}
