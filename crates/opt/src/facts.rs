//! Writes the prover's facts into the IR. Nothing here renumbers values, so the facts stay valid
//! from one function of this file to the next.

use cranelift_entity::EntitySet;
use plimsoll_ir::{Module, Op, Overflow, Terminator};
use plimsoll_prove::{Facts, Verdict};

/// Gives each loop its bound and drops the overlap obligations, all of which must be proved.
pub fn apply_loop_bounds(module: &mut Module, facts: &Facts) {
    for (id, function) in &mut module.functions {
        for fact in &facts.functions[id].loops {
            if let Terminator::Loop { max_passes, .. } =
                &mut function.blocks[fact.header].terminator
            {
                *max_passes = fact.passes.ok();
            }
        }
        for block in function.blocks.values_mut() {
            block.body.retain(|&value| !matches!(function.values[value].op, Op::Disjoint { .. }));
        }
    }
}

/// Drops the checks that are proved, and marks the operations that cannot wrap. A bounds check
/// becomes an assumption.
pub fn remove_proved_checks(module: &mut Module, facts: &Facts) {
    let sites = &module.interface.sites;
    for (id, function) in &mut module.functions {
        let facts = &facts.functions[id];
        let proved = facts.obligations.iter().filter(|it| it.verdict == Verdict::Proved);
        let mut dropped = EntitySet::new();
        for value in proved.map(|it| it.instruction).chain(facts.never_wraps.iter().copied()) {
            match &mut function.values[value].op {
                Op::Binary { overflow, .. } => *overflow = Overflow::Never,
                Op::Cast { fits, .. } => *fits = true,
                &mut Op::Check { condition, site } if crate::is_bounds_check(&sites[site]) => {
                    function.values[value].op = Op::Assume { condition };
                }
                Op::Check { .. } => _ = dropped.insert(value),
                _ => {}
            }
        }
        for block in function.blocks.values_mut() {
            block.body.retain(|&value| !dropped.contains(value));
        }
    }
}
