//! How large a [`super::Value`] of a type is. Bytes do not tell, as a type of no size can double at
//! each level.

use std::collections::HashMap;

use plimsoll_ir::{Interface, Member, TypeId, TypeKind};

/// The most parts of a value that is read or printed. Each takes some fifty bytes or more.
pub const MAX_PARTS: u64 = 1 << 23;

/// The most numbers, texts and aggregates in a value of this type. It saturates.
pub fn parts(interface: &Interface, ty: TypeId) -> u64 {
    Counter { interface, known: HashMap::new() }.of(ty)
}

struct Counter<'a> {
    interface: &'a Interface,
    known: HashMap<TypeId, u64>,
}

impl Counter<'_> {
    fn of(&mut self, ty: TypeId) -> u64 {
        if let Some(&count) = self.known.get(&ty) {
            return count;
        }
        let inside = match &self.interface.types[ty].kind {
            &TypeKind::Array { element, length } => self.of(element).saturating_mul(length.into()),
            &TypeKind::Newtype { inner, .. } => self.of(inner),
            &TypeKind::Multiword { limbs, .. } => limbs.into(),
            TypeKind::Tuple { members } | TypeKind::Struct { members, .. } => self.sum(members),
            TypeKind::Enum { variants, .. } => {
                variants.iter().map(|it| self.sum(&it.members)).max().unwrap_or(0)
            }
            _ => return 1,
        };
        *self.known.entry(ty).or_insert(inside.saturating_add(1))
    }

    fn sum(&mut self, members: &[Member]) -> u64 {
        members.iter().fold(0, |sum, member| sum.saturating_add(self.of(member.ty)))
    }
}
