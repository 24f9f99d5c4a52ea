//! Operations that cannot be built until inference knows more, and the retrying of them.

use std::mem;

use plimsoll_syntax::Diagnostic;
use plimsoll_syntax::ast::{self, Ident};

use super::Builder;
use super::call::Argument;
use super::place::Access;
use crate::check::constants::Equation;
use crate::check::instances::Signature;
use crate::check::items::DefId;
use crate::check::natives::DeclarationId;
use crate::check::ty::{Class, Head, Ty};
use crate::codes;
use crate::hir::{ExprId, ExprKind};

/// How far inference goes to settle an operation.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Patience {
    Wait,
    DefaultLiterals,
    DefaultAll,
}

impl Patience {
    pub const ALL: [Patience; 3] =
        [Patience::Wait, Patience::DefaultLiterals, Patience::DefaultAll];
}

pub struct Waiting<'a> {
    node: ExprId,
    operation: Operation<'a>,
}

pub(super) enum Operation<'a> {
    Access { base: ExprId, access: Access<'a> },
    Method { receiver: ExprId, name: &'a Ident, args: Vec<Argument> },
    Cast { value: ExprId, mode: ast::CastMode },
    Call { def: DefId, generics: Vec<Ty>, signature: Signature, args: Vec<ExprId> },
    Print { native: DeclarationId, signature: Signature, args: Vec<ExprId> },
    Equation(Equation),
}

impl<'a> Builder<'_, 'a> {
    /// Fills in `node` now if that is possible, and otherwise later.
    pub(super) fn attempt(&mut self, node: ExprId, mut operation: Operation<'a>) -> ExprId {
        if self.is_ready(&operation) {
            self.perform(node, operation);
            return node;
        }
        // Names go out of scope, so arguments cannot wait.
        if let Operation::Method { args, .. } = &mut operation {
            *args = args.iter().map(|&arg| Argument::Checked(self.inferred(arg))).collect();
        }
        self.d.waiting.push(Waiting { node, operation });
        node
    }

    /// Returns whether anything was settled.
    pub(super) fn resume(&mut self, patience: Patience) -> bool {
        let mut progress = false;
        self.adopt_equations();
        for waiting in mem::take(&mut self.d.waiting) {
            // Anything settled may have revealed a type, which is better than a guess.
            let patience = match patience {
                Patience::DefaultAll if progress => Patience::DefaultLiterals,
                patience => patience,
            };
            if patience >= Patience::DefaultLiterals && !self.is_ready(&waiting.operation) {
                for ty in self.needed(&waiting.operation) {
                    self.c.types.default_literals(ty);
                }
            }
            if self.is_ready(&waiting.operation) || patience == Patience::DefaultAll {
                self.guess(&waiting.operation, waiting.node);
                self.perform(waiting.node, waiting.operation);
                progress = true;
            } else {
                self.d.waiting.push(waiting);
            }
        }
        self.adopt_equations();
        progress
    }

    /// The index of `node`, if it was just built and indexes a value whose type is not known yet.
    pub(super) fn waiting_index(&self, node: ExprId) -> Option<ExprId> {
        match self.d.waiting.last().filter(|waiting| waiting.node == node)?.operation {
            Operation::Access { access: Access::Index(index), .. } => Some(index),
            _ => None,
        }
    }

    fn adopt_equations(&mut self) {
        let node = self.d.root;
        let equations = self.c.equations.drain(..).map(Operation::Equation);
        self.d.waiting.extend(equations.map(|operation| Waiting { node, operation }));
    }

    /// The types that the operation waits for.
    fn needed(&self, operation: &Operation) -> Vec<Ty> {
        match operation {
            Operation::Access { base: value, .. }
            | Operation::Method { receiver: value, .. }
            | Operation::Cast { value, .. } => vec![self.referent_type(*value)],
            Operation::Call { generics, .. } => generics.clone(),
            Operation::Print { signature, .. } => signature.params.to_vec(),
            Operation::Equation(_) => Vec::new(),
        }
    }

    fn is_ready(&mut self, operation: &Operation) -> bool {
        let needed = self.needed(operation);
        let known = |this: &Self| this.c.types.head(needed[0]) != Head::Var(Class::Any);
        match operation {
            Operation::Access { .. } | Operation::Cast { .. } => known(self),
            // A built-in method takes any number, but an impl is for one type.
            Operation::Method { name, .. } if self.c.items.methods.contains_key(&name.name) => {
                !matches!(self.c.types.head(needed[0]), Head::Var(_))
            }
            Operation::Method { .. } => known(self),
            Operation::Call { .. } | Operation::Print { .. } => {
                !needed.into_iter().any(|ty| self.c.types.is_open(ty))
            }
            Operation::Equation(Equation { env, expr, .. }) => {
                self.c.try_const_argument(env, *expr).is_some()
            }
        }
    }

    /// Settles whatever the operation still waits for.
    fn guess(&mut self, operation: &Operation, node: ExprId) {
        if self.is_ready(operation) {
            return;
        }
        let needed = self.needed(operation);
        match operation {
            Operation::Access { base, access } => {
                let guess = self.only_struct_with(access).unwrap_or_else(|| {
                    let message = "the type of this value cannot be inferred";
                    let remedy = "give the parameter a type, or the native a signature";
                    self.c.error_with_remedy(
                        codes::CANNOT_INFER,
                        self.span(*base),
                        message,
                        remedy,
                    );
                    Ty::UNKNOWN
                });
                self.c.types.unify(needed[0], guess);
            }
            Operation::Cast { .. } => {
                let guess = self.c.wrapped_type(self.ty(node)).unwrap_or(Ty::WORD);
                self.c.types.unify(needed[0], guess);
            }
            Operation::Call { def, generics, .. } => self.guess_generics(*def, generics, node),
            _ => needed.into_iter().for_each(|ty| _ = self.c.types.close(ty)),
        }
    }

    /// A type parameter that nothing constrains may be anything. A const parameter may not.
    fn guess_generics(&mut self, def: DefId, generics: &[Ty], node: ExprId) {
        let head = self.c.items.defs[def].heads[0];
        for (param, &ty) in self.c.outer_generics(def).iter().chain(&head.generics).zip(generics) {
            if crate::check::paths::is_const(param) && self.c.types.is_open(ty) {
                let message =
                    format!("the const argument `{}` cannot be inferred", param.name.name);
                self.c.report(
                    Diagnostic::error(codes::CANNOT_INFER, self.span(node), message)
                        .with_related(param.name.span, "declared here")
                        .with_remedy("give it after the name: `::<4>`"),
                );
                self.c.types.unify(ty, Ty::UNKNOWN);
            }
        }
    }

    fn perform(&mut self, node: ExprId, operation: Operation<'a>) {
        match operation {
            Operation::Access { base, access } => self.access(node, base, access),
            Operation::Method { receiver, name, args } => self.method(node, receiver, name, &args),
            Operation::Cast { value, mode } => self.convert(node, value, mode),
            Operation::Call { def, generics, signature, args } => {
                let span = self.span(node);
                let Some(callee) = self.c.instance(def, &generics, span) else {
                    return self.fail(node);
                };
                // Only an untyped parameter can differ between the two.
                let actual = self.c.instances.all[callee].signature.params.clone();
                for ((&wanted, &found), &arg) in actual.iter().zip(&*signature.params).zip(&args) {
                    self.require(self.span(arg), wanted, found);
                }
                self.note_callee(callee, span);
                self.d.body.exprs[node].kind = ExprKind::Call { callee, args };
            }
            Operation::Print { native, signature, args } => {
                let native = self.c.native_instance(native, signature);
                self.d.body.exprs[node].kind = ExprKind::Native { native, args };
            }
            Operation::Equation(Equation { env, expr, result }) => {
                let span = self.ast[expr].span;
                let value = self.c.try_const_argument(&env, expr).unwrap_or_else(|| {
                    self.c.error(codes::CANNOT_INFER, span, "this constant cannot be inferred");
                    Ty::UNKNOWN
                });
                self.require(span, value, result);
            }
        }
    }
}
