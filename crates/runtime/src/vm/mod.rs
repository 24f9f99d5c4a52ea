//! The virtual machine: typed instructions over untagged 64-bit slots.
//!
//! It runs in memory that the host gives it and its own stack has a fixed bound. On any
//! verified module it touches only that memory and stays within the module's bounds.

mod core;
mod handlers;
mod memory;

pub(crate) use self::core::{Core, Flow, Handler, NO_LINK, alone, both, general};
pub use memory::{Buffer, MOST_BUFFERS, Region};

use self::core::{Call, Stop};
use self::memory::Regions;
use crate::Module;
use crate::bytecode::{Decoded, Kind};
use crate::host::{Natives, Status};

/// On bare metal, where stack and flash are scarce, each instruction runs alone, and only the
/// common ones have handlers of their own.
pub(crate) const COMPACT: bool = cfg!(target_os = "none");

/// A handler ends by calling the next, which an optimiser turns into a jump. Nothing relies on
/// that: after this many, they all return to a loop, so the stack has a fixed bound either way.
const LONGEST_CHAIN: u32 = match (COMPACT, cfg!(debug_assertions)) {
    (true, _) => 1,
    (false, true) => 8,
    (false, false) => 512,
};

/// Why a call did not run to a [`Status`]. Compiled code that is called rightly never traps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Trap {
    #[error("the memory given to the VM is smaller than the module needs")]
    TooLittleMemory,
    #[error("the module has no such entry, or it takes another number of arguments")]
    NoSuchEntry,
    #[error("a call takes at most {MOST_BUFFERS} buffers")]
    TooManyBuffers,
    #[error("the bytecode reached outside its memory")]
    OutsideMemory,
    #[error("a loop of the bytecode needs more passes than its cap")]
    CapPassed,
    #[error("the bytecode reached a point that it calls unreachable")]
    Unreachable,
}

/// What one call took, in the terms of a [`crate::Bound`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub cost: u64,
    /// One more than the highest slot that an instruction touched.
    pub slots: u32,
}

/// A module with the memory that it runs in. Only the instance matters between calls.
pub struct Vm<'a> {
    module: &'a Module<'a>,
    instance: &'a mut [u8],
    slots: &'a mut [u64],
}

impl<'a> Vm<'a> {
    /// Needs the module's `instance_bytes`, and as many slots as [`Module::worst`] states.
    #[inline]
    pub fn new(
        module: &'a Module<'a>,
        instance: &'a mut [u8],
        slots: &'a mut [u64],
    ) -> Result<Self, Trap> {
        let instance = instance.get_mut(..module.sections().instance_bytes as usize);
        let slots = slots.get_mut(..module.worst().slots as usize);
        let (instance, slots) = instance.zip(slots).ok_or(Trap::TooLittleMemory)?;
        Ok(Self { module, instance, slots })
    }

    /// Runs an entry. Arguments are canonical bits; [`Region::pointer`] makes those that point
    /// into `buffers`.
    #[inline(always)]
    pub fn call(
        &mut self,
        entry: u32,
        arguments: &[u64],
        buffers: &mut [Buffer],
        natives: &mut dyn Natives,
    ) -> Result<Status, Trap> {
        Call::run(self, (entry, arguments), buffers, natives, None::<fn(_, _)>)
    }

    /// As [`Self::call`], and much slower, adding up what each instruction takes.
    pub fn call_metered(
        &mut self,
        entry: u32,
        arguments: &[u64],
        buffers: &mut [Buffer],
        natives: &mut dyn Natives,
        usage: &mut Usage,
    ) -> Result<Status, Trap> {
        let code = self.module.sections().code;
        Call::run(
            self,
            (entry, arguments),
            buffers,
            natives,
            Some(|offset: usize, frame| {
                Decoded::new(&code[offset..])
                    .iter()
                    .for_each(|decoded| usage.charge(decoded, frame as u64));
            }),
        )
    }
}

impl Module<'_> {
    /// The bytes of the instance or of the constants behind a pointer that the program handed out,
    /// such as that of a `Text` in a result.
    pub fn own_bytes<'a>(
        &'a self,
        instance: &'a [u8],
        pointer: u64,
        length: usize,
    ) -> Option<&'a [u8]> {
        let regions =
            [(Region::Instance, instance), (Region::Constants, self.sections().constants)];
        let within =
            |(region, bytes): (Region, &'a [u8])| bytes.get(region.offset(pointer)? as usize..);
        regions.into_iter().find_map(within)?.get(..length)
    }
}

impl Usage {
    fn charge(&mut self, instruction: &Decoded, frame: u64) {
        self.cost = self.cost.saturating_add(instruction.cost());
        let link = u64::from(instruction.operand(Kind::Function).is_some());
        for (kind, value) in instruction.operands() {
            let end = match kind {
                Kind::In | Kind::Out | Kind::InOut | Kind::Counter => value + 1,
                Kind::Frame => value + link + instruction.operand(Kind::Arguments).unwrap_or(0),
                _ => 0,
            };
            self.slots = self.slots.max((frame + end) as u32);
        }
    }
}
