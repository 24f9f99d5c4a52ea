//! Large programs give right answers, from code that grows in step with the source.

use libtest_mimic::Trial;
use plimsoll::{EngineKind, Options, Source, Value};

use crate::engines::no_natives;

/// `main(input)` gives `wanted` on the VM, from at most `most` IR instructions.
fn check(text: String, input: i128, wanted: i128, most: usize) {
    let options =
        Options { optimise: false, keep_reference: true, verify: false, ..Options::default() };
    let compiled = plimsoll::compile(Source::new("large.plim", text), &options).unwrap();
    let functions = compiled.reference.iter().flat_map(|module| module.functions.values());
    let size: usize = functions.map(|function| function.instructions().count()).sum();
    assert!(size <= most, "{size} instructions");
    let main = compiled.interface().entry_named("main").unwrap();
    let mut instance = compiled.instantiate(EngineKind::Vm).unwrap();
    let reply = instance.call(main, &mut [Value::Int(input)], &mut no_natives).unwrap();
    assert_eq!(reply.value, Value::Int(wanted));
}

fn each(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(line).collect()
}

fn statements() {
    let body = each(10_000, |n| format!("x += {n}; bump(&mut x);\n"));
    let text =
        format!("fn bump(x: &mut Word) {{ *x += 1; }} fn main(mut x: Word) -> Word {{ {body} x }}");
    check(text, 0, 50_005_000, 41_000);
}

fn chains() {
    let tests = each(500, |n| format!("if x == {n} {{ ({n}, 1) }} else "));
    let arms = each(500, |n| format!("{} => {n},", n * 3));
    let text = format!(
        "fn main(x: Word) -> Word {{ let a = {tests} {{ (0, 0) }}; a.0 + match x {{ {arms} _ => 0 }} }}"
    );
    check(text, 498, 664, 3000);
}

fn doubling_types() {
    let types = each(18, |n| format!("struct T{} {{ a: T{n}, b: T{n} }}\n", n + 1));
    let text = format!(
        "struct T0 {{ on: Option<bool> }} {types} shared data io {{ a: T18 }} private data own {{ b: T18 }}
         fn main(x: Word) -> Word {{ own.b = io.a; if own.b == io.a {{ x }} else {{ 0 }} }}"
    );
    check(text, 5, 5, 2000);
}

fn large_data() {
    let table = each(65_536, |n| format!("{},", n % 251));
    let text = format!(
        "const TABLE: [u8; 65536] = [{table}];
         private data big {{ cells: [[u32; 1024]; 2048] }}
         fn main(x: Word) -> u32 {{
             big.cells = [[7; 1024]; 2048];
             big.cells[2047][x] += TABLE[65535] as u32;
             big.cells[2047][x]
         }}"
    );
    check(text, 1023, 31, 100);
}

fn many_limbs() {
    let text = "fn main(x: Word) -> Word {
        let a = (x as Multiword<40>) lsl 2000;
        ((a * (3 as Multiword<40>) - a) / a) as Word
    }";
    check(text.into(), -9, 2, 600);
}

fn live_references() {
    let borrows = each(3000, |n| format!("let mut v{n} = x; let r{n} = &mut v{n};\n"));
    let uses = each(3000, |n| format!("if x > {n} {{ *r{n} += 1; }}\n"));
    refused(format!("fn main(x: Word) {{ {borrows} {uses} }}"), "E0611");
}

/// The program has one error, with this code and a short message.
fn refused(text: String, code: &str) {
    let analysis = plimsoll::analyse(Source::new("large.plim", text), &Options::default());
    assert_eq!(analysis.diagnostics.iter().map(|it| it.code).collect::<Vec<_>>(), [code]);
    assert!(analysis.to_string().len() < 2_000, "{analysis}");
}

fn too_much_source() {
    refused(format!("const T = [{}];", "1,".repeat(plimsoll_syntax::MAX_TOKENS / 2)), "E0110");
    refused(format!("fn main() -> Word {{ {} }}", "n".repeat(100_000)), "E0201");
}

