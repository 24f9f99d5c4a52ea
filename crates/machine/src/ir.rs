//! The small instruction set that every processor's code is lifted to.
//!
//! Every value is an unsigned integer of at most 64 bits. An operation reads the low `bits` of its
//! operands and zero-extends its result. A register written in a way that is not modelled becomes
//! [`Op::Unknown`], so lifting may lose values but never an effect.

use std::rc::Rc;

/// A machine register or a flag, or past [`Machine::registers`] a temporary of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Reg(Reg),
    Const(u64),
    /// An address in the image, which moves with it.
    Address(u64),
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Self {
        Operand::Reg(reg)
    }
}

impl From<u64> for Operand {
    fn from(value: u64) -> Self {
        Operand::Const(value)
    }
}

/// A shift reads all of its count, and by `bits` or more shifts every bit out. Comparisons give 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// Known only where both are below `2^31` and the divisor is not 0. There, all divisions agree.
    Quotient,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    Equal,
    Less,
    LessSigned,
    /// Whether the signed difference does not fit.
    SubOverflows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Copy {
        to: Reg,
        bits: u8,
        from: Operand,
    },
    SignExtend {
        to: Reg,
        bits: u8,
        from: Operand,
        from_bits: u8,
    },
    Binary {
        to: Reg,
        bits: u8,
        op: Binary,
        a: Operand,
        b: Operand,
    },
    /// `condition` is 0 or 1.
    Select {
        to: Reg,
        condition: Operand,
        then: Operand,
        otherwise: Operand,
    },
    /// Gives an unknown value if it reads more than eight bytes.
    Load {
        to: Reg,
        address: Operand,
        bytes: u16,
    },
    /// Without a value, the bytes may or may not change, to anything.
    Store {
        address: Operand,
        bytes: u16,
        value: Option<Operand>,
    },
    Unknown {
        to: Reg,
        bits: u8,
    },
    /// The value flows into something that is not modelled.
    Leak(Operand),
    /// Changes no register or memory that is followed.
    System(SystemEffect, Operand),
}

/// What bears on which code runs in a trap, and on which stack. Each comes with a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(not(feature = "sleigh"), expect(dead_code, reason = "x86-64 has only system calls"))]
pub enum SystemEffect {
    /// A system call if the value is not zero, and else a breakpoint that a debugger may serve.
    Call,
    SetsTrapVector,
    SetsTrapReturn,
    ReturnsFromTrap,
    /// Goes where the code has said that a trap returns to, with no trap under way.
    JumpsFromTrap,
    /// Unless the value is zero.
    EnablesInterrupts,
    /// Reads the register that says whether interrupts are enabled.
    ReadsStatus,
    ReadsProcessStack,
    SetsProcessStack,
    /// The main stack if the value is zero, and else the process stack.
    SelectsStack,
    /// Stores this many bytes below the process stack pointer.
    SavesContext,
    StartsStack,
}

impl Op {
    pub fn written(&self) -> Option<Reg> {
        match *self {
            Op::Copy { to, .. }
            | Op::SignExtend { to, .. }
            | Op::Binary { to, .. }
            | Op::Select { to, .. }
            | Op::Load { to, .. }
            | Op::Unknown { to, .. } => Some(to),
            Op::Store { .. } | Op::Leak(_) | Op::System(..) => None,
        }
    }

    pub fn operands(&self) -> impl Iterator<Item = Operand> {
        let operands = match *self {
            Op::Copy { from, .. }
            | Op::SignExtend { from, .. }
            | Op::Leak(from)
            | Op::System(_, from) => [Some(from), None, None],
            Op::Binary { a, b, .. } => [Some(a), Some(b), None],
            Op::Select { condition, then, otherwise, .. } => {
                [Some(condition), Some(then), Some(otherwise)]
            }
            Op::Load { address, .. } => [Some(address), None, None],
            Op::Store { address, value, .. } => [Some(address), value, None],
            Op::Unknown { .. } => [None; 3],
        };
        operands.into_iter().flatten()
    }
}

