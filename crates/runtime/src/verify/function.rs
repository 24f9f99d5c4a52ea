//! The checks on one function. The VM's unchecked code relies on exactly these:
//!
//! - Every instruction is known and whole, and every operand is in the range of its kind.
//! - The first of a pair is followed by the instruction that it promises.
//! - The pipe is read only straight after it is written, so no one sees if a link leaves it out.
//! - Control reaches only the start of an instruction of this function.
//! - A loop is entered only by its `LoopEnter`, and only its own instructions touch its counter.
//! - A callee comes earlier in the file, so there is no recursion.

use super::paths::Paths;
use super::{Bound, Flaw, LoadError, Note};
use crate::Scalar;
use crate::bytecode::{Action, Decoded, FunctionHeader, Kind, NO_SITE, Sections};
use crate::ops::{BinaryOp, UnaryOp};

struct Verifier<'a> {
    sections: &'a Sections<'a>,
    /// The figures of the functions before this one.
    callees: &'a [Note],
    header: FunctionHeader,
    code: &'a [u8],
    offset: u32,
    open_loops: u32,
    /// The one way here is from an instruction that writes the pipe.
    is_piped: bool,
    paths: Paths<'a>,
    bound: Bound,
}

/// Verifies the function that follows `callees`.
pub(super) fn verify(
    sections: &Sections,
    callees: &[Note],
    cost: &dyn Fn(&Decoded) -> u64,
    notes: &mut [Note],
) -> Result<Bound, LoadError> {
    let function = callees.len();
    let header = sections.function(function).filter(|header| {
        header.parameters < header.slots
            && header.frame() <= FunctionHeader::MOST_SLOTS
            && header.counters <= FunctionHeader::MOST_COUNTERS
    });
    let Some((header, code)) = header.zip(sections.function_code(function)) else {
        return Err(LoadError::Invalid {
            function: function as u32,
            offset: 0,
            flaw: Flaw::Header,
        });
    };
    let (paths, bound) = (Paths::new(notes), Bound { cost: 0, slots: header.frame() });
    Verifier {
        sections,
        callees,
        header,
        code,
        offset: 0,
        open_loops: 0,
        is_piped: false,
        paths,
        bound,
    }
    .run(cost)
}

