//! What can be said of a function without any ranges.

use plimsoll_ir::{Function, Op, Value};

use crate::Loss;
use crate::findings::{FunctionFindings, Unproved};

/// Leaves every obligation open but the overlap of places in different objects.
pub fn findings(function: &Function) -> FunctionFindings {
    let is_open = |&value: &Value| match *function.op(value) {
        Op::Disjoint { a, b, .. } => !are_distinct(function, root(function, a), root(function, b)),
        ref op => op.site().is_some(),
    };
    let (subjects, clues, suspect) = Default::default();
    let unproved = Unproved { subjects, clues, loss: Loss::StateSpace, suspect };
    let open = function.instructions().filter(is_open).map(|value| (value, unproved.clone()));
    FunctionFindings { open: open.collect(), ..FunctionFindings::default() }
}

fn root(function: &Function, mut pointer: Value) -> Value {
    while let Op::Offset { base, .. } | Op::Index { base, .. } = *function.op(pointer) {
        pointer = base;
    }
    pointer
}

fn are_distinct(function: &Function, a: Value, b: Value) -> bool {
    let is_object = |value: Value| match function.op(value) {
        Op::Parameter => function.parameters().contains(&value),
        op => matches!(op, Op::Alloc { .. } | Op::FieldAddress(_) | Op::ConstAddress(_)),
    };
    let is_twin = function.op(a).is_floating() && function.op(a) == function.op(b);
    is_object(a) && is_object(b) && a != b && !is_twin
}
