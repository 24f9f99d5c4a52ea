//! Straightens control flow: decided branches, loops that never repeat, and chains of jumps.

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{Block, Comparison, Edge, Function, Op, Scalar, Terminator, Value};

/// The function must be compact, and stays so. Says whether anything changed.
pub(crate) fn simplify_branches(function: &mut Function) -> bool {
    let mut has_decided = false;
    for block in function.blocks.keys() {
        if let Some(edge) = decided_edge(function, &function.blocks[block].terminator) {
            function.blocks[block].terminator = Terminator::Jump(edge.clone());
            has_decided = true;
        }
    }
    if has_decided {
        function.compact();
    }
    let values = function.values.len();
    if crate::loops::has_loop(function) {
        unwrap_single_passes(function);
    }
    let has_straightened = merge_chains(function) || function.values.len() > values;
    if has_straightened {
        function.compact();
    }
    has_decided || has_straightened
}

fn decided_edge<'a>(function: &Function, terminator: &'a Terminator) -> Option<&'a Edge> {
    match terminator {
        Terminator::Branch { then, otherwise, .. } if then == otherwise => Some(then),
        Terminator::Branch { condition, then, otherwise } => {
            Some(if function.as_constant(*condition)? == 1 { then } else { otherwise })
        }
        Terminator::Switch { value, cases, default } => {
            let key = function.as_constant(*value)?;
            Some(cases.iter().find(|case| case.0 == key).map_or(default, |case| &case.1))
        }
        _ => None,
    }
}

/// A counted loop that nothing continues is a test of its first index.
fn unwrap_single_passes(function: &mut Function) {
    let mut continued: SecondaryMap<Block, bool> = SecondaryMap::new();
    for data in function.blocks.values() {
        if let Terminator::Continue(edge) = &data.terminator {
            continued[edge.block] = true;
        }
    }
    for block in function.blocks.keys().filter(|&block| !continued[block]) {
        if let Terminator::Loop { end, ref body, ref exit, .. } = function.blocks[block].terminator
        {
            let (then, otherwise) = (body.clone(), exit.clone());
            let index = function.blocks[block].parameters[0];
            let condition = function
                .add(Scalar::Bool, Op::Compare { comparison: Comparison::Lt, a: index, b: end });
            function.blocks[block].body.push(condition);
            function.blocks[block].terminator = Terminator::Branch { condition, then, otherwise };
        }
    }
}

/// Joins each block to the one jump that leads to it. Says whether there was any.
fn merge_chains(function: &mut Function) -> bool {
    let mut has_merged = false;
    let mut edges_in: SecondaryMap<Block, u32> = SecondaryMap::new();
    edges_in.resize(function.blocks.len());
    for data in function.blocks.values() {
        data.terminator.edges().for_each(|edge| edges_in[edge.block] += 1);
    }
    let mut replaced: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
    // Blocks are numbered so that an argument is settled before the parameter that it binds.
    for block in function.blocks.keys() {
        while let Terminator::Jump(edge) = &function.blocks[block].terminator
            && edges_in[edge.block] == 1
            && !function.blocks[edge.block].terminator.is_loop_header()
        {
            has_merged = true;
            let edge = edge.clone();
            let next = std::mem::take(&mut function.blocks[edge.block]);
            for (parameter, argument) in next.parameters.into_iter().zip(edge.arguments) {
                replaced[parameter] = Some(replaced[argument].unwrap_or(argument));
            }
            function.blocks[block].body.extend(next.body);
            function.blocks[block].terminator = next.terminator;
            function.blocks[block].origin = next.origin;
        }
    }
    if has_merged {
        function.map_operands(|operand| replaced[operand].unwrap_or(operand));
    }
    has_merged
}
