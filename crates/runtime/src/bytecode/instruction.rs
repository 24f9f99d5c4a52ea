//! One instruction as data: its encoding, decoding and text, for any form.

use core::fmt;

use super::{Action, Kind, Opcode, Promise, pairs};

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
        head_bytes(self.opcode)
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

/// An instruction where it lies in code, with its list.
#[derive(Clone, Copy, Debug)]
pub struct Decoded<'a> {
    pub opcode: Opcode,
    /// What the next instruction must be, if this is the first of a pair.
    pub promise: Option<Promise>,
    /// The operands, then the list.
    tail: &'a [u8],
}

impl<'a> Decoded<'a> {
    /// Reads the instruction at the start of `code`, unless it is unknown or cut short.
    pub fn new(code: &'a [u8]) -> Option<Self> {
        let (number, rest) = code.split_first_chunk()?;
        let (opcode, promise) = pairs::split(u16::from_le_bytes(*number))?;
        let head = Self { opcode, promise, tail: rest.get(..head_bytes(opcode) - OPCODE_BYTES)? };
        let list = (head.action().kinds().last())
            .and_then(|&count| Some(count.element()?.bytes() as u64 * head.operand(count)?));
        let bytes = usize::try_from(list.unwrap_or(0) + head.tail.len() as u64).ok()?;
        Some(Self { tail: rest.get(..bytes)?, ..head })
    }

    pub fn action(&self) -> Action {
        self.opcode.action()
    }

    /// The length of the opcode and the operands. Distances are measured from their end.
    pub fn head_bytes(&self) -> usize {
        head_bytes(self.opcode)
    }

    pub fn bytes(&self) -> usize {
        OPCODE_BYTES + self.tail.len()
    }

    /// The operands, then the elements of the list.
    pub fn operands(&self) -> impl Iterator<Item = (Kind, u64)> + use<'a> {
        let (mut kinds, mut rest, mut last) = (self.action().kinds().iter(), self.tail, Kind::In);
        core::iter::from_fn(move || {
            last = kinds.next().copied().or(last.element()).unwrap_or(last);
            let bytes = rest.split_off(..last.bytes())?;
            Some((last, bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))))
        })
    }

    /// The first operand of this kind.
    pub fn operand(&self, wanted: Kind) -> Option<u64> {
        let mut operands = self.operands().take(self.action().kinds().len());
        operands.find(|&(kind, _)| kind == wanted).map(|(_, value)| value)
    }
}

fn head_bytes(opcode: Opcode) -> usize {
    OPCODE_BYTES + opcode.action().kinds().iter().map(|kind| kind.bytes()).sum::<usize>()
}

impl fmt::Display for Decoded<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.action())?;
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
