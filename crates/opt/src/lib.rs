//! The passes between the prover and the back ends.
//!
//! No pass changes a result, the first fault or the state at that fault. A check leaves only with
//! a proof: the prover's, a constant condition, or the same check on every path before it.

mod branches;
mod facts;
mod inline;
mod simplify;

use plimsoll_ir::{Module, StreamTooLarge, promote};
use plimsoll_prove::Facts;

pub use crate::facts::{apply_loop_bounds, remove_proved_checks};
pub use crate::inline::inline_small_functions;
pub use crate::simplify::simplify;

/// Takes a module that the prover has accepted to the form that [`plimsoll_ir::place`] needs.
/// Without `optimise` every check stays. `after` sees the module after each pass, with its name.
pub fn run_passes(
    module: &mut Module,
    facts: &Facts,
    optimise: bool,
    mut after: impl FnMut(&str, &Module),
) -> Result<(), StreamTooLarge> {
    apply_loop_bounds(module, facts);
    if optimise {
        remove_proved_checks(module, facts);
        after("remove_proved_checks", module);
        inline_small_functions(module);
        after("inline_small_functions", module);
    }
    let had_stream = module.interface.entries.values().any(|entry| entry.is_step());
    plimsoll_ir::lower_streams(module)?;
    after("lower_streams", module);
    if optimise && had_stream {
        inline_small_functions(module);
        after("inline_small_functions", module);
    }
    Ok(())
}

/// Each of the two can open work for the other: a folded index frees an array, and a freed array
/// shows constants.
fn tidy(function: &mut plimsoll_ir::Function, constants: &simplify::Constants) {
    for _ in 0..2 {
        promote(function);
        simplify(function, constants);
    }
}
