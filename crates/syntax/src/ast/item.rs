//! What a file declares. Items may come in any order.

use super::{BlockId, ExprId, FunctionId, GenericParam, Ident, Path, PatternId, TypeId};
use crate::Span;

#[derive(Clone, Debug)]
pub struct Item {
    pub kind: ItemKind,
    /// Whether `pub` precedes it.
    pub public: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ItemKind {
    Use(Use),
    /// `import dsp;`
    Import(Ident),
    Require(Require),
    Const(Const),
    Struct(Struct),
    Enum(Enum),
    Newtype(Newtype),
    Data(Data),
    Trait(Trait),
    Impl(Impl),
    /// One head. The heads of a multi-headed function are separate items.
    Function(FunctionId),
    /// A declaration too broken to keep, with its name if it got that far: uses of that name
    /// deserve no second error.
    Error(Option<Ident>),
}

/// `use host::play`, `use external host::read(Word) -> Word` or `use audio::*`.
#[derive(Clone, Debug)]
pub struct Use {
    pub external: bool,
    /// With `wildcard`, the segments before `::*`.
    pub path: Path,
    pub wildcard: bool,
    pub signature: Option<NativeSignature>,
}

#[derive(Clone, Debug)]
pub struct NativeSignature {
    pub params: Vec<NativeParam>,
    /// Absent for `()`.
    pub result: Option<TypeId>,
    pub span: Span,
}

/// `Word` or `channel: Word`.
#[derive(Clone, Debug)]
pub struct NativeParam {
    pub name: Option<Ident>,
    pub ty: TypeId,
}

/// `require word >= 32;`, or when `exact`, `require word == 32;`.
#[derive(Clone, Debug)]
pub struct Require {
    pub exact: bool,
    pub word_bits: u64,
}

/// `const NAME: T = value;`
#[derive(Clone, Debug)]
pub struct Const {
    pub name: Ident,
    pub ty: Option<TypeId>,
    pub value: ExprId,
}

#[derive(Clone, Debug)]
pub struct Struct {
    pub name: Ident,
    pub generics: Vec<GenericParam>,
    pub fields: Vec<Field>,
}

/// A field of a struct, a variant or a data block. Only the last kind can have a `value`.
#[derive(Clone, Debug)]
pub struct Field {
    pub name: Ident,
    pub ty: TypeId,
    pub value: Option<ExprId>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Enum {
    pub name: Ident,
    pub generics: Vec<GenericParam>,
    pub variants: Vec<Variant>,
}

/// `Idle`, `Run(Word) = 3` or `Move { x: Word }`.
#[derive(Clone, Debug)]
pub struct Variant {
    pub name: Ident,
    pub payload: Vec<TypeId>,
    /// One name for each payload type if they were written in braces, else none.
    pub field_names: Vec<Ident>,
    /// The parser does not look for duplicates.
    pub discriminant: Option<ExprId>,
    pub span: Span,
}

/// `newtype Percent = Word where in_range with saturate_max = 100, saturate_min = 0;`
#[derive(Clone, Debug)]
pub struct Newtype {
    pub name: Ident,
    pub underlying: TypeId,
    pub predicate: Option<Path>,
    pub saturate_max: Option<ExprId>,
    pub saturate_min: Option<ExprId>,
}

#[derive(Clone, Debug)]
pub struct Data {
    pub kind: DataKind,
    pub name: Ident,
    pub fields: Vec<Field>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DataKind {
    /// `shared data`, or bare `data`.
    Shared,
    Private,
    Const,
}

#[derive(Clone, Debug)]
pub struct Trait {
    pub name: Ident,
    pub generics: Vec<GenericParam>,
    /// None has a body.
    pub methods: Vec<FunctionId>,
}

/// `impl<T> Trait for Type { … }`, or with no trait an inherent `impl`.
#[derive(Clone, Debug)]
pub struct Impl {
    pub generics: Vec<GenericParam>,
    pub trait_path: Option<Path>,
    pub self_type: TypeId,
    pub methods: Vec<FunctionId>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub modifiers: Modifiers,
    pub category: Category,
    pub name: Ident,
    pub generics: Vec<GenericParam>,
    pub params: Vec<Param>,
    /// Absent for `()`.
    pub result: Option<TypeId>,
    /// `when guard`.
    pub guard: Option<ExprId>,
    /// Absent exactly in a trait.
    pub body: Option<BlockId>,
    pub span: Span,
}

/// Where each modifier was written, if it was.
#[derive(Clone, Copy, Debug, Default)]
pub struct Modifiers {
    /// `pub`, which for a free function is also in [`Item::public`].
    pub public: Option<Span>,
    pub export: Option<Span>,
    pub signed: Option<Span>,
    pub ephemeral: Option<Span>,
    pub pure: Option<Span>,
}

/// The word that opens a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Category {
    Fn,
    Yield,
    Loop,
}

/// `pattern` or `pattern: Type`.
///
/// `self` is a binding like any other. `&self` and `&mut self` are that binding with the type
/// `&Self` or `&mut Self`. In a trait, a lone type is a wildcard with that type.
#[derive(Clone, Debug)]
pub struct Param {
    pub pattern: PatternId,
    pub ty: Option<TypeId>,
    pub span: Span,
}
