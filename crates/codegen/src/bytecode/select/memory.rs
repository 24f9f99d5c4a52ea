//! Selection of loads, stores and addresses. An access takes the form with the least run-time
//! work that the verifier will accept, and absorbs the index check that comes just before it.

use plimsoll_ir::{Scalar, Value};
use plimsoll_runtime::bytecode::{Action, Kind, NO_SITE};
use plimsoll_runtime::vm::Region;

use super::Selector;
use crate::bytecode::code::{Item, Source, instruction};
use crate::bytecode::sources::Address;

/// The four addressing forms of loads, or of stores.
struct Forms {
    field: fn(Scalar) -> Action,
    element: fn(Scalar) -> Action,
    pointer: fn(Scalar) -> Action,
    indexed: fn(Scalar) -> Action,
}

const LOADS: Forms = Forms {
    field: Action::LoadField,
    element: Action::LoadElement,
    pointer: Action::LoadPointer,
    indexed: Action::LoadIndexed,
};

const STORES: Forms = Forms {
    field: Action::StoreField,
    element: Action::StoreElement,
    pointer: Action::StorePointer,
    indexed: Action::StoreIndexed,
};

/// The type that moves exactly this many bytes, if one does.
fn moving_type(bytes: u32) -> Option<Scalar> {
    matches!(bytes, 1 | 2 | 4 | 8).then(|| Scalar::integer(bytes, false))
}

impl Selector<'_> {
    pub(super) fn pointer(&mut self, to: u64, value: Value) {
        let Address { base, index, offset } = self.sources.address(value);
        let (base, offset) = (self.in_register(base), offset.into());
        match index {
            // With a stride of 0, any index will do.
            None => self.choose(Action::Address(), &[to, base, base, 0, offset]),
            Some((index, stride)) => {
                self.choose(Action::Address(), &[to, base, index.operand(), stride.into(), offset]);
            }
        }
    }

    pub(super) fn load(&mut self, to: u64, ty: Scalar, pointer: Value) {
        let ty = Scalar::integer(ty.bytes(), ty.is_signed() && ty.bytes() < 8);
        self.access(&LOADS, ty, to, pointer);
    }

    pub(super) fn store(&mut self, pointer: Value, value: Value) {
        let ty = Scalar::integer(self.function.ty(value).bytes(), false);
        self.store_from(ty, pointer, self.sources.of(value));
    }

    fn store_from(&mut self, ty: Scalar, pointer: Value, value: Source) {
        let address = self.sources.address(pointer);
        match (value, self.in_instance(address, ty)) {
            (Source::Constant(bits), Some((base, _))) if address.index.is_none() => {
                self.choose(Action::StoreImmediate(ty), &[bits, base]);
            }
            _ => {
                let value = self.in_register(value);
                self.access(&STORES, ty, value, pointer);
            }
        }
    }

    pub(super) fn copy(&mut self, to: Value, from: Value, bytes: u32) {
        if let Some(ty) = moving_type(bytes) {
            let moved = self.new_register();
            self.load(moved.operand(), ty, from);
            self.store_from(ty, to, Source::Register(moved));
        } else {
            let (to, from) = (self.input(to), self.input(from));
            self.choose(Action::Copy(), &[to, from, bytes.into()]);
        }
    }

    pub(super) fn fill(&mut self, to: Value, byte: u8, bytes: u32) {
        if let Some(ty) = moving_type(bytes) {
            self.store_from(ty, to, Source::Constant(u64::from_le_bytes([byte; 8])));
        } else {
            let to = self.input(to);
            self.choose(Action::Fill(), &[to, byte.into(), bytes.into()]);
        }
    }

    /// If the address starts at a fixed place of the instance that holds a `ty`: the offset of that
    /// place, and how many bytes of the instance follow the value.
    fn in_instance(&self, address: Address, ty: Scalar) -> Option<(u64, u64)> {
        let Source::Constant(pointer) = address.base else { return None };
        let base = u64::from(Region::Instance.offset(pointer)?);
        let last = u64::from(self.instance_bytes.checked_sub(ty.bytes())?);
        Some((base, last.checked_sub(base)?))
    }

    fn access(&mut self, forms: &Forms, ty: Scalar, data: u64, pointer: Value) {
        let address = self.sources.address(pointer);
        let index = address.index.map(|(index, stride)| (index.operand(), u64::from(stride)));
        match (self.in_instance(address, ty), index) {
            (Some((base, _)), None) => self.choose((forms.field)(ty), &[data, base]),
            (Some((base, room)), Some((index, stride))) => {
                let operands = [data, index, stride, base, room / stride + 1, NO_SITE.into()];
                self.choose((forms.element)(ty), &operands);
            }
            (None, None) => {
                let base = self.in_register(address.base);
                self.choose((forms.pointer)(ty), &[data, base, address.offset.into()]);
            }
            (None, Some((index, stride))) => {
                let base = self.in_register(address.base);
                self.choose(
                    (forms.indexed)(ty),
                    &[data, base, index, stride, address.offset.into()],
                );
            }
        }
    }

    /// Moves the check that `index < length` into the access that follows, if that has the same
    /// index and no check yet. Says whether it did.
    pub(super) fn absorb_index_check(&mut self, index: Source, length: Source, site: u64) -> bool {
        let sets_constant = |item: &Item| matches!(item, Item::Instruction(it, _) if it.action() == Action::Constant());
        let next = self.following.iter().rposition(|item| !sets_constant(item));
        let (Source::Register(index), Some(position)) = (index, next) else { return false };
        let Item::Instruction(access, _) = self.following[position] else { return false };
        let mut operands: Vec<u64> = access.operands().map(|(_, operand)| operand).collect();
        let action = match (access.action(), length) {
            (
                action @ (Action::LoadElement(_) | Action::StoreElement(_)),
                Source::Constant(length),
            ) if operands[1] == index.operand()
                && access.operand(Kind::Site) == Some(NO_SITE.into())
                && access.operand(Kind::Length) >= Some(length) =>
            {
                operands.splice(4.., [length, site]);
                action
            }
            (action @ (Action::LoadIndexed(ty) | Action::StoreIndexed(ty)), _)
                if operands[2] == index.operand() =>
            {
                operands.extend([self.in_register(length), site]);
                let loads = matches!(action, Action::LoadIndexed(_));
                if loads { Action::LoadBounded(ty) } else { Action::StoreBounded(ty) }
            }
            _ => return false,
        };
        self.following[position] = Item::Instruction(instruction(action, &operands), Vec::new());
        self.following[position].for_each_register(super::need(&mut self.needed));
        true
    }
}
