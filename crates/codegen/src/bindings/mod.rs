//! What a host compiles against: a C header, or Rust bindings.
//!
//! Both restate the layouts of the program's [`Interface`], and check each size when they are
//! compiled. Text from the source, such as a file name, only ever appears escaped in a literal.

mod c;
mod c_types;
mod rust;
mod rust_types;

use std::collections::BTreeSet;

use cranelift_entity::EntitySet;
use plimsoll_ir::{Interface, Member, Program, Site, Status, TypeId, TypeKind, Visibility};

pub use c::c_header;
pub use rust::rust_bindings;

/// The types that a host can meet, each after those that it refers to.
fn visible_types(interface: &Interface) -> Vec<TypeId> {
    let entries = interface.entries.values().map(|entry| &entry.signature);
    let mut seen = EntitySet::new();
    for signature in entries.chain(interface.natives.values().map(|native| &native.signature)) {
        seen.extend(signature.parameters.iter().map(|it| it.ty).chain(signature.result));
    }
    let shared = interface.fields.values().filter(|it| it.visibility == Visibility::Shared);
    seen.extend(shared.filter_map(|field| field.ty));
    for (id, ty) in interface.types.iter().rev() {
        if seen.contains(id) {
            seen.extend(parts(&ty.kind));
        }
    }
    interface.types.keys().filter(|&id| seen.contains(id)).collect()
}

/// The types that one type holds directly.
fn parts(kind: &TypeKind) -> Vec<TypeId> {
    match kind {
        TypeKind::Newtype { inner: part, .. } | TypeKind::Array { element: part, .. } => {
            vec![*part]
        }
        TypeKind::Tuple { members } | TypeKind::Struct { members, .. } => {
            members.iter().map(|member| member.ty).collect()
        }
        TypeKind::Enum { variants, .. } => {
            variants.iter().flat_map(|variant| &variant.members).map(|it| it.ty).collect()
        }
        _ => Vec::new(),
    }
}

/// Words that tell a type from others, for a name to be made of.
fn describe(interface: &Interface, ty: TypeId) -> String {
    /// Keeps the name of a deeply nested type short.
    const LONGEST: usize = 60;
    let mut words = String::new();
    let mut pending = vec![ty];
    while let Some(ty) = pending.pop().filter(|_| words.len() < LONGEST) {
        let kind = &interface.types[ty].kind;
        let word = match kind {
            TypeKind::Unit => "unit".into(),
            TypeKind::Scalar(scalar) => scalar.name().into(),
            TypeKind::Fixed { fraction_bits, .. } => format!("fixed{fraction_bits}"),
            TypeKind::Multiword { limbs, .. } => format!("multiword{limbs}"),
            TypeKind::Text => "text".into(),
            TypeKind::Array { length, .. } => format!("array{length}"),
            TypeKind::Tuple { .. } => "tuple".into(),
            TypeKind::Opaque { name }
            | TypeKind::Newtype { name, .. }
            | TypeKind::Struct { name, .. }
            | TypeKind::Enum { name, .. } => name.clone(),
        };
        let is_option = matches!(kind, TypeKind::Enum { name, .. } if name == "Option");
        if is_option || matches!(kind, TypeKind::Array { .. } | TypeKind::Tuple { .. }) {
            pending.extend(parts(kind).into_iter().rev());
        }
        words = format!("{words} {word}");
    }
    let words = words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    words.collect::<Vec<_>>().join("_")
}

/// One item of a record, in the order of memory.
enum Slot<'a> {
    Member(&'a Member),
    /// Bytes that the host's own rules of alignment would not skip.
    Padding(u32),
}

/// The members that take memory, from `start` on, and where the last of them ends.
fn slots<'a>(interface: &Interface, members: &'a [Member], start: u32) -> (Vec<Slot<'a>>, u32) {
    let mut members: Vec<_> =
        members.iter().filter(|it| interface.types[it.ty].bytes > 0).collect();
    members.sort_by_key(|member| member.offset);
    let (mut slots, mut end) = (Vec::new(), start);
    for member in members {
        let ty = &interface.types[member.ty];
        if end.next_multiple_of(ty.align) != member.offset {
            slots.push(Slot::Padding(member.offset - end));
        }
        slots.push(Slot::Member(member));
        end = member.offset + ty.bytes;
    }
    (slots, end)
}

/// The shared data, as members of the instance.
fn shared_members(program: &Program) -> Vec<Member> {
    let fields = program.module.interface.fields.iter();
    let shared = fields.filter(|(_, field)| field.visibility == Visibility::Shared);
    shared
        .filter_map(|(id, field)| {
            Some(Member {
                name: field.name.clone(),
                ty: field.ty?,
                offset: program.layout.fields[id],
            })
        })
        .collect()
}

/// The sites at which the program can still fault, each with its status, in rising order.
fn fault_sites(program: &Program) -> Vec<(u32, Site)> {
    let mut sites = BTreeSet::new();
    for function in program.module.functions.values() {
        sites.extend(function.instructions().filter_map(|value| function.op(value).site()));
    }
    let all = &program.module.interface.sites;
    sites.into_iter().map(|id| (Status::fault(id.as_u32()).0, all[id])).collect()
}
