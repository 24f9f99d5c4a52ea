//! What holds of every object: it needs nothing but its natives, it is the same on every run, and
//! memory, text and calls to the host work in it.

use std::collections::BTreeSet;

use object::elf::SHF_WRITE;
use object::{Object, ObjectSection, ObjectSymbol, SectionFlags, SymbolSection};
use plimsoll::engine::native::{LoadError, NativeEngine};
use plimsoll::ir::Native;
use plimsoll::{Compiled, EngineKind, Instance, Value};
use plimsoll_codegen::{ObjectError, ObjectOptions, Target, add_bound_symbols};

use crate::tools::{compile, instantiate, object, runnable_targets, symbols};

const PROGRAM: &str = r#"
use host::many(i8, f32, u16, f64, i64, bool, i32, u8, f64, i16, u64, f32, u32) -> i16
use host::shout(Text) -> Text

private data store { words: [u32; 300], bytes: [u8; 1001], halves: [i16; 99] }

export fn copies(at: u8, value: u8) -> (u32, u8, i16) {
    let mut words = store.words;
    let mut bytes = [value; 1001];
    let mut halves: [i16; 99] = [-1; 99];
    words[at] += value as u32;
    bytes[at] = store.bytes[at];
    halves[at % 99] = store.halves[value % 99] + 2;
    store.words = words;
    store.bytes = bytes;
    store.halves = halves;
    store.words = store.words;
    (store.words[at], store.bytes[value], store.halves[at % 99])
}

export fn relay(a: i8, b: f32, c: u16, d: f64, e: i64, f: bool, g: i32, h: u8, i: f64, j: i16) -> i16 {
    host::many(a, b, c, d % i, e, f, g, h, i, j, 18_000_000_000_000_000_000, -b, 4_000_000_000)
}

export fn greet(name: Text, samples: &mut [i16; ..=8]) -> Text {
    for i in 0..samples.len() {
        samples[i] = -samples[i];
    }
    if samples.len() == 0 { "nobody" } else { host::shout(name) }
}
"#;

const CALLS: &[(&str, &str)] = &[
    ("copies", "3; 9"),
    ("copies", "3; 3"),
    ("copies", "255; 200"),
    ("relay", "-1; 0.5; 65535; 7.25; -5000000000; true; -7; 255; 2.0; -32768"),
    ("greet", "\"ada\"; [1, -2, 3]"),
    ("greet", "\"\"; []"),
    ("greet", "\"x\"; [4, -32768, 5]"),
];

/// All that a host sees of the calls.
fn transcript(compiled: &Compiled, mut instance: Instance<'_>) -> Vec<String> {
    let (interface, mut lines) = (compiled.interface(), Vec::new());
    for (name, texts) in CALLS {
        let entry = interface.entry_named(name).unwrap();
        let parameters = &interface.entries[entry].signature.parameters;
        let parse = |(text, parameter)| plimsoll::value::parse(text, parameter, interface).unwrap();
        let mut values: Vec<Value> = texts.split("; ").zip(parameters).map(parse).collect();
        let mut host = |native: &Native, arguments: &mut [Value]| {
            lines.push(format!("{} {arguments:?}", native.name));
            Ok(if let Value::Text(text) = &arguments[0] {
                Value::Text(text.to_uppercase())
            } else {
                Value::Int(-9)
            })
        };
        let reply = instance.call(entry, &mut values, &mut host);
        lines.push(format!("{reply:?} {values:?}"));
    }
    lines
}

#[test]
fn memory_text_and_natives_work_on_every_target() {
    let compiled = compile(PROGRAM);
    let expected = transcript(&compiled, compiled.instantiate(EngineKind::Evaluator).unwrap());
    assert!(expected.iter().any(|line| line.contains("ADA")));
    for target in runnable_targets() {
        let optimised = ObjectOptions::new(target);
        let functions = ["test_copies", "test_greet", "test_init"].map(String::from).into();
        let plain = plimsoll_codegen::Plain { functions, ..Default::default() };
        let shapes = [
            ObjectOptions { optimise: false, ..optimised.clone() },
            ObjectOptions { plain, ..optimised.clone() },
            optimised,
        ];
        for options in shapes {
            let instance = instantiate(&compiled, &object(&compiled, &options));
            assert_eq!(transcript(&compiled, instance), expected, "{options:?}");
        }
    }
}

