//! Real programs, damaged one token at a time and at random.

use plimsoll_syntax::library;

use crate::Parse;

/// The start and length of each word or mark outside comments.
pub fn tokens(text: &str) -> Vec<(usize, usize)> {
    let comments = Parse::clean(text).module.comments;
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut tokens: Vec<(usize, usize)> = Vec::new();
    for (offset, c) in text.char_indices().filter(|(_, c)| !c.is_whitespace()) {
        match tokens.last_mut() {
            _ if comments.iter().any(|comment| comment.range().contains(&offset)) => {}
            Some((_, length)) if is_word(c) && text[..offset].ends_with(is_word) => *length += 1,
            _ => tokens.push((offset, 1)),
        }
    }
    tokens
}

fn programs() -> impl Iterator<Item = &'static str> {
    let examples = [
        include_str!("../../../../examples/frames/frames.plim"),
        include_str!("../../../../examples/enemy/enemy.plim"),
    ];
    ["ring", "sort"].into_iter().filter_map(library::find).chain(examples)
}

#[test]
fn a_lost_token_nearly_always_gives_at_most_one_error() {
    let (mut broken, mut cascades) = (0, Vec::new());
    for text in programs() {
        for (start, length) in tokens(text) {
            let parse = Parse::of(&format!("{}{}", &text[..start], &text[start + length..]));
            broken += usize::from(!parse.diagnostics.is_empty());
            if parse.diagnostics.len() > 1 {
                cascades.push(parse.rendered());
            }
        }
    }
    assert!(
        broken > 1_000 && cascades.len() * 100 <= broken,
        "{} of {broken}:\n{}",
        cascades.len(),
        cascades.join("\n\n")
    );
}

#[test]
fn shuffled_text_yields_a_tree_whose_error_nodes_are_all_reported() {
    let mut random = fastrand::Rng::with_seed(2);
    let strays = [
        "\"", "'", "b'", "/*", "é", "\u{a0}", "“", "\0", "\\", "#", "0x", "1e", "|>", "..=", "\r",
        "_", "@",
    ];
    for text in programs() {
        let pieces: Vec<_> = tokens(text)
            .into_iter()
            .map(|(start, length)| &text[start..start + length])
            .chain(strays)
            .collect();
        for _ in 0..250 {
            let mut damaged = text.to_owned();
            for _ in 0..random.usize(1..12) {
                let start = damaged.floor_char_boundary(random.usize(..=damaged.len()));
                let end = damaged.floor_char_boundary(start + random.usize(..8));
                let source = if random.bool() { &pieces[..] } else { &strays[..] };
                damaged.replace_range(start..end, source[random.usize(..source.len())]);
            }
            let parse = Parse::of(&damaged);
            let tree = format!("{:?}{:?}", parse.ast, parse.module);
            assert!(!parse.rendered().is_empty() || !tree.contains("kind: Error"), "{damaged}");
        }
    }
}
