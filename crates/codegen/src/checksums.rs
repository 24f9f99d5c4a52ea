//! Checksums by which a host or a hot swap tells whether two programs mean the same by a type.

use cranelift_entity::SecondaryMap;
use crc::{CRC_64_XZ, Crc};
use plimsoll_ir::{Interface, Member, Passing, Signature, TypeId, TypeKind};

/// Never 0, which stands for none.
pub(crate) fn checksum(text: &str) -> u64 {
    static CRC: Crc<u64> = Crc::<u64>::new(&CRC_64_XZ);
    CRC.checksum(text.as_bytes()).max(1)
}

/// Types have the same checksum if they have the same names, parts and bytes.
pub(crate) fn type_checksums(interface: &Interface) -> SecondaryMap<TypeId, u64> {
    let mut sums = SecondaryMap::new();
    for (id, ty) in &interface.types {
        let list = |members: &[Member]| -> String {
            members.iter().map(|it| format!("{}@{}:{},", it.name, it.offset, sums[it.ty])).collect()
        };
        let text = match &ty.kind {
            TypeKind::Unit => "()".into(),
            TypeKind::Text => "text".into(),
            TypeKind::Scalar(scalar) => scalar.to_string(),
            TypeKind::Fixed { scalar, fraction_bits } => format!("fixed {scalar} {fraction_bits}"),
            TypeKind::Multiword { limb, fraction_bits, .. } => {
                format!("multiword {limb} {fraction_bits}")
            }
            TypeKind::Opaque { name } => format!("opaque {name}"),
            TypeKind::Newtype { name, inner } => format!("newtype {name} {}", sums[*inner]),
            TypeKind::Array { element, length } => format!("[{};{length}]", sums[*element]),
            TypeKind::Tuple { members } => format!("({})", list(members)),
            TypeKind::Struct { name, members } => format!("struct {name} {}", list(members)),
            TypeKind::Enum { name, tag, variants } => {
                let variants = variants.iter();
                let variants = variants
                    .map(|it| format!("{}={}({})", it.name, it.discriminant, list(&it.members)));
                format!("enum {name} {tag} {}", variants.collect::<String>())
            }
        };
        sums[id] = checksum(&format!("{} {text}", ty.bytes));
    }
    sums
}

/// The name of each entry and then of each native, with `#` and a checksum of its signature.
///
/// A slice's longest length is left out, as the program checks that itself.
pub(crate) fn typed_names(interface: &Interface) -> Vec<String> {
    let sums = type_checksums(interface);
    let typed = |(name, signature): (&String, &Signature)| {
        let parameters = signature.parameters.iter().map(|it| {
            let form = match it.passing {
                Passing::Value => "value",
                Passing::Reference { .. } => "reference",
                Passing::Slice { .. } => "slice",
            };
            format!("{form} {} {},", it.passing.is_mutable(), sums[it.ty])
        });
        let result = signature.result.map_or(0, |ty| sums[ty]);
        let text = format!("{} {result}", parameters.collect::<String>());
        format!("{name}#{:08x}", checksum(&text) as u32)
    };
    let entries = interface.entries.values().map(|it| (&it.name, &it.signature));
    entries
        .chain(interface.natives.values().map(|it| (&it.name, &it.signature)))
        .map(typed)
        .collect()
}
