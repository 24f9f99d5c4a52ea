//! The types that fit one register, and their form as 64 untagged bits.
//!
//! Every engine holds a scalar in *canonical* form: signed integers sign-extended, unsigned ones
//! zero-extended, a `bool` as 0 or 1, and a float as its IEEE 754 bits with zeros above.

use core::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
    /// An address. It takes eight bytes of memory on every target, so that layouts never differ.
    Ptr,
}

impl Scalar {
    pub const ALL: [Self; 12] = {
        use Scalar::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, Ptr]
    };

    /// Size in memory, which is also the alignment.
    #[inline(always)]
    pub const fn bytes(self) -> u32 {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 | Self::Ptr => 8,
        }
    }

    #[inline(always)]
    pub const fn bits(self) -> u32 {
        if matches!(self, Self::Bool) { 1 } else { self.bytes() * 8 }
    }

    #[inline(always)]
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    #[inline(always)]
    pub const fn is_integer(self) -> bool {
        self.is_signed() || matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    #[inline(always)]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The integer type of `bytes` bytes, which is 1, 2, 4 or 8.
    pub const fn integer(bytes: u32, signed: bool) -> Self {
        match (bytes, signed) {
            (1, true) => Self::I8,
            (2, true) => Self::I16,
            (4, true) => Self::I32,
            (_, true) => Self::I64,
            (1, false) => Self::U8,
            (2, false) => Self::U16,
            (4, false) => Self::U32,
            (_, false) => Self::U64,
        }
    }

    /// The least value of an integer type or `bool`.
    #[inline(always)]
    pub const fn least(self) -> i128 {
        if self.is_signed() { -(1 << (self.bits() - 1)) } else { 0 }
    }

    /// The greatest value of an integer type or `bool`.
    #[inline(always)]
    pub const fn greatest(self) -> i128 {
        (1 << (self.bits() - self.is_signed() as u32)) - 1
    }

    /// Keeps the low bits that the type has, in canonical form.
    #[inline(always)]
    pub const fn wrap(self, bits: u64) -> u64 {
        let spare = 64 - self.bits();
        if self.is_signed() {
            (((bits << spare) as i64) >> spare) as u64
        } else {
            (bits << spare) >> spare
        }
    }

    /// The number that the canonical `bits` of an integer or `bool` stand for.
    #[inline(always)]
    pub const fn number(self, bits: u64) -> i128 {
        if self.is_signed() { bits as i64 as i128 } else { bits as i128 }
    }

    /// The value that the canonical `bits` of a float stand for. Widening is exact.
    #[inline(always)]
    pub const fn float(self, bits: u64) -> f64 {
        match self {
            Self::F32 => f32::from_bits(bits as u32) as f64,
            _ => f64::from_bits(bits),
        }
    }

    /// The canonical bits of the float of this type that is nearest to `value`.
    #[inline(always)]
    pub const fn float_bits(self, value: f64) -> u64 {
        match self {
            Self::F32 => (value as f32).to_bits() as u64,
            _ => value.to_bits(),
        }
    }

    /// Reads a little-endian value from the start of `memory`, which must hold it.
    #[inline(always)]
    pub fn read(self, memory: &[u8]) -> u64 {
        let mut word = [0; 8];
        let size = self.bytes() as usize;
        word[..size].copy_from_slice(&memory[..size]);
        self.wrap(u64::from_le_bytes(word))
    }

    /// As [`Self::read`], if `memory` holds the value. It is quicker where the type is no constant.
    #[inline]
    pub fn try_read(self, memory: &[u8]) -> Option<u64> {
        Some(self.wrap(match self.bytes() {
            1 => u8::from_le_bytes(*memory.first_chunk()?).into(),
            2 => u16::from_le_bytes(*memory.first_chunk()?).into(),
            4 => u32::from_le_bytes(*memory.first_chunk()?).into(),
            _ => u64::from_le_bytes(*memory.first_chunk()?),
        }))
    }

    /// Writes a little-endian value to the start of `memory`, which must have room for it.
    #[inline(always)]
    pub fn write(self, bits: u64, memory: &mut [u8]) {
        let size = self.bytes() as usize;
        memory[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    }

    pub const fn name(self) -> &'static str {
        ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64", "ptr"]
            [self as usize]
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
