//! Large input parses, and input past a limit gets one short refusal.

use plimsoll_syntax::{MAX_CHAIN, MAX_ERRORS, MAX_NESTING, MAX_SOURCE_BYTES};

use crate::Parse;

fn with_deep_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(64 << 20).spawn(test).unwrap().join().unwrap();
}

fn assert_refused(text: &str) {
    let rendered = Parse::of(text).rendered();
    assert!(
        rendered.starts_with("error[E0110]") && rendered.matches("error[").count() == 1,
        "{rendered}"
    );
    assert!(rendered.len() < 600, "{rendered}");
}

#[test]
fn every_construct_nests_a_thousand_deep_and_none_without_limit() {
    let constructs = [
        ["", "(", "1", ")", ""],
        ["", "[", "1", "]", ""],
        ["", "{", "1", "}", ""],
        ["", "-(", "1", ")", ""],
        ["", "not ", "a", "", ""],
        ["", "a or b == c + d * f(", "1", ")", ""],
        ["", "yield ", "1", "", ""],
        ["", "classify ", "1", "@A", ""],
        ["", "if a { 1 } else { ", "1", "}", ""],
        ["", "match a { _ => ", "1", "}", ""],
        ["", "for i in a {", "", "}", ""],
        ["let ", "A::B(", "x", ")", " = 1;"],
        ["let x: ", "A<", "B", ">", " = 1;"],
        ["let x: ", "& ", "B", "", " = 1;"],
    ];
    with_deep_stack(move || {
        for [before, open, inner, close, after] in constructs {
            let nest = |depth| {
                format!(
                    "fn f() {{ {before}{}{inner}{}{after} }}",
                    open.repeat(depth),
                    close.repeat(depth)
                )
            };
            Parse::clean(&nest(1_000));
            assert_refused(&nest(MAX_NESTING as usize + 1));
        }
    });
}

#[test]
fn a_chain_is_limited_along_each_path_down_the_tree() {
    let most = MAX_CHAIN as usize;
    for link in [" + 1", ".x", " as i32", " |> f()"] {
        let chain = link.repeat(most);
        Parse::clean(&format!("fn f() {{ g(a{chain}, a{chain}); }}"));
        assert_refused(&format!("fn f() {{ a{chain}{link} }}"));
        assert_refused(&format!("fn f() {{ (a{chain}) * 2 }}"));
    }
}

#[test]
fn length_alone_is_not_depth() {
    Parse::clean(&format!("fn f() {{ {} {{ 0 }} }}", "if a == 1 { a + 1 } else ".repeat(30_000)));
    Parse::clean(&format!("fn f() {{ {} }}", "x = x + 1;".repeat(30_000)));
    Parse::clean(&format!("const T = [{}];", "1 + 1, ".repeat(65_536)));
}

#[test]
fn a_pipeline_cannot_double_for_ever() {
    assert_refused(&format!("fn f() {{ x {} }}", "|> g(_, _)".repeat(100)));
}

#[test]
fn an_oversized_file_is_refused_unread() {
    assert_refused(&"$".repeat(MAX_SOURCE_BYTES + 1));
}

#[test]
fn errors_stop_at_the_limit() {
    for mistake in ["fn f() { a ^ b }\n", "fn f( {\n", "fn f() {\n", "$ "] {
        let parse = Parse::of(&mistake.repeat(5_000));
        assert_eq!(parse.diagnostics.len(), MAX_ERRORS + 1, "{mistake}");
        assert_eq!(parse.diagnostics[MAX_ERRORS].code, "E0110");
    }
}
