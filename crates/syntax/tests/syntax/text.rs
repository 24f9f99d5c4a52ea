//! Encodings, line endings, comments and positions.

use plimsoll_syntax::ast::Ast;
use plimsoll_syntax::{Diagnostic, Position, Sources, Span, parse_expression};

use crate::Parse;

const PROGRAM: &str = "#!/usr/bin/env plimsoll\n// Ωμέγα\nfn f() -> Text { /* 世\n界 */\n let x = \"🦀\" ^ 1;\n x // end\n}\n";

#[test]
fn the_form_of_a_file_changes_no_comment_and_no_position() {
    let forms = [
        PROGRAM.to_owned(),
        format!("\u{feff}{PROGRAM}"),
        PROGRAM.replace('\n', "\r\n"),
        PROGRAM.replace('\n', "\r"),
        PROGRAM.replace("\n ", "\n\t"),
        PROGRAM.trim_end().to_owned(),
    ];
    for form in forms {
        let parse = Parse::of(&form);
        let comments = parse
            .module
            .comments
            .iter()
            .map(|&span| parse.sources.snippet(span).replace("\r\n", "\n"));
        assert_eq!(
            comments.collect::<Vec<_>>(),
            ["#!/usr/bin/env plimsoll", "// Ωμέγα", "/* 世\n界 */", "// end"]
        );
        let positions: Vec<_> =
            parse.diagnostics.iter().map(|error| parse.sources.position(error.span)).collect();
        assert_eq!(positions, [Position { line: 5, column: 14 }]);
        assert!(parse.rendered().contains("test.plim:5:14"), "{}", parse.rendered());
    }
}

#[test]
fn offsets_and_positions_agree_with_counting() {
    let text = format!("a\n\n{}\nlast", "é世x🦀".repeat(200));
    let mut sources = Sources::new();
    let file = sources.add("test.plim", text.as_str());
    let mut position = Position { line: 1, column: 1 };
    for (offset, c) in text.char_indices().chain([(text.len(), ' ')]) {
        let offset = offset as u32;
        assert_eq!(sources.position(Span { file, start: offset, end: offset }), position);
        assert_eq!(sources.offset(file, position), Some(offset));
        position = match c {
            '\n' => Position { line: position.line + 1, column: 1 },
            _ => Position { column: position.column + 1, ..position },
        };
    }
    assert_eq!(sources.offset(file, position), None);
}

#[test]
fn an_error_on_a_very_long_line_is_short_and_keeps_its_column() {
    let rendered =
        Parse::of(&format!("const T = [{} $ {}];", "\"é\", ".repeat(10_000), "2, ".repeat(10_000)))
            .rendered();
    assert!(rendered.contains("test.plim:1:50013") && rendered.len() < 500, "{rendered}");
}

#[test]
fn any_spans_can_be_rendered() {
    let mut sources = Sources::new();
    let texts = [
        String::new(),
        PROGRAM.replace('\n', "\r\n"),
        "世\t".repeat(900) + &"\n".repeat(3_000),
        "é世 ".repeat(300),
    ];
    let files = texts.map(|text| sources.add("test.plim", text));
    let mut random = fastrand::Rng::with_seed(1);
    let mut span = || {
        let file = files[random.usize(..files.len())];
        let text = sources.text(file);
        let start = text.floor_char_boundary(random.usize(..=text.len()));
        let end =
            text.floor_char_boundary(start + random.usize(..=1 << random.clone().usize(..13)));
        Span { file, start: start as u32, end: end as u32 }
    };
    for _ in 0..2_000 {
        let error = Diagnostic::error("E0000", span(), "message")
            .with_label("here")
            .with_related(span(), "there");
        let rendered = error.render(&sources, false);
        assert!(
            rendered.contains("here") && rendered.contains("there") && rendered.len() < 5_000,
            "{rendered}"
        );
    }
}

#[test]
fn a_lone_expression_must_fill_its_file() {
    for (text, errors) in [("Mode::Run(-4, [1.5])", 0), ("1 2", 1), ("", 1)] {
        let (mut sources, mut diagnostics) = (Sources::new(), Vec::new());
        let file = sources.add("value", text);
        parse_expression(&sources, file, &mut Ast::default(), &mut diagnostics);
        assert_eq!(diagnostics.len(), errors, "{text}");
    }
}
