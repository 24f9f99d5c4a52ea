//! Lifts AArch64, Thumb and RV32 through Ghidra's SLEIGH descriptions of them.
//!
//! A description may hide an effect in an operation of its own. One that gives a value makes that
//! value unknown. One that gives none is accepted only in the instructions listed here.

mod cache;
mod corrections;
mod pcode;
mod processors;
mod system;
mod thumb;

use std::sync::Mutex;

use libsla::{
    Address, AddressSpace, GhidraSleigh, InstructionLoader, IntOp, OpCode, PcodeInstruction,
    PseudoOp, Sleigh, VarnodeData,
};

use self::cache::{Alignment, Cache, Encoding};
use self::pcode::{Storage, Translation, is_memory};
use super::Lifter;
use crate::Reason;
use crate::image::{Architecture, Image};
use crate::ir::{Binary, Builder, Control, Instruction, Machine, Op, Operand, Position};
use crate::timing::{Model, Traits};

/// Instructions that end the run.
const TRAPS: [&str; 2] = ["udf", "brk"];
/// Hints, barriers and interrupt masks: they touch no register or memory that is followed.
const HARMLESS: &str = "dmb dsb isb fence fence.i cpsid cpsie clrex ldrex ldrexb ldrexh pld pli prfm prfum \
                        yield sev wfi wfe hint bti";
/// The Cortex-M registers that `msr` may set without switching stacks.
const INTERRUPT_MASKS: [&str; 3] = ["primask", "basepri", "faultmask"];
/// RISC-V's `unimp`, which SLEIGH does not know in its short form.
const RISCV_TRAPS: [&[u8]; 2] = [&[0, 0], &[0x73, 0x10, 0, 0xc0]];
/// An instruction is also decoded this far away, to see which of its constants move with it.
const ELSEWHERE: u64 = 1 << 30;

/// SLEIGH's XML parser keeps its state in globals.
static LOADING: Mutex<()> = Mutex::new(());

pub struct SleighLifter {
    architecture: Architecture,
    machine: &'static Machine,
    sleigh: GhidraSleigh,
    code_space: AddressSpace,
    storage: Storage,
    model: Option<Model>,
    cache: Cache,
}

/// The bytes of one instruction, wherever it is taken to be.
struct Bytes<'a>(&'a [u8], u64);

impl InstructionLoader for Bytes<'_> {
    fn load_instruction_bytes(&self, wanted: &VarnodeData) -> Result<Vec<u8>, String> {
        let skipped = wanted.address.offset.wrapping_sub(self.1) as usize;
        Ok(self.0.iter().skip(skipped).take(wanted.size).copied().collect())
    }
}

impl SleighLifter {
    pub fn new(architecture: Architecture, model: Option<Model>) -> Option<Self> {
        let processor = processors::processor(architecture)?;
        let one_at_a_time = LOADING.lock();
        let sleigh = GhidraSleigh::builder()
            .processor_spec(processor.settings)
            .ok()?
            .build(processor.description)
            .ok()?;
        drop(one_at_a_time);
        let storage = Storage::new(&sleigh, processor.register_names)?;
        let (machine, code_space) = (&processor.machine, sleigh.default_code_space());
        Some(SleighLifter {
            architecture,
            machine,
            sleigh,
            code_space,
            storage,
            model,
            cache: Cache::default(),
        })
    }

    fn pcode(&self, bytes: &[u8], address: u64) -> Option<(Vec<PcodeInstruction>, u64)> {
        let decoded = self
            .sleigh
            .disassemble_pcode(
                &Bytes(bytes, address),
                Address::new(self.code_space.clone(), address),
            )
            .ok()?;
        Some((decoded.instructions, decoded.origin.size as u64))
    }

    /// The mnemonic and the operands.
    fn text(&self, bytes: &[u8], address: u64) -> Option<(String, String)> {
        let decoded = self
            .sleigh
            .disassemble_native(
                &Bytes(bytes, address),
                Address::new(self.code_space.clone(), address),
            )
            .ok()?;
        Some((decoded.instruction.mnemonic, decoded.instruction.body))
    }

    /// An instruction that needs no decoding.
    fn simple(&self, at: Position, control: Control, next: Position) -> Instruction {
        let cycles = self.model.as_ref().map(Model::idle);
        Instruction { at, ops: Default::default(), control, next, cycles }
    }

