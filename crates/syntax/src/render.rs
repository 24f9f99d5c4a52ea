//! Draws a diagnostic with its source, for a terminal.
//!
//! Only the lines shown are handed to the drawing library, so neither the time taken nor the
//! length of the result depends on the size of the file.

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Origin, Renderer, Snippet};

use crate::{Diagnostic, Severity, Sources, Span};

/// A longer span is marked only at its start.
const LONGEST_MARK: usize = 400;
/// Marks share an excerpt if it is no longer than this.
const LONGEST_EXCERPT: usize = 2_000;
/// How much is kept of a marked stretch, and on each side of it, when its line is too long to show.
const CLIPPED_BYTES: usize = 40;

struct Mark<'a> {
    span: Span,
    kind: AnnotationKind,
    text: &'a str,
}

impl Diagnostic {
    /// The message, the source that it is about and the remedy, with no line ending after them.
    pub fn render(&self, sources: &Sources, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut group = Group::with_title(level.primary_title(&self.message).id(self.code));
        for (lines, marks) in self.excerpts(sources) {
            group = draw_excerpt(group, sources, lines, &marks);
        }
        let notes = self.notes.iter().map(|note| Level::NOTE.message(note));
        let group = group
            .elements(notes)
            .elements(self.remedy.iter().map(|remedy| Level::HELP.message(remedy)));
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group])
    }

    /// The marks, gathered by the stretch of whole lines that shows them. The cause comes first.
    fn excerpts(&self, sources: &Sources) -> Vec<(Span, Vec<Mark<'_>>)> {
        let cause = Mark { span: self.span, kind: AnnotationKind::Primary, text: &self.label };
        let related = self.related.iter().map(|label| Mark {
            span: label.span,
            kind: AnnotationKind::Context,
            text: &label.text,
        });
        let mut excerpts: Vec<(Span, Vec<Mark>)> = Vec::new();
        for mut mark in std::iter::once(cause).chain(related) {
            if mark.span.range().len() > LONGEST_MARK {
                let first_line = line_of(sources, mark.span);
                mark.span = shorten(
                    sources,
                    Span { end: mark.span.end.min(first_line.end), ..mark.span },
                    LONGEST_MARK,
                );
            }
            let lines = line_of(sources, mark.span).to(line_of(sources, mark.span.at_end()));
            let is_near = |other: Span| {
                other.file == lines.file && other.to(lines).range().len() <= LONGEST_EXCERPT
            };
            match excerpts.iter_mut().find(|(other, _)| is_near(*other)) {
                Some((other, marks)) => {
                    *other = other.to(lines);
                    marks.push(mark);
                }
                None => excerpts.push((lines, vec![mark])),
            }
        }
        excerpts
    }
}

/// The line on which `span` starts.
fn line_of(sources: &Sources, span: Span) -> Span {
    let line =
        sources.line(span.file, sources.position(span).line).expect("every offset has a line");
    line.to(span.at_start())
}

fn shorten(sources: &Sources, span: Span, bytes: usize) -> Span {
    Span { end: span.start + sources.snippet(span).floor_char_boundary(bytes) as u32, ..span }
}

fn draw_excerpt<'a>(
    group: Group<'a>,
    sources: &'a Sources,
    lines: Span,
    marks: &[Mark<'a>],
) -> Group<'a> {
    let name = sources.name(lines.file);
    if lines.range().len() <= LONGEST_EXCERPT {
        let annotations = marks.iter().map(|mark| annotation(mark, mark.span, lines));
        return group.element(snippet(sources, lines).path(name).annotations(annotations));
    }
    // An excerpt this long has one mark. The library would count its column from the clipped start.
    let mark = &marks[0];
    let span = shorten(sources, mark.span, CLIPPED_BYTES);
    let text = sources.text(lines.file);
    let start =
        text.floor_char_boundary((span.start as usize).saturating_sub(CLIPPED_BYTES)) as u32;
    let end = text.floor_char_boundary(span.end as usize + CLIPPED_BYTES) as u32;
    let clipped = Span { start: start.max(lines.start), end: end.min(lines.end), ..lines };
    let position = sources.position(span);
    group
        .element(
            Origin::path(name).line(position.line as usize).char_column(position.column as usize),
        )
        .element(snippet(sources, clipped).annotation(annotation(mark, span, clipped)))
}

fn snippet(sources: &Sources, shown: Span) -> Snippet<'_, Annotation<'_>> {
    Snippet::source(sources.snippet(shown)).line_start(sources.position(shown).line as usize)
}

fn annotation<'a>(mark: &Mark<'a>, span: Span, shown: Span) -> Annotation<'a> {
    let range = (span.start - shown.start) as usize..(span.end - shown.start) as usize;
    mark.kind.span(range).label(Some(mark.text).filter(|text| !text.is_empty()))
}
