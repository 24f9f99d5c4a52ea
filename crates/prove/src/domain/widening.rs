//! Guesses at a range that will not grow again. A guess is always verified, so nothing here bears
//! on soundness.

use plimsoll_ir::Scalar;

use super::Range;

/// The numbers at which a comparison of some value changes its answer.
#[derive(Clone, Debug, Default)]
pub struct Landmarks(Vec<i128>);

impl Landmarks {
    const MOST: usize = 24;
    /// After this many failures a guess stops trying landmarks.
    const PATIENCE: u8 = 5;

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, number: i128) {
        if self.0.len() < Self::MOST && !self.0.contains(&number) {
            self.0.push(number);
        }
    }

    /// A range that holds `old` and `new`, for a guess that has already failed so many times.
    ///
    /// Plain joins alternate with jumps, since a guarded counter ends one step past its landmark.
    pub fn widen(&self, old: Range, new: Range, ty: Scalar, failures: u8) -> Range {
        let joined = old.join(new);
        if failures > Self::PATIENCE + 1 {
            return Range::of(ty);
        }
        if failures.is_multiple_of(2) && failures < Self::PATIENCE {
            return joined;
        }
        let landmarks = self.0.iter().copied().filter(|_| failures < Self::PATIENCE);
        // A stop short of the type's end lets a wrapping counter keep its sign.
        let (inner, all) = (if ty.bits() >= 32 { 2 } else { 0 }, Range::of(ty));
        let stops = [0, -1, all.lo >> inner, all.hi >> inner];
        let stops = stops.into_iter().take(if ty.is_float() { 1 } else { stops.len() });
        let stops = landmarks.chain(stops).filter(|&stop| all.contains(stop));
        let below = stops.clone().filter(|&stop| stop <= joined.lo).max().unwrap_or(all.lo);
        let above = stops.filter(|&stop| stop >= joined.hi).min().unwrap_or(all.hi);
        joined.stretched(
            if new.lo < old.lo { below } else { old.lo },
            if new.hi > old.hi { above } else { old.hi },
        )
    }
}
