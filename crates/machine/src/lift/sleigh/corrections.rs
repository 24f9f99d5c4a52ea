//! Mends the values that the descriptions get wrong, as found by running instructions.

use crate::image::Architecture;
use crate::ir::{Op, Reg};

/// What must follow an instruction's own operations.
pub fn after(architecture: Architecture, bytes: &[u8]) -> Vec<Op> {
    match (architecture, bytes.first_chunk().map(|&word| u32::from_le_bytes(word))) {
        (Architecture::Aarch64, Some(word)) => aarch64(word),
        _ => Vec::new(),
    }
}

fn aarch64(word: u32) -> Vec<Op> {
    let (size, to) = (word >> 30, Reg(word as u16 & 31));
    let is_atomic = word & 0x0120_0c00 == 0x0020_0000;
    // A signed load is extended to the wrong width, or with zeros.
    if word & 0x3e80_0000 == 0x3880_0000 && !is_atomic && size < 3 && to.0 != 31 {
        let bits = if word & 1 << 22 == 0 { 64 } else { 32 };
        return vec![Op::SignExtend { to, bits, from: to.into(), from_bits: 8 << size }];
    }
    Vec::new()
}
