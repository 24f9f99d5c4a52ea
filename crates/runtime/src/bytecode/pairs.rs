//! Pairs of instructions that share one dispatch, and links, which are pairs that also hand a value
//! from the first to the second in a machine register.
//!
//! The first of a pair has a number of its own that *promises* the second, and the verifier holds
//! it to that. The second stays whole, so a VM that is short of flash runs the two one by one. A
//! link's value then goes through the *pipe*: the slot just above the frame, which only the
//! instruction after its writer may read. The order of every list is part of the file format.

use super::set::{Op, Perform, SINGLES};
use super::{Action, Decoded, Kind, Opcode};
use crate::Scalar::*;
use crate::ops::{BinaryOp::*, Comparison::*};
use crate::vm::{Handler, NO_LINK, both};

/// Numbers from here up are pairs: a row for each first instruction, a column for each second.
const FIRST_PAIR: usize = 512;
const ROW: usize = 72;

/// What the instruction after the first of a pair must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Promise {
    pub opcode: Opcode,
    /// In a link, the place among its operands of the one that reads the pipe.
    link: u8,
}

impl Promise {
    /// Whether `second` is as promised, after `first` in a function with this pipe.
    pub fn is_kept(self, first: &Decoded, second: &Decoded, pipe: u64) -> bool {
        let reads_pipe = |(kind, slot)| kind == Kind::In && slot == pipe;
        let is_linked = || {
            first.operand(Kind::Out) == Some(pipe)
                && (0..).zip(second.operands()).all(|(at, it)| reads_pipe(it) == (at == self.link))
        };
        second.opcode == self.opcode && (self.link == NO_LINK || is_linked())
    }
}

/// Each of `firsts` makes a pair with each of `seconds`.
struct Family {
    firsts: &'static [Opcode],
    seconds: &'static [Promise],
}

macro_rules! opcode {
    ($form:ident $arguments:tt) => {
        Opcode::of(Action::$form $arguments).expect("pairs are made of instructions")
    };
}

/// Makes a module with a [`Family`] and its handlers.
macro_rules! family {
    ($name:ident [$($form:ident $arguments:tt,)*] [$($next:ident $next_arguments:tt $link:expr,)*]) => {
        mod $name {
            use super::*;

            pub(super) const FAMILY: Family = Family {
                firsts: &[$(opcode!($form $arguments),)*],
                seconds: &[$(Promise { opcode: opcode!($next $next_arguments), link: $link },)*],
            };

            const fn row<First: Perform>() -> [Handler; FAMILY.seconds.len()] {
                [$(both::<First, Op<{ opcode!($next $next_arguments).number() }>, { $link }>,)*]
            }

            pub(super) const HANDLERS: &[[Handler; FAMILY.seconds.len()]] =
                &[$(row::<Op<{ opcode!($form $arguments).number() }>>(),)*];
        }
    };
    (either: [$($form:ident $arguments:tt,)*] second: [$($last:ident $last_arguments:tt,)*]) => {
        family!(plain [$($form $arguments,)*] [$($form $arguments NO_LINK,)* $($last $last_arguments NO_LINK,)*]);
    };
}

family! {
    either: [
        Constant(), Move(), Address(), Binary(Add, I64), Binary(Sub, I64), Binary(Mul, I64),
        Binary(Xor, I64), BinaryImmediate(Add, I64), BinaryImmediate(And, I64),
        BinaryImmediate(Shr, I64), BinaryImmediate(Shr, U64), Checked(Add, I32), MultiplyAdd(I64),
        Clamp(), SelectIf(Lt, I64), MultiplyAdd(F32), Binary(Add, F32), Binary(Mul, F32),
        MultiplyAdd(F64), Binary(Add, F64), Binary(Sub, F64), Binary(Mul, F64),
        LoadIndexed(U8), LoadIndexed(I16), LoadIndexed(I32), LoadIndexed(U32), LoadIndexed(U64),
        LoadElement(U8), LoadElement(U32), LoadElement(U64), LoadPointer(U64), LoadField(U32),
        LoadField(U64), StoreIndexed(U8), StoreIndexed(U32), StoreIndexed(U64), StoreElement(U64),
        StoreField(U32), StoreField(U64), Branch(Le, I64, true), BranchImmediate(Le, I64, true),
        BranchImmediate(Ne, I64, true), BranchImmediate(Eq, I64, true), BranchImmediate(Lt, I64, true),
        BranchImmediate(Ge, I64, true), Branch(Lt, I64, true), Branch(Ne, I64, true), LoopEnter(I64),
        BranchImmediate(Gt, F32, false), BranchImmediate(Gt, F64, false), CheckOutside(),
        CheckedImmediate(Add, I32), LoadBounded(I32),
    ]
    second: [
        LoopNext(), LoopSkip(), Jump(), Return(), Table(), CheckApart(), CheckImmediate(Le, U64),
        BranchImmediate(Lt, F32, false), BranchImmediate(Lt, F64, false), Checked(Mul, I32),
        BinaryImmediate(Mul, I64), LoadIndexed(U16), LoadPointer(U32), StoreIndexed(U16),
        StoreElement(U32), StorePointer(U32), StorePointer(U64), StoreBounded(U32),
    ]
}

