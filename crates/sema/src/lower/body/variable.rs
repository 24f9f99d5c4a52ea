//! Where each variable lives, and when it goes out of scope.

use plimsoll_ir::Value;

use super::reference::Variable;
use super::{Lowerer, Operand, Storage};
use crate::hir::LocalId;
use crate::lower::exclusivity::Event;
use crate::lower::path::Root;
use crate::lower::shape::Class;

#[derive(Clone)]
pub(super) enum Slot {
    /// The variable never changes. An aggregate is frozen.
    Fixed(Operand),
    /// The address of a variable that changes, or of a scalar that is borrowed.
    Home(Value),
    /// A reference that changes.
    Reference(Variable),
    /// The parameter of `loop main`, which is read from the step at each use.
    Input,
}

impl Lowerer<'_> {
    pub(super) fn slot(&self, local: LocalId) -> Slot {
        self.slots[local].clone().expect("a variable is bound before it is used")
    }

    /// Brings a variable into scope with its first value.
    pub(super) fn declare(&mut self, local: LocalId, operand: Operand) {
        let (mutable, borrowed) =
            (self.body.locals[local].mutable, self.facts.borrowed.contains(local));
        let slot = match operand {
            Operand::Memory(address, Storage::Fresh) if mutable => Slot::Home(address),
            Operand::Memory(address, Storage::Fresh | Storage::Frozen) if !mutable => {
                Slot::Fixed(Operand::Memory(address, Storage::Frozen))
            }
            Operand::Memory(address, _) if !mutable => {
                let copy = self.code.spill(self.body.locals[local].ty, address);
                Slot::Fixed(Operand::Memory(copy, Storage::Frozen))
            }
            _ if !mutable && !borrowed => Slot::Fixed(operand),
            _ => {
                self.declare_unset(local);
                return self.set_variable(local, operand);
            }
        };
        self.bring_into_scope(local, slot);
    }

    /// Brings a variable into scope, for [`Self::set_variable`] to give it a value.
    pub(super) fn declare_unset(&mut self, local: LocalId) {
        let (ty, span) = (self.body.locals[local].ty, self.body.locals[local].span);
        let slot = match self.cx.shape(ty).class {
            Class::Reference { slice } => Slot::Reference(self.reference_variable(ty, span, slice)),
            _ => Slot::Home(self.code.temporary(ty)),
        };
        self.bring_into_scope(local, slot);
    }

    pub(super) fn set_variable(&mut self, local: LocalId, operand: Operand) {
        match (self.slot(local), &operand) {
            (Slot::Reference(variable), Operand::Reference(reference)) => {
                self.set_reference(&variable, reference);
            }
            (Slot::Home(address), _) => self.put(self.body.locals[local].ty, address, &operand),
            _ => unreachable!("the variable was declared to be set"),
        }
    }

    pub(super) fn bring_into_scope(&mut self, local: LocalId, slot: Slot) {
        self.slots[local] = Some(slot);
        if self.facts.borrowed.contains(local) {
            let (root, span) = (Root::Local(local), self.body.locals[local].span);
            self.record(Event::Renew(root), span);
            self.trace.scopes.insert(root, (self.scope, span));
            self.scope += 1;
        }
    }

    /// Control leaves the scope of all but the oldest `kept` borrowed variables.
    pub(super) fn leave_scopes(&mut self, kept: usize) {
        if self.scope > kept {
            self.record(Event::Leave(kept), self.function.span);
        }
    }

    /// Ends the scope of the variables that `inside` declares.
    pub(super) fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let kept = self.scope;
        let result = inside(self);
        self.leave_scopes(kept);
        self.scope = kept;
        result
    }
}
