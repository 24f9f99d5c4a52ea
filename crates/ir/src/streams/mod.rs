//! Lowers the stream to a plain function that a state machine re-enters.
//!
//! Yielding callees are inlined, what is live across a `Yield` gets a place in the state, and the
//! function is cut at each `Yield`. A resumed step runs the rest of the interrupted pass of each
//! loop in a copy of its own, then enters the loop through its header like any other path. Control
//! flow so stays reducible, and a loop that yields on every pass is no loop within a step.

mod machine;
mod prepare;

use cranelift_entity::SecondaryMap;
use plimsoll_runtime::Scalar;

use crate::{
    Builder, Field, FieldId, FuncId, Function, FunctionKind, Interface, Module, Op, Visibility,
};

/// The most instructions that a stream may have, with its yielding callees and its copies.
const MAX_STREAM_SIZE: usize = 2_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StreamTooLarge {
    #[error(
        "the stream and the `yield` functions that it calls pass {MAX_STREAM_SIZE} instructions"
    )]
    Code,
    #[error(
        "the values that the stream keeps across `yield` pass {} bytes",
        crate::MAX_INSTANCE_BYTES
    )]
    State,
}

/// Afterwards every function is plain.
pub fn lower_streams(module: &mut Module) -> Result<(), StreamTooLarge> {
    let steps = module.interface.entries.values().filter(|entry| entry.is_step());
    for step in steps.map(|entry| entry.function).collect::<Vec<_>>() {
        let function = &module.functions[step];
        let stream_call = function.instructions().find_map(|value| match function.op(value) {
            Op::Call { callee, arguments }
                if module.functions[*callee].kind == FunctionKind::Stream =>
            {
                Some((*callee, arguments.iter().map(|&it| function.ty(it)).collect::<Vec<_>>()))
            }
            _ => None,
        });
        let Some((id, arguments)) = stream_call else { continue };
        inline_yielding_callees(module, id)?;
        let stream = &mut module.functions[id];
        let yields = prepare::prepare(stream, &mut module.interface)?;
        let resume;
        (*stream, resume) = machine::build(stream, &yields, &arguments, &mut module.interface)?;
        if let Some(resume) = resume {
            pass_resume_point(&mut module.functions[step], id, resume);
        }
    }
    module.remove_unused_functions();
    Ok(())
}

fn inline_yielding_callees(module: &mut Module, stream: FuncId) -> Result<(), StreamTooLarge> {
    let mut order = module.callees_first_from([stream]);
    order.retain(|&id| module.functions[id].kind != FunctionKind::Plain);

    // Sizes come first, so that calls that double at each level are refused before any work.
    let mut sizes: SecondaryMap<FuncId, usize> = SecondaryMap::new();
    let mut total = 0;
    for &id in &order {
        let function = &module.functions[id];
        let own = function.values.len() + function.blocks.len();
        sizes[id] = function.callees().fold(own, |size, callee| size.saturating_add(sizes[callee]));
        total = sizes[id].saturating_add(total);
    }
    if total > MAX_STREAM_SIZE {
        return Err(StreamTooLarge::Code);
    }
    for id in order {
        let mut function = module.functions[id].take();
        crate::inline_calls(&mut function, |_, callee, _| {
            Some(&module.functions[callee]).filter(|it| it.kind == FunctionKind::Yielding)
        });
        module.functions[id] = function;
    }
    Ok(())
}

/// The step takes the resume point out of the state before anything can fault, so that the step
/// after a fault starts from the top.
fn pass_resume_point(step: &mut Function, stream: FuncId, resume: FieldId) {
    let mut builder = Builder::reopen(step);
    let (body, terminator) = builder.rewrite(Function::ENTRY);
    let address = builder.emit(Scalar::Ptr, Op::FieldAddress(resume));
    let (point, top) = (builder.load(Scalar::U32, address), builder.int(Scalar::U32, 0));
    builder.store(address, top);
    body.into_iter().for_each(|value| builder.append(value));
    builder.terminate(terminator);
    for node in builder.function_mut().values.values_mut() {
        if let Op::Call { callee, arguments } = &mut node.op
            && *callee == stream
        {
            arguments.push(point);
        }
    }
    *step = builder.finish();
}

fn hidden_field(interface: &mut Interface, name: String, bytes: u32, align: u32) -> FieldId {
    let (visibility, block) = (Visibility::Hidden, "stream".into());
    interface.fields.push(Field { visibility, block, name, bytes, align, ty: None, initial: None })
}
