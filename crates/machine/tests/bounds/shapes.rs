//! The loops and frames of `shapes.c`, single-stepped on their worst inputs.

use std::process::Command;

use plimsoll_trace::{Observed, observe, runnable_levels};

use crate::build::{Workshop, code, report};

/// These are charged a full remainder loop after a full main loop, which no one count needs.
const LOOSE: [&str; 4] = ["shape_blocks", "shape_box", "shape_tetrahedron", "shape_spills"];

fn check(flags: &str) {
    let workshop = Workshop::new();
    let object = workshop.clang(
        "shapes.o",
        &format!("-c -fno-builtin -mno-red-zone {flags}"),
        &[&code("shapes.c")],
    );
    let program =
        workshop.clang("shapes", "-O1 -no-pie -fuse-ld=lld", &[&code("driver.c"), &object]);
    let mut entries = report(&object, &[]).entries;
    entries.retain(|entry| entry.symbol.starts_with("shape_"));
    let names: Vec<&str> = entries.iter().map(|entry| entry.symbol.as_str()).collect();
    let calls = observe(&mut Command::new(&program), &names, &["outside"]);
    for entry in &entries {
        let seen = Observed::most(&calls[&entry.symbol]);
        let context = format!("{flags}: {entry:#?}\n{seen:?}");
        assert_eq!(entry.stack_bytes.own(), Some(seen.stack_bytes), "{context}");
        let instructions = entry.instructions.own().unwrap_or_else(|| panic!("{context}"));
        let percent_over = if LOOSE.contains(&entry.symbol.as_str()) { 35 } else { 10 };
        assert!(
            (seen.instructions..=seen.instructions * (100 + percent_over) / 100)
                .contains(&instructions),
            "{context}"
        );
        let bounds = entry.outside_calls.iter().map(|call| (call.stack_depth, call.most_calls));
        assert!(
            bounds.eq(seen.outside.values().map(|used| (used.stack_depth, Some(used.calls)))),
            "{context}"
        );
    }
}

#[test]
fn optimised_for_each_level() {
    for level in runnable_levels() {
        check(&format!("-O3 -fPIC -march={level}"));
    }
}

#[test]
fn small_with_a_frame_pointer_at_a_fixed_address() {
    check("-Os -fno-pic -fno-omit-frame-pointer");
}

#[test]
fn unoptimised() {
    check("-O0 -fPIC");
}
