//! The insides of structs, enums and newtypes, and the export of finished types to the tree.

use std::rc::Rc;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use plimsoll_syntax::Diagnostic;
use plimsoll_syntax::ast::{self, GenericArg, TypeKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::items::{Adt, AdtId, AdtKind, TypeItem};
use super::paths::{Env, Lookup};
use super::ty::{Head, Ty};
use crate::hir::{self, FuncId, Type, TypeId};
use crate::suggest::list;
use crate::{MAX_DEFINITION_DEPTH, codes};

const MOST_GENERIC_TYPES: usize = 50_000;

#[derive(Default)]
pub struct Cache {
    /// The instances of generic types whose parts have been asked for.
    expanded: FxHashSet<Ty>,
    /// Types that contain themselves, or nest too deeply. Their fields are unknown.
    recursive: FxHashSet<AdtId>,
    discriminants: FxHashMap<AdtId, Rc<[i64]>>,
    predicates: FxHashMap<AdtId, Option<FuncId>>,
    exported: FxHashMap<Ty, Option<TypeId>>,
}

impl<'a> Checker<'a> {
    pub(super) fn adt(&self, ty: Ty) -> Option<(AdtId, Rc<Adt<'a>>)> {
        match self.types.head(ty) {
            Head::Adt(id) => Some((id, self.items.adts[id].clone())),
            _ => None,
        }
    }

    /// The type of one field of one variant of the nominal type `ty`.
    pub(super) fn field_type(&mut self, ty: Ty, variant: usize, field: usize) -> Ty {
        match self.adt(ty) {
            Some((id, adt)) if !self.nominal.recursive.contains(&id) => {
                let env = Env::of(adt.module).with(adt.generics, &self.types.args(ty));
                self.stored_type(&env, adt.variants[variant].fields[field])
            }
            _ => Ty::UNKNOWN,
        }
    }

    /// What `ty` wraps, if it is a newtype.
    pub(super) fn wrapped_type(&mut self, ty: Ty) -> Option<Ty> {
        self.adt(ty)?.1.newtype()?;
        Some(self.field_type(ty, 0, 0))
    }

    /// The types that a value of `ty` is made of.
    fn parts(&mut self, ty: Ty) -> Vec<Ty> {
        let Some((_, adt)) = self.adt(ty) else { return self.types.args(ty).to_vec() };
        let variants = adt.variants.iter().enumerate();
        let fields =
            variants.flat_map(|(v, variant)| (0..variant.fields.len()).map(move |f| (v, f)));
        let is_new = !adt.generics.is_empty() && self.nominal.expanded.insert(ty);
        let count = self.nominal.expanded.len();
        if is_new && count == MOST_GENERIC_TYPES + 1 {
            let message = format!("generic types have over {MOST_GENERIC_TYPES} instances");
            let remedy = "let each generic type pass the same arguments to all its fields";
            self.error_with_remedy(codes::TOO_MANY_INSTANCES, adt.name.span, message, remedy);
        }
        if count > MOST_GENERIC_TYPES {
            return fields.map(|_| Ty::UNKNOWN).collect();
        }
        fields.map(|(variant, field)| self.field_type(ty, variant, field)).collect()
    }

    /// The types and all that they are made of, each once.
    pub(super) fn all_parts(&mut self, types: impl IntoIterator<Item = Ty>) -> Vec<Ty> {
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        let mut stack: Vec<Ty> = types.into_iter().collect();
        while let Some(ty) = stack.pop() {
            let ty = self.types.resolve(ty);
            if seen.insert(ty) {
                found.push(ty);
                stack.extend(self.parts(ty));
            }
        }
        found
    }

    /// Runs before any field is resolved, so that no walk over a type is endless.
    pub(super) fn refuse_recursive_types(&mut self) {
        let mut graph = DiGraphMap::<AdtId, ()>::new();
        for (id, adt) in self.items.adts.clone() {
            let fields = adt.variants.iter().flat_map(|variant| &variant.fields);
            let mut stack: Vec<ast::TypeId> = fields.copied().collect();
            let env = Env::of(adt.module).with_unknown(adt.generics);
            while let Some(ty) = stack.pop() {
                match &self.ast[ty].kind {
                    TypeKind::Path(path) if env.generic(&path.segments[0].name).is_none() => {
                        let found = self.lookup(adt.module, &path.segments, |scope| &scope.types);
                        if let Lookup::Found(TypeItem::Adt(part)) = found {
                            graph.add_edge(id, part, ());
                        }
                        stack.extend(path.args.iter().filter_map(|arg| match arg {
                            GenericArg::Type(ty) => Some(ty),
                            GenericArg::Const(_) => None,
                        }));
                    }
                    TypeKind::Tuple(parts) => stack.extend(parts),
                    TypeKind::Array { element: inner, .. } | TypeKind::Labelled { inner, .. } => {
                        stack.push(*inner);
                    }
                    _ => {}
                }
            }
        }
        let mut depths = FxHashMap::<AdtId, usize>::default();
        // Parts come first.
        for mut cycle in kosaraju_scc(&graph) {
            if cycle.len() == 1 && !graph.contains_edge(cycle[0], cycle[0]) {
                let parts = graph.neighbors(cycle[0]).filter_map(|part| depths.get(&part));
                let depth = parts.max().map_or(1, |deepest| deepest + 1);
                depths.insert(cycle[0], depth);
                if depth == MAX_DEFINITION_DEPTH + 1 {
                    self.refuse_long_chain("types", self.items.adts[cycle[0]].name.span);
                }
                if depth > MAX_DEFINITION_DEPTH {
                    self.nominal.recursive.insert(cycle[0]);
                }
                continue;
            }
            cycle.sort();
            let name = self.items.adts[cycle[0]].name;
            let mut message = format!("`{}` contains itself", name.name);
            if cycle.len() > 1 {
                let others = cycle[1..].iter().map(|&id| self.items.adts[id].name.name.as_str());
                message += &format!(" through {}", list(others));
            }
            let remedy = "keep the values in an array and store an index";
            self.error_with_remedy(codes::RECURSIVE_TYPE, name.span, message, remedy);
            self.nominal.recursive.extend(cycle);
        }
    }

    /// One for each variant of an enum.
    pub(super) fn discriminants(&mut self, id: AdtId) -> Rc<[i64]> {
        if let Some(known) = self.nominal.discriminants.get(&id) {
            return known.clone();
        }
        let adt = self.items.adts[id].clone();
        let AdtKind::Enum(syntax) = adt.kind else { return Rc::new([]) };
        let (env, word) = (Env::of(adt.module), self.word().range());
        let (mut values, mut owners, mut next) = (Vec::new(), FxHashMap::default(), Some(0));
        for variant in &syntax.variants {
            let value = match variant.discriminant {
                Some(written) => self.const_argument(&env, written),
                None => next.map_or(Ty::UNKNOWN, |next| self.types.constant(next)),
            };
            let value = self.within(value, word.clone(), "a discriminant", variant.span);
            let value = self.types.value(value);
            if let Some((value, first)) = value.and_then(|v| Some((v, owners.insert(v, variant)?)))
            {
                let (name, other) = (&variant.name.name, &first.name.name);
                let message = format!("`{name}` and `{other}` both have the discriminant {value}");
                let error = Diagnostic::error(codes::DUPLICATE, variant.span, message);
                self.report(error.with_related(first.span, "first here"));
            }
            values.push(value.unwrap_or(0) as i64);
            next = value.map(|value| value + 1);
        }
        self.nominal.discriminants.entry(id).or_insert(values.into()).clone()
    }

    pub(super) fn word(&self) -> hir::IntType {
        hir::IntType::word(self.program.word_bits)
    }

    /// The function that every value of the newtype `ty` satisfies.
    pub(super) fn predicate(&mut self, ty: Ty) -> Option<FuncId> {
        let (id, adt) = self.adt(ty)?;
        let path = adt.newtype()?.predicate.as_ref()?;
        if let Some(&known) = self.nominal.predicates.get(&id) {
            return known;
        }
        self.nominal.predicates.insert(id, None);
        let def = match self.lookup(adt.module, &path.segments, |scope| &scope.functions) {
            Lookup::Found(def) => def,
            Lookup::Reported => return None,
            Lookup::Missing => {
                let (segments, none) = (&path.segments, std::iter::empty());
                self.report(self.unknown(adt.module, segments, "function", |s| &s.functions, none));
                return None;
            }
        };
        let (head, inner) = (self.items.defs[def].heads[0], self.field_type(ty, 0, 0));
        let env = Env::of(adt.module);
        let omitted = super::written::Omitted::Infer;
        let args = self.generic_arguments(&env, path.last(), &head.generics, &path.args, omitted);
        let signature = self.signature(def, &args);
        let fits = head.category == ast::Category::Fn
            && matches!(signature.params[..], [param] if self.types.unify(param, inner))
            && self.types.unify(signature.result, Ty::BOOL);
        if !fits {
            let (name, inner) = (&adt.name.name, self.type_name(inner));
            let message = format!("the predicate of `{name}` must be a `fn({inner}) -> bool`");
            let error = Diagnostic::error(codes::REFINEMENT, path.span, message);
            self.report(error.with_related(head.name.span, "declared here"));
            return None;
        }
        let predicate = self.instance(def, &args, path.span);
        self.nominal.predicates.insert(id, predicate);
        predicate
    }

    /// Closes a type and gives its id in the program, unless some part of it is unknown.
    pub(super) fn export(&mut self, ty: Ty) -> Option<TypeId> {
        let ty = self.types.close(ty);
        if let Some(&known) = self.nominal.exported.get(&ty) {
            return known;
        }
        let exported = self.exported_type(ty).map(|ty| self.program.types.intern(ty));
        self.nominal.exported.insert(ty, exported);
        exported
    }

    /// The declaration behind each nominal type of the program.
    pub(super) fn exported_adts(&self) -> FxHashMap<TypeId, AdtId> {
        let exported = self.nominal.exported.iter();
        let nominal = exported.filter_map(|(&ty, &id)| Some((id?, self.adt(ty)?.0)));
        // Two modules can declare types that export alike; the later one stands for both.
        nominal.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    fn exported_type(&mut self, ty: Ty) -> Option<Type> {
        let args = self.types.args(ty);
        let values: Vec<Option<i128>> = args.iter().map(|&arg| self.types.value(arg)).collect();
        Some(match self.types.head(ty) {
            Head::Unknown | Head::Var(_) | Head::Const(_) => return None,
            Head::Unit => Type::Unit,
            Head::Bool => Type::Bool,
            Head::Text => Type::Text,
            Head::Int(int) => Type::Int(int),
            Head::Float(float) => Type::Float(float),
            Head::Fixed => Type::Fixed { frac: values[0]? as u8 },
            Head::Multiword => {
                Type::Multiword { words: values[0]? as u32, frac: values[1]? as u32 }
            }
            Head::Opaque(index) => Type::Opaque { name: self.undeclared.names[index].to_string() },
            Head::Tuple => {
                Type::Tuple(args.iter().map(|&arg| self.export(arg)).collect::<Option<_>>()?)
            }
            Head::Array => Type::Array { element: self.export(args[0])?, len: values[1]? as u64 },
            Head::Slice => {
                let max = if args.len() > 1 { Some(values[1]? as u64) } else { None };
                Type::Slice { element: self.export(args[0])?, max }
            }
            Head::Ref { mutable } => Type::Ref { target: self.export(args[0])?, mutable },
            Head::Adt(id) => self.exported_adt(ty, id)?,
        })
    }

    fn exported_adt(&mut self, ty: Ty, id: AdtId) -> Option<Type> {
        let adt = self.items.adts[id].clone();
        let name = adt.name.name.to_string();
        let parts = self.parts(ty).into_iter().map(|part| self.export(part));
        let mut parts = parts.collect::<Option<Vec<TypeId>>>()?.into_iter();
        let names = |variant: &super::items::Variant| -> Vec<String> {
            variant.field_names.iter().map(|field| field.name.to_string()).collect()
        };
        Some(match adt.kind {
            AdtKind::Newtype(syntax) => {
                let predicate =
                    if syntax.predicate.is_some() { Some(self.predicate(ty)?) } else { None };
                Type::Newtype { name, inner: parts.next()?, predicate }
            }
            AdtKind::Struct => {
                let fields = names(&adt.variants[0]).into_iter().zip(parts);
                Type::Struct {
                    name,
                    fields: fields.map(|(name, ty)| hir::Field { name, ty }).collect(),
                }
            }
            AdtKind::Enum(_) => {
                let discriminants = self.discriminants(id);
                let variants = adt.variants.iter().zip(discriminants.iter());
                let variants = variants.map(|(variant, &discriminant)| hir::Variant {
                    name: variant.name.name.to_string(),
                    discriminant,
                    fields: parts.by_ref().take(variant.fields.len()).collect(),
                    field_names: names(variant),
                });
                Type::Enum { name, variants: variants.collect() }
            }
        })
    }
}
