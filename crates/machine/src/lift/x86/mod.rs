//! Lifts x86-64.
//!
//! The common integer instructions get their exact meaning in [`integer`]. For every other one the
//! decoder's tables say which registers, flags and memory it touches, and those become unknown.
//! The direction flag is clear on entry and an instruction that could set it is refused.

mod integer;
mod operands;

use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, Formatter, InstructionInfo, InstructionInfoFactory,
    IntelFormatter, Mnemonic, OpAccess, OpKind, RflagsBits,
};

use self::operands::Lifting;
use super::Lifter;
use crate::Reason;
use crate::image::Image;
use crate::ir::{Binary, Builder, Control, Instruction, Machine, Op, Operand, Position, Reg};

const RAX: Reg = Reg(0);
const RCX: Reg = Reg(1);
const RSP: Reg = Reg(4);
const RBP: Reg = Reg(5);
const RSI: Reg = Reg(6);
const RDI: Reg = Reg(7);
const CARRY: Reg = Reg(16);
const ZERO: Reg = Reg(17);
const SIGN: Reg = Reg(18);
const OVERFLOW: Reg = Reg(19);

const FLAGS: [(Reg, u32); 4] = [
    (CARRY, RflagsBits::CF),
    (ZERO, RflagsBits::ZF),
    (SIGN, RflagsBits::SF),
    (OVERFLOW, RflagsBits::OF),
];

/// The System V convention. Registers are numbered as they are encoded.
static MACHINE: Machine = Machine {
    pointer_bits: 64,
    registers: 20,
    first_flag: 16,
    stack_pointer: RSP,
    link: None,
    arguments: &[Reg(7), Reg(6), Reg(2), Reg(1), Reg(8), Reg(9)],
    preserved: &[Reg(3), RBP, Reg(12), Reg(13), Reg(14), Reg(15)],
    stack_alignment_log: 4,
    red_zone: 128,
    ignores_lowest_target_bit: false,
};

pub struct X86 {
    tables: InstructionInfoFactory,
}

impl X86 {
    pub fn new() -> Self {
        X86 { tables: InstructionInfoFactory::new() }
    }
}

impl Lifter for X86 {
    fn machine(&self) -> &'static Machine {
        &MACHINE
    }

    fn assembly(&self, bytes: &[u8], at: Position) -> Option<String> {
        let (mut formatter, mut text) = (IntelFormatter::new(), String::new());
        let style = formatter.options_mut();
        style.set_hex_prefix("0x");
        style.set_hex_suffix("");
        style.set_uppercase_hex(false);
        style.set_branch_leading_zeros(false);
        style.set_show_branch_size(false);
        style.set_rip_relative_addresses(true);
        style.set_space_after_operand_separator(true);
        let mut decoder = Decoder::with_ip(64, bytes, at.address, DecoderOptions::NONE);
        formatter.format(&decoder.decode(), &mut text);
        Some(text)
    }

    fn lift(&mut self, image: &Image, at: Position) -> Result<Instruction, Reason> {
        let bytes = image.code(at.address).ok_or(Reason::NotCode)?;
        let mut decoder = Decoder::with_ip(64, bytes, at.address, DecoderOptions::NONE);
        let decoded = decoder.decode();
        if decoded.is_invalid() || !image.is_settled(at.address..decoded.next_ip()) {
            return Err(Reason::UnknownInstruction);
        }
        let offsets = decoder.get_constant_offsets(&decoded);
        let relocated = |present: bool, offset: usize| {
            present && image.holds_pointer(at.address + offset as u64)
        };
        let mut lifting = Lifting {
            decoded,
            code: Builder::new(&MACHINE),
            immediate_is_address: relocated(offsets.has_immediate(), offsets.immediate_offset()),
            displacement_is_address: relocated(
                offsets.has_displacement(),
                offsets.displacement_offset(),
            ),
            address: None,
        };
        let mut next = decoded.next_ip().into();
        let control = if decoded.is_string_instruction() {
            lifting.string(at, &mut next)
        } else if matches!(decoded.code(), Code::Syscall | Code::Hlt) {
            // Linux's convention. Like a breakpoint, `hlt` lets other code decide whether to go on.
            let is_halt = decoded.code() == Code::Hlt;
            lifting.code.system_call(64, &[7, 6, 2, 10, 8, 9], &[0, 1, 11], is_halt);
            Some(Control::Next)
        } else if decoded.flow_control() == FlowControl::Next {
            lifting
                .integer()
                .or_else(|| lifting.by_tables(self.tables.info(&decoded)))
                .map(|()| Control::Next)
        } else {
            lifting.transfer()
        };
        let control = control.ok_or(Reason::UnknownInstruction)?;
        Ok(Instruction { at, ops: lifting.code.ops.into(), control, next, cycles: None })
    }
}

