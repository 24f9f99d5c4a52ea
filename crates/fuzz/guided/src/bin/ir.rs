//! Feeds text to the IR's parser and verifier. What both accept must print as text that reads back.

#![no_main]

use libfuzzer_sys::fuzz_target;
use plimsoll::ir::{text::parse, verify};

fuzz_target!(|text: &str| {
    if let Some(module) = parse(text).ok().filter(|module| verify(module).is_ok()) {
        let printed = module.to_string();
        assert_eq!(parse(&printed).map(|it| it.to_string()).ok(), Some(printed));
    }
});
