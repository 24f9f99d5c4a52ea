//! Finds the programs inside Keleusma's tests.

use std::collections::HashSet;
use std::fs;

use plimsoll_trace::files;
pub use plimsoll_trace::keleusma::{Program, scripts};
use plimsoll_trace::keleusma::{crate_root, stem};
use proc_macro2::{TokenStream, TokenTree};

/// Every distinct string literal in the crate's code that starts like a program and has a body.
/// Neither compiler has a say in what counts.
pub fn test_programs() -> Vec<Program> {
    let root = crate_root();
    let (mut programs, mut seen) = (Vec::new(), HashSet::new());
    for path in [files(&root.join("src"), "rs"), files(&root.join("tests"), "rs")].concat() {
        let tokens = fs::read_to_string(&path).unwrap().parse().unwrap();
        let mut literals = Vec::new();
        collect(tokens, &mut String::new(), &mut literals);
        for test in literals.chunk_by(|a, b| a.0 == b.0) {
            let texts = test.iter().filter(|(_, text)| is_program(text));
            for (index, (function, text)) in texts.enumerate() {
                let number = if index == 0 { String::new() } else { format!("#{}", index + 1) };
                if seen.insert(text.clone()) {
                    let name = format!("{}::{function}{number}", stem(&path));
                    programs.push(Program { name, text: text.clone() });
                }
            }
        }
    }
    programs
}

/// Gathers string literals, each with the name of the last function or constant before it.
fn collect(tokens: TokenStream, owner: &mut String, literals: &mut Vec<(String, String)>) {
    let mut previous = String::new();
    for token in tokens {
        let mut word = String::new();
        match token {
            TokenTree::Ident(name) if previous == "fn" || previous == "const" => {
                *owner = name.to_string()
            }
            TokenTree::Ident(name) => word = name.to_string(),
            TokenTree::Punct(mark) => word = mark.to_string(),
            // Attributes hold documentation.
            TokenTree::Group(_) if previous == "#" => {}
            TokenTree::Group(group) => collect(group.stream(), owner, literals),
            TokenTree::Literal(literal) => {
                if let syn::Lit::Str(text) = syn::Lit::new(literal) {
                    literals.push((owner.clone(), text.value()));
                }
            }
        }
        previous = word;
    }
}

fn is_program(text: &str) -> bool {
    const OPENERS: &str = "use fn yield loop pure signed ephemeral struct enum newtype \
                           trait impl data shared private const";
    let mut lines = text.lines().map(str::trim);
    let first =
        lines.find(|line| !line.is_empty() && !line.starts_with("//") && !line.starts_with("#!"));
    let word = first.and_then(|line| line.split_whitespace().next());
    // A template for `format!` doubles its braces, and a message has only holes.
    let has_body = ["{ ", "{\n"].iter().any(|open| text.contains(open)) && !text.contains("{{");
    has_body && OPENERS.split(' ').any(|opener| Some(opener) == word)
}

/// Our own programs for the corners that Keleusma's tests leave out.
pub fn corners() -> Vec<Program> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/keleusma/corners.txt");
    let file = fs::read_to_string(path).unwrap();
    let program = |case: &str| {
        let (name, text) = case.split_once('\n').unwrap();
        Program { name: name.to_owned(), text: text.to_owned() }
    };
    file.split("== case: ").skip(1).map(program).collect()
}
