//! Finds the allocations that can live in registers, and splits each into scalar cells.
//!
//! An allocation qualifies when it is only loaded, stored and filled at constant offsets.
//! Accesses are aligned to their size, so those that overlap nest, and the widest is the cell.

use std::cmp::Reverse;
use std::ops::Range;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use plimsoll_runtime::Scalar;

use crate::{Block, Cfg, Function, Op, Value};

/// An allocation with more cells than this stays in memory.
const MAX_CELLS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct CellId(u32);
entity_impl!(CellId);

#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub(super) offset: u32,
    /// An unsigned integer where accesses of several types share the cell.
    pub(super) ty: Scalar,
    /// The block of the `Alloc`.
    pub(super) home: Block,
}

impl Cell {
    fn end(&self) -> u32 {
        self.offset + self.ty.bytes()
    }
}

#[derive(Default)]
pub(super) struct Cells {
    pub(super) cells: PrimaryMap<CellId, Cell>,
    /// For a pointer at a constant offset into an allocation: the `Alloc` and the offset.
    addresses: SecondaryMap<Value, Option<(Value, u32)>>,
    /// For an `Alloc` that qualifies: the indices of its cells, in order of offset.
    promoted: SecondaryMap<Value, Option<Range<u32>>>,
}

#[derive(Clone, Default)]
struct Uses {
    escapes: bool,
    accesses: Vec<(u32, Scalar)>,
    fills: Vec<Range<u64>>,
}

impl Cells {
    pub(super) fn find(function: &Function, cfg: &Cfg) -> Self {
        let mut found = Self::default();
        let mut uses: SecondaryMap<Value, Uses> = SecondaryMap::new();
        let mut allocs = Vec::new();
        for &block in &cfg.order {
            for &value in &function.blocks[block].body {
                if let Op::Alloc { bytes, .. } = *function.op(value) {
                    found.addresses[value] = Some((value, 0));
                    allocs.push((value, bytes, block));
                }
                found.record_uses(function, value, &mut uses);
            }
            function.blocks[block].terminator.for_each_operand(|it| found.escape(it, &mut uses));
        }
        for (alloc, bytes, home) in allocs {
            if let Some(cells) = split(std::mem::take(&mut uses[alloc]), bytes, home) {
                let first = found.cells.len() as u32;
                found.promoted[alloc] = Some(first..first + cells.len() as u32);
                cells.into_iter().for_each(|cell| _ = found.cells.push(cell));
            }
        }
        found
    }

    fn escape(&self, pointer: Value, uses: &mut SecondaryMap<Value, Uses>) {
        if let Some((alloc, _)) = self.addresses[pointer] {
            uses[alloc].escapes = true;
        }
    }

    fn record_uses(
        &mut self,
        function: &Function,
        value: Value,
        uses: &mut SecondaryMap<Value, Uses>,
    ) {
        let op = function.op(value);
        let moved = |base: Value, by: Option<u64>| {
            let (alloc, offset) = self.addresses[base]?;
            Some((alloc, offset.checked_add(by?.try_into().ok()?)?))
        };
        let derived = match *op {
            Op::Offset { base, bytes } => moved(base, Some(bytes.into())),
            Op::Index { base, index, stride } => moved(
                base,
                function.as_constant(index).and_then(|it| it.checked_mul(stride.into())),
            ),
            _ => None,
        };
        match *op {
            _ if derived.is_some() => self.addresses[value] = derived,
            Op::Load { address } if let Some((alloc, offset)) = self.addresses[address] => {
                uses[alloc].accesses.push((offset, function.ty(value)));
            }
            Op::Store { address, value } if let Some((alloc, offset)) = self.addresses[address] => {
                uses[alloc].accesses.push((offset, function.ty(value)));
                self.escape(value, uses);
            }
            Op::Fill { to, bytes, .. } if let Some((alloc, offset)) = self.addresses[to] => {
                uses[alloc].fills.push(offset.into()..u64::from(offset) + u64::from(bytes));
            }
            _ => op.for_each_operand(|operand| self.escape(operand, uses)),
        }
    }

    pub(super) fn any_promoted(&self) -> bool {
        self.promoted.values().any(Option::is_some)
    }

    /// Where `pointer` is in promoted memory: its offset, and the cells that `bytes` bytes touch.
    pub(super) fn touched(
        &self,
        pointer: Value,
        bytes: u32,
    ) -> Option<(u32, impl Iterator<Item = CellId>)> {
        let (alloc, offset) = self.addresses[pointer]?;
        let ids = self.promoted[alloc].clone()?.map(CellId);
        let end = offset.saturating_add(bytes);
        Some((
            offset,
            ids.filter(move |&id| self.cells[id].offset < end && offset < self.cells[id].end()),
        ))
    }
}

fn split(mut uses: Uses, bytes: u32, home: Block) -> Option<Vec<Cell>> {
    if uses.escapes {
        return None;
    }
    uses.accesses.sort_unstable_by_key(|&(offset, ty)| (offset, Reverse(ty.bytes()), ty));
    uses.accesses.dedup();
    let mut cells: Vec<Cell> = Vec::new();
    for (offset, ty) in uses.accesses {
        // A constant index past the end sits behind a check that always fails.
        if offset % ty.bytes() != 0 || offset.checked_add(ty.bytes())? > bytes {
            return None;
        }
        match cells.last_mut() {
            Some(cell) if offset < cell.end() => {
                if cell.ty == Scalar::Ptr || ty == Scalar::Ptr {
                    return None;
                }
                cell.ty = Scalar::integer(cell.ty.bytes(), false);
            }
            _ => cells.push(Cell { offset, ty, home }),
        }
    }
    let cuts = |at: u64| cells.iter().any(|it| u64::from(it.offset) < at && at < it.end().into());
    let whole = || uses.fills.iter().all(|fill| !cuts(fill.start) && !cuts(fill.end));
    (cells.len() <= MAX_CELLS && whole()).then_some(cells)
}
