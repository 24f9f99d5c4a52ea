//! What a caller hands to a callee, and takes back.
//!
//! The callee sees only the registers that it reads and the parts of frames that it can reach,
//! numbered and placed in a standard way. So calls that differ in nothing else share one run.

use std::rc::Rc;

use super::memory::Memory;
use super::value::{Local, Value};
use crate::flow::{Registers, bit};
use crate::image::Image;
use crate::ir::{Machine, Reg};
use crate::walk::Function;

/// How many bytes of stack arguments a function with no summary is taken to read.
const UNKNOWN_ARGUMENT_BYTES: i128 = 32;
/// Parts of frames move by multiples of this, so that they keep their alignment.
const ALIGNMENT: i64 = 8;

/// A frame of the caller's, from some offset on.
#[derive(Clone, Copy)]
struct Part {
    frame: usize,
    floor: i64,
}

impl Part {
    /// The offset that the callee knows as zero.
    fn base(self) -> i64 {
        self.floor - self.floor.rem_euclid(ALIGNMENT)
    }
}

/// The parts that some addresses reach, through any number of others.
fn parts(outer: &Memory, mut reached: Vec<Local>) -> Vec<Part> {
    let mut parts: Vec<Part> = Vec::new();
    while let Some(Local { frame, offset, .. }) = reached.pop() {
        let index = parts.iter().position(|part| part.frame == frame).unwrap_or(parts.len());
        parts.extend((index == parts.len()).then_some(Part { frame, floor: i64::MAX }));
        let floor = &mut parts[index].floor;
        if offset < *floor {
            reached.extend(
                outer.frames[frame].words.range(offset..*floor).flat_map(|word| word.1.locals()),
            );
            *floor = offset;
        }
    }
    parts
}

/// The arguments of a call, in the caller's terms.
pub struct Arguments {
    registers: Vec<(Reg, Value)>,
    /// By offset from the stack pointer.
    stack: Vec<(i64, Value)>,
}

impl Arguments {
    /// A callee comes with the registers that it reads. One that is not known may read any.
    pub fn new(
        outer: &Memory,
        callee: Option<(&Function, Registers)>,
        machine: &Machine,
        image: &Image,
    ) -> Self {
        let reads_preserved = callee.is_some_and(|it| it.0.effects.reads_preserved);
        let is_passed = |&reg: &Reg| {
            let is_scratch = !machine.preserved.contains(&reg) && Some(reg) != machine.link;
            reg != machine.stack_pointer
                && callee.is_none_or(|it| it.1 & bit(reg) != 0)
                && (is_scratch || reads_preserved)
        };
        let registers = (0..machine.first_flag)
            .map(Reg)
            .filter(|&reg| !outer.get(reg).is_unknown())
            .filter(is_passed);
        let bytes = callee.map_or(UNKNOWN_ARGUMENT_BYTES, |it| it.0.argument_bytes) as i64;
        let frame = &outer.frames[0];
        let stack = outer.get(machine.stack_pointer).exact_local().into_iter().flat_map(
            |Local { offset: top, .. }| {
                frame.words.range(top..top + bytes).map(move |(&offset, value)| {
                    (
                        offset - top,
                        if frame.is_shared(offset) { value.or_unknown() } else { value.clone() },
                    )
                })
            },
        );
        Arguments {
            registers: registers.map(|reg| (reg, outer.get(reg).essential(image))).collect(),
            stack: stack.collect(),
        }
    }

    fn values(&self) -> impl Iterator<Item = &Value> {
        self.registers.iter().map(|it| &it.1).chain(self.stack.iter().map(|it| &it.1))
    }

    pub fn reach_frames(&self) -> bool {
        self.values().flat_map(Value::locals).next().is_some()
    }

    /// Gives up on the frames that they reach, as for a callee that may do anything to them.
    pub fn withhold_frames(&mut self, outer: &mut Memory) {
        let values = self
            .registers
            .iter_mut()
            .map(|it| &mut it.1)
            .chain(self.stack.iter_mut().map(|it| &mut it.1));
        for value in values {
            outer.leak(value);
            *value = value.translated(|_| None);
        }
    }
}

/// Where a callee that is handed no function is still shown small numbers. One tells
/// `core::fmt::write` that a message has no arguments, and a panic passes that on in a frame.
#[derive(Clone, Copy, PartialEq)]
pub enum Numbers {
    Hidden,
    InArguments,
    Everywhere,
}

pub struct Handover {
    pub inner: Memory,
    /// For each of the callee's frames but its own.
    parts: Vec<Part>,
}

impl Handover {
    pub fn new(
        outer: &mut Memory,
        arguments: &Arguments,
        numbers: Numbers,
        machine: &Machine,
    ) -> Handover {
        let reached = || arguments.values().flat_map(Value::locals).collect();
        let mut handed = parts(outer, reached());
        let is_lead = |value: &Value| {
            value.is_lead() || (numbers == Numbers::Everywhere && value.may_be_number())
        };
        let has_leads = |part: &Part| {
            outer.frames[part.frame].words.range(part.floor..).any(|word| is_lead(word.1))
        };
        let is_plain = !arguments.values().any(Value::is_lead) && !handed.iter().any(has_leads);
        if is_plain {
            // Nothing in them leads to a function yet, so the callee is shown nothing in them.
            for part in handed {
                if outer.frames[part.frame].words.range(part.floor..).next().is_some() {
                    let words = outer.frame(part.frame).words.split_off(&part.floor);
                    words.values().for_each(|value| outer.leak(value));
                }
            }
            handed = parts(outer, reached());
        }
        let inward = |local: Local| {
            let index = handed.iter().position(|part| part.frame == local.frame)?;
            Some(Local { frame: index + 1, offset: local.offset - handed[index].base(), ..local })
        };
        let translated =
            |value: &Value| match is_plain && numbers == Numbers::Hidden && value.may_be_number() {
                true => value.translated(inward).blurred(),
                false => value.translated(inward),
            };
        let mut inner = Memory::unknown(machine);
        arguments.registers.iter().for_each(|(reg, value)| inner.set(*reg, translated(value)));
        let stack = arguments.stack.iter().map(|(offset, value)| (*offset, translated(value)));
        inner.frame(0).words = stack.filter(|word| !word.1.is_unknown()).collect();
        let frames = handed
            .iter()
            .map(|part| outer.frames[part.frame].handed(part.floor, -part.base(), inward));
        inner.frames.extend(frames.map(Rc::new));
        Handover { inner, parts: handed }
    }

    /// Applies what a callee left in the registers that it does not preserve, and in the frames.
    pub fn come_back(
        &self,
        outer: &mut Memory,
        exit: &Memory,
        preserved: &[Reg],
        machine: &Machine,
    ) {
        let outward = |local: Local| {
            let part = self.parts.get(local.frame.checked_sub(1)?)?;
            Some(Local { frame: part.frame, offset: local.offset + part.base(), ..local })
        };
        outer.replace_registers(preserved, machine, |reg| exit.get(reg).translated(outward));
        for ((part, left), handed) in
            self.parts.iter().zip(&exit.frames[1..]).zip(&self.inner.frames[1..])
        {
            if left != handed {
                outer.frame(part.frame).take_back(left.part(i64::MIN, part.base(), outward));
            }
        }
    }
}
