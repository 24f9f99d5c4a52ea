//! Rust values as a program's values. Types are matched once, by `fits`; after that, conversion
//! follows the offsets in the program's interface, and for a number it reduces to a move.

#![allow(unsafe_code)]

use std::mem::offset_of;

use arrayvec::ArrayVec;
use bytemuck::Pod;
use plimsoll_ir::{Carrier, Interface, Member, Scalar, TypeId, TypeKind, Variant};

use super::text::Texts;
use super::{Argument, ByValue, is_plain_record, plain};

/// A Rust type that stands for a type of the program. Derive it for structs and enums: names and
/// order of fields and variants must match, and a tuple struct of one field stands for a newtype.
///
/// # Safety
/// Native code trusts what these items say. So a type fits only a type of the program that it
/// writes whole, `write` hands each part all the bytes from that part on, and the constants are true
/// of every type that it fits.
pub unsafe trait Data: Argument<Way = ByValue> + Send + 'static {
    /// Set by a type that always travels as this scalar.
    const SCALAR: Option<Scalar> = None;

    /// The type has the program's layout and no padding, and any bytes are a value of it. Such
    /// values are used where they lie.
    const IS_PLAIN: bool = false;

    fn fits(ty: Described) -> bool;

    /// `ty` fits, and `bytes` starts with room for it.
    fn write(&self, ty: Described, bytes: &mut [u8]);

    /// Gives `None` if the bytes are no value of the type.
    fn read(ty: Described, bytes: &[u8]) -> Option<Self>;
}

/// A type in a program's interface.
#[derive(Clone, Copy)]
pub struct Described<'a> {
    pub(super) interface: &'a Interface,
    pub(super) id: TypeId,
    /// Where the bytes of any text in the value are.
    pub(super) texts: Option<&'a dyn Texts>,
}

/// A variant's name, and each member's name and test. A struct has one variant, named `""`.
pub type Shape<'a> = (&'a str, &'a [(&'a str, fn(Described) -> bool)]);

impl<'a> Described<'a> {
    #[inline]
    pub(super) fn new(interface: &'a Interface, id: TypeId) -> Self {
        Self { interface, id, texts: None }
    }

    #[inline]
    pub(super) fn with_texts(self, texts: &'a dyn Texts) -> Self {
        Self { texts: Some(texts), ..self }
    }

    #[inline]
    pub fn kind(self) -> &'a TypeKind {
        &self.interface.types[self.id].kind
    }

    #[inline]
    pub fn bytes(self) -> usize {
        self.interface.types[self.id].bytes as usize
    }

    #[inline]
    pub(super) fn part(self, id: TypeId) -> Self {
        Self { id, ..self }
    }

    #[inline]
    pub(super) fn carrier<T: Data>(self) -> Carrier {
        T::SCALAR.map_or_else(|| self.interface.value_carrier(self.id), Carrier::Scalar)
    }

    #[inline]
    fn members(self, variant: usize) -> &'a [Member] {
        match self.kind() {
            TypeKind::Tuple { members } | TypeKind::Struct { members, .. } => members,
            TypeKind::Enum { variants, .. } => &variants[variant].members,
            _ => &[],
        }
    }

    #[inline]
    fn member(self, variant: usize, index: usize) -> (Self, usize) {
        match *self.kind() {
            TypeKind::Newtype { inner, .. } => (self.part(inner), 0),
            _ => {
                let member = &self.members(variant)[index];
                (self.part(member.ty), member.offset as usize)
            }
        }
    }

    pub fn has_variants(self, shapes: &[Shape]) -> bool {
        let has_members = |variant, (_, wanted): &Shape| {
            let members = self.members(variant);
            members.len() == wanted.len()
                && members
                    .iter()
                    .zip(*wanted)
                    .all(|(it, (name, fits))| it.name == *name && fits(self.part(it.ty)))
        };
        match (self.kind(), shapes) {
            (TypeKind::Newtype { inner, .. }, [("", [("0", fits)])]) => fits(self.part(*inner)),
            (TypeKind::Tuple { .. } | TypeKind::Struct { .. }, [shape @ ("", _)]) => {
                has_members(0, shape)
            }
            (TypeKind::Enum { variants, .. }, _) if variants.len() == shapes.len() => {
                let mut pairs = variants.iter().zip(shapes).enumerate();
                pairs.all(|(position, (variant, shape))| {
                    variant.name == shape.0 && has_members(position, shape)
                })
            }
            _ => false,
        }
    }

    /// As [`Self::has_variants`], for the type `T` that has these.
    pub fn stands_for<T: Data>(self, shapes: &[Shape]) -> bool {
        self.has_variants(shapes) && (!T::IS_PLAIN || self.bytes() == size_of::<T>())
    }

    #[inline]
    pub fn write_variant(self, variant: usize, bytes: &mut [u8]) {
        if let TypeKind::Enum { tag, variants, .. } = self.kind() {
            tag.write(variants[variant].discriminant as u64, bytes);
        }
    }

    #[inline]
    pub fn read_variant(self, bytes: &[u8]) -> Option<usize> {
        let TypeKind::Enum { tag, variants, .. } = self.kind() else { return Some(0) };
        let discriminant = tag.try_read(bytes)? as i64;
        // Most enums count from zero.
        let is_it = |variant: &Variant| variant.discriminant == discriminant;
        let counted = Some(discriminant as usize).filter(|&it| variants.get(it).is_some_and(is_it));
        counted.or_else(|| variants.iter().position(is_it))
    }

    pub fn write_member<T: Data>(self, variant: usize, index: usize, value: &T, bytes: &mut [u8]) {
        let (ty, offset) = self.member(variant, index);
        value.write(ty, &mut bytes[offset..]);
    }

    pub fn read_member<T: Data>(self, variant: usize, index: usize, bytes: &[u8]) -> Option<T> {
        let (ty, offset) = self.member(variant, index);
        T::read(ty, &bytes[offset..])
    }

    /// Writes values of this type one after another.
    pub(super) fn write_all<T: Data>(self, values: &[T], bytes: &mut [u8]) {
        if let Some(own) = plain::as_bytes(values) {
            return bytes[..own.len()].copy_from_slice(own);
        }
        let stride = self.bytes();
        values
            .iter()
            .enumerate()
            .for_each(|(index, value)| value.write(self, &mut bytes[index * stride..]));
    }

    pub(super) fn read_nth<T: Data>(self, index: usize, bytes: &[u8]) -> Option<T> {
        T::read(self, &bytes[index * self.bytes()..])
    }
}

