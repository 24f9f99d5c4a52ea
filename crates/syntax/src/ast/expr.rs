//! Blocks, statements and expressions. Parentheses that only group leave no node.

use super::{BlockId, ExprId, Ident, Path, PatternId, StmtId, TypeId};
use crate::Span;

#[derive(Clone, Debug)]
pub struct Block {
    pub stmts: Vec<StmtId>,
    /// A last expression with no `;` after it.
    pub tail: Option<ExprId>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StmtKind {
    /// `let pattern: ty = value;`. The `mut` of `let mut x` is in the pattern.
    Let { pattern: PatternId, ty: Option<TypeId>, value: ExprId },
    /// `place = value;` or `place += value;`. The parser does not check that it is a place.
    Assign { place: ExprId, op: Option<BinaryOp>, op_span: Span, value: ExprId },
    /// `assert condition, "message";`. `assert(c);` is a call if the file has a function of that name.
    Assert { condition: ExprId, message: Option<String> },
    /// `for` or `while`.
    Loop(Box<BoundedLoop>),
    /// An expression whose value is dropped.
    Expr(ExprId),
    /// Text that was skipped. It may have held anything, a `yield` or a `return` included.
    Error,
}

/// `for x in xs limit N { … } on { … }` or `while c limit N { … } on { … }`.
#[derive(Clone, Debug)]
pub struct BoundedLoop {
    pub header: LoopHeader,
    /// The parser lets a `while` go without one.
    pub limit: Option<ExprId>,
    pub body: BlockId,
    /// The arms of `on { … }`, never empty when present.
    pub on: Option<Vec<OutcomeArm>>,
}

#[derive(Clone, Debug)]
pub enum LoopHeader {
    /// `for pattern in start..end`.
    Range {
        pattern: PatternId,
        start: ExprId,
        end: ExprId,
    },
    /// `for pattern in items`.
    Each {
        pattern: PatternId,
        items: ExprId,
    },
    While {
        condition: ExprId,
    },
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Literal),
    /// A variable, constant, data block or unit variant.
    Path(Path),
    /// `()` when empty. It never has one element.
    Tuple(Vec<ExprId>),
    Array(Vec<ExprId>),
    /// `[value; count]`.
    Repeat {
        value: ExprId,
        count: ExprId,
    },
    /// `Note { pitch: 60, channel }`.
    Struct {
        path: Box<Path>,
        fields: Vec<FieldInit>,
    },
    /// A negative number is `Neg` of a literal, the least integer included.
    Unary {
        op: UnaryOp,
        operand: ExprId,
    },
    Binary {
        op: BinaryOp,
        op_span: Span,
        left: ExprId,
        right: ExprId,
    },
    Cast {
        value: ExprId,
        mode: CastMode,
        ty: TypeId,
    },
    /// `&place` or `&mut place`.
    Ref {
        mutable: bool,
        place: ExprId,
    },
    /// `*reference`.
    Deref(ExprId),
    /// `base.name`, a data block's field included.
    Field {
        base: ExprId,
        name: Ident,
    },
    /// `base.0`.
    TupleField {
        base: ExprId,
        index: u32,
    },
    Index {
        base: ExprId,
        index: ExprId,
    },
    /// `base[start..end]`, where either end may be left out.
    Slice {
        base: ExprId,
        start: Option<ExprId>,
        end: Option<ExprId>,
    },
    /// Any `path(args)`: a function, native, variant, newtype or `Multiword::<2>(a, b)`.
    ///
    /// `x |> f(a, _)` is the call `f(a, x)`, and `piped` is then the index of `x` in `args`.
    Call {
        path: Box<Path>,
        args: Vec<ExprId>,
        piped: Option<u32>,
    },
    MethodCall {
        receiver: ExprId,
        name: Ident,
        args: Vec<ExprId>,
    },
    Block(BlockId),
    /// `checked { … }`.
    Checked(BlockId),
    /// A whole `if … else if … else` chain, flat, with at least one branch.
    If {
        branches: Vec<IfBranch>,
        otherwise: Option<BlockId>,
    },
    /// Also `scrutinee |> match { … }`.
    Match {
        scrutinee: ExprId,
        arms: Vec<MatchArm>,
    },
    /// `loop { … }`.
    Loop(BlockId),
    Yield(ExprId),
    Return(Option<ExprId>),
    Break,
    Continue,
    /// `operation { ok(v) => … }`. The parser checks neither the operation nor which arms suit it.
    Outcomes {
        operation: ExprId,
        arms: Vec<OutcomeArm>,
    },
    SaturateMax,
    SaturateMin,
    /// `classify value@{A, B}`.
    Classify {
        value: ExprId,
        labels: Vec<Ident>,
    },
    Declassify {
        value: ExprId,
        labels: Vec<Ident>,
    },
    Error,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Bool(bool),
    /// `decimal` is false for `0x`, `0o` and `0b`, which spell a pattern of bits. The parser checks only
    /// that the value fits 64 bits, whatever the suffix.
    Int {
        value: u64,
        decimal: bool,
        suffix: Option<Suffix>,
    },
    /// Rounded from the digits once for each width, since rounding twice can differ. `double` is finite.
    Float {
        double: f64,
        single: f32,
        suffix: Option<Suffix>,
    },
    /// `b'a'`.
    Byte(u8),
    /// With its escapes resolved.
    Text(String),
}

