//! Why bytecode is refused.

use crate::bytecode::{Kind, VERSION};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    #[error("the file is not Plimsoll bytecode")]
    NotBytecode,
    #[error("the bytecode has format version {0}, and this release reads version {VERSION}")]
    Version(u32),
    #[error("the bytecode is truncated")]
    Truncated,
    #[error("the bytecode is corrupted: its length or its checksum is wrong")]
    Corrupted,
    #[error("the program is `signed`, and no key to check its signature was given")]
    NoKeys,
    #[error("the bytecode has no signature, and only signed bytecode is trusted")]
    Unsigned,
    #[error("the signature is not from a trusted key, or the bytecode has changed since")]
    Untrusted,
    #[error("entry {0} of the bytecode names no function")]
    Entry(u32),
    #[error("the bytecode's table of data fields is cut short, or reaches outside the instance")]
    Fields,
    #[error("function {function} of the bytecode is invalid at offset {offset}: {flaw}")]
    Invalid { function: u32, offset: u32, flaw: Flaw },
    #[error("the time bound passes 2^64")]
    Unbounded,
    #[error("the verifier needs more working memory than it was given")]
    TooFewNotes,
}

/// What is wrong with a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("its header is out of range")]
    Header,
    #[error("the instruction is unknown or cut short")]
    Encoding,
    #[error("the next instruction is not the one that this one promises")]
    Pair,
    #[error("an operand of kind {0:?} is out of range")]
    Operand(Kind),
    #[error("a branch lands inside an instruction, inside another loop or past the end")]
    Landing,
    #[error("the start and the end of a loop do not match")]
    Nesting,
    #[error("control runs off the end, or stops inside a loop")]
    Ending,
}
