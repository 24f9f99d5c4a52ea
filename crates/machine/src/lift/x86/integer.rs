//! The exact meaning of the x86-64 instructions that compilers count and address with.

use iced_x86::{Code, ConditionCode, Mnemonic, OpKind, Register};

use super::operands::Lifting;
use super::{CARRY, OVERFLOW, RAX, RBP, RSP, SIGN, ZERO};
use crate::ir::{Binary, Op, Operand, mask};

impl Lifting {
    /// Gives `None`, with nothing emitted, for an instruction that is not modelled.
    pub fn integer(&mut self) -> Option<()> {
        use Mnemonic as M;
        if !self.is_general() {
            return None;
        }
        let bits = self.operand_bits(0);
        let operand_count = self.decoded.op_count();
        match self.decoded.mnemonic() {
            M::Mov | M::Movzx => self.assign(|this| this.read(1)),
            M::Movsx | M::Movsxd => self.assign(|this| {
                let from = this.read(1);
                this.code.sign_extend(bits, from, this.operand_bits(1))
            }),
            M::Cdqe => {
                self.code.ops.push(Op::SignExtend {
                    to: RAX,
                    bits: 64,
                    from: RAX.into(),
                    from_bits: 32,
                });
            }
            M::Cwde => {
                let extended = self.code.sign_extend(32, RAX.into(), 16);
                self.write_register(Register::EAX, extended);
            }
            M::Lea => self.assign(Self::effective_address),
            M::Xchg => {
                let (first, second) = (self.read(0), self.read(1));
                self.write(0, second);
                self.write(1, first);
            }
            M::Push if self.decoded.stack_pointer_increment() == -8 => {
                let value = self.read(0);
                self.push(value);
            }
            M::Pop if self.decoded.code() == Code::Pop_r64 => self.assign(Self::pop),
            M::Leave if self.decoded.code() == Code::Leaveq => {
                self.code.set(RSP, 64, RBP);
                let saved = self.pop();
                self.code.set(RBP, 64, saved);
            }
            // Clearing a register this way does not depend on what it held.
            M::Xor | M::Sub if self.names_one_register_twice() => {
                self.assign(|this| this.subtract(0.into(), 0.into()));
            }
            M::Add => self.assign(|this| this.with_operands(Self::add)),
            M::Sub => self.assign(|this| this.with_operands(Self::subtract)),
            M::Cmp => _ = self.with_operands(Self::subtract),
            M::Neg => self.assign(|this| {
                let value = this.read(0);
                this.subtract(0.into(), value)
            }),
            M::Inc => self.step(mask(bits)),
            M::Dec => self.step(1),
            M::Adc => self.with_carry(Binary::Add),
            M::Sbb => self.with_carry(Binary::Sub),
            M::And => self.assign(|this| this.logic(Binary::And)),
            M::Or => self.assign(|this| this.logic(Binary::Or)),
            M::Xor => self.assign(|this| this.logic(Binary::Xor)),
            M::Test => _ = self.logic(Binary::And),
            M::Not => self.assign(|this| {
                let value = this.read(0);
                this.code.binary(Binary::Xor, bits, value, mask(bits))
            }),
            M::Imul if operand_count > 1 => {
                self.assign(|this| {
                    let (a, b) = (this.read(operand_count - 2), this.read(operand_count - 1));
                    this.code.binary(Binary::Mul, bits, a, b)
                });
                self.forget_flags(u32::MAX);
            }
            M::Shl | M::Sal => self.shift_with_flags(Binary::ShiftLeft),
            M::Shr => self.shift_with_flags(Binary::ShiftRight),
            M::Sar => self.shift_with_flags(Binary::ShiftRightSigned),
            M::Shlx => self.assign(|this| this.shift(Binary::ShiftLeft, 1)),
            M::Shrx => self.assign(|this| this.shift(Binary::ShiftRight, 1)),
            M::Sarx => self.assign(|this| this.shift(Binary::ShiftRightSigned, 1)),
            M::Popcnt | M::Lzcnt | M::Tzcnt => {
                let counted = self.read(1);
                self.assign(|this| this.code.count_of_bits(counted, bits));
                self.forget_flags(u32::MAX);
            }
            _ if self.decoded.condition_code() == ConditionCode::None => return None,
            _ if operand_count == 1 => self.assign(Self::condition),
            _ if operand_count == 2 && self.decoded.op0_kind() == OpKind::Register => {
                self.assign(|this| {
                    let (otherwise, then, condition) =
                        (this.read(0), this.read(1), this.condition());
                    this.code.value(|to| Op::Select { to, condition, then, otherwise })
                })
            }
            _ => return None,
        }
        Some(())
    }

