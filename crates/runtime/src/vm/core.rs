//! The VM's registers, and every unchecked use of them.
//!
//! Invariant: `next` points into verified code, and `frame` at the frame of the function that it is
//! in, with room above for all that the function's bound reserves. Handlers keep it so by passing
//! only the operands of the instruction that was just fetched. The checks named below are those of
//! `verify::function`.

#![allow(unsafe_code)]

use core::slice;

use super::{Buffer, LONGEST_CHAIN, Regions, Trap, Vm};
use crate::bytecode::operand::{Arguments, Back, Base, Frame, Function, In, Length, Native, Out};
use crate::bytecode::operand::{Stride, Target, Targets};
use crate::bytecode::pairs::{self, HANDLERS};
use crate::bytecode::set::{Perform, SINGLES};
use crate::bytecode::{FunctionHeader, Kind};
use crate::host::{Natives, Status};
use crate::{Module, Scalar};

/// `Ok` to go on with the next instruction.
pub(crate) type Flow = Result<(), Ended>;

/// The call has its outcome.
pub(crate) struct Ended;

/// Runs one instruction, whose opcode has been fetched. It takes the registers, then the length of
/// the chain that is left.
pub(crate) type Handler = fn(*const u8, *mut u64, &mut Call, *mut u8, u32);

/// What one call of an entry keeps in memory.
pub(crate) struct Call<'a> {
    regions: Regions<'a>,
    module: &'a Module<'a>,
    natives: &'a mut dyn Natives,
    /// Where the last chain stopped.
    next: *const u8,
    frame: *mut u64,
    outcome: Option<Result<Status, Trap>>,
}

pub(crate) struct Core<'c, 'a> {
    next: *const u8,
    frame: *mut u64,
    instance: *mut u8,
    call: &'c mut Call<'a>,
}

/// Slot 0 of a frame holds the caller's place in the code, its frame's size and the slot for the
/// result, at these bits. In an entry's frame it is 0.
const LINK_FRAME: u32 = 32;
const LINK_RESULT: u32 = 48;

impl<'a> Call<'a> {
    /// Runs an entry. `between` sees the code offset and the first slot of the frame before each
    /// chain of `chain` instructions.
    #[inline(always)]
    pub(super) fn run(
        vm: &'a mut Vm,
        (entry, arguments): (u32, &[u64]),
        buffers: &'a mut [Buffer],
        natives: &'a mut dyn Natives,
        chain: u32,
        mut between: impl FnMut(usize, usize),
    ) -> Result<Status, Trap> {
        let (module, sections) = (vm.module, vm.module.sections());
        let header = sections.entry(entry).and_then(|function| sections.function(function));
        let header = header.filter(|header| header.parameters as usize == arguments.len());
        let start = header.ok_or(Trap::NoSuchEntry)?.start as usize;
        vm.slots[0] = 0;
        vm.slots[1..=arguments.len()].copy_from_slice(arguments);
        // `Vm::new` has checked the sizes of the slots and the instance.
        let (code, slots) = (sections.code.as_ptr(), vm.slots.as_mut_ptr());
        let (next, regions) = (code.wrapping_add(start), Regions::EMPTY);
        let call = &mut Self { regions, module, natives, next, frame: slots, outcome: None };
        let instance = call.regions.fill(vm.instance, sections.constants, buffers)?;
        loop {
            between(
                call.next.addr() - code.addr(),
                (call.frame.addr() - slots.addr()) / size_of::<u64>(),
            );
            let core = Core { next: call.next, frame: call.frame, call, instance };
            if chain == 1 {
                core.step()
            } else {
                core.dispatch(chain)
            }
            if let Some(outcome) = call.outcome {
                return outcome;
            }
        }
    }
}

/// The [`Handler`] of an instruction.
pub(crate) fn alone<A: Perform>(
    next: *const u8,
    frame: *mut u64,
    call: &mut Call,
    instance: *mut u8,
    chain: u32,
) {
    let mut core = Core { next, frame, call, instance };
    if A::perform(&mut core).is_ok() {
        core.go_on(chain);
    }
}

/// The [`Handler`] of a pair. `A` does not branch, so `B` is next.
pub(crate) fn both<A: Perform, B: Perform>(
    next: *const u8,
    frame: *mut u64,
    call: &mut Call,
    instance: *mut u8,
    chain: u32,
) {
    let mut core = Core { next, frame, call, instance };
    if A::perform(&mut core).is_ok() {
        core.fetch::<{ size_of::<u16>() }>();
        if B::perform(&mut core).is_ok() {
            core.go_on(chain);
        }
    }
}

