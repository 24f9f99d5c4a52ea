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
    let source = Source::new("large.plim", format!("fn main(x: Word) {{ {borrows} {uses} }}"));
    let diagnostics = plimsoll::analyse(source, &Options::default()).diagnostics;
    assert_eq!(diagnostics.iter().map(|it| it.code).collect::<Vec<_>>(), ["E0611"]);
}

pub fn trials() -> Vec<Trial> {
    vec![
        crate::trial("scale: 20,000 statements", statements),
        crate::trial("scale: 500 branches and 500 arms", chains),
        crate::trial("scale: types that double", doubling_types),
        crate::trial("scale: megabytes of data", large_data),
        crate::trial("scale: many limbs", many_limbs),
        crate::trial("scale: thousands of live references are refused", live_references),
    ]
}
