//! Runs the lifted form of every instruction of a trace beside the real one.
//!
//! Each register, flag and next address that the lifted form claims to know must be what the
//! processor made it. So must each byte that it stored, when that is loaded again.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use plimsoll_trace::{Snapshot, Workshop, runnable_levels, trace_main};

use super::{is_known, reference};
use crate::image::Image;
use crate::ir::{Control, Op, Operand, Position, mask};
use crate::lift::{Lifter, lifter};

fn source() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/code/operations.c")
}

pub struct Shadow {
    pub image: Image,
    pub lifter: Box<dyn Lifter>,
    registers: Vec<Option<u64>>,
    memory: BTreeMap<u64, u8>,
    /// Of the next instruction.
    expected: Option<Position>,
    last_address: u64,
    /// How many instructions left every register known, and how many ran.
    known: (u64, u64),
}

impl Shadow {
    pub fn new(executable: &Path) -> Shadow {
        let image = Image::load(&std::fs::read(executable).unwrap()).unwrap();
        let lifter = lifter(image.architecture, None).unwrap();
        Shadow {
            image,
            lifter,
            registers: Vec::new(),
            memory: BTreeMap::new(),
            expected: None,
            last_address: 0,
            known: (0, 0),
        }
    }

    fn get(&self, operand: Operand) -> Option<u64> {
        match operand {
            Operand::Reg(reg) => self.registers[usize::from(reg.0)],
            Operand::Const(value) | Operand::Address(value) => Some(value),
        }
    }

    fn store(&mut self, address: Option<u64>, bytes: u16, value: Option<u64>) {
        let Some(address) = address else { return self.memory.clear() };
        for index in 0..u64::from(bytes) {
            match value {
                Some(value) => {
                    self.memory.insert(address.wrapping_add(index), (value >> (8 * index)) as u8)
                }
                None => self.memory.remove(&(address.wrapping_add(index))),
            };
        }
    }

    fn compute(&mut self, op: Op) -> Option<u64> {
        match op {
            Op::Copy { bits, from, .. } => Some(self.get(from)? & mask(bits)),
            Op::SignExtend { bits, from, from_bits, .. } => Some(
                ((self.get(from)? << (64 - from_bits)) as i64 >> (64 - from_bits)) as u64
                    & mask(bits),
            ),
            Op::Binary { bits, op, a, b, .. } => {
                let (a, b) = (self.get(a)?, self.get(b)?);
                is_known(op, bits, a, b).then(|| reference(op, bits, a, b))
            }
            Op::Select { condition, then, otherwise, .. } => {
                self.get(if self.get(condition)? == 1 { then } else { otherwise })
            }
            Op::Load { address, bytes: bytes @ ..=8, .. } => {
                let address = self.get(address)?;
                let mut stored = (address..address.checked_add(bytes.into())?)
                    .rev()
                    .map(|at| self.memory.get(&at));
                stored
                    .try_fold(0, |value, byte| Some(value << 8 | u64::from(*byte?)))
                    .or(self.image.constant(address, bytes))
            }
            Op::Store { address, bytes, value } => {
                self.store(self.get(address), bytes, value.and_then(|value| self.get(value)));
                None
            }
            Op::Load { .. } | Op::Unknown { .. } | Op::Leak(_) | Op::System(..) => None,
        }
    }