    /// The bytes of an instruction that is likely to come again. A call or a long jump is not.
    fn repeats<'a>(&self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        match (self.architecture, bytes) {
            (Architecture::Thumb, [_, 0..0xe8, ..]) => bytes.get(..2),
            (Architecture::Thumb, [_, 0xf0..0xf8, _, 0x80..=0xff, ..]) => None,
            (Architecture::Riscv32, &[low, high, ..]) if low & 3 == 1 && high >> 5 == 1 => None,
            (Architecture::Riscv32, [low, ..]) if low & 3 != 3 => bytes.get(..2),
            (Architecture::Riscv32, [low, ..])
                if matches!(low & 0x7f, 0x6f | 0x63) || low & 0x1f == 0x1f =>
            {
                None
            }
            (Architecture::Thumb | Architecture::Riscv32, _) => bytes.get(..4),
            _ => None,
        }
    }

    fn recall_or_decode(
        &mut self,
        image: &Image,
        at: Position,
        bytes: &[u8],
    ) -> Option<Instruction> {
        let is_plain = |own: &&[u8]| {
            !image.holds_pointer(at.address)
                && image.is_settled(at.address..at.address + own.len() as u64)
        };
        let Some(encoding) = self.repeats(bytes).filter(is_plain).map(|own| Encoding::new(own, at))
        else {
            return self.decode(image, at, bytes);
        };
        if let Some(known) = self.cache.get(encoding, at, |it| self.alignment(image, it)) {
            return Some(known);
        }
        let instruction = self.decode(image, at, bytes)?;
        self.cache.insert(encoding, &instruction, self.alignment(image, &instruction));
        Some(instruction)
    }

    fn alignment(&self, image: &Image, instruction: &Instruction) -> Alignment {
        let straddles = |at: Position| self.model.is_some() && self.may_straddle(image, at.address);
        let lands_astride = match instruction.control {
            Control::Jump(to) | Control::Branch(_, to) => straddles(to),
            _ => true,
        };
        [straddles(instruction.at), straddles(instruction.next), lands_astride]
    }

    fn decode(&self, image: &Image, at: Position, bytes: &[u8]) -> Option<Instruction> {
        let (pcode, size) = self.pcode(bytes, at.address)?;
        let mut next = thumb::after(at, size);
        if !image.is_settled(at.address..next.address) {
            return None;
        }
        let has = |wanted: fn(OpCode) -> bool| pcode.iter().any(|op| wanted(op.op_code));
        let leaves = has(|op| {
            matches!(
                op,
                OpCode::Call | OpCode::CallIndirect | OpCode::BranchIndirect | OpCode::Return
            )
        });
        let is_opaque = has(|op| op == OpCode::Pseudo(PseudoOp::CallOther));
        let (mnemonic, operands) = if is_opaque || self.model.is_some() {
            self.text(bytes, at.address)?
        } else {
            Default::default()
        };
        let stem = mnemonic.split('.').next()?;
        let hides_effects = pcode
            .iter()
            .any(|op| op.op_code == OpCode::Pseudo(PseudoOp::CallOther) && op.output.is_none());
        let is_harmless = HARMLESS.split_whitespace().any(|name| name == stem)
            || (stem == "msr" && INTERRUPT_MASKS.iter().any(|name| operands.starts_with(name)))
            // The only hidden effect of a Thumb jump is to keep to Thumb.
            || (leaves && self.architecture == Architecture::Thumb);
        if hides_effects && !is_harmless {
            return None;
        }
        let mut code = Builder::new(self.machine);
        let mut guard = None;
        let outcome = thumb::outcome(at.mode);
        if outcome == Some(false) {
            return Some(self.simple(at, Control::Next, next));
        }
        if at.mode != 0 && outcome.is_none() {
            let condition = thumb::condition(at.mode, &mut code);
            // What only sets registers becomes a selection. Anything else needs a path of its own.
            let is_pure =
                !leaves && !has(|op| matches!(op, OpCode::Load | OpCode::Store | OpCode::Branch));
            let outputs = pcode.iter().filter_map(|op| self.storage.register(op.output.as_ref()?));
            if !is_pure || outputs.into_iter().any(|(reg, _)| reg == self.machine.stack_pointer) {
                next.mode = thumb::advanced(thumb::decided(at.mode, false));
                let skipped = Control::Branch(code.not(condition), next);
                return Some(Instruction {
                    ops: code.ops.into(),
                    ..self.simple(
                        at,
                        skipped,
                        Position { part: 1, mode: thumb::decided(at.mode, true), ..at },
                    )
                });
            }
            guard = Some(condition);
        }
        if TRAPS.contains(&stem) {
            return Some(self.simple(at, Control::Stop, next));
        }
        let moved = match image.movable
            || (self.repeats(bytes).is_some() && may_move(&pcode, at.address, bytes))
        {
            true => {
                self.pcode(bytes, at.address ^ ELSEWHERE)
                    .filter(|(moved, _)| moved.len() == pcode.len())?
                    .0
            }
            false => Vec::new(),
        };
        // In an `it` block a short instruction sets the flags only if it does nothing else.
        let writes_register = pcode
            .iter()
            .filter_map(|op| self.storage.register(op.output.as_ref()?))
            .any(|(reg, _)| reg.0 < self.machine.first_flag);
        let keeps_flags = at.mode != 0 && size == 2 && writes_register;
        let mut translation =
            Translation::new(self.machine, &self.storage, code, guard, keeps_flags);
        let control = translation.run(&pcode, &moved, next.address)?;
        let mut ops = translation.finish();
        ops.extend(corrections::after(self.architecture, bytes));
        if image.holds_pointer(at.address) {
            let to = ops
                .iter()
                .rev()
                .filter_map(Op::written)
                .find(|reg| reg.0 < self.machine.first_flag)
                .filter(|_| guard.is_none())?;
            ops.push(Op::Binary {
                to,
                bits: self.machine.pointer_bits,
                op: Binary::Add,
                a: to.into(),
                b: Operand::Address(0),
            });
        }
        let control = self.as_jump(image, at, control, &ops).unwrap_or(control);
        let flags = self.machine.first_flag..self.machine.registers;
        if ops.iter().filter_map(Op::written).any(|reg| flags.contains(&reg.0)) {
            next.mode = thumb::undecided(next.mode);
        }
        if control != Control::Next && next.mode != 0 {
            return None;
        }

        let instruction = Instruction { at, ops: ops.into(), control, next, cycles: None };
        let cycles = self.model.and_then(|model| {
            let [straddles, next_straddles, lands_astride] = self.alignment(image, &instruction);
            let cycles = model.cycles(&Traits {
                straddles,
                next_straddles,
                lands_astride,
                loops: matches!(control, Control::Branch(_, to) if to.address <= at.address),
                ..traits(&mnemonic, &pcode, size)
            })?;
            Some(if at.part == 0 { cycles } else { model.once_begun(cycles) })
        });
        Some(Instruction { cycles, ..instruction })
    }

    /// Whether the instruction at an address may lie in two words, wherever the file is linked.
    fn may_straddle(&self, image: &Image, address: u64) -> bool {
        let is_short = match (self.architecture, image.code(address)) {
            (Architecture::Thumb, Some(&[_, high, ..])) => high < 0xe8,
            (Architecture::Riscv32, Some(&[low, ..])) => low & 3 != 3,
            _ => false,
        };
        !is_short && !image.is_word_aligned(address)
    }

    /// A call that sets another link register, or that only reaches far within its function, is a jump.
    fn as_jump(
        &self,
        image: &Image,
        at: Position,
        control: Control,
        ops: &[Op],
    ) -> Option<Control> {
        let Control::Call(target) = control else { return None };
        let links = ops.iter().any(|op| op.written() == self.machine.link);
        let Operand::Address(address) = target else {
            return (!links).then_some(Control::JumpIndirect(target));
        };
        let is_inside =
            image.function_around(at.address).is_some_and(|function| function.contains(&address));
        (!links || (is_inside && !image.starts_function(address)))
            .then_some(Control::Jump(address.into()))
    }
}

