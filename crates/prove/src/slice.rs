//! The values that bear on what is still open: a backward slice through operands, edges, calls and
//! memory, with the conditions that lead to them.
//!
//! A later tier follows only these, and takes every other number to be anything in the range that
//! an earlier tier found. So a slice that is too small loses precision and never soundness.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use petgraph::unionfind::UnionFind;
use plimsoll_ir::{Block, FuncId, Function, FunctionKind, Op, Scalar, Terminator, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::plan::Plan;

type Node = (FuncId, Value);

pub struct Slice {
    values: SecondaryMap<FuncId, EntitySet<Value>>,
    /// The functions that have such values, and all that call them.
    functions: EntitySet<FuncId>,
}

impl Slice {
    pub fn new(plan: &Plan<'_>, seeds: impl IntoIterator<Item = Node>) -> Self {
        let mut flow = Flow::new(plan);
        let mut work: Vec<Node> = seeds.into_iter().collect();
        work.append(&mut flow.host_checks);
        let mut values: SecondaryMap<FuncId, EntitySet<Value>> = SecondaryMap::new();
        while let Some((id, value)) = work.pop() {
            if values[id].insert(value) {
                flow.push_sources(id, value, &mut work);
            }
        }
        Self { values, functions: flow.reached }
    }

    pub fn reaches(&self, id: FuncId) -> bool {
        self.functions.contains(id)
    }

    pub fn contains(&self, id: FuncId, value: Value) -> bool {
        self.values[id].contains(value)
    }
}

/// Where each value of a module comes from.
struct Flow<'p, 'm> {
    plan: &'p Plan<'m>,
    functions: SecondaryMap<FuncId, FunctionFlow>,
    /// Pointers that may point into one object, and the writes through each such class.
    pointers: UnionFind<usize>,
    writes: FxHashMap<usize, Vec<Node>>,
    /// What the host supplies is limited only by these.
    host_checks: Vec<Node>,
    step_arguments: Vec<Node>,
    reached: EntitySet<FuncId>,
}

#[derive(Clone, Default)]
struct FunctionFlow {
    /// The number of its first value among all pointers.
    first: usize,
    calls: Vec<Node>,
    results: Vec<Value>,
    /// What is passed to each parameter of a block, the function's own included.
    passed: FxHashMap<Value, SmallVec<[Node; 2]>>,
    /// For each value, how many blocks in order can run before it.
    horizon: SecondaryMap<Value, u32>,
    /// How many blocks have their condition in the slice.
    conditions_taken: usize,
}

impl<'p, 'm> Flow<'p, 'm> {
    fn new(plan: &'p Plan<'m>) -> Self {
        let mut functions: SecondaryMap<FuncId, FunctionFlow> = SecondaryMap::new();
        let mut count = plan.module.interface.fields.len();
        for (id, function) in &plan.module.functions {
            functions[id].first = count;
            count += function.values.len();
        }
        let (pointers, (writes, host_checks, step_arguments, reached)) =
            (UnionFind::new(count), Default::default());
        let mut flow =
            Self { plan, functions, pointers, writes, host_checks, step_arguments, reached };
        let mut writes = Vec::new();
        plan.callers_first.iter().for_each(|&id| flow.add_function(id, &mut writes));
        for (id, write, address) in writes {
            let class = flow.pointers.find_mut(flow.pointer(id, address));
            flow.writes.entry(class).or_default().push((id, write));
        }
        flow
    }

    fn function(&self, id: FuncId) -> &'m Function {
        &self.plan.module.functions[id]
    }

    fn pointer(&self, id: FuncId, value: Value) -> usize {
        match *self.function(id).op(value) {
            Op::FieldAddress(field) => field.index(),
            _ => self.functions[id].first + value.index(),
        }
    }

    fn link(&mut self, a: Node, b: Node) {
        if self.function(a.0).values[a.1].ty == Some(Scalar::Ptr) {
            self.pointers.union(self.pointer(a.0, a.1), self.pointer(b.0, b.1));
        }
    }

    fn pass(&mut self, (to, parameters): (FuncId, &[Value]), from: FuncId, arguments: &[Value]) {
        for (&parameter, &argument) in parameters.iter().zip(arguments) {
            self.functions[to].passed.entry(parameter).or_default().push((from, argument));
            self.link((to, parameter), (from, argument));
        }
    }

    fn add_function(&mut self, id: FuncId, writes: &mut Vec<(FuncId, Value, Value)>) {
        let (function, Some(cfg)) = (self.function(id), self.plan.cfg(id)) else { return };
        let mut horizon = 0;
        for (position, &block) in cfg.order.iter().enumerate() {
            let data = &function.blocks[block];
            let is_header = data.terminator.is_loop_header();
            horizon =
                horizon.max(position + if is_header { cfg.loop_blocks(block).len() } else { 0 });
            for &value in data.parameters.iter().chain(&data.body) {
                self.functions[id].horizon[value] = horizon as u32;
                self.add_instruction(id, value, writes);
            }
            for edge in data.terminator.edges() {
                self.pass((id, function.bound_by(edge)), id, &edge.arguments);
            }
            if let Terminator::Return(Some(result)) = data.terminator {
                self.functions[id].results.push(result);
            }
        }
    }

    fn add_instruction(
        &mut self,
        id: FuncId,
        value: Value,
        writes: &mut Vec<(FuncId, Value, Value)>,
    ) {
        match *self.function(id).op(value) {
            Op::Offset { base, .. } | Op::Index { base, .. } => self.link((id, value), (id, base)),
            Op::Select { then, otherwise, .. } => {
                [then, otherwise].into_iter().for_each(|side| self.link((id, value), (id, side)));
            }
            Op::Store { address: to, .. } | Op::Fill { to, .. } => writes.push((id, value, to)),
            Op::Copy { to, from, .. } => {
                self.link((id, to), (id, from));
                writes.push((id, value, to));
            }
            Op::Call { callee, ref arguments } => {
                self.functions[callee].calls.push((id, value));
                self.pass((callee, self.function(callee).parameters()), id, arguments);
                if self.function(callee).kind == FunctionKind::Stream {
                    self.step_arguments.extend(arguments.iter().map(|&argument| (id, argument)));
                }
            }
            Op::Check { site, .. } if self.plan.module.interface.sites[site].guards_host => {
                self.host_checks.push((id, value));
            }
            _ => {}
        }
    }

    fn push_sources(&mut self, id: FuncId, value: Value, work: &mut Vec<Node>) {
        let op = self.function(id).op(value);
        match *op {
            Op::Parameter => {
                work.extend(self.functions[id].passed.get(&value).into_iter().flatten())
            }
            Op::Call { callee, .. } => {
                let results = std::mem::take(&mut self.functions[callee].results);
                work.extend(results.into_iter().map(|result| (callee, result)));
                self.push_conditions(callee, usize::MAX, work);
            }
            Op::StepArgument(_) => work.append(&mut self.step_arguments),
            Op::Load { address } => {
                let class = self.pointers.find_mut(self.pointer(id, address));
                for (writer, write) in self.writes.remove(&class).unwrap_or_default() {
                    work.push((writer, write));
                    self.push_conditions(writer, usize::MAX, work);
                }
                work.push((id, address));
            }
            Op::CallNative { .. } => {}
            _ => op.for_each_operand(|operand| work.push((id, operand))),
        }
        self.push_conditions(id, self.functions[id].horizon[value] as usize, work);
    }

    /// Adds what decides the way to the function, and through so many of its blocks.
    fn push_conditions(&mut self, id: FuncId, horizon: usize, work: &mut Vec<Node>) {
        let mut pending: SmallVec<[_; 4]> = smallvec::smallvec![(id, horizon)];
        while let Some((id, horizon)) = pending.pop() {
            self.reached.insert(id);
            let order: &[Block] = self.plan.cfg(id).map_or(&[], |cfg| &cfg.order);
            let (function, flow) = (self.function(id), &mut self.functions[id]);
            let blocks = flow.conditions_taken..horizon.min(order.len()).max(flow.conditions_taken);
            flow.conditions_taken = blocks.end;
            for block in order[blocks].iter().map(|&block| &function.blocks[block]) {
                match block.terminator {
                    Terminator::Return(_) => {}
                    Terminator::Loop { end, .. } => {
                        work.extend([(id, end), (id, block.parameters[0])])
                    }
                    ref other => work.extend(other.own_operand().map(|operand| (id, operand))),
                }
            }
            for (caller, call) in std::mem::take(&mut flow.calls) {
                pending.push((caller, self.functions[caller].horizon[call] as usize));
            }
        }
    }
}
