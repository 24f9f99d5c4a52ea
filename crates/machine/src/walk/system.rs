//! What only start-up code, handlers and kernels do: start a stack, and set system registers.

use std::rc::Rc;

use super::state::State;
use super::{Location, Walker};
use crate::image::Architecture;
use crate::ir::{Instruction, Op, SystemEffect};
use crate::program::Failure;
use crate::value::{Atom, Kind, Linear, Range, Val};
use crate::{Assumption, Reason};

/// A Cortex-M handler returns by a jump to an address from here on.
const EXCEPTION_RETURN: i128 = 0xffff_ff80;
/// The most that a context switch is believed to save.
const LARGEST_CONTEXT: i128 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SystemEvent {
    pub effect: SystemEffect,
    pub address: u64,
    /// Absent unless it is a constant.
    pub value: Option<u64>,
}

impl Walker<'_, '_> {
    pub(super) fn note_event(&mut self, effect: SystemEffect, value: Option<u64>) {
        self.notes[self.node].events.push(SystemEvent { effect, address: self.at.address, value });
    }

    pub(super) fn system_effect(&mut self, effect: SystemEffect, val: Val, state: &mut State) {
        let val =
            if effect == SystemEffect::EnablesInterrupts { self.in_handler(val) } else { val };
        let value = self.as_address(val).or(self.terms[val].as_constant().map(|it| it as u64));
        match effect {
            SystemEffect::ReadsStatus => return self.statuses.extend(self.terms[val].as_atom()),
            SystemEffect::ReadsProcessStack => self.process_stack = Some(val),
            SystemEffect::SetsProcessStack => self.switches_tasks = true,
            SystemEffect::ReturnsFromTrap => self.effects.leaves_trap = true,
            SystemEffect::SetsTrapReturn if self.is_given(val) => {
                self.redirects_trap = Some(self.at.address)
            }
            SystemEffect::SelectsStack => state.on_process_stack = value.is_some_and(|it| it != 0),
            _ => {}
        }
        self.note_event(effect, value);
    }

    /// A value as a RISC-V handler has it. Until that enables interrupts, each status that it reads
    /// has the bits for them clear: bit 1 for the supervisor, and bit 3 for the machine.
    fn in_handler(&mut self, val: Val) -> Val {
        let mut read = self.terms.leaves_of(&self.terms[val]);
        read.retain(|leaf| self.statuses.contains(leaf));
        read.into_iter().fold(val, |val, status| {
            let others = [(0, 1), (2, 1), (4, 28)].into_iter();
            let disabled = others.fold(Linear::default(), |sum, (lowest, bits)| {
                let field = self.terms.unknown(bits, false);
                sum.plus(&self.terms[field], 1 << lowest)
            });
            let disabled = self.terms.intern(disabled);
            self.terms.substitute(val, &[(status, disabled)])
        })
    }

    /// Whether a value is made from an argument or from a variable.
    fn is_given(&self, val: Val) -> bool {
        let is_given = |&atom: &Atom| {
            matches!(self.terms.kind(atom), Kind::Loaded { .. })
                || self.frame.inputs().any(|input| input.1 == atom)
        };
        self.terms.support(self.terms[val].atoms(), Atom(0)).iter().any(is_given)
    }

    /// Looks at a store outside the frame.
    pub(super) fn system_store(&mut self, address: Val, value: Option<Val>) {
        if self.program.image.architecture != Architecture::Thumb {
            return;
        }
        self.note_vector_store(address, value);
        if let Some(top) = self.process_stack {
            let below = self.terms.range_of(&self.terms.difference(top, address, 32));
            if below.within(Range::new(0, LARGEST_CONTEXT)) {
                self.note_event(SystemEffect::SavesContext, Some(below.high as u64));
            }
        }
    }

    /// Whether a jump ends a Cortex-M handler, though not through the value that it was entered with.
    pub(super) fn is_exception_return(&self, target: Val, state: &State) -> bool {
        let through_link = state.get(self.frame.return_location) == Some(target);
        self.program.image.architecture == Architecture::Thumb
            && ((self.switches_tasks && through_link)
                || self.terms.range(target).low >= EXCEPTION_RETURN)
    }

    /// Follows an instruction that may have given the stack pointer a value from outside the frame.
    ///
    /// The count then starts again, which is right only if the old frame is never gone back to. So
    /// every address in it is dropped. A Cortex-M may have set the stack pointer that is not in use,
    /// so there the count goes on from `before`.
    pub(super) fn follow_stack_switch(
        &mut self,
        before: Val,
        next: Option<&Instruction>,
        state: &mut State,
    ) -> Result<(), Failure> {
        let pointer = self.machine.stack_pointer;
        let stack = state.registers[usize::from(pointer.0)];
        if self.terms.is_framed(stack) {
            return Ok(());
        }
        let top = self.as_address(stack);
        // RISC-V builds an address in two steps.
        let is_upper_half = self.program.image.architecture == Architecture::Riscv32
            && top.is_some_and(|top| [0, self.at.address % 4096].contains(&(top % 4096)))
            && self.half_set_stack.take().is_none()
            && next.is_some_and(|next| {
                next.ops.iter().filter_map(Op::written).any(|to| to == pointer)
            });
        if is_upper_half {
            self.half_set_stack = Some(self.at);
            return Ok(());
        }
        // The value could be one that this function saved earlier and that was lost track of.
        if top.is_none() && state.escaped {
            return Err(self.failure(Reason::DynamicStack));
        }
        self.note_event(SystemEffect::StartsStack, top);
        state.slots = Rc::default();
        let fresh = match self.program.image.architecture {
            Architecture::Thumb => before,
            _ => self.terms.low(self.frame.base(), self.machine.pointer_bits),
        };
        state.rewrite(|location, val| match location {
            Location::Register(reg) if reg == pointer => Some(fresh),
            _ => self
                .terms
                .is_framed(val)
                .then(|| self.terms.unknown(self.machine.pointer_bits, false)),
        });
        Ok(())
    }

    pub(super) fn events(&self) -> impl Iterator<Item = SystemEvent> {
        self.notes.iter().flat_map(|notes| &notes.events).copied()
    }

    /// The failure to give for any return that goes astray, if the function has left its stack.
    pub(super) fn lost_stack(&self) -> Option<Failure> {
        let start = self.events().find(|event| event.effect == SystemEffect::StartsStack)?;
        Some(Failure { reason: Reason::DynamicStack, address: start.address })
    }

    /// Refuses the system effects that would hide code or stack, and notes what the others rest on.
    pub(super) fn settle_events(&mut self) -> Result<Vec<SystemEvent>, Failure> {
        let (image, events): (_, Vec<_>) = (self.program.image, self.events().collect());
        for &SystemEvent { effect, address, value } in &events {
            let failure = |reason| Err(Failure { reason, address });
            match effect {
                SystemEffect::StartsStack if value.is_none() && self.effects.returns => {
                    return failure(Reason::DynamicStack);
                }
                SystemEffect::StartsStack => {
                    self.program.assume(Assumption::NewStack(image.place(address)))
                }
                SystemEffect::SetsTrapReturn if value.is_some() => {
                    return failure(Reason::UnresolvedJump);
                }
                SystemEffect::JumpsFromTrap => return failure(Reason::UnresolvedJump),
                SystemEffect::ReturnsFromTrap if let Some(address) = self.redirects_trap => {
                    return Err(Failure { reason: Reason::UnresolvedJump, address });
                }
                SystemEffect::Call => self.program.assume(Assumption::SystemCalls),
                _ => {}
            }
        }
        Ok(events)
    }
}
