//! Thumb's `it` blocks.
//!
//! SLEIGH would keep their state by address, so that the meaning of an instruction depends on what
//! was decoded before. It is never shown an `it`. The state travels in the position instead, in
//! the processor's own form: the condition in the top four bits and what is left of the mask below.

use crate::ir::{Binary, Builder, Operand, Reg};

const NEGATIVE: Reg = Reg(15);
const ZERO: Reg = Reg(16);
pub const CARRY: Reg = Reg(17);
const OVERFLOW: Reg = Reg(18);

/// The state that an `it` instruction sets up, if these bytes are one.
pub fn block_state(bytes: &[u8]) -> Option<u8> {
    match *bytes {
        [state, 0xbf, ..] if state & 0xf != 0 => Some(state),
        _ => None,
    }
}

/// The state for the instruction after this one.
pub fn advanced(state: u8) -> u8 {
    if state & 7 == 0 { 0 } else { state & 0xe0 | (state << 1) & 0x1f }
}

/// Whether the instruction at hand takes effect.
pub fn condition(state: u8, code: &mut Builder) -> Operand {
    let fails = match state >> 5 {
        0 => code.not(ZERO),
        1 => code.not(CARRY),
        2 => code.not(NEGATIVE),
        3 => code.not(OVERFLOW),
        4 => {
            let borrowed = code.not(CARRY);
            code.binary(Binary::Or, 1, borrowed, ZERO)
        }
        5 => code.binary(Binary::Xor, 1, NEGATIVE, OVERFLOW),
        6 => {
            let less = code.binary(Binary::Xor, 1, NEGATIVE, OVERFLOW);
            code.binary(Binary::Or, 1, less, ZERO)
        }
        _ => return 1.into(),
    };
    if state & 0x10 == 0 { code.not(fails) } else { fails }
}
