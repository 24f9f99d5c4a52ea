//! The checked program: typed, monomorphic and resolved.
//!
//! Generics are instantiated, labels are erased, and methods, pipelines, dereferences and
//! coercions are explicit. The checker hands over a program only when it has no errors, so:
//!
//! - every operand has the type that its operation documents, and every match is exhaustive;
//! - the call graph has no cycle, counting constants and refinement predicates as callees;
//! - a reference is the whole type of a parameter or a local, never a part of another type
//!   and never a result;
//! - only `yield` and `loop` functions yield, and every pass of a `loop` does.
//!
//! Loop bounds, sizes, text lengths, exclusivity and references that live across a `yield` are
//! not checked yet.

mod body;
mod types;

pub use body::*;
pub use types::*;

use cranelift_entity::{PrimaryMap, entity_impl};
use plimsoll_syntax::Span;

/// Names a [`Function`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FuncId(u32);
entity_impl!(FuncId, "func");

/// Names a [`Native`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NativeId(u32);
entity_impl!(NativeId, "native");

/// Names a [`Constant`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConstId(u32);
entity_impl!(ConstId, "const");

/// Names a [`DataField`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DataId(u32);
entity_impl!(DataId, "data");

/// A root module with everything that it imports.
#[derive(Debug, Default)]
pub struct Program {
    pub types: Types,
    /// The width of `Word`, `Fixed` and each limb of a `Multiword`: 64 or 32.
    pub word_bits: u8,
    /// Every instance of every function, called or not.
    pub functions: PrimaryMap<FuncId, Function>,
    /// The natives that are called. `println` has one for each type that it prints.
    pub natives: PrimaryMap<NativeId, Native>,
    pub constants: PrimaryMap<ConstId, Constant>,
    /// The fields of all `shared` and `private` blocks, in source order.
    pub data: PrimaryMap<DataId, DataField>,
    /// `main` and each `export fn` of the root module, in source order.
    pub entries: Vec<FuncId>,
    /// `main` is marked `signed`.
    pub signed: bool,
    /// `main` is marked `ephemeral`.
    pub ephemeral: bool,
    /// A hot swap may fill the private data.
    pub replaceable: bool,
    pub computed: Computed,
}

/// The constants that types have needed, which are computed once and count against the limits.
#[derive(Debug, Default)]
pub struct Computed {
    /// None holds a text, whose bytes mean something only in one module.
    pub values: rustc_hash::FxHashMap<ConstId, Vec<u8>>,
    pub bytes: u64,
    pub steps: u64,
}

impl Program {
    /// The constant whose value this function gives. Each is made together with its function.
    pub fn constant_of(&self, function: FuncId) -> Option<ConstId> {
        let found = self.constants.binary_search_values_by_key(&function, |it| it.function);
        found.ok()
    }

    pub fn is_computed(&self, function: FuncId) -> bool {
        self.constant_of(function).is_some_and(|it| self.computed.values.contains_key(&it))
    }

    /// Whether a field must be checked as it is read.
    pub fn host_writes(&self, field: DataId) -> bool {
        self.data[field].shared || self.replaceable
    }

    /// The `loop main` or `yield main`, if there is one. Its result type is the type of every
    /// yielded value, and its parameter's type (or `()`) is the type of every `yield`.
    pub fn stream(&self) -> Option<FuncId> {
        self.entries.iter().copied().find(|&id| self.functions[id].category != Category::Fn)
    }
}

/// What a function may do before it returns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Category {
    /// Terminates without yielding.
    #[default]
    Fn,
    /// May yield, and terminates.
    Yield,
    /// Yields on every pass and starts again. It is never called.
    Loop,
}

/// One instance of a function. Several heads have become one [`ExprKind::Match`].
#[derive(Debug)]
pub struct Function {
    /// As people write it: `step`, `dsp::fir`, `Pid::update`, `largest<i32, 4>`. An entry has
    /// its bare name.
    pub name: String,
    /// The name in the first head.
    pub span: Span,
    pub category: Category,
    pub params: Vec<LocalId>,
    pub result: TypeId,
    pub body: Body,
    /// Has the type `result`, except in a `loop` function, which drops its value.
    pub root: ExprId,
}

/// A function of the host.
#[derive(Debug)]
pub struct Native {
    /// The full path: `host::play`, `math::sin`, `println`.
    pub name: String,
    pub span: Span,
    pub params: Vec<TypeId>,
    pub result: TypeId,
    /// Declared with `use external`.
    pub external: bool,
}

/// A `const` item, a field of a `const data` block, or the initialiser of a private field.
#[derive(Debug)]
pub struct Constant {
    pub name: String,
    pub span: Span,
    /// A `fn` without parameters whose result is the value. Neither it nor its callees touch
    /// data or call a native.
    pub function: FuncId,
}

/// One field of a `shared` or `private` block.
#[derive(Debug)]
pub struct DataField {
    pub block: String,
    pub name: String,
    pub span: Span,
    pub ty: TypeId,
    pub shared: bool,
    /// Without one the field starts at zero, and an enum at its first variant.
    pub initial: Option<ConstId>,
}
