//! wasmi, running the kernel's C as `clang -O3` compiles it to WebAssembly.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use wasmi::{Engine, Instance, Linker, Module, Store, Val};

use super::Task;
use crate::contest::Contestant;
use crate::linked::clang;

const PAGE_BYTES: usize = 1 << 16;
/// With bulk memory, copies and fills are instructions, so no C library is linked.
const STRING_H: &str = "#define memcpy __builtin_memcpy\n#define memset __builtin_memset\n";

/// Compiles a C file that defines `run`.
pub fn instantiate(source: &Path, folder: &Path) -> Result<(Instance, Store<()>)> {
    let path = folder.join("kernel.wasm");
    fs::write(folder.join("string.h"), STRING_H)?;
    let flags = "--target=wasm32 -O3 -ffp-contract=off -mbulk-memory -nostdlib -Wl,--no-entry -Wl,--export=run";
    clang(|it| it.args(flags.split(' ')).arg("-I").arg(folder).arg(source).arg("-o").arg(&path))?;
    let engine = Engine::default();
    let (module, mut store) = (Module::new(&engine, fs::read(path)?)?, Store::new(&engine, ()));
    Ok((Linker::new(&engine).instantiate_and_start(&mut store, &module)?, store))
}

pub fn enter(task: &Task) -> Result<Option<Contestant<'static>>> {
    let (instance, mut store) = instantiate(&task.kernel.path("c"), task.folder)?;
    let (run, memory) = (instance.get_func(&store, "run"), instance.get_memory(&store, "memory"));
    let (run, memory) = run.zip(memory).context("the module lacks an export")?;
    let initial = &task.workload.initial;
    let start =
        memory.grow(&mut store, initial.len().div_ceil(PAGE_BYTES) as u64)? as usize * PAGE_BYTES;
    memory.write(&mut store, start, initial)?;
    let arguments = task.workload.arguments_at(start as u64);
    let arguments: Vec<_> = arguments.into_iter().map(|bits| Val::I32(bits as i32)).collect();

    run.call(&mut store, &arguments, &mut [])?;
    ensure!(memory.data(&store)[start..].starts_with(task.expected), "wasmi and C disagree");
    Ok(Some(Box::new(move |_, times| {
        Ok((0..times).try_for_each(|_| run.call(&mut store, &arguments, &mut []))?)
    })))
}
