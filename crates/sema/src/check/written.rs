//! Turns types as they are written into types for inference. Labels are dropped here.

use std::ops::RangeInclusive;

use plimsoll_syntax::ast::{self, GenericArg, GenericParam, Ident, Path, TypeKind};
use plimsoll_syntax::{Diagnostic, Span};

use super::Checker;
use super::items::{TypeItem, ValueItem};
use super::paths::{Env, Lookup, is_const};
use super::ty::{Class, Head, Ty};
use crate::codes;
use crate::hir::{FloatType, IntType};
use crate::suggest::count;

/// The lengths of arrays and slices.
pub const LENGTHS: RangeInclusive<i128> = 1..=u32::MAX as i128;

fn primitives(word_bits: u8) -> [(&'static str, Head); 17] {
    let exact = |bits, signed| Head::Int(IntType { bits, signed, wraps: false });
    [
        ("Word", Head::Int(IntType::word(word_bits))),
        ("Byte", Head::Int(IntType::BYTE)),
        ("Float", Head::Float(FloatType::Float)),
        ("bool", Head::Bool),
        ("Text", Head::Text),
        ("Fixed", Head::Fixed),
        ("Multiword", Head::Multiword),
        ("i8", exact(8, true)),
        ("i16", exact(16, true)),
        ("i32", exact(32, true)),
        ("i64", exact(64, true)),
        ("u8", exact(8, false)),
        ("u16", exact(16, false)),
        ("u32", exact(32, false)),
        ("u64", exact(64, false)),
        ("f32", Head::Float(FloatType::F32)),
        ("f64", Head::Float(FloatType::F64)),
    ]
}

pub fn primitive_names<'a>() -> impl Iterator<Item = &'a str> {
    primitives(64).into_iter().map(|(name, _)| name)
}

pub fn is_primitive(name: &str) -> bool {
    primitive_names().any(|primitive| primitive == name)
}

pub fn primitive(name: &str, word_bits: u8) -> Option<Head> {
    primitives(word_bits).into_iter().find(|entry| entry.0 == name).map(|entry| entry.1)
}

pub fn primitive_name(head: Head, word_bits: u8) -> &'static str {
    primitives(word_bits).into_iter().find(|entry| entry.1 == head).map_or("_", |entry| entry.0)
}

/// What becomes of generic arguments that are left out.
#[derive(Clone, Copy, PartialEq)]
pub enum Omitted {
    Refuse,
    Infer,
}

impl<'a> Checker<'a> {
    /// The type of a field, a result or a generic argument, where no reference may stand.
    pub(super) fn stored_type(&mut self, env: &Env, id: ast::TypeId) -> Ty {
        let ast::Type { kind, span } = &self.ast[id];
        match kind {
            TypeKind::Error => Ty::UNKNOWN,
            TypeKind::Path(path) => {
                self.named_type(env, &path.segments, &path.args, *span, Omitted::Refuse)
            }
            TypeKind::Tuple(parts) if parts.is_empty() => Ty::UNIT,
            TypeKind::Tuple(parts) => {
                let parts: Vec<Ty> =
                    parts.iter().map(|&part| self.stored_type(env, part)).collect();
                self.types.make(Head::Tuple, &parts)
            }
            TypeKind::Array { element, length } => {
                let args = [self.stored_type(env, *element), self.length(env, *length)];
                self.types.make(Head::Array, &args)
            }
            TypeKind::Labelled { inner, negative, .. } => {
                if *negative {
                    self.misplaced_negative_label(*span);
                }
                self.stored_type(env, *inner)
            }
            TypeKind::Slice { .. } => {
                let message = "a slice can only be the target of a reference";
                let remedy = "write `&[T]`, or give an array its length: `[T; N]`";
                self.error_with_remedy(codes::REFERENCE, *span, message, remedy);
                Ty::UNKNOWN
            }
            TypeKind::Ref { .. } => {
                self.stored_reference(*span);
                Ty::UNKNOWN
            }
        }
    }

    pub(super) fn stored_reference(&mut self, span: Span) {
        self.report(
            Diagnostic::error(codes::REFERENCE, span, "a reference cannot be stored or returned")
                .with_note("only a parameter or a local can hold a reference")
                .with_remedy("use a copy of the value, or its index"),
        );
    }

    fn misplaced_negative_label(&mut self, span: Span) {
        self.report(
            Diagnostic::error(codes::NEGATIVE_LABEL, span, "a `!` label cannot stand here")
                .with_note(
                    "it can only follow the whole type of a parameter, result or data field",
                ),
        );
    }

