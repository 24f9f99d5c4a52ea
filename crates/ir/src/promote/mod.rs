//! Turns variables and small aggregates from `Alloc`, `Load` and `Store` into SSA values.
//!
//! Block parameters go on the iterated dominance frontier of each cell's writes, within the part
//! of the function that its `Alloc` dominates. Unwritten memory reads as zero.

mod cells;

use cranelift_entity::SecondaryMap;
use plimsoll_runtime::Scalar;
use plimsoll_runtime::ops::{BinaryOp, Comparison};

use self::cells::{CellId, Cells};
use crate::{Block, Builder, Cfg, Function, Op, Value};

/// Promotes all that can be, and removes dead code.
pub fn promote(function: &mut Function) {
    // Promoting a variable that holds a pointer can free the allocation that it points to.
    while function.allocates() && promote_once(function) {}
    function.remove_dead_code();
}

/// Returns whether a pointer variable was among those promoted.
fn promote_once(function: &mut Function) -> bool {
    let cfg = Cfg::new(function);
    let cells = Cells::find(function, &cfg);
    if !cells.any_promoted() {
        return false;
    }
    let merges = place_merges(function, &cfg, &cells);
    let count = function.values.len();
    let mut renamer = Renamer {
        builder: Builder::reopen(function),
        cells: &cells,
        current: SecondaryMap::new(),
        undo: Vec::new(),
        replaced: SecondaryMap::with_capacity(count),
    };
    let mut marks = Vec::new();
    for (block, depth) in cfg.dominator_preorder() {
        if let Some(&mark) = marks.get(depth) {
            for (cell, earlier) in renamer.undo.drain(mark..).rev() {
                renamer.current[cell] = earlier;
            }
        }
        marks.truncate(depth);
        marks.push(renamer.undo.len());
        renamer.rewrite(block, &merges);
    }
    *function = renamer.builder.function_mut().take();
    let had_pointer = cells.cells.values().any(|cell| cell.ty == Scalar::Ptr);
    if had_pointer {
        function.compact();
    }
    had_pointer
}

/// The pointer and the size of the memory that an instruction writes.
fn written(function: &Function, value: Value) -> Option<(Value, u32)> {
    match *function.op(value) {
        Op::Store { address, value } => Some((address, function.ty(value).bytes())),
        Op::Fill { to, bytes, .. } => Some((to, bytes)),
        _ => None,
    }
}

/// For each block, the cells that need a parameter there.
fn place_merges(function: &Function, cfg: &Cfg, cells: &Cells) -> SecondaryMap<Block, Vec<CellId>> {
    let mut frontier: SecondaryMap<Block, Vec<Block>> = SecondaryMap::new();
    let mut writers: SecondaryMap<CellId, Vec<Block>> = SecondaryMap::new();
    for &block in &cfg.order {
        for &predecessor in cfg.predecessors(block) {
            let mut runner = Some(predecessor);
            while let Some(on_the_way) = runner.filter(|_| runner != cfg.dominator(block))
                && frontier[on_the_way].last() != Some(&block)
            {
                frontier[on_the_way].push(block);
                runner = cfg.dominator(on_the_way);
            }
        }
        let writes = function.blocks[block].body.iter().filter_map(|&it| written(function, it));
        for (_, touched) in writes.filter_map(|(pointer, bytes)| cells.touched(pointer, bytes)) {
            touched.for_each(|cell| writers[cell].push(block));
        }
    }

    let mut merges: SecondaryMap<Block, Vec<CellId>> = SecondaryMap::new();
    for (id, cell) in &cells.cells {
        let mut work = std::mem::take(&mut writers[id]);
        work.dedup();
        while let Some(block) = work.pop() {
            for &join in &frontier[block] {
                let in_scope = || join != cell.home && cfg.dominates(cell.home, join);
                if merges[join].last() != Some(&id) && in_scope() {
                    merges[join].push(id);
                    work.push(join);
                }
            }
        }
    }
    merges
}

struct Renamer<'a> {
    builder: Builder,
    cells: &'a Cells,
    current: SecondaryMap<CellId, Option<Value>>,
    /// What `current` held before each write, to restore on leaving a dominator subtree.
    undo: Vec<(CellId, Option<Value>)>,
    replaced: SecondaryMap<Value, Option<Value>>,
}

