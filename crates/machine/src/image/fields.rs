//! Where each relocation of Arm and RISC-V puts its bits.

use object::elf::{self, RelocationType};

use super::load::Loader;
use super::relocate::Fixup;

/// The scattered bits of an immediate: for each run its first bit in the value, its length and its
/// first bit in the instruction. A 32-bit Thumb instruction has its first halfword in the low bits.
type Field = &'static [(u32, u32, u32)];

const RISCV_UPPER: Field = &[(12, 20, 12)];
const RISCV_LOAD: Field = &[(0, 12, 20)];
const RISCV_STORE: Field = &[(0, 5, 7), (5, 7, 25)];
const RISCV_BRANCH: Field = &[(1, 4, 8), (5, 6, 25), (11, 1, 7), (12, 1, 31)];
const RISCV_JUMP: Field = &[(1, 10, 21), (11, 1, 20), (12, 8, 12), (20, 1, 31)];
const RISCV_SHORT_BRANCH: Field = &[(1, 2, 3), (3, 2, 10), (5, 1, 2), (6, 2, 5), (8, 1, 12)];
const RISCV_SHORT_JUMP: Field =
    &[(1, 3, 3), (4, 1, 11), (5, 1, 2), (6, 1, 7), (7, 1, 6), (8, 2, 9), (10, 1, 8), (11, 1, 12)];
/// Bits 22 and 23 are stored through [`thumb_far`].
const THUMB_FAR: Field = &[(1, 11, 16), (12, 10, 0), (22, 1, 27), (23, 1, 29), (24, 1, 10)];
const THUMB_BRANCH: Field = &[(1, 11, 16), (12, 6, 0), (18, 1, 29), (19, 1, 27), (20, 1, 10)];
const THUMB_SHORT_JUMP: Field = &[(1, 11, 0)];
const THUMB_HALF: Field = &[(0, 8, 16), (8, 3, 28), (11, 1, 10), (12, 4, 0)];
const AARCH64_JUMP: Field = &[(2, 26, 0)];
const AARCH64_BRANCH: Field = &[(2, 19, 5)];
const AARCH64_TEST_BRANCH: Field = &[(2, 14, 5)];
const AARCH64_ADDRESS: Field = &[(0, 2, 29), (2, 19, 5)];
const WORD: Field = &[(0, 32, 0)];

/// The low 12 bits are added as a signed number, so the upper part is rounded.
const RISCV_ROUNDING: i64 = 0x800;

fn ones(length: u32) -> u64 {
    (1 << length) - 1
}

fn value_bits(field: Field) -> u32 {
    field.iter().map(|&(first, length, _)| first + length).max().unwrap_or(1)
}

fn field_bytes(field: Field) -> usize {
    if field.iter().all(|&(_, length, position)| position + length <= 16) { 2 } else { 4 }
}

fn sign_extended(value: i64, bits: u32) -> i64 {
    value << (64 - bits) >> (64 - bits)
}

/// A far Thumb branch inverts two of its bits when it goes forward. This is its own inverse.
fn thumb_far(distance: i64) -> i64 {
    if distance < 0 { distance } else { distance ^ (3 << 22) }
}

