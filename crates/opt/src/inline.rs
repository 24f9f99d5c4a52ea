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
        if function.kind == FunctionKind::Plain && !crate::loops::has_loop(&function) {
            let mut bare = function.clone();
            bare.drop_assumptions();
            sizes[id] = bare.instructions().count() + bare.blocks.len();
        }
        module.functions[id] = function;
    }
    module.remove_unused_functions();
}

fn has_known_origin(function: &Function, pointer: Value) -> bool {
    let origin = function.op(crate::alias::origin(function, pointer));
    matches!(origin, Op::Alloc { .. } | Op::FieldAddress(_) | Op::ConstAddress(_))
}
