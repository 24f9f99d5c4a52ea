//! Appends instructions to a function, inferring their types and folding those on constants.
//!
//! A mutable variable is an `Alloc` with loads and stores; [`crate::promote`] turns it into SSA.
//! After a terminator the builder is in a fresh, unreachable block, so callers need not track
//! whether control can go on.

use std::mem::take;

use cranelift_entity::PrimaryMap;
use plimsoll_runtime::Scalar;
use plimsoll_runtime::ops::{BinaryOp, Comparison, UnaryOp};

use crate::{
    Block, BlockData, Edge, Function, FunctionKind, Location, Op, Origin, Overflow, SiteId,
    Terminator, Value, fold,
};

pub struct Builder {
    function: Function,
    current: Option<Block>,
    /// Of the instructions that are made next.
    pub origin: Origin,
}

/// A counted loop under construction.
#[derive(Clone, Copy, Debug)]
pub struct CountedLoop {
    pub header: Block,
    pub index: Value,
    /// Where control goes once the index reaches the end.
    pub exit: Block,
}

impl Builder {
    pub fn new(
        name: impl Into<String>,
        kind: FunctionKind,
        parameters: &[Scalar],
        result: Option<Scalar>,
    ) -> Self {
        let (values, blocks) = (PrimaryMap::new(), PrimaryMap::new());
        let function =
            Function { name: name.into(), kind, result, values, blocks, scopes: Vec::new() };
        let mut builder = Self { function, current: None, origin: Origin::default() };
        let entry = builder.current_block();
        for &ty in parameters {
            builder.block_parameter(entry, ty);
        }
        builder
    }

    /// Reopens a function, for a pass that rewrites it block by block.
    pub fn reopen(function: &mut Function) -> Self {
        Self { function: function.take(), current: None, origin: Origin::default() }
    }

    /// Moves into a block and empties it, handing back what it held.
    pub fn rewrite(&mut self, block: Block) -> (Vec<Value>, Terminator) {
        self.switch_to(block);
        let data = &mut self.function.blocks[block];
        (take(&mut data.body), take(&mut data.terminator))
    }

    /// Lists an existing instruction at the end of the current block.
    pub fn append(&mut self, value: Value) {
        let block = self.current_block();
        self.function.blocks[block].body.push(value);
    }

    pub fn function_mut(&mut self) -> &mut Function {
        &mut self.function
    }

    /// Drops unreachable blocks. A block that was never ended becomes `Unreachable`.
    pub fn finish(mut self) -> Function {
        self.function.compact();
        self.function
    }

    pub fn function(&self) -> &Function {
        &self.function
    }

    pub fn parameter(&self, position: usize) -> Value {
        self.function.parameters()[position]
    }

    pub fn ty(&self, value: Value) -> Scalar {
        self.function.ty(value)
    }

    pub fn block(&mut self) -> Block {
        self.function.blocks.push(BlockData::default())
    }

    pub fn block_parameter(&mut self, block: Block, ty: Scalar) -> Value {
        let value = self.function.add(ty, Op::Parameter);
        self.function.blocks[block].parameters.push(value);
        value
    }

    pub fn switch_to(&mut self, block: Block) {
        self.current = Some(block);
    }

    pub fn current_block(&mut self) -> Block {
        *self.current.get_or_insert_with(|| self.function.blocks.push(BlockData::default()))
    }

    /// Adds any instruction or floating value.
    pub fn emit(&mut self, ty: impl Into<Option<Scalar>>, op: Op) -> Value {
        let ty = ty.into();
        let op = fold::constant(&self.function, ty, &op).map_or(op, Op::Const);
        let floating = op.is_floating();
        let value = self.function.add(ty, op);
        if !floating {
            self.function.values[value].origin = self.origin;
            self.append(value);
        }
        value
    }

    /// An integer or `bool` constant, wrapped to its type.
    pub fn int(&mut self, ty: Scalar, number: impl Into<i128>) -> Value {
        self.emit(ty, Op::Const(ty.wrap(number.into() as u64)))
    }

    pub fn bool(&mut self, value: bool) -> Value {
        self.int(Scalar::Bool, value)
    }

