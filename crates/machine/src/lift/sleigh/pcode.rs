//! Translates one instruction's p-code.
//!
//! Only the machine's integer registers and flags outlive the instruction. Vector, floating-point
//! and system registers read as unknown, and what is written to them is leaked. A forward branch
//! inside the instruction becomes a guard on the writes that it skips.

use std::collections::BTreeMap;
use std::ops::Range;

use libsla::{
    AddressSpaceType, BoolOp, GhidraSleigh, IntOp, IntSign, OpCode, PcodeInstruction, PseudoOp,
    Sleigh, VarnodeData,
};

use crate::ir::{Binary, Builder, Control, Machine, Op, Operand, Reg, mask};

/// Registers that descriptions use as variables of one instruction.
const SCRATCH: &str = "pc tmpCY tmpOV tmpNG tmpZR shift_carry mult_addr tmp_ldXn ISAModeSwitch TB";

/// A value, or `None` for one that is unknown and owes nothing to a register that is followed.
type Value = Option<Operand>;

/// Where things are in SLEIGH's register space.
pub struct Storage {
    /// By first byte, with its size.
    registers: BTreeMap<u64, (Reg, u64)>,
    scratch: Vec<Range<u64>>,
    program_counter: Option<VarnodeData>,
}

impl Storage {
    pub fn new(sleigh: &GhidraSleigh, names: &str) -> Option<Storage> {
        let registers = names.split_whitespace().zip(0..).map(|(name, number)| {
            let varnode = sleigh.register_from_name(name).ok()?;
            Some((varnode.address.offset, (Reg(number), varnode.size as u64)))
        });
        let scratch = SCRATCH
            .split(' ')
            .filter_map(|name| Some(sleigh.register_from_name(name).ok()?.range()));
        Some(Storage {
            registers: registers.collect::<Option<_>>()?,
            scratch: scratch.collect(),
            program_counter: sleigh.register_from_name("pc").ok(),
        })
    }

    /// The last followed register that a varnode touches, and the bytes of it that it covers if it
    /// lies within it.
    pub fn register(&self, varnode: &VarnodeData) -> Option<(Reg, Option<Range<u8>>)> {
        let bytes = (varnode.address.address_space.name == "register").then(|| varnode.range())?;
        let (&start, &(reg, size)) = self.registers.range(..bytes.end).next_back()?;
        let within = (start <= bytes.start && bytes.end <= start + size)
            .then(|| (bytes.start - start) as u8..(bytes.end - start) as u8);
        (bytes.start < start + size).then_some((reg, within))
    }

    fn is_variable(&self, varnode: &VarnodeData) -> bool {
        let space = &varnode.address.address_space;
        space.space_type == AddressSpaceType::Internal
            || (space.name == "register"
                && self.scratch.iter().any(|bytes| bytes.contains(&varnode.address.offset)))
    }
}

/// One write to a variable.
struct Variable {
    varnode: VarnodeData,
    value: Value,
    guard: Option<Operand>,
}

pub struct Translation<'a> {
    machine: &'a Machine,
    storage: &'a Storage,
    code: Builder,
    /// The instruction's own variables, in the order written.
    variables: Vec<Variable>,
    /// When the operation at hand runs, if not always.
    guard: Option<Operand>,
    keeps_flags: bool,
}

fn bits(varnode: &VarnodeData) -> u8 {
    (varnode.size.min(8) * 8) as u8
}

fn overlap(a: &VarnodeData, b: &VarnodeData) -> bool {
    a.address.address_space.id == b.address.address_space.id
        && a.range().start < b.range().end
        && b.range().start < a.range().end
}

pub fn is_memory(varnode: &VarnodeData) -> bool {
    varnode.address.address_space.name == "ram"
}

impl<'a> Translation<'a> {
    pub fn new(
        machine: &'a Machine,
        storage: &'a Storage,
        code: Builder,
        guard: Option<Operand>,
        keeps_flags: bool,
    ) -> Self {
        Translation { machine, storage, code, variables: Vec::new(), guard, keeps_flags }
    }

    pub fn finish(self) -> Vec<Op> {
        self.code.ops
    }

