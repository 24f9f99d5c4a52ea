//! Reads text as a value of each kind of type. What is read must print as text that reads back.

#![no_main]

use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use plimsoll::ir::Interface;
use plimsoll::value::parse;
use plimsoll::{Options, Source, with_large_stack};

const PROGRAM: &str = "
    struct Point { x: i8, y: f32 }
    enum Mode { Idle, Run(u64, bool), At { place: Point } }
    newtype Level = Word;
    fn main(a: Word, b: Byte, c: u64, d: f64, e: Fixed<16>, f: Multiword<2, 40>, g: Text, h: Mode,
        i: (Point, [i16; 2]), j: &[Option<Level>; ..=3]) {}";

static INTERFACE: LazyLock<Interface> = LazyLock::new(|| {
    let compiled = plimsoll::compile(Source::new("values.plim", PROGRAM), &Options::default());
    compiled.expect("the program is valid").interface().clone()
});

fuzz_target!(|text: &str| {
    let main = &INTERFACE.entries[INTERFACE.entry_named("main").expect("it has one")];
    with_large_stack(|| {
        for parameter in &main.signature.parameters {
            match parse(text, parameter, &INTERFACE) {
                Ok(value) => {
                    assert_eq!(parse(&value.to_string(), parameter, &INTERFACE).ok(), Some(value))
                }
                Err(error) => assert!(!error.to_string().is_empty()),
            }
        }
    });
});
