//! The evaluator's memory: one object for each field, constant and allocation, so that an access
//! past an object's end is caught and not absorbed by its neighbour.
//!
//! A pointer holds its object's number above a 32-bit offset. Object 0 is the null pointer's and
//! object 1 is the buffer that the host passes to a call.

use std::borrow::Cow;

use plimsoll_runtime::host::Memory;

/// The address of the first byte of the host's buffer.
pub const HOST_ADDRESS: u64 = 1 << 32;

/// Borrowed objects are constants, and cannot be written.
pub(super) struct Objects<'a>(Vec<Cow<'a, [u8]>>);

impl<'a> Objects<'a> {
    pub(super) fn new() -> Self {
        Self(vec![Cow::Borrowed(&[]); 2])
    }

    pub(super) fn add(&mut self, bytes: impl Into<Cow<'a, [u8]>>) -> u64 {
        self.0.push(bytes.into());
        (self.0.len() as u64 - 1) << 32
    }
}

pub(super) struct View<'v, 'a> {
    pub(super) objects: &'v mut Objects<'a>,
    pub(super) host: &'v mut [u8],
}

fn split(pointer: u64) -> (usize, usize) {
    ((pointer >> 32) as usize, pointer as u32 as usize)
}

impl Memory for Objects<'_> {
    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]> {
        let (object, offset) = split(pointer);
        self.0.get(object)?.get(offset..)?.get(..length)
    }

    fn bytes_mut(&mut self, pointer: u64, length: usize) -> Option<&mut [u8]> {
        let (object, offset) = split(pointer);
        match self.0.get_mut(object)? {
            Cow::Owned(bytes) => bytes.get_mut(offset..)?.get_mut(..length),
            Cow::Borrowed(_) => None,
        }
    }
}

impl Memory for View<'_, '_> {
    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]> {
        match split(pointer) {
            (1, offset) => self.host.get(offset..)?.get(..length),
            _ => self.objects.bytes(pointer, length),
        }
    }

    fn bytes_mut(&mut self, pointer: u64, length: usize) -> Option<&mut [u8]> {
        match split(pointer) {
            (1, offset) => self.host.get_mut(offset..)?.get_mut(..length),
            _ => self.objects.bytes_mut(pointer, length),
        }
    }
}
