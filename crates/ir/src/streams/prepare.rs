//! Shapes the stream for cutting, and finds what is live across each `Yield`.
//!
//! Afterwards each `Yield` ends its block, which jumps to a block of its own; each edge of a loop
//! header leads to a block of its own; and no pointer is live across a `Yield`, because memory
//! that lasts is in the state and addresses are computed where they are used.

use cranelift_entity::{EntitySet, SecondaryMap};
use plimsoll_runtime::Scalar;

use super::{MAX_STREAM_SIZE, StreamTooLarge, hidden_field};
use crate::packing::pack;
use crate::{
    Block, Builder, Cfg, Function, INSTANCE_ALIGN, Interface, MAX_INSTANCE_BYTES, Op, Terminator,
    Value,
};

/// For each block that follows a `Yield`, the values that are live on entry to it.
pub(super) type Resumptions = SecondaryMap<Block, Option<Vec<Value>>>;

pub(super) fn prepare(
    stream: &mut Function,
    interface: &mut Interface,
) -> Result<Resumptions, StreamTooLarge> {
    crate::promote(stream);
    split_blocks(stream);
    sink_addresses(stream);

    let mut lasting = EntitySet::new();
    lasting.extend(live_across_yields(stream)?.values().flatten().flatten().copied());
    let packing = pack(stream, |alloc| lasting.contains(alloc));
    if packing.bytes > MAX_INSTANCE_BYTES {
        return Err(StreamTooLarge::State);
    }
    if !packing.offsets.is_empty() {
        let field = hidden_field(interface, "locals".into(), packing.bytes as u32, INSTANCE_ALIGN);
        let base = stream.add(Scalar::Ptr, Op::FieldAddress(field));
        for (alloc, offset) in packing.offsets {
            stream.values[alloc].op = Op::Offset { base, bytes: offset as u32 };
        }
        sink_addresses(stream);
    }
    live_across_yields(stream)
}

fn split_blocks(stream: &mut Function) {
    let blocks = stream.blocks.keys();
    let mut builder = Builder::reopen(stream);
    for block in blocks {
        let (body, mut terminator) = builder.rewrite(block);
        for value in body {
            builder.append(value);
            if *builder.function().op(value) == Op::Yield {
                let resumed = builder.block();
                builder.jump(resumed, &[]);
                builder.switch_to(resumed);
            }
        }
        if terminator.is_loop_header() {
            for edge in terminator.edges_mut() {
                let own = builder.block();
                let onward = Terminator::Jump(std::mem::replace(edge, own.into()));
                builder.function_mut().blocks[own].terminator = onward;
            }
        }
        builder.terminate(terminator);
    }
    *stream = builder.finish();
}

/// Gives each use of a derived address its own copy of the derivation.
fn sink_addresses(stream: &mut Function) {
    fn is_derived(op: &Op) -> bool {
        matches!(op, Op::Offset { .. } | Op::Index { .. })
    }
    fn derive_here(builder: &mut Builder, operand: Value) -> Value {
        let mut op = builder.function().op(operand).clone();
        if !is_derived(&op) {
            return operand;
        }
        op.map_operands(|source| derive_here(builder, source));
        builder.emit(Scalar::Ptr, op)
    }

    let blocks = stream.blocks.keys();
    let mut builder = Builder::reopen(stream);
    for block in blocks {
        let (body, mut terminator) = builder.rewrite(block);
        for value in body {
            let mut op = builder.function().op(value).clone();
            if !is_derived(&op) {
                builder.origin = builder.function().values[value].origin;
                op.map_operands(|operand| derive_here(&mut builder, operand));
                builder.function_mut().values[value].op = op;
                builder.append(value);
            }
        }
        terminator.map_operands(|operand| derive_here(&mut builder, operand));
        builder.terminate(terminator);
    }
    *stream = builder.finish();
}

/// Each value that is used outside its own block, with that block and the blocks that use it. A
/// `Continue` uses its loop's index.
pub(super) fn distant_uses(stream: &Function) -> Vec<(Value, Block, Vec<Block>)> {
    let mut users: SecondaryMap<Value, Vec<Block>> = SecondaryMap::new();
    for (block, data) in &stream.blocks {
        let mut used = |value: Value| users[value].push(block);
        data.body.iter().for_each(|&value| stream.op(value).for_each_operand(&mut used));
        data.terminator.for_each_operand(&mut used);
        if let Terminator::Continue(edge) = &data.terminator
            && let Terminator::Loop { .. } = stream.blocks[edge.block].terminator
        {
            used(stream.blocks[edge.block].parameters[0]);
        }
    }
    let mut found = Vec::new();
    for (home, data) in &stream.blocks {
        for &value in data.parameters.iter().chain(&data.body) {
            let mut users = std::mem::take(&mut users[value]);
            users.retain(|&user| user != home);
            if !users.is_empty() {
                found.push((value, home, users));
            }
        }
    }
    found
}

fn live_across_yields(stream: &Function) -> Result<Resumptions, StreamTooLarge> {
    let cfg = Cfg::new(stream);
    let mut live = Resumptions::new();
    for data in stream.blocks.values() {
        if let (Some(&last), Terminator::Jump(resumed)) = (data.body.last(), &data.terminator)
            && *stream.op(last) == Op::Yield
        {
            live[resumed.block] = Some(Vec::new());
        }
    }

    let mut visited_for: SecondaryMap<Block, Option<Value>> = SecondaryMap::new();
    let mut saves = 0;
    for (value, home, mut work) in distant_uses(stream) {
        while let Some(block) = work.pop() {
            if block != home && visited_for[block].replace(value) != Some(value) {
                work.extend_from_slice(cfg.predecessors(block));
                if let Some(values) = &mut live[block] {
                    values.push(value);
                    saves += 1;
                }
            }
        }
        if saves > MAX_STREAM_SIZE {
            return Err(StreamTooLarge::Code);
        }
    }
    Ok(live)
}
