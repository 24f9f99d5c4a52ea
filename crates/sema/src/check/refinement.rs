//! Runs predicates on values that are known at compile time: a constant given to a newtype, and
//! the zero that a private field starts at.

use plimsoll_syntax::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use crate::hir::{
    BinaryOp, Body, Category, Expr, ExprId, ExprKind, FuncId, Function, Literal, LocalId, PatKind,
    Type, TypeId, UnaryOp,
};
use crate::{codes, lower};

/// A predicate is tried on every value that an argument can have, if there are at most this many.
const MOST_VALUES: i128 = 16;

/// What is known of an integer that is given to a newtype.
enum Known {
    Between(i128, i128),
    /// It comes out of a newtype with this predicate.
    Satisfying(FuncId),
}

/// Whether each predicate rejects each value.
type Verdicts = FxHashMap<(FuncId, i128), bool>;

impl Checker<'_> {
    /// Needs a program without errors. It adds functions that have no instance.
    pub(super) fn check_refinements(&mut self) {
        let mut verdicts = FxHashMap::default();
        for id in self.instances.all.keys() {
            if self.instances.all[id].broken {
                continue;
            }
            for (newtype, argument, span) in self.known_wraps(id) {
                self.check_wrap(newtype, argument, span, &mut verdicts);
            }
        }
        for field in self.program.data.keys() {
            let field = &self.program.data[field];
            let (ty, span, name) = (field.ty, field.span, field.name.clone());
            if !field.shared
                && field.initial.is_none()
                && let Some(newtype) = self.excludes_zero(ty, span, &mut FxHashSet::default())
            {
                let message =
                    format!("`{name}` would start at zero, which `{newtype}` does not allow");
                self.error_with_remedy(
                    codes::DATA,
                    span,
                    message,
                    "give the field a first value: `= …`",
                );
            }
        }
    }

    fn check_wrap(
        &mut self,
        newtype: TypeId,
        argument: Known,
        span: Span,
        verdicts: &mut Verdicts,
    ) {
        let Type::Newtype { name, inner, predicate: Some(predicate) } =
            self.program.types[newtype].clone()
        else {
            return;
        };
        let Type::Int(int) = self.program.types[inner] else { return };
        let mut rejects = |this: &mut Self, predicate, value| {
            *verdicts.entry((predicate, value)).or_insert_with(|| {
                this.rejects(predicate, span, |_, body| {
                    push(body, ExprKind::Literal(Literal::Int(value)), inner, span)
                })
            })
        };
        let (values, description) = match argument {
            Known::Between(low, high) if low == high => (vec![low], low.to_string()),
            Known::Between(low, high) => {
                ((low..=high).collect(), format!("any value from {low} to {high}"))
            }
            Known::Satisfying(source) => {
                let Some((own, other)) = self.thresholds(predicate).zip(self.thresholds(source))
                else {
                    return;
                };
                let near = own.into_iter().chain(other).flat_map(|at| [at - 1, at, at + 1]);
                let allowed = near
                    .filter(|&value| int.range().contains(&value) && !rejects(self, source, value));
                (
                    allowed.collect(),
                    format!("any value that `{}` allows", self.program.functions[source].name),
                )
            }
        };
        if !values.is_empty() && values.into_iter().all(|value| rejects(self, predicate, value)) {
            let error = Diagnostic::error(
                codes::REFINEMENT,
                span,
                format!("`{name}` cannot hold {description}"),
            );
            self.report(
                error.with_related(
                    self.program.functions[predicate].span,
                    "this predicate rejects it",
                ),
            );
        }
    }

    /// The literals of a predicate that does nothing but compare. Its answer changes only at them.
    fn thresholds(&self, predicate: FuncId) -> Option<Vec<i128>> {
        use BinaryOp::*;
        let mut literals = Vec::new();
        for expr in self.program.functions[predicate].body.exprs.values() {
            match expr.kind {
                ExprKind::Literal(Literal::Int(value)) => literals.push(value),
                ExprKind::Local(_)
                | ExprKind::Block { .. }
                | ExprKind::Unary { op: UnaryOp::Not, .. }
                | ExprKind::Binary {
                    op: Eq | Ne | Lt | Le | Gt | Ge | And | Or | Xor | AndAlso | OrElse,
                    ..
                } => {}
                _ => return None,
            }
        }
        Some(literals)
    }

    /// The constructions of newtypes that no arm handles and whose argument is known.
    fn known_wraps(&self, id: FuncId) -> Vec<(TypeId, Known, Span)> {
        let body = &self.program.functions[id].body;
        if !body.exprs.values().any(|expr| matches!(expr.kind, ExprKind::Wrap(_))) {
            return Vec::new();
        }
        let values = self.few_values(body);
        let handled: FxHashSet<ExprId> = body
            .exprs
            .values()
            .filter_map(|expr| match expr.kind {
                ExprKind::Handle { operation, .. } => Some(operation),
                _ => None,
            })
            .collect();
        let mut results = FxHashMap::default();
        let mut result = |function: FuncId| {
            let range = results.entry(function).or_insert_with(|| self.few_results(function));
            range.map(|(low, high)| Known::Between(low, high))
        };
        let wraps =
            body.exprs.iter().filter(|(id, _)| !handled.contains(id)).filter_map(|(_, expr)| {
                let ExprKind::Wrap(value) = expr.kind else { return None };
                let known = match body.exprs[value].kind {
                    ExprKind::Call { callee, .. } => result(callee)?,
                    ExprKind::Const(constant) => result(self.program.constants[constant].function)?,
                    ExprKind::Unwrap(source) => match self.program.types[body.exprs[source].ty] {
                        Type::Newtype { predicate, .. } => Known::Satisfying(predicate?),
                        _ => return None,
                    },
                    _ => values.get(&value).map(|&(low, high)| Known::Between(low, high))?,
                };
                Some((expr.ty, known, expr.span))
            });
        wraps.collect()
    }

    /// The least and the greatest result of a function, if it has few whatever it is given.
    fn few_results(&self, function: FuncId) -> Option<(i128, i128)> {
        let Function { body, root, .. } = &self.program.functions[function];
        let returns = body.exprs.values().any(|expr| matches!(expr.kind, ExprKind::Return(_)));
        self.few_values(body).remove(root).filter(|_| !returns)
    }

    /// The least and the greatest value of each integer expression that has few.
    pub(super) fn few_values(&self, body: &Body) -> FxHashMap<ExprId, (i128, i128)> {
        let mut values: FxHashMap<ExprId, (i128, i128)> = FxHashMap::default();
        let mut locals: FxHashMap<LocalId, (i128, i128)> = FxHashMap::default();

        // An operand is built before its operation, and a `let` before the uses of its name.
        for (id, expr) in body.exprs.iter() {
            let known = |operand: &ExprId| values.get(operand).copied();
            let range = match &expr.kind {
                &ExprKind::Literal(Literal::Int(value)) => Some((value, value)),
                ExprKind::Local(local) => locals.get(local).copied(),
                ExprKind::Block { tail, .. } => tail.as_ref().and_then(known),
                ExprKind::Unary { op: UnaryOp::Neg, operand } => {
                    known(operand).map(|(low, high)| (-high, -low))
                }
                ExprKind::Binary { op, left, right } => {
                    known(left).zip(known(right)).and_then(|(a, b)| fold(*op, a, b))
                }
                ExprKind::If { then, otherwise: Some(otherwise), .. } => {
                    hull([then, otherwise].map(known))
                }
                ExprKind::Match { arms, .. } => hull(arms.iter().map(|arm| known(&arm.body))),
                ExprKind::Let { pat, value } => {
                    if let PatKind::Bind(local) = body.pats[*pat].kind
                        && !body.locals[local].mutable
                    {
                        locals.extend(known(value).map(|range| (local, range)));
                    }
                    None
                }
                ExprKind::Const(constant) => {
                    let Function { body, root, .. } =
                        &self.program.functions[self.program.constants[*constant].function];
                    match body.exprs.get(*root).map(|expr| &expr.kind) {
                        Some(&ExprKind::Literal(Literal::Int(value))) => Some((value, value)),
                        _ => None,
                    }
                }
                _ => None,
            };
            if let (Some((low, high)), Type::Int(int)) = (range, &self.program.types[expr.ty])
                && int.range().contains(&low)
                && int.range().contains(&high)
                && high - low < MOST_VALUES
            {
                values.insert(id, (low, high));
            }
        }
        values
    }

    /// The name of a newtype within `ty` whose predicate rejects zero.
    fn excludes_zero(
        &mut self,
        ty: TypeId,
        span: Span,
        seen: &mut FxHashSet<TypeId>,
    ) -> Option<String> {
        if !seen.insert(ty) {
            return None;
        }
        let ty = self.program.types[ty].clone();
        if let Some(name) =
            zero_parts(&ty).into_iter().find_map(|part| self.excludes_zero(part, span, seen))
        {
            return Some(name);
        }
        let Type::Newtype { name, inner, predicate: Some(predicate) } = ty else { return None };
        // A predicate that cannot run here cannot vouch for zero either.
        let excluded = !self.is_runnable(predicate)
            || self.rejects(predicate, span, |c, body| c.zero(body, inner, span));
        excluded.then_some(name)
    }

    fn zero(&mut self, body: &mut Body, ty: TypeId, span: Span) -> ExprId {
        let shape = &self.program.types[ty].clone();
        let parts = zero_parts(shape).into_iter().map(|part| self.zero(body, part, span));
        let fields: Vec<(u32, ExprId)> = (0..).zip(parts).collect();
        let kind = match shape {
            Type::Bool => ExprKind::Literal(Literal::Bool(false)),
            Type::Int(_) | Type::Fixed { .. } => ExprKind::Literal(Literal::Int(0)),
            Type::Float(_) => ExprKind::Literal(Literal::Float(0.0)),
            Type::Text => ExprKind::Literal(Literal::Text(String::new())),
            Type::Tuple(_) | Type::Struct { .. } => ExprKind::Aggregate(fields),
            Type::Array { .. } => ExprKind::Repeat(fields[0].1),
            Type::Newtype { .. } => ExprKind::Wrap(fields[0].1),
            Type::Enum { .. } => ExprKind::Variant { index: 0, fields },
            Type::Multiword { words, .. } => {
                let word = self.program.types.intern(Type::Int(self.word()));
                let limbs = (0..*words).map(|index| {
                    (index, push(body, ExprKind::Literal(Literal::Int(0)), word, span))
                });
                ExprKind::Aggregate(limbs.collect())
            }
            _ => ExprKind::Literal(Literal::Unit),
        };
        push(body, kind, ty, span)
    }

    /// Whether the predicate can run now, and does not hold of the value that `argument` builds.
    fn rejects(
        &mut self,
        predicate: FuncId,
        span: Span,
        argument: impl FnOnce(&mut Self, &mut Body) -> ExprId,
    ) -> bool {
        if !self.is_runnable(predicate) {
            return false;
        }
        let Function { name, result, .. } = &self.program.functions[predicate];
        let (name, result, mut body) = (name.clone(), *result, Body::default());
        let args = vec![argument(self, &mut body)];
        let root = push(&mut body, ExprKind::Call { callee: predicate, args }, result, span);
        let test =
            Function { name, span, category: Category::Fn, params: Vec::new(), result, body, root };
        let test = self.program.functions.push(test);
        let outcome = lower::constant_integer(&mut self.program, self.sources, test);
        // A fault is left to run time, but steps that run out are gone for every constant.
        let errors = outcome.clone().err().into_iter().flatten();
        errors.filter(|it| it.code == codes::SLOW_CONSTANT).for_each(|it| self.report(it));
        outcome == Ok(0)
    }
}

