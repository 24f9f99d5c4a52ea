//! Function bodies: expressions, patterns and locals, each in an arena.
//!
//! A body is a tree, so no expression has two parents. Operands run in the order of their
//! fields here unless a variant says otherwise. A *place* is a `Local`, `Data`, `Const` or
//! `Deref`, or a `Field`, `Index` or `Subslice` of a place. Those three and `Borrow` also apply
//! to any other expression, whose value then lives in a temporary.

use cranelift_entity::{PrimaryMap, entity_impl};
use plimsoll_syntax::Span;

use super::{ConstId, DataId, FuncId, NativeId, TypeId};

/// Names an [`Expr`] of one body.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExprId(u32);
entity_impl!(ExprId, "expr");

/// Names a [`Pat`] of one body.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PatId(u32);
entity_impl!(PatId, "pat");

/// Names a [`Local`] of one body.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LocalId(u32);
entity_impl!(LocalId, "local");

/// The arenas of one function.
#[derive(Debug, Default)]
pub struct Body {
    pub exprs: PrimaryMap<ExprId, Expr>,
    pub pats: PrimaryMap<PatId, Pat>,
    pub locals: PrimaryMap<LocalId, Local>,
}

/// A parameter or a binding. It is bound on every path to each of its uses.
#[derive(Debug)]
pub struct Local {
    pub name: String,
    pub span: Span,
    pub ty: TypeId,
    pub mutable: bool,
}

/// An expression. One that never ends normally, such as `return`, may have any type.
#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: TypeId,
    pub span: Span,
}

/// A constant scalar or text, of the type of the expression or pattern that holds it.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Unit,
    Bool(bool),
    /// An integer within its type, or the raw value of a `Fixed`.
    Int(i128),
    /// For an `f32`, already rounded to one.
    Float(f64),
    Text(String),
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    Literal(Literal),
    Local(LocalId),
    Data(DataId),
    Const(ConstId),
    /// The target of a reference.
    Deref(ExprId),
    /// A field of a struct or a tuple, by position.
    Field {
        base: ExprId,
        index: u32,
    },
    /// An element of an array or a slice, or a limb of a `Multiword`. The index has any integer
    /// type.
    Index {
        base: ExprId,
        index: ExprId,
    },
    /// Part of an array or a slice, always under a `Borrow`. The ends have any integer types.
    Subslice {
        base: ExprId,
        start: Option<ExprId>,
        end: Option<ExprId>,
    },
    /// `&place` or `&mut place`, as the expression's type says.
    Borrow(ExprId),
    /// Turns a reference into one of the expression's type: `&mut` into `&`, an array into a
    /// slice, a slice into one with another `max`. A length that may pass the new `max` is a
    /// `slice` check.
    Coerce(ExprId),

    /// A tuple, an array, a struct or a `Multiword`: each part with its position, in the order
    /// in which they run.
    Aggregate(Vec<(u32, ExprId)>),
    /// `[value; N]`. The value runs once.
    Repeat(ExprId),
    /// An enum's variant by position, with its fields as in `Aggregate`.
    Variant {
        index: u32,
        fields: Vec<(u32, ExprId)>,
    },
    /// Makes a newtype, with a `refinement` check if it has a predicate.
    Wrap(ExprId),
    /// The inner value of a newtype.
    Unwrap(ExprId),
    /// An enum's discriminant, as a `Word`.
    Discriminant(ExprId),
    /// The variant without fields that has this `Word` as its discriminant. If there is none,
    /// a `discriminant` fault.
    FromDiscriminant(ExprId),
    /// Between integer, float, `Fixed` and `Multiword` types. A
    /// `Multiword` pairs only with a `Multiword` or an integer.
    Cast {
        value: ExprId,
        mode: CastMode,
    },

    Unary {
        op: UnaryOp,
        operand: ExprId,
    },
    Binary {
        op: BinaryOp,
        left: ExprId,
        right: ExprId,
    },
    /// A built-in method. The receiver is the first argument.
    Builtin {
        op: Builtin,
        args: Vec<ExprId>,
    },
    Call {
        callee: FuncId,
        args: Vec<ExprId>,
    },
    Native {
        native: NativeId,
        args: Vec<ExprId>,
    },
    /// An operation with outcome arms; see [`Outcome`]. The first arm that fits the outcome
    /// runs, and `ok` has one that always does. If none fits, a wrapping type or a `Fixed`
    /// takes the wrapped result to the `ok` arms, as a float does its infinity or NaN; anything
    /// else faults as the bare operation would.
    Handle {
        operation: ExprId,
        arms: Vec<OutcomeArm>,
    },

    /// Runs the statements and drops their values. Without a tail the block has the type `()`,
    /// or never ends normally.
    Block {
        statements: Vec<ExprId>,
        tail: Option<ExprId>,
    },
    /// `checked { … }`.
    Checked(ExprId),
    /// Binds a pattern that matches every value.
    Let {
        pat: PatId,
        value: ExprId,
    },
    /// Runs `value`, then `place`. With `op` it then reads the place and stores `place op value`.
    Assign {
        place: ExprId,
        op: Option<BinaryOp>,
        value: ExprId,
    },
    Assert {
        condition: ExprId,
        message: Option<String>,
    },
    /// Without `otherwise` the type is `()` and the value of `then` is dropped.
    If {
        condition: ExprId,
        then: ExprId,
        otherwise: Option<ExprId>,
    },
    /// Each arm has one pattern for each subject. Some arm always matches.
    Match {
        subjects: Vec<ExprId>,
        arms: Vec<Arm>,
    },
    /// Has the type `()`.
    Loop(Box<Loop>),
    /// Leaves the innermost loop.
    Break,
    Continue,
    Return(ExprId),
    Yield(ExprId),
}

