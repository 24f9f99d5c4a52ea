//! Random loops that count, wrap and compare in every way, run on every input.
//!
//! Each function takes two small inputs and returns how many passes it made. A loop with a bound
//! must end, and within that bound.

use std::process::Command;

use fastrand::Rng;
use plimsoll_trace::run;

use crate::build::{Workshop, function, report};

const FUNCTIONS: usize = 1500;
/// A run is stopped here, which is past every bound that is checked.
const MOST_PASSES: u64 = 1000;

/// Each register's names at 8, 16, 32 and 64 bits.
const REGISTERS: [[&str; 4]; 4] = [
    ["dil", "di", "edi", "rdi"],
    ["sil", "si", "esi", "rsi"],
    ["cl", "cx", "ecx", "rcx"],
    ["dl", "dx", "edx", "rdx"],
];
const CONDITIONS: [&str; 14] =
    ["e", "ne", "ne", "ne", "b", "ae", "be", "a", "l", "ge", "le", "g", "s", "ns"];

struct Writer {
    rng: Rng,
    /// Most instructions of one function share a width.
    width: usize,
}

impl Writer {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn width(&mut self) -> usize {
        if self.rng.u8(..6) == 0 { self.rng.usize(..4) } else { self.width }
    }

    fn constant(&mut self) -> i32 {
        match self.rng.u8(..4) {
            0 => self.rng.i32(-128..128),
            1 => [-128, -127, -2, -1, 0, 126, 127][self.rng.usize(..7)],
            _ => self.rng.i32(-4..13),
        }
    }

    fn register(&mut self, width: usize) -> &'static str {
        REGISTERS[self.rng.usize(..4)][width]
    }

    fn binary(&mut self, mnemonic: &str, first: usize) -> String {
        let width = self.width();
        let second =
            if self.rng.bool() { self.constant().to_string() } else { self.register(width).into() };
        format!("{mnemonic} {}, {second}\n", REGISTERS[first][width])
    }

    fn any(&mut self) -> String {
        let (target, width, condition) =
            (self.rng.usize(..4), self.width(), self.pick(&CONDITIONS));
        let (name, wide) = (REGISTERS[target][width], REGISTERS[target][width.max(2)]);
        match self.rng.u8(..9) {
            0 => format!("{} {name}\n", self.pick(&["neg", "not", "inc", "dec"])),
            1 => format!("{} {name}, {}\n", self.pick(&["shl", "shr", "sar"]), self.rng.u8(1..4)),
            2 => format!("{} {wide}, {}\n", self.pick(&["movzx", "movsx"]), self.register(0)),
            3 => format!(
                "{}cmov{condition} {wide}, {}\n",
                self.binary("cmp", target),
                self.register(width.max(2))
            ),
            4 => format!(
                "{}j{condition} 3f\n{}3:\n",
                self.binary("cmp", target),
                self.any().replace("3:", "").replace("3f", "4f") + "4:\n"
            ),
            5 => format!("{}set{condition} {}\n", self.binary("cmp", target), self.register(0)),
            6 => format!(
                "lea {wide}, [{} + {} * {} + {}]\n",
                self.register(3),
                self.register(3),
                1 << self.rng.u8(..3),
                self.constant()
            ),
            _ => {
                let mnemonic = self.pick(&["mov", "add", "sub", "and", "and", "or", "xor"]);
                self.binary(mnemonic, target)
            }
        }
    }

    fn step(&mut self, counter: usize) -> String {
        let width = self.width();
        let name = REGISTERS[counter][width];
        match self.rng.u8(..8) {
            0 => format!("inc {name}\n"),
            1 => format!("dec {name}\n"),
            2 => format!("{} {name}, 1\n", self.pick(&["shl", "shr"])),
            _ => format!(
                "{} {name}, {}\n",
                self.pick(&["add", "sub"]),
                self.pick(&["1", "2", "3", "4", "6", "8", "12", "100"])
            ),
        }
    }

    fn function(&mut self) -> String {
        self.width = self.rng.usize(..4);
        let mut text = format!(
            "xor eax, eax; and edi, 255; and esi, 15; mov rcx, {}; mov rdx, {}\n",
            self.constant(),
            self.constant()
        );
        for _ in 0..self.rng.u8(..4) {
            text += &self.any();
        }
        let counter = self.rng.usize(..4);
        if self.rng.bool() {
            text += &format!("{}j{} 2f\n", self.binary("cmp", counter), self.pick(&CONDITIONS));
        }
        // The limit is read from memory, where the analyser cannot see it.
        text += "1: inc rax; cmp rax, [rip + most]; je 2f\n";
        if self.rng.u8(..4) == 0 {
            text += &self.any();
        }
        if self.rng.u8(..4) == 0 {
            let other = self.rng.usize(..4);
            text += &self.step(other);
        }
        text += &self.step(counter);
        if self.rng.u8(..4) > 0 {
            text += &self.binary("cmp", counter);
        }
        text + &format!("j{} 1b\n2: ret", self.pick(&CONDITIONS))
    }
}

#[test]
fn no_run_makes_more_passes_than_its_bound() {
    let mut writer = Writer { rng: Rng::with_seed(1), width: 0 };
    let bodies: Vec<String> = (0..FUNCTIONS).map(|_| writer.function()).collect();
    let names: Vec<String> = (0..FUNCTIONS).map(|index| format!("f{index}")).collect();
    let functions: String =
        names.iter().zip(&bodies).map(|(name, body)| function(name, body)).collect();
    let workshop = Workshop::default();
    let text = format!(
        ".intel_syntax noprefix\n{functions}.data\n.globl functions, most\nmost: .quad {MOST_PASSES}\nfunctions: .quad {}, 0\n",
        names.join(", ")
    );
    let program = workshop.clang(
        "counters",
        "-O1 -no-pie -fuse-ld=lld",
        &[&crate::build::code("counters.c"), &workshop.write("f.s", &text)],
    );
    let printed = String::from_utf8(run(&mut Command::new(&program))).unwrap();
    let report = report(&program, &names.iter().map(String::as_str).collect::<Vec<_>>());
    let (mut ending, mut bounded, mut exact) = (0, 0, 0);
    for ((entry, line), body) in report.entries.iter().zip(printed.lines()).zip(&bodies) {
        let seen: u64 = line.parse().unwrap();
        ending += usize::from(seen < MOST_PASSES);
        if entry.instructions.bound().is_some() {
            let bound = entry.loops.first().map_or(0, |found| found.passes);
            assert!(seen <= bound, "{seen} passes, bound {bound}:\n{body}");
            bounded += usize::from(bound < MOST_PASSES);
            exact += usize::from(seen == bound);
        }
    }
    println!("{ending} end, {bounded} bounded, {exact} exactly");
    assert!(bounded * 3 >= ending * 2, "only {bounded} of {ending} loops that end got a bound");
}
