//! The function that the host calls for an entry: it checks and takes in the arguments, calls the
//! program's function, and hands out the result.
//!
//! The result is written last, so a fault leaves it as it was.

use plimsoll_ir::{
    self as ir, Builder, Carrier, EntryKind, FunctionKind, Op, Scalar, Signature, Terminator, Value,
};

use super::emit::Emitter;
use super::output::{Instance, Output};
use super::shape::Class;
use super::{Context, boundary, survey};
use crate::hir::{Category, FuncId, TypeId};

pub fn add(cx: &Context, out: &mut Output, id: FuncId) {
    let function = &cx.program.functions[id];
    let locals: Vec<_> = function.params.iter().map(|&it| &function.body.locals[it]).collect();
    let parameters =
        locals.iter().map(|it| boundary::parameter(cx, out, it.name.clone(), it.ty, it.span));
    let parameters = parameters.collect();
    let signature = Signature { parameters, result: boundary::result(cx, out, function.result) };
    let kind = match function.category {
        Category::Fn => EntryKind::Function,
        Category::Yield => EntryKind::Coroutine,
        Category::Loop => EntryKind::Loop,
    };
    let is_step = kind != EntryKind::Function;

    let interface = &mut out.module.interface;
    let (scalars, done) = (interface.arguments(&signature), is_step.then_some(Scalar::Bool));
    let mut builder = Builder::new(&function.name, FunctionKind::Plain, &scalars, done);
    builder.function_mut().define_at(cx.location(function.span));
    builder.origin.line = cx.location(function.span).line;
    let locations: Vec<_> = locals.iter().map(|local| cx.location(local.span)).collect();
    builder.check_entry(interface, &signature, &locations, cx.location(function.span));
    let carriers: Vec<_> = signature.parameters.iter().map(|it| interface.carrier(it)).collect();

    let mut incoming = builder.function().parameters().to_vec().into_iter();
    let mut code = Emitter::new(cx, out, builder, function.span);
    // A value may overlap anything, so it can stay in the host's memory only if nothing is written.
    let writes = is_step
        || cx.survey.functions[&id].data.writes
        || locals.iter().any(|local| survey::is_mutable_reference(cx.program, local.ty));
    let (mut arguments, mut texts) = (Vec::new(), Vec::new());
    for (local, carrier) in locals.iter().zip(carriers) {
        let values: Vec<_> = incoming.by_ref().take(carrier.scalars().count()).collect();
        let taken = take_in(code.at(local.span), local.ty, carrier, &values, writes);
        texts.extend(taken.first().filter(|_| is_step && cx.shape(local.ty).has_text));
        match taken[..] {
            [value] if !is_step => arguments.extend(code.pass(local.ty, value)),
            _ => arguments.extend(taken),
        }
    }

    let host_references = locals.iter().any(|it| cx.shape(it.ty).is_reference_to_validate());
    let callee = code.out.request(Instance { function: id, host_references });
    let result = incoming.next();
    let done = if is_step {
        arguments.extend(result);
        let done = code.emit(Scalar::Bool, Op::Call { callee, arguments });
        // The output may be the input's text.
        texts.into_iter().for_each(|address| code.keep(address));
        Some(done)
    } else {
        let value = code.call(callee, arguments, function.result, None);
        if let Some((to, value)) = result.zip(value) {
            code.at(function.span).hand_out(function.result, to, value);
        }
        None
    };
    code.terminate(Terminator::Return(done));
    let lowered = code.finish();
    let lowered = out.module.functions.push(lowered);
    let name = function.name.clone();
    out.module.interface.entries.push(ir::Entry { name, kind, signature, function: lowered });
}

/// Turns the C arguments of one parameter into the program's.
fn take_in(
    code: &mut Emitter,
    ty: TypeId,
    carrier: Carrier,
    values: &[Value],
    must_copy: bool,
) -> Vec<Value> {
    let shape = code.cx.shape(ty);
    match shape.class {
        Class::Nothing => Vec::new(),
        Class::Scalar(_) => vec![code.accept_scalar(ty, values[0])],
        Class::Reference { slice: false } => values.to_vec(),
        Class::Reference { slice: true } => {
            vec![values[0], code.cast_fitting(values[1], Scalar::I64)]
        }
        Class::Memory if carrier == Carrier::PointerAndLength => {
            let text = code.temporary(ty);
            code.import_text(text, values[0], values[1]);
            code.validate(ty, text);
            vec![text]
        }
        Class::Memory => vec![code.accept(ty, values[0], must_copy)],
    }
}
