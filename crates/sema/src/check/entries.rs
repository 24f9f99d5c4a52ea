//! The program's face to the host: entries, their modifiers and the host's opaque types.

use plimsoll_syntax::ast::{Category, DataKind, Function, Name};
use plimsoll_syntax::{Diagnostic, Span};
use rustc_hash::FxHashSet;

use super::Checker;
use super::instances::Signature;
use super::items::DefId;
use super::ty::{Head, Ty};
use crate::codes;
use crate::hir::{ExprKind, FuncId};
use crate::modules::ModuleId;

impl<'a> Checker<'a> {
    fn main(&self) -> Option<DefId> {
        self.items.scopes[ModuleId::ROOT].functions.get("main").map(|declared| declared.item)
    }

    /// The function whose parameter and result type a `yield` in `function`: the stream, or in a
    /// program without one, the function itself.
    pub(super) fn yield_contract(&mut self, function: FuncId) -> FuncId {
        self.stream().map_or(function, |main| self.plain_instance(main))
    }

    fn stream(&self) -> Option<DefId> {
        self.main().filter(|&def| {
            self.items.defs[def].heads[0].category != Category::Fn && self.generic_count(def) == 0
        })
    }

    pub(super) fn check_entries(&mut self) {
        let main = self.main();
        for def in self.items.defs.keys() {
            let heads = self.items.defs[def].heads.clone();
            let is_main = main == Some(def);
            let modifier = |pick: fn(&Function) -> Option<Span>| heads.iter().find_map(|h| pick(h));
            let export = modifier(|head| head.modifiers.export);
            let signed = modifier(|head| head.modifiers.signed);
            let ephemeral = modifier(|head| head.modifiers.ephemeral);
            for (word, span) in [("signed", signed), ("ephemeral", ephemeral)] {
                if let (Some(span), false) = (span, is_main) {
                    let message = format!("only `main` can be `{word}`");
                    self.error_with_remedy(codes::MODIFIER, span, message, "move it to `main`");
                }
            }
            if let (Some(span), false) = (export, is_main)
                && (heads[0].category != Category::Fn || self.items.defs[def].owner.is_some())
            {
                let message = "only a `fn` outside an `impl` can be exported";
                let remedy = "export a `fn` that calls it; a stream is `loop main` or `yield main`";
                self.error_with_remedy(codes::MODIFIER, span, message, remedy);
                continue;
            }
            let exported = export.is_some() && self.items.defs[def].module == ModuleId::ROOT;
            let Some(entry) = (is_main || exported).then(|| self.entry(def)).flatten() else {
                continue;
            };
            self.program.entries.push(entry);
            if is_main {
                self.program.signed = signed.is_some();
                self.program.ephemeral = ephemeral.is_some();
                ephemeral.inspect(|&span| self.check_ephemeral(entry, span));
            }
        }
    }

    fn entry(&mut self, def: DefId) -> Option<FuncId> {
        let head = self.items.defs[def].heads[0];
        if let Some(generic) = head.generics.first() {
            let message = format!("the entry `{}` cannot be generic", head.name.name);
            let remedy = "call the generic function from an entry with fixed types";
            self.error_with_remedy(codes::ENTRY, generic.name.span, message, remedy);
            return None;
        }
        let name = head.name.name.as_str();
        if matches!(name, "init" | "state") || (name == "step" && self.stream().is_some()) {
            let message = format!("an entry cannot be named `{name}`");
            let remedy = format!("rename it; the C interface has its own `{name}`");
            self.error_with_remedy(codes::ENTRY, head.name.span, message, remedy);
        }
        if let (Some(second), true) = (head.params.get(1), head.category != Category::Fn) {
            let message = "a stream takes one input for each step";
            let remedy = "gather the parameters in a tuple or a struct";
            self.error_with_remedy(codes::ENTRY, second.span, message, remedy);
        }
        let entry = self.plain_instance(def);
        let params = self.instances.all[entry].signature.params.clone();
        for (param, &ty) in head.params.iter().zip(params.iter()) {
            let Head::Ref { .. } = self.types.head(ty) else { continue };
            let target = self.types.arg(ty, 0);
            if self.types.head(target) == Head::Slice && self.types.args(target).len() == 1 {
                let bounded = self.type_name(ty).trim_end_matches(']').to_owned() + "; ..=1024]";
                let message = "an entry's slice must state its longest length";
                let remedy =
                    format!("write the type as `{bounded}`, with the length that you need");
                self.error_with_remedy(codes::ENTRY, param.span, message, remedy);
            }
        }
        Some(entry)
    }

    /// An ephemeral program keeps nothing from one pass to the next.
    fn check_ephemeral(&mut self, main: FuncId, modifier: Span) {
        let error = |reason| {
            let message = format!("`main` cannot be `ephemeral`: {reason}");
            Diagnostic::error(codes::MODIFIER, modifier, message).with_remedy("remove `ephemeral`")
        };
        let mut blocks = self.items.blocks.values().map(|block| block.syntax);
        if let Some(block) = blocks.find(|block| block.kind == DataKind::Private) {
            let error = error("private data lasts across steps");
            return self.report(error.with_related(block.name.span, "declared here"));
        }
        let function = &self.program.functions[main];
        let is_read = |param| {
            let mut exprs = function.body.exprs.values();
            exprs.any(|expr| matches!(expr.kind, ExprKind::Local(local) if local == param))
        };
        let Signature { params, result } = &self.instances.all[main].signature;
        let read = function.params.iter().zip(params.iter()).filter(|(param, _)| is_read(**param));
        let crossing: Vec<Ty> = read.map(|(_, &ty)| ty).chain([*result]).collect();
        if self.all_parts(crossing).contains(&Ty::TEXT) {
            self.report(error("`Text` passes between it and the host"));
        }
    }

    /// The undeclared type names that appear in no signature of a native or an entry.
    pub(super) fn types_unknown_to_host(&mut self) -> FxHashSet<Name> {
        let mut names: FxHashSet<Name> = self.undeclared.names.iter().cloned().collect();
        let entries = self.program.entries.iter().map(|&id| &self.instances.all[id].signature);
        let types = self
            .native_signatures()
            .chain(entries)
            .flat_map(|signature| signature.params.iter().copied().chain([signature.result]));
        for part in self.all_parts(types.collect::<Vec<_>>()) {
            if let Head::Opaque(index) = self.types.head(part) {
                names.remove(&self.undeclared.names[index]);
            }
        }
        names
    }
}
