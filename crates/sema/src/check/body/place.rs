//! Fields, elements, slices and references. Reading a part looks through a reference.

use plimsoll_syntax::ast::{self, Ident};
use plimsoll_syntax::{Diagnostic, Span};

use super::waiting::Operation;
use super::{Builder, Want};
use crate::check::data::Slot;
use crate::check::items::{AdtKind, ValueItem};
use crate::check::paths::Lookup;
use crate::check::ty::{Head, Ty};
use crate::codes;
use crate::hir::{ExprId, ExprKind, LoopHeader};
use crate::index::NameKind;
use crate::suggest::list;

/// A way to reach into a value, whose meaning depends on the value's type.
#[derive(Clone, Copy)]
pub enum Access<'a> {
    Deref,
    Field(&'a Ident),
    Position(u32),
    Index(ExprId),
    Subslice([Option<ExprId>; 2]),
    /// By a loop whose variable has this type.
    Elements(Ty),
}

impl<'a> Builder<'_, 'a> {
    pub(super) fn access_of(
        &mut self,
        base: ast::ExprId,
        access: impl FnOnce(&mut Self) -> Access<'a>,
        span: Span,
    ) -> ExprId {
        let base = self.infer(base, Want::Any);
        let (access, node) = (access(self), self.blank(span));
        self.attempt(node, Operation::Access { base, access })
    }

    pub(super) fn borrow(&mut self, place: ExprId, mutable: bool, span: Span) -> ExprId {
        let ty = self.c.types.make(Head::Ref { mutable }, &[self.ty(place)]);
        self.node(ExprKind::Borrow(place), ty, span)
    }

    /// A reference is not borrowed itself, so one that is has its target borrowed after the error.
    pub(super) fn written_borrow(&mut self, place: ExprId, mutable: bool, span: Span) -> ExprId {
        if matches!(self.head(place), Head::Ref { .. }) {
            let (name, borrow) =
                (self.c.sources.snippet(self.span(place)), if mutable { "&mut " } else { "&" });
            let remedy = format!("write `{name}`, or `{borrow}*{name}` to borrow it again");
            self.c.error_with_remedy(codes::REFERENCE, span, "this is already a reference", remedy);
        }
        let place = self.referent(place);
        self.borrow(place, mutable, span)
    }

    /// The type of a value, or of its target if it is a reference.
    pub(super) fn referent_type(&self, value: ExprId) -> Ty {
        match self.head(value) {
            Head::Ref { .. } => self.c.types.arg(self.ty(value), 0),
            _ => self.ty(value),
        }
    }

    /// The value, or its target if it is a reference.
    pub(super) fn referent(&mut self, value: ExprId) -> ExprId {
        match self.head(value) {
            Head::Ref { .. } => {
                self.node(ExprKind::Deref(value), self.referent_type(value), self.span(value))
            }
            _ => value,
        }
    }

    /// As `referent`, for a place that is about to be read. Part of an array is borrowed first.
    pub(super) fn readable(&mut self, mut value: ExprId) -> ExprId {
        if matches!(self.kind(value), ExprKind::Subslice { .. }) {
            value = self.borrow(value, false, self.span(value));
        }
        self.referent(value)
    }

    /// The type of the elements of an array or a slice, or of a reference to one.
    pub(super) fn element_type(&self, sequence: ExprId) -> Option<Ty> {
        let ty = self.referent_type(sequence);
        matches!(self.c.types.head(ty), Head::Array | Head::Slice).then(|| self.c.types.arg(ty, 0))
    }

    pub(super) fn access(&mut self, node: ExprId, value: ExprId, access: Access<'a>) {
        if let (Access::Deref, Head::Ref { .. }) = (access, self.head(value)) {
            return self.fill(node, ExprKind::Deref(value), self.referent_type(value));
        }
        let base = self.readable(value);
        let (ty, element) = (self.ty(base), self.element_type(base));
        let (kind, part) = match (access, self.head(base), element) {
            (Access::Elements(wanted), _, Some(element)) => {
                self.require(self.span(base), wanted, element);
                if let ExprKind::Loop(repeat) = &mut self.d.body.exprs[node].kind
                    && let LoopHeader::Elements { sequence, .. } = &mut repeat.header
                {
                    *sequence = base;
                }
                return;
            }
            (Access::Index(index), _, Some(element)) => (ExprKind::Index { base, index }, element),
            (Access::Index(index), Head::Multiword, _) => {
                (ExprKind::Index { base, index }, Ty::WORD)
            }
            (Access::Subslice([start, end]), _, Some(element)) => (
                ExprKind::Subslice { base, start, end },
                self.c.types.make(Head::Slice, &[element]),
            ),
            (Access::Position(index), Head::Tuple, _)
                if (index as usize) < self.c.types.args(ty).len() =>
            {
                (ExprKind::Field { base, index }, self.c.types.arg(ty, index as usize))
            }
            (Access::Field(name), ..) if let Some(index) = self.field_position(ty, name) => {
                (ExprKind::Field { base, index: index as u32 }, self.c.field_type(ty, 0, index))
            }
            _ => return self.refuse_access(node, base, access),
        };
        self.fill(node, kind, part);
    }

    fn field_position(&self, ty: Ty, name: &Ident) -> Option<usize> {
        let (_, adt) = self.c.adt(ty).filter(|(_, adt)| !adt.is_enum())?;
        self.c.field_named(&adt.variants[0], name)
    }

    fn refuse_access(&mut self, node: ExprId, base: ExprId, access: Access) {
        let (ty, span) = (self.ty(base), self.span(base));
        let name = self.c.describe(ty);
        let operand = |message| Diagnostic::error(codes::OPERAND, span, message);
        let error = match access {
            Access::Deref => {
                let error = operand(format!("{name} is not a reference"));
                self.explain_copy(error.with_remedy("remove the `*`"), base)
            }
            Access::Index(_) | Access::Subslice(_) => operand(format!("{name} cannot be indexed")),
            Access::Elements(_) => operand(format!("cannot loop over {name}"))
                .with_remedy("loop over an array, a slice or a range such as `0..n`"),
            Access::Position(index) => Diagnostic::error(
                codes::UNKNOWN_MEMBER,
                self.span(node),
                format!("{name} has no field `{index}`"),
            ),
            Access::Field(field) => {
                self.offer_all_methods(ty, field);
                let adt = self.c.adt(ty).map(|(_, adt)| adt).filter(|adt| !adt.is_enum());
                let fields = adt.as_ref().map_or(&[][..], |adt| &adt.variants[0].field_names);
                self.unknown_member(&name, "field", field, fields.iter().copied())
            }
        };
        if self.head(base) != Head::Unknown {
            self.c.report(error);
        }
        match access {
            Access::Elements(element) => _ = self.c.types.unify(element, Ty::UNKNOWN),
            _ => self.keep_operands(node, vec![base]),
        }
    }

    /// Where `variable` is that of a loop over elements, says how to reach the element itself.
    pub(super) fn explain_copy(&self, error: Diagnostic, variable: ExprId) -> Diagnostic {
        let &ExprKind::Local(local) = self.kind(variable) else { return error };
        let declared = self.d.body.locals[local].span;
        let found = self.d.copies.iter().find(|(pattern, _)| pattern.to(declared) == *pattern);
        let Some(&(_, sequence)) = found else { return error };
        let all = self.c.sources.snippet(sequence);
        error.with_note("`for` gives a copy of each element, never a reference").with_remedy(
            format!("to change the elements, write `for i in 0..{all}.len() {{ {all}[i] = … }}`"),
        )
    }

    /// The error for a field or a variant that `owner` does not have.
    pub(super) fn unknown_member<'n>(
        &self,
        owner: &str,
        what: &str,
        name: &Ident,
        members: impl Iterator<Item = &'n Ident> + Clone,
    ) -> Diagnostic {
        let members = members.map(|member| member.name.as_str());
        self.c.offer(name, NameKind::Member, members.clone());
        let message = format!("{owner} has no {what} `{}`", name.name);
        let error = Diagnostic::error(codes::UNKNOWN_MEMBER, name.span, message);
        match self.c.suggest(error, &name.name, members.clone()) {
            error if error.remedy.is_some() || members.clone().next().is_none() => error,
            error => error.with_note(format!("it has {}", list(members))),
        }
    }

    /// For a value that only a field's name says anything about.
    pub(super) fn only_struct_with(&mut self, access: &Access) -> Option<Ty> {
        let Access::Field(name) = access else { return None };
        let mut owners = self.c.items.adts.iter().filter(|(_, adt)| {
            matches!(adt.kind, AdtKind::Struct)
                && adt.variants[0].field_positions.contains_key(&name.name)
        });
        let (id, adt) = owners.next().filter(|_| owners.next().is_none())?;
        adt.generics.is_empty().then(|| self.c.types.make(Head::Adt(id), &[]))
    }

    /// `base.name`, if `base` names a data block.
    pub(super) fn data_field(
        &mut self,
        base: ast::ExprId,
        name: &Ident,
        span: Span,
    ) -> Option<ExprId> {
        let ast::ExprKind::Path(path) = &self.ast[base].kind else { return None };
        if path.as_ident().is_some_and(|name| self.find_local(&name.name).is_some()) {
            return None;
        }
        let found = self.c.lookup(self.d.env.module, &path.segments, |scope| &scope.values);
        let Lookup::Found(ValueItem::Block(id)) = found else { return None };
        let block = self.c.items.blocks[id].clone();
        let Some(&position) = block.positions.get(&name.name) else {
            let fields = block.syntax.fields.iter().map(|field| &field.name);
            self.c.report(self.unknown_member(&format!("`{path}`"), "field", name, fields));
            return Some(self.error_node(span));
        };
        self.c.mention(name.span, block.syntax.fields[position].name.span, NameKind::Member);
        Some(match self.c.data_slot(id, position) {
            Some(Slot::Constant(id, ty)) => self.constant(id, ty, span),
            Some(Slot::Variable(id, ty)) => {
                self.note_effect(span);
                self.node(ExprKind::Data(id), ty, span)
            }
            None => self.error_node(span),
        })
    }
}