    /// `moved` is the same instruction at another address, or empty if the image stays where it is.
    pub fn run(
        &mut self,
        pcode: &[PcodeInstruction],
        moved: &[PcodeInstruction],
        next: u64,
    ) -> Option<Control> {
        let outer_guard = self.guard;
        // For each operation that a branch goes to, when that branch is taken.
        let mut arrivals: BTreeMap<usize, Operand> = BTreeMap::new();
        for (index, op) in pcode.iter().enumerate() {
            if let Some(taken) = arrivals.remove(&index) {
                let either = self.guard.map(|guard| self.code.binary(Binary::Or, 1, guard, taken));
                self.guard = if arrivals.is_empty() { outer_guard } else { either };
            }
            let is_last = index + 1 == pcode.len() && self.guard.is_none() && arrivals.is_empty();
            let twin = moved.get(index).unwrap_or(op);
            let target = op.inputs.first()?.address.offset;
            match op.op_code {
                OpCode::Branch | OpCode::BranchConditional => {
                    let condition =
                        if op.inputs.len() > 1 { self.known_input(op, twin, 1)? } else { 1.into() };
                    let to = match is_memory(&op.inputs[0]) {
                        true if is_last && op.op_code == OpCode::Branch => {
                            return Some(Control::Jump(target.into()));
                        }
                        true if is_last => return Some(Control::Branch(condition, target.into())),
                        true => (target == next).then_some(pcode.len())?,
                        false => {
                            index
                                + usize::try_from(target as i32)
                                    .ok()
                                    .filter(|&skipped| skipped > 0)?
                        }
                    };
                    let taken = self.guarded(condition);
                    let taken = arrivals
                        .get(&to)
                        .map_or(taken, |&earlier| self.code.binary(Binary::Or, 1, earlier, taken));
                    arrivals.insert(to, taken);
                    let goes_on = self.code.not(condition);
                    self.guard = Some(self.guarded(goes_on));
                }
                OpCode::Call => return is_last.then_some(Control::Call(Operand::Address(target))),
                OpCode::CallIndirect | OpCode::BranchIndirect | OpCode::Return => {
                    let target = self.known_input(op, twin, 0)?;
                    let target = self.without_rounding(target);
                    let control = if op.op_code == OpCode::CallIndirect {
                        Control::Call
                    } else {
                        Control::JumpIndirect
                    };
                    return is_last.then_some(control(target));
                }
                _ => self.operate(op, twin)?,
            }
        }
        // Some descriptions write the program counter and forget to jump.
        let jumps = self
            .variables
            .iter()
            .any(|written| Some(&written.varnode) == self.storage.program_counter.as_ref());
        (!jumps).then_some(Control::Next)
    }

    fn guarded(&mut self, condition: Operand) -> Operand {
        self.guard.map_or(condition, |guard| self.code.binary(Binary::And, 1, guard, condition))
    }

    /// A jump's target before its lowest bit was cleared, so that a return address stays itself.
    fn without_rounding(&mut self, target: Operand) -> Operand {
        let Some(index) =
            self.code.ops.iter().rposition(|op| op.written().map(Operand::from) == Some(target))
        else {
            return target;
        };
        if let Op::Binary { to, bits, op: Binary::And, a: from, b: Operand::Const(kept) } =
            self.code.ops[index]
            && kept == mask(bits) - 1
            && self.machine.ignores_lowest_target_bit
        {
            self.code.ops[index] = Op::Copy { to, bits, from };
        }
        target
    }

    fn known(&mut self, value: Value, bits: u8) -> Operand {
        value.unwrap_or_else(|| self.code.unknown(bits))
    }

    fn known_input(
        &mut self,
        op: &PcodeInstruction,
        twin: &PcodeInstruction,
        index: usize,
    ) -> Option<Operand> {
        let varnode = op.inputs.get(index)?;
        let value = self.read(varnode, twin.inputs.get(index)?)?;
        let is_condition = op.op_code == OpCode::BranchConditional;
        Some(self.known(value, if is_condition { 1 } else { bits(varnode) }))
    }

    fn leak(&mut self, value: Value) {
        self.code
            .ops
            .extend(value.filter(|operand| matches!(operand, Operand::Reg(_))).map(Op::Leak));
    }

    fn extract(&mut self, whole: Operand, skipped_bytes: u8, bits: u8) -> Operand {
        let shifted = self.code.binary(Binary::ShiftRight, 64, whole, u64::from(skipped_bytes) * 8);
        self.code.truncate(bits, shifted)
    }

