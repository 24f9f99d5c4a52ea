//! Finds the address of a place, with its checks, and reads and writes it.

use cranelift_entity::EntityRef;
use plimsoll_ir::{self as ir, Comparison, FaultKind, Op, Overflow, Scalar, Value};
use plimsoll_syntax::Span;

use super::variable::Slot;
use super::{Lowerer, Operand, Storage};
use crate::hir::{BinaryOp, Category, DataId, ExprId, ExprKind, LocalId, Type, TypeId};
use crate::lower::exclusivity::{Access, Event};
use crate::lower::path::{Holder, Path, Root, Step};
use crate::lower::shape::Class;
use crate::lower::survey::{children, is_mutable_reference, place_root};

#[derive(Clone)]
pub(super) struct Place {
    pub address: Value,
    /// An `i64`, for a slice.
    pub length: Option<Value>,
    pub ty: TypeId,
    /// As the source names it.
    pub path: Path,
    /// What `path` comes to when references are followed, if that is known.
    pub origin: Option<Path>,
    /// Nothing writes it for as long as the function can name it.
    pub frozen: bool,
    /// Where the place is behind a reference that can change: a holder that stands for the address
    /// alone, and is live for as long as that is in use.
    pub pin: Option<Holder>,
}

impl Place {
    fn whole(root: Root, address: Value, ty: TypeId, frozen: bool) -> Self {
        Self {
            address,
            length: None,
            ty,
            path: root.into(),
            origin: Some(root.into()),
            frozen,
            pin: None,
        }
    }

    fn narrowed(mut self, step: Step, address: Value, ty: TypeId) -> Self {
        self.path.push(step);
        self.origin.iter_mut().for_each(|origin| origin.push(step));
        Self { address, ty, length: None, ..self }
    }
}

