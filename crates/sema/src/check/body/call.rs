//! Calls of functions and natives, and the constructors that look like calls.

use plimsoll_syntax::ast::{self, FieldInit, Ident, Path};
use plimsoll_syntax::{Diagnostic, Span};

use super::waiting::Operation;
use super::{Builder, Want};
use crate::check::instances::Signature;
use crate::check::items::{AdtKind, DefId, Variant};
use crate::check::natives::DeclarationId;
use crate::check::paths::Lookup;
use crate::check::ty::{Class, Head, Ty};
use crate::check::written::{Omitted, is_primitive};
use crate::codes;
use crate::hir::{CastMode, Category, ExprId, ExprKind};
use crate::index::NameKind;
use crate::suggest::{count, list};

#[derive(Clone, Copy)]
pub enum Argument {
    Written(ast::ExprId),
    Checked(ExprId),
}

fn written(args: &[ast::ExprId]) -> Vec<Argument> {
    args.iter().map(|&arg| Argument::Written(arg)).collect()
}

impl<'a> Builder<'_, 'a> {
    pub(super) fn inferred(&mut self, argument: Argument) -> ExprId {
        match argument {
            Argument::Written(written) => self.infer(written, Want::Any),
            Argument::Checked(checked) => checked,
        }
    }

    pub(super) fn argument(&mut self, argument: Argument, ty: Ty) -> ExprId {
        match argument {
            Argument::Written(written) => self.check(written, ty),
            Argument::Checked(checked) => self.coerce(checked, ty),
        }
    }

    /// Checks the arguments of a call that has had its error.
    pub(super) fn abandon(&mut self, node: ExprId, args: &[Argument]) {
        let args = args.iter().map(|&arg| self.argument(arg, Ty::UNKNOWN)).collect();
        self.keep_operands(node, args);
    }

    fn abandoned(&mut self, args: &[ast::ExprId], span: Span) -> ExprId {
        let node = self.blank(span);
        self.abandon(node, &written(args));
        node
    }

    pub(super) fn wrong_count(
        &self,
        name: &str,
        wanted: usize,
        found: usize,
        span: Span,
    ) -> Diagnostic {
        let message = format!("`{name}` takes {}, not {found}", count(wanted, "argument"));
        Diagnostic::error(codes::ARGUMENT_COUNT, span, message)
    }

    pub(super) fn call(
        &mut self,
        path: &'a Path,
        args: &[ast::ExprId],
        want: Want,
        span: Span,
    ) -> ExprId {
        let (env, name) = (self.env(), path.last());
        let owner = path.segments.iter().rev().nth(1);
        if owner.is_some_and(|owner| owner.is_upper() || is_primitive(&owner.name)) {
            return match name.is_upper() {
                true => self.variant(path, args, want, span),
                false => self.associated(path, &written(args), span),
            };
        }
        match self.c.lookup(env.module, &path.segments, |scope| &scope.functions) {
            Lookup::Found(def) => {
                let params = &self.c.items.defs[def].heads[0].generics;
                let generics =
                    self.c.generic_arguments(&env, name, params, &path.args, Omitted::Infer);
                let node = self.blank(span);
                self.call_function(node, def, generics, None, &written(args));
                return node;
            }
            Lookup::Reported => {}
            Lookup::Missing if name.is_upper() => return self.constructor(path, args, span),
            Lookup::Missing => match self.c.find_native(env.module, path) {
                Some(native) => {
                    self.c.generic_arguments(&env, name, &[], &path.args, Omitted::Infer);
                    self.c.mention(
                        name.span,
                        self.c.natives.declarations[native].span,
                        NameKind::Native,
                    );
                    return self.call_native(native, args, want, span);
                }
                None => self.unknown_function(path),
            },
        }
        self.abandoned(args, span)
    }

    fn unknown_function(&mut self, path: &Path) {
        let (module, name, full) = (self.d.env.module, path.last(), path.to_string());
        if self.c.items.scopes[module].broken.contains(&name.name) {
            return;
        }
        let is_module =
            |name: &Ident| self.c.modules.modules[module].imports.contains_key(&name.name);
        let natives = || self.c.visible_natives(module);
        let mut error = if path.as_ident().is_some_and(|name| self.find_local(&name.name).is_some())
        {
            let message = format!("`{path}` is a variable, not a function");
            Diagnostic::error(codes::WRONG_KIND, path.span, message)
        } else if path.segments.len() == 1 || is_module(&path.segments[0]) {
            self.c.unknown(module, &path.segments, "function", |scope| &scope.functions, natives())
        } else {
            let first = &path.segments[0].name;
            let error = Diagnostic::error(
                codes::UNKNOWN_NAME,
                path.span,
                format!("`{path}` is not declared"),
            )
            .with_remedy(format!(
                "add `use {path}` for a native, or `import {first};` for a module"
            ));
            self.c.suggest(error, &full, natives())
        };
        if let Some(native) = natives().find(|native| native.ends_with(&format!("::{full}"))) {
            error = error.with_remedy(format!("write `{native}`"));
        }
        if super::method::is_builtin(&full) {
            error = error.with_remedy(format!("it is a method: write `a.{full}(…)`"));
        }
        self.c.report(error);
    }

    /// `generics` are the impl's arguments and then the function's own.
    pub(super) fn call_function(
        &mut self,
        node: ExprId,
        def: DefId,
        generics: Vec<Ty>,
        receiver: Option<ExprId>,
        args: &[Argument],
    ) {
        let (head, span) = (self.c.items.defs[def].heads[0], self.span(node));
        let signature = self.c.signature(def, &generics);
        self.check_category(head, span);
        let given = args.len() + usize::from(receiver.is_some());
        if given != signature.params.len() {
            let error = match signature.params.len().checked_sub(given - args.len()) {
                Some(wanted) => self.wrong_count(&head.name.name, wanted, args.len(), span),
                None => {
                    let message = format!("`{}` has no parameter for a receiver", head.name.name);
                    Diagnostic::error(codes::ARGUMENT_COUNT, span, message)
                        .with_remedy(format!("call it on the type: `Type::{}()`", head.name.name))
                }
            };
            if !self.c.items.defs[def].incomplete {
                self.c.report(error.with_related(head.name.span, "declared here"));
            }
            return self.abandon(node, args);
        }
        let receiver =
            receiver.map(|value| Argument::Checked(self.receiver(value, signature.params[0])));
        let args = receiver.iter().chain(args).zip(signature.params.iter());
        let args = args.map(|(&arg, &ty)| self.argument(arg, ty)).collect();
        self.require(span, self.ty(node), signature.result);
        self.attempt(node, Operation::Call { def, generics, signature, args });
    }

    fn check_category(&mut self, callee: &ast::Function, span: Span) {
        let name = &callee.name.name;
        let (message, remedy) = match (callee.category, self.category()) {
            (ast::Category::Loop, _) => (
                format!("`{name}` is a `loop` function, which only the host can run"),
                format!("declare it as `yield {name}`"),
            ),
            (ast::Category::Yield, Category::Fn) => (
                format!("a `fn` cannot call the `yield` function `{name}`"),
                "declare the caller with `yield` in place of `fn`".to_owned(),
            ),
            _ => return,
        };
        let error = Diagnostic::error(codes::CATEGORY, span, message).with_remedy(remedy);
        let error = error.with_related(callee.name.span, "declared here");
        match callee.category {
            ast::Category::Loop => self.c.report(error),
            _ => self.c.report_yielding_fn(error),
        }
    }

    fn call_native(
        &mut self,
        native: DeclarationId,
        args: &[ast::ExprId],
        want: Want,
        span: Span,
    ) -> ExprId {
        self.note_effect(span);
        let signature = self.c.native_signature(native, args.len(), span);
        let declaration = &self.c.natives.declarations[native];
        let first_call = declaration.first_call;
        if args.len() != signature.params.len() {
            let error =
                self.wrong_count(&declaration.name, signature.params.len(), args.len(), span);
            self.c.report(self.explain_inferred(error, native));
            return self.abandoned(args, span);
        }
        let pairs = args.iter().zip(signature.params.iter());
        let args = pairs.map(|(&arg, &ty)| self.native_argument(native, arg, ty)).collect();
        let node = self.node(ExprKind::Aggregate(Vec::new()), signature.result, span);
        if self.c.natives.declarations[native].takes_any_type() {
            return self.attempt(node, Operation::Print { native, signature, args });
        }
        let Signature { result, .. } = signature;
        let instance = self.c.native_instance(native, signature);
        self.d.body.exprs[node].kind = ExprKind::Native { native: instance, args };
        match want {
            Want::Nothing => {}
            // Other calls may use a result that this one ignores.
            Want::Type(ty) if first_call.is_some() && self.c.types.head(ty) == Head::Unit => {
                return self.dropped(node);
            }
            Want::Type(ty) if first_call.is_some() && !self.c.types.unify(ty, result) => {
                self.c.report(self.explain_inferred(self.c.mismatch(span, ty, result), native));
                return self.error_node(span);
            }
            _ => self.c.natives.declarations[native].result_used = true,
        }
        node
    }

    fn native_argument(&mut self, native: DeclarationId, arg: ast::ExprId, ty: Ty) -> ExprId {
        let inferred = self.c.natives.declarations[native].first_call.is_some();
        if !inferred && ty != Ty::FLOAT {
            return self.check(arg, ty);
        }
        let value = self.infer(arg, Want::Any);
        let (found, span) = (self.ty(value), self.span(value));
        // Keleusma widens a `Word` that a native takes as a `Float`.
        if self.c.types.head(ty) == self.c.types.head(Ty::FLOAT)
            && self.head(value).is_integer()
            && self.c.types.unify(found, Ty::WORD)
        {
            return self.node(ExprKind::Cast { value, mode: CastMode::Plain }, Ty::FLOAT, span);
        }
        if !self.c.types.unify(ty, found) {
            self.c.report(self.explain_inferred(self.c.mismatch(span, ty, found), native));
        }
        value
    }

    fn explain_inferred(&self, error: Diagnostic, native: DeclarationId) -> Diagnostic {
        let declaration = &self.c.natives.declarations[native];
        let Some(first) = declaration.first_call else { return error };
        let note = format!("`{}` has one signature, inferred from all its calls", declaration.name);
        error.with_related(first, "first called here").with_note(note)
    }

    /// `Type::function(args)`.
    fn associated(&mut self, path: &'a Path, args: &[Argument], span: Span) -> ExprId {
        let (ty, node) = (self.owner_type(path), self.blank(span));
        match self.find_method(ty, path.last()) {
            Lookup::Found((def, generics)) => self.call_function(node, def, generics, None, args),
            Lookup::Reported => self.abandon(node, args),
            Lookup::Missing => {
                self.unknown_method(ty, path.last());
                self.abandon(node, args);
            }
        }
        node
    }

    /// The type that all but the last segment name.
    fn owner_type(&mut self, path: &'a Path) -> Ty {
        let owner = &path.segments[..path.segments.len() - 1];
        self.c.named_type(&self.env(), owner, &path.args, path.span, Omitted::Infer)
    }

    /// The type that a constructor's path names, after pointing out a bare variant.
    pub(super) fn constructed_type(&mut self, path: &'a Path) -> Ty {
        let env = self.env();
        let is_type = is_primitive(&path.last().name) || env.generic(&path.last().name).is_some();
        if !is_type && let Lookup::Missing = self.c.lookup(env.module, &path.segments, |s| &s.types)
        {
            let names = self.c.type_names(Some(env.module));
            let error = self.c.unknown(env.module, &path.segments, "type", |s| &s.types, names);
            self.c.report(self.offer_owner(error, path));
            return Ty::UNKNOWN;
        }
        self.c.named_type(&env, &path.segments, &path.args, path.span, Omitted::Infer)
    }

    /// `Newtype(value)` or `Multiword::<N>(limbs)`.
    fn constructor(&mut self, path: &'a Path, args: &[ast::ExprId], span: Span) -> ExprId {
        let ty = self.constructed_type(path);
        let inner = self.c.wrapped_type(ty);
        let wanted = match (self.c.types.head(ty), inner) {
            (_, Some(_)) => 1,
            (Head::Multiword, _) => {
                self.c.types.value(self.c.types.arg(ty, 0)).map_or(args.len(), |n| n as usize)
            }
            (head, _) => {
                if head != Head::Unknown {
                    let remedy = match self.c.adt(ty) {
                        Some((_, adt)) if adt.is_enum() => format!("name a variant: `{path}::…`"),
                        Some(_) => format!("write `{path} {{ field: value }}`"),
                        None => format!("convert with `as {path}`"),
                    };
                    let message = format!("`{path}` is not a function or a newtype");
                    self.c.error_with_remedy(codes::WRONG_KIND, path.span, message, remedy);
                }
                return self.abandoned(args, span);
            }
        };
        if args.len() != wanted {
            self.c.report(self.wrong_count(&self.c.type_name(ty), wanted, args.len(), span));
            return self.abandoned(args, span);
        }
        let Some(inner) = inner else {
            let limbs =
                (0..).zip(args).map(|(index, &arg)| (index, self.check(arg, Ty::WORD))).collect();
            return self.node(ExprKind::Aggregate(limbs), ty, span);
        };
        let (value, node) = (self.check(args[0], inner), self.blank(span));
        self.wrap(node, value, ty);
        node
    }

    /// The enum that `Enum::Variant` names, and the variant's position in it.
    pub(super) fn find_variant(&mut self, path: &'a Path) -> Option<(Ty, usize)> {
        let (ty, name) = (self.owner_type(path), path.last());
        let adt = self.c.adt(ty).map(|(_, adt)| adt).filter(|adt| adt.is_enum());
        let position = adt.as_ref().and_then(|adt| self.c.variant_named(adt, name));
        self.c.offer_methods(ty, name);
        let is_explained = adt.is_none() && self.may_lack_an_impl();
        if position.is_none() && self.c.types.head(ty) != Head::Unknown && !is_explained {
            let owner = format!("`{}`", path.segments[path.segments.len() - 2].name);
            let variants = adt.iter().flat_map(|adt| &adt.variants).map(|variant| variant.name);
            self.c.report(self.unknown_member(&owner, "variant", name, variants));
        }
        Some((ty, position?))
    }

    /// The struct or the variant that stands before braces.
    pub(super) fn find_record(&mut self, path: &'a Path) -> Option<(Ty, usize)> {
        if path.segments.iter().rev().nth(1).is_some_and(Ident::is_upper) {
            return self.find_variant(path);
        }
        let ty = self.constructed_type(path);
        if self.c.adt(ty).is_some_and(|(_, adt)| matches!(adt.kind, AdtKind::Struct)) {
            return Some((ty, 0));
        }
        if self.c.types.head(ty) != Head::Unknown {
            self.c.error(codes::WRONG_KIND, path.span, format!("`{path}` is not a struct"));
        }
        None
    }

    /// Lets the surroundings choose generic arguments before the fields are checked.
    fn anticipate(&mut self, ty: Ty, want: Want) {
        if let Want::Type(wanted) = want
            && self.c.types.head(wanted) != Head::Var(Class::Any)
        {
            self.c.types.unify(ty, wanted);
        }
    }

    pub(super) fn variant(
        &mut self,
        path: &'a Path,
        args: &[ast::ExprId],
        want: Want,
        span: Span,
    ) -> ExprId {
        let Some((ty, index)) = self.find_variant(path) else { return self.abandoned(args, span) };
        let wanted = self.c.adt(ty).map_or(0, |(_, adt)| adt.variants[index].fields.len());
        if args.len() != wanted {
            self.c.report(self.wrong_count(&path.to_string(), wanted, args.len(), span));
            return self.abandoned(args, span);
        }
        self.anticipate(ty, want);
        let fields = args.iter().enumerate().map(|(field, &arg)| {
            let ty = self.c.field_type(ty, index, field);
            (field as u32, self.check(arg, ty))
        });
        let kind = ExprKind::Variant { index: index as u32, fields: fields.collect() };
        self.node(kind, ty, span)
    }

    /// `Struct { field: value }`, or the same of a variant.
    pub(super) fn record(
        &mut self,
        path: &'a Path,
        inits: &[FieldInit],
        want: Want,
        span: Span,
    ) -> ExprId {
        let found =
            self.find_record(path).and_then(|(ty, index)| Some((ty, index, self.c.adt(ty)?.1)));
        let Some((ty, index, adt)) = found else {
            return self.abandoned(&inits.iter().map(|init| init.value).collect::<Vec<_>>(), span);
        };
        self.anticipate(ty, want);
        let names: Vec<&Ident> = inits.iter().map(|init| &init.name).collect();
        let positions = self.field_positions(path, &adt.variants[index], &names, false);
        let fields = inits.iter().zip(positions).map(|(init, position)| {
            let field =
                position.map_or(Ty::UNKNOWN, |position| self.c.field_type(ty, index, position));
            (position.unwrap_or(0) as u32, self.check(init.value, field))
        });
        // As in Keleusma, fields run in the order of their declaration.
        let mut fields: Vec<(u32, ExprId)> = fields.collect();
        fields.sort_by_key(|field| field.0);
        let kind = match adt.is_enum() {
            true => ExprKind::Variant { index: index as u32, fields },
            false => ExprKind::Aggregate(fields),
        };
        self.node(kind, ty, span)
    }

    /// The position of each named field. Unless `partial`, all must be named.
    pub(super) fn field_positions(
        &mut self,
        path: &Path,
        variant: &Variant,
        names: &[&Ident],
        partial: bool,
    ) -> Vec<Option<usize>> {
        let mut named: Vec<Option<Span>> = vec![None; variant.fields.len()];
        let mut positions = Vec::new();
        for &name in names {
            let position = self.c.field_named(variant, name);
            match position.map(|position| named[position].replace(name.span)) {
                Some(None) => {}
                Some(Some(first)) => self.c.duplicate(name, first),
                None => {
                    let fields = variant.field_names.iter().copied();
                    self.c.report(self.unknown_member(&format!("`{path}`"), "field", name, fields));
                }
            }
            positions.push(position);
        }
        // A field that is misspelt is not also missing.
        if !partial && named.contains(&None) && !positions.contains(&None) {
            let missing =
                variant.field_names.iter().zip(&named).filter(|(_, named)| named.is_none());
            let message = match list(missing.map(|(name, _)| name.name.as_str())) {
                missing if missing.is_empty() => {
                    format!("`{path}` takes its values in parentheses")
                }
                missing => format!("`{path}` needs a value for {missing}"),
            };
            self.c.error(codes::MISSING_FIELD, path.span, message);
        }
        positions
    }
}
