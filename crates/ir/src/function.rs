//! Functions in SSA form: blocks with parameters, typed values and structured loops.
//!
//! Invariants, all enforced by [`crate::verify`]:
//! - A definition dominates its uses, and every block is reachable.
//! - The only cycles are `Continue` edges to a `Loop` or `Forever` header that dominates them.
//! - The call graph has no cycle.

use cranelift_entity::{PrimaryMap, entity_impl};
use plimsoll_runtime::Scalar;
use plimsoll_runtime::ops::{BinaryOp, Comparison, UnaryOp};

use crate::interface::ids;
use crate::{FieldId, Interface, Location, NativeId, Origin, Scope, SiteId};

ids! { Value "v", Block "block", FuncId "fn", ConstId "const", }

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    pub interface: Interface,
    pub constants: PrimaryMap<ConstId, Constant>,
    pub functions: PrimaryMap<FuncId, Function>,
    /// For each unchecked field with a refined type, the [`Self::portable_text`] of its predicates.
    pub predicates: cranelift_entity::SecondaryMap<FieldId, Option<String>>,
}

/// Read-only bytes. They hold no pointers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub bytes: Vec<u8>,
    pub align: u32,
}

/// Unless a function is an entry's, its pointer parameters are exclusive: memory that is written
/// during a call through one of them, or through a field, is reached in no other way.
#[derive(Clone, Debug, PartialEq)]
pub struct Function {
    /// For people. It need not be unique.
    pub name: String,
    pub kind: FunctionKind,
    pub result: Option<Scalar>,
    pub values: PrimaryMap<Value, Node>,
    /// The first block is the entry: its parameters are the function's, and no edge leads to it.
    pub blocks: PrimaryMap<Block, BlockData>,
    /// The function itself, then those inlined into it. Empty for one that is in no source file.
    pub scopes: Vec<Scope>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Plain,
    /// May `Yield`. Only the stream and other yielding functions call it.
    Yielding,
    /// The body of `loop main` or `yield main`. The step's entry function alone calls it, once.
    /// A call resumes it if it is suspended and starts it otherwise, and gives `false` at a
    /// `Yield`. Its `Return` gives `true`. After a return or a fault in the step it starts afresh.
    /// It reads its arguments through [`Op::StepArgument`], never as block parameters.
    Stream,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// Absent for an instruction that gives no value.
    pub ty: Option<Scalar>,
    pub op: Op,
    /// A floating value has none.
    pub origin: Origin,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct BlockData {
    pub parameters: Vec<Value>,
    pub body: Vec<Value>,
    pub terminator: Terminator,
    /// Of the terminator.
    pub origin: Origin,
}

/// What an integer operation does when its true result does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Overflow {
    /// Also the mode of every operation that cannot overflow, and of floats.
    Wrap,
    /// Faults. For `Add`, `Sub` and `Mul`.
    Check(SiteId),
    /// It has been checked or proved to fit. For `Add`, `Sub`, `Mul`, `Div` and `Rem`.
    Never,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A parameter of the block that lists it.
    Parameter,

    // Floating values: in no block, and usable anywhere in their function.
    /// Canonical bits.
    Const(u64),
    FieldAddress(FieldId),
    ConstAddress(ConstId),
    /// The address of the instance, for comparisons only.
    Instance,
    /// The size of the instance, state and arena together, as a `u64`.
    InstanceBytes,

    Unary {
        op: UnaryOp,
        a: Value,
    },
    /// An integer `Div` or `Rem` relies on an earlier check that its divisor is not zero.
    Binary {
        op: BinaryOp,
        a: Value,
        b: Value,
        overflow: Overflow,
    },
    /// Whether an integer `Add`, `Sub` or `Mul` would overflow.
    Overflows {
        op: BinaryOp,
        a: Value,
        b: Value,
    },
    Compare {
        comparison: Comparison,
        a: Value,
        b: Value,
    },
    /// Converts to the node's type, as [`plimsoll_runtime::ops::cast`]. `bool` converts to any
    /// integer, and a pointer to `u64`. With `fits`, the value is known to be in the target's range.
    Cast {
        a: Value,
        fits: bool,
    },
    /// The same bits as a float or an integer of the same size.
    Bitcast {
        a: Value,
    },
    Select {
        condition: Value,
        then: Value,
        otherwise: Value,
    },