impl Lowerer<'_> {
    /// An expression that is no place gets a temporary, which is its own if it is to be `written`.
    pub(super) fn place(&mut self, id: ExprId, written: bool) -> Place {
        let expr = &self.body.exprs[id];
        match expr.kind {
            ExprKind::Local(local) => {
                let (address, frozen) = match self.slot(local) {
                    Slot::Home(address) => (address, false),
                    Slot::Fixed(Operand::Memory(address, _)) => (address, true),
                    Slot::Input if let Operand::Memory(address, _) = self.latest_input() => {
                        (address, false)
                    }
                    _ => return self.temporary_place(id, written),
                };
                Place::whole(Root::Local(local), address, expr.ty, frozen)
            }
            ExprKind::Data(field) => self.data_place(field),
            ExprKind::Deref(reference) => match self.body.exprs[reference].kind {
                ExprKind::Local(_) => self.referent(reference),
                _ => {
                    let value = self.operand(reference).into_reference();
                    self.target(value, self.type_of(reference))
                }
            },
            ExprKind::Field { base, index } => {
                let base = self.place(base, written);
                let address = self.code.part(base.address, self.cx.part_offset(base.ty, 0, index));
                base.narrowed(Step::Field(index), address, expr.ty)
            }
            ExprKind::Index { base, index } => {
                let (base, index) = (self.indexed(base, index, written), self.scalar(index));
                let inside = self.is_inside(&base, index);
                self.code.at(expr.span).require(inside, FaultKind::Index);
                self.element(base, index, expr.ty)
            }
            ExprKind::Subslice { base, start, end } => {
                let base = self.place(base, written);
                let (start, end) = (start.map(|it| self.scalar(it)), end.map(|it| self.scalar(it)));
                self.subslice(base, start, end, id)
            }
            _ => self.temporary_place(id, written),
        }
    }

    /// What `base[index]` indexes. Operands run left to right, so a variable that is only read is
    /// copied first if the index may change it.
    pub(super) fn indexed(&mut self, base: ExprId, index: ExprId, written: bool) -> Place {
        match self.body.exprs[place_root(self.body, base)].kind {
            ExprKind::Local(local)
                if !written && self.facts.exprs[index].writes && self.may_change(index, local) =>
            {
                self.temporary_place(base, false)
            }
            _ => self.place(base, written),
        }
    }

    fn may_change(&self, id: ExprId, local: LocalId) -> bool {
        let (facts, expr) = (self.facts.exprs[id], &self.body.exprs[id]);
        let is_input =
            self.function.category == Category::Loop && self.function.params.contains(&local);
        let is_in_local = |place| matches!(self.body.exprs[place_root(self.body, place)].kind, ExprKind::Local(it) if it == local);
        match expr.kind {
            _ if facts.yields && is_input => true,
            ExprKind::Assign { place, .. } if is_in_local(place) => true,
            ExprKind::Borrow(place)
                if is_mutable_reference(self.cx.program, expr.ty) && is_in_local(place) =>
            {
                true
            }
            _ => children(&expr.kind).into_iter().any(|child| self.may_change(child, local)),
        }
    }

    pub(super) fn data_place(&mut self, field: DataId) -> Place {
        let address =
            self.code.emit(Scalar::Ptr, Op::FieldAddress(ir::FieldId::new(field.index())));
        let frozen = self.function.category == Category::Fn && !self.facts.data.writes_field(field);
        Place::whole(Root::Data(field), address, self.cx.program.data[field].ty, frozen)
    }

    fn temporary_place(&mut self, id: ExprId, written: bool) -> Place {
        let (ty, operand) = (self.type_of(id), self.operand(id));
        let address = match operand {
            Operand::Memory(address, Storage::Fresh) => address,
            Operand::Memory(address, Storage::Frozen) if !written => address,
            _ => {
                let address = self.code.temporary(ty);
                self.put(ty, address, &operand);
                address
            }
        };
        self.record(Event::Renew(Root::Temporary(id)), self.body.exprs[id].span);
        Place::whole(Root::Temporary(id), address, ty, !written)
    }

    /// The number of elements or limbs, as an `i64`.
    pub(super) fn length(&mut self, place: &Place) -> Value {
        match *self.cx.ty(place.ty) {
            Type::Array { len, .. } => self.code.int(Scalar::I64, len),
            Type::Multiword { words, .. } => self.code.int(Scalar::I64, words),
            _ => place.length.expect("a slice has a length"),
        }
    }

    /// `place.len()`, which keeps a reference in use and reads nothing.
    pub(super) fn measure(&mut self, id: ExprId) -> Value {
        let place = self.place(id, false);
        if let Root::Target(holder) = place.path.root {
            self.record(Event::Use(holder), self.body.exprs[id].span);
        }
        self.length(&place)
    }

    /// A negative position becomes a `u64` that is past every end.
    pub(super) fn is_inside(&mut self, sequence: &Place, index: Value) -> Value {
        let length = self.length(sequence);
        let length = self.code.cast_fitting(length, Scalar::U64);
        let position = self.code.cast(index, Scalar::U64);
        self.code.compare(Comparison::Lt, position, length)
    }

    /// `index` has been checked.
    pub(super) fn element(&mut self, sequence: Place, index: Value, ty: TypeId) -> Place {
        let address = self.address_in(&sequence, index, self.cx.shape(ty).bytes);
        let position = self.code.known(index).and_then(|position| position.try_into().ok());
        sequence.narrowed(Step::Element(position), address, ty)
    }

    fn address_in(&mut self, sequence: &Place, index: Value, stride: u32) -> Value {
        let length = self.length(sequence);
        match self.code.known(index).zip(self.code.known(length)) {
            Some((position, length))
                if (0..length).contains(&position) && sequence.length.is_none() =>
            {
                self.code.part(sequence.address, position as u32 * stride)
            }
            _ => {
                let index = self.code.cast_fitting(index, Scalar::I64);
                self.code.index(sequence.address, index, stride)
            }
        }
    }

    fn subslice(
        &mut self,
        base: Place,
        start: Option<Value>,
        end: Option<Value>,
        id: ExprId,
    ) -> Place {
        let (expr, length) = (&self.body.exprs[id], self.length(&base));
        let (code, mut limit) = (self.code.at(expr.span), length);
        // Each end is checked against the one after it.
        let [end, start] = [end, start].map(|position| {
            let (position, most) = (position?, code.cast_fitting(limit, Scalar::U64));
            let wide = code.cast(position, Scalar::U64);
            let inside = code.compare(Comparison::Le, wide, most);
            code.require(inside, FaultKind::Slice);
            limit = code.cast_fitting(position, Scalar::I64);
            Some(limit)
        });
        let end = end.unwrap_or(length);
        let (address, length) = match start {
            Some(start) => (
                self.address_in(&base, start, self.cx.shape(expr.ty).bytes),
                self.code.arithmetic(ir::BinaryOp::Sub, end, start, Overflow::Never),
            ),
            None => (base.address, end),
        };
        let known = |position| self.code.known(position).and_then(|it| u64::try_from(it).ok());
        let range = start.map_or(Some(0), known).zip(known(end));
        Place { length: Some(length), ..base.narrowed(Step::Range(range), address, expr.ty) }
    }

    /// Whether the host may have written a place.
    pub(super) fn may_be_hosts(&self, origin: Option<&Path>) -> bool {
        let yields = self.function.category != Category::Fn;
        match origin.map(|path| path.root) {
            Some(Root::Local(_) | Root::Temporary(_)) => false,
            Some(Root::Data(field)) => self.cx.program.host_writes(field),
            Some(Root::Target(holder)) => {
                self.host_references || self.trace.holders[holder].is_input
            }
            None => self.host_references || self.facts.data.touches_shared || yields,
        }
    }

    /// An aggregate is not copied.
    pub(super) fn read(&mut self, place: Place, span: Span) -> Operand {
        self.access(Access::Read, &place, span);
        let (ty, address) = (place.ty, place.address);
        let (from_host, code) = (self.may_be_hosts(place.origin.as_ref()), self.code.at(span));
        match self.cx.shape(ty).class {
            Class::Scalar(_) if from_host => Operand::Scalar(code.accept_scalar_at(ty, address)),
            Class::Scalar(scalar) => Operand::Scalar(code.fetch(scalar, address)),
            Class::Memory => {
                if from_host {
                    code.validate(ty, address);
                }
                let storage =
                    if place.frozen { Storage::Frozen } else { Storage::Changing(place.origin) };
                Operand::Memory(address, storage)
            }
            _ => Operand::Nothing,
        }
    }

    pub(super) fn put(&mut self, ty: TypeId, to: Value, operand: &Operand) {
        if let Some(value) = operand.value() {
            self.code.put(ty, to, value);
        }
    }

    /// It has no effect, cannot fault, and reads nothing that can change.
    fn is_inert(&self, id: ExprId) -> bool {
        match &self.body.exprs[id].kind {
            ExprKind::Literal(_) | ExprKind::Const(_) => true,
            ExprKind::Local(local) => matches!(self.slot(*local), Slot::Fixed(Operand::Scalar(_))),
            kind @ (ExprKind::Aggregate(_) | ExprKind::Variant { .. } | ExprKind::Repeat(_)) => {
                kind.operands().into_iter().all(|part| self.is_inert(part))
            }
            _ => false,
        }
    }

    pub(super) fn assign(
        &mut self,
        target: ExprId,
        op: Option<BinaryOp>,
        value: ExprId,
        span: Span,
    ) {
        let (ty, target_span) = (self.type_of(target), self.body.exprs[target].span);
        if let ExprKind::Local(local) = self.body.exprs[target].kind
            && let Slot::Reference(_) = self.slot(local)
        {
            let operand = self.operand(value);
            return self.set_variable(local, operand);
        }
        // A large value is built or filled in place where that cannot show, with no temporary.
        let large = self.cx.shape(ty).cells.is_none();
        if large && op.is_none() && self.is_inert(value) {
            let place = self.place(target, true);
            self.access(Access::Write, &place, target_span);
            return self.store_value(value, place.address);
        }
        let source = if large { self.repeated(value) } else { value };
        let mut operand = self.operand_before(source, &[target]);
        let place = self.place(target, true);
        if let Some(op) = op {
            let earlier = self.read(place.clone(), target_span);
            operand = self.apply(op, ty, &earlier, &operand, ty, span);
        }
        self.access(Access::Write, &place, target_span);
        match operand.value() {
            Some(element) if source != value => {
                let element_type = self.type_of(source);
                self.code.at(span).fill_array(ty, element_type, place.address, element);
            }
            _ => self.put(ty, place.address, &operand),
        }
    }
}
