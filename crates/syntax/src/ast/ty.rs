//! Types as they are written, and generic parameters and arguments.

use super::{ExprId, Ident, Path, TypeId};
use crate::Span;

#[derive(Clone, Debug)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum TypeKind {
    /// Any named type, built in or not: `u8`, `Self`, `Fixed<16>`, `Option<T>`, `dsp::Fir<8>`.
    Path(Path),
    /// `()` when empty. It never has one element: `(T)` is `T`.
    Tuple(Vec<TypeId>),
    /// `[T; N]`.
    Array {
        element: TypeId,
        length: ExprId,
    },
    /// `[T]` or `[T; ..=N]`. It has meaning only behind a reference, which the parser does not check.
    Slice {
        element: TypeId,
        longest: Option<ExprId>,
    },
    /// `&T` or `&mut T`.
    Ref {
        mutable: bool,
        target: TypeId,
    },
    /// `T@L` or `T@{A, B}`; when `negative`, `T@!L` or `T@{!A, !B}`.
    Labelled {
        inner: TypeId,
        labels: Vec<Ident>,
        negative: bool,
    },
    Error,
}

/// An argument between `<` and `>`.
#[derive(Clone, Copy, Debug)]
pub enum GenericArg {
    /// A lone path is parsed as a type even where it names a constant (`n`, `SIZE`, `dsp::TAPS`):
    /// only name resolution can tell them apart.
    Type(TypeId),
    /// A literal, or arithmetic.
    Const(ExprId),
}

/// `T`, `T: A + B`, `const n` or `const N: Word`.
#[derive(Clone, Debug)]
pub struct GenericParam {
    pub name: Ident,
    pub kind: GenericParamKind,
}

#[derive(Clone, Debug)]
pub enum GenericParamKind {
    Type { bounds: Vec<Path> },
    Const { ty: Option<TypeId> },
}
