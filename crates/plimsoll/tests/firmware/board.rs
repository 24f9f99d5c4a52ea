//! Whole firmware on QEMU's Cortex-M4 board, against the lowest stack pointers of its run.

use std::path::{Path, PathBuf};
use std::process::Command;

use object::{Object, ObjectSymbol};
use plimsoll_trace::{Observed, firmware, run};

use crate::toolchain::{Built, M4_PICOLIBC};
use crate::{Audit, Report, plimsoll, source};

pub fn oven(flags: &str) -> Built {
    let flags = format!("-O2 -g -nostdlib -T {} {flags}", source("code/board.ld").display());
    M4_PICOLIBC.build(&flags, &[&source("code/board.c")])
}

pub fn address(elf: &Path, symbol: &str) -> u64 {
    object::File::parse(&*std::fs::read(elf).unwrap())
        .unwrap()
        .symbol_by_name(symbol)
        .unwrap()
        .address()
}

/// How far the stack pointer went down from each of some tops, within `size` of it.
pub fn depths<const COUNT: usize>(elf: &Path, tops: [u64; COUNT], size: u64) -> [u64; COUNT] {
    let mut depths = [0; COUNT];
    firmware::trace(elf, |snapshot| {
        for (deepest, top) in depths.iter_mut().zip(tops) {
            *deepest = top
                .checked_sub(snapshot.registers[13])
                .filter(|&it| it < size)
                .unwrap_or(0)
                .max(*deepest);
        }
    });
    depths
}

#[test]
fn interrupts_nested_at_the_deepest_point_stay_within_the_bound() {
    for (flags, frame) in [("", 108), ("-mfloat-abi=soft", 36)] {
        let built = oven(flags);
        let report = Report::of(&built.elf, &[], "");
        let [used] = depths(&built.elf, [address(&built.elf, "__StackTop")], 4096);
        let handlers =
            ["slow_handler", "timer_handler", "urgent_handler"].map(|it| report.entry(it) + frame);
        assert_eq!(report.stack("main"), report.entry("reset") + handlers.iter().sum::<u64>());
        // Each frame is charged a word of alignment, which this run does not need.
        assert_eq!(report.stack("main"), used + 3 * 4);
        assert_eq!(report.named("stacks", "main")["headroom_bytes"], 4096 - report.stack("main"));

        let shared =
            "interrupts = { slow_handler = { priority = 3 }, timer_handler = { priority = 3 } }";
        assert_eq!(
            Report::of(&built.elf, &[], shared).stack("main"),
            report.stack("main") - handlers[1]
        );
    }
}

#[test]
fn the_process_stack_is_kept_apart() {
    let built = oven("-DPROCESS");
    let report = Report::of(&built.elf, &[], "");
    let tops = [address(&built.elf, "__StackTop"), address(&built.elf, "stacks") + 1024];
    for (name, used) in ["main", "process"].into_iter().zip(depths(&built.elf, tops, 1024)) {
        assert!(
            (used..used + 200).contains(&report.stack(name)),
            "{name} used {used} of {}",
            report.stack(name)
        );
    }
}

#[test]
fn a_task_is_charged_for_its_context() {
    let built = oven("-DTASKS");
    let report = Report::of(&built.elf, &[], "tasks.sensor_task.stack_bytes = 1024");
    // The context switch stores below the stack pointer, so its share is read from the code.
    let [used] = depths(&built.elf, [address(&built.elf, "stacks") + 2048], 1024);
    assert_eq!(report.stack("sensor_task"), used + 108 + 4 * (16 + 9));
    Audit::of(&built.elf, "", "tasks.sensor_task.stack_bytes = 500")
        .exits(1, &["the stack `sensor_task` may take"]);
    Audit::of(&built.elf, "", "tasks.sensor_task.context_bytes = 36")
        .exits(2, &["saves 100 bytes"]);
}

fn logger(profile: &str, features: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("logger");
    let arguments = [
        "build",
        "--locked",
        "--target",
        firmware::RUST_TARGET,
        "--features",
        features,
        "--profile",
        profile,
        "--target-dir",
    ];
    run(Command::new(env!("CARGO")).current_dir(source("rust")).args(arguments).arg(&folder));
    folder.join(firmware::RUST_TARGET).join(profile.replace("dev", "debug")).join("logger")
}

fn check_rust(profile: &str) {
    let entries = [
        "use_small_object",
        "use_either_object",
        "use_integers",
        "use_floats",
        "use_display",
        "use_debug",
    ];
    let elf = logger(profile, "");
    let (report, calls) = (Report::of(&elf, &entries, ""), firmware::observe(&elf, &entries));
    for name in entries {
        let (bound, used) = (report.entry(name), Observed::most(&calls[name]).stack_bytes);
        println!("{profile}, {name}: run {used}, audit {bound}");
        assert!(
            bound >= used && (bound == used || !name.ends_with("object") || profile == "dev"),
            "{name} used {used} of {bound}"
        );
    }
    let whole = Audit::of(&elf, "", "")
        .exits(0, &["bytes in core::fmt::write", "SysTick (handler)", "`_stack_end`"]);
    assert!(whole.stdout.contains("src/main.rs:"));
}

/// Formatting can panic, so recursions may be left to state, but no call is.
fn check_panic(profile: &str) {
    let (elf, mut facts) = (logger(profile, "report"), String::from("[recursion]"));
    while let Some(obstacle) =
        Report::of(&elf, &[], &facts).named("stacks", "main")["obstacles"].get(0)
    {
        assert_eq!(obstacle["reason"], "recursion", "{obstacle}");
        facts += &format!("\n{} = 1", obstacle["candidates"][0]);
    }
    let [used] = depths(&elf, [address(&elf, "_stack_start")], 1 << 20);
    let bound = Report::of(&elf, &[], &facts).entry("Reset");
    println!("{profile}, a panic that formats: run {used}, audit {bound}, with {facts:?}");
    assert!(bound >= used, "a panic used {used} of {bound}");
}

#[test]
fn rust_firmware_is_bounded_through_trait_objects_and_formatting() {
    check_rust("release");
    check_panic("release");
}

#[test]
#[ignore = "a long run"]
fn rust_firmware_at_every_level() {
    ["dev", "release", "small"].into_iter().for_each(check_rust);
    ["release", "small"].into_iter().for_each(check_panic);
}

#[test]
fn the_example_firmware_gets_one_total() {
    let elf = firmware::example(&plimsoll()).join("firmware");
    let facts =
        std::fs::read_to_string(source("../../../../examples/firmware/facts.toml")).unwrap();
    let report = Audit::of(&elf, "--json", &facts).exits(0, &["the certificate holds"]).report();
    let [used] = depths(&elf, [address(&elf, "_stack_start")], 1 << 20);
    println!("run {used}, audit {}, with handlers {}", report.entry("Reset"), report.stack("main"));
    assert!(report.entry("Reset") >= used && report.stack("main") > report.entry("Reset"));
}
