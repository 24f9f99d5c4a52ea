//! Counted loops as the loop passes see them: finding them, and copying their bodies.
//!
//! Nothing here renumbers blocks or values.

mod count;
pub(crate) mod flat;
pub(crate) mod forms;
mod hoist;
pub(crate) mod pretest;
pub(crate) mod room;
mod unroll;
mod version;

use plimsoll_ir::{
    BinaryOp, Block, Builder, Cfg, Edge, Function, Location, Op, Overflow, Scalar, Terminator,
    Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::count::count_while_loops;
#[cfg(test)]
pub(crate) use self::count::passes_while;
pub(crate) use self::hoist::{hoist, hoist_loads};
pub(crate) use self::unroll::{GROUP, group, unroll, unroll_inner_loops};
pub(crate) use self::version::test_before_loops;

/// The most instructions and blocks of a loop that is copied.
pub(crate) const MOST_COPIED: usize = 800;

/// A counted loop that is entered by one jump.
#[derive(Clone)]
pub(crate) struct Loop {
    pub preheader: Block,
    pub header: Block,
    /// The blocks after the header, each after its predecessors.
    pub blocks: Vec<Block>,
    /// The index, then the values that one pass hands to the next.
    pub parameters: Vec<Value>,
    /// What the parameters are on entry.
    pub initial: Vec<Value>,
    pub end: Value,
    pub body: Edge,
    pub max_passes: u64,
    pub location: Location,
    pub is_innermost: bool,
}

/// Every counted loop that can repeat, inner loops before those around them.
pub(crate) fn find(function: &mut Function) -> (Cfg, Vec<Loop>) {
    let mut cfg = Cfg::new(function);
    let is_counted = |function: &Function, block: Block| {
        matches!(function.blocks[block].terminator, Terminator::Loop { .. })
    };
    let mut added = false;
    for &header in &cfg.order {
        if is_counted(function, header) && entry_jump(function, &cfg, header).is_none() {
            add_preheader(function, &cfg, header);
            added = true;
        }
    }
    if added {
        cfg = Cfg::new(function);
    }
    let outer: FxHashSet<Block> = cfg.order.iter().filter_map(|&it| cfg.parent_loop(it)).collect();
    let describe = |&header: &Block| {
        let data = &function.blocks[header];
        let Terminator::Loop { end, ref body, max_passes, location, .. } = data.terminator else {
            return None;
        };
        let (preheader, entry) = entry_jump(function, &cfg, header)?;
        cfg.is_in_loop(body.block, header).then(|| Loop {
            preheader,
            header,
            blocks: cfg.loop_blocks(header)[1..].to_vec(),
            parameters: data.parameters.clone(),
            initial: entry.arguments.clone(),
            end,
            body: body.clone(),
            max_passes: max_passes.unwrap_or(u64::MAX),
            location,
            is_innermost: !outer.contains(&header),
        })
    };
    let loops = cfg.order.iter().rev().filter_map(describe).collect();
    (cfg, loops)
}

pub(crate) fn has_loop(function: &Function) -> bool {
    function.blocks.values().any(|block| block.terminator.is_loop_header())
}

fn entry_jump<'a>(function: &'a Function, cfg: &Cfg, header: Block) -> Option<(Block, &'a Edge)> {
    let mut entries = cfg.predecessors(header).iter().filter(|&&it| !cfg.is_in_loop(it, header));
    let only = *entries.next().filter(|_| entries.next().is_none())?;
    match &function.blocks[only].terminator {
        Terminator::Jump(edge) => Some((only, edge)),
        _ => None,
    }
}

fn add_preheader(function: &mut Function, cfg: &Cfg, header: Block) {
    let preheader = function.blocks.push(Default::default());
    let entries = cfg.predecessors(header).iter().filter(|&&it| !cfg.is_in_loop(it, header));
    let edges = entries.clone().flat_map(|&from| function.blocks[from].terminator.edges());
    let edges: Vec<Edge> = edges.filter(|edge| edge.block == header).cloned().collect();
    // What a single way in passes stays visible, such as a constant start.
    let is_single = edges.len() == 1;
    let mut arguments = edges[0].arguments.clone();
    if !is_single {
        arguments.iter_mut().for_each(|it| *it = function.add(function.ty(*it), Op::Parameter));
        function.blocks[preheader].parameters.clone_from(&arguments);
    }
    function.blocks[preheader].terminator = Terminator::Jump(Edge { block: header, arguments });
    for &from in entries {
        for edge in function.blocks[from].terminator.edges_mut().filter(|it| it.block == header) {
            edge.block = preheader;
            edge.arguments.retain(|_| !is_single);
        }
    }
}

/// The instruction without its check, given that the check passes. A bare check leaves nothing.
pub(crate) fn unchecked(op: Op) -> Option<Op> {
    match op {
        Op::Check { .. } | Op::Assume { .. } => None,
        Op::Binary { op, a, b, overflow: Overflow::Check(_) } => {
            Some(Op::Binary { op, a, b, overflow: Overflow::Never })
        }
        op => Some(op),
    }
}

/// The instruction with no check and no claim that its result fits.
pub(crate) fn wrapping(op: Op) -> Op {
    match op {
        Op::Binary { op, a, b, .. } => Op::Binary { op, a, b, overflow: Overflow::Wrap },
        Op::Cast { a, .. } => Op::Cast { a, fits: false },
        op => op,
    }
}

/// Whether the instruction is arithmetic that has a [`wrapping`] result for any operands.
pub(crate) fn is_total(function: &Function, value: Value) -> bool {
    match *function.op(value) {
        Op::Binary { op, b, .. } if op.is_division() && function.ty(b).is_integer() => {
            function.as_constant(b).is_some_and(|divisor| divisor != 0)
        }
        Op::Select { .. } => function.ty(value) != Scalar::Ptr,
        Op::Unary { .. }
        | Op::Binary { .. }
        | Op::Overflows { .. }
        | Op::Compare { .. }
        | Op::Cast { .. }
        | Op::Bitcast { .. } => true,
        _ => false,
    }
}