macro_rules! by_value {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)*> Argument for $ty {
            type Way = ByValue;
        }
    )*};
}

macro_rules! numbers {
    ($($ty:ident $scalar:ident)*) => {$(
        by_value!([] $ty);

        // SAFETY: it fits only the type whose bytes it writes.
        unsafe impl Data for $ty {
            const SCALAR: Option<Scalar> = Some(Scalar::$scalar);
            const IS_PLAIN: bool = cfg!(target_endian = "little");

            fn fits(ty: Described) -> bool {
                match ty.kind() {
                    TypeKind::Opaque { .. } => Self::SCALAR == Some(Scalar::U64),
                    kind => *kind == TypeKind::Scalar(Scalar::$scalar),
                }
            }

            #[inline]
            fn write(&self, _: Described, bytes: &mut [u8]) {
                bytes[..size_of::<Self>()].copy_from_slice(&self.to_le_bytes());
            }

            #[inline]
            fn read(_: Described, bytes: &[u8]) -> Option<Self> {
                bytes.first_chunk().copied().map(Self::from_le_bytes)
            }
        }
    )*};
}

numbers!(i8 I8 i16 I16 i32 I32 i64 I64 u8 U8 u16 U16 u32 U32 u64 U64 f32 F32 f64 F64);

/// The raw bits of a `Fixed<FRACTION_BITS>`. `Raw` is the module's `Word`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Fixed<const FRACTION_BITS: u32, Raw = i64>(pub Raw);

/// The limbs of a `Multiword<LIMBS, FRACTION_BITS>`, lowest first. `Limb` is the module's `Word`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Multiword<const LIMBS: usize, const FRACTION_BITS: u32 = 0, Limb = i64>(
    pub [Limb; LIMBS],
);

by_value!([const N: usize, const F: u32, Limb: Data + Pod] Multiword<N, F, Limb>);

// SAFETY: it fits only the type whose bytes it writes.
unsafe impl<const N: usize, const F: u32, Limb: Data + Pod> Data for Multiword<N, F, Limb> {
    const IS_PLAIN: bool = Limb::IS_PLAIN;

    fn fits(ty: Described) -> bool {
        let kind = |limb| TypeKind::Multiword { limb, limbs: N as u32, fraction_bits: F };
        Limb::SCALAR.is_some_and(|limb| *ty.kind() == kind(limb))
    }

    fn write(&self, _: Described, bytes: &mut [u8]) {
        bytes[..size_of::<Self>()].copy_from_slice(bytemuck::cast_slice(&self.0));
    }

    fn read(_: Described, bytes: &[u8]) -> Option<Self> {
        let mut limbs = [Limb::zeroed(); N];
        bytemuck::cast_slice_mut(&mut limbs).copy_from_slice(bytes.get(..size_of::<Self>())?);
        Some(Self(limbs))
    }
}

