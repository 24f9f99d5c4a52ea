//! Method calls: those of impls first, then the built-in ones.

use plimsoll_syntax::Diagnostic;
use plimsoll_syntax::ast::{Ident, ItemKind};

use super::Builder;
use super::call::Argument;
use crate::check::items::DefId;
use crate::check::paths::Lookup;
use crate::check::ty::{Class, Head, Ty};
use crate::codes;
use crate::hir::{BinaryOp, Builtin, ExprId, ExprKind};
use crate::index::NameKind;

/// The receivers that a built-in method has.
#[derive(Clone, Copy)]
enum Receiver {
    Sequence,
    Number,
    Integer,
    Float,
}

/// What a built-in method takes after its receiver.
#[derive(Clone, Copy)]
enum Takes {
    /// So many values of the receiver's type.
    Same(usize),
    /// One integer of any type.
    Count,
}

const BUILTINS: &[(&str, Builtin, Receiver, Takes)] = {
    use {BinaryOp::*, Builtin::*, Receiver::*, Takes::*};
    &[
        ("len", Len, Sequence, Same(0)),
        ("min", Min, Number, Same(1)),
        ("max", Max, Number, Same(1)),
        ("abs", Abs, Number, Same(0)),
        ("clamp", Clamp, Number, Same(2)),
        ("count_ones", CountOnes, Integer, Same(0)),
        ("count_zeros", CountZeros, Integer, Same(0)),
        ("leading_zeros", LeadingZeros, Integer, Same(0)),
        ("trailing_zeros", TrailingZeros, Integer, Same(0)),
        ("rotate_left", RotateLeft, Integer, Count),
        ("rotate_right", RotateRight, Integer, Count),
        ("wrapping_add", Wrapping(Add), Integer, Same(1)),
        ("wrapping_sub", Wrapping(Sub), Integer, Same(1)),
        ("wrapping_mul", Wrapping(Mul), Integer, Same(1)),
        ("wrapping_div", Wrapping(Div), Integer, Same(1)),
        ("wrapping_rem", Wrapping(Rem), Integer, Same(1)),
        ("wrapping_lsl", Wrapping(Lsl), Integer, Count),
        ("wrapping_asl", Wrapping(Asl), Integer, Count),
        ("wrapping_lsr", Wrapping(Lsr), Integer, Count),
        ("wrapping_asr", Wrapping(Asr), Integer, Count),
        ("wrapping_neg", WrappingNeg, Integer, Same(0)),
        ("wrapping_abs", WrappingAbs, Integer, Same(0)),
        ("saturating_add", Saturating(Add), Integer, Same(1)),
        ("saturating_sub", Saturating(Sub), Integer, Same(1)),
        ("saturating_mul", Saturating(Mul), Integer, Same(1)),
        ("saturating_div", Saturating(Div), Integer, Same(1)),
        ("saturating_neg", SaturatingNeg, Integer, Same(0)),
        ("saturating_abs", SaturatingAbs, Integer, Same(0)),
        ("sqrt", Sqrt, Float, Same(0)),
    ]
};

fn builtins(head: Head) -> impl Iterator<Item = (&'static str, Builtin, Takes)> {
    BUILTINS.iter().filter_map(move |&(name, op, receiver, takes)| {
        let fits = match receiver {
            Receiver::Sequence => matches!(head, Head::Array | Head::Slice | Head::Text),
            Receiver::Number => head.is_scalar_number(),
            Receiver::Integer => head.is_integer(),
            Receiver::Float => head.is_float(),
        };
        fits.then_some((name, op, takes))
    })
}

