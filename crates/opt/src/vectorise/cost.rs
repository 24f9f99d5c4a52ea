//! What a target's vectors can do, and whether a guarded loop beats the scalar one on it.
//!
//! Costs are instructions for each pass. They choose between two correct programs, so an error
//! here loses only time.

use plimsoll_ir::{BinaryOp, Function, Op, Scalar, UnaryOp, Value};

use super::carried::Sum;
use super::memory::Access;
use super::plan::Plan;
use crate::loops::Loop;
use crate::loops::flat::{Course, Flat};

/// A shorter run of passes does not repay the tests around a block.
pub(super) const FEWEST_PASSES: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorUnit {
    Sse2,
    Avx2,
    Avx512,
    Neon,
}

/// Long blocks make the sums across lanes rare. Short ones leave more bits for each term.
pub(super) fn reduction_block(function: &Function, the_loop: &Loop, sums: &[Sum]) -> u64 {
    let narrowest = sums.iter().map(|sum| function.ty(sum.terms[0].amount).bits()).min();
    let longest = match narrowest {
        Some(..32) => 64,
        Some(32) => 1024,
        _ => 4096,
    };
    the_loop.max_passes.min(longest)
}

/// The steps whose values differ from lane to lane in a way that no counter gives.
fn data(flat: &Flat) -> impl Iterator<Item = Value> {
    flat.steps.iter().map(|step| step.value).filter(|&it| flat.course(it) == Course::Unknown)
}

/// The size of the widest number that an instruction takes or gives.
fn lane_bytes(function: &Function, value: Value) -> u32 {
    let bytes =
        |it: Value| function.values[it].ty.filter(|&ty| ty != Scalar::Ptr).map_or(0, Scalar::bytes);
    let mut widest = bytes(value);
    function.op(value).for_each_operand(|it| widest = widest.max(bytes(it)));
    widest
}

impl VectorUnit {
    pub const ALL: [Self; 4] = [Self::Sse2, Self::Avx2, Self::Avx512, Self::Neon];