    pub fn float(&mut self, ty: Scalar, value: f64) -> Value {
        self.emit(ty, Op::Const(ty.float_bits(value)))
    }

    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        self.emit(self.ty(a), Op::Unary { op, a })
    }

    /// A wrapping or floating-point operation.
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.arithmetic(op, a, b, Overflow::Wrap)
    }

    pub fn arithmetic(&mut self, op: BinaryOp, a: Value, b: Value, overflow: Overflow) -> Value {
        self.emit(self.ty(a), Op::Binary { op, a, b, overflow })
    }

    pub fn overflows(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.emit(Scalar::Bool, Op::Overflows { op, a, b })
    }

    pub fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Value {
        self.emit(Scalar::Bool, Op::Compare { comparison, a, b })
    }

    /// Wraps an integer, or saturates a float, to the type `to`.
    pub fn cast(&mut self, a: Value, to: Scalar) -> Value {
        if self.ty(a) == to { a } else { self.emit(to, Op::Cast { a, fits: false }) }
    }

    /// Converts a value that is known to be in the range of the integer type `to`.
    pub fn cast_fitting(&mut self, a: Value, to: Scalar) -> Value {
        if self.ty(a) == to { a } else { self.emit(to, Op::Cast { a, fits: true }) }
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.emit(self.ty(then), Op::Select { condition, then, otherwise })
    }

    pub fn alloc(&mut self, bytes: u32, align: u32) -> Value {
        self.emit(Scalar::Ptr, Op::Alloc { bytes, align })
    }

    pub fn offset(&mut self, base: Value, bytes: u32) -> Value {
        if bytes == 0 { base } else { self.emit(Scalar::Ptr, Op::Offset { base, bytes }) }
    }

    pub fn index(&mut self, base: Value, index: Value, stride: u32) -> Value {
        self.emit(Scalar::Ptr, Op::Index { base, index, stride })
    }

    pub fn load(&mut self, ty: Scalar, address: Value) -> Value {
        self.emit(ty, Op::Load { address })
    }

    pub fn store(&mut self, address: Value, value: Value) {
        self.emit(None, Op::Store { address, value });
    }

    pub fn copy(&mut self, to: Value, from: Value, bytes: u32, align: u32) {
        self.emit(None, Op::Copy { to, from, bytes, align });
    }

    pub fn fill(&mut self, to: Value, byte: u8, bytes: u32, align: u32) {
        self.emit(None, Op::Fill { to, byte, bytes, align });
    }

    pub fn check(&mut self, condition: Value, site: SiteId) {
        self.emit(None, Op::Check { condition, site });
    }

    /// Faults at `site` whenever control gets here.
    pub fn fault(&mut self, site: SiteId) {
        let never = self.bool(false);
        self.check(never, site);
        self.terminate(Terminator::Unreachable);
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        let block = self.current_block();
        let data = &mut self.function.blocks[block];
        (data.terminator, data.origin) = (terminator, data.origin.or(self.origin));
        self.current = None;
    }

    pub fn jump(&mut self, block: Block, arguments: &[Value]) {
        self.terminate(Terminator::Jump(Edge { block, arguments: arguments.to_vec() }));
    }

    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        let (then, otherwise) = (then.into(), otherwise.into());
        self.terminate(Terminator::Branch { condition, then, otherwise });
    }

    /// Opens a loop over `start..end` and moves into its body.
    pub fn begin_loop(
        &mut self,
        start: Value,
        end: Value,
        max_passes: Option<u64>,
        location: Location,
    ) -> CountedLoop {
        let (header, body, exit) = (self.block(), self.block(), self.block());
        let index = self.block_parameter(header, self.ty(start));
        self.jump(header, &[start]);
        self.function.blocks[header].origin = self.origin;
        self.function.blocks[header].terminator =
            Terminator::Loop { end, body: body.into(), exit: exit.into(), max_passes, location };
        self.switch_to(body);
        CountedLoop { header, index, exit }
    }

    /// Opens an endless loop, moves into its body and returns its header.
    pub fn begin_forever(&mut self) -> Block {
        let (header, body) = (self.block(), self.block());
        self.jump(header, &[]);
        self.function.blocks[header].terminator = Terminator::Forever { body: body.into() };
        self.switch_to(body);
        header
    }

    /// Goes on to the next pass of the loop with this header.
    pub fn next_pass(&mut self, header: Block) {
        self.terminate(Terminator::Continue(header.into()));
    }

    /// Ends the last block of a counted loop's body and moves to its exit.
    pub fn end_loop(&mut self, counted: CountedLoop) {
        self.next_pass(counted.header);
        self.switch_to(counted.exit);
    }
}