impl Verifier<'_> {
    fn run(mut self, cost: &dyn Fn(&Decoded) -> u64) -> Result<Bound, LoadError> {
        let (mut falls_through, pipe) = (true, self.header.frame().into());
        while (self.offset as usize) < self.code.len() {
            self.is_piped &= !self.paths.arrive(self.offset);
            let decoded = Decoded::new(&self.code[self.offset as usize..]);
            let decoded = &decoded.ok_or(self.invalid(Flaw::Encoding))?;
            self.check(decoded)?;
            self.is_piped = decoded.operand(Kind::Out) == Some(pipe);
            self.reserve(self.is_piped.into())?;
            self.paths.spend(cost(decoded))?;
            falls_through = self.follow(decoded)?;
            self.offset += decoded.bytes() as u32;
            let passed_over = self.paths.next_target().is_some_and(|target| target < self.offset);
            self.require(!passed_over, Flaw::Landing)?;
        }
        self.require(!falls_through, Flaw::Ending)?;
        self.require(self.open_loops == 0, Flaw::Nesting)?;
        let all_landed = self.paths.next_target().is_none();
        self.require(all_landed, Flaw::Landing)?;
        Ok(self.bound)
    }

    fn invalid(&self, flaw: Flaw) -> LoadError {
        LoadError::Invalid { function: self.callees.len() as u32, offset: self.offset, flaw }
    }

    fn require(&self, holds: bool, flaw: Flaw) -> Result<(), LoadError> {
        if holds { Ok(()) } else { Err(self.invalid(flaw)) }
    }

    /// Checks an instruction by itself.
    fn check(&self, instruction: &Decoded) -> Result<(), LoadError> {
        for (kind, value) in instruction.operands() {
            self.require(self.allows(instruction, kind, value), Flaw::Operand(kind))?;
        }
        let Some(promise) = instruction.promise else { return Ok(()) };
        let second = Decoded::new(&self.code[self.offset as usize + instruction.bytes()..]);
        let pipe = self.header.frame().into();
        self.require(second.is_some_and(|it| promise.is_kept(instruction, &it, pipe)), Flaw::Pair)
    }

    /// It stays out of line to spare a small stack.
    #[inline(never)]
    fn allows(&self, instruction: &Decoded, kind: Kind, value: u64) -> bool {
        let slots = u64::from(self.header.slots);
        let scalar = || Scalar::ALL.get(value as usize);
        match kind {
            Kind::In | Kind::Out if value == self.header.frame().into() => {
                kind == Kind::Out || self.is_piped && instruction.operand(Kind::Arguments).is_none()
            }
            Kind::In => value < slots,
            Kind::Out | Kind::InOut => (1..slots).contains(&value),
            Kind::Counter => {
                let opens = matches!(instruction.action(), Action::LoopEnter(_));
                let depth = self.open_loops + u32::from(opens);
                (1..=self.header.counters).contains(&depth) && value == slots + u64::from(depth) - 1
            }
            Kind::Frame => value == self.header.frame().into(),
            Kind::Target => end_of(instruction, self.offset) + value < self.code.len() as u64,
            Kind::Site => value < self.sections.sites.into() || value == NO_SITE.into(),
            Kind::Function => value < self.callees.len() as u64,
            Kind::Native => value < self.sections.native_count() as u64,
            Kind::Arguments => self.parameters(instruction).map(u64::from) == Some(value),
            Kind::Base => reach(instruction) <= u64::from(self.sections.instance_bytes),
            Kind::Integer => scalar().is_some_and(|ty| ty.is_integer()),
            Kind::Number => scalar().is_some_and(|ty| ty.is_integer() || ty.is_float()),
            Kind::UnaryOperator => value < UnaryOp::ALL.len() as u64,
            Kind::BinaryOperator => value < BinaryOp::ALL.len() as u64,
            // Checked with the loop, with `Base`, or by the VM at each access.
            Kind::Back | Kind::Length | Kind::Stride | Kind::Offset | Kind::Bytes => true,
            Kind::Immediate | Kind::Cap | Kind::Targets => true,
        }
    }

    /// How many arguments a call's function or native takes.
    fn parameters(&self, call: &Decoded) -> Option<u32> {
        match call.operand(Kind::Function) {
            Some(function) => Some(self.sections.function(function as usize)?.parameters),
            None => self.sections.native_arguments(call.operand(Kind::Native)? as u32),
        }
    }

    /// Follows the instruction's control flow. Returns whether it can fall through.
    fn follow(&mut self, instruction: &Decoded) -> Result<bool, LoadError> {
        let end = end_of(instruction, self.offset);
        let operand = |kind| instruction.operand(kind).unwrap_or(0);
        match instruction.action() {
            Action::Return() | Action::Unreachable() => {
                self.require(self.open_loops == 0, Flaw::Ending)?;
                self.bound.cost = self.bound.cost.max(self.paths.stop());
                return Ok(false);
            }
            Action::Call() => {
                let callee = self.callees[operand(Kind::Function) as usize];
                self.paths.spend(callee.cost)?;
                self.reserve(callee.place)?;
            }
            Action::CallNative() => self.reserve(operand(Kind::Arguments) as u32)?,
            Action::LoopEnter(_) => {
                self.paths.enter_loop(self.offset)?;
                self.open_loops += 1;
            }
            Action::LoopNext() => {
                let (cap, exit) = self.innermost_loop(instruction)?;
                self.require(exit == end, Flaw::Nesting)?;
                self.paths.leave_loop(cap)?;
                self.open_loops -= 1;
            }
            Action::LoopSkip() => {
                let (_, exit) = self.innermost_loop(instruction)?;
                self.require(exit == end + operand(Kind::Target), Flaw::Nesting)?;
                self.paths.skip_to_next_pass();
                return Ok(false);
            }
            action => {
                for (_, distance) in
                    instruction.operands().filter(|(kind, _)| *kind == Kind::Target)
                {
                    self.paths.branch((end + distance) as u32)?;
                }
                if matches!(action, Action::Jump() | Action::Table()) {
                    self.paths.stop();
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Makes room for this many slots above the frame.
    fn reserve(&mut self, above: u32) -> Result<(), LoadError> {
        let slots = self.header.frame().checked_add(above).ok_or(self.invalid(Flaw::Header))?;
        self.bound.slots = self.bound.slots.max(slots);
        Ok(())
    }

    /// The cap and the exit of the innermost loop, to whose body `back_edge` must lead.
    fn innermost_loop(&self, back_edge: &Decoded) -> Result<(u64, u64), LoadError> {
        let start = self.paths.innermost_loop().ok_or(self.invalid(Flaw::Nesting))?;
        let enter = Decoded::new(&self.code[start as usize..]);
        let enter = &enter.ok_or(self.invalid(Flaw::Encoding))?;
        let body = end_of(enter, start);
        let distance = end_of(back_edge, self.offset) - body;
        self.require(back_edge.operand(Kind::Back) == Some(distance), Flaw::Nesting)?;
        let operand = |kind| enter.operand(kind).unwrap_or(0);
        Ok((operand(Kind::Cap), body + operand(Kind::Target)))
    }
}

/// The point from which the distances of an instruction at `offset` are measured.
fn end_of(instruction: &Decoded, offset: u32) -> u64 {
    u64::from(offset) + instruction.head_bytes() as u64
}

/// The end of the last byte of the instance that an instruction with a `Base` can touch.
fn reach(instruction: &Decoded) -> u64 {
    use Action::*;
    let (LoadField(ty) | LoadElement(ty) | StoreField(ty) | StoreImmediate(ty) | StoreElement(ty)) =
        instruction.action()
    else {
        return u64::MAX;
    };
    let operand = |kind| instruction.operand(kind).unwrap_or(0);
    let last = operand(Kind::Length).saturating_sub(1) * operand(Kind::Stride);
    last + operand(Kind::Base) + u64::from(ty.bytes())
}
