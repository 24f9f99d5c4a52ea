//! Evaluates expressions, left to right.

use plimsoll_ir::{FaultKind, Op, Value};
use plimsoll_syntax::Span;

use super::variable::Slot;
use super::{Lowerer, Operand, Storage, Want};
use crate::hir::{BinaryOp, Builtin, ConstId, ExprId, ExprKind, FuncId, Literal, Type, TypeId};
use crate::lower::path::Path;
use crate::lower::shape::Class;
use crate::lower::{constant, survey};

impl Lowerer<'_> {
    pub(super) fn operand(&mut self, id: ExprId) -> Operand {
        self.lower(id, Want::Value)
    }

    pub(super) fn scalar(&mut self, id: ExprId) -> Value {
        self.operand(id).value().expect("the type has a value")
    }

    pub(super) fn discard(&mut self, id: ExprId) {
        self.lower(id, Want::Nothing);
    }

    /// Writes the value of an expression to memory that suits [`Want::Into`].
    pub(super) fn store_value(&mut self, id: ExprId, to: Value) {
        let want =
            if self.shape_of(id).class == Class::Memory { Want::Into(to) } else { Want::Value };
        let operand = self.lower(id, want);
        self.put(self.type_of(id), to, &operand);
    }

    /// An operand that keeps its value while the `later` expressions run.
    pub(super) fn operand_before(&mut self, id: ExprId, later: &[ExprId]) -> Operand {
        let operand = self.operand(id);
        self.protected_if(operand, self.type_of(id), |this, _| this.any_writes(later))
    }

    pub(super) fn any_writes(&self, ids: &[ExprId]) -> bool {
        ids.iter().any(|&id| self.facts.exprs[id].writes)
    }

    /// Copies an aggregate out of a place, if `written` says that the place may change.
    pub(super) fn protected_if(
        &mut self,
        operand: Operand,
        ty: TypeId,
        written: impl FnOnce(&Self, Option<&Path>) -> bool,
    ) -> Operand {
        match &operand {
            Operand::Memory(address, Storage::Changing(origin))
                if written(self, origin.as_ref()) =>
            {
                Operand::Memory(self.code.spill(ty, *address), Storage::Fresh)
            }
            _ => operand,
        }
    }

    /// Wraps what an operation of the emitter gave.
    pub(super) fn fresh(&self, ty: TypeId, value: Option<Value>) -> Operand {
        match (self.cx.shape(ty).class, value) {
            (Class::Memory, Some(address)) => Operand::Memory(address, Storage::Fresh),
            (_, Some(scalar)) => Operand::Scalar(scalar),
            (_, None) => Operand::Nothing,
        }
    }

    /// With [`Want::Nothing`] the result means nothing.
    pub(super) fn lower(&mut self, id: ExprId, want: Want) -> Operand {
        let outer = self.code.on_line_of(self.body.exprs[id].span);
        let operand = self.evaluate(id, want);
        self.code.origin = outer;
        operand
    }

    fn evaluate(&mut self, id: ExprId, want: Want) -> Operand {
        let expr = &self.body.exprs[id];
        match expr.kind {
            ExprKind::Local(_) | ExprKind::Borrow(_) | ExprKind::Coerce(_)
                if matches!(self.shape_of(id).class, Class::Reference { .. }) =>
            {
                let place = self.referent(id);
                Operand::Reference(self.borrow(place, id))
            }
            ExprKind::Local(local)
                if let Slot::Fixed(it @ (Operand::Scalar(_) | Operand::Nothing)) =
                    self.slot(local) =>
            {
                it
            }
            ExprKind::Local(local)
                if matches!(self.slot(local), Slot::Input)
                    && self.shape_of(id).class != Class::Memory =>
            {
                self.latest_input()
            }
            ExprKind::Local(_)
            | ExprKind::Data(_)
            | ExprKind::Deref(_)
            | ExprKind::Field { .. }
            | ExprKind::Index { .. } => {
                let place = self.place(id, false);
                self.read(place, expr.span)
            }
            ExprKind::Literal(ref literal) => self.literal(literal, expr.ty),
            ExprKind::Const(constant) => self.constant(constant, expr.ty),
            ExprKind::Aggregate(_) | ExprKind::Repeat(_) | ExprKind::Variant { .. } => {
                self.construct(id, want)
            }
            ExprKind::Wrap(inner) => {
                let operand =
                    self.lower(inner, if want == Want::Nothing { Want::Value } else { want });
                if let Some(predicate) = survey::predicate(self.cx.program, expr.ty) {
                    let (operand, valid) = self.test_refinement(predicate, operand, id);
                    self.code.at(expr.span).require(valid, FaultKind::Refinement);
                    return operand;
                }
                operand
            }
            ExprKind::Unwrap(inner) => self.lower(inner, want),
            ExprKind::Binary { op: BinaryOp::AndAlso | BinaryOp::OrElse, .. } => {
                self.short_circuit(id)
            }
            ExprKind::Binary { op, left, right } => {
                let (a, b) = (self.operand_before(left, &[right]), self.operand(right));
                self.apply(op, self.type_of(left), &a, &b, expr.ty, self.operator_span(id, left))
            }
            ExprKind::Discriminant(_)
            | ExprKind::FromDiscriminant(_)
            | ExprKind::Cast { .. }
            | ExprKind::Unary { .. }
            | ExprKind::Builtin { .. } => {
                let value = self.operation(id);
                self.fresh(expr.ty, Some(value))
            }
            ExprKind::Call { callee, ref args } => self.call(id, callee, args, want),
            ExprKind::Native { .. } => self.native(id, None),
            ExprKind::Handle { operation, ref arms } => self.handle(id, operation, arms, want),
            ExprKind::Yield(output) => self.suspend(id, output, want),
            _ => self.control(id, want),
        }
    }

    pub(super) fn literal(&mut self, literal: &Literal, ty: TypeId) -> Operand {
        let value = match (literal, self.cx.shape(ty).class) {
            (Literal::Text(text), _) => {
                return Operand::Memory(self.code.text_literal(ty, text), Storage::Frozen);
            }
            (_, Class::Scalar(scalar)) => {
                Some(self.code.emit(scalar, Op::Const(constant::literal_bits(literal, scalar))))
            }
            _ => None,
        };
        self.fresh(ty, value)
    }

    fn constant(&mut self, id: ConstId, ty: TypeId) -> Operand {
        let shape = self.cx.shape(ty);
        match shape.class {
            Class::Scalar(scalar) => {
                let bits = scalar.read(self.code.out.value(self.cx, id));
                Operand::Scalar(self.code.emit(scalar, Op::Const(bits)))
            }
            Class::Memory => {
                let constant = self.code.out.place_value(self.cx, id, shape.align);
                Operand::Memory(self.code.constant_address(constant), Storage::Frozen)
            }
            _ => Operand::Nothing,
        }
    }

    /// Builds an aggregate or an enum.
    fn construct(&mut self, id: ExprId, want: Want) -> Operand {
        let (expr, shape) = (&self.body.exprs[id], self.shape_of(id));
        match (shape.class, &expr.kind) {
            (Class::Scalar(tag), ExprKind::Variant { index, .. }) => {
                return Operand::Scalar(self.code.int(tag, self.cx.discriminant(expr.ty, *index)));
            }
            (Class::Memory, _) => {}
            _ => {
                expr.kind.operands().into_iter().for_each(|part| self.discard(part));
                return Operand::Nothing;
            }
        }
        // A long run of one value is cheaper to fill than to copy.
        let fills = matches!(expr.kind, ExprKind::Repeat(_)) && want != Want::Value;
        if self.facts.exprs[id].constant && !fills {
            let bytes = constant::literal_bytes(self.cx, self.code.out, self.body, id);
            let constant = self.code.out.constant(bytes, shape.align);
            return Operand::Memory(self.code.constant_address(constant), Storage::Frozen);
        }
        let to = match want {
            Want::Into(to) => to,
            _ => self.code.temporary(expr.ty),
        };
        match &expr.kind {
            ExprKind::Aggregate(parts) => self.store_parts(expr.ty, 0, parts, to),
            ExprKind::Variant { index, fields } => {
                self.code.begin_variant(expr.ty, *index, to);
                self.store_parts(expr.ty, *index, fields, to);
            }
            _ => {
                let element = self.repeated(id);
                let (value, element) = (self.scalar(element), self.type_of(element));
                self.code.at(expr.span).fill_array(expr.ty, element, to, value);
            }
        }
        Operand::Memory(to, Storage::Fresh)
    }

    fn store_parts(&mut self, ty: TypeId, variant: u32, parts: &[(u32, ExprId)], to: Value) {
        for &(position, part) in parts {
            let address = self.code.part(to, self.cx.part_offset(ty, variant, position));
            self.store_value(part, address);
        }
    }

    /// The value in `[[value; N]; M]` at any depth: rows of rows are one long run of it.
    pub(super) fn repeated(&self, mut id: ExprId) -> ExprId {
        while let ExprKind::Repeat(inner) = self.body.exprs[id].kind {
            id = inner;
        }
        id
    }

    /// Runs a predicate on a value, and gives the value again with the answer.
    pub(super) fn test_refinement(
        &mut self,
        predicate: FuncId,
        operand: Operand,
        id: ExprId,
    ) -> (Operand, Value) {
        let writes = self.cx.survey.functions[&predicate].data.writes;
        let operand = self.protected_if(operand, self.type_of(id), |_, _| writes);
        self.touch_data_of(predicate, self.body.exprs[id].span);
        let valid = self.code.satisfies(predicate, self.type_of(id), operand.value());
        (operand, valid)
    }

    /// The whole of a binary operation, or from its operator on if that is on a later line. So
    /// each line of a long sum reports its own faults.
    fn operator_span(&self, id: ExprId, left: ExprId) -> Span {
        let (sources, whole) = (self.cx.sources, self.body.exprs[id].span);
        let start = self.body.exprs[left].span.end.clamp(whole.start, whole.end);
        let mut rest =
            sources.text(whole.file).get(start as usize..whole.end as usize).unwrap_or("");
        loop {
            rest = rest.trim_start_matches(|it: char| it.is_whitespace() || it == ')');
            let Some(comment) = rest.strip_prefix("//") else { break };
            rest = comment.split_once('\n').map_or("", |(_, after)| after);
        }
        let operator = Span { start: whole.end - rest.len() as u32, ..whole };
        if sources.position(operator).line == sources.position(whole).line {
            whole
        } else {
            operator
        }
    }

    /// Applies an operator to operands of type `ty`.
    pub(super) fn apply(
        &mut self,
        op: BinaryOp,
        ty: TypeId,
        a: &Operand,
        b: &Operand,
        result: TypeId,
        span: Span,
    ) -> Operand {
        let value = match a.value().zip(b.value()) {
            Some((a, b)) => self.code.at(span).operate(op, ty, a, b),
            None => self.code.bool(op == BinaryOp::Eq),
        };
        self.fresh(result, Some(value))
    }

    /// A cast, a unary operator or a built-in method.
    fn operation(&mut self, id: ExprId) -> Value {
        let (expr, word) = (&self.body.exprs[id], self.cx.word());
        if let ExprKind::Builtin { op: Builtin::Len, ref args } = expr.kind {
            let length = if *self.cx.ty(self.type_of(args[0])) == Type::Text {
                let text = self.scalar(args[0]);
                self.code.text_length(text)
            } else {
                self.measure(args[0])
            };
            return self.code.cast_fitting(length, word);
        }
        let operands = expr.kind.operands();
        let values: Vec<_> = operands.iter().map(|&operand| self.scalar(operand)).collect();
        let (ty, first, code) = (self.type_of(operands[0]), values[0], self.code.at(expr.span));
        match (&expr.kind, self.cx.ty(expr.ty)) {
            (ExprKind::Discriminant(_), _) if self.cx.shape(ty).class == Class::Memory => {
                let tag = code.fetch(self.cx.scalar(ty), first);
                code.cast(tag, word)
            }
            (ExprKind::Discriminant(_), _) => code.cast(first, word),
            (ExprKind::FromDiscriminant(_), Type::Enum { variants, .. }) => {
                let plain = variants.iter().filter(|variant| variant.fields.is_empty());
                let valid = code.is_one_of(first, plain.map(|it| it.discriminant).collect());
                code.require(valid, FaultKind::Discriminant);
                let tag = code.cast_fitting(first, self.cx.scalar(expr.ty));
                code.enum_of_tag(expr.ty, tag)
            }
            (ExprKind::Cast { mode, .. }, _) => code.convert_number(ty, expr.ty, *mode, first),
            (ExprKind::Unary { op, .. }, _) => code.operate_unary(*op, ty, first),
            (ExprKind::Builtin { op, .. }, _) => code.builtin(*op, ty, &values, expr.ty),
            _ => unreachable!("the expression is an operation"),
        }
    }
}
