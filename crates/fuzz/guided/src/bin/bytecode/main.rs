//! Feeds files to the loader, and runs whatever it accepts.
//!
//! Each piece of memory is an allocation of just its size, so the sanitizer sees any access outside
//! it. Every call is held to its bounds, and must do the same metered as not.

#![no_main]

mod mutate;

use fastrand::Rng;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use plimsoll_runtime::bytecode::Decoded;
use plimsoll_runtime::host::{Memory, Natives, Status};
use plimsoll_runtime::state::{Migration, carry};
use plimsoll_runtime::vm::{Buffer, Region, Trap, Usage, Vm};
use plimsoll_runtime::{LoadError, Module, Note, Trust};

/// Larger modules are verified and not run.
const MOST_COST: u64 = 50_000;
const MOST_BYTES: u32 = 1 << 16;
const MOST_ENTRIES: u32 = 6;

fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    mutate::file(data, size, most, &mut Rng::with_seed(seed.into()))
});

fuzz_target!(|file: &[u8]| {
    let notes = &mut vec![Note::default(); Module::enough_notes(file.len())];
    match Module::verify(file, Trust::Unsigned, notes) {
        Ok(module) if module.worst().cost <= MOST_COST && is_small(&module) => run(&module, notes),
        Ok(_) => {}
        Err(error) => assert_ne!(error, LoadError::TooFewNotes),
    }
    _ = Module::verify(file, Trust::Unsigned, &mut vec![Note::default(); 5]);
});

fn is_small(module: &Module) -> bool {
    module.sections().instance_bytes.max(module.worst().slots) <= MOST_BYTES
}

/// Counts the calls of native 0, and treats arguments as pointers and lengths.
#[derive(Clone, Debug, PartialEq)]
struct Host(u64);

impl Natives for Host {
    fn call(&mut self, native: u32, arguments: &[u64], memory: &mut dyn Memory) -> i32 {
        self.0 += u64::from(native == 0);
        let mut sum = 0u8;
        for (&pointer, &length) in arguments.iter().zip(arguments.iter().skip(1).chain(&[4])) {
            let bytes = memory.bytes(pointer, length as usize).unwrap_or_default();
            sum = bytes.iter().rev().take(8).fold(sum, |sum, &byte| sum.wrapping_add(byte));
            memory.bytes_mut(pointer, 8).into_iter().for_each(|bytes| bytes.fill(sum));
        }
        i32::from(sum == 7)
    }
}

/// All that a call may change, but for the slots.
#[derive(Clone, Debug, PartialEq)]
struct World {
    instance: Vec<u8>,
    buffers: [Vec<u8>; 3],
    host: Host,
}

impl World {
    fn call(
        &mut self,
        module: &Module,
        (entry, arguments): (u32, &[u64]),
        usage: Option<&mut Usage>,
    ) -> Result<Status, Trap> {
        let mut slots = vec![0; module.worst().slots as usize];
        let mut vm = Vm::new(module, &mut self.instance, &mut slots).expect("the sizes are right");
        let [fixed, first, second] = &mut self.buffers;
        let buffers =
            &mut [Buffer::ReadOnly(fixed), Buffer::Writable(first), Buffer::Writable(second)];
        match usage {
            Some(usage) => vm.call_metered(entry, arguments, buffers, &mut self.host, usage),
            None => vm.call(entry, arguments, buffers, &mut self.host),
        }
    }
}

/// The metadata, which the VM never reads, chooses the arguments: two bytes for each.
fn argument(choice: [u8; 2]) -> u64 {
    let [kind, number] = choice;
    match kind % 8 {
        0 => Region::Buffer(kind / 8 % 4).pointer(number.into()),
        1 => Region::Instance.pointer(number.into()),
        2 => Region::Constants.pointer(number.into()),
        3 => (f64::from(number as i8) / 4.0).to_bits(),
        4 => (number as i8 as u64).rotate_left((kind / 8 * 2).into()),
        _ => number.into(),
    }
}

fn run(module: &Module, notes: &mut [Note]) {
    let sections = module.sections();
    let mut choices =
        sections.metadata.as_chunks().0.iter().copied().chain([[8, 0], [16, 0]]).cycle();
    let filled =
        |bytes: u32| (0..bytes).map(|at| ((at * 37) >> (at % 8)) as u8).collect::<Vec<_>>();
    let instance = vec![0; sections.instance_bytes as usize];
    let mut world = World { instance, buffers: [257, 4099, 261].map(filled), host: Host(0) };
    // Code of two shapes may give a NaN two payloads, so only integer code must agree.
    let is_exact = !mutate::instructions(sections.code).any(|(_, it)| has_floats(&it));
    for entry in (0..MOST_ENTRIES.min(sections.entry_count() as u32)).rev() {
        let header = sections.entry(entry).and_then(|it| sections.function(it)).expect("verified");
        let arguments: Vec<_> =
            choices.by_ref().take(header.parameters as usize).map(argument).collect();
        world.host = Host(0);
        let (before, mut metered, mut usage) = (world.clone(), world.clone(), Usage::default());
        let outcome = world.call(module, (entry, &arguments), None);
        let metered_outcome = metered.call(module, (entry, &arguments), Some(&mut usage));

        let bound = module.bounds(notes).unwrap().entry(entry).unwrap();
        assert!(
            usage.cost <= bound.cost && usage.slots <= bound.slots,
            "{usage:?} passes {bound:?}"
        );
        let calls = module.native_calls(0, notes).unwrap().entry(entry).unwrap().cost;
        assert!(world.host.0.max(metered.host.0) <= calls);
        assert!(world.buffers[0] == before.buffers[0], "a read-only buffer was written");
        assert!(!is_exact || (outcome, &world) == (metered_outcome, &metered), "{sections}");

        let mut swapped = before.instance;
        let (old, new) =
            ((module.fields(), &world.instance[..]), (module.fields(), &mut swapped[..]));
        _ = carry(old, new, &Migration::NONE, &mut |_, _| {});
    }
}

fn has_floats(instruction: &Decoded) -> bool {
    use plimsoll_runtime::bytecode::Action::*;
    match instruction.action() {
        Binary(_, ty) | BinaryImmediate(_, ty) | MultiplyAdd(ty) | MultiplySubtract(ty) => {
            ty.is_float()
        }
        _ => false,
    }
}