impl Renamer<'_> {
    fn rewrite(&mut self, block: Block, merges: &SecondaryMap<Block, Vec<CellId>>) {
        let (body, mut terminator) = self.builder.rewrite(block);
        for &cell in &merges[block] {
            let parameter = self.builder.block_parameter(block, self.cells.cells[cell].ty);
            self.set(cell, parameter);
        }
        for value in body {
            let op = &mut self.builder.function_mut().values[value].op;
            let original = op.clone();
            op.map_operands(|operand| self.replaced[operand].unwrap_or(operand));
            if self.replace(value, &original).is_none() {
                self.builder.append(value);
            }
        }
        terminator.map_operands(|operand| self.replaced[operand].unwrap_or(operand));
        for edge in terminator.edges_mut() {
            edge.arguments.extend(merges[edge.block].iter().map(|&cell| self.get(cell)));
        }
        self.builder.terminate(terminator);
    }

    /// Does the work of an instruction on promoted memory, or gives `None` for any other.
    fn replace(&mut self, value: Value, op: &Op) -> Option<()> {
        let cells = self.cells;
        match *op {
            Op::Load { address } => {
                let (offset, mut touched) = cells.touched(address, 1)?;
                self.replaced[value] =
                    Some(self.load(touched.next()?, offset, self.builder.ty(value)));
            }
            Op::Store { address, value } => {
                let (offset, mut touched) = cells.touched(address, 1)?;
                self.store(touched.next()?, offset, self.replaced[value].unwrap_or(value));
            }
            Op::Fill { to, byte, bytes, .. } => {
                for cell in cells.touched(to, bytes)?.1 {
                    let ty = cells.cells[cell].ty;
                    let bits = ty.wrap(u64::from_le_bytes([byte; 8]));
                    let filled = self.builder.emit(ty, Op::Const(bits));
                    self.set(cell, filled);
                }
            }
            // The allocation itself, and pointers into it.
            _ => _ = cells.touched(value, 0)?,
        }
        Some(())
    }

    fn get(&mut self, cell: CellId) -> Value {
        self.current[cell]
            .unwrap_or_else(|| self.builder.emit(self.cells.cells[cell].ty, Op::Const(0)))
    }

    fn set(&mut self, cell: CellId, value: Value) {
        self.undo.push((cell, self.current[cell].replace(value)));
    }

    fn load(&mut self, id: CellId, offset: u32, ty: Scalar) -> Value {
        let (cell, mut bits) = (self.cells.cells[id], self.get(id));
        if cell.ty == ty {
            return bits;
        }
        let b = &mut self.builder;
        if offset != cell.offset {
            let shift = b.int(cell.ty, (offset - cell.offset) * 8);
            bits = b.binary(BinaryOp::Shr, bits, shift);
        }
        if ty.is_integer() {
            return b.cast(bits, ty);
        }
        let bits = b.cast(bits, Scalar::integer(ty.bytes(), false));
        if ty.is_float() {
            return b.emit(ty, Op::Bitcast { a: bits });
        }
        let zero = b.int(Scalar::U8, 0);
        b.compare(Comparison::Ne, bits, zero)
    }

    fn store(&mut self, id: CellId, offset: u32, value: Value) {
        let (cell, ty) = (self.cells.cells[id], self.builder.ty(value));
        if cell.ty == ty {
            return self.set(id, value);
        }
        let (earlier, unsigned) = (self.get(id), Scalar::integer(ty.bytes(), false));
        let b = &mut self.builder;
        let mut bits = match ty.is_float() {
            true => b.emit(unsigned, Op::Bitcast { a: value }),
            false => b.cast(value, unsigned),
        };
        if unsigned != cell.ty {
            let shift = (offset - cell.offset) * 8;
            let (count, mask) =
                (b.int(cell.ty, shift), b.int(cell.ty, !(unsigned.greatest() << shift)));
            let widened = b.cast(bits, cell.ty);
            let (placed, kept) =
                (b.binary(BinaryOp::Shl, widened, count), b.binary(BinaryOp::And, earlier, mask));
            bits = b.binary(BinaryOp::Or, kept, placed);
        }
        self.set(id, bits);
    }
}
