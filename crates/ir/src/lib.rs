//! The intermediate representation: typed, monomorphic SSA with structured loops.
//!
//! This crate knows no syntax. It holds the form itself, its text, verifier and reference
//! evaluator, the lowering of streams to state machines, and the layout of the instance.

mod builder;
mod calls;
mod cfg;
mod compact;
mod dead_code;
mod entry_checks;
pub mod eval;
pub mod fold;
mod function;
mod inline;
mod interface;
mod invariants;
mod layout;
mod lifetimes;
mod origin;
mod packing;
mod promote;
mod shapes;
mod soundness;
mod streams;
pub mod text;
mod uncountable;
mod verify;

pub use builder::{Builder, CountedLoop};
pub use cfg::Cfg;
pub use dead_code::Incoming;
pub use eval::Evaluator;
pub use function::*;
pub use inline::inline_calls;
pub use interface::*;
pub use invariants::{Addend, Invariant, Numbers, Places, Relation, Rule};
pub use layout::{INSTANCE_ALIGN, InstanceTooLarge, Layout, MAX_INSTANCE_BYTES, Program, place};
pub use origin::{Origin, Scope};
pub use plimsoll_runtime::Scalar;
pub use plimsoll_runtime::host::{Memory, Natives, Status};
pub use plimsoll_runtime::ops::{self, BinaryOp, Comparison, UnaryOp};
pub use promote::promote;
pub use shapes::{Lockstep, Shape, Stride, identity};
pub use streams::{StreamTooLarge, lower_streams};
pub use verify::{VerifyError, verify};
