//! Constants, and the integers that types and limits need while checking is under way.
//!
//! Plain arithmetic is folded here. Anything else becomes a function without parameters, which is
//! checked with all that it reaches and then run.

use plimsoll_syntax::ast::{self, BinaryOp, ExprKind, Literal, Path, UnaryOp};
use plimsoll_syntax::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Checker;
use super::items::{ConstItemId, ValueItem};
use super::paths::{Env, Lookup};
use super::ty::{Class, Head, Ty};
use crate::hir::{self, ConstId, FuncId};
use crate::{codes, lower};

#[derive(Default)]
pub struct Cache {
    /// `None` while the constant's type is being found.
    items: FxHashMap<ConstItemId, Option<ConstId>>,
    /// The function of an expression under the given generic arguments.
    anonymous: FxHashMap<(ast::ExprId, Vec<Ty>), FuncId>,
    values: FxHashMap<FuncId, Option<i128>>,
    running: FxHashSet<FuncId>,
}

/// `result` is the value of `expr`, once inference has found the const parameters in it.
pub struct Equation {
    pub env: Env,
    pub expr: ast::ExprId,
    pub result: Ty,
}

impl<'a> Checker<'a> {
    /// A `const` item and its type.
    pub(super) fn const_item(&mut self, item: ConstItemId, site: Span) -> Option<(ConstId, Ty)> {
        let (module, syntax) = self.items.consts[item];
        let id = match self.constants.items.get(&item) {
            Some(&Some(known)) => known,
            Some(None) => {
                self.circular(&syntax.name.name, site);
                return None;
            }
            None => {
                self.constants.items.insert(item, None);
                let env = Env::of(module);
                let ty = match syntax.ty {
                    Some(ty) => self.stored_type(&env, ty),
                    None => self.types.fresh(Class::Any),
                };
                let name = self.qualified(module, &syntax.name.name);
                let id =
                    self.new_constant(name, syntax.name.span, env, syntax.value, ty, syntax.ty);
                if syntax.ty.is_none() {
                    self.complete(vec![self.program.constants[id].function]);
                }
                self.constants.items.insert(item, Some(id));
                id
            }
        };
        Some((id, self.instances.all[self.program.constants[id].function].signature.result))
    }

    pub(super) fn new_constant(
        &mut self,
        name: String,
        span: Span,
        env: Env,
        value: ast::ExprId,
        ty: Ty,
        written: Option<ast::TypeId>,
    ) -> ConstId {
        let function = self.value_instance(name.clone(), span, env, value, ty, written);
        self.program.constants.push(hir::Constant { name, span, function })
    }

    fn circular(&mut self, name: &str, site: Span) {
        let message = format!("the value of `{name}` is needed to find that same value");
        self.error(codes::RECURSION, site, message);
    }

    /// The integer that `expr` stands for, as a const argument.
    pub(super) fn const_argument(&mut self, env: &Env, expr: ast::ExprId) -> Ty {
        let value = self.try_const_argument(env, expr);
        value.unwrap_or_else(|| {
            let result = self.types.fresh(Class::Any);
            self.equations.push(Equation { env: env.clone(), expr, result });
            result
        })
    }

