//! Remembers what each encoding lifts to, since SLEIGH is slow and real code repeats itself.

use rustc_hash::FxHashMap;

use crate::ir::{Control, Cycles, Instruction, Op, Operand, Position};

/// An instruction's bytes, and all of its position but the multiple of four in its address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Encoding(u32, Position);

impl Encoding {
    pub fn new(bytes: &[u8], at: Position) -> Encoding {
        let word = bytes.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte));
        Encoding(word, Position { address: at.address % 4, ..at })
    }
}

/// Whether the instruction, the next one and its target each straddle two words.
pub type Alignment = [bool; 3];

#[derive(Default)]
pub struct Cache {
    /// Every operand that depends on where the instruction is must be an [`Operand::Address`].
    instructions: FxHashMap<Encoding, Instruction>,
    cycles: FxHashMap<(Encoding, Alignment), Option<Cycles>>,
}

impl Cache {
    pub fn get(
        &self,
        encoding: Encoding,
        at: Position,
        align: impl Fn(&Instruction) -> Alignment,
    ) -> Option<Instruction> {
        let instruction = moved(self.instructions.get(&encoding)?, at);
        Some(Instruction {
            cycles: *self.cycles.get(&(encoding, align(&instruction)))?,
            ..instruction
        })
    }

    pub fn insert(&mut self, encoding: Encoding, instruction: &Instruction, alignment: Alignment) {
        self.instructions.entry(encoding).or_insert_with(|| instruction.clone());
        self.cycles.insert((encoding, alignment), instruction.cycles);
    }
}

fn moved(instruction: &Instruction, at: Position) -> Instruction {
    let distance = at.address.wrapping_sub(instruction.at.address);
    let address = |address: u64| address.wrapping_add(distance) & u64::from(u32::MAX);
    let position = |it: Position| Position { address: address(it.address), ..it };
    let operand =
        |it| if let Operand::Address(old) = it { Operand::Address(address(old)) } else { it };
    let op = |&op: &Op| match op {
        Op::Copy { to, bits, from } => Op::Copy { to, bits, from: operand(from) },
        Op::SignExtend { to, bits, from, from_bits } => {
            Op::SignExtend { to, bits, from: operand(from), from_bits }
        }
        Op::Binary { to, bits, op, a, b } => {
            Op::Binary { to, bits, op, a: operand(a), b: operand(b) }
        }
        Op::Select { to, condition, then, otherwise } => {
            Op::Select { to, condition, then: operand(then), otherwise: operand(otherwise) }
        }
        Op::Load { to, address, bytes } => Op::Load { to, address: operand(address), bytes },
        Op::Store { address, bytes, value } => {
            Op::Store { address: operand(address), bytes, value: value.map(operand) }
        }
        Op::Unknown { .. } | Op::Leak(_) | Op::System(..) => op,
    };
    let control = match instruction.control {
        Control::Jump(to) => Control::Jump(position(to)),
        Control::Branch(condition, to) => Control::Branch(condition, position(to)),
        Control::JumpIndirect(to) => Control::JumpIndirect(operand(to)),
        Control::Call(to) => Control::Call(operand(to)),
        other @ (Control::Next | Control::Stop) => other,
    };
    let moves =
        instruction.ops.iter().flat_map(Op::operands).any(|it| matches!(it, Operand::Address(_)));
    Instruction {
        at,
        ops: if moves { instruction.ops.iter().map(op).collect() } else { instruction.ops.clone() },
        control,
        next: position(instruction.next),
        cycles: None,
    }
}