/// Where control goes after an instruction's operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Next,
    Jump(Position),
    /// Goes to the target if the condition is 1, and to the next instruction if it is 0.
    Branch(Operand, Position),
    /// A return, a table jump or a tail call: the value decides which.
    JumpIndirect(Operand),
    /// Pushing the return address is part of the call, not one of the operations.
    Call(Operand),
    /// A trap: the run does not go on.
    Stop,
}

impl Control {
    pub fn operand(&self) -> Option<Operand> {
        match *self {
            Control::Branch(operand, _)
            | Control::JumpIndirect(operand)
            | Control::Call(operand) => Some(operand),
            Control::Next | Control::Jump(_) | Control::Stop => None,
        }
    }
}

/// A point in the code. An instruction with control flow inside it is lifted in parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    pub address: u64,
    /// Zero at the start of an instruction. Other values mean something only to the lifter.
    pub part: u8,
    /// State that changes what the instruction means, known only to the lifter. Normally zero.
    pub mode: u16,
    /// Zero but in a helper that is walked as part of its caller. There it tells the calls apart.
    pub copy: u32,
}

impl Position {
    /// Whether two instructions of one `it` block run under opposite conditions.
    pub fn has_opposite_condition(self, other: Position) -> bool {
        (self.mode ^ other.mode) >> 4 == 1
    }
}

impl From<u64> for Position {
    fn from(address: u64) -> Self {
        Position { address, part: 0, mode: 0, copy: 0 }
    }
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub at: Position,
    /// Shared with other instructions that do the same.
    pub ops: Rc<[Op]>,
    pub control: Control,
    pub next: Position,
    /// Absent without a timing model, or if the model does not cover the instruction.
    pub cycles: Option<Cycles>,
}

