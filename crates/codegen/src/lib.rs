//! Plimsoll IR to bytecode, and to native objects with their headers.

mod bindings;
mod bound_symbols;
pub mod bytecode;
mod checksums;
#[cfg(feature = "llvm")]
mod llvm;
mod symbols;
mod target;
mod text;

pub use bindings::{c_header, rust_bindings};
pub use bound_symbols::{BoundSymbolError, CERTIFICATE_SECTION, add_bound_symbols};
#[cfg(feature = "llvm")]
pub use llvm::{Object, ObjectError, ObjectOptions, Plain, Prelude, compile_object};
pub use symbols::{SymbolClash, Symbols, line_table_name};
pub use target::{Architecture, Target, UnknownTarget};
