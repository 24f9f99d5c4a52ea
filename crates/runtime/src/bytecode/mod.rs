//! The bytecode: its instructions and the file that holds them.
//!
//! An instruction is a 16-bit opcode and the operands of its form, little-endian and unaligned.
//! `set` declares each form and each opcode once; everything else reads those declarations.

mod cost;
mod file;
mod instruction;
pub(crate) mod operand;
pub(crate) mod pairs;
pub(crate) mod set;

pub use file::{FunctionHeader, MAGIC, SIGNATURE_BYTES, Sections, VERSION};
pub use instruction::{Decoded, Instruction};
pub use operand::{Kind, NO_SITE};
pub use pairs::{Promise, pair_up};
pub use set::{Action, Opcode};
