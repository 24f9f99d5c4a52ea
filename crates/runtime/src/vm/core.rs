//! The VM's registers, and every unchecked use of them.
//!
//! Invariant: `next` points into verified code, and `frame` at the frame of the function that it is
//! in, with room above for all that the function's bound reserves. Handlers keep it so by passing
//! only the operands of the instruction that was just fetched. The checks named below are those of
//! `verify::function`.

#![allow(unsafe_code)]

use core::slice;

use super::memory::Pointer;
use super::{Buffer, COMPACT, LONGEST_CHAIN, Regions, Trap, Vm};
use crate::bytecode::operand::{Arguments, Back, Base, Frame, Function, In, Length, Native, Out};
use crate::bytecode::operand::{Stride, Target, Targets};
use crate::bytecode::pairs::{self, HANDLERS};
use crate::bytecode::set::{Perform, SINGLES};
use crate::bytecode::{FunctionHeader, Kind, Opcode};
use crate::host::{Natives, Status};
use crate::{Module, Scalar};

/// `Ok` to go on with the instruction that follows.
pub(crate) type Flow = Result<(), Stop>;

pub(crate) enum Stop {
    /// Control goes on elsewhere. Each way has a dispatch of its own, which is predicted apart.
    Jumped,
    /// The call has its outcome.
    Ended,
}

/// Runs one instruction, whose opcode has been fetched. It takes the registers, then the length of
/// the chain that is left.
pub(crate) type Handler = fn(*const u8, *mut u64, &mut Call, *mut u8, u32);

/// In place of an operand's place, where none stands for the register of a link.
pub(crate) const NO_LINK: u8 = u8::MAX;

/// What one call of an entry keeps in memory.
#[repr(C)]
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
    /// Operators and types are not constants here, so their code is better called than inlined.
    pub(super) is_general: bool,
    /// The value that the first of a link hands to the second.
    linked: u64,
}

/// Slot 0 of a frame holds the caller's place in the code, its frame's size and the slot for the
/// result, at these bits. In an entry's frame it is 0.
const LINK_FRAME: u32 = 32;
const LINK_RESULT: u32 = 48;

impl<'a> Call<'a> {
    /// Runs an entry. If there is a `meter`, it sees the code offset and the first slot of the frame
    /// before each instruction.
    #[inline(always)]
    pub(super) fn run(
        vm: &'a mut Vm,
        (entry, arguments): (u32, &[u64]),
        buffers: &'a mut [Buffer],
        natives: &'a mut dyn Natives,
        mut meter: Option<impl FnMut(usize, usize)>,
    ) -> Result<Status, Trap> {
        let (module, sections) = (vm.module, vm.module.sections());
        let header = sections.entry(entry).and_then(|function| sections.function(function));
        let header = header.filter(|header| header.parameters as usize == arguments.len());
        let start = header.ok_or(Trap::NoSuchEntry)?.start as usize;
        let (link, parameters) = vm.slots.split_first_mut().ok_or(Trap::TooLittleMemory)?;
        *link = 0;
        parameters[..arguments.len()].copy_from_slice(arguments);
        // `Vm::new` has checked the sizes of the slots and the instance.
        let (code, slots) = (sections.code.as_ptr(), vm.slots.as_mut_ptr());
        let (next, regions) = (code.wrapping_add(start), Regions::new());
        let call = &mut Self { regions, module, natives, next, frame: slots, outcome: None };
        let instance = call.regions.fill(vm.instance, sections.constants, buffers)?;
        loop {
            let core = Core::new(call.next, call.frame, call, instance);
            match &mut meter {
                Some(meter) => {
                    let frame = (core.frame.addr() - slots.addr()) / size_of::<u64>();
                    meter(core.next.addr() - code.addr(), frame);
                    core.step(|_| general);
                }
                None if COMPACT => core.step(|opcode| {
                    let singles: &'static [Handler] = &SINGLES;
                    singles[usize::from(opcode.number())]
                }),
                None => resume(core.next, core.frame, core.call, instance),
            }
            if let Some(outcome) = call.outcome {
                return outcome;
            }
        }
    }
}

/// Starts a chain. It is out of line so that no other crate names the table of handlers, which would
/// cost each dispatch a load.
#[inline(never)]
fn resume(next: *const u8, frame: *mut u64, call: &mut Call, instance: *mut u8) {
    Core::new(next, frame, call, instance).dispatch(LONGEST_CHAIN);
}

/// The [`Handler`] of an instruction.
pub(crate) fn alone<A: Perform>(
    next: *const u8,
    frame: *mut u64,
    call: &mut Call,
    instance: *mut u8,
    chain: u32,
) {
    let mut core = Core::new(next, frame, call, instance);
    let flow = A::perform(&mut core, NO_LINK);
    core.follow(flow, chain);
}

/// The [`Handler`] of any instruction, which it looks up. It is small, and slow.
pub(crate) fn general(
    next: *const u8,
    frame: *mut u64,
    call: &mut Call,
    instance: *mut u8,
    chain: u32,
) {
    let mut core = Core {
        is_general: true,
        ..Core::new(next.wrapping_sub(size_of::<u16>()), frame, call, instance)
    };
    let flow = core.fetch_opcode().action().perform(&mut core);
    core.follow(flow, chain);
}

