//! The formatter: its style, and that it keeps the tree and the comments and is stable.

use expect_test::expect_file;
use plimsoll_syntax::{format, library};

use crate::Parse;
use crate::damage::tokens;

const MESSY: &str = include_str!("layout.in");

fn formatted(parse: &Parse) -> String {
    format(&parse.sources, parse.module.file).unwrap()
}

/// The tree without its positions, and the words of the comments.
fn meaning(parse: &Parse) -> (String, Vec<String>) {
    let nodes = format!("{:?}", parse.ast);
    // The formatter may add or drop a comma.
    let (nodes, _) = nodes.rsplit_once("tokens:").unwrap();
    let tree = format!("{nodes}{:?}", parse.module.items);
    let tree = tree
        .split("Span {")
        .map(|part| part.split_once('}').map_or(part, |(_, rest)| rest))
        .collect();
    let comments = parse
        .module
        .comments
        .iter()
        .map(|&span| parse.sources.snippet(span).split_whitespace().collect());
    (tree, comments.collect())
}

fn assert_faithful(before: &Parse) -> String {
    let text = formatted(before);
    let after = Parse::clean(&text);
    assert!(meaning(before) == meaning(&after), "{text}");
    let again = formatted(&after);
    assert!(
        again == text,
        "{:#?}",
        text.lines().zip(again.lines()).skip_while(|(a, b)| a == b).take(4).collect::<Vec<_>>()
    );
    text
}

#[test]
fn the_style() {
    expect_file!["layout.out"].assert_eq(&assert_faithful(&Parse::clean(MESSY)));
}

#[test]
fn the_library_is_in_the_style() {
    for text in library::names().filter_map(library::find) {
        assert_eq!(formatted(&Parse::clean(text)), text);
    }
}

#[test]
fn the_form_of_a_file_does_not_matter() {
    let clean = formatted(&Parse::clean(MESSY));
    assert_eq!(
        formatted(&Parse::clean(&format!("\u{feff}{}", MESSY.replace('\n', "\r\n").trim_end()))),
        clean
    );
    assert_eq!(formatted(&Parse::clean("")), "");
    assert_eq!(formatted(&Parse::clean("\n\n// only\n\n")), "// only\n");
}

#[test]
fn a_file_with_a_mistake_is_not_formatted() {
    let parse = Parse::of("fn f( {");
    assert_eq!(format(&parse.sources, parse.module.file), Err(parse.diagnostics));
}

#[test]
fn comments_and_line_breaks_may_be_anywhere() {
    let fillers = [
        " ",
        "\n",
        "\n\n",
        " // c\n",
        "\n// c\n",
        "\n\n// c\n\n",
        " /* c */ ",
        "\n/* c */ ",
        " /* c */\n",
        " /* c\n d */ ",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    let mut tried = 0;
    for text in library::names().filter_map(library::find).chain([MESSY; 8]) {
        let tokens = tokens(text);
        for _ in 0..25 {
            let mut places: Vec<_> =
                (0..8).map(|_| tokens[random.usize(..tokens.len())].0).collect();
            places.sort();
            let mut changed = text.to_owned();
            for place in places.into_iter().rev() {
                changed.insert_str(place, fillers[random.usize(..fillers.len())]);
            }
            // Some places are inside a token.
            let parse = Parse::of(&changed);
            if parse.diagnostics.is_empty() {
                assert_faithful(&parse);
                tried += 1;
            }
        }
    }
    assert!(tried > 100, "{tried}");
}