    /// The type of a local, which may be a reference.
    pub(super) fn local_type(&mut self, env: &Env, id: ast::TypeId) -> Ty {
        let TypeKind::Ref { mutable, target } = self.ast[id].kind else {
            return self.stored_type(env, id);
        };
        let target = match self.ast[target].kind {
            TypeKind::Slice { element, longest } => {
                let mut args = vec![self.stored_type(env, element)];
                args.extend(longest.map(|longest| self.length(env, longest)));
                self.types.make(Head::Slice, &args)
            }
            _ => self.stored_type(env, target),
        };
        self.types.make(Head::Ref { mutable }, &[target])
    }

    pub(super) fn parameter_type(&mut self, env: &Env, id: ast::TypeId) -> Ty {
        self.local_type(env, self.unlabelled(id))
    }

    /// The type of a result or a data field.
    pub(super) fn boundary_type(&mut self, env: &Env, id: Option<ast::TypeId>) -> Ty {
        id.map_or(Ty::UNIT, |id| self.stored_type(env, self.unlabelled(id)))
    }

    fn unlabelled(&self, id: ast::TypeId) -> ast::TypeId {
        match self.ast[id].kind {
            TypeKind::Labelled { inner, .. } => inner,
            _ => id,
        }
    }

    pub(super) fn length(&mut self, env: &Env, length: ast::ExprId) -> Ty {
        let value = self.const_argument(env, length);
        self.within(value, LENGTHS, "a length", self.ast[length].span)
    }

    /// Refuses a const argument outside its range.
    pub(super) fn within(
        &mut self,
        argument: Ty,
        range: RangeInclusive<i128>,
        what: &str,
        span: Span,
    ) -> Ty {
        match self.types.value(argument) {
            Some(value) if !range.contains(&value) => {
                let (low, high) = range.into_inner();
                let message = format!("{what} must be from {low} to {high}, and this is {value}");
                self.error(codes::SIZE, span, message);
                Ty::UNKNOWN
            }
            _ => argument,
        }
    }

    pub(super) fn named_type(
        &mut self,
        env: &Env,
        segments: &[Ident],
        args: &'a [GenericArg],
        span: Span,
        omitted: Omitted,
    ) -> Ty {
        let name = &segments[segments.len() - 1];
        if segments.len() == 1 {
            if let Some(generic) = env.generic(&name.name).filter(|generic| !generic.constant) {
                self.mention_generic(name.span, generic);
                self.generic_arguments(env, name, &[], args, omitted);
                return generic.ty;
            }
            if let Some(head) = primitive(&name.name, self.program.word_bits) {
                return self.primitive_type(env, head, name, args, span);
            }
        }
        match self.lookup(env.module, segments, |scope| &scope.types) {
            Lookup::Found(TypeItem::Adt(adt)) => {
                let params = self.items.adts[adt].generics;
                let args = self.generic_arguments(env, name, params, args, omitted);
                if self.items.adts[adt].variants.is_empty() {
                    return Ty::UNKNOWN;
                }
                self.types.make(Head::Adt(adt), &args)
            }
            Lookup::Found(TypeItem::Trait(_)) => {
                let message = format!("`{}` is a trait, not a type", name.name);
                let remedy = format!("take a generic parameter: `<T: {}>`", name.name);
                self.error_with_remedy(codes::WRONG_KIND, span, message, remedy);
                Ty::UNKNOWN
            }
            Lookup::Reported => Ty::UNKNOWN,
            Lookup::Missing => {
                let may_be_opaque = segments.len() == 1 && args.is_empty() && name.is_upper();
                let mistaken = self.undeclared.mistaken.contains(&name.name);
                if may_be_opaque && omitted == Omitted::Refuse && !mistaken {
                    return self.opaque_type(name);
                }
                let generics = env.generics().iter().map(|generic| generic.name.as_str());
                let names = self.type_names(Some(env.module)).chain(generics);
                let mut error = self.unknown(env.module, segments, "type", |s| &s.types, names);
                error.code = codes::UNKNOWN_TYPE;
                if let Some(remedy) = foreign_type(&name.name) {
                    error = error.with_remedy(remedy);
                } else if mistaken && error.remedy.is_none() {
                    error = error.with_remedy(
                        "declare it; if it is the host's, name it in a native's signature",
                    );
                }
                self.report(error);
                Ty::UNKNOWN
            }
        }
    }

    fn opaque_type(&mut self, name: &Ident) -> Ty {
        let names = &mut self.undeclared.names;
        let index = *self.undeclared.positions.entry(name.name.clone()).or_insert_with(|| {
            names.push(name.name.clone());
            names.len() - 1
        });
        self.types.make(Head::Opaque(index), &[])
    }

