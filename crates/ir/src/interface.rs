//! What a host sees of a program: its types, data, entries, natives and fault sites.
//!
//! Sizes and offsets are the same on every target and on both engines. The C header, the reading
//! and printing of values and the entry checks all derive from these descriptions.

use cranelift_entity::{PrimaryMap, entity_impl};
use plimsoll_runtime::Scalar;
use serde::{Deserialize, Serialize};

use crate::{ConstId, FuncId};

/// The longest text that the host may hand in.
pub const MAX_HOST_TEXT_BYTES: u32 = 1024;

macro_rules! ids {
    ($($name:ident $prefix:literal,)*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(transparent)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}
pub(crate) use ids;

ids! { TypeId "type", FieldId "field", NativeId "native", SiteId "site", EntryId "entry", }

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Interface {
    /// Source file names, indexed by [`Location::file`].
    pub files: Vec<String>,
    /// A type refers only to types before it.
    pub types: PrimaryMap<TypeId, Type>,
    pub fields: PrimaryMap<FieldId, Field>,
    pub natives: PrimaryMap<NativeId, Native>,
    pub entries: PrimaryMap<EntryId, Entry>,
    pub sites: PrimaryMap<SiteId, Site>,
    /// The program asks to run only from bytecode whose signature has been verified.
    pub signed: bool,
    /// A hot swap may fill the private data, so nothing is assumed of it.
    pub replaceable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Type {
    /// A multiple of `align`.
    pub bytes: u32,
    pub align: u32,
    pub kind: TypeKind,
    /// What the source calls a scalar that has a name of its own, such as `Word`.
    #[serde(default)]
    pub alias: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TypeKind {
    Unit,
    /// `Word` is `i64` (or `i32` where the module pins it), `Byte` is `u8`, `Float` is `f64`.
    Scalar(Scalar),
    Fixed {
        scalar: Scalar,
        fraction_bits: u32,
    },
    /// Limbs of type `limb`, least significant first.
    Multiword {
        limb: Scalar,
        limbs: u32,
        fraction_bits: u32,
    },
    /// UTF-8 as the host sees it: a pointer at offset 0 and a `u64` length at offset 8.
    Text,
    /// A host's handle: a `u64` that the program only copies and compares.
    Opaque {
        name: String,
    },
    Newtype {
        name: String,
        inner: TypeId,
    },
    Array {
        element: TypeId,
        length: u32,
    },
    /// Members are named `0`, `1` and so on.
    Tuple {
        members: Vec<Member>,
    },
    Struct {
        name: String,
        members: Vec<Member>,
    },
    /// The discriminant is at offset 0. `Option<T>` is an enum named `Option`.
    Enum {
        name: String,
        tag: Scalar,
        variants: Vec<Variant>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub ty: TypeId,
    /// From the start of the whole value.
    pub offset: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variant {
    pub name: String,
    pub discriminant: i64,
    /// Positional members are named `0`, `1` and so on.
    pub members: Vec<Member>,
}

/// A part of the instance that lasts across calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub visibility: Visibility,
    /// The data block's name.
    pub block: String,
    pub name: String,
    pub bytes: u32,
    pub align: u32,
    /// How a host reads the bytes. Every shared field has one.
    pub ty: Option<TypeId>,
    /// The first value, where it is not all zeros.
    pub initial: Option<ConstId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Visibility {
    /// The host reads and writes it between calls.
    Shared,
    Private,
    /// Made by the compiler, such as a value that is live across a `yield`.
    Hidden,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Native {
    /// As the source writes it: `host::play`.
    pub name: String,
    /// The C function: `host_play`. Unique, even where instances of `println` share a name.
    pub symbol: String,
    pub signature: Signature,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// As the source writes it: `main`, or the name of an `export fn`.
    pub name: String,
    pub kind: EntryKind,
    pub signature: Signature,
    /// Takes the signature's [`Interface::arguments`]. A step's function returns a `bool` that
    /// says whether the stream is done; any other returns nothing.
    pub function: FuncId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EntryKind {
    Function,
    /// One step of `loop main`.
    Loop,
    /// One step of `yield main`, which may finish.
    Coroutine,
    /// Gives the state its first value. Added by [`crate::place`].
    Init,
}

impl Entry {
    pub fn is_step(&self) -> bool {
        matches!(self.kind, EntryKind::Loop | EntryKind::Coroutine)
    }

    /// What follows the module's name in the entry's C symbol.
    pub fn symbol_suffix(&self) -> &str {
        if self.is_step() { "step" } else { &self.name }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub parameters: Vec<Parameter>,
    /// Absent where the result is `()`.
    pub result: Option<TypeId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    pub name: String,
    /// For a reference, the type behind it; for a slice, the element type.
    pub ty: TypeId,
    pub passing: Passing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Passing {
    Value,
    Reference { mutable: bool },
    Slice { mutable: bool, max_length: u32 },
}

impl Passing {
    pub fn is_mutable(self) -> bool {
        matches!(self, Self::Reference { mutable: true } | Self::Slice { mutable: true, .. })
    }
}

/// The C arguments that carry one parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Carrier {
    /// No argument: the value is `()`.
    Nothing,
    Scalar(Scalar),
    Pointer,
    /// A pointer and a `size_t`, which is a `u64` in the IR: a slice or `Text`.
    PointerAndLength,
}

impl Carrier {
    /// The IR types of the arguments. A `bool` travels as a `u8`, as the host is not trusted.
    pub fn scalars(self) -> impl Iterator<Item = Scalar> {
        match self {
            Self::Nothing => [None, None],
            Self::Scalar(Scalar::Bool) => [Some(Scalar::U8), None],
            Self::Scalar(scalar) => [Some(scalar), None],
            Self::Pointer => [Some(Scalar::Ptr), None],
            Self::PointerAndLength => [Some(Scalar::Ptr), Some(Scalar::U64)],
        }
        .into_iter()
        .flatten()
    }
}

impl Interface {
    /// Whether a field may hold anything at all when a call begins.
    pub fn host_writes(&self, field: &Field) -> bool {
        field.visibility == Visibility::Shared
            || self.replaceable && field.visibility == Visibility::Private
    }

    pub fn carrier(&self, parameter: &Parameter) -> Carrier {
        match parameter.passing {
            Passing::Value => self.value_carrier(parameter.ty),
            Passing::Reference { .. } => Carrier::Pointer,
            Passing::Slice { .. } => Carrier::PointerAndLength,
        }
    }

    /// How a value of this type is passed. An enum with no payload goes as its discriminant.
    pub fn value_carrier(&self, ty: TypeId) -> Carrier {
        match &self.types[ty].kind {
            TypeKind::Unit => Carrier::Nothing,
            TypeKind::Scalar(scalar) | TypeKind::Fixed { scalar, .. } => Carrier::Scalar(*scalar),
            TypeKind::Opaque { .. } => Carrier::Scalar(Scalar::U64),
            TypeKind::Text => Carrier::PointerAndLength,
            TypeKind::Newtype { inner, .. } => self.value_carrier(*inner),
            TypeKind::Enum { tag, variants, .. }
                if variants.iter().all(|variant| variant.members.is_empty()) =>
            {
                Carrier::Scalar(*tag)
            }
            _ => Carrier::Pointer,
        }
    }

    /// The arguments of the C function, without the instance: the parameters' carriers, then a
    /// pointer to the result if there is one.
    pub fn arguments(&self, signature: &Signature) -> Vec<Scalar> {
        let parameters = signature.parameters.iter();
        parameters
            .flat_map(|parameter| self.carrier(parameter).scalars())
            .chain(signature.result.map(|_| Scalar::Ptr))
            .collect()
    }

    pub fn entry_named(&self, name: &str) -> Option<EntryId> {
        let mut entries = self.entries.iter();
        entries.find(|(_, e)| e.name == name && e.kind != EntryKind::Init).map(|(id, _)| id)
    }
}

/// A place in the source. Lines and columns count from 1, columns and lengths in characters.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Location {
    pub file: u32,
    pub line: u32,
    pub column: u32,
    pub length: u32,
}

/// Where and why a step can fault. Several instructions may share one site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Site {
    pub kind: FaultKind,
    #[serde(default)]
    pub location: Location,
    /// The check is on what the host supplied, so it stays and `--deny-faults` does not count it.
    #[serde(default)]
    pub guards_host: bool,
    /// The site is inside `checked { … }`.
    #[serde(default)]
    pub deep: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum FaultKind {
    Overflow,
    Negation,
    Shift,
    Division,
    Index,
    Slice,
    Narrowing,
    Truncation,
    Limit,
    Assert,
    Refinement,
    Discriminant,
    Overlap,
    Native,
}

impl FaultKind {
    pub const ALL: [Self; 14] = {
        use FaultKind::*;
        [
            Overflow,
            Negation,
            Shift,
            Division,
            Index,
            Slice,
            Narrowing,
            Truncation,
            Limit,
            Assert,
            Refinement,
            Discriminant,
            Overlap,
            Native,
        ]
    };

    pub const fn name(self) -> &'static str {
        match self {
            Self::Overflow => "overflow",
            Self::Negation => "negation",
            Self::Shift => "shift",
            Self::Division => "division",
            Self::Index => "index",
            Self::Slice => "slice",
            Self::Narrowing => "narrowing",
            Self::Truncation => "truncation",
            Self::Limit => "limit",
            Self::Assert => "assert",
            Self::Refinement => "refinement",
            Self::Discriminant => "discriminant",
            Self::Overlap => "overlap",
            Self::Native => "native",
        }
    }

    /// What went wrong, as a clause.
    pub const fn meaning(self) -> &'static str {
        match self {
            Self::Overflow => "the result does not fit its type",
            Self::Negation => "the negated value does not fit its type",
            Self::Shift => "the count is outside the width of the type",
            Self::Division => "the divisor is 0, or the quotient does not fit",
            Self::Index => "the position is outside the array or slice",
            Self::Slice => "the range is reversed, passes the end or is longer than declared",
            Self::Narrowing => "the value does not fit the target type",
            Self::Truncation => "the float is NaN or outside the target type",
            Self::Limit => "the loop needs more passes than it is allowed",
            Self::Assert => "the condition is false",
            Self::Refinement => "the value breaks the predicate of its type",
            Self::Discriminant => "the value is no variant of its type",
            Self::Overlap => "two of the references, the instance and the result share memory",
            Self::Native => "the host's function reported an error",
        }
    }
}