impl Lifter for SleighLifter {
    fn machine(&self) -> &'static Machine {
        self.machine
    }

    fn assembly(&self, bytes: &[u8], at: Position) -> Option<String> {
        let block = thumb::block_state(bytes).filter(|_| self.architecture == Architecture::Thumb);
        if let Some(state) = block {
            return Some(thumb::block_text(state));
        }
        let (mut mnemonic, operands) = self.text(bytes, at.address)?;
        if at.mode != 0 {
            let end = mnemonic.find('.').unwrap_or(mnemonic.len());
            mnemonic.insert_str(end, thumb::condition_name(at.mode));
        }
        let operands: Vec<&str> = operands.split(',').map(str::trim).collect();
        Some(format!("{mnemonic} {}", operands.join(", ")).trim_end().into())
    }

    fn lift(&mut self, image: &Image, at: Position) -> Result<Instruction, Reason> {
        let bytes = image
            .code(at.address)
            .filter(|_| at.address.is_multiple_of(2))
            .ok_or(Reason::NotCode)?;
        let after_short = Position::from(at.address + 2);
        let is_trap = RISCV_TRAPS.iter().any(|trap| bytes.starts_with(trap));
        if let Some((ops, control, size)) =
            system::lift(self.architecture, self.machine, bytes, at.mode != 0).filter(|_| !is_trap)
        {
            let next = thumb::after(at, size);
            let next = Position { mode: thumb::undecided(next.mode), ..next };
            // On Thumb the long ones are moves, which LLVM uses to save the flags. The rest trap.
            let moves =
                self.model.filter(|_| self.architecture == Architecture::Thumb && size == 4);
            let cycles = moves.and_then(|model| model.cycles(&traits("msr", &[], size)));
            return Ok(Instruction { at, ops: ops.into(), control, next, cycles });
        }
        match (self.architecture, thumb::block_state(bytes)) {
            (Architecture::Thumb, Some(_)) if at.mode != 0 => Err(Reason::UnknownInstruction),
            (Architecture::Thumb, Some(mode)) => {
                Ok(self.simple(at, Control::Next, Position { mode, ..after_short }))
            }
            (Architecture::Riscv32, _) if is_trap => {
                Ok(self.simple(at, Control::Stop, after_short))
            }
            _ if !corrections::is_safe_to_decode(self.architecture, bytes) => {
                Err(Reason::UnknownInstruction)
            }
            _ => self.recall_or_decode(image, at, bytes).ok_or(Reason::UnknownInstruction),
        }
    }
}

