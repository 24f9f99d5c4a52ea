//! A function as the VM's instructions over virtual registers, between selection and emission.
//!
//! Operands that name slots hold register numbers here, and distances are not filled in. Every
//! edge goes forwards in `order`, but that of a `Next`. Block parameters have become copies.

use cranelift_entity::{PrimaryMap, entity_impl};
use plimsoll_runtime::bytecode::{Action, Instruction, Kind};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Register(u32);
entity_impl!(Register, "r");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Label(u32);
entity_impl!(Label, "label");

impl Register {
    pub(super) fn operand(self) -> u64 {
        self.0.into()
    }

    pub(super) fn from_operand(operand: u64) -> Self {
        Self(operand as u32)
    }
}

/// Where a value is found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    Register(Register),
    Constant(u64),
}

pub(super) struct Code {
    pub parameters: Vec<Register>,
    pub registers: usize,
    pub blocks: PrimaryMap<Label, Block>,
    pub order: Vec<Label>,
}

pub(super) struct Block {
    pub body: Vec<Item>,
    pub end: End,
    /// How many loops hold the block.
    pub depth: u32,
}

pub(super) enum Item {
    /// With the registers of its argument list.
    Instruction(Instruction, Vec<Register>),
    /// All are read before any is written.
    Copies(Vec<(Register, Source)>),
}

pub(super) enum End {
    Jump(Label),
    /// The two instructions read the same registers, and jump on opposite answers.
    Branch {
        if_true: Instruction,
        if_false: Instruction,
        then: Label,
        otherwise: Label,
    },
    Table {
        instruction: Instruction,
        default: Label,
        targets: Vec<Label>,
    },
    /// `body` comes next in the order, and `exit` right after the loop's `Next`.
    Enter {
        instruction: Instruction,
        body: Label,
        exit: Label,
    },
    /// Ends a block that holds nothing else.
    Next {
        index: Register,
        body: Label,
        exit: Label,
    },
    /// A `Return` or an `Unreachable`.
    Stop(Instruction),
}

/// An instruction that the VM has for every type that it is used with.
pub(super) fn instruction(action: Action, operands: &[u64]) -> Instruction {
    Instruction::new(action, operands).unwrap_or_else(|| panic!("the VM has {action:?}"))
}

/// Stands for slot 0, which a function without a result returns.
pub(super) const LINK: u64 = u64::MAX;
/// Stands for the slot just above the frame.
pub(super) const PIPE: u64 = LINK - 1;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    Read,
    Write,
}

fn visit_operands(instruction: &Instruction, visit: &mut impl FnMut(Register, Access)) {
    for (kind, operand) in instruction.operands() {
        match kind {
            _ if operand >= PIPE => {}
            Kind::In => visit(Register::from_operand(operand), Access::Read),
            Kind::Out => visit(Register::from_operand(operand), Access::Write),
            _ => {}
        }
    }
}

impl Item {
    pub(super) fn for_each_register(&self, mut visit: impl FnMut(Register, Access)) {
        match self {
            Self::Instruction(instruction, arguments) => {
                visit_operands(instruction, &mut visit);
                arguments.iter().for_each(|&argument| visit(argument, Access::Read));
            }
            Self::Copies(copies) => {
                for &(to, from) in copies {
                    visit(to, Access::Write);
                    if let Source::Register(from) = from {
                        visit(from, Access::Read);
                    }
                }
            }
        }
    }
}

impl End {
    pub(super) fn for_each_register(&self, mut visit: impl FnMut(Register, Access)) {
        match self {
            Self::Jump(_) => {}
            Self::Branch { if_true: instruction, .. }
            | Self::Table { instruction, .. }
            | Self::Enter { instruction, .. }
            | Self::Stop(instruction) => visit_operands(instruction, &mut visit),
            Self::Next { index, .. } => {
                visit(*index, Access::Read);
                visit(*index, Access::Write);
            }
        }
    }

    pub(super) fn successors(&self) -> impl Iterator<Item = Label> {
        let (named, listed) = match *self {
            Self::Jump(label) => ([Some(label), None], &[][..]),
            Self::Branch { then: first, otherwise: second, .. }
            | Self::Enter { body: first, exit: second, .. }
            | Self::Next { body: first, exit: second, .. } => {
                ([Some(first), Some(second)], &[][..])
            }
            Self::Table { default, ref targets, .. } => ([Some(default), None], &targets[..]),
            Self::Stop(_) => ([None, None], &[][..]),
        };
        named.into_iter().flatten().chain(listed.iter().copied())
    }
}
