//! Chromium, with no screen, uses the pages of `explain --html` through `page.mjs`.

use std::fmt::Write;

use crate::Folder;

const MARKUP: &str = "</script><img src=x onerror=document.title=1><!-- &amp; \u{1b}[2J";

/// A program of 5,000 lines, whose heaviest is near its end.
fn long_program() -> String {
    let mut text = String::new();
    for n in 0..333 {
        let notes = "    // Each stage has room for notes.\n".repeat(8);
        let heavy = if n == 332 { " / (x bor 1).max(3) / (y bor 1).max(5)" } else { "" };
        _ = writeln!(
            text,
            "fn stage{n}(x: i32) -> i32 {{\n{notes}    let y = x.wrapping_mul({});\n    \
             if y > {n} {{ return y bxor x; }}\n    let z = y.wrapping_add(x asr 3);\n    z{heavy}\n}}\n",
            2 * n + 1001
        );
    }
    let calls: String = (0..333).map(|n| format!("    x = stage{n}(x);\n")).collect();
    format!("{text}fn main(first: i32) -> i32 {{\n    let mut x = first;\n{calls}    x\n}}\n")
}

#[test]
fn chromium_shows_the_pages_and_follows_the_keyboard() {
    let small = format!(
        "// {MARKUP}
fn third(x: i32) -> i32 {{
    x / 3
}}
fn main(xs: &[i32; 40], k: i64) -> i32 {{
    let mut most = xs[k];
    for x in xs {{ most = most.max(x); }}
    third(most)
}}
"
    );
    let foreign = "int f(int x) __asm__(\"<b>&lt\");\nint f(int x) { return x + 1; }\n";
    let folder =
        Folder::with(&[("a<i>.plim", &small), ("long.plim", &long_program()), ("f.c", foreign)]);
    let limits = "--max-cycles 100 --max-stack 500";
    folder
        .plimsoll(&format!("explain a<i>.plim --target cortex-m0plus {limits} --html small.html"))
        .fails(1, &["the limit is 100"]);
    assert!(!folder.text("small.html").contains("<img"));
    assert!(!folder.plimsoll("explain a<i>.plim").succeeds().contains('\u{1b}'));
    folder.plimsoll("explain long.plim --target picorv32 --html long.html --beside").succeeds();
    folder.tool("clang-22 -O1 -g -c f.c").succeeds();
    folder.plimsoll("explain f.o --html foreign.html").succeeds();

    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/commands/page.mjs");
    assert_eq!(folder.execute("node", &[script, MARKUP], "").succeeds(), "passed\n");
}
