//! Infers the types of one function body while building its tree.
//!
//! An operation whose operand's type is not known yet becomes a node that waits. Rules that only
//! refuse, and never inform inference, run in `validate` once every type is final.

mod call;
mod cast;
mod control;
mod expr;
mod literal;
mod method;
mod operator;
mod outcome;
mod pattern;
mod place;
mod validate;
mod waiting;

use cranelift_entity::{EntityRef, PrimaryMap};
use plimsoll_syntax::Span;
use plimsoll_syntax::ast::{self, Ast, Ident, Name, PatternKind};
use rustc_hash::{FxHashMap, FxHashSet};
pub use waiting::Patience;

use super::Checker;
use super::instances::{Signature, Source};
use super::items::DefId;
use super::paths::Env;
use super::ty::{Class, Head, Ty};
use crate::hir::{self, Arm, Category, ExprId, ExprKind, FuncId, LocalId, PatId, TypeId};
use crate::index::NameKind;

/// A body whose types are not final.
pub struct Draft<'a> {
    env: Env,
    body: hir::Body,
    params: Vec<LocalId>,
    root: ExprId,
    expr_types: PrimaryMap<ExprId, Ty>,
    pat_types: PrimaryMap<PatId, Ty>,
    local_types: PrimaryMap<LocalId, Ty>,
    waiting: Vec<waiting::Waiting<'a>>,
    /// Literals whose values depend on their final types.
    numbers: FxHashMap<ExprId, literal::Number>,
    /// The types of `b'a'` literals, which default to `Byte`.
    bytes: Vec<Ty>,
    pattern_values: Vec<pattern::PatternValue>,
    /// The match that stands for the function's heads.
    heads: Option<ExprId>,
    /// The variable of each loop over elements, with the sequence that it is copied from.
    copies: Vec<(Span, Span)>,
}

impl Draft<'_> {
    pub fn is_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }
}

/// What an expression's surroundings do with its value.
#[derive(Clone, Copy, PartialEq)]
enum Want {
    Any,
    /// They will coerce it to this type.
    Type(Ty),
    Nothing,
    /// It ends a `loop` function with this result type.
    Tail(Ty),
}

struct Builder<'c, 'a> {
    c: &'c mut Checker<'a>,
    d: &'c mut Draft<'a>,
    ast: &'a Ast,
    function: FuncId,
    /// Each name's locals and where it bound them, innermost last.
    visible: FxHashMap<Name, Vec<(LocalId, Span)>>,
    /// The names in `visible`, in the order of binding.
    bound: Vec<Name>,
    /// For each enclosing loop, whether a `break` leaves it.
    loops: Vec<bool>,
    /// Control cannot reach the point being checked.
    diverges: bool,
    /// The parser skipped some text, which may have bound any name.
    skipped: bool,
    /// Names that have been reported as unknown.
    missing: FxHashSet<String>,
    /// The operand type of the innermost arithmetic with outcome arms.
    saturating: Option<Ty>,
}

impl<'a> Checker<'a> {
    pub(super) fn check_body(&mut self, function: FuncId) -> Draft<'a> {
        let instance = &self.instances.all[function];
        let (source, signature) = (instance.source.clone(), instance.signature.clone());
        let mut draft = Draft {
            env: match &source {
                Source::Def { def, .. } => Env::of(self.items.defs[*def].module),
                Source::Value { env, .. } => env.clone(),
            },
            body: hir::Body::default(),
            params: Vec::new(),
            root: ExprId::new(0),
            expr_types: PrimaryMap::new(),
            pat_types: PrimaryMap::new(),
            local_types: PrimaryMap::new(),
            waiting: Vec::new(),
            numbers: FxHashMap::default(),
            bytes: Vec::new(),
            pattern_values: Vec::new(),
            heads: None,
            copies: Vec::new(),
        };
        let mut builder = Builder::new(self, function, &mut draft);
        builder.d.root = match source {
            Source::Def { def, args } => builder.heads(def, &args, &signature),
            Source::Value { value, .. } => builder.check(value, signature.result),
        };
        builder.resume(Patience::Wait);
        for ty in draft.bytes.drain(..) {
            self.types.unify(ty, Ty::BYTE);
        }
        draft
    }

    /// Retries what waits in a body. Returns whether anything was settled.
    pub(super) fn resume_body(
        &mut self,
        id: FuncId,
        draft: &mut Draft<'a>,
        patience: Patience,
    ) -> bool {
        Builder::new(self, id, draft).resume(patience)
    }

    /// Makes the types final, checks what needed that, and puts the body in the program.
    pub(super) fn finish_body(&mut self, id: FuncId, mut draft: Draft<'a>) {
        let mut builder = Builder::new(self, id, &mut draft);
        let result = builder.export_types();
        builder.finish_numbers();
        builder.finish_patterns();
        builder.validate();
        let function = &mut self.program.functions[id];
        (function.params, function.result) = (draft.params, result);
        (function.body, function.root) = (draft.body, draft.root);
    }
}

