//! Integers and addresses as linear expressions in the number of the pass.

use std::collections::BTreeMap;

use plimsoll_ir::{BinaryOp, Function, Op, Scalar, Value};
use rustc_hash::FxHashMap;

use super::Loop;
use super::flat::{Course, Flat};
use super::pretest::Pretest;
use crate::ranges::{Range, Ranges};

/// How far definitions before the loop are followed.
const DEEPEST: u32 = 8;
/// With no more than this, a step times a number of passes is far from wrapping.
const LONGEST_STEP: u64 = 1 << 20;

/// `fixed + step * pass`, plus multiples of values that are the same in every pass. It wraps.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Form {
    pub multiples: BTreeMap<Value, i64>,
    pub step: i64,
    pub fixed: i64,
    /// The high bits of 64 in which the value may differ from the form, if a narrow operation on
    /// the way to it wraps.
    pub doubtful_bits: u32,
}

impl Form {
    fn symbol(value: Value) -> Self {
        Self { multiples: [(value, 1)].into(), ..Self::default() }
    }

    fn constant(fixed: i64) -> Self {
        Self { fixed, ..Self::default() }
    }

    pub(crate) fn plus(mut self, other: &Self, times: i64) -> Self {
        let add = |sum: &mut i64, part: i64| *sum = sum.wrapping_add(part.wrapping_mul(times));
        add(&mut self.fixed, other.fixed);
        add(&mut self.step, other.step);
        for (&value, &multiple) in &other.multiples {
            add(self.multiples.entry(value).or_default(), multiple);
        }
        self.multiples.retain(|_, multiple| *multiple != 0);
        self.doubtful_bits = self.doubtful_bits.max(other.doubtful_bits);
        self
    }

    pub(crate) fn times(&self, factor: i64) -> Self {
        Self::default().plus(self, factor)
    }

    /// How far this is ahead of `other`, where that is one small number in every pass.
    pub(crate) fn ahead_of(&self, other: &Self) -> Option<i64> {
        let ahead = i32::try_from(self.fixed.wrapping_sub(other.fixed)).ok()?;
        (self.step == other.step && self.multiples == other.multiples).then_some(ahead.into())
    }

    /// Writes its value in the first pass, as a `u64`.
    pub(crate) fn first(&self, pretest: &mut Pretest<'_>) -> Value {
        let mut sum = pretest.builder.int(Scalar::U64, self.fixed);
        for (&value, &multiple) in &self.multiples {
            let (value, builder) = (pretest.first(value), &mut *pretest.builder);
            let (value, multiple) =
                (builder.cast(value, Scalar::U64), builder.int(Scalar::U64, multiple));
            let part = builder.binary(BinaryOp::Mul, value, multiple);
            sum = builder.binary(BinaryOp::Add, sum, part);
        }
        sum
    }
}

pub(crate) struct Forms(FxHashMap<Value, Option<Form>>);

impl Forms {
    pub(crate) fn new(function: &Function, the_loop: &Loop, flat: &Flat, ranges: &Ranges) -> Self {
        let mut forms = Self(FxHashMap::default());
        for (&parameter, &initial) in the_loop.parameters.iter().zip(&the_loop.initial) {
            let ty = function.ty(parameter);
            let moves = match flat.counters.get(&parameter) {
                Some(&(op, amount)) => function.as_constant(amount).map(|amount| {
                    let step = Form { step: amount as i64, ..Form::default() };
                    let step = step.times(if op == BinaryOp::Sub { -1 } else { 1 });
                    Form { doubtful_bits: 64 - ty.bits(), ..step }
                }),
                None if parameter == the_loop.index() => Some(Form { step: 1, ..Form::default() }),
                None => None,
            };
            let form = moves.and_then(|it| Some(it.plus(&forms.find(function, initial, 0)?, 1)));
            forms.0.insert(parameter, form);
        }
        for value in flat.steps.iter().map(|step| step.value) {
            let Some(ty) = function.values[value].ty else { continue };
            let form = match flat.course(value) {
                Course::Invariant => Some(forms.invariant(function, value, 0)),
                Course::Linear => forms.derive(function, value, 0).map(|mut form| {
                    if ranges.get(function, value) == Range::of(ty) {
                        form.doubtful_bits = form.doubtful_bits.max(64 - ty.bits());
                    }
                    form
                }),
                _ if ty == Scalar::Ptr => forms.derive(function, value, 0),
                _ => None,
            };
            forms.0.insert(value, form);
        }
        forms
    }

    /// A value in terms of those that cannot be taken apart, such as the indices of loops.
    pub(crate) fn outside_loops(function: &Function, value: Value) -> Form {
        Self(FxHashMap::default()).invariant(function, value, 0)
    }

    pub(crate) fn get(&self, function: &Function, value: Value) -> Option<Form> {
        self.find(function, value, 0).filter(|form| form.step.unsigned_abs() <= LONGEST_STEP)
    }

    fn find(&self, function: &Function, value: Value, depth: u32) -> Option<Form> {
        self.0.get(&value).cloned().unwrap_or_else(|| Some(self.invariant(function, value, depth)))
    }

    fn invariant(&self, function: &Function, value: Value, depth: u32) -> Form {
        let is_followed = function.ty(value).bytes() == 8 && depth < DEEPEST;
        let constant = function.as_constant(value).map(|bits| Form::constant(bits as i64));
        constant
            .or_else(|| is_followed.then(|| self.derive(function, value, depth + 1))?)
            .unwrap_or_else(|| Form::symbol(value))
    }

    fn derive(&self, function: &Function, value: Value, depth: u32) -> Option<Form> {
        let (ty, of) = (function.ty(value), |it| self.find(function, it, depth));
        let number = |it| function.as_constant(it).map(|bits| bits as i64);
        Some(match *function.op(value) {
            Op::Offset { base, bytes } => of(base)?.plus(&Form::constant(1), bytes.into()),
            Op::Index { base, index, stride } => of(base)?.plus(&of(index)?, stride.into()),
            _ if !ty.is_integer() => return None,
            Op::Cast { a, .. } if function.ty(a).is_integer() => of(a)?,
            Op::Binary { op, a, b, .. } => match op {
                BinaryOp::Add => of(a)?.plus(&of(b)?, 1),
                BinaryOp::Sub => of(a)?.plus(&of(b)?, -1),
                BinaryOp::Mul if let Some(factor) = number(a) => of(b)?.times(factor),
                BinaryOp::Mul => number(b).zip(of(a)).map(|(factor, it)| it.times(factor))?,
                BinaryOp::Shl => {
                    let count = number(b)? & i64::from(ty.bits() - 1);
                    (count < i64::from(ty.bits() - 1)).then_some(of(a)?.times(1 << count))?
                }
                _ => return None,
            },
            _ => return None,
        })
    }
}
