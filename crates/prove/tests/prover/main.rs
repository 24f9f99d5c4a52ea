//! The prover on source programs: written cases, generated programs and large functions.

mod cases;
mod generator;
mod modules;
mod mutants;
mod oracle;
mod properties;
mod scale;

use plimsoll_ir::Module;
use plimsoll_sema::SourceFile;
use plimsoll_syntax::Sources;

/// The module that the compiler would hand to the prover, or the front end's messages.
fn try_lower(text: &str) -> Result<Module, String> {
    try_lower_with(text, "")
}

/// `import part;` gives the second text.
fn try_lower_with(text: &str, part: &str) -> Result<Module, String> {
    let mut loader = |name: &str| {
        Ok((name == "part").then(|| SourceFile { name: "part.plim".into(), text: part.into() }))
    };
    let mut sources = Sources::new();
    let root = sources.add("case.plim", text);
    let (module, diagnostics) = plimsoll_sema::compile(&mut sources, root, &mut loader, false);
    let rendered =
        || diagnostics.iter().map(|it| it.render(&sources, false) + "\n").collect::<String>();
    let mut module = module.ok_or_else(rendered)?;
    module.remove_unused_functions();
    module.functions.values_mut().for_each(plimsoll_ir::promote);
    Ok(module)
}

/// Puts each function in a file of its own, so that every call is summarised.
fn scatter(module: &mut Module) {
    for (id, function) in &mut module.functions {
        function.scopes.iter_mut().for_each(|scope| scope.location.file = id.as_u32());
    }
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
