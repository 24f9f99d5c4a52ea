//! What is true of each function, found callees first: whether it can fault or reach a native, which
//! of its calls are inlined, and which of its pointers need real memory behind them.
//!
//! Several of LLVM's passes take time that grows faster than the size of a function. So inlining
//! has a budget, and a function that is huge as written is not optimised by LLVM at all.

use cranelift_entity::{EntitySet, SecondaryMap};
use plimsoll_ir::{Cfg, FuncId, Function, Module, Op, Scalar, SiteId, Value};

/// Sizes count instructions and blocks, and this much for a loop.
const LOOP_SIZE: usize = 30;
/// The most, with what it inlines, of a function that is worth inlining at every call.
const SMALL_FUNCTION: usize = 200;
/// The same for a function that is called from one place, so that inlining copies nothing.
const LONE_FUNCTION: usize = 3000;
/// Calls are inlined until a function is this large, and those in loops until it is twice that.
const LARGE_FUNCTION: usize = 6000;
/// The most that LLVM optimises, which takes it a few seconds.
const HUGE_FUNCTION: usize = 30_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Inlining {
    #[default]
    UpToLlvm,
    /// So that what the caller passes can stay in registers.
    Always,
    Never,
}

#[derive(Clone, Default)]
struct FunctionFacts {
    faults: bool,
    reaches_native: bool,
    huge: bool,
    /// With all that may be inlined into it.
    size: usize,
    /// Some pointer parameter is not pinned.
    gains_from_inlining: bool,
    inlining: SecondaryMap<Value, Inlining>,
    pinned: EntitySet<Value>,
}

#[derive(Default)]
pub(super) struct Facts {
    functions: SecondaryMap<FuncId, FunctionFacts>,
}

impl Facts {
    /// `is_kept` says which checks are compiled.
    pub(super) fn new(module: &Module, is_kept: impl Fn(SiteId) -> bool) -> Self {
        let mut calls: SecondaryMap<FuncId, usize> = SecondaryMap::new();
        module.functions.values().flat_map(Function::callees).for_each(|it| calls[it] += 1);
        let mut facts = Self::default();
        for id in module.callees_first() {
            let function = &module.functions[id];
            let mut own = facts.plan_inlining(function, &calls);
            let mut sites = function.instructions().filter_map(|value| function.op(value).site());
            own.faults = sites.any(&is_kept) || function.callees().any(|it| facts.can_fault(it));
            let is_native = |value| matches!(function.op(value), Op::CallNative { .. });
            own.reaches_native = function.instructions().any(is_native)
                || function.callees().any(|it| facts.reaches_native(it));
            own.pinned = facts.pinned_pointers(module, function, &own.inlining);
            let is_free = |&it: &Value| function.ty(it) == Scalar::Ptr && !own.pinned.contains(it);
            own.gains_from_inlining = function.parameters().iter().any(is_free);
            facts.functions[id] = own;
        }
        facts
    }

    fn plan_inlining(
        &self,
        function: &Function,
        calls: &SecondaryMap<FuncId, usize>,
    ) -> FunctionFacts {
        let loops = function.blocks.values().filter(|it| it.terminator.is_loop_header()).count();
        let size = function.size() + LOOP_SIZE * loops;
        // Each check ends a block of LLVM's.
        let checks = function.instructions().filter(|&it| function.op(it).site().is_some()).count();
        let huge = size + checks > HUGE_FUNCTION;
        let mut own = FunctionFacts { size, huge, ..Default::default() };
        let cfg = Cfg::new(function);
        for (block, data) in &function.blocks {
            let budget = LARGE_FUNCTION * if cfg.innermost_loop(block).is_some() { 2 } else { 1 };
            for &value in &data.body {
                let Op::Call { callee: id, .. } = *function.op(value) else { continue };
                let callee = &self.functions[id];
                let worthwhile = if calls[id] == 1 { LONE_FUNCTION } else { SMALL_FUNCTION };
                if own.huge || own.size > budget {
                    own.inlining[value] = Inlining::Never;
                } else if callee.size <= worthwhile {
                    own.size += callee.size;
                    if callee.gains_from_inlining || calls[id] == 1 {
                        own.inlining[value] = Inlining::Always;
                    }
                }
            }
        }
        own
    }

    pub(super) fn can_fault(&self, function: FuncId) -> bool {
        self.functions[function].faults
    }

    pub(super) fn reaches_native(&self, function: FuncId) -> bool {
        self.functions[function].reaches_native
    }

    pub(super) fn is_huge(&self, function: FuncId) -> bool {
        self.functions[function].huge
    }

    pub(super) fn inlining(&self, function: FuncId, call: Value) -> Inlining {
        self.functions[function].inlining[call]
    }

    /// Whether the pointer is used for more than loads, stores and copies at constant offsets.
    pub(super) fn is_pinned(&self, function: FuncId, pointer: Value) -> bool {
        self.functions[function].pinned.contains(pointer)
    }

    fn pinned_pointers(
        &self,
        module: &Module,
        function: &Function,
        inlining: &SecondaryMap<Value, Inlining>,
    ) -> EntitySet<Value> {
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
                Op::Call { callee, arguments } if inlining[value] == Inlining::Always => {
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
