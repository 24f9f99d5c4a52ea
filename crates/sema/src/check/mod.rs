//! Checks parsed modules and builds the [`hir::Program`].
//!
//! Work is done on demand, because a type can need a constant and a constant can need any `fn`.
//! A generic function is checked once for each instance. All bodies share one inference table, so
//! calls anywhere shape untyped parameters and natives without signatures. Written types are
//! resolved again for each instance; a mistake found twice is reported once.

mod body;
mod constants;
mod data;
mod declarations;
mod entries;
mod exhaustive;
mod instances;
mod items;
mod labels;
mod natives;
mod nominal;
mod paths;
mod record;
mod refinement;
mod report;
mod totality;
mod ty;
mod written;

use std::cell::RefCell;
use std::mem;

use cranelift_entity::{EntityRef, PrimaryMap};
use plimsoll_syntax::ast::{Ast, ItemKind, Name};
use plimsoll_syntax::{Diagnostic, Sources};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::modules::Modules;
use crate::{Index, codes, hir};

struct Checker<'a> {
    sources: &'a Sources,
    ast: &'a Ast,
    modules: &'a Modules,
    items: items::Items<'a>,
    types: ty::Table,
    undeclared: Undeclared,
    nominal: nominal::Cache,
    equations: Vec<constants::Equation>,
    constants: constants::Cache,
    instances: instances::Instances<'a>,
    natives: natives::Natives<'a>,
    data: FxHashMap<(items::BlockId, usize), data::Slot>,
    reports: report::Reports,
    program: hir::Program,
    index: Option<&'a RefCell<Index>>,
}

/// Type names that nothing declares. They are opaque types of the host, or mistakes.
#[derive(Default)]
struct Undeclared {
    names: Vec<Name>,
    positions: FxHashMap<Name, usize>,
    mistaken: FxHashSet<Name>,
}

/// The program is meaningful only if no diagnostic is an error.
pub(crate) fn check(
    sources: &Sources,
    modules: &Modules,
    index: Option<&RefCell<Index>>,
    diagnostics: &mut Vec<Diagnostic>,
) -> hir::Program {
    let word_bits = word_bits(modules, diagnostics);
    let mut checker = Checker { index, ..Checker::new(sources, modules, word_bits) };
    // Only a whole run shows which undeclared names reach the host. The rest are mistakes, and a
    // second run that knows them reports each once, with no mismatches in its wake.
    let mistaken = checker.run();
    if !mistaken.is_empty() {
        checker = Checker::new(sources, modules, word_bits);
        checker.undeclared.mistaken = mistaken;
        checker.run();
    }
    diagnostics.extend(checker.reports.into_diagnostics());
    checker.program
}

impl<'a> Checker<'a> {
    fn new(sources: &'a Sources, modules: &'a Modules, word_bits: u8) -> Self {
        Checker {
            sources,
            ast: &modules.ast,
            modules,
            items: Default::default(),
            types: ty::Table::new(word_bits),
            undeclared: Default::default(),
            nominal: Default::default(),
            equations: Vec::new(),
            constants: Default::default(),
            instances: Default::default(),
            natives: Default::default(),
            data: Default::default(),
            reports: Default::default(),
            program: hir::Program { word_bits, ..Default::default() },
            index: None,
        }
    }

    /// Returns the undeclared type names that are not the host's.
    fn run(&mut self) -> FxHashSet<Name> {
        self.collect_items();
        self.mention_declarations();
        self.refuse_recursive_types();
        self.check_declarations();
        self.declare_data();
        self.declare_functions();
        self.complete(self.program.functions.keys().collect());
        self.export_natives();
        self.check_entries();

        // What follows is checked for its mistakes and then left out of the program.
        let program = &self.program;
        let kept = (program.functions.len(), program.natives.len(), program.constants.len());
        self.check_unused_generics();
        self.check_totality();
        self.check_labels();
        let mistaken = self.types_unknown_to_host();
        if self.reports.is_empty() && mistaken.is_empty() {
            self.check_refinements();
        }
        truncate(&mut self.program.functions, kept.0);
        truncate(&mut self.program.natives, kept.1);
        truncate(&mut self.program.constants, kept.2);
        mistaken
    }
}

fn truncate<K: EntityRef, V>(map: &mut PrimaryMap<K, V>, len: usize) {
    *map = mem::take(map).into_iter().take(len).map(|(_, value)| value).collect();
}

/// The width of `Word` that meets every module's `require`.
fn word_bits(modules: &Modules, diagnostics: &mut Vec<Diagnostic>) -> u8 {
    let items = modules.modules.values().flat_map(|module| &module.syntax.items);
    let requirements = items.filter_map(|item| match &item.kind {
        ItemKind::Require(require) => Some((require, item.span)),
        _ => None,
    });
    let pin = requirements.clone().find(|(require, _)| require.exact && require.word_bits == 32);
    let bits = if pin.is_some() { 32 } else { 64 };
    for (require, span) in requirements {
        if require.word_bits > bits || (require.exact && require.word_bits != bits) {
            let message = format!("`Word` has {bits} bits, which does not meet this requirement");
            let error = Diagnostic::error(codes::WORD_WIDTH, span, message);
            diagnostics.push(match pin {
                Some((_, pin)) => error.with_related(pin, "pinned to 32 bits here"),
                None => error.with_note("`Word` has 64 bits, or 32 under `require word == 32;`"),
            });
        }
    }
    bits as u8
}