#[test]
fn an_object_is_reproducible_and_shows_only_its_entries_and_natives() {
    let compiled = compile(PROGRAM);
    for &target in Target::ALL {
        let elf = object(&compiled, &ObjectOptions::new(target)).elf;
        let listed = ObjectOptions { listings: true, ..ObjectOptions::new(target) };
        assert!(elf == object(&compile(PROGRAM), &listed).elf, "{target}");

        let file = object::File::parse(&*elf).unwrap();
        let globals = file.symbols().filter(|it| it.is_global());
        let found: BTreeSet<_> =
            globals.map(|it| (it.name().unwrap(), it.is_undefined())).collect();
        let defined =
            ["test_copies", "test_greet", "test_init", "test_relay"].map(|it| (it, false));
        let wanted = defined.into_iter().chain([("host_many", true), ("host_shout", true)]);
        assert_eq!(found, wanted.collect(), "{target}");
    }
}

#[test]
fn a_choice_among_constants_leaves_no_writable_data() {
    let constants: String =
        (0..6).map(|n| format!("const T{n}: [i32; 2] = [{n}, 7{n}];")).collect();
    let arms: String = (0..6).map(|n| format!("{n} => &T{n},")).collect();
    let compiled = compile(&format!(
        "{constants} fn main(k: u8, i: u8) -> i32 {{ let t = match k {{ {arms} _ => &T0 }}; t[i] }}"
    ));
    let main = compiled.interface().entry_named("main").unwrap();
    for target in runnable_targets() {
        let built = object(&compiled, &ObjectOptions::new(target));
        for section in object::File::parse(&*built.elf).unwrap().sections() {
            let SectionFlags::Elf { sh_flags, .. } = section.flags() else { unreachable!() };
            assert!(!sh_flags.contains(SHF_WRITE), "{target}: {:?}", section.name());
        }
        let mut no_host = plimsoll::Builtins::new(Vec::new());
        let reply =
            instantiate(&compiled, &built).call(main, &mut [4, 1].map(Value::Int), &mut no_host);
        assert_eq!(reply.unwrap().value, Value::Int(74));
    }
}

#[test]
fn llvm_is_not_told_that_a_native_returns_and_never_calls_back() {
    let compiled = compile("use host::stop() -> ()  fn main() { host::stop(); }");
    let options = ObjectOptions { listings: true, ..ObjectOptions::new(Target::X86_64) };
    let listing = object(&compiled, &options).llvm.unwrap();
    let lines: Vec<_> = listing.lines().collect();
    for name in ["@test_main(", "@host_stop("] {
        let is_head = |pair: &&[&str]| pair[1].starts_with("de") && pair[1].contains(name);
        let attributes = lines.windows(2).find(is_head).unwrap()[0];
        assert!(attributes.contains("nounwind"), "{attributes}");
        assert!(
            !attributes.contains("willreturn") && !attributes.contains("norecurse"),
            "{attributes}"
        );
    }
}

#[test]
fn the_platform_register_of_aarch64_is_left_alone() {
    let loads: String = (0..24).map(|n| format!("let mut a{n} = x[{n}];")).collect();
    let mixes: String = (0..24).map(|n| format!("a{n} = a{n} * a{} + 1;", (n + 23) % 24)).collect();
    let text =
        format!("fn main(x: &[Word; 24]) -> Word {{ {loads} for _ in 0..99 {{ {mixes} }} a0 }}");
    let options = ObjectOptions { listings: true, ..ObjectOptions::new(Target::AARCH64) };
    let assembly = object(&compile(&text), &options).assembly.unwrap();
    assert!(assembly.contains("x17,") && assembly.contains("x19,") && !assembly.contains("x18,"));
}

