//! What is settled before any walk: which functions are analysed, and which calls are entered.

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{Block, Cfg, FuncId, Function, FunctionKind, Module, Op, Passing, Terminator};

use crate::{Budget, MAX_STATE_CELLS, Tier};

pub struct Plan<'m> {
    pub module: &'m Module,
    /// The functions that entries reach, each before its callees.
    pub callers_first: Vec<FuncId>,
    pub instructions: u64,
    /// No array or slice is longer.
    pub longest_sequence: u64,
    pub truncates_floats: bool,
    functions: SecondaryMap<FuncId, FunctionPlan>,
}

#[derive(Clone, Default)]
struct FunctionPlan {
    /// Absent where the function is skipped.
    cfg: Option<std::rc::Rc<Cfg>>,
    state_cells: u64,
    size: u64,
    calls: u32,
    is_entry: bool,
    is_entered: bool,
    is_pure: bool,
}

/// One cell for each value that has a type, and one for each argument on an edge.
fn state_cells(function: &Function) -> u64 {
    let results = function.instructions().filter(|&value| function.values[value].ty.is_some());
    let passed = function.blocks.values().map(|block| {
        let arguments: usize = block.terminator.edges().map(|edge| edge.arguments.len()).sum();
        block.parameters.len() + arguments
    });
    (results.count() + passed.sum::<usize>()) as u64
}

fn truncates_float(function: &Function) -> bool {
    function.instructions().any(|value| {
        matches!(*function.op(value), Op::Cast { a, .. }
            if function.ty(a).is_float() && function.ty(value).is_integer())
    })
}

fn longest_sequence(module: &Module) -> u64 {
    let parameters = module.interface.entries.values().flat_map(|it| &it.signature.parameters);
    let slices = parameters.map(|parameter| match parameter.passing {
        Passing::Slice { max_length, .. } => max_length,
        _ => module.interface.types[parameter.ty].bytes,
    });
    let nodes = module.functions.values().flat_map(|function| function.values.values());
    let allocations = nodes.filter_map(|node| match node.op {
        Op::Alloc { bytes, .. } => Some(bytes),
        _ => None,
    });
    let fields = module.interface.fields.values().map(|field| field.bytes);
    let constants = module.constants.values().map(|constant| constant.bytes.len() as u32);
    slices.chain(allocations).chain(fields).chain(constants).max().unwrap_or(0).into()
}

impl<'m> Plan<'m> {
    pub fn new(module: &'m Module, budget: Budget) -> Self {
        let entries = || module.interface.entries.values().map(|entry| entry.function);
        let mut callers_first = module.callees_first_from(entries());
        callers_first.reverse();
        let mut functions: SecondaryMap<FuncId, FunctionPlan> = SecondaryMap::new();
        entries().for_each(|entry| functions[entry].is_entry = true);
        let mut instructions = 0;
        for &id in &callers_first {
            let function = &module.functions[id];
            function.callees().for_each(|callee| functions[callee].calls += 1);
            let plan = &mut functions[id];
            plan.state_cells = state_cells(function);
            if plan.state_cells <= MAX_STATE_CELLS {
                plan.cfg = Some(Cfg::new(function).into());
                plan.size = (function.values.len() + function.blocks.len()) as u64;
                instructions += plan.size;
            }
        }
        for &id in callers_first.iter().rev() {
            let function = &module.functions[id];
            functions[id].is_pure = function.instructions().all(|value| match function.op(value) {
                Op::Call { callee, .. } => functions[*callee].is_pure,
                op => op.site().is_some() || !op.has_effect(),
            });
        }
        let longest_sequence = longest_sequence(module);
        let truncates_floats =
            callers_first.iter().any(|&id| truncates_float(&module.functions[id]));
        let mut plan = Self {
            module,
            callers_first,
            instructions,
            longest_sequence,
            truncates_floats,
            functions,
        };
        let most = budget.limits(Tier::Coarse, instructions).instance_instructions;
        for largest in [Some(u64::MAX), Some(4096), Some(512), Some(64), Some(0), None] {
            if plan.enter_callees(largest) <= most {
                break;
            }
        }
        plan
    }

    /// Enters each callee that has one call or, with its own callees, is at most so large. Gives
    /// the number of instructions that a walk then meets.
    fn enter_callees(&mut self, largest: Option<u64>) -> u64 {
        let mut sizes: SecondaryMap<FuncId, u64> = SecondaryMap::new();
        let mut total = 0u64;
        for &id in self.callers_first.iter().rev() {
            let (function, plan) = (&self.module.functions[id], &mut self.functions[id]);
            let size =
                function.callees().fold(plan.size, |size, it| size.saturating_add(sizes[it]));
            plan.is_entered = plan.cfg.is_some()
                && function.kind != FunctionKind::Stream
                && largest.is_some_and(|largest| plan.calls == 1 || size <= largest);
            sizes[id] = if plan.is_entered { size } else { 0 };
            if plan.is_entry || !plan.is_entered {
                total = total.saturating_add(size);
            }
        }
        total
    }

    /// Absent where the function is skipped.
    pub fn cfg(&self, id: FuncId) -> Option<&Cfg> {
        self.functions[id].cfg.as_deref()
    }

    pub fn state_cells(&self, id: FuncId) -> u64 {
        self.functions[id].state_cells
    }

    pub fn is_entry(&self, id: FuncId) -> bool {
        self.functions[id].is_entry
    }

    /// Whether a call can do nothing but fault or give a result.
    pub fn is_pure(&self, id: FuncId) -> bool {
        self.functions[id].is_pure
    }

    /// Whether each call gets its own instance of the function.
    pub fn is_entered(&self, id: FuncId) -> bool {
        self.functions[id].is_entered
    }
}

/// The passes of each loop whose range is written with two constants.
pub fn constant_ranges(function: &Function) -> SecondaryMap<Block, Option<u64>> {
    let mut passes = SecondaryMap::with_default(Some(0));
    let entering = function.blocks.values().map(|block| &block.terminator);
    let entering = entering.filter(|terminator| !matches!(terminator, Terminator::Continue(_)));
    for edge in entering.flat_map(Terminator::edges) {
        if let Terminator::Loop { end, .. } = function.blocks[edge.block].terminator {
            let number =
                |value| function.as_constant(value).map(|bits| function.ty(end).number(bits));
            let length = number(end).zip(number(edge.arguments[0])).map(|(end, start)| end - start);
            let both = passes[edge.block].zip(length);
            passes[edge.block] = both.map(|(most, length)| length.max(i128::from(most)) as u64);
        }
    }
    passes
}
