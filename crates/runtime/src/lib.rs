//! What a device needs to run Plimsoll bytecode: operator semantics, the bytecode format, its
//! verifier and the virtual machine. Needs neither `std` nor an allocator, and never the compiler.

#![no_std]

pub mod bytecode;
pub mod calibrate;
pub mod host;
pub mod ops;
mod scalar;
pub mod state;
mod verify;
pub mod vm;

pub use scalar::Scalar;
pub use verify::{Bound, Bounds, Flaw, Limits, LoadError, Module, Note, OverLimit, Trust};
