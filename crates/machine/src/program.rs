//! The functions of one file, each summarised once, on first need.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::flow::{Hints, SharedOps};
use crate::image::{Architecture, Image};
use crate::ir::{Control, Instruction, Machine, Op, Operand, Position};
use crate::lift::Lifter;
use crate::solve::Budget;
use crate::walk::{self, Function};
use crate::{Assumption, Obstacle, Reason, references};

/// The longest chain of calls that is followed.
pub const DEEPEST_CALLS: usize = 25_000;
/// The instructions that all walks together may visit: this many, and more for each byte of code.
const BASE_STEPS: u64 = 5_000_000;
const STEPS_PER_BYTE: u64 = 200;

/// The most instructions in a helper that works on its caller's return address.
const LONGEST_HELPER: usize = 24;

/// An obstacle, before its address is given a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Failure {
    pub reason: Reason,
    pub address: u64,
}

/// All that a function's summary depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signature {
    pub address: u64,
    /// Whether it is called with the stack aligned as the calling convention says.
    pub aligned: bool,
}

#[derive(Clone)]
pub enum Callee {
    Inside(Signature, Rc<Function>),
    /// By the address that the image gave its symbol.
    Outside(u64),
}

impl Callee {
    pub fn has_loops(&self) -> bool {
        matches!(self, Callee::Inside(_, function) if function.has_loops)
    }

    pub fn is_open(&self) -> bool {
        matches!(self, Callee::Inside(_, function) if function.is_open)
    }

    pub fn address(&self) -> u64 {
        match *self {
            Callee::Inside(Signature { address, .. }, _) | Callee::Outside(address) => address,
        }
    }
}

pub struct Program<'image> {
    pub image: &'image Image,
    pub machine: &'static Machine,
    pub budget: Budget,
    /// Whether to give up some precision for speed, once much work has been done.
    pub is_hasty: bool,
    /// Whether the time of a load depends on where it is from.
    pub loads_wait: bool,
    /// Those that only some code needs.
    pub assumptions: BTreeSet<Assumption>,
    /// Function symbols that are jumped to with a frame still up, and so are part of the jumper.
    pub shared_tails: BTreeSet<u64>,
    pub shared_ops: SharedOps,
    /// The vector table that a Cortex-M starts with, if a whole firmware is being bounded.
    pub vectors: Option<std::ops::Range<u64>>,
    lifter: Box<dyn Lifter>,
    /// `None` while the function is being summarised.
    functions: BTreeMap<Signature, Option<Result<Rc<Function>, Failure>>>,
    call_depth: usize,
    steps_left: u64,
    /// Every address that an instruction names, once a table's end has been asked for.
    references: Option<BTreeSet<u64>>,
}

impl<'image> Program<'image> {
    pub fn new(image: &'image Image, lifter: Box<dyn Lifter>) -> Self {
        Program {
            image,
            machine: lifter.machine(),
            budget: Budget::default(),
            is_hasty: false,
            loads_wait: false,
            assumptions: BTreeSet::new(),
            shared_tails: BTreeSet::new(),
            shared_ops: SharedOps::default(),
            vectors: None,
            lifter,
            functions: BTreeMap::new(),
            call_depth: 0,
            steps_left: BASE_STEPS + STEPS_PER_BYTE * image.code_bytes,
            references: None,
        }
    }

    pub fn obstacle(&self, failure: Failure) -> Obstacle {
        Obstacle {
            place: Some(self.image.place(failure.address)),
            ..Obstacle::without_place(failure.reason)
        }
    }

    pub fn assume(&mut self, assumption: Assumption) {
        self.assumptions.insert(assumption);
    }

    pub fn spend(&mut self, steps: usize, address: u64) -> Result<(), Failure> {
        self.steps_left = self.steps_left.saturating_sub(steps as u64);
        if self.steps_left == 0 {
            Err(Failure { reason: Reason::TooComplex, address })
        } else {
            Ok(())
        }
    }

    /// Where there is no code, the blame goes to the instruction that led there.
    pub fn lift(&mut self, at: Position, from: u64) -> Result<Instruction, Failure> {
        self.spend(1, from)?;
        let blame = |reason| Failure {
            reason,
            address: if reason == Reason::NotCode { from } else { at.address },
        };
        let lifted = self.lifter.lift(self.image, Position { copy: 0, ..at }).map_err(blame)?;
        Ok(Instruction { at, next: Position { copy: at.copy, ..lifted.next }, ..lifted })
    }

    /// The text of an instruction that has been lifted.
    pub fn assembly(&self, at: Position) -> String {
        let bytes = self.image.code(at.address);
        bytes.and_then(|bytes| self.lifter.assembly(bytes, at)).unwrap_or_else(|| "?".into())
    }

    pub fn callee(&mut self, signature: Signature, from: u64) -> Result<Callee, Failure> {
        if self.image.outside(signature.address).is_some() {
            return Ok(Callee::Outside(signature.address));
        }
        Ok(Callee::Inside(signature, self.function(signature, from)?))
    }

