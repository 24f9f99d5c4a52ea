//! What is true of each function, found callees first: whether it can fault, whether it is always
//! inlined, and which of its pointers need real memory behind them.

use cranelift_entity::{EntitySet, SecondaryMap};
use plimsoll_ir::{FuncId, Function, Module, Op, Scalar, SiteId, Value};

/// The most instructions, callees included, of a function that is inlined at every call.
const SMALL_FUNCTION: usize = 120;
/// The same for a function that is called from one place, so that inlining copies nothing.
const LONE_FUNCTION: usize = 2000;

#[derive(Default)]
pub(super) struct Facts {
    faulting: EntitySet<FuncId>,
    inlined: EntitySet<FuncId>,
    pinned: SecondaryMap<FuncId, EntitySet<Value>>,
}

impl Facts {
    /// `is_kept` says which checks are compiled.
    pub(super) fn new(module: &Module, is_kept: impl Fn(SiteId) -> bool) -> Self {
        let mut calls: SecondaryMap<FuncId, usize> = SecondaryMap::new();
        module.functions.values().flat_map(Function::callees).for_each(|it| calls[it] += 1);
        let mut sizes: SecondaryMap<FuncId, usize> = SecondaryMap::new();
        let mut facts = Self::default();
        for id in module.callees_first() {
            let function = &module.functions[id];
            let mut sites = function.instructions().filter_map(|value| function.op(value).site());
            if sites.any(&is_kept) || function.callees().any(|callee| facts.can_fault(callee)) {
                facts.faulting.insert(id);
            }
            facts.pinned[id] = facts.pinned_pointers(module, function);

            let own = function.instructions().count() + function.blocks.len();
            sizes[id] = function.callees().fold(own, |sum, it| sum.saturating_add(sizes[it]));
            let gains = |&it: &Value| function.ty(it) == Scalar::Ptr && !facts.is_pinned(id, it);
            let limit = if calls[id] == 1 { LONE_FUNCTION } else { SMALL_FUNCTION };
            if sizes[id] <= limit && function.parameters().iter().any(gains) {
                facts.inlined.insert(id);
            }
        }
        facts
    }

    pub(super) fn can_fault(&self, function: FuncId) -> bool {
        self.faulting.contains(function)
    }

    /// Whether every call is inlined, so that what its callers pass can stay in registers.
    pub(super) fn is_inlined(&self, function: FuncId) -> bool {
        self.inlined.contains(function)
    }

    /// Whether the pointer is used for more than loads, stores and copies at constant offsets.
    pub(super) fn is_pinned(&self, function: FuncId, pointer: Value) -> bool {
        self.pinned[function].contains(pointer)
    }

    fn pinned_pointers(&self, module: &Module, function: &Function) -> EntitySet<Value> {
        let mut pinned = EntitySet::new();
        let mut pin = |mut value: Value| {
            while pinned.insert(value)
                && let Op::Offset { base, .. } | Op::Index { base, .. } = *function.op(value)
            {
                value = base;
            }
        };
        for value in function.instructions() {
            match function.op(value) {
                Op::Offset { .. } | Op::Load { .. } | Op::Copy { .. } | Op::Fill { .. } => {}
                Op::Index { index, .. } if function.as_constant(*index).is_some() => {}
                Op::Store { value, .. } => pin(*value),
                Op::Call { callee, arguments } if self.is_inlined(*callee) => {
                    let bound = arguments.iter().zip(module.functions[*callee].parameters());
                    bound.filter(|it| self.is_pinned(*callee, *it.1)).for_each(|it| pin(*it.0));
                }
                op => op.for_each_operand(&mut pin),
            }
        }
        function.blocks.values().for_each(|block| block.terminator.for_each_operand(&mut pin));
        pinned
    }
}
