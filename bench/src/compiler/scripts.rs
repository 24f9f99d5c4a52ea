//! Compiles Keleusma's own scripts to bytecode, beside its compiler, and checks them.

use anyhow::{Result, anyhow};
use plimsoll::engine::Bytecode;
use plimsoll::{Options, Source};

use crate::contest::{Contestant, race};
use crate::geometric_mean;

fn keleusma(text: &str) -> Result<()> {
    let tokens = keleusma::lexer::tokenize(text).map_err(|error| anyhow!(error.message))?;
    let tree = keleusma::parser::parse(&tokens).map_err(|error| anyhow!(error.message))?;
    let module = keleusma::compiler::compile(&tree).map_err(|error| anyhow!(error.message))?;
    module.to_bytes().map(drop).map_err(|error| anyhow!("{error:?}"))
}

fn build(text: &str) -> Result<()> {
    let compiled = plimsoll::compile(Source::new("script.kel", text), &Options::default())?;
    Ok(Bytecode::compile(&compiled.program).map(drop)?)
}

fn check(text: &str) -> Result<()> {
    let analysis = plimsoll::analyse(Source::new("script.kel", text), &Options::default());
    if analysis.accepted() { Ok(()) } else { Err(analysis.into()) }
}

/// Parsing, types and lowering, with no proof and no code.
fn front_end(text: &str) -> Result<()> {
    let mut sources = plimsoll_syntax::Sources::new();
    let root = sources.add("script.kel", text);
    let (module, _) = plimsoll_sema::compile(&mut sources, root, &mut |_| Ok(None), false);
    module.map(drop).ok_or_else(|| anyhow!("the script is refused"))
}

pub fn print(rounds: u32) -> Result<()> {
    let mut scripts = plimsoll_trace::keleusma::scripts();
    scripts.retain(|script| keleusma(&script.text).is_ok() && build(&script.text).is_ok());
    let (mut totals, mut ratios) = ([0.0; 4], Vec::new());
    for script in &scripts {
        let mut contestants = [keleusma, build, check, front_end].map(|compile| {
            let run =
                move |_: &mut [u8], times: u32| (0..times).try_for_each(|_| compile(&script.text));
            ("a compiler", Box::new(run) as Contestant<'_>)
        });
        let times = race(&mut contestants, &mut [], rounds)?;
        totals = std::array::from_fn(|at| totals[at] + times[at] / 1e6);
        ratios.push(times[0] / times[1]);
    }
    let lines: usize = scripts.iter().map(|script| script.text.lines().count()).sum();
    let [theirs, ours, checking, reading] = totals;
    println!("\nThe {} scripts that both compile, {lines} lines, in one process:\n", scripts.len());
    println!("- Keleusma's compiler: {theirs:.1} ms");
    println!("- A bytecode build: {ours:.1} ms, {:.2} times as fast", theirs / ours);
    let mean = geometric_mean(ratios.into_iter()).map_or(0.0, |it| it.0);
    println!("- The geometric mean of each script's ratio: {mean:.2}");
    println!("- `check`: {checking:.1} ms, {:.0} lines a second", lines as f64 / checking * 1e3);
    println!("- The front end alone: {reading:.1} ms");
    Ok(())
}
