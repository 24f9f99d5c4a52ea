//! Tests of the inner layers against independent answers: plain arithmetic and running code.

#[cfg(feature = "sleigh")]
mod encodings;
mod lifting;
mod numbers;
mod states;
mod symbols;

use crate::ir::{Binary, mask};

/// What an operation gives, worked out directly.
fn reference(op: Binary, bits: u8, a: u64, b: u64) -> u64 {
    let signed = |value: u64| i128::from((value << (64 - bits)) as i64 >> (64 - bits));
    let (count, a, b) = (b.min(64), u128::from(a & mask(bits)), u128::from(b & mask(bits)));
    let (signed_a, signed_b) = (signed(a as u64), signed(b as u64));
    let result = match op {
        Binary::Add => a + b,
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a * b,
        Binary::Quotient => a.checked_div(b).unwrap_or(0),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::ShiftLeft => a << count,
        Binary::ShiftRight => a >> count,
        Binary::ShiftRightSigned => (signed_a >> count) as u128,
        Binary::Equal => (a == b).into(),
        Binary::Less => (a < b).into(),
        Binary::LessSigned => (signed_a < signed_b).into(),
        Binary::SubOverflows => (signed_a - signed_b != signed(a.wrapping_sub(b) as u64)).into(),
    };
    result as u64 & mask(bits)
}

/// Whether an operation claims to know its result.
fn is_known(op: Binary, bits: u8, a: u64, b: u64) -> bool {
    op != Binary::Quotient || (a & mask(bits) < 1 << 31 && (1..1 << 31).contains(&(b & mask(bits))))
}
