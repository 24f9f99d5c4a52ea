//! The dispatch over expressions, coercions, names as values, tuples and arrays.

use plimsoll_syntax::ast::{self, ExprKind as Written, Path};
use plimsoll_syntax::{Diagnostic, Span};

use super::place::Access;
use super::waiting::Operation;
use super::{Builder, Want};
use crate::check::items::{ConstItemId, ValueItem};
use crate::check::labels::Annotation;
use crate::check::paths::Lookup;
use crate::check::ty::{Head, Ty};
use crate::check::written::LENGTHS;
use crate::codes;
use crate::hir::{ConstId, ExprId, ExprKind, Literal};

impl<'a> Builder<'_, 'a> {
    /// Builds an expression of the given type.
    pub(super) fn check(&mut self, id: ast::ExprId, ty: Ty) -> ExprId {
        let value = self.infer(id, Want::Type(ty));
        self.coerce(value, ty)
    }

    pub(super) fn infer(&mut self, id: ast::ExprId, want: Want) -> ExprId {
        let &ast::Expr { ref kind, span } = &self.ast[id];
        match kind {
            Written::Block(block) => self.block(*block, want),
            Written::Checked(block) => {
                let block = self.block(*block, want);
                self.node(ExprKind::Checked(block), self.ty(block), span)
            }
            Written::If { branches, otherwise } => self.if_chain(branches, *otherwise, want, span),
            Written::Match { scrutinee, arms } => self.match_arms(*scrutinee, arms, want, span),
            Written::Outcomes { operation, arms } => self.outcomes(*operation, arms, want, span),
            _ if let Want::Tail(result) = want => self.loop_tail(id, result),

            Written::Literal(literal) => self.literal(literal, false, want, span),
            Written::SaturateMax => self.extreme(true, want, span),
            Written::SaturateMin => self.extreme(false, want, span),
            Written::Path(path) => self.type_limit(path).unwrap_or_else(|| self.path(path, want)),
            Written::Tuple(parts) => self.tuple(parts, want, span),
            Written::Array(elements) => self.array(elements, want, span),
            Written::Repeat { value, count } => {
                let element = self.wanted_element(want);
                let value = self.check(*value, element);
                let length = self.constant_count(*count);
                let length = self.c.within(length, LENGTHS, "a length", self.ast[*count].span);
                let ty = self.c.types.make(Head::Array, &[element, length]);
                self.node(ExprKind::Repeat(value), ty, span)
            }
            Written::Struct { path, fields } => self.record(path, fields, want, span),
            Written::Unary { op, operand } => self.unary(*op, *operand, want, span),
            Written::Binary { op, left, right, .. } => self.binary(*op, *left, *right, span),
            Written::Cast { value, mode, ty } => self.cast(*value, *mode, *ty, span),
            Written::Ref { mutable, place } => {
                let place = self.infer(*place, Want::Any);
                self.written_borrow(place, *mutable, span)
            }
            Written::Deref(base) => self.access_of(*base, |_| Access::Deref, span),
            Written::Field { base, name } => match self.data_field(*base, name, span) {
                Some(field) => field,
                None => self.access_of(*base, |_| Access::Field(name), span),
            },
            Written::TupleField { base, index } => {
                self.access_of(*base, |_| Access::Position(*index), span)
            }
            Written::Index { base, index } => {
                self.access_of(*base, |this| Access::Index(this.infer(*index, Want::Any)), span)
            }
            Written::Slice { base, start, end } => {
                let ends =
                    |this: &mut Self| [start, end].map(|e| e.map(|e| this.infer(e, Want::Any)));
                self.access_of(*base, |this| Access::Subslice(ends(this)), span)
            }
            Written::Call { path, args, .. } => self.call(path, args, want, span),
            Written::MethodCall { receiver, name, args } => {
                let receiver = self.infer(*receiver, Want::Any);
                let args = args.iter().map(|&arg| super::call::Argument::Written(arg)).collect();
                let node = self.blank(span);
                self.attempt(node, Operation::Method { receiver, name, args })
            }
            Written::Loop(body) => self.endless_loop(*body, want, span),
            Written::Yield(value) => self.yield_value(*value, span),
            Written::Return(value) => self.return_value(*value, want, span),
            Written::Break => self.jump(ExprKind::Break, want, span),
            Written::Continue => self.jump(ExprKind::Continue, want, span),
            Written::Classify { value, labels } => {
                self.relabel(*value, Annotation::Classify(labels), want, span)
            }
            Written::Declassify { value, labels } => {
                self.relabel(*value, Annotation::Declassify(labels), want, span)
            }
            Written::Error => self.error_node(span),
        }
    }

    /// Gives `value` the type `target`. Only references change on the way.
    pub(super) fn coerce(&mut self, value: ExprId, target: Ty) -> ExprId {
        let (found, span) = (self.ty(value), self.span(value));
        let types = &mut self.c.types;
        if types.unify(found, target) {
            return value;
        }
        if let (Head::Ref { mutable: had }, Head::Ref { mutable }) =
            (types.head(found), types.head(target))
            && (had || !mutable)
        {
            let (from, to) = (types.arg(found, 0), types.arg(target, 0));
            let fits = match (types.head(from), types.head(to)) {
                (Head::Array | Head::Slice, Head::Slice) => {
                    types.unify(types.arg(from, 0), types.arg(to, 0))
                }
                _ => types.unify(from, to),
            };
            if fits {
                return self.node(ExprKind::Coerce(value), target, span);
            }
        }
        let mut error = self.c.mismatch(span, target, found);
        match self.kind(value) {
            ExprKind::If { otherwise: None, .. } => {
                error = error.with_remedy("an `if` gives a value only if it has an `else`");
            }
            ExprKind::Block { statements, tail: None } => {
                error.span = super::control::closing_brace(span);
                error = error.with_label("the block ends without a value");
                let last = statements.last().copied();
                if last.is_some_and(|last| self.c.types.could_unify(self.ty(last), target)) {
                    error = error.with_remedy("remove the `;` after the last expression");
                }
            }
            _ => {}
        }
        self.c.report(error);
        // The value stays in the tree, so that what it does is still seen.
        self.node(ExprKind::Block { statements: vec![value], tail: None }, Ty::UNKNOWN, span)
    }

    fn relabel(
        &mut self,
        value: ast::ExprId,
        change: Annotation<'a>,
        want: Want,
        span: Span,
    ) -> ExprId {
        let value = self.infer(value, want);
        let block = ExprKind::Block { statements: Vec::new(), tail: Some(value) };
        let node = self.node(block, self.ty(value), span);
        self.c.instances.all[self.function].annotations.insert(node, change);
        node
    }

    fn path(&mut self, path: &'a Path, want: Want) -> ExprId {
        let (env, span) = (self.env(), path.span);
        if let Some(name) = path.as_ident() {
            if let Some(local) = self.use_local(name) {
                return self.read(local, span);
            }
            if let Some(generic) = env.generic(&name.name).filter(|generic| generic.constant) {
                self.c.mention_generic(span, generic);
                let Some(value) = self.c.types.value(generic.ty) else {
                    self.c.instances.all[self.function].broken = true;
                    return self.node(ExprKind::Literal(Literal::Int(1)), Ty::WORD, span);
                };
                return self.integer(value, Ty::WORD, span);
            }
        }
        match self.c.lookup(env.module, &path.segments, |scope| &scope.values) {
            Lookup::Found(ValueItem::Const(item)) => return self.const_item(item, span),
            Lookup::Found(ValueItem::Block(_)) => {
                let message = format!("the data block `{path}` is not a value");
                let remedy = format!("name one of its fields: `{path}.field`");
                self.c.error_with_remedy(codes::WRONG_KIND, span, message, remedy);
            }
            Lookup::Reported => {}
            Lookup::Missing
                if path.segments.iter().rev().nth(1).is_some_and(|ty| ty.is_upper()) =>
            {
                return self.variant(path, &[], want, span);
            }
            Lookup::Missing if self.skipped || !self.missing.insert(path.to_string()) => {}
            Lookup::Missing => self.unknown_value(path),
        }
        self.error_node(span)
    }

    pub(super) fn const_item(&mut self, item: ConstItemId, span: Span) -> ExprId {
        match self.c.const_item(item, span) {
            Some((id, ty)) => self.constant(id, ty, span),
            None => self.error_node(span),
        }
    }

    pub(super) fn constant(&mut self, id: ConstId, ty: Ty, span: Span) -> ExprId {
        self.note_callee(self.c.program.constants[id].function, span);
        self.node(ExprKind::Const(id), ty, span)
    }

    fn unknown_value(&mut self, path: &Path) {
        let env = self.env();
        let error =
            if let Lookup::Found(_) = self.c.lookup(env.module, &path.segments, |s| &s.functions) {
                Diagnostic::error(
                    codes::WRONG_KIND,
                    path.span,
                    format!("the function `{path}` is not a value"),
                )
                .with_remedy(format!("call it: `{path}(…)`"))
            } else {
                let locals = self.visible.iter().filter(|(_, locals)| !locals.is_empty());
                let locals = locals.map(|(name, _)| name.as_str());
                let generics = env.generics().iter().map(|generic| generic.name.as_str());
                let what = if path.last().is_upper() { "constant" } else { "variable" };
                let error = self.c.unknown(
                    env.module,
                    &path.segments,
                    what,
                    |s| &s.values,
                    locals.chain(generics),
                );
                let rest = &self.c.sources.text(path.span.file)[path.span.end as usize..];
                let assigned = rest
                    .trim_start()
                    .strip_prefix('=')
                    .is_some_and(|after| !after.starts_with(['=', '>']));
                let error = match error.remedy {
                    None if assigned => error.with_remedy(format!("declare it: `let {path} = …`")),
                    _ => error,
                };
                self.offer_owner(error, path)
            };
        self.c.report(error);
    }

    /// Where a bare name is that of a variant or a data field, offers its full spelling.
    pub(super) fn offer_owner(&self, error: Diagnostic, path: &Path) -> Diagnostic {
        let (items, name) = (&self.c.items, &path.last().name);
        let enums = items
            .adts
            .values()
            .filter(|adt| adt.is_enum() && adt.variant_positions.contains_key(name));
        let blocks = items.blocks.values().filter(|block| block.positions.contains_key(name));
        let mut spellings = enums
            .map(|adt| format!("{}::{name}", adt.name.name))
            .chain(blocks.map(|block| format!("{}.{name}", block.syntax.name.name)));
        match spellings.next() {
            Some(spelling) => error.with_remedy(format!("write `{spelling}`")),
            None => error,
        }
    }

    fn tuple(&mut self, parts: &[ast::ExprId], want: Want, span: Span) -> ExprId {
        if parts.is_empty() {
            return self.unit(span);
        }
        let wanted = match want {
            Want::Type(ty) if self.c.types.head(ty) == Head::Tuple => Some(self.c.types.args(ty)),
            _ => None,
        };
        let values: Vec<ExprId> = match wanted.filter(|wanted| wanted.len() == parts.len()) {
            Some(wanted) => {
                parts.iter().zip(&*wanted).map(|(&part, &ty)| self.check(part, ty)).collect()
            }
            None => parts.iter().map(|&part| self.infer(part, Want::Any)).collect(),
        };
        let types: Vec<Ty> = values.iter().map(|&value| self.ty(value)).collect();
        let ty = self.c.types.make(Head::Tuple, &types);
        self.node(ExprKind::Aggregate((0..).zip(values).collect()), ty, span)
    }

    fn array(&mut self, elements: &[ast::ExprId], want: Want, span: Span) -> ExprId {
        if elements.is_empty() {
            self.c.error(codes::SIZE, span, "an array needs at least one element");
            return self.error_node(span);
        }
        let element = self.wanted_element(want);
        let values = (0..)
            .zip(elements)
            .map(|(index, &value)| (index, self.check(value, element)))
            .collect();
        let length = self.c.types.constant(elements.len() as i128);
        let ty = self.c.types.make(Head::Array, &[element, length]);
        self.node(ExprKind::Aggregate(values), ty, span)
    }

    /// A count that is fixed at compile time. Of a local, only an array's `len()` is.
    pub(super) fn constant_count(&mut self, count: ast::ExprId) -> Ty {
        let Some(local) = self.local_within(count) else {
            return self.c.const_argument(&self.env(), count);
        };
        if let Written::MethodCall { receiver, name, args } = &self.ast[count].kind
            && name.name == "len"
            && args.is_empty()
        {
            let sequence = self.infer(*receiver, Want::Any);
            let ty = self.referent_type(sequence);
            // Nothing that is skipped may have an effect.
            if self.c.types.head(ty) == Head::Array
                && matches!(self.kind(sequence), ExprKind::Local(_))
            {
                return self.c.types.arg(ty, 1);
            }
        }
        self.c.not_constant(local);
        Ty::UNKNOWN
    }

    fn local_within(&self, id: ast::ExprId) -> Option<&'a Path> {
        let any = |operands: &[ast::ExprId]| {
            operands.iter().find_map(|&operand| self.local_within(operand))
        };
        match &self.ast[id].kind {
            Written::Path(path) => {
                path.as_ident().and_then(|name| self.find_local(&name.name)).map(|_| path)
            }
            Written::Unary { operand: only, .. }
            | Written::Cast { value: only, .. }
            | Written::Field { base: only, .. }
            | Written::TupleField { base: only, .. }
            | Written::Deref(only) => any(&[*only]),
            Written::Binary { left, right, .. } | Written::Index { base: left, index: right } => {
                any(&[*left, *right])
            }
            Written::MethodCall { receiver, args, .. } => any(&[*receiver]).or_else(|| any(args)),
            Written::Call { args, .. } => any(args),
            _ => None,
        }
    }

    fn wanted_element(&mut self, want: Want) -> Ty {
        match want {
            Want::Type(ty) if self.c.types.head(ty) == Head::Array => self.c.types.arg(ty, 0),
            _ => self.fresh(),
        }
    }
}
