//! Fills the [`Index`], if one was asked for. Doing so does not affect the checking.

use plimsoll_syntax::Span;
use plimsoll_syntax::ast::{Ident, ItemKind};

use super::Checker;
use super::items::{Adt, DefId, Names, Variant};
use super::paths::Generic;
use super::ty::{Head, Ty};
use super::written::primitive_names;
use crate::index::{Mention, NameKind};
use crate::modules::ModuleId;

impl Checker<'_> {
    pub(super) fn mention(&self, span: Span, declaration: Span, kind: NameKind) {
        if let Some(index) = self.index {
            index.borrow_mut().mentions.insert(Mention { span, declaration, kind });
        }
    }

    pub(super) fn mention_generic(&self, span: Span, generic: &Generic) {
        for (span, declaration) in
            generic.declaration.into_iter().flat_map(|it| [(span, it), (it, it)])
        {
            self.mention(span, declaration, NameKind::Type);
        }
    }

    /// The position of a field.
    pub(super) fn field_named(&self, variant: &Variant, name: &Ident) -> Option<usize> {
        let position = *variant.field_positions.get(&name.name)?;
        self.mention(name.span, variant.field_names[position].span, NameKind::Member);
        Some(position)
    }

    /// The position of a variant.
    pub(super) fn variant_named(&self, adt: &Adt, name: &Ident) -> Option<usize> {
        let position = *adt.variant_positions.get(&name.name)?;
        self.mention(name.span, adt.variants[position].name.span, NameKind::Member);
        Some(position)
    }

    pub(super) fn record_type(&self, span: Span, ty: Ty) {
        if let Some(index) = self.index.filter(|_| self.types.head(ty) != Head::Unknown) {
            index.borrow_mut().types.entry(span).or_default().insert(self.type_name(ty));
        }
    }

    pub(super) fn is_cursor(&self, name: &Ident) -> bool {
        self.index.is_some_and(|index| index.borrow().cursor == Some(name.span))
    }

    /// `names` could stand where `name` does.
    pub(super) fn offer<'n>(
        &self,
        name: &Ident,
        kind: NameKind,
        names: impl Iterator<Item = &'n str>,
    ) {
        if let Some(index) = self.index.filter(|_| self.is_cursor(name)) {
            index.borrow_mut().offers.extend(names.map(|name| (name.to_owned(), kind)));
        }
    }

    /// Offers the functions of the impls for `ty`.
    pub(super) fn offer_methods(&mut self, ty: Ty, name: &Ident) {
        if !self.is_cursor(name) {
            return;
        }
        for def in self.items.defs.keys().collect::<Vec<DefId>>() {
            if self.items.defs[def].owner.is_some_and(|owner| self.fit_impl(owner, ty).is_some()) {
                let method = self.items.defs[def].heads[0].name.name.as_str();
                self.offer(name, NameKind::Function, [method].into_iter());
            }
        }
    }

    /// Offers what may follow all but the last of `segments`, which are read in module `from`.
    pub(super) fn offer_items(&self, from: ModuleId, segments: &[Ident]) {
        let Some((name, before)) = segments.split_last().filter(|(name, _)| self.is_cursor(name))
        else {
            return;
        };
        let prefix: String = before.iter().flat_map(|segment| [&segment.name, "::"]).collect();
        let natives = self.visible_natives(from).filter_map(|native| native.strip_prefix(&prefix));
        self.offer(name, NameKind::Native, natives);

        let imports = &self.modules.modules[from].imports;
        let modules = match before {
            [] => {
                self.offer(name, NameKind::Module, imports.keys().map(|import| import.as_str()));
                self.offer(name, NameKind::Type, primitive_names());
                vec![from, ModuleId::PRELUDE]
            }
            [module] => imports.get(&module.name).copied().flatten().into_iter().collect(),
            _ => Vec::new(),
        };
        for module in modules {
            let scope = &self.items.scopes[module];
            self.offer(name, NameKind::Type, visible(&scope.types, module == from));
            self.offer(name, NameKind::Function, visible(&scope.functions, module == from));
            self.offer(name, NameKind::Value, visible(&scope.values, module == from));
        }
    }

    /// A module's declaration is the start of its file.
    pub(super) fn mention_module(&self, name: &Ident, module: ModuleId) {
        let file = self.modules.modules[module].syntax.file;
        self.mention(name.span, Span { file, start: 0, end: 0 }, NameKind::Module);
    }

    /// Records the declarations of items, which no use may ever lead to.
    pub(super) fn mention_declarations(&self) {
        if self.index.is_none() {
            return;
        }
        let declare = |name: &Ident, kind| self.mention(name.span, name.span, kind);
        for adt in self.items.adts.values() {
            declare(adt.name, NameKind::Type);
            for variant in &adt.variants {
                let names =
                    variant.field_names.iter().chain(adt.is_enum().then_some(&variant.name));
                names.for_each(|name| declare(name, NameKind::Member));
            }
        }
        for (_, syntax) in self.items.traits.values() {
            declare(&syntax.name, NameKind::Type);
            syntax
                .methods
                .iter()
                .for_each(|&method| declare(&self.ast[method].name, NameKind::Function));
        }
        for block in self.items.blocks.values() {
            declare(&block.syntax.name, NameKind::Value);
            block.syntax.fields.iter().for_each(|field| declare(&field.name, NameKind::Member));
        }
        self.items
            .consts
            .values()
            .for_each(|(_, constant)| declare(&constant.name, NameKind::Value));
        for def in self.items.defs.values() {
            def.heads.iter().for_each(|head| {
                self.mention(head.name.span, def.heads[0].name.span, NameKind::Function)
            });
        }
        for module in self.modules.modules.values() {
            for item in &module.syntax.items {
                if let ItemKind::Import(name) = &item.kind
                    && let Some(&Some(imported)) = module.imports.get(&name.name)
                {
                    self.mention_module(name, imported);
                }
            }
        }
    }
}

fn visible<T>(names: &Names<T>, is_own: bool) -> impl Iterator<Item = &str> {
    names
        .iter()
        .filter(move |(_, declared)| is_own || declared.public)
        .map(|(name, _)| name.as_str())
}