fn push(body: &mut Body, kind: ExprKind, ty: TypeId, span: Span) -> ExprId {
    body.exprs.push(Expr { kind, ty, span })
}

/// The types that the zero of a type is made of.
fn zero_parts(ty: &Type) -> Vec<TypeId> {
    match ty {
        Type::Tuple(parts) => parts.clone(),
        Type::Array { element: inner, .. } | Type::Newtype { inner, .. } => vec![*inner],
        Type::Struct { fields, .. } => fields.iter().map(|field| field.ty).collect(),
        Type::Enum { variants, .. } => variants[0].fields.clone(),
        _ => Vec::new(),
    }
}

fn hull(ranges: impl IntoIterator<Item = Option<(i128, i128)>>) -> Option<(i128, i128)> {
    ranges.into_iter().reduce(|a, b| a.zip(b).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))))?
}

fn fold(op: BinaryOp, a: (i128, i128), b: (i128, i128)) -> Option<(i128, i128)> {
    let apply = match op {
        BinaryOp::Add => i128::checked_add,
        BinaryOp::Sub => i128::checked_sub,
        BinaryOp::Mul => i128::checked_mul,
        BinaryOp::Div if b.0 == b.1 => i128::checked_div,
        BinaryOp::Rem if a.0 == a.1 && b.0 == b.1 => i128::checked_rem,
        _ => return None,
    };
    hull([(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)].map(|(x, y)| apply(x, y).map(|v| (v, v))))
}
