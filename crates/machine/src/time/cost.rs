//! What a stretch of a run costs. Each part is bounded on its own, and sums saturate.

use std::collections::BTreeMap;

#[derive(Clone, Debug, Default)]
pub struct Cost {
    pub instructions: u128,
    pub cycles: u128,
    /// Calls to each outside function, by its address.
    pub calls: BTreeMap<u64, u128>,
}

impl Cost {
    fn merge(&mut self, other: &Cost, merge: impl Fn(u128, u128) -> u128) {
        self.instructions = merge(self.instructions, other.instructions);
        self.cycles = merge(self.cycles, other.cycles);
        for (&address, &count) in &other.calls {
            let calls = self.calls.entry(address).or_default();
            *calls = merge(*calls, count);
        }
    }

    /// This, followed by another some number of times.
    pub fn then(mut self, other: &Cost, times: u128) -> Cost {
        self.merge(other, |own, other| own.saturating_add(other.saturating_mul(times)));
        self
    }

    /// Raises a bound, absent so far if no path has come, to cover one more path.
    pub fn cover(bound: &mut Option<Cost>, path: Cost) {
        match bound {
            Some(bound) => bound.merge(&path, u128::max),
            None => *bound = Some(path),
        }
    }
}
