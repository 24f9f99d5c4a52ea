//! Finds the item that a path names, across modules and with regard to `pub`.

use std::rc::Rc;

use plimsoll_syntax::ast::{GenericParam, GenericParamKind, Ident, Name, Path};
use plimsoll_syntax::{Diagnostic, Span};

use super::Checker;
use super::items::{Names, Scope, TraitId, TypeItem};
use super::ty::Ty;
use super::written::primitive_names;
use crate::codes;

use crate::modules::ModuleId;

/// Where a name is read: the module, and what the generic parameters and `Self` stand for.
#[derive(Clone)]
pub struct Env {
    pub module: ModuleId,
    generics: Rc<Vec<Generic>>,
}

#[derive(Clone)]
pub struct Generic {
    pub name: Name,
    /// `Self` has none.
    pub declaration: Option<Span>,
    pub ty: Ty,
    pub constant: bool,
}

impl Env {
    pub fn of(module: ModuleId) -> Env {
        Env { module, generics: Rc::default() }
    }

    pub fn with(mut self, params: &[GenericParam], args: &[Ty]) -> Env {
        let bound = params.iter().zip(args).map(|(param, &ty)| Generic {
            name: param.name.name.clone(),
            declaration: Some(param.name.span),
            ty,
            constant: is_const(param),
        });
        Rc::make_mut(&mut self.generics).extend(bound);
        self
    }

    /// Binds the parameters to no type in particular.
    pub fn with_unknown(self, params: &[GenericParam]) -> Env {
        self.with(params, &vec![Ty::UNKNOWN; params.len()])
    }

    pub fn with_self(mut self, ty: Ty) -> Env {
        Rc::make_mut(&mut self.generics).push(Generic {
            name: "Self".into(),
            declaration: None,
            ty,
            constant: false,
        });
        self
    }

    pub fn generics(&self) -> &[Generic] {
        &self.generics
    }

    pub fn generic(&self, name: &str) -> Option<&Generic> {
        self.generics.iter().rev().find(|generic| generic.name == name)
    }
}

pub fn is_const(param: &GenericParam) -> bool {
    matches!(param.kind, GenericParamKind::Const { .. })
}

pub enum Lookup<T> {
    Found(T),
    /// The name leads to something that has had its error.
    Reported,
    Missing,
}

impl<'a> Checker<'a> {
    /// The module that `segments` look into, and the name that they look for there.
    fn locate<'p>(&self, from: ModuleId, segments: &'p [Ident]) -> Lookup<(ModuleId, &'p Ident)> {
        let imported = self.modules.modules[from].imports.get(&segments[0].name);
        match (segments, imported) {
            ([name], _) => Lookup::Found((from, name)),
            ([_, name], Some(&Some(module))) => Lookup::Found((module, name)),
            (_, Some(None)) => Lookup::Reported,
            _ => Lookup::Missing,
        }
    }

    /// Looks for `name` or `module::name` in one of the spaces of a scope.
    pub(super) fn lookup<T: Copy>(
        &mut self,
        from: ModuleId,
        segments: &[Ident],
        space: impl Fn(&Scope) -> &Names<T>,
    ) -> Lookup<T> {
        self.offer_items(from, segments);
        let (module, name) = match self.locate(from, segments) {
            Lookup::Found(place) => place,
            Lookup::Reported => return Lookup::Reported,
            Lookup::Missing => return Lookup::Missing,
        };
        let scopes = &self.items.scopes;
        let prelude =
            || space(&scopes[ModuleId::PRELUDE]).get(&name.name).filter(|_| module == from);
        let Some(&declared) = space(&scopes[module]).get(&name.name).or_else(prelude) else {
            let broken = scopes[module].broken.contains(&name.name);
            return if broken { Lookup::Reported } else { Lookup::Missing };
        };
        if module != from && !declared.public {
            self.private(name, declared.span);
        }
        if module != from {
            self.mention_module(&segments[0], module);
        }
        self.mention(name.span, declared.span, declared.kind);
        Lookup::Found(declared.item)
    }

    pub(super) fn private(&mut self, name: &Ident, declaration: Span) {
        let message = format!("`{}` is private to its module", name.name);
        self.report(
            Diagnostic::error(codes::PRIVATE, name.span, message)
                .with_related(declaration, "declared here")
                .with_remedy("write `pub` before its declaration"),
        );
    }

    /// The error for a path that names no `what`. `local` are further names that it may misspell.
    pub(super) fn unknown<'n, T: 'n>(
        &'n self,
        from: ModuleId,
        segments: &[Ident],
        what: &str,
        space: impl Fn(&Scope) -> &Names<T>,
        local: impl Iterator<Item = &'n str>,
    ) -> Diagnostic {
        let Lookup::Found((module, name)) = self.locate(from, segments) else {
            return self.unknown_module(from, &segments[0]);
        };
        let place = match segments {
            [module, _] => format!("in module `{}`", module.name),
            _ => "here".to_owned(),
        };
        let message = format!("there is no {what} `{}` {place}", name.name);
        let error = Diagnostic::error(codes::UNKNOWN_NAME, name.span, message);
        let imports = &self.modules.modules[from].imports;
        let offering = imports.iter().filter(|(_, module)| {
            module.is_some_and(|module| space(&self.items.scopes[module]).contains_key(&name.name))
        });
        if let Some(offering) = offering.map(|(import, _)| import).min() {
            return error.with_remedy(format!("write `{offering}::{}`", name.name));
        }
        let declared = space(&self.items.scopes[module]).keys().map(Name::as_str);
        self.suggest(error, &name.name, declared.chain(local.filter(|_| module == from)))
    }

    fn unknown_module(&self, from: ModuleId, name: &Ident) -> Diagnostic {
        let imports = &self.modules.modules[from].imports;
        let error = |message| Diagnostic::error(codes::UNKNOWN_NAME, name.span, message);
        if imports.contains_key(&name.name) {
            return error(format!("module `{}` has no modules inside it", name.name));
        }
        if primitive_names().any(|it| it == name.name.as_str()) {
            return error(format!("`{}` has no such constant", name.name)).with_remedy(
                "a number type has only `MIN` and `MAX`; `1.0 / 0.0` is infinite, and `0.0 / 0.0` is NaN",
            );
        }
        let error = error(format!("module `{}` is not imported", name.name))
            .with_remedy(format!("add `import {};`", name.name));
        self.suggest(error, &name.name, imports.keys().map(Name::as_str))
    }

    /// The names of the types that a module can use bare, or those of the root.
    pub(super) fn type_names(&self, module: Option<ModuleId>) -> impl Iterator<Item = &str> {
        let scopes = [module.unwrap_or(ModuleId::ROOT), ModuleId::PRELUDE];
        let declared = scopes.into_iter().flat_map(|module| self.items.scopes[module].types.keys());
        declared.map(Name::as_str).chain(primitive_names())
    }

    pub(super) fn find_trait(&mut self, from: ModuleId, path: &Path) -> Option<TraitId> {
        match self.lookup(from, &path.segments, |scope| &scope.types) {
            Lookup::Found(TypeItem::Trait(id)) => return Some(id),
            Lookup::Found(TypeItem::Adt(_)) => {
                self.error(
                    codes::WRONG_KIND,
                    path.span,
                    format!("`{path}` is a type, not a trait"),
                );
            }
            Lookup::Reported => {}
            Lookup::Missing => {
                let none = std::iter::empty();
                self.report(self.unknown(
                    from,
                    &path.segments,
                    "trait",
                    |scope| &scope.types,
                    none,
                ));
            }
        }
        None
    }
}