by_value!([] (), [] bool, [const N: u32, Raw: Data] Fixed<N, Raw>);
by_value!([T: Data] Option<T>, [T: Data, const N: usize] [T; N]);

// SAFETY: it fits only the type whose bytes it writes.
unsafe impl Data for () {
    fn fits(ty: Described) -> bool {
        *ty.kind() == TypeKind::Unit
    }

    fn write(&self, _: Described, _: &mut [u8]) {}

    #[inline]
    fn read(_: Described, _: &[u8]) -> Option<Self> {
        Some(())
    }
}

// SAFETY: it fits only the type whose bytes it writes.
unsafe impl Data for bool {
    const SCALAR: Option<Scalar> = Some(Scalar::Bool);

    fn fits(ty: Described) -> bool {
        *ty.kind() == TypeKind::Scalar(Scalar::Bool)
    }

    #[inline]
    fn write(&self, ty: Described, bytes: &mut [u8]) {
        u8::from(*self).write(ty, bytes);
    }

    #[inline]
    fn read(ty: Described, bytes: &[u8]) -> Option<Self> {
        u8::read(ty, bytes).filter(|&byte| byte <= 1).map(|byte| byte == 1)
    }
}

// SAFETY: it fits only the type whose bytes it writes.
unsafe impl<const N: u32, Raw: Data> Data for Fixed<N, Raw> {
    const SCALAR: Option<Scalar> = Raw::SCALAR;
    const IS_PLAIN: bool = Raw::IS_PLAIN;

    fn fits(ty: Described) -> bool {
        Raw::SCALAR.is_some_and(|scalar| *ty.kind() == TypeKind::Fixed { scalar, fraction_bits: N })
    }

    fn write(&self, ty: Described, bytes: &mut [u8]) {
        self.0.write(ty, bytes);
    }

    fn read(ty: Described, bytes: &[u8]) -> Option<Self> {
        Raw::read(ty, bytes).map(Self)
    }
}

// SAFETY: it fits only the type whose bytes it writes.
unsafe impl<T: Data> Data for Option<T> {
    fn fits(ty: Described) -> bool {
        ty.has_variants(&[("None", &[]), ("Some", &[("0", T::fits)])])
    }

    fn write(&self, ty: Described, bytes: &mut [u8]) {
        ty.write_variant(self.is_some().into(), bytes);
        self.iter().for_each(|value| ty.write_member(1, 0, value, bytes));
    }

    fn read(ty: Described, bytes: &[u8]) -> Option<Self> {
        Some(if ty.read_variant(bytes)? == 0 { None } else { Some(ty.read_member(1, 0, bytes)?) })
    }
}

fn element(array: Described) -> Described {
    match *array.kind() {
        TypeKind::Array { element, .. } => array.part(element),
        _ => array,
    }
}

// SAFETY: it fits only the type whose bytes it writes.
unsafe impl<T: Data, const N: usize> Data for [T; N] {
    const IS_PLAIN: bool = T::IS_PLAIN;

    fn fits(ty: Described) -> bool {
        matches!(*ty.kind(), TypeKind::Array { length, .. } if length as usize == N)
            && T::fits(element(ty))
    }

    fn write(&self, ty: Described, bytes: &mut [u8]) {
        element(ty).write_all(self, bytes);
    }

    fn read(ty: Described, bytes: &[u8]) -> Option<Self> {
        if Self::IS_PLAIN {
            return plain::read(bytes);
        }
        let mut values = ArrayVec::new();
        for index in 0..N {
            values.push(element(ty).read_nth(index, bytes)?);
        }
        values.into_inner().ok()
    }
}

macro_rules! tuple {
    ($($name:ident $index:tt)*) => {
        by_value!([$($name: Data),*] ($($name,)*));

        // SAFETY: it fits only the type whose bytes it writes.
        unsafe impl<$($name: Data),*> Data for ($($name,)*) {
            const IS_PLAIN: bool = is_plain_record(
                size_of::<Self>(),
                &[$(($name::IS_PLAIN, offset_of!(Self, $index), size_of::<$name>())),*],
            );

            fn fits(ty: Described) -> bool {
                ty.stands_for::<Self>(&[("", &[$((stringify!($index), $name::fits)),*])])
            }

            fn write(&self, ty: Described, bytes: &mut [u8]) {
                $(ty.write_member(0, $index, &self.$index, bytes);)*
            }

            fn read(ty: Described, bytes: &[u8]) -> Option<Self> {
                Some(($(ty.read_member::<$name>(0, $index, bytes)?,)*))
            }
        }
    };
}

for_each_arity!(tuple);
