//! What the compiler tells a user about a program, as data that terminals and editors share.

use crate::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Severity {
    Error,
    Warning,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Severity::Error => "error",
            Severity::Warning => "warning",
        }
    }
}

/// A remark on a stretch of source.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    pub span: Span,
    pub text: String,
}

/// One mistake, or one cause for concern.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub severity: Severity,
    /// Names the kind of mistake, and never changes its meaning. Syntax has `E0101` to `E0199`.
    pub code: &'static str,
    /// One line, in lower case and without a full stop.
    pub message: String,
    /// The cause.
    pub span: Span,
    /// What to write under the cause; may be empty.
    pub label: String,
    /// Other places that explain the cause, in any file.
    pub related: Vec<Label>,
    /// Facts that explain the cause and have no place.
    pub notes: Vec<String>,
    /// What to do about it.
    pub remedy: Option<String>,
}

/// Names and values come from the user, and may be of any length.
const LONGEST_TEXT: usize = 1_000;

/// Keeps both ends of a text that is too long, as they hold the compiler's own words.
fn clipped(text: impl Into<String>) -> String {
    let mut text = text.into();
    if text.len() > LONGEST_TEXT {
        let ends = [LONGEST_TEXT / 4, text.len() - LONGEST_TEXT / 4];
        let [start, end] = ends.map(|at| text.floor_char_boundary(at));
        text.replace_range(start..end, "…");
    }
    text
}

impl Diagnostic {
    pub fn error(code: &'static str, span: Span, message: impl Into<String>) -> Self {
        Diagnostic {
            severity: Severity::Error,
            code,
            message: clipped(message),
            span,
            label: String::new(),
            related: Vec::new(),
            notes: Vec::new(),
            remedy: None,
        }
    }

    pub fn warning(code: &'static str, span: Span, message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Warning, ..Self::error(code, span, message) }
    }

    #[must_use]
    pub fn with_label(mut self, text: impl Into<String>) -> Self {
        self.label = clipped(text);
        self
    }

    #[must_use]
    pub fn with_related(mut self, span: Span, text: impl Into<String>) -> Self {
        self.related.push(Label { span, text: clipped(text) });
        self
    }

    #[must_use]
    pub fn with_note(mut self, text: impl Into<String>) -> Self {
        self.notes.push(clipped(text));
        self
    }

    #[must_use]
    pub fn with_remedy(mut self, text: impl Into<String>) -> Self {
        self.remedy = Some(clipped(text));
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