    /// `None` while a const parameter that it needs is still to be inferred.
    pub(super) fn try_const_argument(&mut self, env: &Env, expr: ast::ExprId) -> Option<Ty> {
        let ast::Expr { kind, span } = &self.ast[expr];
        let (op, left, right) = match kind {
            ExprKind::Error => return Some(Ty::UNKNOWN),
            ExprKind::Literal(Literal::Int { value, suffix: None, .. }) => {
                return Some(self.types.constant(i128::from(*value)));
            }
            ExprKind::Path(path) if path.segments.len() == 1 => {
                return Some(self.named_constant(env, path));
            }
            ExprKind::Unary { op: UnaryOp::Neg, operand } => {
                (BinaryOp::Sub, self.types.constant(0), self.try_const_argument(env, *operand)?)
            }
            ExprKind::Binary {
                op:
                    op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div | BinaryOp::Rem),
                left,
                right,
                ..
            } => (*op, self.try_const_argument(env, *left)?, self.try_const_argument(env, *right)?),
            _ => return self.run_expression(env, expr),
        };
        let (left, right) = match (self.types.head(left), self.types.head(right)) {
            (Head::Const(left), Head::Const(right)) => (left, right),
            (Head::Var(_), _) | (_, Head::Var(_)) => return None,
            _ => return Some(Ty::UNKNOWN),
        };
        let value = match op {
            BinaryOp::Add => left.checked_add(right),
            BinaryOp::Sub => left.checked_sub(right),
            BinaryOp::Mul => left.checked_mul(right),
            BinaryOp::Div => left.checked_div(right),
            _ => left.checked_rem(right),
        };
        let Some(value) = value.filter(|&value| i64::try_from(value).is_ok()) else {
            let problem = if right == 0 { "divides by zero" } else { "does not fit 64 bits" };
            self.error(codes::SIZE, *span, format!("this constant {problem}"));
            return Some(Ty::UNKNOWN);
        };
        Some(self.types.constant(value))
    }

    /// The value of a const parameter or an integer `const`.
    pub(super) fn named_constant(&mut self, env: &Env, path: &Path) -> Ty {
        let generic = path.as_ident().and_then(|name| env.generic(&name.name));
        if let Some(generic) = generic.filter(|generic| generic.constant) {
            self.mention_generic(path.span, generic);
            return generic.ty;
        }
        match self.lookup(env.module, &path.segments, |scope| &scope.values) {
            Lookup::Found(ValueItem::Const(item)) => match self.const_item(item, path.span) {
                Some((id, _)) => self.integer(self.program.constants[id].function, path.span),
                None => Ty::UNKNOWN,
            },
            Lookup::Reported => Ty::UNKNOWN,
            Lookup::Missing if path.last().is_upper() || path.segments.len() > 1 => {
                let generics = env.generics().iter().map(|generic| generic.name.as_str());
                let segments = &path.segments;
                self.report(self.unknown(
                    env.module,
                    segments,
                    "constant",
                    |s| &s.values,
                    generics,
                ));
                Ty::UNKNOWN
            }
            _ => {
                self.not_constant(path);
                Ty::UNKNOWN
            }
        }
    }

    pub(super) fn not_constant(&mut self, path: &Path) {
        self.report(
            Diagnostic::error(
                codes::NOT_CONSTANT,
                path.span,
                format!("`{path}` is not a constant"),
            )
            .with_note("lengths, limits and const arguments are fixed at compile time")
            .with_remedy("use a literal, a `const` or a const parameter"),
        );
    }

    fn run_expression(&mut self, env: &Env, expr: ast::ExprId) -> Option<Ty> {
        let args: Vec<Ty> = env.generics().iter().map(|g| self.types.resolve(g.ty)).collect();
        if args.iter().any(|&arg| self.types.is_open(arg)) {
            return None;
        }
        let (key, span) = ((expr, args), self.ast[expr].span);
        let function = self.constants.anonymous.get(&key).copied().unwrap_or_else(|| {
            let (name, ty) = (self.sources.snippet(span).to_owned(), self.types.fresh(Class::Any));
            self.value_instance(name, span, env.clone(), expr, ty, None)
        });
        self.constants.anonymous.insert(key, function);
        Some(self.integer(function, span))
    }

    fn integer(&mut self, function: FuncId, site: Span) -> Ty {
        let result = self.instances.all[function].signature.result;
        if self.types.is_open(result) {
            self.complete(vec![function]);
        }
        match self.types.head(result) {
            Head::Int(_) | Head::Var(_) => self
                .evaluate(function, site)
                .map_or(Ty::UNKNOWN, |value| self.types.constant(value)),
            Head::Unknown => Ty::UNKNOWN,
            _ => {
                let message = format!("expected an integer, found {}", self.describe(result));
                self.error(codes::MISMATCH, site, message);
                Ty::UNKNOWN
            }
        }
    }

    /// Runs a function without parameters whose result is an integer or a `bool`. `None` means
    /// that an error has been or will be reported, or that a generic argument is unknown.
    pub(super) fn evaluate(&mut self, function: FuncId, site: Span) -> Option<i128> {
        if let Some(&known) = self.constants.values.get(&function) {
            return known;
        }
        let entered = self.constants.running.insert(function);
        if !entered || !self.complete(vec![function]) {
            self.circular(&self.program.functions[function].name.clone(), site);
            self.constants.values.insert(function, None);
            return None;
        }
        let value = if self.is_runnable(function) { self.run_function(function) } else { None };
        self.constants.running.remove(&function);
        *self.constants.values.entry(function).or_insert(value)
    }

    fn run_function(&mut self, function: FuncId) -> Option<i128> {
        let hir::Function { body, root, .. } = &self.program.functions[function];
        if let hir::ExprKind::Literal(hir::Literal::Int(value)) = body.exprs[*root].kind {
            return Some(value);
        }
        let outcome = lower::constant_integer(&mut self.program, self.sources, function);
        outcome.map_err(|errors| errors.into_iter().for_each(|error| self.report(error))).ok()
    }
}
