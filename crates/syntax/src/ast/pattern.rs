//! Patterns. Parentheses that only group leave no node.

use super::{ExprId, Ident, Path, PatternId};
use crate::Span;

#[derive(Clone, Debug)]
pub struct Pattern {
    pub kind: PatternKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum PatternKind {
    /// `_`.
    Wildcard,
    /// `x` or `mut x`: a name that does not start with a capital.
    Binding {
        name: Ident,
        mutable: bool,
    },
    /// The expression is a literal, or the negation of one.
    Literal(ExprId),
    /// `lo..=hi` or `lo..hi`. Each end is a literal, the negation of one, or a path.
    Range {
        start: ExprId,
        end: ExprId,
        inclusive: bool,
    },
    /// A unit variant or a constant: `Mode::Idle`, `LIMIT`, `dsp::TAPS`, and `Idle` in `ok(Idle)`.
    Path(Path),
    /// `Mode::Run(n)`, `Mode::Idle()` or `Percent(p)`.
    Call {
        path: Path,
        args: Vec<PatternId>,
    },
    /// `Note { pitch, channel: 0 }`, with `rest` if it ends in `..`.
    Struct {
        path: Path,
        fields: Vec<FieldPattern>,
        rest: bool,
    },
    /// `()` when empty. It never has one element.
    Tuple(Vec<PatternId>),
    /// `A | B`, with two or more alternatives.
    Or(Vec<PatternId>),
    Error,
}

/// `name: pattern`. The shorthand `name` has a binding with the name's own span.
#[derive(Clone, Debug)]
pub struct FieldPattern {
    pub name: Ident,
    pub pattern: PatternId,
}
