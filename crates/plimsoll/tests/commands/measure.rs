//! `plimsoll measure`, against what `build` and LLVM's tools say of the same programs.

use crate::{Folder, json};

const SIZES: &str = "use host::play(i32) -> i32
export fn small(x: i32) -> i32 { x bxor 1 }
export fn large(xs: &mut [i32; 2000]) {
    for i in 1..2000 { xs[i] = xs[i - 1].wrapping_mul(xs[i]) bor 1; }
}
export fn narrow(i: u8) -> i32 { [4, 5, 6, 7][i] }
export fn doomed(x: i32) -> i32 { 1 / (x bxor x) }
export fn loud(x: i32) -> i32 { host::play(x) }
";

const STREAM: &str = "yield main(x: i32) -> i32 { let y = yield x; y }\n";

#[test]
fn the_derived_figures_are_those_of_build() {
    let folder = Folder::with(&[("sizes.plim", SIZES)]);
    let measured = json(&folder.plimsoll("measure sizes.plim --json").succeeds());
    let built = folder.plimsoll("build sizes.plim --emit obj,bytecode,llvm --json").succeeds();
    let (program, built) = (&measured["programs"][0], json(&built));
    let entries = program["entries"].as_array().unwrap();
    assert_eq!(entries.len(), 5);
    let sizes = folder.tool("llvm-nm-22 --print-size --radix=d sizes.o").succeeds();
    for (entry, bounds) in entries.iter().zip(built["entries"].as_array().unwrap()) {
        let own = bounds.get("own").unwrap_or(bounds);
        assert!(["symbol", "vm_cost", "vm_slot_bytes"].iter().all(|key| entry[key] == bounds[key]));
        assert!(["stack_bytes", "instructions"].iter().all(|key| entry[key] == own[key]));
    }
    let small = sizes.lines().find(|it| it.ends_with(" sizes_small")).unwrap();
    assert_eq!(entries[0]["code_bytes"], small.split(' ').nth(1).unwrap().parse::<u64>().unwrap());
    assert_eq!(program["shipped"]["allocas"], folder.text("sizes.ll").matches("= alloca").count());

    // No entry calls another function, so each has one frame.
    let stacks = built["entries"].as_array().unwrap().iter().map(|it| it.get("own").unwrap_or(it));
    let frames: u64 = stacks.map(|it| it["stack_bytes"].as_u64().unwrap()).sum();
    assert_eq!(program["shipped"]["frame_bytes"], frames);
    assert!(program["unoptimised"]["frame_bytes"].as_u64() > Some(frames));
    assert_eq!(measured["vm_cost_against_instructions"]["pairs"], 10);

    let timed: Vec<_> = entries.iter().map(|it| it["times"]["vm_ns"].is_number()).collect();
    assert_eq!(timed, [true, true, true, false, true]);
    assert!(entries[3]["untimed"].as_str().unwrap().contains("division at sizes.plim:7"));
    assert_eq!(measured["estimate"]["vm_to_native_factor"]["entries"], 3);
}

#[test]
fn llvm_turns_the_allocations_that_it_is_given_into_registers() {
    let source = include_str!("../../../../examples/pid/pid.plim");
    let measured =
        json(&Folder::with(&[("p.plim", source)]).plimsoll("measure p.plim --json").succeeds());
    let [before, after] =
        ["unoptimised", "shipped"].map(|it| &measured["programs"][0][it]["allocas"]);
    assert!(before.as_u64() > Some(0) && after == 0, "{measured}");
}

#[test]
fn the_text_always_has_the_resolution_and_calls_the_factor_an_estimate() {
    let folder = Folder::with(&[("once.plim", STREAM), ("bad.plim", "fn main( {")]);
    let text = folder.plimsoll("measure once.plim once.plim").succeeds();
    assert!(text.contains("tau undefined, with 0 inversions and 0 ties in 0 ordered pairs of 1"));
    assert!(text.contains("resolution 0.0%, 1 magnitudes"), "{text}");
    assert!(text.contains("VM-to-native factor (an estimate): median"), "{text}");

    let text = folder
        .plimsoll("measure bad.plim once.plim --target ibex")
        .fails(1, &["bad.plim is left out"]);
    assert!(text.contains("once_step was not timed: this processor cannot run code for `ibex`"));
    folder.plimsoll("measure absent.plim").fails(2, &["absent.plim"]);
}