    /// Gives `None` for a varnode that cannot be handled.
    fn read(&mut self, varnode: &VarnodeData, twin: &VarnodeData) -> Option<Value> {
        let (offset, width) = (varnode.address.offset, bits(varnode));
        let value = if varnode.address.address_space.is_constant() {
            if twin.address.offset == offset {
                Operand::Const(offset & mask(width))
            } else {
                Operand::Address(offset)
            }
        } else if is_memory(varnode) {
            self.code.load(Operand::Address(offset), varnode.size as u16)
        } else if let Some((reg, bytes)) = self.storage.register(varnode) {
            match bytes? {
                bytes if bytes.start == 0 && width >= self.machine.bits(reg) => reg.into(),
                bytes => self.extract(reg.into(), bytes.start, width),
            }
        } else {
            return Some(self.read_variable(varnode));
        };
        Some(Some(value).filter(|_| varnode.size <= 8))
    }

    fn read_variable(&mut self, varnode: &VarnodeData) -> Value {
        let wanted = varnode.range();
        let overlapping =
            self.variables.iter().filter(|written| overlap(&written.varnode, varnode));
        let overlapping: Vec<(Range<u64>, Value)> =
            overlapping.map(|written| (written.varnode.range(), written.value)).collect();
        match overlapping.last()? {
            (bytes, value) if *bytes == wanted => *value,
            (bytes, value) if bytes.start <= wanted.start && wanted.end <= bytes.end => {
                value.map(|whole| {
                    self.extract(whole, (wanted.start - bytes.start) as u8, bits(varnode))
                })
            }
            _ => {
                overlapping.iter().for_each(|(_, value)| self.leak(*value));
                None
            }
        }
    }

    fn write(&mut self, varnode: &VarnodeData, mut value: Value) -> Option<()> {
        if is_memory(varnode) {
            self.store(Operand::Address(varnode.address.offset), varnode, value);
            return Some(());
        }
        if let Some((reg, bytes)) = self.storage.register(varnode) {
            let value = self.known(value, bits(varnode));
            self.write_register(reg, bytes?, value);
            return Some(());
        }
        let is_variable = self.storage.is_variable(varnode);
        if !is_variable || varnode.size > 8 {
            self.leak(value.take());
        }
        if is_variable {
            self.write_variable(varnode, value);
        }
        Some(())
    }

    fn write_variable(&mut self, varnode: &VarnodeData, mut value: Value) {
        // The register may change while the variable is still in use.
        if let Some(Operand::Reg(reg)) = value
            && reg.0 < self.machine.registers
        {
            value = Some(self.code.truncate(64, reg));
        }
        let may_survive =
            |earlier: &Variable| overlap(&earlier.varnode, varnode) && earlier.guard != self.guard;
        if let Some(condition) = self.guard.filter(|_| self.variables.iter().any(may_survive)) {
            let earlier = self.read_variable(varnode);
            let (then, otherwise) =
                (self.known(value, bits(varnode)), self.known(earlier, bits(varnode)));
            value = Some(self.code.value(|to| Op::Select { to, condition, then, otherwise }))
                .filter(|_| varnode.size <= 8);
        }
        self.variables.push(Variable { varnode: varnode.clone(), value, guard: self.guard });
    }

    fn write_register(&mut self, reg: Reg, bytes: Range<u8>, mut value: Operand) {
        let (whole, width, shift) =
            (self.machine.bits(reg), (bytes.end - bytes.start) * 8, bytes.start * 8);
        if whole == 1 && self.keeps_flags {
            return;
        }
        if width < whole {
            value = self.code.merge(reg, value, width, shift);
        }
        if let Some(condition) = self.guard {
            let then = self.code.truncate(whole, value);
            value = self.code.value(|to| Op::Select { to, condition, then, otherwise: reg.into() });
        }
        self.code.set(reg, whole, value);
    }

    fn store(&mut self, address: Operand, stored: &VarnodeData, mut value: Value) {
        if self.guard.is_some() {
            self.leak(value.take());
        }
        self.code.store(address, stored.size as u16, value);
    }

