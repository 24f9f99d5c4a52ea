//! The passes between the prover and the back ends.
//!
//! No pass changes a result, the first fault or the state at that fault. A check leaves only with
//! a proof: the prover's, a constant condition, a proved rule, the same check on every path before
//! it, or a test that implies it.

mod alias;
mod branches;
mod facts;
mod inline;
mod interpreter;
mod loads;
mod loops;
mod narrow;
#[cfg(test)]
mod proofs;
mod ranges;
mod remarks;
mod rules;
mod simplify;
mod target;
mod vectorise;

use cranelift_entity::PrimaryMap;
use plimsoll_ir::{
    Builder, Cfg, FaultKind, Function, FunctionKind, Location, Module, Op, Site, SiteId,
    StreamTooLarge, Terminator, promote,
};
use plimsoll_prove::Facts;
use rustc_hash::FxHashSet;

pub use crate::facts::{apply_loop_bounds, remove_proved_checks};
pub use crate::inline::inline_small_functions;
pub use crate::interpreter::{hoist_addresses, prepare_for_interpreter};
pub use crate::loads::reuse_loads;
use crate::loops::{count_while_loops, hoist, hoist_loads, test_before_loops, unroll_inner_loops};
pub use crate::narrow::narrow_small_values;
pub use crate::remarks::Remarks;
pub use crate::simplify::simplify;
pub use crate::target::{Processor, specialise};
pub use crate::vectorise::{Attempt, Obstacle, VectorUnit};

type Sites = PrimaryMap<SiteId, Site>;

/// Takes a module that the prover has accepted to the form that [`plimsoll_ir::place`] needs.
/// Without `optimise` every check stays. `after` sees the module after each pass, with its name.
pub fn run_passes(
    module: &mut Module,
    facts: &Facts,
    optimise: bool,
    mut after: impl FnMut(&str, &Module),
) -> Result<Remarks, StreamTooLarge> {
    let mut remarks = Remarks::default();
    apply_loop_bounds(module, facts);
    if optimise {
        remarks.note_proofs(module, facts);
        remove_proved_checks(module, facts);
        after("remove_proved_checks", module);
        inline_small_functions(module);
        after("inline_small_functions", module);
        drop_assumptions_from_streams(module);
    }
    let had_stream = module.interface.entries.values().any(|entry| entry.is_step());
    plimsoll_ir::lower_streams(module)?;
    after("lower_streams", module);
    if optimise {
        if had_stream {
            inline::inline_into_steps(module);
            after("inline_into_steps", module);
        }
        remarks.note_tests(optimise_loops(module));
        after("optimise_loops", module);
    }
    Ok(remarks)
}

/// The passes that need whole, plain functions. Returns the checks that left each loop.
pub fn optimise_loops(module: &mut Module) -> Vec<(Location, SiteId)> {
    let (mut moved, sites) = (Vec::new(), &module.interface.sites);
    for function in module.functions.values_mut() {
        if loops::has_loop(function) {
            while unroll_inner_loops(function) {
                tidy(function, &module.constants, sites);
            }
            hoist(function, &module.interface.fields);
            simplify(function, &module.constants, sites);
            if count_while_loops(function) {
                simplify(function, &module.constants, sites);
            }
            let before = moved.len();
            moved.extend(test_before_loops(function, sites));
            if moved.len() > before {
                simplify(function, &module.constants, sites);
                if hoist_loads(function, sites) {
                    hoist(function, &module.interface.fields);
                    simplify(function, &module.constants, sites);
                }
            }
        }
        let loops = if loops::has_loop(function) { loops::find(function).1 } else { Vec::new() };
        let guardable = loops
            .iter()
            .filter(|it| it.has_checks(function) || vectorise::gains_anyway(function, it))
            .filter(|it| vectorise::admit(function, it).is_ok());
        let blocks: FxHashSet<_> = guardable.flat_map(|it| it.blocks.iter().copied()).collect();
        keep_assumptions(function, |block| blocks.contains(&block));
    }
    moved
}

/// Each can open work for the others: a folded index frees an array, a freed array shows
/// constants, and a shared address shows a repeated load.
fn tidy(function: &mut Function, constants: &simplify::Constants, sites: &Sites) {
    let allocations = |function: &Function| {
        function.instructions().filter(|&it| matches!(function.op(it), Op::Alloc { .. })).count()
    };
    promote(function);
    let mut has_changed = simplify::simplify_once(function, constants, sites);
    if function.instructions().any(|it| matches!(function.op(it), Op::Load { .. })) {
        has_changed |= reuse_loads(function);
    }
    let before = allocations(function);
    if before > 0 {
        promote(function);
    }
    if has_changed || allocations(function) < before {
        simplify(function, constants, sites);
    }
}

/// Whether the safety of a load can rest on the check.
fn is_bounds_check(site: &Site) -> bool {
    matches!(site.kind, FaultKind::Index | FaultKind::Slice)
}

/// An assumption should keep nothing alive across a `yield`. Those stay that a counted loop will hold.
fn drop_assumptions_from_streams(module: &mut Module) {
    let mut in_counted_loops = FxHashSet::default();
    for id in module.callees_first().into_iter().rev() {
        let function = &mut module.functions[id];
        if function.kind == FunctionKind::Plain {
            continue;
        }
        let cfg = Cfg::new(function);
        let is_counted = |it| matches!(function.blocks[it].terminator, Terminator::Loop { .. });
        let is_kept =
            |it: &_| in_counted_loops.contains(&id) || cfg.loops_around(*it).any(is_counted);
        let blocks: FxHashSet<_> = cfg.order.iter().copied().filter(is_kept).collect();
        for &value in blocks.iter().flat_map(|&block| &function.blocks[block].body) {
            if let Op::Call { callee, .. } = *function.op(value) {
                in_counted_loops.insert(callee);
            }
        }
        keep_assumptions(function, |block| blocks.contains(&block));
    }
}

fn keep_assumptions(function: &mut Function, keeps: impl Fn(plimsoll_ir::Block) -> bool) {
    let mut has_dropped = false;
    for (_, data) in function.blocks.iter_mut().filter(|(block, _)| !keeps(*block)) {
        let before = data.body.len();
        data.body.retain(|&value| !matches!(function.values[value].op, Op::Assume { .. }));
        has_dropped |= data.body.len() < before;
    }
    if has_dropped || loops::has_loop(function) {
        function.remove_dead_code();
    }
}

/// Runs `work` with a builder on the function, and renumbers nothing.
fn with_builder<T>(function: &mut Function, work: impl FnOnce(&mut Builder) -> T) -> T {
    let mut builder = Builder::reopen(function);
    let result = work(&mut builder);
    *function = builder.function_mut().take();
    result
}
