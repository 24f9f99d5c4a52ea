//! Whether the types of an interface that was read from a file can be followed.

use cranelift_entity::EntityRef;

use crate::{Interface, MAX_INSTANCE_BYTES, Member, Type, TypeId, TypeKind};

impl Interface {
    /// Every type that is named exists, and is as large as what it holds or describes.
    pub fn has_sound_types(&self) -> bool {
        let entries = self.entries.values().map(|entry| &entry.signature);
        let signatures = entries.chain(self.natives.values().map(|native| &native.signature));
        let mut named =
            signatures.flat_map(|it| it.parameters.iter().map(|it| it.ty).chain(it.result));
        let bytes = |ty| self.types.get(ty).map(|it| it.bytes);
        self.types.iter().all(|(id, ty)| holds_its_parts(self, id, ty))
            && named.all(|ty| self.types.is_valid(ty))
            && self.fields.values().all(|it| it.ty.is_none_or(|ty| bytes(ty) == Some(it.bytes)))
    }
}

/// Whether a type refers only to earlier ones, and is large enough for them.
fn holds_its_parts(interface: &Interface, id: TypeId, ty: &Type) -> bool {
    let room = u64::from(ty.bytes);
    let holds = |part: TypeId, offset: u32, count: u32| {
        part.index() < id.index()
            && u64::from(count) <= MAX_INSTANCE_BYTES
            && u64::from(offset) + u64::from(count) * u64::from(interface.types[part].bytes) <= room
    };
    let holds_all = |members: &[Member]| members.iter().all(|it| holds(it.ty, it.offset, 1));
    room <= MAX_INSTANCE_BYTES
        && match &ty.kind {
            TypeKind::Unit => true,
            TypeKind::Text => room == 16,
            TypeKind::Opaque { .. } => room == 8,
            TypeKind::Scalar(scalar) => ty.bytes == scalar.bytes(),
            TypeKind::Fixed { scalar, fraction_bits } => {
                ty.bytes == scalar.bytes() && *fraction_bits < scalar.bits()
            }
            TypeKind::Multiword { limb, limbs, .. } => {
                u64::from(*limbs) * u64::from(limb.bytes()) <= room
            }
            TypeKind::Newtype { inner, .. } => holds(*inner, 0, 1),
            TypeKind::Array { element, length } => holds(*element, 0, *length),
            TypeKind::Tuple { members } | TypeKind::Struct { members, .. } => holds_all(members),
            TypeKind::Enum { tag, variants, .. } => {
                tag.bytes() <= ty.bytes && variants.iter().all(|it| holds_all(&it.members))
            }
        }
}
