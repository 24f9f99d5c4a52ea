//! Compiling a test's program, and starting its object on any target.

use plimsoll::engine::native::{self, NativeEngine};
use plimsoll::{Compiled, Instance, Options, Source};
use plimsoll_codegen::{Architecture, Object, ObjectOptions, Symbols, Target};
use plimsoll_fuzz::Emulator;

pub fn compile(text: &str) -> Compiled {
    let options = Options { keep_reference: true, ..Options::default() };
    plimsoll::compile(Source::new("test.plim", text), &options).unwrap()
}

pub fn symbols(compiled: &Compiled) -> Symbols {
    Symbols::new("test", compiled.interface()).unwrap()
}

pub fn object(compiled: &Compiled, options: &ObjectOptions) -> Object {
    native::compile(&compiled.program, &symbols(compiled), options).unwrap()
}

/// The targets that this machine can run, itself or under QEMU.
pub fn runnable_targets() -> impl Iterator<Item = Target> {
    let runnable =
        |it: &Target| it.architecture() != Architecture::X86_64 || native::runs_here(*it);
    Target::ALL.iter().copied().filter(runnable)
}

pub fn instantiate<'a>(compiled: &'a Compiled, object: &Object) -> Instance<'a> {
    let (program, interface, symbols) =
        (&compiled.program, compiled.interface(), symbols(compiled));
    match object.target.architecture() {
        Architecture::X86_64 => {
            #[allow(unsafe_code)]
            // SAFETY: the tests pass this program's object.
            let engine = unsafe { NativeEngine::load(program, &symbols, object) };
            Instance::new(interface, engine.unwrap())
        }
        _ => Instance::new(interface, Emulator::new(program, &symbols, object.target, &object.elf)),
    }
}
