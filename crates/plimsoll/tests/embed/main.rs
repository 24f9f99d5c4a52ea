//! Embedding: the typed API, hot swap, signed bytecode, and builds by cargo, Make and CMake.

mod allocations;
mod files;
mod firmware;
mod hosts;
mod swap;
mod typed;

use plimsoll::embed::{Engine, Module};
use plimsoll::{Compiled, Options, Source};

fn compile(text: &str, options: &Options) -> Compiled {
    plimsoll::compile(Source::new("test.plim", text), options).unwrap()
}

fn on_both_engines(text: &str) -> [Module; 2] {
    let compiled = compile(text, &Options::default());
    [Engine::Vm, Engine::Native].map(|engine| Module::new(&compiled, engine).unwrap())
}