family! {
    integers
    [
        Binary(Add, I64), Binary(Sub, I64), Binary(Mul, I64), Binary(And, I64), Binary(Or, I64),
        Binary(Xor, I64), BinaryImmediate(Add, I64), BinaryImmediate(Add, U32),
        BinaryImmediate(Mul, I64), BinaryImmediate(And, I64), BinaryImmediate(Shl, I64),
        BinaryImmediate(Shr, I64), BinaryImmediate(Shr, U64), Binary(Min, I64), Checked(Add, I32),
        Checked(Sub, I32), Checked(Mul, I32), CheckedImmediate(Mul, I32), MultiplyAdd(I64), Extract(),
        Clamp(), SelectIf(Lt, I64), LoadIndexed(U8), LoadIndexed(I16), LoadIndexed(U16),
        LoadIndexed(I32), LoadIndexed(U32), LoadIndexed(U64), LoadElement(U8), LoadElement(I32),
        LoadElement(U32), LoadElement(U64), LoadField(I32), LoadField(U64),
    ]
    [
        Binary(Add, I64) 1, Binary(Sub, I64) 1, Binary(Sub, I64) 2, Binary(Mul, I64) 1,
        Binary(And, I64) 1, Binary(Or, I64) 1, Binary(Xor, I64) 1, Binary(Min, I64) 1,
        BinaryImmediate(Add, I64) 1, BinaryImmediate(Add, U32) 1, BinaryImmediate(Mul, I64) 1,
        BinaryImmediate(And, I64) 1, BinaryImmediate(Shl, I64) 1, BinaryImmediate(Shr, I64) 1,
        BinaryImmediate(Shr, U64) 1, Checked(Add, I32) 1, Checked(Sub, I32) 1, Checked(Mul, I32) 1,
        MultiplyAdd(I64) 1, MultiplyAdd(I64) 3, Clamp() 1, LoadIndexed(U8) 2, LoadIndexed(U32) 2,
        LoadElement(U32) 1, LoadElement(U64) 1, StoreIndexed(U8) 0, StoreIndexed(U16) 0,
        StoreIndexed(U32) 0, StoreIndexed(U64) 0, StoreElement(U32) 0, StoreElement(U64) 0,
        StoreField(U32) 0, StoreField(U64) 0, StorePointer(U64) 0, Table() 0, Branch(Le, I64, true) 0,
        Branch(Le, I64, true) 1, BranchImmediate(Eq, I64, true) 0, BranchImmediate(Ne, I64, true) 0,
        Branch(Lt, I64, true) 0, Branch(Lt, I64, true) 1, BranchImmediate(Ge, I64, true) 0,
    ]
}

macro_rules! floats {
    ($name:ident $float:ident $bits:ident) => {
        family! {
            $name
            [
                Binary(Add, $float), Binary(Sub, $float), Binary(Mul, $float), Binary(Div, $float),
                BinaryImmediate(Add, $float), BinaryImmediate(Mul, $float), MultiplyAdd($float),
                MultiplySubtract($float), LoadIndexed($bits), LoadElement($bits), LoadPointer($bits),
                LoadField($bits),
            ]
            [
                Binary(Add, $float) 1, Binary(Sub, $float) 1, Binary(Sub, $float) 2,
                Binary(Mul, $float) 1, Binary(Div, $float) 1, BinaryImmediate(Add, $float) 1,
                BinaryImmediate(Mul, $float) 1, MultiplyAdd($float) 1, MultiplyAdd($float) 3,
                MultiplySubtract($float) 1, MultiplySubtract($float) 3, StoreIndexed($bits) 0,
                StoreElement($bits) 0, StorePointer($bits) 0, StoreField($bits) 0,
            ]
        }
    };
}

