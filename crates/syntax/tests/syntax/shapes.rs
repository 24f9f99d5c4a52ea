//! What well-formed text parses as. A tree is shown as its source with each operation bracketed.

use plimsoll_syntax::ast::{ExprKind, GenericArg, ItemKind, Literal, StmtKind, Suffix, TypeKind};

use crate::Parse;

/// Brackets every expression of `body` that has another inside it, by the spans in the tree.
fn bracketed(body: &str) -> String {
    let head = "fn f() { ";
    let parse = Parse::clean(&format!("{head}{body} }}"));
    let mut marks = Vec::new();
    for expr in parse.ast.exprs.values() {
        if !matches!(expr.kind, ExprKind::Literal(_) | ExprKind::Path(_)) {
            marks.extend([(expr.span.start, '‹'), (expr.span.end, '›')]);
        }
    }
    marks.sort_by_key(|&(offset, mark)| (offset, mark == '‹'));
    let mut text = body.to_owned();
    for (offset, mark) in marks.into_iter().rev() {
        text.insert(offset as usize - head.len(), mark);
    }
    text
}

fn assert_shapes(shapes: &[&str]) {
    for shape in shapes {
        assert_eq!(&bracketed(&shape.replace(['‹', '›'], "")), shape);
    }
}

#[test]
fn operators_bind_in_order() {
    assert_shapes(&[
        "‹a orelse ‹b andalso ‹c or ‹d xor ‹e and ‹f == ‹g bor ‹h bxor ‹i band ‹j lsl ‹k + ‹l * m››››››››››››",
        "‹‹‹‹a * b› + c› lsr d› >= e›",
        "‹‹a - b› - c›",
        "‹‹not a› == b›",
        "‹-‹x as Float››",
        "‹‹‹*r› as i32› as i64›",
        "‹*‹r.x››",
        "‹&mut ‹a[1..]››",
        "‹‹‹x as wrapping u8› < y› and ‹‹x as Word› < y››",
        "‹‹x as Fixed<8>› >= y›",
        "‹‹‹t.0›.1›.abs()›",
        "‹(‹a + b›) * c›",
        "‹‹x == 1›and y›",
        "‹yield ‹a + b››",
        "‹‹‹a + b› |> f()› |> match { _ => 1 }›",
        "‹‹‹a + b› { ok(v) => v, overflow(_, _) => 0 }› |> f()›",
        "‹‹classify ‹a.b›@{A, B}› + 1›",
    ]);
}

#[test]
fn a_brace_after_a_constant_opens_the_body() {
    assert_shapes(&[
        "‹if ‹x < MAX› { x } else { y }›",
        "for i in 0..N { }",
        "while ‹m == Mode::Idle› limit N { ‹ok(1)›; }",
        "‹if ‹p == ‹Point { x: 1 }›› { 1 } else { 2 }›",
        "‹match ‹Unit {}› { _ => 1 }›",
        "‹match x { error => 1 }›",
        "‹‹x + MAX› { ok(v) => v }›",
        "‹Point { x, y }›",
    ]);
}

#[test]
fn a_closing_brace_ends_a_statement_unless_its_value_is_used() {
    assert_shapes(&[
        "‹‹if c { 1 } else { 2 }› - x›",
        "‹‹if c { 1 } else { 2 }›\n* x›",
        "‹‹match c { _ => a }›[0]›",
        "‹‹if c { ‹f()› } else { ‹g()› }› * 2›",
        "‹if c { ‹return 1›; }› ‹-x›",
        "‹if c { ‹f()› } else { ‹g()› }› ‹*r› = 1;",
        "‹match c { _ => ‹f()› }›\n‹[a, b]›",
        "‹checked { x = 1; }› ‹(a, b)›",
        "‹match x { 1 => ‹{ 2 }› ‹-1› => 3, _ => ‹{ 4 }› }›",
    ]);
}

#[test]
fn new_words_remain_usable_as_names() {
    assert_shapes(&[
        "let return = 1; ‹return - 1›",
        "‹return ‹-1››",
        "let mut = 1; let mut mut = ‹mut + 1›;",
        "let while = 1; let continue = while; ‹while * continue›",
        "for limit in 0..limit limit limit { }",
        "‹if checked { 1 } else { ‹‹a + checked› { ok(v) => v }› }›",
        "let data = ‹shared.private›; let overflow = ‹signed + pub›;",
        "‹classify (‹a + b›)@Secret›",
    ]);
    for (declarations, is_call) in
        [("", false), ("fn assert(c: bool) {}", true), ("use assert", true)]
    {
        let parse = Parse::clean(&format!("fn f() {{ assert(c); }} {declarations}"));
        assert_eq!(
            parse.ast.stmts.values().all(|stmt| matches!(stmt.kind, StmtKind::Expr(_))),
            is_call
        );
    }
}