impl ExprKind {
    /// The parts that run first, in order, on every path. Branches, arms and a loop's body are
    /// not among them.
    pub fn operands(&self) -> Vec<ExprId> {
        use ExprKind::*;
        match self {
            Literal(_) | Local(_) | Data(_) | Const(_) | Break | Continue => Vec::new(),
            Deref(only)
            | Borrow(only)
            | Coerce(only)
            | Repeat(only)
            | Wrap(only)
            | Unwrap(only)
            | Discriminant(only)
            | FromDiscriminant(only)
            | Checked(only)
            | Return(only)
            | Yield(only)
            | Field { base: only, .. }
            | Cast { value: only, .. }
            | Unary { operand: only, .. }
            | Binary { op: BinaryOp::AndAlso | BinaryOp::OrElse, left: only, .. }
            | Handle { operation: only, .. }
            | Let { value: only, .. }
            | Assert { condition: only, .. }
            | If { condition: only, .. } => vec![*only],
            Index { base: first, index: second }
            | Binary { left: first, right: second, .. }
            | Assign { value: first, place: second, .. } => vec![*first, *second],
            Subslice { base, start, end } => {
                [Some(*base), *start, *end].into_iter().flatten().collect()
            }
            Aggregate(fields) | Variant { fields, .. } => {
                fields.iter().map(|field| field.1).collect()
            }
            Builtin { args, .. }
            | Call { args, .. }
            | Native { args, .. }
            | Match { subjects: args, .. } => args.clone(),
            Block { statements, tail } => statements.iter().chain(tail).copied().collect(),
            Loop(repeat) => repeat.header.operands(),
        }
    }
}

/// What a cast does with a value that does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CastMode {
    /// What the target type does.
    Plain,
    /// From an integer to an integer.
    Wrapping,
    /// From an integer, a float or a `Fixed` to an integer.
    Saturating,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    /// Any number.
    Neg,
    /// `bool`.
    Not,
    /// An integer or a `Multiword`.
    BitNot,
}

/// Both operands have one type, except that a shift's count has any integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    /// Any number, or `Text`.
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    /// The shifts and the bitwise operators take an integer or a `Multiword`.
    Lsl,
    Asl,
    Lsr,
    Asr,
    BitAnd,
    BitOr,
    BitXor,
    /// Any type but a reference, part by part.
    Eq,
    Ne,
    /// Any number, or `Text` by its bytes.
    Lt,
    Le,
    Gt,
    Ge,
    And,
    Or,
    Xor,
    AndAlso,
    OrElse,
}