floats!(singles F32 U32);
floats!(doubles F64 U64);

const FAMILIES: [Family; 4] = [integers::FAMILY, singles::FAMILY, doubles::FAMILY, plain::FAMILY];

const ROW_COUNT: usize = {
    let [a, b, c, d] = &FAMILIES;
    a.firsts.len() + b.firsts.len() + c.firsts.len() + d.firsts.len()
};

/// The first instruction of each row, and its family. Links come first, as they are to be preferred.
static ROWS: [(Opcode, u8); ROW_COUNT] = {
    let (mut rows, mut row, mut family) = ([(FAMILIES[0].firsts[0], 0); _], 0, 0);
    while row < ROW_COUNT {
        let mut firsts = FAMILIES[family].firsts;
        while let [first, rest @ ..] = firsts {
            rows[row] = (*first, family as u8);
            (firsts, row) = (rest, row + 1);
        }
        family += 1;
    }
    rows
};

/// The handler of every number that decodes.
pub(crate) static HANDLERS: [Option<Handler>; FIRST_PAIR + ROW_COUNT * ROW] = {
    /// Gives the number after the last row, each of which takes `room` numbers.
    const fn fill<const N: usize>(
        table: &mut [Option<Handler>],
        (mut start, room): (usize, usize),
        mut rows: &[[Handler; N]],
    ) -> usize {
        assert!(N <= room);
        while let [row, rest @ ..] = rows {
            let mut column = 0;
            while column < N {
                table[start + column] = Some(row[column]);
                column += 1;
            }
            (rows, start) = (rest, start + room);
        }
        start
    }
    let mut table = [None; _];
    let next = fill(&mut table, (0, FIRST_PAIR), &[SINGLES]);
    let next = fill(&mut table, (next, ROW), integers::HANDLERS);
    let next = fill(&mut table, (next, ROW), singles::HANDLERS);
    let next = fill(&mut table, (next, ROW), doubles::HANDLERS);
    fill(&mut table, (next, ROW), plain::HANDLERS);
    table
};

/// Whether an instruction is in any plain pair.
pub(super) const fn is_common(opcode: Opcode) -> bool {
    let mut seconds = plain::FAMILY.seconds;
    while let [second, rest @ ..] = seconds {
        if second.opcode.number() == opcode.number() {
            return true;
        }
        seconds = rest;
    }
    false
}

/// The opcode that a number stands for, and what it promises.
#[inline]
pub(crate) fn split(number: u16) -> Option<(Opcode, Option<Promise>)> {
    let Some(pair) = usize::from(number).checked_sub(FIRST_PAIR) else {
        return Some((Opcode::from_number(number)?, None));
    };
    let (first, family) = *ROWS.get(pair / ROW)?;
    Some((first, Some(*FAMILIES.get(usize::from(family))?.seconds.get(pair % ROW)?)))
}

/// Has each instruction of a function promise the next, where the two make a pair. `pipe` is the
/// size of the function's frame.
pub fn pair_up(mut code: &mut [u8], pipe: u32) {
    while let Some(first) = Decoded::new(code) {
        let bytes = first.bytes();
        let pair = Decoded::new(&code[bytes..]).and_then(|second| {
            let mut rows = ROWS.iter().enumerate().filter(|(_, row)| row.0 == first.opcode);
            rows.find_map(|(row, &(_, family))| {
                let mut seconds = FAMILIES[usize::from(family)].seconds.iter();
                let column = seconds.position(|it| it.is_kept(&first, &second, pipe.into()))?;
                Some((FIRST_PAIR + row * ROW + column) as u16)
            })
        });
        let number = pair.unwrap_or(first.opcode.number());
        code[..2].copy_from_slice(&number.to_le_bytes());
        code = &mut code[bytes..];
    }
}
