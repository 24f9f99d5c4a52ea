//! The C declaration of each type that a host can meet.
//!
//! A type of no bytes has no C form: it is left out of records, and a pointer to it is `void *`.

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{Carrier, Interface, Member, Scalar, TypeId, TypeKind, Variant};

use super::{Slot, describe, slots, visible_types};
use crate::symbols::{Scope, c_identifier};
use crate::text::put;
use crate::{Symbols, Target};

pub(super) struct CTypes<'a> {
    interface: &'a Interface,
    prefix: &'a str,
    /// Every name at file scope, macros included.
    pub globals: Scope,
    names: SecondaryMap<TypeId, String>,
    /// The macro for each discriminant of each enum.
    discriminants: SecondaryMap<TypeId, Vec<String>>,
}

fn scalar_name(scalar: Scalar) -> String {
    match scalar {
        Scalar::Bool => "bool".into(),
        Scalar::F32 => "float".into(),
        Scalar::F64 => "double".into(),
        _ => format!("{}int{}_t", if scalar.is_signed() { "" } else { "u" }, scalar.bits()),
    }
}

impl<'a> CTypes<'a> {
    /// Names every type. `globals` holds the names that the rest of the header uses.
    pub(super) fn new(interface: &'a Interface, symbols: &'a Symbols, globals: Scope) -> Self {
        let (names, discriminants) = (SecondaryMap::new(), SecondaryMap::new());
        let mut types = Self { interface, prefix: symbols.prefix(), globals, names, discriminants };
        for id in visible_types(interface) {
            types.names[id] = match &interface.types[id].kind {
                _ if interface.types[id].bytes == 0 => "void".into(),
                TypeKind::Scalar(scalar) | TypeKind::Fixed { scalar, .. } => scalar_name(*scalar),
                TypeKind::Array { .. } => continue,
                _ => types.claim(&describe(interface, id)),
            };
            if let TypeKind::Enum { variants, .. } = &interface.types[id].kind {
                for variant in variants {
                    let name = format!("{}_{}", types.names[id], variant.name).to_uppercase();
                    types.discriminants[id].push(types.globals.claim(&c_identifier(&name)));
                }
            }
        }
        types
    }

    /// A name at file scope that starts with the module's.
    pub(super) fn claim(&mut self, suffix: &str) -> String {
        self.globals.claim(&c_identifier(&format!("{}_{suffix}", self.prefix)))
    }

    /// A name for a member or parameter that is new in `scope` and hides no name at file scope.
    pub(super) fn local(&self, scope: &mut Scope, wanted: &str) -> String {
        let mut name = c_identifier(wanted);
        while self.globals.holds(&name) {
            name.push('_');
        }
        scope.claim(&name)
    }

    /// Declares `declarator` to have this type.
    pub(super) fn declare(&self, mut ty: TypeId, declarator: &str) -> String {
        let mut declarator = declarator.to_owned();
        while let TypeKind::Array { element, length } = self.interface.types[ty].kind
            && self.interface.types[ty].bytes > 0
        {
            if declarator.starts_with('*') {
                declarator = format!("({declarator})");
            }
            (ty, declarator) = (element, format!("{declarator}[{length}]"));
        }
        format!("{} {declarator}", self.names[ty])
    }

    /// Declares a parameter that points to one value. An array is passed as C passes its own.
    pub(super) fn declare_reference(&self, ty: TypeId, name: &str) -> String {
        let described = &self.interface.types[ty];
        let is_array = matches!(described.kind, TypeKind::Array { .. }) && described.bytes > 0;
        self.declare(ty, &format!("{}{name}", if is_array { "" } else { "*" }))
    }

    /// The lines of a record's members from `start` on, and where they end.
    pub(super) fn members(
        &self,
        members: &[Member],
        start: u32,
        scope: &mut Scope,
    ) -> (Vec<String>, u32) {
        let (slots, end) = slots(self.interface, members, start);
        let line = |slot| match slot {
            Slot::Member(it) => self.declare(it.ty, &self.local(scope, &it.name)) + ";",
            Slot::Padding(bytes) => {
                format!("unsigned char {}[{bytes}];", self.local(scope, "padding"))
            }
        };
        (slots.into_iter().map(line).collect(), end)
    }

    pub(super) fn write_definitions(&mut self, target: Target, text: &mut String) {
        for id in visible_types(self.interface) {
            let (ty, name) = (&self.interface.types[id], self.names[id].clone());
            let record = |keyword: &str, lines: Vec<String>| {
                format!("{keyword} {name} {{\n    {}\n}} {name}", lines.join("\n    "))
            };
            let definition = match &ty.kind {
                _ if ty.bytes == 0 => continue,
                TypeKind::Unit | TypeKind::Scalar(_) | TypeKind::Fixed { .. } => continue,
                TypeKind::Array { .. } => continue,
                TypeKind::Opaque { .. } => format!("uint64_t {name}"),
                TypeKind::Newtype { inner, .. } => self.declare(*inner, &name),
                TypeKind::Multiword { limb, limbs, .. } => {
                    record("struct", vec![format!("{} limbs[{limbs}];", scalar_name(*limb))])
                }
                TypeKind::Text => {
                    let padding = (target.pointer_bytes() == 4).then_some("uint32_t padding;");
                    let lines = [Some("const char *bytes;"), padding, Some("uint64_t length;")];
                    record("struct", lines.into_iter().flatten().map(String::from).collect())
                }
                TypeKind::Tuple { members } | TypeKind::Struct { members, .. } => {
                    record("struct", self.members(members, 0, &mut Scope::default()).0)
                }
                TypeKind::Enum { tag, variants, .. } => match self.interface.value_carrier(id) {
                    Carrier::Pointer => record("union", self.variants(*tag, variants)),
                    _ => format!("{} {name}", scalar_name(*tag)),
                },
            };
            put!(text, "typedef {definition};");
            if let TypeKind::Enum { variants, .. } = &ty.kind {
                for (variant, name) in variants.iter().zip(&self.discriminants[id]) {
                    match variant.discriminant {
                        i64::MIN => put!(text, "#define {name} INT64_MIN"),
                        value => put!(text, "#define {name} ({value})"),
                    }
                }
            }
            self.write_size_check(&name, ty.bytes, text);
        }
    }

    /// The tag alone, then each variant with a payload as a record that starts with the tag.
    fn variants(&self, tag: Scalar, variants: &[Variant]) -> Vec<String> {
        let mut outer = Scope::default();
        let mut lines = vec![format!("{} {};", scalar_name(tag), outer.claim("tag"))];
        for variant in variants.iter().filter(|variant| !variant.members.is_empty()) {
            let mut scope = Scope::default();
            let tag_line = format!("{} {};", scalar_name(tag), scope.claim("tag"));
            let members = self.members(&variant.members, tag.bytes(), &mut scope).0.join(" ");
            let name = self.local(&mut outer, &variant.name);
            lines.push(format!("struct {{ {tag_line} {members} }} {name};"));
        }
        lines
    }

    /// A compiler that lays the type out in another way refuses the header.
    pub(super) fn write_size_check(&mut self, name: &str, bytes: u32, text: &mut String) {
        let check = self.globals.claim(&format!("{name}_size_check"));
        put!(text, "typedef char {check}[sizeof({name}) == {bytes} ? 1 : -1];\n");
    }
}