impl Loader<'_> {
    fn read_field(&self, place: u64, field: Field) -> Option<i64> {
        let word = self.image.read(place, field_bytes(field))?;
        let runs = field
            .iter()
            .map(|&(first, length, position)| (word >> position & ones(length)) << first);
        Some(sign_extended(runs.sum::<u64>() as i64, value_bits(field)))
    }

    /// Writes the low bits of a value.
    fn write_field(&mut self, place: u64, field: Field, value: i64) -> Option<()> {
        let mut word = self.image.read(place, field_bytes(field))?;
        for &(first, length, position) in field {
            word = word & !(ones(length) << position)
                | (value as u64 >> first & ones(length)) << position;
        }
        self.write(place, word, field_bytes(field))
    }

    /// Writes a signed value, if it fits.
    fn write_whole(&mut self, place: u64, field: Field, value: i64) -> Option<()> {
        (sign_extended(value, value_bits(field)) == value)
            .then(|| self.write_field(place, field, value))?
    }

    /// Writes the part of an absolute address that makes it one.
    fn write_upper(&mut self, place: u64, field: Field, value: i64) -> Option<()> {
        self.image.pointers.insert(place);
        self.write_field(place, field, value)
    }

    pub(super) fn apply_riscv(&mut self, fixup: Fixup) -> Option<()> {
        let (place, target, distance) = (fixup.place, fixup.target() as i64, fixup.distance());
        match fixup.kind {
            elf::R_RISCV_NONE => Some(()),
            // Relaxation only ever shortens code, but it moves what follows.
            elf::R_RISCV_RELAX | elf::R_RISCV_ALIGN => {
                let section = self.image.section_index(place)?;
                self.image.sections[section].keeps_words = false;
                Some(())
            }
            elf::R_RISCV_32 => self.write_pointer(place, fixup.target(), 4),
            elf::R_RISCV_32_PCREL => self.write_whole(place, WORD, distance),
            elf::R_RISCV_ADD32 => {
                self.write_field(place, WORD, self.read_field(place, WORD)?.wrapping_add(target))
            }
            elf::R_RISCV_SUB32 => {
                self.write_field(place, WORD, self.read_field(place, WORD)?.wrapping_sub(target))
            }
            elf::R_RISCV_BRANCH => self.write_whole(place, RISCV_BRANCH, distance),
            elf::R_RISCV_JAL => self.write_whole(place, RISCV_JUMP, distance),
            elf::R_RISCV_RVC_BRANCH => self.write_whole(place, RISCV_SHORT_BRANCH, distance),
            elf::R_RISCV_RVC_JUMP => self.write_whole(place, RISCV_SHORT_JUMP, distance),
            elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT => {
                self.write_whole(place, RISCV_UPPER, distance.checked_add(RISCV_ROUNDING)?)?;
                self.write_field(place + 4, RISCV_LOAD, distance)
            }
            elf::R_RISCV_GOT_HI20 => {
                let symbol = self.table_slot(fixup.symbol);
                self.apply_riscv(Fixup { kind: elf::R_RISCV_PCREL_HI20, symbol, ..fixup })
            }
            elf::R_RISCV_PCREL_HI20 => {
                self.upper_distances.insert(place, distance);
                self.image.references.insert(fixup.target());
                self.write_whole(place, RISCV_UPPER, distance.checked_add(RISCV_ROUNDING)?)
            }
            elf::R_RISCV_PCREL_LO12_I => {
                self.write_field(place, RISCV_LOAD, *self.upper_distances.get(&fixup.target())?)
            }
            elf::R_RISCV_PCREL_LO12_S => {
                self.write_field(place, RISCV_STORE, *self.upper_distances.get(&fixup.target())?)
            }
            elf::R_RISCV_HI20 => {
                self.image.references.insert(fixup.target());
                self.write_upper(place, RISCV_UPPER, target.checked_add(RISCV_ROUNDING)?)
            }
            elf::R_RISCV_LO12_I => self.write_field(place, RISCV_LOAD, target),
            elf::R_RISCV_LO12_S => self.write_field(place, RISCV_STORE, target),
            _ => None,
        }
    }

    /// Thumb keeps each addend in the field itself.
    pub(super) fn apply_thumb(&mut self, mut fixup: Fixup) -> Option<()> {
        let (kind, place) = (fixup.kind, fixup.place);
        let field = thumb_field(kind)?;
        fixup.addend = self.read_field(place, field)?;
        if field == THUMB_FAR {
            fixup.addend = thumb_far(fixup.addend);
        }
        if kind == elf::R_ARM_GOT_PREL {
            fixup.symbol = self.table_slot(fixup.symbol);
        }
        let (target, distance) = (fixup.target() as i64, fixup.distance());
        match kind {
            elf::R_ARM_ABS32 => self.write_pointer(place, fixup.target(), 4),
            elf::R_ARM_THM_MOVW_ABS_NC => self.write_field(place, field, target),
            elf::R_ARM_THM_MOVT_ABS => self.write_upper(place, field, target >> 16),
            elf::R_ARM_THM_MOVW_PREL_NC => self.write_field(place, field, distance),
            elf::R_ARM_THM_MOVT_PREL => self.write_field(place, field, distance >> 16),
            _ if field == THUMB_FAR => self.write_whole(place, field, thumb_far(distance)),
            _ => self.write_whole(place, field, distance),
        }
    }

    pub(super) fn apply_aarch64(&mut self, fixup: Fixup) -> Option<()> {
        let (place, target, distance) = (fixup.place, fixup.target() as i64, fixup.distance());
        let mut low_bits = |field| {
            self.image.references.insert(fixup.target());
            self.write_field(place, field, target & 0xfff)
        };
        match fixup.kind {
            elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => {
                low_bits(&[(0, 12, 10)])
            }
            elf::R_AARCH64_LDST16_ABS_LO12_NC => low_bits(&[(1, 12, 10)]),
            elf::R_AARCH64_LDST32_ABS_LO12_NC => low_bits(&[(2, 12, 10)]),
            elf::R_AARCH64_LDST64_ABS_LO12_NC => low_bits(&[(3, 12, 10)]),
            elf::R_AARCH64_LDST128_ABS_LO12_NC => low_bits(&[(4, 12, 10)]),
            elf::R_AARCH64_NONE => Some(()),
            elf::R_AARCH64_ABS64
            | elf::R_AARCH64_RELATIVE
            | elf::R_AARCH64_GLOB_DAT
            | elf::R_AARCH64_JUMP_SLOT => self.write_pointer(place, fixup.target(), 8),
            elf::R_AARCH64_PREL32 => self.write_whole(place, WORD, distance),
            elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => {
                self.write_whole(place, AARCH64_JUMP, distance)
            }
            elf::R_AARCH64_CONDBR19 | elf::R_AARCH64_LD_PREL_LO19 => {
                self.write_whole(place, AARCH64_BRANCH, distance)
            }
            elf::R_AARCH64_TSTBR14 => self.write_whole(place, AARCH64_TEST_BRANCH, distance),
            elf::R_AARCH64_ADR_PREL_LO21 => self.write_whole(place, AARCH64_ADDRESS, distance),
            elf::R_AARCH64_ADR_PREL_PG_HI21 => {
                self.write_whole(place, AARCH64_ADDRESS, (target >> 12) - (place as i64 >> 12))
            }
            elf::R_AARCH64_ADR_GOT_PAGE | elf::R_AARCH64_LD64_GOT_LO12_NC => {
                let is_page = fixup.kind == elf::R_AARCH64_ADR_GOT_PAGE;
                let kind = if is_page {
                    elf::R_AARCH64_ADR_PREL_PG_HI21
                } else {
                    elf::R_AARCH64_LDST64_ABS_LO12_NC
                };
                let symbol = self.table_slot(fixup.target());
                self.apply_aarch64(Fixup { kind, place, symbol, addend: 0 })
            }
            _ => None,
        }
    }
}

fn thumb_field(kind: RelocationType) -> Option<Field> {
    Some(match kind {
        elf::R_ARM_ABS32 | elf::R_ARM_REL32 | elf::R_ARM_GOT_PREL => WORD,
        elf::R_ARM_THM_PC22 | elf::R_ARM_THM_JUMP24 => THUMB_FAR,
        elf::R_ARM_THM_JUMP19 => THUMB_BRANCH,
        elf::R_ARM_THM_PC11 => THUMB_SHORT_JUMP,
        elf::R_ARM_THM_MOVW_ABS_NC
        | elf::R_ARM_THM_MOVT_ABS
        | elf::R_ARM_THM_MOVW_PREL_NC
        | elf::R_ARM_THM_MOVT_PREL => THUMB_HALF,
        _ => return None,
    })
}