#[test]
fn bound_symbols_change_no_code_and_are_never_truncated() {
    let compiled = compile(PROGRAM);
    let bounds = [("narrow".to_owned(), 48), ("wide".to_owned(), 1 << 40)];
    for target in runnable_targets() {
        let mut built = object(&compiled, &ObjectOptions::new(target));
        let stamped = add_bound_symbols(&built.elf, &bounds, &[]).unwrap();
        let [before, after] = [&built.elf, &stamped].map(|it| object::File::parse(&**it).unwrap());
        let code = |file: &object::File<'_>| {
            file.section_by_name(".text").unwrap().data().unwrap().to_vec()
        };
        assert_eq!(code(&before), code(&after));
        let value = |name| after.symbol_by_name(name).map(|it| (it.section(), it.address()));
        assert_eq!(value("narrow"), Some((SymbolSection::Absolute, 48)));
        assert_eq!(value("wide").is_some(), target.pointer_bytes() == 8);

        let expected = transcript(&compiled, instantiate(&compiled, &built));
        built.elf = stamped;
        assert_eq!(transcript(&compiled, instantiate(&compiled, &built)), expected);
    }
}

#[test]
fn code_for_another_processor_is_not_loaded() {
    let compiled = compile("fn main() -> Word { 1 }");
    let object = object(&compiled, &ObjectOptions::new(Target::IBEX));
    #[allow(unsafe_code)]
    // SAFETY: it is this program's object.
    let loaded = unsafe { NativeEngine::load(&compiled.program, &symbols(&compiled), &object) };
    assert!(matches!(loaded, Err(LoadError::WrongProcessor(Target::IBEX))));
}

#[test]
fn a_native_cannot_replace_a_helper() {
    let compiled = compile("use memcpy(Word) -> Word\nfn main() -> Word { memcpy(1) }");
    let options = ObjectOptions::new(Target::X86_64);
    let built = plimsoll::engine::native::compile(&compiled.program, &symbols(&compiled), &options);
    assert_eq!(built, Err(ObjectError::ReservedSymbol("memcpy".into())));
}

#[test]
#[should_panic = "the host gives up"]
fn a_panic_in_a_native_reaches_the_caller() {
    let compiled = compile("use host::ask() -> Word\nfn main() -> Word { host::ask() + 1 }");
    let main = compiled.interface().entry_named("main").unwrap();
    let mut host = |_: &Native, _: &mut [Value]| panic!("the host gives up");
    _ = compiled.instantiate(EngineKind::Native).unwrap().call(main, &mut [], &mut host);
}

#[test]
fn a_function_too_large_to_optimise_gives_the_same_answers() {
    let statements = (0..2100).map(|it| format!("p = turn(p, {it}); p.x += p.y % 7;\n"));
    // A loop counts for as much as thirty operations.
    let loops = "for _ in 0..x band 3 { p.y += 1; }\n".repeat(850);
    let compiled = compile(&format!(
        "struct Point {{ x: i32, y: i32 }}
        fn turn(p: Point, by: i32) -> Point {{ Point {{ x: p.y, y: p.x + by }} }}
        fn main(x: i32) -> Point {{
            let mut p = Point {{ x: x, y: 1 }};
            {loops}
            {}
            p
        }}",
        statements.collect::<String>()
    ));
    let main = compiled.interface().entry_named("main").unwrap();
    let answers = |mut instance: Instance<'_>| {
        let host = &mut |_: &Native, _: &mut [Value]| Err(1);
        [6, 2_147_400_000].map(|x| format!("{:?}", instance.call(main, &mut [Value::Int(x)], host)))
    };
    let expected = answers(compiled.instantiate(EngineKind::Evaluator).unwrap());
    assert!(expected[0].starts_with("Ok") && expected[1].contains("Overflow"), "{expected:?}");
    for target in [Target::X86_64, Target::CORTEX_M0PLUS, Target::IBEX] {
        let built =
            object(&compiled, &ObjectOptions { listings: true, ..ObjectOptions::new(target) });
        assert!(built.llvm.as_ref().unwrap().contains("optnone"));
        assert_eq!(answers(instantiate(&compiled, &built)), expected, "{target}");
    }
}