    fn operate(&mut self, op: &PcodeInstruction, twin: &PcodeInstruction) -> Option<()> {
        if matches!(op.op_code, OpCode::Load | OpCode::Store) {
            let address = self.known_input(op, twin, 1)?;
            let Some(output) = &op.output else {
                let value = self.read(op.inputs.get(2)?, twin.inputs.get(2)?)?;
                self.store(address, &op.inputs[2], value);
                return Some(());
            };
            let loaded = self.code.load(address, output.size as u16);
            return self.write(output, Some(loaded));
        }
        let inputs: Vec<Value> = op
            .inputs
            .iter()
            .zip(&twin.inputs)
            .map(|(input, twin)| self.read(input, twin))
            .collect::<Option<_>>()?;
        let Some(output) = &op.output else {
            // The first input names the operation, which the caller has found harmless.
            return (op.op_code == OpCode::Pseudo(PseudoOp::CallOther)).then_some(());
        };
        let operands: Option<Vec<Operand>> = inputs.iter().copied().collect();
        let value = operands.filter(|_| output.size <= 8).and_then(|operands| {
            self.compute(op.op_code, &operands, bits(&op.inputs[0]), bits(output))
        });
        if value.is_none() {
            inputs.into_iter().for_each(|input| self.leak(input));
        }
        self.write(output, value)
    }

    /// `from` is the width of the first operand and `to` that of the result.
    fn compute(&mut self, op: OpCode, operands: &[Operand], from: u8, to: u8) -> Value {
        let code = &mut self.code;
        let bitwise = |op| match op {
            BoolOp::And => Binary::And,
            BoolOp::Or => Binary::Or,
            BoolOp::Xor | BoolOp::Negate => Binary::Xor,
        };
        let less = |sign| if sign == IntSign::Signed { Binary::LessSigned } else { Binary::Less };
        Some(match (op, operands) {
            (OpCode::Copy | OpCode::Int(IntOp::Extension(IntSign::Unsigned)), &[a]) => a,
            (OpCode::Int(IntOp::Extension(IntSign::Signed)), &[a]) => code.sign_extend(to, a, from),
            (OpCode::Subpiece, &[a, Operand::Const(skipped @ ..8)]) => {
                self.extract(a, skipped as u8, to)
            }
            (OpCode::Bool(BoolOp::Negate), &[a]) => code.not(a),
            (OpCode::Bool(op), &[a, b]) => code.binary(bitwise(op), 1, a, b),
            (OpCode::Int(IntOp::Bitwise(BoolOp::Negate)), &[Operand::Const(a)]) => {
                (!a & mask(to)).into()
            }
            (OpCode::Int(IntOp::Bitwise(BoolOp::Negate)), &[a]) => {
                code.binary(Binary::Xor, to, a, mask(to))
            }
            (OpCode::Int(IntOp::Negate), &[a]) => code.binary(Binary::Sub, to, 0, a),
            (OpCode::Popcount | OpCode::LzCount, &[a]) => code.count_of_bits(a, from),
            (OpCode::Int(op), &[a, b]) => match op {
                IntOp::Add => code.binary(Binary::Add, to, a, b),
                IntOp::Subtract => code.binary(Binary::Sub, to, a, b),
                IntOp::Multiply => code.binary(Binary::Mul, to, a, b),
                IntOp::Divide(_) => code.binary(Binary::Quotient, to, a, b),
                IntOp::Remainder(IntSign::Unsigned) => code.remainder(to, b),
                IntOp::Bitwise(op) => code.binary(bitwise(op), to, a, b),
                IntOp::ShiftLeft => code.binary(Binary::ShiftLeft, to, a, b),
                IntOp::ShiftRight(IntSign::Unsigned) => code.binary(Binary::ShiftRight, to, a, b),
                IntOp::ShiftRight(IntSign::Signed) => {
                    code.binary(Binary::ShiftRightSigned, to, a, b)
                }
                IntOp::Equal => code.binary(Binary::Equal, from, a, b),
                IntOp::LessThan(sign) => code.binary(less(sign), from, a, b),
                IntOp::Borrow => code.binary(Binary::SubOverflows, from, a, b),
                IntOp::NotEqual => {
                    let equal = code.binary(Binary::Equal, from, a, b);
                    code.not(equal)
                }
                IntOp::LessThanOrEqual(sign) => {
                    let greater = code.binary(less(sign), from, b, a);
                    code.not(greater)
                }
                IntOp::Carry(IntSign::Unsigned) => code.add_carries(from, a, b),
                IntOp::Carry(IntSign::Signed) => code.add_overflows(from, a, b),
                _ => return None,
            },
            _ => return None,
        })
    }
}
