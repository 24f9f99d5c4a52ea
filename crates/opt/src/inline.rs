//! Inlines small functions, so that their aggregates reach registers and the VM makes no call.
//!
//! A copy loses the fact that its pointer parameters are exclusive, which LLVM's own inliner
//! keeps. So a function with a loop stays a call, and so does any but the smallest whose pointers
//! the caller cannot tell apart by their origin.

use plimsoll_ir::{Function, FunctionKind, Module, Op, Scalar, Value, inline_calls};

const SMALL: usize = 48;
const SMALLEST: usize = 16;

/// Also tidies every function, callees first, so that sizes are those after simplification.
pub fn inline_small_functions(module: &mut Module) {
    let mut sizes = cranelift_entity::SecondaryMap::with_default(usize::MAX);
    for id in module.callees_first() {
        let mut function = module.functions[id].take();
        inline_calls(&mut function, |caller, callee, arguments| {
            let mut pointers = arguments.iter().filter(|&&it| caller.ty(it) == Scalar::Ptr);
            let most =
                if pointers.all(|&it| has_known_origin(caller, it)) { SMALL } else { SMALLEST };
            (sizes[callee] <= most).then(|| &module.functions[callee])
        });
        crate::tidy(&mut function, &module.constants);
        let has_loop = function.blocks.values().any(|block| block.terminator.is_loop_header());
        if function.kind == FunctionKind::Plain && !has_loop {
            sizes[id] = function.instructions().count() + function.blocks.len();
        }
        module.functions[id] = function;
    }
    module.remove_unused_functions();
}

fn has_known_origin(function: &Function, mut pointer: Value) -> bool {
    while let Op::Offset { base, .. } | Op::Index { base, .. } = function.op(pointer) {
        pointer = *base;
    }
    matches!(function.op(pointer), Op::Alloc { .. } | Op::FieldAddress(_) | Op::ConstAddress(_))
}
