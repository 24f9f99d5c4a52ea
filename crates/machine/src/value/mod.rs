//! Symbolic values.
//!
//! A value is an exact integer: a linear expression over atoms. An atom is an unknown, or a
//! non-linear function of other values such as their low bits. Wrapping is thus explicit, and
//! equal expressions are one value.

mod arithmetic;
mod facts;
mod linear;
mod logic;
mod range;
mod terms;

pub use facts::{Fact, Facts, Known};
pub use linear::{Atom, Linear, floor_quotient, gcd};
pub use range::Range;
pub use terms::{Kind, Limits, Terms, Test, Val, applied_range};
