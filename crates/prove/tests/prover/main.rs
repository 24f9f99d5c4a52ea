//! The prover on source programs: written cases, generated programs and large functions.

mod cases;
mod generator;
mod mutants;
mod oracle;
mod properties;
mod scale;

use plimsoll_ir::Module;
use plimsoll_syntax::Sources;

/// The module that the compiler would hand to the prover, or the front end's messages.
fn try_lower(text: &str) -> Result<Module, String> {
    let mut sources = Sources::new();
    let root = sources.add("case.plim", text);
    let (module, diagnostics) =
        plimsoll_sema::compile(&mut sources, root, &mut |_| Ok(None), false);
    let rendered =
        || diagnostics.iter().map(|it| it.render(&sources, false) + "\n").collect::<String>();
    let mut module = module.ok_or_else(rendered)?;
    module.remove_unused_functions();
    module.functions.values_mut().for_each(plimsoll_ir::promote);
    Ok(module)
}

/// So many seeds, or those of `PLIMSOLL_PROVE_SEEDS=FROM..TO`.
fn seeds(count: u64) -> std::ops::Range<u64> {
    std::env::var("PLIMSOLL_PROVE_SEEDS").map_or(0..count, |text| {
        let (from, to) = text.split_once("..").expect("seeds are given as FROM..TO");
        from.parse().unwrap()..to.parse().unwrap()
    })
}

fn lower(text: &str) -> Module {
    try_lower(text).unwrap_or_else(|messages| panic!("{messages}"))
}
