//! Compiles a program for each way of running it.

use plimsoll::ir::Native;
use plimsoll::{Compiled, EngineKind, Instance, Options, Source, Value};

pub struct Engine<'a> {
    pub name: String,
    pub instance: Instance<'a>,
    compiled: &'a Compiled,
    kind: EngineKind,
}

impl Engine<'_> {
    /// Gives the state its first value again.
    pub fn reset(&mut self) {
        if self.kind == EngineKind::Evaluator {
            self.instance = self.compiled.instantiate(self.kind).unwrap();
        } else {
            self.instance.call(self.compiled.program.init, &mut [], &mut no_natives).unwrap();
        }
    }
}

pub fn no_natives(native: &Native, _: &mut [Value]) -> Result<Value, i32> {
    panic!("`{}` is not provided", native.name)
}

/// Runs `test` on the evaluator, and on the VM and native code with and without the optimiser.
pub fn on_each(source: &Source, mut test: impl FnMut(&mut Engine)) {
    for optimise in [false, true] {
        let options = Options { optimise, keep_reference: !optimise, ..Options::default() };
        let compiled = &plimsoll::compile(source.clone(), &options).unwrap();
        let reference = (!optimise).then_some(EngineKind::Evaluator);
        for kind in reference.into_iter().chain([EngineKind::Vm, EngineKind::Native]) {
            let name = format!("{kind:?}{}", if optimise { ", optimised" } else { "" });
            let instance = compiled.instantiate(kind).unwrap_or_else(|it| panic!("{name}: {it}"));
            test(&mut Engine { name, instance, compiled, kind });
        }
    }
}
