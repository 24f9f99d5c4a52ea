//! What a target's vectors can do, and whether a guarded loop beats the scalar one on it.
//!
//! Costs are instructions for each pass. They choose between two correct programs, so an error
//! here loses only time.

use std::collections::BTreeSet;

use plimsoll_ir::{BinaryOp, Function, Op, Scalar, UnaryOp, Value};

use super::guards::dividing_type;
use super::memory::Access;
use super::plan::Plan;
use super::{Obstacle, Subject};
use crate::loops::flat::Course;

/// A shorter run of passes does not repay the tests around a block.
pub(super) const FEWEST_PASSES: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorUnit {
    Sse2,
    Avx2,
    Avx512,
    Neon,
}

/// The size of the widest number that an instruction takes or gives.
pub(super) fn lane_bytes(function: &Function, value: Value) -> u32 {
    let bytes =
        |it: Value| function.values[it].ty.filter(|&ty| ty != Scalar::Ptr).map_or(0, Scalar::bytes);
    let mut widest = bytes(value);
    function.op(value).for_each_operand(|it| widest = widest.max(bytes(it)));
    widest
}

impl VectorUnit {
    pub const ALL: [Self; 4] = [Self::Sse2, Self::Avx2, Self::Avx512, Self::Neon];

    pub(super) fn bytes(self) -> u32 {
        match self {
            Self::Sse2 | Self::Neon => 16,
            Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }

    /// The cost of a plan, if it pays.
    pub(super) fn cost(
        self,
        function: &Function,
        subject: &Subject<'_>,
        plan: &Plan,
    ) -> Result<f64, Obstacle> {
        let flat = &subject.flat;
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
        let guards = plan.stages.iter().flatten().map(|it| it.bits);
        let guards: Vec<Value> =
            guards.chain(plan.balance.iter().flat_map(|it| it.digits)).collect();
        let varies = |it: &&Value| plan.varies(function, flat, **it);
        let mut vector: f64 =
            guards.iter().filter(varies).map(|&it| self.logic(function.ty(it))).sum();
        let is_data = |it: &&Value| flat.course(**it) == Course::Unknown || plan.added.contains(it);
        for &value in
            needed(function, subject, plan, guards.clone()).iter().filter(is_data).filter(varies)
        {
            vector += self.arithmetic(function, value);
        }
        for access in &subject.accesses {
            let repeats = if plan.stages.len() > 1 && !access.is_store { 1.5 } else { 1.0 };
            vector += repeats * self.access(access, &subject.accesses);
        }
        let each_block = 4 * plan.stages.len() + 6 * subject.carried.reductions.len();
        vector += each_block as f64 / plan.blocks.longest as f64;
        (vector < 0.8 * scalar).then_some(vector).ok_or(Obstacle::Unprofitable)
    }

    /// AVX-512 has one instruction for any function of three bits. A `bool` is as wide as what it
    /// compares, which is most often four bytes.
    fn logic(self, ty: Scalar) -> f64 {
        match ty {
            Scalar::Bool => self.share(4),
            _ if self == Self::Avx512 => 0.4 * self.share(ty.bytes()),
            _ => self.share(ty.bytes()),
        }
    }

    pub(super) fn has_abs(self, element_bytes: u32) -> bool {
        self != Self::Sse2 && (self != Self::Avx2 || element_bytes < 8)
    }

    fn masks(self, element_bytes: u32) -> bool {
        self == Self::Avx512 || (self == Self::Avx2 && element_bytes >= 4)
    }

    /// The part of one vector instruction that falls to a pass.
    fn share(self, lane_bytes: u32) -> f64 {
        f64::from(lane_bytes) / f64::from(self.bytes())
    }

    fn access(self, access: &Access, all: &[Access]) -> f64 {
        let elements = access.stride().map(|stride| stride.abs() as f64 / f64::from(access.bytes));
        match elements {
            _ if access.is_conditional && !self.masks(access.bytes) => 6.0,
            Some(1.0) => self.share(access.bytes),
            Some(0.0) if !access.is_store && !access.is_conditional => 0.0,
            Some(apart) if access.is_field() => {
                let stride = access.stride();
                let written = all.iter().filter(|it| it.is_store && it.stride() == stride).count();
                let has_gaps = access.is_store && (written as f64) < apart;
                let shuffles = 2.0 * apart * self.share(access.bytes);
                if has_gaps && !self.masks(access.bytes) { 2.0 } else { shuffles.min(2.0) }
            }
            // Each lane is a separate access, with a move into or out of the vector.
            _ if access.is_conditional && self != Self::Avx512 => 6.0,
            _ => 2.5,
        }
    }

    fn arithmetic(self, function: &Function, value: Value) -> f64 {
        use VectorUnit::*;
        let bytes = lane_bytes(function, value);
        let is_wide = |it| bytes == 8 && function.ty(it).is_integer();
        let is_widened = |it: &Value| matches!(*function.op(*it), Op::Cast { a, .. } if function.ty(a).bytes() <= 4);
        let instructions = match *function.op(value) {
            Op::Offset { .. } | Op::Index { .. } | Op::Load { .. } | Op::Store { .. } => 0,
            Op::Parameter | Op::Bitcast { .. } => 0,
            Op::Unary { op: UnaryOp::Not, .. } => 0,
            _ if is_integer_division(function, value) => {
                let float = dividing_type(function.ty(value));
                return float.map_or(1.5 * DIVISION, |it| DIVISION * self.share(it.bytes()));
            }
            Op::Overflows { op: BinaryOp::Mul, .. } if bytes == 8 => return 6.0,
            Op::Overflows { op: BinaryOp::Mul, .. } if bytes == 2 => 4,
            Op::Overflows { .. } => {
                if self == Sse2 {
                    12
                } else {
                    7
                }
            }
            Op::Binary { op: BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, .. } => {
                return self.logic(function.ty(value));
            }
            Op::Binary { op, a, b, .. } if function.ty(a).is_integer() => match op {
                BinaryOp::Div | BinaryOp::Rem | BinaryOp::MulHigh if bytes == 8 => return 6.0,
                BinaryOp::Div | BinaryOp::Rem | BinaryOp::MulHigh => 7,
                BinaryOp::Mul
                    if [a, b]
                        .iter()
                        .any(|&it| function.as_constant(it).is_some_and(u64::is_power_of_two)) =>
                {
                    1
                }
                BinaryOp::Mul if bytes == 8 && self != Sse2 && [a, b].iter().all(is_widened) => 1,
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
                    false if from.is_float() && !fits && self != Neon => 5,
                    false => 1,
                }
            }
            _ => 1,
        };
        f64::from(instructions) * self.share(bytes)
    }
}

/// The steps and the nodes of guards that a block computes.
fn needed(
    function: &Function,
    subject: &Subject<'_>,
    plan: &Plan,
    mut work: Vec<Value>,
) -> BTreeSet<Value> {
    let (flat, mut found) = (&subject.flat, BTreeSet::new());
    let accesses =
        flat.steps.iter().filter(|step| subject.accesses.iter().any(|it| it.value == step.value));
    work.extend(accesses.flat_map(|it| it.predicate.into_iter().chain([it.value])));
    work.extend(&flat.next);
    while let Some(value) = work.pop() {
        if (flat.defines(value) || plan.added.contains(&value)) && found.insert(value) {
            function.op(value).for_each_operand(|it| work.push(it));
        }
    }
    found
}

const DIVISION: f64 = 20.0;

/// No target divides vectors of integers, other than by a constant. Floats stand in for narrow ones.
pub(super) fn is_integer_division(function: &Function, value: Value) -> bool {
    matches!(function.op(value), Op::Binary { .. }) && !crate::loops::is_total(function, value)
}
