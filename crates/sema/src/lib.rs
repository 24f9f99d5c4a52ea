//! Names, types and totality of Plimsoll programs, and their lowering to IR.
//!
//! `modules` parses a program's files, `check` turns them into the typed tree of [`hir`], and
//! `lower` turns that into IR. The crate does no I/O and knows no back end.

mod check;
mod codes;
pub mod hir;
mod index;
mod lower;
mod modules;
mod suggest;

use std::cell::RefCell;

pub use index::{Index, Mention, NameKind};
pub use modules::{Loader, SourceFile};
use plimsoll_syntax::{Diagnostic, FileId, Sources, Span};

/// Past this many, more diagnostics help nobody and looking for remedies wastes time.
pub const MAX_DIAGNOSTICS: usize = 200;

/// The longest chain of types, or of constants, in which each is defined by the next.
const MAX_DEFINITION_DEPTH: usize = 10_000;

/// Stands in for the diagnostic at `span`, which is one too many.
pub fn too_many_errors(span: Span) -> Diagnostic {
    let message = format!("more than {MAX_DIAGNOSTICS} errors; the rest are not shown");
    Diagnostic::error(codes::TOO_MANY_ERRORS, span, message)
}

/// Parses and checks `root` and all that it imports. There is a program unless some diagnostic is
/// an error. Diagnostics come in source order.
pub fn check(
    sources: &mut Sources,
    root: FileId,
    loader: &mut Loader,
) -> (Option<hir::Program>, Vec<Diagnostic>) {
    let mut diagnostics = Vec::new();
    let modules = modules::load(sources, root, loader, &mut diagnostics);
    let program = check::check(sources, &modules, None, &mut diagnostics);
    diagnostics.sort_by_key(|diagnostic| (diagnostic.span.file, diagnostic.span.start));
    let accepted = !diagnostics.iter().any(Diagnostic::is_error);
    (accepted.then_some(program), diagnostics)
}

/// Checks `root` for what an editor needs. If `cursor` is an unknown name, the index offers others.
pub fn index(
    sources: &mut Sources,
    root: FileId,
    loader: &mut Loader,
    cursor: Option<Span>,
) -> (Index, Vec<Diagnostic>) {
    let (index, mut diagnostics) = (RefCell::new(Index { cursor, ..Index::default() }), Vec::new());
    let modules = modules::load(sources, root, loader, &mut diagnostics);
    check::check(sources, &modules, Some(&index), &mut diagnostics);
    (index.into_inner(), diagnostics)
}

/// As [`check`], and then lowers the program to IR. See [`hir::Program::replaceable`].
pub fn compile(
    sources: &mut Sources,
    root: FileId,
    loader: &mut Loader,
    replaceable: bool,
) -> (Option<plimsoll_ir::Module>, Vec<Diagnostic>) {
    let (program, mut diagnostics) = check(sources, root, loader);
    let module = program.and_then(|program| {
        let (module, further) = lower::program(&hir::Program { replaceable, ..program }, sources);
        diagnostics.extend(further);
        module
    });
    (module, diagnostics)
}