fn too_many_constant_bytes() {
    let array = |n| format!("const A{n}: [u8; 200_000_000] = [1; 200_000_000];\n");
    refused(each(40, array), "E0612");
    refused(
        "enum E { A = 1 } private data d { all: [E; 20_000_000], more: [E; 20_000_000] }".into(),
        "E0612",
    );
    refused("fn f() { let none: Option<[u8; 200_000_000]> = Option::None; }".into(), "E0612");
    let locals = each(3, |n| format!("let mut a{n}: [u8; 200_000_000] = [1; 200_000_000];"));
    refused(format!("fn f() -> u8 {{ {locals} a0[a1[a2[0]]] }} const K: u8 = f();"), "E0612");
}

/// A constant that fills a megabyte so many times, at 31,250 steps each.
fn filling(name: &str, times: usize) -> String {
    format!(
        "fn fill_{name}() -> Word {{
            let mut big: [u8; 1000000] = [0; 1000000];
            for _ in 0..{times} {{ big = [1; 1000000]; }}
            big[0] as Word
        }}
        const {name}: Word = fill_{name}();"
    )
}

fn constants_share_their_steps() {
    refused(each(20, |n| filling(&format!("K{n}"), 2_000)), "E0603");
    // Each length needs the slow constant, which fits the limit only if it is computed once.
    let lengths = each(50, |n| format!("const N{n} = SLOW + {n}; fn f{n}(a: [u8; N{n}]) {{}}"));
    let main = "fn main(x: Word) -> Word { x + N49 + SLOW }";
    check(format!("{} {lengths} {main}", filling("SLOW", 3_500)), 1, 52, 100);
}

fn long_chains_of_definitions() {
    refused(each(10_100, |n| format!("const C{n} = C{};", n + 1)) + "const C10100 = 1;", "E0312");
    let types = each(10_100, |n| format!("struct T{n} {{ a: T{} }}", n + 1));
    refused(types + "struct T10100 { a: u8 }", "E0312");
}

fn doubling_generics() {
    let types =
        each(40, |n| format!("struct Q{}<T> {{ a: Q{n}<(T, u8)>, b: Q{n}<[T; 1]> }}", n + 1));
    refused(format!("struct Q0<T> {{ a: T }} {types} fn f(x: Q40<()>) {{}}"), "E0316");
    let callers = each(13, |n| {
        format!("fn f{}<const K>() -> Word {{ f{n}::<2 * K>() + f{n}::<2 * K + 1>() }}", n + 1)
    });
    let long = format!("fn f0<const K>() -> Word {{ {} K }}", " ".repeat(10_000));
    refused(format!("{long} {callers} fn main() -> Word {{ f13::<1>() }}"), "E0316");
}

fn many_open_checks() {
    let text = format!(
        "fn main(mut x: i64, y: i64) -> i64 {{ {} x }}",
        "x = (x bxor y) + y; ".repeat(1_000)
    );
    let options = Options { deny_faults: true, ..Options::default() };
    let analysis = plimsoll::analyse(Source::new("large.plim", text), &options);
    assert_eq!((analysis.checks.len(), analysis.diagnostics.len()), (1_000, 201));
}

pub fn trials() -> Vec<Trial> {
    vec![
        crate::trial("scale: 20,000 statements", statements),
        crate::trial("scale: 500 branches and 500 arms", chains),
        crate::trial("scale: types that double", doubling_types),
        crate::trial("scale: megabytes of data", large_data),
        crate::trial("scale: many limbs", many_limbs),
        crate::trial("scale: thousands of live references are refused", live_references),
        crate::trial("scale: too much source is refused", too_much_source),
        crate::trial("scale: too many bytes of constants are refused", too_many_constant_bytes),
        crate::trial("scale: constants share their steps", constants_share_their_steps),
        crate::trial("scale: long chains of definitions are refused", long_chains_of_definitions),
        crate::trial("scale: generics that double are refused", doubling_generics),
        crate::trial("scale: only so many open checks are errors", many_open_checks),
    ]
}
