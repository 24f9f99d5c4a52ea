//! Source text, diagnostics and the syntax tree of Plimsoll.
//!
//! This crate knows nothing of types or of what names mean.

pub mod ast;
mod diagnostic;
mod source;

pub use diagnostic::{Diagnostic, Label, Severity};
pub use source::{FileId, Position, Sources, Span};
