//! Text that a host owns, anywhere in an argument or a result.
//!
//! A program copies the text that it is given, so what it hands out lies in its own memory. Text
//! on its way in is staged behind the value that holds it.

use std::cell::Cell;

use arrayvec::ArrayString;
use cranelift_entity::SecondaryMap;
use plimsoll_ir::{Interface, MAX_HOST_TEXT_BYTES, Member, TypeId, TypeKind};

use super::{Argument, ByValue, Data, Described};

/// A `Text` of up to `BYTES` bytes, held in place. A longer one is [`super::CallError::Answer`].
pub type Text<const BYTES: usize> = ArrayString<BYTES>;

/// A text is a pointer and a length.
pub(super) type Words = [[u8; 8]; 2];

/// The memory that the pointers in a value lead to.
pub(super) trait Texts {
    fn bytes(&self, _pointer: u64, _length: usize) -> Option<&[u8]> {
        None
    }

    /// Copies a text into `rest`, the bytes from its own place on, and gives the pointer to it.
    fn keep(&self, _text: &str, _rest: &mut [u8]) -> Option<u64> {
        None
    }
}

/// The room behind a value, which its texts fill from the end.
struct Room {
    /// The program's pointer to that end.
    end: u64,
    used: Cell<usize>,
}

impl Texts for Room {
    fn keep(&self, text: &str, rest: &mut [u8]) -> Option<u64> {
        let used = self.used.get() + text.len();
        let start = rest.len().checked_sub(used)?;
        rest[start..][..text.len()].copy_from_slice(text.as_bytes());
        self.used.set(used);
        Some(self.end - used as u64)
    }
}

/// Writes a value at the start of `bytes`, which the program reaches by `pointer`, and its texts at the end.
#[inline]
pub(super) fn write_with_texts<T: Data>(value: &T, ty: Described, pointer: u64, bytes: &mut [u8]) {
    let room = Room { end: pointer + bytes.len() as u64, used: Cell::new(0) };
    value.write(ty.with_texts(&room), bytes);
}

/// For each type, the most bytes that the host's texts in one value take.
pub(super) fn text_rooms(interface: &Interface) -> SecondaryMap<TypeId, usize> {
    let mut rooms = SecondaryMap::new();
    for (id, ty) in &interface.types {
        let sum = |members: &[Member]| {
            members.iter().map(|it| rooms[it.ty]).fold(0, usize::saturating_add)
        };
        rooms[id] = match &ty.kind {
            TypeKind::Text => MAX_HOST_TEXT_BYTES as usize,
            TypeKind::Newtype { inner, .. } => rooms[*inner],
            TypeKind::Array { element, length } => rooms[*element].saturating_mul(*length as usize),
            TypeKind::Tuple { members } | TypeKind::Struct { members, .. } => sum(members),
            TypeKind::Enum { variants, .. } => {
                variants.iter().map(|it| sum(&it.members)).max().unwrap_or(0)
            }
            _ => 0,
        };
    }
    rooms
}

fn read<'a>(ty: Described<'a>, bytes: &[u8]) -> Option<&'a str> {
    let &[pointer, length, ..] = bytes.as_chunks().0 else { return None };
    match usize::try_from(u64::from_le_bytes(length)).ok()? {
        0 => Some(""),
        length => str::from_utf8(ty.texts?.bytes(u64::from_le_bytes(pointer), length)?).ok(),
    }
}

fn write(text: &str, ty: Described, bytes: &mut [u8]) {
    let (own, rest) = bytes.split_at_mut(size_of::<Words>());
    // The program faults on a text that is too long before it reads any, so that one is not copied.
    let fits = text.len() <= MAX_HOST_TEXT_BYTES as usize;
    let pointer = ty.texts.filter(|_| fits).and_then(|texts| texts.keep(text, rest));
    let words = pointer.map_or([0, u64::MAX], |pointer| [pointer, text.len() as u64]);
    own.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
}

macro_rules! texts {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)*> Argument for $ty {
            type Way = ByValue;
        }

        // SAFETY: it writes a pointer to a copy of the text, or a length that the program refuses.
        #[allow(unsafe_code)]
        unsafe impl<$($generics)*> Data for $ty {
            fn fits(ty: Described) -> bool {
                *ty.kind() == TypeKind::Text
            }

            fn write(&self, ty: Described, bytes: &mut [u8]) {
                write(self, ty, bytes);
            }

            fn read(ty: Described, bytes: &[u8]) -> Option<Self> {
                read(ty, bytes)?.parse().ok()
            }
        }
    )*};
}

texts!([] String, [const BYTES: usize] Text<BYTES>);
