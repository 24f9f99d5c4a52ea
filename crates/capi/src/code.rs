//! What the library's functions return, in the order of the header's enum.

use core::ffi::{CStr, c_char, c_int};

macro_rules! codes {
    ($($name:ident $message:literal)*) => {
        pub(crate) enum Code {
            $($name),*
        }

        const MESSAGES: &[&CStr] = &[$($message),*];
    };
}

codes! {
    Ok c"no error"
    NotBytecode c"the file is not Plimsoll bytecode"
    OtherVersion c"the bytecode has another format version"
    Truncated c"the bytecode is truncated"
    Corrupted c"the bytecode is corrupted"
    NotTrusted c"the bytecode is not signed by a trusted key"
    Invalid c"the verifier refuses the bytecode"
    Unbounded c"the time bound passes 2^64"
    TooLittleMemory c"the work memory, the instance or the slots are too small"
    WrongCall c"there is no such entry or field, or the arguments do not fit"
    Trapped c"the bytecode broke a claim that it makes"
    WouldLose c"the new program has no field of the same name and type"
    Suspended c"the stream is suspended in the middle of its body"
    Invariant c"the new program's proofs may not hold with the value"
    OverLimit c"the bytecode may take more than the host allows"
}

#[unsafe(no_mangle)]
extern "C" fn plimsoll_message(code: c_int) -> *const c_char {
    MESSAGES.get(code as usize).unwrap_or(&c"an unknown error").as_ptr()
}
