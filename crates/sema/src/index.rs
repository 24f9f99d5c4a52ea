//! What the checker learns about each name, kept for editors. It is as complete as the program's
//! mistakes allow.

use std::collections::{BTreeMap, BTreeSet};

use plimsoll_syntax::Span;

#[derive(Debug, Default)]
pub struct Index {
    /// A name that the checker will not find, and whose alternatives are wanted.
    pub(crate) cursor: Option<Span>,
    pub mentions: BTreeSet<Mention>,
    /// The types of variables and expressions: several, where a function has several instances.
    pub types: BTreeMap<Span, BTreeSet<String>>,
    /// The names that could stand at the cursor.
    pub offers: BTreeMap<String, NameKind>,
}

/// A name as written, and the name that declares what it means.
///
/// A declaration mentions itself, a later head the first, and a method that of its trait. The
/// shorthand in `Point { x }` is two mentions, of a member and of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mention {
    pub span: Span,
    pub declaration: Span,
    pub kind: NameKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameKind {
    Variable,
    /// A field or a variant.
    Member,
    Function,
    /// A type, a trait or a generic parameter.
    Type,
    /// A constant or a data block.
    Value,
    Module,
    /// A native, whose name is the host's to choose.
    Native,
}
