//! Abstract domains that know nothing of programs: sets of numbers, descriptions of memory and
//! systems of linear inequalities.

pub mod floats;
mod inequalities;
mod lanes;
mod range;
pub mod transfer;
mod widening;

pub use inequalities::{Row, System, WIDTH};
pub use lanes::{Lane, Lanes, Pattern, Tables};
pub use range::{INFINITE, Range};
pub use widening::Landmarks;

#[cfg(test)]
mod tests;
