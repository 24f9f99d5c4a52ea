//! An oven with no allocator. Its controller is native code, linked in. Its schedule is bytecode,
//! which runs in place from flash and is replaced while the oven is hot.

#![no_std]
#![no_main]

mod schedule;

use semihosting::println;

use crate::schedule::Schedule;

include!(concat!(env!("OUT_DIR"), "/pid.rs"));

/// A real device would receive the last two over a wire, and hold keys for their signatures.
static FILES: [&[u8]; 3] = [
    include_bytes!(concat!(env!("OUT_DIR"), "/steady.pbc")),
    include_bytes!(concat!(env!("OUT_DIR"), "/brief.pbc")),
    include_bytes!(concat!(env!("OUT_DIR"), "/ramped.pbc")),
];

#[panic_handler]
fn fail(panic: &core::panic::PanicInfo) -> ! {
    println!("{panic}");
    semihosting::process::exit(1)
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let [steady, brief, ramped] = FILES;
    let mut controller = pid::State::new();
    (controller.proportional, controller.integral, controller.derivative) = (0.08, 0.004, 0.05);
    let mut schedule = Schedule::load(steady).expect("the first schedule loads");
    schedule.set_degrees(150);

    let mut temperature = 20.0;
    for second in 1..=240 {
        match second {
            90 => schedule.replace(&ramped[..100]),
            95 => schedule.replace(brief),
            100 => schedule.replace(ramped),
            _ => {}
        }
        let target = schedule.step(temperature as i32).expect("the schedule does not fault");
        let reading = pid::Reading { target: target as f32, measured: temperature };
        let power = controller.step(&reading).expect("the controller is proved not to fault");
        temperature += 4.0 * power - 0.02 * (temperature - 20.0);
        if second % 40 == 0 {
            println!("{second} s: target {target}, oven {}", temperature as i32);
        }
    }
    semihosting::process::exit(0)
}
