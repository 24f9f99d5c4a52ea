//! What a host reads of an instance between calls, and the hot swap.

use core::ffi::{CStr, c_char, c_int, c_void};
use core::ptr;

use plimsoll_runtime::state::{Migration, Refusal, Setting, carry};

use crate::{CVm, Code, array, array_mut};

/// A string that the host vouches for.
#[repr(transparent)]
struct CName(*const c_char);

impl AsRef<[u8]> for CName {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the header asks for a string.
        unsafe { CStr::from_ptr(self.0) }.to_bytes()
    }
}

#[repr(C)]
struct CBytes(*const u8, usize);

impl AsRef<[u8]> for CBytes {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the header asks for this many bytes.
        unsafe { array(self.0, self.1) }
    }
}

#[repr(C)]
struct CMigration {
    discard: *const CName,
    discard_count: usize,
    set: *const Setting<CName, CBytes>,
    set_count: usize,
    restart_stream: bool,
    refused: Option<unsafe extern "C" fn(*mut c_void, *const u8, usize, c_int)>,
    context: *mut c_void,
}

fn code(refusal: Refusal) -> c_int {
    (match refusal {
        Refusal::NoSuchField => Code::WrongCall,
        Refusal::WouldLose => Code::WouldLose,
        Refusal::Suspended => Code::Suspended,
        Refusal::Invariant | Refusal::NotReplaceable => Code::Invariant,
    }) as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn plimsoll_shared(vm: &CVm, name: CName, length: usize) -> *mut u8 {
    let place = vm.module.verified.fields().shared(name.as_ref());
    let place = place.filter(|place| place.len() == length && place.end <= vm.instance_bytes);
    place.map_or(ptr::null_mut(), |place| vm.instance.wrapping_add(place.start))
}

#[repr(C)]
struct CText {
    pointer: u64,
    length: u64,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn plimsoll_text_bytes(vm: &CVm, text: &CText) -> *const u8 {
    // SAFETY: the header asks for an instance of this size.
    let instance = unsafe { array(vm.instance, vm.instance_bytes) };
    let bytes = usize::try_from(text.length).ok().and_then(|length| match length {
        0 => Some(c"".to_bytes()),
        _ => vm.module.verified.own_bytes(instance, text.pointer, length),
    });
    bytes.map_or(ptr::null(), <[u8]>::as_ptr)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn plimsoll_carry(from: &CVm, to: &CVm, host: Option<&CMigration>) -> c_int {
    let [old, new] = [from, to].map(|vm| vm.instance..vm.instance.wrapping_add(vm.instance_bytes));
    if old.start < new.end && new.start < old.end {
        return Code::WrongCall as c_int;
    }
    // SAFETY: the header asks for these arrays, and the two instances are apart.
    let (old, new, migration) = unsafe {
        let migration = Migration {
            discard: host.map_or(&[], |it| array(it.discard, it.discard_count)),
            set: host.map_or(&[], |it| array(it.set, it.set_count)),
            restart_stream: host.is_some_and(|it| it.restart_stream),
            // The VM is safe with any data.
            doubt_refinements: false,
        };
        (array(old.start, from.instance_bytes), array_mut(new.start, to.instance_bytes), migration)
    };
    let mut tell = |name: &[u8], refusal| {
        if let Some(&CMigration { refused: Some(refused), context, .. }) = host {
            // SAFETY: the host gave this function for this context.
            unsafe { refused(context, name.as_ptr(), name.len(), code(refusal)) }
        }
    };
    let (old, new) = ((from.module.verified.fields(), old), (to.module.verified.fields(), new));
    carry(old, new, &migration, &mut tell).map_or_else(code, |()| Code::Ok as c_int)
}
