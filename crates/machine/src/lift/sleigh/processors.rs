//! The registers, calling convention and SLEIGH description of each instruction set.

use sleigh_config::{processor_aarch64, processor_arm, processor_riscv};

use crate::image::Architecture;
use crate::ir::{Machine, Reg};

pub struct Processor {
    pub machine: Machine,
    /// SLEIGH's names for the machine's registers, in order, separated by spaces.
    pub register_names: &'static str,
    pub description: &'static [u8],
    pub settings: &'static str,
}

pub fn processor(architecture: Architecture) -> Option<&'static Processor> {
    match architecture {
        Architecture::X86_64 => None,
        Architecture::Aarch64 => Some(&AARCH64),
        Architecture::Thumb => Some(&THUMB),
        Architecture::Riscv32 => Some(&RISCV32),
    }
}

const fn registers<const COUNT: usize>(numbers: [u16; COUNT]) -> [Reg; COUNT] {
    let (mut registers, mut index) = ([Reg(0); COUNT], 0);
    while index < COUNT {
        registers[index] = Reg(numbers[index]);
        index += 1;
    }
    registers
}

static AARCH64: Processor = Processor {
    machine: Machine {
        pointer_bits: 64,
        registers: 36,
        first_flag: 32,
        stack_pointer: Reg(31),
        link: Some(Reg(30)),
        // The last points to room for a large result.
        arguments: &registers([0, 1, 2, 3, 4, 5, 6, 7, 8]),
        preserved: &registers([19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29]),
        stack_alignment_log: 4,
        red_zone: 0,
        ignores_lowest_target_bit: false,
    },
    register_names: "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 \
                     x22 x23 x24 x25 x26 x27 x28 x29 x30 sp NG ZR CY OV",
    description: processor_aarch64::SLA_AARCH64,
    settings: processor_aarch64::PSPEC_AARCH64,
};

static THUMB: Processor = Processor {
    machine: Machine {
        pointer_bits: 32,
        registers: 19,
        first_flag: 15,
        stack_pointer: Reg(13),
        link: Some(Reg(14)),
        arguments: &registers([0, 1, 2, 3]),
        preserved: &registers([4, 5, 6, 7, 8, 9, 10, 11]),
        stack_alignment_log: 3,
        red_zone: 0,
        ignores_lowest_target_bit: true,
    },
    register_names: "r0 r1 r2 r3 r4 r5 r6 r7 r8 r9 r10 r11 r12 sp lr NG ZR CY OV",
    description: processor_arm::SLA_ARM8_LE,
    settings: processor_arm::PSPEC_ARMCORTEX,
};

/// Register zero is left out, so each number is one less than in the encoding.
static RISCV32: Processor = Processor {
    machine: Machine {
        pointer_bits: 32,
        registers: 31,
        first_flag: 31,
        stack_pointer: Reg(1),
        link: Some(Reg(0)),
        arguments: &registers([9, 10, 11, 12, 13, 14, 15, 16]),
        preserved: &registers([2, 3, 7, 8, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26]),
        stack_alignment_log: 4,
        red_zone: 0,
        ignores_lowest_target_bit: true,
    },
    register_names: "ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 \
                     s11 t3 t4 t5 t6",
    description: processor_riscv::SLA_RISCV_ILP32D,
    settings: processor_riscv::PSPEC_RV32GC,
};
