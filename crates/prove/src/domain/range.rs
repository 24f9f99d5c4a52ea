//! A non-empty set of integers: an interval, a congruence and known bits.
//!
//! Arithmetic here is on mathematical integers and never wraps. A bound of [`INFINITE`] size means
//! that there is none, and stays so through every operation.

use std::fmt;

use num_integer::Integer;
use plimsoll_ir::Scalar;

use super::floats;

pub const INFINITE: i128 = 1 << 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub lo: i128,
    pub hi: i128,
    /// Divides the distance from `lo` to every member, `hi` included. It is 0 for a single number
    /// and 1 where a bound is missing.
    stride: u64,
    /// Which of the low 64 bits, in two's complement, are clear in every member, and which set.
    zeros: u64,
    ones: u64,
}

#[inline]
fn gcd(a: u128, b: u128) -> u128 {
    match (a, b) {
        (1, _) | (_, 1) => 1,
        (0, other) | (other, 0) => other,
        _ => a.gcd(&b),
    }
}

/// Division of 128 bits is slow, and most strides are powers of two.
fn remainder(number: i128, stride: u64) -> i128 {
    if stride.is_power_of_two() {
        number & i128::from(stride - 1)
    } else {
        number.rem_euclid(stride.into())
    }
}

/// The product of two bounds.
fn times(a: i128, b: i128) -> i128 {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => i128::from(a) * i128::from(b),
        _ => a.saturating_mul(b),
    }
    .clamp(-INFINITE, INFINITE)
}

impl Range {
    pub const ALL: Self = Self { lo: -INFINITE, hi: INFINITE, stride: 1, zeros: 0, ones: 0 };

    #[inline]
    pub fn constant(number: i128) -> Self {
        Self::strided(number, number, 0)
    }

    #[inline]
    pub fn new(lo: i128, hi: i128) -> Self {
        Self::strided(lo, hi, 1)
    }

    #[inline]
    pub fn at_least(lo: i128) -> Self {
        Self::new(lo.min(INFINITE), INFINITE)
    }

    #[inline]
    pub fn at_most(hi: i128) -> Self {
        Self::new(-INFINITE, hi.max(-INFINITE))
    }

    /// Every value of an integer type, or every rank of a float.
    #[inline]
    pub fn of(ty: Scalar) -> Self {
        match ty.is_float() {
            true => Self::new(-floats::INFINITY, floats::NAN),
            false => Self::new(ty.least(), ty.greatest()),
        }
    }

    /// `lo`, `lo + stride` and so on, as far as `hi`.
    #[inline]
    pub fn strided(lo: i128, mut hi: i128, stride: u128) -> Self {
        if lo <= -INFINITE || hi >= INFINITE {
            let (lo, hi) = (lo.clamp(-INFINITE, INFINITE - 1), hi.clamp(1 - INFINITE, INFINITE));
            return Self { lo, hi, ..Self::ALL };
        }
        debug_assert!(lo <= hi);
        let stride = u64::try_from(stride).unwrap_or_else(|_| 1 << stride.trailing_zeros().min(63));
        if stride > 1 {
            hi -= remainder(hi - lo, stride);
        }
        Self { lo, hi, stride: if lo == hi { 0 } else { stride.max(1) }, zeros: 0, ones: 0 }
    }

    /// The values of the type that have these bits. The masks are on canonical bits.
    pub fn from_bits(ty: Scalar, zeros: u64, ones: u64) -> Self {
        let sign = if ty.is_signed() { 1 << (ty.bits() - 1) } else { 0 };
        let free = !(zeros | ones);
        let number = |bits| ty.number(ty.wrap(bits));
        let (lo, hi) = (number(ones | (free & sign)), number(ones | (free & !sign)));
        let (zeros, ones) = (!ty.wrap(!zeros), ty.wrap(ones));
        Self { zeros, ones, ..Self::strided(lo, hi, 1 << free.trailing_zeros()) }
    }

    pub fn stride(self) -> u64 {
        self.stride
    }

    #[inline]
    pub fn as_constant(self) -> Option<i128> {
        (self.lo == self.hi).then_some(self.lo)
    }

    pub fn is_finite(self) -> bool {
        self.lo > -INFINITE && self.hi < INFINITE
    }

