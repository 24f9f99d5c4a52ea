//! Calls, tail calls and returns.
//!
//! A callee in the file is known by its own summary. One that has none yet, or that is not known
//! here, is taken to keep to the calling convention, and the call graph checks that later.

use super::state::State;
use super::{Call, Effects, Location, Visit, Walker};
use crate::Reason;
use crate::ir::{Operand, Reg, SystemEffect};
use crate::program::{Callee, Failure, Signature};
use crate::value::{Range, Val};

impl Call {
    fn has_effect(&self, has: fn(&Effects) -> bool) -> bool {
        self.callees
            .iter()
            .any(|it| matches!(it, Callee::Inside(_, callee) if has(&callee.effects)))
    }
}

impl Walker<'_, '_> {
    pub(super) fn stack(&self, state: &State) -> Val {
        state.registers[usize::from(self.machine.stack_pointer.0)]
    }

    fn hinted_targets(&self) -> Vec<u64> {
        let hinted = self.guesses.hints.targets.get(&self.at).filter(|_| !self.is_open());
        hinted.into_iter().flatten().copied().collect()
    }

    fn is_open(&self) -> bool {
        self.guesses.hints.open.contains(&self.at)
    }

    /// Whether a jump from here would find the stack and the return address as they were on entry.
    fn has_no_frame(&self, state: &State) -> bool {
        let places = [self.frame.return_location, Location::Register(self.machine.stack_pointer)];
        places.into_iter().all(|place| state.get(place) == self.frame.entry.get(place))
    }

    /// Gives whether the jump goes on within the function.
    pub(super) fn jump_indirect(
        &mut self,
        target: Operand,
        state: &mut State,
        visit: &mut Visit,
    ) -> bool {
        let target = self.operand(target, state);
        let stack_restored =
            self.stack(state) == self.terms.low(self.frame.base(), self.machine.pointer_bits);
        let is_return = Some(target) == self.frame.entry.get(self.frame.return_location)
            || self.is_exception_return(target, state);
        if stack_restored && is_return {
            visit.returns = true;
            self.leave(state);
        } else if self.is_open() && self.has_no_frame(state) {
            self.hand_over(&[], state, visit);
        } else if !state.impossible {
            // Past a range check that always fails, a constant index would read outside its table.
            self.notes[self.node].indirect = Some((target, state.known));
            self.notes[self.node].may_be_open = self.has_no_frame(state);
        }
        !visit.returns
    }

    fn leave(&mut self, state: &State) {
        let entry = &self.frame.entry;
        self.effects.returns = true;
        self.effects.preserved.retain(|&reg| {
            state.get(Location::Register(reg)) == entry.get(Location::Register(reg))
        });
    }

    /// Gives the call, and whether it returns.
    pub(super) fn call(&mut self, target: Operand, state: &mut State) -> (Option<Call>, bool) {
        let target = self.operand(target, state);
        let targets = match self.as_target(target) {
            // A call of a weak function that is absent, after a test for that.
            Some(0) if state.impossible => Vec::new(),
            Some(address) => vec![address],
            None => {
                let is_sought = !self.is_open();
                self.notes[self.node].indirect = is_sought.then_some((target, state.known));
                self.notes[self.node].may_be_open = true;
                self.hinted_targets()
            }
        };
        let stack = self.stack(state);
        self.notes[self.node].call_stack = Some(stack);
        let (call, returns) = self.enter(&targets, stack, state);
        if call.has_effect(|it| it.leaves_trap) {
            self.note_event(SystemEffect::JumpsFromTrap, None);
        }
        (Some(call), returns)
    }

    /// A jump to a function is a call from this one's caller, if the frame is gone by then.
    pub(super) fn tail_call(
        &mut self,
        state: &mut State,
        visit: &mut Visit,
    ) -> Result<(), Failure> {
        let target = self.at.address;
        if self.has_no_frame(state) {
            self.hand_over(&[target], state, visit);
        } else if self.program.image.outside(target).is_some() {
            return Err(self.failure(Reason::UnbalancedReturn));
        } else {
            self.program.shared_tails.insert(target);
            self.revised = true;
        }
        Ok(())
    }