impl<'a> Core<'_, 'a> {
    #[inline(always)]
    fn dispatch(mut self, chain: u32) {
        let number = u16::from_le_bytes(self.fetch());
        // SAFETY: every instruction that control reaches has been decoded.
        let handler = unsafe { HANDLERS.get_unchecked(usize::from(number)) };
        handler(self.next, self.frame, self.call, self.instance, chain);
    }

    /// Runs one instruction, even if it is the first of a pair.
    #[inline(always)]
    fn step(mut self) {
        // SAFETY: as in `dispatch`.
        let (opcode, _) =
            unsafe { pairs::split(u16::from_le_bytes(self.fetch())).unwrap_unchecked() };
        let singles: &'static [Handler] = &SINGLES;
        singles[usize::from(opcode.number())](self.next, self.frame, self.call, self.instance, 1);
    }

    /// Calls the next handler, or at the end of the chain returns to [`Call::run`].
    #[inline(always)]
    fn go_on(self, chain: u32) {
        let left = chain.wrapping_sub(1);
        if LONGEST_CHAIN > 1 && left != 0 {
            return self.dispatch(left);
        }
        core::hint::cold_path();
        (self.call.next, self.call.frame) = (self.next, self.frame);
    }

    #[inline(always)]
    pub(super) fn end<T>(&mut self, outcome: Result<Status, Trap>) -> Result<T, Ended> {
        core::hint::cold_path();
        self.call.outcome = Some(outcome);
        Err(Ended)
    }

    #[inline(always)]
    pub(super) fn regions(&mut self) -> &mut Regions<'a> {
        &mut self.call.regions
    }

    /// Takes the opcode, an operand or an element of the list.
    #[inline(always)]
    pub(crate) fn fetch<const BYTES: usize>(&mut self) -> [u8; BYTES] {
        // SAFETY: control reaches only whole instructions, and their forms say how much to take.
        unsafe {
            let bytes = self.next.cast::<[u8; BYTES]>().read();
            self.next = self.next.add(BYTES);
            bytes
        }
    }

    #[inline(always)]
    pub(super) fn read(&self, slot: u16) -> u64 {
        // SAFETY: every operand that names a slot is inside the frame.
        unsafe { self.frame.add(slot.into()).read() }
    }

    #[inline(always)]
    pub(super) fn write(&mut self, slot: u16, value: u64) {
        // SAFETY: as in `read`. No operand that is written names the link.
        unsafe { self.frame.add(slot.into()).write(value) }
    }

    #[inline(always)]
    pub(super) fn get(&self, slot: In) -> u64 {
        self.read(slot.0)
    }

    #[inline(always)]
    pub(super) fn set(&mut self, slot: Out, value: u64) -> Flow {
        self.write(slot.0, value);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn jump(&mut self, target: Target) {
        self.next = self.next.wrapping_add(target.0 as usize);
    }

    #[inline(always)]
    pub(super) fn jump_back(&mut self, body: Back) {
        self.next = self.next.wrapping_sub(body.0 as usize);
    }

    /// Element `index` of the list of targets that follows, if it has one.
    #[inline(always)]
    pub(super) fn listed_target(&self, targets: Targets, index: u64) -> Option<Target> {
        const BYTES: usize = Kind::Target.bytes();
        // SAFETY: the instruction is whole, so its list follows it.
        let list =
            unsafe { slice::from_raw_parts(self.next.cast::<[u8; BYTES]>(), targets.0 as usize) };
        list.get(usize::try_from(index).ok()?).copied().map(Target::from_le_bytes)
    }

    #[inline(always)]
    pub(super) fn field(&mut self, base: Base, ty: Scalar) -> &mut [u8] {
        // SAFETY: all that an instruction can reach from its `Base` is inside the instance.
        unsafe {
            slice::from_raw_parts_mut(self.instance.add(base.0 as usize), ty.bytes() as usize)
        }
    }

    #[inline(always)]
    pub(super) fn element(
        &mut self,
        (base, stride, length): (Base, Stride, Length),
        index: u64,
        ty: Scalar,
    ) -> Option<&mut [u8]> {
        (index < length.0.into()).then(|| self.field(Base(base.0 + index as u32 * stride.0), ty))
    }

    /// Copies the listed slots to the slots from `first` up, which lie above the frame.
    #[inline(always)]
    fn pass(&mut self, arguments: Arguments, first: usize) {
        for position in 0..usize::from(arguments.0) {
            let slot = In::from_le_bytes(self.fetch());
            // SAFETY: the bound reserves a callee's frame, which holds its parameters, or a
            // native's arguments.
            unsafe { self.frame.add(first + position).write(self.get(slot)) };
        }
    }

    #[inline(always)]
    pub(super) fn call(&mut self, to: Out, function: Function, frame: Frame, arguments: Arguments) {
        self.pass(arguments, usize::from(frame.0) + 1);
        let sections = self.call.module.sections();
        let link = (self.next.addr() - sections.code.as_ptr().addr()) as u64
            | u64::from(frame.0) << LINK_FRAME
            | u64::from(to.0) << LINK_RESULT;
        // SAFETY: the callee is in the table, whose headers begin with `start`, and the bound
        // reserves its frame.
        unsafe {
            let header =
                sections.functions.as_ptr().add(function.0 as usize * FunctionHeader::BYTES);
            let start = u32::from_le_bytes(header.cast::<[u8; 4]>().read());
            self.next = sections.code.as_ptr().add(start as usize);
            self.frame = self.frame.add(frame.0.into());
        }
        self.write(0, link);
    }

    /// Goes back to the caller. An entry's function says by its value whether a stream is done.
    #[inline(always)]
    pub(super) fn leave(&mut self, value: u64) -> Flow {
        let link = self.read(0);
        if link == 0 {
            return self.end(Ok(if value == 0 { Status::OK } else { Status::DONE }));
        }
        self.next = self.call.module.sections().code.as_ptr().wrapping_add(link as u32 as usize);
        self.frame = self.frame.wrapping_sub(((link >> LINK_FRAME) as u16).into());
        self.set(Out((link >> LINK_RESULT) as u16), value)
    }

    #[inline(always)]
    pub(super) fn call_native(
        &mut self,
        native: Native,
        frame: Frame,
        arguments: Arguments,
    ) -> i32 {
        self.pass(arguments, frame.0.into());
        // SAFETY: `pass` has just written these slots, and the native cannot reach them.
        let passed =
            unsafe { slice::from_raw_parts(self.frame.add(frame.0.into()), arguments.0.into()) };
        self.call.natives.call(native.0, passed, &mut self.call.regions)
    }
}