    /// Fresh memory with unspecified contents. It lives while this pointer, or one derived from
    /// it, is live, and no such pointer survives until the instruction runs again.
    Alloc {
        bytes: u32,
        align: u32,
    },
    /// `base + bytes`, within the object or at its end.
    Offset {
        base: Value,
        bytes: u32,
    },
    /// `base + index * stride`, within the object or at its end. `index` is a non-negative `i64`.
    Index {
        base: Value,
        index: Value,
        stride: u32,
    },
    /// Loads and stores are aligned to their size. A `bool` in memory is 0 or 1.
    Load {
        address: Value,
    },
    Store {
        address: Value,
        value: Value,
    },
    /// The two ranges are the same or disjoint.
    Copy {
        to: Value,
        from: Value,
        bytes: u32,
        align: u32,
    },
    Fill {
        to: Value,
        byte: u8,
        bytes: u32,
        align: u32,
    },
    /// Keeps memory alive and up to date until here, where the host holds a stored pointer to it.
    Keep {
        address: Value,
    },

    /// Ends the step with a fault unless the condition holds.
    Check {
        condition: Value,
        site: SiteId,
    },
    /// A check that cannot fail, kept for the optimiser. Its proof may rest on any check before
    /// it, so code that runs ahead of those must test it again. Back ends never see it.
    Assume {
        condition: Value,
    },
    /// An obligation to prove that two ranges share no byte. Sizes are `i64`. It has no run-time
    /// form: back ends never see it.
    Disjoint {
        a: Value,
        a_bytes: Value,
        b: Value,
        b_bytes: Value,
        site: SiteId,
    },

    /// A fault in the callee ends the caller too.
    Call {
        callee: FuncId,
        arguments: Vec<Value>,
    },
    /// Takes the native's C arguments and gives its `i32` status. The native touches no memory of
    /// the program but what its arguments reach, and keeps no pointer.
    CallNative {
        native: NativeId,
        arguments: Vec<Value>,
    },

    /// Suspends the stream until the next step. Across it, the only pointers that stay live are
    /// `Offset` and `Index` chains from an `Alloc`, a field or a constant.
    Yield,
    /// This argument of the current step's call of the stream.
    StepArgument(u32),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub block: Block,
    pub arguments: Vec<Value>,
}

