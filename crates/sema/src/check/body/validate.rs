//! The rules that need final types: operands, mutability, references and coverage by patterns.

use plimsoll_syntax::{Diagnostic, Span};
use rustc_hash::FxHashSet;

use super::Builder;
use super::operator::{Family, family, spelling};
use crate::check::exhaustive::{self, Coverage};
use crate::check::instances::Source;
use crate::check::ty::{Head, Ty};
use crate::codes;
use crate::hir::{Arm, BinaryOp, Builtin, ExprId, ExprKind, Literal, LoopHeader, PatId, UnaryOp};

impl Builder<'_, '_> {
    pub(super) fn validate(&mut self) {
        // Patterns are well formed only in a body without errors so far.
        let patterns_sound = !self.c.instances.all[self.function].broken;
        let (mut sliced, mut storable) = (FxHashSet::default(), FxHashSet::default());
        for id in self.d.body.exprs.keys() {
            match self.kind(id).clone() {
                ExprKind::Unary { op, operand } => self.validate_unary(op, operand, id),
                ExprKind::Binary { op, left, right } => self.validate_binary(op, left, right, id),
                ExprKind::Assign { place, op, value } => {
                    self.validate_write(place, true);
                    op.inspect(|&op| self.validate_binary(op, place, value, id));
                }
                ExprKind::Borrow(place) => {
                    sliced.insert(place);
                    if self.head(id) == (Head::Ref { mutable: true }) {
                        self.validate_write(place, false);
                    }
                }
                ExprKind::Index { base, index } => {
                    sliced.insert(base);
                    self.validate_integer(index, "an index");
                }
                ExprKind::Subslice { base, start, end } => {
                    sliced.insert(base);
                    start
                        .into_iter()
                        .chain(end)
                        .for_each(|end| self.validate_integer(end, "an index"));
                }
                ExprKind::Builtin { op: Builtin::Len, args } => sliced.extend(args),
                ExprKind::Handle { operation, arms } => self.validate_arithmetic(operation, &arms),
                ExprKind::Let { pat, .. } if patterns_sound => self.validate_binding(pat),
                ExprKind::Match { subjects, arms } if patterns_sound => {
                    self.validate_match(id, &subjects, &arms)
                }
                ExprKind::Native { .. } if matches!(self.head(id), Head::Ref { .. }) => {
                    self.c.stored_reference(self.span(id));
                }
                ExprKind::Loop(repeat) => {
                    if let LoopHeader::Elements { sequence, .. } = repeat.header {
                        sliced.insert(sequence);
                    }
                    if let LoopHeader::Range { pat, .. } | LoopHeader::Elements { pat, .. } =
                        repeat.header
                        && patterns_sound
                    {
                        self.validate_binding(pat);
                    }
                }
                _ => {}
            }
        }
        let result = self.c.instances.all[self.function].signature.result;
        if matches!(self.c.types.head(result), Head::Ref { .. }) {
            self.c.stored_reference(self.c.program.functions[self.function].span);
        }
        for id in self.d.body.exprs.keys() {
            let is_source = matches!(self.kind(id), ExprKind::Subslice { .. } | ExprKind::Deref(_));
            if patterns_sound && is_source && self.head(id) == Head::Slice && !sliced.contains(&id)
            {
                let message = "a slice has no fixed size, so it cannot be used as a value";
                let remedy = "borrow it with `&` or `&mut`, or copy its elements in a loop";
                self.c.error_with_remedy(codes::REFERENCE, self.span(id), message, remedy);
            }
            self.validate_parts(self.ty(id), id, &mut storable);
        }
    }

    /// Inference can put a reference inside another type, where none can be written.
    fn validate_parts(&mut self, ty: Ty, at: ExprId, seen: &mut FxHashSet<Ty>) {
        let parts = self.c.types.args(ty);
        if parts.is_empty() || !seen.insert(ty) {
            return;
        }
        let span = self.span(at);
        if let Some((_, adt)) = self.c.adt(ty) {
            let is_value =
                |&arg: &Ty| matches!(self.c.types.head(arg), Head::Const(_) | Head::Unknown);
            let mut params = adt.generics.iter().zip(parts.iter());
            if let Some((param, _)) =
                params.find(|(p, arg)| crate::check::paths::is_const(p) && !is_value(arg))
            {
                let message =
                    format!("the const argument `{}` cannot be inferred", param.name.name);
                let remedy = format!("give it after the name: `{}::<4>`", adt.name.name);
                self.c.error_with_remedy(codes::CANNOT_INFER, span, message, remedy);
            }
        }
        for &part in parts.iter() {
            if matches!(self.c.types.head(part), Head::Ref { .. }) {
                return self.c.stored_reference(span);
            }
            self.validate_parts(part, at, seen);
        }
    }

