//! Packs one function's allocations into a range of bytes, sharing it between disjoint lifetimes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use crate::lifetimes::Lifetimes;
use crate::{Cfg, FuncId, Function, INSTANCE_ALIGN, Op, Value};

#[derive(Default)]
pub(crate) struct Packing {
    pub(crate) offsets: Vec<(Value, u64)>,
    /// For each call, the end of the bytes that are in use during it.
    pub(crate) calls: Vec<(FuncId, u64)>,
    pub(crate) bytes: u64,
}

/// Packs the allocations that `wanted` selects, from offset 0.
pub(crate) fn pack(function: &Function, wanted: impl Fn(Value) -> bool) -> Packing {
    if !function.allocates() {
        let calls = function.callees().map(|callee| (callee, 0)).collect();
        return Packing { calls, ..Packing::default() };
    }
    let cfg = Cfg::new(function);
    let lifetimes = Lifetimes::new(function, &cfg);
    let mut space = FreeSpace { top: 0, holes: BTreeMap::new() };
    let mut live: BinaryHeap<Reverse<(u32, u64, u64)>> = BinaryHeap::new();
    let mut packing = Packing::default();

    for value in cfg.order.iter().flat_map(|&block| function.blocks[block].body.iter().copied()) {
        while let Some(&Reverse((end, offset, bytes))) = live.peek()
            && end < lifetimes.time(value)
        {
            live.pop();
            space.release(offset, bytes);
        }
        match *function.op(value) {
            Op::Alloc { bytes, .. } if wanted(value) => {
                let bytes = u64::from(bytes).next_multiple_of(INSTANCE_ALIGN.into());
                let offset = space.take(bytes);
                packing.offsets.push((value, offset));
                live.push(Reverse((lifetimes.end(value), offset, bytes)));
                packing.bytes = packing.bytes.max(space.top);
            }
            Op::Call { callee, .. } => packing.calls.push((callee, space.top)),
            _ => {}
        }
    }
    packing
}

/// Everything from `top` up is free, and so are the holes below it, which never touch.
struct FreeSpace {
    top: u64,
    holes: BTreeMap<u64, u64>,
}

impl FreeSpace {
    /// Keeps placement linear in the number of allocations, however many holes there are.
    const HOLES_TRIED: usize = 64;

    fn take(&mut self, bytes: u64) -> u64 {
        let mut holes = self.holes.iter().take(Self::HOLES_TRIED);
        let Some((&offset, &room)) = holes.find(|(_, room)| **room >= bytes) else {
            self.top += bytes;
            return self.top - bytes;
        };
        self.holes.remove(&offset);
        if room > bytes {
            self.holes.insert(offset + bytes, room - bytes);
        }
        offset
    }

    fn release(&mut self, mut start: u64, bytes: u64) {
        if bytes == 0 {
            return;
        }
        let end = start + bytes + self.holes.remove(&(start + bytes)).unwrap_or(0);
        if let Some((&below, &room)) = self.holes.range(..start).next_back()
            && below + room == start
        {
            self.holes.remove(&below);
            start = below;
        }
        if end == self.top {
            self.top = start;
        } else {
            self.holes.insert(start, end - start);
        }
    }
}
