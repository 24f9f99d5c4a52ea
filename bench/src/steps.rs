//! What it costs to take one step of a trivial stream through the typed API, beside other calls.

use std::hint::black_box;
use std::path::Path;

use anyhow::{Context, Result};
use plimsoll::embed::{Engine, Module, Natives};
use plimsoll::{Options, Source};

use crate::contest::{Contestant, race};
use crate::peers::lua;

const STREAM: &str = "loop main(x: Word) -> Word { yield x + 1 }";

/// Each result is the next argument, so no call can be left out.
fn chained(mut step: impl FnMut(i64) -> Result<i64> + 'static) -> Contestant<'static> {
    Box::new(move |_, times| (0..times).try_fold(0, |x, _| step(x)).map(|x| _ = black_box(x)))
}

fn stream(engine: Engine) -> Result<Contestant<'static>> {
    let compiled = plimsoll::compile(Source::new("step.plim", STREAM), &Options::default())?;
    let module = Module::new(&compiled, engine)?;
    let (step, mut instance) =
        (module.entry::<(i64,), i64>("main")?, module.instantiate(Natives::new())?);
    Ok(chained(move |x| Ok(step.call(&mut instance, (x,))?)))
}

#[cfg(feature = "wasmi")]
fn wasm(folder: &Path) -> Result<Option<Contestant<'static>>> {
    let source = folder.join("step.c");
    std::fs::write(&source, "long long run(long long x) { return x + 1; }")?;
    let (instance, mut store) = crate::peers::wasm::instantiate(&source, folder)?;
    let run = instance.get_typed_func::<i64, i64>(&store, "run")?;
    Ok(Some(chained(move |x| Ok(run.call(&mut store, x)?))))
}

#[cfg(not(feature = "wasmi"))]
fn wasm(_: &Path) -> Result<Option<Contestant<'static>>> {
    Ok(None)
}

pub fn print(rounds: u32, folder: &Path) -> Result<()> {
    let increment = black_box::<fn(i64) -> i64>(|x| x + 1);
    let mut lua = lua::load(lua::LUA_5_4, "return function(x) return x + 1 end")?.context("Lua")?;
    let mut contestants = vec![
        ("An indirect call", chained(move |x| Ok(increment(x)))),
        ("A step on native code", stream(Engine::Native)?),
        ("A step on the VM", stream(Engine::Vm)?),
        ("A call into Lua 5.4", chained(move |x| lua(x as u32).map(|()| x))),
    ];
    contestants.extend(wasm(folder)?.map(|wasm| ("A call into wasmi", wasm)));
    let times = race(&mut contestants, &mut [], rounds)?;
    println!("\nNanoseconds a call:\n");
    contestants.iter().zip(times).for_each(|((name, _), time)| println!("- {name}: {time:.1}"));
    Ok(())
}
