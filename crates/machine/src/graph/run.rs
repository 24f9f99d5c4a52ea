//! Runs one function on what its caller hands it, to find where its calls go.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::memory::{Access, Memory};
use super::value::{Alternative, Value};
use super::{Basis, Builder, Edge, Site, formatting};
use crate::Reason;
use crate::flow::{Block, Exit, Item, Nest, NodeId};
use crate::image::Architecture;
use crate::ir::{Instruction, Machine, Op, Operand, Position, Reg, mask};
use crate::program::Failure;
use crate::walk::{Call, Function};

/// The nodes in an order in which only the edges that repeat a loop go back.
fn in_order(nest: &Nest, items: &[Item], order: &mut Vec<NodeId>) {
    for &item in items {
        match item {
            Item::Node(node) => order.push(node),
            Item::Loop(id) => in_order(nest, &nest.loops[id].body, order),
        }
    }
}

pub(super) struct Run<'a, 'b, 'image> {
    pub builder: &'a mut Builder<'b, 'image>,
    pub function: &'a Function,
    /// Whether this is `core::fmt::write`.
    pub is_formatter: bool,
}

impl Run<'_, '_, '_> {
    /// Gives the function's calls, and what it leaves if it returns.
    pub fn finish(mut self, entry: Memory) -> (Vec<Site>, Option<Memory>) {
        let (function, image) = (self.function, self.builder.program.image);
        let nest = &function.nest;
        let mut order = Vec::new();
        in_order(nest, &nest.top, &mut order);
        let mut rank = vec![0; nest.nodes.len()];
        order.iter().enumerate().for_each(|(index, &node)| rank[node] = index);
        let mut before: Vec<Option<Memory>> = vec![None; nest.nodes.len()];
        before[nest.start] = Some(entry);
        let (mut sites, mut exits) = (BTreeMap::new(), BTreeMap::new());
        let mut waiting = BTreeSet::from([rank[nest.start]]);
        let mut last = 0;
        // Finishing each sweep before going back keeps the number of sweeps small.
        while let Some(&index) = waiting.range(last..).next().or(waiting.first()) {
            waiting.remove(&index);
            last = index + 1;
            let node = order[index];
            let (Some(visit), Some(mut memory)) = (&function.visits[node], before[node].clone())
            else {
                continue;
            };
            let block = nest.nodes[node].block.map(|block| &function.blocks[block]);
            let target = block.and_then(|block| self.block(block, &mut memory));
            if let Some(call) = &visit.call {
                let (site, after) = self.call(node, call, target, &memory);
                sites.insert(node, site);
                let Some(after) = after else { continue };
                memory = after;
            }
            for &next in nest.nodes[node].successors.iter().filter(|_| !visit.returns) {
                let changed = match &mut before[next] {
                    Some(known) => known.absorb(&memory, rank[next] <= rank[node], image),
                    unknown => unknown.replace(memory.clone()).is_none(),
                };
                waiting.extend(changed.then_some(rank[next]));
            }
            exits.extend(visit.returns.then_some((node, memory)));
        }
        (sites.into_values().collect(), self.either(exits.into_values()))
    }

    fn either(&self, paths: impl IntoIterator<Item = Memory>) -> Option<Memory> {
        paths.into_iter().reduce(|mut all, next| {
            all.absorb(&next, false, self.builder.program.image);
            all
        })
    }

    /// Gives the target of the block's jump or call, if that is computed.
    fn block(&mut self, block: &Block, memory: &mut Memory) -> Option<Value> {
        let (image, machine) = (self.builder.program.image, self.builder.program.machine);
        self.builder.spend(block.instructions.len() + 4);
        let mut halves = Halves::default();
        for instruction in &block.instructions {
            let stack = memory.get(machine.stack_pointer).exact_local();
            for op in &*instruction.ops {
                halves.complete(op, instruction.at, memory, machine);
                self.step(op, instruction.at, memory);
            }
            halves.retain_after(instruction);
            if memory.get(machine.stack_pointer).locals().next().is_none() {
                // Offsets must agree with those of the function's walk.
                let kept = stack.filter(|_| image.architecture == Architecture::Thumb);
                let offset = kept.map_or(0, |it| it.offset);
                memory.set(machine.stack_pointer, Alternative::local(0, offset).into());
                memory.frames[0] = Rc::default();
            }
        }
        let target = match block.exit {
            Exit::Call(target) | Exit::Indirect(target) => Some(operand(target, memory)),
            _ => None,
        };
        memory.registers.truncate(machine.registers.into());
        target
    }

    fn access(&self, at: Position, bytes: u16) -> Access<'_> {
        let program = &self.builder.program;
        let proved = self.function.reaches.get(&at).and_then(|reach| {
            Some(
                i64::try_from(reach.finite_low()?).ok()?
                    ..i64::try_from(reach.finite_high()? + 1).ok()?,
            )
        });
        Access {
            image: program.image,
            bytes: bytes.into(),
            word_bytes: program.machine.pointer_bytes().into(),
            proved,
        }
    }

    fn step(&mut self, op: &Op, at: Position, memory: &mut Memory) {
        let (image, machine) = (self.builder.program.image, self.builder.program.machine);
        let value = match *op {
            _ if op
                .written()
                .is_some_and(|to| (machine.first_flag..machine.registers).contains(&to.0)) =>
            {
                return;
            }
            Op::Copy { bits, from, .. } if bits >= machine.pointer_bits => operand(from, memory),
            Op::Copy { bits, from, .. } => {
                let narrowed = |it| match it {
                    Alternative::Fixed { value, .. } => Alternative::constant(value & mask(bits)),
                    Alternative::Number => it,
                    _ => Alternative::Piece,
                };
                operand(from, memory).iter().map(narrowed).collect()
            }
            Op::Binary { op, bits, a, b, .. } => {
                let (a, b) = (operand(a, memory), operand(b, memory));
                let result = a.binary(op, bits, &b, image);
                match self.function.indexing.get(&at) {
                    Some(&range) if !a.is_in_table() && !b.is_in_table() => {
                        result.indexed_within(range, image)
                    }
                    _ => result,
                }
            }
            Op::Select { then, otherwise, .. } => {
                operand(then, memory).or(&operand(otherwise, memory))
            }
            Op::Load { address, bytes, .. } => {
                let address = operand(address, memory);
                if let Some(chosen) = self.builder.chosen_at_start(&address) {
                    return op.written().into_iter().for_each(|to| memory.set(to, chosen.clone()));
                }
                let access = self.access(at, bytes);
                let loaded = |address| match formatting::argument(address, &access) {
                    Some(argument) if self.is_formatter => argument,
                    _ => memory.load(address, &access),
                };
                address.iter().map(loaded).reduce(|a, b| a.or(&b)).unwrap_or_else(Value::none)
            }
            Op::Store { address, bytes, value } => {
                let value = value.map_or_else(Value::unknown, |value| operand(value, memory));
                let address = operand(address, memory);
                memory.store(&address, &value, &self.access(at, bytes));
                if address.iter().any(|it| it == Alternative::Unknown) {
                    memory.doubt_below_leaks(self.function.effects.reaches_back);
                }
                return;
            }
            Op::Leak(value) => return memory.leak(&operand(value, memory)),
            Op::SignExtend { .. } | Op::Unknown { .. } | Op::System(..) => Value::unknown(),
        };
        op.written().into_iter().for_each(|to| memory.set(to, value.clone()));
    }

    /// Gives where a call goes, and what it leaves if it returns.
    fn call(
        &mut self,
        node: NodeId,
        call: &Call,
        target: Option<Value>,
        memory: &Memory,
    ) -> (Site, Option<Memory>) {
        let mut site = Site::new(node, call);
        let known = call.callees.iter().map(|it| (it.address(), Basis::Walk));
        let late = call.unsummarised.iter().map(|&address| (address, Basis::Late));
        let mut targets: Vec<_> =
            known.chain(late).map(|(address, basis)| (address, basis, None)).collect();
        if let Some(target) = target.filter(|_| call.is_open) {
            self.resolve(&target, memory, &mut site, &mut targets);
        }
        let mut afters = Vec::new();
        for (address, basis, reference) in targets {
            let mut memory = memory.clone();
            if let Some(reference) = reference {
                formatting::pass(reference, &mut memory, self.builder.program.machine);
            }
            let (to, returns) = self.builder.call(&mut site, call, address, basis, &mut memory);
            if let Some(callee) = self.builder.graph.nodes[to].function() {
                memory.doubt_below_leaks(callee.effects.reaches_back);
                if callee.effects.resumes {
                    memory.doubt_frames();
                }
            }
            site.edges.push(Edge { to, basis });
            afters.extend(returns.then_some(memory));
        }
        // The walk went on past a call that it found no way to reach, or one with stated targets.
        if site.edges.is_empty() || site.is_unresolved {
            let mut memory = memory.clone();
            self.builder.call_unfollowed(None, &mut memory);
            afters.push(memory);
        }
        (site, self.either(afters))
    }

    fn resolve(
        &mut self,
        target: &Value,
        memory: &Memory,
        site: &mut Site,
        targets: &mut Vec<Target>,
    ) {
        let (image, machine) = (self.builder.program.image, self.builder.program.machine);
        let mut is_complete = true;
        for alternative in target.iter() {
            match alternative {
                Alternative::Fixed { value: 0, .. } => {}
                Alternative::Fixed { value, .. } => match image.code_pointed_to(value) {
                    Some(address) => targets.push((address, Basis::Pointer, None)),
                    // A pointer to constant data is another field of the same table.
                    None => is_complete &= image.constant(value, 1).is_some(),
                },
                Alternative::Argument(column) => {
                    let pairs = formatting::arguments(column, memory, machine, image);
                    is_complete &= !pairs.is_empty();
                    targets
                        .extend(pairs.into_iter().map(|it| (it.0, Basis::Formatter, Some(it.1))));
                }
                Alternative::Initially(value) => {
                    is_complete = false;
                    site.initial.extend(image.function_pointed_to(value));
                }
                _ => is_complete = false,
            }
        }
        // The first pass over the arguments reads one of the same functions, at a known place.
        let formatters: BTreeSet<u64> =
            targets.iter().filter(|it| it.1 == Basis::Formatter).map(|it| it.0).collect();
        targets.retain(|it| it.1 != Basis::Pointer || !formatters.contains(&it.0));
        if is_complete {
            return;
        }
        match self.builder.stated.targets(image, site.address) {
            Some(stated) => {
                site.is_stated = true;
                targets.retain(|target| target.1 != Basis::Pointer || !stated.contains(&target.0));
                targets.extend(stated.iter().map(|&address| (address, Basis::Stated, None)));
            }
            None => {
                site.failures
                    .push(Failure { reason: Reason::UnresolvedCall, address: site.address });
                site.is_unresolved = true;
                site.likely.extend(targets.drain(..).map(|target| target.0));
            }
        }
    }
}

