//! Statements, blocks and branches, and the joining of values that branches give.

use plimsoll_ir::{Block, FaultKind, Op, Scalar, Value};

use super::{Lowerer, Operand, Storage, Want};
use crate::hir::{BinaryOp, ExprId, ExprKind, PatId, PatKind, TypeId, UnaryOp};
use crate::lower::shape::Class;

/// Where several branches meet, and the value that they give there.
pub(super) struct Join {
    block: Block,
    pub ty: TypeId,
    result: Operand,
}

impl Lowerer<'_> {
    pub(super) fn control(&mut self, id: ExprId, want: Want) -> Operand {
        let expr = &self.body.exprs[id];
        match expr.kind {
            ExprKind::Block { ref statements, tail } => {
                return self.scoped(|this| {
                    statements.iter().for_each(|&statement| this.discard(statement));
                    match tail {
                        Some(tail)
                            if want == Want::Nothing || !this.diverges_from(tail, expr.ty) =>
                        {
                            this.lower(tail, want)
                        }
                        _ => this.placeholder(id),
                    }
                });
            }
            ExprKind::Checked(inner) => {
                let outer = std::mem::replace(&mut self.code.deep, true);
                let operand = self.lower(inner, want);
                self.code.deep = outer;
                return operand;
            }
            ExprKind::If { .. } => {
                let join = self.begin_join(id, want);
                self.conditional(id, &join);
                return self.end_join(join);
            }
            ExprKind::Match { ref subjects, ref arms } => {
                let subjects = self.subjects(subjects, arms);
                let join = self.begin_join(id, want);
                self.match_arms(&subjects, arms, &join);
                return self.end_join(join);
            }
            ExprKind::Let { pat, value } => self.let_statement(pat, value),
            ExprKind::Assign { place, op, value } => self.assign(place, op, value, expr.span),
            ExprKind::Assert { condition, .. } => {
                let holds = self.scalar(condition);
                self.code.at(expr.span).require(holds, FaultKind::Assert);
            }
            ExprKind::Loop(ref it) => self.loop_statement(it, id),
            ExprKind::Break => self.break_loop(),
            ExprKind::Continue => self.continue_loop(),
            ExprKind::Return(value) => self.leave(value),
            _ => unreachable!("a range is borrowed, and a borrow is a reference"),
        }
        self.placeholder(id)
    }

    /// The value of a statement, or of an expression that control never leaves.
    pub(super) fn placeholder(&mut self, id: ExprId) -> Operand {
        let expr = &self.body.exprs[id];
        match self.shape_of(id).class {
            Class::Nothing => Operand::Nothing,
            Class::Scalar(scalar) => Operand::Scalar(self.code.emit(scalar, Op::Const(0))),
            Class::Memory => Operand::Memory(self.code.temporary(expr.ty), Storage::Fresh),
            Class::Reference { slice } => {
                let length = slice.then(|| self.code.int(Scalar::I64, 0));
                let address = self.code.alloc(0, 1);
                Operand::Reference(self.new_reference(expr.ty, expr.span, address, length))
            }
        }
    }

    fn let_statement(&mut self, pat: PatId, value: ExprId) {
        let ty = self.body.pats[pat].ty;
        let to = match (&self.body.pats[pat].kind, self.result_address) {
            (PatKind::Wildcard, _) => return self.discard(value),
            (PatKind::Bind(local), Some(to)) if self.result_variable == Some(*local) => to,
            (PatKind::Bind(local), _)
                if self.body.locals[*local].mutable
                    && matches!(self.body.exprs[value].kind, ExprKind::Repeat(_))
                    && self.cx.shape(ty).class == Class::Memory =>
            {
                self.code.temporary(ty)
            }
            _ => {
                let operand = self.operand(value);
                return self.bind(pat, &operand);
            }
        };
        self.store_value(value, to);
        self.bind(pat, &Operand::Memory(to, Storage::Fresh));
    }

    /// A chain of `else if` has one join.
    fn conditional(&mut self, mut id: ExprId, join: &Join) {
        while let ExprKind::If { condition, then, otherwise } = self.body.exprs[id].kind {
            let (yes, no) = (self.code.block(), self.code.block());
            self.branch_on(condition, yes, no);
            self.code.switch_to(yes);
            self.arrive(join, then);
            self.code.switch_to(no);
            match otherwise {
                Some(next) if self.type_of(next) == join.ty => id = next,
                Some(next) => return self.arrive(join, next),
                None => return self.arrive_with(join, &Operand::Nothing),
            }
        }
        self.arrive(join, id);
    }

    pub(super) fn branch_on(&mut self, id: ExprId, yes: Block, no: Block) {
        match self.body.exprs[id].kind {
            ExprKind::Unary { op: UnaryOp::Not, operand } => self.branch_on(operand, no, yes),
            ExprKind::Binary { op: op @ (BinaryOp::AndAlso | BinaryOp::OrElse), left, right } => {
                let undecided = self.code.block();
                match op {
                    BinaryOp::AndAlso => self.branch_on(left, undecided, no),
                    _ => self.branch_on(left, yes, undecided),
                }
                self.code.switch_to(undecided);
                self.branch_on(right, yes, no);
            }
            _ => {
                let condition = self.scalar(id);
                let outer = self.code.on_line_of(self.body.exprs[id].span);
                self.code.branch(condition, yes, no);
                self.code.origin = outer;
            }
        }
    }

    /// Goes on if the condition holds, and to `otherwise` if not.
    pub(super) fn proceed_if(&mut self, condition: ExprId, otherwise: Block) {
        let next = self.code.block();
        self.branch_on(condition, next, otherwise);
        self.code.switch_to(next);
    }

    pub(super) fn short_circuit(&mut self, id: ExprId) -> Operand {
        let (join, failed) = (self.begin_join(id, Want::Value), self.code.block());
        self.proceed_if(id, failed);
        let [yes, no] = [true, false].map(|answer| Operand::Scalar(self.code.bool(answer)));
        self.arrive_with(&join, &yes);
        self.code.switch_to(failed);
        self.arrive_with(&join, &no);
        self.end_join(join)
    }

    /// An aggregate is built in one place by every branch, so no pointer is ever a block's
    /// parameter unless it is a reference.
    pub(super) fn begin_join(&mut self, id: ExprId, want: Want) -> Join {
        let (expr, block) = (&self.body.exprs[id], self.code.block());
        let mut parameter = |scalar| -> Value { self.code.block_parameter(block, scalar) };
        let result = match (self.cx.shape(expr.ty).class, want) {
            (Class::Nothing, _) | (_, Want::Nothing) => Operand::Nothing,
            (Class::Scalar(scalar), _) => Operand::Scalar(parameter(scalar)),
            (Class::Memory, Want::Into(to)) => Operand::Memory(to, Storage::Fresh),
            (Class::Memory, _) => Operand::Memory(self.code.temporary(expr.ty), Storage::Fresh),
            (Class::Reference { slice }, _) => {
                let (address, length) =
                    (parameter(Scalar::Ptr), slice.then(|| parameter(Scalar::I64)));
                Operand::Reference(self.new_reference(expr.ty, expr.span, address, length))
            }
        };
        Join { block, ty: expr.ty, result }
    }

    /// Ends a branch with the value of an expression.
    pub(super) fn arrive(&mut self, join: &Join, id: ExprId) {
        let kept = self.scope;
        self.arrive_leaving(join, id, kept);
    }

    /// As [`Self::arrive`], and ends the scope of all but the oldest `kept` variables.
    pub(super) fn arrive_leaving(&mut self, join: &Join, id: ExprId, kept: usize) {
        let want = match join.result {
            Operand::Nothing => Want::Nothing,
            Operand::Memory(to, _) => Want::Into(to),
            _ => Want::Value,
        };
        if want == Want::Nothing || !self.diverges_from(id, join.ty) {
            let operand = self.lower(id, want);
            self.leave_scopes(kept);
            self.arrive_with(join, &operand);
        }
        self.scope = kept;
    }

    pub(super) fn arrive_with(&mut self, join: &Join, operand: &Operand) {
        let mut arguments = Vec::new();
        match (&join.result, operand) {
            (Operand::Nothing, _) => {}
            (Operand::Memory(to, _), _) => self.put(join.ty, *to, operand),
            (Operand::Reference(joined), Operand::Reference(reference)) => {
                self.hand_over(reference, joined.holder);
                arguments.extend(operand.registers());
            }
            _ => arguments.extend(operand.registers()),
        }
        self.code.jump(join.block, &arguments);
    }

    pub(super) fn end_join(&mut self, join: Join) -> Operand {
        self.code.switch_to(join.block);
        join.result
    }

    /// A join for branches that give no value.
    pub(super) fn statement_join(&mut self) -> Join {
        Join { block: self.code.block(), ty: TypeId::UNIT, result: Operand::Nothing }
    }
}
