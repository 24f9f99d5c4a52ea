//! Plimsoll IR to bytecode, and to native objects with their headers.

pub mod bytecode;