    fn bytes(self) -> u32 {
        match self {
            Self::Sse2 | Self::Neon => 16,
            Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }

    /// Enough passes to fill a few vectors with the widest elements, and one with the narrowest.
    pub(super) fn lockstep_block(self, function: &Function, flat: &Flat, max_passes: u64) -> u64 {
        let is_access = |it: &Value| matches!(function.op(*it), Op::Load { .. } | Op::Store { .. });
        let sizes = || data(flat).filter(is_access).map(|it| lane_bytes(function, it));
        let (narrowest, widest) = (sizes().min().unwrap_or(8), sizes().max().unwrap_or(8));
        let vectors = if data(flat).count() > 24 { 2 } else { 4 };
        let mut block =
            u64::from((vectors * self.bytes() / widest).max(self.bytes() / narrowest)).min(64);
        // What the blocks leave over runs in the scalar loop.
        while block > FEWEST_PASSES / 2 && max_passes % block > max_passes / 8 {
            block /= 2;
        }
        block
    }

    pub(super) fn pays(
        self,
        function: &Function,
        flat: &Flat,
        accesses: &[Access],
        plan: &Plan,
        reductions: usize,
    ) -> bool {
        let mut scalar = 1.0;
        for step in flat.steps.iter().filter(|it| flat.course(it.value) != Course::Invariant) {
            scalar += match *function.op(step.value) {
                Op::Assume { .. } => f64::from(u8::from(step.original.is_none())),
                Op::Offset { .. } | Op::Index { .. } => 0.0,
                Op::Cast { a, .. } if function.ty(a).is_integer() => 0.0,
                _ if flat.course(step.value) == Course::Convex => 0.0,
                _ if is_integer_division(function, step.value) => DIVISION,
                Op::Binary { .. } if function.op(step.value).site().is_some() => 2.0,
                _ => 1.0,
            };
        }
        let mut added: Vec<Value> = plan.added.iter().copied().collect();
        added.sort_unstable();
        let steps =
            data(flat).chain(added.into_iter().filter(|&it| plan.varies(function, flat, it)));
        let mut vector: f64 = steps.map(|it| self.arithmetic(function, it)).sum();
        vector += plan
            .stages
            .iter()
            .flatten()
            .map(|it| self.share(function.ty(it.bits).bytes()))
            .sum::<f64>();
        for access in accesses {
            let repeats = if plan.stages.len() > 1 && !access.is_store { 1.5 } else { 1.0 };
            vector +=
                repeats * self.access(access, flat.steps[access.position].predicate.is_some());
        }
        vector += (4 * plan.stages.len() + 8 * reductions) as f64 / plan.block as f64;
        vector < 0.8 * scalar
    }

    /// The part of one vector instruction that falls to a pass.
    fn share(self, lane_bytes: u32) -> f64 {
        f64::from(lane_bytes) / f64::from(self.bytes())
    }

    fn access(self, access: &Access, conditional: bool) -> f64 {
        let masks = self == Self::Avx512 || (self == Self::Avx2 && access.bytes >= 4);
        let elements = access.stride().map(|stride| stride.abs() / i128::from(access.bytes));
        match elements {
            _ if conditional && !masks => 6.0,
            Some(0) if access.is_store => 6.0,
            Some(0) => 0.0,
            Some(1) => self.share(access.bytes),
            Some(apart @ 2..=4) if !conditional => 2.0 * apart as f64 * self.share(access.bytes),
            // Each lane is a separate access, with a move into or out of the vector.
            _ => 3.0,
        }
    }

    fn arithmetic(self, function: &Function, value: Value) -> f64 {
        use VectorUnit::*;
        let bytes = lane_bytes(function, value);
        let is_wide = |it| bytes == 8 && function.ty(it).is_integer();
        let instructions = match *function.op(value) {
            Op::Offset { .. } | Op::Index { .. } | Op::Load { .. } | Op::Store { .. } => 0,
            Op::Check { .. } | Op::Assume { .. } | Op::Bitcast { .. } => 0,
            _ if is_integer_division(function, value) => return 1.5 * DIVISION,
            Op::Binary { op, a, b, .. } if function.ty(a).is_integer() => match op {
                BinaryOp::Div | BinaryOp::Rem | BinaryOp::MulHigh if bytes == 8 => return 6.0,
                BinaryOp::Div | BinaryOp::Rem | BinaryOp::MulHigh => 7,
                BinaryOp::Mul if bytes == 8 && self != Avx512 => 7,
                BinaryOp::Mul if bytes == 1 || (bytes == 4 && self == Sse2) => 4,
                BinaryOp::Shl | BinaryOp::Shr
                    if self == Sse2 && function.as_constant(b).is_none() =>
                {
                    4
                }
                BinaryOp::Min | BinaryOp::Max if self == Sse2 => bytes,
                _ => 1,
            },
            Op::Compare { a, .. } if self == Sse2 && is_wide(a) => 6,
            Op::Unary {
                op: UnaryOp::LeadingZeros | UnaryOp::TrailingZeros | UnaryOp::CountOnes,
                ..
            } => 8,
            Op::Cast { a, fits } => {
                let (from, to) = (function.ty(a), function.ty(value));
                let integer = if from.is_float() { to } else { from };
                match from.is_float() == to.is_float() {
                    true => u32::from(from.bytes() != to.bytes()),
                    false if integer.bytes() == 8 && matches!(self, Sse2 | Avx2) => return 3.0,
                    false if from.is_float() && !fits && self != Neon => return 4.0,
                    false => 1,
                }
            }
            _ => 1,
        };
        f64::from(instructions) * self.share(bytes)
    }
}

const DIVISION: f64 = 20.0;

/// No target divides vectors of integers, other than by a constant.
fn is_integer_division(function: &Function, value: Value) -> bool {
    matches!(function.op(value), Op::Binary { .. }) && !crate::loops::is_total(function, value)
}
