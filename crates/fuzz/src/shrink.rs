//! Makes a failing program smaller, while it fails in the same way.

use crate::generate::Plan;

/// Applies each reduction that shortens the program and keeps `fails` true, until none does.
pub fn shrink(mut plan: Plan, mut fails: impl FnMut(&str) -> bool) -> Plan {
    let mut program = plan.generate();
    loop {
        let (length, mut next) = (program.source.len(), 0);
        while let Some(&(node, edit)) = program.reductions.get(next) {
            let mut candidate = plan.clone();
            candidate.edits.insert(node, edit);
            let smaller = candidate.generate();
            if smaller.source.len() < program.source.len() && fails(&smaller.source) {
                (plan, program) = (candidate, smaller);
            } else {
                next += 1;
            }
        }
        if program.source.len() == length {
            return plan;
        }
    }
}