/// What Thumb's `it` block has moved into registers under one condition. A move under the opposite
/// condition leaves one of the two, and nothing of what the register held before.
#[derive(Default)]
struct Halves(Vec<(Reg, Position, Value)>);

impl Halves {
    fn complete(&mut self, op: &Op, at: Position, memory: &mut Memory, machine: &Machine) {
        match *op {
            Op::Select { then, otherwise: Operand::Reg(reg), .. }
                if at.mode != 0 && reg.0 < machine.first_flag =>
            {
                let then = operand(then, memory);
                let earlier = self.0.extract_if(.., |half| half.0 == reg).last();
                match earlier.filter(|half| half.1.has_opposite_condition(at)) {
                    Some(half) => memory.set(reg, half.2),
                    None => self.0.push((reg, at, then)),
                }
            }
            _ if op
                .written()
                .is_some_and(|to| (machine.first_flag..machine.registers).contains(&to.0)) =>
            {
                self.0.clear()
            }
            _ => {}
        }
    }

    fn retain_after(&mut self, instruction: &Instruction) {
        self.0.retain(|_| instruction.next.mode != 0);
    }
}

/// A function, why it is called, and for one that formats, the reference that it is given.
type Target = (u64, Basis, Option<Value>);

fn operand(operand: Operand, memory: &Memory) -> Value {
    match operand {
        Operand::Reg(reg) => memory.get(reg).clone(),
        Operand::Const(value) | Operand::Address(value) => Alternative::constant(value).into(),
    }
}
