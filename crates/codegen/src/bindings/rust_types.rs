//! The Rust declaration of each type that a host can meet.
//!
//! An enum becomes a Rust enum with a C representation: a tag, then a union of the payloads. The
//! program hands out only valid discriminants.

use cranelift_entity::{EntitySet, SecondaryMap};
use plimsoll_ir::{Interface, Member, TypeId, TypeKind};

use super::{Slot, describe, parts, slots, visible_types};
use crate::symbols::{Scope, ascii_identifier};
use crate::text::{commas, put};

const KEYWORDS: &str = "Self _ abstract as async await become box break const continue crate do \
    dyn else enum extern false final fn for gen if impl in let loop macro match mod move mut \
    override priv pub ref return self static struct super trait true try type typeof unsafe \
    unsized use virtual where while yield";

/// Names that the bindings use for themselves, which no type or variable may hide.
const TAKEN: &str = "Default Err Fault Host Natives None Ok Option Padding PartialEq Result SITES \
    Some State Step bool core f32 f64 fault ffi i16 i32 i64 i8 str u16 u32 u64 u8 usize";

/// The name itself where Rust allows it, and otherwise one with `_` added.
pub(super) fn rust_identifier(name: &str) -> String {
    let name = ascii_identifier(name);
    if KEYWORDS.split(' ').any(|word| word == name) { name + "_" } else { name }
}

pub(super) struct RustTypes<'a> {
    interface: &'a Interface,
    /// Every name in the module.
    pub globals: Scope,
    names: SecondaryMap<TypeId, String>,
    holding_text: EntitySet<TypeId>,
}

impl<'a> RustTypes<'a> {
    pub(super) fn new(interface: &'a Interface) -> Self {
        let (names, holding_text) = (SecondaryMap::new(), EntitySet::new());
        let mut types = Self { interface, globals: Scope::default(), names, holding_text };
        TAKEN.split(' ').for_each(|name| _ = types.globals.claim(name));
        for id in visible_types(interface) {
            let kind = &interface.types[id].kind;
            types.names[id] = match kind {
                TypeKind::Unit => "()".into(),
                TypeKind::Scalar(scalar) | TypeKind::Fixed { scalar, .. } => scalar.name().into(),
                TypeKind::Array { element, length } => {
                    format!("[{}; {length}]", types.names[*element])
                }
                _ => types.globals.claim(&rust_identifier(&camel_case(&describe(interface, id)))),
            };
            if *kind == TypeKind::Text || parts(kind).iter().any(|&it| types.holds_text(it)) {
                types.holding_text.insert(id);
            }
        }
        types
    }

    pub(super) fn name(&self, ty: TypeId) -> &str {
        &self.names[ty]
    }

    /// Whether a value holds a pointer, whose validity no Rust type tracks.
    pub(super) fn holds_text(&self, ty: TypeId) -> bool {
        self.holding_text.contains(ty)
    }

    /// The name and type of each field from `start` on, and where they end.
    pub(super) fn fields(
        &self,
        members: &[Member],
        start: u32,
        scope: &mut Scope,
    ) -> (Vec<(String, String)>, u32) {
        let (slots, end) = slots(self.interface, members, start);
        let field = |slot| match slot {
            Slot::Member(it) => {
                (scope.claim(&rust_identifier(&it.name)), self.names[it.ty].clone())
            }
            Slot::Padding(bytes) => (scope.claim("padding"), format!("Padding<{bytes}>")),
        };
        (slots.into_iter().map(field).collect(), end)
    }

    /// The brackets and fields of a struct or a variant. Numbered members stay positional.
    fn body(&self, members: &[Member], start: u32, visibility: &str) -> (String, bool) {
        let fields = self.fields(members, start, &mut Scope::default()).0;
        let in_order =
            fields.iter().enumerate().all(|(index, (name, _))| *name == format!("_{index}"));
        if in_order {
            let list = commas(fields.iter().map(|(_, ty)| format!("{visibility}{ty}")));
            (if list.is_empty() { list } else { format!("({list})") }, true)
        } else {
            let list = commas(fields.iter().map(|(name, ty)| format!("{visibility}{name}: {ty}")));
            (format!(" {{ {list} }}"), false)
        }
    }

    pub(super) fn write_definitions(&self, text: &mut String) {
        for id in visible_types(self.interface) {
            let (ty, name) = (&self.interface.types[id], &self.names[id]);
            let (representation, item) = match &ty.kind {
                TypeKind::Unit | TypeKind::Scalar(_) | TypeKind::Fixed { .. } => continue,
                TypeKind::Array { .. } => continue,
                TypeKind::Opaque { .. } => ("transparent", format!("struct {name}(pub u64);")),
                TypeKind::Newtype { inner, .. } => {
                    ("transparent", format!("struct {name}(pub {});", self.names[*inner]))
                }
                TypeKind::Multiword { limb, limbs, .. } => {
                    ("C", format!("struct {name}(pub [{limb}; {limbs}]);"))
                }
                TypeKind::Text => {
                    ("C", format!("struct {name} {{ pub bytes: *const u8, pub length: u64 }}"))
                }
                TypeKind::Tuple { members } | TypeKind::Struct { members, .. } => {
                    let (body, positional) = self.body(members, 0, "pub ");
                    ("C", format!("struct {name}{body}{}", if positional { ";" } else { "" }))
                }
                TypeKind::Enum { tag, variants, .. } => {
                    let (mut item, mut scope) = (format!("enum {name} {{\n"), Scope::default());
                    let members = || variants.iter().flat_map(|variant| &variant.members);
                    let aligns = members().map(|member| self.interface.types[member.ty].align);
                    let payload = aligns.fold(tag.bytes(), u32::max);
                    for variant in variants {
                        let name = scope.claim(&rust_identifier(&variant.name));
                        let body = self.body(&variant.members, payload, "").0;
                        put!(item, "    {name}{body} = {},", variant.discriminant);
                    }
                    let has_payload = members().any(|it| self.interface.types[it.ty].bytes > 0);
                    (if has_payload { &format!("C, {tag}") } else { tag.name() }, item + "}")
                }
            };
            put!(
                text,
                "#[derive(Clone, Copy, Debug, PartialEq)]\n#[repr({representation})]\npub {item}"
            );
            put!(text, "const _: () = assert!(size_of::<{name}>() == {});\n", ty.bytes);
        }
    }
}

fn camel_case(words: &str) -> String {
    let capitalised = |word: &str| {
        let (first, rest) = word.split_at(word.len().min(1));
        first.to_uppercase() + rest
    };
    words.split('_').map(capitalised).collect()
}
