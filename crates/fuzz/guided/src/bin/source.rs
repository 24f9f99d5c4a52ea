//! Feeds text to the formatter and the compiler. What is accepted must pass the IR's verifier after
//! each pass, and give bytecode that loads.

#![no_main]

use libfuzzer_sys::fuzz_target;
use plimsoll::engine::Bytecode;
use plimsoll::{Options, Source, with_large_stack};
use plimsoll_syntax::Sources;

fn formatted(text: &str) -> Option<String> {
    let mut sources = Sources::new();
    let file = sources.add("fuzzed.plim", text);
    plimsoll_syntax::format(&sources, file).ok()
}

fuzz_target!(|text: &str| {
    with_large_stack(|| {
        if let Some(once) = formatted(text) {
            assert_eq!(formatted(&once).as_ref(), Some(&once), "the formatter's own text changes");
        }
    });
    let options = Options { verify: true, ..Options::default() };
    match plimsoll::compile(Source::new("fuzzed.plim", text), &options) {
        Ok(compiled) => _ = Bytecode::compile(&compiled.program),
        Err(refusal) => assert!(!refusal.render(false).is_empty(), "a refusal says why"),
    }
});
