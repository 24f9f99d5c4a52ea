//! Describes the program to its host: data fields, natives and the types that they use.
//!
//! Fields and natives keep the numbers that they have in the checked program.

use plimsoll_ir::{self as ir, Member, Parameter, Passing, Signature, TypeKind, Visibility};
use plimsoll_syntax::Span;
use rustc_hash::FxHashSet;

use super::output::{Instance, Output};
use super::shape::Shapes;
use super::{Context, constant, errors};
use crate::hir::{DataField, Program, Type, TypeId};

/// The types of the data fields, the natives and the entries, each with its place.
#[derive(Default)]
pub struct Types {
    /// The host makes values of these.
    pub supplied: Vec<(TypeId, Span)>,
    pub others: Vec<(TypeId, Span)>,
}

impl Types {
    pub fn of(program: &Program) -> Self {
        let Self { mut supplied, mut others } = Self::default();
        for (id, field) in &program.data {
            let types = if program.host_writes(id) { &mut supplied } else { &mut others };
            types.push((field.ty, field.span));
        }
        for native in program.natives.values() {
            others.extend(native.params.iter().map(|&ty| (ty, native.span)));
            supplied.push((native.result, native.span));
        }
        for &entry in &program.entries {
            let function = &program.functions[entry];
            let parameters = function.params.iter().map(|&local| &function.body.locals[local]);
            supplied.extend(parameters.map(|local| (local.ty, local.span)));
            others.push((function.result, function.span));
        }
        Self { supplied, others }
    }
}

/// Adds the data fields and the natives. The constants must have their values.
pub fn declare(cx: &Context, out: &mut Output) {
    for field in cx.program.data.values() {
        let field = data_field(cx, out, field);
        out.module.interface.fields.push(field);
    }
    let mut symbols = FxHashSet::default();
    for native in cx.program.natives.values() {
        let mut parameters = Vec::new();
        for (position, &ty) in native.params.iter().enumerate() {
            if matches!(cx.ty(ty), Type::Ref { mutable: true, .. }) && cx.shape(ty).needs_validation
            {
                out.report(errors::native_writes_unchecked(native.span));
            }
            parameters.push(parameter(cx, out, format!("arg{position}"), ty, native.span));
        }
        let plain = native.name.replace("::", "_");
        let numbered = (2..).map(|number| format!("{plain}_{number}"));
        let symbol =
            [plain.clone()].into_iter().chain(numbered).find(|it| symbols.insert(it.clone()));
        let native = ir::Native {
            name: native.name.clone(),
            symbol: symbol.expect("numbers do not run out"),
            signature: Signature { parameters, result: result(cx, out, native.result) },
        };
        out.module.interface.natives.push(native);
    }
}

/// Records which predicates each private field meets, so that a hot swap can tell if they change.
pub fn note_predicates(cx: &Context, out: &mut Output) {
    for (id, field) in &cx.program.data {
        if cx.program.host_writes(id) || !cx.shape(field.ty).needs_validation {
            continue;
        }
        let mut parts = Shapes::for_host();
        if parts.add_all(cx.program, &[(field.ty, field.span)]).is_ok()
            && !parts.predicates.is_empty()
        {
            // A predicate that nothing reaches refines only what is in the first value.
            let reached = parts.predicates.iter().filter(|it| cx.survey.functions.contains_key(it));
            let instances = reached.map(|&function| Instance { function, host_references: false });
            let lowered: Vec<_> = instances.map(|instance| out.request(instance)).collect();
            out.lower_requested(cx);
            let text = out.module.portable_text(&lowered);
            out.module.predicates[ir::FieldId::from_u32(id.as_u32())] = Some(text);
        }
    }
}

fn data_field(cx: &Context, out: &mut Output, field: &DataField) -> ir::Field {
    let shape = cx.shape(field.ty);
    if field.shared && shape.has_text {
        out.report(errors::text_in_host_memory(field.span));
    }
    let bytes = match field.initial {
        Some(constant) => out.value(cx, constant).into(),
        None if shape.starts_at_zero => Vec::new(),
        None => {
            let mut bytes = vec![0; shape.bytes as usize];
            constant::write_default(cx, field.ty, &mut bytes);
            bytes
        }
    };
    ir::Field {
        visibility: if field.shared { Visibility::Shared } else { Visibility::Private },
        block: field.block.clone(),
        name: field.name.clone(),
        bytes: shape.bytes,
        align: shape.align,
        ty: (!shape.has_text).then(|| describe(cx, out, field.ty)),
        initial: bytes.iter().any(|&byte| byte != 0).then(|| out.constant(bytes, shape.align)),
    }
}

