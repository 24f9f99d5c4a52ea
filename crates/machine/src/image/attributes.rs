//! What a file's build attributes say of the processor that it is for.

use object::read::elf::{AttributesSection, ElfFile32};
use object::{Endianness, File, Object, ObjectSection, elf};

const ARM_ARCHITECTURE: u64 = 6;
const ARM_PROFILE: u64 = 7;
const ARM_FLOATING_POINT: u64 = 10;
const ARM_COMPATIBILITY: u64 = 32;
const ARM_VECTORS: u64 = 48;
const RISCV_ARCHITECTURE: u64 = 5;

#[derive(Clone, Debug, Default)]
pub struct Attributes {
    /// Whether the file says that it is for a Cortex-M.
    pub microcontroller: bool,
    architecture: Option<u64>,
    floating_point: u64,
    vectors: u64,
    extensions: Option<String>,
}

impl Attributes {
    /// Attributes that are damaged are only missing.
    pub(super) fn of(file: &File<'_>) -> Attributes {
        match file {
            File::Elf32(file) => Attributes::read(file).unwrap_or_default(),
            _ => Attributes::default(),
        }
    }

    fn read(file: &ElfFile32<'_>) -> Option<Attributes> {
        let arm = file.section_by_name(".ARM.attributes");
        let is_arm = arm.is_some();
        let bytes = arm.or_else(|| file.section_by_name(".riscv.attributes"))?.data().ok()?;
        let section = AttributesSection::<elf::FileHeader32<Endianness>>::new(file.endian(), bytes);
        let vendor = section.ok()?.subsections().ok()?.next().ok()??;
        let mut reader = vendor.subsubsections().next().ok()??.attributes();
        let mut found = Attributes::default();
        while let Some(tag) = reader.read_tag().ok()? {
            let is_text = match is_arm && tag < ARM_COMPATIBILITY {
                true => matches!(tag, 4 | 5),
                false => tag % 2 == 1,
            };
            let number = if is_text { 0 } else { reader.read_integer().ok()? };
            let has_text = is_text || (is_arm && tag == ARM_COMPATIBILITY);
            let text = if has_text { reader.read_string().ok()? } else { &[] };
            match (is_arm, tag) {
                (true, ARM_ARCHITECTURE) => found.architecture = Some(number),
                (true, ARM_PROFILE) => found.microcontroller = number == u64::from(b'M'),
                (true, ARM_FLOATING_POINT) => found.floating_point = number,
                (true, ARM_VECTORS) => found.vectors = number,
                (false, RISCV_ARCHITECTURE) => {
                    found.extensions = str::from_utf8(text).ok().map(single_letters)
                }
                _ => {}
            }
        }
        Some(found)
    }

    /// Whether an exception may push floating-point registers. Without attributes it may.
    pub fn may_use_floating_point(&self) -> bool {
        self.architecture.is_none() || self.floating_point != 0 || self.vectors != 0
    }

    /// A target's name where the attributes point to one core, or else the instruction set's.
    pub fn target(&self) -> Option<&str> {
        let arm = self.architecture.filter(|_| self.microcontroller);
        Some(match (arm, self.floating_point) {
            (Some(10), _) => "armv7-m",
            (Some(11 | 12), _) => "cortex-m0plus",
            (Some(13), 0) => "cortex-m4",
            (Some(13), 5 | 6) => "cortex-m4f",
            (Some(13), _) => "armv7e-m",
            (Some(16 | 17 | 21), _) => "armv8-m",
            _ => self.extensions.as_deref()?,
        })
    }
}

/// `rv32imc` for `rv32i2p1_m2p0_c2p0_zicsr2p0`.
fn single_letters(full: &str) -> String {
    let parts = full.trim_start_matches("rv32").split('_');
    let letters = parts.filter_map(|part| {
        let name = part.split(|letter: char| !letter.is_ascii_lowercase()).next()?;
        (!name.starts_with(['z', 's', 'x'])).then_some(name)
    });
    std::iter::once("rv32").chain(letters).collect()
}
