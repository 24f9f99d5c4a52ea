//! Adds the worst path up by line and by instruction.
//!
//! Every part of a sum is at most the entry's bound, which fits 64 bits. Only the number of calls
//! of a function that costs nothing can be larger, and it saturates.

use std::collections::BTreeMap;

use plimsoll_machine::{Activation, Profile, Unit, demangle};

use super::files::{Files, Line};

pub(super) struct Shares {
    pub lines: BTreeMap<Line, u64>,
    /// By the function that the code is in, or was called from.
    pub no_line: BTreeMap<String, u64>,
    /// The runs and the cost at each address.
    pub instructions: BTreeMap<u64, (u64, u64)>,
}

/// How often each activation runs in one run of the entry.
fn runs(path: &[Activation]) -> Vec<u64> {
    let mut runs = vec![0_u64; path.len()];
    runs.last_mut().into_iter().for_each(|entry| *entry = 1);
    for (caller, activation) in path.iter().enumerate().rev() {
        for call in &activation.calls {
            let more = runs[caller].saturating_mul(call.times);
            runs[call.callee] = runs[call.callee].saturating_add(more);
        }
    }
    runs
}

impl Shares {
    pub fn of(profile: &Profile, unit: Unit, files: &mut Files) -> Self {
        let path = profile.worst_path(unit);
        let places: BTreeMap<u64, Option<Line>> = (profile.code.iter())
            .filter_map(|(&address, it)| Some((address, files.line_of(&it.source)?)))
            .collect();
        let mut shares = Self {
            lines: places.values().flatten().map(|&line| (line, 0)).collect(),
            no_line: BTreeMap::new(),
            instructions: BTreeMap::new(),
        };
        // Of each activation, how often it runs with no line among its callers, and the cost of
        // one run that it leaves to the line that calls it.
        let mut orphaned = vec![0_u64; path.len()];
        orphaned.last_mut().into_iter().for_each(|entry| *entry = 1);
        let mut passed_up: Vec<u64> = Vec::new();
        for (activation, runs) in path.iter().zip(runs(path)) {
            let steps = activation.steps.iter().map(|it| (it.address, it.cost));
            let calls = activation.calls.iter();
            let calls = calls.map(|it| (it.address, it.times.saturating_mul(passed_up[it.callee])));
            let mut rest = 0;
            for (address, cost) in steps.chain(calls) {
                match places.get(&address) {
                    Some(&Some(line)) => *shares.lines.entry(line).or_default() += cost * runs,
                    Some(None) => shares.add_to_no_line(&activation.function, cost * runs),
                    None => rest += cost,
                }
            }
            passed_up.push(rest);
            for step in &activation.steps {
                let sums = shares.instructions.entry(step.address).or_default();
                sums.0 = sums.0.saturating_add(step.runs.saturating_mul(runs));
                sums.1 += step.cost * runs;
            }
        }
        for (index, activation) in path.iter().enumerate().rev() {
            let (runs, has_no_place) = (orphaned[index], |at| !places.contains_key(at));
            let own = activation.steps.iter().filter(|it| has_no_place(&it.address));
            shares.add_to_no_line(&activation.function, own.map(|it| it.cost * runs).sum());
            for call in activation.calls.iter().filter(|it| has_no_place(&it.address)) {
                let more = runs.saturating_mul(call.times);
                orphaned[call.callee] = orphaned[call.callee].saturating_add(more);
            }
        }
        shares
    }

    fn add_to_no_line(&mut self, function: &str, cost: u64) {
        if cost > 0 {
            *self.no_line.entry(demangle(function)).or_default() += cost;
        }
    }
}
