//! The syntax tree.
//!
//! One [`Ast`] holds the nodes of every file of a compilation, so an id alone names a node and can
//! key a side table. Each file is a [`Module`]. The tree records what was written and resolves
//! nothing: `Word`, `Option` and `Fixed` are paths like any other. An `Error` node stands where a
//! mistake has been reported already, and later passes say nothing more about it.

mod expr;
mod item;
mod pattern;
mod ty;

use cranelift_entity::{PrimaryMap, entity_impl};
pub use expr::*;
pub use item::*;
pub use pattern::*;
pub use ty::*;

use crate::{FileId, Span};

/// The text of a name. It derefs to `str` and is cheap to clone.
pub type Name = smol_str::SmolStr;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ident {
    pub name: Name,
    pub span: Span,
}

impl Ident {
    /// Whether the name starts with a capital, as those of types, variants and constants do.
    pub fn is_upper(&self) -> bool {
        self.name.starts_with(|first: char| first.is_ascii_uppercase())
    }
}

/// `x`, `dsp::Filter`, `Buf<Word, 8>`, `f::<4>` or `Opt::<4>::Some`.
#[derive(Clone, Debug)]
pub struct Path {
    /// Never empty.
    pub segments: Vec<Ident>,
    /// The one argument list that a path may have, whichever segment it followed.
    pub args: Vec<GenericArg>,
    pub span: Span,
}

impl Path {
    /// The name, if the path is nothing more than one.
    pub fn as_ident(&self) -> Option<&Ident> {
        match &self.segments[..] {
            [only] if self.args.is_empty() => Some(only),
            _ => None,
        }
    }

    pub fn last(&self) -> &Ident {
        self.segments.last().expect("a path has a segment")
    }
}

/// Shows the segments joined by `::`, without arguments.
impl std::fmt::Display for Path {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<&str> = self.segments.iter().map(|segment| segment.name.as_str()).collect();
        f.write_str(&names.join("::"))
    }
}

/// One parsed file.
#[derive(Clone, Debug)]
pub struct Module {
    pub file: FileId,
    pub items: Vec<Item>,
    /// Every comment in order, with its delimiters. A `#!` first line is one.
    pub comments: Vec<Span>,
}

macro_rules! arenas {
    ($($field:ident: $id:ident => $node:ident, $prefix:literal;)*) => {
        $(
            #[doc = concat!("Names one [`", stringify!($node), "`] of an [`Ast`].")]
            #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
            pub struct $id(u32);
            entity_impl!($id, $prefix);

            impl std::ops::Index<$id> for Ast {
                type Output = $node;
                fn index(&self, id: $id) -> &$node {
                    &self.$field[id]
                }
            }
        )*

        /// The nodes of every parsed file. Index it with any id.
        #[derive(Clone, Debug, Default)]
        pub struct Ast {
            $(pub $field: PrimaryMap<$id, $node>,)*
            /// How many tokens those files have.
            pub(crate) tokens: usize,
        }
    };
}

arenas! {
    functions: FunctionId => Function, "function";
    blocks: BlockId => Block, "block";
    stmts: StmtId => Stmt, "stmt";
    exprs: ExprId => Expr, "expr";
    patterns: PatternId => Pattern, "pattern";
    types: TypeId => Type, "type";
}
