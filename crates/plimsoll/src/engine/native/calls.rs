//! Calls into generated code, for signatures that are known only at run time.
//!
//! Canonical bits hold each scalar in their low bytes, so on a little-endian host a `u64` can
//! stand wherever `libffi` wants a narrower value.

use std::ops::Range;
use std::{ptr, slice};

use libffi::middle::{Arg, Cif, CodePtr, Type};
use plimsoll_ir::{Memory, Natives, Scalar};

use super::trampoline::with_natives;

/// The addresses that a call may use. Any other is refused.
pub(super) struct Addresses {
    pub writable: [Range<usize>; 2],
    pub read_only: Range<usize>,
}

/// The addresses of `bytes`. Whoever reaches them through the result must keep them borrowed.
pub(super) fn expose<T>(bytes: *const [T]) -> Range<usize> {
    let start = bytes.expose_provenance();
    start..start + bytes.len() * size_of::<T>()
}

fn holds(range: &Range<usize>, pointer: u64, length: usize) -> bool {
    let start = pointer as usize;
    range.start <= start && start.checked_add(length).is_some_and(|end| end <= range.end)
}

impl Memory for Addresses {
    fn bytes(&self, pointer: u64, length: usize) -> Option<&[u8]> {
        if length == 0 {
            return Some(&[]);
        }
        let mut ranges = self.writable.iter().chain([&self.read_only]);
        let start = ptr::with_exposed_provenance(pointer as usize);
        // SAFETY: the bytes lie in one of the ranges, whose memory outlives `self`.
        ranges
            .any(|it| holds(it, pointer, length))
            .then(|| unsafe { slice::from_raw_parts(start, length) })
    }

    fn bytes_mut(&mut self, pointer: u64, length: usize) -> Option<&mut [u8]> {
        if length == 0 {
            return Some(&mut []);
        }
        let allowed = self.writable.iter().any(|it| holds(it, pointer, length));
        let start = ptr::with_exposed_provenance_mut(pointer as usize);
        // SAFETY: as for `bytes`, and nothing else reaches a writable range while `self` is borrowed.
        allowed.then(|| unsafe { slice::from_raw_parts_mut(start, length) })
    }
}

pub(super) fn interface(parameters: &[Scalar], result: Type) -> Cif {
    let parameter = |scalar: &Scalar| match scalar {
        Scalar::Bool | Scalar::U8 => Type::u8(),
        Scalar::I8 => Type::i8(),
        Scalar::I16 => Type::i16(),
        Scalar::U16 => Type::u16(),
        Scalar::I32 => Type::i32(),
        Scalar::U32 => Type::u32(),
        Scalar::I64 => Type::i64(),
        Scalar::U64 => Type::u64(),
        Scalar::F32 => Type::f32(),
        Scalar::F64 => Type::f64(),
        Scalar::Ptr => Type::pointer(),
    };
    Cif::new(parameters.iter().map(parameter), result)
}

/// All six registers for integers. A function ignores those that it has no parameter for.
type TakesWords = unsafe extern "C" fn(usize, u64, u64, u64, u64, u64) -> u32;

/// A C function in a loaded image that returns a `uint32_t` or nothing.
pub(super) struct Function {
    address: usize,
    interface: Cif,
    parameters: Vec<Scalar>,
}

impl Function {
    pub(super) fn new(address: usize, parameters: &[Scalar], returns: bool) -> Self {
        Self {
            address,
            parameters: parameters.into(),
            interface: interface(parameters, if returns { Type::u32() } else { Type::void() }),
        }
    }

    /// The quickest way in, for a function whose arguments all go in registers for integers.
    pub(super) fn taking_words(&self) -> Option<TakesWords> {
        let fits = self.parameters.len() <= 6 && !self.parameters.iter().any(|it| it.is_float());
        let code = ptr::with_exposed_provenance::<()>(self.address);
        // SAFETY: the address is that of a function, and calling the result is itself unsafe.
        fits.then(|| unsafe { std::mem::transmute::<*const (), TakesWords>(code) })
    }

    /// As [`Self::call`] but many times quicker, unless there are too many arguments for that.
    ///
    /// # Safety
    /// The function is loaded, takes the instance and these arguments, and calls no native.
    pub(super) unsafe fn call_directly(
        &self,
        instance: &mut [u64],
        arguments: &[u64],
    ) -> Option<u32> {
        const MOST_ARGUMENTS: usize = 8;
        (arguments.len() <= MOST_ARGUMENTS).then(|| {
            let mut registers = super::Registers::new(instance);
            self.parameters[1..]
                .iter()
                .zip(arguments)
                .for_each(|(&scalar, &bits)| registers.push(scalar, bits));
            // SAFETY: the caller vouches for the function.
            unsafe { registers.call(self.address) }
        })
    }

    /// Gives 0 for a function that returns nothing.
    ///
    /// # Safety
    /// The function is loaded, has this signature, and touches no memory outside `memory`.
    pub(super) unsafe fn call(
        &self,
        arguments: &[u64],
        mut memory: Addresses,
        natives: &mut dyn Natives,
    ) -> u32 {
        let arguments: Vec<Arg<'_>> = arguments.iter().map(Arg::new).collect();
        let code = CodePtr::from_ptr(ptr::with_exposed_provenance(self.address));
        let mut returned = 0u64;
        // SAFETY: the caller vouches for the function, and `returned` is as wide as a register.
        with_natives(natives, &mut memory, || unsafe {
            self.interface.call_return_into(code, &arguments, libffi::middle::ret(&mut returned))
        });
        returned as u32
    }
}
