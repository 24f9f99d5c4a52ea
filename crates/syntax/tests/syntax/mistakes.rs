//! Each mistake with the one error that it gets. `UPDATE_EXPECT=1` rewrites `mistakes.txt`.

use expect_test::expect_file;
use plimsoll_syntax::ast::{ExprKind, ItemKind};

use crate::Parse;

const STATEMENTS: &[&str] = &[
    "if a && b { f(); }",
    "let c = a || b;",
    "let c = a ^ b;",
    "let c = a & b;",
    "let c = a | b;",
    "let c = a << 2;",
    "let c = a >> 2;",
    "let c = !a;",
    "let c = a ** 2;",
    "let c = a ? b : d;",
    "let c = a < b < d;",
    "let c = f<8>(x);",
    "x++;",
    "x--;",
    "x ^= 1;",
    "x >>= 1;",
    "p->x = 1;",
    "if a = b { f(); }",
    "if (a) f();",
    "if let Option::Some(x) = y { f(x); }",
    "if a { f(); }; else { g(); }",
    "if a { f(); } elif b { g(); }",
    "let f = |x| x + 1;",
    "for i in 0..=9 { f(i); }",
    "for i in (0..9).rev() { f(i); }",
    "for (i = 0; i < 9; i++) { f(i); }",
    "for i in a {} on { done => {} }",
    "let c = a + b { ok(v) => v, overflows(w) => w };",
    "match a { x if x > 0 => 1, _ => 2 }",
    "match a { 1 -> 2 }",
    "int x = 3;",
    "switch (x) { case 1: f(); }",
    "let c = (u8)x;",
    "yield;",
    "retrun x;",
    "let x: i32;",
    "let Kp = 1;",
    "let band = 1;\n    f(band);",
    "let x = 1\n    let y = 2;",
    "f(a, b;",
    "f(a));",
    "x |> f;",
    "f(_);",
    "let t = (1,);",
    "let p = P { x: 1, ..q };",
    "println!(\"hello\");",
    "assert!(a);",
    "const N = 3;",
    "let s = “hello”;",
    "let s = \"hello;",
    "let s = \"hello\n    world\";",
    "let s = \"C:\\dir\";",
    "let s = f\"{x}\";",
    "let c = 'a';",
    "let c = b'ab';",
    "let x = a − b;",
    "let\u{a0}x\u{a0}= 1;",
    "let größe = 1; f(größe);",
    "let x = 18446744073709551616;",
    "let x = 1.0f;",
    "let x = 1.5Word;",
    "let x = 1.;",
    "let x = .5;",
    "let x = 1Fixed<63>;",
    "let x = classify y@!Secret;",
    "# a comment",
    "if a {\n        f();\n    else {\n        g();\n    }",
    "if a {\n        f();\n    g();",
    "if a {\n        f();\n        }\n    }\n    g();",
    "if a\n        f();\n    } else {\n        g();\n    }",
];

const ITEMS: &[&str] = &[
    "#include <stdint.h>",
    "#[derive(Clone)]\nstruct S {}",
    "int main(void) {\n    return 0;\n}",
    "let x = 1;",
    "main() -> Word { 1 }",
    "import dsp::fir;",
    "require word > 32;",
    "struct point { x: Word }\nconst P = point { x: 1 };",
    "struct S(Word);",
    "struct S { x: Word; y: Word; }",
    "struct S { x: Word = 1 }",
    "struct S { x: u8[4] }",
    "private state { x: Word }",
    "const fn f() {}",
    "fn f(int x) {}",
    "fn f(): Word { 1 }",
    "fn f(p: *u8) {}",
    "fn f(x: Word@{A, !B}) {}",
    "fn outer() {\n    fn inner() {}\n}",
    "trait T { fn f(self) {} }",
];

#[test]
fn each_mistake_gives_one_error_and_spares_what_follows() {
    let functions = STATEMENTS.iter().map(|statement| format!("fn f() {{\n    {statement}\n}}"));
    let mut snapshot = String::new();
    for text in functions.chain(ITEMS.iter().map(|item| (*item).to_owned())) {
        let parse = Parse::of(&format!("{text}\nfn last() {{}}\n"));
        assert_eq!(parse.diagnostics.len(), 1, "{text}\n{}", parse.rendered());
        let last = &parse.module.items.last().unwrap().kind;
        assert!(
            matches!(last, ItemKind::Function(last) if parse.ast[*last].name.name == "last"),
            "{text}"
        );
        snapshot += &(parse.rendered() + "\n");
    }
    expect_file!["mistakes.txt"].assert_eq(&snapshot);
}

#[test]
fn several_mistakes_are_reported_in_one_run() {
    let parse = Parse::of(
        "struct S { x Word }
fn f(a: , b: Word) {
    let x = a +;
    if a && b { g(1 2); }
}
fn unclosed() {
    if a {
}
fn h() { 1 /* never closed",
    );
    let lines: Vec<_> =
        parse.diagnostics.iter().map(|error| parse.sources.position(error.span).line).collect();
    assert_eq!(lines, [1, 2, 3, 4, 4, 7, 9], "{}", parse.rendered());
}

#[test]
fn a_body_is_kept_unless_a_variable_may_have_been_lost() {
    for (statement, kept) in [
        ("let x = 1 +;", true),
        ("g(1 2);", true),
        ("let (x y) = 1;", false),
        ("var x = 1;", false),
    ] {
        let parse = Parse::of(&format!("fn f() {{ {statement} x }}"));
        let body = parse.ast.functions.values().next().unwrap().body.unwrap();
        let tail = &parse.ast[parse.ast[body].tail.unwrap()];
        assert_eq!(matches!(tail.kind, ExprKind::Path(_)), kept, "{statement}");
    }
}