/// The type written at the end of a number. A float never has an integer's suffix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suffix {
    /// `Word`, `Byte`, `Float`, or an exact type from `i8` to `f64`.
    Named(&'static str),
    /// `Fixed<N>`, with `N` at most 62.
    Fixed(u8),
}

/// `name: value`. The shorthand `name` has a path with the name's own span.
#[derive(Clone, Debug)]
pub struct FieldInit {
    pub name: Ident,
    pub value: ExprId,
}

#[derive(Clone, Copy, Debug)]
pub struct IfBranch {
    pub condition: ExprId,
    pub body: BlockId,
}

#[derive(Clone, Debug)]
pub struct MatchArm {
    pub pattern: PatternId,
    pub guard: Option<ExprId>,
    pub body: ExprId,
    pub span: Span,
}

/// `overflow(high, low) when guard => body`, after an operation or in a loop's `on`.
#[derive(Clone, Debug)]
pub struct OutcomeArm {
    pub outcome: Outcome,
    /// As many as were written; none if the parentheses were left out.
    pub patterns: Vec<PatternId>,
    pub guard: Option<ExprId>,
    pub body: ExprId,
    pub span: Span,
}

/// Declares an enum whose variants each have one spelling in source.
macro_rules! spelled {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[doc = concat!("`", $text, "`")] $variant,)*
        }

        impl $name {
            pub fn spelling(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            pub fn from_spelling(text: &str) -> Option<Self> {
                match text {
                    $($text => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

spelled! {
    /// How an operation or a loop ended. `on` has only `Ok`, `Break` and `Limit`, and the last two
    /// appear nowhere else.
    Outcome {
        Ok = "ok",
        Overflow = "overflow",
        Underflow = "underflow",
        ZeroDivisor = "zero_divisor",
        Nan = "nan",
        InvalidIndex = "invalid_index",
        InvalidNewtype = "invalid_newtype",
        PayloadDiscriminant = "payload_discriminant",
        InvalidDiscriminant = "invalid_discriminant",
        Error = "error",
        Break = "break",
        Limit = "limit",
    }
}

spelled! {
    UnaryOp {
        Neg = "-",
        Not = "not",
        Bnot = "bnot",
    }
}

spelled! {
    BinaryOp {
        Add = "+",
        Sub = "-",
        Mul = "*",
        Div = "/",
        Rem = "%",
        Lsl = "lsl",
        Asl = "asl",
        Lsr = "lsr",
        Asr = "asr",
        Band = "band",
        Bor = "bor",
        Bxor = "bxor",
        Eq = "==",
        Ne = "!=",
        Lt = "<",
        Le = "<=",
        Gt = ">",
        Ge = ">=",
        And = "and",
        Or = "or",
        Xor = "xor",
        AndAlso = "andalso",
        OrElse = "orelse",
    }
}

spelled! {
    /// What a cast does with a value that does not fit; `Plain` leaves that to the target type.
    CastMode {
        Plain = "as",
        Wrapping = "as wrapping",
        Saturating = "as saturating",
    }
}