/// The [`Handler`] of a pair. `B` is next if `A` falls through. In a link, `A`'s first operand is its
/// result, and `LINK` is the place of the operand of `B` that takes it.
pub(crate) fn both<A: Perform, B: Perform, const LINK: u8>(
    next: *const u8,
    frame: *mut u64,
    call: &mut Call,
    instance: *mut u8,
    chain: u32,
) {
    let mut core = Core::new(next, frame, call, instance);
    let result = if LINK == NO_LINK { NO_LINK } else { 0 };
    if let stop @ Err(_) = A::perform(&mut core, result) {
        return core.follow(stop, chain);
    }
    core.fetch::<{ size_of::<u16>() }>();
    let flow = B::perform(&mut core, LINK);
    core.follow(flow, chain);
}

impl<'c, 'a> Core<'c, 'a> {
    #[inline(always)]
    fn new(next: *const u8, frame: *mut u64, call: &'c mut Call<'a>, instance: *mut u8) -> Self {
        Self { next, frame, call, instance, is_general: false, linked: 0 }
    }

    #[inline(always)]
    fn dispatch(mut self, chain: u32) {
        let number = u16::from_le_bytes(self.fetch());
        // SAFETY: every instruction that control reaches has been decoded.
        let handler = unsafe { HANDLERS.get_unchecked(usize::from(number)).unwrap_unchecked() };
        handler(self.next, self.frame, self.call, self.instance, chain);
    }

    #[inline(always)]
    fn fetch_opcode(&mut self) -> Opcode {
        // SAFETY: as in `dispatch`.
        unsafe { pairs::split(u16::from_le_bytes(self.fetch())).unwrap_unchecked().0 }
    }

    /// Runs one instruction, even if it is the first of a pair.
    #[inline(always)]
    fn step(mut self, handler: impl Fn(Opcode) -> Handler) {
        handler(self.fetch_opcode())(self.next, self.frame, self.call, self.instance, 1);
    }

    #[inline(always)]
    fn follow(self, flow: Flow, chain: u32) {
        match flow {
            Ok(()) => self.go_on(chain),
            Err(Stop::Jumped) => self.go_on(chain),
            Err(Stop::Ended) => {}
        }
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
    pub(super) fn end<T>(&mut self, outcome: Result<Status, Trap>) -> Result<T, Stop> {
        core::hint::cold_path();
        self.call.outcome = Some(outcome);
        Err(Stop::Ended)
    }

    #[inline(always)]
    pub(super) fn regions(&mut self) -> &mut Regions<'a> {
        &mut self.call.regions
    }

    #[inline(always)]
    pub(super) fn instance_bytes(&self) -> u32 {
        self.call.module.sections().instance_bytes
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
        // SAFETY: every operand that names a slot is inside the frame, or is the pipe, which the
        // bound reserves.
        unsafe { self.frame.add(slot.into()).read() }
    }

    #[inline(always)]
    pub(super) fn write(&mut self, slot: u16, value: u64) {
        // SAFETY: as in `read`. No operand that is written names the link.
        unsafe { self.frame.add(slot.into()).write(value) }
    }

    #[inline(always)]
    pub(super) fn get(&self, slot: In) -> u64 {
        if slot.1.0 { self.linked } else { self.read(slot.0) }
    }

    /// The pointer in a slot, with `distance` added to its offset.
    #[inline(always)]
    pub(super) fn pointer(&self, slot: In, distance: u32) -> Pointer {
        let pointer = Pointer::from_bits(self.get(slot));
        Pointer { offset: pointer.offset.wrapping_add(distance), ..pointer }
    }

    /// As [`Self::set`]. An `f32` goes from its register to the slot with no stop in an integer one.
    #[inline(always)]
    pub(super) fn set_as(&mut self, ty: Scalar, slot: Out, value: u64) -> Flow {
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        if ty == Scalar::F32 && !slot.1.0 {
            use core::arch::x86_64::{_mm_castps_pd, _mm_set_ss, _mm_store_sd};
            // SAFETY: as in `write`, and the target has SSE2.
            unsafe {
                let lanes = _mm_castps_pd(_mm_set_ss(f32::from_bits(value as u32)));
                _mm_store_sd(self.frame.add(slot.0.into()).cast(), lanes);
            }
            return Ok(());
        }
        _ = ty;
        self.set(slot, value)
    }

    #[inline(always)]
    pub(super) fn set(&mut self, slot: Out, value: u64) -> Flow {
        if slot.1.0 {
            self.linked = value
        } else {
            self.write(slot.0, value)
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn jump(&mut self, target: Target) -> Flow {
        self.next = self.next.wrapping_add(target.0 as usize);
        Err(Stop::Jumped)
    }

    #[inline(always)]
    pub(super) fn jump_back(&mut self, body: Back) -> Flow {
        self.next = self.next.wrapping_sub(body.0 as usize);
        Err(Stop::Jumped)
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
        (index < length.0.into())
            .then(|| self.field(Base(base.0 + index as u32 * stride.0, base.1), ty))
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
        self.write((link >> LINK_RESULT) as u16, value);
        Ok(())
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