    /// How many members the interval and the congruence allow.
    pub fn count(self) -> i128 {
        (self.hi - self.lo) / i128::from(self.stride.max(1)) + 1
    }

    /// The numbers that the interval and the congruence allow.
    pub fn members(self) -> impl Iterator<Item = i128> {
        (0..self.count()).map(move |step| self.lo + step * i128::from(self.stride))
    }

    /// The bits that are clear in every member and those that are set, by all that is known.
    pub fn bits(self) -> (u64, u64) {
        if !self.is_finite() {
            return (self.zeros, self.ones);
        }
        let (lo, hi) = (self.lo as u64, self.hi as u64);
        let mut known = self.stride.wrapping_sub(1) & !self.stride;
        if self.lo >> 64 == self.hi >> 64 {
            known |= !u64::MAX.unbounded_shr((lo ^ hi).leading_zeros());
        }
        (self.zeros | (known & !lo), self.ones | (known & lo))
    }

    pub fn contains(self, number: i128) -> bool {
        let bits = number as u64;
        (self.lo..=self.hi).contains(&number)
            && (self.stride <= 1 || remainder(number - self.lo, self.stride) == 0)
            && (bits & self.zeros) | (!bits & self.ones) == 0
    }

    pub fn fits(self, ty: Scalar) -> bool {
        let all = Self::of(ty);
        all.lo <= self.lo && self.hi <= all.hi
    }

    #[inline]
    pub fn is_within(self, other: Self) -> bool {
        let has_bits = || {
            let (zeros, ones) = self.bits();
            (other.zeros & !zeros) | (other.ones & !ones) == 0
        };
        let in_step = || {
            self.stride.is_multiple_of(other.stride)
                && remainder(self.lo - other.lo, other.stride) == 0
        };
        (other.lo <= self.lo && self.hi <= other.hi)
            && (other.stride <= 1 || in_step())
            && (other.zeros | other.ones == 0 || has_bits())
    }

    pub fn join(self, other: Self) -> Self {
        let strides = gcd(self.stride.into(), other.stride.into());
        let stride = gcd(strides, self.lo.abs_diff(other.lo));
        let joined = Self::strided(self.lo.min(other.lo), self.hi.max(other.hi), stride);
        if self.zeros | self.ones | other.zeros | other.ones == 0 {
            return joined;
        }
        let (a, b) = (self.bits(), other.bits());
        Self { zeros: a.0 & b.0, ones: a.1 & b.1, ..joined }
    }

    /// Holds every number that both hold. Gives `None` only if there is none.
    #[inline]
    pub fn meet(self, other: Self) -> Option<Self> {
        if (self.stride | other.stride) >> 1 | self.zeros | self.ones | other.zeros | other.ones
            != 0
        {
            return self.meet_sparse(other);
        }
        let (lo, hi) = (self.lo.max(other.lo), self.hi.min(other.hi));
        (lo <= hi).then(|| Self::new(lo, hi))
    }

    fn meet_sparse(self, other: Self) -> Option<Self> {
        let (mut lo, hi) = (self.lo.max(other.lo), self.hi.min(other.hi));
        let (sparse, dense) =
            if self.stride >= other.stride { (self, other) } else { (other, self) };
        if sparse.stride > 1 {
            let common = gcd(sparse.stride.into(), dense.stride.into());
            if !sparse.lo.abs_diff(dense.lo).is_multiple_of(common) {
                return None;
            }
            lo += remainder(sparse.lo - lo, sparse.stride);
        }
        if lo > hi {
            return None;
        }
        let (zeros, ones) = (self.zeros | other.zeros, self.ones | other.ones);
        let met = Self { zeros, ones, ..Self::strided(lo, hi, sparse.stride.into()) };
        let (zeros, ones) = if zeros | ones == 0 { (0, 0) } else { met.bits() };
        (zeros & ones == 0).then_some(met)
    }

    /// For a second true description of one value. If the two conflict there is no such value, and
    /// any answer is right.
    pub fn narrowed(self, other: Self) -> Self {
        self.meet(other).unwrap_or(other)
    }

