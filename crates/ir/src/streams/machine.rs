//! Builds the state machine from a prepared stream.
//!
//! A block is copied once for each number of enclosing loops, counted from the outermost, whose
//! current pass began in an earlier step. Values that cross blocks travel in variables, which
//! [`crate::promote`] turns back into SSA.

use cranelift_entity::SecondaryMap;
use plimsoll_runtime::Scalar;
use plimsoll_runtime::ops::BinaryOp;
use rustc_hash::FxHashMap;

use super::prepare::{Resumptions, distant_uses};
use super::{MAX_STREAM_SIZE, StreamTooLarge, hidden_field};
use crate::{
    Block, Builder, Cfg, Edge, FieldId, Function, FunctionKind, Interface, Op, Overflow,
    Terminator, Value,
};

/// A block, and how many of the loops around it are finishing an interrupted pass.
type Original = (Block, u32);

/// Returns the plain function, and the field that holds the resume point if one is needed. The
/// function then takes that point after `arguments`.
pub(super) fn build(
    stream: &Function,
    resumptions: &Resumptions,
    arguments: &[Scalar],
    interface: &mut Interface,
) -> Result<(Function, Option<FieldId>), StreamTooLarge> {
    let mut builder =
        Builder::new(&stream.name, FunctionKind::Plain, arguments, Some(Scalar::Bool));
    builder.function_mut().scopes.clone_from(&stream.scopes);
    let mut variables = SecondaryMap::new();
    for (value, ..) in distant_uses(stream) {
        let bytes = stream.ty(value).bytes();
        variables[value] = Some(builder.alloc(bytes, bytes));
    }
    let mut machine = Machine {
        stream,
        cfg: Cfg::new(stream),
        resumptions,
        interface,
        builder,
        variables,
        local: FxHashMap::default(),
        copies: FxHashMap::default(),
        headers: FxHashMap::default(),
        pending: Vec::new(),
        points: FxHashMap::default(),
        resume: None,
        slots: FxHashMap::default(),
    };
    machine.dispatch();
    while let Some((original, copy)) = machine.pending.pop() {
        machine.copy_block(original, copy);
        if machine.builder.function().values.len() > MAX_STREAM_SIZE {
            return Err(StreamTooLarge::Code);
        }
    }
    let mut function = machine.builder.finish();
    crate::promote(&mut function);
    Ok((function, machine.resume))
}

struct Machine<'a> {
    stream: &'a Function,
    cfg: Cfg,
    resumptions: &'a Resumptions,
    interface: &'a mut Interface,
    builder: Builder,
    variables: SecondaryMap<Value, Option<Value>>,
    /// The copies of the values that the block being copied has defined.
    local: FxHashMap<Value, Value>,
    /// For a loop header, this is the block that leads into the header.
    copies: FxHashMap<Original, Block>,
    headers: FxHashMap<Original, Block>,
    pending: Vec<(Original, Block)>,
    /// The number of each resume point. The top of the stream is 0.
    points: FxHashMap<Block, u32>,
    resume: Option<FieldId>,
    /// Every `Yield` saves its n-th live value of a type in the same field.
    slots: FxHashMap<(Scalar, usize), FieldId>,
}

