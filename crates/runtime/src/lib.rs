//! What a device needs to run Plimsoll bytecode: operator semantics, the bytecode format, its
//! verifier and the virtual machine. Needs neither `std` nor an allocator, and never the compiler.

#![no_std]

pub mod host;
pub mod ops;
mod scalar;

pub use scalar::Scalar;
