//! The memory that a program's pointers name.
//!
//! A pointer is a region's number above a 32-bit offset, so it means the same wherever the memory
//! lies, and any 64 bits are safe to use as one: each access checks the offset against the region.

#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::ptr::NonNull;
use core::slice;

use super::Trap;
use crate::host::Memory;

/// A power of two, so that any number finds a region with one mask. Region 0 is always empty.
const REGIONS: usize = 16;
const FIRST_BUFFER: usize = 3;
pub const MOST_BUFFERS: usize = REGIONS - FIRST_BUFFER;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    Instance,
    Constants,
    /// The buffer with this index among those of the call.
    Buffer(u8),
}

impl Region {
    const fn number(self) -> usize {
        match self {
            Self::Instance => 1,
            Self::Constants => 2,
            Self::Buffer(index) => FIRST_BUFFER + index as usize,
        }
    }

    pub const fn pointer(self, offset: u32) -> u64 {
        (self.number() as u64) << 32 | offset as u64
    }

    /// The offset of a pointer that a program handed out, if it points into this region.
    pub fn offset(self, pointer: u64) -> Option<u32> {
        u32::try_from(pointer.checked_sub(self.pointer(0))?).ok()
    }
}

/// Memory that the host lends for one call. The program reaches its first 4 GiB.
pub enum Buffer<'a> {
    ReadOnly(&'a [u8]),
    Writable(&'a mut [u8]),
}

/// `start` is valid for reading `readable` bytes and writing `writable` ones.
#[derive(Clone, Copy)]
struct Span {
    start: *mut u8,
    readable: u32,
    writable: u32,
}

impl Span {
    const EMPTY: Self = Self { start: NonNull::dangling().as_ptr(), readable: 0, writable: 0 };

    #[inline]
    fn read_only(bytes: &[u8]) -> Self {
        let readable = u32::try_from(bytes.len()).unwrap_or(u32::MAX);
        Self { start: bytes.as_ptr().cast_mut(), readable, writable: 0 }
    }

    #[inline]
    fn writable(bytes: &mut [u8]) -> Self {
        let length = Self::read_only(bytes).readable;
        Self { start: bytes.as_mut_ptr(), readable: length, writable: length }
    }

    /// The address of `length` bytes at a pointer's offset, if they end by `limit`.
    #[inline(always)]
    fn locate(&self, pointer: u64, length: u32, limit: u32) -> Option<*mut u8> {
        let offset = pointer as u32;
        let inside = u64::from(offset) + u64::from(length) <= u64::from(limit);
        inside.then(|| self.start.wrapping_add(offset as usize))
    }
}

/// The instance, the constants and the host's buffers, borrowed for `'a`.
pub(super) struct Regions<'a> {
    spans: [Span; REGIONS],
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> Regions<'a> {
    pub(super) const EMPTY: Self = Self { spans: [Span::EMPTY; REGIONS], borrow: PhantomData };

    /// Gives the address of the instance.
    #[inline(always)]
    pub(super) fn fill(
        &mut self,
        instance: &'a mut [u8],
        constants: &'a [u8],
        buffers: &'a mut [Buffer],
    ) -> Result<*mut u8, Trap> {
        let instance = Span::writable(instance);
        self.spans[Region::Instance.number()] = instance;
        self.spans[Region::Constants.number()] = Span::read_only(constants);
        let lent =
            self.spans[FIRST_BUFFER..].get_mut(..buffers.len()).ok_or(Trap::TooManyBuffers)?;
        for (span, buffer) in lent.iter_mut().zip(buffers) {
            *span = match buffer {
                Buffer::ReadOnly(bytes) => Span::read_only(bytes),
                Buffer::Writable(bytes) => Span::writable(bytes),
            };
        }
        Ok(instance.start)
    }

    #[inline(always)]
    fn span(&self, pointer: u64) -> &Span {
        &self.spans[(pointer >> 32) as usize % REGIONS]
    }

    #[inline(always)]
    fn readable(&self, pointer: u64, length: u32) -> Option<*mut u8> {
        let span = self.span(pointer);
        span.locate(pointer, length, span.readable)
    }

    #[inline(always)]
    fn writable(&self, pointer: u64, length: u32) -> Option<*mut u8> {
        let span = self.span(pointer);
        span.locate(pointer, length, span.writable)
    }

    /// The ranges may overlap.
    pub(super) fn copy(&mut self, to: u64, from: u64, length: u32) -> Option<()> {
        let (to, from) = (self.writable(to, length)?, self.readable(from, length)?);
        // SAFETY: both ranges lie in their spans, and `&mut self` excludes every other borrow.
        unsafe { to.copy_from(from, length as usize) };
        Some(())
    }
}

impl Memory for Regions<'_> {
    #[inline(always)]
    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]> {
        let start = self.readable(pointer, length.try_into().ok()?)?;
        // SAFETY: the range lies in its span, and nothing writes it while `self` is borrowed.
        Some(unsafe { slice::from_raw_parts(start, length) })
    }

    #[inline(always)]
    fn bytes_mut(&mut self, pointer: u64, length: usize) -> Option<&mut [u8]> {
        let start = self.writable(pointer, length.try_into().ok()?)?;
        // SAFETY: the range lies in the writable part of its span, which `self` alone borrows.
        Some(unsafe { slice::from_raw_parts_mut(start, length) })
    }
}