    /// Gives where control goes, if that is known.
    fn run(&mut self, at: Position) -> Option<Position> {
        let machine = self.lifter.machine();
        let lifted = self.lifter.lift(&self.image, at);
        // The code around `main` is not the program's own.
        let in_program = self.image.place(at.address).function != "_start"
            && self.image.function_around(at.address).is_some();
        assert!(lifted.is_ok() || !in_program, "cannot lift {}", self.image.place(at.address));
        let instruction = lifted.inspect_err(|_| self.registers.clear()).ok()?;
        for &op in &*instruction.ops {
            let value = self.compute(op);
            if let Some(to) = op.written().map(|reg| usize::from(reg.0)) {
                self.registers.resize(self.registers.len().max(to + 1), None);
                self.registers[to] = value;
            }
        }
        let rounding = !u64::from(machine.ignores_lowest_target_bit);
        match instruction.control {
            Control::Next | Control::Stop => Some(instruction.next),
            Control::Jump(to) => Some(to),
            Control::Branch(condition, to) => {
                Some(if self.get(condition)? == 1 { to } else { instruction.next })
            }
            Control::JumpIndirect(target) => Some((self.get(target)? & rounding).into()),
            Control::Call(target) => {
                let (target, stack) = (self.get(target), usize::from(machine.stack_pointer.0));
                self.registers[stack] =
                    self.registers[stack].map(|stack| stack - u64::from(machine.pushed_bytes()));
                self.store(
                    self.registers[stack],
                    machine.pushed_bytes(),
                    Some(instruction.next.address),
                );
                Some((target? & rounding).into())
            }
        }
    }

    fn disagreement(&self, real: &Snapshot) -> Result<(), String> {
        if self.expected.is_some_and(|expected| expected.address != real.pc) {
            return Err("control went elsewhere".into());
        }
        let mut pairs = self.registers.iter().zip(&real.registers).enumerate();
        match pairs.find(|(_, (claimed, real))| claimed.is_some_and(|claimed| claimed != **real)) {
            Some((index, (claimed, real))) => {
                Err(format!("register {index} is {real:#x}, not {claimed:x?}"))
            }
            None => Ok(()),
        }
    }

    /// Checks one instruction on its own.
    #[cfg(feature = "sleigh")]
    pub fn compare_one(&mut self, before: Snapshot, after: &Snapshot) -> Result<(), String> {
        self.memory.clear();
        self.registers = before.registers.into_iter().map(Some).collect();
        self.expected = self.run(before.pc.into());
        self.disagreement(after)
    }

    fn see(&mut self, snapshot: Snapshot) {
        if let Err(disagreement) = self.disagreement(&snapshot) {
            panic!("after {}, {disagreement}", self.image.place(self.last_address));
        }
        let Snapshot { pc, registers } = snapshot;
        let all_known = self.registers.iter().take(registers.len()).all(Option::is_some);
        self.known = (self.known.0 + u64::from(all_known), self.known.1 + 1);
        (self.registers, self.last_address) = (registers.into_iter().map(Some).collect(), pc);
        self.expected = self.run(self.expected.unwrap_or(pc.into()));
        while let Some(rest) = self.expected.filter(|next| next.part != 0) {
            self.expected = self.run(rest);
        }
    }

    fn finish(self, flags: &str) {
        let (known, all) = self.known;
        assert!(
            all > 3000 && known * 10 > all * 7,
            "{flags}: only {known} of {all} instructions were known in full"
        );
    }
}

#[test]
fn x86_agrees_with_the_processor() {
    let best = runnable_levels().pop().unwrap();
    for flags in ["-Oz", &format!("-O2 -march={best}")] {
        let workshop = Workshop::default();
        let program = workshop.clang(
            "program",
            &format!("-no-pie -fno-pic -fno-builtin {flags}"),
            &[&source()],
        );
        let mut shadow = Shadow::new(&program);
        trace_main(&program, |snapshot| shadow.see(snapshot));
        shadow.finish(flags);
    }
}

#[cfg(feature = "sleigh")]
#[test]
fn the_others_agree_with_qemu() {
    for (guest, options) in
        plimsoll_trace::GUESTS.iter().zip(["-O2", "-O2", "-Os", "-O2", "-O1", "-O2"])
    {
        let workshop = Workshop::default();
        let program = guest.link(&workshop, options, &[&source()]);
        let mut shadow = Shadow::new(&program);
        guest.trace(&program, None, |snapshot| shadow.see(snapshot));
        shadow.finish(guest.flags);
    }
}
