//! The VM's registers, and every unchecked use of them.
//!
//! Invariant: `next` points into verified code, and `frame` at the frame of the function that it is
//! in, with room above for all that the function's bound reserves. Handlers keep it so by passing
//! only the operands of the instruction that was just fetched. The checks named below are those of
//! `verify::function`.

#![allow(unsafe_code)]

use core::slice;

use super::{Regions, Trap};
use crate::bytecode::operand::{Arguments, Back, Base, Frame, Function, In, Length, Native, Out};
use crate::bytecode::operand::{Stride, Target, Targets};
use crate::bytecode::{FunctionHeader, Kind};
use crate::host::{Natives, Status};
use crate::{Module, Scalar};

/// `Ok` to go on with the next instruction, or how the call ends.
pub(crate) type Flow = Result<(), Result<Status, Trap>>;

pub(crate) struct Core<'a, 'm> {
    next: *const u8,
    frame: *mut u64,
    instance: *mut u8,
    pub(super) regions: &'a mut Regions<'m>,
    module: &'a Module<'a>,
    natives: &'a mut dyn Natives,
}

/// Slot 0 of a frame holds the caller's place in the code, its frame's size and the slot for the
/// result, at these bits. In an entry's frame it is 0.
const LINK_FRAME: u32 = 32;
const LINK_RESULT: u32 = 48;

impl<'a, 'm> Core<'a, 'm> {
    /// `slots` and the instance have the sizes that `Vm::new` checked.
    #[inline(always)]
    pub(super) fn enter(
        module: &'a Module<'a>,
        entry: u32,
        arguments: &[u64],
        slots: &'a mut [u64],
        regions: &'a mut Regions<'m>,
        natives: &'a mut dyn Natives,
    ) -> Result<Self, Trap> {
        let sections = module.sections();
        let header = sections.entry(entry).and_then(|function| sections.function(function));
        let header = header.filter(|header| header.parameters as usize == arguments.len());
        let next =
            sections.code.as_ptr().wrapping_add(header.ok_or(Trap::NoSuchEntry)?.start as usize);
        slots[0] = 0;
        slots[1..=arguments.len()].copy_from_slice(arguments);
        let (frame, instance) = (slots.as_mut_ptr(), regions.instance());
        Ok(Self { next, frame, instance, regions, module, natives })
    }

    /// The offset of the next instruction, and the address of the frame.
    #[inline(always)]
    pub(super) fn position(&self) -> (usize, usize) {
        (self.next.addr() - self.module.sections().code.as_ptr().addr(), self.frame.addr())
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
    pub(crate) fn unknown_opcode(&self) -> ! {
        // SAFETY: every instruction that control reaches has been decoded.
        unsafe { core::hint::unreachable_unchecked() }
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
        let link = self.position().0 as u64
            | u64::from(frame.0) << LINK_FRAME
            | u64::from(to.0) << LINK_RESULT;
        let sections = self.module.sections();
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
            return Err(Ok(if value == 0 { Status::OK } else { Status::DONE }));
        }
        self.next = self.module.sections().code.as_ptr().wrapping_add(link as u32 as usize);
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
        self.natives.call(native.0, passed, self.regions)
    }
}
