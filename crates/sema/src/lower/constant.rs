//! Computes constants: a literal is written out, and anything else runs on the evaluator.

use plimsoll_ir::eval::{EvalError, HOST_ADDRESS, NoNatives, Outcome};
use plimsoll_ir::{Evaluator, Scalar};

use plimsoll_syntax::Diagnostic;

use super::output::{Instance, Output};
use super::shape::Class;
use super::{Context, errors};
use crate::hir::{Body, Expr, ExprId, ExprKind, FuncId, Literal, Type, TypeId};

/// How many IR instructions a program's constants may run between them.
pub const MAX_STEPS: u64 = 200_000_000;
/// The most bytes of constants and first values. The locals that compute one may have twice as many.
pub const MAX_BYTES: u64 = 64 << 20;

/// Runs before any of those bytes are made. A first value of zeros takes none.
pub fn refuse_too_many_bytes(cx: &Context) -> Result<(), Box<Diagnostic>> {
    let (program, mut total) = (cx.program, cx.program.computed.bytes);
    let mut count = |bytes: u64, span| {
        total += bytes;
        if total > MAX_BYTES {
            Err(Box::new(errors::too_many_constant_bytes(span)))
        } else {
            Ok(())
        }
    };
    for field in program.data.values().filter(|field| field.initial.is_none()) {
        if let Some(shape) = cx.shapes.get(field.ty).filter(|shape| !shape.starts_at_zero) {
            count(shape.bytes.into(), field.span)?;
        }
    }
    for &id in &cx.survey.callees_first {
        let (function, facts) = (&program.functions[id], &cx.survey.functions[&id].exprs);
        if program.constant_of(id).is_some() {
            count(cx.shape(function.result).bytes.into(), function.span)?;
            if facts[function.root].constant {
                continue;
            }
        }
        let written_out = |id: ExprId| match &function.body.exprs[id] {
            Expr { kind: ExprKind::Aggregate(_) | ExprKind::Variant { .. }, ty, .. }
                if facts[id].constant =>
            {
                u64::from(cx.shape(*ty).bytes)
            }
            _ => 0,
        };
        for (id, expr) in function.body.exprs.iter().filter(|it| written_out(it.0) > 0) {
            let inner: u64 = expr.kind.operands().into_iter().map(written_out).sum();
            count(written_out(id) - inner, expr.span)?;
        }
    }
    Ok(())
}

/// Computes every constant that was surveyed, each after those that it needs.
pub fn evaluate_all(cx: &Context, out: &mut Output) {
    for &function in &cx.survey.callees_first {
        if cx.survey.functions[&function].dependencies.iter().any(|it| out.broken.contains(it)) {
            out.broken.insert(function);
        }
        if let Some(constant) = cx.program.constant_of(function) {
            let bytes = compute(cx, out, function);
            out.values.insert(constant, bytes);
        }
    }
}

/// The bytes of a function's result. After an error they are zeros.
pub fn evaluate(cx: &Context, out: &mut Output, id: FuncId) -> Vec<u8> {
    match cx.program.constant_of(id) {
        Some(constant) => out.value(cx, constant).into(),
        None => compute(cx, out, id),
    }
}