/// What to write for a method that another language has.
fn foreign_method(head: Head, is_option: bool, name: &str) -> Option<String> {
    let (is_float, is_sequence) = (head.is_float(), matches!(head, Head::Array | Head::Slice));
    Some(match name {
        "sin" | "cos" if is_float => format!(
            "add `import trig;` and write `trig::{name}(…)`, or `trig::{name}64(…)` for an `f64`"
        ),
        "floor" | "ceil" | "round" | "trunc" | "tan" | "asin" | "acos" | "atan" | "atan2"
        | "tanh" | "exp" | "ln" | "log2" | "log10" | "hypot"
            if is_float =>
        {
            format!(
                "call the native `math::{name}`, which takes a `Float` and which the host provides"
            )
        }
        "is_nan" if is_float => "write `x != x`".into(),
        "pow" | "powi" if head.is_scalar_number() => "multiply: `x * x`".into(),
        _ if name.starts_with("checked_") && head.is_integer() => {
            "write outcome arms: `a + b { ok(sum) => …, overflow(_) => … }`".into()
        }
        "iter" | "into_iter" if is_sequence => {
            "write `for x in a`, or `for i in 0..a.len()` for the indices".into()
        }
        "iter_mut" | "fill" | "copy_from_slice" if is_sequence => {
            "write `for i in 0..a.len() { a[i] = … }`".into()
        }
        "push" | "pop" if is_sequence => {
            "an array's length is fixed; `import ring;` has a queue".into()
        }
        "is_empty" if is_sequence => "write `a.len() == 0`".into(),
        "is_some" | "is_none" if is_option => "compare it with `Option::None`".into(),
        "unwrap" | "unwrap_or" | "expect" | "map" if is_option => {
            "write `match x { Option::Some(value) => …, Option::None => … }`".into()
        }
        _ if matches!(head, Head::Opaque(_)) => {
            "this type is not declared, so it is the host's and has no methods; text is `Text`"
                .into()
        }
        _ => return None,
    })
}

pub(super) fn is_builtin(name: &str) -> bool {
    BUILTINS.iter().any(|entry| entry.0 == name)
}

impl Builder<'_, '_> {
    pub(super) fn method(
        &mut self,
        node: ExprId,
        receiver: ExprId,
        name: &Ident,
        args: &[Argument],
    ) {
        let ty = self.referent_type(receiver);
        match self.find_method(ty, name) {
            Lookup::Found((def, generics)) => {
                return self.call_function(node, def, generics, Some(receiver), args);
            }
            Lookup::Reported => {}
            Lookup::Missing => {
                match builtins(self.c.types.head(ty)).find(|entry| entry.0 == name.name) {
                    Some((_, op, takes)) => {
                        return self.builtin(node, (op, takes), receiver, name, args);
                    }
                    None => self.unknown_method(ty, name),
                }
            }
        }
        self.abandon(node, &[&[Argument::Checked(receiver)], args].concat());
    }

    /// The function of an impl for `ty`, with its generic arguments. A type's own functions hide
    /// those of its traits.
    pub(super) fn find_method(&mut self, ty: Ty, name: &Ident) -> Lookup<(DefId, Vec<Ty>)> {
        if self.c.types.head(ty) == Head::Unknown {
            return Lookup::Reported;
        }
        let mut found = Vec::new();
        for owner in self.c.impls_for(ty) {
            let Some(def) = self.c.items.method(owner, &name.name) else { continue };
            if let Some(fit) = self.c.fit_impl(owner, ty) {
                found.push((self.c.items.impls[owner].1.trait_path.is_some(), def, fit));
            }
        }
        found.sort_by_key(|entry| entry.0);
        let mut found = found.into_iter();
        let Some((of_trait, def, (mut generics, self_type))) = found.next() else {
            return Lookup::Missing;
        };
        let (module, head) = (self.c.items.defs[def].module, self.c.items.defs[def].heads[0]);
        if let Some((_, other, (_, other_type))) = found.find(|entry| entry.0 == of_trait) {
            if ![ty, self_type, other_type].into_iter().any(|ty| self.c.types.has_unknown(ty)) {
                let message = format!("{} has more than one `{}`", self.c.describe(ty), name.name);
                self.c.report(
                    Diagnostic::error(codes::AMBIGUOUS_METHOD, name.span, message)
                        .with_related(head.name.span, "one is here")
                        .with_related(
                            self.c.items.defs[other].heads[0].name.span,
                            "another is here",
                        )
                        .with_remedy("rename one of them"),
                );
            }
            return Lookup::Reported;
        }
        if module != self.d.env.module && !of_trait && head.modifiers.public.is_none() {
            self.c.private(name, head.name.span);
        }
        self.c.mention(name.span, head.name.span, NameKind::Function);
        self.c.types.unify(self_type, ty);
        generics.extend(head.generics.iter().map(|_| self.c.types.fresh(Class::Any)));
        Lookup::Found((def, generics))
    }

