//! An object that many instances share, and calls into it with no interpreter in between.
//!
//! The System V ABI for x86-64, the only processor that objects are loaded on, hands out integer
//! and float registers independently. So one signature with all of both can call any entry.

use std::mem::{MaybeUninit, transmute};
use std::{ptr, slice};

use cranelift_entity::PrimaryMap;
use plimsoll_codegen::{ObjectOptions, Symbols, Target};
use plimsoll_ir::{EntryId, Memory, NativeId, Natives, Scalar, Status};
use plimsoll_machine::Report;

use super::image::Image;
use super::stack::StackNeed;
use super::trampoline::{Trampoline, with_natives};
use super::{LoadError, build, link};
use crate::Compiled;

pub(super) const INTEGER_REGISTERS: usize = 6;
pub(super) const FLOAT_REGISTERS: usize = 8;
/// Enough for the instance, eight slices and a result.
const STACK_WORDS: usize = 12;

pub(super) type Word = MaybeUninit<u64>;
pub(super) type Float = MaybeUninit<f64>;

/// Passed by value, it lands on the stack just as the same number of further arguments would.
#[repr(C)]
struct Stack([Word; STACK_WORDS]);

/// The arguments of an entry with at most eight parameters.
#[derive(Clone, Copy)]
pub(crate) struct Registers {
    integers: [Word; INTEGER_REGISTERS + STACK_WORDS],
    integer_count: usize,
    floats: [Float; FLOAT_REGISTERS],
    float_count: usize,
}

impl Registers {
    #[inline(always)]
    pub(crate) fn new(instance: &mut [u64]) -> Self {
        let (integers, floats) = ([Word::uninit(); _], [Float::uninit(); _]);
        let mut registers = Self { integers, integer_count: 0, floats, float_count: 0 };
        registers.push(Scalar::Ptr, instance.as_mut_ptr().expose_provenance() as u64);
        registers
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, scalar: Scalar, bits: u64) {
        if scalar.is_float() {
            self.floats[self.float_count].write(f64::from_bits(bits));
            self.float_count += 1;
        } else {
            self.integers[self.integer_count].write(bits);
            self.integer_count += 1;
        }
    }

    /// # Safety
    /// `address` is a C function that takes these arguments and returns a `uint32_t` or nothing.
    #[inline(always)]
    pub(super) unsafe fn call(&self, address: usize) -> u32 {
        let [a, b, c, d, e, f, rest @ ..] = self.integers;
        let [s, t, u, v, w, x, y, z] = self.floats;
        macro_rules! call {
            ($($extra:expr => $ty:ty)?) => {{
                type Function = unsafe extern "C" fn(
                    Word, Word, Word, Word, Word, Word,
                    Float, Float, Float, Float, Float, Float, Float, Float, $($ty)?
                ) -> u32;
                let function = ptr::with_exposed_provenance::<()>(address);
                // SAFETY: each argument is where the function expects it, and it ignores the rest.
                unsafe { transmute::<*const (), Function>(function)(a, b, c, d, e, f, s, t, u, v, w, x, y, z, $($extra)?) }
            }};
        }
        if self.integer_count <= INTEGER_REGISTERS { call!() } else { call!(Stack(rest) => Stack) }
    }
}

/// The memory of a native's arguments. Generated code passes only valid pointers, and the typed
/// natives reach no further than their signatures say.
struct Passed;

impl Memory for Passed {
    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]> {
        let start = ptr::with_exposed_provenance(pointer as usize);
        // SAFETY: as the type says.
        Some(if length == 0 { &[] } else { unsafe { slice::from_raw_parts(start, length) } })
    }

    fn bytes_mut(&mut self, pointer: u64, length: usize) -> Option<&mut [u8]> {
        let start = ptr::with_exposed_provenance_mut(pointer as usize);
        if length == 0 {
            return Some(&mut []);
        }
        // SAFETY: as the type says. The program waits while its native runs.
        Some(unsafe { slice::from_raw_parts_mut(start, length) })
    }
}

pub(crate) struct Loaded {
    addresses: PrimaryMap<EntryId, usize>,
    init: EntryId,
    symbols: Symbols,
    report: Report,
    image: Image,
    natives: Vec<Trampoline>,
    stack: StackNeed,
}

// SAFETY: the code and the trampolines never change, and each thread has its own current call.
unsafe impl Send for Loaded {}
// SAFETY: as for `Send`.
unsafe impl Sync for Loaded {}

impl Loaded {
    pub(crate) fn new(compiled: &Compiled) -> Result<Self, LoadError> {
        let (program, symbols) =
            (&compiled.program, Symbols::new("plimsoll_entry", compiled.interface())?);
        let options = ObjectOptions {
            optimise: compiled.options.optimise,
            ..ObjectOptions::new(Target::NATIVE)
        };
        let (object, report) = build(program, &symbols, &options, &Default::default())?;
        let (image, natives) = link(program, &symbols, &object)?;
        let addresses =
            compiled.interface().entries.keys().map(|id| image.address(symbols.entry(id)));
        let addresses = addresses.collect::<Result<_, _>>()?;
        let stack = StackNeed::of(&report);
        Ok(Self { addresses, init: program.init, symbols, report, image, natives, stack })
    }

    /// # Safety
    /// The arguments fit the entry, and their pointers are valid for it. The instance is one that
    /// this code made. `natives` follow their signatures.
    #[inline(always)]
    pub(crate) unsafe fn call(
        &self,
        entry: EntryId,
        registers: &Registers,
        natives: &mut dyn Natives,
    ) -> Status {
        // SAFETY: the caller vouches for the arguments.
        let enter = || unsafe { registers.call(self.addresses[entry]) };
        let status = if !self.stack.is_harmless() {
            // SAFETY: as above.
            unsafe { self.call_with_large_frame(entry, *registers, natives) }
        } else if self.natives.is_empty() {
            enter()
        } else {
            with_natives(natives, &mut Passed, enter)
        };
        // `init` returns nothing.
        if entry == self.init { Status::OK } else { Status(status) }
    }

    /// It takes a copy of the registers, so that other calls need not keep theirs in memory.
    ///
    /// # Safety
    /// As for [`Self::call`].
    #[cold]
    #[inline(never)]
    unsafe fn call_with_large_frame(
        &self,
        entry: EntryId,
        registers: Registers,
        natives: &mut dyn Natives,
    ) -> u32 {
        // SAFETY: the caller vouches for the arguments.
        let enter = || unsafe { registers.call(self.addresses[entry]) };
        self.stack.meet(|| with_natives(natives, &mut Passed, enter))
    }

    pub(crate) fn own_bytes<'a>(
        &'a self,
        instance: &'a [u8],
        pointer: u64,
        length: usize,
    ) -> Option<&'a [u8]> {
        super::own_bytes(instance, &self.image, pointer, length)
    }

    /// The bound on an entry's instructions, with each native's most calls at its cost.
    pub(crate) fn instructions(
        &self,
        entry: EntryId,
        cost: impl Fn(NativeId) -> u64,
    ) -> Option<u64> {
        let bounds =
            self.report.entries.iter().find(|it| it.symbol == self.symbols.entry(entry))?;
        bounds.outside_calls.iter().try_fold(bounds.instructions.own()?, |sum, call| {
            let mut natives = (0..self.natives.len() as u32).map(NativeId::from_u32);
            let native = natives.find(|&id| self.symbols.native(id) == call.symbol)?;
            sum.checked_add(call.most_calls?.checked_mul(cost(native))?)
        })
    }
}
