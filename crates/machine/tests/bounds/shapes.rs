//! The loops and frames of `shapes.c`, traced on their worst inputs.

use std::path::{Path, PathBuf};
use std::process::Command;

use plimsoll_machine::{Core, Entry, Request, analyse};
use plimsoll_trace::{Calls, Observed, observe, runnable_levels};

use crate::build::{Workshop, code};

/// These are charged a full remainder loop after a full main loop, which no one count needs.
const LOOSE: [&str; 4] = ["shape_blocks", "shape_box", "shape_tetrahedron", "shape_spills"];

/// Unrolled for Thumb, no one test of this loop shows that its counters cannot wrap.
const WRAPS_ON_THUMB: &str = "shape_two_ended";

fn compile(workshop: &Workshop, flags: &str) -> PathBuf {
    workshop.clang("shapes.o", &format!("-c -ffreestanding {flags}"), &[&code("shapes.c")])
}

fn shapes(elf: &Path, core: Option<Core>, wait_states: u32) -> Vec<Entry> {
    let request = Request { core, wait_states, ..Request::default() };
    let mut entries = analyse(&std::fs::read(elf).unwrap(), &request).unwrap().entries;
    entries.retain(|entry| entry.symbol.starts_with("shape_"));
    entries
}

fn names(entries: &[Entry]) -> Vec<&str> {
    entries.iter().map(|entry| entry.symbol.as_str()).collect()
}

fn assert_close(bound: Option<u64>, seen: u64, entry: &Entry, flags: &str) {
    let percent_over = if LOOSE.contains(&entry.symbol.as_str()) { 100 } else { 10 };
    let may_wrap = entry.symbol == WRAPS_ON_THUMB && flags.contains("thumb");
    let most = if may_wrap { u64::MAX } else { seen * (100 + percent_over) / 100 + 8 };
    let is_close = bound.is_some_and(|bound| (seen..=most).contains(&bound));
    assert!(is_close, "{flags}: saw {seen}, bound {bound:?} in {entry:#?}");
}

fn compare(entries: &[Entry], calls: &Calls, flags: &str) {
    for entry in entries {
        let seen = Observed::most(&calls[&entry.symbol]);
        assert_eq!(entry.stack_bytes.own(), Some(seen.stack_bytes), "{flags}: {entry:#?}");
        assert_close(entry.instructions.own(), seen.instructions, entry, flags);
        let bounds = entry.outside_calls.iter().map(|call| (call.stack_depth, call.most_calls));
        let used = seen.outside.values().map(|used| (used.stack_depth, Some(used.calls)));
        assert!(bounds.eq(used), "{flags}: saw {seen:?} in {entry:#?}");
    }
}

fn check_native(flags: &str) {
    let workshop = Workshop::default();
    let object = compile(&workshop, &format!("-mno-red-zone {flags}"));
    let program =
        workshop.clang("shapes", "-O1 -no-pie -fuse-ld=lld", &[&code("driver.c"), &object]);
    let entries = shapes(&object, None, 0);
    compare(&entries, &observe(&mut Command::new(&program), &names(&entries), &["outside"]), flags);
}

#[test]
fn optimised_for_each_level() {
    for level in runnable_levels() {
        check_native(&format!("-O3 -fPIC -march={level}"));
    }
}

#[test]
fn small_with_a_frame_pointer_at_a_fixed_address() {
    check_native("-Os -fno-pic -fno-omit-frame-pointer");
}

#[test]
fn unoptimised() {
    check_native("-O0 -fPIC");
}

#[cfg(feature = "sleigh")]
mod other_processors {
    use plimsoll_trace::{Guest, Simulator};

    use super::*;

    #[test]
    fn under_qemu() {
        let fast = ["aarch64", "cortex-m0plus", "cortex-m4f"].map(|name| (name, "-O3 -fPIC"));
        let small =
            ["aarch64", "cortex-m0plus", "cortex-m4", "ibex"].map(|name| (name, "-Os -fno-pic"));
        for (guest, options) in
            fast.into_iter().chain(small).map(|(name, options)| (Guest::named(name), options))
        {
            let (workshop, flags) = (Workshop::default(), format!("{} {options}", guest.flags));
            let object = compile(&workshop, &flags);
            let program = guest.link(&workshop, "-O1", &[&code("driver.c"), &object]);
            let core = Core::of_target(guest.name);
            let entries = shapes(&object, core, 0);
            compare(&entries, &guest.observe(&program, &names(&entries), &["outside"]), &flags);
            for (entry, linked) in entries.iter().zip(shapes(&program, core, 0)) {
                assert_eq!(entry.cycles.own().is_some(), core.is_some(), "{flags}: {entry:#?}");
                if entry.outside_calls.is_empty() {
                    assert_eq!(linked.stack_bytes, entry.stack_bytes, "{flags}");
                    // Once linked, nothing shows where one absolute table ends and the next begins.
                    let runs_on =
                        entry.symbol == "shape_table_unchecked" && options.contains("no-pic");
                    assert!(
                        linked.instructions == entry.instructions || runs_on,
                        "{flags}: {linked:#?}"
                    );
                }
            }
        }
    }

    fn on_rtl(core: &str) {
        let simulator = Simulator::build(core, Path::new(env!("CARGO_TARGET_TMPDIR")));
        let (workshop, flags) = (
            Workshop::default(),
            format!("{} -O3 -fPIC -falign-functions=4", Guest::named(core).flags),
        );
        let object = compile(&workshop, &flags);
        let program = simulator.link(&workshop, "-O1", &[&code("driver.c"), &object]);
        for wait_states in [0, 1, 4] {
            let entries = shapes(&object, Core::of_target(core), wait_states);
            let calls = simulator.observe(&program, wait_states, &names(&entries), &["outside"]);
            compare(&entries, &calls, &flags);
            for entry in &entries {
                let seen = Observed::most(&calls[&entry.symbol]).cycles;
                assert!(
                    entry.cycles.own() >= Some(seen),
                    "{core}, {wait_states} wait states: saw {seen} in {entry:#?}"
                );
                if wait_states == 0 {
                    assert_close(entry.cycles.own(), seen, entry, &flags);
                }
            }
        }
    }

    #[test]
    fn on_the_rtl_of_picorv32() {
        on_rtl("picorv32");
    }

    #[test]
    fn on_the_rtl_of_ibex() {
        on_rtl("ibex");
    }
}
