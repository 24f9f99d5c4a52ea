//! Source text, diagnostics and the syntax tree of Plimsoll.
//!
//! This crate knows nothing of types or of what names mean. Parsing always yields a tree, however
//! broken the text.
//!
//! ```
//! use plimsoll_syntax::{Sources, ast::Ast, parse};
//!
//! let mut sources = Sources::new();
//! let file = sources.add("both.plim", "fn both(a: bool, b: bool) -> bool { a && b }");
//! let mut diagnostics = Vec::new();
//! let module = parse(&sources, file, &mut Ast::default(), &mut diagnostics);
//! assert_eq!(module.items.len(), 1);
//! assert!(diagnostics[0].render(&sources, false).contains("write `and`"));
//! ```

pub mod ast;
mod codes;
mod diagnostic;
mod format;
mod lexer;
pub mod library;
mod literal;
mod parser;
mod render;
mod source;
mod token;

pub use diagnostic::{Diagnostic, Label, Severity};
pub use format::format;
pub use parser::{parse, parse_expression};
pub use source::{FileId, Position, Sources, Span};

/// The longest file that is parsed.
pub const MAX_SOURCE_BYTES: usize = 32 << 20;

/// The most tokens in a program, with its imports. It bounds the memory of every later pass.
pub const MAX_TOKENS: usize = 5_000_000;

/// How deep expressions, loops, types and patterns may nest. An `else if` adds no depth.
pub const MAX_NESTING: u32 = 2_048;

/// How many operators, fields, indices, casts and pipeline stages may lie on one path down an
/// expression. With [`MAX_NESTING`] it bounds the recursion of every later pass.
pub const MAX_CHAIN: u32 = 20_000;

/// The parser gives up on a file after this many errors.
pub const MAX_ERRORS: usize = 100;
