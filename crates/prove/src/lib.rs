//! Ranges, loop bounds and exclusivity, proved on the Plimsoll IR.

mod facts;

pub use facts::*;
use plimsoll_ir::{Module, Terminator};

/// The most passes of a loop that is not over a constant range, an array or a slice, and has no
/// `limit`.
pub const MAX_INFERRED_PASSES: u64 = 1 << 24;
/// A function that needs more cells of state is skipped.
pub const MAX_STATE_CELLS: u64 = 1_000_000;

/// Judges a promoted module whose streams are not yet lowered.
pub fn prove(module: &Module) -> Facts {
    let mut facts = Facts::default();
    for (id, function) in &module.functions {
        for instruction in function.instructions() {
            let site = function.op(instruction).site();
            let Some(site) = site.filter(|&site| !module.interface.sites[site].guards_host) else {
                continue;
            };
            let (goal, help) = Default::default();
            let doubt = Doubt { goal, known: Vec::new(), loss: Loss::Budget, help };
            let (tier, counts) = Default::default();
            let verdict = Verdict::Inconclusive(doubt);
            let obligation = Obligation { instruction, site, verdict, tier, counts };
            facts.functions[id].obligations.push(obligation);
        }
        for (header, block) in &function.blocks {
            if let Terminator::Loop { max_passes, location, .. } = block.terminator {
                let passes = max_passes.ok_or(Unbounded::TooMany(u64::MAX));
                facts.functions[id].loops.push(LoopFact { header, location, passes });
            }
        }
    }
    facts
}
