//! Chooses instructions for one function.
//!
//! Selection runs backwards, so a value's users come first. A user may absorb the instruction that
//! defines its operand; an instruction without an effect is then chosen only if something still
//! reads its register.

mod arithmetic;
mod conditions;
mod control;
mod memory;
mod pairs;

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
use plimsoll_ir::{self as ir, Cfg, FuncId, Function, Op, Program, Value};
use plimsoll_runtime::bytecode::{Action, Instruction};
use rustc_hash::FxHashMap;

use super::Linker;
use super::code::{Access, Block, Code, End, Item, Label, Register, Source, instruction};
use super::sources::{Sources, own_register};

/// How many constants a loop keeps in slots. Others are set where they are used.
const MOST_HOISTED: usize = 48;

struct Selector<'a> {
    function: &'a Function,
    instance_bytes: u32,
    linker: &'a Linker,
    cfg: &'a Cfg,
    sources: Sources,
    uses: SecondaryMap<Value, u32>,
    homes: SecondaryMap<Value, Option<ir::Block>>,
    needed: EntitySet<Register>,
    registers: usize,
    /// The IR's blocks keep their numbers as labels.
    blocks: PrimaryMap<Label, Block>,
    loops: FxHashMap<ir::Block, control::Loop>,
    current: ir::Block,
    /// The headers of the loops that run the current code, outermost first.
    open_loops: Vec<ir::Block>,
    /// What has been chosen for the current instruction.
    chosen: Vec<Item>,
    /// What follows it in its block, last first.
    following: Vec<Item>,
}

pub(super) fn select(program: &Program, id: FuncId, linker: &mut Linker) -> Code {
    let function = &program.module.functions[id];
    let cfg = Cfg::new(function);
    let mut selector = Selector {
        function,
        instance_bytes: program.layout.instance_bytes(),
        sources: Sources::new(program, id, &cfg, linker),
        linker,
        cfg: &cfg,
        uses: SecondaryMap::new(),
        homes: SecondaryMap::new(),
        needed: EntitySet::new(),
        registers: function.values.len(),
        blocks: PrimaryMap::new(),
        loops: FxHashMap::default(),
        current: Function::ENTRY,
        open_loops: Vec::new(),
        chosen: Vec::new(),
        following: Vec::new(),
    };
    for (block, data) in &function.blocks {
        selector.new_label();
        for &value in &data.body {
            selector.homes[value] = Some(block);
            function.op(value).for_each_operand(|operand| selector.uses[operand] += 1);
        }
        data.terminator.for_each_operand(|operand| selector.uses[operand] += 1);
    }
    let mut order = Vec::new();
    for &block in cfg.order.iter().rev() {
        order.extend(selector.block(block).into_iter().rev());
    }
    order.reverse();
    let parameters = function.parameters().iter().copied().map(own_register).collect();
    Code { parameters, registers: selector.registers, blocks: selector.blocks, order }
}

