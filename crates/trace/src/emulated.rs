//! Traces a program for another processor under QEMU.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Calls, Recorder, Sample, Workshop, read_log};

/// A processor that QEMU can stand in for.
#[derive(Clone, Copy, Debug)]
pub struct Guest {
    /// As Plimsoll names the target.
    pub name: &'static str,
    /// For Clang.
    pub flags: &'static str,
    family: Family,
}

#[derive(Clone, Copy, Debug)]
enum Family {
    Aarch64,
    Thumb,
    Riscv32,
}

pub const GUESTS: [Guest; 6] = [
    Guest { name: "aarch64", flags: "--target=aarch64-unknown-linux-gnu", family: Family::Aarch64 },
    Guest {
        name: "cortex-m0plus",
        flags: "--target=thumbv6m-unknown-none-eabi -mcpu=cortex-m0plus",
        family: Family::Thumb,
    },
    Guest {
        name: "cortex-m4",
        flags: "--target=thumbv7em-unknown-none-eabi -mcpu=cortex-m4 -mfloat-abi=soft",
        family: Family::Thumb,
    },
    Guest {
        name: "cortex-m4f",
        flags: "--target=thumbv7em-unknown-none-eabihf -mcpu=cortex-m4",
        family: Family::Thumb,
    },
    Guest {
        name: "picorv32",
        flags: "--target=riscv32-unknown-none-elf -march=rv32im -mno-relax",
        family: Family::Riscv32,
    },
    Guest {
        name: "ibex",
        flags: "--target=riscv32-unknown-none-elf -march=rv32imc -mno-relax",
        family: Family::Riscv32,
    },
];

/// The state before an instruction.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub pc: u64,
    /// The integer registers in order, without one that is always zero. Then on Arm the flags N, Z, C and V.
    pub registers: Vec<u64>,
}

impl Guest {
    pub fn named(name: &str) -> Guest {
        // The two run the same instructions.
        let name = if name == "hazard3" { "ibex" } else { name };
        *GUESTS.iter().find(|guest| guest.name == name).expect("a known guest")
    }

    /// Links a program that has a `main` and needs no C library.
    pub fn link(&self, workshop: &Workshop, flags: &str, inputs: &[&Path]) -> PathBuf {
        let start = workshop.write("start.S", include_str!("start.S"));
        let flags = format!("{} -ffreestanding -nostdlib -static -fuse-ld=lld {flags}", self.flags);
        workshop.clang("guest", &flags, &[&[start.as_path()], inputs].concat())
    }

    /// The command that runs a program at full speed.
    pub fn command(&self, executable: &Path) -> Command {
        let mut command = Command::new(match self.family {
            Family::Aarch64 => "qemu-aarch64",
            Family::Thumb => "qemu-arm",
            Family::Riscv32 => "qemu-riscv32",
        });
        command.arg(executable).stdin(Stdio::null()).stdout(Stdio::null());
        command
    }

    /// Runs a program to its end, which must be a success, and shows all or some of its addresses.
    pub fn trace(&self, executable: &Path, only: Option<Range<u64>>, visit: impl FnMut(Snapshot)) {
        let mut command = self.command(executable);
        if let Some(only) = only {
            command.env("QEMU_DFILTER", format!("{:#x}..{:#x}", only.start, only.end - 1));
        }
        self.trace_command(command, visit);
    }

    pub(crate) fn trace_command(&self, mut command: Command, mut visit: impl FnMut(Snapshot)) {
        let last_field = match self.family {
            Family::Aarch64 => "PSTATE",
            Family::Thumb => "PSR",
            Family::Riscv32 => "x31/t6",
        };
        // The second is the newer name of the first.
        command.env("QEMU_SINGLESTEP", "1").env("QEMU_ONE_INSN_PER_TB", "1");
        command.env("QEMU_LOG", "cpu,nochain").env("QEMU_LOG_FILENAME", "/dev/stderr");
        let mut snapshot = Snapshot::default();
        read_log(command, |line| {
            let mut words = line.split([' ', '=']).filter(|word| !word.is_empty());
            while let (Some(name), Some(Ok(value))) =
                (words.next(), words.next().map(|hex| u64::from_str_radix(hex, 16)))
            {
                match name.as_bytes() {
                    b"PC" | b"pc" | b"R15" => snapshot.pc = value,
                    b"PSR" | b"XPSR" | b"PSTATE" => {
                        snapshot.registers.extend((28..32).rev().map(|bit| value >> bit & 1))
                    }
                    b"x0/zero" => {}
                    b"SP" | [b'R' | b'X' | b'x', b'0'..=b'9', ..] => snapshot.registers.push(value),
                    _ => {}
                }
                if name.ends_with(last_field) {
                    visit(std::mem::take(&mut snapshot));
                }
            }
        });
    }

    /// Measures each outermost call of some functions.
    pub fn observe(&self, executable: &Path, entries: &[&str], outside: &[&str]) -> Calls {
        self.record(self.command(executable), Recorder::new(executable, entries, outside))
    }

    pub(crate) fn record(&self, command: Command, mut recorder: Recorder) -> Calls {
        let (stack, link) = match self.family {
            Family::Aarch64 => (31, 30),
            Family::Thumb => (13, 14),
            Family::Riscv32 => (1, 0),
        };
        self.trace_command(command, |Snapshot { pc, registers }| {
            let stack = registers[stack];
            recorder.see(Sample { pc, stack, cycles: 0 }, || (stack, registers[link] & !1));
        });
        recorder.calls
    }
}
