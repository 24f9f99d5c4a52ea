//! Runs the front end on a document, with imports read from the editor where it has them open.

use std::io;
use std::ops::Range;

use plimsoll::{Diagnostic, Source, Sources};
use plimsoll_sema::{Index, Mention, SourceFile};
use plimsoll_syntax::{FileId, Span};

use super::documents::Documents;

pub fn loader(
    documents: &Documents,
    source: &Source,
) -> impl FnMut(&str) -> io::Result<Option<SourceFile>> {
    |module| {
        let path = source.folder.as_ref().and_then(|folder| documents.module_path(folder, module));
        let read =
            path.map(|path| documents.read(&path)).transpose().map_err(|error| error.cause)?;
        Ok(read.map(|it| SourceFile { name: it.name, text: it.text }))
    }
}

pub fn check(documents: &Documents, source: Source) -> (Sources, Vec<Diagnostic>) {
    let mut sources = Sources::new();
    let root = sources.add(&source.name, &source.text);
    let (_, diagnostics) =
        plimsoll_sema::check(&mut sources, root, &mut loader(documents, &source));
    (sources, diagnostics)
}

pub struct Indexed {
    pub sources: Sources,
    pub root: FileId,
    pub index: Index,
    pub errors: Vec<Diagnostic>,
}

impl Indexed {
    pub fn new(documents: &Documents, source: &Source, cursor: Option<Range<u32>>) -> Self {
        let mut sources = Sources::new();
        let root = sources.add(&source.name, &source.text);
        let cursor = cursor.map(|Range { start, end }| Span { file: root, start, end });
        let (index, mut errors) =
            plimsoll_sema::index(&mut sources, root, &mut loader(documents, source), cursor);
        errors.retain(Diagnostic::is_error);
        Self { sources, root, index, errors }
    }

    pub fn holds(&self, span: Span, offset: u32) -> bool {
        span.file == self.root && (span.start..=span.end).contains(&offset)
    }

    /// The name at `offset`. Of a shorthand's two meanings it is the variable, and a use comes
    /// before a declaration.
    pub fn mention_at(&self, offset: u32) -> Option<Mention> {
        let here = self.index.mentions.iter().filter(|it| self.holds(it.span, offset));
        here.min_by_key(|it| (it.kind, it.span == it.declaration)).copied()
    }
}
