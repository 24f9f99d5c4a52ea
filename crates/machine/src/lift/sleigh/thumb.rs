//! Thumb's `it` blocks.
//!
//! SLEIGH would keep their state by address, so that the meaning of an instruction depends on what
//! was decoded before. It is never shown an `it`. The state travels in the position instead, in
//! the processor's own form: the condition in the top four bits and what is left of the mask below.
//! Once a path has branched on the condition, the bits above remember how. So the paths stay apart
//! until the block ends, even if one of them moves the stack pointer in between.

use crate::ir::{Binary, Builder, Operand, Position, Reg};

const NEGATIVE: Reg = Reg(15);
const ZERO: Reg = Reg(16);
pub const CARRY: Reg = Reg(17);
const OVERFLOW: Reg = Reg(18);

/// Set in the state of an instruction whose condition is the opposite of its block's.
const NEGATED: u16 = 0x10;
/// The block's condition, before any negation, is known to hold or known to fail.
const HOLDS: u16 = 0x100;
const FAILS: u16 = 0x200;

/// The state that an `it` instruction sets up, if these bytes are one.
pub fn block_state(bytes: &[u8]) -> Option<u16> {
    match *bytes {
        [state, 0xbf, ..] if state & 0xf != 0 => Some(state.into()),
        _ => None,
    }
}

/// The `it` instruction that sets up a state, as an assembler writes it.
pub fn block_text(state: u16) -> String {
    let states = std::iter::successors(Some(state), |&it| Some(advanced(it)).filter(|&it| it != 0));
    let arms: String =
        states.map(|it| if (it ^ state) & NEGATED == 0 { 't' } else { 'e' }).collect();
    format!("i{arms} {}", condition_name(state))
}

pub fn condition_name(state: u16) -> &'static str {
    &"eqnecsccmiplvsvchilsgeltgtlealnv"[usize::from(state >> 4 & 15) * 2..][..2]
}

/// The state for the instruction after this one.
pub fn advanced(state: u16) -> u16 {
    if state & 7 == 0 { 0 } else { state & !0x1f | (state << 1) & 0x1f }
}

/// The position after an instruction of some size.
pub fn after(at: Position, size: u64) -> Position {
    Position { mode: advanced(at.mode), ..Position::from(at.address + size) }
}

/// The state once it is known whether the instruction at hand takes effect.
pub fn decided(state: u16, takes_effect: bool) -> u16 {
    state | if takes_effect == (state & NEGATED == 0) { HOLDS } else { FAILS }
}

/// The state after the flags have changed.
pub fn undecided(state: u16) -> u16 {
    state & !(HOLDS | FAILS)
}

/// Whether the instruction at hand takes effect, if that is known.
pub fn outcome(state: u16) -> Option<bool> {
    (state != undecided(state)).then_some((state & HOLDS != 0) == (state & NEGATED == 0))
}

/// Whether the instruction at hand takes effect.
pub fn condition(state: u16, code: &mut Builder) -> Operand {
    let fails = match state >> 5 & 7 {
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
    if state & NEGATED == 0 { code.not(fails) } else { fails }
}