/// A new loop over `0..end`, with the builder in its body.
pub(crate) struct Opened {
    pub header: Block,
    pub counter: Value,
    pub carried: Vec<Value>,
    pub exit: Block,
}

/// Opens a loop that stands for some of the passes of `source`.
pub(crate) fn open(
    builder: &mut Builder,
    source: &Loop,
    end: Value,
    max_passes: u64,
    initial: &[Value],
) -> Opened {
    let (from, zero) = (builder.current_block(), builder.int(builder.ty(end), 0));
    let counted = builder.begin_loop(zero, end, Some(max_passes), source.location);
    let entry = builder.function_mut().blocks[from].terminator.edges_mut();
    entry.for_each(|edge| edge.arguments.extend(initial));
    let parameter = |&it| builder.block_parameter(counted.header, builder.ty(it));
    let carried = initial.iter().map(parameter).collect();
    Opened { header: counted.header, counter: counted.index, carried, exit: counted.exit }
}

pub(crate) fn proceed_if(builder: &mut Builder, condition: Value, otherwise: Edge) {
    let next = builder.block();
    builder.terminate(Terminator::Branch { condition, then: next.into(), otherwise });
    builder.switch_to(next);
}

/// The passes of a loop from `start` to `end`, as an unsigned number of their size.
pub(crate) fn passes(builder: &mut Builder, start: Value, end: Value) -> Value {
    let from = builder.binary(BinaryOp::Min, start, end);
    let distance = builder.binary(BinaryOp::Sub, end, from);
    builder.cast(distance, Scalar::integer(builder.ty(end).bytes(), false))
}

/// The blocks and values of one copy of a loop's body.
pub(crate) struct BodyCopy {
    pub blocks: Vec<Block>,
    values: FxHashMap<Value, Value>,
}

impl BodyCopy {
    pub(crate) fn value(&self, original: Value) -> Value {
        self.values.get(&original).copied().unwrap_or(original)
    }
}

impl Loop {
    pub(crate) fn index(&self) -> Value {
        self.parameters[0]
    }

    pub(crate) fn instructions<'a>(
        &'a self,
        function: &'a Function,
    ) -> impl Iterator<Item = Value> + 'a {
        self.blocks.iter().flat_map(|&block| function.blocks[block].body.iter().copied())
    }

    pub(crate) fn size(&self, function: &Function) -> usize {
        self.blocks.iter().map(|&block| function.blocks[block].body.len() + 1).sum()
    }

    pub(crate) fn has_checks(&self, function: &Function) -> bool {
        self.instructions(function).any(|value| function.op(value).site().is_some())
    }

    pub(crate) fn holds(&self, block: Block) -> bool {
        block == self.header || self.blocks.contains(&block)
    }

    /// Whether a pass can leave the loop other than by a fault.
    pub(crate) fn has_side_exit(&self, function: &Function) -> bool {
        let mut edges = self.blocks.iter().flat_map(|&it| function.blocks[it].terminator.edges());
        edges.any(|edge| !self.holds(edge.block))
    }

    /// The number of passes, where both ends are constants.
    pub(crate) fn constant_passes(&self, function: &Function) -> Option<u64> {
        let number = |value| Some(function.ty(value).number(function.as_constant(value)?));
        Some((number(self.end)? - number(self.initial[0])?).max(0) as u64)
    }

    /// Ends the current block with a jump into a copy of the body, in which `parameters` stand for
    /// the header's. `edit` sees each original instruction with its copy, and may drop the copy.
    /// `next_pass` turns the arguments of a `Continue` into the copy's terminator.
    pub(crate) fn copy_body(
        &self,
        builder: &mut Builder,
        parameters: &[Value],
        mut edit: impl FnMut(Value, Op) -> Option<Op>,
        next_pass: impl Fn(Vec<Value>) -> Terminator,
    ) -> BodyCopy {
        let blocks: Vec<Block> = self.blocks.iter().map(|_| builder.block()).collect();
        let new_block: FxHashMap<_, _> = self.blocks.iter().zip(blocks.clone()).collect();
        let values = self.parameters.iter().copied().zip(parameters.iter().copied()).collect();
        let mut copy = BodyCopy { blocks, values };
        let finish = |builder: &mut Builder, copy: &BodyCopy, mut terminator: Terminator| {
            terminator.map_operands(|it| copy.value(it));
            for edge in terminator.edges_mut() {
                edge.block = new_block.get(&edge.block).copied().unwrap_or(edge.block);
            }
            builder.terminate(match terminator {
                Terminator::Continue(edge) => next_pass(edge.arguments),
                other => other,
            });
        };
        finish(builder, &copy, Terminator::Jump(self.body.clone()));
        for block in &self.blocks {
            let data = builder.function().blocks[*block].clone();
            builder.switch_to(new_block[block]);
            for parameter in data.parameters {
                let own = builder.block_parameter(new_block[block], builder.ty(parameter));
                copy.values.insert(parameter, own);
            }
            for value in data.body {
                let mut node = builder.function().values[value].clone();
                node.op.map_operands(|it| copy.value(it));
                builder.origin = node.origin;
                if let Some(op) = edit(value, node.op) {
                    copy.values.insert(value, builder.emit(node.ty, op));
                }
            }
            builder.origin = data.origin;
            finish(builder, &copy, data.terminator);
        }
        builder.origin = builder.function().blocks[self.header].origin;
        copy
    }
}
