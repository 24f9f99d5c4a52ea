//! Guarded vectorisation: checks on loaded data stop being side exits.
//!
//! In front of a loop goes another that takes its passes a block at a time. It first runs a block
//! with wrapping arithmetic and no stores, to compute a guard which implies that no check in it
//! fails. Only then does the block count. Any other block, and what is left at the end, runs with
//! all its checks, so the first fault and the memory at that fault are the scalar loop's.
//!
//! The result is plain IR, which the evaluator runs and the back end writes as vector code. It
//! allocates nothing and renumbers nothing, so the program's layout still holds.

mod carried;
mod cost;
mod emit;
pub(crate) mod guards;
mod lanes;
mod memory;
mod plan;
mod registers;
mod tiers;
pub(crate) mod windows;

use std::fmt;

use plimsoll_ir::{Block, Builder, Function, Location, Op, Scalar, Shape, SiteId, Value};

use self::carried::Carried;
pub use self::cost::VectorUnit;
use self::memory::{Access, Separation};
use self::plan::{Blocks, Ending};
use self::registers::{Held, Rewritten};
use crate::loops::flat::{Flat, Step};
use crate::loops::forms::Forms;
use crate::loops::{self, Loop, MOST_COPIED};
use crate::ranges::Ranges;
use crate::{Sites, with_builder};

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

/// A loop that may be guarded, with all that is known of it whatever its guards.
struct Subject<'a> {
    /// The loop as it is written.
    scalar: &'a Loop,
    /// The same, with a parameter for each held place that it writes.
    the_loop: Loop,
    flat: Flat,
    /// The proved checks that can be tested before anything is loaded.
    assumed: Vec<Step>,
    held: Vec<Held>,
    accesses: Vec<Access>,
    separation: Separation,
    carried: Carried,
    only_reduces: bool,
    /// Running a pass twice changes nothing.
    is_repeatable: bool,
    ranges: &'a Ranges,
    sites: &'a Sites,
    unit: VectorUnit,
}

/// Guards the loops of a function, and returns the shapes that its loops should then take.
pub(crate) fn guard_loops(
    function: &mut Function,
    unit: Option<VectorUnit>,
    sites: &Sites,
    attempts: &mut Vec<Attempt>,
) -> Vec<(Block, Shape)> {
    let (cfg, loops) = loops::find(function);
    let (mut ranges, mut shapes) = (None, Vec::new());
    with_builder(function, |builder| {
        for the_loop in loops.iter().rev() {
            let function = builder.function();
            let own = the_loop
                .blocks
                .iter()
                .filter(|&&it| cfg.innermost_loop(it) == Some(the_loop.header));
            let own = own.flat_map(|&block| &function.blocks[block].body);
            let checks: Vec<SiteId> = own.filter_map(|&it| function.op(it).site()).collect();
            if checks.is_empty() && !gains_anyway(function, the_loop) {
                continue;
            }
            let ranges = ranges.get_or_insert_with(|| Ranges::new(function, &cfg));
            let outcome = guard(builder, the_loop, (ranges, sites), unit, &mut shapes);
            if outcome == Err(Obstacle::Fallback) {
                shapes.push((the_loop.header, Shape::Small));
            }
            if outcome.is_ok() || !checks.is_empty() {
                attempts.push(Attempt { location: the_loop.location, checks, outcome });
            }
        }
    });
    shapes
}

