//! Code lenses with each entry's bounds, read off the object that `build` would write.

use plimsoll::bounds::{EntryBounds, Quantity};
use plimsoll::{NativeOptions, Options, Source};
use plimsoll_codegen::Target;
use plimsoll_machine::Figure;
use plimsoll_syntax::ast::{Ast, ItemKind};
use serde_json::{Value as Json, json};

use super::documents::range;

/// A program that does not build has none; its diagnostics say why.
pub fn lenses(source: Source, target: Target) -> Vec<Json> {
    let Ok(compiled) = plimsoll::compile(source, &Options::for_target(target)) else {
        return Vec::new();
    };
    let Ok(built) = compiled.build_native(&NativeOptions::new(target)) else { return Vec::new() };
    let (sources, mut ast) = (&compiled.analysis.sources, Ast::default());
    let root = sources.files().next().expect("the root is the first file");
    let items = plimsoll_syntax::parse(sources, root, &mut ast, &mut Vec::new()).items;
    let names: Vec<_> = items
        .iter()
        .filter_map(
            |item| if let ItemKind::Function(id) = item.kind { Some(&ast[id].name) } else { None },
        )
        .collect();

    let entries = compiled.interface().entries.iter().zip(&built.report.entries);
    let lenses = entries.filter(|((id, _), _)| *id != compiled.program.init).filter_map(|((_, entry), bounds)| {
        let name = names.iter().find(|name| name.name == entry.name)?;
        let title = format!("{target}: {}", figures(bounds).join(", "));
        Some(json!({ "range": range(sources, name.span), "command": { "title": title, "command": "" } }))
    });
    lenses.collect()
}

fn figures(bounds: &EntryBounds) -> Vec<String> {
    let figure = |quantity: Quantity| match bounds.figure(quantity) {
        Figure::Bound(bound) => Some(format!("{bound} {}", quantity.unit())),
        Figure::Open { own, .. } => Some(format!("{own} {} + natives", quantity.unit())),
        Figure::Unbounded(_) => {
            (quantity != Quantity::Cycles).then(|| format!("no bound on {}", quantity.unit()))
        }
    };
    Quantity::ALL.into_iter().filter_map(figure).collect()
}
