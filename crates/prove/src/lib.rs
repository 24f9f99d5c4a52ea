//! Ranges, loop bounds and exclusivity, proved on the Plimsoll IR.
//!
//! The prover writes side tables and never rewrites. `docs/prover.md` gives each of its rules and
//! why it is sound. It knows neither source text nor back ends.

mod budget;
mod data;
mod domain;
mod explain;
mod facts;
mod findings;
mod plan;
mod relations;
mod rules;
mod skipped;
mod slice;
mod state;
mod tiers;
mod walk;
mod witness;

#[doc(hidden)]
pub use budget::Budget;
pub use facts::*;
use plimsoll_ir::Module;
#[doc(hidden)]
pub use tiers::prove_within;
pub use witness::find_witnesses;

/// The most passes of a loop that is not over a constant range, an array or a slice, and has no
/// `limit`.
pub const MAX_INFERRED_PASSES: u64 = 1 << 24;
/// A function that needs more cells of state is skipped.
pub const MAX_STATE_CELLS: u64 = 1_000_000;

/// Judges a verified, promoted module whose streams are not yet lowered.
pub fn prove(module: &Module) -> Facts {
    prove_within(module, Budget::FULL)
}