pub fn parameter(
    cx: &Context,
    out: &mut Output,
    name: String,
    ty: TypeId,
    span: Span,
) -> Parameter {
    let (ty, passing) = match *cx.ty(ty) {
        Type::Ref { target, mutable } => match *cx.ty(target) {
            Type::Slice { element, max } => {
                let max_length = max.and_then(|max| max.try_into().ok()).unwrap_or(u32::MAX);
                (element, Passing::Slice { mutable, max_length })
            }
            _ => (target, Passing::Reference { mutable }),
        },
        _ => (ty, Passing::Value),
    };
    if passing != Passing::Value && cx.shape(ty).has_text {
        out.report(errors::text_in_host_memory(span));
    }
    Parameter { name, ty: describe(cx, out, ty), passing }
}

pub fn result(cx: &Context, out: &mut Output, ty: TypeId) -> Option<ir::TypeId> {
    (ty != TypeId::UNIT).then(|| describe(cx, out, ty))
}

fn describe(cx: &Context, out: &mut Output, ty: TypeId) -> ir::TypeId {
    if let Some(&described) = out.described.get(&ty) {
        return described;
    }
    let shape = &cx.host_shapes[ty];
    let members = |out: &mut Output, variant: usize, names: &[&String]| -> Vec<Member> {
        let member = |(position, &(ty, offset)): (usize, &(TypeId, u32))| {
            let name = names.get(position).map_or(position.to_string(), |name| name.to_string());
            Member { name, ty: describe(cx, out, ty), offset }
        };
        shape.variants[variant].iter().enumerate().map(member).collect()
    };
    let kind = match cx.ty(ty) {
        Type::Unit => TypeKind::Unit,
        Type::Bool | Type::Int(_) | Type::Float(_) => TypeKind::Scalar(cx.scalar(ty)),
        Type::Fixed { frac } => {
            TypeKind::Fixed { scalar: cx.word(), fraction_bits: (*frac).into() }
        }
        Type::Multiword { words, frac } => {
            TypeKind::Multiword { limb: cx.word(), limbs: *words, fraction_bits: *frac }
        }
        Type::Text => TypeKind::Text,
        Type::Opaque { name } => TypeKind::Opaque { name: name.clone() },
        Type::Newtype { name, inner, .. } => {
            TypeKind::Newtype { name: name.clone(), inner: describe(cx, out, *inner) }
        }
        Type::Array { element, len } => {
            TypeKind::Array { element: describe(cx, out, *element), length: *len as u32 }
        }
        Type::Tuple(_) => TypeKind::Tuple { members: members(out, 0, &[]) },
        Type::Struct { name, fields } => {
            let names: Vec<_> = fields.iter().map(|field| &field.name).collect();
            TypeKind::Struct { name: name.clone(), members: members(out, 0, &names) }
        }
        Type::Enum { name, variants } => {
            let variants = variants.iter().enumerate().map(|(position, variant)| ir::Variant {
                name: variant.name.clone(),
                discriminant: variant.discriminant,
                members: members(out, position, &variant.field_names.iter().collect::<Vec<_>>()),
            });
            TypeKind::Enum { name: name.clone(), tag: cx.scalar(ty), variants: variants.collect() }
        }
        Type::Ref { .. } | Type::Slice { .. } => unreachable!("a reference is no part of a type"),
    };
    let alias = match cx.ty(ty) {
        Type::Int(int) if int.wraps => Some(if int.signed { "Word" } else { "Byte" }.into()),
        Type::Float(crate::hir::FloatType::Float) => Some("Float".into()),
        _ => None,
    };
    let described = ir::Type { bytes: shape.bytes, align: shape.align, kind, alias };
    let described = out.module.interface.types.push(described);
    out.described.insert(ty, described);
    described
}