    fn names_one_register_twice(&self) -> bool {
        let kinds = [self.decoded.op0_kind(), self.decoded.op1_kind()];
        kinds == [OpKind::Register; 2] && self.decoded.op0_register() == self.decoded.op1_register()
    }

    /// Writes the first operand.
    fn assign(&mut self, value: impl FnOnce(&mut Self) -> Operand) {
        let value = value(self);
        self.write(0, value);
    }

    fn with_operands(&mut self, operation: fn(&mut Self, Operand, Operand) -> Operand) -> Operand {
        let (a, b) = (self.read(0), self.read(1));
        operation(self, a, b)
    }

    fn set_flag(&mut self, to: crate::ir::Reg, op: Binary, a: Operand, b: Operand) {
        self.code.ops.push(Op::Binary { to, bits: self.operand_bits(0), op, a, b });
    }

    fn set_result_flags(&mut self, result: Operand) {
        self.set_flag(ZERO, Binary::Equal, result, 0.into());
        self.set_flag(SIGN, Binary::LessSigned, result, 0.into());
    }

    fn add(&mut self, a: Operand, b: Operand) -> Operand {
        let sum = self.code.binary(Binary::Add, self.operand_bits(0), a, b);
        self.set_result_flags(sum);
        let carries = self.code.add_carries(self.operand_bits(0), a, b);
        let overflows = self.code.add_overflows(self.operand_bits(0), a, b);
        self.code.set(CARRY, 1, carries);
        self.code.set(OVERFLOW, 1, overflows);
        sum
    }

    fn subtract_keeping_carry(&mut self, a: Operand, b: Operand) -> Operand {
        let difference = self.code.binary(Binary::Sub, self.operand_bits(0), a, b);
        self.set_flag(ZERO, Binary::Equal, a, b);
        self.set_flag(SIGN, Binary::LessSigned, difference, 0.into());
        self.set_flag(OVERFLOW, Binary::SubOverflows, a, b);
        difference
    }

    fn subtract(&mut self, a: Operand, b: Operand) -> Operand {
        self.set_flag(CARRY, Binary::Less, a, b);
        self.subtract_keeping_carry(a, b)
    }

    fn step(&mut self, down_by: u64) {
        self.assign(|this| {
            let value = this.read(0);
            this.subtract_keeping_carry(value, down_by.into())
        });
    }

    fn with_carry(&mut self, op: Binary) {
        let bits = self.operand_bits(0);
        self.assign(|this| {
            let (a, b) = (this.read(0), this.read(1));
            let partial = this.code.binary(op, bits, a, b);
            this.code.binary(op, bits, partial, CARRY)
        });
        self.forget_flags(u32::MAX);
    }

    fn logic(&mut self, op: Binary) -> Operand {
        let (a, b) = (self.read(0), self.read(1));
        let result = self.code.binary(op, self.operand_bits(0), a, b);
        self.set_result_flags(result);
        self.code.set(CARRY, 1, 0);
        self.code.set(OVERFLOW, 1, 0);
        result
    }

    /// The bits of a shift count that the processor looks at.
    fn count_bits(&self) -> u8 {
        if self.operand_bits(0) == 64 { 6 } else { 5 }
    }

    /// Shifts an operand by the one after it.
    fn shift(&mut self, op: Binary, operand: u32) -> Operand {
        let (value, count) = (self.read(operand), self.read(operand + 1));
        let count = self.code.truncate(self.count_bits(), count);
        self.code.binary(op, self.operand_bits(0), value, count)
    }

    fn shift_with_flags(&mut self, op: Binary) {
        let result = self.shift(op, 0);
        self.write(0, result);
        // A count of zero leaves the flags alone, so only another constant tells what they are.
        self.forget_flags(u32::MAX);
        if matches!(self.read(1), Operand::Const(count) if count & mask(self.count_bits()) != 0) {
            self.set_result_flags(result);
        }
    }
}
