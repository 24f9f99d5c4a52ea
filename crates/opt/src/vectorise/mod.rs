//! Guarded vectorisation: checks on loaded data stop being side exits.
//!
//! In front of a loop goes another that takes its passes a block at a time. It first runs a block
//! with wrapping arithmetic and no stores, to compute a guard which implies that no check in it
//! fails. Only then does the block count. Any other block, and what is left at the end, runs with
//! all its checks, so the first fault and the memory at that fault are the scalar loop's.
//!
//! The result is plain IR, which the evaluator runs and LLVM turns into vector code. It allocates
//! nothing and renumbers nothing, so the program's layout still holds.

mod carried;
mod cost;
mod emit;
pub(crate) mod guards;
mod memory;
mod plan;

use std::borrow::Cow;
use std::fmt;

use plimsoll_ir::{Block, Function, Location, Op, Program, Scalar, SiteId};

pub use self::cost::VectorUnit;
use self::plan::Plan;
use crate::Sites;
use crate::loops::flat::Flat;
use crate::loops::{self, Loop, MOST_COPIED};
use crate::ranges::Ranges;
use crate::with_builder;

/// Why a loop that has checks gets no guard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    NoVectors,
    InnerLoop,
    TooShort,
    TooLarge,
    Call,
    Unsupported,
    /// It is what runs where the test before the loop fails.
    Fallback,
    CarriedValue,
    CarriedMemory,
    NarrowSum,
    Unprofitable,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoVectors => "the target has no vectors",
            Self::InnerLoop => "it holds another loop",
            Self::TooShort => "it has too few passes",
            Self::TooLarge => "its body is too large",
            Self::Call => "it makes a call",
            Self::Unsupported => "an operation in it has no vector form",
            Self::Fallback => "it runs only where the test before the loop fails",
            Self::CarriedValue => "a pass needs a value that the pass before computes",
            Self::CarriedMemory => "a pass may read what an earlier one writes",
            Self::NarrowSum => "its sum has too few bits for a guard",
            Self::Unprofitable => "it would not be faster on this target",
        })
    }
}

/// What became of a loop that has checks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub location: Location,
    /// The checks that are in it, and in no loop inside it.
    pub checks: Vec<SiteId>,
    /// The most passes in a block.
    pub outcome: Result<u64, Obstacle>,
}

/// The program for a processor with these vectors.
pub fn vectorise(program: &Program, unit: Option<VectorUnit>) -> (Cow<'_, Program>, Vec<Attempt>) {
    let (mut result, mut attempts) = (Cow::Borrowed(program), Vec::new());
    for (id, function) in program.module.functions.iter().filter(|it| loops::has_loop(it.1)) {
        let mut function = program.assuming[id].as_ref().unwrap_or(function).clone();
        let before = attempts.len();
        let lockstep =
            guard_loops(&mut function, unit, &program.module.interface.sites, &mut attempts);
        if attempts[before..].iter().any(|it| it.outcome.is_ok()) {
            function.drop_assumptions();
            let result = result.to_mut();
            result.module.functions[id] = function;
            result.lockstep.extend(lockstep.into_iter().map(|header| (id, header)));
        }
    }
    (result, attempts)
}

/// Returns the headers of the new loops that should run in lock step.
fn guard_loops(
    function: &mut Function,
    unit: Option<VectorUnit>,
    sites: &Sites,
    attempts: &mut Vec<Attempt>,
) -> Vec<Block> {
    let (cfg, loops) = loops::find(function);
    let (mut ranges, mut lockstep) = (None, Vec::new());
    with_builder(function, |builder| {
        for the_loop in loops.iter().rev() {
            let function = builder.function();
            let own = the_loop
                .blocks
                .iter()
                .filter(|&&it| cfg.innermost_loop(it) == Some(the_loop.header));
            let own = own.flat_map(|&block| &function.blocks[block].body);
            let checks: Vec<SiteId> = own.filter_map(|&it| function.op(it).site()).collect();
            if checks.is_empty() {
                continue;
            }
            let ranges = ranges.get_or_insert_with(|| Ranges::new(function, &cfg));
            let outcome = unit.ok_or(Obstacle::NoVectors).and_then(|unit| {
                admit(builder.function(), the_loop)?;
                let flat = Flat::new(builder, the_loop, ranges);
                let plan = Plan::new(builder, the_loop, &flat, ranges, (unit, sites))?;
                lockstep.extend(emit::emit(builder, the_loop, &flat, &plan, ranges));
                Ok(plan.block)
            });
            attempts.push(Attempt { location: the_loop.location, checks, outcome });
        }
    });
    lockstep
}

/// The tests that need no analysis and no target.
pub(crate) fn admit(function: &Function, the_loop: &Loop) -> Result<(), Obstacle> {
    use plimsoll_ir::BinaryOp::Rem;
    if !the_loop.is_innermost {
        return Err(Obstacle::InnerLoop);
    } else if the_loop.max_passes < cost::FEWEST_PASSES {
        return Err(Obstacle::TooShort);
    } else if the_loop.size(function) > MOST_COPIED {
        return Err(Obstacle::TooLarge);
    }
    let is_pointer = |value| function.values[value].ty == Some(Scalar::Ptr);
    for value in the_loop.instructions(function) {
        match *function.op(value) {
            Op::Call { .. } | Op::CallNative { .. } => return Err(Obstacle::Call),
            Op::Offset { .. } | Op::Index { .. } | Op::Check { .. } | Op::Assume { .. } => {}
            Op::Overflows { .. } => return Err(Obstacle::Unsupported),
            Op::Binary { op: Rem, a, .. } if function.ty(a).is_float() => {
                return Err(Obstacle::Unsupported);
            }
            Op::Store { value, .. } if !is_pointer(value) => {}
            Op::Load { .. } | Op::Binary { .. } if !is_pointer(value) => {}
            _ if loops::is_total(function, value) => {}
            _ => return Err(Obstacle::Unsupported),
        }
    }
    let merged = the_loop.blocks.iter().flat_map(|&block| &function.blocks[block].parameters);
    match merged.chain(&the_loop.parameters).any(|&it| is_pointer(it)) {
        true => Err(Obstacle::Unsupported),
        false => Ok(()),
    }
}
