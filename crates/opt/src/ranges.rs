//! The least and greatest number of each integer value, from the operators alone.
//!
//! No range rests on a check or on a proof, so each also holds in code that runs ahead of checks.

use cranelift_entity::SecondaryMap;
use plimsoll_ir::{BinaryOp, Cfg, Comparison, Function, Op, Scalar, Terminator, UnaryOp, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub(crate) fn of(ty: Scalar) -> Self {
        Self { low: ty.least(), high: ty.greatest() }
    }

    pub(crate) fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub(crate) fn join(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub(crate) fn meet(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// The part of it that is in `whole`. Where there is none, nothing rests on the answer.
    pub(crate) fn within(self, whole: Self) -> Self {
        Some(self.meet(whole)).filter(|it| it.low <= it.high).unwrap_or(whole)
    }

    /// The greatest distance from zero.
    pub(crate) fn magnitude(self) -> i128 {
        self.high.max(self.low.saturating_neg())
    }

    /// The bits that its numbers need beside a sign.
    pub(crate) fn bits(self) -> u32 {
        i128::BITS - self.high.max(!self.low).leading_zeros()
    }

    /// The range of the true result, before it wraps. A shift's count is taken to be in range.
    pub(crate) fn combine(op: BinaryOp, a: Self, b: Self) -> Option<Self> {
        let corners = |apply: fn(i128, i128) -> i128| {
            let all = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
            let all = all.map(|(a, b)| apply(a, b)).map(|it| Self { low: it, high: it });
            all.into_iter().reduce(Self::join)
        };
        match op {
            BinaryOp::Add => corners(|a, b| a + b),
            BinaryOp::Sub => corners(|a, b| a - b),
            BinaryOp::Mul => corners(i128::saturating_mul),
            BinaryOp::Min => corners(i128::min),
            BinaryOp::Max => corners(i128::max),
            BinaryOp::Shr => corners(|a, b| a >> b),
            BinaryOp::Div if b.low > 0 => corners(|a, b| a / b),
            BinaryOp::Shl if b.low >= 0 && b.high < 64 => corners(|a, b| a << b),
            BinaryOp::Div => Some(Self { low: -a.magnitude(), high: a.magnitude() }),
            BinaryOp::Or | BinaryOp::Xor if a.low >= 0 && b.low >= 0 => {
                Some(Self { low: 0, high: (1 << a.join(b).bits()) - 1 })
            }
            BinaryOp::SaturatingAdd => corners(|a, b| a + b),
            BinaryOp::SaturatingSub => corners(|a, b| a - b),
            BinaryOp::Rem if b.low > 0 => {
                Some(Self { low: a.low.clamp(1 - b.high, 0), high: a.high.clamp(0, b.high - 1) })
            }
            BinaryOp::And => {
                let high = [a, b].into_iter().filter(|it| it.low >= 0).map(|it| it.high).min()?;
                Some(Self { low: 0, high })
            }
            _ => None,
        }
    }
}

/// The range of an instruction's result, given those of its operands.
pub(crate) fn transfer(function: &Function, value: Value, of: impl Fn(Value) -> Range) -> Range {
    let ty = function.ty(value);
    let whole = Range::of(ty);
    let exact = match *function.op(value) {
        Op::Compare { comparison, a, b } if function.ty(a).is_integer() => match comparison {
            Comparison::Lt if of(a).high < of(b).low => Some(Range { low: 1, high: 1 }),
            Comparison::Le if of(a).high <= of(b).low => Some(Range { low: 1, high: 1 }),
            _ => None,
        },
        _ if !ty.is_integer() => None,
        Op::Const(bits) => Some(Range { low: ty.number(bits), high: ty.number(bits) }),
        Op::Binary { op: op @ (BinaryOp::Shr | BinaryOp::Shl), a, b, .. } => {
            let counts = Range { low: 0, high: i128::from(ty.bits()) - 1 };
            Range::combine(op, of(a), if counts.contains(of(b)) { of(b) } else { counts })
        }
        Op::Unary { op: UnaryOp::Neg, a } => Some(Range { low: -of(a).high, high: -of(a).low }),
        Op::Unary { op: UnaryOp::Abs, a } => Some(Range { low: 0, high: of(a).magnitude() }),
        Op::Binary { op, a, b, .. } => Range::combine(op, of(a), of(b)),
        Op::Cast { a, .. } if !function.ty(a).is_float() => Some(of(a)),
        Op::Select { then, otherwise, .. } => Some(of(then).join(of(otherwise))),
        _ => None,
    };
    exact.filter(|&it| whole.contains(it)).unwrap_or(whole)
}

#[derive(Default)]
pub(crate) struct Ranges(SecondaryMap<Value, Option<Range>>);

impl Ranges {
    pub(crate) fn new(function: &Function, cfg: &Cfg) -> Self {
        let (mut ranges, incoming) = (Self::default(), function.incoming_arguments());
        for data in cfg.order.iter().map(|&block| &function.blocks[block]) {
            if let Terminator::Loop { end, max_passes, .. } = data.terminator {
                let index = data.parameters[0];
                let starts = incoming.of(index).map(|it| ranges.get(function, it));
                ranges.0[index] = starts.reduce(Range::join).map(|start| {
                    let furthest = start.high + i128::from(max_passes.unwrap_or(u64::MAX));
                    let high = furthest.min(ranges.get(function, end).high).max(start.high);
                    Range { low: start.low, high }
                });
            }
            data.body.iter().for_each(|&value| ranges.record(function, value));
        }
        ranges
    }

    /// Works out the range of a new instruction.
    pub(crate) fn record(&mut self, function: &Function, value: Value) {
        if function.values[value].ty.is_some() {
            self.0[value] = Some(transfer(function, value, |it| self.get(function, it)));
        }
    }

    pub(crate) fn get(&self, function: &Function, value: Value) -> Range {
        self.0[value].unwrap_or_else(|| transfer(function, value, |it| Range::of(function.ty(it))))
    }
}

#[cfg(test)]
mod tests {
    use plimsoll_ir::{Builder, FunctionKind, fold};

    use super::*;

    #[test]
    fn each_result_lies_in_its_range() {
        for ty in [Scalar::I8, Scalar::U8] {
            let mut builder = Builder::new("all", FunctionKind::Plain, &[ty, ty], None);
            let (a, b) = (builder.parameter(0), builder.parameter(1));
            let binary = BinaryOp::ALL.iter().filter(|op| op.accepts(ty));
            let mut results: Vec<Value> = binary.map(|&op| builder.binary(op, a, b)).collect();
            results.extend([UnaryOp::Neg, UnaryOp::Abs].map(|op| builder.unary(op, a)));
            let function = builder.function();
            let lows =
                [-128, -9, -2, 0, 1, 5, 60, 122, 250].map(|low| Range { low, high: low + 5 });
            let ranges = || lows.into_iter().filter(|&it| Range::of(ty).contains(it));
            for (left, right) in ranges().flat_map(|a| ranges().map(move |b| (a, b))) {
                let numbers = |range: Range| (range.low..=range.high).map(|it| ty.wrap(it as u64));
                for (x, y) in numbers(left).flat_map(|x| numbers(right).map(move |y| (x, y))) {
                    for &result in &results {
                        let op = function.op(result);
                        let range =
                            transfer(function, result, |it| if it == a { left } else { right });
                        let bits =
                            fold::compute(function, ty, op, |it| Some(if it == a { x } else { y }));
                        let inside = |bits| (range.low..=range.high).contains(&ty.number(bits));
                        assert!(bits.is_none_or(inside), "{op:?} of {x} and {y} at {ty}");
                    }
                }
            }
        }
    }
}
