//! Random instructions on random operands, lifted and run under QEMU.
//!
//! SLEIGH's descriptions were written for reading code, and some give wrong values. This finds them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use plimsoll_trace::{Guest, Snapshot, Workshop};

use super::lifting::Shadow;
use crate::ir::Control;

/// A case is a call that sets the registers, the instruction, and a jump to the next case.
const CASE_BYTES: u64 = 12;
const POOL_WORDS: usize = 1024 + 32;

/// Random bits, and how many of the four bytes are the instruction. A `nop` follows a short one.
fn candidate(guest: &str, rng: &mut Rng) -> (u32, usize) {
    // Fields of all zeros or all ones pick out many of the rarer instructions.
    let mut word = rng.u32(..);
    for _ in 0..rng.u8(..3) {
        let field = ((1 << rng.u8(3..7)) - 1) << rng.u8(..24);
        word = if rng.bool() { word | field } else { word & !field };
    }
    match (guest, rng.u8(..4)) {
        ("aarch64", 0 | 1) => (word & !0x0c00_0000 | [0x1000_0000, 0x0800_0000][rng.usize(..2)], 4),
        ("aarch64", _) => (word, 4),
        ("ibex", 0) => ((word & 0xfffc) + rng.u32(..3) + 0x0001_0000, 2),
        ("ibex", 1) => (word & 0x41ff_ff80 | rng.u32(..2) << 25 | 0x33, 4),
        ("ibex", _) => (word | 3, 4),
        (_, 0) => ((word & 0xffff) % 0xe800 + 0xbf00_0000, 2),
        _ => (word | [0xe800, 0xf000][rng.usize(..2)], 4),
    }
}

/// Those of some encodings that LLVM knows as well-defined instructions, each with its text.
fn defined(workshop: &Workshop, target: &str, candidates: &[(u32, usize)]) -> Vec<(u32, String)> {
    let disassemble = |candidates: &[&(u32, usize)]| {
        let line =
            |&&(word, bytes): &&(u32, usize)| format!("{:?}\n", &word.to_le_bytes()[..bytes]);
        let listing = workshop.write("listing", candidates.iter().map(line).collect::<String>());
        let output = Command::new("llvm-mc-22")
            .arg("--disassemble")
            .args(target.split(' '))
            .arg(listing)
            .output()
            .unwrap();
        [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap())
    };
    // Each `it` would change how LLVM reads what follows.
    let all: Vec<_> =
        candidates.iter().filter(|(word, bytes)| *bytes == 4 || word & 0xff00 != 0xbf00).collect();
    let [_, warnings] = disassemble(&all);
    let doubted: BTreeSet<usize> =
        warnings.lines().filter_map(|line| line.split(':').nth(1)?.parse().ok()).collect();
    let good: Vec<_> = all
        .into_iter()
        .zip(1..)
        .filter(|(_, line)| !doubted.contains(line))
        .map(|it| it.0)
        .collect();
    let [text, _] = disassemble(&good);
    let texts: Vec<_> = text
        .lines()
        .filter(|line| line.trim().starts_with(char::is_alphabetic))
        .map(|line| line.trim().replace('\t', " "))
        .collect();
    assert_eq!(texts.len(), good.len());
    good.into_iter().map(|candidate| candidate.0).zip(texts).collect()
}

/// Edge values, small numbers, and pointers to constant and to writable memory.
fn pool(rng: &mut Rng, bits: u32) -> String {
    let word = |_| match rng.u8(..6) {
        0 => format!("WORD pool + {}\n", 16 * rng.u32(64..128)),
        1 => format!("WORD scratch + {}\n", 16 * rng.u32(..64)),
        2 => format!("WORD {}\n", rng.i64(-2..40)),
        3 => format!("WORD {}\n", (1u64 << (8 * rng.u32(1..=bits / 8) - 1)) - rng.u64(..2)),
        _ => format!("WORD {}\n", rng.u64(..) >> (64 - bits)),
    };
    (0..POOL_WORDS).map(word).collect()
}

fn check(name: &str, target: &str, bits: u32, count: usize) {
    let (guest, workshop, mut rng) = (Guest::named(name), Workshop::default(), Rng::with_seed(7));
    workshop.write("pool.inc", pool(&mut rng, bits));
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/code/cases.S");
    let build = |words: Vec<u32>| {
        workshop.write(
            "cases.inc",
            words.iter().map(|word| format!("case {word}\n")).collect::<String>(),
        );
        let program = workshop.clang(
            "cases",
            &format!("{} -I. -nostdlib -static -fuse-ld=lld", guest.flags),
            &[&source],
        );
        let shadow = Shadow::new(&program);
        (shadow.image.function_named("cases").unwrap() + 4, program, shadow)
    };
    // Every encoding is lifted, valid or not, since none may crash the decoder.
    let mut candidates: Vec<_> = (0..count).map(|_| candidate(name, &mut rng)).collect();
    let (first, _, mut shadow) = build(candidates.iter().map(|candidate| candidate.0).collect());
    let mut addresses = (first..).step_by(CASE_BYTES as usize);
    candidates.retain(|_| {
        shadow
            .lifter
            .lift(&shadow.image, addresses.next().unwrap().into())
            .is_ok_and(|lifted| lifted.control == Control::Next)
    });
    let mut cases = defined(&workshop, target, &candidates);
    // QEMU runs the A profile's system instructions, not the M profile's, and makes real system calls.
    let system = ["mrs", "msr", "cps", "svc", "bkpt", "ecall", "ebreak"];
    cases.retain(|case| bits == 64 || !system.iter().any(|name| case.1.starts_with(name)));

    let (first, program, mut shadow) = build(cases.iter().map(|case| case.0).collect());
    let (mut before, mut compared, mut wrong) = (None::<Snapshot>, 0, BTreeMap::new());
    guest.trace(&program, Some(first..first + CASE_BYTES * cases.len() as u64), |after| {
        let Some(before) = before
            .replace(after.clone())
            .filter(|before| (before.pc - first) % CASE_BYTES == 0 && after.pc - before.pc <= 4)
        else {
            return;
        };
        compared += 1;
        if let Err(disagreement) = shadow.compare_one(before.clone(), &after) {
            let (word, text) = &cases[((before.pc - first) / CASE_BYTES) as usize];
            wrong
                .entry(text.split(' ').next().unwrap())
                .or_insert(format!("{word:08x} {text}: {disagreement}"));
        }
    });
    assert!(wrong.is_empty(), "{:#?}", wrong.values().collect::<Vec<_>>());
    assert!(compared > count / 10, "only {compared} instructions ran");
}

#[test]
fn aarch64() {
    check("aarch64", "-triple=aarch64", 64, 40_000);
}

#[test]
fn thumb() {
    check("cortex-m4f", "-triple=thumbv7em -mcpu=cortex-m4", 32, 40_000);
}

#[test]
fn riscv() {
    check("ibex", "-triple=riscv32 -mattr=+m,+c", 32, 10_000);
}
