//! Reads and writes the operands of one x86-64 instruction.

use iced_x86::{CodeSize, ConditionCode, Mnemonic, OpKind, Register, UsedMemory};

use super::{CARRY, OVERFLOW, RSP, SIGN, ZERO};
use crate::ir::{Binary, Builder, Op, Operand, Reg};

/// One instruction being lifted.
pub struct Lifting {
    pub decoded: iced_x86::Instruction,
    pub code: Builder,
    pub immediate_is_address: bool,
    pub displacement_is_address: bool,
    /// Of the memory operand, once computed.
    pub address: Option<Operand>,
}

/// The 64-bit register that holds a general-purpose one.
pub fn full(register: Register) -> Reg {
    Reg(register.full_register().number() as u16)
}

fn is_high_byte(register: Register) -> bool {
    matches!(register, Register::AH | Register::CH | Register::DH | Register::BH)
}

impl Lifting {
    pub fn operand_bits(&self, operand: u32) -> u8 {
        let bytes = match self.decoded.op_kind(operand) {
            OpKind::Register => self.decoded.op_register(operand).size(),
            _ => self.decoded.memory_size().size(),
        };
        (bytes.min(8) * 8) as u8
    }

    /// Whether every register operand is a general-purpose one.
    pub fn is_general(&self) -> bool {
        (0..self.decoded.op_count()).all(|operand| {
            self.decoded.op_kind(operand) != OpKind::Register
                || self.decoded.op_register(operand).is_gpr()
        })
    }

    pub fn addresses_with(&self, reg: Reg) -> bool {
        let parts = [self.decoded.memory_base(), self.decoded.memory_index()];
        parts.into_iter().any(|register| register.is_gpr() && full(register) == reg)
    }

    fn sum(
        &mut self,
        displacement: Operand,
        base: Register,
        index: Register,
        scale: u32,
    ) -> Operand {
        let mut sum = displacement;
        if base.is_gpr() {
            sum = self.code.binary(Binary::Add, 64, full(base), sum);
        }
        if index != Register::None {
            // A gather or scatter has one index a lane.
            let index = if index.is_gpr() { full(index).into() } else { self.code.unknown(64) };
            let scaled = self.code.binary(Binary::Mul, 64, index, u64::from(scale));
            sum = self.code.binary(Binary::Add, 64, sum, scaled);
        }
        sum
    }

    /// The memory operand's address within its segment.
    pub fn effective_address(&mut self) -> Operand {
        let (base, index) = (self.decoded.memory_base(), self.decoded.memory_index());
        let displacement = self.decoded.memory_displacement64();
        let displacement = if base == Register::RIP || self.displacement_is_address {
            Operand::Address(displacement)
        } else if base == Register::EIP {
            self.code.unknown(32)
        } else {
            Operand::Const(displacement)
        };
        let sum = self.sum(displacement, base, index, self.decoded.memory_index_scale());
        if base.is_gpr32() || index.is_gpr32() { self.code.truncate(32, sum) } else { sum }
    }

    fn memory_address(&mut self) -> Operand {
        let address = match self.address {
            Some(address) => address,
            None if matches!(self.decoded.memory_segment(), Register::FS | Register::GS) => {
                self.code.unknown(64)
            }
            None => self.effective_address(),
        };
        *self.address.insert(address)
    }

    /// The address of an access that the decoder's tables list, written out or implied.
    pub fn address_of(&mut self, used: &UsedMemory) -> Operand {
        use Mnemonic::{Bt, Btc, Btr, Bts};
        let displacement = Operand::Const(used.displacement());
        let mut address = self.sum(displacement, used.base(), used.index(), used.scale());
        if used.address_size() == CodeSize::Code32 {
            address = self.code.truncate(32, address);
        }
        // A bit number in a register reaches past the operand, in either direction.
        let reaches_past = matches!(self.decoded.mnemonic(), Bt | Btc | Btr | Bts)
            && self.decoded.op1_kind() == OpKind::Register;
        if reaches_past || matches!(used.segment(), Register::FS | Register::GS) {
            let beyond = self.code.unknown(64);
            address = self.code.binary(Binary::Add, 64, address, beyond);
        }
        address
    }

    /// Gives a temporary or a constant, so later writes leave it alone.
    pub fn read(&mut self, operand: u32) -> Operand {
        match self.decoded.op_kind(operand) {
            OpKind::Register => {
                let register = self.decoded.op_register(operand);
                if is_high_byte(register) {
                    self.code.binary(Binary::ShiftRight, 16, full(register), 8)
                } else {
                    self.code.truncate(self.operand_bits(operand), full(register))
                }
            }
            OpKind::Memory => {
                let address = self.memory_address();
                self.code.load(address, u16::from(self.operand_bits(operand) / 8))
            }
            _ if self.immediate_is_address => Operand::Address(self.decoded.immediate(operand)),
            _ => Operand::Const(self.decoded.immediate(operand)),
        }
    }

    pub fn write(&mut self, operand: u32, value: Operand) {
        if self.decoded.op_kind(operand) == OpKind::Register {
            return self.write_register(self.decoded.op_register(operand), value);
        }
        let address = self.memory_address();
        self.code.store(address, u16::from(self.operand_bits(operand) / 8), Some(value));
    }

    /// A 32-bit write clears the top of the register. A narrower one keeps the rest of it.
    pub fn write_register(&mut self, register: Register, value: Operand) {
        let (to, bits) = (full(register), (register.size() * 8) as u8);
        if bits >= 32 {
            return self.code.set(to, bits, value);
        }
        let shift = if is_high_byte(register) { 8 } else { 0 };
        let merged = self.code.merge(to, value, bits, shift);
        self.code.set(to, 64, merged);
    }

    pub fn advance(&mut self, to: Reg, by: i64) {
        self.code.ops.push(Op::Binary {
            to,
            bits: 64,
            op: Binary::Add,
            a: to.into(),
            b: (by as u64).into(),
        });
    }

    pub fn push(&mut self, value: Operand) {
        self.advance(RSP, -8);
        self.code.store(RSP, 8, Some(value));
    }

    pub fn pop(&mut self) -> Operand {
        let value = self.code.load(RSP, 8);
        self.advance(RSP, 8);
        value
    }

    /// Whether the instruction's condition holds.
    pub fn condition(&mut self) -> Operand {
        use ConditionCode as C;
        let code = self.decoded.condition_code();
        let holds = match code {
            C::o | C::no => OVERFLOW.into(),
            C::b | C::ae => CARRY.into(),
            C::e | C::ne => ZERO.into(),
            C::s | C::ns => SIGN.into(),
            C::be | C::a => self.code.binary(Binary::Or, 1, CARRY, ZERO),
            C::l | C::ge => self.code.binary(Binary::Xor, 1, SIGN, OVERFLOW),
            C::le | C::g => {
                let less = self.code.binary(Binary::Xor, 1, SIGN, OVERFLOW);
                self.code.binary(Binary::Or, 1, less, ZERO)
            }
            C::p | C::np | C::None => self.code.unknown(1),
        };
        let negated = matches!(code, C::no | C::ae | C::ne | C::ns | C::a | C::ge | C::g);
        if negated { self.code.not(holds) } else { holds }
    }
}
