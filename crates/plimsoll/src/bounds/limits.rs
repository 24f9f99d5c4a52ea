//! Holds a report against the limits that a user sets. A limit on a figure with no bound is passed.

use plimsoll_machine::Figure;

use super::{EntryBounds, Quantity, Report};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub stack_bytes: Option<u64>,
    /// State, arena and stack together.
    pub memory_bytes: Option<u64>,
    pub instructions: Option<u64>,
    pub cycles: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Breach {
    #[error("`{entry}` may take {bound} {unit}, and the limit is {limit}{detail}")]
    Passed { entry: String, unit: &'static str, bound: u64, limit: u64, detail: String },
    #[error("`{entry}` has no bound on its {unit}: {}{remedy}", reasons.join("; "))]
    NoBound { entry: String, unit: &'static str, reasons: Vec<String>, remedy: &'static str },
}

impl Limits {
    /// Also names each stack that cannot be bounded, limit or not.
    pub fn breaches(&self, report: &Report) -> Vec<Breach> {
        let mut breaches = Vec::new();
        for entry in &report.entries {
            let stack_limited = self.stack_bytes.or(self.memory_bytes).is_some();
            match &entry.machine.stack_bytes {
                &Figure::Bound(stack) => {
                    breaches.extend(passed(
                        entry,
                        Quantity::Stack.unit(),
                        stack,
                        self.stack_bytes,
                        deepest_path(entry),
                    ));
                    let (state, arena) =
                        report.memory.map_or((0, 0), |it| (it.state_bytes, it.arena_bytes));
                    let total = stack.saturating_add(u64::from(state) + u64::from(arena));
                    let parts = format!("\n  state {state} + arena {arena} + stack {stack}");
                    breaches.extend(passed(
                        entry,
                        "bytes of memory",
                        total,
                        self.memory_bytes,
                        parts,
                    ));
                }
                Figure::Open { .. } if !stack_limited => {}
                _ => breaches.push(no_bound(entry, Quantity::Stack)),
            }
            for (quantity, limit) in
                [(Quantity::Instructions, self.instructions), (Quantity::Cycles, self.cycles)]
            {
                match entry.figure(quantity).bound() {
                    Some(bound) => {
                        breaches.extend(passed(entry, quantity.unit(), bound, limit, String::new()))
                    }
                    None => breaches.extend(limit.map(|_| no_bound(entry, quantity))),
                }
            }
        }
        breaches
    }
}

fn passed(
    entry: &EntryBounds,
    unit: &'static str,
    bound: u64,
    limit: Option<u64>,
    detail: String,
) -> Option<Breach> {
    let limit = limit.filter(|&limit| bound > limit)?;
    Some(Breach::Passed { entry: entry.machine.symbol.clone(), unit, bound, limit, detail })
}

fn no_bound(entry: &EntryBounds, quantity: Quantity) -> Breach {
    let figure = entry.figure(quantity);
    let remedy =
        if figure.own().is_some() { "\n  give those costs in a file, with `--facts`" } else { "" };
    Breach::NoBound {
        entry: entry.machine.symbol.clone(),
        unit: quantity.unit(),
        reasons: figure.reasons(),
        remedy,
    }
}

fn deepest_path(entry: &EntryBounds) -> String {
    let frames = entry.machine.deepest_path.iter();
    frames.map(|frame| format!("\n  {:>6} bytes in {}", frame.bytes, frame.function)).collect()
}
