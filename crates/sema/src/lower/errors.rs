//! The refusals that lowering makes.

use plimsoll_ir::FaultKind;
use plimsoll_syntax::{Diagnostic, Span};

use super::constant::{MAX_BYTES, MAX_STEPS};
use super::shape::MAX_TYPE_BYTES;
use super::text_bound::MAX_TEXT_BYTES;

pub fn type_too_large(span: Span) -> Diagnostic {
    Diagnostic::error("E0601", span, "this type is too large")
        .with_note(format!("a type has at most {MAX_TYPE_BYTES} bytes, and as many elements"))
        .with_remedy("use shorter arrays, or keep the data in the host and pass a slice")
}

pub fn constant_faults(name: &str, constant: Span, kind: FaultKind, at: Span) -> Diagnostic {
    Diagnostic::error("E0602", at, format!("{} fault while computing `{name}`", kind.name()))
        .with_label(kind.meaning())
        .with_related(constant, "this constant is computed at compile time")
}

pub fn constant_too_slow(name: &str, span: Span) -> Diagnostic {
    Diagnostic::error(
        crate::codes::SLOW_CONSTANT,
        span,
        format!("`{name}` takes too long to compute"),
    )
    .with_note(format!("a program's constants may take {MAX_STEPS} steps between them"))
    .with_remedy("compute it at run time, or write out its value")
}

pub fn too_many_constant_bytes(span: Span) -> Diagnostic {
    let most = MAX_BYTES >> 20;
    Diagnostic::error("E0612", span, "the program's constants are too large")
        .with_note(format!("constants and first values may have {most} MiB between them"))
        .with_note(format!("computing one may take {} MiB", 2 * most))
        .with_remedy("let the data start at zero, and fill it at run time")
}

/// `access` is a clause such as "this write".
pub fn overlap(access: &str, span: Span, mutable: bool, borrow: Span) -> Diagnostic {
    let (reference, rule) = match mutable {
        true => ("`&mut`", "nothing else touches the memory of a `&mut` until its last use"),
        false => ("`&`", "nothing writes the memory of a `&` until its last use"),
    };
    Diagnostic::error("E0604", span, format!("{access} overlaps a live {reference} reference"))
        .with_related(borrow, "the reference is made here and used later")
        .with_note(rule)
        .with_remedy("finish with the reference first, or borrow parts that do not overlap")
}

pub fn outlives(borrow: Span, place: Span) -> Diagnostic {
    Diagnostic::error("E0605", borrow, "this reference outlives the place that it names")
        .with_related(place, "this is gone while the reference is still in use")
        .with_remedy("declare the value in the scope of the reference")
}

pub fn held_across_yield(span: Span, borrow: Span) -> Diagnostic {
    Diagnostic::error("E0606", span, "a reference is held across a `yield`")
        .with_label("the stream is suspended here")
        .with_related(borrow, "this reference is used after it resumes")
        .with_remedy("borrow again after the `yield`, or keep a copy of the value")
}

pub fn text_unbounded(span: Span) -> Diagnostic {
    Diagnostic::error("E0607", span, "this text may grow too long")
        .with_note(format!("a concatenation must provably stay within {MAX_TEXT_BYTES} bytes"))
        .with_remedy("extend it in fewer passes, with a `limit` on the loop, and never in `data`")
}

pub fn text_in_host_memory(span: Span) -> Diagnostic {
    Diagnostic::error("E0608", span, "`Text` cannot lie in memory that the host shares")
        .with_note("text is copied whenever it passes between the host and the program")
        .with_remedy("pass it by value, or use an array of bytes")
}

pub fn native_writes_unchecked(span: Span) -> Diagnostic {
    Diagnostic::error("E0609", span, "a native cannot write this type through `&mut`")
        .with_note("it could leave a `bool`, an enum or a refined value that is not valid")
        .with_remedy("return the value from the native, so that it is checked")
}

pub fn predicate_touches_data(span: Span) -> Diagnostic {
    Diagnostic::error("E0610", span, "this predicate checks the host's values, and touches data")
        .with_note("whether a value from the host is valid must depend on that value alone")
        .with_remedy("take the inner type from the host, and make the newtype in the program")
}

pub fn too_many_references(span: Span) -> Diagnostic {
    Diagnostic::error("E0611", span, "this function keeps too many references live for too long")
        .with_note("proving that they do not overlap would pass the compiler's step limit")
        .with_remedy("borrow each place where it is used, or split the function")
}