    fn validate_integer(&mut self, value: ExprId, what: &str) {
        if !matches!(self.head(value), Head::Int(_) | Head::Unknown) {
            let message =
                format!("{what} must be an integer, not {}", self.c.describe(self.ty(value)));
            let error = Diagnostic::error(codes::MISMATCH, self.span(value), message);
            self.c.report(self.c.advise(error, Ty::WORD, self.ty(value)));
        }
    }

    fn validate_unary(&mut self, op: UnaryOp, operand: ExprId, node: ExprId) {
        let head = self.head(operand);
        match op {
            UnaryOp::Neg if !head.is_number() => self.refuse_operand("-", operand, node),
            UnaryOp::BitNot if !head.is_integer() && head != Head::Multiword => {
                self.refuse_operand("bnot", operand, node);
            }
            _ => {}
        }
    }

    fn validate_binary(&mut self, op: BinaryOp, left: ExprId, right: ExprId, node: ExprId) {
        let head = self.head(left);
        let fits = match family(op) {
            Family::Arithmetic => head.is_number() || (op == BinaryOp::Add && head == Head::Text),
            Family::Shift | Family::Bitwise => head.is_integer() || head == Head::Multiword,
            Family::Order => head.is_number() || head == Head::Text,
            Family::Equality => !matches!(head, Head::Ref { .. }),
            Family::Logic => true,
        };
        if !fits {
            return self.refuse_operand(spelling(op), left, node);
        }
        let argument = |index| self.c.types.value(self.c.types.arg(self.ty(left), index));
        // An exact type's count is checked when the shift runs.
        let (width, frac) = match head {
            Head::Int(int) if int.wraps => (Some(int.bits.into()), None),
            Head::Multiword => {
                (argument(0).map(|words| words * i128::from(self.c.program.word_bits)), argument(1))
            }
            _ => (None, None),
        };
        let name = || self.c.describe(self.ty(left));
        if family(op) == Family::Shift {
            if let (&ExprKind::Literal(Literal::Int(count)), Some(width)) =
                (self.kind(right), width)
                && self
                    .c
                    .sources
                    .snippet(self.span(right))
                    .starts_with(|c: char| c.is_ascii_digit())
                && count >= width
            {
                let message =
                    format!("{} can be shifted by 0 to {}, not {count}", name(), width - 1);
                self.c.error(codes::SHIFT_COUNT, self.span(right), message);
            }
            self.validate_integer(right, "a shift count");
        } else if matches!(op, BinaryOp::Mul | BinaryOp::Div) && width.is_some() && frac > width {
            let message = format!(
                "`{}` needs a number with whole bits, and {} has none",
                spelling(op),
                name()
            );
            self.c.error_with_remedy(
                codes::SIZE,
                self.span(node),
                message,
                "add words, or drop fraction bits",
            );
        }
    }

    fn refuse_operand(&mut self, operator: &str, operand: ExprId, node: ExprId) {
        let (ty, span) = (self.ty(operand), self.span(node));
        let message = format!("`{operator}` does not apply to {}", self.c.describe(ty));
        let error = Diagnostic::error(codes::OPERAND, span, message);
        let error = match (self.head(operand), operator) {
            (Head::Unknown, _) => return,
            (Head::Bool, "band" | "bor" | "bxor" | "bnot") => {
                error.with_remedy(format!("write `{}`", &operator[1..]))
            }
            (Head::Ref { .. } | Head::Adt(_) | Head::Opaque(_), _) => {
                self.c.advise(error, Ty::WORD, ty)
            }
            _ => error,
        };
        self.c.report(error);
    }

