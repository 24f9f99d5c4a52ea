//! The program on the VM: loading it within limits, stepping it, and replacing it.

use plimsoll_runtime::host::{Memory, Natives, Status};
use plimsoll_runtime::state::{Migration, carry};
use plimsoll_runtime::vm::{Buffer, Region, Vm};
use plimsoll_runtime::{Limits, Module, Note, Trust};
use semihosting::println;

const INSTANCE_BYTES: usize = 64;
const SLOTS: usize = 16;
const NOTES: usize = 8;
const LIMITS: Limits =
    Limits { cost: 200, instance_bytes: INSTANCE_BYTES as u32, slots: SLOTS as u32 };

pub struct Schedule {
    module: Module<'static>,
    main: u32,
    panel: Panel,
    instance: [u8; INSTANCE_BYTES],
}

/// The host's side of `panel::announce`, with the number that the module gives it.
struct Panel {
    announce: Option<u32>,
    announced: Option<i32>,
}

impl Natives for Panel {
    fn call(&mut self, native: u32, arguments: &[u64], _: &mut dyn Memory) -> i32 {
        let (true, &[degrees]) = (Some(native) == self.announce, arguments) else { return 1 };
        self.announced = Some(degrees as i32);
        0
    }
}

impl Schedule {
    /// Refuses a file that is damaged, or too slow or too large for this device.
    pub fn load(file: &'static [u8]) -> Option<Self> {
        let verified = Module::verify(file, Trust::Unsigned, &mut [Note::default(); NOTES]);
        let module = verified.inspect_err(|error| println!("refused: {error}")).ok()?;
        let module =
            module.within(LIMITS).inspect_err(|error| println!("refused: {error}")).ok()?;
        let sections = module.sections();
        let (init, main) = (sections.entry_named(b"init")?, sections.entry_named(b"main")?);
        let announce = sections.natives_named(b"panel::announce").next();
        let panel = Panel { announce, announced: None };
        let mut schedule = Self { module, main, panel, instance: [0; _] };
        schedule.call(init, &[], &mut [])?;
        Some(schedule)
    }

    /// The old code goes on, with its state as it was, unless all of the data carries over.
    pub fn replace(&mut self, file: &'static [u8]) {
        let Some(mut next) = Self::load(file) else { return };
        let old = (self.module.fields(), &self.instance[..]);
        let new = (next.module.fields(), &mut next.instance[..]);
        let carried = carry(old, new, &Migration::NONE, &mut |field, refusal| {
            println!("refused: {}: {refusal}", str::from_utf8(field).unwrap_or("?"))
        });
        if carried.is_ok() {
            *self = next;
            println!("swapped");
        }
    }

    pub fn set_degrees(&mut self, degrees: i32) {
        if let Some(place) =
            self.module.fields().shared(b"recipe.degrees").filter(|it| it.len() == 4)
        {
            self.instance[place].copy_from_slice(&degrees.to_le_bytes());
        }
    }

    /// Gives the temperature to aim for.
    pub fn step(&mut self, measured: i32) -> Option<i32> {
        let mut target = [0; 4];
        let arguments = [i64::from(measured) as u64, Region::Buffer(0).pointer(0)];
        self.call(self.main, &arguments, &mut [Buffer::Writable(&mut target)])?;
        if let Some(warmest) = self.panel.announced.take() {
            println!("cooling, from at most {warmest}");
        }
        Some(i32::from_le_bytes(target))
    }

    fn call(&mut self, entry: u32, arguments: &[u64], buffers: &mut [Buffer]) -> Option<()> {
        let mut slots = [0; SLOTS];
        let mut vm = Vm::new(&self.module, &mut self.instance, &mut slots).ok()?;
        (vm.call(entry, arguments, buffers, &mut self.panel) == Ok(Status::OK)).then_some(())
    }
}
