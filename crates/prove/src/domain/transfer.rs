//! What each integer operator does to ranges. Operands lie within their type, and so do results.

use plimsoll_ir::{BinaryOp, Scalar, UnaryOp, ops};

use super::Range;

pub fn unary(op: UnaryOp, ty: Scalar, a: Range) -> Range {
    if let Some(a) = a.as_constant() {
        return Range::constant(ty.number(ops::unary(op, ty, a as u64)));
    }
    let width = ty.bits();
    let mask = u64::MAX >> (64 - width);
    let (zeros, ones) = a.bits();
    let (least, most) = (ones & mask, !zeros & mask);
    let counts = |lo: u32, hi: u32| Range::new(lo.into(), hi.into());
    let leading = |bits: u64| bits.leading_zeros() - (64 - width);
    match op {
        UnaryOp::Neg => a.scaled(-1).wrapped(ty),
        UnaryOp::Not => a.scaled(-1).shifted(ty.least() + ty.greatest()),
        UnaryOp::Abs => magnitude(a).wrapped(ty),
        UnaryOp::LeadingZeros if a.lo >= 0 => counts(leading(a.hi as u64), leading(a.lo as u64)),
        UnaryOp::LeadingZeros => counts(leading(most), leading(least)),
        UnaryOp::TrailingZeros => {
            let highest = if a.contains(0) { width } else { most.checked_ilog2().unwrap_or(0) };
            let hi = least.trailing_zeros().min(highest);
            counts(most.trailing_zeros().min(hi), hi)
        }
        UnaryOp::CountOnes => counts(least.count_ones(), most.count_ones()),
        UnaryOp::Sqrt => Range::of(ty),
    }
}

/// For a `Div` or `Rem`, the result holds only where the divisor is not 0.
pub fn binary(op: BinaryOp, ty: Scalar, a: Range, b: Range) -> Range {
    if let (Some(a), Some(b)) = (a.as_constant(), b.as_constant()) {
        return Range::constant(ty.number(ops::binary(op, ty, a as u64, b as u64)));
    }
    let between = |(lo, hi)| Range::new(lo, hi);
    let saturated = |exact: Range| {
        let clamp = |bound: i128| bound.clamp(ty.least(), ty.greatest());
        Range::new(clamp(exact.lo), clamp(exact.hi))
    };
    match op {
        BinaryOp::Add => a.plus(b).wrapped(ty),
        BinaryOp::Sub => a.minus(b).wrapped(ty),
        BinaryOp::Mul => a.times(b).wrapped(ty),
        BinaryOp::Div => quotient(a, b).wrapped(ty),
        BinaryOp::Rem => remainder(a, b),
        BinaryOp::MulHigh => match a.times(b) {
            exact if exact.is_finite() => Range::new(exact.lo >> ty.bits(), exact.hi >> ty.bits()),
            _ => Range::of(ty),
        },
        BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => bitwise(op, ty, a, b),
        BinaryOp::Shl => {
            let count = shift_count(ty, b);
            a.times(Range::strided(1 << count.lo, 1 << count.hi, 1 << count.lo)).wrapped(ty)
        }
        BinaryOp::Shr => {
            let count = shift_count(ty, b);
            let shifted = between(a.corners(count, |a, count| a >> count));
            let Some(count) = count.as_constant() else { return shifted };
            let (zeros, ones) = a.bits();
            let shift = |bits| ops::binary(op, ty, ty.wrap(bits), count as u64);
            Range::from_bits(ty, !shift(!zeros), shift(ones)).narrowed(shifted)
        }
        BinaryOp::RotateLeft => Range::of(ty),
        BinaryOp::Min => a.join(b).narrowed(between(a.corners(b, i128::min))),
        BinaryOp::Max => a.join(b).narrowed(between(a.corners(b, i128::max))),
        BinaryOp::SaturatingAdd => saturated(a.plus(b)),
        BinaryOp::SaturatingSub => saturated(a.minus(b)),
    }
}

/// A shift's count, taken modulo the width.
pub fn shift_count(ty: Scalar, count: Range) -> Range {
    let width = i128::from(ty.bits());
    match count.lo.div_euclid(width) {
        window if window == count.hi.div_euclid(width) => count.shifted(-window * width),
        _ => Range::new(0, width - 1),
    }
}

/// The members below zero and those above.
fn signed_parts(range: Range) -> impl Iterator<Item = Range> {
    [Range::at_most(-1), Range::at_least(1)].into_iter().filter_map(move |half| range.meet(half))
}

fn magnitude(a: Range) -> Range {
    let negated = a.meet(Range::at_most(-1)).map(|part| part.scaled(-1));
    negated.into_iter().chain(a.meet(Range::at_least(0))).reduce(Range::join).unwrap_or(a)
}

/// The true quotient, which for the least value and -1 does not fit the type.
pub fn quotient(a: Range, b: Range) -> Range {
    let quotients = signed_parts(b).map(|part| a.corners(part, |a, b| a / b));
    quotients.map(|(lo, hi)| Range::new(lo, hi)).reduce(Range::join).unwrap_or(Range::constant(0))
}

fn remainder(a: Range, b: Range) -> Range {
    let Some(divisor) = signed_parts(b).map(magnitude).reduce(Range::join) else {
        return Range::constant(0);
    };
    if magnitude(a).hi < divisor.lo {
        return a;
    }
    let bounds = Range::new(a.lo.clamp(1 - divisor.hi, 0), a.hi.clamp(0, divisor.hi - 1));
    // The remainder is the dividend less a multiple of the divisor.
    a.minus(quotient(a, b).times(b)).narrowed(bounds)
}

fn bitwise(op: BinaryOp, ty: Scalar, a: Range, b: Range) -> Range {
    let ((a_zeros, a_ones), (b_zeros, b_ones)) = (a.bits(), b.bits());
    let (zeros, ones) = match op {
        BinaryOp::And => (a_zeros | b_zeros, a_ones & b_ones),
        BinaryOp::Or => (a_zeros & b_zeros, a_ones | b_ones),
        _ => ((a_zeros & b_zeros) | (a_ones & b_ones), (a_zeros & b_ones) | (a_ones & b_zeros)),
    };
    let bounds = match (op, a.lo >= 0, b.lo >= 0) {
        (BinaryOp::And, true, true) => Range::new(0, a.hi.min(b.hi)),
        (BinaryOp::And, true, false) => Range::new(0, a.hi),
        (BinaryOp::And, false, true) => Range::new(0, b.hi),
        (BinaryOp::Or, true, true) => Range::new(a.lo.max(b.lo), a.hi + b.hi),
        (_, true, true) => Range::new(0, a.hi + b.hi),
        // Where both operands only repeat their sign above some bit, so does the result.
        _ => {
            let largest = (!a.lo).max(a.hi).max(!b.lo).max(b.hi) as u128;
            let limit = (largest + 1).next_power_of_two() as i128;
            Range::new(-limit, limit - 1)
        }
    };
    bounds.narrowed(Range::from_bits(ty, zeros, ones))
}
