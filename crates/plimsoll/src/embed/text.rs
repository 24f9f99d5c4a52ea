//! Text as the result of an entry or of a native.
//!
//! A program copies the text that it is given, so what it hands out lies in its own memory.

use arrayvec::ArrayString;

use super::{Argument, ByValue, Data, Described};
use plimsoll_ir::TypeKind;

/// A `Text` of up to `BYTES` bytes, held in place. A longer one is [`super::CallError::Answer`].
pub type Text<const BYTES: usize> = ArrayString<BYTES>;

/// The memory that the pointers in a result lead to.
pub(super) trait Texts {
    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]>;
}

/// Where text is allowed, and none has to be read.
pub(super) struct NoTexts;

impl Texts for NoTexts {
    fn bytes(&self, _: u64, _: usize) -> Option<&[u8]> {
        None
    }
}

fn read<'a>(ty: Described<'a>, bytes: &[u8]) -> Option<&'a str> {
    let &[pointer, length, ..] = bytes.as_chunks().0 else { return None };
    match usize::try_from(u64::from_le_bytes(length)).ok()? {
        0 => Some(""),
        length => str::from_utf8(ty.texts?.bytes(u64::from_le_bytes(pointer), length)?).ok(),
    }
}

macro_rules! texts {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)*> Argument for $ty {
            type Way = ByValue;
        }

        // SAFETY: it fits only where it is never written: as a result, which is read, or is taken
        // by `as_text`.
        #[allow(unsafe_code)]
        unsafe impl<$($generics)*> Data for $ty {
            fn fits(ty: Described) -> bool {
                ty.texts.is_some() && *ty.kind() == TypeKind::Text
            }

            fn write(&self, _: Described, _: &mut [u8]) {}

            fn read(ty: Described, bytes: &[u8]) -> Option<Self> {
                read(ty, bytes)?.parse().ok()
            }

            fn as_text(&self) -> Option<&str> {
                Some(self)
            }
        }
    )*};
}

texts!([] String, [const BYTES: usize] Text<BYTES>);
