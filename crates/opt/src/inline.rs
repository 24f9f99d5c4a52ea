//! Inlines small functions, so that their aggregates reach registers and the VM makes no call.
//!
//! A copy loses the fact that its pointer parameters are exclusive, which LLVM's own inliner
//! keeps. So a function with a loop stays a call, and so does any but the smallest whose pointers
//! the caller cannot tell apart by their origin. A call in a loop is worth more, since it keeps the
//! loop from being guarded.

use std::borrow::Cow;

use plimsoll_ir::{FuncId, Function, FunctionKind, Module, Op, Scalar, Value, inline_calls};
use rustc_hash::FxHashSet;

use crate::alias::in_different_objects;

const IN_LOOPS: usize = 150;
const SMALL: usize = 48;
const SMALLEST: usize = 16;
const MOST_CALLS: usize = 4;

/// Also tidies every function, callees first, so that sizes are those after simplification.
pub fn inline_small_functions(module: &mut Module) {
    inline(module, |_| true);
}

/// The same again, once streams are lowered. That has changed only the steps and what they call.
pub(crate) fn inline_into_steps(module: &mut Module) {
    let steps = module.interface.entries.values().filter(|entry| entry.is_step());
    let with_callees = |id: FuncId| module.functions[id].callees().chain([id]);
    let changed: FxHashSet<_> = steps.flat_map(|entry| with_callees(entry.function)).collect();
    inline(module, |id| changed.contains(&id));
}

fn inline(module: &mut Module, is_untidy: impl Fn(FuncId) -> bool) {
    let mut sizes = cranelift_entity::SecondaryMap::with_default(usize::MAX);
    for id in module.callees_first() {
        let mut function = module.functions[id].take();
        let in_loops = called_in_loops(&function);
        let has_inlined = inline_calls(&mut function, |caller, callee, arguments| {
            let pointers = || arguments.iter().copied().filter(|&it| caller.ty(it) == Scalar::Ptr);
            let is_apart =
                |(number, a)| pointers().take(number).all(|b| in_different_objects(caller, a, b));
            let most = match pointers().all(|it| has_known_origin(caller, it)) {
                _ if in_loops.contains(&callee) && pointers().enumerate().all(is_apart) => IN_LOOPS,
                true => SMALL,
                false => SMALLEST,
            };
            (sizes[callee] <= most).then(|| &module.functions[callee])
        });
        if has_inlined || is_untidy(id) {
            crate::tidy(&mut function, &module.constants, &module.interface.sites);
        }
        if function.kind == FunctionKind::Plain && !crate::loops::has_loop(&function) {
            sizes[id] = size_without_assumptions(&function);
        }
        module.functions[id] = function;
    }
    module.remove_unused_functions();
}

fn size_without_assumptions(function: &Function) -> usize {
    let mut bare = Cow::Borrowed(function);
    if function.assumes() {
        bare.to_mut().drop_assumptions();
    }
    bare.size()
}

/// The functions that innermost counted loops call, where those make only a few calls.
fn called_in_loops(function: &Function) -> FxHashSet<FuncId> {
    if !crate::loops::has_loop(function) || function.callees().next().is_none() {
        return FxHashSet::default();
    }
    let (mut function, mut callees) = (function.clone(), FxHashSet::default());
    for the_loop in crate::loops::find(&mut function).1.iter().filter(|it| it.is_innermost) {
        let own = the_loop.instructions(&function).filter_map(|it| match *function.op(it) {
            Op::Call { callee, .. } => Some(callee),
            _ => None,
        });
        callees.extend(
            Some(own.collect::<Vec<_>>()).filter(|it| it.len() <= MOST_CALLS).into_iter().flatten(),
        );
    }
    callees.retain(|&id| function.callees().filter(|&it| it == id).count() <= MOST_CALLS);
    callees
}

fn has_known_origin(function: &Function, pointer: Value) -> bool {
    let origin = function.op(crate::alias::origin(function, pointer));
    matches!(origin, Op::Alloc { .. } | Op::FieldAddress(_) | Op::ConstAddress(_))
}
