//! Intervals of integers. Arithmetic saturates, and an end that has saturated means no bound.

/// Ends further from zero than this become infinite, which leaves room to add two finite ones.
const FINITE: i128 = 1 << 125;

/// From `low` to `high`, both included. Empty if `low > high`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub const ALL: Range = Range { low: -i128::MAX, high: i128::MAX };
    pub const BOOLEAN: Range = Range { low: 0, high: 1 };

    pub fn new(low: i128, high: i128) -> Range {
        Range {
            low: if low < -FINITE { Range::ALL.low } else { low.min(FINITE) },
            high: if high > FINITE { Range::ALL.high } else { high.max(-FINITE) },
        }
    }

    pub fn exactly(value: i128) -> Range {
        Range::new(value, value)
    }

    pub fn unsigned(bits: u8) -> Range {
        Range { low: 0, high: (1 << bits) - 1 }
    }

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    pub fn single(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    pub fn finite_low(self) -> Option<i128> {
        (self.low > Range::ALL.low).then_some(self.low)
    }

    pub fn finite_high(self) -> Option<i128> {
        (self.high < Range::ALL.high).then_some(self.high)
    }

    pub fn width(self) -> i128 {
        self.high.saturating_sub(self.low)
    }

    pub fn within(self, other: Range) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    pub fn hull(self, other: Range) -> Range {
        Range { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn meet(self, other: Range) -> Range {
        Range { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    pub fn plus(self, other: Range) -> Range {
        let low = self.finite_low().zip(other.finite_low()).map_or(Range::ALL.low, |(a, b)| a + b);
        let high =
            self.finite_high().zip(other.finite_high()).map_or(Range::ALL.high, |(a, b)| a + b);
        Range::new(low, high)
    }

    pub fn scaled(self, factor: i128) -> Range {
        let (a, b) = match factor {
            1 => (self.low, self.high),
            -1 => (self.low.saturating_neg(), self.high.saturating_neg()),
            _ => (self.low.saturating_mul(factor), self.high.saturating_mul(factor)),
        };
        Range::new(a.min(b), a.max(b))
    }

    /// Divided by `2^bits`, rounding down.
    pub fn shifted_right(self, bits: u8) -> Range {
        Range {
            low: self.finite_low().map_or(self.low, |low| low >> bits),
            high: self.finite_high().map_or(self.high, |high| high >> bits),
        }
    }

    /// The quotient by `2^bits`, if all members share it.
    pub fn period(self, bits: u8) -> Option<i128> {
        self.shifted_right(bits).single()
    }
}