#[test]
fn a_pipeline_is_a_call_with_its_input_at_each_placeholder() {
    let parse = Parse::clean("fn f() { x + 1 |> g(a) |> h(b, _, _) }");
    let calls = parse.ast.exprs.values().filter_map(|expr| match &expr.kind {
        ExprKind::Call { path, args, piped } => {
            let args: Vec<_> =
                args.iter().map(|&arg| parse.sources.snippet(parse.ast[arg].span)).collect();
            Some(format!("{path} {args:?} {piped:?}"))
        }
        _ => None,
    });
    let inner = r#"g ["x + 1", "a"] Some(0)"#;
    assert_eq!(
        calls.collect::<Vec<_>>(),
        [inner, inner, r#"h ["b", "x + 1 |> g(a)", "x + 1 |> g(a)"] Some(1)"#]
    );
}

#[test]
fn literals_have_their_values() {
    let int = |value, decimal, suffix| Literal::Int { value, decimal, suffix };
    let named = |name| Some(Suffix::Named(name));
    let cases = [
        ("1_000", int(1000, true, None)),
        ("010", int(10, true, None)),
        ("0Byte", int(0, true, named("Byte"))),
        ("7_u8", int(7, true, named("u8"))),
        ("0xFFFF_FFFF_FFFF_FFFF", int(u64::MAX, false, None)),
        ("0x1f32", int(0x1f32, false, None)),
        ("0xFFByte", int(255, false, named("Byte"))),
        ("0B101", int(5, false, None)),
        ("0o17", int(15, false, None)),
        ("3Fixed<16>", int(3, true, Some(Suffix::Fixed(16)))),
        ("1e-3", Literal::Float { double: 1e-3, single: 1e-3, suffix: None }),
        ("2.5E3f32", Literal::Float { double: 2500.0, single: 2500.0, suffix: named("f32") }),
        // Just above a tie between two `f32`s, and exactly on it once rounded to an `f64`.
        (
            "16777217.000000001",
            Literal::Float { double: 16777217.0, single: 16777218.0, suffix: None },
        ),
        (r"b'\''", Literal::Byte(b'\'')),
        (r"b'\xE9'", Literal::Byte(0xE9)),
        (r#""é\u{4E16}\t\"\\\0""#, Literal::Text("é世\t\"\\\0".to_owned())),
    ];
    for (text, expected) in cases {
        let parse = Parse::clean(&format!("const C = {text};"));
        let kinds: Vec<_> = parse.ast.exprs.values().map(|expr| &expr.kind).collect();
        assert!(
            matches!(kinds[..], [ExprKind::Literal(literal)] if *literal == expected),
            "{text}: {kinds:?}"
        );
    }
}

#[test]
fn generic_arguments_are_constants_when_they_hold_arithmetic() {
    let parse = Parse::clean(
        "fn f() { let x: A<Option<Word>, n, 8, (n + 1) * 2, (Word, Word), dsp::N - 1>= y; }",
    );
    let Some(TypeKind::Path(path)) = parse.ast.types.values().last().map(|ty| &ty.kind) else {
        panic!("not a path")
    };
    let constants: Vec<_> =
        path.args.iter().map(|arg| matches!(arg, GenericArg::Const(_))).collect();
    assert_eq!(constants, [false, false, true, true, false, true]);
}

#[test]
fn every_kind_of_item_parses() {
    let parse = Parse::clean(
        "use audio::*; use external host::read(port: Word, Word@!Secret) -> Word use log(Text)
         import dsp; require word >= 32; pub const N: Word = 4;
         struct Buf<T: A + B, const n> { pub items: [T; n * 2] count: Word, }
         enum E { A = -1 B(Word, Word,), C { x: Word } = 4 }
         newtype P = Word where ok with saturate_max = 100, saturate_min = -1
         data a { x: Word } shared data b { } private data c { x: P = P(1) } const data d { t: [Word; 1] = [1] }
         trait T { fn m(self, Word) -> Word; fn n(&mut self); }
         impl T for Word { fn m(x: Word, _) -> Word { x } } impl<const N> Buf<u8, N> { pub fn f(&self) {} }
         signed ephemeral pure loop main(x) -> Word { yield x }
         export fn g(s: &[i16; ..=8], E::B(0..=9 | -1, _)) when s.len() > N { for _ in s limit 3 {} on { ok => {} } }",
    );
    assert_eq!(parse.module.items.len(), 18);
    assert!(!parse.module.items.iter().any(|item| matches!(item.kind, ItemKind::Error(_))));
}
