//! Calls out of generated code, to the natives of the call that is running.
//!
//! A native whose arguments all come in registers, with one for integers to spare, is told in that
//! one which native it is. Any other goes through `libffi`, which takes several times as long.

use std::any::Any;
use std::cell::Cell;
use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::{ptr, slice};

use libffi::low::ffi_cif;
use libffi::middle::{Closure, Type};
use plimsoll_ir::{Memory, Natives, Scalar};
use smallvec::SmallVec;

use super::calls::interface;
use super::direct::{FLOAT_REGISTERS, Float, INTEGER_REGISTERS, Word};
use super::image::Jump;

/// One call from the host, as the natives that it reaches see it.
struct Call<'a> {
    natives: &'a mut dyn Natives,
    memory: &'a mut dyn Memory,
    /// A panic may not unwind through generated code, so it waits here until the entry returns.
    panic: Option<Box<dyn Any + Send>>,
}

thread_local! {
    /// The innermost [`Call`] of this thread.
    static CURRENT: Cell<*mut c_void> = const { Cell::new(ptr::null_mut()) };
}

/// Runs `enter`, a call into generated code, with these as the natives that it reaches.
#[inline(always)]
pub(super) fn with_natives<T>(
    natives: &mut dyn Natives,
    memory: &mut dyn Memory,
    enter: impl FnOnce() -> T,
) -> T {
    let mut call = Call { natives, memory, panic: None };
    let outer = CURRENT.replace((&raw mut call).cast());
    let returned = enter();
    CURRENT.set(outer);
    if let Some(panic) = call.panic {
        panic::resume_unwind(panic);
    }
    returned
}

struct Signature {
    native: u32,
    parameters: Vec<Scalar>,
}

/// A C function that passes its arguments to the natives of the current call.
pub(super) struct Trampoline {
    /// Borrows `signature`, so it comes first and is dropped first.
    closure: Option<Closure<'static>>,
    signature: Arc<Signature>,
}

impl Trampoline {
    pub(super) fn new(native: u32, parameters: Vec<Scalar>) -> Self {
        let floats = parameters.iter().filter(|it| it.is_float()).count();
        let is_direct = floats <= FLOAT_REGISTERS && parameters.len() - floats < INTEGER_REGISTERS;
        let signature = Arc::new(Signature { native, parameters });
        // SAFETY: the allocation neither moves nor changes, and outlives the closure.
        let borrowed = unsafe { &*Arc::as_ptr(&signature) };
        let closure =
            || Closure::new(interface(&borrowed.parameters, Type::i32()), from_libffi, borrowed);
        Self { closure: (!is_direct).then(closure), signature }
    }

    pub(super) fn jump(&self) -> Jump {
        match &self.closure {
            Some(closure) => Jump { target: *closure.code_ptr() as usize, last_argument: None },
            None => Jump {
                target: (from_registers as *const ()).expose_provenance(),
                last_argument: Some(Arc::as_ptr(&self.signature).expose_provenance()),
            },
        }
    }
}

/// # Safety
/// Runs inside [`with_natives`], with each of the signature's arguments in its register.
#[rustfmt::skip]
unsafe extern "C" fn from_registers(
    a: Word, b: Word, c: Word, d: Word, e: Word, signature: &Signature,
    s: Float, t: Float, u: Float, v: Float, w: Float, x: Float, y: Float, z: Float,
) -> i32 {
    let (integers, floats) = ([a, b, c, d, e], [s, t, u, v, w, x, y, z]);
    let (mut integer, mut float) = (0, 0);
    let mut arguments = [0; INTEGER_REGISTERS - 1 + FLOAT_REGISTERS];
    for (argument, &ty) in arguments.iter_mut().zip(&signature.parameters) {
        // SAFETY: the argument is in the low bits of this register.
        let register = unsafe {
            if ty.is_float() { floats[float].assume_init().to_bits() } else { integers[integer].assume_init() }
        };
        *if ty.is_float() { &mut float } else { &mut integer } += 1;
        *argument = ty.wrap(register);
    }
    // SAFETY: the caller vouches for it.
    unsafe { enter(signature.native, &arguments[..signature.parameters.len()]) }
}

/// # Safety
/// Runs inside [`with_natives`], with one argument for each of the signature's parameters.
unsafe extern "C" fn from_libffi(
    _: &ffi_cif,
    status: &mut i64,
    arguments: *const *const c_void,
    signature: &Signature,
) {
    let argument = |(index, ty): (usize, &Scalar)| {
        // SAFETY: `libffi` gives a pointer to a value of each parameter's type.
        ty.read(unsafe {
            slice::from_raw_parts((*arguments.add(index)).cast(), ty.bytes() as usize)
        })
    };
    let arguments: SmallVec<[u64; 20]> =
        signature.parameters.iter().enumerate().map(argument).collect();
    // SAFETY: the caller vouches for it.
    *status = unsafe { enter(signature.native, &arguments) }.into();
}

/// # Safety
/// Runs inside [`with_natives`].
#[inline(always)]
unsafe fn enter(native: u32, arguments: &[u64]) -> i32 {
    // SAFETY: the call that reached this native set the pointer, and waits for it to return.
    let call = unsafe { &mut *CURRENT.get().cast::<Call<'_>>() };
    let run = || call.natives.call(native, arguments, call.memory);
    panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| {
        call.panic.get_or_insert(panic);
        -1
    })
}
