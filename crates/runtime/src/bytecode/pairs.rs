//! Pairs of instructions that share one dispatch, which is what most instructions mostly cost.
//!
//! The first of a pair has a number of its own that *promises* the second, and the verifier holds
//! it to that. The second stays whole, so a branch may land on it, and a VM that is short of flash
//! runs the two one by one. The order of both lists is part of the file format.

use super::set::{Op, SINGLES};
use super::{Action, Decoded, Opcode};
use crate::Scalar::*;
use crate::ops::{BinaryOp::*, Comparison::*};
use crate::vm::{Handler, both};

/// Numbers from here up are pairs: a row for each first instruction, a column for each second.
const FIRST_PAIR: usize = 512;
const ROW: usize = 96;

const fn opcode(action: Action) -> Opcode {
    Opcode::of(action).expect("pairs are made of instructions")
}

macro_rules! pairs {
    (
        either: [$($form:ident($($argument:tt),*),)*]
        second: [$($last:ident($($last_argument:tt),*),)*]
    ) => {
        /// Each of these can fall through.
        const FIRSTS: &[Opcode] = &[$(opcode(Action::$form($($argument),*)),)*];
        const SECONDS: &[Opcode] = &[
            $(opcode(Action::$form($($argument),*)),)*
            $(opcode(Action::$last($($last_argument),*)),)*
        ];

        const fn row<First: super::set::Perform>() -> [Handler; SECONDS.len()] {
            [
                $(both::<First, Op<{ opcode(Action::$form($($argument),*)).number() }>>,)*
                $(both::<First, Op<{ opcode(Action::$last($($last_argument),*)).number() }>>,)*
            ]
        }

        const ROWS: [[Handler; SECONDS.len()]; FIRSTS.len()] =
            [$(row::<Op<{ opcode(Action::$form($($argument),*)).number() }>>(),)*];
    };
}

pairs! {
    either: [
        Constant(), Move(), Address(), Binary(Add, I64), Binary(Sub, I64), Binary(Mul, I64),
        Binary(And, I64), Binary(Or, I64), Binary(Xor, I64), BinaryImmediate(Add, I64),
        BinaryImmediate(Add, U32), BinaryImmediate(Mul, I64), BinaryImmediate(And, I64),
        BinaryImmediate(Shl, I64), BinaryImmediate(Shr, I64), BinaryImmediate(Shr, U64),
        Checked(Add, I32), Checked(Sub, I32), Checked(Mul, I32), MultiplyAdd(I64), Clamp(),
        SelectIf(Lt, I64), MultiplyAdd(F32), Binary(Add, F32), Binary(Sub, F32), Binary(Mul, F32),
        MultiplyAdd(F64), Binary(Add, F64), Binary(Sub, F64), Binary(Mul, F64),
        LoadIndexed(U8), LoadIndexed(I16), LoadIndexed(U16), LoadIndexed(I32), LoadIndexed(U32),
        LoadIndexed(U64), LoadElement(U32), LoadElement(U64), LoadPointer(U32), LoadPointer(U64),
        LoadField(U32), LoadField(U64), StoreIndexed(U8), StoreIndexed(U32), StoreIndexed(U64),
        StoreField(U32), StoreField(U64), Branch(Le, I64, true), BranchImmediate(Le, I64, true),
        BranchImmediate(Ne, I64, true),
    ]
    second: [
        LoopNext(), LoopSkip(), LoopEnter(I64), Jump(), Return(), Table(), Branch(Lt, I64, true),
        Branch(Ne, I64, true), BranchImmediate(Eq, I64, true), BranchImmediate(Ge, I64, true),
        StoreIndexed(U16), StoreElement(U32), StorePointer(U32), StorePointer(U64),
        BranchImmediate(Gt, F32, false), BranchImmediate(Lt, F32, false),
        BranchImmediate(Gt, F64, false), BranchImmediate(Lt, F64, false), Check(Le, U64),
    ]
}

/// Whether an instruction is in any pair.
pub(super) const fn is_common(opcode: Opcode) -> bool {
    let mut position = 0;
    while position < SECONDS.len() && SECONDS[position].number() != opcode.number() {
        position += 1;
    }
    position < SECONDS.len()
}

/// The handler of every number that decodes.
pub(crate) static HANDLERS: [Handler; FIRST_PAIR + FIRSTS.len() * ROW] = {
    assert!(SINGLES.len() <= FIRST_PAIR && SECONDS.len() <= ROW);
    let mut handlers = [SINGLES[0]; _];
    handlers.split_at_mut(SINGLES.len()).0.copy_from_slice(&SINGLES);
    let mut first = 0;
    while first < FIRSTS.len() {
        let row = handlers.split_at_mut(FIRST_PAIR + first * ROW).1;
        row.split_at_mut(SECONDS.len()).0.copy_from_slice(&ROWS[first]);
        first += 1;
    }
    handlers
};

/// The opcode that a number stands for, and the one that it promises next.
#[inline]
pub(crate) fn split(number: u16) -> Option<(Opcode, Option<Opcode>)> {
    match usize::from(number).checked_sub(FIRST_PAIR) {
        None => Some((Opcode::from_number(number)?, None)),
        Some(pair) => Some((*FIRSTS.get(pair / ROW)?, Some(*SECONDS.get(pair % ROW)?))),
    }
}

/// Has each instruction of a function promise the next, where the two make a pair.
pub fn pair_up(mut code: &mut [u8]) {
    while let Some(first) = Decoded::new(code) {
        let (opcode, bytes) = (first.opcode, first.bytes());
        let position = |list: &[Opcode], wanted| list.iter().position(|&it| it == wanted);
        let pair = position(FIRSTS, opcode).and_then(|row| {
            let column = position(SECONDS, Decoded::new(&code[bytes..])?.opcode)?;
            Some((FIRST_PAIR + row * ROW + column) as u16)
        });
        code[..2].copy_from_slice(&pair.unwrap_or(opcode.number()).to_le_bytes());
        code = &mut code[bytes..];
    }
}