impl Lifting {
    fn transfer(&mut self) -> Option<Control> {
        let target = self.decoded.near_branch_target();
        Some(match self.decoded.code() {
            Code::Jmp_rel8_64 | Code::Jmp_rel32_64 => Control::Jump(target.into()),
            Code::Jmp_rm64 => Control::JumpIndirect(self.read(0)),
            Code::Call_rel32_64 => Control::Call(Operand::Address(target)),
            Code::Call_rm64 => Control::Call(self.read(0)),
            Code::Retnq => Control::JumpIndirect(self.pop()),
            Code::Jrcxz_rel8_64 => {
                Control::Branch(self.code.binary(Binary::Equal, 64, RCX, 0), target.into())
            }
            Code::Ud2 | Code::Ud1_r32_rm32 | Code::Int3 => Control::Stop,
            _ if self.decoded.is_jcc_short_or_near() => {
                Control::Branch(self.condition(), target.into())
            }
            _ => return None,
        })
    }

    /// A repeated copy or fill is a loop of two parts, and each element counts as an instruction.
    fn string(&mut self, at: Position, next: &mut Position) -> Option<Control> {
        use Mnemonic::{Movsb, Movsd, Movsq, Movsw, Stosb, Stosd, Stosq, Stosw};
        let copies = matches!(self.decoded.mnemonic(), Movsb | Movsw | Movsd | Movsq);
        let fills = matches!(self.decoded.mnemonic(), Stosb | Stosw | Stosd | Stosq);
        if !(copies || fills)
            || self.decoded.op0_kind() != OpKind::MemoryESRDI
            || self.decoded.has_repne_prefix()
        {
            return None;
        }
        let repeats = self.decoded.has_rep_prefix();
        if repeats && at.part == 0 {
            let after = std::mem::replace(next, Position { part: 1, ..at });
            return Some(Control::Branch(self.code.binary(Binary::Equal, 64, RCX, 0), after));
        }
        let bytes = self.decoded.memory_size().size() as u16;
        if copies {
            self.code.load(RSI, bytes);
            self.advance(RSI, bytes.into());
        } else {
            self.code.ops.push(Op::Leak(RAX.into()));
        }
        self.code.store(RDI, bytes, None);
        self.advance(RDI, bytes.into());
        if !repeats {
            return Some(Control::Next);
        }
        self.advance(RCX, -1);
        let done = self.code.binary(Binary::Equal, 64, RCX, 0);
        Some(Control::Branch(self.code.not(done), at.address.into()))
    }

    fn by_tables(&mut self, info: &InstructionInfo) -> Option<()> {
        let writes = |access| {
            !matches!(
                access,
                OpAccess::None | OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess
            )
        };
        let modified = self.decoded.rflags_modified();
        if (modified & !self.decoded.rflags_cleared()) & RflagsBits::DF != 0 {
            return None;
        }
        for used in info.used_memory() {
            let bytes = u16::try_from(used.memory_size().size()).ok().filter(|&bytes| bytes > 0)?;
            let address = self.address_of(used);
            if used.access() != OpAccess::Write {
                let loaded = self.code.load(address, bytes);
                self.code.ops.push(Op::Leak(loaded));
            }
            if writes(used.access()) {
                self.code.store(address, bytes, None);
            }
        }
        let named = |register: iced_x86::Register| {
            let mut operands = 0..self.decoded.op_count();
            operands.find(|&operand| {
                self.decoded.op_kind(operand) == OpKind::Register
                    && self.decoded.op_register(operand).full_register() == register.full_register()
            })
        };
        let mut written = Vec::new();
        for used in info.used_registers().iter().filter(|used| used.register().is_gpr()) {
            let reg = operands::full(used.register());
            let operand = named(used.register());
            let only_addresses = operand.is_none() && self.addresses_with(reg);
            if used.access() != OpAccess::Write && !only_addresses {
                self.code.ops.push(Op::Leak(reg.into()));
            }
            if writes(used.access()) {
                // A source of zero may leave all 64 bits of a bit scan's result as they were.
                let zero_extends = operand == Some(0)
                    && self.decoded.op0_register().is_gpr32()
                    && matches!(info.op0_access(), OpAccess::Write | OpAccess::ReadWrite)
                    && !matches!(self.decoded.mnemonic(), Mnemonic::Bsf | Mnemonic::Bsr);
                written.push(Op::Unknown { to: reg, bits: if zero_extends { 32 } else { 64 } });
            }
        }
        self.code.ops.extend(written);
        self.forget_flags(modified);
        Some(())
    }

    fn forget_flags(&mut self, modified: u32) {
        for (to, _) in FLAGS.into_iter().filter(|(_, bit)| modified & bit != 0) {
            self.code.ops.push(Op::Unknown { to, bits: 1 });
        }
    }
}
