//! Holds a report against the limits that a user sets. A limit on a figure with no bound is passed.

use std::collections::BTreeSet;

use plimsoll_machine::{Figure, Obstacle, Unit, demangle};

use super::details::{path_lines, room, share_lines};
use super::remedy::{grouped, remedy};
use super::{Quantity, Report};
use crate::explain::digest;

const NESTING: &str =
    "\n  if those handlers cannot all nest, give their priorities in a facts file";
/// How many reasons one line gives.
const MOST_REASONS: usize = 3;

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
    #[error("{subject} may take {bound} {unit}, and the limit is {limit}{detail}")]
    Passed { subject: String, unit: &'static str, bound: u64, limit: u64, detail: String },
    #[error("{subject} has no bound on its {unit}: {}{remedy}", reasons.join("; "))]
    NoBound { subject: String, unit: &'static str, reasons: Vec<String>, remedy: String },
}

impl Limits {
    /// Whether a breach could show its path, if the report had profiles.
    pub fn wants_profiles(&self) -> bool {
        self.instructions.or(self.cycles).is_some()
    }

    /// Also names each stack that cannot be bounded, limit or not.
    pub fn breaches(&self, report: &Report) -> Vec<Breach> {
        let (mut breaches, mut explained) = (Vec::new(), BTreeSet::new());
        for entry in &report.entries {
            let subject = &format!("`{}`", demangle(&entry.machine.symbol));
            let mut no_bound =
                |it: Quantity| no_bound(subject, it.unit(), entry.figure(it), &mut explained);
            let stack_limited = self.stack_bytes.or(self.memory_bytes).is_some();
            match &entry.machine.stack_bytes {
                &Figure::Bound(stack) => {
                    breaches.extend(passed(
                        subject,
                        Quantity::Stack.unit(),
                        stack,
                        self.stack_bytes,
                        path_lines(&entry.machine.deepest_path),
                    ));
                    let (state, arena) =
                        report.memory.map_or((0, 0), |it| (it.state_bytes, it.arena_bytes));
                    let total = stack.saturating_add(u64::from(state) + u64::from(arena));
                    let frames = path_lines(&entry.machine.deepest_path);
                    let parts =
                        format!("\n  state {state} + arena {arena} + stack {stack}{frames}");
                    breaches.extend(passed(
                        subject,
                        "bytes of memory",
                        total,
                        self.memory_bytes,
                        parts,
                    ));
                }
                Figure::Open { .. } if !stack_limited => {}
                _ => breaches.push(no_bound(Quantity::Stack)),
            }
            for (quantity, unit, limit) in [
                (Quantity::Instructions, Unit::Instructions, self.instructions),
                (Quantity::Cycles, Unit::Cycles, self.cycles),
            ] {
                match entry.figure(quantity).bound() {
                    Some(bound) if limit.is_none_or(|limit| bound <= limit) => {}
                    Some(bound) => {
                        let (profile, name) =
                            (&entry.machine.profile, demangle(&entry.machine.symbol));
                        let path = profile.iter().map(|it| digest(it, unit, &name)).collect();
                        breaches.extend(passed(subject, quantity.unit(), bound, limit, path));
                    }
                    None => breaches.extend(limit.map(|_| no_bound(quantity))),
                }
            }
        }
        for stack in &report.stacks {
            let (subject, unit) = (&format!("the stack `{}`", demangle(&stack.name)), "bytes");
            let limit = room(stack, self.stack_bytes);
            match stack.bytes {
                Figure::Bound(bound) => breaches.extend(passed(
                    subject,
                    unit,
                    bound,
                    limit,
                    format!("{}{NESTING}", share_lines(stack)),
                )),
                Figure::Open { .. } if limit.is_none() => {}
                _ => breaches.push(no_bound(subject, unit, &stack.bytes, &mut explained)),
            }
        }
        breaches
    }
}

fn passed(
    subject: &str,
    unit: &'static str,
    bound: u64,
    limit: Option<u64>,
    detail: String,
) -> Option<Breach> {
    let limit = limit.filter(|&limit| bound > limit)?;
    Some(Breach::Passed { subject: subject.into(), unit, bound, limit, detail })
}

/// An obstacle's remedy is given only where it is first `explained`.
fn no_bound<'a>(
    subject: &str,
    unit: &'static str,
    figure: &'a Figure,
    explained: &mut BTreeSet<&'a Obstacle>,
) -> Breach {
    let mut reasons = figure.reasons();
    let is_alone = reasons.len() == 1;
    if reasons.len() > MOST_REASONS {
        let more = reasons.split_off(MOST_REASONS - 1).len();
        reasons.push(format!("and {more} more"));
    }
    let new = figure.obstacles().iter().filter(|&obstacle| explained.insert(obstacle));
    let remedies = grouped(new).into_iter().filter_map(|(obstacle, count)| {
        let remedy = remedy(&obstacle)?.replace('\n', "\n    ");
        let others = if count > 1 {
            format!(", and {} more in that function", count - 1)
        } else {
            String::new()
        };
        Some(if is_alone {
            format!("\n  {remedy}")
        } else {
            format!("\n  for {obstacle}{others},\n  {remedy}")
        })
    });
    let costs = figure.own().map(|_| "\n  give those costs in a file, with `--facts`".into());
    Breach::NoBound {
        subject: subject.into(),
        unit,
        reasons,
        remedy: remedies.chain(costs).collect(),
    }
}