impl<'c, 'a> Builder<'c, 'a> {
    fn new(c: &'c mut Checker<'a>, function: FuncId, d: &'c mut Draft<'a>) -> Self {
        Builder {
            ast: c.ast,
            c,
            d,
            function,
            visible: FxHashMap::default(),
            bound: Vec::new(),
            loops: Vec::new(),
            diverges: false,
            skipped: false,
            missing: FxHashSet::default(),
            saturating: None,
        }
    }

    /// Builds a function's body. A head that only names its parameters needs no match.
    fn heads(&mut self, def: DefId, args: &[Ty], signature: &Signature) -> ExprId {
        let heads = self.c.items.defs[def].heads.clone();
        let first = heads[0];
        for (param, &ty) in first.params.iter().zip(signature.params.iter()) {
            let local = match &self.ast[param.pattern].kind {
                PatternKind::Binding { name, .. } => self.local(name, ty, false),
                _ => self.temporary(param.span, ty),
            };
            self.d.params.push(local);
        }
        let want = match self.category() {
            _ if self.c.items.defs[def].incomplete => Want::Type(Ty::UNKNOWN),
            Category::Loop => Want::Tail(signature.result),
            _ => Want::Type(signature.result),
        };
        // Several heads of a `loop` bind copies, which do not follow the input.
        let aliases = heads.len() == 1 || self.category() != Category::Loop;
        let join = self.join(want);
        let mut arms = Vec::new();
        for head in &heads {
            self.d.env = self.c.head_env(def, head, args);
            self.diverges = false;
            arms.push(self.scoped(|this| {
                let params = head.params.iter().zip(this.d.params.clone());
                let pats = params
                    .map(|(param, local)| this.parameter(param.pattern, local, aliases))
                    .collect();
                let guard = head.guard.map(|guard| this.check(guard, Ty::BOOL));
                let body = this.branch(join, |this, want| match head.body {
                    Some(body) => this.block(body, want),
                    None => this.error_node(head.span),
                });
                Arm { pats, guard, body }
            }));
        }
        let is_wildcard =
            |&pat: &PatId| matches!(self.d.body.pats[pat].kind, hir::PatKind::Wildcard);
        if let [Arm { pats, guard: None, body }] = &arms[..]
            && pats.iter().all(is_wildcard)
        {
            return *body;
        }
        let params = self.d.params.clone().into_iter();
        let subjects = params.map(|param| self.read(param, first.name.span)).collect();
        let root = self.node(ExprKind::Match { subjects, arms }, join.ty, first.name.span);
        self.d.heads = Some(root);
        self.c.instances.all[self.function].broken |= self.c.items.defs[def].incomplete;
        root
    }

    /// With `aliases` a plain name is the parameter itself, so in `loop main` it follows the input.
    fn parameter(&mut self, pattern: ast::PatternId, local: LocalId, aliases: bool) -> PatId {
        let (ty, ast::Pattern { kind, span }) = (self.d.local_types[local], &self.ast[pattern]);
        // Elsewhere a `mut` name is a copy, so that one head's writes never reach the next.
        if let (&PatternKind::Binding { ref name, mutable }, true) = (kind, aliases)
            && (!mutable || self.category() == Category::Loop)
        {
            self.d.body.locals[local].mutable = mutable;
            self.bind(name, local);
            return self.pat(hir::PatKind::Wildcard, ty, *span);
        }
        self.pattern(pattern, ty)
    }

    /// Gives every node its type in the program. Returns the function's result type.
    fn export_types(&mut self) -> TypeId {
        let mut complete = true;
        let mut export = |c: &mut Checker, ty: &mut Ty| {
            *ty = c.types.close(*ty);
            let exported = c.export(*ty);
            complete &= exported.is_some();
            exported.unwrap_or(TypeId::UNIT)
        };
        for (id, expr) in self.d.body.exprs.iter_mut() {
            expr.ty = export(self.c, &mut self.d.expr_types[id]);
        }
        for (id, expr) in &self.d.body.exprs {
            // A coercion shares its operand's span.
            if !matches!(expr.kind, ExprKind::Coerce(_) | ExprKind::Let { .. }) {
                self.c.record_type(expr.span, self.d.expr_types[id]);
            }
        }
        for (id, pat) in self.d.body.pats.iter_mut() {
            pat.ty = export(self.c, &mut self.d.pat_types[id]);
            self.c.record_type(pat.span, self.d.pat_types[id]);
        }
        for (id, local) in self.d.body.locals.iter_mut() {
            local.ty = export(self.c, &mut self.d.local_types[id]);
            self.c.record_type(local.span, self.d.local_types[id]);
        }
        let mut result = self.c.instances.all[self.function].signature.result;
        let result = export(self.c, &mut result);
        self.c.instances.all[self.function].broken |= !complete;
        result
    }