/// Whether an instruction may have a constant that depends on where it is.
fn may_move(pcode: &[PcodeInstruction], address: u64, bytes: &[u8]) -> bool {
    const AUIPC: u8 = 0x17;
    const REACH: u64 = 4200;
    let is_near = |input: &VarnodeData| {
        input.address.address_space.is_constant()
            && (input.address.offset as u32).wrapping_sub(address as u32).wrapping_add(REACH as u32)
                <= 2 * REACH as u32
    };
    bytes[0] & 0x7f == AUIPC || pcode.iter().flat_map(|op| &op.inputs).any(is_near)
}

/// What a timing model needs to know of an instruction.
fn traits<'a>(mnemonic: &'a str, pcode: &[PcodeInstruction], bytes: u64) -> Traits<'a> {
    let moved = pcode.iter().filter_map(|op| match op.op_code {
        OpCode::Load => op.output.as_ref(),
        OpCode::Store => op.inputs.last(),
        OpCode::Copy => op.inputs.first().filter(|input| is_memory(input)),
        _ => None,
    });
    let words = moved.map(|varnode| varnode.size.div_ceil(4) as u32).sum();
    let is_simple = |op: &PcodeInstruction| match op.op_code {
        OpCode::Int(IntOp::Multiply | IntOp::Divide(_) | IntOp::Remainder(_)) => false,
        OpCode::Int(_) | OpCode::Bool(_) => true,
        OpCode::Copy | OpCode::Piece | OpCode::Subpiece | OpCode::LzCount | OpCode::Popcount => {
            true
        }
        OpCode::Branch | OpCode::BranchConditional => !is_memory(&op.inputs[0]),
        _ => false,
    };
    Traits {
        mnemonic,
        bytes,
        straddles: true,
        next_straddles: true,
        lands_astride: true,
        loops: true,
        words,
        is_simple: words == 0 && pcode.iter().all(is_simple),
    }
}