impl Machine<'_> {
    fn dispatch(&mut self) {
        let top = self.copy_of((Function::ENTRY, 0));
        let restart = self.first_work(Function::ENTRY);
        let mut cases = Vec::new();
        for (block, saved) in self.resumptions.iter() {
            let Some(saved) = saved else { continue };
            if saved.is_empty() && self.first_work(block) == restart {
                continue;
            }
            let (point, restore) = (cases.len() as u32 + 1, self.builder.block());
            self.points.insert(block, point);
            cases.push((point.into(), restore.into()));
            self.builder.switch_to(restore);
            for (value, slot) in self.slots_of(saved) {
                let restored = self.builder.load(self.stream.ty(value), slot);
                self.define(value, restored);
            }
            let resumed = self.copy_of((block, self.cfg.loop_depth(block)));
            self.builder.jump(resumed, &[]);
        }

        self.builder.switch_to(Function::ENTRY);
        if cases.is_empty() {
            return self.builder.jump(top, &[]);
        }
        self.resume = Some(hidden_field(self.interface, "resume".into(), 4, 4));
        let value = self.builder.block_parameter(Function::ENTRY, Scalar::U32);
        self.builder.terminate(Terminator::Switch { value, cases, default: top.into() });
    }

    /// The first block from here that does more than pass control on. Where that is the same as
    /// from the top, resuming is starting afresh, and needs no state.
    fn first_work(&self, mut block: Block) -> Block {
        loop {
            let data = &self.stream.blocks[block];
            let edge = match &data.terminator {
                Terminator::Jump(edge) | Terminator::Continue(edge) => edge,
                _ => return block,
            };
            if !data.body.is_empty() || !self.stream.blocks[edge.block].parameters.is_empty() {
                return block;
            }
            block = edge.block;
        }
    }

    /// The address of the field that saves each value.
    fn slots_of(&mut self, saved: &[Value]) -> Vec<(Value, Value)> {
        let mut counts = [0; Scalar::ALL.len()];
        let slot_of = |&value: &Value| {
            let ty = self.stream.ty(value);
            assert!(ty != Scalar::Ptr, "{value} is a pointer that is live across a yield");
            let count = counts[ty as usize];
            counts[ty as usize] += 1;
            let field = *self.slots.entry((ty, count)).or_insert_with(|| {
                hidden_field(self.interface, format!("{ty}_{count}"), ty.bytes(), ty.bytes())
            });
            (value, self.builder.emit(Scalar::Ptr, Op::FieldAddress(field)))
        };
        saved.iter().map(slot_of).collect()
    }

    fn block_like(&mut self, block: Block) -> Block {
        let copy = self.builder.block();
        for &parameter in &self.stream.blocks[block].parameters {
            self.builder.block_parameter(copy, self.stream.ty(parameter));
        }
        copy
    }

    fn copy_of(&mut self, (block, interrupted): Original) -> Block {
        let is_header = self.stream.blocks[block].terminator.is_loop_header();
        let original = (block, interrupted.min(self.cfg.loop_depth(block) - u32::from(is_header)));
        self.copies.get(&original).copied().unwrap_or_else(|| {
            let copy = self.block_like(block);
            self.copies.insert(original, copy);
            self.pending.push((original, copy));
            copy
        })
    }

    fn define(&mut self, value: Value, copy: Value) {
        self.local.insert(value, copy);
        if let Some(variable) = self.variables[value] {
            self.builder.store(variable, copy);
        }
    }

    fn define_parameters(&mut self, block: Block, copy: Block) {
        let copies = self.builder.function().blocks[copy].parameters.clone();
        for (&parameter, copy) in self.stream.blocks[block].parameters.iter().zip(copies) {
            self.define(parameter, copy);
        }
    }

    fn operand(&mut self, value: Value) -> Value {
        match (self.local.get(&value), self.variables[value]) {
            (Some(&copy), _) => copy,
            (None, Some(variable)) => self.builder.load(self.stream.ty(value), variable),
            (None, None) => self.builder.emit(self.stream.ty(value), self.stream.op(value).clone()),
        }
    }

    fn copy_block(&mut self, (block, interrupted): Original, copy: Block) {
        let data = &self.stream.blocks[block];
        self.local = FxHashMap::default();
        self.builder.switch_to(copy);
        self.builder.origin = data.origin;
        if let Terminator::Loop { .. } = data.terminator {
            return self.copy_header((block, interrupted), copy);
        }
        self.define_parameters(block, copy);
        for &value in &data.body {
            self.builder.origin = self.stream.values[value].origin;
            let copy = match self.stream.op(value).clone() {
                Op::Yield => return self.suspend(block),
                Op::StepArgument(position) => self.builder.parameter(position as usize),
                mut op => {
                    op.map_operands(|operand| self.operand(operand));
                    self.builder.emit(self.stream.values[value].ty, op)
                }
            };
            self.define(value, copy);
        }

        self.builder.origin = data.origin;
        let mut terminator = data.terminator.clone();
        terminator.map_operands(|operand| self.operand(operand));
        let terminator = match terminator {
            Terminator::Return(_) => Terminator::Return(Some(self.builder.bool(true))),
            Terminator::Continue(edge) => self.next_pass(edge, interrupted),
            Terminator::Forever { body } => {
                Terminator::Jump(self.copy_of((body.block, interrupted)).into())
            }
            mut forward => {
                forward
                    .edges_mut()
                    .for_each(|edge| edge.block = self.copy_of((edge.block, interrupted)));
                forward
            }
        };
        self.builder.terminate(terminator);
    }

    /// Every way into the loop passes `lead_in`, so the end that it reads holds for all passes.
    fn copy_header(&mut self, (block, interrupted): Original, lead_in: Block) {
        let mut terminator = self.stream.blocks[block].terminator.clone();
        terminator.map_operands(|end| self.operand(end));
        let header = self.block_like(block);
        self.headers.insert((block, interrupted), header);
        self.builder.jump(header, &self.builder.function().blocks[lead_in].parameters.clone());
        for edge in terminator.edges_mut() {
            let (own, onward) = (self.builder.block(), self.copy_of((edge.block, interrupted)));
            self.builder.switch_to(own);
            self.define_parameters(block, header);
            self.builder.jump(onward, &[]);
            edge.block = own;
        }
        self.builder.switch_to(header);
        self.builder.terminate(terminator);
    }

    fn next_pass(&mut self, mut edge: Edge, interrupted: u32) -> Terminator {
        let header = &self.stream.blocks[edge.block];
        let counted = matches!(header.terminator, Terminator::Loop { .. });
        if self.cfg.loop_depth(edge.block) > interrupted {
            if !counted {
                // A pass of an endless loop that began in this step ends at a `Yield`.
                return Terminator::Unreachable;
            }
            edge.block = self.headers[&(edge.block, interrupted)];
            return Terminator::Continue(edge);
        }
        if counted {
            let index = self.operand(header.parameters[0]);
            let one = self.builder.int(self.builder.ty(index), 1);
            edge.arguments
                .insert(0, self.builder.arithmetic(BinaryOp::Add, index, one, Overflow::Never));
        }
        edge.block = self.copy_of((edge.block, interrupted));
        Terminator::Jump(edge)
    }

    fn suspend(&mut self, block: Block) {
        let mut edges = self.stream.blocks[block].terminator.edges();
        let resumed = edges.next().expect("a yield is followed by a jump").block;
        if let (Some(&point), Some(resume)) = (self.points.get(&resumed), self.resume) {
            for (value, slot) in self.slots_of(self.resumptions[resumed].as_deref().unwrap_or(&[]))
            {
                let copy = self.operand(value);
                self.builder.store(slot, copy);
            }
            let address = self.builder.emit(Scalar::Ptr, Op::FieldAddress(resume));
            let point = self.builder.int(Scalar::U32, point);
            self.builder.store(address, point);
        }
        let not_done = self.builder.bool(false);
        self.builder.terminate(Terminator::Return(Some(not_done)));
    }
}
