//! The instructions that start-up code, handlers and kernels use: system calls, breakpoints, the
//! return from a trap, and moves to and from the registers that choose stacks and handlers.

use crate::image::Architecture;
use crate::ir::{Binary, Builder, Control, Machine, Op, Operand, Reg, SystemEffect};
use crate::lift::RISCV_TRAP_RETURNS;

/// Of a system call.
const MOST_ARGUMENTS: usize = 6;

/// An instruction's operations, where it goes, and its size.
pub type Lifted = (Vec<Op>, Control, u64);

/// Gives `None` for any other instruction.
pub fn lift(
    architecture: Architecture,
    machine: &Machine,
    bytes: &[u8],
    is_conditional: bool,
) -> Option<Lifted> {
    let half = |index: usize| Some(u16::from_le_bytes(*bytes.get(2 * index..)?.first_chunk()?));
    let mut code = Builder::new(machine);
    let (control, size) = match architecture {
        Architecture::Thumb => {
            (Control::Next, thumb(&mut code, machine, half(0)?, half(1), is_conditional)?)
        }
        Architecture::Riscv32 if half(0)? == 0x9002 => {
            system_call(&mut code, machine, true);
            (Control::Next, 2)
        }
        Architecture::Riscv32 => {
            (riscv(&mut code, machine, u32::from_le_bytes(*bytes.first_chunk()?))?, 4)
        }
        Architecture::Aarch64 if half(1)? & 0xffe0 == 0xd400 && half(0)? & 0x1f == 1 => {
            system_call(&mut code, machine, false);
            (Control::Next, 4)
        }
        _ => return None,
    };
    Some((code.ops, control, size))
}

/// The number that says what is wanted is never an address, so it is left out.
fn system_call(code: &mut Builder, machine: &Machine, is_breakpoint: bool) {
    let read: Vec<u16> = machine.arguments.iter().take(MOST_ARGUMENTS).map(|it| it.0).collect();
    // A Cortex-M handler may answer in any register of the exception frame.
    let written = if machine.arguments.len() < MOST_ARGUMENTS { &read } else { &read[..2] };
    code.system_call(machine.pointer_bits, &read, written, is_breakpoint);
}

fn thumb(
    code: &mut Builder,
    machine: &Machine,
    first: u16,
    second: Option<u16>,
    is_conditional: bool,
) -> Option<u64> {
    const MAIN_STACK: u16 = 8;
    const PROCESS_STACK: u16 = 9;
    const STACK_LIMITS: std::ops::RangeInclusive<u16> = 10..=11;
    const CONTROL: u16 = 20;
    if matches!(first >> 8, 0xdf | 0xbe) {
        system_call(code, machine, first >> 8 == 0xbe);
        return Some(2);
    }
    let second = second.filter(|_| !is_conditional)?;
    let general = |number: u16| (number < 15).then_some(Reg(number));
    match (first & 0xfff0, second & 0xf000, second & 0xff) {
        (0xf3e0, 0x8000, MAIN_STACK) => {
            code.set(general(second >> 8 & 15)?, 32, machine.stack_pointer)
        }
        (0xf3e0, 0x8000, PROCESS_STACK) => {
            let to = general(second >> 8 & 15)?;
            code.ops.extend([
                Op::Unknown { to, bits: 32 },
                Op::System(SystemEffect::ReadsProcessStack, to.into()),
            ]);
        }
        (0xf380, 0x8000, special) => {
            let from = general(first & 15)?;
            match special {
                0..=3 => code.ops.extend(
                    (machine.first_flag..machine.registers)
                        .map(|flag| Op::Unknown { to: Reg(flag), bits: 1 }),
                ),
                MAIN_STACK => code.set(machine.stack_pointer, 32, from),
                PROCESS_STACK => {
                    code.ops.push(Op::System(SystemEffect::SetsProcessStack, from.into()))
                }
                CONTROL => {
                    let selects = code.binary(Binary::And, 32, from, 2);
                    code.ops.push(Op::System(SystemEffect::SelectsStack, selects));
                }
                _ if STACK_LIMITS.contains(&special) => {}
                _ => return None,
            }
        }
        _ => return None,
    }
    Some(4)
}

fn riscv(code: &mut Builder, machine: &Machine, word: u32) -> Option<Control> {
    // Supervisor mode has the same registers, with this bit clear in their numbers.
    const MACHINE_MODE: u32 = 0x200;
    const STATUS: u32 = 0x300;
    const TRAP_VECTOR: u32 = 0x305;
    const TRAP_RETURN: u32 = 0x341;
    // A write to this register of the CLIC goes to the status.
    const NEXT_INTERRUPT: u32 = 0x345;
    let register = |field: u32| (field & 31).checked_sub(1).map(|number| Reg(number as u16));
    match word {
        0x0000_0073 | 0x0010_0073 => system_call(code, machine, word >> 20 == 1),
        // A handler gives back every register, the link register among them, so this is a return.
        _ if RISCV_TRAP_RETURNS.contains(&word.into()) => {
            code.ops.push(Op::System(SystemEffect::ReturnsFromTrap, 0.into()));
            return machine.link.map(|link| Control::JumpIndirect(link.into()));
        }
        _ if word & 0x7f == 0x73 && word >> 12 & 3 != 0 => {
            let value = match word >> 14 & 1 {
                1 => Operand::Const((word >> 15 & 31).into()),
                _ => register(word >> 15).map_or(0.into(), Operand::Reg),
            };
            let (replaces, clears) = (word >> 12 & 3 == 1, word >> 12 & 3 == 3);
            let interrupts_on: u64 = if word >> 20 & MACHINE_MODE == 0 { 2 } else { 8 };
            match word >> 20 | MACHINE_MODE {
                TRAP_VECTOR if replaces => {
                    code.ops.push(Op::System(SystemEffect::SetsTrapVector, value))
                }
                TRAP_VECTOR if value != 0.into() => {
                    let changed = code.unknown(32);
                    code.ops.push(Op::System(SystemEffect::SetsTrapVector, changed));
                }
                TRAP_RETURN if replaces => {
                    code.ops.push(Op::System(SystemEffect::SetsTrapReturn, value))
                }
                STATUS | NEXT_INTERRUPT if !clears => {
                    let enables = code.binary(Binary::And, 32, value, interrupts_on);
                    code.ops.push(Op::System(SystemEffect::EnablesInterrupts, enables));
                }
                _ => {}
            }
            code.ops.push(Op::Leak(value));
            if let Some(to) = register(word >> 7) {
                code.ops.push(Op::Unknown { to, bits: 32 });
                let is_status = word >> 20 | MACHINE_MODE == STATUS;
                code.ops
                    .extend(is_status.then(|| Op::System(SystemEffect::ReadsStatus, to.into())));
            }
        }
        _ => return None,
    }
    Some(Control::Next)
}
