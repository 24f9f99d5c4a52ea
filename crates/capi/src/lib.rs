//! The functions of `include/plimsoll_vm.h`, which says what each needs of its caller.
//!
//! This is a foreign-call boundary: C vouches for its pointers, and the verifier for the bytecode.

#![cfg_attr(target_os = "none", no_std)]
#![allow(unsafe_code)]

mod code;
mod state;

use core::ffi::{CStr, c_char, c_int, c_void};
use core::slice;

use plimsoll_runtime::host::{Memory, Natives};
use plimsoll_runtime::vm::{Buffer, MOST_BUFFERS, Region, Trap, Vm};
use plimsoll_runtime::{Limits, LoadError, Module, Note, Trust};

use crate::code::Code;

/// The VM has no path that panics on any bytecode, so this is only what the linker needs.
#[cfg(target_os = "none")]
#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {
        core::hint::spin_loop();
    }
}

const NONE: u32 = u32::MAX;

#[repr(C)]
struct CModule {
    cost: u64,
    instance_bytes: u32,
    slots: u32,
    verified: Module<'static>,
}

// What the header says.
const _: () = assert!(
    size_of::<Module>() <= size_of::<[u64; 28]>() && align_of::<Note>() <= align_of::<u64>()
);
const _: () =
    assert!(Module::enough_notes(1024) * size_of::<Note>() <= 1024 / 2 * size_of::<u64>());
const _: () = assert!(MOST_BUFFERS == 13 && Region::Buffer(0).pointer(0) == 3 << 32);

#[repr(C)]
struct CBuffer {
    bytes: *mut u8,
    length: usize,
    writable: bool,
}

type CNatives =
    unsafe extern "C" fn(*mut c_void, u32, *const u64, usize, &mut &mut dyn Memory) -> i32;

#[repr(C)]
struct CVm<'a> {
    module: &'a CModule,
    instance: *mut u8,
    instance_bytes: usize,
    slots: *mut u64,
    slot_count: usize,
    natives: Option<CNatives>,
    context: *mut c_void,
}

impl Natives for &CVm<'_> {
    fn call(&mut self, native: u32, arguments: &[u64], mut memory: &mut dyn Memory) -> i32 {
        let Some(natives) = self.natives else { return -1 };
        // SAFETY: the host gave this function for this context.
        unsafe { natives(self.context, native, arguments.as_ptr(), arguments.len(), &mut memory) }
    }
}

/// # Safety
/// `start` points to `length` values, or there are none and it may be null.
unsafe fn array<'a, T>(start: *const T, length: usize) -> &'a [T] {
    // SAFETY: the caller vouches for it.
    if length == 0 { &[] } else { unsafe { slice::from_raw_parts(start, length) } }
}