    pub(super) fn offer_all_methods(&mut self, ty: Ty, name: &Ident) {
        self.c.offer_methods(ty, name);
        self.c.offer(
            name,
            NameKind::Function,
            builtins(self.c.types.head(ty)).map(|entry| entry.0),
        );
    }

    pub(super) fn unknown_method(&mut self, ty: Ty, name: &Ident) {
        self.offer_all_methods(ty, name);
        let of_traits = self.c.items.traits.values().flat_map(|(_, syntax)| &syntax.methods);
        let mut namesakes =
            of_traits.map(|&it| &self.ast[it]).filter(|it| it.name.name == name.name);
        // The parser has refused a body in a trait, which the caller relies on.
        if self.may_lack_an_impl()
            || namesakes.any(|it| self.c.sources.snippet(it.span).ends_with('}'))
        {
            return;
        }
        let message = format!("{} has no method `{}`", self.c.describe(ty), name.name);
        let error = Diagnostic::error(codes::UNKNOWN_MEMBER, name.span, message);
        let declared = self.c.items.methods.keys().map(|name| name.as_str());
        let names = declared.chain(builtins(self.c.types.head(ty)).map(|entry| entry.0));
        let is_option = self.c.adt(ty).is_some_and(|(_, adt)| adt.name.name == "Option");
        self.c.report(match foreign_method(self.c.types.head(ty), is_option, &name.name) {
            Some(remedy) => error.with_remedy(remedy),
            None => self.c.suggest(error, &name.name, names),
        });
    }

    /// A declaration that did not parse may have been an impl.
    pub(super) fn may_lack_an_impl(&self) -> bool {
        let mut items = self.c.modules.modules.values().flat_map(|module| &module.syntax.items);
        items.any(|item| matches!(item.kind, ItemKind::Error(None)))
    }

    /// Borrows or reads the receiver, as the method's first parameter needs.
    pub(super) fn receiver(&mut self, value: ExprId, parameter: Ty) -> ExprId {
        match (self.c.types.head(parameter), self.head(value)) {
            (Head::Ref { .. }, Head::Ref { .. }) => value,
            (Head::Ref { mutable }, _) => self.borrow(value, mutable, self.span(value)),
            _ => self.referent(value),
        }
    }

    fn builtin(
        &mut self,
        node: ExprId,
        (op, takes): (Builtin, Takes),
        receiver: ExprId,
        name: &Ident,
        args: &[Argument],
    ) {
        let wanted = if let Takes::Same(count) = takes { count } else { 1 };
        if args.len() != wanted {
            self.c.report(self.wrong_count(&name.name, wanted, args.len(), self.span(node)));
            return self.abandon(node, args);
        }
        let receiver = self.readable(receiver);
        let (ty, mut values) = (self.ty(receiver), vec![receiver]);
        for &arg in args {
            let ty = if let Takes::Count = takes { self.c.types.fresh(Class::Integer) } else { ty };
            values.push(self.argument(arg, ty));
        }
        let result = match op {
            Builtin::Len => Ty::WORD,
            Builtin::CountOnes
            | Builtin::CountZeros
            | Builtin::LeadingZeros
            | Builtin::TrailingZeros => self.c.types.fresh(Class::Integer),
            _ => ty,
        };
        self.fill(node, ExprKind::Builtin { op, args: values }, result);
    }
}