    /// The same congruence, with bounds moved out towards these.
    pub fn stretched(self, lo: i128, hi: i128) -> Self {
        let lo = lo.min(self.lo);
        let lo = lo + (self.lo - lo) % i128::from(self.stride.max(1));
        Self::strided(lo, hi.max(self.hi), self.stride.into())
    }

    #[inline]
    pub fn plus(self, other: Self) -> Self {
        let lo = if self.lo.min(other.lo) == -INFINITE { -INFINITE } else { self.lo + other.lo };
        let hi = if self.hi.max(other.hi) == INFINITE { INFINITE } else { self.hi + other.hi };
        Self::strided(lo, hi, gcd(self.stride.into(), other.stride.into()))
    }

    pub fn minus(self, other: Self) -> Self {
        self.plus(other.scaled(-1))
    }

    #[inline]
    pub fn shifted(self, offset: i128) -> Self {
        if offset == 0 { self } else { self.plus(Self::constant(offset)) }
    }

    #[inline]
    pub fn scaled(self, factor: i128) -> Self {
        match factor {
            1 => self,
            -1 => Self { lo: -self.hi, hi: -self.lo, stride: self.stride, zeros: 0, ones: 0 },
            _ => self.multiplied(factor),
        }
    }

    fn multiplied(self, factor: i128) -> Self {
        let (a, b) = (times(self.lo, factor), times(self.hi, factor));
        let stride = factor.unsigned_abs().checked_mul(self.stride.into());
        Self::strided(a.min(b), a.max(b), stride.unwrap_or(1))
    }

    pub fn times(self, other: Self) -> Self {
        let (lo, hi) = self.corners(other, times);
        let (a, b) = (u128::from(self.stride), u128::from(other.stride));
        let cross = |lo: i128, stride| lo.unsigned_abs().checked_mul(stride).unwrap_or(1);
        Self::strided(lo, hi, gcd(a * b, gcd(cross(self.lo, b), cross(other.lo, a))))
    }

    /// The sums of `count` members, which need not all be the same one.
    pub fn summed(self, count: Self) -> Self {
        let product = self.times(count);
        Self::strided(product.lo, product.hi, gcd(product.stride.into(), self.stride.into()))
    }

    /// The extremes of a function that is monotonic in each argument.
    pub fn corners(self, other: Self, function: impl Fn(i128, i128) -> i128) -> (i128, i128) {
        let (a, b) = (function(self.lo, other.lo), function(self.lo, other.hi));
        let (c, d) = (function(self.hi, other.lo), function(self.hi, other.hi));
        (a.min(b).min(c.min(d)), a.max(b).max(c.max(d)))
    }

    /// The integers whose product with `factor`, which is not 0, may be a member.
    #[inline]
    pub fn unscaled(self, factor: i128) -> Option<Self> {
        match factor {
            1 => Some(self),
            -1 => Some(self.scaled(-1)),
            _ => self.divided(factor),
        }
    }

    fn divided(self, factor: i128) -> Option<Self> {
        let (range, factor) = (self.scaled(factor.signum()), factor.abs());
        let lo =
            if range.lo == -INFINITE { range.lo } else { Integer::div_ceil(&range.lo, &factor) };
        let hi = if range.hi == INFINITE { range.hi } else { range.hi.div_euclid(factor) };
        let stride = i128::from(range.stride);
        let exact = range.lo % factor == 0 && stride % factor == 0;
        (lo <= hi).then(|| Self::strided(lo, hi, if exact { (stride / factor) as u128 } else { 1 }))
    }

    /// What the members become when only the bits of the type are kept.
    pub fn wrapped(self, ty: Scalar) -> Self {
        if self.fits(ty) {
            return self;
        }
        if !self.is_finite() {
            return Self::of(ty);
        }
        let window = |number: i128| (number - ty.least()) >> ty.bits();
        if window(self.lo) == window(self.hi) {
            return self.shifted(-(window(self.lo) << ty.bits()));
        }
        let (zeros, ones) = self.bits();
        Self::from_bits(ty, zeros, ones)
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.stride {
            0 => write!(f, "{}", self.lo),
            1 => write!(f, "in {}..={}", self.lo, self.hi),
            stride => write!(f, "in {}..={}, in steps of {stride}", self.lo, self.hi),
        }
    }
}
