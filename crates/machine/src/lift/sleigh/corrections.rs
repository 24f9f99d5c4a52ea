//! Works around what SLEIGH and its descriptions get wrong, as found by running random instructions.

use super::thumb::CARRY;
use crate::image::Architecture;
use crate::ir::{Op, Reg};

/// Whether an instruction may be shown to SLEIGH.
pub fn is_safe_to_decode(architecture: Architecture, bytes: &[u8]) -> bool {
    const MOST_REGISTERS: u8 = 16;
    match (architecture, bytes) {
        // These leave Thumb, and SLEIGH would read all code past their target as 32-bit Arm.
        (Architecture::Thumb, &[0x78..=0x7f | 0xf8..=0xff, 0x47, ..]) => false,
        (Architecture::Thumb, &[_, 0xf0..=0xf7, _, second, ..]) if second & 0xd0 == 0xc0 => false,
        // A pair of words at the program counter, with the address written back to it.
        (Architecture::Thumb, &[mode, 0xe8 | 0xe9, ..]) if mode & 0x6f == 0x6f => false,
        // `stmia sp!` is described as a push.
        (Architecture::Thumb, &[0xad, 0xe8, ..]) => false,
        // Its parser overruns its own tables on a long list of floating-point registers.
        (Architecture::Thumb, &[mode, first, words, second, ..])
            if first & 0xee == 0xec && second & 0x0e == 0x0a =>
        {
            let is_list =
                (first & 1 == 0 && mode & 0x80 != 0) || (first & 1 == 1 && mode & 0x20 != 0);
            !is_list || (1..=MOST_REGISTERS).contains(&(words >> (second & 1)))
        }
        _ => true,
    }
}

/// What must follow an instruction's own operations.
pub fn after(architecture: Architecture, bytes: &[u8]) -> Vec<Op> {
    match (architecture, bytes) {
        (Architecture::Aarch64, &[a, b, c, d, ..]) => aarch64(u32::from_le_bytes([a, b, c, d])),
        (Architecture::Thumb, &[a, b @ 0xe8..=0xff, c, d, ..]) => {
            wide_thumb(u16::from_le_bytes([a, b]), u16::from_le_bytes([c, d]))
        }
        // A store of several registers, its own base among them, still moves that base.
        (Architecture::Thumb, &[list, base @ 0xc0..=0xc7, ..]) if list >> (base & 7) & 1 == 1 => {
            vec![Op::Unknown { to: Reg((base & 7).into()), bits: 32 }]
        }
        _ => Vec::new(),
    }
}

fn wide_thumb(first: u16, second: u16) -> Vec<Op> {
    let is_data_processing =
        first & 0xfe00 == 0xea00 || (first & 0xfa00 == 0xf000 && second & 0x8000 == 0);
    // A logical operation takes the wrong carry from its shifted or rotated operand.
    if is_data_processing && first & 0x10 != 0 && first >> 5 & 15 <= 4 {
        return vec![Op::Unknown { to: CARRY, bits: 1 }];
    }
    let unknown = |number: u16| (number < 15).then_some(Op::Unknown { to: Reg(number), bits: 32 });
    // `rev16.w` swaps the wrong bytes.
    if first & 0xfff0 == 0xfa90 && second & 0xf0f0 == 0xf090 {
        return unknown(second >> 8 & 15).into_iter().collect();
    }
    // A pair is loaded from the wrong place near the program counter.
    if first & 0xff7f == 0xe95f {
        return [second >> 12, second >> 8 & 15].into_iter().filter_map(unknown).collect();
    }
    // A pair loaded over its own base, which is also written back, leaves that unpredictable.
    let base = first & 15;
    if first & 0xfe70 == 0xe870 && (second >> 12 == base || second >> 8 & 15 == base) {
        return unknown(base).into_iter().collect();
    }
    Vec::new()
}

fn aarch64(word: u32) -> Vec<Op> {
    let (size, to) = (word >> 30, Reg(word as u16 & 31));
    // `ldpsw` reads its second word from the wrong place.
    if word & 0xfe40_0000 == 0x6840_0000 {
        let second = Reg((word >> 10) as u16 & 31);
        return (second.0 != 31)
            .then_some(Op::Unknown { to: second, bits: 64 })
            .into_iter()
            .collect();
    }
    // Writing the address back to the register that is loaded leaves it unpredictable.
    if word & 0x3f20_0400 == 0x3800_0400 && word >> 5 & 31 == word & 31 && to.0 != 31 {
        return vec![Op::Unknown { to, bits: 64 }];
    }
    let is_atomic = word & 0x0120_0c00 == 0x0020_0000;
    // A signed load is extended to the wrong width, or with zeros.
    if word & 0x3e80_0000 == 0x3880_0000 && !is_atomic && size < 3 && to.0 != 31 {
        let bits = if word & 1 << 22 == 0 { 64 } else { 32 };
        return vec![Op::SignExtend { to, bits, from: to.into(), from_bits: 8 << size }];
    }
    Vec::new()
}
