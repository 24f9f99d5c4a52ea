//! One instruction as data: its encoding, decoding and text, for any form.

use core::fmt;

use super::{Action, Kind, Opcode, pairs};

const OPCODE_BYTES: usize = 2;
const MOST_OPERANDS: usize = 7;

/// An opcode and its operands, without the list that a count announces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    opcode: Opcode,
    operands: [u64; MOST_OPERANDS],
}

impl Instruction {
    /// Gives `None` if the VM has no such action, or it takes another number of operands.
    pub fn new(action: Action, values: &[u64]) -> Option<Self> {
        let opcode = Opcode::of(action).filter(|_| action.kinds().len() == values.len())?;
        let mut operands = [0; MOST_OPERANDS];
        operands[..values.len()].copy_from_slice(values);
        Some(Self { opcode, operands })
    }

    pub fn opcode(&self) -> Opcode {
        self.opcode
    }

    pub fn action(&self) -> Action {
        self.opcode.action()
    }

    pub fn operands(&self) -> impl Iterator<Item = (Kind, u64)> {
        self.action().kinds().iter().copied().zip(self.operands.iter().copied())
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = (Kind, &mut u64)> {
        self.action().kinds().iter().copied().zip(&mut self.operands)
    }

    /// The first operand of this kind.
    pub fn operand(&self, wanted: Kind) -> Option<u64> {
        let position = self.action().kinds().iter().position(|&kind| kind == wanted)?;
        self.operands.get(position).copied()
    }

    /// The kind and number of the elements that follow the operands.
    pub fn list(&self) -> Option<(Kind, u64)> {
        let kinds = self.action().kinds();
        Some((kinds.last()?.element()?, self.operands[kinds.len() - 1]))
    }

    /// The length of the opcode and the operands. Distances are measured from their end.
    pub fn head_bytes(&self) -> usize {
        OPCODE_BYTES + self.action().kinds().iter().map(|kind| kind.bytes()).sum::<usize>()
    }

    /// Appends the instruction and its list. Each value is cut to the width of its kind.
    pub fn encode(&self, list: &[u64], code: &mut impl Extend<u8>) {
        code.extend(self.opcode.number().to_le_bytes());
        let list =
            self.list().into_iter().flat_map(|(kind, _)| list.iter().map(move |&v| (kind, v)));
        for (kind, value) in self.operands().chain(list) {
            code.extend(value.to_le_bytes().into_iter().take(kind.bytes()));
        }
    }
}

/// An instruction read from code, with its list.
#[derive(Clone, Copy, Debug)]
pub struct Decoded<'a> {
    pub instruction: Instruction,
    /// What the next instruction must be, if this is the first of a pair.
    pub promise: Option<Opcode>,
    list: &'a [u8],
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

impl<'a> Decoded<'a> {
    /// Reads the instruction at the start of `code`, unless it is unknown or cut short.
    pub fn new(code: &'a [u8]) -> Option<Self> {
        let (number, mut rest) = code.split_first_chunk()?;
        let (opcode, promise) = pairs::split(u16::from_le_bytes(*number))?;
        let mut instruction = Instruction { opcode, operands: [0; MOST_OPERANDS] };
        for (kind, operand) in instruction.operands_mut() {
            *operand = little_endian(rest.split_off(..kind.bytes())?);
        }
        let list_bytes = instruction.list().map_or(0, |(kind, count)| count * kind.bytes() as u64);
        Some(Self { instruction, promise, list: rest.get(..usize::try_from(list_bytes).ok()?)? })
    }

    pub fn bytes(&self) -> usize {
        self.instruction.head_bytes() + self.list.len()
    }

    /// The operands, then the elements of the list.
    pub fn operands(&self) -> impl Iterator<Item = (Kind, u64)> {
        let kind = self.instruction.list().map_or(Kind::In, |(kind, _)| kind);
        let list = self.list.chunks(kind.bytes()).map(move |bytes| (kind, little_endian(bytes)));
        self.instruction.operands().chain(list)
    }
}

impl fmt::Display for Decoded<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.instruction.action())?;
        self.operands().try_for_each(|(kind, value)| match kind {
            Kind::In | Kind::Out | Kind::InOut | Kind::Counter => write!(f, " s{value}"),
            Kind::Immediate => write!(f, " {}", value as i64),
            Kind::Target => write!(f, " +{value}"),
            Kind::Back => write!(f, " -{value}"),
            Kind::Arguments | Kind::Targets => f.write_str(" :"),
            _ => write!(f, " {kind:?}={value}"),
        })
    }
}
