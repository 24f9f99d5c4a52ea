//! From addresses to the source, through DWARF, and from symbols to the names in the source.
//!
//! No bound rests on any of this. So debug information that is damaged is only missing.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use gimli::{EndianArcSlice, LittleEndian};
use object::elf;
use object::{
    Object, ObjectSection, ObjectSymbol, Relocation, RelocationFlags, RelocationKind,
    RelocationTarget,
};

use super::Image;
use super::load::Loader;

/// The most that a compressed section may grow to.
const LARGEST_SECTION: u64 = 1 << 30;
/// The sections that locations come from.
const SECTIONS: [&str; 10] = [
    "abbrev",
    "addr",
    "aranges",
    "info",
    "line",
    "line_str",
    "ranges",
    "rnglists",
    "str",
    "str_offsets",
];

type Context = addr2line::Context<EndianArcSlice<LittleEndian>>;

/// A place in one function of the source, which may have been inlined.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceFrame {
    /// Demangled.
    pub function: Option<String>,
    /// As the compiler was given it, after the folder that it ran in.
    pub file: Option<String>,
    /// Absent for code that the compiler puts down to no one line.
    pub line: Option<u32>,
}

impl fmt::Display for SourceFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.file.as_deref().unwrap_or("?"))?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

/// The name that Rust or C++ source gives a symbol. Any other symbol is its own name.
pub fn demangle(symbol: &str) -> String {
    let rust = rustc_demangle::try_demangle(symbol).ok().map(|name| format!("{name:#}"));
    let cpp = || {
        let mangled = Some(symbol).filter(|symbol| symbol.starts_with("_Z"))?;
        cpp_demangle::Symbol::new(mangled).ok()?.demangle().ok()
    };
    rust.or_else(cpp).unwrap_or_else(|| symbol.into())
}

/// The debug sections by name, relocated to the image's addresses. They are parsed on first use.
#[derive(Default)]
pub(super) struct DebugInfo {
    sections: BTreeMap<String, Arc<[u8]>>,
    context: OnceLock<Option<Mutex<Context>>>,
}

impl DebugInfo {
    fn parse(&self) -> Option<Mutex<Context>> {
        let dwarf = gimli::Dwarf::load(|id| {
            let bytes = self.sections.get(id.name()).cloned().unwrap_or_default();
            Ok::<_, gimli::Error>(EndianArcSlice::new(bytes, LittleEndian))
        });
        Context::from_dwarf(dwarf.ok()?).ok().map(Mutex::new)
    }
}

impl Image {
    /// Where the instruction at an address comes from: the innermost function first, then each
    /// that it was inlined into. Empty where the file does not say.
    pub fn source(&self, address: u64) -> Vec<SourceFrame> {
        let context = self.debug.context.get_or_init(|| self.debug.parse());
        let Some(Ok(context)) = context.as_ref().map(Mutex::lock) else { return Vec::new() };
        let Ok(mut frames) = context.find_frames(address).skip_all_loads() else {
            return Vec::new();
        };
        let describe = |frame: addr2line::Frame<'_, _>| SourceFrame {
            function: frame.function.and_then(|it| Some(demangle(&it.raw_name().ok()?))),
            file: frame.location.as_ref().and_then(|it| it.file).map(String::from),
            line: frame.location.and_then(|it| it.line),
        };
        std::iter::from_fn(|| frames.next().ok()?).map(describe).collect()
    }
}

impl Loader<'_> {
    pub(super) fn read_debug_info(&mut self) {
        for name in SECTIONS.map(|name| format!(".debug_{name}")) {
            // Type units come in groups of their own, under the same name.
            let named = self.file.sections().filter(|section| section.name() == Ok(&name));
            let bytes = named.last().and_then(|section| self.relocated(&section));
            self.image.debug.sections.extend(bytes.map(|bytes| (name, bytes.into())));
        }
    }

    fn relocated(&self, section: &object::Section<'_, '_>) -> Option<Vec<u8>> {
        let stored = section.compressed_data().ok()?;
        let stored = Some(stored).filter(|it| it.uncompressed_size <= LARGEST_SECTION)?;
        let mut bytes = stored.decompress().ok()?.into_owned();
        for (offset, relocation) in section.relocations().filter(|_| self.image.relocatable) {
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            let symbol = self.file.symbol_by_index(index).ok()?;
            let address = self.defined_address(&symbol).unwrap_or(symbol.address());
            let field = bytes.get_mut(usize::try_from(offset).ok()?..)?;
            let is_riscv = self.image.architecture == super::Architecture::Riscv32;
            patch(field, address.wrapping_add_signed(relocation.addend()), &relocation, is_riscv)?;
        }
        Some(bytes)
    }
}

/// Applies a relocation to the start of `field`. RISC-V states a distance as a sum and a difference.
fn patch(field: &mut [u8], target: u64, relocation: &Relocation, is_riscv: bool) -> Option<()> {
    let RelocationFlags::Elf { r_type } = relocation.flags() else { return None };
    let (bytes, change): (usize, fn(u64, u64) -> u64) = match (relocation.kind(), r_type) {
        (RelocationKind::Absolute, _) if relocation.has_implicit_addend() => {
            (usize::from(relocation.size() / 8), u64::wrapping_add)
        }
        (RelocationKind::Absolute, _) => (usize::from(relocation.size() / 8), |_, new| new),
        _ if !is_riscv => return Some(()),
        (_, elf::R_RISCV_ADD8) => (1, u64::wrapping_add),
        (_, elf::R_RISCV_ADD16) => (2, u64::wrapping_add),
        (_, elf::R_RISCV_ADD32) => (4, u64::wrapping_add),
        (_, elf::R_RISCV_SUB8) => (1, u64::wrapping_sub),
        (_, elf::R_RISCV_SUB16) => (2, u64::wrapping_sub),
        (_, elf::R_RISCV_SUB32) => (4, u64::wrapping_sub),
        (_, elf::R_RISCV_SET_ULEB128) => return patch_leb128(field, |_| target),
        (_, elf::R_RISCV_SUB_ULEB128) => {
            return patch_leb128(field, |old| old.wrapping_sub(target));
        }
        _ => return Some(()),
    };
    let (field, mut word) = (field.get_mut(..bytes)?, [0; 8]);
    word.get_mut(..bytes)?.copy_from_slice(field);
    field.copy_from_slice(&change(u64::from_le_bytes(word), target).to_le_bytes()[..bytes]);
    Some(())
}

/// Changes a number without changing how many bytes it has.
fn patch_leb128(field: &mut [u8], change: impl Fn(u64) -> u64) -> Option<()> {
    let last = field.iter().take(9).position(|byte| byte & 0x80 == 0)?;
    let digits = &mut field[..=last];
    let new = change(digits.iter().rfold(0, |old, byte| old << 7 | u64::from(byte & 0x7f)));
    for (place, byte) in digits.iter_mut().enumerate() {
        *byte = *byte & 0x80 | (new >> (7 * place)) as u8 & 0x7f;
    }
    Some(())
}

#[test]
fn rust_and_cpp_names_are_demangled_and_c_names_are_not() {
    assert_eq!(demangle("_ZN5motor4step17h0123456789abcdefE"), "motor::step");
    assert_eq!(demangle("_RNvCs1234_5motor4step"), "motor::step");
    assert_eq!(demangle("_ZN5Motor4stepEi"), "Motor::step(int)");
    assert_eq!(demangle("i"), "i");
}
