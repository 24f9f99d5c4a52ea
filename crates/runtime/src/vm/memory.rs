//! The memory that a program's pointers name.
//!
//! A pointer is a region's number above a 32-bit offset, so it means the same wherever the memory
//! lies, and any 64 bits are safe to use as one: each access checks the offset against the region.

#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::mem::MaybeUninit;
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

#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub region: u32,
    pub offset: u32,
}

impl Pointer {
    #[inline(always)]
    pub(super) fn from_bits(bits: u64) -> Self {
        Self { region: (bits >> 32) as u32, offset: bits as u32 }
    }

    #[inline(always)]
    pub(super) fn bits(self) -> u64 {
        u64::from(self.region) << 32 | u64::from(self.offset)
    }

    #[inline(always)]
    fn index(self) -> usize {
        self.region as usize % REGIONS
    }
}

/// The instance, the constants and the host's buffers, borrowed for `'a`.
///
/// Each region's start is valid for reading and for writing so many bytes, and is set unless both
/// are 0. There are three tables so that a region's number indexes each as it is.
#[repr(C)]
pub(super) struct Regions<'a> {
    readable: [usize; REGIONS],
    writable: [usize; REGIONS],
    starts: [MaybeUninit<NonNull<u8>>; REGIONS],
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> Regions<'a> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        let starts = [MaybeUninit::uninit(); _];
        Self { readable: [0; _], writable: [0; _], starts, borrow: PhantomData }
    }

    /// Gives the address of the instance.
    #[inline(always)]
    pub(super) fn fill(
        &mut self,
        instance: &'a mut [u8],
        constants: &'a [u8],
        buffers: &'a mut [Buffer],
    ) -> Result<*mut u8, Trap> {
        if buffers.len() > MOST_BUFFERS {
            return Err(Trap::TooManyBuffers);
        }
        let instance = NonNull::from_mut(instance);
        self.add(Region::Instance.number(), instance, true);
        self.add(Region::Constants.number(), constants.into(), false);
        for (number, buffer) in (FIRST_BUFFER..).zip(buffers) {
            match buffer {
                Buffer::ReadOnly(bytes) => self.add(number, NonNull::from_ref(*bytes), false),
                Buffer::Writable(bytes) => self.add(number, NonNull::from_mut(*bytes), true),
            }
        }
        Ok(instance.as_ptr().cast())
    }

    #[inline(always)]
    fn add(&mut self, number: usize, bytes: NonNull<[u8]>, is_writable: bool) {
        let length = bytes.len().min(u32::MAX as usize);
        self.starts[number].write(bytes.cast());
        self.readable[number] = length;
        self.writable[number] = if is_writable { length } else { 0 };
    }

    /// The address of `length` bytes, if they end within their region's entry in `limits`.
    #[inline(always)]
    fn locate(&self, limits: &[usize; REGIONS], at: Pointer, length: u32) -> Option<NonNull<u8>> {
        if u64::from(at.offset) + u64::from(length) > limits[at.index()] as u64 {
            core::hint::cold_path();
            return None;
        } else if length == 0 {
            return Some(NonNull::dangling());
        }
        // SAFETY: the region has bytes, so its start is set, and the offset is inside it.
        Some(unsafe { self.starts[at.index()].assume_init().add(at.offset as usize) })
    }

    #[inline(always)]
    pub(super) fn read(&self, at: Pointer, length: u32) -> Option<&[u8]> {
        let start = self.locate(&self.readable, at, length)?;
        // SAFETY: the range lies in its region, and nothing writes it while `self` is borrowed.
        Some(unsafe { slice::from_raw_parts(start.as_ptr(), length as usize) })
    }

    #[inline(always)]
    pub(super) fn write(&mut self, at: Pointer, length: u32) -> Option<&mut [u8]> {
        let start = self.locate(&self.writable, at, length)?;
        // SAFETY: the range lies in a writable region, which `self` alone borrows.
        Some(unsafe { slice::from_raw_parts_mut(start.as_ptr(), length as usize) })
    }

    /// The ranges may overlap.
    pub(super) fn copy(&mut self, to: Pointer, from: Pointer, length: u32) -> Option<()> {
        let to = self.locate(&self.writable, to, length)?;
        let from = self.locate(&self.readable, from, length)?;
        // SAFETY: both ranges lie in their regions, and `&mut self` excludes every other borrow.
        unsafe { to.copy_from(from, length as usize) };
        Some(())
    }
}

impl Memory for Regions<'_> {
    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]> {
        self.read(Pointer::from_bits(pointer), length.try_into().ok()?)
    }

    fn bytes_mut(&mut self, pointer: u64, length: usize) -> Option<&mut [u8]> {
        self.write(Pointer::from_bits(pointer), length.try_into().ok()?)
    }
}
