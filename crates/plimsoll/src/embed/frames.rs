//! Collects a call's arguments in the form that an engine takes.

use plimsoll_ir::Scalar;
use plimsoll_runtime::vm::{Buffer, Region};

use super::arguments::{Frame, MOST_PARAMETERS, staged_bytes};
#[cfg(feature = "llvm")]
use crate::engine::native::Registers;

/// An engine's list of arguments.
pub(super) trait Collector<'a> {
    fn push(&mut self, scalar: Scalar, bits: u64);
    fn pointer_to(&mut self, buffer: Buffer<'a>) -> u64;
}

pub(super) struct Staging<'s, C> {
    pub collector: C,
    pub scratch: &'s mut [u8],
    /// The pointer by which the program reaches `scratch`.
    pub address: u64,
    pub used: usize,
}

impl<'a, C: Collector<'a>> Frame<'a> for Staging<'_, C> {
    #[inline(always)]
    fn push(&mut self, scalar: Scalar, bits: u64) {
        self.collector.push(scalar, bits);
    }

    #[inline(always)]
    fn lend(&mut self, buffer: Buffer<'a>) {
        let pointer = self.collector.pointer_to(buffer);
        self.push(Scalar::Ptr, pointer);
    }

    #[inline(always)]
    fn stage(&mut self, bytes: usize) -> (u64, &mut [u8]) {
        let start = self.used;
        self.used += staged_bytes(bytes);
        (self.address + start as u64, &mut self.scratch[start..start + bytes])
    }
}

/// Buffer 0 is kept for the scratch memory.
pub(super) struct VmArguments<'a> {
    pub words: [u64; 2 * MOST_PARAMETERS + 1],
    pub word_count: usize,
    pub buffers: [Buffer<'a>; MOST_PARAMETERS + 1],
    pub buffer_count: usize,
}

impl VmArguments<'_> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self {
            words: [0; _],
            word_count: 0,
            buffers: [const { Buffer::ReadOnly(&[]) }; _],
            buffer_count: 1,
        }
    }
}

impl<'a> Collector<'a> for VmArguments<'a> {
    #[inline(always)]
    fn push(&mut self, _: Scalar, bits: u64) {
        self.words[self.word_count] = bits;
        self.word_count += 1;
    }

    #[inline(always)]
    fn pointer_to(&mut self, buffer: Buffer<'a>) -> u64 {
        self.buffers[self.buffer_count] = buffer;
        self.buffer_count += 1;
        Region::Buffer(self.buffer_count as u8 - 1).pointer(0)
    }
}

#[cfg(feature = "llvm")]
impl Collector<'_> for Registers {
    #[inline(always)]
    fn push(&mut self, scalar: Scalar, bits: u64) {
        Registers::push(self, scalar, bits);
    }

    #[inline(always)]
    fn pointer_to(&mut self, buffer: Buffer) -> u64 {
        (match buffer {
            Buffer::ReadOnly(bytes) => bytes.as_ptr().expose_provenance(),
            Buffer::Writable(bytes) => bytes.as_mut_ptr().expose_provenance(),
        }) as u64
    }
}
