//! Records diagnostics, once for each mistake, and words types for them.

use plimsoll_syntax::{Diagnostic, Span};
use rustc_hash::FxHashSet;

use super::Checker;
use super::ty::{Class, Head, Ty};
use super::written::primitive_name;
use crate::codes;
use crate::suggest::nearest;
use crate::{MAX_DIAGNOSTICS, too_many_errors};

/// A type's name is cut off after about this many bytes.
const LONGEST_TYPE_NAME: usize = 160;

#[derive(Default)]
pub struct Reports {
    diagnostics: Vec<Diagnostic>,
    seen: FxHashSet<(&'static str, Span)>,
    /// Each `fn` that has been told to be a `yield` function.
    miscategorised: FxHashSet<Option<crate::hir::FuncId>>,
}

impl Reports {
    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.diagnostics
    }

    pub fn is_empty(&self) -> bool {
        self.diagnostics.is_empty()
    }

    fn is_full(&self) -> bool {
        self.diagnostics.len() > MAX_DIAGNOSTICS
    }
}

impl Checker<'_> {
    /// Records an error and marks the function being checked as unfit to run.
    pub(super) fn report(&mut self, mut diagnostic: Diagnostic) {
        if let Some(current) = self.instances.current {
            let instance = &mut self.instances.all[current];
            instance.broken = true;
            if let Some((_, site)) = instance.origin {
                let name = &self.program.functions[current].name;
                diagnostic = diagnostic.with_related(site, format!("in `{name}`, called here"));
            }
        }
        let reports = &mut self.reports;
        if reports.is_full() || !reports.seen.insert((diagnostic.code, diagnostic.span)) {
            return;
        }
        if reports.diagnostics.len() == MAX_DIAGNOSTICS {
            diagnostic = too_many_errors(diagnostic.span);
        }
        reports.diagnostics.push(diagnostic);
    }

    /// Reports that the current `fn` yields, unless that has been said.
    pub(super) fn report_yielding_fn(&mut self, diagnostic: Diagnostic) {
        if self.reports.miscategorised.insert(self.instances.current) {
            self.report(diagnostic);
        }
    }

    pub(super) fn error(&mut self, code: &'static str, span: Span, message: impl Into<String>) {
        self.report(Diagnostic::error(code, span, message));
    }

    pub(super) fn error_with_remedy(
        &mut self,
        code: &'static str,
        span: Span,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) {
        self.report(Diagnostic::error(code, span, message).with_remedy(remedy));
    }

    /// Adds the nearest of the candidates to `name` as the remedy, if one is near.
    pub(super) fn suggest<'n>(
        &self,
        diagnostic: Diagnostic,
        name: &str,
        candidates: impl IntoIterator<Item = &'n str>,
    ) -> Diagnostic {
        if self.reports.is_full() {
            return diagnostic;
        }
        match nearest(name, candidates) {
            Some(near) => diagnostic.with_remedy(format!("did you mean `{near}`?")),
            None => diagnostic,
        }
    }

    /// The error for a value of type `found` where `wanted` is needed.
    pub(super) fn mismatch(&self, span: Span, wanted: Ty, found: Ty) -> Diagnostic {
        let message = format!("expected {}, found {}", self.describe(wanted), self.describe(found));
        self.advise(Diagnostic::error(codes::MISMATCH, span, message), wanted, found)
    }

    /// Adds the way from `found` to `wanted`, where there is a usual one.
    pub(super) fn advise(&self, error: Diagnostic, wanted: Ty, found: Ty) -> Diagnostic {
        let name = self.type_name(wanted);
        let remedy = match (self.types.head(wanted), self.types.head(found)) {
            (Head::Opaque(index), _) | (_, Head::Opaque(index)) => {
                let opaque = &self.undeclared.names[index];
                let note = format!("nothing declares `{opaque}`, so it is an opaque host type");
                return self.suggest(error.with_note(note), opaque, self.type_names(None));
            }
            (to, Head::Var(Class::Integer)) if to.is_float() => {
                "an integer literal never becomes a float: write `1.0` for `1`".to_owned()
            }

            (to, from) if to.is_number() && from.is_number() && !matches!(to, Head::Var(_)) => {
                format!("convert with `as {name}`")
            }
            (Head::Bool, from) if from.is_integer() => "compare it: `… != 0`".to_owned(),
            (Head::Ref { mutable: true }, Head::Ref { mutable: false }) => {
                "borrow it with `&mut`".to_owned()
            }
            (Head::Ref { .. }, Head::Ref { .. }) => return error,
            (Head::Ref { mutable }, _) => {
                format!("borrow it with `{}`", if mutable { "&mut" } else { "&" })
            }
            (_, Head::Ref { .. }) if self.types.head(self.types.arg(found, 0)) == Head::Slice => {
                "a slice is no single value: compare or use its elements in a loop".to_owned()
            }
            (_, Head::Ref { .. }) => "read through the reference with `*`".to_owned(),
            (Head::Adt(adt), _) if self.items.adts[adt].newtype().is_some() => {
                format!("make one with `{name}(…)`")
            }
            (_, Head::Adt(adt)) if self.items.adts[adt].newtype().is_some() => {
                "take out a newtype's value with `as`".to_owned()
            }
            _ => return error,
        };
        error.with_remedy(remedy)
    }

    /// A type as a sentence names it.
    pub(super) fn describe(&self, ty: Ty) -> String {
        match self.types.head(ty) {
            Head::Var(Class::Integer) => "an integer".to_owned(),
            Head::Var(Class::Float) => "a float".to_owned(),
            _ => format!("`{}`", self.type_name(ty)),
        }
    }

    /// A type as source spells it.
    pub(super) fn type_name(&self, ty: Ty) -> String {
        let mut name = String::new();
        self.write_type(ty, &mut name);
        name
    }

    fn write_type(&self, ty: Ty, out: &mut String) {
        let (head, args) = (self.types.head(ty), self.types.args(ty));
        let (name, open, separator, close) = match head {
            Head::Unknown | Head::Var(Class::Any) => ("_", "", "", ""),
            Head::Var(Class::Integer) => ("{integer}", "", "", ""),
            Head::Var(Class::Float) => ("{float}", "", "", ""),
            Head::Unit => ("()", "", "", ""),
            Head::Const(value) => return out.push_str(&value.to_string()),
            Head::Opaque(index) => (self.undeclared.names[index].as_str(), "", "", ""),
            Head::Tuple => ("", "(", ", ", ")"),
            Head::Array => ("", "[", "; ", "]"),
            Head::Slice => ("", "[", "; ..=", "]"),
            Head::Ref { mutable } => (if mutable { "&mut " } else { "&" }, "", "", ""),
            Head::Adt(adt) => (self.items.adts[adt].name.name.as_str(), "<", ", ", ">"),
            _ => (primitive_name(head, self.program.word_bits), "<", ", ", ">"),
        };
        out.push_str(name);
        for (index, &arg) in args.iter().enumerate() {
            out.push_str(if index == 0 { open } else { separator });
            if out.len() > LONGEST_TYPE_NAME {
                out.push('…');
                break;
            }
            self.write_type(arg, out);
        }
        if !args.is_empty() {
            out.push_str(close);
        }
    }
}