impl From<Block> for Edge {
    fn from(block: Block) -> Self {
        Self { block, arguments: Vec::new() }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Terminator {
    Jump(Edge),
    Branch {
        condition: Value,
        then: Edge,
        otherwise: Edge,
    },
    /// Cases are distinct canonical integers.
    Switch {
        value: Value,
        cases: Vec<(u64, Edge)>,
        default: Edge,
    },
    /// Ends the header of a counted loop, a block with no instructions whose first parameter is
    /// the index. Goes to `body` if the index is less than `end`, which is defined before the
    /// header, and to `exit` otherwise.
    Loop {
        end: Value,
        body: Edge,
        exit: Edge,
        /// `end` never exceeds the index on entry by more than this. Where the source states no
        /// bound the prover supplies it.
        max_passes: Option<u64>,
        location: Location,
    },
    /// Ends the header of an endless loop, a block with no instructions. Each pass yields.
    Forever {
        body: Edge,
    },
    /// Goes back to the header of an enclosing loop. For a counted loop it adds one to the index,
    /// and its arguments are for the header's other parameters.
    Continue(Edge),
    Return(Option<Value>),
    /// Control never gets here.
    #[default]
    Unreachable,
}

/// Expands to a `match` that visits each operand, through a shared or a mutable reference.
macro_rules! visit_operands {
    ($op:expr, $visit:ident) => {
        match $op {
            Op::Parameter
            | Op::Const(_)
            | Op::FieldAddress(_)
            | Op::ConstAddress(_)
            | Op::Instance
            | Op::InstanceBytes
            | Op::Alloc { .. }
            | Op::Yield
            | Op::StepArgument(_) => {}
            Op::Unary { a, .. }
            | Op::Cast { a, .. }
            | Op::Bitcast { a }
            | Op::Offset { base: a, .. }
            | Op::Load { address: a }
            | Op::Fill { to: a, .. }
            | Op::Keep { address: a }
            | Op::Assume { condition: a }
            | Op::Check { condition: a, .. } => $visit(a),
            Op::Binary { a, b, .. }
            | Op::Overflows { a, b, .. }
            | Op::Compare { a, b, .. }
            | Op::Index { base: a, index: b, .. }
            | Op::Store { address: a, value: b }
            | Op::Copy { to: a, from: b, .. } => [a, b].into_iter().for_each($visit),
            Op::Select { condition, then, otherwise } => {
                [condition, then, otherwise].into_iter().for_each($visit)
            }
            Op::Disjoint { a, a_bytes, b, b_bytes, .. } => {
                [a, a_bytes, b, b_bytes].into_iter().for_each($visit)
            }
            Op::Call { arguments, .. } | Op::CallNative { arguments, .. } => {
                for argument in arguments {
                    $visit(argument);
                }
            }
        }
    };
}

impl Op {
    #[inline]
    pub fn for_each_operand(&self, mut visit: impl FnMut(Value)) {
        let mut visit = |operand: &Value| visit(*operand);
        visit_operands!(self, visit);
    }

    #[inline]
    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        let mut visit = |operand: &mut Value| *operand = map(*operand);
        visit_operands!(self, visit);
    }

    #[inline]
    pub fn is_floating(&self) -> bool {
        use Op::*;
        matches!(self, Const(_) | FieldAddress(_) | ConstAddress(_) | Instance | InstanceBytes)
    }

    /// The site at which this instruction itself can fault, or that its obligation has.
    #[inline]
    pub fn site(&self) -> Option<SiteId> {
        match self {
            Op::Binary { overflow: Overflow::Check(site), .. }
            | Op::Check { site, .. }
            | Op::Disjoint { site, .. } => Some(*site),
            _ => None,
        }
    }

    /// Whether the instruction must stay even if nothing uses its value.
    #[inline]
    pub fn has_effect(&self) -> bool {
        use Op::*;
        let writes = matches!(self, Store { .. } | Copy { .. } | Fill { .. } | Keep { .. });
        writes
            || self.site().is_some()
            || matches!(self, Call { .. } | CallNative { .. } | Yield | Assume { .. })
    }
}

/// Expands to an iterator over a terminator's edges, through a shared or a mutable reference.
macro_rules! edges {
    ($terminator:expr, $iter:ident) => {{
        let none = Default::default();
        let (cases, first, second) = match $terminator {
            Terminator::Jump(edge)
            | Terminator::Continue(edge)
            | Terminator::Forever { body: edge } => (none, Some(edge), None),
            Terminator::Branch { then: first, otherwise: second, .. }
            | Terminator::Loop { body: first, exit: second, .. } => {
                (none, Some(first), Some(second))
            }
            Terminator::Switch { cases, default, .. } => (cases.$iter(), Some(default), None),
            Terminator::Return(_) | Terminator::Unreachable => (none, None, None),
        };
        Edges { cases: cases.map(|(_, edge)| edge), first, second }
    }};
}

/// Every pass walks every edge, and a chain of the library's iterators is several times as slow.
struct Edges<I: Iterator> {
    cases: I,
    first: Option<I::Item>,
    second: Option<I::Item>,
}

impl<I: Iterator> Iterator for Edges<I> {
    type Item = I::Item;

    #[inline]
    fn next(&mut self) -> Option<I::Item> {
        self.cases.next().or_else(|| self.first.take()).or_else(|| self.second.take())
    }
}

/// Expands to the one operand that a terminator has beside its edges' arguments.
macro_rules! own_operand {
    ($terminator:expr) => {
        match $terminator {
            Terminator::Branch { condition: value, .. }
            | Terminator::Switch { value, .. }
            | Terminator::Loop { end: value, .. }
            | Terminator::Return(Some(value)) => Some(value),
            _ => None,
        }
    };
}

impl Terminator {
    #[inline]
    pub fn edges(&self) -> impl Iterator<Item = &Edge> {
        edges!(self, iter)
    }

