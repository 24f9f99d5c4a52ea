//! The virtual machine: typed instructions over untagged 64-bit slots.
//!
//! It runs in memory that the host gives it and never recurses, so its own stack is fixed. On any
//! verified module it touches only that memory and stays within the module's bounds.

mod core;
mod handlers;
mod memory;

pub(crate) use self::core::{Core, Flow};
pub use memory::{Buffer, MOST_BUFFERS, Region};

use self::memory::Regions;
use crate::Module;
use crate::bytecode::{Decoded, Kind, set};
use crate::host::{Natives, Status};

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
    pub fn call(
        &mut self,
        entry: u32,
        arguments: &[u64],
        buffers: &mut [Buffer],
        natives: &mut dyn Natives,
    ) -> Result<Status, Trap> {
        let mut regions = Regions::new(self.instance, self.module.sections().constants, buffers)?;
        let mut core =
            Core::enter(self.module, entry, arguments, self.slots, &mut regions, natives)?;
        loop {
            if let Err(outcome) = set::step(&mut core) {
                return outcome;
            }
        }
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
        let (sections, slots) = (self.module.sections(), self.slots.as_ptr().addr());
        let mut regions = Regions::new(self.instance, sections.constants, buffers)?;
        let mut core =
            Core::enter(self.module, entry, arguments, self.slots, &mut regions, natives)?;
        loop {
            let (offset, frame) = core.position();
            let decoded = Decoded::new(&sections.code[offset..]).ok_or(Trap::Unreachable)?;
            usage.charge(&decoded, ((frame - slots) / size_of::<u64>()) as u64);
            if let Err(outcome) = set::step(&mut core) {
                return outcome;
            }
        }
    }
}

impl Usage {
    fn charge(&mut self, decoded: &Decoded, frame: u64) {
        let instruction = &decoded.instruction;
        self.cost = self.cost.saturating_add(instruction.cost());
        let link = u64::from(instruction.operand(Kind::Function).is_some());
        for (kind, value) in decoded.operands() {
            let end = match kind {
                Kind::In | Kind::Out | Kind::InOut | Kind::Counter => value + 1,
                Kind::Frame => value + link + instruction.operand(Kind::Arguments).unwrap_or(0),
                _ => 0,
            };
            self.slots = self.slots.max((frame + end) as u32);
        }
    }
}