impl Selector<'_> {
    /// Selects a block, and gives its label with those that must follow it.
    fn block(&mut self, block: ir::Block) -> Vec<Label> {
        self.current = block;
        let closers = self.close_loops();
        let mut labels = vec![Label::new(block.index())];
        let end = self.terminator(&mut labels);
        self.end(labels[0], end);
        self.commit();
        for &value in self.function.blocks[block].body.iter().rev() {
            if self.function.op(value).has_effect() || self.needed.contains(own_register(value)) {
                self.instruction(value);
                self.commit();
            }
        }
        self.blocks[labels[0]].body = self.following.drain(..).rev().collect();
        labels.extend(closers);
        labels
    }

    fn instruction(&mut self, value: Value) {
        let to = own_register(value).operand();
        match *self.function.op(value) {
            Op::Unary { op, a } => self.unary(to, op, a),
            Op::Binary { op, a, b, overflow } => self.binary(to, op, a, b, overflow),
            Op::Overflows { op, a, b } => {
                let (ty, a, b) = (self.function.ty(a), self.input(a), self.input(b));
                self.choose(Action::AnyOverflows(), &[to, a, b, op as u64, ty as u64]);
            }
            Op::Compare { comparison, a, b } => self.compare(to, comparison, a, b),
            Op::Cast { a, .. } => self.cast(to, a, self.function.ty(value)),
            Op::Bitcast { a } => self.bitcast_32(to, a, self.function.ty(value)),
            Op::Select { condition, then, otherwise } => {
                self.select(to, condition, then, otherwise)
            }
            Op::Offset { .. } | Op::Index { .. } => self.pointer(to, value),
            Op::Load { address } => self.load(to, self.function.ty(value), address),
            Op::Store { address, value } => self.store(address, value),
            Op::Copy { bytes: 0, .. } | Op::Fill { bytes: 0, .. } | Op::Keep { .. } => {}
            Op::Copy { to, from, bytes, .. } => self.copy(to, from, bytes),
            Op::Fill { to, byte, bytes, .. } => self.fill(to, byte, bytes),
            Op::Check { condition, site } => self.check(condition, site.as_u32().into()),
            Op::Call { callee, ref arguments } => {
                self.call(Action::Call(), to, self.linker.functions[callee], arguments);
            }
            Op::CallNative { native, ref arguments } => {
                self.call(Action::CallNative(), to, native.as_u32(), arguments);
            }
            ref op => unreachable!("{op:?} is no instruction of a placed program"),
        }
    }

    fn call(&mut self, action: Action, to: u64, callee: u32, arguments: &[Value]) {
        let call = instruction(action, &[to, callee.into(), 0, arguments.len() as u64]);
        let arguments =
            arguments.iter().map(|&it| Register::from_operand(self.input(it))).collect();
        self.chosen.push(Item::Instruction(call, arguments));
    }

    fn choose(&mut self, action: Action, operands: &[u64]) {
        self.chosen.push(Item::Instruction(instruction(action, operands), Vec::new()));
    }

    /// Chooses an instruction if the VM has it, and says whether it does.
    fn try_choose(&mut self, action: Action, operands: &[u64]) -> bool {
        let found = Instruction::new(action, operands);
        self.chosen.extend(found.map(|found| Item::Instruction(found, Vec::new())));
        found.is_some()
    }

    /// Moves what was chosen in front of what follows.
    fn commit(&mut self) {
        while let Some(item) = self.chosen.pop() {
            item.for_each_register(need(&mut self.needed));
            self.following.push(item);
        }
    }

    fn new_label(&mut self) -> Label {
        let end = End::Stop(instruction(Action::Unreachable(), &[]));
        self.blocks.push(Block { body: Vec::new(), end, depth: 0 })
    }

    fn end(&mut self, label: Label, end: End) {
        end.for_each_register(need(&mut self.needed));
        self.blocks[label].end = end;
        self.blocks[label].depth = self.open_loops.len() as u32;
    }

    fn new_register(&mut self) -> Register {
        self.registers += 1;
        Register::new(self.registers - 1)
    }

    /// The operand for a register that holds the value.
    fn input(&mut self, value: Value) -> u64 {
        self.in_register(self.sources.of(value))
    }

    /// A constant is set before the outermost loop that has room for it, or else just here.
    fn in_register(&mut self, source: Source) -> u64 {
        let bits = match source {
            Source::Register(register) => return register.operand(),
            Source::Constant(bits) => bits,
        };
        let fresh = self.new_register();
        for header in &self.open_loops {
            let hoisted = &mut self.loops.get_mut(header).expect("an open loop is known").hoisted;
            if let Some((register, _)) = hoisted.iter().find(|(_, it)| *it == source) {
                return register.operand();
            } else if hoisted.len() < MOST_HOISTED {
                hoisted.push((fresh, source));
                return fresh.operand();
            }
        }
        self.choose(Action::Constant(), &[fresh.operand(), bits]);
        fresh.operand()
    }

    /// The instruction that defines a value, if only the current one uses it and both are in one
    /// block, so that merging them saves work. Conversions that leave the bits alone are looked through.
    fn absorbable(&self, value: Value) -> Option<&Op> {
        let op = self.function.op(value);
        (self.uses[value] == 1 && self.homes[value] == Some(self.current)).then_some(())?;
        match *op {
            Op::Cast { a, .. } if self.sources.of(value) == self.sources.of(a) => {
                self.absorbable(a)
            }
            _ => Some(op),
        }
    }
}

fn need(needed: &mut EntitySet<Register>) -> impl FnMut(Register, Access) {
    |register, access| {
        if access == Access::Read {
            needed.insert(register);
        }
    }
}