fn compute(cx: &Context, out: &mut Output, id: FuncId) -> Vec<u8> {
    let function = &cx.program.functions[id];
    let shape = cx.shape(function.result);
    if cx.survey.functions[&id].exprs[function.root].constant {
        return literal_bytes(cx, out, &function.body, function.root);
    }
    let mut bytes = vec![0; shape.bytes as usize];
    let lowered = out.request(Instance { function: id, host_references: false });
    out.lower_requested(cx);
    // Running out of steps has been reported once.
    if out.broken.contains(&id) || out.steps > MAX_STEPS {
        out.broken.insert(id);
        return bytes;
    }

    let mut evaluator = Evaluator::new(&out.module);
    (evaluator.steps_left, evaluator.bytes_left) = (MAX_STEPS - out.steps, 2 * MAX_BYTES);
    let arguments = if shape.class == Class::Memory { &[HOST_ADDRESS][..] } else { &[] };
    let ending = evaluator.call(lowered, arguments, &mut bytes, &mut NoNatives);
    out.steps = MAX_STEPS - evaluator.steps_left;
    let error = match ending {
        Ok(Outcome::Returned(result)) => {
            if let (Class::Scalar(scalar), Some(bits)) = (shape.class, result) {
                scalar.write(bits, &mut bytes);
            }
            return bytes;
        }
        Ok(Outcome::Faulted(site)) | Err(EvalError::Overlap(site)) => {
            let kind = out.module.interface.sites[site].kind;
            errors::constant_faults(&function.name, function.span, kind, out.site_span(site))
        }
        Err(EvalError::OutOfSteps) => {
            out.steps = MAX_STEPS + 1;
            errors::constant_too_slow(&function.name, function.span)
        }
        Err(EvalError::OutOfMemory) => errors::too_many_constant_bytes(function.span),
        Err(error @ EvalError::BrokenClaim { .. }) => unreachable!("lowering is wrong: {error}"),
    };
    out.report(error);
    out.broken.insert(id);
    vec![0; bytes.len()]
}

/// The canonical bits of a literal that is a scalar.
pub fn literal_bits(literal: &Literal, scalar: Scalar) -> u64 {
    match *literal {
        Literal::Bool(value) => value.into(),
        Literal::Int(number) => scalar.wrap(number as u64),
        Literal::Float(value) => scalar.float_bits(value),
        Literal::Unit | Literal::Text(_) => unreachable!("the literal is no scalar"),
    }
}

/// The bytes of an expression that the survey found constant.
pub fn literal_bytes(cx: &Context, out: &Output, body: &Body, id: ExprId) -> Vec<u8> {
    let mut bytes = vec![0; cx.shape(body.exprs[id].ty).bytes as usize];
    write_literal(cx, out, body, id, &mut bytes);
    bytes
}

fn write_literal(cx: &Context, out: &Output, body: &Body, id: ExprId, to: &mut [u8]) {
    let expr = &body.exprs[id];
    let bytes = cx.shape(expr.ty).bytes as usize;
    let (variant, parts) = match &expr.kind {
        _ if bytes == 0 => return,
        ExprKind::Literal(literal) => {
            let scalar = cx.scalar(expr.ty);
            return scalar.write(literal_bits(literal, scalar), to);
        }
        ExprKind::Const(constant) => return to[..bytes].copy_from_slice(out.value(cx, *constant)),
        ExprKind::Repeat(element) => {
            write_literal(cx, out, body, *element, to);
            return replicate(&mut to[..bytes], cx.shape(body.exprs[*element].ty).bytes);
        }
        ExprKind::Aggregate(parts) => (0, parts),
        ExprKind::Variant { index, fields } => {
            cx.scalar(expr.ty).write(cx.discriminant(expr.ty, *index) as u64, to);
            (*index, fields)
        }
        _ => unreachable!("the expression is not constant"),
    };
    for &(position, part) in parts {
        let offset = cx.part_offset(expr.ty, variant, position);
        write_literal(cx, out, body, part, &mut to[offset as usize..]);
    }
}

/// Writes the first value of a data field over zeros: each enum is its first variant.
pub fn write_default(cx: &Context, ty: TypeId, to: &mut [u8]) {
    let shape = cx.shape(ty);
    match cx.ty(ty) {
        _ if shape.starts_at_zero => return,
        Type::Newtype { inner, .. } => return write_default(cx, *inner, to),
        Type::Array { element, .. } => {
            write_default(cx, *element, to);
            return replicate(&mut to[..shape.bytes as usize], cx.shape(*element).bytes);
        }
        Type::Enum { .. } => cx.scalar(ty).write(cx.discriminant(ty, 0) as u64, to),
        _ => {}
    }
    for &(field, offset) in &shape.variants[0] {
        write_default(cx, field, &mut to[offset as usize..]);
    }
}

/// Copies the first element of an array over the others.
fn replicate(array: &mut [u8], stride: u32) {
    let mut done = stride as usize;
    while done < array.len() {
        array.copy_within(..done.min(array.len() - done), done);
        done *= 2;
    }
}