impl Instruction {
    /// Whether other code, a kernel's included, decides if the next instruction runs.
    pub fn is_call(&self) -> bool {
        matches!(self.control, Control::Call(_))
            || matches!(self.ops.first(), Some(Op::System(SystemEffect::Call, _)))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Cycles {
    /// When control goes on to the next instruction.
    pub onward: u64,
    /// When it goes anywhere else.
    pub away: u64,
}

/// A processor's registers and calling convention.
#[derive(Debug)]
pub struct Machine {
    pub pointer_bits: u8,
    /// Those below `first_flag` are as wide as a pointer, the rest hold 0 or 1.
    pub registers: u16,
    pub first_flag: u16,
    pub stack_pointer: Reg,
    /// Holds the return address on entry. Without one, a call pushes the return address.
    pub link: Option<Reg>,
    /// The registers that arguments are passed in, in order.
    pub arguments: &'static [Reg],
    /// What a callee restores, but for the stack pointer.
    pub preserved: &'static [Reg],
    /// Of the stack pointer just before a call, as a power of two.
    pub stack_alignment_log: u8,
    /// How far below the stack pointer a function that calls nothing may keep data.
    pub red_zone: u64,
    pub ignores_lowest_target_bit: bool,
}

impl Machine {
    pub fn pointer_bytes(&self) -> u16 {
        u16::from(self.pointer_bits / 8)
    }

    pub fn bits(&self, reg: Reg) -> u8 {
        if reg.0 < self.first_flag { self.pointer_bits } else { 1 }
    }

    /// What a call instruction pushes.
    pub fn pushed_bytes(&self) -> u16 {
        if self.link.is_some() { 0 } else { self.pointer_bytes() }
    }
}

/// A value with its low `bits` set.
pub fn mask(bits: u8) -> u64 {
    u64::MAX.checked_shr(64 - u32::from(bits)).unwrap_or(0)
}

/// Collects one instruction's operations and hands out its temporaries.
pub struct Builder {
    pub ops: Vec<Op>,
    next_temporary: u16,
}

impl Builder {
    pub fn new(machine: &Machine) -> Self {
        Builder { ops: Vec::new(), next_temporary: machine.registers }
    }

    /// Adds an operation that writes a new temporary.
    pub fn value(&mut self, op: impl FnOnce(Reg) -> Op) -> Operand {
        let to = Reg(self.next_temporary);
        self.next_temporary += 1;
        self.ops.push(op(to));
        to.into()
    }

    pub fn binary(
        &mut self,
        op: Binary,
        bits: u8,
        a: impl Into<Operand>,
        b: impl Into<Operand>,
    ) -> Operand {
        self.value(|to| Op::Binary { to, bits, op, a: a.into(), b: b.into() })
    }

    pub fn truncate(&mut self, bits: u8, from: impl Into<Operand>) -> Operand {
        self.value(|to| Op::Copy { to, bits, from: from.into() })
    }

    pub fn sign_extend(&mut self, bits: u8, from: Operand, from_bits: u8) -> Operand {
        self.value(|to| Op::SignExtend { to, bits, from, from_bits })
    }

    pub fn unknown(&mut self, bits: u8) -> Operand {
        self.value(|to| Op::Unknown { to, bits })
    }

    pub fn load(&mut self, address: impl Into<Operand>, bytes: u16) -> Operand {
        self.value(|to| Op::Load { to, address: address.into(), bytes })
    }

    pub fn store(&mut self, address: impl Into<Operand>, bytes: u16, value: Option<Operand>) {
        self.ops.push(Op::Store { address: address.into(), bytes, value });
    }

    /// Any value below a divisor, or any at all if that is zero.
    #[cfg(feature = "sleigh")]
    pub fn remainder(&mut self, bits: u8, divisor: Operand) -> Operand {
        let (then, otherwise) = (self.unknown(bits), self.binary(Binary::Sub, bits, divisor, 1));
        let condition = self.binary(Binary::Less, bits, then, otherwise);
        self.value(|to| Op::Select { to, condition, then, otherwise })
    }

    /// The opposite of a value that is 0 or 1.
    pub fn not(&mut self, a: impl Into<Operand>) -> Operand {
        self.binary(Binary::Xor, 1, a, 1)
    }

    /// A register with some of its bits replaced.
    pub fn merge(&mut self, reg: Reg, value: Operand, bits: u8, shift: u8) -> Operand {
        let kept = self.binary(Binary::And, 64, reg, !(mask(bits) << shift));
        let value = self.truncate(bits, value);
        let moved = self.binary(Binary::ShiftLeft, 64, value, u64::from(shift));
        self.binary(Binary::Add, 64, kept, moved)
    }

    pub fn add_carries(&mut self, bits: u8, a: Operand, b: Operand) -> Operand {
        let sum = self.binary(Binary::Add, bits, a, b);
        self.binary(Binary::Less, bits, sum, b)
    }

    /// Whether a signed sum does not fit.
    pub fn add_overflows(&mut self, bits: u8, a: Operand, b: Operand) -> Operand {
        match b {
            // Adding a constant overflows when subtracting its negation does, if it has one.
            Operand::Const(b) if b & mask(bits - 1) != 0 => {
                self.binary(Binary::SubOverflows, bits, a, b.wrapping_neg())
            }
            _ => {
                let sum = self.binary(Binary::Add, bits, a, b);
                self.binary(Binary::SubOverflows, bits, sum, b)
            }
        }
    }

    /// Some count of the bits of a value that has `bits` of them.
    pub fn count_of_bits(&mut self, counted: Operand, bits: u8) -> Operand {
        self.ops.push(Op::Leak(counted));
        let count = self.unknown(8);
        let fits = self.binary(Binary::Less, 8, count, u64::from(bits));
        self.value(|to| Op::Select {
            to,
            condition: fits,
            then: count,
            otherwise: u64::from(bits).into(),
        })
    }

    /// A kernel or a debugger reads some registers, may write through them, and answers in others.
    pub fn system_call(&mut self, bits: u8, read: &[u16], written: &[u16], is_breakpoint: bool) {
        self.ops.push(Op::System(SystemEffect::Call, u64::from(!is_breakpoint).into()));
        self.ops.extend(read.iter().map(|&number| Op::Leak(Reg(number).into())));
        let anywhere = self.unknown(bits);
        self.store(anywhere, 4, None);
        self.ops.extend(written.iter().map(|&number| Op::Unknown { to: Reg(number), bits }));
    }

    pub fn set(&mut self, to: Reg, bits: u8, from: impl Into<Operand>) {
        self.ops.push(Op::Copy { to, bits, from: from.into() });
    }
}
