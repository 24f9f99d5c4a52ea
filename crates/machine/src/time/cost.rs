//! What a stretch of a run costs. Each part is bounded on its own, and sums saturate.

use std::collections::BTreeMap;

use super::path::{Charge, Path};

#[derive(Clone, Debug, Default)]
pub struct Cost {
    pub instructions: u128,
    pub cycles: u128,
    /// Calls to each outside function, by its address.
    pub calls: BTreeMap<u64, u128>,
    /// What gives the instructions, and what gives the cycles.
    pub paths: [Path; 2],
}

impl Cost {
    /// The sum of some charges. Only with `keeps_path` does it remember them.
    pub fn of(charges: Vec<Charge>, keeps_path: bool) -> Cost {
        let instructions = charges.iter().map(|charge| charge.instructions).sum();
        let cycles = charges.iter().map(|charge| charge.cycles).sum();
        let path = if keeps_path { Path::straight(charges) } else { Path::default() };
        Cost { instructions, cycles, calls: BTreeMap::new(), paths: [path.clone(), path] }
    }

    /// The cost of a function, as that of the call to it at `site`.
    pub fn called_from(self, site: u64, callee: u64) -> Cost {
        Cost { paths: self.paths.map(|path| path.called_from(site, callee)), ..self }
    }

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
        for (own, other) in self.paths.iter_mut().zip(&other.paths) {
            *own = std::mem::take(own).then(other, times);
        }
        self
    }

    /// Raises a bound, absent so far if no path has come, to cover one more path.
    pub fn cover(bound: &mut Option<Cost>, path: Cost) {
        match bound {
            Some(bound) => {
                let longer = [path.instructions > bound.instructions, path.cycles > bound.cycles];
                bound.merge(&path, u128::max);
                let rivals = bound.paths.iter_mut().zip(path.paths).zip(longer);
                rivals.filter(|rival| rival.1).for_each(|((own, other), _)| *own = other);
            }
            None => *bound = Some(path),
        }
    }
}
