//! Information-flow labels, followed through each finished body.
//!
//! A value's labels have the shape of its type, so the halves of a pair can differ. A value may
//! go only where all its labels are declared, or where none of them is forbidden with `!`. A
//! result carries the labels of its operands and of the conditions that chose it.

use std::collections::BTreeSet;

use plimsoll_syntax::ast::{self, Ast, GenericArg, Ident, TypeKind};
use plimsoll_syntax::{Diagnostic, Span};
use rustc_hash::FxHashMap;

use super::Checker;
use super::instances::Source;
use super::items::{Adt, AdtId};
use crate::codes;
use crate::hir::{
    Arm, Body, DataId, ExprId, ExprKind, FuncId, LocalId, Loop, LoopHeader, NativeId, PatId,
    PatKind, Type, TypeId,
};
use crate::suggest::list;

/// What the source says of labels at one node.
#[derive(Clone, Copy)]
pub enum Annotation<'a> {
    Classify(&'a [Ident]),
    Declassify(&'a [Ident]),
    /// The type written on a `let`.
    Declared(ast::TypeId),
}

type Set<'a> = BTreeSet<&'a str>;

/// A larger shape is merged into one set, which loses precision and no label.
const MOST_PARTS: usize = 256;

#[derive(Clone, Default)]
struct Labels<'a> {
    /// They cover the whole value.
    own: Set<'a>,
    /// A tuple's by position. An array and a generic type have one, for all that they hold.
    parts: Vec<Labels<'a>>,
}

impl<'a> Labels<'a> {
    fn flat(own: Set<'a>) -> Self {
        Labels { own, parts: Vec::new() }
    }

    fn of_parts(parts: Vec<Labels<'a>>) -> Self {
        let whole = Labels { own: Set::new(), parts };
        let all = whole.all();
        if all.is_empty() || whole.size() > MOST_PARTS { Labels::flat(all) } else { whole }
    }

    fn written(ast: &'a Ast, ty: ast::TypeId) -> Self {
        let inner = |&ty: &ast::TypeId| Labels::written(ast, ty);
        match &ast[ty].kind {
            TypeKind::Labelled { inner: ty, labels, negative: false } => {
                inner(ty).with(&names(labels))
            }
            TypeKind::Labelled { inner: ty, .. } | TypeKind::Ref { target: ty, .. } => inner(ty),
            TypeKind::Tuple(parts) => {
                Labels { own: Set::new(), parts: parts.iter().map(inner).collect() }
            }
            TypeKind::Array { element, .. } | TypeKind::Slice { element, .. } => {
                Labels::of_parts(vec![inner(element)])
            }
            TypeKind::Path(path) => {
                let args = path.args.iter().filter_map(|arg| match arg {
                    GenericArg::Type(ty) => Some(inner(ty)),
                    GenericArg::Const(_) => None,
                });
                Labels::of_parts(vec![args.fold(Labels::default(), Labels::join)])
            }
            TypeKind::Error => Labels::default(),
        }
    }

    fn size(&self) -> usize {
        1 + self.parts.iter().map(Labels::size).sum::<usize>()
    }

    fn all(&self) -> Set<'a> {
        self.own.iter().copied().chain(self.parts.iter().flat_map(Labels::all)).collect()
    }

    fn with(mut self, more: &Set<'a>) -> Self {
        self.own.extend(more);
        self
    }

    fn part(&self, index: usize) -> Self {
        self.parts.get(index).cloned().unwrap_or_default().with(&self.own)
    }

    fn join(self, other: Self) -> Self {
        let (mut longer, shorter) =
            if self.parts.len() < other.parts.len() { (other, self) } else { (self, other) };
        for (slot, part) in longer.parts.iter_mut().zip(shorter.parts) {
            *slot = std::mem::take(slot).join(part);
        }
        longer.with(&shorter.own)
    }

    /// The labels that `place` has no room for.
    fn beyond(&self, place: &Self) -> Set<'a> {
        let parts =
            self.parts.iter().enumerate().flat_map(|(index, part)| part.beyond(&place.part(index)));
        self.own.difference(&place.own).copied().chain(parts).collect()
    }
}

fn names(labels: &[Ident]) -> Set<'_> {
    labels.iter().map(|label| label.name.as_str()).collect()
}

