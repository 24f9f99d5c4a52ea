//! Values that have the same bytes in Rust and in the program, and so need no conversion.
//!
//! Each function gives `None` for a type that is not [`Data::IS_PLAIN`].

#![allow(unsafe_code)]

use std::slice;

use super::Data;

/// Whether a record of `bytes` is plain. Each member comes as whether it is, its offset and its size.
#[doc(hidden)]
pub const fn is_plain_record(bytes: usize, mut members: &[(bool, usize, usize)]) -> bool {
    let mut end = 0;
    while let [(is_plain, offset, size), rest @ ..] = members {
        if !*is_plain || *offset != end {
            return false;
        }
        (end, members) = (end + *size, rest);
    }
    // Where 64-bit numbers are less aligned than the program's, it has padding that Rust lacks.
    end == bytes && bytes > 0 && align_of::<u64>() == size_of::<u64>()
}

#[inline]
pub(super) fn as_bytes<T: Data>(values: &[T]) -> Option<&[u8]> {
    // SAFETY: a plain type has no padding.
    T::IS_PLAIN
        .then(|| unsafe { slice::from_raw_parts(values.as_ptr().cast(), size_of_val(values)) })
}

#[inline]
pub(super) fn as_bytes_mut<T: Data>(values: &mut [T]) -> Option<&mut [u8]> {
    let bytes = size_of_val(values);
    // SAFETY: a plain type has no padding, and any bytes are a value of it.
    T::IS_PLAIN.then(|| unsafe { slice::from_raw_parts_mut(values.as_mut_ptr().cast(), bytes) })
}

/// Whether the type is plain, and `bytes` starts with so many values.
#[inline]
fn holds<T: Data>(bytes: &[u8], count: usize) -> bool {
    T::IS_PLAIN && count.checked_mul(size_of::<T>()).is_some_and(|it| it <= bytes.len())
}

/// The values that `bytes` starts with, if they are aligned.
#[inline]
pub(super) fn view<T: Data>(bytes: &[u8], count: usize) -> Option<&[T]> {
    let start = bytes.as_ptr().cast::<T>();
    // SAFETY: the values are whole and aligned, and any bytes are a value of a plain type.
    (holds::<T>(bytes, count) && start.is_aligned())
        .then(|| unsafe { slice::from_raw_parts(start, count) })
}

#[inline]
pub(super) fn view_mut<T: Data>(bytes: &mut [u8], count: usize) -> Option<&mut [T]> {
    view::<T>(bytes, count)?;
    // SAFETY: as in `view`, and a plain type has no padding to leave uninitialised.
    Some(unsafe { slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), count) })
}

#[inline]
pub(super) fn read<T: Data>(bytes: &[u8]) -> Option<T> {
    // SAFETY: the value is whole, and any bytes are a value of a plain type.
    holds::<T>(bytes, 1).then(|| unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
}

/// Appends the values that `bytes` starts with, if there is already room for them.
pub(super) fn extend<T: Data>(values: &mut Vec<T>, bytes: &[u8], count: usize) -> Option<()> {
    let room = values.spare_capacity_mut().get_mut(..count).filter(|_| holds::<T>(bytes, count))?;
    // SAFETY: both sides have that many bytes, which are then values of the plain type.
    unsafe {
        room.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), size_of_val(room));
        values.set_len(values.len() + count);
    }
    Some(())
}