    /// An assignment needs a place. A `&mut` may also borrow a temporary.
    fn validate_write(&mut self, place: ExprId, assigns: bool) {
        let mut root = place;
        while let ExprKind::Field { base, .. }
        | ExprKind::Index { base, .. }
        | ExprKind::Subslice { base, .. } = *self.kind(root)
        {
            root = base;
        }
        let error =
            |message: String| Diagnostic::error(codes::IMMUTABLE, self.span(place), message);
        let error = match *self.kind(root) {
            _ if self.head(root) == Head::Unknown => return,
            ExprKind::Local(local) if !self.d.body.locals[local].mutable => {
                let (name, local) =
                    (self.c.sources.snippet(self.span(root)), &self.d.body.locals[local]);
                let error = error(format!("`{name}` is not mutable"))
                    .with_related(local.span, "declared here");
                match self.head(root) {
                    Head::Ref { mutable: true } if assigns => {
                        error.with_remedy(format!("to change its target, write `*{name}`"))
                    }
                    _ => self.explain_copy(
                        error.with_remedy(format!("declare it as `mut {name}`")),
                        root,
                    ),
                }
            }
            ExprKind::Deref(reference)
                if self.head(reference) == (Head::Ref { mutable: false }) =>
            {
                error("cannot write through a `&` reference".to_owned())
                    .with_remedy("make it a `&mut`")
            }
            ExprKind::Const(id) => {
                let constant = &self.c.program.constants[id];
                error(format!("`{}` is a constant", constant.name))
                    .with_related(constant.span, "declared here")
                    .with_remedy("keep what changes in `private data`, or copy it to a `let mut`")
            }
            ExprKind::Local(_) | ExprKind::Deref(_) | ExprKind::Data(_) => return,
            _ if assigns => {
                error("only a variable, a data field or a part of one can be assigned".to_owned())
            }
            _ => return,
        };
        self.c.report(error);
    }

    /// Names the values that no row matches, if there are any.
    fn uncovered(
        &mut self,
        rows: &[&[PatId]],
        types: &[crate::hir::TypeId],
        span: Span,
    ) -> Option<String> {
        match exhaustive::coverage(&self.c.program.types, &self.d.body, rows, types) {
            Coverage::Complete => None,
            Coverage::Missing(values) => Some(values.join(", ")),
            Coverage::TooComplex => {
                let message = "these patterns are too complex to check";
                self.c.error_with_remedy(
                    codes::MATCH_TOO_COMPLEX,
                    span,
                    message,
                    "end with an arm for `_`",
                );
                None
            }
        }
    }

    fn validate_binding(&mut self, pat: PatId) {
        let (ty, span) = (self.d.body.pats[pat].ty, self.d.body.pats[pat].span);
        if let Some(missing) = self.uncovered(&[&[pat]], &[ty], span) {
            let message = format!("this pattern does not match `{missing}`");
            self.c.error_with_remedy(codes::NOT_EXHAUSTIVE, span, message, "use `match`");
        }
    }

    fn validate_match(&mut self, node: ExprId, subjects: &[ExprId], arms: &[Arm]) {
        let is_heads = self.d.heads == Some(node);
        let types: Vec<_> = subjects.iter().map(|&subject| self.d.body.exprs[subject].ty).collect();
        let rows: Vec<&[PatId]> =
            arms.iter().filter(|arm| arm.guard.is_none()).map(|arm| &arm.pats[..]).collect();
        let span = if is_heads { self.span(node) } else { self.span(subjects[0]) };
        if let Some(missing) = self.uncovered(&rows, &types, span) {
            let (message, remedy) = if is_heads {
                let name = self.c.sources.snippet(span);
                (format!("no head matches `{name}({missing})`"), "add a head for it".to_owned())
            } else if missing == "_" {
                ("the arms do not match every value".to_owned(), "add an arm: `_ => …`".to_owned())
            } else {
                (format!("no arm matches `{missing}`"), format!("add an arm: `{missing} => …`"))
            };
            let mut error =
                Diagnostic::error(codes::NOT_EXHAUSTIVE, span, message).with_remedy(remedy);
            if rows.len() < arms.len() {
                error = error.with_note("a pattern with a `when` guard counts as matching nothing");
            }
            self.c.report(error);
        }
        if let (true, Source::Def { def, .. }) =
            (is_heads, &self.c.instances.all[self.function].source)
        {
            let heads = self.c.items.defs[*def].heads.clone();
            for (earlier, later) in exhaustive::repeated(&self.d.body, arms) {
                let name = &heads[later].name;
                let message = format!("this head of `{}` can never run", name.name);
                self.c.report(
                    Diagnostic::error(codes::UNREACHABLE, name.span, message)
                        .with_related(
                            heads[earlier].name.span,
                            "this one takes the same arguments first",
                        )
                        .with_remedy(
                            "rename or remove it, or give the earlier head a `when` guard",
                        ),
                );
            }
        }
    }
}
