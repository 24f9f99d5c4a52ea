//! Native code on every target, and what C and Rust hosts see of it.

#![cfg(feature = "llvm")]

mod bindings;
mod conventions;
mod objects;
mod operators;
mod tools;
