//! The bounds of every example and kernel, against what their machine code does when it runs.

#![cfg(feature = "llvm")]

mod awkward;
mod programs;
mod worst;

use std::collections::BTreeMap;
use std::fs::File;
use std::process::Command;

use object::{Object, ObjectSection, ObjectSymbol};
use plimsoll_machine::{Entry, Request, analyse};
use plimsoll_trace::{Calls, Guest, Observed, observe, run, runnable_levels};

use self::programs::{Built, examples, kernels};

/// Long enough for a vector loop and its remainder, and short enough to single-step.
const SHORT_SLICE: u32 = 67;

/// No run passes a bound, and the deepest reaches the stack's. Gives each entry with what it used.
fn compare<'a>(built: &'a Built, calls: &Calls, exact: bool) -> Vec<(&'a Entry, Observed)> {
    let compare = |entry: &'a Entry| {
        let seen = Observed::most(&calls[&entry.symbol]);
        let context = format!("{}: saw {seen:?} in {entry:#?}", built.target);
        let stack = entry.stack_bytes.own().expect(&context);
        assert!(seen.stack_bytes <= stack && (seen.stack_bytes == stack || !exact), "{context}");
        assert!(seen.instructions <= entry.instructions.own().expect(&context), "{context}");
        assert!(
            seen.cycles == 0 || seen.cycles <= entry.cycles.own().expect(&context),
            "{context}"
        );
        for (name, used) in &seen.outside {
            let call =
                entry.outside_calls.iter().find(|call| call.symbol == *name).expect(&context);
            assert!(
                used.stack_depth == call.stack_depth && Some(used.calls) <= call.most_calls,
                "{context}"
            );
        }
        (entry, seen)
    };
    built.entries.iter().map(compare).collect()
}

#[test]
fn examples_reach_their_stack_bound_and_never_pass_it() {
    for (source, level) in examples()
        .iter()
        .flat_map(|source| runnable_levels().into_iter().map(move |level| (source, level)))
    {
        let built = Built::new(source, level);
        let host = built.workshop.clang(
            "host",
            "-O1 -I. -no-pie",
            &[&source.with_file_name("host.c"), &built.object],
        );
        let mut command = Command::new(host);
        command.stdin(File::open(source.with_file_name("input.txt")).unwrap());
        compare(&built, &observe(&mut command, &built.names(), &built.natives()), true);
    }
}

#[test]
fn kernels_reach_their_stack_bound_and_never_pass_it() {
    for (source, level) in kernels()
        .iter()
        .flat_map(|source| runnable_levels().into_iter().map(move |level| (source, level)))
    {
        let built = Built::new(source, level);
        let host = built.workshop.clang(
            "host",
            "-O1 -no-pie",
            &[&built.driver(SHORT_SLICE), &built.object],
        );
        compare(&built, &observe(&mut Command::new(host), &built.names(), &[]), true);
    }
}

#[test]
fn kernels_stay_within_their_bounds_under_qemu() {
    /// Each instruction takes a kilobyte of log.
    const MOST_INSTRUCTIONS: u64 = 100_000;
    let targets = ["aarch64", "cortex-m0plus", "cortex-m4", "cortex-m4f"].map(Guest::named);
    let mut traced = 0;
    for (source, guest) in kernels().iter().zip(targets.iter().cycle()) {
        let built = Built::new(source, guest.name);
        if built.most(|entry| &entry.instructions) <= MOST_INSTRUCTIONS {
            let program =
                guest.link(&built.workshop, "-O1", &[&built.driver(SHORT_SLICE), &built.object]);
            compare(&built, &guest.observe(&program, &built.names(), &[]), false);
            traced += 1;
        }
    }
    assert!(traced >= 10, "only {traced} kernels were short enough");
}

fn kernel(name: &str) -> Built {
    Built::new(kernels().iter().find(|path| path.file_stem().unwrap() == name).unwrap(), "x86-64")
}

const SUB_RSP: [u8; 3] = [0x48, 0x83, 0xec];
const ADD_RSP: [u8; 3] = [0x48, 0x83, 0xc4];

/// The stack bound after adding 16 to the size of a frame, in some of the instructions that name it.
fn enlarged(built: &Built, opcodes: &[[u8; 3]]) -> Option<u64> {
    let mut bytes = std::fs::read(&built.object).unwrap();
    let text = object::File::parse(&*bytes)
        .unwrap()
        .section_by_name(".text")
        .unwrap()
        .file_range()
        .unwrap();
    let code = &mut bytes[text.0 as usize..][..text.1 as usize];
    let size = code.windows(4).find(|it| it[..3] == SUB_RSP).expect("the kernel has a frame")[3];
    for at in 3..code.len() {
        if code[at] == size && opcodes.iter().any(|opcode| code[..at].ends_with(opcode)) {
            code[at] += 16;
        }
    }
    let request = Request { entries: vec![built.entries[0].symbol.clone()], ..Request::default() };
    analyse(&bytes, &request).unwrap().entries[0].stack_bytes.bound()
}

#[test]
fn enlarging_a_frame_in_the_objects_bytes_grows_the_bound() {
    let built = kernel("fir_words");
    let before = built.entries[0].stack_bytes.bound().unwrap();
    assert_eq!(enlarged(&built, &[SUB_RSP, ADD_RSP]), Some(before + 16));
    assert_eq!(enlarged(&built, &[SUB_RSP]), None, "it no longer returns to its caller");
}

#[test]
fn llvms_own_frame_sizes_agree() {
    for name in ["fir", "matrix_words", "heap_sort", "cholesky"] {
        let built = kernel(name);
        let listing = built.workshop.write("listing.ll", &built.llvm);
        let flags = [
            "-O3",
            "-relocation-model=pic",
            "-mcpu=x86-64",
            "-stack-size-section",
            "-filetype=obj",
            "-o",
            "-",
        ];
        let elf = run(Command::new("llc-22").args(flags).arg(listing));
        let sizes = frame_sizes(&elf);
        for entry in analyse(&elf, &Request::default()).unwrap().entries {
            // LLVM leaves out the return address.
            let total: u64 = entry
                .deepest_path
                .iter()
                .filter(|frame| frame.bytes > 0)
                .map(|frame| sizes[&frame.function] + 8)
                .sum();
            assert_eq!(entry.stack_bytes.bound(), Some(total), "{entry:#?}");
        }
    }
}

/// Reads `.stack_sizes`: for each function its address, then its size as LEB128.
fn frame_sizes(elf: &[u8]) -> BTreeMap<String, u64> {
    let file = object::File::parse(elf).unwrap();
    let section = file.section_by_name(".stack_sizes").unwrap();
    let size = |(offset, relocation): (u64, object::Relocation)| {
        let is_here = |symbol: &object::Symbol| {
            symbol.kind() == object::SymbolKind::Text
                && symbol.address() == relocation.addend() as u64
        };
        let digits = &section.data().unwrap()[offset as usize + 8..];
        let digits = &digits[..=digits.iter().position(|digit| digit & 0x80 == 0).unwrap()];
        let bytes =
            digits.iter().rev().fold(0, |bytes, digit| bytes << 7 | u64::from(digit & 0x7f));
        (file.symbols().find(is_here).unwrap().name().unwrap().to_owned(), bytes)
    };
    section.relocations().map(size).collect()
}
