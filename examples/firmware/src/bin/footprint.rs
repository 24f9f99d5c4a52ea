//! Measures what the loader, the verifier and the VM take of the device. This image holds little
//! else: start-up code, one bytecode file, and what prints the figures.

#![no_std]
#![no_main]

use core::arch::asm;
use core::hint::black_box;

use plimsoll_runtime::host::{Memory, Natives, Status};
use plimsoll_runtime::vm::{Buffer, Region, Vm};
use plimsoll_runtime::{Module, Note, Trust};
use semihosting::io::{Write, stdout};
use semihosting::process::exit;

static FILE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/exercise.pbc"));
const PAINT: u32 = 0xC5C5_C5C5;
const PAINTED_WORDS: usize = 2048;

unsafe extern "C" {
    /// The end of the code and the constants, from `link.x`. Flash starts at 0.
    static __sidata: u8;
}

#[panic_handler]
fn fail(_: &core::panic::PanicInfo) -> ! {
    exit(1)
}

struct Host;

impl Natives for Host {
    fn call(&mut self, _: u32, _: &[u64], _: &mut dyn Memory) -> i32 {
        0
    }
}

/// Paints the free stack, runs `work`, and gives how many bytes of the paint are gone. `work` is
/// inlined, so what it measures is the stack of the functions that it calls.
#[inline(always)]
fn stack_of(work: impl FnOnce()) -> usize {
    let (top, mut depth): (*mut u32, _);
    // SAFETY: the painted words are RAM below the stack pointer, and no interrupt is on. The loops
    // call nothing in a release build, so nothing else lives there.
    unsafe {
        asm!("mov {}, sp", out(reg) top);
        depth = 0;
        while depth < PAINTED_WORDS {
            depth += 1;
            top.sub(depth).write_volatile(PAINT);
        }
        work();
        while top.sub(depth).read_volatile() == PAINT {
            depth -= 1;
        }
    }
    depth * size_of::<u32>()
}

/// `core::fmt` would be a good part of what is measured.
fn print(label: &str, bytes: usize) {
    let digits = [100_000, 10_000, 1000, 100, 10, 1]
        .map(|unit| if bytes < unit { b' ' } else { b'0' + (bytes / unit % 10) as u8 });
    for part in [&digits, &b" bytes of "[..], label.as_bytes(), b"\n"] {
        _ = stdout().and_then(|mut out| out.write_all(part));
    }
}

#[inline(never)]
fn call(vm: &mut Vm, entry: u32, arguments: &[u64], buffers: &mut [Buffer]) -> Option<Status> {
    vm.call(entry, arguments, buffers, black_box(&mut Host)).ok()
}

fn measure() -> Option<()> {
    let (mut notes, mut module) = ([Note::default(); 8], None);
    let verify = black_box::<fn(_, _, &mut [Note]) -> _>(Module::verify);
    let to_load = stack_of(|| module = verify(FILE, Trust::Unsigned, &mut notes).ok());
    let module = module?;

    let (mut instance, mut slots, mut to_call) = ([0; 128], [0; 32], 0);
    let mut vm = Vm::new(&module, &mut instance, &mut slots).ok()?;
    for (name, arguments) in [(b"init", &[][..]), (b"main", &[77, Region::Buffer(0).pointer(0)])] {
        let (entry, mut output) = (module.sections().entry_named(name)?, [0; 8]);
        let (buffers, mut status) = (&mut [Buffer::Writable(&mut output)], None);
        let stack = stack_of(|| status = call(&mut vm, entry, arguments, buffers));
        to_call = to_call.max(stack);
        (status? == Status::OK).then_some(())?;
    }

    let (module_bytes, slot_bytes) = (size_of::<Module>(), module.worst().slot_bytes() as usize);
    print(
        "flash: this whole image but for its bytecode",
        (&raw const __sidata).addr() - FILE.len(),
    );
    print("RAM to load: stack, module and notes", to_load + module_bytes + size_of_val(&notes));
    print("RAM to call: stack, module and slots", to_call + module_bytes + slot_bytes);
    Some(())
}

#[cortex_m_rt::entry]
fn main() -> ! {
    exit(measure().map_or(1, |()| 0))
}