    #[inline]
    pub fn edges_mut(&mut self) -> impl Iterator<Item = &mut Edge> {
        edges!(self, iter_mut)
    }

    /// The condition, the switched value, the loop's end or the returned value.
    #[inline]
    pub fn own_operand(&self) -> Option<Value> {
        own_operand!(self).copied()
    }

    #[inline]
    pub fn for_each_operand(&self, mut visit: impl FnMut(Value)) {
        self.own_operand().into_iter().for_each(&mut visit);
        self.edges().for_each(|edge| edge.arguments.iter().copied().for_each(&mut visit));
    }

    #[inline]
    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        if let Some(operand) = own_operand!(self) {
            *operand = map(*operand);
        }
        for edge in self.edges_mut() {
            edge.arguments.iter_mut().for_each(|argument| *argument = map(*argument));
        }
    }

    #[inline]
    pub fn is_loop_header(&self) -> bool {
        matches!(self, Self::Loop { .. } | Self::Forever { .. })
    }
}

impl Function {
    pub const ENTRY: Block = Block(0);

    /// Moves the function out, leaving one with no blocks.
    pub fn take(&mut self) -> Self {
        use std::mem::take;
        let (values, blocks) = (take(&mut self.values), take(&mut self.blocks));
        Self { name: take(&mut self.name), values, blocks, scopes: take(&mut self.scopes), ..*self }
    }

    #[inline]
    pub fn parameters(&self) -> &[Value] {
        &self.blocks[Self::ENTRY].parameters
    }

    #[inline]
    pub fn op(&self, value: Value) -> &Op {
        &self.values[value].op
    }

    /// The type of an instruction that gives a value.
    #[inline]
    pub fn ty(&self, value: Value) -> Scalar {
        self.values[value].ty.expect("an operand has a type")
    }

    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        match self.op(value) {
            Op::Const(bits) => Some(*bits),
            _ => None,
        }
    }

    /// Makes a node that no block lists yet.
    pub fn add(&mut self, ty: impl Into<Option<Scalar>>, op: Op) -> Value {
        self.values.push(Node { ty: ty.into(), op, origin: Origin::default() })
    }

    /// The parameters that an edge's arguments bind, which for a `Continue` leave out the index.
    #[inline]
    pub fn bound_by(&self, edge: &Edge) -> &[Value] {
        let parameters = &self.blocks[edge.block].parameters;
        &parameters[parameters.len() - edge.arguments.len()..]
    }

    /// Every instruction, block by block.
    #[inline]
    pub fn instructions(&self) -> impl Iterator<Item = Value> {
        self.blocks.values().flat_map(|block| block.body.iter().copied())
    }

    pub fn allocates(&self) -> bool {
        self.instructions().any(|value| matches!(self.op(value), Op::Alloc { .. }))
    }

    pub fn assumes(&self) -> bool {
        self.instructions().any(|value| matches!(self.op(value), Op::Assume { .. }))
    }

    /// Instructions and blocks together.
    pub fn size(&self) -> usize {
        self.blocks.values().map(|block| 1 + block.body.len()).sum()
    }

    /// The callee of each call, with repeats.
    #[inline]
    pub fn callees(&self) -> impl Iterator<Item = FuncId> {
        self.instructions().filter_map(|value| match self.op(value) {
            Op::Call { callee, .. } => Some(*callee),
            _ => None,
        })
    }

    /// Replaces every operand in the function.
    pub fn map_operands(&mut self, mut map: impl FnMut(Value) -> Value) {
        for block in self.blocks.values_mut() {
            for &value in &block.body {
                self.values[value].op.map_operands(&mut map);
            }
            block.terminator.map_operands(&mut map);
        }
    }
}

const _: () = assert!(size_of::<Node>() <= 40);
