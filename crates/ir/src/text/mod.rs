//! The text form of the IR, described in `docs/ir.md`. A printed module parses back unchanged.

mod parse;
mod print;

pub use parse::{ParseError, parse};

use crate::FunctionKind;

const FUNCTION_KEYWORDS: [(FunctionKind, &str); 3] = [
    (FunctionKind::Plain, "function"),
    (FunctionKind::Yielding, "yielding"),
    (FunctionKind::Stream, "stream"),
];