    pub fn function(&mut self, signature: Signature, from: u64) -> Result<Rc<Function>, Failure> {
        let failure = |reason| Err(Failure { reason, address: from });
        let other = Signature { aligned: !signature.aligned, ..signature };
        match (self.functions.get(&signature), self.functions.get(&other)) {
            (Some(Some(summary)), _) => return summary.clone(),
            (Some(None), _) | (_, Some(None)) => return failure(Reason::Recursion),
            _ if self.image.code(signature.address).is_none() => return failure(Reason::NotCode),
            _ if self.call_depth == DEEPEST_CALLS => return failure(Reason::TooComplex),
            _ => {}
        }
        self.functions.insert(signature, None);
        self.call_depth += 1;
        let summary = walk::summarise(self, signature).map(Rc::new);
        self.call_depth -= 1;
        self.functions.insert(signature, Some(summary.clone()));
        summary
    }

    /// Whether control that comes to an address leaves its function for another.
    pub fn is_entered(&self, address: u64) -> bool {
        self.image.starts_function(address) && !self.shared_tails.contains(&address)
    }

    /// Whether control can reach the instruction after a call or a system call.
    pub fn call_returns(
        &mut self,
        call: &Instruction,
        literals: &FxHashSet<u64>,
        hints: &mut Hints,
    ) -> bool {
        let (image, at) = (self.image, call.at.address);
        if let Control::Call(Operand::Address(address)) = call.control {
            match self.callee(Signature { address, aligned: true }, at) {
                Ok(Callee::Inside(_, function)) if !function.effects.returns => return false,
                _ if image.stops.contains(&address) => return false,
                Err(failure) if failure.reason != Reason::Recursion => {
                    hints.failed_callee.get_or_insert(failure);
                }
                _ => {}
            }
        }
        let is_padding = |address: &u64| {
            image.architecture == Architecture::Thumb
                && matches!(image.read(*address, 2), Some(0xbf00 | 0x46c0 | 0))
        };
        let ends_code = |address| {
            literals.contains(&address)
                || image.function_around(at).is_some_and(|it| it.end == address)
        };
        let mut onward =
            std::iter::successors(Some(call.next.address), |it| is_padding(it).then(|| it + 2));
        let is_last = onward.by_ref().take(3).any(ends_code);
        if is_last {
            self.assume(Assumption::NoReturn(image.place(at)));
        }
        !is_last
    }

    /// Turns a call of a helper that keeps to no calling convention into a jump, so that the helper
    /// is walked as part of its caller. Gives the number of this call's own copy of it.
    ///
    /// RISC-V's routines that save registers have a link register of their own. GCC's routines for
    /// a Thumb-1 `switch` return to a place that they read from a table after the call.
    pub fn enter_helper(&mut self, call: &mut Instruction) -> Option<u32> {
        let (link, at) = (self.machine.link?, call.at.address);
        let sets_other_link = |op: &Op| matches!(*op, Op::Copy { to, .. } if to != link && to.0 < self.machine.registers);
        match call.control {
            Control::Jump(_) | Control::JumpIndirect(_)
                if self.image.architecture == Architecture::Riscv32
                    && call.ops.iter().any(sets_other_link) => {}
            Control::Call(Operand::Address(address)) if self.is_helper(address, at) => {
                call.control = Control::Jump(address.into());
            }
            _ => return None,
        }
        (call.at.copy == 0).then_some(at as u32 | 1)
    }

    fn is_helper(&mut self, address: u64, from: u64) -> bool {
        let summary = self.callee(Signature { address, aligned: true }, from);
        if !summary
            .is_err_and(|it| matches!(it.reason, Reason::UnresolvedJump | Reason::UnbalancedReturn))
        {
            return false;
        }
        let mut at = Position::from(address);
        for _ in 0..LONGEST_HELPER {
            match self.lift(at, from).map(|instruction| (instruction.control, instruction.next)) {
                Ok((Control::Next, next)) => at = next,
                other => return matches!(other, Ok((Control::JumpIndirect(_), _))),
            }
        }
        false
    }

    /// The functions whose address is in the file's data, or is made by its code.
    pub fn address_taken(&mut self) -> BTreeSet<u64> {
        let (image, bytes) = (self.image, self.machine.pointer_bytes());
        let places = image.contents().flat_map(|it| {
            (it.0.start.next_multiple_of(bytes.into())..it.0.end).step_by(bytes.into())
        });
        let stored = places.filter_map(|at| image.read(at, bytes.into()));
        // Thumb code keeps most addresses in literal pools, and those have been read as data.
        let made = if image.architecture == Architecture::Thumb {
            references::wide_moves(image)
        } else {
            self.references().clone()
        };
        let functions =
            stored.chain(made).filter(|&it| it != 0).filter_map(|it| image.code_pointed_to(it));
        functions.filter(|&it| image.starts_function(it) && Some(it) != image.start).collect()
    }

    /// Every address that an instruction names.
    fn references(&mut self) -> &BTreeSet<u64> {
        let (image, lifter) = (self.image, &mut self.lifter);
        self.references.get_or_insert_with(|| references::sweep(image, lifter.as_mut()))
    }

    /// The first address past this one that any function names.
    pub fn next_reference(&mut self, address: u64) -> u64 {
        self.references().range(address.saturating_add(1)..).next().copied().unwrap_or(u64::MAX)
    }
}
