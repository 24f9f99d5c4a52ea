//! Formats into `heapless` strings and calls through trait objects. Each `use_` function is an entry.

#![no_std]
#![no_main]

use core::fmt::{self, Write};
use core::hint::black_box;

use cortex_m_rt::{entry, exception};
use heapless::{String, Vec};

trait Filter {
    fn apply(&mut self, sample: u32) -> u32;
}

/// A filter with `WORDS` words of stack.
struct Window<const WORDS: usize>(u32);

impl<const WORDS: usize> Filter for Window<WORDS> {
    fn apply(&mut self, sample: u32) -> u32 {
        self.0 = black_box(&[sample; WORDS])[0];
        self.0
    }
}

#[inline(never)]
fn twice(filter: &mut dyn Filter, sample: u32) -> u32 {
    let once = filter.apply(sample);
    filter.apply(once) ^ 1
}

#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn use_small_object(sample: u32) -> bool {
    twice(&mut Window::<8>(0), sample) != 0
}

#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn use_either_object(sample: u32) -> bool {
    let (mut wide, mut narrow) = (Window::<400>(0), Window::<16>(0));
    twice(if sample > 1 { &mut wide } else { &mut narrow }, sample) != 0
}

#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn use_integers(sample: u32) -> bool {
    let mut line = String::<64>::new();
    write!(line, "{sample} {:#06x} {:>1$} {2}", sample as u8, sample as usize, black_box("ok"))
        .is_ok()
}

#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn use_floats(sample: u32) -> bool {
    let mut line = String::<64>::new();
    write!(line, "{} {:.3}", sample as f32 / 3.0, f64::from(sample) / 7.0).is_ok()
}

struct Volts(u32);

impl fmt::Display for Volts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:03} V", self.0 / 1000, self.0 % 1000)
    }
}

#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn use_display(sample: u32) -> bool {
    let mut line = String::<64>::new();
    write!(line, "supply {}", Volts(sample)).is_ok()
}

#[derive(Debug)]
#[expect(dead_code, reason = "the fields are only formatted")]
struct Reading {
    channel: Option<u8>,
    samples: Vec<u16, 4>,
}

#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn use_debug(sample: u32) -> bool {
    let reading =
        Reading { channel: Some(1), samples: (0..2).map(|it| it + sample as u16).collect() };
    let mut line = String::<256>::new();
    write!(line, "{reading:#?}").is_ok()
}

#[inline(never)]
#[unsafe(no_mangle)]
extern "C" fn use_panic(sample: u32) -> u32 {
    let even = black_box(Some(sample)).unwrap() & !1;
    assert!(even == sample, "{} is odd, as is {:.2}", Volts(sample), sample as f32);
    [1, 2, 3][sample as usize]
}

fn leave(success: bool) -> ! {
    let reason: u32 = if success { 0x20026 } else { 0x20023 };
    loop {
        // SAFETY: this asks the emulator to exit, and touches no memory.
        unsafe { core::arch::asm!("bkpt 0xab", inout("r0") 0x18 => _, in("r1") reason) };
    }
}

#[entry]
fn main() -> ! {
    let sample = black_box(5);
    if cfg!(feature = "report") {
        use_panic(sample);
    }
    let objects = use_small_object(sample) && use_either_object(sample);
    leave(
        objects
            && use_integers(sample)
            && use_floats(sample)
            && use_display(sample)
            && use_debug(sample),
    )
}

#[exception]
fn SysTick() {
    use_small_object(black_box(1));
}

#[panic_handler]
fn panic(panic: &core::panic::PanicInfo<'_>) -> ! {
    leave(cfg!(feature = "report") && write!(String::<128>::new(), "{panic}").is_ok())
}
