//! Calls of functions and of natives.

use cranelift_entity::EntityRef;
use plimsoll_ir::{self as ir, Carrier, Comparison, FaultKind, Op, Scalar, Value};

use super::outcome::Handlers;
use super::{Lowerer, Operand, Storage, Want};
use crate::hir::{Category, ExprId, ExprKind, FuncId, Outcome, TypeId};
use crate::lower::output::Instance;
use crate::lower::path::{Overlap, Path, Root};
use crate::lower::shape::Class;
use crate::lower::survey::is_mutable_reference;

impl Lowerer<'_> {
    pub(super) fn call(
        &mut self,
        id: ExprId,
        callee: FuncId,
        args: &[ExprId],
        want: Want,
    ) -> Operand {
        let (expr, data) = (&self.body.exprs[id], &self.cx.survey.functions[&callee].data);
        let yields = self.cx.program.functions[callee].category != Category::Fn;
        let operands = self.arguments(args, |origin| match origin.map(|path| path.root) {
            _ if yields => true,
            Some(Root::Data(field)) => data.writes_field(field),
            Some(_) => false,
            None => data.writes,
        });
        self.touch_data_of(callee, expr.span);
        operands.iter().for_each(|operand| self.use_reference(operand, expr.span));

        let host_references = args.iter().zip(&operands).any(|(&arg, operand)| match operand {
            Operand::Reference(it) => {
                self.shape_of(arg).needs_validation && self.may_be_hosts(it.origin.as_ref())
            }
            _ => false,
        });
        let callee = self.code.out.request(Instance { function: callee, host_references });
        let mut arguments = Vec::new();
        for (&arg, operand) in args.iter().zip(&operands) {
            match *operand {
                Operand::Memory(it, _) => arguments.extend(self.code.pass(self.type_of(arg), it)),
                _ => arguments.extend(operand.registers()),
            }
        }
        // A small result gets memory of its own, so that what it becomes can stay in registers.
        let small = self.shape_of(id).cells.is_some();
        let into = match want {
            Want::Into(to) if !small || self.result_address == Some(to) => Some(to),
            _ => None,
        };
        let result = self.code.call(callee, arguments, expr.ty, into);
        if yields {
            self.resumed(expr.span);
        }
        match self.fresh(expr.ty, result) {
            Operand::Memory(address, _) if small => Operand::Memory(address, Storage::Frozen),
            result => result,
        }
    }

    /// Evaluates arguments so that no aggregate among them changes before the call returns.
    /// `callee_writes` says whether the callee may write a place other than through a reference.
    fn arguments(
        &mut self,
        args: &[ExprId],
        callee_writes: impl Fn(Option<&Path>) -> bool,
    ) -> Vec<Operand> {
        let last_write = args.iter().rposition(|&arg| self.facts.exprs[arg].writes);
        let (mut operands, mut deferred) = (Vec::new(), Vec::new());
        for (position, &arg) in args.iter().enumerate() {
            let later_write = last_write.is_some_and(|last| last > position);
            if self.is_implicit_mutable_borrow(arg) && !later_write {
                deferred.push((position, self.referent(arg)));
                operands.push(Operand::Nothing);
            } else {
                let operand = self.operand(arg);
                operands.push(self.protected_if(operand, self.type_of(arg), |_, _| later_write));
            }
        }
        for (position, place) in deferred {
            operands[position] = Operand::Reference(self.borrow(place, args[position]));
        }

        let lent = args.iter().zip(&operands).filter_map(|(&arg, operand)| match operand {
            Operand::Reference(it) if is_mutable_reference(self.cx.program, self.type_of(arg)) => {
                Some(it.origin.clone())
            }
            _ => None,
        });
        let lent: Vec<_> = lent.collect();
        let protect = |(&arg, operand)| {
            self.protected_if(operand, self.type_of(arg), |_, origin| {
                let meets = |lent: &Option<Path>| {
                    lent.as_ref().zip(origin).is_none_or(|(a, b)| a.overlap(b) != Overlap::Never)
                };
                callee_writes(origin) || lent.iter().any(meets)
            })
        };
        args.iter().zip(operands).map(protect).collect()
    }

    /// A method's receiver, or a `&mut` that is passed on. It is borrowed after the other
    /// arguments have run, so that they may read it: `ring.push(ring.count)`.
    fn is_implicit_mutable_borrow(&self, id: ExprId) -> bool {
        let expr = &self.body.exprs[id];
        is_mutable_reference(self.cx.program, expr.ty)
            && match expr.kind {
                ExprKind::Local(_) => true,
                ExprKind::Borrow(place) => self.body.exprs[place].span == expr.span,
                ExprKind::Coerce(inner) => self.is_implicit_mutable_borrow(inner),
                _ => false,
            }
    }

    pub(super) fn native(&mut self, id: ExprId, handlers: Option<&Handlers>) -> Operand {
        let expr = &self.body.exprs[id];
        let ExprKind::Native { native, ref args } = expr.kind else {
            unreachable!("it is a native")
        };
        let (native, operands) =
            (ir::NativeId::new(native.index()), self.arguments(args, |_| false));
        operands.iter().for_each(|operand| self.use_reference(operand, expr.span));

        let (mut arguments, mut texts) = (Vec::new(), Vec::new());
        for (position, (&arg, operand)) in args.iter().zip(&operands).enumerate() {
            let interface = &self.code.out.module.interface;
            let carrier =
                interface.carrier(&interface.natives[native].signature.parameters[position]);
            arguments.extend(self.native_argument(self.type_of(arg), carrier, operand));
            texts.extend(operand.value().filter(|_| self.shape_of(arg).has_text));
        }
        let has_result = self.code.out.module.interface.natives[native].signature.result.is_some();
        let result = has_result.then(|| self.host_temporary(expr.ty));
        arguments.extend(result);
        let status = self.code.emit(Scalar::I32, Op::CallNative { native, arguments });

        let succeeded = self.code.is(status, Comparison::Eq, 0);
        texts.iter().for_each(|&text| self.code.keep(text));
        match handlers {
            Some(handlers) => {
                let code = Operand::Scalar(self.code.cast_fitting(status, self.cx.word()));
                self.divert(succeeded, Outcome::Error, code, FaultKind::Native, handlers);
            }
            None => self.code.at(expr.span).guard(succeeded, FaultKind::Native),
        }
        let code = self.code.at(expr.span);
        let value = result.and_then(|from| match self.cx.shape(expr.ty).class {
            Class::Scalar(_) => Some(code.accept_scalar_at(expr.ty, from)),
            Class::Memory => Some(code.accept(expr.ty, from, false)),
            _ => None,
        });
        if self.shape_of(id).has_text {
            // The result may be a text that was passed in.
            texts.into_iter().for_each(|text| self.code.keep(text));
        }
        self.fresh(expr.ty, value)
    }

    fn host_temporary(&mut self, ty: TypeId) -> Value {
        let shape = &self.cx.host_shapes[ty];
        self.code.alloc(shape.bytes, shape.align)
    }

    fn native_argument(&mut self, ty: TypeId, carrier: Carrier, operand: &Operand) -> Vec<Value> {
        match (carrier, operand) {
            (Carrier::Nothing, _) => Vec::new(),
            (_, Operand::Nothing) => vec![self.host_temporary(ty)],
            (Carrier::Scalar(Scalar::Bool), Operand::Scalar(it)) => {
                vec![self.code.cast(*it, Scalar::U8)]
            }
            (_, Operand::Scalar(scalar)) => vec![*scalar],
            (_, Operand::Reference(reference)) => {
                let length = reference.length.map(|it| self.code.cast_fitting(it, Scalar::U64));
                [reference.address].into_iter().chain(length).collect()
            }
            (Carrier::PointerAndLength, Operand::Memory(text, _)) => {
                self.code.export_text(*text).into()
            }
            (_, Operand::Memory(address, _)) if self.cx.shape(ty).has_text => {
                let converted = self.host_temporary(ty);
                self.code.hand_out(ty, converted, *address);
                vec![converted]
            }
            (_, Operand::Memory(address, _)) => vec![*address],
        }
    }
}
