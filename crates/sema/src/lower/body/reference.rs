//! Makes references, records what exclusivity needs to know, and emits its obligations.
//!
//! Each use of a reference as a value borrows its target again, so every reference that an
//! expression gives has a [`Holder`] of its own.

use plimsoll_ir::{BinaryOp, Comparison, FaultKind, Op, Overflow, Scalar, Value};
use plimsoll_syntax::Span;

use super::place::Place;
use super::variable::Slot;
use super::{Lowerer, Operand};
use crate::hir::{Category, ExprId, ExprKind, FuncId, Type, TypeId};
use crate::lower::exclusivity::{Access, Event, HolderFacts, Obligation};
use crate::lower::path::{Holder, Path, Root, Step};
use crate::lower::survey::is_mutable_reference;

#[derive(Clone)]
pub(super) struct Reference {
    pub address: Value,
    /// An `i64`, for a slice.
    pub length: Option<Value>,
    pub holder: Holder,
    /// The place that it covers, if only one is possible. A root that is a target is a parameter's.
    pub origin: Option<Path>,
}

/// A reference that can be made to cover another place: the addresses of its two parts.
#[derive(Clone)]
pub(super) struct Variable {
    address_at: Value,
    length_at: Option<Value>,
    holder: Holder,
}

/// How to find the memory that a holder covers, and the type of that.
#[derive(Clone)]
pub(super) enum HolderSlot {
    Fixed(Reference, TypeId),
    Variable(Variable, TypeId),
}

impl Operand {
    pub(super) fn into_reference(self) -> Reference {
        let Self::Reference(reference) = self else { unreachable!("the type is a reference") };
        reference
    }
}

