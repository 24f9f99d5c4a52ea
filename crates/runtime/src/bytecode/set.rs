//! The instruction set. A *form* is a list of operands and a handler; an *opcode* is a form with
//! its operator and type filled in. The encoder, decoder, disassembler, verifier and dispatch all
//! follow from the two lists here.
//!
//! Slots hold canonical bits, so one 64-bit opcode often serves the narrower types too. The `Any`
//! forms cover the operators and types that have no opcode of their own. Opcode numbers are part of
//! the file format: new ones go at the end.

use super::operand::{self, Kind};
use super::pairs::is_common;
use crate::Scalar;
use crate::ops::{BinaryOp, Comparison, UnaryOp};
use crate::vm::{COMPACT, Core, Flow, Handler, NO_LINK, alone, general};

macro_rules! forms {
    ($($(#[$doc:meta])* $form:ident($($name:ident: $parameter:ty),*) { $($operand:ident: $kind:ident),* })*) => {
        /// What an instruction does: a form with its operator and type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Action { $($(#[$doc])* $form($($parameter),*),)* }

        impl Action {
            /// The kinds of the operands, in the order of their encoding.
            pub const fn kinds(self) -> &'static [Kind] {
                match self { $(Self::$form(..) => &[$(Kind::$kind),*],)* }
            }

            /// Runs an instruction whose operator and type are known only now.
            #[inline(always)]
            pub(crate) fn perform(self, core: &mut Core) -> Flow {
                match self {
                    $(Self::$form($($name),*) => form::$form::fetch(core, NO_LINK).run(core, $($name),*),)*
                }
            }
        }

        /// Each form's operands, as its handler takes them.
        pub(crate) mod form {
            use super::{Core, operand};
            $(
                pub(crate) struct $form { $(pub(crate) $operand: operand::$kind,)* }

                impl $form {
                    #[cfg_attr(not(debug_assertions), inline(always))]
                    pub(super) fn fetch(_core: &mut Core, link: u8) -> Self {
                        let mut _to_link = link;
                        Self { $($operand: operand::$kind::fetch(_core, &mut _to_link),)* }
                    }
                }
            )*
        }
    };
}

forms! {
    /// Ends the call with [`crate::vm::Trap::Unreachable`].
    Unreachable() {}
    Return() { value: In }
    Call() { to: Out, function: Function, frame: Frame, arguments: Arguments }
    /// Gives the native's status.
    CallNative() { to: Out, native: Native, frame: Frame, arguments: Arguments }
    Jump() { target: Target }
    /// Takes target number `value - least`, or `default` if there is none.
    Table() { value: In, least: Immediate, default: Target, targets: Targets }
    /// Sets the counter to `end - index`, or leaves for `exit`, just past the loop's `LoopNext`.
    LoopEnter(ty: Scalar) { index: In, end: In, counter: Counter, cap: Cap, exit: Target }
    /// Ends a loop's body: adds one to the index, and goes back unless that was the last pass.
    LoopNext() { index: InOut, counter: Counter, body: Back }
    /// A `LoopNext` from the middle of the body.
    LoopSkip() { index: InOut, counter: Counter, body: Back, exit: Target }
    /// Jumps if the comparison gives this answer.
    Branch(comparison: Comparison, ty: Scalar, answer: bool) { a: In, b: In, target: Target }
    BranchImmediate(comparison: Comparison, ty: Scalar, answer: bool) { a: In, b: Immediate, target: Target }

    /// Faults unless the comparison holds.
    Check(comparison: Comparison, ty: Scalar) { a: In, b: In, site: Site }
    CheckImmediate(comparison: Comparison, ty: Scalar) { a: In, b: Immediate, site: Site }
    /// Faults if two ranges of addresses share a byte.
    CheckApart() { start: In, end: In, other_start: In, other_end: In, site: Site }
    /// Faults if a range of addresses shares a byte with the instance.
    CheckOutside() { start: In, end: In, site: Site }
    Compare(comparison: Comparison, ty: Scalar) { to: Out, a: In, b: In }
    CompareImmediate(comparison: Comparison, ty: Scalar) { to: Out, a: In, b: Immediate }

    Constant() { to: Out, value: Immediate }
    Move() { to: Out, value: In }
    Select() { to: Out, condition: In, then: In, otherwise: In }
    Cast(from: Scalar, ty: Scalar) { to: Out, a: In }
    Unary(op: UnaryOp, ty: Scalar) { to: Out, a: In }
    Binary(op: BinaryOp, ty: Scalar) { to: Out, a: In, b: In }
    BinaryImmediate(op: BinaryOp, ty: Scalar) { to: Out, a: In, b: Immediate }
    /// Faults if the result does not fit.
    Checked(op: BinaryOp, ty: Scalar) { to: Out, a: In, b: In, site: Site }
    CheckedImmediate(op: BinaryOp, ty: Scalar) { to: Out, a: In, b: Immediate, site: Site }
    /// `a * b + c`. Floats round twice.
    MultiplyAdd(ty: Scalar) { to: Out, a: In, b: In, c: In }
    /// `c - a * b`.
    MultiplySubtract(ty: Scalar) { to: Out, a: In, b: In, c: In }
    /// `(a >> count) & mask`, with a logical shift.
    Extract() { to: Out, a: In, count: Immediate, mask: Immediate }
    /// `a.max(least).min(greatest)`, on signed numbers.
    Clamp() { to: Out, a: In, least: Immediate, greatest: Immediate }
    /// `(a op count) ^ b`, where `op` is a shift.
    ShiftXor(op: BinaryOp, ty: Scalar) { to: Out, a: In, count: Immediate, b: In }
    /// `if a comparison b { then } else { otherwise }`.
    SelectIf(comparison: Comparison, ty: Scalar) { to: Out, a: In, b: In, then: In, otherwise: In }
    AnyUnary() { to: Out, a: In, op: UnaryOperator, ty: Integer }
    AnyBinary() { to: Out, a: In, b: In, op: BinaryOperator, ty: Integer }
    AnyOverflows() { to: Out, a: In, b: In, op: BinaryOperator, ty: Integer }
    AnyCast() { to: Out, a: In, from: Number, ty: Number }

    /// `pointer + index * stride + offset`, which wraps within the pointer's region.
    Address() { to: Out, pointer: In, index: In, stride: Stride, offset: Offset }
    Copy() { to: In, from: In, bytes: Bytes }
    Fill() { to: In, byte: Immediate, bytes: Bytes }
    /// From a fixed place in the instance, with no check.
    LoadField(ty: Scalar) { to: Out, base: Base }
    /// From an array in the instance. The index check is also the region check.
    LoadElement(ty: Scalar) {
        to: Out, index: In, stride: Stride, base: Base, length: Length, site: Site
    }
    LoadPointer(ty: Scalar) { to: Out, pointer: In, offset: Offset }
    LoadIndexed(ty: Scalar) { to: Out, pointer: In, index: In, stride: Stride, offset: Offset }
    /// `LoadIndexed` that first faults unless the index is below `length`.
    LoadBounded(ty: Scalar) {
        to: Out, pointer: In, index: In, stride: Stride, offset: Offset, length: In, site: Site
    }
    StoreField(ty: Scalar) { value: In, base: Base }
    StoreImmediate(ty: Scalar) { value: Immediate, base: Base }
    StoreElement(ty: Scalar) {
        value: In, index: In, stride: Stride, base: Base, length: Length, site: Site
    }
    StorePointer(ty: Scalar) { value: In, pointer: In, offset: Offset }
    StoreIndexed(ty: Scalar) { value: In, pointer: In, index: In, stride: Stride, offset: Offset }
    StoreBounded(ty: Scalar) {
        value: In, pointer: In, index: In, stride: Stride, offset: Offset, length: In, site: Site
    }
}

/// The number of an [`Action`] that the VM has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opcode(u16);

/// An opcode as a type.
pub(crate) struct Op<const NUMBER: u16>;

pub(crate) trait Perform {
    /// Runs the instruction, whose opcode has been fetched. `link` is the place of the operand that
    /// stands for a link's register.
    fn perform(core: &mut Core, link: u8) -> Flow;
}

/// A float remainder has one as it needs much stack, which should not come on top of [`general`]'s.
const fn has_own_handler(opcode: Opcode) -> bool {
    is_common(opcode) || matches!(opcode.action(), Action::Binary(BinaryOp::Rem, Scalar::F64))
}

macro_rules! opcodes {
    ($($number:literal $form:ident($($argument:tt),*),)*) => {
        const ACTIONS: &[Action] = {
            use {BinaryOp::*, Comparison::*, Scalar::*, UnaryOp::*};
            let mut position = 0;
            $(assert!($number == position); position += 1;)*
            assert!(position <= u16::MAX);
            &[$(Action::$form($($argument),*),)*]
        };

        impl Opcode {
            pub const fn of(action: Action) -> Option<Self> {
                use {BinaryOp::*, Comparison::*, Scalar::*, UnaryOp::*};
                match action {
                    $(Action::$form($($argument),*) => Some(Self($number)),)*
                    _ => None,
                }
            }
        }

        $(impl Perform for Op<$number> {
            #[cfg_attr(not(debug_assertions), inline(always))]
            #[allow(unused_imports, reason = "each opcode names few of these")]
            fn perform(core: &mut Core, link: u8) -> Flow {
                use {BinaryOp::*, Comparison::*, Scalar::*, UnaryOp::*};
                form::$form::fetch(core, link).run(core, $($argument),*)
            }
        })*

        pub(crate) const SINGLES: [Handler; ACTIONS.len()] = [$(
            if COMPACT && !has_own_handler(Opcode($number)) { general } else { alone::<Op<$number>> },
        )*];
    };
}

opcodes! {
    // Control.
    0 Unreachable(), 1 Return(), 2 Call(), 3 CallNative(), 4 Jump(), 5 Table(),
    6 LoopEnter(I64), 7 LoopEnter(U64), 8 LoopNext(), 9 LoopSkip(),
    10 Branch(Eq, I64, true), 11 Branch(Ne, I64, true), 12 Branch(Lt, I64, true),
    13 Branch(Le, I64, true), 14 Branch(Lt, U64, true), 15 Branch(Le, U64, true),
    16 Branch(Eq, F32, true), 17 Branch(Eq, F32, false), 18 Branch(Eq, F64, true),
    19 Branch(Eq, F64, false), 20 Branch(Lt, F32, true), 21 Branch(Lt, F32, false),
    22 Branch(Lt, F64, true), 23 Branch(Lt, F64, false), 24 Branch(Le, F32, true),
    25 Branch(Le, F32, false), 26 Branch(Le, F64, true), 27 Branch(Le, F64, false),
    28 BranchImmediate(Eq, I64, true), 29 BranchImmediate(Ne, I64, true),
    30 BranchImmediate(Lt, I64, true), 31 BranchImmediate(Le, I64, true),
    32 BranchImmediate(Gt, I64, true), 33 BranchImmediate(Ge, I64, true),
    34 BranchImmediate(Lt, U64, true), 35 BranchImmediate(Le, U64, true),
    36 BranchImmediate(Gt, U64, true), 37 BranchImmediate(Ge, U64, true),
    38 BranchImmediate(Lt, F32, true), 39 BranchImmediate(Lt, F32, false),
    40 BranchImmediate(Lt, F64, true), 41 BranchImmediate(Lt, F64, false),
    42 BranchImmediate(Gt, F32, true), 43 BranchImmediate(Gt, F32, false),
    44 BranchImmediate(Gt, F64, true), 45 BranchImmediate(Gt, F64, false),
    // Checks and comparisons.
    46 Check(Eq, I64), 47 Check(Ne, I64), 48 Check(Lt, I64), 49 Check(Le, I64), 50 Check(Lt, U64),
    51 Check(Lt, F32), 52 Check(Lt, F64), 53 Check(Le, U64), 54 Check(Le, F32), 55 Check(Le, F64),
    56 CheckImmediate(Eq, I64), 57 CheckImmediate(Ne, I64), 58 CheckImmediate(Lt, I64),
    59 CheckImmediate(Le, I64), 60 CheckImmediate(Gt, I64), 61 CheckImmediate(Ge, I64),
    62 CheckImmediate(Lt, U64), 63 CheckImmediate(Le, U64), 64 CheckImmediate(Gt, U64),
    65 CheckImmediate(Ge, U64),
    66 Compare(Eq, I64), 67 Compare(Eq, F32), 68 Compare(Eq, F64), 69 Compare(Ne, I64),
    70 Compare(Ne, F32), 71 Compare(Ne, F64), 72 Compare(Lt, I64), 73 Compare(Lt, F32),
    74 Compare(Lt, F64), 75 Compare(Le, I64), 76 Compare(Le, F32), 77 Compare(Le, F64),
    78 Compare(Lt, U64), 79 Compare(Le, U64),
    80 CompareImmediate(Eq, I64), 81 CompareImmediate(Ne, I64), 82 CompareImmediate(Lt, I64),
    83 CompareImmediate(Le, I64), 84 CompareImmediate(Gt, I64), 85 CompareImmediate(Ge, I64),
    86 CompareImmediate(Lt, U64), 87 CompareImmediate(Gt, U64),
    // Moves and conversions.
    88 Constant(), 89 Move(), 90 Select(),
    91 Cast(I64, I8), 92 Cast(I64, I16), 93 Cast(I64, I32), 94 Cast(I64, U8), 95 Cast(I64, U16),
    96 Cast(I64, U32), 97 Cast(I64, F32), 98 Cast(I64, F64), 99 Cast(F32, I64), 100 Cast(F64, I64),
    101 Cast(F32, F64), 102 Cast(F64, F32),
    // Integer arithmetic.
    103 Unary(Neg, I64), 104 Unary(Abs, I64), 105 Unary(Not, I64),
    106 Binary(Add, I32), 107 Binary(Add, I64), 108 Binary(Add, U8), 109 Binary(Add, U16),
    110 Binary(Add, U32), 111 Binary(Sub, I32), 112 Binary(Sub, I64), 113 Binary(Sub, U8),
    114 Binary(Sub, U16), 115 Binary(Sub, U32), 116 Binary(Mul, I32), 117 Binary(Mul, I64),
    118 Binary(Mul, U8), 119 Binary(Mul, U16), 120 Binary(Mul, U32), 121 Binary(And, I64),
    122 Binary(Or, I64), 123 Binary(Xor, I64), 124 Binary(Div, I64), 125 Binary(Div, U64),
    126 Binary(Rem, I64), 127 Binary(Rem, U64), 128 Binary(MulHigh, I64), 129 Binary(MulHigh, U64),
    130 Binary(Min, I64), 131 Binary(Min, U64), 132 Binary(Max, I64), 133 Binary(Max, U64),
    134 Binary(Shr, I64), 135 Binary(Shr, U64), 136 Binary(Shl, I64), 137 Binary(Shl, U32),
    138 Binary(Shr, U32), 139 Binary(SaturatingAdd, I16), 140 Binary(SaturatingAdd, I32),
    141 Binary(SaturatingSub, I16), 142 Binary(SaturatingSub, I32),
    143 BinaryImmediate(Add, I32), 144 BinaryImmediate(Add, I64), 145 BinaryImmediate(Add, U8),
    146 BinaryImmediate(Add, U16), 147 BinaryImmediate(Add, U32), 148 BinaryImmediate(Mul, I32),
    149 BinaryImmediate(Mul, I64), 150 BinaryImmediate(Mul, U8), 151 BinaryImmediate(Mul, U16),
    152 BinaryImmediate(Mul, U32), 153 BinaryImmediate(Shl, I32), 154 BinaryImmediate(Shl, I64),
    155 BinaryImmediate(Shl, U8), 156 BinaryImmediate(Shl, U16), 157 BinaryImmediate(Shl, U32),
    158 BinaryImmediate(And, I64), 159 BinaryImmediate(Or, I64), 160 BinaryImmediate(Xor, I64),
    161 BinaryImmediate(Div, I64), 162 BinaryImmediate(Div, U64), 163 BinaryImmediate(Rem, I64),
    164 BinaryImmediate(Rem, U64), 165 BinaryImmediate(Min, I64), 166 BinaryImmediate(Min, U64),
    167 BinaryImmediate(Max, I64), 168 BinaryImmediate(Max, U64), 169 BinaryImmediate(Shr, I64),
    170 BinaryImmediate(Shr, U64), 171 BinaryImmediate(RotateLeft, U32),
    172 BinaryImmediate(RotateLeft, U64),
    173 Checked(Add, I8), 174 Checked(Add, I16), 175 Checked(Add, I32), 176 Checked(Add, I64),
    177 Checked(Add, U8), 178 Checked(Add, U16), 179 Checked(Add, U32), 180 Checked(Add, U64),
    181 Checked(Sub, I8), 182 Checked(Sub, I16), 183 Checked(Sub, I32), 184 Checked(Sub, I64),
    185 Checked(Sub, U8), 186 Checked(Sub, U16), 187 Checked(Sub, U32), 188 Checked(Sub, U64),
    189 Checked(Mul, I8), 190 Checked(Mul, I16), 191 Checked(Mul, I32), 192 Checked(Mul, I64),
    193 Checked(Mul, U8), 194 Checked(Mul, U16), 195 Checked(Mul, U32), 196 Checked(Mul, U64),
    197 CheckedImmediate(Add, I32), 198 CheckedImmediate(Add, I64), 199 CheckedImmediate(Add, U32),
    200 CheckedImmediate(Add, U64), 201 CheckedImmediate(Sub, I32), 202 CheckedImmediate(Sub, I64),
    203 CheckedImmediate(Sub, U32), 204 CheckedImmediate(Sub, U64), 205 CheckedImmediate(Mul, I32),
    206 CheckedImmediate(Mul, I64), 207 CheckedImmediate(Mul, U32), 208 CheckedImmediate(Mul, U64),
    209 MultiplyAdd(I64), 210 AnyUnary(), 211 AnyBinary(), 212 AnyOverflows(), 213 AnyCast(),
    // Floating point.
    214 Unary(Neg, F32), 215 Unary(Neg, F64), 216 Unary(Abs, F32), 217 Unary(Abs, F64),
    218 Unary(Sqrt, F32), 219 Unary(Sqrt, F64),
    220 Binary(Add, F32), 221 Binary(Add, F64), 222 Binary(Sub, F32), 223 Binary(Sub, F64),
    224 Binary(Mul, F32), 225 Binary(Mul, F64), 226 Binary(Div, F32), 227 Binary(Div, F64),
    228 Binary(Rem, F32), 229 Binary(Rem, F64),
    230 BinaryImmediate(Add, F32), 231 BinaryImmediate(Add, F64), 232 BinaryImmediate(Sub, F32),
    233 BinaryImmediate(Sub, F64), 234 BinaryImmediate(Mul, F32), 235 BinaryImmediate(Mul, F64),
    236 BinaryImmediate(Div, F32), 237 BinaryImmediate(Div, F64),
    238 MultiplyAdd(F32), 239 MultiplyAdd(F64),
    // Memory.
    240 Address(), 241 Copy(), 242 Fill(),
    243 LoadField(I8), 244 LoadField(I16), 245 LoadField(I32), 246 LoadField(U8),
    247 LoadField(U16), 248 LoadField(U32), 249 LoadField(U64),
    250 LoadElement(I8), 251 LoadElement(I16), 252 LoadElement(I32), 253 LoadElement(U8),
    254 LoadElement(U16), 255 LoadElement(U32), 256 LoadElement(U64),
    257 LoadPointer(I8), 258 LoadPointer(I16), 259 LoadPointer(I32), 260 LoadPointer(U8),
    261 LoadPointer(U16), 262 LoadPointer(U32), 263 LoadPointer(U64),
    264 LoadIndexed(I8), 265 LoadIndexed(I16), 266 LoadIndexed(I32), 267 LoadIndexed(U8),
    268 LoadIndexed(U16), 269 LoadIndexed(U32), 270 LoadIndexed(U64),
    271 LoadBounded(I8), 272 LoadBounded(I16), 273 LoadBounded(I32), 274 LoadBounded(U8),
    275 LoadBounded(U16), 276 LoadBounded(U32), 277 LoadBounded(U64),
    278 StoreField(U8), 279 StoreField(U16), 280 StoreField(U32), 281 StoreField(U64),
    282 StoreImmediate(U8), 283 StoreImmediate(U16), 284 StoreImmediate(U32),
    285 StoreImmediate(U64),
    286 StoreElement(U8), 287 StoreElement(U16), 288 StoreElement(U32), 289 StoreElement(U64),
    290 StorePointer(U8), 291 StorePointer(U16), 292 StorePointer(U32), 293 StorePointer(U64),
    294 StoreIndexed(U8), 295 StoreIndexed(U16), 296 StoreIndexed(U32), 297 StoreIndexed(U64),
    298 StoreBounded(U8), 299 StoreBounded(U16), 300 StoreBounded(U32), 301 StoreBounded(U64),
    // Two operations in one.
    302 MultiplySubtract(F32), 303 MultiplySubtract(F64), 304 Extract(), 305 Clamp(),
    306 ShiftXor(Shr, U64), 307 ShiftXor(Shl, I64), 308 ShiftXor(Shl, U32),
    309 SelectIf(Eq, I64), 310 SelectIf(Lt, I64), 311 SelectIf(Lt, U64), 312 SelectIf(Lt, F32),
    313 SelectIf(Lt, F64), 314 CheckApart(), 315 CheckOutside(),
}

impl Opcode {
    pub const COUNT: usize = ACTIONS.len();

    pub fn all() -> impl Iterator<Item = Self> {
        (0..Self::COUNT as u16).map(Self)
    }

    pub fn from_number(number: u16) -> Option<Self> {
        (usize::from(number) < ACTIONS.len()).then_some(Self(number))
    }

    pub const fn number(self) -> u16 {
        self.0
    }

    pub const fn action(self) -> Action {
        ACTIONS[self.0 as usize]
    }
}
