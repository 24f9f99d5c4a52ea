//! The types of a checked program. They are interned: equal types have equal ids.

use std::ops::{Index, RangeInclusive};

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

use super::FuncId;

/// Names a [`Type`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeId(u32);
entity_impl!(TypeId, "type");

impl TypeId {
    /// `()`, in every table.
    pub const UNIT: TypeId = TypeId(0);
}

/// An integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IntType {
    pub bits: u8,
    pub signed: bool,
    /// True of `Word` and `Byte`. The exact types fault where these wrap.
    pub wraps: bool,
}

impl IntType {
    pub const BYTE: IntType = IntType { bits: 8, signed: false, wraps: true };

    /// `Word` at the given width.
    pub fn word(bits: u8) -> IntType {
        IntType { bits, signed: true, wraps: true }
    }

    /// All values of the type.
    pub fn range(self) -> RangeInclusive<i128> {
        let count = 1i128 << self.bits;
        if self.signed { -count / 2..=count / 2 - 1 } else { 0..=count - 1 }
    }
}

/// A floating-point type. `Float` and `f64` differ only in name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatType {
    Float,
    F32,
    F64,
}

/// A field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub name: String,
    pub ty: TypeId,
}

/// A variant of an enum.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub name: String,
    pub discriminant: i64,
    pub fields: Vec<TypeId>,
    /// Empty unless the variant is declared with braces.
    pub field_names: Vec<String>,
}

/// A type. No type contains itself. A nominal type's `name` is the one that values print with,
/// without generic arguments: `Option`, `Mode`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Unit,
    Bool,
    Int(IntType),
    Float(FloatType),
    /// A `Word` scaled by `2^-frac`.
    Fixed {
        frac: u8,
    },
    /// `words` limbs, least significant first, scaled by `2^-frac`.
    Multiword {
        words: u32,
        frac: u32,
    },
    Text,
    /// A handle of the host, which a program can only pass on and compare.
    Opaque {
        name: String,
    },
    Tuple(Vec<TypeId>),
    /// `len` is positive.
    Array {
        element: TypeId,
        len: u64,
    },
    Struct {
        name: String,
        fields: Vec<Field>,
    },
    /// Has at least one variant. `Option<T>` is `None = 0, Some(T) = 1`.
    Enum {
        name: String,
        variants: Vec<Variant>,
    },
    /// Stored as `inner`. `predicate` is a `fn(inner) -> bool` that holds of every value.
    Newtype {
        name: String,
        inner: TypeId,
        predicate: Option<FuncId>,
    },
    /// `&T` or `&mut T`.
    Ref {
        target: TypeId,
        mutable: bool,
    },
    /// `[T]` or `[T; ..=max]`. Only a reference's target or a place has this type.
    Slice {
        element: TypeId,
        max: Option<u64>,
    },
}

/// The table of a program's types. A type's parts have lower ids than the type.
#[derive(Debug)]
pub struct Types {
    types: PrimaryMap<TypeId, Type>,
    ids: FxHashMap<Type, TypeId>,
}

impl Default for Types {
    fn default() -> Types {
        let mut types = Types { types: PrimaryMap::new(), ids: FxHashMap::default() };
        types.intern(Type::Unit);
        types
    }
}

impl Types {
    pub fn intern(&mut self, ty: Type) -> TypeId {
        *self.ids.entry(ty).or_insert_with_key(|ty| self.types.push(ty.clone()))
    }
}

impl Index<TypeId> for Types {
    type Output = Type;

    fn index(&self, id: TypeId) -> &Type {
        &self.types[id]
    }
}