    fn primitive_type(
        &mut self,
        env: &Env,
        head: Head,
        name: &Ident,
        args: &'a [GenericArg],
        span: Span,
    ) -> Ty {
        let bits = i128::from(self.program.word_bits);
        // Each argument's meaning, range and default.
        let (params, form) = match head {
            Head::Fixed => (vec![("fraction bits", 0..=bits - 2, Some(bits / 2))], "Fixed<16>"),
            Head::Multiword => (
                vec![("a word count", 1..=65535, None), ("fraction bits", 0..=65535, Some(0))],
                "Multiword<4>` or `Multiword<4, 32>",
            ),
            _ => (vec![], name.name.as_str()),
        };
        let mut values = Vec::new();
        for (index, (what, range, default)) in params.iter().enumerate() {
            match (args.get(index), default) {
                (Some(&arg), _) => {
                    let value = self.const_generic_argument(env, arg);
                    values.push(self.within(value, range.clone(), what, span));
                }
                (None, Some(default)) => values.push(self.types.constant(*default)),
                (None, None) => {}
            }
        }
        if args.len() > params.len() || values.len() < params.len() {
            let message = format!("`{}` cannot take {}", name.name, count(args.len(), "argument"));
            let remedy = format!("write it as `{form}`");
            self.error_with_remedy(codes::GENERIC_ARGUMENTS, span, message, remedy);
            return Ty::UNKNOWN;
        }
        self.types.make(head, &values)
    }

    /// One argument for each parameter. Types fill the type parameters in order and constants the
    /// const parameters, so either kind can be left out as a whole.
    pub(super) fn generic_arguments(
        &mut self,
        env: &Env,
        owner: &Ident,
        params: &[GenericParam],
        args: &'a [GenericArg],
        omitted: Omitted,
    ) -> Vec<Ty> {
        let mut values = vec![Ty::UNKNOWN; params.len()];
        let only_constants = !params.is_empty() && params.iter().all(is_const);
        let (constants, types): (Vec<GenericArg>, _) =
            args.iter().partition(|&&arg| only_constants || self.is_constant(env, arg));
        for (given, constant) in [(types, false), (constants, true)] {
            let slots: Vec<usize> =
                (0..params.len()).filter(|&slot| is_const(&params[slot]) == constant).collect();
            if given.is_empty() && omitted == Omitted::Infer {
                slots.iter().for_each(|&slot| values[slot] = self.types.fresh(Class::Any));
            } else if given.len() == slots.len() {
                for (slot, arg) in slots.into_iter().zip(given) {
                    values[slot] = match arg {
                        GenericArg::Type(ty) if !constant => self.stored_type(env, ty),
                        _ => self.const_generic_argument(env, arg),
                    };
                }
            } else {
                let noun = if constant { "const argument" } else { "type argument" };
                let wanted = count(slots.len(), noun);
                let message = format!("`{}` takes {wanted}, not {}", owner.name, given.len());
                self.error(codes::GENERIC_ARGUMENTS, owner.span, message);
            }
        }
        values
    }

    /// The parser takes a lone path for a type; this says whether it names a constant.
    fn is_constant(&mut self, env: &Env, arg: GenericArg) -> bool {
        let GenericArg::Type(ty) = arg else { return true };
        let TypeKind::Path(Path { segments, .. }) = &self.ast[ty].kind else { return false };
        if let (Some(generic), 1) = (env.generic(&segments[0].name), segments.len()) {
            return generic.constant;
        }
        let as_type = self.lookup(env.module, segments, |scope| &scope.types);
        let as_value = self.lookup(env.module, segments, |scope| &scope.values);
        matches!((as_type, as_value), (Lookup::Missing, Lookup::Found(ValueItem::Const(_))))
    }

    fn const_generic_argument(&mut self, env: &Env, arg: GenericArg) -> Ty {
        let ty = match arg {
            GenericArg::Const(expr) => return self.const_argument(env, expr),
            GenericArg::Type(ty) => &self.ast[ty],
        };
        match &ty.kind {
            TypeKind::Error => Ty::UNKNOWN,
            TypeKind::Path(path) if !is_primitive(&path.last().name) => {
                self.named_constant(env, path)
            }
            _ => {
                self.error(codes::GENERIC_ARGUMENTS, ty.span, "expected a constant, found a type");
                Ty::UNKNOWN
            }
        }
    }
}

/// The remedy for a type name from C or Rust.
fn foreign_type(name: &str) -> Option<String> {
    let ours = match name {
        "int" | "long" | "usize" | "isize" | "size_t" | "Int" => "Word",
        "double" => "f64",
        "float" => "f32",
        "char" => "Byte",
        "str" | "string" | "String" => "Text",
        "void" => "()",
        _ => {
            let name = name.strip_suffix("_t")?;
            let (sign, bits) = name.split_once("int")?;
            return Some(format!("write `{}{bits}`", if sign == "u" { "u" } else { "i" }));
        }
    };
    Some(format!("write `{ours}`"))
}
