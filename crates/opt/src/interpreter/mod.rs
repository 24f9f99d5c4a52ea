//! The passes that only bytecode needs. LLVM does the like for native code.
//!
//! An interpreter pays for each instruction that it runs, so these trade a little size for fewer.

mod addresses;
mod groups;
mod selects;

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{FuncId, Function, Module, Op, inline_calls};
use rustc_hash::FxHashSet;

use crate::loops::{self, Loop, hoist, unroll};
use crate::{simplify, tidy};

/// A function of up to this size is inlined at every call.
const SMALL: usize = 48;
/// Nothing is inlined or unrolled into a function of this size.
const LARGE: usize = 2000;
/// The most that a loop grows to when it is unrolled.
const MOST_UNROLLED: usize = 256;

/// Takes a module that is ready for [`plimsoll_ir::place`], and leaves it so.
pub fn prepare_for_interpreter(module: &mut Module, mut after: impl FnMut(&str, &Module)) {
    let mut calls = SecondaryMap::<FuncId, u32>::new();
    module.functions.values().flat_map(Function::callees).for_each(|callee| calls[callee] += 1);
    let entries: FxHashSet<_> = module.interface.entries.values().map(|it| it.function).collect();
    entries.iter().for_each(|&entry| calls[entry] += 1);
    let mut sizes = SecondaryMap::new();
    for id in module.callees_first() {
        let mut function = module.functions[id].take();
        let mut grown = function.size();
        let has_inlined = inline_calls(&mut function, |_, callee, _| {
            let suits =
                (calls[callee] == 1 || sizes[callee] <= SMALL) && grown + sizes[callee] <= LARGE;
            grown += if suits { sizes[callee] } else { 0 };
            suits.then(|| &module.functions[callee])
        });
        // Only an entry reads the size of the instance, which is now a constant.
        let has_work = has_inlined || entries.contains(&id) || loops::has_loop(&function);
        if has_work && grown <= LARGE {
            tidy(&mut function, &module.constants, &module.interface.sites);
            while loops::has_loop(&function) && unroll_short_loops(&mut function) {
                tidy(&mut function, &module.constants, &module.interface.sites);
            }
        }
        sizes[id] = function.size();
        module.functions[id] = function;
    }
    module.remove_unused_functions();
    after("inline_and_unroll", module);
    for function in module.functions.values_mut() {
        selects::replace_choices(function);
        if loops::has_loop(function) {
            hoist(function, &module.interface.fields);
            if function.size() <= LARGE && groups::group_passes(function) {
                simplify(function, &module.constants, &module.interface.sites);
            }
        }
    }
    after("select_and_group", module);
}

/// The last pass. It makes addresses outside their objects, which only the VM allows.
pub fn hoist_addresses(module: &mut Module) {
    module.functions.values_mut().filter(|it| loops::has_loop(it)).for_each(addresses::hoist);
}

/// Unrolls the innermost loops that have few passes, if they are inside another or are tiny.
/// Returns whether there were any.
fn unroll_short_loops(function: &mut Function) -> bool {
    let (cfg, loops) = loops::find(function);
    let mut room = LARGE.saturating_sub(function.size());
    let mut passes = |the_loop: &Loop| {
        let passes = the_loop.constant_passes(function)?;
        let unrolled = the_loop.size(function).checked_mul(passes.try_into().ok()?)?;
        let most = if cfg.parent_loop(the_loop.header).is_some() { MOST_UNROLLED } else { SMALL };
        let calls = the_loop
            .instructions(function)
            .any(|it| matches!(function.op(it), Op::CallNative { .. }));
        let suits = the_loop.is_innermost && !calls && !the_loop.has_side_exit(function);
        room = room.checked_sub(unrolled).filter(|_| suits && unrolled <= most)?;
        Some(passes)
    };
    let short: Vec<_> = loops.iter().filter_map(|it| Some((it, passes(it)?))).collect();
    unroll(function, &short);
    !short.is_empty()
}
