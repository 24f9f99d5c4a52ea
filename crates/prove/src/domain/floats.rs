//! Floats as integers, so that ranges and linear facts apply to them.
//!
//! A float's *rank* orders it among all `f64` values. Both zeros have rank 0, negation negates the
//! rank, and every NaN has the one rank above infinity.

use plimsoll_ir::{BinaryOp, Scalar, UnaryOp, ops};

use super::Range;

pub const INFINITY: i128 = f64::INFINITY.to_bits() as i128;
pub const NAN: i128 = INFINITY + 1;

pub fn rank(ty: Scalar, bits: u64) -> i128 {
    match ty.float(bits) {
        value if value.is_nan() => NAN,
        value if value < 0.0 => -i128::from(value.abs().to_bits()),
        value => value.abs().to_bits().into(),
    }
}

/// The float of the type that is nearest to a rank. No float of the type lies between the two.
fn nearest(ty: Scalar, rank: i128) -> u64 {
    let magnitude = f64::from_bits(rank.abs().min(INFINITY) as u64);
    ty.float_bits(if rank < 0 { -magnitude } else { magnitude })
}

/// The bits, read as unsigned numbers, of floats of the type that have these ranks. Of ranks with
/// gaps between them, only the ends are given.
pub fn bit_patterns(ty: Scalar, ranks: Range) -> Vec<Range> {
    if ranks.stride() > 1 {
        return [ranks.lo, ranks.hi].map(|end| bit_patterns(ty, Range::constant(end))).concat();
    }
    let sign = 1 << (ty.bytes() * 8 - 1);
    let half = |(ranks, base): (Range, i128)| {
        let ranks = ranks.meet(Range::new(0, INFINITY))?;
        let [first, last] = [ranks.lo, ranks.hi].map(|end| nearest(ty, end));
        let first = i128::from(first) + i128::from(rank(ty, first) < ranks.lo);
        let last = i128::from(last) - i128::from(rank(ty, last) > ranks.hi);
        (first <= last).then(|| Range::new(base + first, base + last))
    };
    let infinity = i128::from(nearest(ty, INFINITY));
    let nans = [0, sign].map(|base| Range::new(base + infinity + 1, base + sign - 1));
    let numbers = [(ranks, 0), (ranks.scaled(-1), sign)].into_iter().filter_map(half);
    numbers.chain(nans.into_iter().filter(|_| ranks.hi >= NAN)).collect()
}

fn is_finite(ty: Scalar, range: Range) -> bool {
    [range.lo, range.hi].iter().all(|&end| ty.float(nearest(ty, end)).is_finite())
}

/// Rounding is monotonic, so the extremes of a result lie at the ends of the operands.
pub fn binary(op: BinaryOp, ty: Scalar, a: Range, b: Range) -> Range {
    let sign = |end| rank(ty, nearest(ty, end)).signum();
    let is_defined = match op {
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul => true,
        BinaryOp::Div => sign(b.lo) * sign(b.hi) > 0,
        _ => false,
    };
    if !(is_defined && is_finite(ty, a) && is_finite(ty, b)) {
        return Range::of(ty);
    }
    let (lo, hi) =
        a.corners(b, |a, b| rank(ty, ops::binary(op, ty, nearest(ty, a), nearest(ty, b))));
    Range::new(lo, hi)
}

pub fn square_root(ty: Scalar, a: Range) -> Range {
    let root = |end| rank(ty, ops::unary(UnaryOp::Sqrt, ty, nearest(ty, end)));
    if a.lo >= 0 && a.hi < NAN { Range::new(root(a.lo), root(a.hi)) } else { Range::new(0, NAN) }
}

/// A conversion to or from a float, which is monotonic but for NaN.
pub fn cast(from: Scalar, to: Scalar, a: Range) -> Range {
    let converted = |bits| match ops::cast(from, to, bits) {
        bits if to.is_float() => rank(to, bits),
        bits => to.number(bits),
    };
    let end = |end| converted(if from.is_float() { nearest(from, end) } else { end as u64 });
    let (mut lo, mut hi) = (end(a.lo), end(a.hi));
    if from.is_float() && a.hi >= NAN {
        let of_nan = converted(from.float_bits(f64::NAN));
        (lo, hi) = (lo.min(of_nan), hi.max(of_nan));
    }
    Range::new(lo, hi)
}
