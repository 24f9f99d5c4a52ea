//! Readers of the values that several commands' flags take.

use std::num::ParseIntError;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use plimsoll::Target;

/// Knows the names, so that the help lists them and a shell completes them.
pub fn target() -> impl TypedValueParser<Value = Target> {
    PossibleValuesParser::new(Target::ALL.iter().map(|it| it.name())).try_map(|it| it.parse())
}

/// A count as a program or a linker script writes it: `4096`, `4_096` or `0x1000`.
pub fn count(text: &str) -> Result<u64, ParseIntError> {
    let text = text.replace('_', "");
    text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u64::from_str_radix(digits, 16))
}
