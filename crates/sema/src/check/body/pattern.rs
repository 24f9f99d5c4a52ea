//! Patterns, and the locals that they bind.

use std::mem;

use plimsoll_syntax::ast::{self, FieldPattern, Ident, Path, PatternKind};
use plimsoll_syntax::{Diagnostic, Span};

use super::Builder;
use crate::check::items::ValueItem;
use crate::check::paths::Lookup;
use crate::check::ty::{Head, Ty};
use crate::check::written::is_primitive;
use crate::codes;
use crate::hir::{ExprId, ExprKind, Literal, LocalId, PatId, PatKind};
use crate::index::NameKind;
use crate::suggest::count;

/// A pattern that takes its value from literal nodes, once they have theirs.
pub struct PatternValue {
    pat: PatId,
    value: ExprId,
    /// A range's upper end, and whether it is included.
    end: Option<(ExprId, bool)>,
}

#[derive(Default)]
struct Bindings {
    made: Vec<(Ident, LocalId)>,
    /// Those of the first alternative of each enclosing `|`, which the others share.
    shared: Vec<(Ident, LocalId)>,
}

impl<'a> Builder<'_, 'a> {
    /// Builds a pattern for values of type `ty`, and brings its names into scope.
    pub(super) fn pattern(&mut self, id: ast::PatternId, ty: Ty) -> PatId {
        let mut bindings = Bindings::default();
        let pat = self.subpattern(id, ty, &mut bindings);
        for (name, local) in bindings.made {
            self.bind(&name, local);
        }
        pat
    }

    fn subpattern(&mut self, id: ast::PatternId, ty: Ty, bindings: &mut Bindings) -> PatId {
        let &ast::Pattern { ref kind, span } = &self.ast[id];
        let kind = match kind {
            PatternKind::Wildcard => Some(PatKind::Wildcard),
            PatternKind::Binding { name, mutable } => {
                Some(self.binding(name, *mutable, ty, bindings))
            }
            PatternKind::Literal(value) => {
                let value = self.check(*value, ty);
                return self.valued(value, None, ty, span);
            }
            PatternKind::Range { start, end, inclusive } => {
                let (start, end) = (self.range_end(*start, ty), self.range_end(*end, ty));
                return self.valued(start, Some((end, *inclusive)), ty, span);
            }
            PatternKind::Path(path)
                if !names_variant(path) || is_primitive(&path.segments[0].name) =>
            {
                let value = self.pattern_constant(path, ty);
                return self.valued(value, None, ty, span);
            }
            PatternKind::Path(path) => self.variant_pattern(path, &[], ty, bindings),
            PatternKind::Call { path, args } if names_variant(path) => {
                self.variant_pattern(path, args, ty, bindings)
            }
            PatternKind::Call { path, args } => self.newtype_pattern(path, args, ty, bindings),
            PatternKind::Struct { path, fields, .. } => {
                self.record_pattern(path, fields, ty, bindings)
            }
            PatternKind::Tuple(parts) => self.tuple_pattern(parts, ty, span, bindings),
            PatternKind::Or(alternatives) => Some(self.or_pattern(alternatives, ty, bindings)),
            PatternKind::Error => {
                self.skipped = true;
                None
            }
        };
        match kind {
            Some(kind) => self.pat(kind, ty, span),
            None => {
                self.c.instances.all[self.function].broken = true;
                self.pat(PatKind::Wildcard, Ty::UNKNOWN, span)
            }
        }
    }

    /// Binds the names in the parts of a pattern that has had its error.
    fn abandon_patterns(
        &mut self,
        parts: impl IntoIterator<Item = ast::PatternId>,
        bindings: &mut Bindings,
    ) -> Option<PatKind> {
        for part in parts {
            self.subpattern(part, Ty::UNKNOWN, bindings);
        }
        None
    }

    /// Checks that a pattern of type `own` can match a value of type `ty`.
    fn fits(&mut self, own: Ty, ty: Ty, span: Span) -> bool {
        let fits = self.c.types.unify(own, ty);
        if !fits {
            let (own, ty) = (self.c.describe(own), self.c.describe(ty));
            self.c.error(
                codes::MISMATCH,
                span,
                format!("this pattern is for {own}, but the value is {ty}"),
            );
        }
        fits
    }

    fn binding(&mut self, name: &Ident, mutable: bool, ty: Ty, bindings: &mut Bindings) -> PatKind {
        let local = match bindings.shared.iter().rfind(|entry| entry.0.name == name.name) {
            Some(&(ref first, local)) => {
                self.c.mention(name.span, first.span, NameKind::Variable);
                self.require(name.span, self.d.local_types[local], ty);
                local
            }
            None => self.local(name, ty, mutable),
        };
        bindings.made.push((name.clone(), local));
        PatKind::Bind(local)
    }

    fn valued(&mut self, value: ExprId, end: Option<(ExprId, bool)>, ty: Ty, span: Span) -> PatId {
        let pat = self.pat(PatKind::Wildcard, ty, span);
        self.d.pattern_values.push(PatternValue { pat, value, end });
        pat
    }

    fn range_end(&mut self, end: ast::ExprId, ty: Ty) -> ExprId {
        match &self.ast[end].kind {
            ast::ExprKind::Path(path) => self.pattern_constant(path, ty),
            _ => self.check(end, ty),
        }
    }

    /// The value of an integer constant, as a literal.
    fn pattern_constant(&mut self, path: &Path, ty: Ty) -> ExprId {
        if let Some(limit) = self.type_limit(path) {
            return self.coerce(limit, ty);
        }
        let (env, span) = (self.env(), path.span);
        let own = match self.c.lookup(env.module, &path.segments, |scope| &scope.values) {
            Lookup::Found(ValueItem::Const(item)) => {
                self.c.const_item(item, span).map_or(Ty::UNKNOWN, |c| c.1)
            }
            Lookup::Missing if env.generic(&path.last().name).is_none() => {
                let none = std::iter::empty();
                let error =
                    self.c.unknown(env.module, &path.segments, "constant", |s| &s.values, none);
                self.c.report(self.offer_owner(error, path));
                return self.error_node(span);
            }
            _ => Ty::WORD,
        };
        let value = self.c.named_constant(&env, path);
        match self.c.types.value(value) {
            Some(value) if self.fits(own, ty, span) => self.integer(value, own, span),
            _ => self.error_node(span),
        }
    }

    fn variant_pattern(
        &mut self,
        path: &'a Path,
        args: &[ast::PatternId],
        ty: Ty,
        bindings: &mut Bindings,
    ) -> Option<PatKind> {
        let found =
            self.find_variant(path).and_then(|(own, index)| Some((own, index, self.c.adt(own)?)));
        if let Some((own, index, (id, adt))) = found {
            let wanted = adt.variants[index].fields.len();
            if args.len() != wanted {
                let message =
                    format!("`{path}` has {}, not {}", count(wanted, "field"), args.len());
                self.c.error(codes::ARGUMENT_COUNT, path.span, message);
            } else if wanted == 0
                && self.c.types.head(ty).is_integer()
                && self.c.types.unify(ty, Ty::WORD)
            {
                return Some(PatKind::Literal(Literal::Int(
                    self.c.discriminants(id)[index].into(),
                )));
            } else if self.fits(own, ty, path.span) {
                let fields = args.iter().enumerate().map(|(field, &arg)| {
                    let ty = self.c.field_type(own, index, field);
                    (field as u32, self.subpattern(arg, ty, bindings))
                });
                return Some(PatKind::Variant { index: index as u32, fields: fields.collect() });
            }
        }
        self.abandon_patterns(args.iter().copied(), bindings)
    }

    fn newtype_pattern(
        &mut self,
        path: &'a Path,
        args: &[ast::PatternId],
        ty: Ty,
        bindings: &mut Bindings,
    ) -> Option<PatKind> {
        let own = self.constructed_type(path);
        match (self.c.wrapped_type(own), args) {
            (Some(inner), &[arg]) => {
                if self.fits(own, ty, path.span) {
                    return Some(PatKind::Unwrap(self.subpattern(arg, inner, bindings)));
                }
            }
            _ if own == Ty::UNKNOWN => {}
            _ => {
                let message =
                    "only a variant or a newtype with its one value can be matched this way";
                self.c.error(codes::PATTERN, path.span, message);
            }
        }
        self.abandon_patterns(args.iter().copied(), bindings)
    }

    /// Fields that are left out match anything, with or without `..`.
    fn record_pattern(
        &mut self,
        path: &'a Path,
        fields: &[FieldPattern],
        ty: Ty,
        bindings: &mut Bindings,
    ) -> Option<PatKind> {
        let found = self.find_record(path).filter(|&(own, _)| self.fits(own, ty, path.span));
        let Some((own, index, adt)) =
            found.and_then(|(own, index)| Some((own, index, self.c.adt(own)?.1)))
        else {
            return self.abandon_patterns(fields.iter().map(|field| field.pattern), bindings);
        };
        let names: Vec<&Ident> = fields.iter().map(|field| &field.name).collect();
        let positions = self.field_positions(path, &adt.variants[index], &names, true);
        let fields = fields.iter().zip(positions).map(|(field, position)| {
            let ty =
                position.map_or(Ty::UNKNOWN, |position| self.c.field_type(own, index, position));
            (position.unwrap_or(0) as u32, self.subpattern(field.pattern, ty, bindings))
        });
        Some(match (fields.collect(), adt.is_enum()) {
            (fields, true) => PatKind::Variant { index: index as u32, fields },
            (fields, false) => PatKind::Aggregate(fields),
        })
    }

    fn tuple_pattern(
        &mut self,
        parts: &[ast::PatternId],
        ty: Ty,
        span: Span,
        bindings: &mut Bindings,
    ) -> Option<PatKind> {
        if parts.is_empty() {
            return self.fits(Ty::UNIT, ty, span).then_some(PatKind::Wildcard);
        }
        let types: Vec<Ty> = parts.iter().map(|_| self.fresh()).collect();
        let own = self.c.types.make(Head::Tuple, &types);
        if !self.fits(own, ty, span) {
            return self.abandon_patterns(parts.iter().copied(), bindings);
        }
        let parts = parts.iter().zip(types).map(|(&part, ty)| self.subpattern(part, ty, bindings));
        Some(PatKind::Aggregate((0..).zip(parts).collect()))
    }

    fn or_pattern(
        &mut self,
        alternatives: &[ast::PatternId],
        ty: Ty,
        bindings: &mut Bindings,
    ) -> PatKind {
        let (made, shared) = (bindings.made.len(), bindings.shared.len());
        let mut pats = vec![self.subpattern(alternatives[0], ty, bindings)];
        let first = bindings.made.split_off(made);
        bindings.shared.extend(first.iter().cloned());
        let mut strays = Vec::new();
        for &alternative in &alternatives[1..] {
            pats.push(self.subpattern(alternative, ty, bindings));
            let own = bindings.made.split_off(made);
            let lacks =
                |made: &[(Ident, LocalId)], local| made.iter().all(|entry| entry.1 != local);
            let lacking = first.iter().filter(|entry| lacks(&own, entry.1));
            if let Some((name, _)) =
                lacking.chain(own.iter().filter(|entry| lacks(&first, entry.1))).next()
            {
                let message = format!("`{}` is not bound by every alternative", name.name);
                self.c.report(
                    Diagnostic::error(codes::PATTERN, self.ast[alternative].span, message)
                        .with_remedy("bind the same names in each, or write separate arms"),
                );
                strays.extend(own);
            }
        }
        bindings.shared.truncate(shared);
        bindings.made.extend(strays.into_iter().chain(first));
        PatKind::Or(pats)
    }

    pub(super) fn finish_patterns(&mut self) {
        for PatternValue { pat, value, end } in mem::take(&mut self.d.pattern_values) {
            let (span, ty) = (self.d.body.pats[pat].span, self.d.pat_types[pat]);
            let end = end.map(|(end, inclusive)| (self.kind(end), inclusive));
            self.d.body.pats[pat].kind = match (self.kind(value), end) {
                (ExprKind::Literal(Literal::Unit), _)
                | (_, Some((ExprKind::Literal(Literal::Unit), _))) => continue,
                (ExprKind::Literal(literal), None) => PatKind::Literal(literal.clone()),
                (
                    &ExprKind::Literal(Literal::Int(low)),
                    Some((&ExprKind::Literal(Literal::Int(end)), inclusive)),
                ) if self.c.types.head(ty).is_integer() => {
                    let high = end - i128::from(!inclusive);
                    if low > high {
                        self.c.error(codes::PATTERN, span, "this range holds no value");
                    }
                    PatKind::Range { low, high }
                }
                (ExprKind::Literal(_), Some((ExprKind::Literal(_), _))) => {
                    let message = "only integers can be matched by a range";
                    self.c.error_with_remedy(
                        codes::PATTERN,
                        span,
                        message,
                        "compare in a guard: `x when …`",
                    );
                    continue;
                }
                (ExprKind::Unary { .. }, _) | (_, Some((ExprKind::Unary { .. }, _))) => {
                    self.c.error(codes::PATTERN, span, "this value cannot be negative");
                    continue;
                }
                _ => continue,
            };
        }
    }
}

fn names_variant(path: &Path) -> bool {
    path.segments.iter().rev().nth(1).is_some_and(Ident::is_upper)
}