/// Returns the most passes in a block.
fn guard(
    builder: &mut Builder,
    scalar: &Loop,
    (ranges, sites): (&mut Ranges, &Sites),
    unit: Option<VectorUnit>,
    shapes: &mut Vec<(Block, Shape)>,
) -> Result<u64, Obstacle> {
    let unit = unit.ok_or(Obstacle::NoVectors);
    admit(builder.function(), scalar).map_err(|obstacle| unit.err().unwrap_or(obstacle))?;
    let flat = Flat::new(builder, scalar, ranges);
    let assumed = flat.testable(builder.function());
    if assumed.iter().any(|step| builder.function().op(step.value).site().is_some()) {
        return Err(Obstacle::Fallback);
    }
    let unit = unit?;
    let Rewritten { the_loop, flat, held } =
        registers::rewrite(builder, (scalar, &flat), (ranges, sites), unit == VectorUnit::Avx512);
    let function = builder.function();
    let carried = carried::sort(function, &the_loop, &flat)?;
    let accesses =
        memory::accesses(function, &flat, &Forms::new(function, &the_loop, &flat, ranges), sites);
    let once: Vec<Access> = held.iter().map(|it| it.access.clone()).collect();
    let separation = memory::separate(function, &accesses, &once)?;
    let (leaves, stores) = (scalar.has_side_exit(function), accesses.iter().any(|it| it.is_store));
    let subject = Subject {
        scalar,
        only_reduces: !leaves && !stores,
        is_repeatable: !leaves && flat.next.is_empty() && memory::are_apart(function, &accesses),
        the_loop,
        flat,
        assumed,
        held,
        accesses,
        separation,
        carried,
        ranges,
        sites,
        unit,
    };
    let plans = tiers::choose(builder, &subject)?;
    emit::emit(builder, &subject, &plans, shapes);
    Ok(plans[0].blocks.longest)
}

impl Subject<'_> {
    /// Whether, in a full block, two other `loads` between them read all that this one does.
    fn is_covered(&self, load: Value, loads: &[Value], blocks: Blocks) -> bool {
        let in_line = |it: &&Access| !it.is_conditional && it.stride() == Some(it.bytes.into());
        let all = || self.accesses.iter().filter(in_line).filter(|it| loads.contains(&it.value));
        let Some(own) = all().find(|it| it.value == load) else { return false };
        let offset = |it: &Access| it.form.as_ref()?.ahead_of(own.form.as_ref()?);
        let offsets = || all().filter(|it| it.ty == own.ty).filter_map(offset);
        // Each row of loads is cut into pieces, whose ends are kept.
        let (lowest, piece) =
            (offsets().min().unwrap_or(0), blocks.lanes as i64 * i64::from(own.bytes));
        let near = || offsets().filter(|it| (it - lowest) / piece == -lowest / piece);
        blocks.ending != Ending::Partial && near().any(|it| it < 0) && near().any(|it| it > 0)
    }
}

/// Whether a loop is worth taking in blocks even with no check, since LLVM would leave it scalar:
/// it searches, divides, or updates one place under a condition.
pub(crate) fn gains_anyway(function: &Function, the_loop: &Loop) -> bool {
    if !the_loop.is_innermost || the_loop.max_passes < 4 * cost::FEWEST_PASSES {
        return false;
    }
    let has =
        |kind: fn(&Op) -> bool| the_loop.instructions(function).any(|it| kind(function.op(it)));
    let divides = |it| {
        cost::is_integer_division(function, it) && guards::dividing_type(function.ty(it)).is_some()
    };
    let updates = |&it: &Value| match *function.op(it) {
        Op::Store { address, .. } => {
            let base = crate::alias::split_offset(function, address).0;
            !the_loop.instructions(function).any(|it| it == base)
        }
        _ => false,
    };
    let mut conditional = the_loop.blocks[1..].iter().flat_map(|&it| &function.blocks[it].body);
    match the_loop.has_side_exit(function) {
        true => {
            has(|op| matches!(op, Op::Load { .. })) && !has(|op| matches!(op, Op::Store { .. }))
        }
        false => the_loop.instructions(function).any(divides) || conditional.any(updates),
    }
}

/// The tests that need no analysis and no target.
pub(crate) fn admit(function: &Function, the_loop: &Loop) -> Result<(), Obstacle> {
    use plimsoll_ir::BinaryOp::Rem;
    if !the_loop.is_innermost {
        return Err(Obstacle::InnerLoop);
    } else if the_loop.max_passes < cost::FEWEST_PASSES {
        return Err(Obstacle::TooShort);
    } else if the_loop.size(function) > MOST_COPIED || the_loop.max_passes > u64::from(u32::MAX) {
        return Err(Obstacle::TooLarge);
    }
    let is_pointer = |value| function.values[value].ty == Some(Scalar::Ptr);
    for value in the_loop.instructions(function) {
        match *function.op(value) {
            Op::Call { .. } | Op::CallNative { .. } => return Err(Obstacle::Call),
            Op::Offset { .. } | Op::Index { .. } | Op::Check { .. } | Op::Assume { .. } => {}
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