/// Arguments and result have the receiver's type unless a variant says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    /// Of an array or slice place, which is evaluated but not read, or of a `Text`. A `Word`.
    Len,
    /// This and the next three take an integer, a float or a `Fixed`.
    Min,
    Max,
    Abs,
    /// `x.max(low).min(high)`.
    Clamp,
    /// The four counts take an integer and have any integer type.
    CountOnes,
    CountZeros,
    LeadingZeros,
    TrailingZeros,
    /// The count has any integer type and is taken modulo the width.
    RotateLeft,
    RotateRight,
    /// Of integers: `Add` to `Rem`, or a shift with its count modulo the width.
    Wrapping(BinaryOp),
    /// Of integers: `Add` to `Div`.
    Saturating(BinaryOp),
    WrappingNeg,
    WrappingAbs,
    SaturatingNeg,
    SaturatingAbs,
    /// Of a float.
    Sqrt,
}

/// One arm of a match.
#[derive(Clone, Debug)]
pub struct Arm {
    pub pats: Vec<PatId>,
    pub guard: Option<ExprId>,
    pub body: ExprId,
}

/// How an operation or a loop ended, and what its arm's patterns see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The result; for a loop, the number of passes as a `Word`.
    Ok,
    /// Of `Add` to `Rem`, `Asl` or `Neg`, above the type. With one pattern, the wrapped result
    /// or the infinity; with two, the high and the low half of the true result.
    Overflow,
    /// As `Overflow`, below the type.
    Underflow,
    /// Of `Div` or `Rem`: the dividend.
    ZeroDivisor,
    /// Of float arithmetic: the NaN.
    Nan,
    /// Of `Index`: the index.
    InvalidIndex,
    /// Of `Wrap`: the inner value.
    InvalidNewtype,
    /// Of `Native`: the error code, as a `Word`.
    Error,
    /// Of a loop: the loop variable in the pass that broke off. A loop that is not over a range
    /// gives the number of earlier passes, as a `Word`.
    Break,
    /// Of a loop: as `Break`, for the first pass that did not run.
    Limit,
}

/// An arm for one outcome. A loop's arms may have no pattern.
#[derive(Clone, Debug)]
pub struct OutcomeArm {
    pub outcome: Outcome,
    pub arm: Arm,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub header: LoopHeader,
    /// The most passes, at least 1. A `While` always has one.
    pub limit: Option<u64>,
    /// Its value is dropped.
    pub body: ExprId,
    /// The arms of `on { … }`, whose values are dropped; empty without one. They are outside
    /// the loop, for `break` and `continue`.
    pub endings: Vec<OutcomeArm>,
}

#[derive(Clone, Debug)]
pub enum LoopHeader {
    /// `start..end`, whose ends share an integer type with the pattern.
    Range {
        pat: PatId,
        start: ExprId,
        end: ExprId,
    },
    /// Over an array or a slice. A place is evaluated once and each element is read as its pass
    /// begins.
    Elements {
        pat: PatId,
        sequence: ExprId,
    },
    While {
        condition: ExprId,
    },
    /// `loop { … }` in a `loop` function. Every pass yields or breaks.
    Forever,
}

impl LoopHeader {
    /// What runs before the first pass.
    pub fn operands(&self) -> Vec<ExprId> {
        match *self {
            LoopHeader::Range { start, end, .. } => vec![start, end],
            LoopHeader::Elements { sequence, .. } => vec![sequence],
            LoopHeader::While { condition } => vec![condition],
            LoopHeader::Forever => Vec::new(),
        }
    }
}

/// A pattern. Bindings are copies.
#[derive(Debug)]
pub struct Pat {
    pub kind: PatKind,
    pub ty: TypeId,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum PatKind {
    Wildcard,
    Bind(LocalId),
    /// Matches what `==` finds equal.
    Literal(Literal),
    /// Integers from `low` to `high`, both included.
    Range {
        low: i128,
        high: i128,
    },
    /// A tuple, a struct or an array: the parts that are named, by position.
    Aggregate(Vec<(u32, PatId)>),
    Variant {
        index: u32,
        fields: Vec<(u32, PatId)>,
    },
    /// The inner value of a newtype.
    Unwrap(PatId),
    /// Every alternative binds the same locals.
    Or(Vec<PatId>),
}