/// The written types of a function's parameters and result.
struct Declared {
    params: Vec<Option<ast::TypeId>>,
    result: Option<ast::TypeId>,
}

struct Flow<'c, 'a> {
    c: &'c Checker<'a>,
    function: FuncId,
    /// The function whose result type a `yield` has to fit.
    contract: FuncId,
    body: &'c Body,
    data: &'c FxHashMap<DataId, ast::TypeId>,
    adts: &'c FxHashMap<TypeId, AdtId>,
    locals: FxHashMap<LocalId, Labels<'a>>,
    /// The labels of the conditions that lead to the point being followed.
    conditions: Set<'a>,
    /// The bodies of the enclosing loops.
    loops: Vec<ExprId>,
    /// For each loop's body, the labels of the conditions under which it is left early.
    jumps: FxHashMap<ExprId, Set<'a>>,
    errors: Vec<Diagnostic>,
}

impl<'a> Checker<'a> {
    pub(super) fn check_labels(&mut self) {
        let ast = self.ast;
        if !ast.types.values().any(|ty| matches!(ty.kind, TypeKind::Labelled { .. }))
            && !ast.exprs.values().any(|expr| matches!(expr.kind, ast::ExprKind::Classify { .. }))
        {
            return;
        }
        let data = self.data_fields().into_iter().map(|(id, _, field, _)| (id, field.ty)).collect();
        let adts = self.exported_adts();
        for function in self.program.functions.keys() {
            if self.instances.all[function].broken {
                continue;
            }
            let contract = self.yield_contract(function);
            let flow = Flow {
                c: self,
                function,
                contract,
                body: &self.program.functions[function].body,
                data: &data,
                adts: &adts,
                locals: FxHashMap::default(),
                conditions: Set::new(),
                loops: Vec::new(),
                jumps: FxHashMap::default(),
                errors: Vec::new(),
            };
            for error in flow.function() {
                self.report(error);
            }
        }
    }

    fn declared_types(&self, function: FuncId) -> Declared {
        match self.instances.all[function].source {
            Source::Value { written, .. } => Declared { params: Vec::new(), result: written },
            Source::Def { def, .. } => {
                let heads = &self.items.defs[def].heads;
                let params = (0..heads[0].params.len())
                    .map(|index| heads.iter().find_map(|head| head.params[index].ty));
                Declared { params: params.collect(), result: heads[0].result }
            }
        }
    }

    /// `None` for a native without a signature, which takes any label.
    fn declared_native(&self, native: NativeId) -> Option<Declared> {
        let &(_, written) =
            self.natives.declarations[self.natives.instances[native].0].written.first()?;
        Some(Declared {
            params: written.params.iter().map(|param| Some(param.ty)).collect(),
            result: written.result,
        })
    }
}

