//! Checks of declarations that hold whether or not anything uses them.

use plimsoll_syntax::Diagnostic;
use plimsoll_syntax::ast::{self, GenericParam, GenericParamKind};
use rustc_hash::FxHashMap;

use super::Checker;
use super::items::{AdtId, DefId, ImplId};
use super::paths::Env;
use super::ty::{Head, Ty};
use super::written::Omitted;
use crate::codes;
use crate::index::NameKind;
use crate::modules::ModuleId;
use crate::suggest::count;

impl<'a> Checker<'a> {
    pub(super) fn check_declarations(&mut self) {
        for id in self.items.adts.keys() {
            self.check_adt(id);
        }
        for (module, syntax) in self.items.traits.values().copied().collect::<Vec<_>>() {
            self.check_generics(module, &syntax.generics);
            let env = Env::of(module).with_unknown(&syntax.generics).with_self(Ty::UNKNOWN);
            for &method in &syntax.methods {
                let head = &self.ast[method];
                self.head_signature(&env.clone().with_unknown(&head.generics), head);
            }
        }
        let mut impls: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for id in self.items.impls.keys() {
            let (module, syntax) = self.items.impls[id];
            self.check_generics(module, &syntax.generics);
            let (env, self_type) = self.impl_env(id, &vec![Ty::UNKNOWN; syntax.generics.len()]);
            let adt =
                if let Head::Adt(adt) = self.types.head(self_type) { Some(adt) } else { None };
            impls.entry(adt).or_default().push(id);
            self.check_impl(id, &env, self_type);
        }
        self.instances.impls_by_type = Some(impls);
        let mut methods = FxHashMap::default();
        for def in self.items.defs.keys() {
            let (module, head) = (self.items.defs[def].module, self.items.defs[def].heads[0]);
            self.check_generics(module, &head.generics);
            // One type cannot have a method twice from one trait, or twice of its own.
            if let Some(identity) = self.impl_identity(def) {
                let first = *methods.entry((identity, &head.name.name)).or_insert(head.name.span);
                if first != head.name.span {
                    self.duplicate(&head.name, first);
                }
            }
        }
        for item in self.items.consts.keys() {
            self.const_item(item, self.items.consts[item].1.name.span);
        }
        self.check_native_declarations();
    }

    fn check_generics(&mut self, module: ModuleId, generics: &[GenericParam]) {
        for generic in generics {
            match &generic.kind {
                GenericParamKind::Type { bounds } => {
                    for bound in bounds {
                        self.find_trait(module, bound);
                    }
                }
                GenericParamKind::Const { ty: Some(written) } => {
                    let ty = self.stored_type(&Env::of(module), *written);
                    if !self.types.unify(ty, Ty::WORD) {
                        let message = "a const parameter has the type `Word`";
                        self.error(codes::GENERIC_ARGUMENTS, self.ast[*written].span, message);
                    }
                }
                GenericParamKind::Const { ty: None } => {}
            }
        }
    }

    fn check_adt(&mut self, id: AdtId) {
        let adt = self.items.adts[id].clone();
        self.check_generics(adt.module, adt.generics);
        if adt.variants.is_empty() {
            let message = format!("the enum `{}` has no variants", adt.name.name);
            self.error_with_remedy(codes::SIZE, adt.name.span, message, "add one");
        }
        let env = Env::of(adt.module).with_unknown(adt.generics);
        for &field in adt.variants.iter().flat_map(|variant| &variant.fields) {
            self.stored_type(&env, field);
        }
        self.discriminants(id);
        if let Some(newtype) = adt.newtype() {
            let ty = self.types.make(Head::Adt(id), &[]);
            self.predicate(ty);
            let inner = self.field_type(ty, 0, 0);
            for value in [newtype.saturate_max, newtype.saturate_min].into_iter().flatten() {
                let (name, span) = (adt.name.name.to_string(), self.ast[value].span);
                self.value_instance(name, span, env.clone(), value, inner, None);
            }
        }
    }

    /// Each method of a trait's impl must be the trait's, with the trait's signature.
    fn check_impl(&mut self, id: ImplId, env: &Env, self_type: Ty) {
        let (module, syntax) = self.items.impls[id];
        let Some(path) = &syntax.trait_path else { return };
        let Some(found) = self.find_trait(module, path) else { return };
        let (trait_module, declared) = self.items.traits[found];
        let (generics, omitted) = (&declared.generics, Omitted::Infer);
        let args = self.generic_arguments(env, path.last(), generics, &path.args, omitted);
        let trait_env = Env::of(trait_module).with(generics, &args).with_self(self_type);
        let ast = self.ast;
        let required = declared.methods.iter().map(|&method| &ast[method]);
        for head in syntax.methods.iter().map(|&method| &ast[method]) {
            let name = &head.name.name;
            match required.clone().find(|method| method.name.name == *name) {
                Some(method) => {
                    self.mention(head.name.span, method.name.span, NameKind::Function);
                    self.compare_method((env, head), (&trait_env, method));
                }
                None => {
                    let message = format!("`{name}` is not a method of `{path}`");
                    let error = Diagnostic::error(codes::IMPL_MISMATCH, head.name.span, message)
                        .with_remedy("add it to the trait, or move it to an `impl` without one");
                    let names = required.clone().map(|method| method.name.name.as_str());
                    self.report(self.suggest(error, name, names));
                }
            }
        }
    }

    fn compare_method(&mut self, given: (&Env, &ast::Function), required: (&Env, &ast::Function)) {
        let [found, wanted] = [given, required].map(|(env, head)| {
            self.head_signature(&env.clone().with_unknown(&head.generics), head)
        });
        let head = given.1;
        let (span, has, should) = if found.params.len() == wanted.params.len() {
            let spans = head.params.iter().map(|param| param.span);
            let result_span = head.result.map_or(head.name.span, |ty| self.ast[ty].span);
            let difference = spans
                .zip(found.params.iter().zip(wanted.params.iter()))
                .chain([(result_span, (&found.result, &wanted.result))])
                .find(|&(_, (&found, &wanted))| !self.types.unify(found, wanted));
            let Some((span, (&found, &wanted))) = difference else { return };
            (span, self.describe(found), self.describe(wanted))
        } else {
            let (has, should) = (found.params.len(), wanted.params.len());
            (head.name.span, count(has, "parameter"), should.to_string())
        };
        let message = format!("`{}` has {has} where its trait has {should}", head.name.name);
        let error = Diagnostic::error(codes::IMPL_MISMATCH, span, message);
        self.report(error.with_related(required.1.name.span, "declared here"));
    }

    /// The trait and the type of the impl that holds `def`.
    fn impl_identity(&mut self, def: DefId) -> Option<(Option<&'a str>, Ty)> {
        let owner = self.items.defs[def].owner?;
        let syntax = self.items.impls[owner].1;
        let (_, ty) = self.impl_env(owner, &vec![Ty::UNKNOWN; syntax.generics.len()]);
        let trait_name = syntax.trait_path.as_ref().map(|path| self.sources.snippet(path.span));
        (ty != Ty::UNKNOWN).then_some((trait_name, ty))
    }
}