/// # Safety
/// As for [`array`], and nothing else reaches the values.
unsafe fn array_mut<'a, T>(start: *mut T, length: usize) -> &'a mut [T] {
    // SAFETY: the caller vouches for it.
    if length == 0 { &mut [] } else { unsafe { slice::from_raw_parts_mut(start, length) } }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn plimsoll_load(
    module: *mut CModule,
    file: *const u8,
    file_bytes: usize,
    keys: *const [u8; 32],
    key_count: usize,
    limits: Option<&Limits>,
    work: *mut u64,
    work_words: usize,
) -> c_int {
    let note_count = work_words * size_of::<u64>() / size_of::<Note>();
    // SAFETY: the header asks for these arrays, and for a file that outlives the module. A note is
    // only integers, and zeros are written before any is read.
    let (file, keys, notes) = unsafe {
        work.write_bytes(0, work_words);
        (
            array(file, file_bytes),
            array(keys, key_count),
            array_mut(work.cast::<Note>(), note_count),
        )
    };
    let trust = if keys.is_empty() { Trust::Unsigned } else { Trust::Keys(keys) };
    (match Module::verify(file, trust, notes) {
        Ok(verified) if limits.is_some_and(|&it| verified.within(it).is_err()) => Code::OverLimit,
        Ok(verified) => {
            let (worst, instance_bytes) = (verified.worst(), verified.sections().instance_bytes);
            // SAFETY: the header's struct has room for this one.
            unsafe {
                module.write(CModule {
                    cost: worst.cost,
                    instance_bytes,
                    slots: worst.slots,
                    verified,
                })
            };
            Code::Ok
        }
        Err(LoadError::NotBytecode) => Code::NotBytecode,
        Err(LoadError::Version(_)) => Code::OtherVersion,
        Err(LoadError::Truncated) => Code::Truncated,
        Err(LoadError::Corrupted) => Code::Corrupted,
        Err(LoadError::NoKeys | LoadError::Unsigned | LoadError::Untrusted) => Code::NotTrusted,
        Err(LoadError::Entry(_) | LoadError::Fields | LoadError::Invalid { .. }) => Code::Invalid,
        Err(LoadError::Unbounded) => Code::Unbounded,
        Err(LoadError::TooFewNotes) => Code::TooLittleMemory,
    }) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn plimsoll_entry(module: &CModule, name: *const c_char) -> u32 {
    // SAFETY: the header asks for a string.
    let name = unsafe { CStr::from_ptr(name) };
    module.verified.sections().entry_named(name.to_bytes()).unwrap_or(NONE)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn plimsoll_native(module: &CModule, name: *const c_char) -> u32 {
    // SAFETY: the header asks for a string.
    let name = unsafe { CStr::from_ptr(name) };
    module.verified.sections().natives_named(name.to_bytes()).next().unwrap_or(NONE)
}

#[unsafe(no_mangle)]
extern "C" fn plimsoll_native_count(module: &CModule) -> u32 {
    module.verified.sections().native_count() as u32
}

#[unsafe(no_mangle)]
extern "C" fn plimsoll_native_name(module: &CModule, native: u32) -> *const u8 {
    let sections = module.verified.sections();
    // A name that is last in its section may lack the zero byte.
    let is_ended = |name: &&[u8]| name.as_ptr_range().end < sections.names.as_ptr_range().end;
    let name = sections.native_names(false).nth(native as usize).filter(is_ended);
    name.map_or(core::ptr::null(), <[u8]>::as_ptr)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn plimsoll_call(
    mut vm: &CVm,
    entry: u32,
    arguments: *const u64,
    argument_count: usize,
    buffers: *const CBuffer,
    buffer_count: usize,
    status: *mut u32,
) -> c_int {
    let mut lent = [const { Buffer::ReadOnly(&[]) }; MOST_BUFFERS];
    let Some(lent) = lent.get_mut(..buffer_count) else { return Code::WrongCall as c_int };
    // SAFETY: the header asks for these arrays, and that the writable ones overlap nothing.
    let (arguments, instance, slots) = unsafe {
        for (to, buffer) in lent.iter_mut().zip(array(buffers, buffer_count)) {
            *to = match buffer.writable {
                true => Buffer::Writable(array_mut(buffer.bytes, buffer.length)),
                false => Buffer::ReadOnly(array(buffer.bytes, buffer.length)),
            };
        }
        (
            array(arguments, argument_count),
            array_mut(vm.instance, vm.instance_bytes),
            array_mut(vm.slots, vm.slot_count),
        )
    };
    let machine = Vm::new(&vm.module.verified, instance, slots);
    (match machine.and_then(|mut machine| machine.call(entry, arguments, lent, &mut vm)) {
        Ok(ended) => {
            // SAFETY: the header asks for a place for the status.
            unsafe { status.write(ended.0) };
            Code::Ok
        }
        Err(Trap::TooLittleMemory) => Code::TooLittleMemory,
        Err(Trap::NoSuchEntry | Trap::TooManyBuffers) => Code::WrongCall,
        Err(Trap::OutsideMemory | Trap::CapPassed | Trap::Unreachable) => Code::Trapped,
    }) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn plimsoll_read(
    memory: &mut &mut dyn Memory,
    pointer: u64,
    to: *mut u8,
    length: usize,
) -> bool {
    // SAFETY: the header asks for room for `length` bytes.
    memory
        .bytes(pointer, length)
        .map(|bytes| unsafe { to.copy_from(bytes.as_ptr(), length) })
        .is_some()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn plimsoll_write(
    memory: &mut &mut dyn Memory,
    pointer: u64,
    from: *const u8,
    length: usize,
) -> bool {
    // SAFETY: the header asks for `length` bytes.
    memory
        .bytes_mut(pointer, length)
        .map(|bytes| unsafe { from.copy_to(bytes.as_mut_ptr(), length) })
        .is_some()
}