    fn hand_over(&mut self, targets: &[u64], state: &mut State, visit: &mut Visit) {
        let stack = self.terms.low(self.frame.base(), self.machine.pointer_bits);
        let (call, returns) = self.enter(targets, stack, state);
        self.effects.resumes |= call.has_effect(|it| it.resumes);
        self.effects.leaves_trap |= call.has_effect(|it| it.leaves_trap);
        if returns {
            self.leave(state);
        }
        (visit.call, visit.returns) = (Some(call), returns);
    }

    fn enter(&mut self, targets: &[u64], stack: Val, state: &mut State) -> (Call, bool) {
        let misalignment =
            self.terms.unwrapped(&self.terms[stack], self.machine.stack_alignment_log);
        let aligned = misalignment.as_constant() == Some(0);
        let mut call = Call {
            address: self.at.address,
            is_open: targets.is_empty() && self.is_open(),
            aligned,
            on_process_stack: state.on_process_stack,
            known: state.known,
            ..Call::default()
        };
        let mut all_effects = Vec::new();
        for &address in targets {
            let callee = self.program.callee(Signature { address, aligned }, self.at.address);
            self.note_vector_arguments(callee.as_ref().ok(), state);
            let (wanted, mut effects) = match &callee {
                Ok(Callee::Inside(_, function)) => {
                    ([&function.inputs[..], &function.pointers], function.effects.clone())
                }
                _ => ([&[][..]; 2], self.conventional_effects()),
            };
            let [arguments, pointers] = wanted.map(|inputs| {
                let value =
                    |&(location, input): &_| Some((input, self.argument(location, stack, state)?));
                inputs.iter().filter_map(value).collect()
            });
            effects.returns &= !self.program.image.stops.contains(&address);
            self.effects.reaches_back = self.effects.reaches_back.max(effects.reaches_back);
            all_effects.push(effects);
            let Ok(callee) = callee else {
                call.unsummarised.push(address);
                continue;
            };
            call.arguments.push(arguments);
            call.pointers.push(pointers);
            call.callees.push(callee);
        }
        if targets.is_empty() {
            all_effects.push(self.conventional_effects());
        }
        all_effects.retain(|effects| effects.returns);
        self.come_back(&all_effects, stack, state);
        (call, !all_effects.is_empty())
    }

    fn conventional_effects(&self) -> Effects {
        Effects { returns: true, preserved: self.machine.preserved.to_vec(), ..Effects::default() }
    }

    fn come_back(&mut self, all_effects: &[Effects], stack: Val, state: &mut State) {
        let machine = self.machine;
        let registers = (0..machine.registers).map(Reg).filter(|&reg| reg != machine.stack_pointer);
        let reads_preserved = all_effects.iter().any(|effects| effects.reads_preserved);
        let passed =
            registers.clone().filter(|reg| reads_preserved || !machine.preserved.contains(reg));
        let hands_on_saved = |reg: Reg| {
            Some(reg) != machine.link && self.frame.is_saved(state.registers[usize::from(reg.0)])
        };
        self.effects.reads_preserved |= passed.clone().any(hands_on_saved);
        let mut passed = passed
            .map(|reg| state.registers[usize::from(reg.0)])
            .chain(state.slots.iter().map(|entry| entry.1));
        // By the time that `setjmp` returns again, any slot may have changed.
        let resumes = all_effects.iter().any(|effects| effects.resumes);
        if resumes || passed.any(|val| self.terms.is_framed(val)) {
            self.escape(state);
        }
        if state.escaped {
            self.forget_unsaved(state, Range::ALL);
        }
        self.forget_below(
            state,
            stack,
            all_effects.iter().map(|effects| effects.overwrites).max().unwrap_or(0),
        );
        for reg in registers
            .filter(|reg| !all_effects.iter().all(|effects| effects.preserved.contains(reg)))
        {
            state.registers[usize::from(reg.0)] = self.terms.unknown(machine.bits(reg), false);
        }
    }
}