impl Lowerer<'_> {
    fn target_type(&self, ty: TypeId) -> TypeId {
        let Type::Ref { target, .. } = *self.cx.ty(ty) else { unreachable!("it is a reference") };
        target
    }

    pub(super) fn new_holder(&mut self, ty: TypeId, span: Span, is_input: bool) -> Holder {
        let mutable = is_mutable_reference(self.cx.program, ty);
        self.trace.holders.push(HolderFacts { mutable, span, is_input })
    }

    /// A reference of type `ty` whose place is not known, or not yet defined.
    pub(super) fn new_reference(
        &mut self,
        ty: TypeId,
        span: Span,
        address: Value,
        length: Option<Value>,
    ) -> Reference {
        let holder = self.new_holder(ty, span, false);
        let reference = Reference { address, length, holder, origin: None };
        self.holder_slots[holder] =
            Some(HolderSlot::Fixed(reference.clone(), self.target_type(ty)));
        reference
    }

    pub(super) fn parameter_reference(
        &mut self,
        ty: TypeId,
        span: Span,
        address: Value,
        length: Option<Value>,
    ) -> Reference {
        let reference = self.new_reference(ty, span, address, length);
        Reference { origin: Some(Root::Target(reference.holder).into()), ..reference }
    }

    pub(super) fn reference_variable(&mut self, ty: TypeId, span: Span, slice: bool) -> Variable {
        let (address_at, length_at) = (self.code.alloc(8, 8), slice.then(|| self.code.alloc(8, 8)));
        let variable = Variable { address_at, length_at, holder: self.new_holder(ty, span, false) };
        let slot = HolderSlot::Variable(variable.clone(), self.target_type(ty));
        self.holder_slots[variable.holder] = Some(slot);
        variable
    }

    pub(super) fn set_reference(&mut self, variable: &Variable, reference: &Reference) {
        self.code.store(variable.address_at, reference.address);
        if let Some((to, length)) = variable.length_at.zip(reference.length) {
            self.code.store(to, length);
        }
        self.hand_over(reference, variable.holder);
    }

    fn load_reference(&mut self, variable: &Variable) -> Reference {
        let address = self.code.load(Scalar::Ptr, variable.address_at);
        let length = variable.length_at.map(|at| self.code.load(Scalar::I64, at));
        Reference { address, length, holder: variable.holder, origin: None }
    }

    /// `holder` covers from now on what `reference` does.
    pub(super) fn hand_over(&mut self, reference: &Reference, holder: Holder) {
        let span = self.trace.holders[holder].span;
        self.record(Event::Define(holder, Root::Target(reference.holder).into()), span);
    }

    /// The place behind a reference of type `ty`.
    pub(super) fn target(&self, reference: Reference, ty: TypeId) -> Place {
        let of_parameter = match reference.origin {
            Some(Path { root: Root::Target(parameter), .. }) => Some(parameter),
            _ => None,
        };
        let read_only = of_parameter.is_some_and(|it| !self.trace.holders[it].mutable);
        Place {
            address: reference.address,
            length: reference.length,
            ty: self.target_type(ty),
            path: Root::Target(reference.holder).into(),
            origin: reference.origin,
            frozen: read_only && self.function.category == Category::Fn,
            pin: None,
        }
    }

    /// The place that a reference-valued expression covers, without borrowing it yet.
    pub(super) fn referent(&mut self, id: ExprId) -> Place {
        let expr = &self.body.exprs[id];
        let reference = match expr.kind {
            ExprKind::Borrow(place) => {
                return self.place(place, is_mutable_reference(self.cx.program, expr.ty));
            }
            ExprKind::Coerce(inner) => {
                let place = self.referent(inner);
                return self.coerce(place, self.target_type(expr.ty), expr.span);
            }
            ExprKind::Local(local) if let Slot::Fixed(it) = self.slot(local) => it.into_reference(),
            ExprKind::Local(local) => {
                let reference = match self.slot(local) {
                    Slot::Reference(variable) => self.load_reference(&variable),
                    _ => self.latest_input().into_reference(),
                };
                let pin = self.new_holder(expr.ty, expr.span, false);
                self.record(Event::Define(pin, Root::Temporary(id).into()), expr.span);
                return Place { pin: Some(pin), ..self.target(reference, expr.ty) };
            }
            _ => self.operand(id).into_reference(),
        };
        self.target(reference, expr.ty)
    }

    fn coerce(&mut self, place: Place, ty: TypeId, span: Span) -> Place {
        let Type::Slice { max, .. } = *self.cx.ty(ty) else { return Place { ty, ..place } };
        let length = self.length(&place);
        let longest = match *self.cx.ty(place.ty) {
            Type::Array { len, .. } | Type::Slice { max: Some(len), .. } => len,
            _ => i64::MAX as u64,
        };
        if let Some(max) = max.filter(|&max| max < longest) {
            let short_enough = self.code.is(length, Comparison::Le, max);
            self.code.at(span).require(short_enough, FaultKind::Slice);
        }
        Place { ty, length: Some(length), ..place }
    }

    /// Makes the reference that expression `id` gives.
    pub(super) fn borrow(&mut self, place: Place, id: ExprId) -> Reference {
        let (ty, span) = (self.type_of(id), self.body.exprs[id].span);
        let mutable = is_mutable_reference(self.cx.program, ty);
        self.access(Access::Borrow { mutable }, &place, span);
        let reference = self.new_reference(ty, span, place.address, place.length);
        self.record(Event::Define(reference.holder, place.path), span);
        Reference { origin: place.origin, ..reference }
    }

    /// Keeps a reference alive until here.
    pub(super) fn use_reference(&mut self, operand: &Operand, span: Span) {
        if let Operand::Reference(reference) = operand {
            self.record(Event::Use(reference.holder), span);
        }
    }

    /// Gives the obligations that the event has.
    pub(super) fn record(&mut self, event: Event, span: Span) -> Vec<Obligation> {
        if !self.facts.has_references {
            return Vec::new();
        }
        let number = self.trace.record(self.code.current_block(), event, span);
        self.obligations.remove(&number).unwrap_or_default()
    }

    pub(super) fn access(&mut self, access: Access, place: &Place, span: Span) {
        if let Some(pin) = place.pin {
            self.record(Event::Use(pin), span);
        }
        for obligation in self.record(Event::Access(access, place.path.clone()), span) {
            let bytes = self.extent(place.ty, place.length);
            self.require_apart(obligation.holder, place.address, bytes, span);
        }
    }

    /// A call is an access to all the data that the callee may touch.
    pub(super) fn touch_data_of(&mut self, callee: FuncId, span: Span) {
        for Obligation { holder, data } in self.record(Event::Call(callee), span) {
            let Some(Path { root: Root::Data(field), steps }) = data else { continue };
            let mut place = self.data_place(field);
            for step in steps {
                let (position, part) = match (step, self.cx.ty(place.ty)) {
                    (Step::Field(position), _) => {
                        (position, self.cx.shape(place.ty).variants[0][position as usize].0)
                    }
                    (Step::Element(Some(position)), &Type::Array { element, len })
                        if position < len =>
                    {
                        (position as u32, element)
                    }
                    _ => break,
                };
                place.address =
                    self.code.part(place.address, self.cx.part_offset(place.ty, 0, position));
                place.ty = part;
            }
            let bytes = self.extent(place.ty, None);
            self.require_apart(holder, place.address, bytes, span);
        }
    }

    /// The size of a place, as an `i64`.
    fn extent(&mut self, ty: TypeId, length: Option<Value>) -> Value {
        let bytes = self.code.int(Scalar::I64, self.cx.shape(ty).bytes);
        length.map_or(bytes, |length| {
            self.code.arithmetic(BinaryOp::Mul, length, bytes, Overflow::Never)
        })
    }

    fn require_apart(&mut self, holder: Holder, a: Value, a_bytes: Value, span: Span) {
        let (reference, ty) = match self.holder_slots[holder].clone() {
            Some(HolderSlot::Fixed(reference, ty)) => (reference, ty),
            Some(HolderSlot::Variable(variable, ty)) => (self.load_reference(&variable), ty),
            None => unreachable!("the stream's input has no loans"),
        };
        let (b, b_bytes) = (reference.address, self.extent(ty, reference.length));
        let site = self.code.at(span).site(FaultKind::Overlap);
        self.code.emit(None, Op::Disjoint { a, a_bytes, b, b_bytes, site });
    }
}