impl<'a> Flow<'_, 'a> {
    fn function(mut self) -> Vec<Diagnostic> {
        let (function, declared) =
            (&self.c.program.functions[self.function], self.c.declared_types(self.function));
        for (&local, ty) in function.params.iter().zip(declared.params) {
            self.locals.insert(local, self.written(ty));
        }
        let result = self.follow(function.root);
        self.admit(&result, declared.result, self.tail_span(function.root));
        self.errors
    }

    fn tail_span(&self, id: ExprId) -> Span {
        match self.body.exprs[id].kind {
            ExprKind::Block { tail: Some(tail), .. } => self.tail_span(tail),
            _ => self.body.exprs[id].span,
        }
    }

    fn written(&self, ty: Option<ast::TypeId>) -> Labels<'a> {
        ty.map_or_else(Labels::default, |ty| Labels::written(self.c.ast, ty))
    }

    /// Checks that a value may go to a place of the written type.
    fn admit(&mut self, value: &Labels<'a>, ty: Option<ast::TypeId>, span: Span) {
        let written = ty.map(|ty| &self.c.ast[ty]);
        let (leaked, verb) = match written.map(|ty| &ty.kind) {
            Some(TypeKind::Labelled { labels, negative: true, .. }) => {
                (&value.all() & &names(labels), "forbids")
            }
            _ => (value.beyond(&self.written(ty)), "does not allow"),
        };
        self.leak(&leaked, verb, span, written.map(|ty| ty.span));
    }

    fn leak(&mut self, leaked: &Set<'a>, verb: &str, span: Span, declaration: Option<Span>) {
        let Some(first) = leaked.first() else { return };
        let message = format!(
            "this value carries {}, which its destination {verb}",
            list(leaked.iter().copied())
        );
        let error = Diagnostic::error(codes::LABEL_LEAK, span, message).with_remedy(format!(
            "label the destination, or release the value with `declassify …@{first}`"
        ));
        self.errors.push(
            declaration
                .into_iter()
                .fold(error, |error, span| error.with_related(span, "declared here")),
        );
    }

    fn follow(&mut self, id: ExprId) -> Labels<'a> {
        let expr = &self.body.exprs[id];
        let annotation = self.c.instances.all[self.function].annotations.get(&id).copied();
        let labels = match &expr.kind {
            ExprKind::Local(local) => self.locals.get(local).cloned().unwrap_or_default(),
            ExprKind::Data(field) => self.written(Some(self.data[field])),
            ExprKind::Const(id) => {
                self.written(self.c.declared_types(self.c.program.constants[*id].function).result)
            }
            ExprKind::Deref(inner)
            | ExprKind::Borrow(inner)
            | ExprKind::Coerce(inner)
            | ExprKind::Checked(inner) => self.follow(*inner),
            ExprKind::Field { base, index } => {
                let whole = self.follow(*base);
                self.field(&whole, self.body.exprs[*base].ty, 0, *index)
            }
            ExprKind::Unwrap(base) => {
                let whole = self.follow(*base);
                self.field(&whole, self.body.exprs[*base].ty, 0, 0)
            }
            ExprKind::Index { base, index } => {
                self.follow(*base).part(0).with(&self.follow(*index).all())
            }
            ExprKind::Subslice { base, start, end } => {
                self.follow(*base).with(&self.merged(start.iter().chain(end)))
            }
            ExprKind::Repeat(value) => Labels::of_parts(vec![self.follow(*value)]),
            ExprKind::Aggregate(fields) => self.construct(expr.ty, 0, fields),
            ExprKind::Variant { index, fields } => self.construct(expr.ty, *index, fields),
            ExprKind::Wrap(value) => self.construct(expr.ty, 0, &[(0, *value)]),
            ExprKind::Call { callee, args } => self.call(self.c.declared_types(*callee), args),
            ExprKind::Native { native, args } => match self.c.declared_native(*native) {
                Some(declared) => self.call(declared, args),
                None => {
                    self.merged(args);
                    Labels::default()
                }
            },
            ExprKind::Block { statements, tail } => {
                self.merged(statements);
                tail.map(|tail| self.follow(tail)).unwrap_or_default()
            }
            ExprKind::If { condition, then, otherwise } => {
                let condition = self.follow(*condition).all();
                let value = self.under(&condition, |this| {
                    let then = this.follow(*then);
                    otherwise.map(|otherwise| then.join(this.follow(otherwise))).unwrap_or_default()
                });
                value.with(&condition)
            }
            ExprKind::Match { subjects, arms } => {
                let subjects: Vec<Labels> =
                    subjects.iter().map(|&subject| self.follow(subject)).collect();
                self.arms(arms.iter(), |index| subjects[index].clone())
            }
            ExprKind::Handle { operation, arms } => {
                let result = self.follow(*operation);
                self.arms(arms.iter().map(|arm| &arm.arm), |_| result.clone()).with(&result.own)
            }
            ExprKind::Yield(value) => {
                let (contract, labels) =
                    (self.c.declared_types(self.contract), self.follow(*value));
                self.admit(&labels, contract.result, self.body.exprs[*value].span);
                self.written(contract.params.first().copied().flatten())
            }
            ExprKind::Let { .. }
            | ExprKind::Assign { .. }
            | ExprKind::Return(_)
            | ExprKind::Loop(_)
            | ExprKind::Break
            | ExprKind::Continue => {
                self.statement(&expr.kind, annotation);
                Labels::default()
            }
            kind => Labels::flat(self.merged(&kind.operands())),
        };
        match annotation {
            Some(Annotation::Classify(added)) => labels.with(&names(added)),
            Some(Annotation::Declassify(removed)) => {
                Labels { own: &labels.own - &names(removed), ..labels }
            }
            // Nothing can be learnt from `()`.
            _ if expr.ty == TypeId::UNIT => Labels::default(),
            _ => labels,
        }
    }

    fn merged<'e>(&mut self, exprs: impl IntoIterator<Item = &'e ExprId>) -> Set<'a> {
        exprs.into_iter().flat_map(|&expr| self.follow(expr).all()).collect()
    }

    fn under<T>(&mut self, condition: &Set<'a>, follow: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.conditions.clone();
        self.conditions.extend(condition);
        let result = follow(self);
        self.conditions = outer;
        result
    }

    fn statement(&mut self, kind: &ExprKind, annotation: Option<Annotation>) {
        match kind {
            ExprKind::Let { pat, value } => {
                let mut labels = self.follow(*value);
                if let Some(Annotation::Declared(ty)) = annotation {
                    self.pass(&labels, *value, Some(ty));
                    labels = self.written(Some(ty));
                }
                self.bind(*pat, &labels);
            }
            ExprKind::Assign { place, value, .. } => self.assign(*place, *value),
            ExprKind::Return(value) => {
                let labels = self.follow(*value).with(&self.conditions);
                self.admit(
                    &labels,
                    self.c.declared_types(self.function).result,
                    self.body.exprs[*value].span,
                );
            }
            ExprKind::Loop(repeat) => self.repeat(repeat),
            ExprKind::Break | ExprKind::Continue if let Some(&body) = self.loops.last() => {
                self.jumps.entry(body).or_default().extend(&self.conditions);
            }
            _ => {}
        }
    }

    /// A variable keeps the labels that it was bound with, so what it is given must fit them.
    fn assign(&mut self, place: ExprId, value: ExprId) {
        let (mut labels, span) = (self.follow(value), self.body.exprs[value].span);
        let mut root = place;
        let mut path = Vec::new();
        while let ExprKind::Field { base, .. } | ExprKind::Index { base, .. } =
            self.body.exprs[root].kind
        {
            path.push(root);
            root = base;
        }
        let mut room = self.follow(root);
        for step in path.into_iter().rev() {
            match self.body.exprs[step].kind {
                ExprKind::Field { base, index } => {
                    room = self.field(&room, self.body.exprs[base].ty, 0, index)
                }
                ExprKind::Index { index, .. } => {
                    (room, labels) = (room.part(0), labels.with(&self.follow(index).all()))
                }
                _ => {}
            }
        }
        let ExprKind::Data(field) = self.body.exprs[root].kind else {
            return self.leak(
                &labels.with(&self.conditions).beyond(&room),
                "does not allow",
                span,
                None,
            );
        };
        let written = &self.c.ast[self.data[&field]];
        match written.kind {
            TypeKind::Labelled { negative: true, .. } => {
                self.admit(&labels, Some(self.data[&field]), span)
            }
            _ => self.leak(&labels.beyond(&room), "does not allow", span, Some(written.span)),
        }
    }

    fn repeat(&mut self, repeat: &Loop) {
        let (pat, bound, condition) = match repeat.header {
            LoopHeader::Elements { pat, sequence } => {
                let sequence = self.follow(sequence);
                (Some(pat), sequence.part(0), sequence.own)
            }
            LoopHeader::Range { pat, start, end, .. } => {
                let ends = self.merged(&[start, end]);
                (Some(pat), Labels::flat(ends.clone()), ends)
            }
            _ => (None, Labels::default(), self.merged(&repeat.header.operands())),
        };
        if let Some(pat) = pat {
            self.bind(pat, &bound);
        }
        // What decides a `break` decides whether the body runs again, so the body is followed
        // until that is known.
        self.loops.push(repeat.body);
        let passes = loop {
            let known = self.jumps.entry(repeat.body).or_default().clone();
            let passes = &known | &condition;
            self.under(&passes, |this| this.follow(repeat.body));
            if self.jumps[&repeat.body] == known {
                break passes;
            }
        };
        self.loops.pop();
        let endings = repeat.endings.iter().map(|ending| &ending.arm);
        self.under(&passes, |this| this.arms(endings, |_| Labels::flat(passes.clone())));
    }

    /// Each arm runs under all that it and the arms before it have tested.
    fn arms<'e>(
        &mut self,
        arms: impl Iterator<Item = &'e Arm>,
        subject: impl Fn(usize) -> Labels<'a>,
    ) -> Labels<'a> {
        let (mut tested, mut result) = (Set::new(), Labels::default());
        for arm in arms {
            for (index, &pat) in arm.pats.iter().enumerate() {
                tested.extend(self.bind(pat, &subject(index)));
            }
            tested.extend(self.merged(&arm.guard));
            result = result.join(self.under(&tested, |this| this.follow(arm.body)));
        }
        result.with(&tested)
    }

    /// Gives the pattern's locals their labels, and returns those of what it tests.
    fn bind(&mut self, pat: PatId, value: &Labels<'a>) -> Set<'a> {
        let pat = &self.body.pats[pat];
        let (mut tested, variant, fields) = match &pat.kind {
            PatKind::Wildcard => return Set::new(),
            PatKind::Bind(local) => {
                let earlier = self.locals.remove(local).unwrap_or_default();
                let mut labels = earlier.join(value.clone());
                if self.body.locals[*local].mutable {
                    labels.own.extend(&self.conditions);
                }
                self.locals.insert(*local, labels);
                return Set::new();
            }
            PatKind::Literal(_) | PatKind::Range { .. } => return value.all(),
            PatKind::Or(alternatives) => {
                return alternatives.iter().flat_map(|&pat| self.bind(pat, value)).collect();
            }
            PatKind::Aggregate(fields) => (Set::new(), 0, fields.clone()),
            PatKind::Unwrap(inner) => (Set::new(), 0, vec![(0, *inner)]),
            PatKind::Variant { index, fields } => (value.own.clone(), *index, fields.clone()),
        };
        for (index, field) in fields {
            tested.extend(self.bind(field, &self.field(value, pat.ty, variant, index)));
        }
        tested
    }

    fn call(&mut self, declared: Declared, args: &[ExprId]) -> Labels<'a> {
        for (&arg, ty) in args.iter().zip(declared.params) {
            let labels = self.follow(arg);
            self.pass(&labels, arg, ty);
        }
        self.written(declared.result)
    }

    /// Through a `&mut`, labels flow both ways.
    fn pass(&mut self, labels: &Labels<'a>, value: ExprId, ty: Option<ast::TypeId>) {
        let value = &self.body.exprs[value];
        self.admit(labels, ty, value.span);
        if matches!(self.c.program.types[value.ty], Type::Ref { mutable: true, .. }) {
            self.leak(&self.written(ty).beyond(labels), "does not allow", value.span, None);
        }
    }

    fn adt(&self, ty: TypeId) -> Option<&Adt<'a>> {
        self.adts.get(&ty).map(|&id| &*self.c.items.adts[id])
    }

    /// Whether a field's type is just one of the type's generic parameters.
    fn is_parameter(&self, adt: &Adt, field: ast::TypeId) -> bool {
        matches!(&self.c.ast[field].kind, TypeKind::Path(path)
            if adt.generics.iter().any(|generic| generic.name.name == path.segments[0].name))
    }

    fn field(&self, whole: &Labels<'a>, ty: TypeId, variant: u32, index: u32) -> Labels<'a> {
        let Some(adt) = self.adt(ty) else { return whole.part(index as usize) };
        let field = adt.variants[variant as usize].fields[index as usize];
        if self.is_parameter(adt, field) {
            whole.part(0)
        } else {
            self.written(Some(field)).with(&whole.own)
        }
    }

    fn construct(&mut self, ty: TypeId, variant: u32, fields: &[(u32, ExprId)]) -> Labels<'a> {
        let values: Vec<Labels> = fields.iter().map(|&(_, value)| self.follow(value)).collect();
        let Some(&id) = self.adts.get(&ty) else {
            return match self.c.program.types[ty] {
                Type::Tuple(_) => Labels::of_parts(values),
                Type::Array { .. } => {
                    Labels::of_parts(vec![values.into_iter().fold(Labels::default(), Labels::join)])
                }
                _ => Labels::flat(values.iter().flat_map(Labels::all).collect()),
            };
        };
        let (adt, mut held) = (&self.c.items.adts[id], Labels::default());
        for (&(index, value), labels) in fields.iter().zip(values) {
            let field = adt.variants[variant as usize].fields[index as usize];
            if self.is_parameter(adt, field) {
                held = held.join(labels);
            } else {
                self.admit(&labels, Some(field), self.body.exprs[value].span);
            }
        }
        Labels::of_parts(vec![held])
    }
}
