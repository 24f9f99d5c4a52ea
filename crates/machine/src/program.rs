//! The functions of one file, each summarised once, on first need.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use crate::image::Image;
use crate::ir::{Instruction, Machine, Operand, Position};
use crate::lift::Lifter;
use crate::walk::{self, Function};
use crate::{Assumption, Obstacle, Reason, references};

/// The longest chain of calls that is followed.
const DEEPEST_CALLS: usize = 25_000;
/// The instructions that all walks together may visit: this many, and more for each byte of code.
const BASE_STEPS: u64 = 5_000_000;
const STEPS_PER_BYTE: u64 = 200;

/// An obstacle, before its address is given a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Failure {
    pub reason: Reason,
    pub address: u64,
}

/// All that a function's summary depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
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
}

pub struct Program<'image> {
    pub image: &'image Image,
    pub machine: &'static Machine,
    pub solver_steps: u64,
    /// Whether the time of a load depends on where it is from.
    pub loads_wait: bool,
    /// Those that only some code needs.
    pub assumptions: BTreeSet<Assumption>,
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
            solver_steps: 0,
            loads_wait: false,
            assumptions: BTreeSet::new(),
            lifter,
            functions: BTreeMap::new(),
            call_depth: 0,
            steps_left: BASE_STEPS + STEPS_PER_BYTE * image.code_bytes,
            references: None,
        }
    }

    pub fn obstacle(&self, failure: Failure) -> Obstacle {
        Obstacle { reason: failure.reason, place: Some(self.image.place(failure.address)) }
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
        self.lifter.lift(self.image, at).map_err(blame)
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

    /// Whether control can reach the instruction after a call.
    pub fn call_returns(&mut self, call: &Instruction, target: Operand) -> Result<bool, Failure> {
        let at = call.at.address;
        if let Operand::Address(address) = target
            && let Callee::Inside(_, function) =
                self.callee(Signature { address, aligned: true }, at)?
            && !function.effects.returns
        {
            return Ok(false);
        }
        let is_last = self
            .image
            .function_around(at)
            .is_some_and(|function| function.end == call.next.address);
        if is_last {
            self.assume(Assumption::NoReturn(self.image.place(at)));
        }
        Ok(!is_last)
    }

    /// The first address past this one that any function names.
    pub fn next_reference(&mut self, address: u64) -> u64 {
        let (image, lifter) = (self.image, &mut self.lifter);
        let references =
            self.references.get_or_insert_with(|| references::sweep(image, lifter.as_mut()));
        references.range(address.saturating_add(1)..).next().copied().unwrap_or(u64::MAX)
    }
}
