//! Finds the addresses that a file's code names. Each is where some datum begins, and so where the
//! table before it ends.

use std::collections::{BTreeMap, BTreeSet};

use crate::image::Image;
use crate::ir::{Binary, Control, Op, Operand, Position, Reg, mask};
use crate::lift::Lifter;

const PAGE: u64 = 4096;

/// Decodes each function from its start, as far as it can.
pub fn sweep(image: &Image, lifter: &mut dyn Lifter) -> BTreeSet<u64> {
    let (mut found, mut swept) = (image.references.clone(), 0);
    let registers = lifter.machine().registers;
    let in_two_steps = lifter.machine().link.is_some();
    for function in image.function_ranges() {
        let mut at = Position::from(function.start.max(swept));
        // Registers that hold the upper part of an address, as `auipc` and `adrp` leave it.
        let mut uppers = BTreeMap::new();
        while function.contains(&at.address)
            && let Ok(instruction) = lifter.lift(image, at)
        {
            if in_two_steps {
                found.extend(completed_address(&instruction.ops, &mut uppers, registers));
            } else {
                found.extend(instruction.ops.iter().flat_map(Op::operands).filter_map(|operand| {
                    match operand {
                        Operand::Address(address) => Some(address),
                        _ => None,
                    }
                }));
            }
            if !matches!(instruction.control, Control::Next | Control::Branch(..)) {
                uppers.clear();
            }
            at = instruction.next;
        }
        swept = at.address;
    }
    found
}

/// The address that an instruction makes by adding a constant to an upper part.
fn completed_address(ops: &[Op], uppers: &mut BTreeMap<Reg, u64>, registers: u16) -> Option<u64> {
    let mut values = uppers.clone();
    let reads = |op: &Op| {
        op.operands().any(|operand| matches!(operand, Operand::Reg(reg) if reg.0 < registers))
    };
    let (reads_register, mut adds, mut shifts, mut result) =
        (ops.iter().any(reads), false, false, None);
    for op in ops {
        let get = |operand| match operand {
            Operand::Reg(reg) => values.get(&reg).copied(),
            Operand::Const(value) | Operand::Address(value) => Some(value),
        };
        let value = match *op {
            Op::Copy { bits, from, .. } => get(from).map(|value| value & mask(bits)),
            Op::Binary { op: Binary::Add, bits, a, b, .. } => {
                adds = true;
                get(a).zip(get(b)).map(|(a, b)| a.wrapping_add(b) & mask(bits))
            }
            Op::Binary {
                op: Binary::ShiftLeft, bits, a, b: Operand::Const(count @ ..64), ..
            } => {
                shifts = true;
                get(a).map(|a| a << count & mask(bits))
            }
            _ => None,
        };
        let Some(to) = op.written() else { continue };
        values.remove(&to);
        values.extend(value.map(|value| (to, value)));
        if to.0 < registers {
            uppers.remove(&to);
            result = value.map(|value| (to, value));
        }
    }
    let (to, value) = result?;
    // A plain `lui` may as well begin a number, so it does not count.
    if !reads_register && (adds || (!shifts && value.is_multiple_of(PAGE))) {
        uppers.insert(to, value);
    }
    (reads_register && adds && !shifts).then_some(value)
}

/// The values that Thumb code makes with a `movw` and a later `movt`. Some may be made of data.
pub fn wide_moves(image: &Image) -> BTreeSet<u64> {
    let (mut lows, mut found) = ([0; 16], BTreeSet::new());
    for (_, code, _) in image.contents().filter(|section| section.2) {
        for bytes in code.windows(4).step_by(2) {
            let half = |at: usize| u64::from(u16::from_le_bytes([bytes[at], bytes[at + 1]]));
            let (first, second) = (half(0), half(2));
            let value = (first & 15) << 12
                | (first >> 10 & 1) << 11
                | (second >> 12 & 7) << 8
                | second & 0xff;
            let low = &mut lows[second as usize >> 8 & 15];
            match first & 0xfbf0 {
                0xf240 => *low = value,
                0xf2c0 => _ = found.insert(value << 16 | *low),
                _ => {}
            }
        }
    }
    found
}