    fn category(&self) -> Category {
        self.c.program.functions[self.function].category
    }

    fn env(&self) -> Env {
        self.d.env.clone()
    }

    fn node(&mut self, kind: ExprKind, ty: Ty, span: Span) -> ExprId {
        self.d.expr_types.push(ty);
        self.d.body.exprs.push(hir::Expr { kind, ty: TypeId::UNIT, span })
    }

    fn unit(&mut self, span: Span) -> ExprId {
        self.node(ExprKind::Literal(hir::Literal::Unit), Ty::UNIT, span)
    }

    /// Stands for an expression that has had its error.
    fn error_node(&mut self, span: Span) -> ExprId {
        self.c.instances.all[self.function].broken = true;
        self.node(ExprKind::Literal(hir::Literal::Unit), Ty::UNKNOWN, span)
    }

    /// A node to be filled in once its meaning is known.
    fn blank(&mut self, span: Span) -> ExprId {
        let ty = self.fresh();
        self.node(ExprKind::Literal(hir::Literal::Unit), ty, span)
    }

    fn fill(&mut self, node: ExprId, kind: ExprKind, ty: Ty) {
        self.d.body.exprs[node].kind = kind;
        self.require(self.span(node), self.ty(node), ty);
    }

    /// Marks a blank node as having had its error.
    fn fail(&mut self, node: ExprId) {
        self.c.instances.all[self.function].broken = true;
        self.c.types.unify(self.ty(node), Ty::UNKNOWN);
    }

    fn pat(&mut self, kind: hir::PatKind, ty: Ty, span: Span) -> PatId {
        self.d.pat_types.push(ty);
        self.d.body.pats.push(hir::Pat { kind, ty: TypeId::UNIT, span })
    }

    fn local(&mut self, name: &Ident, ty: Ty, mutable: bool) -> LocalId {
        self.d.local_types.push(ty);
        let (name, span) = (name.name.to_string(), name.span);
        self.d.body.locals.push(hir::Local { name, span, ty: TypeId::UNIT, mutable })
    }

    fn temporary(&mut self, span: Span, ty: Ty) -> LocalId {
        self.local(&Ident { name: "_".into(), span }, ty, false)
    }

    /// The statement that gives a local its value.
    fn define(&mut self, local: LocalId, value: ExprId) -> ExprId {
        let span = self.span(value);
        let pat = self.pat(hir::PatKind::Bind(local), self.ty(value), span);
        self.node(ExprKind::Let { pat, value }, Ty::UNIT, span)
    }

    fn read(&mut self, local: LocalId, span: Span) -> ExprId {
        self.node(ExprKind::Local(local), self.d.local_types[local], span)
    }

    fn bind(&mut self, name: &Ident, local: LocalId) {
        self.c.mention(name.span, name.span, NameKind::Variable);
        self.visible.entry(name.name.clone()).or_default().push((local, name.span));
        self.bound.push(name.name.clone());
    }

    fn find_local(&self, name: &str) -> Option<LocalId> {
        self.visible.get(name)?.last().map(|&(local, _)| local)
    }

    /// As `find_local`, for a name that is used as a value.
    fn use_local(&self, name: &Ident) -> Option<LocalId> {
        let in_scope = self.visible.iter().filter(|(_, locals)| !locals.is_empty());
        self.c.offer(name, NameKind::Variable, in_scope.map(|(name, _)| name.as_str()));
        let &(local, declaration) = self.visible.get(&name.name)?.last()?;
        self.c.mention(name.span, declaration, NameKind::Variable);
        Some(local)
    }

    /// Names bound by `inside` are forgotten after it.
    fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.bound.len();
        let result = inside(self);
        for name in self.bound.drain(outer..) {
            self.visible.entry(name).or_default().pop();
        }
        result
    }

    fn ty(&self, expr: ExprId) -> Ty {
        self.d.expr_types[expr]
    }

    fn head(&self, expr: ExprId) -> Head {
        self.c.types.head(self.ty(expr))
    }

    fn span(&self, expr: ExprId) -> Span {
        self.d.body.exprs[expr].span
    }

    fn kind(&self, expr: ExprId) -> &ExprKind {
        &self.d.body.exprs[expr].kind
    }

    fn fresh(&mut self) -> Ty {
        self.c.types.fresh(Class::Any)
    }

    /// Unifies two types, or reports that what stands at `span` has the wrong one.
    fn require(&mut self, span: Span, wanted: Ty, found: Ty) -> bool {
        let equal = self.c.types.unify(wanted, found);
        if !equal {
            self.c.report(self.c.mismatch(span, wanted, found));
        }
        equal
    }

    fn note_callee(&mut self, callee: FuncId, site: Span) {
        self.c.instances.all[self.function].callees.push((callee, site));
    }

    fn note_effect(&mut self, site: Span) {
        self.c.instances.all[self.function].effect.get_or_insert(site);
    }
}
