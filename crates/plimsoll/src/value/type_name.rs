//! Types as messages write them.

use plimsoll_ir::{Interface, Parameter, Passing, TypeId, TypeKind};

/// Members nested deeper than this are left out, as a type's text can double at each level.
const MAX_DEPTH: u32 = 3;

pub fn type_name(interface: &Interface, ty: TypeId) -> String {
    nested_name(interface, ty, 0)
}

pub fn parameter_type_name(interface: &Interface, parameter: &Parameter) -> String {
    let name = type_name(interface, parameter.ty);
    match parameter.passing {
        Passing::Slice { max_length, .. } => format!("[{name}; ..={max_length}]"),
        _ => name,
    }
}

fn nested_name(interface: &Interface, ty: TypeId, depth: u32) -> String {
    let inner =
        |ty| if depth < MAX_DEPTH { nested_name(interface, ty, depth + 1) } else { "…".into() };
    match &interface.types[ty].kind {
        TypeKind::Unit => "()".into(),
        TypeKind::Scalar(scalar) => {
            interface.types[ty].alias.as_deref().unwrap_or(scalar.name()).into()
        }
        TypeKind::Fixed { fraction_bits, .. } => format!("Fixed<{fraction_bits}>"),
        TypeKind::Multiword { limbs, fraction_bits, .. } => {
            format!("Multiword<{limbs}, {fraction_bits}>")
        }
        TypeKind::Text => "Text".into(),
        TypeKind::Array { element, length } => format!("[{}; {length}]", inner(*element)),
        TypeKind::Tuple { members } => {
            format!("({})", members.iter().map(|it| inner(it.ty)).collect::<Vec<_>>().join(", "))
        }
        TypeKind::Opaque { name }
        | TypeKind::Newtype { name, .. }
        | TypeKind::Struct { name, .. }
        | TypeKind::Enum { name, .. } => name.clone(),
    }
}

/// A type's name as a literal writes it, without generic arguments.
pub(super) fn literal_name(name: &str) -> &str {
    name.split('<').next().unwrap_or(name)
}
