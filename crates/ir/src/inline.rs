//! Replaces calls by copies of their callees.

use cranelift_entity::PrimaryMap;

use crate::origin::Transplant;
use crate::{Block, Builder, Edge, FuncId, Function, Op, Terminator, Value};

/// Inlines each call for which `body_of`, given the caller, the callee and the arguments, gives
/// the callee's body. Calls inside the copies stay. Says whether there was any.
pub fn inline_calls<'a>(
    function: &mut Function,
    mut body_of: impl FnMut(&Function, FuncId, &[Value]) -> Option<&'a Function>,
) -> bool {
    let chosen = function.instructions().filter_map(|value| match function.op(value) {
        Op::Call { callee, arguments } => Some((value, body_of(function, *callee, arguments)?)),
        _ => None,
    });
    let mut chosen = chosen.collect::<Vec<_>>().into_iter().peekable();
    if chosen.peek().is_none() {
        return false;
    }
    let blocks = function.blocks.keys();
    let mut builder = Builder::reopen(function);
    for block in blocks {
        let (body, terminator) = builder.rewrite(block);
        let ending = std::mem::take(&mut builder.function_mut().blocks[block].origin);
        for value in body {
            match (chosen.next_if(|it| it.0 == value), builder.function().op(value)) {
                (Some((_, callee)), Op::Call { arguments, .. }) => {
                    let arguments = arguments.clone();
                    splice(&mut builder, callee, &arguments, value);
                }
                _ => builder.append(value),
            }
        }
        builder.origin = ending;
        builder.terminate(terminator);
    }
    *function = builder.finish();
    true
}

/// The call's value becomes the parameter of the block that the copy returns to.
fn splice(builder: &mut Builder, callee: &Function, arguments: &[Value], call: Value) {
    let blocks: PrimaryMap<Block, Block> = callee.blocks.keys().map(|_| builder.block()).collect();
    let after = builder.block();
    builder.origin = builder.function().values[call].origin;
    let mut transplant = Transplant::new(callee, builder.origin);
    builder.jump(blocks[Function::ENTRY], &[]);
    builder.switch_to(after);

    let function = builder.function_mut();
    if callee.result.is_some() {
        function.values[call].op = Op::Parameter;
        function.blocks[after].parameters.push(call);
    }
    let copies = callee.values.values().map(|node| function.values.push(node.clone()));
    let mut values: PrimaryMap<Value, Value> = copies.collect();
    for (&parameter, &argument) in callee.parameters().iter().zip(arguments) {
        values[parameter] = argument;
    }

    for (block, original) in &callee.blocks {
        let mut copy = original.clone();
        if block == Function::ENTRY {
            copy.parameters.clear();
        }
        for value in copy.parameters.iter_mut().chain(&mut copy.body) {
            *value = values[*value];
            let node = &mut function.values[*value];
            node.op.map_operands(|operand| values[operand]);
            node.origin = transplant.origin(node.origin, &mut function.scopes);
        }
        copy.origin = transplant.origin(copy.origin, &mut function.scopes);
        copy.terminator.map_operands(|operand| values[operand]);
        copy.terminator.edges_mut().for_each(|edge| edge.block = blocks[edge.block]);
        if let Terminator::Return(result) = copy.terminator {
            let arguments = result.into_iter().collect();
            copy.terminator = Terminator::Jump(Edge { block: after, arguments });
        }
        function.blocks[blocks[block]] = copy;
    }
}
